//! NEON on 64-bit Arm: its own conversions and permutations, over the portable arithmetic.

use core::arch::aarch64::*;
use core::arch::asm;

use bytemuck::cast;
use ndcast_dtype::DType::{I8, I16, U8, U16, U32, U64};
use wide::u8x16;

use super::portable::Portable;
use super::{Lane, Simd};

#[derive(Clone, Copy)]
pub(crate) struct Neon(());

impl Neon {
    /// This module is compiled only if the build enables NEON.
    pub(crate) fn is_available() -> bool {
        true
    }

    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self(())
    }
}

/// Takes these methods from the portable back end, for which `wide` already picks the instruction.
macro_rules! inherited {
    ($(fn $name:ident $(<$T:ident>)? ($($arg:ident: $type:ty),*) -> $out:ty;)*) => {$(
        #[inline(always)]
        fn $name $(<$T: Lane>)? (self, $($arg: $type),*) -> $out {
            Portable.$name $(::<$T>)? ($($arg),*)
        }
    )*};
}

/// Applies each of two intrinsics to the same registers.
macro_rules! both {
    ($first:ident, $second:ident, $a:expr, $b:expr) => {
        [cast($first(cast($a), cast($b))), cast($second(cast($a), cast($b)))]
    };
}

/// Widens a register, with the intrinsics for its lower and its upper half.
macro_rules! widened {
    ($lower:ident, $upper:ident, $a:expr) => {
        [cast($lower(cast(cast::<_, [u64; 2]>($a)[0]))), cast($upper(cast($a)))]
    };
}

/// Narrows a pair of registers, with the intrinsics for the lower and the upper half of the result.
macro_rules! narrowed {
    ($lower:ident, $upper:ident, $pair:expr) => {
        cast($upper($lower(cast($pair[0])), cast($pair[1])))
    };
}

// SAFETY: the build enables NEON, and each `asm!` is a conversion between registers that every
// 64-bit Arm CPU has. `join_lanes128` asks only for 128-bit lane 0, and `store_partial` and
// `store_halves` are the trait's own.
unsafe impl Simd for Neon {
    type Register = u8x16;
    type Mask = u8x16;

    const SATURATES: bool = true;

    inherited! {
        fn splat<T>(value: T) -> u8x16;
        fn join_lanes128(lane128: impl Fn(usize) -> [u8; 16]) -> u8x16;
        fn and(a: u8x16, b: u8x16) -> u8x16;
        fn or(a: u8x16, b: u8x16) -> u8x16;
        fn xor(a: u8x16, b: u8x16) -> u8x16;
        fn add<T>(a: u8x16, b: u8x16) -> u8x16;
        fn sub<T>(a: u8x16, b: u8x16) -> u8x16;
        fn saturating_sub<T>(a: u8x16, b: u8x16) -> u8x16;
        fn mul<T>(a: u8x16, b: u8x16) -> u8x16;
        fn div<T>(a: u8x16, b: u8x16) -> u8x16;
        fn min<T>(a: u8x16, b: u8x16) -> u8x16;
        fn max<T>(a: u8x16, b: u8x16) -> u8x16;
        fn shl<T>(a: u8x16, count: u32) -> u8x16;
        fn shr<T>(a: u8x16, count: u32) -> u8x16;
        fn dot(a: u8x16, b: u8x16) -> u8x16;
        fn eq<T>(a: u8x16, b: u8x16) -> u8x16;
        fn lt<T>(a: u8x16, b: u8x16) -> u8x16;
        fn le<T>(a: u8x16, b: u8x16) -> u8x16;
        fn select<T>(mask: u8x16, yes: u8x16, no: u8x16) -> u8x16;
        fn mask_and(a: u8x16, b: u8x16) -> u8x16;
        fn mask_or(a: u8x16, b: u8x16) -> u8x16;
        fn mask_not<T>(a: u8x16) -> u8x16;
        fn shuffle(table: u8x16, indices: u8x16) -> u8x16;
        fn i32_to_f32(a: u8x16) -> u8x16;
        fn trunc_f64(a: u8x16) -> u8x16;
    }

    #[inline(always)]
    fn zip<T: Lane>(self, a: u8x16, b: u8x16) -> [u8x16; 2] {
        self.zip_lanes128::<T>(a, b)
    }

    intrinsics! {
        fn mul_add(self, [a, b, c]: [u8x16; 3]) -> Option<u8x16> {
            Some(cast(vfmaq_f32(cast(c), cast(a), cast(b))))
        }

        fn mul_fraction(self, a: u8x16, b: u8x16) -> u8x16 {
            cast(vqrdmulhq_s16(cast(a), cast(b)))
        }

        fn unordered<T>(self, a: u8x16, b: u8x16) -> u8x16 {
            // This maximum is NaN if either is.
            let larger = match size_of::<T>() {
                4 => cast(vmaxq_f32(cast(a), cast(b))),
                _ => cast(vmaxq_f64(cast(a), cast(b))),
            };
            self.mask_not::<T>(self.eq::<T>(larger, larger))
        }

        fn any(self, mask: u8x16) -> bool {
            vgetq_lane_u64::<0>(cast(vpmaxq_u32(cast(mask), cast(mask)))) != 0
        }

        fn count<T>(self, mask: u8x16) -> u32 {
            // Each byte that is set is −1.
            u32::from(vaddvq_u8(cast(mask)).wrapping_neg()) / size_of::<T>() as u32
        }

        fn look_up_f32(self, table: &[f32; 16], indices: u8x16) -> u8x16 {
            let [a, b, c, d] = cast(*table);
            let entries = vandq_u32(cast(indices), vdupq_n_u32(15));
            let bytes = vmlaq_n_u32(vdupq_n_u32(0x0302_0100), entries, 0x0404_0404);
            cast(vqtbl4q_u8(uint8x16x4_t(a, b, c, d), cast(bytes)))
        }

        fn zip_lanes128<T>(self, a: u8x16, b: u8x16) -> [u8x16; 2] {
            match size_of::<T>() {
                1 => both!(vzip1q_u8, vzip2q_u8, a, b),
                2 => both!(vzip1q_u16, vzip2q_u16, a, b),
                4 => both!(vzip1q_u32, vzip2q_u32, a, b),
                _ => both!(vzip1q_u64, vzip2q_u64, a, b),
            }
        }

        fn unzip<T>(self, [a, b]: [u8x16; 2]) -> [u8x16; 2] {
            match size_of::<T>() {
                1 => both!(vuzp1q_u8, vuzp2q_u8, a, b),
                2 => both!(vuzp1q_u16, vuzp2q_u16, a, b),
                _ => both!(vuzp1q_u32, vuzp2q_u32, a, b),
            }
        }

        fn widen<T>(self, a: u8x16) -> [u8x16; 2] {
            match T::DTYPE {
                U8 => widened!(vmovl_u8, vmovl_high_u8, a),
                I8 => widened!(vmovl_s8, vmovl_high_s8, a),
                U16 => widened!(vmovl_u16, vmovl_high_u16, a),
                I16 => widened!(vmovl_s16, vmovl_high_s16, a),
                U32 => widened!(vmovl_u32, vmovl_high_u32, a),
                _ => widened!(vmovl_s32, vmovl_high_s32, a),
            }
        }

        fn widen_bytes<T>(self, a: u8x16) -> [u8x16; 4] {
            if T::DTYPE == I8 {
                let [[a, b], [c, d]] = map!(self.widen::<i8>(a), |half| self.widen::<i16>(half));
                return [a, b, c, d];
            }
            // An index past the table gives zero, so one look-up extends four bytes.
            build!(|i| {
                let indices: [u32; 4] = build!(|j| 0xffff_ff00 | (4 * i + j) as u32);
                cast(vqtbl1q_u8(cast(a), cast(indices)))
            })
        }

        fn pack_lanes128<T>(self, pair: [u8x16; 2]) -> u8x16 {
            match T::DTYPE {
                U8 => narrowed!(vqmovun_s16, vqmovun_high_s16, pair),
                I8 => narrowed!(vqmovn_s16, vqmovn_high_s16, pair),
                _ => narrowed!(vqmovn_s32, vqmovn_high_s32, pair),
            }
        }

        fn u32_to_f32(self, a: u8x16) -> Option<u8x16> {
            Some(cast(vcvtq_f32_u32(cast(a))))
        }

        fn int_to_f64<T>(self, a: u8x16) -> Option<u8x16> {
            Some(cast(if T::DTYPE == U64 { vcvtq_f64_u64(cast(a)) } else { vcvtq_f64_s64(cast(a)) }))
        }

        fn f32_to_i32(self, a: u8x16) -> u8x16 {
            cast(vcvtq_s32_f32(cast(a)))
        }

        fn f64_to_int<T>(self, a: u8x16) -> u8x16 {
            if T::DTYPE == U64 { cast(vcvtq_u64_f64(cast(a))) } else { cast(vcvtq_s64_f64(cast(a))) }
        }

        fn f32_to_f64(self, a: u8x16) -> [u8x16; 2] {
            widened!(vcvt_f64_f32, vcvt_high_f64_f32, a)
        }

        fn f64_to_f32(self, pair: [u8x16; 2]) -> u8x16 {
            narrowed!(vcvt_f32_f64, vcvt_high_f32_f64, pair)
        }

        fn f64_to_odd_f32(self, pair: [u8x16; 2]) -> Option<u8x16> {
            Some(narrowed!(vcvtx_f32_f64, vcvtx_high_f32_f64, pair))
        }

        // The intrinsics for `f16` are newer than the minimum Rust version.

        fn f16_to_f32(self, a: u8x16) -> [u8x16; 2] {
            let (lower, upper): (float32x4_t, float32x4_t);
            asm!(
                "fcvtl {lower:v}.4s, {a:v}.4h",
                "fcvtl2 {upper:v}.4s, {a:v}.8h",
                a = in(vreg) cast::<_, uint16x8_t>(a),
                lower = out(vreg) lower,
                upper = lateout(vreg) upper,
                options(pure, nomem, nostack),
            );
            [cast(lower), cast(upper)]
        }

        fn f32_to_f16(self, [lower, upper]: [u8x16; 2]) -> u8x16 {
            let halves: uint16x8_t;
            asm!(
                "fcvtn {halves:v}.4h, {lower:v}.4s",
                "fcvtn2 {halves:v}.8h, {upper:v}.4s",
                lower = in(vreg) cast::<_, float32x4_t>(lower),
                upper = in(vreg) cast::<_, float32x4_t>(upper),
                halves = out(vreg) halves,
                options(pure, nomem, nostack),
            );
            cast(halves)
        }
    }
}
