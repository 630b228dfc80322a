//! What the steps need to know about each dtype, worked out at compile time.

use ndcast_dtype::{DType, FloatFormat};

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
    /// The bits that are set only in a non-zero value: all but a float's sign. For an 8- or 4-bit
    /// float, they apply after it is widened to `bf16`.
    pub(crate) value_bits: u64,
    /// Indexed by whether the checked value is an `f64`, then by whether it is rounded to the
    /// nearest integer.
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
    pub(crate) screen: Screen,
}

/// A quick range test on a float's top 16 bits. If, once masked, they are at least `floor` and
/// below `ceiling`, the value is in range and does not underflow to zero. Every value fails the
/// test for a target that has no zero.
#[derive(Clone, Copy)]
pub(crate) struct Screen {
    /// Keeps the sign if the target has none, so that a negative value is above the ceiling.
    pub(crate) mask: u16,
    pub(crate) floor: u16,
    pub(crate) ceiling: u16,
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
                (format.has_infinity(), format.has_nan(), u64::MAX >> (65 - width))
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

/// The intermediate float type in which a value's range is checked.
#[derive(Clone, Copy)]
enum Pivot {
    F32,
    F64,
}

impl Pivot {
    const fn thresholds(self, to: DType, nearest: bool) -> Thresholds {
        let [lowest, highest, vanishing] = match to.float_format() {
            Some(format) => self.for_float(to, format),
            None => self.for_integer(to, nearest),
        };
        let (top, is_last_with_them) = self.top_bits(highest);
        let screen = Screen {
            mask: if to.min() < 0.0 { 0x7fff } else { 0xffff },
            floor: self.top_bits(vanishing).0 + 1,
            ceiling: if lowest > 0.0 { 0 } else { top + is_last_with_them as u16 },
        };
        Thresholds { lowest, highest, vanishing, screen }
    }

    const fn for_integer(self, to: DType, nearest: bool) -> [f64; 3] {
        // The highest integer is odd and the lowest even, so with ties to even only the tie below
        // the range rounds into it.
        let slack = if nearest { 0.5 } else { 1.0 };
        let beyond = slack - to.min();
        let lowest =
            -if nearest || beyond == -to.min() { self.up_to(beyond) } else { self.below(beyond) };
        [lowest, self.below(to.max() + slack), if nearest { slack } else { self.below(slack) }]
    }

    const fn for_float(self, to: DType, format: FloatFormat) -> [f64; 3] {
        let leading = f64::from_bits(to.max().to_bits() >> 52 << 52);
        let tie = to.max() + leading / (1_u64 << to.precision()) as f64;
        if !format.is_signed() {
            return [-self.below(0.0), self.below(tie), 0.0];
        }
        let highest =
            if format.max_bits().is_multiple_of(2) { self.up_to(tie) } else { self.below(tie) };
        [-highest, highest, to.min_positive() / 2.0]
    }

    /// The top 16 bits of `value` in this float type, and whether all its lower bits are set.
    const fn top_bits(self, value: f64) -> (u16, bool) {
        match self {
            Self::F32 => (
                ((value as f32).to_bits() >> 16) as u16,
                (value as f32).to_bits() as u16 == u16::MAX,
            ),
            Self::F64 => ((value.to_bits() >> 48) as u16, value.to_bits().trailing_ones() >= 48),
        }
    }

    /// The highest value of this float type that is at most `limit`.
    const fn up_to(self, limit: f64) -> f64 {
        match self {
            Self::F32 if limit as f32 as f64 > limit => (limit as f32).next_down() as f64,
            Self::F32 => limit as f32 as f64,
            Self::F64 => limit,
        }
    }

    /// The highest value of this float type that is less than `limit`.
    const fn below(self, limit: f64) -> f64 {
        self.up_to(limit.next_down())
    }
}
