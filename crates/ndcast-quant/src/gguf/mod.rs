//! GGUF's tensor types, decoders for its blocks that give libggml's bits, and encoders.
//!
//! ```
//! use ndcast_dtype::DType;
//! use ndcast_quant::gguf::{BlockDecoder, TensorType};
//!
//! // An f16 scale of 0.5, then 32 signed bytes.
//! let mut block = [0; 34];
//! block[..4].copy_from_slice(&[0x00, 0x38, 3, 0xff]);
//!
//! let q8_0 = TensorType::from_id(8).unwrap();
//! let mut values = [0.0_f32; 32];
//! BlockDecoder::new(q8_0, DType::F32)?.run(&block, bytemuck::cast_slice_mut(&mut values))?;
//! assert_eq!((q8_0.name(), &values[..3]), ("Q8_0", &[1.5, -0.5, 0.0][..]));
//! # Ok::<(), ndcast_quant::Error>(())
//! ```

mod blocks;
mod book_blocks;
mod chunk;
mod code_books;
mod decoder;
mod encoder;
mod encodings;
mod fused;
mod packers;
mod types;
mod unpacked;

pub use decoder::BlockDecoder;
pub use encoder::BlockEncoder;
pub use types::TensorType;
