//! The registry: one row of constants for each dtype, and what follows from them.

use core::fmt;
use core::ops::RangeInclusive;

use crate::float_format::{FloatFormat, Specials};

/// The family that a dtype belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// True or false, in one byte.
    Bool,
    /// An integer that is never negative.
    Unsigned,
    /// A two's-complement integer.
    Signed,
    /// A binary floating-point number.
    Float,
    /// A pair of floats, the real part first.
    Complex,
}

#[derive(Clone, Copy)]
enum Encoding {
    Bool,
    Unsigned(u32),
    Signed(u32),
    Float(FloatFormat),
    Complex(DType),
}

const fn float(exponent_bits: u32, mantissa_bits: u32, bias: i32, specials: Specials) -> Encoding {
    Encoding::Float(FloatFormat::new(exponent_bits, mantissa_bits, bias, specials))
}

macro_rules! registry {
    ($($(#[$doc:meta])* $variant:ident $name:literal $encoding:expr;)*) => {
        /// The type of a tensor's elements.
        ///
        /// It prints as `f32`, `bf16` or `f8e4m3fn`, and parses from any framework's spelling, in
        /// any letter case. A variant's discriminant means nothing: [`System`](crate::System) has
        /// the frameworks' codes.
        ///
        /// Four-bit types pack two to a byte, the first element in the low half.
        ///
        /// ```
        /// use ndcast_dtype::DType;
        ///
        /// assert_eq!("FP16".parse(), Ok(DType::F16));
        /// assert_eq!("<f4".parse(), Ok(DType::F32));
        /// assert_eq!(
        ///     "byte".parse::<DType>().unwrap_err().to_string(),
        ///     r#"dtype "byte" is ambiguous: it can mean u8 or i8"#,
        /// );
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $($(#[$doc])* $variant,)*
        }

        impl DType {
            /// Every dtype.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The spelling that `Display` prints.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            #[inline]
            const fn encoding(self) -> &'static Encoding {
                const ENCODINGS: &[Encoding] = &[$($encoding),*];
                &ENCODINGS[self as usize]
            }
        }
    };
}

registry! {
    /// One byte: zero is false, and anything else is true.
    Bool "bool" Encoding::Bool;
    /// A 4-bit unsigned integer.
    U4 "u4" Encoding::Unsigned(4);
    /// An 8-bit unsigned integer.
    U8 "u8" Encoding::Unsigned(8);
    /// A 16-bit unsigned integer.
    U16 "u16" Encoding::Unsigned(16);
    /// A 32-bit unsigned integer.
    U32 "u32" Encoding::Unsigned(32);
    /// A 64-bit unsigned integer.
    U64 "u64" Encoding::Unsigned(64);
    /// A 4-bit signed integer.
    I4 "i4" Encoding::Signed(4);
    /// An 8-bit signed integer.
    I8 "i8" Encoding::Signed(8);
    /// A 16-bit signed integer.
    I16 "i16" Encoding::Signed(16);
    /// A 32-bit signed integer.
    I32 "i32" Encoding::Signed(32);
    /// A 64-bit signed integer.
    I64 "i64" Encoding::Signed(64);
    /// OCP's 4-bit float: up to ±6, with no infinity or NaN.
    F4E2M1 "f4e2m1" float(2, 1, 1, Specials::None);
    /// ND4J's `FLOAT8`: up to ±15.5, with infinities and NaNs.
    F8E3M4 "f8e3m4" float(3, 4, 3, Specials::Ieee);
    /// OCP's E4M3: up to ±448, with NaNs but no infinity.
    F8E4M3Fn "f8e4m3fn" float(4, 3, 7, Specials::NanAtTop);
    /// Up to ±240, with one NaN, and no infinity or negative zero.
    F8E4M3Fnuz "f8e4m3fnuz" float(4, 3, 8, Specials::NanAtNegativeZero);
    /// OCP's E5M2: up to ±57344, with infinities and NaNs.
    F8E5M2 "f8e5m2" float(5, 2, 15, Specials::Ieee);
    /// Up to ±57344, with one NaN, and no infinity or negative zero.
    F8E5M2Fnuz "f8e5m2fnuz" float(5, 2, 16, Specials::NanAtNegativeZero);
    /// OCP's block scale: the powers of two from 2⁻¹²⁷ to 2¹²⁷, and NaN. It has no zero.
    F8E8M0 "f8e8m0" float(8, 0, 127, Specials::NanAtTop);
    /// IEEE 754 binary16.
    F16 "f16" float(5, 10, 15, Specials::Ieee);
    /// bfloat16: the upper half of an `f32`.
    BF16 "bf16" float(8, 7, 127, Specials::Ieee);
    /// IEEE 754 binary32.
    F32 "f32" float(8, 23, 127, Specials::Ieee);
    /// IEEE 754 binary64.
    F64 "f64" float(11, 52, 1023, Specials::Ieee);
    /// A complex number of two `f32`.
    C64 "c64" Encoding::Complex(DType::F32);
    /// A complex number of two `f64`.
    C128 "c128" Encoding::Complex(DType::F64);
}

impl DType {
    /// The family that this dtype belongs to.
    #[inline]
    pub const fn kind(self) -> Kind {
        match self.encoding() {
            Encoding::Bool => Kind::Bool,
            Encoding::Unsigned(_) => Kind::Unsigned,
            Encoding::Signed(_) => Kind::Signed,
            Encoding::Float(_) => Kind::Float,
            Encoding::Complex(_) => Kind::Complex,
        }
    }

    /// The bits that one element takes in storage. A `bool` takes eight.
    #[inline]
    pub const fn bits(self) -> u32 {
        const BITS: [u32; DType::ALL.len()] = {
            let mut bits = [0; DType::ALL.len()];
            let mut i = 0;
            while i < bits.len() {
                bits[i] = match *DType::ALL[i].encoding() {
                    Encoding::Bool => 8,
                    Encoding::Unsigned(bits) | Encoding::Signed(bits) => bits,
                    Encoding::Float(format) => format.bits(),
                    Encoding::Complex(part) => 2 * bits[part as usize],
                };
                i += 1;
            }
            bits
        };
        BITS[self as usize]
    }

    /// The bytes that `count` elements take, or `None` if that overflows.
    ///
    /// ```
    /// use ndcast_dtype::DType;
    ///
    /// assert_eq!(DType::I4.storage_len(5), Some(3));
    /// assert_eq!(DType::F32.storage_len(usize::MAX), None);
    /// ```
    #[inline]
    pub const fn storage_len(self, count: usize) -> Option<usize> {
        match self.storage_len_u64(count as u64) {
            Some(len) if len <= usize::MAX as u64 => Some(len as usize),
            _ => None,
        }
    }

    /// [`storage_len`](Self::storage_len) for data in a file, which may not fit in memory.
    #[inline]
    pub const fn storage_len_u64(self, count: u64) -> Option<u64> {
        match self.bits() {
            4 => Some(count.div_ceil(2)),
            bits => count.checked_mul(bits as u64 / 8),
        }
    }

    /// The dtype of each part of a complex number; any other dtype is its own component.
    #[inline]
    pub const fn component(self) -> Self {
        match self.encoding() {
            Encoding::Complex(part) => *part,
            _ => self,
        }
    }

    /// The layout of a float's bits; `None` for other kinds, complex ones included.
    #[inline]
    pub const fn float_format(self) -> Option<FloatFormat> {
        match self.encoding() {
            Encoding::Float(format) => Some(*format),
            _ => None,
        }
    }

    /// The exact range of an integer, or `0..=1` for `bool`; `None` for other kinds.
    pub const fn integer_range(self) -> Option<RangeInclusive<i128>> {
        match *self.encoding() {
            Encoding::Bool => Some(0..=1),
            Encoding::Unsigned(bits) => Some(0..=(1 << bits) - 1),
            Encoding::Signed(bits) => Some(-(1 << (bits - 1))..=(1 << (bits - 1)) - 1),
            Encoding::Float(_) | Encoding::Complex(_) => None,
        }
    }

    /// The lowest finite value, of a component if the dtype is complex.
    pub const fn min(self) -> f64 {
        match *self.encoding() {
            Encoding::Bool | Encoding::Unsigned(_) => 0.0,
            Encoding::Signed(bits) => -((1_u64 << (bits - 1)) as f64),
            Encoding::Float(format) if !format.is_signed() => self.min_positive(),
            Encoding::Float(_) | Encoding::Complex(_) => -self.max(),
        }
    }

    /// The highest finite value, of a component if the dtype is complex.
    ///
    /// For 64-bit integers it is rounded up; [`integer_range`](Self::integer_range) is exact.
    pub const fn max(self) -> f64 {
        match self.component().float_format() {
            Some(format) => format.decode(format.max_bits()),
            None => (u64::MAX >> (64 - self.precision())) as f64,
        }
    }

    /// The lowest value above zero: a float's least subnormal, and 1 for an integer.
    pub const fn min_positive(self) -> f64 {
        match self.component().float_format() {
            Some(format) => format.decode(format.is_signed() as u64),
            None => 1.0,
        }
    }

    /// The significant binary digits: 24 for `f32`, 31 for `i32`, 1 for `bool`.
    pub const fn precision(self) -> u32 {
        match *self.encoding() {
            Encoding::Bool => 1,
            Encoding::Unsigned(bits) => bits,
            Encoding::Signed(bits) => bits - 1,
            Encoding::Float(format) => format.mantissa_bits() + 1,
            Encoding::Complex(part) => part.precision(),
        }
    }

    /// Whether there is a cast to `to`. Complex dtypes cast only to each other.
    #[inline]
    pub const fn casts_to(self, to: Self) -> bool {
        matches!(self.kind(), Kind::Complex) == matches!(to.kind(), Kind::Complex)
    }

    /// Whether `to` holds every value of this dtype, so that a cast never changes one.
    ///
    /// Infinities and NaN count as values. A NaN's payload and the sign of a zero do not.
    ///
    /// ```
    /// use ndcast_dtype::DType;
    ///
    /// assert!(DType::U8.casts_exactly_to(DType::BF16));
    /// assert!(!DType::I32.casts_exactly_to(DType::F32));
    /// ```
    pub const fn casts_exactly_to(self, to: Self) -> bool {
        let holds_specials = match (self.component().float_format(), to.component().float_format())
        {
            (Some(from), Some(to)) => {
                (to.has_infinity() || !from.has_infinity()) && (to.has_nan() || !from.has_nan())
            }
            (Some(_), None) => false,
            (None, _) => true,
        };
        self.casts_to(to)
            && holds_specials
            && self.precision() <= to.precision()
            && self.min() >= to.min()
            && self.max() <= to.max()
            && self.min_positive() >= to.min_positive()
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Kind {
    /// The kind in lower case, as `Display` prints it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::Unsigned => "unsigned",
            Self::Signed => "signed",
            Self::Float => "float",
            Self::Complex => "complex",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
