//! Every back end gives the reference's bits, counts and first refusal, under every policy, and
//! in place too.
//!
//! Five bytes pick the cast; the rest are the elements.

#![no_main]

use ndcast_dtype::DType;
use ndcast_fuzz::Input;
use ndcast_kernels::{Backend, Caster, Overflow, Rounding};
use ndcast_reference::{self as reference, Outcome};

ndcast_fuzz::target!(check, seeds);

fn check(data: &[u8]) {
    let mut input = Input(data);
    let (from, to) = (input.pick(DType::ALL), input.pick(DType::ALL));
    let overflow = input.pick(&[Overflow::Native, Overflow::Saturate, Overflow::Error]);
    let (nearest, odd_start) = (input.byte() % 2 == 1, input.below(2));
    let Ok(caster) = Caster::new(from, to) else {
        return assert!(!from.casts_to(to));
    };
    let (caster, rounding) = match caster.rounding(Rounding::NearestEven) {
        Ok(caster) if nearest => (caster, reference::Rounding::NearestEven),
        _ => (caster, reference::Rounding::TowardZero),
    };
    let count = (input.0.len() * 8 / from.bits() as usize).saturating_sub(odd_start);
    let src = &input.0[..from.storage_len(count).unwrap()];
    let policy = match overflow {
        Overflow::Saturate => reference::Overflow::Saturate,
        _ => reference::Overflow::Native,
    };
    let outcomes = reference::cast_slice(from, to, policy, rounding, src, count);
    let parts = (from.bits() / from.component().bits()) as usize;
    let first =
        |is: fn(&Outcome) -> bool| outcomes.iter().position(is).map(|part| (part / parts) as u64);
    let total =
        |is: fn(&Outcome) -> bool| outcomes.iter().filter(|outcome| is(outcome)).count() as u64;
    let refused = first(|it| it.overflowed).filter(|_| overflow == Overflow::Error);
    // An exact cast ignores the policy, so an infinity that fits stays one even under `Saturate`.
    let native = reference::cast_slice(from, to, reference::Overflow::Native, rounding, src, count);
    let changed = native.iter().position(|it| it.changed).map(|part| (part / parts) as u64);
    let written = refused.map_or(count, |index| index as usize);

    let mut results = Vec::new();
    for backend in Backend::available() {
        let caster = caster.overflow(overflow).backend(backend);
        let mut buffer = vec![0xa5; odd_start + to.storage_len(count).unwrap()];
        let dst = &mut buffer[odd_start..];
        assert_eq!(caster.run(src, dst, count).err().map(|error| error.index().unwrap()), refused);
        let bits = reference::unpack(to, dst, written);
        assert!(
            bits.iter().zip(&outcomes).all(|(&got, want)| reference::agree(to, got, want.bits))
        );
        check_in_place(caster, src, &bits, count, refused);
        results.push(bits);

        let counted =
            caster.run_counting(src, dst, count).ok().map(|it| [it.overflowed(), it.vanished()]);
        let expected = [total(|it| it.overflowed), total(|it| it.vanished)];
        assert_eq!(counted, refused.is_none().then_some(expected));
        let inexact = caster.run_exact(src, dst, count).err().map(|error| error.index().unwrap());
        assert_eq!(inexact, changed);
    }
    assert!(results.windows(2).all(|pair| pair[0] == pair[1]), "the back ends differ");
}

/// `bits` are the results up to any refusal. A cast in place works in parts of several KiB, so the
/// source is repeated to span a few of them.
fn check_in_place(caster: Caster, src: &[u8], bits: &[u64], count: usize, refused: Option<u64>) {
    let (from, to) = (caster.source(), caster.target());
    let ends_on_a_byte = from.bits() > 4 || count.is_multiple_of(2);
    let repeats = if ends_on_a_byte && src.first().is_some_and(|byte| byte % 8 == 0) {
        1 + 40_000 / src.len()
    } else {
        1
    };
    let mut buffer = src.repeat(repeats);
    buffer.resize(buffer.len().max(to.storage_len(count * repeats).unwrap()), 0xa5);
    let result = caster.run_in_place(&mut buffer, count * repeats);
    assert_eq!(result.err().map(|error| error.index().unwrap()), refused);
    let (written, repeats) =
        refused.map_or((count * repeats, repeats), |index| (index as usize, 1));
    assert!(reference::unpack(to, &buffer, written) == bits.repeat(repeats));
}

fn seeds() -> Vec<Vec<u8>> {
    let values = [
        0.0,
        -0.0,
        0.5,
        1.5,
        -2.5,
        127.5,
        464.0,
        65520.0,
        3e9,
        1e-9,
        1e300,
        f64::INFINITY,
        f64::NAN,
    ];
    let mut seeds = Vec::new();
    for (from, &dtype) in (0..).zip(DType::ALL) {
        let (native, toward_zero) = (reference::Overflow::Native, reference::Rounding::TowardZero);
        let encode = |value: f64| {
            reference::cast(DType::F64, dtype, native, toward_zero, value.to_bits()).bits
        };
        let elements = reference::pack(dtype, values.map(encode));
        for to in 0..DType::ALL.len() as u8 {
            seeds.push([&[from, to, from + to, to, from][..], &elements].concat());
        }
    }
    seeds
}
