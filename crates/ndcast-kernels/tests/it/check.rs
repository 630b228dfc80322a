//! Comparing one cast with the reference.

use ndcast_dtype::{DType, Kind};
use ndcast_kernels::{Backend, Caster, Error, ErrorKind, Overflow, Rounding};
use ndcast_reference::{self as reference, Outcome};

pub(crate) fn real_dtypes() -> impl Iterator<Item = DType> + Clone {
    DType::ALL.iter().copied().filter(|dtype| dtype.kind() != Kind::Complex)
}

pub(crate) fn pairs() -> impl Iterator<Item = (DType, DType)> {
    real_dtypes().flat_map(|from| real_dtypes().map(move |to| (from, to)))
}

/// A seeded stream of bits.
pub(crate) fn noise(seed: u64) -> impl Iterator<Item = u64> {
    (seed << 32..).map(|i| {
        let x = (i + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        x ^ x >> 31
    })
}

/// Checks every call, policy, rounding and back end on elements with these bits.
pub(crate) fn check_everything(from: DType, to: DType, inputs: &[u64]) {
    let mut roundings = vec![(Caster::new(from, to).unwrap(), reference::Rounding::TowardZero)];
    if from.kind() == Kind::Float && matches!(to.kind(), Kind::Signed | Kind::Unsigned) {
        let nearest = roundings[0].0.rounding(Rounding::NearestEven).unwrap();
        roundings.push((nearest, reference::Rounding::NearestEven));
    }
    for (caster, rounding) in roundings {
        let saturated = Case::new(caster, reference::Overflow::Saturate, rounding, inputs);
        saturated.check_results(Overflow::Saturate);

        let native = Case::new(caster, reference::Overflow::Native, rounding, inputs);
        native.check_results(Overflow::Native);
        native.check_refusals();

        // With the values that it refuses taken out, each strict cast must succeed.
        for refused in [|outcome: &Outcome| outcome.overflowed, |outcome: &Outcome| outcome.changed]
        {
            if from.kind() != Kind::Complex && native.expected.iter().any(refused) {
                let kept =
                    inputs.iter().zip(&native.expected).filter(|(_, outcome)| !refused(outcome));
                let (inputs, expected): (Vec<_>, _) =
                    kept.map(|(&bits, &outcome)| (bits, outcome)).unzip();
                Case::with(caster, &inputs, expected).check_refusals();
            }
        }
    }
}

struct Case {
    caster: Caster,
    src: Vec<u8>,
    count: usize,
    expected: Vec<Outcome>,
    expected_bytes: Vec<u8>,
}

impl Case {
    fn new(
        caster: Caster,
        overflow: reference::Overflow,
        rounding: reference::Rounding,
        inputs: &[u64],
    ) -> Self {
        let cast =
            |&bits| reference::cast(caster.source(), caster.target(), overflow, rounding, bits);
        Self::with(caster, inputs, inputs.iter().map(cast).collect())
    }

    fn with(caster: Caster, inputs: &[u64], expected: Vec<Outcome>) -> Self {
        let (from, to) = (caster.source(), caster.target());
        Self {
            caster,
            src: reference::pack(from, inputs.iter().copied()),
            count: inputs.len() / parts(from),
            expected_bytes: reference::pack(to, expected.iter().map(|outcome| outcome.bits)),
            expected,
        }
    }

    fn target(&self) -> Vec<u8> {
        vec![0xa5; self.expected_bytes.len()]
    }

    fn tally(&self, flag: impl Fn(&Outcome) -> bool) -> u64 {
        self.expected.iter().filter(|outcome| flag(outcome)).count() as u64
    }

    fn check_results(&self, overflow: Overflow) {
        let losses =
            (self.tally(|outcome| outcome.overflowed), self.tally(|outcome| outcome.vanished));
        let mut first = None;
        for backend in Backend::available() {
            let caster = self.caster.overflow(overflow).backend(backend);
            let (mut plain, mut counted) = (self.target(), self.target());
            caster.run(&self.src, &mut plain, self.count).unwrap();
            let found = caster.run_counting(&self.src, &mut counted, self.count).unwrap();

            let first = first.get_or_insert_with(|| plain.clone());
            if *first != plain || plain != counted || backend == Backend::best() {
                self.check_start(caster, &plain, self.count);
                self.check_start(caster, &counted, self.count);
            }
            assert!(*first == plain && plain == counted, "{caster:?} gives other bits");
            assert_eq!((found.overflowed(), found.vanished()), losses, "{caster:?}");
        }
    }

    fn check_refusals(&self) {
        let first_overflow = self.expected.iter().position(|outcome| outcome.overflowed);
        let first_change = self.expected.iter().position(|outcome| outcome.changed);
        for backend in Backend::available() {
            let caster = self.caster.backend(backend);
            let mut dst = self.target();
            let result = caster.overflow(Overflow::Error).run(&self.src, &mut dst, self.count);
            self.check_refusal(caster, result, &dst, first_overflow);

            let mut dst = self.target();
            let result =
                caster.overflow(Overflow::Saturate).run_exact(&self.src, &mut dst, self.count);
            self.check_refusal(caster, result, &dst, first_change);
        }
    }

    fn check_refusal(
        &self,
        caster: Caster,
        result: Result<(), Error>,
        dst: &[u8],
        first: Option<usize>,
    ) {
        let from = caster.source();
        let found = result
            .err()
            .map(|error| (error.kind(), error.index(), error.value().map(|value| value.bits())));
        let expected = first.map(|part| {
            let index = part / parts(from);
            let kind = if self.expected[part].overflowed {
                ErrorKind::OutOfRange
            } else {
                ErrorKind::Inexact
            };
            let own = reference::unpack(from, &self.src, index + 1).split_off(index * parts(from));
            let bits =
                own.iter().rfold(0, |all, &bits| all << from.component().bits() | u128::from(bits));
            (kind, Some(index as u64), Some(bits))
        });
        assert_eq!(found, expected, "{caster:?}");
        self.check_start(caster, dst, first.map_or(self.count, |part| part / parts(from)));
    }

    /// Checks the first `count` elements of a result, and the unused last nibble of a complete
    /// result.
    fn check_start(&self, caster: Caster, dst: &[u8], count: usize) {
        let (from, to) = (caster.source(), caster.target());
        if dst == self.expected_bytes {
            return;
        }
        for (i, (bits, expected)) in
            reference::unpack(to, dst, count).into_iter().zip(&self.expected).enumerate()
        {
            assert!(
                reference::agree(to, bits, expected.bits),
                "{caster:?}: {:#x} at {i} gives {bits:#x}, not {:#x}",
                reference::unpack(from, &self.src, self.count)[i],
                expected.bits,
            );
        }
        if to.bits() == 4 && count == self.count && count % 2 == 1 {
            assert_eq!(dst[count / 2] >> 4, 0, "{caster:?} leaves the spare half set");
        }
    }
}

fn parts(dtype: DType) -> usize {
    (dtype.bits() / dtype.component().bits()) as usize
}
