//! What is worth telling about the input, and about the plan as a whole.

use ndcast_dtype::{DType, Kind};

use super::job::Job;
use crate::convert::options::ConvertOptions;
use crate::convert::weight::Weight;
use crate::error::{Error, Result};
use crate::warning::{Remarks, Warning, WarningKind};

pub(crate) fn input(job: &Job<'_, '_>, remarks: &mut Remarks) {
    let checkpoint = job.checkpoint;
    remarks.warnings.extend_from_slice(checkpoint.warnings());
    remarks.notes.extend(job.selector.network.note(checkpoint));
    if job.writes_blocks() || checkpoint.is_foreign() {
        return;
    }
    if let Some(first) = checkpoint.files().summed_up_keys().first() {
        remarks.note(
            WarningKind::Metadata,
            format_args!(
                "of each long array in the metadata, such as {first:?}, only the length is kept"
            ),
        );
    }
    if checkpoint.is_gguf()
        && checkpoint.entries().iter().any(|entry| entry.key().starts_with("blk."))
    {
        remarks.note(
            WarningKind::Names,
            "the tensors keep llama.cpp's names and order of rows, which are not transformers'",
        );
    }
}

/// Tells of the tensors that have no place in another format's model.
#[cfg(feature = "gguf")]
pub(crate) fn unused(tensors: &[crate::checkpoint::Handle<'_>], remarks: &mut Remarks) {
    if let Some(first) = tensors.first().map(|it| it.key()) {
        let message = format!(
            "{} tensors that the text model does not use are left out, such as {first:?}",
            tensors.len()
        );
        remarks.notes.push(Warning::new(WarningKind::LeftOut, message).about(first));
    }
}

pub(crate) fn output(
    options: &ConvertOptions,
    weights: &[Weight<'_>],
    remarks: &mut Remarks,
) -> Result<()> {
    if options.quantize.is_some() && weights.iter().all(|weight| weight.scaled().is_none()) {
        let why: String = remarks.notes.iter().map(|note| format!("; {note}")).collect();
        return Err(Error::scale(format_args!("there is no weight to quantise{why}")));
    }

    let is_unscaled = |weight: &&Weight<'_>| {
        let (to, is_float) = (weight.values.dtype(), |dtype: DType| dtype.kind() == Kind::Float);
        weight.is_cast()
            && to.bits() <= 8
            && to != DType::Bool
            && (is_float(to) || weight.source.dtype().is_some_and(is_float))
    };
    if let Some(weight) = weights.iter().find(is_unscaled) {
        let to = weight.values.dtype();
        let (least, greatest) = (to.min_positive(), to.max());
        let message = format!(
            "no scale is applied in the cast to {to}, which holds magnitudes from {least:?} to {greatest:?}"
        );
        remarks
            .warnings
            .push(Warning::new(WarningKind::Unscaled, message).about(weight.source.key()));
    }

    let is_affected = |weight: &Weight<'_>| {
        weight.is_cast() || weight.keeps_full_precision || weight.source.dtype() == options.to
    };
    if let Some(to) = options.to.filter(|_| !weights.iter().any(is_affected)) {
        remarks.warn(
            WarningKind::NoEffect,
            format_args!("no tensor is cast to {to}: only floats are, unless others are named"),
        );
    }
    Ok(())
}
