//! A chunk of blocks, and their `f16` fields: the scales and biases, or the units of those.

use ndcast_dtype::{ByteOrder, DType};
use ndcast_kernels::Backend;

use crate::Values;

/// How many elements are decoded at a time. It is a multiple of every block's length.
pub(super) const CHUNK: usize = 8192;

/// The most blocks in a chunk.
const BLOCKS: usize = CHUNK / 32;

/// The blocks of at most [`CHUNK`] elements, and how to read them.
#[derive(Clone, Copy)]
pub(super) struct Chunk<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) order: ByteOrder,
    pub(super) backend: Backend,
}

impl Chunk<'_> {
    /// The fields at `offsets` in each `SIZE`-byte block, and whether all are below 8 in magnitude.
    /// No element of such a block is out of the range of `f16`, as none is above 4096 times a field.
    #[inline(always)]
    pub(super) fn fields<const SIZE: usize, const N: usize>(
        &self,
        offsets: [usize; N],
    ) -> ([[f32; N]; BLOCKS], bool) {
        const EIGHT: i16 = 0x4800;

        let (blocks, _) = self.bytes.as_chunks::<SIZE>();
        let (mut halves, mut floats) = ([[0_i16; N]; BLOCKS], [[0.0_f32; N]; BLOCKS]);
        let halves = &mut halves[..blocks.len()];
        for (halves, block) in halves.iter_mut().zip(blocks) {
            *halves = offsets.map(|at| i16::from_le_bytes([block[at], block[at + 1]]));
        }
        let halves = halves.as_flattened_mut();
        if self.order == ByteOrder::Big {
            halves.iter_mut().for_each(|half| *half = half.swap_bytes());
        }
        let largest = halves.iter().fold(0, |largest, half| largest.max(half & i16::MAX));
        let halves = Values::new(DType::F16, bytemuck::cast_slice(halves));
        halves.read(self.backend, 0, floats[..blocks.len()].as_flattened_mut());
        (floats, largest < EIGHT)
    }
}
