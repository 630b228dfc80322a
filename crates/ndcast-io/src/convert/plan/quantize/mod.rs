//! Planning which weights are quantised, and the tensors that each becomes.

mod finish;
mod layers;
mod layouts;
mod start;

use ndcast_dtype::DType;
use ndcast_shape::Shape;

use self::layers::Reason;
use self::layouts::{Cover, Layout};
pub(super) use self::start::check_options;
use super::planner::Planner;
use super::select::is_weight_float;
use super::step::{Encode, Operation, Step};
use crate::blocks::Cast;
use crate::blocks::scaled::Encoding;
use crate::checkpoint::Checkpoint;
use crate::convert::scheme::Scheme;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::Item;
use crate::index::Entry;

/// The state of quantising one checkpoint.
pub(super) struct Quantizer<'a> {
    layout: Layout,
    model_type: Option<String>,
    /// Whether the result is a folder that transformers may load.
    is_loaded: bool,
    left: Vec<(Reason, &'a str)>,
}

impl<'a> Planner<'a, '_> {
    /// Adds the step that quantises an entry in a model of `dtype`, unless it is one to leave.
    pub(super) fn add_encode(
        &mut self,
        quantizer: &mut Quantizer<'a>,
        checkpoint: &'a Checkpoint<'a>,
        entry: &'a Entry,
        dtype: DType,
    ) -> Result<bool> {
        let is_named = self.selection.names(&self.selection.cast, entry)
            && !self.selection.names(&self.selection.keep, entry);
        let shape = match self.shape_to_encode(quantizer, entry, is_named) {
            Ok(shape) => shape,
            // A glob such as `*.mlp.*` also matches biases.
            Err(_) if entry.shape().rank() < 2 || !entry.dtype().is_some_and(is_weight_float) => {
                return Ok(false);
            }
            Err(reason) if is_named => {
                return Err(Error::new(
                    ErrorKind::Scale,
                    format_args!("cannot be quantised: it is {reason}"),
                ));
            }
            Err(reason) => {
                quantizer.left.push((reason, entry.key()));
                return Ok(false);
            }
        };
        if self.selection.names(&self.selection.transpose, entry) {
            return Err(Error::unsupported("transpose it first, and quantise the result"));
        }

        let wide = |dtype| {
            Some(dtype).filter(|it| matches!(it, DType::F16 | DType::BF16)).unwrap_or(DType::F32)
        };
        let from = entry.source_dtype()?;
        let cast = Cast::new(
            from,
            wide(if entry.is_decoded() { dtype } else { from }),
            self.options.rules,
        )?;
        let layout = &quantizer.layout;
        let encoding = Encoding {
            shape,
            block: layout.block(shape),
            recipe: layout.recipe(wide(dtype))?,
            global: None,
        };

        let first = self.items.len();
        for (ending, dtype, extents) in outputs(layout, &encoding) {
            self.check_dtype(dtype)?;
            let name = format!("{}{ending}", entry.key());
            if !ending.is_empty() && checkpoint.entry(&name).is_some() && !entry.is_decoded() {
                return Err(Error::new(
                    ErrorKind::Scale,
                    format_args!("cannot be quantised: {name:?} exists already"),
                ));
            }
            let (shape, id) = (Shape::new(extents)?, self.items.len());
            self.items.push(Item { name: Some(name.into()), shape, dtype, stored: dtype, id });
        }
        let encode =
            Encode { scheme: layout.scheme, cast, encoding, peers: vec![self.steps.len()] };
        let (inputs, operation) =
            (Self::inputs(checkpoint, entry), Operation::Encode(Box::new(encode)));
        let outputs = first..self.items.len();
        self.steps.push(Step {
            checkpoint,
            inputs,
            operation,
            outputs,
            keeps_full_precision: false,
            must_survive: false,
        });
        Ok(true)
    }

    /// The rows and columns of an entry that is to be quantised, or the reason to leave it.
    fn shape_to_encode(
        &self,
        quantizer: &Quantizer<'_>,
        entry: &Entry,
        is_named: bool,
    ) -> Result<[usize; 2], Reason> {
        let Quantizer { layout, model_type, is_loaded, .. } = quantizer;
        let module = entry
            .key()
            .strip_suffix(".weight")
            .or(Some(entry.key()).filter(|&key| key == "weight" || (is_named && !is_loaded)));
        let (Some(module), &[rows @ (1..), cols @ (1..)], true) =
            (module, entry.shape().extents(), entry.dtype().is_some_and(is_weight_float))
        else {
            return Err(Reason::NotLinear);
        };
        let is_partial = match layout.cover {
            Cover::Group(len) => cols % len != 0,
            // transformers works the side out from the shapes.
            Cover::Square(side) => *is_loaded && (rows % side != 0 || cols % side != 0),
            Cover::Tensor | Cover::Row => false,
        };
        let reason = (self.selection.names(&self.selection.keep, entry).then_some(Reason::Kept))
            .or((!is_named && !self.selection.cast.is_empty()).then_some(Reason::Unnamed))
            .or_else(|| {
                layers::reason_to_leave(module, model_type.as_deref())
                    .filter(|_| *is_loaded || !is_named)
            })
            .or((*is_loaded && !layers::is_in_a_layer(module)).then_some(Reason::OutsideLayers))
            .or((*is_loaded
                && layers::is_expert(module)
                && !layers::loads_experts(layout.scheme).0)
                .then_some(Reason::Experts))
            .or(is_partial.then_some(Reason::PartialBlock));
        reason.map_or(Ok([rows, cols]), Err)
    }
}

/// What follows the weight's name, the dtype and the extents of each tensor that it becomes.
fn outputs(layout: &Layout, encoding: &Encoding) -> Vec<(&'static str, DType, Vec<usize>)> {
    let [rows, cols] = encoding.shape;
    let packed = (layout.stored.bits() / layout.codes.bits()) as usize;
    let scale =
        Some(encoding.recipe.scale_dtype()).filter(|&it| it != DType::F8E8M0).unwrap_or(DType::U8);
    let grid = if layout.cover == Cover::Tensor { vec![1] } else { encoding.grid().to_vec() };
    let mut outputs = vec![
        (if packed > 1 { "_packed" } else { "" }, layout.stored, vec![rows, cols / packed]),
        (if layout.scheme == Scheme::Fp8Block { "_scale_inv" } else { "_scale" }, scale, grid),
    ];
    match layout.scheme {
        Scheme::Int4Group => outputs.push(("_shape", DType::I64, vec![2])),
        Scheme::Nvfp4 => outputs.push(("_global_scale", DType::F32, vec![1])),
        _ => {}
    }
    outputs
}
