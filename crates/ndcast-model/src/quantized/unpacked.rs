//! Weights whose codes have the weight's own shape, and the few that only look as if they did.

use ndcast_dtype::{DType, Kind};
use ndcast_quant::formula::{Arrangement, Global, Zeros};
use serde_json::Value;

use super::decoding::{Decoding, as_matrices};
use super::found::{Found, positive, shape_of, sides};
use super::packed;
use super::settings::Settings;
use super::tensors::Fault;
use crate::architecture::Trait;

/// compressed-tensors, ModelOpt, DeepSeek, fbgemm, AutoFP8 and ComfyUI.
pub(super) fn scaled(found: &Found<'_>, settings: &Settings<'_>) -> Result<Decoding, Fault> {
    check_comfy(found, settings)?;
    let (codes, scales) = (found.codes().known_dtype(), found.scales().dtype);
    let is_fp8 = codes.kind() == Kind::Float;
    if codes == DType::U8 && found.has("_scale_2") {
        return nvfp4(found, "_scale_2");
    }
    if codes == DType::I8 && scales == DType::F8E8M0 && settings.has_fp4_experts {
        return packed::fp4(found, 32);
    }
    // Bytes may be packed codes, and PyTorch's own `scale` is that of a module's output.
    let is_certain = is_fp8
        || (scales != DType::F8E8M0
            && found.has("_scale")
            && (codes != DType::U8 || found.has("_zero_point")));
    if !is_certain
        || ["_scale_2", "_global_scale", "_offset", "weight_scales"].iter().any(|it| found.has(it))
    {
        let scale = found.scale().name;
        return Err(format!(
            "no known convention has {codes} codes with {scale:?} and their other tensors"
        ));
    }

    let block = stated_block(found, settings)?;
    let mut decoding = match (block, found.codes().extents(), found.scale().extents()) {
        // fbgemm's stacked experts are scaled by output, whichever way the scales lie.
        (None, &[experts, inputs, outputs], &[_, _, 1]) if found.name.ends_with("down_proj") => {
            if settings.method().as_deref() != Some("fbgemm_fp8") && inputs == outputs {
                return Err("without a config, its scales may be by row or by column".to_owned());
            }
            let by_column = found.expect(found.scales().tensor, &[experts, outputs]);
            by_column.map(|()| plain(found, [inputs, 1])).or_else(|_| by_shapes(found, None))?
        }
        _ => by_shapes(found, block)?,
    };
    add_zero_points(found, &mut decoding, "_zero_point")?;
    decoding.formula.groups = packed::column_groups(found, "_g_idx", &decoding)?;
    let is_asymmetric =
        settings.group(found.module()).is_ok_and(|group| group["symmetric"] == false);
    if is_asymmetric {
        found.require("_zero_point")?;
    }
    Ok(decoding)
}

/// ModelOpt's NVFP4, whose second scale has this `ending`.
fn nvfp4(found: &Found<'_>, ending: &str) -> Result<Decoding, Fault> {
    let mut decoding = match (found.codes().extents(), found.scale().extents()) {
        // Experts that are stored as inputs by outputs are still packed and grouped along the inputs.
        (&[experts, pairs, outputs], &[_, groups, across])
            if across == outputs && pairs / 8 == groups =>
        {
            let shape = shape_of(&[experts], &[pairs.saturating_mul(2), outputs])?;
            let codes = found.codes_as(DType::F4E2M1, Arrangement::PairsDownColumns);
            let decoding = Decoding::new(shape, [16, 1], codes, found.scales());
            found.expect_grid(decoding.formula.scales.tensor, &decoding).map(|()| decoding)?
        }
        _ => packed::fp4(found, 16)?,
    };
    decoding.formula.global = Global::Multiplier(found.global(ending, decoding.formula.size[0])?);
    Ok(decoding)
}

/// ModelOpt's stacks of experts, whose tensors are named after the stack.
pub(super) fn stacked(found: &Found<'_>, settings: &Settings<'_>) -> Result<Decoding, Fault> {
    let (codes, scale) = (found.codes(), found.scale().shape);
    match (codes.known_dtype(), codes.extents()) {
        (DType::U8, _) => nvfp4(found, "_weight_scale_2"),
        _ if found.has("_weight_scale_2") => {
            Err("it has a second scale, and is not NVFP4".to_owned())
        }
        (_, &[experts, rows, cols]) if scale.rank() == 2 && scale.element_count() > experts => {
            // There is a scale for each output.
            if rows == cols && settings.model_types.is_empty() {
                return Err("without a config, its scales may be by row or by column".to_owned());
            }
            let is_by_column = if rows == cols {
                settings.has_trait(Trait::ExpertsByInput)
            } else {
                scale.extents()[1] == cols
            };
            by_shapes(found, Some(if is_by_column { [rows, 1] } else { [1, cols] }))
        }
        _ => by_shapes(found, None),
    }
}

fn check_comfy(found: &Found<'_>, settings: &Settings<'_>) -> Result<(), Fault> {
    let marker = found.position("comfy_quant").map(|position| found.json(position)).transpose()?;
    let layer = match &marker {
        Some(marker) => marker,
        None => settings.comfy_layer(found.module())?.map_or(&Value::Null, |(_, layer)| layer),
    };
    if [&layer["convrot"], &layer["params"]["convrot"]]
        .iter()
        .any(|it| !matches!(it, Value::Null | Value::Bool(false)))
    {
        return Err("ComfyUI rotated it (convrot), so a scale alone does not decode it".to_owned());
    }
    match layer["format"].as_str().or(layer.as_str()) {
        Some(format) if !format.starts_with("float8_") => {
            Err(format!("ComfyUI's format {format:?} is not supported"))
        }
        _ => Ok(()),
    }
}

/// The block that the config gives for this weight.
fn stated_block(found: &Found<'_>, settings: &Settings<'_>) -> Result<Option<[usize; 2]>, Fault> {
    if let Some(block) = sides(&settings.quantization["weight_block_size"])? {
        return Ok(Some(block));
    }
    let group = settings.group(found.module())?;
    let [_, rows, cols] = as_matrices(found.codes().extents());
    Ok(match group["strategy"].as_str() {
        Some("block") => sides(&group["block_structure"])?,
        Some("group") => positive(&group["group_size"]).map(|len| [1, len]),
        Some("channel") if found.codes().shape.rank() == 2 => Some([1, cols]),
        Some("tensor") if found.codes().shape.rank() == 2 => Some([rows, cols]),
        _ => None,
    })
}

fn plain(found: &Found<'_>, block: [usize; 2]) -> Decoding {
    let codes = found.codes_as(found.codes().known_dtype(), Arrangement::Plain);
    Decoding::new(found.codes().shape.clone(), block, codes, found.scales())
}

/// `code · scale` in blocks of the `stated` size, or else of the only size that the shapes allow.
pub(super) fn by_shapes(found: &Found<'_>, stated: Option<[usize; 2]>) -> Result<Decoding, Fault> {
    let (shape, scale) = (found.codes().shape, found.scale().shape);
    let (count, [_, rows, cols]) = (shape.element_count(), as_matrices(shape.extents()));
    // One scale, or one for each index of the first axis.
    let first = shape.extents().first().copied().unwrap_or(1);
    let is_by_first =
        scale.extents().first() == Some(&first) && scale.element_count() == first && count > 0;
    let block = match (stated, scale.extents()) {
        (Some(block), _) => block,
        _ if scale.element_count() == 1 => {
            let rows = count.checked_div(cols).unwrap_or(0);
            return Ok(plain(found, [rows, cols]).resized([1, rows, cols]));
        }
        _ if is_by_first => {
            return Ok(plain(found, [1, count / first]).resized([1, first, count / first]));
        }
        // ModelOpt's blocks are whole.
        (None, &[down @ (1..), 1, across @ (1..), 1])
            if shape.rank() == 2 && rows % down == 0 && cols % across == 0 =>
        {
            [rows / down, cols / across]
        }
        (None, &[.., down, across])
            if down == rows
                && across.checked_mul(32) == Some(cols)
                && found.scales().dtype == DType::F8E8M0 =>
        {
            [1, 32]
        }
        (None, &[.., down, across]) if scale.rank() == shape.rank() => {
            [side(rows, down)?, side(cols, across)?]
        }
        (None, extents) => {
            return Err(format!(
                "scales of shape {extents:?} do not cover a weight of shape {:?}",
                shape.extents()
            ));
        }
    };
    let decoding = plain(found, block);
    found.expect_grid(decoding.formula.scales.tensor, &decoding)?;
    Ok(decoding)
}

/// The one length of block that cuts `len` into `count` parts, of which the last may be short.
fn side(len: usize, count: usize) -> Result<usize, Fault> {
    if count <= 1 {
        return Ok(len);
    }
    let (least, most) = (len.div_ceil(count), len.saturating_sub(1) / (count - 1));
    match least.cmp(&most) {
        std::cmp::Ordering::Equal => Ok(least),
        std::cmp::Ordering::Less => Err(format!(
            "no config gives its block size, and {count} scales for a side of {len} allow any from {least} to {most}"
        )),
        std::cmp::Ordering::Greater => {
            Err(format!("no block size gives {count} scales for a side of {len}"))
        }
    }
}

fn add_zero_points(found: &Found<'_>, decoding: &mut Decoding, ending: &str) -> Result<(), Fault> {
    if let Some(zeros) = found.position(ending) {
        found.expect(zeros, found.scale().extents())?;
        if found.plain(zeros).dtype.bits() < 8 {
            return Err("its zero points have 4 bits".to_owned());
        }
        decoding.formula.zeros = Zeros::Stored(found.plain(zeros));
    }
    Ok(())
}

pub(super) fn bitsandbytes(found: &Found<'_>, _: &Settings<'_>) -> Result<Decoding, Fault> {
    if let Some(format) = found.position("weight_format")
        && found.values(format)? != [0]
    {
        return Err("its codes are tiled for a GPU, and not in rows".to_owned());
    }
    let [_, _, cols] = as_matrices(found.codes().extents());
    let mut decoding = by_shapes(found, Some([1, cols]))?;
    decoding.formula.global = Global::FixedDivisor(127.0);
    Ok(decoding)
}

pub(super) fn torchao(found: &Found<'_>, settings: &Settings<'_>) -> Result<Decoding, Fault> {
    let text = settings.metadata.get(found.name).filter(|text| text.len() < 1 << 16);
    let description: Value =
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    match description["_type"].as_str() {
        Some("Int8Tensor" | "Float8Tensor") if found.codes().known_dtype().bits() == 8 => {}
        Some(class) => return Err(format!("torchao's {class:?} is not supported")),
        None => return Err("torchao's description of it is missing from the metadata".to_owned()),
    }
    let mut decoding = by_shapes(found, sides(&description["_data"]["block_size"]).ok().flatten())?;
    add_zero_points(found, &mut decoding, "_weight_zero_point")?;
    Ok(decoding)
}
