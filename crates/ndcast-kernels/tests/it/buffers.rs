//! Lengths, alignment, and the bytes around the target.

use ndcast_dtype::DType::{self, *};
use ndcast_kernels::{Backend, Caster, Overflow};
use ndcast_reference::{self as reference, Outcome, Rounding};

use crate::check::{noise, pairs};

const GUARD: u8 = 0xa5;

/// Random elements, with the reference's results for them.
struct Sample {
    caster: Caster,
    src: Vec<u8>,
    expected: Vec<u8>,
    outcomes: Vec<Outcome>,
}

impl Sample {
    fn new(from: DType, to: DType, count: usize) -> Self {
        let cast = |bits| {
            reference::cast(from, to, reference::Overflow::Native, Rounding::TowardZero, bits)
        };
        // A NaN's payload is not promised, so leave out the NaNs that have one.
        let is_plain = |&bits: &u64| {
            to.bits() < 16 || !reference::agree(to, cast(bits).bits, cast(bits).bits ^ 1)
        };
        let inputs = noise(2).map(|bits| bits >> (64 - from.bits()));
        let inputs: Vec<u64> = inputs.filter(is_plain).take(count).collect();
        let outcomes: Vec<Outcome> = inputs.iter().map(|&bits| cast(bits)).collect();
        Self {
            caster: Caster::new(from, to).unwrap(),
            src: reference::pack(from, inputs),
            expected: reference::pack(to, outcomes.iter().map(|outcome| outcome.bits)),
            outcomes,
        }
    }

    /// Casts `count` elements, the sample over and over, at these offsets from a cache line.
    fn check(&self, count: usize, src_offset: usize, dst_offset: usize) {
        let (from, to) = (self.caster.source(), self.caster.target());
        let (src_len, dst_len) = (from.storage_len(count).unwrap(), to.storage_len(count).unwrap());
        let (rounds, rest) = (count / self.outcomes.len(), count % self.outcomes.len());

        // The source ends with its allocation, so that a sanitizer sees a read past it.
        let mut src = Vec::<u8>::with_capacity(64 + src_len);
        let src_start = src_offset.wrapping_sub(src.as_ptr().addr()) % 64;
        src.resize(src_start, GUARD);
        (0..rounds).for_each(|_| src.extend_from_slice(&self.src));
        src.extend_from_slice(&self.src[..src_len - rounds * self.src.len()]);
        let src = src.into_boxed_slice();

        let mut expected = self.expected.repeat(rounds + 1);
        expected.truncate(dst_len);
        if to.bits() == 4 && count % 2 == 1 {
            expected[count / 2] &= 0xf;
        }
        let tally = |flag: fn(&Outcome) -> bool| {
            let within = |end| self.outcomes[..end].iter().filter(|outcome| flag(outcome)).count();
            (rounds * within(self.outcomes.len()) + within(rest)) as u64
        };
        let losses = (tally(|outcome| outcome.overflowed), tally(|outcome| outcome.vanished));

        let mut room = vec![GUARD; dst_len + 3 * 64];
        let start = 64 + dst_offset.wrapping_sub(room.as_ptr().addr()) % 64;
        for (backend, counting) in
            Backend::available().flat_map(|backend| [(backend, false), (backend, true)])
        {
            let caster = self.caster.backend(backend);
            let (src, dst) = (&src[src_start..], &mut room[start..][..dst_len]);
            dst.fill(GUARD);
            if counting {
                let found = caster.run_counting(src, dst, count).unwrap();
                assert_eq!(
                    (found.overflowed(), found.vanished()),
                    losses,
                    "{caster:?}, {count} elements"
                );
            } else {
                caster.run(src, dst, count).unwrap();
            }
            assert!(
                *dst == expected,
                "{caster:?}, {count} elements at +{src_offset} and +{dst_offset}"
            );
            let mut around = room[..start].iter().chain(&room[start + dst_len..]);
            assert!(around.all(|&byte| byte == GUARD), "{caster:?} wrote outside {count} elements");
        }
    }
}

#[test]
fn every_short_length_at_odd_addresses() {
    for (from, to) in pairs() {
        let sample = Sample::new(from, to, 200);
        (0..=200).for_each(|count| sample.check(count, count * 7, count * 13));
    }
}

#[test]
fn several_blocks_at_any_distance_from_a_cache_line() {
    for (from, to) in pairs() {
        let sample = Sample::new(from, to, 202);
        for (count, src_offset, dst_offset) in
            [(1024, 0, 0), (1537, 16, 48), (2049, 8, 1), (1100, 3, 56), (1025, 60, 62)]
        {
            sample.check(count, src_offset, dst_offset);
        }
    }
}

#[test]
fn buffers_larger_than_the_caches() {
    for (from, to, count, dst_offset) in [
        (F64, F32, 3_000_001, 4),
        (F32, I64, 3_000_001, 3),
        (U64, F4E2M1, 4_200_001, 5),
        (I4, F64, 4_200_001, 16),
        (I4, F64, 4_200_001, 8),
        (F16, BF16, 8_400_001, 2),
    ] {
        Sample::new(from, to, 1002).check(count, 0, dst_offset);
    }
}

#[test]
fn a_large_cast_reports_its_lowest_overflow_and_writes_all_before_it() {
    let mut src = vec![1_i64; 3_000_000];
    for index in [1_400_000, 1_020_000, 1_000_001] {
        src[index] = i64::MAX;
    }
    let mut dst = vec![0_i32; src.len()];
    let error = Caster::new(I64, I32)
        .unwrap()
        .overflow(Overflow::Error)
        .run_slice(&src, &mut dst)
        .unwrap_err();
    assert_eq!(error.index(), Some(1_000_001));
    assert!(dst[..1_000_001].iter().all(|&x| x == 1));
}
