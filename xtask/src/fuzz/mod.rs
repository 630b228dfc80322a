//! `cargo xtask fuzz`: libFuzzer on stable Rust, with plain cargo and coverage flags.

mod build;
mod campaign;
mod corpus;
mod coverage;
mod crashes;
mod log;
mod manifest;
mod target;

use std::path::{self, PathBuf};

use anyhow::{Result, ensure};

use self::build::{Instrumentation, build};
use self::campaign::Campaign;
use crate::shell;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("action").conflicts_with_all(["seconds", "jobs"]))]
pub(crate) struct Fuzz {
    /// The targets to run. Without any, all of them.
    targets: Vec<String>,
    /// How long to fuzz in all, not counting the build. Each target gets at least a second, and
    /// always runs its whole corpus.
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// How many processes fuzz at once. Those on one target share its corpus.
    #[arg(long, short, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
    /// Also start from the files in this folder and those below it. It is only read. Small files
    /// fuzz faster.
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["replay", "check", "keep", "minimize"])]
    seeds: Vec<PathBuf>,
    /// Build with `AddressSanitizer`. A memory error, or one allocation of 512 MB, is then a crash.
    #[arg(long, conflicts_with = "coverage")]
    asan: bool,
    /// List the targets.
    #[arg(long, exclusive = true)]
    list: bool,
    /// Run one target once on this input.
    #[arg(long, value_name = "FILE", group = "action")]
    replay: Option<PathBuf>,
    /// Run each target's own seeds and regression inputs once, and search no further. The corpus
    /// and the saved crashes are not read, so the result depends on the commit alone.
    #[arg(long, group = "action")]
    check: bool,
    /// Move the saved crashes that no longer fail to fuzz/regressions.
    #[arg(long, group = "action")]
    keep: bool,
    /// Remove the inputs that add nothing to the corpus.
    #[arg(long, group = "action")]
    minimize: bool,
    /// Report the share of each source file's lines that the corpus, the regression inputs and any
    /// `--seeds` reach. It needs `rustup component add llvm-tools`, or `NDCAST_LLVM_TOOLS` set to a
    /// folder with `llvm-cov` and `llvm-profdata` of the LLVM version that `rustc -vV` shows.
    #[arg(long, group = "action")]
    coverage: bool,
    /// Flags for libFuzzer, such as `-max_len=256`. They override this command's own.
    ///
    /// Only the second half of a target's time uses value profiles, which find magic numbers but
    /// halve the runs a second. `-use_value_profile=1`, or `0`, decides for both halves.
    #[arg(last = true, value_name = "FLAG")]
    flags: Vec<String>,
}

impl Fuzz {
    pub(crate) fn run(self) -> Result<()> {
        let listed = manifest::select(&self.targets)?;
        if self.list {
            listed.iter().for_each(|target| println!("{}", target.name));
            return Ok(());
        }
        if let Some(input) = &self.replay {
            ensure!(listed.len() == 1, "--replay needs the name of one target");
            ensure!(input.is_file(), "{} is not a file", input.display());
        }
        // libFuzzer would take any other word for an input or a corpus.
        for flag in &self.flags {
            ensure!(
                flag.starts_with('-') && !flag.starts_with("--") && flag.contains('='),
                "libFuzzer's flags have the form -name=value, and `{flag}` does not"
            );
        }
        let mut seeds = Vec::new();
        for folder in &self.seeds {
            ensure!(folder.is_dir(), "{} is not a folder", folder.display());
            seeds.push(path::absolute(folder)?);
        }

        if self.coverage {
            let tools = coverage::Tools::find()?;
            return tools.report(&build(listed, Instrumentation::Lines, &self.flags)?, &seeds);
        }
        let instrumentation =
            if self.asan { Instrumentation::Asan } else { Instrumentation::Edges };
        let targets = build(listed, instrumentation, &self.flags)?;
        if let Some(input) = self.replay {
            shell::run(targets[0].command(&[]).arg(path::absolute(input)?))
        } else if self.check {
            targets.iter().try_for_each(corpus::check)
        } else if self.keep {
            crashes::keep_mended(&targets)
        } else if self.minimize {
            targets.iter().try_for_each(corpus::minimize)
        } else {
            crashes::replay_saved(&targets)?;
            Campaign { seconds: self.seconds, jobs: self.jobs.into(), seeds }.run(&targets)
        }
    }
}
