//! A DJL NDList reads as it is listed, and survives being rewritten.

#![no_main]

use ndcast_fuzz::{check_file, sample_files};
use ndcast_io::{ConvertOptions, Format};

ndcast_fuzz::target!(check, seeds);

fn check(data: &[u8]) {
    check_file(data, Format::Djl);
}

fn seeds() -> Vec<Vec<u8>> {
    sample_files(Format::Djl, &ConvertOptions::new())
}
