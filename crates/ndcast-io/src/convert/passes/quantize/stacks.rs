//! Taking stacks of experts apart, into the matrices that loaders want quantised one by one.

use std::collections::HashMap;

use ndcast_model::scheme::Stack;
use ndcast_shape::Shape;

use crate::convert::weight::{Storage, Weight};
use crate::error::Result;

/// How each weight is a stack, if it is one.
pub(super) fn among<'w>(weights: &'w [Weight<'_>]) -> Vec<Option<Stack<'w>>> {
    let shapes: HashMap<_, _> = weights
        .iter()
        .filter(|it| it.shape().rank() == 3)
        .map(|it| (it.name(), it.shape().extents()))
        .collect();
    weights.iter().map(|it| Stack::of(it.name(), |name| shapes.get(name).copied())).collect()
}

/// Puts each expert's matrices in place of the stacks that are `chosen`.
pub(super) fn split<'a>(
    weights: &mut Vec<Weight<'a>>,
    chosen: impl Fn(&Weight<'a>) -> bool,
) -> Result<()> {
    let pieces = |(weight, stack): (&Weight<'a>, Option<Stack<'_>>)| {
        stack.filter(|_| chosen(weight)).map(|it| matrices(weight, it)).transpose()
    };
    let pieces = weights.iter().zip(among(weights)).map(pieces).collect::<Result<Vec<_>>>()?;
    if pieces.iter().any(Option::is_some) {
        *weights = weights
            .drain(..)
            .zip(pieces)
            .flat_map(|(weight, pieces)| pieces.unwrap_or_else(|| vec![weight]))
            .collect();
    }
    Ok(())
}

fn matrices<'a>(weight: &Weight<'a>, stack: Stack<'_>) -> Result<Vec<Weight<'a>>> {
    let values = if stack.is_by_input { weight.values.transpose()? } else { weight.values.clone() };
    let [count, outputs, cols] = [0, 1, 2].map(|axis| values.shape().extents()[axis]);
    let (rows, mut matrices) = (outputs / stack.matrices.len(), Vec::new());
    for expert in 0..count {
        for (at, matrix) in stack.matrices.iter().enumerate() {
            let own = values.view(&|layout| {
                layout.narrow(0, expert..expert + 1)?.narrow(1, at * rows..(at + 1) * rows)
            })?;
            let (own, dtype) = (
                own.reinterpret(own.dtype(), Shape::new([rows, cols])?)?,
                weight.dense_dtype().unwrap_or(own.dtype()),
            );
            matrices.push(Weight {
                name: Some(stack.name_of(expert, matrix).into()),
                input_len: weight.input_len / (count * stack.matrices.len()) as u64,
                ..Weight::with(weight.source.clone(), own, Storage::Dense(dtype))
            });
        }
    }
    Ok(matrices)
}
