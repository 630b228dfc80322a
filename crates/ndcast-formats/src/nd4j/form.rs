//! Choosing a generation and a codec that some version of ND4J reads, or refusing.

use ndcast_compression::Algorithm;
use ndcast_dtype::{DType, System};
use ndcast_shape_info::Generation;

use super::ordinal;
use crate::Compression;
use crate::error::{Error, ErrorKind, Result};
use crate::{Item, WriteOptions};

/// Refuses the options under which ND4J would read no array at all.
pub(super) fn check_options(is_stream: bool, options: &WriteOptions) -> Result<()> {
    match lossy_algorithm(options) {
        Some(Algorithm::UInt8) if !is_stream => Err(Error::options(
            "no ND4J reads UINT8 from BinarySerde; up to 1.0.0-beta3 it would read UINT8 from a \
             stream of the long or int32 generation",
        )),
        Some(algorithm) if options.generation == Some(Generation::Typed) => {
            Err(Error::options(format_args!(
                "no ND4J reads {algorithm} in the typed generation, as the lossy codecs ended with \
                 1.0.0-beta3; that version would read the long generation, and later ones GZIP"
            )))
        }
        _ => Ok(()),
    }
}

/// The generation that was asked for, or else the newest whose readers have the codec.
pub(super) fn generation(item: &Item, options: &WriteOptions) -> Result<Generation> {
    let (None, Some(algorithm)) = (options.generation, lossy_algorithm(options)) else {
        return Ok(options.generation.unwrap_or(Generation::Typed));
    };
    let dtype = item.dtype;
    if item.shape.is_empty() {
        return Err(Error::unsupported(format_args!(
            "ND4J has {algorithm} only up to 1.0.0-beta3, which has no empty arrays; later \
             versions would read one with GZIP or no compression"
        )));
    }
    if type_name(dtype, Generation::Long).is_none() {
        let message = format_args!(
            "ND4J has {algorithm} only up to 1.0.0-beta3, which has no {dtype}; that version would \
             read the array as f32, and later ones {dtype} with GZIP"
        );
        return Err(Error::new(ErrorKind::MissingDType, message).suggesting(Some(DType::F32)));
    }
    Ok(Generation::Long)
}

/// The codec that was asked for. But NOOP is left out where ND4J would misread it, and GZIP is used
/// where ND4J would misread an uncompressed array.
pub(super) fn compression(
    is_stream: bool,
    generation: Generation,
    item: &Item,
    options: &WriteOptions,
) -> Option<Compression> {
    let asked = match &options.compression {
        Some(Compression::BuiltIn(Algorithm::Noop)) if !reads_noop(is_stream, item) => None,
        asked => asked.clone(),
    };
    let needs_codec = !is_stream && !reads_plain_serde(generation, item);
    asked.or(needs_codec.then_some(Compression::BuiltIn(Algorithm::Gzip)))
}

/// ND4J's name for a dtype, if the generation has it.
pub(super) fn type_name(dtype: DType, generation: Generation) -> Option<&'static str> {
    let name = System::Nd4j.name_of(dtype).ok()?;
    // `int32` has a number for `LONG`, but takes its elements for floats.
    let misread = generation == Generation::Int32 && dtype == DType::I64;
    ordinal::of(generation, name).filter(|_| !misread).map(|_| name)
}

/// ND4J finds a NOOP payload only in BinarySerde, and takes it for its default float type.
fn reads_noop(is_stream: bool, item: &Item) -> bool {
    !is_stream && item.dtype == DType::F32 && !item.shape.is_empty()
}

/// In plain BinarySerde, ND4J rounds `i64` through `f64`. For an empty array, or any other dtype
/// that is not listed here, it fails or gives garbage.
fn reads_plain_serde(generation: Generation, item: &Item) -> bool {
    let reads_dtype = match item.dtype {
        DType::F32 | DType::F64 | DType::I32 => true,
        DType::F16 | DType::I8 | DType::U8 | DType::I16 => generation == Generation::Typed,
        _ => false,
    };
    reads_dtype && !item.shape.is_empty()
}

fn lossy_algorithm(options: &WriteOptions) -> Option<Algorithm> {
    match options.compression {
        Some(Compression::BuiltIn(algorithm)) if algorithm.is_lossy() == Some(true) => {
            Some(algorithm)
        }
        _ => None,
    }
}
