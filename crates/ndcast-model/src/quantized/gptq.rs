//! GPTQ and AWQ, as their own libraries, GPTQModel and auto-round write them.

use ndcast_dtype::DType;
use ndcast_quant::formula::{Arrangement, Part, Zeros};
use ndcast_quant::packing::Packing;
use serde_json::Value;

use super::decoding::Decoding;
use super::found::{Found, positive, shape_of};
use super::packed::{along_rows, bits_of, column_groups, unsigned, words};
use super::settings::Settings;
use super::tensors::Fault;

/// How the codes and the zero points are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Storage {
    Awq,
    /// Zero points are stored less one.
    GptqV1,
    GptqV2,
}

pub(super) fn describe(found: &Found<'_>, settings: &Settings<'_>) -> Result<Decoding, Fault> {
    let setting = settings.of_layer(found.module())?;
    let bits = bits_of(setting("bits"))?;
    let (&[stored_rows, _], &[_, outputs]) = (found.codes().extents(), found.scale().extents())
    else {
        return Err("its codes and its scales are not both matrices".to_owned());
    };
    if setting("data_type").as_str().is_some_and(|name| !name.starts_with("int")) {
        return Err(format!("its data_type is {}, and not int", setting("data_type")));
    }
    let storage = storage(settings, bits)?;

    // Every tensor is stored as inputs by outputs. AWQ packs the codes along the outputs, as both
    // pack the zero points, and GPTQ packs them along the inputs.
    let is_awq = storage == Storage::Awq;
    let along_outputs =
        if is_awq { Packing::interleaved() } else { along_rows(bits)? }.transposed();
    let across = words(outputs, bits);
    let (inputs, packing, stored) = if is_awq {
        (stored_rows, along_outputs, [stored_rows, across])
    } else {
        let inputs = stored_rows.saturating_mul(32) / bits as usize;
        (inputs, along_rows(bits)?, [words(inputs, bits), outputs])
    };
    let tensor = found.require("qzeros")?;
    let zeros = |arrangement| Part { tensor, dtype: DType::U8, arrangement, is_transposed: true };
    let zeros = match storage {
        Storage::GptqV1 if borrows(&settings.quantization) && matches!(bits, 2 | 4 | 8) => {
            Zeros::Stored(zeros(Arrangement::DecrementedWords(along_outputs)))
        }
        Storage::GptqV1 => Zeros::LessOne(zeros(Arrangement::Words(along_outputs)), bits),
        Storage::Awq | Storage::GptqV2 => Zeros::Stored(zeros(Arrangement::Words(along_outputs))),
    };
    let group = match setting("group_size") {
        whole if whole.as_f64() == Some(-1.0) => inputs,
        len => positive(len).ok_or("the config has no group_size")?,
    };
    let [codes, scales] =
        [found.codes_as(unsigned(bits), Arrangement::Words(packing)), found.scales()]
            .map(|part| Part { is_transposed: true, ..part });
    found.expect_words(codes.tensor, &stored)?;
    let mut decoding = Decoding::new(shape_of(&[outputs], &[inputs])?, [1, group], codes, scales);
    found.expect_grid(scales.tensor, &decoding)?;
    found.expect_words(tensor, &[decoding.formula.grid()[2], across])?;
    if setting("desc_act") == true && setting("static_groups") != true {
        found.require("g_idx")?;
    }
    decoding.formula.zeros = zeros;
    decoding.formula.symmetric_zero = (setting("sym") == true).then(|| 1 << (bits - 1));
    decoding.formula.groups = column_groups(found, "g_idx", &decoding)?;
    Ok(decoding)
}

fn storage(settings: &Settings<'_>, bits: u32) -> Result<Storage, Fault> {
    let (config, method) = (&settings.quantization, settings.method().unwrap_or_default());
    let (keys, usual): (&[&str], _) = match &*method {
        "auto-round" => (&["packing_format"], ""),
        "awq" => (&["checkpoint_format", "format", "version"], "gemm"),
        _ if config["is_marlin_format"] == true => (&[], "marlin"),
        _ => (&["checkpoint_format", "format", "version"], "gptq"),
    };
    let format = keys.iter().find_map(|key| config[key].as_str());
    let format = format.filter(|format| !format.starts_with(|first: char| first.is_ascii_digit()));
    let format = format.unwrap_or(usual).to_ascii_lowercase();
    match (method == "awq", &*format) {
        (true, "gemm") | (false, "auto_round:auto_awq" | "auto_round:awq") if bits == 4 => {
            Ok(Storage::Awq)
        }
        (false, "gptq" | "auto_round:auto_gptq" | "auto_round:gptq") => Ok(Storage::GptqV1),
        (false, "gptq_v2" | "auto_round" | "auto_round:gptqmodel") => Ok(Storage::GptqV2),
        (_, "") => Err("the config has no packing_format".to_owned()),
        _ => Err(format!("the format {format:?} with {bits} bits is not supported")),
    }
}

/// GPTQModel takes the ones off a whole word at once, so that a zero point of 0 borrows from the
/// next. AutoGPTQ and auto-round take one off each by itself.
fn borrows(config: &Value) -> bool {
    let quantizer = &config["meta"]["quantizer"];
    config["meta"].is_object()
        && (quantizer.is_null() || quantizer.to_string().to_ascii_lowercase().contains("gptqmodel"))
}
