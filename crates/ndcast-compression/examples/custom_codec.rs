//! Registers a run-length codec, and streams an array through it and back.

use std::io::{self, BufRead, Read, Write};

use ndcast_compression::{Codec, DType, Decode, Decompressor, Descriptor, Encode, Error, Registry};

/// Stores each run of equal bytes as its length and the byte.
struct RunLength;

impl Codec for RunLength {
    fn name(&self) -> &str {
        "RUN_LENGTH"
    }

    fn is_lossy(&self) -> bool {
        false
    }

    fn encoder(&self, _: DType, _: u64) -> io::Result<Box<dyn Encode>> {
        Ok(Box::new(Self))
    }

    fn decoder(&self, _: &Descriptor) -> io::Result<Box<dyn Decode>> {
        Ok(Box::new(Run([0, 0])))
    }
}

impl Encode for RunLength {
    fn encode(&mut self, elements: &[u8], payload: &mut dyn Write) -> io::Result<()> {
        let mut runs = elements.chunk_by(u8::eq).flat_map(|run| run.chunks(255));
        runs.try_for_each(|run| payload.write_all(&[run.len() as u8, run[0]]))
    }
}

/// What is left of the current run: a length and a byte.
struct Run([u8; 2]);

impl Decode for Run {
    fn decode(&mut self, payload: &mut dyn BufRead, elements: &mut [u8]) -> io::Result<()> {
        for byte in elements {
            while self.0[0] == 0 {
                payload.read_exact(&mut self.0)?;
            }
            self.0[0] -= 1;
            *byte = self.0[1];
        }
        Ok(())
    }
}

fn main() -> Result<(), Error> {
    let mut registry = Registry::new();
    registry.register(RunLength)?;

    let mask: Vec<u8> = (0..1_000_000).map(|i| u8::from(i % 1000 < 900)).collect();
    let compressor = registry.compressor("run_length")?;
    let mut encoder = compressor.encoder(DType::Bool, mask.len() as u64, Vec::new())?;
    for row in mask.chunks(1000) {
        encoder.write_all(row)?;
    }
    let (descriptor, payload) = encoder.finish()?;

    let decompressor = Decompressor::new(16 << 20).registry(registry);
    let mut restored = Vec::new();
    decompressor
        .decoder(&descriptor, &payload[..])?
        .read_to_end(&mut restored)?;
    assert_eq!(restored, mask);

    let (before, after) = (descriptor.original_len(), descriptor.compressed_len());
    println!("{}: {before} bytes in {after}", descriptor.name());
    Ok(())
}

#[test]
fn round_trips() -> Result<(), Error> {
    main()
}
