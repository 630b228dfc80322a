//! The ways in which checkpoints pack their codes.
//!
//! A [`Decoder`](crate::Decoder) takes codes in C order: one to a byte, or two with the first in the
//! low half. These turn other layouts into that, and back.
//!
//! | Layout | Steps |
//! |---|---|
//! | compressed-tensors' `weight_packed` | [`Packing::along_rows`]; the codes are [offset](flip_offset) |
//! | its zero points; GPTQ's `qweight` | [`Packing::down_columns`] |
//! | GPTQ's `qzeros`; MLX | [`Packing::along_rows`] |
//! | AWQ | [`Packing::interleaved`] |
//! | bitsandbytes | [`swap_nibbles`] |
//!
//! Rows of 4- or 8-bit codes that fill their words are already `u4` or `u8`, and need no unpacking.

use ndcast_dtype::{DType, Kind};

use crate::error::{Cause, Error, check_dtype, check_length};

/// A matrix of unsigned codes of 1 to 8 bits, packed into little-endian 32-bit words.
///
/// ```
/// use ndcast_quant::packing::Packing;
///
/// let (packed, mut codes) = (0b101_010_111_u32.to_le_bytes(), [0; 3]);
/// Packing::along_rows(3)?.unpack([1, 3], &packed, &mut codes)?;
/// assert_eq!(codes, [7, 2, 5]);
/// # Ok::<(), ndcast_quant::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Packing {
    bits: usize,
    down_columns: bool,
    interleaved: bool,
}

/// For each of the eight codes of an interleaved word, the nibble that holds it.
const INTERLEAVED: [usize; 8] = [0, 4, 1, 5, 2, 6, 3, 7];

impl Packing {
    /// Each row is a stream of codes, lowest bits first, padded with zeros to whole words. A code
    /// may span two words.
    ///
    /// # Errors
    ///
    /// If `bits` is not from 1 to 8.
    pub fn along_rows(bits: u32) -> Result<Self, Error> {
        match bits {
            1..=8 => Ok(Self { bits: bits as usize, down_columns: false, interleaved: false }),
            _ => Err(Error(Cause::Unsupported("a packed code must have from 1 to 8 bits"))),
        }
    }

    /// As [`along_rows`](Self::along_rows), but each stream runs down a column of words.
    ///
    /// # Errors
    ///
    /// If `bits` is not from 1 to 8.
    pub fn down_columns(bits: u32) -> Result<Self, Error> {
        Self::along_rows(bits).map(Self::transposed)
    }

    /// Four-bit codes along each row. From its lowest nibble up, a word holds columns 0, 2, 4, 6, 1,
    /// 3, 5 and 7 of its eight.
    pub const fn interleaved() -> Self {
        Self { bits: 4, down_columns: false, interleaved: true }
    }

    /// The packing that the same words have once their matrix is transposed.
    #[must_use]
    pub const fn transposed(self) -> Self {
        Self { down_columns: !self.down_columns, ..self }
    }

    /// How many bits a code has.
    pub const fn bits(&self) -> u32 {
        self.bits as u32
    }

    /// The axis along which a word's codes lie: 0 down a column, or 1 along a row.
    pub const fn axis(&self) -> usize {
        !self.down_columns as usize
    }

    /// The shape, in words, of a packed matrix of `rows` by `cols` codes.
    pub const fn packed_shape(&self, [rows, cols]: [usize; 2]) -> [usize; 2] {
        if self.down_columns { [self.words(rows), cols] } else { [rows, self.words(cols)] }
    }

    const fn words(&self, codes: usize) -> usize {
        codes / 32 * self.bits + (codes % 32 * self.bits).div_ceil(32)
    }

    /// Unpacks a matrix of codes of this `shape`, one to a byte, in C order.
    ///
    /// # Errors
    ///
    /// If a length does not suit the shape.
    pub fn unpack(&self, shape: [usize; 2], packed: &[u8], codes: &mut [u8]) -> Result<(), Error> {
        if !self.check(shape, packed, codes)? {
            return Ok(());
        }
        let (words, _) = packed.as_chunks::<4>();
        let ([_, cols], [_, width]) = (shape, self.packed_shape(shape));
        let mask = u8::MAX >> (8 - self.bits);
        for (row, codes) in codes.chunks_exact_mut(cols).enumerate() {
            if self.down_columns {
                let (first, shift) = self.place(row);
                let last = first + usize::from(shift + self.bits > 32);
                let pairs = words[first * cols..].iter().zip(&words[last * cols..]);
                for (code, (&lower, &upper)) in codes.iter_mut().zip(pairs) {
                    let spilled = u32::from_le_bytes(upper) << 1 << (31 - shift);
                    *code = (u32::from_le_bytes(lower) >> shift | spilled) as u8 & mask;
                }
                continue;
            }
            // Eight codes fill as many bytes as one has bits.
            let bytes = words[row * width..][..width].as_flattened();
            match (self.interleaved, self.bits) {
                (true, _) => unpack_row::<4>(bytes, codes, INTERLEAVED),
                (_, 1) => unpack_row::<1>(bytes, codes, IN_ORDER),
                (_, 2) => unpack_row::<2>(bytes, codes, IN_ORDER),
                (_, 3) => unpack_row::<3>(bytes, codes, IN_ORDER),
                (_, 4) => unpack_row::<4>(bytes, codes, IN_ORDER),
                (_, 5) => unpack_row::<5>(bytes, codes, IN_ORDER),
                (_, 6) => unpack_row::<6>(bytes, codes, IN_ORDER),
                (_, 7) => unpack_row::<7>(bytes, codes, IN_ORDER),
                _ => codes.copy_from_slice(&bytes[..cols]),
            }
        }
        Ok(())
    }

    /// Packs the low bits of each byte of `codes`. It undoes [`unpack`](Self::unpack).
    ///
    /// # Errors
    ///
    /// If a length does not suit the shape.
    pub fn pack(&self, shape: [usize; 2], codes: &[u8], packed: &mut [u8]) -> Result<(), Error> {
        if !self.check(shape, packed, codes)? {
            return Ok(());
        }
        packed.fill(0);
        let (words, _) = packed.as_chunks_mut::<4>();
        let ([_, cols], [_, width]) = (shape, self.packed_shape(shape));
        for (row, codes) in codes.chunks_exact(cols).enumerate() {
            for (col, &code) in codes.iter().enumerate() {
                let ((word, shift), start, stride) = if self.down_columns {
                    (self.place(row), col, width)
                } else {
                    (self.place(col), row * width, 1)
                };
                let bits = u64::from(code & u8::MAX >> (8 - self.bits)) << shift;
                for (word, bits) in [(word, bits as u32), (word + 1, (bits >> 32) as u32)] {
                    if bits != 0 {
                        let word = &mut words[start + word * stride];
                        *word = (u32::from_le_bytes(*word) | bits).to_le_bytes();
                    }
                }
            }
        }
        Ok(())
    }

    /// The word of a stream, and the bit in it, at which a code starts.
    fn place(&self, index: usize) -> (usize, usize) {
        let index =
            if self.interleaved { index - index % 8 + INTERLEAVED[index % 8] } else { index };
        let bit = index % 32 * self.bits;
        (index / 32 * self.bits + bit / 32, bit % 32)
    }

    /// Checks the lengths, and says whether there are any codes.
    fn check(&self, shape: [usize; 2], packed: &[u8], codes: &[u8]) -> Result<bool, Error> {
        let count = |[rows, cols]: [usize; 2]| {
            rows.checked_mul(cols).ok_or(Error(Cause::Shape("the shape has too many elements")))
        };
        check_length("codes", 8, count(shape)?, codes.len())?;
        check_length("packed words", 32, count(self.packed_shape(shape))?, packed.len())?;
        Ok(!codes.is_empty())
    }
}

const IN_ORDER: [usize; 8] = [0, 1, 2, 3, 4, 5, 6, 7];

/// Unpacks a stream, in which each `BITS` bytes hold eight codes at these `places`.
#[inline(always)]
fn unpack_row<const BITS: usize>(bytes: &[u8], codes: &mut [u8], places: [usize; 8]) {
    let unpack = |bytes: &[u8]| {
        let mut padded = [0; 8];
        padded[..bytes.len()].copy_from_slice(bytes);
        let bits = u64::from_le_bytes(padded);
        places.map(|place| (bits >> (place * BITS)) as u8 & u8::MAX >> (8 - BITS))
    };
    let (eights, rest) = codes.as_chunks_mut::<8>();
    for (codes, bytes) in eights.iter_mut().zip(bytes.chunks_exact(BITS)) {
        *codes = unpack(bytes);
    }
    let last = &bytes[eights.len() * BITS..];
    rest.copy_from_slice(&unpack(&last[..last.len().min(BITS)])[..rest.len()]);
}

/// Swaps the halves of each byte, for 4-bit codes whose first is in the high half.
///
/// ```
/// let mut codes = [0x12, 0xa0];
/// ndcast_quant::packing::swap_nibbles(&mut codes);
/// assert_eq!(codes, [0x21, 0x0a]);
/// ```
pub fn swap_nibbles(codes: &mut [u8]) {
    for byte in codes {
        *byte = byte.rotate_left(4);
    }
}

/// Turns two's-complement codes into unsigned ones that are offset by half their range, or back.
///
/// compressed-tensors stores an `i4` as that number plus 8, and an `i8` plus 128. A spare half of
/// the last byte is changed too.
///
/// ```
/// use ndcast_dtype::DType;
///
/// let mut codes = [0x7f]; // −1 and 7
/// ndcast_quant::packing::flip_offset(DType::I4, &mut codes)?;
/// assert_eq!(codes, [0xf7]); // 7 and 15
/// # Ok::<(), ndcast_quant::Error>(())
/// ```
///
/// # Errors
///
/// If `dtype` is not an integer of 4 or 8 bits.
pub fn flip_offset(dtype: DType, codes: &mut [u8]) -> Result<(), Error> {
    let allowed = dtype.bits() <= 8 && matches!(dtype.kind(), Kind::Signed | Kind::Unsigned);
    check_dtype("offset codes", dtype, allowed, "an integer of 4 or 8 bits")?;
    let signs = if dtype.bits() == 4 { 0x88 } else { 0x80 };
    for byte in codes {
        *byte ^= signs;
    }
    Ok(())
}
