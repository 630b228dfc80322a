//! How a quantised weight's tensors give its values.

use ndcast_dtype::DType;
use ndcast_quant::formula::{Arrangement, Formula, Part, Zeros};
use ndcast_quant::gguf::TensorType;
use ndcast_shape::Shape;

/// The steps that give a weight's values, in order. A number is a tensor's position.
#[derive(Debug)]
#[non_exhaustive]
pub struct Decoded {
    /// How the codes are decoded. The tensors have been seen to hold just what that needs.
    pub codes: Codes,
    /// The extents of the result of that.
    pub shape: Shape,
    /// What is applied next.
    pub factor: Option<Factor>,
    /// Whether the last two axes are then swapped.
    pub is_transposed: bool,
}

/// How a weight's codes are decoded.
#[derive(Debug)]
pub enum Codes {
    /// With scales that are tensors of their own.
    Scaled(Box<Formula<usize>>),
    /// They are GGUF's blocks, which hold their scales.
    Blocks(TensorType),
}

/// A tensor of factors that is applied to a decoded weight.
#[derive(Clone, Copy, Debug)]
pub enum Factor {
    /// It has a multiplier for the whole weight, or for each of its matrices.
    Multipliers(usize),
    /// It has a divisor for each column.
    ColumnDivisors(usize),
}

/// What a convention makes of a weight's tensors.
pub(super) struct Decoding {
    pub(super) shape: Shape,
    pub(super) formula: Formula<usize>,
    pub(super) is_transposed: bool,
}

impl Decoding {
    /// Plain `code · scale`, for a weight whose last two axes are its matrices.
    pub(super) fn new(
        shape: Shape,
        block: [usize; 2],
        codes: Part<usize>,
        scales: Part<usize>,
    ) -> Self {
        Self {
            formula: Formula::new(as_matrices(shape.extents()), block, codes, scales),
            shape,
            is_transposed: false,
        }
    }

    /// The same, with the weight's elements taken as matrices of another size.
    pub(super) fn resized(mut self, size: [usize; 3]) -> Self {
        self.formula.size = size;
        self
    }

    /// The name of the scheme.
    pub(super) fn scheme(&self) -> String {
        let Formula { codes, scales, codebook, block, zeros, symmetric_zero, .. } = &self.formula;
        let bits = match codes.arrangement {
            Arrangement::Words(packing) => packing.bits(),
            _ => codes.dtype.bits(),
        };
        let is_float = codes.dtype.float_format().is_some();
        // GPTQ stores zero points even where its config says that all are the middle code.
        let has_zero_points =
            matches!(zeros, Zeros::Stored(_) | Zeros::LessOne(..)) && symmetric_zero.is_none();
        let cover = match (self.formula.grid(), block) {
            _ if codebook.is_some() => return "bnb4-group".to_owned(),
            _ if is_float && bits == 4 && scales.dtype == DType::F8E4M3Fn => {
                return "nvfp4".to_owned();
            }
            (_, [1, 32] | [32, 1]) if is_float && scales.dtype == DType::F8E8M0 => {
                return format!("mxfp{bits}");
            }
            ([_, 1, 1], _) => "tensor",
            ([_, _, 1], [1, _]) | ([_, 1, _], [_, 1]) => "channel",
            (_, [1, _]) if has_zero_points && !is_float => "asymmetric",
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
