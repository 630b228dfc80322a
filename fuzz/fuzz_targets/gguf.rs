//! A GGUF file reads as it is listed, survives being rewritten, and holds the blocks that it lists.
//! Those decode to the listed shape.

#![no_main]

use ndcast_fuzz::check_file;
use ndcast_io::{Checkpoint, Entry, ErrorKind, Format};

ndcast_fuzz::target!(check, seeds);

fn check(data: &[u8]) {
    check_file(data, Format::Gguf);
    if let Ok(checkpoint) = Checkpoint::from_bytes(data)
        && checkpoint.format() == Some(Format::Gguf)
    {
        let packed: u64 = checkpoint.entries().iter().filter_map(Entry::packed_len).sum();
        assert!(packed + checkpoint.storage_len() <= data.len() as u64);
        check_blocks(&checkpoint);
    }
}

/// Only a value that is out of range stops a weight that is listed as decodable.
fn check_blocks(checkpoint: &Checkpoint<'_>) {
    for weight in checkpoint.quantized_weights() {
        match (weight.shape(), checkpoint.read_decoded::<f32>(weight.name())) {
            (Some(shape), Ok(values)) => assert_eq!(values.len(), shape.element_count()),
            (Some(_), Err(error)) => assert_eq!(error.kind(), ErrorKind::OutOfRange, "{error}"),
            (None, values) => assert!(values.is_err(), "{weight:?}"),
        }
    }
}

fn seeds() -> Vec<Vec<u8>> {
    // A version, whether it is big-endian, and the type of the tensor.
    let kinds = [(1, false, 0), (2, false, 8), (3, false, 30), (3, true, 1)];
    kinds.map(|(version, is_big, kind)| file(version, is_big, kind)).to_vec()
}

fn file(version: u64, is_big: bool, kind: u64) -> Vec<u8> {
    let number = |value: u64, len: usize| match is_big {
        true => value.to_be_bytes()[8 - len..].to_vec(),
        false => value.to_le_bytes()[..len].to_vec(),
    };
    let word = |value| number(value, 4);
    let count = |value| number(value, if version == 1 { 4 } else { 8 });
    let text = |text: &str| [count(text.len() as u64), text.into()].concat();
    let parts = [
        vec![b"GGUF".to_vec(), word(version), count(1), count(3)],
        vec![text("general.alignment"), word(4), word(8)],
        vec![text("split.count"), word(2), number(0, 2)],
        vec![text("a"), word(9), word(9), count(1), word(8), count(1), text("b")],
        vec![text("w"), word(2), count(32), count(1), word(kind), number(0, 8), vec![1; 136]],
    ];
    parts.concat().concat()
}
