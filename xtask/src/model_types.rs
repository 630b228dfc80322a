//! `cargo xtask model-types`: writes what transformers and diffusers hold in `f32`, and what they
//! tie, for each type of model.

use anyhow::Result;

use crate::{conformance, shell};

const TABLE: &str = "crates/ndcast-model/src/architecture/loading.tsv";

pub(crate) fn run() -> Result<()> {
    shell::run(conformance::torch()?.script("model_types.py").arg(TABLE))
}
