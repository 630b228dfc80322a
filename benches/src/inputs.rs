//! Inputs like real data, and the reference's results for them.

use anyhow::{Result, ensure};
use ndcast::DType::{self, *};
use ndcast::dtype::Kind;
use ndcast_reference::{self as reference, Overflow, Rounding};

use crate::race::Role;

/// Longer inputs repeat after this many elements. It is even, for the four-bit dtypes.
const PERIOD: usize = (128 << 10) + 2;

/// The storage length of `count` elements.
pub(crate) fn len(dtype: DType, count: usize) -> usize {
    dtype.storage_len(count).expect("a benchmark's buffers fit in memory")
}

/// The first `count` elements of `bytes`, as the reference reads them.
pub(crate) fn numbers(dtype: DType, bytes: &[u8], count: usize) -> Vec<f64> {
    let widen =
        |bits| reference::cast(dtype, F64, Overflow::Native, Rounding::TowardZero, bits).bits;
    reference::unpack(dtype, bytes, count).into_iter().map(widen).map(f64::from_bits).collect()
}

/// The norm of the difference, over that of `expected`.
pub(crate) fn relative_error(found: &[f64], expected: &[f64]) -> f64 {
    let error: f64 = found.iter().zip(expected).map(|(a, b)| (a - b) * (a - b)).sum();
    (error / expected.iter().map(|x| x * x).sum::<f64>()).sqrt()
}

pub(crate) struct Input {
    from: DType,
    to: DType,
    count: usize,
    bits: Vec<u64>,
}

impl Input {
    /// Fills the start of `src` with normally distributed values that both dtypes have in range.
    pub(crate) fn new(from: DType, to: DType, count: usize, src: &mut [u8]) -> Self {
        let has = |test: fn(DType) -> bool| test(from) || test(to);
        let deviation = match () {
            () if has(|dtype| dtype.bits() == 4) => 1.5,
            () if has(|dtype| dtype.bits() == 8) => 64.0,
            () if has(|dtype| dtype.kind() != Kind::Float) => 1000.0,
            () => 0.02,
        };
        let (min, max) = (from.min().max(to.min()), from.max().min(to.max()));
        let uniform = |i: usize| {
            let x = (i as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            ((x ^ x >> 31) as f64 + 1.0) / u64::MAX as f64
        };
        let element = |i: usize| {
            let normal = (-2.0 * uniform(2 * i).ln()).sqrt()
                * (std::f64::consts::TAU * uniform(2 * i + 1)).cos();
            let value = match from {
                U8 => 256.0 * uniform(i),
                _ => deviation * normal,
            };
            reference::cast(
                F64,
                from,
                Overflow::Saturate,
                Rounding::TowardZero,
                value.clamp(min, max).to_bits(),
            )
            .bits
        };
        let bits: Vec<u64> = (0..count.min(PERIOD)).map(element).collect();
        let period = reference::pack(from, bits.iter().copied());
        for chunk in src[..len(from, count)].chunks_mut(period.len()) {
            chunk.copy_from_slice(&period[..chunk.len()]);
        }
        Self { from, to, count, bits }
    }

    /// The bits of each element's cast, over one period.
    pub(crate) fn results(&self, overflow: Overflow, rounding: Rounding) -> Vec<u64> {
        let cast = |&bits| reference::cast(self.from, self.to, overflow, rounding, bits).bits;
        self.bits.iter().map(cast).collect()
    }

    /// Checks `dst` as closely as an entrant of this role must match.
    pub(crate) fn check(&self, role: Role, dst: &[u8]) -> Result<()> {
        if role.is_exact() { self.check_exact(dst) } else { self.check_roughly(dst) }
    }

    /// Checks that every element of `dst` is what the reference gives.
    pub(crate) fn check_exact(&self, dst: &[u8]) -> Result<()> {
        let period = reference::pack(self.to, self.results(Overflow::Native, Rounding::TowardZero));
        let mut chunks = dst[..len(self.to, self.count)].chunks(period.len());
        ensure!(
            chunks.all(|chunk| period.starts_with(chunk)),
            "the result differs from the reference"
        );
        Ok(())
    }

    /// Checks that a rival did the job: rounding twice, or to the nearest integer, is let pass.
    fn check_roughly(&self, dst: &[u8]) -> Result<()> {
        // ml_dtypes gives a four-bit element a byte.
        let stored_as = if self.to.bits() == 4 { U8 } else { self.to };
        let found = reference::unpack(stored_as, dst, self.bits.len());
        let wrong = [Rounding::TowardZero, Rounding::NearestEven].map(|rounding| {
            let expected = self.results(Overflow::Saturate, rounding);
            found.iter().zip(expected).filter(|&(&found, expected)| found != expected).count()
        });
        ensure!(
            wrong.iter().any(|&wrong| wrong <= found.len() / 1000),
            "{wrong:?} results are wrong"
        );
        Ok(())
    }
}
