//! What is known of a checkpoint's tensors before any is decoded.

use std::collections::HashMap;

use ndcast_dtype::{ByteOrder, DType};
use ndcast_quant::gguf::TensorType;
use ndcast_shape::Shape;

/// Why a weight cannot be decoded.
pub(super) type Fault = String;

/// How the names end of the tensors that describe a weight: its shape, say, or a JSON marker.
const DESCRIPTIONS: [&str; 5] =
    ["_shape", "bitsandbytes__nf4", "bitsandbytes__fp4", "comfy_quant", "weight_format"];

/// The most elements that such a tensor has.
const SMALL: usize = 4096;

/// One tensor of a checkpoint, as its header describes it.
#[derive(Debug)]
pub struct Tensor<'t> {
    /// No other has it.
    pub name: &'t str,
    /// Its extents.
    pub shape: &'t Shape,
    /// Its dtype, or why it is no plain array.
    pub dtype: Result<DType, &'t str>,
    /// The type of its blocks and their byte order, if it is in GGUF's.
    pub blocks: Option<(TensorType, ByteOrder)>,
    /// Its elements or why they cannot be read, if recognition [needs them](needs_values).
    pub values: Option<Box<Result<Vec<i64>, String>>>,
}

/// Whether a tensor's elements must be read before weights can be recognised.
pub fn needs_values(name: &str, shape: &Shape) -> bool {
    shape.element_count() <= SMALL && DESCRIPTIONS.iter().any(|ending| name.ends_with(ending))
}

impl Tensor<'_> {
    pub(super) fn extents(&self) -> &[usize] {
        self.shape.extents()
    }

    /// The dtype of a weight's tensor, each of which has been seen to have one.
    pub(super) fn known_dtype(&self) -> DType {
        self.dtype.unwrap_or(DType::U8)
    }
}

/// A list of tensors that can be searched by name.
pub(super) struct Tensors<'t> {
    pub(super) all: &'t [Tensor<'t>],
    positions: HashMap<&'t str, usize>,
}

impl<'t> Tensors<'t> {
    pub(super) fn new(all: &'t [Tensor<'t>]) -> Self {
        Self { all, positions: all.iter().map(|tensor| tensor.name).zip(0..).collect() }
    }

    pub(super) fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }
}
