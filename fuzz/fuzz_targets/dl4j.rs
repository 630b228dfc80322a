//! A Deeplearning4j model zip reads as it is listed, and survives being rewritten.
//!
//! The input is the members, so that no CRC stands in the fuzzer's way: a byte that picks a name,
//! half the length in a byte, and the content.

#![no_main]

use std::io::{Cursor, Write};

use ndcast_fuzz::{check_file, nd4j_files};
use ndcast_io::Format;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

ndcast_fuzz::target!(check, seeds);

const NAMES: [&str; 6] = [
    "coefficients.bin",
    "updaterState.bin",
    "normalizer.bin",
    "configuration.json",
    "noParams.marker",
    "other",
];

fn check(mut data: &[u8]) {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::STORE);
    while let [name, len, rest @ ..] = data {
        let content;
        (content, data) = rest.split_at(rest.len().min(2 * usize::from(*len)));
        if zip.start_file(NAMES[usize::from(*name) % NAMES.len()], stored).is_ok() {
            zip.write_all(content).unwrap();
        }
    }
    check_file(&zip.finish().unwrap().into_inner(), Format::Dl4j);
}

fn seeds() -> Vec<Vec<u8>> {
    let members = |stream: Vec<u8>| [&[3, 1, b'{', b'}', 0, u8::MAX], &stream[..]].concat();
    let mut seeds: Vec<_> = nd4j_files(Format::Nd4j).into_iter().map(members).collect();
    let normalizer = b"\x04\0\x02\xff\0\x0aNORMALIZER\0\0\0\x01\0\x0bSTANDARDIZE\0";
    seeds.push([normalizer, &seeds[0][6..], &seeds[0][6..]].concat());
    seeds
}
