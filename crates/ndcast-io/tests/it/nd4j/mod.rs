//! ND4J's streams, BinarySerde and the files made of streams.

mod binary_serde;
mod compatibility;
mod containers;
mod corpus;
mod streams;
mod writing;

use std::io::Write;

use crate::layouts::bytes;

const TYPED: &str = "MIXED_DATA_TYPES";
const LONG: &str = "LONG_SHAPE";
const INT32: &str = "JAVACPP";

// The dtype bits of a `typed` shape-info buffer.
const F32_BITS: i64 = 8192;
const I16_BITS: i64 = 65536;
const U8_BITS: i64 = 8_421_376;

fn utf(text: &str) -> Vec<u8> {
    bytes![(text.len() as u16).to_be_bytes(), text]
}

fn be64(values: &[i64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

fn be32(values: &[i64]) -> Vec<u8> {
    values.iter().flat_map(|&value| (value as i32).to_be_bytes()).collect()
}

fn le64(values: &[i64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn le32(values: &[i64]) -> Vec<u8> {
    values.iter().flat_map(|&value| (value as i32).to_le_bytes()).collect()
}

fn record(mode: &str, count: i64, type_name: &str, content: &[u8]) -> Vec<u8> {
    let count = if matches!(mode, TYPED | LONG) { be64(&[count]) } else { be32(&[count]) };
    bytes![utf(mode), count, utf(type_name), content]
}

fn shape_record(mode: &str, words: &[i64]) -> Vec<u8> {
    match mode {
        TYPED | LONG => record(mode, words.len() as i64, "LONG", &be64(words)),
        _ => record(mode, words.len() as i64, "INT", &be32(words)),
    }
}

/// A `typed` stream of a `u8` vector.
fn vector(elements: &[u8]) -> Vec<u8> {
    let len = elements.len() as i64;
    bytes![shape_record(TYPED, &[1, len, 1, U8_BITS, 1, 99]), record(TYPED, len, "UBYTE", elements)]
}

/// A compressed data record. The lengths are the payload's, the elements' and their count.
fn compressed(codec: &str, lengths: [i64; 3], ordinal: Option<i64>, payload: &[u8]) -> Vec<u8> {
    let mode = if ordinal.is_some() { TYPED } else { INT32 };
    let content = bytes![utf(codec), be64(&lengths), be32(ordinal.as_slice()), payload];
    record(mode, lengths[0], "COMPRESSED", &content)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}
