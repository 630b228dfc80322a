//! Rust types for the 8-bit floats.

use core::cmp::Ordering;
use core::fmt;
use core::ops::Neg;

use bytemuck::{Pod, Zeroable};

use crate::{DType, FloatFormat};

macro_rules! float8 {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        ///
        /// It compares and prints as the `f32` of the same value. To convert many at once, use
        /// `ndcast-kernels`.
        #[derive(Clone, Copy, Default, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name(u8);

        impl $name {
            const FORMAT: FloatFormat = DType::$name.float_format().unwrap();

            /// One.
            pub const ONE: Self = Self::from_f64(1.0);
            /// The lowest finite value.
            pub const MIN: Self = Self::from_f64(DType::$name.min());
            /// The highest finite value.
            pub const MAX: Self = Self::from_f64(DType::$name.max());
            /// Not a number.
            pub const NAN: Self = Self::from_f64(f64::NAN.abs());

            /// The value with these bits.
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits)
            }

            /// The value's bits.
            pub const fn to_bits(self) -> u8 {
                self.0
            }

            /// The nearest value; see [`from_f64`](Self::from_f64).
            pub const fn from_f32(value: f32) -> Self {
                // Widening may lose a NaN's sign.
                let sign = if value.is_sign_negative() { -1.0 } else { 1.0 };
                Self::from_f64((value as f64).copysign(sign))
            }

            /// The nearest value, rounded once. One that is out of range gives infinity if the
            /// type has it, and else NaN.
            pub const fn from_f64(value: f64) -> Self {
                Self(Self::FORMAT.encode(value))
            }

            /// The same value, exactly.
            pub const fn to_f32(self) -> f32 {
                let value = self.to_f64();
                (value as f32).copysign(if value.is_sign_negative() { -1.0 } else { 1.0 })
            }

            /// The same value, exactly.
            pub const fn to_f64(self) -> f64 {
                Self::FORMAT.decode(self.0 as u64)
            }

            /// Whether this is a NaN.
            pub const fn is_nan(self) -> bool {
                self.to_f64().is_nan()
            }

            /// Whether this is neither infinite nor a NaN.
            pub const fn is_finite(self) -> bool {
                self.to_f64().is_finite()
            }
        }

        impl From<$name> for f32 {
            fn from(value: $name) -> Self {
                value.to_f32()
            }
        }

        impl From<$name> for f64 {
            fn from(value: $name) -> Self {
                value.to_f64()
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.to_f64() == other.to_f64()
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.to_f64().partial_cmp(&other.to_f64())
            }
        }

        float8!(@print $name: Debug Display LowerExp UpperExp);
    };
    ($(#[$doc:meta])* $name:ident, signed) => {
        float8!($(#[$doc])* $name);

        impl $name {
            /// Zero.
            pub const ZERO: Self = Self(0);
        }

        impl Neg for $name {
            type Output = Self;

            fn neg(self) -> Self {
                Self::from_f64(-self.to_f64())
            }
        }
    };
    (@print $name:ident: $($style:ident)*) => {$(
        impl fmt::$style for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::$style::fmt(&self.to_f32(), f)
            }
        }
    )*};
}

float8! {
    /// An element of [`DType::F8E3M4`].
    F8E3M4, signed
}
float8! {
    /// An element of [`DType::F8E4M3Fn`].
    ///
    /// ```
    /// use ndcast_dtype::F8E4M3Fn;
    ///
    /// let x = F8E4M3Fn::from_f32(0.3);
    /// assert_eq!((x.to_bits(), x.to_f32()), (0x2a, 0.3125));
    /// assert!(-x < F8E4M3Fn::ZERO);
    /// ```
    F8E4M3Fn, signed
}
float8! {
    /// An element of [`DType::F8E4M3Fnuz`].
    F8E4M3Fnuz, signed
}
float8! {
    /// An element of [`DType::F8E5M2`].
    F8E5M2, signed
}
float8! {
    /// An element of [`DType::F8E5M2Fnuz`].
    F8E5M2Fnuz, signed
}
float8! {
    /// An element of [`DType::F8E8M0`]. Having no zero, it defaults to its lowest value.
    F8E8M0
}
