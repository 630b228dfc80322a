//! A MindSpore checkpoint reads as it is listed, and survives being rewritten.

#![no_main]

use ndcast_fuzz::{check_file, sample_files};
use ndcast_io::{ConvertOptions, Format};

ndcast_fuzz::target!(check, seeds);

fn check(data: &[u8]) {
    check_file(data, Format::MindSpore);
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = sample_files(Format::MindSpore, &ConvertOptions::new());
    seeds.push([&seeds[0][..], b"crc_num", &[0; 10]].concat());
    seeds
}
