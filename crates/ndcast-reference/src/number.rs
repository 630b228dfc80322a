//! A value held exactly, in integers.

/// Any element's exact value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Number {
    pub(crate) negative: bool,
    pub(crate) magnitude: Magnitude,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Magnitude {
    Zero,
    /// `odd × 2^exponent`.
    Finite {
        odd: u128,
        exponent: i32,
    },
    Infinite,
    Nan,
}

/// How to round the fraction that is dropped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Remainder {
    Drop,
    TiesToEven,
    TiesUp,
}

impl Magnitude {
    /// `units × 2^exponent`.
    pub(crate) fn new(units: u128, exponent: i32) -> Self {
        if units == 0 {
            return Self::Zero;
        }
        let zeros = units.trailing_zeros();
        Self::Finite { odd: units >> zeros, exponent: exponent + zeros as i32 }
    }
}

impl Number {
    pub(crate) fn integer(value: i128) -> Self {
        Self { negative: value < 0, magnitude: Magnitude::new(value.unsigned_abs(), 0) }
    }

    /// Equality of numbers, except that a NaN equals a NaN.
    pub(crate) fn same_as(self, other: Self) -> bool {
        let sign_matters = !matches!(self.magnitude, Magnitude::Zero | Magnitude::Nan);
        self.magnitude == other.magnitude && (self.negative == other.negative || !sign_matters)
    }
}

/// `odd × 2^exponent` as a whole number. Anything from 2¹⁰⁰ up comes out as 2¹⁰⁰.
pub(crate) fn round(odd: u128, exponent: i32, remainder: Remainder) -> u128 {
    if odd.ilog2() as i32 + exponent >= 100 {
        return 1 << 100;
    }
    if exponent >= 0 {
        return odd << exponent;
    }
    let places = exponent.unsigned_abs().min(100);
    let (whole, rest, half) = (odd >> places, odd & ((1 << places) - 1), 1 << (places - 1));
    let up = match remainder {
        Remainder::Drop => false,
        Remainder::TiesToEven => rest > half || (rest == half && whole % 2 == 1),
        Remainder::TiesUp => rest >= half,
    };
    whole + u128::from(up)
}
