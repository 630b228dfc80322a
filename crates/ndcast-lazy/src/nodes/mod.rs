//! A producer for each kind of node in an expression.

mod arithmetic;
mod band;
mod blocks;
mod cast;
mod chunks;
mod concat;
mod decode;
mod matrix;
mod norms;
mod product;
mod reinterpret;
mod stored;
mod view;

pub use self::arithmetic::Factor;
pub(crate) use self::arithmetic::{Computed, Rule};
pub(crate) use self::blocks::Unpacked;
pub(crate) use self::cast::Casted;
pub(crate) use self::chunks::Assembled;
pub(crate) use self::concat::Joined;
pub(crate) use self::decode::Decoded;
pub(crate) use self::matrix::stored_shape;
pub(crate) use self::norms::factors_for_lengths;
pub(crate) use self::product::Summed;
pub(crate) use self::reinterpret::Reinterpreted;
pub(crate) use self::stored::Stored;
pub(crate) use self::view::Viewed;
