//! How the tensors of a quantised weight give its values: `(code − zero) · scale + bias`.
//!
//! This only describes. `T` stands for a tensor: its position in a file, say, or its elements.

use ndcast_dtype::DType;

use crate::packing::Packing;

/// A stack of matrices of codes, each covered by a grid of blocks with a scale for each.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Formula<T> {
    /// The number of matrices, and the rows and columns of each.
    pub size: [usize; 3],
    /// The rows and columns of a block, neither 0.
    pub block: [usize; 2],
    /// One for each value.
    pub codes: Part<T>,
    /// One for each block, as are the zero points and the biases.
    pub scales: Part<T>,
    /// What is subtracted from the codes.
    pub zeros: Zeros<T>,
    /// What every zero point must be, where the codes are said to be symmetric.
    pub symmetric_zero: Option<u8>,
    /// What is added last.
    pub biases: Option<Part<T>>,
    /// A second scale, over those of the blocks.
    pub global: Global<T>,
    /// The values of the 16 codes, where they are no dtype's.
    pub codebook: Option<T>,
    /// How to decode the scales, if they are themselves codes.
    pub nested: Option<Nested<T>>,
    /// Each column's block, where blocks are not runs of columns.
    pub groups: Option<T>,
}

/// A tensor, taken as matrices of codes, scales or zero points.
#[derive(Clone, Copy, Debug)]
pub struct Part<T> {
    /// What holds them.
    pub tensor: T,
    /// What the numbers are once unpacked, whatever the tensor's own dtype.
    pub dtype: DType,
    /// How they are packed, once any transposition is undone.
    pub arrangement: Arrangement,
    /// Whether the tensor is one matrix of numbers or words that is stored transposed.
    pub is_transposed: bool,
}

/// How a matrix of numbers lies in a tensor's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrangement {
    /// As the dtype is always stored.
    Plain,
    /// Two 4-bit codes to a byte, the first in the high half.
    HighFirst,
    /// Two 4-bit codes to a byte, from two rows, the upper row in the low half.
    PairsDownColumns,
    /// In 32-bit words.
    Words(Packing),
    /// In words from each of which a word with a 1 in each code has been subtracted.
    DecrementedWords(Packing),
}

/// The zero points.
#[derive(Clone, Copy, Debug)]
pub enum Zeros<T> {
    /// All are 0.
    None,
    /// All are this.
    Constant(u8),
    /// They are stored.
    Stored(Part<T>),
    /// Each is stored less one, modulo the range of so many bits.
    LessOne(Part<T>, u32),
}

/// A second scale. A tensor has one value, or one for each matrix.
#[derive(Clone, Copy, Debug)]
pub enum Global<T> {
    /// There is none.
    None,
    /// It multiplies.
    Multiplier(T),
    /// It divides.
    Divisor(T),
    /// This number divides.
    FixedDivisor(f32),
}

/// Scales that are themselves codes: `codebook[code] · scale + offset`.
#[derive(Clone, Copy, Debug)]
pub struct Nested<T> {
    /// The values of the 256 codes.
    pub codebook: T,
    /// One `f32` for each block of codes.
    pub scales: T,
    /// How many codes share a scale.
    pub block: usize,
    /// What is added last.
    pub offset: f64,
}

impl<T> Formula<T> {
    /// Plain `code · scale`.
    pub fn new(size: [usize; 3], block: [usize; 2], codes: Part<T>, scales: Part<T>) -> Self {
        Self {
            size,
            block: block.map(|side| side.max(1)),
            codes,
            scales,
            zeros: Zeros::None,
            symmetric_zero: None,
            biases: None,
            global: Global::None,
            codebook: None,
            nested: None,
            groups: None,
        }
    }

    /// The number of matrices of scales, and the rows and columns of each.
    pub fn grid(&self) -> [usize; 3] {
        let ([planes, rows, cols], [height, width]) = (self.size, self.block);
        [planes, rows.div_ceil(height), cols.div_ceil(width)]
    }

    /// The same formula, with something else standing for each tensor.
    ///
    /// # Errors
    ///
    /// If `map` fails.
    pub fn try_map<U, E>(&self, mut map: impl FnMut(&T) -> Result<U, E>) -> Result<Formula<U>, E> {
        let mut part = |&Part { ref tensor, dtype, arrangement, is_transposed }: &Part<T>| {
            Ok(Part { tensor: map(tensor)?, dtype, arrangement, is_transposed })
        };
        let (codes, scales) = (part(&self.codes)?, part(&self.scales)?);
        let biases = self.biases.as_ref().map(&mut part).transpose()?;
        let zeros = match &self.zeros {
            Zeros::None => Zeros::None,
            Zeros::Constant(zero) => Zeros::Constant(*zero),
            Zeros::Stored(zeros) => Zeros::Stored(part(zeros)?),
            Zeros::LessOne(zeros, bits) => Zeros::LessOne(part(zeros)?, *bits),
        };
        let global = match &self.global {
            Global::None => Global::None,
            Global::Multiplier(tensor) => Global::Multiplier(map(tensor)?),
            Global::Divisor(tensor) => Global::Divisor(map(tensor)?),
            Global::FixedDivisor(divisor) => Global::FixedDivisor(*divisor),
        };
        let nested =
            self.nested.as_ref().map(|&Nested { ref codebook, ref scales, block, offset }| {
                Ok(Nested { codebook: map(codebook)?, scales: map(scales)?, block, offset })
            });
        Ok(Formula {
            zeros,
            symmetric_zero: self.symmetric_zero,
            biases,
            global,
            nested: nested.transpose()?,
            codebook: self.codebook.as_ref().map(&mut map).transpose()?,
            groups: self.groups.as_ref().map(&mut map).transpose()?,
            ..Formula::new(self.size, self.block, codes, scales)
        })
    }
}
