//! Files built without the crate's writers, and short ways to convert them.

use std::fs;
use std::path::Path;

use ndcast_dtype::Element;
use ndcast_io::{Checkpoint, ConvertOptions, Error, ErrorKind, Format};

use crate::layouts::{self, bytes};

/// A tensor's name, safetensors type, extents and little-endian bytes.
pub(crate) type Spec<'a> = (&'a str, &'a str, &'a [usize], Vec<u8>);

/// The little-endian bytes of some real elements.
pub(crate) fn le<T: Element>(values: &[T]) -> Vec<u8> {
    bytemuck::cast_slice(values).to_vec()
}

pub(crate) fn framed(header: &str, data: &[u8]) -> Vec<u8> {
    bytes![(header.len() as u64).to_le_bytes(), header, data]
}

/// A safetensors file. `metadata` is the JSON of its metadata, if not empty.
pub(crate) fn safetensors_with(metadata: &str, tensors: &[Spec<'_>]) -> Vec<u8> {
    let (mut fields, mut data) = (Vec::new(), Vec::new());
    if !metadata.is_empty() {
        fields.push(format!(r#""__metadata__":{metadata}"#));
    }
    for (name, dtype, shape, bytes) in tensors {
        let offsets = [data.len(), data.len() + bytes.len()];
        fields.push(format!(
            r#""{name}":{{"dtype":"{dtype}","shape":{shape:?},"data_offsets":{offsets:?}}}"#
        ));
        data.extend(bytes);
    }
    framed(&format!("{{{}}}", fields.join(",")), &data)
}

pub(crate) fn safetensors(tensors: &[Spec<'_>]) -> Vec<u8> {
    safetensors_with("", tensors)
}

/// The JSON header and the data of a safetensors file.
pub(crate) fn unframed(file: &[u8]) -> (&str, &[u8]) {
    let (len, rest) = file.split_first_chunk().unwrap();
    let (header, data) = rest.split_at(u64::from_le_bytes(*len) as usize);
    (str::from_utf8(header).unwrap(), data)
}

pub(crate) fn npy_with(dict: &str, data: &[u8]) -> Vec<u8> {
    bytes![b"\x93NUMPY\x01\x00", (dict.len() as u16).to_le_bytes(), dict, data]
}

pub(crate) fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    npy_with(&format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}}}\n"), data)
}

/// The output, and the plan's warnings as one text.
pub(crate) fn try_convert(
    file: &[u8],
    options: ConvertOptions,
    format: Format,
) -> Result<(Vec<u8>, String), Error> {
    layouts::convert(&Checkpoint::from_bytes(file)?, &options, format)
}

/// Converts to safetensors.
#[track_caller]
pub(crate) fn convert(file: &[u8], options: ConvertOptions) -> Vec<u8> {
    try_convert(file, options, Format::Safetensors).unwrap().0
}

/// `key:dtype` for each entry.
pub(crate) fn dtypes(file: &[u8]) -> String {
    let checkpoint = Checkpoint::from_bytes(file).unwrap();
    let pairs = checkpoint
        .entries()
        .iter()
        .map(|entry| format!("{}:{}", entry.key(), entry.dtype().unwrap()));
    pairs.collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub(crate) fn assert_fails<T>(
    result: Result<T, impl Into<Error>>,
    kind: ErrorKind,
    words: &str,
) -> Error {
    let error: Error = result.err().expect("it fails").into();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{error}");
    error
}

/// The names in a folder, sorted.
pub(crate) fn names_in(folder: &Path) -> Vec<String> {
    let files = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
