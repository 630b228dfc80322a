//! Giving each quantised weight its part of an importance matrix.

use std::path::Path;

use ndcast_model::gguf::Transformer;
use serde_json::Value;

use crate::convert::imatrix::{Guide, Imatrix, check_coverage};
use crate::convert::weight::{Storage, Weight};
use crate::error::{Error, Result};
use crate::warning::Remarks;

/// `config` is the model's, or null. A matrix that bears on none of the weights is refused.
pub(super) fn apply(
    path: &Path,
    config: &Value,
    weights: &mut [Weight<'_>],
    remarks: &mut Remarks,
) -> Result<()> {
    if weights.iter().all(|it| it.scaled().is_none()) {
        return Ok(());
    }
    let refusal = |fault: &dyn std::fmt::Display| {
        Error::options(format_args!("an importance matrix goes by llama.cpp's names, and {fault}"))
    };
    if config.is_null() {
        return Err(refusal(&"there is no config.json beside these tensors to find them by"));
    }
    let model = Transformer::from_config(config).map_err(|error| refusal(&error))?;
    let imatrix = Imatrix::open(path)?;
    for weight in weights.iter_mut().filter(|it| it.scaled().is_some()) {
        let guide = find(&imatrix, &model, weight)?;
        if let Storage::Scaled(scaled) = &mut weight.storage {
            scaled.guide = guide;
        }
    }
    let is_guided = |weight: &Weight<'_>| weight.scaled().map(|it| it.guide.is_some());
    let guides_any = weights.iter().any(|it| is_guided(it) == Some(true));
    let unguided = weights.iter().filter(|it| is_guided(it) == Some(false)).map(Weight::name);
    remarks.notes.extend(check_coverage(guides_any, &Vec::from_iter(unguided))?);
    Ok(())
}

fn find(imatrix: &Imatrix, model: &Transformer, weight: &Weight<'_>) -> Result<Option<Guide>> {
    if weight.is_transposed {
        let fault = "it is transposed, so its columns are not those of the importance matrix";
        return Err(Error::options(fault).in_tensor(weight.source.key()));
    }
    // A matrix goes by its name in the input, unless it was cut out of a stack.
    let name = if weight.source.shape().rank() == 2 { weight.source.key() } else { weight.name() };
    match (model.columns(name)?, weight.shape().extents()) {
        (Some(columns), &[_, count]) => imatrix.guide(columns, count),
        _ => Ok(None),
    }
}
