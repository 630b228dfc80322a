//! The `ndcast` command against NumPy, ml_dtypes and safetensors.

use std::process::Command;

use anyhow::Result;

use super::python::Python;
use crate::shell;

const REQUIREMENTS: &[&str] =
    &["numpy==2.4.6", "ml_dtypes==0.7.0", "safetensors==0.8.0", "huggingface_hub"];

pub(super) fn formats() -> Result<()> {
    shell::run(&mut script("numpy_files.py")?)
}

pub(super) fn t5_small() -> Result<()> {
    shell::run(&mut script("t5_small.py")?)
}

pub(super) fn large() -> Result<()> {
    shell::require("time", "GNU time (`apt install time`)")?;
    shell::run(script("large_files.py")?.arg(super::folder()?))
}

fn script(file: &str) -> Result<Command> {
    let mut command = Python::environment("files", REQUIREMENTS)?.script(file);
    command.arg(super::binary("ndcast-cli", "ndcast")?);
    Ok(command)
}
