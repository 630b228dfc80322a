//! The share of each source file's lines that the targets' inputs reach.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use serde_json::Value;

use super::target::Target;
use super::{corpus, crashes};
use crate::shell;

/// LLVM's programs. They must be of rustc's version of LLVM, so `PATH` is not searched.
pub(super) struct Tools {
    profdata: PathBuf,
    cov: PathBuf,
}

impl Tools {
    pub(super) fn find() -> Result<Self> {
        let folder = match env::var_os("NDCAST_LLVM_TOOLS") {
            Some(folder) => PathBuf::from(folder),
            None => {
                let lib =
                    shell::output(shell::command("rustc").args(["--print", "target-libdir"]))?;
                Path::new(lib.trim()).with_file_name("bin")
            }
        };
        let cov = folder.join("llvm-cov");
        shell::require(
            &cov,
            "it with `rustup component add llvm-tools`, or name its folder in NDCAST_LLVM_TOOLS",
        )?;
        Ok(Self { profdata: folder.join("llvm-profdata"), cov })
    }

    /// Runs each target on all its inputs, and prints a line for each file of the crates.
    pub(super) fn report(&self, targets: &[Target], seeds: &[PathBuf]) -> Result<()> {
        let profile = targets[0].program.with_file_name("all.profdata");
        let mut merge = shell::command(&self.profdata);
        merge.args(["merge", "-sparse", "-o"]).arg(&profile);
        for target in targets {
            let counts = target.program.with_extension("profraw");
            let mut command = target.command(&["-runs=0", &crashes::artifact_flag(target)?]);
            command.args(corpus::folders(target, seeds)?).env("LLVM_PROFILE_FILE", &counts);
            target.log("coverage").run(&mut command, &format!("run {}'s inputs", target.name))?;
            merge.arg(counts);
        }
        shell::output(&mut merge)?;

        let crates = shell::root().join("crates");
        let cov = |action: &[&str]| {
            let mut cov = shell::command(&self.cov);
            cov.args(action).arg("-instr-profile").arg(&profile).arg(&targets[0].program);
            for target in &targets[1..] {
                cov.arg("-object").arg(&target.program);
            }
            shell::output(cov.arg("-sources").arg(&crates))
        };
        let summary: Value = serde_json::from_str(&cov(&["export", "-summary-only"])?)?;
        for file in summary["data"][0]["files"].as_array().context("llvm-cov lists no files")? {
            let path = Path::new(file["filename"].as_str().context("a file has no name")?);
            print_share(&file["summary"], path.strip_prefix(&crates).unwrap_or(path))?;
        }
        print_share(&summary["data"][0]["totals"], Path::new("in all"))?;

        let listing = profile.with_file_name("lines.txt");
        fs::write(&listing, cov(&["show", "-show-instantiations=false"])?)?;
        println!("each line's count is in {}", listing.display());
        Ok(())
    }
}

fn print_share(summary: &Value, name: &Path) -> Result<()> {
    let lines = |key: &str| summary["lines"][key].as_u64().context("llvm-cov counts no lines");
    let (reached, all) = (lines("covered")?, lines("count")?);
    println!("{:3}% {reached:5} of {all:5}  {}", 100 * reached / all.max(1), name.display());
    Ok(())
}
