//! What is refused once the weights have been chosen, and what is told.

use std::collections::{BTreeMap, HashMap};

use ndcast_model::quantized::parts_of;
use ndcast_model::scheme::Reason;
use ndcast_model::{Role, Trait, has_trait};

use super::request::Request;
use crate::convert::passes::job::Job;
use crate::convert::weight::Weight;
use crate::error::{Error, Result};
use crate::warning::{Remarks, WarningKind, listed};

/// Refuses a tensor that has the name of part of a quantised weight, or would be read as part of one.
pub(super) fn check_no_false_parts(weights: &[Weight<'_>]) -> Result<()> {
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

/// Whether transformers would misread the experts, and so must be made to fail.
pub(super) fn is_for_vllm_only(
    request: &Request<'_>,
    weights: &[Weight<'_>],
    remarks: &mut Remarks,
) -> Result<bool> {
    let (Some(model_type), quantization) = (request.loaded_type(), request.quantization) else {
        return Ok(false);
    };
    let is_misread = |it: &&Weight<'_>| {
        it.shape().rank() == 2
            && Role::of(it.module()) == Role::Expert
            && !quantization.reads_experts(model_type, it.scaled().is_some())
    };
    let (Some(expert), scheme) = (weights.iter().find(is_misread), quantization.scheme()) else {
        return Ok(false);
    };
    if !quantization.is_compressed_tensors() {
        return Err(Error::scale(format_args!(
            "transformers would misread this model's experts in {scheme}; fp8-channel can hold them"
        ))
        .in_tensor(expert.source.key()));
    }
    let others =
        if has_trait(model_type, Trait::ReadsOnlyStacks) { "any scheme" } else { scheme.name() };
    remarks.warn(WarningKind::Compatibility, format_args!("the result is for vLLM: transformers cannot read this model's experts under {others}, and will refuse it"));
    Ok(true)
}

/// Says what is left as it is, or refuses if that is most of the weights.
pub(super) fn tell_of_left(
    job: &Job<'_, '_>,
    request: &Request<'_>,
    weights: &[Weight<'_>],
    left: &[(Reason, &Weight<'_>)],
    remarks: &mut Remarks,
) -> Result<()> {
    let size = |weight: &Weight<'_>| weight.shape().element_count() as f64;
    let quantized: f64 = weights.iter().filter(|it| it.scaled().is_some()).map(size).sum();
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    left.iter().for_each(|&(reason, weight)| {
        by_reason.entry(reason).or_default().push(weight.source.key());
    });
    by_reason.remove(&Reason::Unnamed);
    by_reason.values_mut().for_each(Vec::dedup);
    let why = Vec::from_iter(
        by_reason.iter().map(|(reason, keys)| format!("{} ({reason})", listed(keys, 2))),
    );
    if quantized == 0.0 && job.in_model.is_none_or(|place| place.is_only) {
        let why: String = why.iter().map(|why| format!("; left: {why}")).collect();
        return Err(Error::scale(format_args!("there is no weight to quantise{why}")));
    }

    let is_unasked = |reason| {
        matches!(reason, Reason::PartialBlock | Reason::Stack)
            || (reason == Reason::Fused && job.options.keep.is_empty())
    };
    let unasked = left.iter().filter(|it| is_unasked(it.0));
    let lost: f64 = unasked.clone().map(|it| size(it.1)).sum();
    if let Some((reason, weight)) =
        unasked.min_by_key(|it| it.0 == Reason::Fused).filter(|_| lost > quantized)
    {
        let has_own_layout = *reason == Reason::Stack
            && request.model_type().is_some_and(|it| has_trait(it, Trait::Mxfp4Stacks));
        let (share, way_on) = (
            100.0 * lost / (lost + quantized),
            if has_own_layout { "; mxfp4 is this model's own scheme" } else { "" },
        );
        return Err(Error::scale(format_args!(
            "{share:.0}% of the weights would be left, like this one, which is {reason}{way_on}"
        ))
        .in_tensor(weight.source.key()));
    }
    if !why.is_empty() {
        remarks.note(WarningKind::Unchanged, format_args!("not quantised: {}", why.join("; ")));
    }
    Ok(())
}
