//! Planning which weights are quantised, and the tensors that each becomes.

mod layers;
mod layouts;

use std::collections::{BTreeMap, HashMap};

use ndcast_dtype::DType;
use ndcast_shape::Shape;

use self::layers::Reason;
use self::layouts::{Cover, Layout, USUAL_GROUP};
use super::Input;
use super::planner::Planner;
use super::select::is_weight_float;
use super::step::{Encode, Operation, Step};
use crate::blocks::Cast;
use crate::blocks::scaled::Encoding;
use crate::checkpoint::{CONFIG_NAME, Checkpoint};
use crate::convert::options::ConvertOptions;
use crate::convert::scheme::Scheme;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::{Item, WeightsName};
use crate::index::Entry;
use crate::index::quantized::Evidence;
use crate::warning::listed;

/// Servers join these projections into one matrix, so they share NVFP4's global scale.
const FUSED: [&[&str]; 4] = [
    &["q_proj", "k_proj", "v_proj"],
    &["gate_proj", "up_proj"],
    &["w1", "w3"],
    &["q_a_proj", "kv_a_proj_with_mqa"],
];

/// The state of quantising one checkpoint.
pub(super) struct Quantizer<'a> {
    layout: Layout,
    model_type: Option<String>,
    /// Whether the result is a folder that transformers may load.
    is_loaded: bool,
    left: Vec<(Reason, &'a str)>,
}

pub(super) fn check_options(options: &ConvertOptions) -> Result<()> {
    let fault = match (options.quantize, options.group_size) {
        (Some(_), _) if options.rules.exact => "quantising changes values, so it cannot be exact",
        (Some(_), _)
            if options
                .to
                .is_some_and(|to| !matches!(to, DType::F16 | DType::BF16 | DType::F32)) =>
        {
            "the rest of a quantised model must be f16, bf16 or f32"
        }
        (Some(Scheme::Int4Group), Some(len)) if len == 0 || len % 8 != 0 || len > 1 << 16 => {
            "a group's size must be a multiple of 8, up to 65536"
        }
        (Some(Scheme::Fp8Block), Some(..16)) => "a block's side must be at least 16",
        (_, None) | (Some(Scheme::Int4Group | Scheme::Fp8Block), _) => return Ok(()),
        (Some(scheme), Some(len)) if Layout::new(scheme, 0).cover == Cover::Group(len) => {
            return Ok(());
        }
        _ => "only int4-group and fp8-block take a group size",
    };
    Err(Error::options(fault))
}

impl<'a> Planner<'a, '_> {
    /// A quantiser for the checkpoint, if its weights are to be quantised.
    pub(super) fn quantizer(
        &mut self,
        checkpoint: &Checkpoint<'_>,
    ) -> Result<Option<Quantizer<'a>>> {
        self.quantization = None;
        let Some(scheme) = self.options.quantize else { return Ok(None) };
        let config = checkpoint.json_beside(CONFIG_NAME);
        let mut quantizer = Quantizer {
            layout: Layout::new(scheme, self.options.group_size.unwrap_or(USUAL_GROUP)),
            model_type: config
                .as_ref()
                .ok()
                .and_then(|config| Some(config["model_type"].as_str()?.to_owned())),
            is_loaded: false,
            left: Vec::new(),
        };
        let Input::Model(model) = self.input else { return Ok(Some(quantizer)) };

        let (config, path) = (config?, checkpoint.path().unwrap_or(&model.folder));
        let own = path.file_name().unwrap_or_default().to_string_lossy();
        let stem = WeightsName::parse(&own).map(|name| name.as_safetensors().stem);
        let is_only = model.checkpoints.len() == 1;
        let is_another_librarys =
            ["architectures", "_class_name"].iter().any(|key| !config[key].is_null());
        quantizer.is_loaded = quantizer.model_type.is_some();
        let fault = match &quantizer.model_type {
            _ if stem == Some("adapter_model") || !(stem == Some("model") || is_only) => {
                "no loader decodes a quantised file of this name".to_owned()
            }
            Some(kind) if !layers::is_checked(kind, quantizer.layout.codes.bits() < 8) => format!(
                "transformers is not known to decode {scheme} layers in a {kind:?} model, \
                 and it may load them without their scales"
            ),
            None if is_another_librarys || !is_only => "it is not a transformers model".to_owned(),
            _ if !self.options.renames.is_empty() || !self.options.prefixes.is_empty() => {
                return Err(Error::options(
                    "a model cannot be renamed and quantised at once; rename it first",
                ));
            }
            Some(_)
                if quantizer.layout.needs_bf16()
                    && self.options.to.is_some_and(|to| to != DType::BF16) =>
            {
                return Err(Error::options(format_args!(
                    "transformers runs {scheme} only in a model of bf16"
                )));
            }
            _ => return Ok(Some(quantizer)),
        };
        if is_only {
            let message = format!(
                "cannot be quantised as a model: {fault}; a file as the output is not held to that"
            );
            return Err(Error::new(ErrorKind::Scale, message));
        }
        self.warn(format_args!("it is not quantised: {fault}"));
        Ok(None)
    }

    /// Adds the step that quantises an entry in a model of `dtype`, unless it is one to leave.
    pub(super) fn add_encode(
        &mut self,
        quantizer: &mut Quantizer<'a>,
        checkpoint: &'a Checkpoint<'a>,
        entry: &'a Entry,
        dtype: DType,
    ) -> Result<bool> {
        let is_named =
            self.selection.cast.matches_entry(entry) && !self.selection.keep.matches_entry(entry);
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
        if self.selection.transpose.matches_entry(entry) {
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
        self.steps.push(Step { checkpoint, inputs, operation, outputs: first..self.items.len() });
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
        let reason = (self.selection.keep.matches_entry(entry).then_some(Reason::Kept))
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

    /// Describes the weights that the steps from `first` on quantise, and says what was left.
    pub(super) fn finish_quantizing(
        &mut self,
        quantizer: Quantizer<'a>,
        first: usize,
    ) -> Result<()> {
        let module = |key: &'a str| key.strip_suffix(".weight").unwrap_or(key);
        let steps = self.steps.iter().enumerate().skip(first);
        let encoded = steps.filter(|(_, step)| matches!(step.operation, Operation::Encode(_)));
        let (positions, quantized): (Vec<_>, Vec<_>) =
            encoded.map(|(at, step)| (at, module(step.source().key()))).unzip();
        if quantizer.layout.scheme == Scheme::Nvfp4 {
            self.share_global_scales(&positions, &quantized);
        }

        let plain_expert = quantizer.left.iter().find(|(_, key)| layers::is_expert(key));
        let is_mixed = quantized.iter().any(|module| layers::is_expert(module));
        let scheme = quantizer.layout.scheme;
        if let Some((reason, key)) = plain_expert
            && quantizer.is_loaded
            && (is_mixed || !layers::loads_experts(scheme).1)
        {
            let message = format!(
                "it is {reason}, and transformers cannot load such a model in {scheme}; fp8-channel can quantise every expert"
            );
            return Err(Error::new(ErrorKind::Scale, message).in_tensor(key));
        }
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        quantizer
            .left
            .iter()
            .for_each(|&(reason, key)| by_reason.entry(reason).or_default().push(key));
        by_reason.remove(&Reason::Unnamed);
        let why: Vec<_> = by_reason
            .iter()
            .map(|(reason, keys)| format!("{} ({reason})", listed(keys, 2)))
            .collect();
        if quantized.is_empty() && self.input.checkpoints().len() == 1 {
            let why: String = why.iter().map(|why| format!("; left: {why}")).collect();
            return Err(Error::new(
                ErrorKind::Scale,
                format_args!("there is no weight to quantise{why}"),
            ));
        }
        if !why.is_empty() {
            self.warn(format_args!("not quantised: {}", why.join("; ")));
        }
        let mut left: Vec<_> = quantizer.left.iter().map(|&(_, key)| module(key)).collect();
        // A tied head has no tensor of its own.
        if !left.contains(&"lm_head") && !quantized.contains(&"lm_head") {
            left.push("lm_head");
        }
        self.quantization =
            (!quantized.is_empty()).then(|| quantizer.layout.config(&quantized, &left));
        Ok(())
    }

    /// Whether transformers runs the scheme only in a model of `bf16`.
    pub(super) fn needs_bf16(&self) -> bool {
        self.options.quantize.is_some_and(|scheme| Layout::new(scheme, USUAL_GROUP).needs_bf16())
    }

    fn share_global_scales(&mut self, positions: &[usize], modules: &[&str]) {
        let mut sets = HashMap::<_, Vec<usize>>::new();
        for (&position, module) in positions.iter().zip(modules) {
            let (parent, leaf) = module.rsplit_once('.').unwrap_or(("", module));
            if let Some(set) = FUSED.iter().position(|set| set.contains(&leaf)) {
                sets.entry((parent, set)).or_default().push(position);
            }
        }
        for peers in sets.into_values() {
            for &position in &peers {
                if let Operation::Encode(encode) = &mut self.steps[position].operation {
                    encode.peers.clone_from(&peers);
                }
            }
        }
    }

    pub(super) fn check_quantized(&self) -> Result<()> {
        let is_encode = |step: &Step<'_>| matches!(step.operation, Operation::Encode(_));
        if self.options.quantize.is_some() && !self.steps.iter().any(is_encode) {
            let why: String = self.warnings.iter().map(|warning| format!("; {warning}")).collect();
            return Err(Error::new(
                ErrorKind::Scale,
                format_args!("there is no weight to quantise{why}"),
            ));
        }
        Ok(())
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
