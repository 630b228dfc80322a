//! How a quantised weight's entries give its values: `(code − zero) · scale + bias`.

use ndcast_dtype::DType;
use ndcast_shape::Shape;

/// The weight is a stack of matrices, each covered by a grid of blocks with a scale for each.
///
/// The entries have been seen to hold exactly the codes, scales and so on that this needs.
#[derive(Debug)]
pub(crate) struct Decoding {
    pub(crate) shape: Shape,
    /// The number of matrices, and the rows and columns of each. Their product is the shape's.
    pub(crate) size: [usize; 3],
    /// The rows and columns of a block, neither 0.
    pub(crate) block: [usize; 2],
    /// Whether the codes and the grids are stored with their rows and columns swapped.
    pub(crate) transposed: bool,
    pub(crate) codes: Matrix,
    pub(crate) scales: Matrix,
    pub(crate) zeros: Zeros,
    /// What every zero point must be, where the config says that the codes are symmetric.
    pub(crate) symmetric_zero: Option<u8>,
    pub(crate) biases: Option<Matrix>,
    pub(crate) global: Global,
    /// The values of the 16 codes, where they are no dtype's.
    pub(crate) codebook: Option<Vec<f32>>,
    pub(crate) nested: Option<Nested>,
    /// The entry that gives each column's block, where blocks are not runs of columns.
    pub(crate) groups: Option<usize>,
}

/// An entry, taken as matrices of codes or of scales.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Matrix {
    /// Its position in the checkpoint.
    pub(crate) entry: usize,
    /// What the numbers are once unpacked, whatever the entry's own dtype.
    pub(crate) dtype: DType,
    pub(crate) packing: Packing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Packing {
    /// As the dtype is always stored.
    Plain,
    /// Two 4-bit codes to a byte, the first in the high half.
    HighFirst,
    /// Codes of so many bits in 32-bit words, lowest first. Each row is padded to whole words.
    AlongRows(u32),
    /// The same, down each column.
    DownColumns(u32),
    /// As along rows, after a word with a 1 in each code has been subtracted from each word.
    Decremented(u32),
    /// Two 4-bit codes to a byte, from two rows, the upper row in the low half.
    PairsDownColumns,
    /// AWQ's order of eight 4-bit codes in a word.
    Interleaved,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Zeros {
    None,
    Constant(u8),
    Stored(Matrix),
    /// Each is stored less one, modulo the range of its bits.
    LessOne(Matrix, u32),
}

/// A second scale, over those of the blocks.
#[derive(Clone, Debug)]
pub(crate) enum Global {
    None,
    /// One for the whole weight, or one for each of its matrices.
    Multipliers(Vec<f32>),
    Divisor(f32),
}

/// Scales that are themselves codes: `codebook[code] · scale + offset`.
#[derive(Debug)]
pub(crate) struct Nested {
    pub(crate) codebook: Vec<f32>,
    pub(crate) scales: Matrix,
    /// How many codes share a scale.
    pub(crate) block: usize,
    pub(crate) offset: f64,
}

impl Decoding {
    /// Plain `code · scale`, for a weight whose last two axes are its matrices.
    pub(super) fn new(shape: Shape, block: [usize; 2], codes: Matrix, scales: Matrix) -> Self {
        Self {
            size: as_matrices(shape.extents()),
            shape,
            block: block.map(|side| side.max(1)),
            transposed: false,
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
    pub(crate) fn grid(&self) -> [usize; 3] {
        let ([planes, rows, cols], [height, width]) = (self.size, self.block);
        [planes, rows.div_ceil(height), cols.div_ceil(width)]
    }

    /// The name of the scheme.
    pub(super) fn scheme(&self) -> String {
        let bits = match self.codes.packing {
            Packing::AlongRows(bits) | Packing::DownColumns(bits) => bits,
            _ => self.codes.dtype.bits(),
        };
        let is_float = self.codes.dtype.float_format().is_some();
        let cover = match (self.grid(), self.block) {
            _ if self.codebook.is_some() => return "bnb4-group".to_owned(),
            _ if is_float && bits == 4 && self.scales.dtype == DType::F8E4M3Fn => {
                return "nvfp4".to_owned();
            }
            (_, [1, 32] | [32, 1]) if is_float && self.scales.dtype == DType::F8E8M0 => {
                return format!("mxfp{bits}");
            }
            ([_, 1, 1], _) => "tensor",
            ([_, _, 1], [1, _]) | ([_, 1, _], [_, 1]) => "channel",
            (_, [1, _]) => "group",
            _ => "block",
        };
        format!("{}{bits}-{cover}", if is_float { "fp" } else { "int" })
    }
}

/// The product of the leading extents, and the last two. A vector is one row.
pub(super) fn as_matrices(extents: &[usize]) -> [usize; 3] {
    match *extents {
        [] => [1; 3],
        [cols] => [1, 1, cols],
        [ref leading @ .., rows, cols] => [
            leading.iter().fold(1, |product: usize, &extent| product.saturating_mul(extent)),
            rows,
            cols,
        ],
    }
}
