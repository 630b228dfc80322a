//! Decoding blocks in one pass, while their codes are still in registers. That takes a copy of the
//! kernel for each type, so only the common types do it.

use ndcast_dtype::DType;
use ndcast_kernels::internal::scaled::{SPAN, Span, Unpack, decode_spans};

use super::chunk::Chunk;
use super::unpacked::Block;

/// Decodes `chunk`, and says whether it could. `offsets` and `unpack` are as for
/// [`Unpacked::fill`](super::unpacked::Unpacked::fill), but the codes must be `i8`.
#[inline(always)]
pub(super) fn decode<const SIZE: usize, const LEN: usize, const GROUPS: usize, const N: usize>(
    chunk: Chunk<'_>,
    offsets: [usize; N],
    unpack: impl Fn(&[u8; SIZE], [f32; N], Block<'_, LEN, GROUPS>),
    to: DType,
    dst: &mut [u8],
) -> bool {
    let (fields, are_small) = chunk.fields::<SIZE, N>(offsets);
    let blocks = Blocks::<_, SIZE, LEN, GROUPS, N> {
        bytes: chunk.bytes.as_chunks().0,
        fields: &fields,
        unpack,
    };
    are_small && decode_spans(chunk.backend, to, &blocks, dst)
}

struct Blocks<'a, F, const SIZE: usize, const LEN: usize, const GROUPS: usize, const N: usize> {
    bytes: &'a [[u8; SIZE]],
    fields: &'a [[f32; N]],
    unpack: F,
}

impl<F, const SIZE: usize, const LEN: usize, const GROUPS: usize, const N: usize> Unpack
    for Blocks<'_, F, SIZE, LEN, GROUPS, N>
where
    F: Fn(&[u8; SIZE], [f32; N], Block<'_, LEN, GROUPS>),
{
    const GROUP_LEN: usize = LEN / GROUPS;
    const HAS_BIASES: bool = N == 2;

    #[inline(always)]
    fn unpack(&self, index: usize, span: &mut Span) {
        let count = SPAN / LEN;
        let bytes = &self.bytes[index * count..][..count];
        let fields = &self.fields[index * count..][..count];
        for i in 0..count {
            let codes = &mut span.codes.as_chunks_mut().0[i];
            let scales = &mut span.scales.as_chunks_mut().0[i];
            let biases = &mut span.biases.as_chunks_mut().0[i];
            (self.unpack)(&bytes[i], fields[i], Block { codes, scales, biases });
        }
    }
}
