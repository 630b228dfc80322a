//! The flags that would get past an error.

use ndcast::DType;
use ndcast::dtype::Kind;
use ndcast::io::{Checkpoint, Error, ErrorKind};

use super::Args;
use crate::text::quoted;

pub(super) fn for_error(
    error: &Error,
    checkpoints: &[&Checkpoint<'_>],
    args: &Args,
) -> Option<String> {
    let name = error.tensor().map(quoted);
    let is_lossy = args.compress.is_some_and(|algorithm| algorithm.is_lossy() == Some(true));
    let is_quantized = || {
        let mut weights = checkpoints.iter().flat_map(|checkpoint| checkpoint.quantized_weights());
        weights.any(|weight| Some(weight.name()) == error.tensor() && weight.scheme().is_some())
    };
    Some(match (error.kind(), name) {
        (ErrorKind::Exists, _) => "--force replaces it".to_owned(),
        (ErrorKind::UnknownFormat, _) => {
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
        (ErrorKind::OutOfRange, Some(name)) if !args.exact => {
            format!(
                "--keep {name} leaves this tensor as it is; --overflow saturate clamps such values"
            )
        }
        (ErrorKind::OutOfRange | ErrorKind::Inexact, Some(name)) => {
            format!("--keep {name} leaves this tensor as it is; without --exact, values may change")
        }
        (ErrorKind::Unconvertible, _) if is_quantized() => return None,
        (ErrorKind::Unconvertible, Some(name)) => format!("--drop {name} leaves it out"),
        (ErrorKind::Opaque, Some(name)) => {
            format!(
                "--assume DTYPE, with a dtype of that width, says what it holds; --drop {name} leaves it out"
            )
        }
        (ErrorKind::Scale, Some(name)) if args.quantize.is_some() && error.index().is_some() => {
            format!("--keep {name} leaves this tensor as it is")
        }
        (ErrorKind::Scale, Some(name)) if args.quantize.is_none() && !args.dequantize => {
            format!(
                "--dequantize decodes the weight; or write it as it is, with --keep {name} and its scale; or --drop both"
            )
        }
        (ErrorKind::MissingDType, Some(name)) => {
            let entry =
                checkpoints.iter().find_map(|checkpoint| checkpoint.entry(error.tensor()?))?;
            let (from, to) = (entry.dtype()?, error.suggested_dtype()?);
            let is_float = from.kind() == Kind::Float && from != DType::F8E8M0;
            if is_float && args.cast.is_empty() {
                format!("try --to {to}")
            } else {
                format!("--to {to} --cast {name} casts it alone; --drop {name} leaves it out")
            }
        }
        (ErrorKind::TensorCount, _) => "--only NAME chooses the tensor".to_owned(),
        _ => return None,
    })
}
