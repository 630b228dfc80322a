//! A saved normalizer reads as it is listed, and survives being rewritten.

#![no_main]

use ndcast_fuzz::{check_file, nd4j_files};
use ndcast_io::Format;

ndcast_fuzz::target!(check, seeds);

fn check(data: &[u8]) {
    check_file(data, Format::Nd4jNormalizer);
}

fn seeds() -> Vec<Vec<u8>> {
    let kinds = [b"\0\x0bSTANDARDIZE\0".to_vec(), [&b"\0\x07MIN_MAX"[..], &[0; 17]].concat()];
    let normalizer = |(streams, kind): (&[Vec<u8>], &Vec<u8>)| {
        [&b"\0\x0aNORMALIZER\0\0\0\x01"[..], kind, &streams.concat()].concat()
    };
    let streams = nd4j_files(Format::Nd4j);
    streams.chunks(2).zip(kinds.iter().cycle()).map(normalizer).collect()
}
