//! A binary float described by a few constants, and the conversion of one value.

/// How a format encodes infinity and NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Specials {
    /// The all-ones exponent encodes infinity and the NaNs, as in IEEE 754.
    Ieee,
    /// The highest magnitude is NaN.
    NanAtTop,
    /// The code that would be negative zero is NaN.
    NanAtNegativeZero,
    /// Every code is a number.
    None,
}

/// The layout of a float's bits: a sign, then the exponent, then the mantissa.
///
/// ```
/// use ndcast_dtype::DType;
///
/// let format = DType::F8E4M3Fn.float_format().unwrap();
/// assert_eq!((format.exponent_bits(), format.mantissa_bits(), format.bias()), (4, 3, 7));
/// assert_eq!(format.decode(0x7e), 448.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatFormat {
    exponent_bits: u32,
    mantissa_bits: u32,
    bias: i32,
    specials: Specials,
}

impl FloatFormat {
    pub(crate) const fn new(
        exponent_bits: u32,
        mantissa_bits: u32,
        bias: i32,
        specials: Specials,
    ) -> Self {
        Self { exponent_bits, mantissa_bits, bias, specials }
    }

    /// The width of the exponent field.
    pub const fn exponent_bits(self) -> u32 {
        self.exponent_bits
    }

    /// The width of the mantissa field, without the implied leading one.
    pub const fn mantissa_bits(self) -> u32 {
        self.mantissa_bits
    }

    /// The exponent bias, which is the exponent field of 1.0.
    pub const fn bias(self) -> i32 {
        self.bias
    }

    /// Whether there is a sign bit. Only `f8e8m0` has none, and no zero or subnormals either.
    pub const fn is_signed(self) -> bool {
        self.mantissa_bits > 0
    }

    /// Whether the format has infinities.
    pub const fn has_infinity(self) -> bool {
        matches!(self.specials, Specials::Ieee)
    }

    /// Whether the format has a NaN.
    pub const fn has_nan(self) -> bool {
        !matches!(self.specials, Specials::None)
    }

    /// Whether the format tells −0 from +0.
    pub const fn has_negative_zero(self) -> bool {
        self.is_signed() && !matches!(self.specials, Specials::NanAtNegativeZero)
    }

    /// The bits of the highest finite value.
    pub const fn max_bits(self) -> u64 {
        let all_ones = self.sign_bit() - 1;
        match self.specials {
            Specials::Ieee => all_ones - (1 << self.mantissa_bits),
            Specials::NanAtTop => all_ones - 1,
            Specials::NanAtNegativeZero | Specials::None => all_ones,
        }
    }

    /// The bits of the usual quiet NaN, if the format has one.
    pub const fn nan_bits(self) -> Option<u64> {
        let past_max = self.max_bits() + 1;
        match self.specials {
            Specials::Ieee => Some(past_max | 1 << (self.mantissa_bits - 1)),
            Specials::NanAtTop | Specials::NanAtNegativeZero => Some(past_max),
            Specials::None => None,
        }
    }

    /// The exact value that the low bits of `bits` stand for. A NaN keeps only its sign bit.
    pub const fn decode(self, bits: u64) -> f64 {
        let negative = self.is_signed() && bits & self.sign_bit() != 0;
        let code = bits & (self.sign_bit() - 1);
        let magnitude = if self.has_infinity() && code == self.max_bits() + 1 {
            f64::INFINITY
        } else if code > self.max_bits() || (negative && code == 0 && !self.has_negative_zero()) {
            f64::NAN
        } else {
            let one = 1 << self.mantissa_bits;
            let (exponent, significand) = match (code / one, code % one) {
                (0, mantissa) if self.is_signed() => (1, mantissa),
                (exponent, mantissa) => (exponent as i32, one + mantissa),
            };
            significand as f64 / one as f64 * power_of_two(exponent - self.bias)
        };
        magnitude.copysign(if negative { -1.0 } else { 1.0 })
    }

    /// The code nearest to `value`, under the default cast rules, for an 8-bit format.
    pub(crate) const fn encode(self, value: f64) -> u8 {
        let nan = self.nan_bits().expect("every 8-bit float has a NaN");
        if !self.is_signed() {
            // Adding half of the leading bit carries into the exponent from 1.5 × 2ⁿ on.
            let exponent = (value.abs().to_bits() + (1 << 51)) >> 52;
            let code = exponent.saturating_sub(1023 - self.bias as u64);
            return if value > 0.0 && code < nan { code } else { nan } as u8;
        }
        let code = if value.is_nan() { nan } else { self.nearest_code(value.abs()) };
        let negative = value.is_sign_negative() && (code != 0 || self.has_negative_zero());
        (code | if negative { self.sign_bit() } else { 0 }) as u8
    }

    /// The code nearest to a magnitude, or the one past the highest finite code.
    const fn nearest_code(self, magnitude: f64) -> u64 {
        let past_max = self.max_bits() + 1;
        let magnitude = magnitude.min(2.0 * self.decode(self.max_bits()));
        let lowest = 1 - self.bias;
        let exponent = (magnitude.max(power_of_two(lowest)).to_bits() >> 52) as i32 - 1023;
        // Adding a power of two whose ULP equals the format's ULP at this magnitude makes the `f64`
        // addition do the rounding.
        let addend = power_of_two(exponent + 52 - self.mantissa_bits as i32);
        let steps = (magnitude + addend).to_bits() - addend.to_bits();
        let code = (((exponent - lowest) as u64) << self.mantissa_bits) + steps;
        if code < past_max { code } else { past_max }
    }

    pub(crate) const fn bits(self) -> u32 {
        self.is_signed() as u32 + self.exponent_bits + self.mantissa_bits
    }

    const fn sign_bit(self) -> u64 {
        1 << (self.exponent_bits + self.mantissa_bits)
    }
}

const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}
