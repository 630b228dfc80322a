//! The floats, from their specifications rather than from the registry.

use ndcast_dtype::DType;

use crate::number::{Magnitude, Number, Remainder, round};

pub(crate) struct Float {
    /// The sign bit, or 0 if there is none.
    pub(crate) sign: u64,
    mantissa_bits: u32,
    bias: i32,
    pub(crate) max: u64,
    pub(crate) infinity: Option<u64>,
    pub(crate) nan: Option<u64>,
}

impl Float {
    pub(crate) fn of(dtype: DType) -> Option<Self> {
        let (sign, mantissa_bits, bias, max, infinity, nan) = match dtype {
            DType::F4E2M1 => (0x8, 1, 1, 0x7, None, None),
            DType::F8E3M4 => (0x80, 4, 3, 0x6f, Some(0x70), Some(0x78)),
            DType::F8E4M3Fn => (0x80, 3, 7, 0x7e, None, Some(0x7f)),
            DType::F8E4M3Fnuz => (0x80, 3, 8, 0x7f, None, Some(0x80)),
            DType::F8E5M2 => (0x80, 2, 15, 0x7b, Some(0x7c), Some(0x7e)),
            DType::F8E5M2Fnuz => (0x80, 2, 16, 0x7f, None, Some(0x80)),
            DType::F8E8M0 => (0, 0, 127, 0xfe, None, Some(0xff)),
            DType::F16 => (0x8000, 10, 15, 0x7bff, Some(0x7c00), Some(0x7e00)),
            DType::BF16 => (0x8000, 7, 127, 0x7f7f, Some(0x7f80), Some(0x7fc0)),
            DType::F32 => (1 << 31, 23, 127, 0x7f7f_ffff, Some(0x7f80_0000), Some(0x7fc0_0000)),
            DType::F64 => {
                (1 << 63, 52, 1023, (0x7ff << 52) - 1, Some(0x7ff << 52), Some(0xfff << 51))
            }
            _ => return None,
        };
        Some(Self { sign, mantissa_bits, bias, max, infinity, nan })
    }

    pub(crate) fn decode(&self, bits: u64) -> Number {
        let code = bits & !self.sign;
        let magnitude = if Some(code) == self.infinity {
            Magnitude::Infinite
        } else if code > self.max || Some(bits) == self.nan {
            Magnitude::Nan
        } else {
            let one = 1_u128 << self.mantissa_bits;
            let (field, mantissa) = ((code >> self.mantissa_bits) as i32, u128::from(code) % one);
            let subnormal = field == 0 && self.sign != 0;
            let (units, field) = if subnormal { (mantissa, 1) } else { (one + mantissa, field) };
            Magnitude::new(units, field - self.bias - self.mantissa_bits as i32)
        };
        Number { negative: bits & self.sign != 0, magnitude }
    }

    /// The code nearest to `odd × 2^exponent`, if it is a finite one.
    pub(crate) fn nearest(&self, odd: u128, exponent: i32) -> Option<u64> {
        let leading = odd.ilog2() as i32 + exponent;
        let code = if self.sign == 0 {
            let doubles = round(odd, exponent - leading, Remainder::TiesUp) == 2;
            (leading + i32::from(doubles) + self.bias).max(0) as u128
        } else {
            let field = (leading + self.bias).max(1);
            let last_place = field - self.bias - self.mantissa_bits as i32;
            let units = round(odd, exponent - last_place, Remainder::TiesToEven);
            ((field as u128 - 1) << self.mantissa_bits) + units
        };
        u64::try_from(code).ok().filter(|&code| code <= self.max)
    }

    /// Adds the sign bit to a code. Zero stays unsigned in formats that use negative zero's code
    /// for NaN.
    pub(crate) fn signed(&self, code: u64, negative: bool) -> u64 {
        let keeps_sign = code != 0 || self.nan != Some(self.sign);
        if negative && keeps_sign { code | self.sign } else { code }
    }
}
