//! Runs of elements as little-endian bytes. A complex element counts as its two components.

use ndcast_dtype::DType;

use crate::{Outcome, Overflow, Rounding, cast};

/// The bits of each of the first `count` elements of `bytes`.
pub fn unpack(dtype: DType, bytes: &[u8], count: usize) -> Vec<u64> {
    let width = dtype.component().bits() as usize;
    let parts = count * dtype.bits() as usize / width;
    let part = |i: usize| match width {
        4 => u64::from(bytes[i / 2] >> (i % 2 * 4) & 0xf),
        _ => {
            let own = bytes[i * width / 8..][..width / 8].iter();
            own.rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
        }
    };
    (0..parts).map(part).collect()
}

/// The bytes of elements with these bits.
pub fn pack(dtype: DType, parts: impl IntoIterator<Item = u64>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (i, bits) in parts.into_iter().enumerate() {
        match dtype.component().bits() as usize {
            4 if i % 2 == 0 => bytes.push(bits as u8 & 0xf),
            4 => bytes[i / 2] |= (bits as u8) << 4,
            width => bytes.extend(&bits.to_le_bytes()[..width / 8]),
        }
    }
    bytes
}

/// Casts each of the first `count` elements of `src`.
pub fn cast_slice(
    from: DType,
    to: DType,
    overflow: Overflow,
    rounding: Rounding,
    src: &[u8],
    count: usize,
) -> Vec<Outcome> {
    let parts = unpack(from, src, count).into_iter();
    parts.map(|bits| cast(from, to, overflow, rounding, bits)).collect()
}
