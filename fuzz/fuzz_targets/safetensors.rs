//! A safetensors file reads as it is listed, and survives being rewritten.

#![no_main]

use ndcast_fuzz::{check_file, sample_files};
use ndcast_io::{ConvertOptions, Format};

ndcast_fuzz::target!(check, seeds);

fn check(data: &[u8]) {
    check_file(data, Format::Safetensors);
    // Most changes to a header change its length too, so try it with that mended.
    if let Some(end) = data.iter().rposition(|&byte| byte == b'}').filter(|&end| end > 8) {
        let len = (end - 7) as u64;
        check_file(&[&len.to_le_bytes(), &data[8..]].concat(), Format::Safetensors);
    }
}

fn seeds() -> Vec<Vec<u8>> {
    sample_files(Format::Safetensors, &ConvertOptions::new().metadata("format", "pt\n"))
}
