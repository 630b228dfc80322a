//! Scaled casts, one element at a time.

use ndcast_dtype::{DType, Kind};

use crate::{Outcome, Overflow, Rounding, cast};

/// The numbers that turn one code into a value.
#[derive(Clone, Copy, Debug)]
pub struct Scaling {
    /// The scale.
    pub scale: f64,
    /// The zero point.
    pub zero: Option<f64>,
    /// The global scale that multiplies.
    pub multiplier: Option<f64>,
    /// The global scale that divides.
    pub divisor: Option<f64>,
    /// The bias.
    pub bias: Option<f64>,
}

impl Scaling {
    /// Decodes a code that has this value. Every NaN comes out positive.
    pub fn decode(&self, code: f64, to: DType, overflow: Overflow) -> Outcome {
        let mut value = self.zero.map_or(code, |zero| code - zero) * self.scale;
        value = self.multiplier.map_or(value, |multiplier| value * multiplier);
        value = self.divisor.map_or(value, |divisor| value / divisor);
        value = self.bias.map_or(value, |bias| value + bias);
        let bits = if value.is_nan() { 0xfff << 51 } else { value.to_bits() };
        cast(DType::F64, to, overflow, Rounding::NearestEven, bits)
    }

    /// The bits of the code for `value`, or `None` if the value or these numbers must be refused.
    pub fn encode(&self, value: f64, to: DType) -> Option<u64> {
        let (zero, bias) = (self.zero.unwrap_or(0.0), self.bias.unwrap_or(0.0));
        let (step, divisor) =
            (self.scale * self.multiplier.unwrap_or(1.0), self.divisor.unwrap_or(1.0));
        let is_float = to.kind() == Kind::Float;
        let finite = [value, step, divisor, zero, bias].iter().all(|number| number.is_finite());
        let whole_zero = if is_float { zero == 0.0 } else { zero.fract() == 0.0 };
        if !finite || !whole_zero || step == 0.0 || divisor == 0.0 {
            return None;
        }
        let quotient = (value - bias) * divisor / step;
        Some(nearest(to, if is_float { quotient } else { quotient.round_ties_even() + zero }))
    }
}

/// The value of an element of at most 32 bits, or of an `f64`.
pub fn value_of(dtype: DType, bits: u64) -> f64 {
    f64::from_bits(cast(dtype, DType::F64, Overflow::Native, Rounding::NearestEven, bits).bits)
}

/// The bits of the element nearest to `value`, saturated.
pub fn nearest(dtype: DType, value: f64) -> u64 {
    cast(DType::F64, dtype, Overflow::Saturate, Rounding::NearestEven, value.to_bits()).bits
}

/// The index of the scale of element `index`, when `block[k]` indexes share a scale along axis `k`.
pub fn scale_index(shape: &[usize], block: &[usize], mut index: usize) -> usize {
    let (mut result, mut stride) = (0, 1);
    for (&len, &block) in shape.iter().zip(block).rev() {
        result += index % len / block * stride;
        stride *= len.div_ceil(block);
        index /= len;
    }
    result
}
