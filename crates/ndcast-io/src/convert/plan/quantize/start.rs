//! Whether the options make sense, and whether a checkpoint can be quantised so that it loads.

use ndcast_dtype::DType;

use super::super::Input;
use super::super::planner::Planner;
use super::layouts::{Cover, Layout, USUAL_GROUP};
use super::{Quantizer, layers};
use crate::checkpoint::{CONFIG_NAME, Checkpoint};
use crate::convert::options::ConvertOptions;
use crate::convert::scheme::Scheme;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::WeightsName;
use crate::index::quantized::Evidence;

pub(in crate::convert::plan) fn check_options(options: &ConvertOptions) -> Result<()> {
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
    pub(in crate::convert::plan) fn quantizer(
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
        self.note(format_args!("it is not quantised: {fault}"));
        Ok(None)
    }

    /// Whether transformers runs the scheme only in a model of `bf16`.
    pub(in crate::convert::plan) fn needs_bf16(&self) -> bool {
        self.options.quantize.is_some_and(|scheme| Layout::new(scheme, USUAL_GROUP).needs_bf16())
    }
}
