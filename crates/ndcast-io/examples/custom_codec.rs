//! Registers a run-length codec, and round-trips an array through it as an ND4J stream.

use std::error::Error;
use std::io::{self, BufRead, Write};

use ndcast_compression::{Codec, DType, Decode, Descriptor, Encode, Registry};
use ndcast_io::{Checkpoint, ConvertOptions, Format, OpenOptions};
use ndcast_tensor::{Shape, TensorView};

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

fn main() -> Result<(), Box<dyn Error>> {
    let mut registry = Registry::new();
    registry.register(RunLength)?;

    let causal: Vec<bool> =
        (0..1000).flat_map(|row| (0..1000).map(move |column| column <= row)).collect();
    let mask = TensorView::from_slice(Shape::new([1000, 1000])?, &causal)?;
    let checkpoint = Checkpoint::from_tensors([("mask", mask)])?;

    // A stream stores the codec's name. BinarySerde has no room for it.
    let options = ConvertOptions::new().custom_compression(registry.clone(), "run_length");
    let (stream, _) = options.plan(&checkpoint, Format::Nd4j)?.to_vec()?;

    let restored = OpenOptions::new().registry(registry).open_bytes(&stream)?;
    let entry = &restored.entries()[0];
    assert_eq!(entry.compression(), Some("RUN_LENGTH"));
    assert_eq!(restored.read(entry.key())?.to_vec::<bool>()?, causal);

    println!("{} elements in a stream of {} bytes", causal.len(), stream.len());
    Ok(())
}

#[test]
fn round_trips() -> Result<(), Box<dyn Error>> {
    main()
}
