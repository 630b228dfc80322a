//! An array in BinarySerde reads as it is listed, and survives being rewritten.

#![no_main]

use ndcast_fuzz::{check_file, nd4j_files};
use ndcast_io::Format;

ndcast_fuzz::target!(check, seeds);

fn check(data: &[u8]) {
    check_file(data, Format::Nd4jSerde);
}

fn seeds() -> Vec<Vec<u8>> {
    nd4j_files(Format::Nd4jSerde)
}
