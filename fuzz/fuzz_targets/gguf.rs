//! A GGUF file reads as it is listed, survives being rewritten, and holds the blocks that it lists.
//! Those decode to the listed shape.

#![no_main]

use ndcast_fuzz::{check_file, gguf_files};
use ndcast_io::{Checkpoint, Entry, ErrorKind, Format};

ndcast_fuzz::target!(check, gguf_files);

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
