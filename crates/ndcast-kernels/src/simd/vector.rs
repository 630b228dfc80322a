//! Registers that know their lane type, so that the steps read as arithmetic.

use core::marker::PhantomData;
use core::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Not, Shl, Shr, Sub};

use super::{Lane, Simd};

/// One register of `T`.
#[derive(Clone, Copy)]
pub(crate) struct Vector<S: Simd, T> {
    pub(crate) simd: S,
    pub(crate) register: S::Register,
    lane: PhantomData<T>,
}

/// One truth value for each lane of a register of the unsigned type `T`.
#[derive(Clone, Copy)]
pub(crate) struct Mask<S: Simd, T> {
    simd: S,
    mask: S::Mask,
    lane: PhantomData<T>,
}

/// A vector, or a number to put in every lane.
pub(crate) trait Operand<S: Simd, T> {
    fn register(self, simd: S) -> S::Register;
}

impl<S: Simd, T: Lane> Operand<S, T> for T {
    #[inline(always)]
    fn register(self, simd: S) -> S::Register {
        simd.splat(self)
    }
}

impl<S: Simd, T: Lane> Operand<S, T> for Vector<S, T> {
    #[inline(always)]
    fn register(self, _: S) -> S::Register {
        self.register
    }
}

macro_rules! operators {
    ($($Trait:ident $method:ident $primitive:ident $(<$T:ident>)?;)*) => {$(
        impl<S: Simd, T: Lane, R: Operand<S, T>> $Trait<R> for Vector<S, T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: R) -> Self {
                self.with(self.simd.$primitive $(::<$T>)? (self.register, other.register(self.simd)))
            }
        }
    )*};
}

operators! {
    Add add add<T>;
    Sub sub sub<T>;
    Mul mul mul<T>;
    Div div div<T>;
    BitAnd bitand and;
    BitOr bitor or;
    BitXor bitxor xor;
}

macro_rules! comparisons {
    ($($method:ident),*) => {$(
        #[inline(always)]
        pub(crate) fn $method(self, other: impl Operand<S, T>) -> Mask<S, T::Unsigned> {
            Mask::new(self.simd, self.simd.$method::<T>(self.register, other.register(self.simd)))
        }
    )*};
}

impl<S: Simd, T: Lane> Vector<S, T> {
    #[inline(always)]
    pub(crate) fn new(simd: S, register: S::Register) -> Self {
        Self { simd, register, lane: PhantomData }
    }

    /// Wraps `register` as a vector of the same instruction set.
    #[inline(always)]
    pub(crate) fn with<U: Lane>(self, register: S::Register) -> Vector<S, U> {
        Vector::new(self.simd, register)
    }

    /// Another vector of the same instruction set, with `value` in every lane.
    #[inline(always)]
    pub(crate) fn splat<U: Lane>(self, value: U) -> Vector<S, U> {
        self.with(self.simd.splat(value))
    }

    /// Reinterprets the bits as lanes of another type.
    #[inline(always)]
    pub(crate) fn bitcast<U: Lane>(self) -> Vector<S, U> {
        self.with(self.register)
    }

    #[inline(always)]
    pub(crate) fn to_bits(self) -> Vector<S, T::Unsigned> {
        self.bitcast()
    }

    comparisons!(eq, lt, le, unordered);

    #[inline(always)]
    pub(crate) fn gt(self, other: impl Operand<S, T>) -> Mask<S, T::Unsigned> {
        self.with::<T>(other.register(self.simd)).lt(self)
    }

    #[inline(always)]
    pub(crate) fn ge(self, other: impl Operand<S, T>) -> Mask<S, T::Unsigned> {
        self.with::<T>(other.register(self.simd)).le(self)
    }

    #[inline(always)]
    pub(crate) fn is_nan(self) -> Mask<S, T::Unsigned> {
        self.unordered(self)
    }

    #[inline(always)]
    pub(crate) fn min(self, other: impl Operand<S, T>) -> Self {
        self.with(self.simd.min::<T>(self.register, other.register(self.simd)))
    }

    #[inline(always)]
    pub(crate) fn max(self, other: impl Operand<S, T>) -> Self {
        self.with(self.simd.max::<T>(self.register, other.register(self.simd)))
    }

    #[inline(always)]
    pub(crate) fn saturating_sub(self, other: impl Operand<S, T>) -> Self {
        self.with(self.simd.saturating_sub::<T>(self.register, other.register(self.simd)))
    }

    /// The absolute value, for float lanes.
    #[inline(always)]
    pub(crate) fn abs(self) -> Self {
        (self.to_bits() & T::Unsigned::from_int(u64::MAX >> (65 - 8 * size_of::<T>()))).bitcast()
    }

    /// `other` where the mask is set, and `self` elsewhere.
    #[inline(always)]
    pub(crate) fn replace(self, mask: Mask<S, T::Unsigned>, other: impl Operand<S, T>) -> Self {
        self.with(self.simd.select::<T>(mask.mask, other.register(self.simd), self.register))
    }

    /// Lanes of twice the size, with `self` in their lower halves.
    #[inline(always)]
    pub(crate) fn join<U: Lane>(self, upper: impl Operand<S, T>) -> [Vector<S, U>; 2] {
        map!(self.simd.zip::<T>(self.register, upper.register(self.simd)), |half| self.with(half))
    }

    /// The lower halves of a pair's lanes, and the upper halves.
    #[inline(always)]
    pub(crate) fn split<U: Lane>([a, b]: [Vector<S, U>; 2]) -> [Self; 2] {
        map!(a.simd.unzip::<T>([a.register, b.register]), |halves| a.with(halves))
    }

    /// As [`join`](Self::join), but within each 128-bit lane. It saves moving elements between
    /// those, which [`order_to_widen`](Self::order_to_widen) does once for any number of joins.
    #[inline(always)]
    pub(crate) fn join_unordered<U: Lane>(self, upper: impl Operand<S, T>) -> [Vector<S, U>; 2] {
        map!(self.simd.zip_lanes128::<T>(self.register, upper.register(self.simd)), |half| self
            .with(half))
    }

    /// Narrows a pair of signed lanes, saturating. The result is in order only after
    /// [`order_packed`](Self::order_packed), which serves for any number of packs.
    #[inline(always)]
    pub(crate) fn pack<U: Lane>([a, b]: [Vector<S, U>; 2]) -> Self {
        a.with(a.simd.pack_lanes128::<T>([a.register, b.register]))
    }

    /// Puts in order the elements that were packed from `WAYS` registers.
    #[inline(always)]
    pub(crate) fn order_packed<const WAYS: usize>(self) -> Self {
        self.with(self.simd.order_packed::<WAYS>(self.register))
    }

    /// Arranges the elements so that unordered joins into `WAYS` registers leave them in order.
    #[inline(always)]
    pub(crate) fn order_to_widen<const WAYS: usize>(self) -> Self {
        self.with(self.simd.order_to_widen::<WAYS>(self.register))
    }
}

impl<S: Simd> Vector<S, u8> {
    /// `table[index]` for an index below 16, and zero for one from 128 up.
    #[inline(always)]
    pub(crate) fn look_up(self, table: [u8; 16]) -> Self {
        self.with(self.simd.shuffle(self.simd.join_lanes128(|_| table), self.register))
    }
}

impl<S: Simd> Vector<S, f32> {
    /// `self · factor + addend`. The product is rounded too, unless [`Simd::mul_add`] gives the sum.
    #[inline(always)]
    pub(crate) fn mul_add(self, factor: Self, addend: Self) -> Self {
        match self.simd.mul_add([self.register, factor.register, addend.register]) {
            Some(sum) => self.with(sum),
            None => self * factor + addend,
        }
    }

    #[inline(always)]
    pub(crate) fn is_subnormal(self) -> Mask<S, u32> {
        Mask::new(self.simd, self.simd.is_subnormal(self.register))
    }
}

// Not every back end has an 8-bit shift: shift 16-bit lanes, and clear the bits that crossed into
// the neighbouring byte.
macro_rules! shifts {
    ($($Trait:ident $method:ident),*) => {$(
        impl<S: Simd, T: Lane> $Trait<u32> for Vector<S, T> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, count: u32) -> Self {
                let Self { simd, register, .. } = self;
                self.with(match size_of::<T>() {
                    1 => simd.and(simd.$method::<u16>(register, count), simd.splat(u8::MAX.$method(count))),
                    _ => simd.$method::<T>(register, count),
                })
            }
        }
    )*};
}

shifts!(Shl shl, Shr shr);

impl<S: Simd, T: Lane> Mask<S, T> {
    #[inline(always)]
    fn new(simd: S, mask: S::Mask) -> Self {
        Self { simd, mask, lane: PhantomData }
    }

    /// Whether any lane of any of the masks is set.
    #[inline(always)]
    pub(crate) fn any<const N: usize>(masks: [Self; N]) -> bool {
        let union = reduce!(masks, |a, b| a | b);
        union.simd.any(union.mask)
    }

    #[inline(always)]
    pub(crate) fn count(self) -> u64 {
        self.simd.count::<T>(self.mask).into()
    }
}

impl<S: Simd, T: Lane> BitAnd for Mask<S, T> {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self::new(self.simd, self.simd.mask_and(self.mask, other.mask))
    }
}

impl<S: Simd, T: Lane> BitOr for Mask<S, T> {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self::new(self.simd, self.simd.mask_or(self.mask, other.mask))
    }
}

impl<S: Simd, T: Lane> Not for Mask<S, T> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self::new(self.simd, self.simd.mask_not::<T>(self.mask))
    }
}
