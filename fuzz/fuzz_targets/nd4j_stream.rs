//! An ND4J stream reads as it is listed, and survives being rewritten.

#![no_main]

use ndcast_fuzz::{check_file, nd4j_files};
use ndcast_io::Format;

ndcast_fuzz::target!(check, seeds);

fn check(data: &[u8]) {
    check_file(data, Format::Nd4j);
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = nd4j_files(Format::Nd4j);
    let early = b"\0\0\0\x01\0\0\0\x01\0\0\0\x01\0\x05float\0\x04real\0\x04HEAP\0\0\0\x01\0\x05FLOAT?\x80\0\0";
    seeds.push(early.into());
    seeds
}
