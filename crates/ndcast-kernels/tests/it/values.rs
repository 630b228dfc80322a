//! Every value of the narrow dtypes, and the hard cases of the wide ones.

use ndcast_dtype::{DType, Kind};
use ndcast_reference::{self as reference, Overflow, Rounding};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::check::{check_everything, noise, pairs, real_dtypes};

fn check_all_inputs(from: DType) {
    let inputs: Vec<u64> = (0..1 << from.bits()).collect();
    real_dtypes().for_each(|to| check_everything(from, to, &inputs));
}

#[test]
fn all_4_and_8_bit_inputs() {
    real_dtypes().filter(|dtype| dtype.bits() <= 8).for_each(check_all_inputs);
}

#[test]
fn all_16_bit_integers() {
    [DType::U16, DType::I16].into_iter().for_each(check_all_inputs);
}

#[test]
fn all_16_bit_floats() {
    [DType::F16, DType::BF16].into_iter().for_each(check_all_inputs);
}

/// Values of `to`: all of a small one, and of a wide one those at its ends and its powers of two.
fn landmarks(to: DType) -> Vec<f64> {
    let codes: Vec<u64> = match to.bits() {
        bits @ ..=8 => (0..1 << bits).collect(),
        bits => {
            let ones = u64::MAX >> (64 - bits);
            let ends = (0..bits)
                .flat_map(|shift| [1 << shift, ones >> shift, (ones >> 1) - (ones >> shift >> 1)]);
            ends.chain(noise(1).take(100))
                .flat_map(|code| [code, code.wrapping_sub(1)].map(|code| code & ones))
                .collect()
        }
    };
    let value = |code| {
        f64::from_bits(
            reference::cast(to, DType::F64, Overflow::Native, Rounding::TowardZero, code).bits,
        )
    };
    let with_next = |code: u64| {
        let (here, next) =
            (value(code), value(code.wrapping_add(1) & u64::MAX >> (64 - to.bits())));
        [here, here.midpoint(next), here + 0.5, here + 1.0]
    };
    let (max, min_positive) = (to.max(), to.min_positive());
    let last_tie = max + (max.log2().floor() - f64::from(to.precision())).exp2();
    let edges = [
        last_tie,
        2.0 * max,
        min_positive / 2.0,
        min_positive / 1024.0,
        1e300,
        1e-300,
        f64::INFINITY,
        f64::NAN,
    ];
    codes.into_iter().flat_map(with_next).chain(edges).flat_map(|x| [x, -x]).collect()
}

/// The values of `from` at and beside the ties and range edges of `to`.
fn hard_inputs(from: DType, to: DType) -> Vec<u64> {
    let nearest = |x: f64| {
        reference::cast(DType::F64, from, Overflow::Native, Rounding::TowardZero, x.to_bits()).bits
    };
    let mut centres: Vec<u64> = landmarks(to).into_iter().map(nearest).collect();
    if from.kind() != Kind::Float {
        // A tie of a 64-bit integer may have more digits than an `f64`.
        let ties = (to.precision()..64)
            .flat_map(|top| [1, 3].map(|odd| 1_u64 << top | odd << (top - to.precision())));
        centres.extend(ties.flat_map(|tie| [tie, tie.wrapping_neg()]));
    }
    centres.sort_unstable();
    centres.dedup();
    let beside = |centre: u64| {
        [-1, 0, 1].map(|step| centre.wrapping_add_signed(step) & u64::MAX >> (64 - from.bits()))
    };
    centres.into_iter().flat_map(beside).collect()
}

#[test]
fn ties_and_range_edges_of_wide_inputs() {
    for (from, to) in pairs().filter(|(from, _)| from.bits() > 16) {
        check_everything(from, to, &hard_inputs(from, to));
    }
}

/// The kernels examine single lanes only when a batch fails a quick test, so one unusual value must
/// be enough to fail it.
#[test]
fn one_odd_value_is_found_in_any_lane() {
    for (from, to) in pairs().filter(|(from, _)| from.bits() >= 16) {
        let ones = u64::MAX >> (64 - from.bits());
        let bits = |x: f64| {
            reference::cast(DType::F64, from, Overflow::Saturate, Rounding::TowardZero, x.to_bits())
                .bits
        };
        let odd = [ones >> 1, bits(1e300), bits(-1e300), 1];
        // Each in a batch of its own, and each one lane further on.
        let input = |i: usize| {
            if i % 65 == 64 { odd[i / 65 / 64] } else { bits(1.0) }
        };
        check_everything(from, to, &(0..65 * 64 * odd.len()).map(input).collect::<Vec<_>>());
    }
}

#[test]
fn complex_numbers_cast_by_component() {
    for (from, to) in [DType::C64, DType::C128]
        .into_iter()
        .flat_map(|from| [(from, DType::C64), (from, DType::C128)])
    {
        let inputs = hard_inputs(from.component(), to.component());
        check_everything(from, to, &inputs[..inputs.len() & !1]);
    }
}

/// Bits with runs of zeros and ones, which are near ties far more often than uniform ones.
fn patterned_bits() -> impl Strategy<Value = u64> {
    let parts = (any::<i64>(), 0..64_u32, 0..64_u32, -1..=1_i64);
    parts.prop_map(|(bits, high, low, step)| (bits >> high >> low << low).wrapping_add(step) as u64)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn arbitrary_wide_inputs(
        (from, to) in prop::sample::select(pairs().filter(|(from, _)| from.bits() > 16).collect::<Vec<_>>()),
        inputs in prop::collection::vec(prop_oneof![any::<u64>(), patterned_bits()], 0..300),
    ) {
        let inputs: Vec<u64> = inputs.iter().map(|bits| bits >> (64 - from.bits())).collect();
        check_everything(from, to, &inputs);
    }
}
