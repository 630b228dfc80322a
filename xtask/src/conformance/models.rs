//! Converted models, loaded in PyTorch and the Hugging Face libraries.

use std::process::Command;

use anyhow::Result;

use super::frameworks::{self, MXNET};
use super::python::Python;
use crate::shell;

const REQUIREMENTS: &[&str] = &[
    "torch==2.13.0",
    "torchvision==0.28.0",
    "transformers==5.27.1",
    "accelerate==1.16.0",
    "compressed-tensors==0.21.0",
    "diffusers==0.43.0",
    "gguf==0.19.0",
    "peft==0.22.0",
    "protobuf==7.37.1",
    "pytorch-lightning==2.6.6",
    "sentence-transformers==6.3.0",
    "sentencepiece==0.2.3",
];

/// The environment that has PyTorch and the Hugging Face libraries.
pub(crate) fn torch() -> Result<Python> {
    Python::environment("torch", REQUIREMENTS)
}

pub(super) fn folders() -> Result<()> {
    let folder = super::folder()?;
    shell::run(Python::environment("mxnet", MXNET)?.script("mxnet_network.py").arg(&folder))?;
    shell::run(script("model_folders.py")?.arg(folder))
}

pub(super) fn halved() -> Result<()> {
    shell::run(&mut script("halved_models.py")?)
}

pub(super) fn pytorch() -> Result<()> {
    shell::run(&mut script("pytorch_files.py")?)
}

pub(super) fn distributed() -> Result<()> {
    shell::run(&mut script("distributed_checkpoints.py")?)
}

pub(super) fn dl4j() -> Result<()> {
    let (folder, java) = (super::folder()?, frameworks::dl4j_jars()?.source("Dl4jNetwork.java"));
    shell::run(shell::command(&java[0]).args(&java[1..]).arg(&folder))?;
    shell::run(script("dl4j_network.py")?.arg(folder))
}

pub(super) fn quantized() -> Result<()> {
    shell::run(&mut script("quantized_models.py")?)
}

pub(super) fn script(file: &str) -> Result<Command> {
    let mut command = torch()?.script(file);
    command.arg(super::binary("ndcast-cli", "ndcast")?);
    Ok(command)
}
