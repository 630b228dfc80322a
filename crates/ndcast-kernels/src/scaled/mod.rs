//! The loops of scaled casts. Only `ndcast-quant` may call them: they are not part of the API.
//!
//! A kernel works on a *tile*: a run of elements, with its scales already widened to `f32`. It
//! works in `f32` where that provably gives the bits of `f64` arithmetic, and in `f64` elsewhere.
//! It declines a tile that may hold a NaN, an infinity or an overflow, and the caller then takes
//! that tile one element at a time. So these loops need no special cases.

mod batch;
mod byte_blocks;
mod codes;
mod decode;
mod divider;
mod encode;
mod exponents;
mod factors;
mod fit;
mod peaks;
mod row;
mod search;
mod spans;
mod squares;

pub use byte_blocks::encode_byte_blocks;
pub use codes::Codes;
pub use decode::decode;
pub use encode::encode;
pub use factors::{FACTORS, Factors, Global, Tile};
pub use fit::{Curve, FIT_LEN, Fitted, Levels, Method, Rule, Search, fit};
pub use peaks::{Band, Side, peaks};
pub use row::Row;
pub use search::{Grouping, Nibbles, search};
pub use spans::{SPAN, Span, Unpack, decode_spans};
pub use squares::sums_of_squares;
