//! The pass that picks the weights to quantise, and describes them for a config.

use std::collections::{BTreeMap, HashMap};

use ndcast_dtype::DType;
use ndcast_model::quantized::parts_of;
use ndcast_model::scheme::{Quantization, Reason, reason_to_leave};
use ndcast_model::{Role, WeightsName, fused_set};
use serde_json::Value;

use super::job::{InModel, Job};
use super::select::is_weight_float;
use crate::config::CONFIG_NAME;
use crate::convert::options::ConvertOptions;
use crate::convert::weight::{Scaled, Storage, Weight};
use crate::error::{Error, Result};
use crate::warning::{Remarks, WarningKind, listed};

/// What is asked for, and of what model.
struct Request<'r> {
    quantization: Quantization,
    model_type: Option<&'r str>,
    /// Whether the result is a folder that transformers may load.
    is_loaded: bool,
}

/// The quantisation that the options ask for, if they ask for one that makes sense.
pub(crate) fn requested(options: &ConvertOptions) -> Result<Option<Quantization>> {
    let fault = match (options.quantize, options.to) {
        (None, _) if options.group_size.is_none() => return Ok(None),
        (None, _) => "only int4-group and fp8-block take a group size",
        _ if options.rules.exact => "quantising changes values, so it cannot be exact",
        (Some(scheme), None | Some(DType::F16 | DType::BF16 | DType::F32)) => {
            return Ok(Some(Quantization::new(scheme, options.group_size)?));
        }
        _ => "the rest of a quantised model must be f16, bf16 or f32",
    };
    Err(Error::options(fault))
}

/// Gives the `quantization_config`, if any weight is quantised.
pub(crate) fn apply(
    job: &Job<'_, '_>,
    weights: &mut [Weight<'_>],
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
    let model_type = config["model_type"].as_str();
    let request = Request {
        quantization,
        model_type,
        is_loaded: job.in_model.is_some() && model_type.is_some(),
    };

    let mut left = Vec::new();
    for (position, weight) in weights.iter_mut().enumerate() {
        let reason = quantize(job, &request, weight)
            .map_err(|error| error.in_tensor(weight.source.key()))?;
        left.extend(reason.map(|reason| (reason, position)));
    }
    share_global_scales(weights);
    check_no_false_parts(weights)?;
    let left: Vec<_> =
        left.into_iter().map(|(reason, position)| (reason, &weights[position])).collect();
    let quantized: Vec<_> =
        weights.iter().filter(|weight| weight.scaled().is_some()).map(module).collect();
    check_experts(&request, &quantized, &left)?;
    tell_of_left(job, quantized.len(), &left, remarks)?;

    let mut left: Vec<_> = left.iter().map(|(_, weight)| module(weight)).collect();
    // A tied head has no tensor of its own.
    if !left.contains(&"lm_head") && !quantized.contains(&"lm_head") {
        left.push("lm_head");
    }
    Ok((!quantized.is_empty()).then(|| quantization.config(&quantized, &left)))
}

fn module<'w>(weight: &'w Weight<'_>) -> &'w str {
    weight.name().strip_suffix(".weight").unwrap_or(weight.name())
}

/// Why no loader would decode one of a model's checkpoints once it is quantised, if none would.
fn why_not_loaded(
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

/// Quantises a weight, or else gives the reason to leave it if it is a matrix of floats.
fn quantize(
    job: &Job<'_, '_>,
    request: &Request<'_>,
    weight: &mut Weight<'_>,
) -> Result<Option<Reason>> {
    // A glob such as `*.mlp.*` also matches biases.
    if weight.values.shape().rank() < 2 || !weight.source.dtype().is_some_and(is_weight_float) {
        return Ok(None);
    }
    let is_named = job.selector.casts(&weight.source) && !job.selector.keeps(&weight.source);
    let shape = match shape_to_quantize(job, request, weight, is_named) {
        Ok(shape) => shape,
        Err(reason) if is_named => {
            return Err(Error::scale(format_args!("cannot be quantised: it is {reason}")));
        }
        Err(reason) => return Ok(Some(reason)),
    };

    let as_loaded = |dtype: Option<DType>| {
        dtype.filter(|it| matches!(it, DType::F16 | DType::BF16)).unwrap_or(DType::F32)
    };
    let (quantization, dtype) = (request.quantization, as_loaded(weight.dense_dtype()));
    let source_dtype = if weight.is_decoded() { dtype } else { as_loaded(weight.source.dtype()) };
    let parts = quantization.parts(shape, quantization.recipe(dtype, None)?.scale_dtype());
    parts.iter().try_for_each(|part| job.check_dtype(part.dtype))?;
    weight.values = weight.values.cast(source_dtype, job.options.rules)?;
    weight.name.get_or_insert_with(|| weight.source.key().into());
    weight.storage =
        Storage::Scaled(Box::new(Scaled { quantization, dtype, parts, peers: vec![0] }));
    Ok(None)
}

/// The rows and columns of a weight that is to be quantised, or the reason to leave it.
fn shape_to_quantize(
    job: &Job<'_, '_>,
    request: &Request<'_>,
    weight: &Weight<'_>,
    is_named: bool,
) -> Result<[usize; 2], Reason> {
    let &Request { quantization, model_type, is_loaded } = request;
    // Outside a model, whatever is named is taken for a linear layer.
    let (key, is_forced) =
        (job.selector.network.own_name(weight.source.key()), is_named && !is_loaded);
    let module = key.strip_suffix(".weight").or((key == "weight" || is_forced).then_some(key));
    let (Some(module), &[rows @ (1..), cols @ (1..)]) = (module, weight.values.shape().extents())
    else {
        return Err(Reason::NotLinear);
    };
    let reason = (job.selector.keeps(&weight.source).then_some(Reason::Kept))
        .or((!is_named && !job.options.cast.is_empty()).then_some(Reason::Unnamed))
        .or_else(|| {
            reason_to_leave(module, model_type, quantization, is_loaded).filter(|_| !is_forced)
        })
        .or((!quantization.fits([rows, cols], is_loaded)).then_some(Reason::PartialBlock));
    reason.map_or(Ok([rows, cols]), Err)
}

fn share_global_scales(weights: &mut [Weight<'_>]) {
    let mut sets = HashMap::<_, Vec<isize>>::new();
    for (position, weight) in (0..).zip(&*weights) {
        let set = weight
            .scaled()
            .filter(|it| it.quantization.has_global_scale())
            .and_then(|_| fused_set(module(weight)));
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

/// Refuses a tensor that has the name of part of a quantised weight, or would be read as part of one.
fn check_no_false_parts(weights: &[Weight<'_>]) -> Result<()> {
    let refusal = |at: usize, fault| {
        Err(Error::scale(format_args!("cannot be quantised: {fault}"))
            .in_tensor(weights[at].source.key()))
    };
    let (items, mut written) = (
        Vec::from_iter(weights.iter().enumerate().flat_map(|(id, it)| it.items(id))),
        HashMap::new(),
    );
    for item in &items {
        let clash = written.insert(item.name(), item).map(|other| [other.id, item.id]);
        if let Some(at) = clash.into_iter().flatten().find(|&at| weights[at].scaled().is_some()) {
            return refusal(at, format!("{:?} exists already", item.name()));
        }
    }
    for (at, weight) in weights.iter().enumerate().filter(|(_, weight)| weight.scaled().is_some()) {
        let parts = parts_of(weight.name(), |name| written.get(name).map(|item| item.dtype));
        if let Some(name) = parts.iter().find(|name| written[name.as_str()].id != at) {
            return refusal(at, format!("{name:?} would be read as part of it"));
        }
    }
    Ok(())
}

/// transformers joins a layer's experts into one tensor, so they must all be stored alike.
fn check_experts(
    request: &Request<'_>,
    quantized: &[&str],
    left: &[(Reason, &Weight<'_>)],
) -> Result<()> {
    let is_expert = |module: &str| Role::of(module) == Role::Expert;
    let is_mixed = || quantized.iter().any(|module| is_expert(module));
    match left.iter().find(|(_, weight)| is_expert(module(weight))) {
        Some((reason, weight))
            if request.is_loaded && (is_mixed() || !request.quantization.loads_experts(false)) =>
        {
            let scheme = request.quantization.scheme();
            let message = format!(
                "it is {reason}, and transformers cannot load such a model in {scheme}; fp8-channel can quantise every expert"
            );
            Err(Error::scale(message).in_tensor(weight.source.key()))
        }
        _ => Ok(()),
    }
}

/// Says what is left as it is, or refuses if that is too much.
fn tell_of_left(
    job: &Job<'_, '_>,
    quantized: usize,
    left: &[(Reason, &Weight<'_>)],
    remarks: &mut Remarks,
) -> Result<()> {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    left.iter().for_each(|&(reason, weight)| {
        by_reason.entry(reason).or_default().push(weight.source.key());
    });
    by_reason.remove(&Reason::Unnamed);
    let why: Vec<_> =
        by_reason.iter().map(|(reason, keys)| format!("{} ({reason})", listed(keys, 2))).collect();
    if quantized == 0 && job.in_model.is_none_or(|place| place.is_only) {
        let why: String = why.iter().map(|why| format!("; left: {why}")).collect();
        return Err(Error::scale(format_args!("there is no weight to quantise{why}")));
    }
    if let Some(keys) = by_reason.get(&Reason::PartialBlock).filter(|keys| keys.len() > quantized) {
        let (count, total, reason) = (keys.len(), keys.len() + quantized, Reason::PartialBlock);
        return Err(Error::scale(format_args!(
            "{count} of the {total} weights would be left, as this is: {reason}"
        ))
        .in_tensor(keys[0]));
    }
    if !why.is_empty() {
        remarks.note(WarningKind::Unchanged, format_args!("not quantised: {}", why.join("; ")));
    }
    Ok(())
}
