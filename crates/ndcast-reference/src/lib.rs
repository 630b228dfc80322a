//! The cast rules, written to be obviously right: one element at a time, in integer arithmetic.
//!
//! Nothing here is shared with the kernels, which tests, fuzzers and benchmarks compare with it.
//!
//! ```
//! use ndcast_dtype::DType;
//! use ndcast_reference::{Overflow, Rounding, cast};
//!
//! let bits = 465_f32.to_bits().into();
//! let outcome = cast(DType::F32, DType::F8E4M3Fn, Overflow::Saturate, Rounding::TowardZero, bits);
//! assert_eq!((outcome.bits, outcome.overflowed), (0x7e, true));
//! ```

#![forbid(unsafe_code)]

mod float;
mod gguf;
mod number;
mod scaled;
mod slices;

use ndcast_dtype::{DType, Kind};

use float::Float;
pub use gguf::gguf_element;
use number::{Magnitude, Number, Remainder, round};
pub use scaled::{Scaling, nearest, scale_index, value_of};
pub use slices::{cast_slice, pack, unpack};

/// What an out-of-range value becomes. A cast that refuses such values fails at the first
/// [`Outcome::overflowed`], and writes the same as `Native` for the elements before that one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    /// Infinity or NaN for a float; wrapping between integers.
    Native,
    /// The nearest end of the range.
    Saturate,
}

/// How a float becomes an integer. Other casts ignore it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// As in C.
    TowardZero,
    /// To the nearest, ties to even.
    NearestEven,
}

/// What became of one element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// The result. Compare it by [`agree`], since a NaN's payload is not promised.
    pub bits: u64,
    /// The value was out of range.
    pub overflowed: bool,
    /// The value was in range and not zero, and the result is zero.
    pub vanished: bool,
    /// The result differs numerically from the source value.
    pub changed: bool,
}

/// Casts the element with these bits. A complex dtype is treated as its component.
pub fn cast(from: DType, to: DType, overflow: Overflow, rounding: Rounding, bits: u64) -> Outcome {
    let (from, to) = (from.component(), to.component());
    let value = decode(from, bits);
    let (bits, overflowed) = if to == DType::Bool {
        (u64::from(value.magnitude != Magnitude::Zero), false)
    } else if from == to {
        (bits, false)
    } else if let Some(float) = Float::of(to) {
        to_float(value, &float, to.bits(), overflow)
    } else {
        let wraps = overflow == Overflow::Native && from.kind() != Kind::Float;
        to_integer(value, to, rounding, wraps)
    };
    let result = decode(to, bits);
    let changed = !result.same_as(value);
    let vanished = changed && !overflowed && result.magnitude == Magnitude::Zero;
    Outcome { bits, overflowed, vanished, changed }
}

/// Whether two results are the same bits, or NaNs of the same sign.
pub fn agree(dtype: DType, a: u64, b: u64) -> bool {
    let nan_sign = |bits| {
        let number = decode(dtype.component(), bits);
        (number.magnitude == Magnitude::Nan).then_some(number.negative)
    };
    a == b || (nan_sign(a).is_some() && nan_sign(a) == nan_sign(b))
}

fn decode(dtype: DType, bits: u64) -> Number {
    let unused = 128 - dtype.bits();
    match Float::of(dtype) {
        Some(float) => float.decode(bits),
        None if dtype == DType::Bool => Number::integer((bits != 0).into()),
        None if dtype.kind() == Kind::Signed => {
            Number::integer(i128::from(bits) << unused >> unused)
        }
        None => Number::integer(bits.into()),
    }
}

/// The result's bits, and whether the value is out of range.
fn to_float(value: Number, float: &Float, width: u32, overflow: Overflow) -> (u64, bool) {
    let saturate = overflow == Overflow::Saturate;
    let beyond = match float.infinity.or(float.nan) {
        Some(special) if !saturate => special,
        _ => float.max,
    };
    let unsigned = float.sign == 0;
    let (code, overflowed) = match value.magnitude {
        Magnitude::Nan => match float.nan {
            Some(nan) => (nan, false),
            None => return (0, true),
        },
        magnitude if unsigned && (value.negative || magnitude == Magnitude::Zero) => {
            (if saturate { 0 } else { beyond }, true)
        }
        Magnitude::Zero => (0, false),
        Magnitude::Infinite => match float.infinity {
            Some(infinity) if width > 8 => (infinity, false),
            infinity => (beyond, infinity.is_none()),
        },
        Magnitude::Finite { odd, exponent } => match float.nearest(odd, exponent) {
            Some(code) => (code, false),
            None => (beyond, true),
        },
    };
    (float.signed(code, value.negative), overflowed)
}

/// The result's bits, and whether the value is out of range.
fn to_integer(value: Number, to: DType, rounding: Rounding, wraps: bool) -> (u64, bool) {
    let remainder = match rounding {
        Rounding::TowardZero => Remainder::Drop,
        Rounding::NearestEven => Remainder::TiesToEven,
    };
    let magnitude = match value.magnitude {
        Magnitude::Nan => return (0, true),
        Magnitude::Zero => 0,
        Magnitude::Finite { odd, exponent } => round(odd, exponent, remainder) as i128,
        Magnitude::Infinite => i128::MAX,
    };
    let whole = if value.negative { -magnitude } else { magnitude };
    let span = 1_i128 << to.bits();
    let min = if to.kind() == Kind::Signed { -span / 2 } else { 0 };
    let clamped = whole.clamp(min, min + span - 1);
    let result = if wraps { whole } else { clamped };
    ((result & (span - 1)) as u64, clamped != whole)
}

#[cfg(test)]
mod tests;
