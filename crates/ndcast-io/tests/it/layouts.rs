//! Helpers for tests that lay a file out byte by byte.

use ndcast_dtype::DType;
use ndcast_io::{Checkpoint, ConvertOptions, Error, ErrorKind, Format, Overflow, Plan};
use ndcast_shape::{Order, Shape};
use ndcast_tensor::Tensor;

use crate::support::assert_fails;

/// Joins anything that is bytes.
macro_rules! bytes {
    ($($part:expr),* $(,)?) => { [$(AsRef::<[u8]>::as_ref(&$part)),*].concat() };
}
pub(crate) use bytes;

/// An entry's elements, little-endian and in C order.
pub(crate) fn elements(checkpoint: &Checkpoint<'_>, key: &str) -> Result<Vec<u8>, Error> {
    Ok(checkpoint.read(key)?.into_bytes())
}

/// A line for each entry: its key, dtype and extents, then its bytes or why it has none.
pub(crate) fn describe(checkpoint: &Checkpoint<'_>) -> Result<Vec<String>, Error> {
    let line = |entry: &ndcast_io::Entry| {
        let (key, extents) = (entry.key(), entry.shape().extents());
        Ok(match entry.dtype() {
            Some(dtype) => format!("{key} {dtype} {extents:?} {:?}", elements(checkpoint, key)?),
            None => format!("{key} {extents:?}: {}", entry.unconvertible().unwrap()),
        })
    };
    checkpoint.entries().iter().map(line).collect()
}

pub(crate) fn try_listing(file: &[u8]) -> Result<Vec<String>, Error> {
    describe(&Checkpoint::from_bytes(file)?)
}

#[track_caller]
pub(crate) fn listing(file: &[u8]) -> Vec<String> {
    try_listing(file).unwrap()
}

/// The file's warnings, as one text.
pub(crate) fn warnings(file: &[u8]) -> String {
    let checkpoint = Checkpoint::from_bytes(file).unwrap();
    checkpoint.warnings().iter().map(|warning| format!("{warning}\n")).collect()
}

#[track_caller]
pub(crate) fn assert_refused(file: &[u8], kind: ErrorKind, words: &str) {
    assert_fails(try_listing(file), kind, words);
}

/// The lengths to which the file can be cut and still be read.
pub(crate) fn readable_cuts(file: &[u8]) -> Vec<usize> {
    listing(file);
    (0..file.len()).filter(|&len| try_listing(&file[..len]).is_ok()).collect()
}

/// A tensor with no two neighbouring bytes alike.
pub(crate) fn tensor_of(dtype: DType, extents: &[usize]) -> Tensor {
    let shape = Shape::new(extents).unwrap();
    let modulus = if dtype == DType::Bool { 2 } else { 251 };
    let bytes = (0..dtype.storage_len(shape.element_count()).unwrap()).map(|i| (i % modulus) as u8);
    Tensor::from_bytes(dtype, shape, Order::C, bytes.collect()).unwrap()
}

/// The converted file and the plan's warnings. The plan must have foreseen its length, unless
/// that depends on a compression.
pub(crate) fn convert(
    checkpoint: &Checkpoint<'_>,
    options: &ConvertOptions,
    format: Format,
) -> Result<(Vec<u8>, String), Error> {
    let plan = options.plan(checkpoint, format)?;
    let (file, report) = plan.to_vec()?;
    assert_eq!(report.output_len(), file.len() as u64);
    assert_eq!(report.warnings(), plan.warnings());
    match plan.output_len() {
        Some(len) => assert_eq!(len, file.len() as u64),
        None => assert!(Checkpoint::from_bytes(&file)?.entries()[0].compression().is_some()),
    }
    Ok((file, told(&plan)))
}

/// A plan's warnings and notes, a line each.
pub(crate) fn told(plan: &Plan<'_>) -> String {
    let warnings = plan.warnings().iter().map(ToString::to_string);
    warnings.chain(plan.notes().iter().map(ToString::to_string)).map(|line| line + "\n").collect()
}

/// A file converted to its own format, and the plan's warnings.
pub(crate) fn rewrite(file: &[u8], options: &ConvertOptions) -> Result<(Vec<u8>, String), Error> {
    let checkpoint = Checkpoint::from_bytes(file)?;
    convert(&checkpoint, options, checkpoint.format().unwrap())
}

pub(crate) fn write(
    tensor: &Tensor,
    options: &ConvertOptions,
    format: Format,
) -> Result<(Vec<u8>, String), Error> {
    // The bytes of `tensor_of` make floats that a lossy codec turns to zero.
    let options = options.clone().overflow(Overflow::Native);
    convert(&Checkpoint::from_tensors([("w", tensor.view())])?, &options, format)
}

/// The dtypes that the format takes. Each must come back as it went in, at each of some shapes.
pub(crate) fn round_trip_dtypes(options: &ConvertOptions, format: Format) -> String {
    let mut held = Vec::new();
    for &dtype in DType::ALL {
        if let Err(error) = write(&tensor_of(dtype, &[2]), options, format) {
            assert_eq!(error.kind(), ErrorKind::MissingDType, "{error}");
            continue;
        }
        for extents in [&[][..], &[1, 7], &[2, 3, 4], &[150, 300]] {
            let tensor = tensor_of(dtype, extents);
            let (file, _) = write(&tensor, options, format).unwrap();
            let checkpoint = Checkpoint::from_bytes(&file).unwrap();
            let read = checkpoint.read(checkpoint.entries()[0].key()).unwrap();
            assert_eq!(checkpoint.format(), Some(format));
            assert_eq!((read.dtype(), read.shape()), (dtype, tensor.shape()));
            assert!(read.bytes() == tensor.bytes(), "{dtype} {extents:?}");
        }
        held.push(dtype.name());
    }
    held.join(" ")
}
