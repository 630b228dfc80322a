//! A tensor with scales, as both the crate and the reference take it.

use ndcast_dtype::DType;
use ndcast_kernels::{Backend, Overflow};
use ndcast_quant::{Decoder, Encoder, Grid, Scales, Values};
use ndcast_reference::{self as reference, Scaling, nearest, value_of};

pub(crate) const WIDE: [DType; 3] = [DType::F32, DType::F16, DType::BF16];

pub(crate) fn narrow_dtypes() -> impl Iterator<Item = DType> {
    DType::ALL.iter().copied().filter(|&dtype| dtype.bits() <= 8 && dtype != DType::Bool)
}

/// A seeded xorshift generator.
pub(crate) struct Random(pub(crate) u64);

impl Random {
    pub(crate) fn next(&mut self) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0
    }

    pub(crate) fn below(&mut self, bound: usize) -> usize {
        (self.next() >> 16) as usize % bound
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// A number from −1 to 1.
    pub(crate) fn signed(&mut self) -> f64 {
        self.next() as i64 as f64 / i64::MAX as f64
    }

    pub(crate) fn bytes(&mut self, len: usize) -> Vec<u8> {
        (0..len).map(|_| (self.next() >> 24) as u8).collect()
    }
}

/// Numbers as they are stored, and their values.
#[derive(Clone)]
pub(crate) struct Stored {
    pub(crate) dtype: DType,
    pub(crate) bytes: Vec<u8>,
    pub(crate) values: Vec<f64>,
}

impl Stored {
    pub(crate) fn from_bits(dtype: DType, bits: impl IntoIterator<Item = u64>) -> Self {
        let bits = Vec::from_iter(bits);
        let values = bits.iter().map(|&bits| value_of(dtype, bits)).collect();
        Self { dtype, bytes: reference::pack(dtype, bits), values }
    }

    pub(crate) fn rounded(dtype: DType, values: impl IntoIterator<Item = f64>) -> Self {
        Self::from_bits(dtype, values.into_iter().map(|value| nearest(dtype, value)))
    }

    pub(crate) fn borrow(&self) -> Values<'_> {
        Values::new(self.dtype, &self.bytes)
    }
}

/// A grid, and the same as a block size for each axis.
#[derive(Clone, Debug)]
pub(crate) struct Cover {
    pub(crate) grid: Grid,
    shape: Vec<usize>,
    block: Vec<usize>,
}

impl Cover {
    fn new(grid: Grid, shape: &[usize], block: impl Fn(usize) -> usize) -> Self {
        Self { grid, shape: shape.to_vec(), block: (0..shape.len()).map(block).collect() }
    }

    pub(crate) fn tensor(shape: &[usize]) -> Self {
        Self::new(Grid::tensor(shape).unwrap(), shape, |k| shape[k])
    }

    pub(crate) fn axis(shape: &[usize], axis: usize) -> Self {
        Self::new(Grid::axis(shape, axis as isize).unwrap(), shape, |k| {
            if k == axis { 1 } else { shape[k] }
        })
    }

    pub(crate) fn groups(shape: &[usize], axis: usize, len: usize) -> Self {
        Self::new(
            Grid::groups(shape, axis as isize - shape.len() as isize, len).unwrap(),
            shape,
            |k| if k == axis { len } else { 1 },
        )
    }

    pub(crate) fn blocks(shape: &[usize], block: [usize; 2]) -> Self {
        let side = |k: usize| (k + 2).checked_sub(shape.len()).map_or(1, |k| block[k]);
        Self::new(Grid::blocks(shape, block).unwrap(), shape, side)
    }

    /// Any cover of at most `limit` elements.
    pub(crate) fn random(random: &mut Random, limit: usize) -> Self {
        let sides = [1, 1, 2, 3, 5, 16, 17, 32, 48, 64, 100, 128, 192, 515, 1024, 1031, 4096, 9001];
        let shape = loop {
            let shape = Vec::from_iter((0..1 + random.below(3)).map(|_| random.pick(&sides)));
            if shape.iter().product::<usize>() <= limit {
                break shape;
            }
        };
        let axis = random.below(shape.len());
        match random.below(6) {
            0 => Self::tensor(&shape),
            1 => Self::axis(&shape, axis),
            2 => Self::groups(&shape, axis, random.pick(&sides)),
            3 | 4 if shape.len() > 1 => {
                Self::blocks(&shape, [random.pick(&sides), random.pick(&sides)])
            }
            _ => Self::groups(&shape, shape.len() - 1, random.pick(&sides)),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(crate) fn scale_count(&self) -> usize {
        self.scale_index(self.len() - 1) + 1
    }

    pub(crate) fn scale_index(&self, index: usize) -> usize {
        reference::scale_index(&self.shape, &self.block, index)
    }
}

pub(crate) struct Case {
    pub(crate) cover: Cover,
    pub(crate) scales: Stored,
    pub(crate) zeros: Option<Stored>,
    pub(crate) biases: Option<Stored>,
    pub(crate) multiplier: Option<f32>,
    pub(crate) divisor: Option<f32>,
}

impl Case {
    pub(crate) fn new(cover: Cover, scales: Stored) -> Self {
        Self { cover, scales, zeros: None, biases: None, multiplier: None, divisor: None }
    }

    pub(crate) fn borrow(&self) -> Scales<'_> {
        let mut scales = Scales::new(self.cover.grid, self.scales.borrow()).unwrap();
        if let Some(zeros) = &self.zeros {
            scales = scales.zero_points(zeros.borrow()).unwrap();
        }
        if let Some(biases) = &self.biases {
            scales = scales.biases(biases.borrow()).unwrap();
        }
        scales = self.multiplier.map_or(scales, |it| scales.global_multiplier(it));
        self.divisor.map_or(scales, |it| scales.global_divisor(it))
    }

    pub(crate) fn scaling(&self, index: usize) -> Scaling {
        let i = self.cover.scale_index(index);
        Scaling {
            scale: self.scales.values[i],
            zero: self.zeros.as_ref().map(|zeros| zeros.values[i]),
            multiplier: self.multiplier.map(f64::from),
            divisor: self.divisor.map(f64::from),
            bias: self.biases.as_ref().map(|biases| biases.values[i]),
        }
    }

    /// Holds every back end's decoding of `codes` to the reference, under every policy.
    pub(crate) fn check_decoder(&self, decoder: Decoder<'_>, codes: &Stored, to: DType) {
        let count = self.cover.len();
        let expected = |policy| {
            Vec::from_iter((0..count).map(|i| self.scaling(i).decode(codes.values[i], to, policy)))
        };
        let native = expected(reference::Overflow::Native);
        let overflowed = native.iter().filter(|outcome| outcome.overflowed).count() as u64;
        let first = native.iter().position(|outcome| outcome.overflowed).map(|i| i as u64);
        let mut policies = vec![(Overflow::Native, native)];
        if overflowed > 0 {
            policies.push((Overflow::Saturate, expected(reference::Overflow::Saturate)));
        }
        for (policy, outcomes) in policies {
            let bits = Vec::from_iter(outcomes.iter().map(|outcome| outcome.bits));
            for backend in Backend::available() {
                let decoder = decoder.backend(backend);
                self.compare(backend, codes, to, &bits, |src, dst| {
                    let refused = decoder.overflow(Overflow::Error).run(&self.borrow(), src, dst);
                    assert_eq!(refused.err().map(|error| error.index().unwrap()), first);
                    assert_eq!(
                        decoder.overflow(policy).run_counting(&self.borrow(), src, dst),
                        Ok(overflowed)
                    );
                });
            }
        }
    }

    pub(crate) fn check_decoding(&self, codes: &Stored, to: DType) {
        self.check_decoder(Decoder::new(codes.dtype, to).unwrap(), codes, to);
    }

    /// Holds every back end's codes, or its first refusal, to the reference.
    pub(crate) fn check_encoding(&self, values: &Stored, to: DType) {
        let count = self.cover.len();
        let codes =
            Vec::from_iter((0..count).map(|i| self.scaling(i).encode(values.values[i], to)));
        let refused = codes.iter().position(Option::is_none).map(|i| i as u64);
        let bits = Vec::from_iter(codes.into_iter().flatten());
        for backend in Backend::available() {
            let encoder = Encoder::new(values.dtype, to).unwrap().backend(backend);
            if refused.is_some() {
                let dst = &mut vec![0; to.storage_len(count).unwrap()];
                let error = encoder.run(&self.borrow(), &values.bytes, dst).unwrap_err();
                assert_eq!(error.index(), refused);
                continue;
            }
            self.compare(backend, values, to, &bits, |src, dst| {
                encoder.run(&self.borrow(), src, dst).unwrap();
            });
        }
    }

    /// Runs a cast on misaligned buffers, and compares what it writes with `expected`.
    fn compare(
        &self,
        backend: Backend,
        from: &Stored,
        to: DType,
        expected: &[u64],
        run: impl Fn(&[u8], &mut [u8]),
    ) {
        let (src, wanted) =
            ([&[0], &from.bytes[..]].concat(), reference::pack(to, expected.iter().copied()));
        let mut dst = vec![0xa5; wanted.len() + 2];
        run(&src[1..], &mut dst[1..=wanted.len()]);
        if dst[1..=wanted.len()] != wanted {
            let got = reference::unpack(to, &dst[1..], expected.len());
            let i = (0..expected.len())
                .find(|&i| got[i] != expected[i])
                .expect("the spare half is not zero");
            panic!(
                "{backend}: {:e} ({}) at {i} became {:#x} ({to}), not {:#x}, with {:?} and {:?}",
                from.values[i],
                from.dtype,
                got[i],
                expected[i],
                self.scaling(i),
                self.cover,
            );
        }
        assert_eq!([dst[0], dst[wanted.len() + 1]], [0xa5; 2]);
    }
}
