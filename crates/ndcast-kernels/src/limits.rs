//! What the steps need to know about each dtype, worked out at compile time.

use ndcast_dtype::DType;

use crate::steps::minifloat::{Decoder, Encoder};

/// One dtype's constants.
pub(crate) struct Limits {
    /// The ends of an integer's range; the lower one is sign-extended.
    pub(crate) int_min: u64,
    pub(crate) int_max: u64,
    /// The ends of the finite range.
    pub(crate) min: f64,
    pub(crate) max: f64,
    pub(crate) holds_infinity: bool,
    pub(crate) holds_nan: bool,
    /// The bits that tell a value from zero, once an 8- or 4-bit float is widened to `bf16`.
    pub(crate) value_bits: u64,
    /// By whether the source is `f64`, then by whether it is rounded to the nearest integer.
    pub(crate) thresholds: [[Thresholds; 2]; 2],
    pub(crate) decoder: Decoder,
    pub(crate) encoder: Encoder,
}

/// Where rounding carries an `f32` or `f64` out of a dtype's range, or to zero.
#[derive(Clone, Copy)]
pub(crate) struct Thresholds {
    /// The lowest value that is in range once rounded.
    pub(crate) lowest: f64,
    /// The highest value that is in range once rounded.
    pub(crate) highest: f64,
    /// The highest magnitude that is zero once rounded.
    pub(crate) vanishing: f64,
}

static LIMITS: [Limits; DType::ALL.len()] = {
    let mut all = [const { Limits::new(DType::Bool) }; _];
    let mut i = 0;
    while i < all.len() {
        all[DType::ALL[i] as usize] = Limits::new(DType::ALL[i].component());
        i += 1;
    }
    all
};

impl Limits {
    #[inline]
    pub(crate) const fn of(dtype: DType) -> &'static Self {
        &LIMITS[dtype as usize]
    }

    const fn new(dtype: DType) -> Self {
        let (int_min, int_max) = match dtype.integer_range() {
            Some(range) => (*range.start() as u64, *range.end() as u64),
            None => (0, 0),
        };
        let (holds_infinity, holds_nan, value_bits) = match dtype.float_format() {
            Some(format) => {
                let width = if dtype.bits() < 16 { 16 } else { dtype.bits() };
                (
                    format.has_infinity(),
                    format.has_nan(),
                    u64::MAX >> (65 - width),
                )
            }
            None => (false, false, u64::MAX),
        };
        let (f32, f64) = (Pivot::F32, Pivot::F64);
        Self {
            int_min,
            int_max,
            min: dtype.min(),
            max: dtype.max(),
            holds_infinity,
            holds_nan,
            value_bits,
            thresholds: [
                [f32.thresholds(dtype, false), f32.thresholds(dtype, true)],
                [f64.thresholds(dtype, false), f64.thresholds(dtype, true)],
            ],
            decoder: Decoder::new(dtype),
            encoder: Encoder::new(dtype),
        }
    }
}

#[derive(Clone, Copy)]
enum Pivot {
    F32,
    F64,
}

impl Pivot {
    const fn thresholds(self, to: DType, nearest: bool) -> Thresholds {
        let (max, min) = (to.max(), to.min());
        let Some(format) = to.float_format() else {
            // The highest integer is odd and the lowest even, so only the lower tie is in range.
            let slack = if nearest { 0.5 } else { 1.0 };
            let beyond = slack - min;
            return Thresholds {
                lowest: -if nearest || beyond == -min {
                    self.up_to(beyond)
                } else {
                    self.below(beyond)
                },
                highest: self.below(max + slack),
                vanishing: if nearest { slack } else { self.below(slack) },
            };
        };
        let leading = f64::from_bits(max.to_bits() >> 52 << 52);
        let tie = max + leading / (1_u64 << to.precision()) as f64;
        if !format.is_signed() {
            let least = match self {
                Self::F32 => DType::F32.min_positive(),
                Self::F64 => DType::F64.min_positive(),
            };
            return Thresholds {
                lowest: least,
                highest: self.below(tie),
                vanishing: 0.0,
            };
        }
        let highest = if format.max_bits() % 2 == 0 {
            self.up_to(tie)
        } else {
            self.below(tie)
        };
        Thresholds {
            lowest: -highest,
            highest,
            vanishing: to.min_positive() / 2.0,
        }
    }

    /// The pivot's highest value that is at most `limit`.
    const fn up_to(self, limit: f64) -> f64 {
        match self {
            Self::F32 if limit as f32 as f64 > limit => (limit as f32).next_down() as f64,
            Self::F32 => limit as f32 as f64,
            Self::F64 => limit,
        }
    }

    /// The pivot's highest value that is less than `limit`.
    const fn below(self, limit: f64) -> f64 {
        self.up_to(limit.next_down())
    }
}
