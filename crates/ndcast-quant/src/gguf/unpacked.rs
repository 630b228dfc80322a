//! The one form that every block type is brought to: a byte for each code, and an `f32` scale and
//! bias for each group. One kernel then serves them all.

use ndcast_dtype::DType;
use ndcast_kernels::internal::scaled::{FACTORS, Factors, SPAN, Span, decode_spans};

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

/// Unpacks as [`Unpacked::fill`] does, but decodes each span while it is still in registers. That
/// takes a copy of the kernel for each type. Says whether it could; the codes must be `i8`.
#[inline(always)]
pub(super) fn decode_fused<
    const SIZE: usize,
    const LEN: usize,
    const GROUPS: usize,
    const N: usize,
>(
    chunk: Chunk<'_>,
    offsets: [usize; N],
    unpack: impl Fn(&[u8; SIZE], [f32; N], Block<'_, LEN, GROUPS>),
    to: DType,
    dst: &mut [u8],
) -> bool {
    let ((blocks, _), (fields, are_small)) =
        (chunk.bytes.as_chunks(), chunk.fields::<SIZE, N>(offsets));
    let fields = &fields;
    are_small
        && decode_spans::<LEN, GROUPS, N, _>(
            chunk.backend,
            to,
            dst,
            #[inline(always)]
            move |index, span: &mut Span| {
                let (blocks, fields) = (
                    &blocks[index * (SPAN / LEN)..][..SPAN / LEN],
                    &fields[index * (SPAN / LEN)..][..SPAN / LEN],
                );
                for i in 0..SPAN / LEN {
                    let codes = &mut span.codes.as_chunks_mut().0[i];
                    let scales = &mut span.scales.as_chunks_mut().0[i];
                    let biases = &mut span.biases.as_chunks_mut().0[i];
                    unpack(&blocks[i], fields[i], Block { codes, scales, biases });
                }
            },
        )
}
