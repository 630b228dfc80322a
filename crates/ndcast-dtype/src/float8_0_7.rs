//! Conversions to and from the types of float8 0.7.

use crate::{F8E4M3Fn, F8E5M2};

macro_rules! same_bits {
    ($($from:ty => $to:ty,)*) => {$(
        /// Keeps the bits.
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                Self::from_bits(value.to_bits())
            }
        }
    )*};
}

same_bits! {
    float8::F8E4M3 => F8E4M3Fn,
    F8E4M3Fn => float8::F8E4M3,
    float8::F8E5M2 => F8E5M2,
    F8E5M2 => float8::F8E5M2,
}
