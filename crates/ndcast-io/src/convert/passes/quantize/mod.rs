//! The pass that picks the weights to quantise, and describes them for a config.

mod checks;
mod choose;
mod guides;
mod request;
mod stacks;

use std::collections::{HashMap, HashSet};

use ndcast_dtype::DType;
use ndcast_model::scheme::{Modules, Quantization};
use ndcast_model::{Trait, fused_set, has_trait};
use serde_json::Value;

pub(crate) use self::request::requested;
use self::request::{Request, why_not_loaded};
use super::job::Job;
use crate::config::CONFIG_NAME;
use crate::convert::weight::{Scaled, Storage, Weight};
use crate::error::{Error, Result};
use crate::warning::{Remarks, WarningKind};

/// Gives the `quantization_config`, if any weight is quantised.
pub(crate) fn apply(
    job: &Job<'_, '_>,
    weights: &mut Vec<Weight<'_>>,
    remarks: &mut Remarks,
) -> Result<Option<Value>> {
    let Some(quantization) = requested(job.options)? else { return Ok(None) };
    let config = job.checkpoint.json_beside(CONFIG_NAME);
    let config = if job.in_model.is_some() { config? } else { config.unwrap_or_default() };
    if let Some(place) = job.in_model
        && let Some(fault) = why_not_loaded(job, place, &config, quantization)?
    {
        if place.is_only {
            return Err(Error::scale(format_args!(
                "cannot be quantised as a model: {fault}; to quantise it anyway, write one safetensors file"
            )));
        }
        remarks.note(WarningKind::Unchanged, format_args!("it is not quantised: {fault}"));
        return Ok(None);
    }
    let request = &Request::new(job, quantization, &config);
    if let Some(model_type) = request.loaded_type().filter(|it| has_trait(it, Trait::SplitsStacks))
    {
        let is_needed =
            has_trait(model_type, Trait::LinearExperts) && quantization.is_compressed_tensors();
        let is_wanted = |it: &Weight<'_>| {
            !job.selector.keeps(&it.source)
                && (job.options.cast.is_empty() || job.selector.casts(&it.source))
        };
        stacks::split(weights, |it| is_needed || is_wanted(it))?;
    }

    let (quantization, candidates) = choose::candidates(job, request, weights)?;
    for (position, shape) in
        candidates.iter().filter_map(|it| Some((it.position, it.verdict.ok()?)))
    {
        let weight = &mut weights[position];
        quantize(job, quantization, weight, shape)
            .map_err(|error| error.in_tensor(weight.source.key()))?;
    }
    share_global_scales(weights);
    if let Some(path) = &job.options.imatrix {
        guides::apply(path, request.config, weights, remarks)?;
    }
    checks::check_no_false_parts(weights)?;
    let left = Vec::from_iter(
        candidates.iter().filter_map(|it| Some((it.verdict.err()?, &weights[it.position]))),
    );
    checks::tell_of_left(job, request, weights, &left, remarks)?;
    if quantization != request.quantization {
        let side = quantization.block([0, 0])[1];
        remarks.note(
            WarningKind::Unchanged,
            format_args!(
                "the group size is {side}, since the usual one does not divide these weights"
            ),
        );
    }

    if request.loaded_type().is_some_and(|it| quantization.fails_in_vllm(it)) {
        let message = format!(
            "the result is for transformers: vLLM cannot load this type of model in {}, though it takes fp8-channel",
            quantization.scheme()
        );
        remarks.warn(WarningKind::Compatibility, message);
    }

    let modules = Modules {
        model_type: request.model_type(),
        quantized: weights.iter().filter(|it| it.scaled().is_some()).map(Weight::module).collect(),
        left: left.iter().map(|(_, weight)| weight.module()).chain(tied_heads(weights)).collect(),
        is_for_vllm_only: checks::is_for_vllm_only(request, weights, remarks)?,
        // sentence-transformers calls the model in a way that skips the hook that would decode it.
        decodes_on_load: request.is_loaded
            && job.checkpoint.path().is_some_and(|it| it.with_file_name("modules.json").is_file()),
    };
    Ok((!modules.quantized.is_empty()).then(|| quantization.config(&modules)))
}

/// The modules outside the layers that have a bias and no weight of their own.
fn tied_heads<'w>(weights: &'w [Weight<'_>]) -> impl Iterator<Item = &'w str> {
    let has_weight: HashSet<_> = weights.iter().map(Weight::module).collect();
    let biased = weights.iter().filter_map(|it| it.name().strip_suffix(".bias"));
    biased.filter(move |it| !has_weight.contains(it) && !it.contains(|c: char| c.is_ascii_digit()))
}

/// A stack is quantised as one matrix of this `shape`, which has the rows of all its experts.
fn quantize(
    job: &Job<'_, '_>,
    quantization: Quantization,
    weight: &mut Weight<'_>,
    shape: [usize; 2],
) -> Result<()> {
    let as_loaded = |dtype: Option<DType>| {
        dtype.filter(|it| matches!(it, DType::F16 | DType::BF16)).unwrap_or(DType::F32)
    };
    let dtype = as_loaded(weight.dense_dtype());
    let source_dtype = if weight.is_decoded() { dtype } else { as_loaded(weight.source.dtype()) };
    let parts = quantization.parts(
        shape,
        weight.shape().extents()[0],
        quantization.recipe(dtype, None)?.scale_dtype(),
    );
    parts.iter().try_for_each(|part| job.check_dtype(part.dtype))?;
    if quantization.is_for_stacks() {
        weight.values = weight.values.transpose()?;
    }
    weight.values = weight.values.cast(source_dtype, job.options.rules)?;
    weight.name.get_or_insert_with(|| weight.source.key().into());
    weight.storage = Storage::Scaled(Box::new(Scaled {
        quantization,
        dtype,
        parts,
        peers: vec![0],
        guide: None,
    }));
    Ok(())
}

fn share_global_scales(weights: &mut [Weight<'_>]) {
    let mut sets = HashMap::<_, Vec<isize>>::new();
    for (position, weight) in (0..).zip(&*weights) {
        let set = weight
            .scaled()
            .filter(|it| it.quantization.has_global_scale())
            .and_then(|_| fused_set(weight.module()));
        set.into_iter().for_each(|set| sets.entry(set).or_default().push(position));
    }
    for set in Vec::from_iter(sets.into_values()) {
        for &position in &set {
            if let Storage::Scaled(scaled) = &mut weights[position.cast_unsigned()].storage {
                scaled.peers = set.iter().map(|peer| peer - position).collect();
            }
        }
    }
}
