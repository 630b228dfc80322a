//! Models in GGUF, run by llama.cpp.

use std::env;
use std::path::PathBuf;

use anyhow::Result;

use super::models::script;
use crate::shell;

const PACKAGE: &str = "llama.cpp=9222=cpu*";
const VARIABLE: &str = "NDCAST_LLAMA_CPP";

pub(super) fn blocks() -> Result<()> {
    shell::run(&mut script("gguf_blocks.py")?)
}

pub(super) fn models() -> Result<()> {
    run("gguf_models.py")
}

pub(super) fn folders() -> Result<()> {
    run("gguf_folders.py")
}

pub(super) fn quality() -> Result<()> {
    run("gguf_quality.py")
}

pub(super) fn costs() -> Result<()> {
    run("quantization_costs.py")
}

pub(super) fn lora() -> Result<()> {
    run("lora_merges.py")
}

fn run(file: &str) -> Result<()> {
    shell::run(script(file)?.env(VARIABLE, programs()?))
}

/// The folder of llama.cpp's programs. They come from conda-forge, unless the variable names one.
fn programs() -> Result<PathBuf> {
    if let Some(folder) = env::var_os(VARIABLE) {
        return Ok(folder.into());
    }
    let prefix = super::folder()?.join("llama.cpp");
    if !prefix.join("bin/llama-quantize").is_file() {
        shell::require(
            "micromamba",
            &format!("micromamba, or name a folder of llama.cpp's programs in {VARIABLE}"),
        )?;
        shell::run(
            shell::command("micromamba")
                .args([
                    "create",
                    "--yes",
                    "--quiet",
                    "--channel",
                    "conda-forge",
                    PACKAGE,
                    "--prefix",
                ])
                .arg(&prefix),
        )?;
    }
    Ok(prefix.join("bin"))
}
