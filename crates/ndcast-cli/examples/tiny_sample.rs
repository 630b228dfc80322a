//! Makes the repository's sample checkpoint: a toy network with made-up weights.
//!
//! ```text
//! cargo run -p ndcast-cli --example tiny_sample -- samples/tiny.safetensors
//! ```

use std::error::Error;

use ndcast::io::{Checkpoint, ConvertOptions, Format};
use ndcast::shape::Shape;
use ndcast::tensor::Tensor;

const LAYERS: [(&str, &[usize]); 4] = [
    ("embed.weight", &[32, 16]),
    ("fc.weight", &[8, 16]),
    ("fc.bias", &[8]),
    ("norm.weight", &[8]),
];

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("name the file to write")?;

    // Plain arithmetic, so that every machine makes the same bytes.
    let mut weights = (0_u32..).map(|step| ((step * 37 % 101) as f32 - 50.0) / 97.0);
    let mut tensors = Vec::new();
    for (name, extents) in LAYERS {
        let shape = Shape::new(extents)?;
        let values: Vec<f32> = weights.by_ref().take(shape.element_count()).collect();
        tensors.push((name, Tensor::from_slice(shape, &values)?));
    }
    tensors.push(("steps", Tensor::from_slice(Shape::scalar(), &[1000_i64])?));

    let checkpoint =
        Checkpoint::from_tensors(tensors.iter().map(|(name, tensor)| (name, tensor.view())))?;
    let options = ConvertOptions::new().metadata("note", "a toy network with made-up weights");
    options.overwrite(true).plan(&checkpoint, Format::Safetensors)?.save(path)?;
    Ok(())
}
