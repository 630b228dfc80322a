//! `cargo xtask conformance`: ndcast against the real frameworks.
//!
//! A suite is a function here and a line in `SUITES`; its scripts and drivers are in
//! `xtask/conformance/`.

mod frameworks;
mod gguf;
mod java;
mod models;
mod numpy_files;
mod numpy_shapes;

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::{python, shell};

pub(crate) use models::torch;

/// A suite's name, what it checks, and how to run it.
type Suite = (&'static str, &'static str, fn() -> Result<()>);

#[rustfmt::skip]
const SUITES: &[Suite] = &[
    ("numpy-shapes", "broadcasting, reshaping and slicing, against NumPy", numpy_shapes::run),
    ("numpy-files", "npy, npz, safetensors and the dtype tables, against NumPy, ml_dtypes and safetensors", numpy_files::formats),
    ("t5-small", "a real model cast to bf16, f16 and f8e4m3fn, against NumPy and ml_dtypes", numpy_files::t5_small),
    ("model-folders", "whole models, loaded by transformers, diffusers and PEFT; an MXNet network in PyTorch", models::folders),
    ("halved-models", "models cast to bf16 and f16, against the casts of transformers and diffusers", models::halved),
    ("pytorch", "ResNet-18 in each way that torch saves it, views, and a sharded model in transformers", models::pytorch),
    ("python-torch", "the Python package on torch's tensors, against torch", crate::wheel::test_with_torch),
    ("distributed", "checkpoints that three ranks save with torch.distributed.checkpoint and FSDP", models::distributed),
    ("lora", "merged adapters, against PEFT's merge and the adapted models, in transformers and llama.cpp", gguf::lora),
    ("dl4j-layers", "a DL4J network, converted by flags, gives the same outputs in PyTorch", models::dl4j),
    ("quantized-models", "every scheme, run by transformers on SmolLM2 and on a tiny model of each type", models::quantized),
    ("gguf-blocks", "random blocks of each GGUF type, decoded by libggml", gguf::blocks),
    ("gguf-models", "models written as GGUF, run by llama.cpp: probabilities, token ids, mixes and a chat", gguf::models),
    ("gguf-folders", "GGUF files of llama.cpp's own tools, as folders in transformers 4 and 5", gguf::folders),
    ("gguf-quality", "what our mixes cost SmolLM2, against those of llama-quantize", gguf::quality),
    ("quantization-costs", "what each scheme costs SmolLM2, beside llama.cpp's mixes", gguf::costs),
    ("large-files", "peak memory at 200 MB and 5 GiB, and a Zip64 npz that NumPy reads", numpy_files::large),
    ("nd4j", "files both ways, against ND4J 0.9.1, 1.0.0-beta3 and 1.0.0-M2.1", frameworks::nd4j),
    ("nd4j-shapes", "shape info, against ND4J's static helpers", frameworks::nd4j_shapes),
    ("mxnet", "files both ways and the dtype table, against MXNet", frameworks::mxnet),
    ("djl", "files both ways and the dtype tables, against DJL", frameworks::djl),
    ("mindspore", "files both ways and the dtype table, against MindSpore", frameworks::mindspore),
];

#[derive(clap::Args)]
pub(crate) struct Conformance {
    /// The suites to run. Without any, all run.
    #[arg(value_name = "SUITE", value_parser = Vec::from_iter(SUITES.iter().map(|suite| suite.0)))]
    suites: Vec<String>,
    /// List the suites.
    #[arg(long, exclusive = true)]
    list: bool,
}

impl Conformance {
    pub(crate) fn run(self) -> Result<()> {
        if self.list {
            SUITES.iter().for_each(|(name, about, _)| println!("{name:<18} {about}"));
            return Ok(());
        }
        let (mut report, mut failures) = (String::new(), 0);
        for &(name, _, run) in SUITES {
            if self.suites.is_empty() || self.suites.iter().any(|chosen| chosen == name) {
                let start = Instant::now();
                let outcome = run();
                failures += usize::from(outcome.is_err());
                report += &match outcome {
                    Ok(()) => format!("{name}: ok in {} s\n", start.elapsed().as_secs()),
                    Err(error) => format!("{name}: FAILED: {error:#}\n"),
                };
            }
        }
        print!("{report}");
        ensure!(failures == 0, "{failures} of the suites failed");
        Ok(())
    }
}

/// Where environments, downloads and the suites' files are kept.
fn folder() -> Result<PathBuf> {
    let folder = shell::target_dir().join("conformance");
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    Ok(folder)
}

/// Builds a binary of the workspace, and gives its path.
fn binary(package: &str, name: &str) -> Result<PathBuf> {
    shell::run(shell::cargo().args(["build", "--quiet", "--package", package, "--bin", name]))?;
    let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
    Ok(shell::target_dir().join("debug").join(file))
}

/// The path of a script or a source file of `xtask/conformance`.
pub(crate) fn driver(file: &str) -> PathBuf {
    shell::root().join("xtask/conformance").join(file)
}
