//! The reference is itself checked against Rust's `as`, half, and the registry's own conversions.

use ndcast_dtype::DType::{self, *};
use ndcast_dtype::{self as dtype, bf16, f16};

use super::*;

fn native(from: DType, to: DType, bits: impl Into<u64>) -> u64 {
    cast(from, to, Overflow::Native, Rounding::TowardZero, bits.into()).bits
}

/// Patterns with long runs of equal bits, which land on ties and range edges.
fn patterns() -> impl Iterator<Item = u64> {
    (0..100_000_u64).map(|i| {
        let noise = i.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((noise << (i % 61)) as i64 >> (i % 53) << (i % 47)) as u64
            ^ (noise & (0xfff << 52) & (i % 2).wrapping_neg())
    })
}

#[test]
fn it_agrees_with_as() {
    for bits in patterns() {
        let (long, double) = (bits as i64, f64::from_bits(bits));
        assert_eq!(native(I64, F32, bits), u64::from((long as f32).to_bits()));
        assert_eq!(native(U64, F64, bits), (bits as f64).to_bits());
        assert_eq!(native(I64, I16, bits), u64::from(long as u16));
        assert_eq!(native(F64, I64, bits), double as i64 as u64);
        assert_eq!(native(F64, U8, bits), u64::from(double as u8));
        let nearest = cast(F64, I32, Overflow::Native, Rounding::NearestEven, bits);
        assert_eq!(nearest.bits, u64::from(double.round_ties_even() as i32 as u32));
        assert!(agree(F32, native(F64, F32, bits), (double as f32).to_bits().into()));
    }
}

#[test]
fn it_agrees_with_the_small_float_types() {
    let around_ties =
        (0..=0xffff_u32).flat_map(|top| [0, 1, 0x1000, 0x8000, 0xffff].map(|low| top << 16 | low));
    for bits in around_ties {
        let x = f32::from_bits(bits);
        for (to, expected) in [
            (F16, f16::from_f32(x).to_bits()),
            (BF16, bf16::from_f32(x).to_bits()),
            (F8E3M4, dtype::F8E3M4::from_f32(x).to_bits().into()),
            (F8E4M3Fn, dtype::F8E4M3Fn::from_f32(x).to_bits().into()),
            (F8E4M3Fnuz, dtype::F8E4M3Fnuz::from_f32(x).to_bits().into()),
            (F8E5M2, dtype::F8E5M2::from_f32(x).to_bits().into()),
            (F8E5M2Fnuz, dtype::F8E5M2Fnuz::from_f32(x).to_bits().into()),
            (F8E8M0, dtype::F8E8M0::from_f32(x).to_bits().into()),
        ] {
            assert!(agree(to, native(F32, to, bits), expected.into()), "{x:e} to {to}");
        }
    }
}

#[test]
fn only_nans_of_one_sign_agree_without_being_equal() {
    assert!(agree(F16, 0x7e00, 0x7c01));
    assert!(!agree(F16, 0x7e00, 0xfe00) && !agree(F16, 0x7e00, 0x7c00) && !agree(F16, 0, 0x8000));
}

#[test]
fn the_registry_knows_which_casts_are_exact() {
    let real = || DType::ALL.iter().copied().filter(|dtype| dtype.kind() != Kind::Complex);
    for (from, to) in real().flat_map(|from| real().map(move |to| (from, to))) {
        let mask = u64::MAX >> (64 - from.bits());
        let mut inputs = (0..=0xffff).chain(patterns().take(2000)).map(|bits| bits & mask);
        let changes = |bits| cast(from, to, Overflow::Native, Rounding::TowardZero, bits).changed;
        assert_eq!(from.casts_exactly_to(to), !inputs.any(changes), "{from} to {to}");
    }
}
