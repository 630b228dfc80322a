//! The mapping from Rust types to dtypes.

use core::fmt::Debug;

use bytemuck::{CheckedBitPattern, NoUninit, Zeroable};

use crate::{DType, F8E3M4, F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, F8E8M0, bf16, f16};

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that holds one element of a dtype. The trait is sealed.
///
/// Complex numbers are `[f32; 2]` and `[f64; 2]`. Four-bit dtypes have no such type, since their
/// elements have no address. Every element type but `bool` is also [`bytemuck::Pod`].
///
/// ```
/// use ndcast_dtype::{DType, Element, bf16};
///
/// assert_eq!(bf16::DTYPE, DType::BF16);
/// ```
pub trait Element:
    sealed::Sealed + NoUninit + CheckedBitPattern + Zeroable + Default + Debug + PartialEq + Send + Sync
{
    /// The dtype of this type.
    const DTYPE: DType;
}

macro_rules! elements {
    ($($type:ty => $dtype:ident,)*) => {$(
        impl sealed::Sealed for $type {}

        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }

        const _: () = assert!(8 * size_of::<$type>() == DType::$dtype.bits() as usize);
    )*};
}

elements! {
    bool => Bool,
    u8 => U8,
    u16 => U16,
    u32 => U32,
    u64 => U64,
    i8 => I8,
    i16 => I16,
    i32 => I32,
    i64 => I64,
    F8E3M4 => F8E3M4,
    F8E4M3Fn => F8E4M3Fn,
    F8E4M3Fnuz => F8E4M3Fnuz,
    F8E5M2 => F8E5M2,
    F8E5M2Fnuz => F8E5M2Fnuz,
    F8E8M0 => F8E8M0,
    f16 => F16,
    bf16 => BF16,
    f32 => F32,
    f64 => F64,
    [f32; 2] => C64,
    [f64; 2] => C128,
}

#[cfg(feature = "float8_0_7")]
elements! {
    ::float8::F8E4M3 => F8E4M3Fn,
    ::float8::F8E5M2 => F8E5M2,
}
