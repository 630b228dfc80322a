//! What is asked for, and whether the model can be given it.

use ndcast_dtype::DType;
use ndcast_model::WeightsName;
use ndcast_model::scheme::Quantization;
use serde_json::Value;

use crate::convert::options::ConvertOptions;
use crate::convert::passes::job::{InModel, Job};
use crate::error::{Error, Result};

pub(super) struct Request<'r> {
    pub(super) quantization: Quantization,
    /// The model's, or null.
    pub(super) config: &'r Value,
    /// Whether the result is a folder that transformers or a server may load.
    pub(super) is_loaded: bool,
}

impl<'r> Request<'r> {
    pub(super) fn new(job: &Job<'_, '_>, quantization: Quantization, config: &'r Value) -> Self {
        let model_type = config["model_type"].as_str().filter(|_| job.in_model.is_some());
        Self {
            quantization: model_type.map_or(quantization, |it| quantization.for_model(it)),
            config,
            is_loaded: model_type.is_some(),
        }
    }

    /// The model's type, if the result is loaded as one.
    pub(super) fn loaded_type(&self) -> Option<&'r str> {
        self.model_type().filter(|_| self.is_loaded)
    }

    pub(super) fn model_type(&self) -> Option<&'r str> {
        self.config["model_type"].as_str()
    }
}

/// The quantisation that the options ask for, if they ask for one that makes sense.
pub(crate) fn requested(options: &ConvertOptions) -> Result<Option<Quantization>> {
    let fault = match (options.quantize, options.to) {
        (None, _) if options.imatrix.is_some() && options.mix.is_none() => {
            "nothing is quantised, so an importance matrix has nothing to guide"
        }
        (None, _) if options.group_size.is_none() => return Ok(None),
        (None, _) => "only the int4 schemes and fp8-block take a group size",
        _ if options.rules.exact => "quantising changes values, so it cannot be exact",
        _ if options.imatrix.is_some() && options.plain_scales => {
            "an importance matrix guides a search, and plain scales are not searched for"
        }
        (Some(scheme), None | Some(DType::F16 | DType::BF16 | DType::F32)) => {
            let quantization = Quantization::new(scheme, options.group_size)?;
            if options.imatrix.is_some() && !quantization.has_search() {
                return Err(Error::options(format_args!(
                    "{scheme} has no search for an importance matrix to guide; the int4 schemes and nvfp4 have"
                )));
            }
            return Ok(Some(quantization));
        }
        _ => "the rest of a quantised model must be f16, bf16 or f32",
    };
    Err(Error::options(fault))
}

/// Why no loader would decode one of a model's checkpoints once it is quantised, if none would.
pub(super) fn why_not_loaded(
    job: &Job<'_, '_>,
    place: InModel<'_>,
    config: &Value,
    quantization: Quantization,
) -> Result<Option<String>> {
    let (options, own, scheme) = (job.options, job.checkpoint.file_name(), quantization.scheme());
    let stem = WeightsName::parse(&own).map(|name| name.as_safetensors().stem);
    let is_another_librarys =
        ["architectures", "_class_name"].iter().any(|key| !config[key].is_null());
    Ok(Some(match config["model_type"].as_str() {
        _ if stem == Some("adapter_model") || !(stem == Some("model") || place.is_only) => {
            "no loader decodes a quantised file of this name".to_owned()
        }
        Some(kind) if !quantization.is_decoded_in(kind) => format!(
            "transformers is not known to decode {scheme} layers in a {kind:?} model, \
             and it may load them without their scales"
        ),
        None if is_another_librarys || !place.is_only => {
            "it is not a transformers model".to_owned()
        }
        _ if !options.renames.is_empty() || !options.prefixes.is_empty() => {
            return Err(Error::options(
                "a model cannot be renamed and quantised at once; rename it first",
            ));
        }
        Some(_) if quantization.needs_bf16() && options.to.is_some_and(|to| to != DType::BF16) => {
            return Err(Error::options(format_args!(
                "transformers runs {scheme} only in a model of bf16"
            )));
        }
        _ => return Ok(None),
    }))
}
