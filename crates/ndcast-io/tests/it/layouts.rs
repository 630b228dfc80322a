//! Helpers for tests that lay a file out byte by byte.

use ndcast_io::{Checkpoint, Error, ErrorKind};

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
    checkpoint
        .warnings()
        .iter()
        .map(|warning| format!("{warning}\n"))
        .collect()
}

#[track_caller]
pub(crate) fn assert_refused(file: &[u8], kind: ErrorKind, words: &str) {
    let error = try_listing(file).unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

/// The lengths to which the file can be cut and still be read.
pub(crate) fn readable_cuts(file: &[u8]) -> Vec<usize> {
    listing(file);
    (0..file.len())
        .filter(|&len| try_listing(&file[..len]).is_ok())
        .collect()
}
