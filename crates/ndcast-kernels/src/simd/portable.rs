//! 128-bit vectors through `wide`: SSE2, NEON or WebAssembly's SIMD, as the build allows.

use bytemuck::cast;
use ndcast_dtype::DType::*;
use wide::{f32x4, f64x2, i8x16, i16x8, i32x4, i64x2, u8x16, u16x8, u32x4, u64x2};

use super::{Lane, Simd, Vector, soft_f16};

#[derive(Clone, Copy)]
pub(crate) struct Portable;

impl Portable {
    pub(crate) fn is_available() -> bool {
        true
    }

    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self
    }
}

/// Evaluates `$body` with the registers seen as the `wide` vector whose lanes are `$T`.
macro_rules! typed {
    ($T:ident, |$($a:ident),*| $body:expr) => {
        typed!($T, |$($a),*| $body, floats $body)
    };
    ($T:ident, |$($a:ident),*| $integers:expr, floats $floats:expr) => {
        match $T::DTYPE {
            U8 => view!(u8x16, |$($a),*| $integers),
            I8 => view!(i8x16, |$($a),*| $integers),
            U16 => view!(u16x8, |$($a),*| $integers),
            I16 => view!(i16x8, |$($a),*| $integers),
            U32 => view!(u32x4, |$($a),*| $integers),
            I32 => view!(i32x4, |$($a),*| $integers),
            U64 => view!(u64x2, |$($a),*| $integers),
            I64 => view!(i64x2, |$($a),*| $integers),
            F32 => view!(f32x4, |$($a),*| $floats),
            _ => view!(f64x2, |$($a),*| $floats),
        }
    };
}

/// Evaluates `$body` with the registers seen as `$type`.
macro_rules! view {
    ($type:ty, |$($a:ident),*| $body:expr) => {{
        $(let $a: $type = cast($a);)*
        cast($body)
    }};
}

// SAFETY: `wide` uses only the features that the build enables. `join_lanes128` asks only for
// 128-bit lane 0, and `store_partial` and `store_halves` are the trait's own.
unsafe impl Simd for Portable {
    type Register = u8x16;
    type Mask = u8x16;

    const SOFT_F16: usize = 2;
    const SHUFFLES: bool = cfg!(any(
        target_feature = "ssse3",
        target_feature = "simd128",
        all(target_feature = "neon", target_arch = "aarch64"),
    ));

    #[inline(always)]
    fn splat<T: Lane>(self, value: T) -> u8x16 {
        match size_of::<T>() {
            1 => u8x16::splat(cast(value)),
            2 => cast(u16x8::splat(cast(value))),
            4 => cast(u32x4::splat(cast(value))),
            _ => cast(u64x2::splat(cast(value))),
        }
    }

    #[inline(always)]
    fn join_lanes128(self, lane128: impl Fn(usize) -> [u8; 16]) -> u8x16 {
        cast(lane128(0))
    }

    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    #[inline(always)]
    unsafe fn stream(self, a: u8x16, dst: *mut u8x16) {
        // SAFETY: the build enables SSE2, and the caller vouches for `dst`.
        unsafe { core::arch::x86_64::_mm_stream_si128(dst.cast(), cast(a)) }
    }

    #[inline(always)]
    fn and(self, a: u8x16, b: u8x16) -> u8x16 {
        a & b
    }

    #[inline(always)]
    fn or(self, a: u8x16, b: u8x16) -> u8x16 {
        a | b
    }

    #[inline(always)]
    fn xor(self, a: u8x16, b: u8x16) -> u8x16 {
        a ^ b
    }

    #[inline(always)]
    fn add<T: Lane>(self, a: u8x16, b: u8x16) -> u8x16 {
        typed!(T, |a, b| a + b)
    }

    #[inline(always)]
    fn sub<T: Lane>(self, a: u8x16, b: u8x16) -> u8x16 {
        typed!(T, |a, b| a - b)
    }

    #[inline(always)]
    fn saturating_sub<T: Lane>(self, a: u8x16, b: u8x16) -> u8x16 {
        match T::DTYPE {
            U8 => a.saturating_sub(b),
            _ => view!(u16x8, |a, b| a.saturating_sub(b)),
        }
    }

    #[inline(always)]
    fn mul<T: Lane>(self, a: u8x16, b: u8x16) -> u8x16 {
        match T::DTYPE {
            F32 => view!(f32x4, |a, b| a * b),
            _ => view!(f64x2, |a, b| a * b),
        }
    }

    #[inline(always)]
    fn div<T: Lane>(self, a: u8x16, b: u8x16) -> u8x16 {
        match T::DTYPE {
            F32 => view!(f32x4, |a, b| a / b),
            _ => view!(f64x2, |a, b| a / b),
        }
    }

    #[inline(always)]
    fn min<T: Lane>(self, a: u8x16, b: u8x16) -> u8x16 {
        typed!(T, |a, b| a.min(b), floats a.fast_min(b))
    }

    #[inline(always)]
    fn max<T: Lane>(self, a: u8x16, b: u8x16) -> u8x16 {
        typed!(T, |a, b| a.max(b), floats a.fast_max(b))
    }

    #[inline(always)]
    fn shl<T: Lane>(self, a: u8x16, count: u32) -> u8x16 {
        match size_of::<T>() {
            2 => view!(u16x8, |a| a << count),
            4 => view!(u32x4, |a| a << count),
            _ => view!(u64x2, |a| a << count),
        }
    }

    #[inline(always)]
    fn shr<T: Lane>(self, a: u8x16, count: u32) -> u8x16 {
        match size_of::<T>() {
            2 => view!(u16x8, |a| a >> count),
            4 => view!(u32x4, |a| a >> count),
            _ => view!(u64x2, |a| a >> count),
        }
    }

    #[inline(always)]
    fn mul_fraction(self, a: u8x16, b: u8x16) -> u8x16 {
        view!(i16x8, |a, b| a.mul_scale_round(b))
    }

    #[inline(always)]
    fn dot(self, a: u8x16, b: u8x16) -> u8x16 {
        view!(i16x8, |a, b| a.dot(b))
    }

    #[inline(always)]
    fn eq<T: Lane>(self, a: u8x16, b: u8x16) -> u8x16 {
        typed!(T, |a, b| a.simd_eq(b))
    }

    #[inline(always)]
    fn lt<T: Lane>(self, a: u8x16, b: u8x16) -> u8x16 {
        typed!(T, |a, b| a.simd_lt(b))
    }

    #[inline(always)]
    fn le<T: Lane>(self, a: u8x16, b: u8x16) -> u8x16 {
        typed!(T, |a, b| a.simd_le(b))
    }

    #[inline(always)]
    fn unordered<T: Lane>(self, a: u8x16, b: u8x16) -> u8x16 {
        match T::DTYPE {
            F32 => view!(f32x4, |a, b| a.is_nan() | b.is_nan()),
            _ => view!(f64x2, |a, b| a.is_nan() | b.is_nan()),
        }
    }

    #[inline(always)]
    fn select<T: Lane>(self, mask: u8x16, yes: u8x16, no: u8x16) -> u8x16 {
        mask.bitselect(yes, no)
    }

    #[inline(always)]
    fn mask_and(self, a: u8x16, b: u8x16) -> u8x16 {
        a & b
    }

    #[inline(always)]
    fn mask_or(self, a: u8x16, b: u8x16) -> u8x16 {
        a | b
    }

    #[inline(always)]
    fn mask_not<T: Lane>(self, a: u8x16) -> u8x16 {
        !a
    }

    #[inline(always)]
    fn any(self, mask: u8x16) -> bool {
        mask.any()
    }

    #[inline(always)]
    fn count<T: Lane>(self, mask: u8x16) -> u32 {
        // Sum the bytes with a multiplication, since the build may lack `popcnt`.
        let [lower, upper]: [u64; 2] = cast(mask & self.splat(T::Unsigned::from_int(1)));
        ((lower + upper).wrapping_mul(u64::MAX / 0xff) >> 56) as u32
    }

    #[inline(always)]
    fn shuffle(self, table: u8x16, indices: u8x16) -> u8x16 {
        table.shuffle_zeroing(indices)
    }

    #[inline(always)]
    fn zip_lanes128<T: Lane>(self, a: u8x16, b: u8x16) -> [u8x16; 2] {
        match size_of::<T>() {
            1 => view!(u8x16, |a, b| [a.interleave_low(b), a.interleave_high(b)]),
            2 => view!(u16x8, |a, b| [a.interleave_low(b), a.interleave_high(b)]),
            4 => view!(u32x4, |a, b| [a.interleave_low(b), a.interleave_high(b)]),
            _ => view!(u64x2, |a, b| [a.interleave_low(b), a.interleave_high(b)]),
        }
    }

    #[inline(always)]
    fn zip<T: Lane>(self, a: u8x16, b: u8x16) -> [u8x16; 2] {
        self.zip_lanes128::<T>(a, b)
    }

    #[inline(always)]
    fn unzip<T: Lane>(self, [a, b]: [u8x16; 2]) -> [u8x16; 2] {
        match size_of::<T>() {
            1 => view!(u16x8, |a, b| [
                u8x16::narrow_i16x8(cast(a & 0xff_u16), cast(b & 0xff_u16)),
                u8x16::narrow_i16x8(cast(a >> 8_u32), cast(b >> 8_u32)),
            ]),
            2 => view!(i32x4, |a, b| [
                self.pack_lanes128::<i16>(cast([a << 16_u32 >> 16_u32, b << 16_u32 >> 16_u32])),
                self.pack_lanes128::<i16>(cast([a >> 16_u32, b >> 16_u32])),
            ]),
            _ => {
                let [a, b] = self.zip::<u32>(a, b);
                self.zip::<u32>(a, b)
            }
        }
    }

    #[inline(always)]
    fn pack_lanes128<T: Lane>(self, pair: [u8x16; 2]) -> u8x16 {
        match T::DTYPE {
            U8 => u8x16::narrow_i16x8(cast(pair[0]), cast(pair[1])),
            I8 => cast(i8x16::from_i16x16_saturate(cast(pair))),
            _ => cast(i16x8::from_i32x8_saturate(cast(pair))),
        }
    }

    #[inline(always)]
    fn i32_to_f32(self, a: u8x16) -> u8x16 {
        view!(i32x4, |a| a.round_float())
    }

    #[inline(always)]
    fn f32_to_i32(self, a: u8x16) -> u8x16 {
        let x: f32x4 = cast(a);
        let whole = cast(x.fast_trunc_int());
        if cfg!(target_feature = "sse2") {
            return whole;
        }
        let fits = x.abs().simd_lt(f32x4::splat(i32::MAX as f32));
        self.select::<f32>(cast(fits), whole, self.splat(i32::MIN))
    }

    // `wide` lacks these three; the compiler picks the instructions.

    #[inline(always)]
    fn f64_to_int<T: Lane>(self, a: u8x16) -> u8x16 {
        view!([f64; 2], |a| map!(a, |x| T::from_float(x)))
    }

    #[inline(always)]
    fn f32_to_f64(self, a: u8x16) -> [u8x16; 2] {
        view!([f32; 4], |a| map!(a, |x| f64::from(x)))
    }

    #[inline(always)]
    fn f64_to_f32(self, pair: [u8x16; 2]) -> u8x16 {
        view!([f64; 4], |pair| map!(pair, |x| x as f32))
    }

    #[inline(always)]
    fn trunc_f64(self, a: u8x16) -> u8x16 {
        view!(f64x2, |a| a.trunc())
    }

    #[inline(always)]
    fn f16_to_f32(self, a: u8x16) -> [u8x16; 2] {
        map!(soft_f16::widen(Vector::new(self, a)), |x| x.register)
    }

    #[inline(always)]
    fn f32_to_f16(self, pair: [u8x16; 2]) -> u8x16 {
        soft_f16::narrow(map!(pair, |a| Vector::new(self, a))).register
    }
}
