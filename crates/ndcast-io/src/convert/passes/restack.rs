//! The pass that joins decoded experts into stacks, where transformers takes plain ones in no other form.

use std::collections::{BTreeMap, HashMap};

use ndcast_lazy::Expr;
use ndcast_model::scheme::place_in_stack;
use ndcast_model::{Trait, has_trait};
use ndcast_shape::Shape;

use super::job::Job;
use crate::config::CONFIG_NAME;
use crate::convert::weight::Weight;
use crate::error::{Error, ErrorKind, Result};

/// The matrices of one stack by their places in it, and how many of them make an expert.
type Matrices<'a> = (BTreeMap<usize, Weight<'a>>, usize);

pub(crate) fn apply(job: &Job<'_, '_>, weights: &mut Vec<Weight<'_>>) -> Result<()> {
    let options = job.options;
    let is_whole =
        job.in_model.is_some() && options.filter.is_empty() && options.renames.is_empty();
    if !is_whole || !job.decodes() || options.quantize.is_some() {
        return Ok(());
    }
    let config = job.checkpoint.json_beside(CONFIG_NAME)?;
    let has = |wanted| config["model_type"].as_str().is_some_and(|it| has_trait(it, wanted));
    if !has(Trait::ReadsOnlyStacks) && !has(Trait::LinearExperts) {
        return Ok(());
    }

    let (mut stacks, mut names) = (HashMap::<_, Matrices<'_>>::new(), Vec::new());
    for weight in std::mem::take(weights) {
        match place_in_stack(weight.name()).filter(|_| weight.shape().rank() == 2) {
            Some((name, place, per_expert)) => {
                names.extend((!stacks.contains_key(&name)).then(|| name.clone()));
                stacks.entry(name).or_insert((BTreeMap::new(), per_expert)).0.insert(place, weight);
            }
            None => weights.push(weight),
        }
    }
    for name in names {
        let matrices = stacks.remove(&name).expect("each name has a stack");
        let stack = join(&name, matrices, has(Trait::ExpertsByInput));
        weights.push(stack.map_err(|error| error.in_tensor(&name))?);
    }
    Ok(())
}

fn join<'a>(
    name: &str,
    (matrices, per_expert): Matrices<'a>,
    is_by_input: bool,
) -> Result<Weight<'a>> {
    let (count, matrices): (_, Vec<_>) = (matrices.len(), matrices.into_iter().collect());
    let first = &matrices[0].1;
    let fits = |(at, (place, it)): (usize, &(usize, Weight<'_>))| {
        at == *place && it.shape() == first.shape()
    };
    if !count.is_multiple_of(per_expert) || !matrices.iter().enumerate().all(fits) {
        return Err(Error::new(
            ErrorKind::Incomplete,
            "one of its experts is missing, or has another shape",
        ));
    }
    let &[rows, cols] = first.shape().extents() else { unreachable!("only matrices are joined") };
    let values = Expr::concat(matrices.iter().map(|(_, it)| it.values.clone()).collect())?;
    let values = values
        .reinterpret(values.dtype(), Shape::new([count / per_expert, rows * per_expert, cols])?)?;
    let input_len = matrices.iter().map(|(_, it)| it.input_len).sum();
    let (_, first) = matrices.into_iter().next().expect("a stack has a matrix");
    let values = if is_by_input { values.transpose()? } else { values };
    Ok(Weight { name: Some(name.into()), input_len, values, ..first })
}
