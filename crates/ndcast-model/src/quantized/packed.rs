//! Weights whose codes are packed into bytes or words.

use ndcast_dtype::DType;
use ndcast_quant::formula::{Arrangement, Global, Nested, Part, Zeros};
use ndcast_quant::packing::Packing;
use serde_json::Value;

use super::decoding::Decoding;
use super::found::{Found, positive, shape_of};
use super::settings::Settings;
use super::tensors::Fault;

pub(super) const BNB_STATES: [&str; 2] =
    [".quant_state.bitsandbytes__nf4", ".quant_state.bitsandbytes__fp4"];

/// Pairs of `f4e2m1` in bytes, with a scale for each `group` along a row.
pub(super) fn fp4(found: &Found<'_>, group: usize) -> Result<Decoding, Fault> {
    let (bytes, leading) = last_axis(found)?;
    if found.codes().known_dtype().bits() != 8 {
        return Err(format!(
            "its codes are {}, where bytes are needed",
            found.codes().known_dtype()
        ));
    }
    let shape = shape_of(leading, &[bytes.saturating_mul(2)])?;
    let codes = found.codes_as(DType::F4E2M1, Arrangement::Plain);
    let decoding = Decoding::new(shape, [1, group], codes, found.scales());
    found.expect_grid(decoding.formula.scales.tensor, &decoding)?;
    Ok(decoding)
}

fn last_axis<'e>(found: &Found<'e>) -> Result<(usize, &'e [usize]), Fault> {
    let split = found.codes().extents().split_last();
    split.map(|(&last, leading)| (last, leading)).ok_or_else(|| "its codes are a scalar".to_owned())
}

/// The dtype that holds unsigned codes of so many bits.
pub(super) fn unsigned(bits: u32) -> DType {
    if bits == 4 { DType::U4 } else { DType::U8 }
}

/// How many 32-bit words hold `count` codes.
pub(super) fn words(count: usize, bits: u32) -> usize {
    Packing::along_rows(bits).map_or(usize::MAX, |packing| packing.packed_shape([1, count])[1])
}

pub(super) fn along_rows(bits: u32) -> Result<Packing, Fault> {
    Packing::along_rows(bits).map_err(|error| error.to_string())
}

pub(super) fn bits_of(value: &Value) -> Result<u32, Fault> {
    let bits = positive(value).filter(|&bits| bits <= 8).map(|bits| bits as u32);
    bits.ok_or_else(|| "no config gives its codes' number of bits, from 1 to 8".to_owned())
}

/// The tensor that gives each column's group, if there is one.
pub(super) fn column_groups(
    found: &Found<'_>,
    ending: &str,
    decoding: &Decoding,
) -> Result<Option<usize>, Fault> {
    let groups = found.position(ending);
    groups.map_or(Ok(()), |groups| found.expect(groups, &[decoding.formula.size[2]]))?;
    Ok(groups)
}

pub(super) fn compressed_tensors(
    found: &Found<'_>,
    settings: &Settings<'_>,
) -> Result<Decoding, Fault> {
    let group = settings.group(found.module())?;
    if found.codes().known_dtype() == DType::U8 {
        let is_mx = found.scales().dtype == DType::F8E8M0;
        let len = positive(&group["group_size"]).unwrap_or(if is_mx { 32 } else { 16 });
        let global =
            if is_mx { Global::None } else { Global::Divisor(found.global("_global_scale", 1)?) };
        if group["type"] == "int"
            || found.has("_zero_point")
            || (is_mx && found.has("_global_scale"))
        {
            return Err("its bytes are not plain MXFP4 or NVFP4".to_owned());
        }
        let mut decoding = fp4(found, len)?;
        decoding.formula.global = global;
        return Ok(decoding);
    }

    let extents = found.values(found.require("_shape")?)?;
    let extents: Result<Vec<usize>, _> = extents.iter().copied().map(usize::try_from).collect();
    let shape = shape_of(&extents.map_err(|_| "its weight_shape is negative")?, &[])?;
    let &[ref leading @ .., rows, cols] = shape.extents() else {
        return Err("its weight_shape has fewer than two extents".to_owned());
    };
    let bits =
        match group {
            Value::Null => only(1..=8, |bits| {
                Ok(words(cols, bits)) == last_axis(found).map(|(last, _)| last)
            })
            .ok_or("no config gives its codes' number of bits, and its shapes do not settle it")?,
            _ => bits_of(&group["num_bits"])?,
        };
    let codes = found.codes_as(unsigned(bits), Arrangement::Words(along_rows(bits)?));
    found.expect_words(codes.tensor, &[leading, &[rows, words(cols, bits)]].concat())?;

    // A row is whole groups, so their number gives their length.
    let count = found.scale().extents().last().copied().unwrap_or(1).max(1);
    let block = match group["strategy"].as_str() {
        Some("tensor") => [rows, cols],
        Some("channel") => [1, cols],
        Some("group") => [1, positive(&group["group_size"]).ok_or("the config has no group_size")?],
        None if cols % count == 0 => [1, cols / count],
        _ => return Err("its scales are not by tensor, channel or group".to_owned()),
    };
    let mut decoding = Decoding::new(shape.clone(), block, codes, found.scales());
    found.expect_grid(decoding.formula.scales.tensor, &decoding)?;
    decoding.formula.groups = column_groups(found, "_g_idx", &decoding)?;
    decoding.formula.zeros = Zeros::Constant(1 << (bits - 1));
    if found.has("_zero_point") || group["symmetric"] == false {
        let (tensor, [_, down, across]) = (found.require("_zero_point")?, decoding.formula.grid());
        found.expect_words(tensor, &[leading, &[words(down, bits), across]].concat())?;
        let arrangement = Arrangement::Words(along_rows(bits)?.transposed());
        decoding.formula.zeros =
            Zeros::Stored(Part { dtype: DType::U8, arrangement, ..found.plain(tensor) });
    }
    Ok(decoding)
}

/// The one of `all` that fits, if just one does.
fn only(all: impl Iterator<Item = u32>, fits: impl Fn(u32) -> bool) -> Option<u32> {
    let mut fitting = all.filter(|&it| fits(it));
    fitting.next().filter(|_| fitting.next().is_none())
}

/// Each of MLX's modes, with its codes' dtype, and the group size and the bits that it defaults to.
const MLX_MODES: [(&str, Option<DType>, usize, u32); 4] = [
    ("affine", None, 64, 4),
    ("mxfp4", Some(DType::F4E2M1), 32, 4),
    ("nvfp4", Some(DType::F4E2M1), 16, 4),
    ("mxfp8", Some(DType::F8E4M3Fn), 32, 8),
];

pub(super) fn mlx(found: &Found<'_>, settings: &Settings<'_>) -> Result<Decoding, Fault> {
    // A module may have settings of its own.
    let own = Some(&settings.quantization[found.module()]).filter(|own| own.is_object());
    let config = own.unwrap_or(&settings.quantization);
    if config.is_null() {
        return Err("no config gives its codes' number of bits".to_owned());
    }
    let mode = config["mode"].as_str().unwrap_or("affine");
    let unsupported =
        || format!("MLX's mode {mode:?} is not supported with these bits and tensors");
    let &(_, float, group, bits) =
        MLX_MODES.iter().find(|row| row.0 == mode).ok_or_else(unsupported)?;
    let bits = if config["bits"].is_null() { bits } else { bits_of(&config["bits"])? };
    let group = positive(&config["group_size"]).unwrap_or(group);
    if float.is_some_and(|dtype| dtype.bits() != bits || found.has("biases")) {
        return Err(unsupported());
    }
    let (stored, leading) = last_axis(found)?;
    let cols = stored.saturating_mul(32) / bits as usize;
    let codes =
        found.codes_as(float.unwrap_or(unsigned(bits)), Arrangement::Words(along_rows(bits)?));
    found.expect_words(codes.tensor, &[leading, &[words(cols, bits)]].concat())?;
    let mut decoding =
        Decoding::new(shape_of(leading, &[cols])?, [1, group], codes, found.scales());
    found.expect_grid(decoding.formula.scales.tensor, &decoding)?;
    if mode == "nvfp4" && found.scale().known_dtype() == DType::U8 {
        decoding.formula.scales.dtype = DType::F8E4M3Fn;
    } else if mode == "affine" {
        let biases = found.require("biases")?;
        found.expect_grid(biases, &decoding)?;
        decoding.formula.biases =
            Some(found.plain(biases)).filter(|biases| biases.dtype.bits() >= 16);
        decoding.formula.biases.ok_or("its biases are not wide floats")?;
    }
    Ok(decoding)
}

/// MXFP4 in blocks of 16 bytes. transformers' weight is the transpose of what is stored.
pub(super) fn gpt_oss(found: &Found<'_>, is_transposed: bool) -> Result<Decoding, Fault> {
    let (&[ref leading @ .., rows, groups, 16], DType::U8, DType::F8E8M0) =
        (found.codes().extents(), found.codes().known_dtype(), found.scales().dtype)
    else {
        return Err("it is not blocks of 16 bytes with a byte for each scale".to_owned());
    };
    let cols = groups.saturating_mul(32);
    let codes = found.codes_as(DType::F4E2M1, Arrangement::Plain);
    let decoding = Decoding::new(shape_of(leading, &[rows, cols])?, [1, 32], codes, found.scales());
    found.expect_grid(decoding.formula.scales.tensor, &decoding)?;
    Ok(Decoding { is_transposed, ..decoding })
}

/// A codebook of 16 values, in blocks along the flattened weight.
pub(super) fn bitsandbytes(found: &Found<'_>, _: &Settings<'_>) -> Result<Decoding, Fault> {
    let state = BNB_STATES.iter().find_map(|ending| found.position(ending));
    let state = found.json(state.ok_or("its quant_state is missing")?)?;
    let extents = state["shape"]
        .as_array()
        .and_then(|all| all.iter().map(positive).collect::<Option<Vec<_>>>());
    let shape = shape_of(&extents.ok_or("its quant_state has no shape")?, &[])?;
    let block = positive(&state["blocksize"]).ok_or("its quant_state has no blocksize")?;
    let count = shape.element_count();
    if found.codes().known_dtype().storage_len_u64(found.codes().shape.element_count() as u64)
        != Some(count.div_ceil(2) as u64)
    {
        return Err(format!("its codes do not have half a byte for each of {count} elements"));
    }
    let codebook = |ending, len| {
        let position = found.require(ending)?;
        found.expect(position, &[len]).map(|()| position)
    };
    let (codes, scales) =
        (found.codes_as(DType::U4, Arrangement::HighFirst), found.plain(found.require(".absmax")?));
    found.expect(scales.tensor, &[count.div_ceil(block)])?;
    let mut decoding = Decoding::new(shape, [1, block], codes, scales).resized([1, 1, count]);
    decoding.formula.codebook = Some(codebook(".quant_map", 16)?);
    if scales.dtype == DType::U8 {
        let nested = positive(&state["nested_blocksize"]).zip(state["nested_offset"].as_f64());
        let (nested_block, offset) =
            nested.ok_or("its quant_state has no nested_blocksize or nested_offset")?;
        let scales = found.plain(found.require(".nested_absmax")?);
        found.expect(scales.tensor, &[count.div_ceil(block).div_ceil(nested_block)])?;
        if scales.dtype != DType::F32 {
            return Err("its nested_absmax is not f32".to_owned());
        }
        let codebook = codebook(".nested_quant_map", 256)?;
        decoding.formula.nested =
            Some(Nested { codebook, scales: scales.tensor, block: nested_block, offset });
    }
    Ok(decoding)
}
