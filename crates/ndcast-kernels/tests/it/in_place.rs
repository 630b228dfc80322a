//! Casts within one buffer.

use ndcast_dtype::DType::{self, *};
use ndcast_kernels::{Backend, Caster, ErrorKind, Overflow};
use ndcast_reference::{self as reference, Rounding};

use crate::check::{noise, pairs};

const GUARD: u8 = 0xa5;
/// The number of distinct elements in a source. No part is a multiple of it long.
const PERIOD: usize = 202;

/// Casts `src` in a misaligned buffer, checks the bytes around it, and gives what it then holds.
fn run(caster: Caster, src: &[u8], count: usize) -> (Result<(), ndcast_kernels::Error>, Vec<u8>) {
    let len = src.len().max(caster.target().storage_len(count).unwrap());
    let mut room = vec![GUARD; len + 2];
    room[1..][..src.len()].copy_from_slice(src);
    let result = caster.run_in_place(&mut room[1..=len], count);
    assert_eq!([room[0], room[len + 1]], [GUARD; 2], "{caster:?} wrote outside {count} elements");
    (result, room[1..][..caster.target().storage_len(count).unwrap()].to_vec())
}

fn check(from: DType, to: DType, counts: &[usize]) {
    let len = from.storage_len(PERIOD).unwrap();
    let sample = Vec::from_iter(noise(3).map(|bits| bits as u8).take(len));
    let (native, toward_zero) = (reference::Overflow::Native, Rounding::TowardZero);
    let outcomes = reference::cast_slice(from, to, native, toward_zero, &sample, PERIOD);
    for backend in Backend::available() {
        // The reference does not fix a NaN's payload, so it vouches for one period of results.
        let caster = Caster::new(from, to).unwrap().backend(backend);
        let (result, period) = run(caster, &sample, PERIOD);
        let mut pairs = reference::unpack(to, &period, PERIOD).into_iter().zip(&outcomes);
        let agrees = pairs.all(|(got, want)| reference::agree(to, got, want.bits));
        assert!(result.is_ok() && agrees, "{caster:?}");

        for &count in counts {
            let [src, mut expected] = [(from, &sample), (to, &period)].map(|(dtype, bytes)| {
                let mut bytes = bytes.repeat(count / PERIOD + 1);
                bytes.truncate(dtype.storage_len(count).unwrap());
                bytes
            });
            if to.bits() == 4 && count % 2 == 1 {
                expected[count / 2] &= 0xf;
            }
            assert!(run(caster, &src, count) == (Ok(()), expected), "{caster:?}, {count} elements");
        }
    }
}

#[test]
fn every_pair_gives_the_reference() {
    for (from, to) in pairs().chain([(C64, C128), (C128, C64), (C64, C64)]) {
        check(from, to, &[0, 1, 2, 127, 129, 1025, 4096, 16_385, 70_001]);
    }
}

#[test]
fn every_pair_saturates_on_request() {
    let (saturate, toward_zero) = (reference::Overflow::Saturate, Rounding::TowardZero);
    for (from, to) in pairs() {
        let len = from.storage_len(PERIOD).unwrap();
        let src = Vec::from_iter(noise(5).map(|bits| bits as u8).take(len));
        let outcomes = reference::cast_slice(from, to, saturate, toward_zero, &src, PERIOD);
        let caster = Caster::new(from, to).unwrap().overflow(Overflow::Saturate);
        let (result, dst) = run(caster, &src, PERIOD);
        let mut pairs = reference::unpack(to, &dst, PERIOD).into_iter().zip(&outcomes);
        let agrees = pairs.all(|(got, want)| reference::agree(to, got, want.bits));
        assert!(result.is_ok() && agrees, "{caster:?}");
    }
}

#[test]
fn buffers_larger_than_the_caches() {
    check(F64, F32, &[4_200_001]);
    check(I4, F64, &[2_500_001]);
}

#[test]
fn a_refusal_names_the_lowest_index_and_all_before_it_is_cast() {
    const COUNT: usize = 50_001;
    for (from, to) in [(I32, U8), (I32, U4), (I32, U32), (I8, U32), (I4, U16)] {
        for first in [0, 1, 2047, 2048, 9001, 30_000, COUNT - 1] {
            let is_bad = |i| i >= first && (i - first) % 7001 == 0;
            let minus_one = u64::MAX >> (64 - from.bits());
            let bits = |i: usize| if is_bad(i) { minus_one } else { i as u64 % 7 };
            let src = reference::pack(from, (0..COUNT).map(bits));
            for backend in Backend::available() {
                let caster = Caster::new(from, to).unwrap().overflow(Overflow::Error);
                let (result, dst) = run(caster.backend(backend), &src, COUNT);
                let error = result.unwrap_err();
                assert_eq!(error.index(), Some(first as u64), "{caster:?}");
                assert_eq!(error.value().unwrap().to_string(), "-1");
                assert!(reference::unpack(to, &dst, first).into_iter().eq((0..first).map(bits)));
            }
        }
    }
}

#[test]
fn the_buffer_must_be_as_long_as_the_wider_side() {
    for (from, to) in [(F32, F16), (F16, F32), (F32, F32)] {
        for len in [0, 6, 11, 13] {
            let mut buffer = vec![GUARD; len];
            let error = Caster::new(from, to).unwrap().run_in_place(&mut buffer, 3).unwrap_err();
            assert_eq!((error.kind(), buffer), (ErrorKind::Length, vec![GUARD; len]));
            let expected = format!("the buffer has {len} bytes, but 3 elements of f32 take 12");
            assert_eq!(error.to_string(), expected);
        }
    }
}
