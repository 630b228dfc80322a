//! The tests of `ndcast-shape-info`.

mod build;
mod corpus;
mod decode;
mod text;

use std::fmt::Debug;

use ndcast_shape_info::{Error, ErrorKind};

/// The kind of an error, and the word that it blames.
#[track_caller]
fn fault<T: Debug>(result: Result<T, Error>) -> (ErrorKind, usize) {
    let error = result.unwrap_err();
    let index = error.index().unwrap();
    assert!(error.to_string().starts_with(&format!("word {index}: ")), "{error}");
    (error.kind(), index)
}
