//! An inference runtime's weight loader, on `ndcast-dtype` and `ndcast-kernels` alone.
//!
//! The runtime has parsed its own container, which names each tensor's type as safetensors does.
//! The bytes lie wherever the file put them, so they need not be aligned.

use std::error::Error;

use ndcast_dtype::{DType, System};
use ndcast_kernels::Caster;

/// Widens a stored tensor of any type to the `f32` that the runtime computes in.
fn load(type_name: &str, bytes: &[u8], count: usize) -> Result<Vec<f32>, Box<dyn Error>> {
    let stored = System::Safetensors.dtype_of_name(type_name).ok_or("unknown tensor type")?;
    let mut weights = vec![0.0; count];
    Caster::new(stored, DType::F32)?.run_into(bytes, &mut weights)?;
    Ok(weights)
}

fn main() -> Result<(), Box<dyn Error>> {
    // One byte of header, then a 2 × 2 matrix of bf16.
    let file = [0xff, 0x80, 0x3f, 0x00, 0x40, 0x40, 0xc0, 0x00, 0x3f];
    let weights = load("BF16", &file[1..], 4)?;
    assert_eq!(weights, [1.0, 2.0, -3.0, 0.5]);

    let input = [10.0, 1.0];
    for row in weights.chunks(input.len()) {
        println!("{}", row.iter().zip(input).map(|(w, x)| w * x).sum::<f32>());
    }
    Ok(())
}

#[test]
fn runs() -> Result<(), Box<dyn Error>> {
    main()
}
