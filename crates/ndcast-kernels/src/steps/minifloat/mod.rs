//! The 8- and 4-bit floats. One decoder and one encoder, driven by constants, serve all that have a
//! sign; a 4-bit float is unpacked to one byte first, like an `i4`.

mod decode;
mod e8m0;
mod encode;

use ndcast_dtype::{DType, FloatFormat};

pub(crate) use decode::Decoder;
pub(super) use decode::{decode, decode_to_f32};
pub(super) use e8m0::{decode_e8m0, encode_e8m0, keep_positive};
pub(crate) use encode::Encoder;
#[cfg(feature = "scaled")]
pub(crate) use encode::encode_magnitudes;
pub(super) use encode::{encode, encode_bf16};

const fn signed_minifloat(dtype: DType) -> Option<FloatFormat> {
    match dtype.float_format() {
        Some(format) if dtype.bits() <= 8 && format.is_signed() => Some(format),
        _ => None,
    }
}
