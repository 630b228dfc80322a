//! `cargo xtask fuzz`: libFuzzer on stable Rust, with plain cargo and coverage flags.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::shell;

/// What makes rustc tell libFuzzer about each edge and comparison.
const COVERAGE: &str = "-Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

/// An input that takes longer, or asks for more memory at once, counts as a crash.
const LIMITS: [&str; 2] = ["-timeout=20", "-malloc_limit_mb=512"];

#[derive(clap::Args)]
pub(crate) struct Fuzz {
    /// The target to run. Without one, all share the time.
    target: Option<String>,
    /// How long to fuzz in all, not counting the build. Each target gets at least a second.
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// List the targets.
    #[arg(long, exclusive = true)]
    list: bool,
    /// Run the target once on this input.
    #[arg(long, value_name = "FILE", requires = "target", conflicts_with = "seconds")]
    replay: Option<PathBuf>,
}

impl Fuzz {
    pub(crate) fn run(self) -> Result<()> {
        let mut names = target_names()?;
        if self.list {
            names.iter().for_each(|name| println!("{name}"));
            return Ok(());
        }
        if let Some(name) = self.target {
            ensure!(
                names.contains(&name),
                "no target is named `{name}`; there are {}",
                names.join(", ")
            );
            names = vec![name];
        }
        if let Some(input) = &self.replay {
            ensure!(input.is_file(), "{} is not a file", input.display());
        }
        let targets = build(names)?;
        match self.replay {
            Some(input) => shell::run(targets[0].command().arg(std::path::absolute(input)?)),
            None => campaign(&targets, self.seconds),
        }
    }
}

fn target_names() -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(shell::root().join("fuzz/fuzz_targets"))? {
        let file = entry?.file_name();
        names.extend(file.to_string_lossy().strip_suffix(".rs").map(String::from));
    }
    names.sort();
    Ok(names)
}

fn build(names: Vec<String>) -> Result<Vec<Target>> {
    ensure!(!cfg!(windows), "libFuzzer does not link this way on Windows: run this under WSL");
    let compiler = std::env::var("CXX").unwrap_or_default();
    shell::require(
        compiler.split_whitespace().next().unwrap_or("c++"),
        "a C++ compiler, to build libFuzzer (`apt install g++`, `xcode-select --install`), or name one in CXX",
    )?;
    let (folder, host) = (shell::target_dir().join("fuzz"), shell::host()?);
    let mut cargo = shell::cargo();
    // Naming the target keeps the flags away from build scripts, which have no libFuzzer to call.
    cargo.args(["build", "--release", "--manifest-path", "fuzz/Cargo.toml", "--target", &host]);
    cargo.env("CARGO_TARGET_DIR", &folder).env("RUSTFLAGS", COVERAGE);
    shell::run(cargo.args(names.iter().flat_map(|name| ["--bin", name])))?;
    let programs = folder.join(host).join("release");
    Ok(names.into_iter().map(|name| Target { program: programs.join(&name), name }).collect())
}

fn campaign(targets: &[Target], seconds: u32) -> Result<()> {
    let (mut report, mut crashed, mut left) = (String::new(), Vec::new(), seconds);
    for (done, target) in targets.iter().enumerate() {
        let share = (left / (targets.len() - done) as u32).max(1);
        left = left.saturating_sub(share);
        eprintln!("fuzzing {} for {share} s", target.name);
        let (passed, log) = target.fuzz(share)?;
        let number = |label| word_after(&log, label).unwrap_or("0");
        let (runs, coverage) = (number("stat::number_of_executed_units:"), number(" cov:"));
        report += &format!("{}: runs: {runs} cov: {coverage}", target.name);
        if !passed {
            let input = target.report_crash(&log)?;
            report +=
                &format!(" CRASH; replay with: cargo xtask fuzz {} --replay {input}", target.name);
            crashed.push(target.name.as_str());
        }
        report.push('\n');
    }
    print!("{report}");
    ensure!(crashed.is_empty(), "the fuzzer found a fault in {}", crashed.join(", "));
    Ok(())
}

/// The word that follows the last `label` in a log.
fn word_after<'a>(log: &'a str, label: &str) -> Option<&'a str> {
    log.rsplit_once(label)?.1.split_whitespace().next()
}

struct Target {
    name: String,
    program: PathBuf,
}

impl Target {
    fn command(&self) -> Command {
        let mut command = shell::command(&self.program);
        command.args(LIMITS);
        command
    }

    /// This target's folder under `fuzz/<kind>`, relative to the root.
    fn folder(&self, kind: &str) -> Result<String> {
        let folder = format!("fuzz/{kind}/{}", self.name);
        fs::create_dir_all(shell::root().join(&folder))
            .with_context(|| format!("cannot create {folder}"))?;
        Ok(folder)
    }

    /// Whether the command succeeded, and what it said.
    fn logged(&self, command: &mut Command, extension: &str) -> Result<(bool, String)> {
        let log = self.program.with_extension(extension);
        let status = command.stderr(File::create(&log)?).status()?;
        Ok((status.success(), String::from_utf8_lossy(&fs::read(log)?).into_owned()))
    }

    fn fuzz(&self, seconds: u32) -> Result<(bool, String)> {
        let corpus = self.folder("corpus")?;
        let mut command = self.command();
        command.env("NDCAST_FUZZ_SEEDS", &corpus).args([
            &corpus,
            &format!("-artifact_prefix={}/", self.folder("artifacts")?),
            &format!("-max_total_time={seconds}"),
            "-print_final_stats=1",
        ]);
        self.logged(&mut command, "log")
    }

    /// Shows why a run failed, and gives the path of the smallest input found that fails too.
    fn report_crash(&self, log: &str) -> Result<String> {
        let progress = |line: &&str| line.starts_with(['#', '\t']) || line.starts_with("INFO:");
        log.lines().filter(|line| !progress(line)).for_each(|line| eprintln!("{line}"));
        let Some(input) = word_after(log, "Test unit written to") else {
            bail!("{} stopped without saving an input", self.name);
        };
        eprintln!("minimising {input}");
        let smallest = format!("{input}.min");
        let mut command = self.command();
        command.args([
            "-minimize_crash=1",
            "-max_total_time=5",
            &format!("-exact_artifact_path={smallest}"),
            input,
        ]);
        self.logged(&mut command, "minimise.log")?;
        let shrank = shell::root().join(&smallest).is_file();
        Ok(if shrank { smallest } else { input.into() })
    }
}
