//! GPTQ and AWQ, as their own libraries, GPTQModel and auto-round write them.

use ndcast_dtype::DType;
use serde_json::Value;

use super::decoding::{Decoding, Matrix, Packing, Zeros};
use super::found::{Fault, Found, positive, shape_of};
use super::packed::{bits_of, column_groups, unsigned, words};
use super::settings::Settings;

/// How the codes and the zero points are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Storage {
    Awq,
    /// Zero points are stored less one.
    GptqV1,
    GptqV2,
}

pub(super) fn describe(found: &Found<'_>, settings: &Settings) -> Result<Decoding, Fault> {
    let setting = settings.of_layer(found.module())?;
    let bits = bits_of(setting("bits"))?;
    let (&[stored_rows, _], &[_, outputs]) =
        (found.codes().shape().extents(), found.scale().shape().extents())
    else {
        return Err("its codes and its scales are not both matrices".to_owned());
    };
    if setting("data_type").as_str().is_some_and(|name| !name.starts_with("int")) {
        return Err(format!("its data_type is {}, and not int", setting("data_type")));
    }
    let storage = storage(settings, bits)?;

    let (entry, across) = (found.require("qzeros")?, words(outputs, bits));
    let zeros = |packing| Matrix { entry, dtype: DType::U8, packing };
    let zeros = match storage {
        Storage::Awq => Zeros::Stored(zeros(Packing::Interleaved)),
        Storage::GptqV1 if borrows(&settings.quantization) && matches!(bits, 2 | 4 | 8) => {
            Zeros::Stored(zeros(Packing::Decremented(bits)))
        }
        Storage::GptqV1 => Zeros::LessOne(zeros(Packing::AlongRows(bits)), bits),
        Storage::GptqV2 => Zeros::Stored(zeros(Packing::AlongRows(bits))),
    };
    let (inputs, packing, stored) = if storage == Storage::Awq {
        (stored_rows, Packing::Interleaved, [stored_rows, across])
    } else {
        let inputs = stored_rows.saturating_mul(32) / bits as usize;
        (inputs, Packing::DownColumns(bits), [words(inputs, bits), outputs])
    };
    let group = match setting("group_size") {
        whole if whole.as_f64() == Some(-1.0) => inputs,
        len => positive(len).ok_or("the config has no group_size")?,
    };
    let codes = found.codes_as(unsigned(bits), packing);
    found.expect_words(codes.entry, &stored)?;
    let decoding = Decoding {
        transposed: true,
        zeros,
        symmetric_zero: (setting("sym") == true).then(|| 1 << (bits - 1)),
        ..Decoding::new(shape_of(&[outputs], &[inputs])?, [1, group], codes, found.scales())
    };
    found.expect_grid(decoding.scales.entry, &decoding)?;
    found.expect_words(entry, &[decoding.grid()[2], across])?;
    if setting("desc_act") == true && setting("static_groups") != true {
        found.require("g_idx")?;
    }
    Ok(Decoding { groups: column_groups(found, "g_idx", &decoding)?, ..decoding })
}

fn storage(settings: &Settings, bits: u32) -> Result<Storage, Fault> {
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
