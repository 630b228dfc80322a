//! An MXNet list reads as it is listed, and survives being rewritten.

#![no_main]

use ndcast_fuzz::{check_file, sample_files};
use ndcast_io::{ConvertOptions, Format};

ndcast_fuzz::target!(check, seeds);

fn check(data: &[u8]) {
    check_file(data, Format::Mxnet);
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = sample_files(Format::Mxnet, &ConvertOptions::new());
    // The two older records, which the writer does not make, as a u8 vector of one element.
    let list = [0x112_u32, 0, 0, 0, 1, 0];
    for record in [&[1, 1, 1, 0, 3][..], &[0xf993_fac8, 1, 1, 0, 1, 0, 3]] {
        let words = list.iter().chain(record).flat_map(|word| word.to_le_bytes());
        seeds.push(words.chain([0; 9]).collect());
    }
    seeds
}
