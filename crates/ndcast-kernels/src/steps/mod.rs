//! The arithmetic. A step turns one batch into another, and is written once for all back ends.
//!
//! A batch is as many elements as a register has bytes: one register of `u8`, four of `f32`.

mod check;
pub(crate) mod floats;
pub(crate) mod integers;
pub(crate) mod minifloat;
mod to_integer;

use ndcast_dtype::DType;

use crate::Losses;
use crate::limits::Limits;
use crate::simd::{Extensions, Simd, Vector};

/// The parameters of a cast, which all its steps share.
#[derive(Clone, Copy)]
pub(crate) struct Params {
    pub(crate) from: &'static Limits,
    pub(crate) to: &'static Limits,
    pub(crate) saturate: bool,
    /// Floats go to the nearest integer, not toward zero.
    pub(crate) nearest: bool,
    pub(crate) count_vanished: bool,
    /// The output should bypass the caches, where the CPU and its alignment allow that.
    pub(crate) streams: bool,
}

impl Params {
    /// Those of a cast under the default rules.
    #[inline(always)]
    pub(crate) const fn new(from: DType, to: DType) -> Self {
        let (from, to) = (Limits::of(from), Limits::of(to));
        Self { from, to, saturate: false, nearest: false, count_vanished: false, streams: false }
    }
}

/// The state of one run of a kernel.
pub(crate) struct Context {
    pub(crate) params: Params,
    /// A copy of the target's constants. Read through `params`, they would be loaded for each batch.
    encoder: minifloat::Encoder,
    pub(crate) losses: Losses,
    /// Set when a check step finds this batch in range and free of NaN, so that later steps can
    /// skip their own tests.
    pub(crate) in_range: bool,
    /// Set by a step whose `f32` results cannot be subnormal.
    pub(crate) all_normal: bool,
}

impl Context {
    #[inline(always)]
    pub(crate) fn new(params: Params) -> Self {
        let encoder = params.to.encoder;
        Self { params, encoder, losses: Losses::default(), in_range: false, all_normal: false }
    }
}

/// Marks the branch that calls it as rare.
#[cold]
#[inline(always)]
pub(crate) fn rarely() {}

macro_rules! steps {
    ($($name:ident: $from:ty => $to:ty = $body:expr;)*) => {
        /// The name of a step, for routes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Step {
            $($name,)*
        }

        /// Each step as a function of the same name.
        #[allow(non_snake_case)]
        pub(crate) mod apply {
            use super::*;

            $(
                #[inline(always)]
                pub(crate) fn $name<S: Simd>(
                    cx: &mut Context,
                    batch: [Vector<S, u8>; size_of::<$from>()],
                ) -> [Vector<S, u8>; size_of::<$to>()] {
                    let batch = map!(batch, |x| x.bitcast::<$from>());
                    let batch: [Vector<S, $to>; size_of::<$to>()] = $body(cx, batch);
                    map!(batch, |x| x.bitcast())
                }
            )*
        }

        impl Step {
            /// The registers in a batch before the step, and after it.
            pub(crate) const fn registers(self) -> [usize; 2] {
                [$([size_of::<$from>(), size_of::<$to>()]),*][self as usize]
            }

            /// The bytes that the step writes for each element.
            pub(crate) const fn output_size(self) -> usize {
                match self {
                    // These see a pair of elements as one lane.
                    Self::UnpackU4 | Self::UnpackI4 => 1,
                    _ => self.registers()[1],
                }
            }
        }
    };
}

steps! {
    UnpackU4: u8 => u16 = integers::unpack_nibbles::<S, 0>;
    UnpackI4: u8 => u16 = integers::unpack_nibbles::<S, 8>;
    PackNibbles: u16 => u8 = integers::pack_nibbles;

    Swap16: u16 => u16 = integers::swap_bytes;
    Swap32: u32 => u32 = integers::swap_bytes;
    Swap64: u64 => u64 = integers::swap_bytes;

    NonZero8: u8 => u8 = integers::non_zero;
    NonZero16: u16 => u16 = integers::non_zero;
    NonZero32: u32 => u32 = integers::non_zero;
    NonZero64: u64 => u64 = integers::non_zero;
    BoolToU32: u8 => u32 = integers::widen_bools;
    BoolToF32: u8 => f32 = integers::widen_bools;

    U8ToU16: u8 => u16 = integers::widen;
    I8ToI16: i8 => i16 = integers::widen;
    U8ToU32: u8 => u32 = integers::widen_bytes;
    I8ToI32: i8 => i32 = integers::widen_bytes;
    U16ToU32: u16 => u32 = integers::widen;
    I16ToI32: i16 => i32 = integers::widen;
    U32ToU64: u32 => u64 = integers::widen;
    I32ToI64: i32 => i64 = integers::widen;

    Wrap16To8: u16 => u8 = integers::wrap;
    Wrap32To16: u32 => u16 = integers::wrap;
    Wrap64To32: u64 => u32 = integers::wrap;

    SaturateI32: i32 => i32 = integers::saturate;
    SaturateToI16: i32 => i16 = integers::saturate_to_i16;
    SaturateToI8: i32 => i8 = integers::saturate_to_byte;
    SaturateToU8: i32 => u8 = integers::saturate_to_byte;

    CheckU8: u8 => u8 = check::integers;
    CheckI8: i8 => i8 = check::integers;
    CheckU16: u16 => u16 = check::integers;
    CheckI16: i16 => i16 = check::integers;
    CheckU32: u32 => u32 = check::integers;
    CheckI32: i32 => i32 = check::integers;
    CheckU64: u64 => u64 = check::integers;
    CheckI64: i64 => i64 = check::integers;
    CheckF32: f32 => f32 = check::floats;
    CheckF64: f64 => f64 = check::floats;
    CheckBF16: u16 => u16 = check::bf16_for_minifloat;
    CheckBF16ToF32: u16 => f32 = check::bf16;
    CheckBF16ToF16: u16 => u16 = check::bf16_to_f16;

    I32ToF32: i32 => f32 = floats::from_i32;
    U32ToF32: u32 => f32 = floats::from_u32;
    I64ToF32: i64 => f32 = floats::f32_from_64_bits;
    U64ToF32: u64 => f32 = floats::f32_from_64_bits;
    I32ToF64: i32 => f64 = floats::from_32_bits;
    U32ToF64: u32 => f64 = floats::from_32_bits;
    I64ToF64: i64 => f64 = floats::from_64_bits;
    U64ToF64: u64 => f64 = floats::from_64_bits;
    OddI64: i64 => i64 = floats::round_integer_to_odd;
    OddU64: u64 => u64 = floats::round_integer_to_odd;
    F64ToOddF32: f64 => f32 = floats::narrow_to_odd;
    F64ToUntiedF32: f64 => f32 = floats::narrow_untied;

    MiniToBF16: u8 => u16 = minifloat::decode::<S, false>;
    MiniToF32: u8 => f32 = minifloat::decode_to_f32::<S, false>;
    E4M3FnToBF16: u8 => u16 = minifloat::decode::<S, true>;
    E4M3FnToF32: u8 => f32 = minifloat::decode_to_f32::<S, true>;
    E8M0ToBF16: u8 => u16 = minifloat::decode_e8m0;
    BF16ToF32: u16 => f32 = floats::widen_bf16;
    F16ToF32: u16 => f32 = floats::widen_f16;
    F32ToF64: f32 => f64 = floats::widen_f32;

    F64ToF32: f64 => f32 = floats::narrow_to_f32;
    F32ToF16: f32 => u16 = floats::narrow_to_f16;
    BF16ToF16: u16 => u16 = floats::bf16_to_f16;
    F32ToBF16: f32 => u16 = floats::narrow_to_bf16;
    F32ToMini: f32 => u8 = minifloat::encode;
    BF16ToMini: u16 => u8 = minifloat::encode_bf16;
    F32ToE8M0: f32 => u8 = minifloat::encode_e8m0;
    KeepPositive: f64 => f64 = minifloat::keep_positive;

    F32ToI32: f32 => i32 = to_integer::f32_to_i32;
    F32ToI64: f32 => i64 = to_integer::f32_to_i64;
    F64To32Bits: f64 => u32 = to_integer::f64_to_32_bits;
    F64ToI64: f64 => i64 = to_integer::f64_to_64_bits;
    F64ToU64: f64 => u64 = to_integer::f64_to_64_bits;
}

/// The extensions that make a kernel of these steps faster.
pub(crate) const fn gains_from(steps: &[Step]) -> Extensions {
    let [first, rest @ ..] = steps else {
        return Extensions::NONE;
    };
    gains_from(rest).with(match first {
        Step::MiniToBF16
        | Step::MiniToF32
        | Step::E4M3FnToBF16
        | Step::E4M3FnToF32
        | Step::Wrap16To8
        | Step::Wrap32To16 => Extensions::VBMI,
        Step::F32ToBF16 => Extensions::BF16,
        _ => Extensions::NONE,
    })
}

/// Whether a kernel of these steps may be given an element twice, and start at any element.
pub(crate) const fn may_overlap(steps: &[Step]) -> bool {
    use Step::*;

    match steps {
        [] => true,
        [UnpackU4 | UnpackI4 | PackNibbles, ..] => false,
        [
            CheckU8 | CheckI8 | CheckU16 | CheckI16 | CheckU32 | CheckI32 | CheckU64 | CheckI64,
            ..,
        ] => false,
        [CheckF32 | CheckF64 | CheckBF16 | CheckBF16ToF32 | CheckBF16ToF16, ..] => false,
        [_, rest @ ..] => may_overlap(rest),
    }
}

/// Joins each pair of registers into one.
macro_rules! narrowing {
    ($batch:expr, |$pair:pat_param| $body:expr) => {{
        let batch = $batch;
        build!(|i| {
            let $pair = [batch[2 * i], batch[2 * i + 1]];
            $body
        })
    }};
}

/// Turns each register into a pair.
macro_rules! widening {
    ($batch:expr, |$x:pat_param| $body:expr) => {{
        let pairs = map!($batch, |$x| $body);
        build!(|i| pairs[i / 2][i % 2])
    }};
}

use {narrowing, widening};
