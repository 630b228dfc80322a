//! Dividing values by their scales, so that each quotient rounds to the code of the exact one.
//!
//! A *tie* is a number halfway between two codes. Any result will do that is on the same side of
//! every tie as the exact quotient, and is a tie only if that is. With a global scale, the quotient
//! that counts is the one that `f64` arithmetic gives.

use ndcast_dtype::DType;

use super::batch::{BF16, F16, Floats, from_f64, store_lanes, to_f64};
use super::factors::{FACTORS, Factors, Global, Tile};
use crate::raw;
use crate::simd::{Mask, Simd, Vector};
use crate::steps::rarely;

/// Adding 1.5 × 2²³ rounds a small `f32` to an integer, and leaves that in the low bits.
pub(super) const ROUNDER: f32 = 12_582_912.0;

/// The quickest way that is right for a tile.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Divider {
    /// Multiplies by the reciprocal, and keeps these bits. The reciprocal is exact, or it is rounded
    /// up and the operands are so short that only a tie is near a tie: cutting then restores it.
    Cut { kept: u32 },
    /// Cuts likewise, and then steps toward the exact quotient by the sign of the remainder.
    Remainder,
    /// Divides. Each tie times each scale is an `f32`, so a quotient rounds to a tie only if it is one.
    Direct,
    /// Multiplies by the reciprocal, and works in `f64` if a result is near a tie of this many bits.
    Checked { tie_bits: u32 },
    /// Works in `f64`.
    Double,
}

impl Divider {
    /// `None` if a scale is zero or not finite. `FLOAT` says whether `to` is a float.
    #[inline(always)]
    pub(super) fn new<S: Simd, const WIDE: u8, const FLOAT: bool>(
        simd: S,
        tile: &Tile<'_>,
        to: DType,
    ) -> Option<Self> {
        let scales = tile.survey(simd, tile.scales);
        if scales.has_zero || !scales.largest.is_finite() {
            return None;
        }
        // The most significant bits that a tie can have. Less a zero point, an integer code is at
        // most 383 from zero.
        let tie_bits = match tile.zeros {
            Some(_) => 10,
            None => 1 + if FLOAT { to.precision() } else { to.bits() },
        };
        let (plain, product_bits) = (tile.global == Global::NONE, tie_bits + scales.precision);
        let is_moderate = scales.is_moderate(tile.global.ratio());
        let is_fused = simd.mul_add([simd.splat(0_u8); 3]).is_some();
        Some(if plain && is_moderate && scales.precision == 1 {
            Self::Cut { kept: !0 }
        } else if plain && is_moderate && product_bits <= 20 && matches!(WIDE, F16 | BF16) {
            Self::Cut { kept: CUT }
        } else if plain && product_bits <= 24 {
            Self::Direct
        } else if !is_moderate {
            Self::Double
        // With such scales, the remainder of a quotient that is near a tie cannot underflow.
        } else if plain && FLOAT && is_fused && !scales.has_negative && scales.smallest > 1e-20 {
            Self::Remainder
        } else {
            Self::Checked { tie_bits }
        })
    }

    /// What [`divide`](Self::divide) multiplies by, for each scale that the tile uses.
    #[inline(always)]
    pub(super) fn reciprocals<S: Simd>(self, simd: S, tile: &Tile<'_>) -> Factors {
        let mut reciprocals = [0.0; FACTORS];
        if matches!(self, Self::Direct | Self::Double) {
            return reciprocals;
        }
        let step = u32::from(matches!(self, Self::Cut { kept: CUT } | Self::Remainder));
        for at in (0..((tile.len - 1) >> tile.shift) + 1).step_by(S::BYTES / 4) {
            let scales =
                Vector::<S, f32>::new(simd, raw::read(bytemuck::cast_slice(&tile.scales[at..])));
            let nearest = scales.splat(1_f32) / (scales * tile.global.ratio());
            store_lanes((nearest.to_bits() + step).bitcast(), &mut reciprocals[at..]);
        }
        reciprocals
    }

    /// The quotients of the batch that starts at element `at`: their magnitudes, and numbers with
    /// their signs. For integer codes, those numbers are the quotients themselves.
    #[inline(always)]
    pub(super) fn divide<S: Simd, const FLOAT: bool>(
        self,
        values: Floats<S>,
        tile: &Tile<'_>,
        reciprocals: &Factors,
        at: usize,
    ) -> [Floats<S>; 2] {
        let simd = values[0].simd;
        let reciprocals = tile.spread(simd, reciprocals, at);
        let products: Floats<S> = build!(|i| values[i] * reciprocals[i]);
        let quotients = match self {
            Self::Cut { kept } if FLOAT => {
                return [
                    map!(products, |x| (x.to_bits() & (kept & MAGNITUDE)).bitcast()),
                    products,
                ];
            }
            Self::Cut { kept } => map!(products, |x| (x.to_bits() & kept).bitcast()),
            Self::Remainder if FLOAT => {
                let scales = tile.spread(simd, tile.scales, at);
                return [build!(|i| by_remainder(products[i], values[i], scales[i])), products];
            }
            Self::Direct => {
                let scales = tile.spread(simd, tile.scales, at);
                build!(|i| values[i] / scales[i])
            }
            Self::Checked { tie_bits } if FLOAT && !any_near_short(products, tie_bits) => products,
            Self::Checked { .. } if !FLOAT && !any_near_half(products) => products,
            _ => {
                rarely();
                from_f64(in_f64(values, tile.spread(simd, tile.scales, at), tile.global), true)
            }
        };
        [map!(quotients, |x| x.abs()), quotients]
    }
}

#[inline(always)]
fn in_f64<S: Simd>(
    values: Floats<S>,
    scales: Floats<S>,
    Global { multiplier, divisor }: Global,
) -> [[Vector<S, f64>; 2]; 4] {
    build!(|i| {
        let (values, scales) = (to_f64(values[i]), to_f64(scales[i]));
        build!(|j| (values[j] * f64::from(divisor)) / (scales[j] * f64::from(multiplier)))
    })
}

const MAGNITUDE: u32 = u32::MAX >> 1;

/// The bits that are kept of a product with a reciprocal that is one step above the nearest. Such a
/// product is at least any `f32` that the quotient reaches, and under four steps above the quotient.
const CUT: u32 = !3;

/// Cuts a product's magnitude to its upper half. A tie can then lie between it and the quotient only
/// by being the cut itself, which a short step toward the quotient puts right.
#[inline(always)]
fn by_remainder<S: Simd>(
    product: Vector<S, f32>,
    value: Vector<S, f32>,
    scale: Vector<S, f32>,
) -> Vector<S, f32> {
    let cut = product.to_bits() & 0x7fff_0000;
    let remainder = (cut.bitcast::<f32>() ^ -0.0).mul_add(scale, value.abs());
    // The remainder's upper half, as a signed number, is such a step.
    let step = cut.simd.dot(remainder.register, cut.simd.splat(1_u32 << 16));
    (cut + cut.with(step)).bitcast()
}

/// Whether any value but zero is within eight units in the last place of a number with at most
/// `bits` significant bits. Four roundings in `f32` move a value by less than that.
#[inline(always)]
fn any_near_short<S: Simd>(batch: Floats<S>, bits: u32) -> bool {
    let dropped = (1 << (24 - bits)) - 16;
    Mask::any(map!(batch, |x| ((x.to_bits() + 8) & dropped).eq(0) & !x.eq(0.0)))
}

/// Whether any value may be within 2⁻¹³ of an odd multiple of a half. Four roundings in `f32` move
/// a value that does not saturate by less than that.
#[inline(always)]
fn any_near_half<S: Simd>(batch: Floats<S>) -> bool {
    let distances = map!(batch, |x| (x - ((x + ROUNDER) - ROUNDER)).abs().bitcast::<i32>());
    Mask::any([reduce!(distances, |a, b| a.max(b)).gt((0.5_f32 - 1.0 / 8192.0).to_bits() as i32)])
}
