//! A form that any block type can be brought to: a byte for each code, and an `f32` scale and bias
//! for each group. The kernel of scaled casts then decodes it, in a second pass.

use ndcast_kernels::internal::scaled::{FACTORS, Factors};

use super::chunk::{CHUNK, Chunk};

/// A chunk of elements, each `code · scale + bias`.
#[repr(C, align(64))]
pub(super) struct Unpacked {
    pub(super) codes: [u8; CHUNK],
    pub(super) scales: Factors,
    pub(super) biases: Factors,
    /// There is a scale for each `1 << shift` codes.
    pub(super) shift: u32,
    pub(super) has_biases: bool,
}

/// Where one block of `LEN` elements and `GROUPS` scales is unpacked to.
pub(super) struct Block<'a, const LEN: usize, const GROUPS: usize> {
    pub(super) codes: &'a mut [u8; LEN],
    pub(super) scales: &'a mut [f32; GROUPS],
    pub(super) biases: &'a mut [f32; GROUPS],
}

impl Unpacked {
    #[inline]
    pub(super) fn new() -> Self {
        let (scales, biases) = ([0.0; FACTORS], [0.0; FACTORS]);
        Self { codes: [0; CHUNK], scales, biases, shift: 0, has_biases: false }
    }

    /// Unpacks each `SIZE`-byte block of `chunk`. `unpack` is given the block's `f16` fields, which
    /// are at `offsets`. A type has biases if it has two such fields.
    #[inline(always)]
    pub(super) fn fill<const SIZE: usize, const LEN: usize, const GROUPS: usize, const N: usize>(
        &mut self,
        chunk: Chunk<'_>,
        offsets: [usize; N],
        unpack: impl Fn(&[u8; SIZE], [f32; N], Block<'_, LEN, GROUPS>),
    ) {
        let ((blocks, _), (fields, _)) =
            (chunk.bytes.as_chunks(), chunk.fields::<SIZE, N>(offsets));
        (self.shift, self.has_biases) = ((LEN / GROUPS).ilog2(), N == 2);
        let factors = self.scales.as_chunks_mut().0.iter_mut().zip(self.biases.as_chunks_mut().0);
        let outputs = self.codes.as_chunks_mut().0.iter_mut().zip(factors);
        for ((block, &fields), (codes, (scales, biases))) in blocks.iter().zip(&fields).zip(outputs)
        {
            unpack(block, fields, Block { codes, scales, biases });
        }
    }
}
