//! One quantised weight.

use std::fmt;

use ndcast_dtype::DType;
use ndcast_shape::Shape;

use super::decoding::{Codes, Decoded};
use super::tensors::{Fault, Tensor};

pub(super) const GGUF: &str = "GGUF";
/// Stands for whatever way of storing a weight is in no row of the table.
pub(super) const UNKNOWN: &str = "unknown";

/// A weight that is stored as narrow codes, beside the scales that turn them into values.
pub struct QuantizedWeight {
    name: Box<str>,
    convention: &'static str,
    pub(super) has_plain_name: bool,
    /// The position and the name of each tensor.
    members: Vec<(usize, Box<str>)>,
    pub(super) extras: Vec<usize>,
    pub(super) name_in_use: Option<Box<str>>,
    pub(super) values: Result<Values, Fault>,
}

pub(super) struct Values {
    pub(super) scheme: String,
    pub(super) dtype: DType,
    /// It is the decoded one, after any transposition.
    pub(super) shape: Shape,
    pub(super) decoded: Decoded,
}

impl QuantizedWeight {
    /// A weight with no tensors yet.
    pub(super) fn new(name: &str, convention: &'static str, values: Result<Values, Fault>) -> Self {
        let (members, extras) = (Vec::new(), Vec::new());
        Self {
            name: name.into(),
            convention,
            has_plain_name: false,
            members,
            extras,
            name_in_use: None,
            values,
        }
    }

    pub(super) fn add_member(&mut self, position: usize, tensor: &Tensor<'_>) {
        self.members.push((position, tensor.name.into()));
    }

    /// Makes it undecodable, unless it is so already.
    pub(super) fn refuse(&mut self, fault: Fault) {
        if self.values.is_ok() {
            self.values = Err(fault);
        }
    }

    /// The name of the decoded weight, which no tensor need have.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whose way of storing it this is, such as `GPTQ`. It is meant for people.
    pub fn convention(&self) -> &str {
        self.convention
    }

    /// What the codes are and what a scale covers, such as `fp8-block`, `int4-group` or `nvfp4`,
    /// or GGUF's name for its type, if it can be decoded. Groups of integers that each have a zero
    /// point are named like `int4-asymmetric`.
    pub fn scheme(&self) -> Option<&str> {
        Some(&self.values.as_ref().ok()?.scheme)
    }

    /// The decoded extents, if it can be decoded.
    pub fn shape(&self) -> Option<&Shape> {
        Some(&self.values.as_ref().ok()?.shape)
    }

    /// The dtype that it is decoded to unless another is asked for, or why it cannot be decoded.
    #[expect(clippy::missing_errors_doc, reason = "the summary says so")]
    pub fn dtype(&self) -> Result<DType, &str> {
        self.values.as_ref().map(|values| values.dtype).map_err(String::as_str)
    }

    /// How to decode it, if it can be.
    #[doc(hidden)]
    pub fn decoded(&self) -> Option<&Decoded> {
        Some(&self.values.as_ref().ok()?.decoded)
    }

    /// How many rows and columns of the decoded weight share a scale, if its scales are a tensor of
    /// their own and it can be decoded. Blocks at the far edges may be short. bitsandbytes' 4-bit
    /// weights count as one long row.
    pub fn block(&self) -> Option<[usize; 2]> {
        let Decoded { codes: Codes::Scaled(formula), is_transposed, .. } = self.decoded()? else {
            return None;
        };
        let [height, width] = formula.block;
        Some(if *is_transposed && formula.codebook.is_none() {
            [width, height]
        } else {
            [height, width]
        })
    }

    /// The names of the tensors that hold it. The codes come first, and any scales second.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &str> {
        self.members.iter().map(|(_, key)| &**key)
    }

    /// The positions of those tensors in their checkpoint.
    #[doc(hidden)]
    pub fn positions(&self) -> impl ExactSizeIterator<Item = usize> {
        self.members.iter().map(|&(position, _)| position)
    }

    /// The position of the codes.
    #[doc(hidden)]
    pub fn codes_position(&self) -> usize {
        self.members[0].0
    }

    /// The positions of its module's other scalars, which keep their bits and stay once it is decoded.
    #[doc(hidden)]
    pub fn extras(&self) -> &[usize] {
        &self.extras
    }

    /// The end of its module's name, if the config or the metadata describes it by that.
    #[doc(hidden)]
    pub fn name_in_use(&self) -> Option<&str> {
        self.name_in_use.as_deref()
    }

    /// Why it cannot be decoded, if that is so.
    pub fn undecodable(&self) -> Option<&str> {
        self.dtype().err()
    }

    /// Whether it is in GGUF's blocks.
    #[doc(hidden)]
    pub fn is_in_blocks(&self) -> bool {
        self.convention == GGUF
    }

    /// Whether it only looks quantised, by the names beside it or by the config.
    #[doc(hidden)]
    pub fn is_unknown(&self) -> bool {
        self.convention == UNKNOWN
    }

    /// Whether a loader would take the codes for the weight itself if they had another dtype.
    #[doc(hidden)]
    pub fn has_plain_name(&self) -> bool {
        self.has_plain_name
    }
}

impl fmt::Debug for QuantizedWeight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("QuantizedWeight")
            .field("name", &self.name())
            .field("scheme", &self.scheme())
            .field("keys", &Vec::from_iter(self.keys()))
            .finish_non_exhaustive()
    }
}
