//! The pass that gives each tensor of a GGUF file its dtype, or its type of block.

use ndcast_dtype::DType;
use ndcast_formats::Value;
use ndcast_model::gguf::stays_f32;
use ndcast_quant::gguf::TensorType;

use super::metadata::{self, Typed};
use crate::convert::imatrix::{Imatrix, check_coverage};
use crate::convert::passes::job::Job;
use crate::convert::passes::select::is_weight_float;
use crate::convert::weight::{Storage, Weight};
use crate::error::{Error, Result};
use crate::warning::{Remarks, WarningKind};

/// The dtypes that llama.cpp runs a model in, and the `general.file_type` of each.
const FILE_TYPES: [(DType, u32); 3] = [(DType::F32, 0), (DType::F16, 1), (DType::BF16, 32)];

pub(super) fn apply(
    job: &Job<'_, '_>,
    weights: &mut [Weight<'_>],
    metadata: &mut Typed,
    is_from_folder: bool,
    remarks: &mut Remarks,
) -> Result<()> {
    let options = job.options;
    if let Some(to) = options.to.filter(|to| FILE_TYPES.iter().all(|(dtype, _)| dtype != to)) {
        return Err(Error::options(format_args!(
            "llama.cpp runs a model in f16, bf16 or f32, or in a mix, and not in {to}"
        )));
    }
    let imatrix = options.imatrix.as_deref().map(Imatrix::open).transpose()?;
    let types = options.mix.map(|mix| {
        let tensors: Vec<_> = weights.iter().map(|it| (it.name(), it.shape().extents())).collect();
        mix.types(
            &metadata::to_settings(metadata, |key| !key.starts_with("tokenizer.")),
            &tensors,
            imatrix.is_some(),
        )
    });
    let dtype = options.to.or(is_from_folder.then(|| own_16_bit_dtype(weights)));
    for (position, weight) in weights.iter_mut().enumerate() {
        let is_kept = weight.stand_in.is_none() && job.selector.keeps(&weight.source);
        let tensor_type = types.as_ref().and_then(|types| types[position]).filter(|_| !is_kept);
        let needs_f32 = stays_f32(weight.name(), weight.shape().extents());
        let dtype = if needs_f32 {
            is_from_folder.then_some(DType::F32)
        } else {
            dtype.filter(|_| is_from_folder || !is_kept)
        };
        store(job, weight, tensor_type, dtype, imatrix.as_ref())
            .map_err(|error| error.in_tensor(weight.entry().key()))?;
    }

    let in_same_blocks =
        weights.iter().filter(|it| matches!(it.storage, Storage::SameBlocks(_))).count();
    let file_type = match (options.mix, dtype.or(options.dequantize.then_some(DType::F32))) {
        (Some(mix), _) => {
            Some(check_quantized(weights, imatrix.is_some(), remarks).map(|()| mix.file_type())?)
        }
        (None, Some(_)) if in_same_blocks > 0 => {
            remarks.note(
                WarningKind::StillQuantized,
                format_args!(
                    "{in_same_blocks} weights are still quantised: their blocks keep their bits"
                ),
            );
            None
        }
        (None, dtype) => {
            FILE_TYPES.iter().find(|it| Some(it.0) == dtype).map(|&(_, file_type)| file_type)
        }
    };
    if let Some(file_type) = file_type {
        // These say how the old blocks were made.
        metadata.retain(|(key, _)| in_same_blocks > 0 || !key.starts_with("quantize.imatrix."));
        metadata::set(metadata, "general.file_type", Value::U32(file_type));
        metadata::set(metadata, "general.quantization_version", Value::U32(2));
    }
    Ok(())
}

/// `bf16` if most of the model is in that, and otherwise `f16`, which is the more precise.
fn own_16_bit_dtype(weights: &[Weight<'_>]) -> DType {
    let count = |is_bf16| {
        let alike =
            weights.iter().filter(|it| (it.entry().dtype() == Some(DType::BF16)) == is_bf16);
        alike.map(|it| it.shape().element_count() as u128).sum::<u128>()
    };
    if count(true) > count(false) { DType::BF16 } else { DType::F16 }
}

/// Stores a weight in a type of a mix, or else as `dtype`, or else as it is.
fn store(
    job: &Job<'_, '_>,
    weight: &mut Weight<'_>,
    tensor_type: Option<TensorType>,
    dtype: Option<DType>,
    imatrix: Option<&Imatrix>,
) -> Result<()> {
    let own = match weight.storage {
        Storage::SameBlocks(own) if tensor_type.is_some_and(|it| it != own) => {
            return Err(Error::scale(format_args!(
                "it is quantised as {own} already, and quantising it again would lose more"
            )));
        }
        Storage::SameBlocks(_) => return Ok(()),
        _ => weight.entry().dtype().unwrap_or(DType::F32),
    };
    let is_float = is_weight_float(own);
    if let Some(blocks) = tensor_type.filter(|it| is_float && it.dtype().is_none()) {
        let from = Some(weight.values.dtype()).filter(|it| matches!(it, DType::F16 | DType::BF16));
        let importance =
            imatrix.map_or(Ok(None), |it| it.of(weight.name(), weight.shape().extents()))?;
        weight.values = weight.values.cast(from.unwrap_or(DType::F32), job.options.rules)?;
        weight.storage = Storage::Blocks(blocks, importance.map(Box::new));
        return Ok(());
    }
    let dtype = tensor_type.and_then(|it| it.dtype()).or(dtype).filter(|_| is_float).unwrap_or(own);
    job.check_dtype(dtype)?;
    (weight.values, weight.storage) =
        (weight.values.cast(dtype, job.options.rules)?, Storage::Dense(dtype));
    Ok(())
}

/// Refuses a mix, or an importance matrix, that bears on no weight.
fn check_quantized(weights: &[Weight<'_>], has_imatrix: bool, remarks: &mut Remarks) -> Result<()> {
    if weights.iter().all(|it| it.dense_dtype().is_some()) {
        return Err(Error::scale(
            "there is no weight to quantise: no matrix has rows of whole blocks",
        ));
    }
    if has_imatrix {
        let guides_any = weights.iter().any(|it| matches!(it.storage, Storage::Blocks(_, Some(_))));
        let unguided = weights.iter().filter(|it| matches!(it.storage, Storage::Blocks(_, None)));
        let names: Vec<_> =
            unguided.map(Weight::name).filter(|name| name.starts_with("blk.")).collect();
        remarks.notes.extend(check_coverage(guides_any, &names)?.map(|note| note.about(names[0])));
    }
    Ok(())
}
