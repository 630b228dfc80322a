//! The unit of a plan: a name, an expression for the values, and how they are stored.

use std::sync::Arc;

use ndcast_dtype::DType;
use ndcast_formats::{Entry, Item};
use ndcast_lazy::Expr;
use ndcast_model::scheme::{Quantization, StoredPart};
use ndcast_quant::gguf::TensorType;
use ndcast_shape::Shape;

use super::imatrix::{Guide, Importance};
use crate::checkpoint::Handle;
use crate::error::Result;

/// One tensor of the input, on its way to being one or more of the output.
#[derive(Debug)]
pub(crate) struct Weight<'a> {
    /// The entry that it is made of, or the first of several.
    pub(super) source: Handle<'a>,
    /// What stands for that, if the values come from a config.
    pub(super) stand_in: Option<Box<Entry>>,
    /// How many bytes of progress it counts as.
    pub(super) input_len: u64,
    pub(super) name: Option<Arc<str>>,
    pub(super) values: Expr<'a>,
    pub(super) storage: Storage,
    pub(super) is_transposed: bool,
    /// Whether it stays wider than the rest because the model needs it so.
    pub(super) keeps_full_precision: bool,
    /// Whether the run fails if most of its values become zero.
    pub(super) must_survive: bool,
}

#[derive(Debug)]
pub(crate) enum Storage {
    /// One tensor, which the file declares as this dtype.
    Dense(DType),
    /// Codes, scales and perhaps more, in a tensor each.
    Scaled(Box<Scaled>),
    /// GGUF's blocks, and what guides the search for them.
    #[cfg_attr(not(feature = "gguf"), expect(dead_code))]
    Blocks(TensorType, Option<Box<Importance>>),
    /// The source's own blocks, whose bytes the values are.
    SameBlocks(TensorType),
}

#[derive(Debug)]
pub(crate) struct Scaled {
    pub(super) quantization: Quantization,
    /// That of the model, in which scales are chosen.
    pub(super) dtype: DType,
    pub(super) parts: Vec<StoredPart>,
    /// How far along the list each weight is that shares its global scale. It is itself at 0.
    pub(super) peers: Vec<isize>,
    /// How much each column matters to the search for its scales.
    pub(super) guide: Option<Guide>,
}

impl<'a> Weight<'a> {
    /// A weight that is to be written as `dtype`, under its own name.
    pub(super) fn new(source: Handle<'a>, dtype: Option<DType>) -> Result<Self> {
        let values = source.values()?;
        let dtype = dtype.or(source.dtype()).unwrap_or(values.dtype());
        Ok(Self::with(source, values, Storage::Dense(dtype)))
    }

    pub(super) fn with(source: Handle<'a>, values: Expr<'a>, storage: Storage) -> Self {
        Self {
            name: source.name().map(Arc::from),
            input_len: source.input_len(),
            source,
            stand_in: None,
            values,
            storage,
            is_transposed: false,
            keeps_full_precision: false,
            must_survive: false,
        }
    }

    /// The entry that messages and reports name.
    pub(super) fn entry(&self) -> &Entry {
        self.stand_in.as_deref().unwrap_or(&self.source)
    }

    /// The extents that are written.
    pub(super) fn shape(&self) -> &Shape {
        if let Storage::SameBlocks(_) = self.storage {
            self.source.shape()
        } else {
            self.values.shape()
        }
    }

    pub(super) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    /// Its name, less any `.weight`.
    pub(super) fn module(&self) -> &str {
        self.name().strip_suffix(".weight").unwrap_or(self.name())
    }

    pub(super) fn is_decoded(&self) -> bool {
        self.stand_in.is_none() && self.source.is_decoded()
    }

    pub(super) fn dense_dtype(&self) -> Option<DType> {
        if let Storage::Dense(dtype) = self.storage { Some(dtype) } else { None }
    }

    pub(super) fn scaled(&self) -> Option<&Scaled> {
        if let Storage::Scaled(scaled) = &self.storage { Some(scaled) } else { None }
    }

    /// Whether its values go through a cast.
    pub(super) fn is_cast(&self) -> bool {
        match self.storage {
            Storage::Dense(_) => {
                self.is_decoded()
                    || self.source.history().is_merged
                    || self.entry().dtype() != Some(self.values.dtype())
            }
            Storage::Scaled(_) | Storage::Blocks(..) => true,
            Storage::SameBlocks(_) => false,
        }
    }

    /// The tensors that it becomes. `id` is its position in the plan.
    pub(super) fn items(&self, id: usize) -> Vec<Item> {
        let whole = |dtype, stored, blocks| Item {
            name: self.name.clone(),
            shape: self.shape().clone(),
            dtype,
            stored,
            blocks,
            id,
            part: 0,
        };
        match &self.storage {
            &Storage::Dense(dtype) => vec![whole(dtype, self.values.dtype(), None)],
            &Storage::Blocks(blocks, _) | &Storage::SameBlocks(blocks) => {
                vec![whole(DType::U8, DType::U8, Some(blocks))]
            }
            Storage::Scaled(scaled) => {
                let item =
                    |(part, StoredPart { ending, dtype, extents, .. }): (usize, &StoredPart)| {
                        Item {
                            name: Some(format!("{}{ending}", self.name()).into()),
                            shape: Shape::new(extents)
                                .expect("no part has more elements than the weight"),
                            dtype: *dtype,
                            stored: *dtype,
                            blocks: None,
                            id,
                            part,
                        }
                    };
                scaled.parts.iter().enumerate().map(item).collect()
            }
        }
    }

    /// The size in bytes of the elements that are written.
    pub(super) fn storage_len(&self) -> u64 {
        self.items(0).iter().map(Item::storage_len).fold(0, u64::saturating_add)
    }
}
