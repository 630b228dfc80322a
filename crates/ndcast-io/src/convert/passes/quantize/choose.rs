//! Which weights are quantised, in groups of what size, and why the others are left.

use std::collections::HashSet;

use ndcast_dtype::DType;
use ndcast_model::scheme::{Quantization, Reason, reason_to_leave};
use ndcast_model::{Architecture, fused_set};

use super::request::Request;
use super::stacks;
use crate::convert::passes::job::Job;
use crate::convert::passes::select::is_weight_float;
use crate::convert::weight::Weight;
use crate::error::{Error, Result};

/// A weight of floats that has two axes or more.
pub(super) struct Candidate {
    /// Among the weights.
    pub(super) position: usize,
    /// Its rows and columns, or the reason to leave it.
    pub(super) verdict: Result<[usize; 2], Reason>,
}

/// Gives the quantisation too, with the size that suits the weights.
pub(super) fn candidates(
    job: &Job<'_, '_>,
    request: &Request<'_>,
    weights: &[Weight<'_>],
) -> Result<(Quantization, Vec<Candidate>)> {
    let (architecture, stacks) = (Architecture::of(request.config), stacks::among(weights));
    let is_named = |weight: &Weight<'_>| {
        job.selector.casts(&weight.source) && !job.selector.keeps(&weight.source)
    };
    // A glob such as `*.mlp.*` also matches biases.
    let is_matrix = |(_, it): &(usize, &Weight<'_>)| {
        it.shape().rank() >= 2 && it.source.dtype().is_some_and(is_weight_float)
    };
    let candidate = |(position, weight): (usize, &Weight<'_>)| {
        let verdict = match (stacks[position], weight.shape().extents()) {
            _ if job.selector.keeps(&weight.source) => Err(Reason::Kept),
            _ if !is_named(weight) && !job.options.cast.is_empty() => Err(Reason::Unnamed),
            (Some(stack), &[count, cols, rows])
                if request.quantization.is_for_stacks() && stack.is_by_input =>
            {
                Ok([count * rows, cols])
            }
            (None, _) if request.quantization.is_for_stacks() => Err(Reason::NoStack),
            (_, [_, _, _]) if ["expert", "moe"].iter().any(|it| weight.name().contains(it)) => {
                Err(Reason::Stack)
            }
            _ if request.is_loaded && architecture.keeps_in_f32(weight.name(), DType::F16) => {
                Err(Reason::FullPrecision)
            }
            _ => as_linear(job, request, weight, is_named(weight)),
        };
        Candidate { position, verdict }
    };
    let mut candidates =
        Vec::from_iter(weights.iter().enumerate().filter(is_matrix).map(candidate));

    let shapes = Vec::from_iter(candidates.iter().filter_map(|it| it.verdict.ok()));
    let quantization = match job.options.group_size {
        Some(_) => request.quantization,
        None => request.quantization.sized_for(&shapes, request.is_loaded),
    };
    for candidate in candidates
        .iter_mut()
        .filter(|it| it.verdict.is_ok_and(|shape| !quantization.fits(shape, request.is_loaded)))
    {
        candidate.verdict = Err(Reason::PartialBlock);
    }
    if request.is_loaded {
        leave_whole_sets(&mut candidates, weights);
    }
    match candidates
        .iter()
        .find_map(|it| Some((it.verdict.err()?, &weights[it.position])).filter(|it| is_named(it.1)))
    {
        Some((reason, weight)) => {
            Err(Error::scale(format_args!("cannot be quantised: it is {reason}"))
                .in_tensor(weight.source.key()))
        }
        None => Ok((quantization, candidates)),
    }
}

fn as_linear(
    job: &Job<'_, '_>,
    request: &Request<'_>,
    weight: &Weight<'_>,
    is_named: bool,
) -> Result<[usize; 2], Reason> {
    // Outside a model, whatever is named is taken for a linear layer.
    let is_forced = is_named && !request.is_loaded;
    let name = if request.is_loaded {
        weight.name()
    } else {
        job.selector.network.own_name(weight.source.key())
    };
    let module = name.strip_suffix(".weight").or((name == "weight" || is_forced).then_some(name));
    let (Some(module), &[rows @ (1..), cols @ (1..)]) = (module, weight.shape().extents()) else {
        return Err(Reason::NotLinear);
    };
    reason_to_leave(module, request.model_type(), request.is_loaded)
        .filter(|_| !is_forced)
        .map_or(Ok([rows, cols]), Err)
}

/// What a server joins into one tensor must be stored in one way.
fn leave_whole_sets(candidates: &mut [Candidate], weights: &[Weight<'_>]) {
    let set_of = |candidate: &Candidate| {
        let module = weights[candidate.position].module();
        ndcast_model::experts_of(module).map(|experts| (experts, usize::MAX)).or(fused_set(module))
    };
    let is_left =
        |candidate: &&Candidate| candidate.verdict.is_err_and(|reason| reason != Reason::NoStack);
    let left: HashSet<_> = candidates.iter().filter(is_left).filter_map(set_of).collect();
    for candidate in candidates
        .iter_mut()
        .filter(|it| it.verdict.is_ok() && set_of(it).is_some_and(|set| left.contains(&set)))
    {
        candidate.verdict = Err(Reason::Fused);
    }
}
