//! The one form that every block type is brought to: a byte for each code, and an `f32` scale and
//! bias for each group. One kernel then serves them all.

use ndcast_dtype::{ByteOrder, DType};
use ndcast_kernels::Backend;
use ndcast_kernels::internal::scaled::{FACTORS, Factors};

use crate::Values;

/// How many elements are unpacked at a time. It is a multiple of every block's length.
pub(super) const CHUNK: usize = 8192;

/// The most blocks in a chunk.
const BLOCKS: usize = CHUNK / 32;

/// A chunk of elements, each `code · scale + bias`.
#[repr(C, align(64))]
pub(super) struct Unpacked {
    pub(super) codes: [u8; CHUNK],
    pub(super) scales: Factors,
    pub(super) biases: Factors,
    /// There is a scale for each `1 << shift` codes.
    pub(super) shift: u32,
    pub(super) has_biases: bool,
    order: ByteOrder,
    backend: Backend,
}

/// Where one block of `LEN` elements and `GROUPS` scales is unpacked to.
pub(super) struct Block<'a, const LEN: usize, const GROUPS: usize> {
    pub(super) codes: &'a mut [u8; LEN],
    pub(super) scales: &'a mut [f32; GROUPS],
    pub(super) biases: &'a mut [f32; GROUPS],
}

impl Unpacked {
    #[inline]
    pub(super) fn new(order: ByteOrder, backend: Backend) -> Self {
        let (scales, biases) = ([0.0; FACTORS], [0.0; FACTORS]);
        Self { codes: [0; CHUNK], scales, biases, shift: 0, has_biases: false, order, backend }
    }

    /// Unpacks each `SIZE`-byte block of `src`. `unpack` is given the block's `f16` fields, which
    /// are at the offsets `fields`. A type has biases if it has two such fields.
    #[inline(always)]
    pub(super) fn fill<const SIZE: usize, const LEN: usize, const GROUPS: usize, const N: usize>(
        &mut self,
        src: &[u8],
        fields: [usize; N],
        unpack: impl Fn(&[u8; SIZE], [f32; N], Block<'_, LEN, GROUPS>),
    ) {
        let (blocks, _) = src.as_chunks::<SIZE>();
        let (mut halves, mut floats) = ([[0_u16; N]; BLOCKS], [[0.0_f32; N]; BLOCKS]);
        let (halves, floats) = (&mut halves[..blocks.len()], &mut floats[..blocks.len()]);
        for (halves, block) in halves.iter_mut().zip(blocks) {
            *halves = fields.map(|at| u16::from_le_bytes([block[at], block[at + 1]]));
        }
        let halves = halves.as_flattened_mut();
        if self.order == ByteOrder::Big {
            halves.iter_mut().for_each(|half| *half = half.swap_bytes());
        }
        let halves = Values::new(DType::F16, bytemuck::cast_slice(halves));
        halves.read(self.backend, 0, floats.as_flattened_mut());

        (self.shift, self.has_biases) = ((LEN / GROUPS).ilog2(), N == 2);
        let factors = self.scales.as_chunks_mut().0.iter_mut().zip(self.biases.as_chunks_mut().0);
        let outputs = self.codes.as_chunks_mut().0.iter_mut().zip(factors);
        for ((block, &floats), (codes, (scales, biases))) in
            blocks.iter().zip(&*floats).zip(outputs)
        {
            unpack(block, floats, Block { codes, scales, biases });
        }
    }
}
