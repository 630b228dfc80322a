//! The tests of `ndcast-shape`.

mod dlpack;
mod layout;
mod partial;
#[cfg(feature = "serde")]
mod serde;
mod shape;
mod text;
mod tree;

use std::fmt::Debug;

use ndcast_shape::{Error, ErrorKind, Shape};
use proptest::test_runner::{Config, RngSeed};

fn shape(extents: impl AsRef<[usize]>) -> Shape {
    Shape::new(extents).unwrap()
}

#[track_caller]
fn kind<T: Debug>(result: Result<T, Error>) -> ErrorKind {
    result.unwrap_err().kind()
}

fn seeded() -> Config {
    Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
