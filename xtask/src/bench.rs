//! `cargo xtask bench`: builds and runs the benchmarks, which are a workspace of their own.

use anyhow::Result;

use crate::python::Python;
use crate::{shell, wheel};

#[derive(clap::Args)]
pub(crate) struct Bench {
    /// Race numkong too. It takes minutes to compile.
    #[arg(long)]
    numkong: bool,
    /// Race NumPy, PyTorch and torchao too. It installs them under `target/`.
    #[arg(long)]
    python: bool,
    /// Race llm-compressor too, on the model that `-- --folder` names. It installs it under `target/`.
    #[arg(long)]
    llm_compressor: bool,
    /// Run the criterion benchmarks instead.
    #[arg(long, conflicts_with_all = ["numkong", "python", "llm_compressor"])]
    criterion: bool,
    /// Time the Python package instead. It installs PyTorch under `target/`.
    #[arg(long, conflicts_with_all = ["numkong", "python", "criterion"])]
    wheel: bool,
    /// Arguments for the benchmark itself; `-- --help` lists them.
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<String>,
}

impl Bench {
    pub(crate) fn run(self) -> Result<()> {
        if self.wheel {
            return wheel::bench(&self.args);
        }
        let mut cargo = shell::cargo();
        cargo.args(if self.criterion {
            &["bench", "--bench", "casts"][..]
        } else {
            &["run", "--release"]
        });
        cargo.args(["--manifest-path", "benches/Cargo.toml"]);
        if self.numkong {
            cargo.args(["--features", "numkong"]);
        }
        cargo.arg("--").args(self.args);
        if self.python {
            let python = Python::environment("bench", &["numpy", "ml_dtypes", "torch", "torchao"])?;
            cargo.arg("--python").arg(python.path());
        }
        if self.llm_compressor {
            let python = Python::environment("llm-compressor", &["llmcompressor==0.15.0"])?;
            cargo.arg("--llm-compressor").arg(python.path());
        }
        shell::run(&mut cargo)
    }
}
