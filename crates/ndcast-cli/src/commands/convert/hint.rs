//! The flags that would get past an error.

use ndcast::DType;
use ndcast::dtype::Kind;
use ndcast::io::{Conversion, Error, ErrorKind, Format, Warning, WarningKind};

use super::Args;
use crate::text::{flag, glob_for, is_control, pattern_for, quoted};

pub(super) fn for_error(error: &Error, conversion: &Conversion, args: &Args) -> Option<String> {
    let checkpoints = conversion.checkpoints();
    let name = error.tensor().map(glob_for);
    let [keep, drop, cast] =
        ["keep", "drop", "cast"].map(|it| flag(it, name.as_deref().unwrap_or_default()));
    let is_lossy = args.compress.is_some_and(|algorithm| algorithm.is_lossy() == Some(true));
    let mut weights = checkpoints.iter().flat_map(|checkpoint| checkpoint.quantized_weights());
    let weight = weights
        .find(|weight| weight.keys().chain([weight.name()]).any(|key| Some(key) == error.tensor()));
    let is_decodable = weight.is_some_and(|weight| weight.scheme().is_some());
    Some(match (error.kind(), name) {
        (ErrorKind::Exists, _) => "--force replaces it".to_owned(),
        (ErrorKind::UnknownFormat, _) => {
            Format::ALL.iter().find(|&&it| Format::for_output(&args.output, Some(it)).is_ok())?;
            "name the format with --format, or end a new folder's name with /".to_owned()
        }
        (ErrorKind::NotFound, _) if !args.rename.is_empty() => {
            "a glob must match a whole name, and a pattern sees what earlier ones made of it"
                .to_owned()
        }
        (ErrorKind::NotFound, _) => {
            "a glob must match a whole name; `ndcast inspect` lists them".to_owned()
        }
        (ErrorKind::OutOfRange | ErrorKind::Inexact, _) if is_lossy => {
            let way_on = if args.exact {
                "without --exact, values may change"
            } else {
                "--overflow saturate clamps such values"
            };
            format!("--compress gzip keeps every value; {way_on}")
        }
        (ErrorKind::OutOfRange, Some(_)) if !args.exact => {
            format!(
                "{keep} leaves this tensor as it is; --overflow saturate clamps such values"
            )
        }
        (ErrorKind::OutOfRange | ErrorKind::Inexact, Some(_)) => {
            format!("{keep} leaves this tensor as it is; without --exact, values may change")
        }
        (ErrorKind::Unconvertible, _) if is_decodable => "--dequantize decodes it".to_owned(),
        (ErrorKind::Unconvertible, Some(_)) => format!("{drop} leaves it out"),
        (ErrorKind::Opaque, Some(_)) => {
            format!(
                "--assume DTYPE, with a dtype of that width, says what it holds; {drop} leaves it out"
            )
        }
        // A decoded model's config says that nothing is quantised, so no weight can stay so.
        (ErrorKind::Scale, Some(_)) if args.dequantize && conversion.is_whole_model() && error.index().is_none() => {
            let is_unknown = weight?.is_unknown();
            is_unknown.then(|| format!("if it has no scale, --to DTYPE {cast} casts it"))?
        }
        (ErrorKind::Scale, Some(_)) if args.quantize.is_some() && error.index().is_some() => {
            format!("{keep} leaves this tensor as it is")
        }
        (ErrorKind::Scale, Some(_)) if weight.is_some_and(|it| it.is_unknown()) => {
            format!("{keep} leaves it as it is; if it has no scale, {cast} casts it")
        }
        (ErrorKind::Scale, Some(_)) if weight.is_some() && !is_decodable => format!("{keep} leaves it as it is"),
        (ErrorKind::Scale, Some(_)) if is_decodable && args.quantize.is_some() && !args.dequantize => {
"--dequantize with --quantize goes from one scheme to another".to_owned()
}
(ErrorKind::Scale, Some(_)) if args.quantize.is_none() && !args.dequantize => {
            format!(
                "--dequantize decodes the weight; or write it as it is, with {keep} and its scale; or --drop both"
            )
        }
        (ErrorKind::MissingDType, Some(_)) => {
            let entry =
                checkpoints.iter().find_map(|checkpoint| checkpoint.entry(error.tensor()?))?;
            let (from, to) = (entry.dtype()?, error.suggested_dtype()?);
            let is_float = from.kind() == Kind::Float && from != DType::F8E8M0;
            if is_float && args.cast.is_empty() {
                format!("try --to {to}")
            } else {
                format!("--to {to} {cast} casts it alone; {drop} leaves it out")
            }
        }
        (ErrorKind::Unscaled, _) if args.to.is_some_and(|to| to.kind() == Kind::Float && to.bits() > 8) => {
            format!("{keep} leaves this tensor as it is; --overflow native lets its values go")
        }
        (ErrorKind::Unscaled, _) => {
            "--quantize SCHEME applies a scale, as in --quantize fp8-channel; --cast '*' casts with none".to_owned()
        }
        (ErrorKind::Ambiguous, _) => {
            choose_a_network(&checkpoints.iter().map(|it| it.networks()).find(|it| it.len() > 1)?)
        }
        (ErrorKind::Unsupported | ErrorKind::Malformed, _) if checkpoints[0].format() == Some(Format::Gguf) && !Format::is_file_name(&args.output) => {
            "a single file, such as model.safetensors with --dequantize, keeps llama.cpp's names".to_owned()
        }
        (ErrorKind::TensorCount, _) => "--only NAME chooses the tensor".to_owned(),
        _ => return None,
    })
}

/// A warning, with the flag that changes what it tells of.
pub(super) fn with_flag(warning: &Warning) -> String {
    match warning.kind() {
        WarningKind::StillQuantized => format!("{warning}, unless --dequantize decodes them"),
        WarningKind::Unscaled => format!("{warning}; --quantize applies one"),
        _ => warning.to_string(),
    }
}

/// The flags that pick each of a training checkpoint's networks.
pub(crate) fn choose_a_network(networks: &[&str]) -> String {
    let flags = |key: &&str| {
        let only = flag("only", &format!("{}.*", glob_for(key)));
        if key.contains(is_control) {
            format!(
                "{only} --rename {} ''",
                quoted(&format!("^{}", pattern_for(&format!("{key}."))))
            )
        } else {
            format!("{only} {}", flag("strip-prefix", &format!("{key}.")))
        }
    };
    let choices: Vec<_> = networks.iter().take(8).map(flags).collect();
    format!("pick one network with {} ; --only '*' writes everything", choices.join(" or "))
}
