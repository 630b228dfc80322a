//! Loading, storing and converting the wide side of a scaled cast.

use ndcast_dtype::DType;

use crate::batches::{load_short, store_short};
use crate::prefetch::{LINE, prefetch_line};
use crate::raw::{self, Output};
use crate::simd::{Lane, Simd, Vector};
use crate::steps::{Context, Params, apply, floats};

/// As many `f32` elements as a register has bytes.
pub(super) type Floats<S> = [Vector<S, f32>; 4];

/// The wide dtypes, as values of a const parameter.
pub(super) const F32: u8 = DType::F32 as u8;
pub(super) const F16: u8 = DType::F16 as u8;
pub(super) const BF16: u8 = DType::BF16 as u8;

/// The bytes in an element of a wide dtype.
pub(super) const fn size(wide: u8) -> usize {
    if wide == F32 { 4 } else { 2 }
}

/// The context for steps that saturate to `to`, and are given no NaN.
#[inline(always)]
pub(super) fn context(to: DType) -> Context {
    let params = Params { saturate: true, nearest: true, ..Params::new(DType::F32, to) };
    let mut cx = Context::new(params);
    cx.in_range = true;
    cx
}

#[inline(always)]
pub(super) fn bitcast<S: Simd, T: Lane, U: Lane, const N: usize>(
    batch: [Vector<S, T>; N],
) -> [Vector<S, U>; N] {
    map!(batch, |x| x.bitcast())
}

/// Loads `N` registers from the start of `src`, with zeros for what it lacks.
#[inline(always)]
pub(super) fn load<S: Simd, const N: usize>(simd: S, src: &[u8]) -> [Vector<S, u8>; N] {
    match src.get(..N * S::BYTES) {
        Some(src) => build!(|i| Vector::new(simd, raw::read(&src[i * S::BYTES..]))),
        None => load_short(simd, src),
    }
}

/// Stores as much of `batch` as `dst` has room for.
#[inline(always)]
pub(super) fn store<S: Simd, const N: usize>(batch: [Vector<S, u8>; N], dst: &mut Output) {
    let Some(dst) = dst.get_mut(..N * S::BYTES) else {
        return store_short(batch[0].simd, batch, dst);
    };
    let _: [(); N] = build!(|i| {
        if S::BYTES > 16 && (i * S::BYTES).is_multiple_of(LINE) {
            prefetch_line(dst.as_ptr().wrapping_add(i * S::BYTES + 8 * LINE));
        }
        dst[i * S::BYTES..].write(batch[i].register);
    });
}

/// Stores a vector at the start of `dst`.
#[inline(always)]
pub(super) fn store_lanes<S: Simd, T: Lane>(x: Vector<S, T>, dst: &mut [T]) {
    Output::new(bytemuck::cast_slice_mut(dst)).write(x.register);
}

/// The lanes of a vector, folded into one.
#[inline(always)]
pub(super) fn fold<S: Simd, T: Lane>(x: Vector<S, T>, join: impl Fn(T, T) -> T) -> T {
    let lanes: &[T] = bytemuck::cast_slice(core::slice::from_ref(&x.register));
    let mut result = lanes[0];
    for &lane in lanes {
        result = join(result, lane);
    }
    result
}

/// Widens a batch of `f16` or `bf16`.
#[inline(always)]
pub(super) fn widen_halves<S: Simd, const WIDE: u8>(batch: [Vector<S, u8>; 2]) -> Floats<S> {
    let cx = &mut context(DType::F32);
    bitcast(if WIDE == F16 { apply::F16ToF32(cx, batch) } else { apply::BF16ToF32(cx, batch) })
}

/// Loads a batch of the wide dtype as `f32`, with zeros for what `src` lacks.
#[inline(always)]
pub(super) fn load_wide<S: Simd, const WIDE: u8>(simd: S, src: &[u8]) -> Floats<S> {
    match WIDE {
        F32 => bitcast(load::<S, 4>(simd, src)),
        _ => widen_halves::<S, WIDE>(load(simd, src)),
    }
}

#[inline(always)]
pub(super) fn to_f64<S: Simd>(x: Vector<S, f32>) -> [Vector<S, f64>; 2] {
    map!(x.simd.f32_to_f64(x.register), |half| x.with(half))
}

/// Narrows to `f32`: to odd if the result will be rounded again, else to nearest.
#[inline(always)]
pub(super) fn from_f64<S: Simd>(pairs: [[Vector<S, f64>; 2]; 4], to_odd: bool) -> Floats<S> {
    let (cx, batch) = (&mut context(DType::F32), build!(|i| pairs[i / 2][i % 2].bitcast()));
    bitcast(if to_odd { apply::F64ToOddF32(cx, batch) } else { apply::F64ToF32(cx, batch) })
}

/// The lower and upper halves of each element of a batch, as two pairs of registers. If `paired`,
/// the batch's registers hold even and odd elements in turn.
#[inline(always)]
pub(super) fn halves<S: Simd>([a, b, c, d]: Floats<S>, paired: bool) -> [[Vector<S, u16>; 2]; 2] {
    map!([[a, b], [c, d]], |pair| {
        if !paired {
            return Vector::split(pair);
        }
        let [even, odd] = bitcast::<S, f32, u32, 2>(pair);
        bitcast([(even & 0xffff) | (odd << 16), (even >> 16) | (odd & 0xffff_0000)])
    })
}

/// What is known about a batch that is to be stored, besides that it holds no NaN.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Known {
    Nothing,
    /// No element is subnormal in `f32`.
    AllNormal,
    /// Its registers hold even and odd elements in turn. Only for `bf16`.
    Paired,
}

/// Rounds a batch to the wide dtype, and stores it.
#[inline(always)]
pub(super) fn store_wide<S: Simd, const WIDE: u8>(
    batch: Floats<S>,
    known: Known,
    dst: &mut Output,
) {
    let (all_normal, paired) = (known == Known::AllNormal, known == Known::Paired);
    match WIDE {
        F32 => store(bitcast(batch), dst),
        F16 => store(apply::F32ToF16(&mut context(DType::F16), bitcast(batch)), dst),
        _ => {
            if !paired && let Some(rounded) = floats::narrow_normals_to_bf16(all_normal, batch) {
                return store(bitcast(rounded), dst);
            }
            // The last kept bit tips a tie over the half only when it is odd.
            let rounded = map!(halves(batch, paired), |[lower, upper]| {
                upper.replace((lower | (upper & 1)).gt(0x8000), upper + 1)
            });
            store(bitcast(rounded), dst);
        }
    }
}
