//! The primitives that each instruction set supplies, and typed vectors over them.
//!
//! Everything here must inline into the entry point that enables the target features; a function
//! that is not inlined would be compiled without them. Hence `#[inline(always)]` throughout, on
//! closures too.

/// Like `core::array::from_fn`, but always inlined and unrolled.
macro_rules! build {
    (|$index:ident| $body:expr) => {
        $crate::simd::build(
            #[inline(always)]
            |$index| $body,
        )
    };
}

/// Like `[T; N]::map`, but always inlined.
macro_rules! map {
    ($array:expr, |$item:pat_param| $body:expr) => {
        $crate::simd::map(
            $array,
            #[inline(always)]
            |$item| $body,
        )
    };
}

/// Like `Iterator::reduce` over an array, but always inlined.
macro_rules! reduce {
    ($array:expr, |$a:ident, $b:ident| $body:expr) => {{
        let array = $array;
        let (mut $a, mut i) = (array[0], 1);
        while i < array.len() {
            let $b = array[i];
            ($a, i) = ($body, i + 1);
        }
        $a
    }};
}

/// Implements methods of [`Simd`] whose bodies apply intrinsics to values, never to pointers.
#[cfg(any(
    all(target_arch = "x86_64", target_feature = "sse2"),
    all(target_arch = "aarch64", target_feature = "neon"),
))]
macro_rules! intrinsics {
    ($(fn $name:ident $(<$T:ident>)? ($self:ident $(, $arg:tt: $type:ty)*) -> $out:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name $(<$T: Lane>)? ($self $(, $arg: $type)*) -> $out {
            // SAFETY: `self` exists only on a CPU that has the back end's instructions, which is
            // the only requirement of an intrinsic that takes no pointers.
            unsafe { $body }
        }
    )*};
}

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
pub(crate) mod avx2;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
pub(crate) mod avx512;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
pub(crate) mod neon;
pub(crate) mod portable;
mod soft_f16;
mod vector;

use core::mem::MaybeUninit;

use bytemuck::{Pod, Zeroable};
use ndcast_dtype::{DType, Element};

use crate::raw::{self, Output};
pub(crate) use vector::{Mask, Vector};

#[inline(always)]
pub(crate) fn map<T: Copy, U: Copy, const N: usize>(
    array: [T; N],
    mut f: impl FnMut(T) -> U,
) -> [U; N] {
    let mut results = [MaybeUninit::uninit(); N];
    let mut i = 0;
    while i < N {
        results[i] = MaybeUninit::new(f(array[i]));
        i += 1;
    }
    // SAFETY: the loop wrote every item, and `MaybeUninit<U>` has the layout of `U`.
    unsafe { results.as_ptr().cast::<[U; N]>().read() }
}

#[inline(always)]
pub(crate) fn build<T: Copy, const N: usize>(mut item: impl FnMut(usize) -> T) -> [T; N] {
    const { assert!(N <= 16) };
    let mut items = [item(0); N];
    macro_rules! unrolled {
        ($($i:literal)*) => {$(
            if const { $i < N } {
                items[$i % N] = item($i);
            }
        )*};
    }
    unrolled!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    items
}

/// A set of the extensions that tiers add to a back end.
#[derive(Clone, Copy)]
pub(crate) struct Extensions {
    pub(crate) vbmi: bool,
    pub(crate) bf16: bool,
}

impl Extensions {
    pub(crate) const NONE: Self = Self { vbmi: false, bf16: false };
    pub(crate) const VBMI: Self = Self { vbmi: true, ..Self::NONE };
    pub(crate) const BF16: Self = Self { bf16: true, ..Self::NONE };

    pub(crate) const fn with(self, other: Self) -> Self {
        Self { vbmi: self.vbmi || other.vbmi, bf16: self.bf16 || other.bf16 }
    }
}

/// A primitive number that vectors hold.
pub(crate) trait Lane: Element + Pod {
    /// The unsigned integer of the same size.
    type Unsigned: Lane;

    /// The same as `value as Self`.
    fn from_int(value: u64) -> Self;

    /// The same as `value as Self`.
    fn from_float(value: f64) -> Self;
}

macro_rules! lanes {
    ($($type:ty: $bits:ty),*) => {$(
        impl Lane for $type {
            type Unsigned = $bits;

            #[inline(always)]
            fn from_int(value: u64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn from_float(value: f64) -> Self {
                value as Self
            }
        }
    )*};
}

lanes!(u8: u8, i8: u8, u16: u16, i16: u16, u32: u32, i32: u32, u64: u64, i64: u64, f32: u32, f64: u64);

/// The primitives of one instruction set.
///
/// A method's `T` is the type of the lanes. "Lane" alone means one element of a register, and
/// "128-bit lane" means one of the 16-byte parts within which x86 shuffles work.
///
/// # Safety
///
/// Unsafe code relies on an implementation for all of these:
///
/// - A value of the type can exist only on a CPU that has every feature its methods use.
/// - [`BYTES`](Self::BYTES) is the size of a register, and a non-zero multiple of 16.
/// - [`join_lanes128`](Self::join_lanes128) calls its closure only with indexes below `BYTES / 16`.
/// - [`store_partial`](Self::store_partial) writes all of a `dst` shorter than `BYTES`, and
///   [`store_halves`](Self::store_halves) the first `BYTES` bytes of `dst`, unless they panic.
/// - Every store writes only initialised bytes, and no load or store goes outside its slice.
pub(crate) unsafe trait Simd: Copy {
    type Register: Pod;
    type Mask: Copy;

    const BYTES: usize = size_of::<Self::Register>();
    /// Whether [`shuffle`](Self::shuffle) is an instruction. It may be false only for 128-bit
    /// registers.
    const SHUFFLES: bool = true;
    /// Whether [`f32_to_i32`](Self::f32_to_i32) saturates and gives zero for NaN, as Rust's `as`
    /// does.
    const SATURATES: bool = false;
    /// How many of two registers of `bf16` are best made `f16` without
    /// [`f32_to_f16`](Self::f32_to_f16): both if that is no instruction, and one if it is a slow one.
    const SOFT_F16: usize = 0;

    fn splat<T: Lane>(self, value: T) -> Self::Register;
    /// Builds a register whose 128-bit lane `i` is `lane128(i)`.
    fn join_lanes128(self, lane128: impl Fn(usize) -> [u8; 16]) -> Self::Register;

    /// Loads fewer than [`Self::BYTES`] bytes and sets the rest to zero.
    #[inline(always)]
    fn load_partial(self, src: &[u8]) -> Self::Register {
        let mut register = Self::Register::zeroed();
        bytemuck::bytes_of_mut(&mut register)[..src.len()].copy_from_slice(src);
        register
    }

    /// Loads a register as four quarters. If it is about to be split into those, the compiler can then
    /// drop the split.
    #[inline(always)]
    fn load_quarters(self, src: &[u8]) -> Self::Register {
        raw::read(src)
    }

    /// Stores fewer than [`Self::BYTES`] bytes.
    #[inline(always)]
    fn store_partial(self, a: Self::Register, dst: &mut Output) {
        dst.copy_from_slice(&bytemuck::bytes_of(&a)[..dst.len()]);
    }

    /// Stores a register as two halves. If it was just joined from halves, the compiler can then
    /// drop the join.
    #[inline(always)]
    fn store_halves(self, a: Self::Register, dst: &mut Output) {
        dst.write(a);
    }

    /// Writes a whole register to `dst` with a non-temporal store, which bypasses the caches.
    ///
    /// # Safety
    ///
    /// `dst` must be aligned and writable, and this thread must run a store fence before any
    /// other access to it.
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    unsafe fn stream(self, a: Self::Register, dst: *mut Self::Register);

    fn and(self, a: Self::Register, b: Self::Register) -> Self::Register;
    fn or(self, a: Self::Register, b: Self::Register) -> Self::Register;
    fn xor(self, a: Self::Register, b: Self::Register) -> Self::Register;

    /// Integers wrap.
    fn add<T: Lane>(self, a: Self::Register, b: Self::Register) -> Self::Register;
    /// Integers wrap.
    fn sub<T: Lane>(self, a: Self::Register, b: Self::Register) -> Self::Register;
    /// For `u8` and `u16`: the difference, or zero if that would be negative.
    fn saturating_sub<T: Lane>(self, a: Self::Register, b: Self::Register) -> Self::Register;
    /// For floats.
    fn mul<T: Lane>(self, a: Self::Register, b: Self::Register) -> Self::Register;
    /// For floats.
    fn div<T: Lane>(self, a: Self::Register, b: Self::Register) -> Self::Register;
    /// `a · b + c` for `f32` lanes, rounded once, if there is an instruction for that.
    #[inline(always)]
    fn mul_add(self, _: [Self::Register; 3]) -> Option<Self::Register> {
        None
    }
    /// A lane with a NaN gives any value.
    fn min<T: Lane>(self, a: Self::Register, b: Self::Register) -> Self::Register;
    /// A lane with a NaN gives any value.
    fn max<T: Lane>(self, a: Self::Register, b: Self::Register) -> Self::Register;
    /// For unsigned lanes of 16 bits or more.
    fn shl<T: Lane>(self, a: Self::Register, count: u32) -> Self::Register;
    /// For unsigned lanes of 16 bits or more.
    fn shr<T: Lane>(self, a: Self::Register, count: u32) -> Self::Register;
    /// `a · b ÷ 2¹⁵` for `i16` lanes, to nearest with ties up. No lane of `b` may be negative.
    fn mul_fraction(self, a: Self::Register, b: Self::Register) -> Self::Register;
    /// Multiplies `i16` lanes, and adds each pair of products into an `i32`.
    fn dot(self, a: Self::Register, b: Self::Register) -> Self::Register;

    fn eq<T: Lane>(self, a: Self::Register, b: Self::Register) -> Self::Mask;
    fn lt<T: Lane>(self, a: Self::Register, b: Self::Register) -> Self::Mask;
    /// For floats.
    fn le<T: Lane>(self, a: Self::Register, b: Self::Register) -> Self::Mask;
    /// For floats: whether either is NaN.
    fn unordered<T: Lane>(self, a: Self::Register, b: Self::Register) -> Self::Mask;
    fn select<T: Lane>(
        self,
        mask: Self::Mask,
        yes: Self::Register,
        no: Self::Register,
    ) -> Self::Register;
    fn mask_and(self, a: Self::Mask, b: Self::Mask) -> Self::Mask;
    fn mask_or(self, a: Self::Mask, b: Self::Mask) -> Self::Mask;
    fn mask_not<T: Lane>(self, a: Self::Mask) -> Self::Mask;
    fn any(self, mask: Self::Mask) -> bool;
    fn count<T: Lane>(self, mask: Self::Mask) -> u32;

    /// Byte shuffle within each 128-bit lane, like `pshufb`. An index below 16 selects a byte from
    /// the same 128-bit lane of `table`, and one from 128 up gives zero.
    fn shuffle(self, table: Self::Register, indices: Self::Register) -> Self::Register;
    /// `table[index % 128]` for each byte, if there is an instruction for that.
    #[inline(always)]
    fn look_up_128(self, _table: &[u8; 128], _: Self::Register) -> Option<Self::Register> {
        None
    }
    /// `table[index % 16]` for each 32-bit index.
    #[cfg_attr(not(feature = "scaled"), expect(dead_code))]
    #[inline(always)]
    fn look_up_f32(self, table: &[f32; 16], mut indices: Self::Register) -> Self::Register {
        for lane in bytemuck::cast_slice_mut::<_, u32>(core::slice::from_mut(&mut indices)) {
            *lane = table[*lane as usize % 16].to_bits();
        }
        indices
    }
    /// Interleaves elements within each 128-bit lane, like `punpckl` and `punpckh`: the first
    /// result from the lower halves, the second from the upper halves.
    fn zip_lanes128<T: Lane>(self, a: Self::Register, b: Self::Register) -> [Self::Register; 2];
    /// Interleaves whole registers: `a[0], b[0], a[1], b[1], ...`.
    fn zip<T: Lane>(self, a: Self::Register, b: Self::Register) -> [Self::Register; 2];
    /// The even lanes, then the odd ones. It undoes [`zip`](Self::zip).
    fn unzip<T: Lane>(self, pair: [Self::Register; 2]) -> [Self::Register; 2];

    /// Extends integers to twice their size.
    #[inline(always)]
    fn widen<T: Lane>(self, a: Self::Register) -> [Self::Register; 2] {
        let zero = self.splat(0_u8);
        let upper = match T::DTYPE {
            DType::I8 | DType::I16 | DType::I32 => {
                self.select::<T>(self.lt::<T>(a, zero), self.splat(-1_i8), zero)
            }
            _ => zero,
        };
        self.zip::<T>(a, upper)
    }

    /// Extends 8-bit integers to 32 bits.
    #[inline(always)]
    fn widen_bytes<T: Lane>(self, a: Self::Register) -> [Self::Register; 4] {
        let [[a, b], [c, d]] = map!(self.widen::<T>(a), |half| match T::DTYPE {
            DType::I8 => self.widen::<i16>(half),
            _ => self.widen::<u16>(half),
        });
        [a, b, c, d]
    }

    /// Widens each byte to 32 bits: zero if it is zero, and else the lane of `set`. `None` if there
    /// is no quick way to.
    #[inline(always)]
    fn widen_flags(self, _: Self::Register, _set: Self::Register) -> Option<[Self::Register; 4]> {
        None
    }

    /// Narrows signed lanes to `T`, which is `i16`, `i8` or `u8`, saturating. Like `packss`, it works
    /// within each 128-bit lane: the lower half of the result comes from the first register.
    fn pack_lanes128<T: Lane>(self, pair: [Self::Register; 2]) -> Self::Register;
    /// Puts in order the result of packing `WAYS` registers into one, which is 2 or 4.
    #[inline(always)]
    fn order_packed<const WAYS: usize>(self, a: Self::Register) -> Self::Register {
        const { assert!(Self::BYTES == 16) };
        a
    }
    /// Undoes [`order_packed`](Self::order_packed). Widening the result to `WAYS` registers with
    /// [`zip_lanes128`](Self::zip_lanes128) then leaves the elements in order.
    #[inline(always)]
    fn order_to_widen<const WAYS: usize>(self, a: Self::Register) -> Self::Register {
        const { assert!(Self::BYTES == 16) };
        a
    }

    fn i32_to_f32(self, a: Self::Register) -> Self::Register;
    /// Converts `u32`, if there is an instruction for that.
    #[inline(always)]
    fn u32_to_f32(self, _: Self::Register) -> Option<Self::Register> {
        None
    }
    /// Converts `T`, which is `i64` or `u64`, if there is an instruction for that.
    #[inline(always)]
    fn int_to_f64<T: Lane>(self, _: Self::Register) -> Option<Self::Register> {
        None
    }
    /// Converts `T`, which is `i32` or `u32`, if there is an instruction for that.
    #[inline(always)]
    fn narrow_int_to_f64<T: Lane>(self, _: Self::Register) -> Option<[Self::Register; 2]> {
        None
    }
    /// Converts `T`, which is `i64` or `u64`, if there is an instruction for that.
    #[inline(always)]
    fn wide_int_to_f32<T: Lane>(self, _: [Self::Register; 2]) -> Option<Self::Register> {
        None
    }
    /// Truncates. NaN and whatever is out of range give `i32::MIN`, unless the back end
    /// [`SATURATES`](Self::SATURATES).
    fn f32_to_i32(self, a: Self::Register) -> Self::Register;
    /// Truncates to `T`, which is `i64` or `u64`, as Rust's `as` does.
    fn f64_to_int<T: Lane>(self, a: Self::Register) -> Self::Register;
    fn trunc_f64(self, a: Self::Register) -> Self::Register;
    fn f32_to_f64(self, a: Self::Register) -> [Self::Register; 2];
    fn f64_to_f32(self, pair: [Self::Register; 2]) -> Self::Register;
    /// Rounds to odd, if there is an instruction for that.
    #[inline(always)]
    fn f64_to_odd_f32(self, _: [Self::Register; 2]) -> Option<Self::Register> {
        None
    }
    /// Rounds to nearest, if there is an instruction for that, but may take a subnormal for zero. A
    /// NaN keeps its leading bits, and becomes quiet.
    #[inline(always)]
    fn normal_f32_to_bf16(self, _: [Self::Register; 2]) -> Option<Self::Register> {
        None
    }
    /// For `f32` lanes.
    #[inline(always)]
    fn is_subnormal(self, a: Self::Register) -> Self::Mask {
        let below = self.sub::<u32>(self.and(a, self.splat(i32::MAX)), self.splat(1_u32));
        self.lt::<u32>(below, self.splat(0x7f_ffff_u32))
    }
    /// A NaN keeps its payload, and becomes quiet.
    fn f16_to_f32(self, a: Self::Register) -> [Self::Register; 2];
    /// A NaN keeps its leading bits, and becomes quiet.
    fn f32_to_f16(self, pair: [Self::Register; 2]) -> Self::Register;
}

/// The [`Simd::shuffle`] that moves the even elements of a 128-bit lane to its lower half.
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
#[inline(always)]
const fn evens_first<T>() -> [u8; 16] {
    match size_of::<T>() {
        1 => [0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15],
        2 => [0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15],
        _ => [0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15],
    }
}
