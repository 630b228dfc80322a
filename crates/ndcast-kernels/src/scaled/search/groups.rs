//! Reading groups from memory into vectors that have a group to each lane.

use ndcast_dtype::DType;

use crate::raw;
use crate::scaled::fit::lanes::{Floats, transpose};
use crate::simd::{Simd, Vector};

/// The `f32` lanes of the widest register.
pub(super) const LANES: usize = 16;

/// A group for each lane, each a multiple of eight elements.
pub(super) struct Groups<'a, S: Simd> {
    simd: S,
    dtype: DType,
    bytes: &'a [u8],
    len: usize,
    /// Where each lane's group starts in `bytes`.
    starts: [usize; LANES],
}

impl<'a, S: Simd> Groups<'a, S> {
    /// The groups of `len` elements that are at these `places` among those in `bytes`.
    #[inline(always)]
    pub(super) fn new(
        simd: S,
        dtype: DType,
        bytes: &'a [u8],
        len: usize,
        places: [usize; LANES],
    ) -> Self {
        let size = len * (dtype.bits() as usize / 8);
        Self { simd, dtype, bytes, len, starts: map!(places, |place| place * size) }
    }

    /// The groups from `first` on, in a row that repeats without end.
    #[inline(always)]
    pub(super) fn of_row(simd: S, row: &'a [f32], len: usize, first: usize) -> Self {
        let (count, mut places) = (row.len() / len, [0; LANES]);
        let mut next = first % count;
        for place in &mut places {
            (*place, next) = (next, if next + 1 == count { 0 } else { next + 1 });
        }
        Self::new(simd, DType::F32, bytemuck::cast_slice(row), len, places)
    }

    /// Four words of each group, from `offset` bytes into it.
    #[inline(always)]
    fn words(&self, offset: usize) -> [S::Register; 4] {
        let bytes = &self.bytes[offset..];
        let registers = build!(|i| self.simd.join_lanes128(
            #[inline(always)]
            |part| raw::read(&bytes[self.starts[4 * part + i]..])
        ));
        transpose(self.simd, registers)
    }

    /// Eight elements of each group, from the element `at` on.
    #[inline(always)]
    pub(super) fn eight(&self, at: usize) -> [Floats<S>; 8] {
        let simd = self.simd;
        let pairs: [[S::Register; 2]; 4] = match self.dtype {
            DType::F32 => {
                let ([a, b, c, d], [e, f, g, h]) = (self.words(4 * at), self.words(4 * at + 16));
                [[a, b], [c, d], [e, f], [g, h]]
            }
            DType::BF16 => map!(self.words(2 * at), |word| {
                let word = Vector::<S, u32>::new(simd, word);
                [(word << 16).register, (word & 0xffff_0000).register]
            }),
            _ => {
                let [a, b, c, d] = self.words(2 * at);
                let [[first, second], [third, fourth]] = map!([[a, b], [c, d]], |words| {
                    let [even, odd] = map!(simd.unzip::<u16>(words), |it| simd.f16_to_f32(it));
                    [[even[0], odd[0]], [even[1], odd[1]]]
                });
                [first, second, third, fourth]
            }
        };
        build!(|i| Vector::new(simd, pairs[i / 2][i % 2]))
    }

    /// The least element of each group and the greatest, with zero among the elements.
    #[inline(always)]
    pub(super) fn extremes(&self) -> [Floats<S>; 2] {
        let [mut least, mut greatest] = [Floats::new(self.simd, self.simd.splat(0.0_f32)); 2];
        for at in (0..self.len).step_by(8) {
            for x in self.eight(at) {
                (least, greatest) = (least.min(x), greatest.max(x));
            }
        }
        [least, greatest]
    }
}
