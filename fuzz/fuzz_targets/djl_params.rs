//! What a scan finds in a DJL model reads as it is listed, and survives being rewritten.

#![no_main]

use ndcast_fuzz::{check_file, sample_files};
use ndcast_io::{ConvertOptions, Format};

ndcast_fuzz::target!(check, seeds);

fn check(data: &[u8]) {
    check_file(data, Format::DjlParams);
}

fn seeds() -> Vec<Vec<u8>> {
    let header = b"DJL@\0\0\0\x01\0\x01m\0\x07FLOAT32\0\0\0\0\0\0\0\x01\0\x01k\0\x01v";
    let lists = sample_files(Format::Djl, &ConvertOptions::new());
    let model = |list: &Vec<u8>| [&header[..], b"\x01\0P\x01\0\x01w", &list[4..]].concat();
    lists.iter().map(model).collect()
}
