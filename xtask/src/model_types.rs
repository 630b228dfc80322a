//! `cargo xtask model-types`: writes what transformers and diffusers hold in `f32`, and what they
//! tie, for each type of model; and the defaults of the types that are converted to GGUF.

use anyhow::Result;

use crate::{conformance, shell};

const TABLE: &str = "crates/ndcast-model/src/architecture/loading.tsv";
const DEFAULTS: &str = "crates/ndcast-model/src/gguf/defaults.json";

pub(crate) fn run() -> Result<()> {
    shell::run(conformance::torch()?.script("gguf_defaults.py").arg(DEFAULTS))?;
    shell::run(conformance::torch()?.script("model_types.py").arg(TABLE))
}
