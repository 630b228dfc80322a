//! Inputs that failed: saving them, replaying them, and keeping them once they are mended.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::log::{Log, word_after};
use super::target::Target;
use crate::shell;

/// Starts the name of an input that was found under `AddressSanitizer`, and may pass without it.
const ASAN_PREFIX: &str = "asan-";

/// The flag that tells libFuzzer where to save an input that fails.
pub(super) fn artifact_flag(target: &Target) -> Result<String> {
    let prefix = if target.has_asan { ASAN_PREFIX } else { "" };
    Ok(format!("-artifact_prefix={}/{prefix}", target.create_folder("artifacts")?))
}

pub(super) fn replay_command(target: &Target, input: &Path) -> String {
    let asan = if target.has_asan || needs_asan(input) { " --asan" } else { "" };
    format!("cargo xtask fuzz {}{asan} --replay {}", target.name, input.display())
}

/// The smallest input found that fails like the one in a log, if the log names one.
pub(super) fn minimize(target: &Target, log: &Log) -> Result<Option<PathBuf>> {
    let text = log.text()?;
    let Some(input) = word_after(&text, "Test unit written to") else { return Ok(None) };
    eprintln!("minimising {input}");
    let smallest = format!("{input}.min");
    let mut command = target.command(&[]);
    command.args(["-minimize_crash=1", "-max_total_time=5"]);
    command.args([&format!("-exact_artifact_path={smallest}"), input]);
    // libFuzzer also fails when the input cannot be made smaller.
    target.log("minimise").passes(&mut command)?;
    let shrank = shell::root().join(&smallest).is_file();
    Ok(Some(if shrank { smallest.into() } else { input.into() }))
}

/// Runs each regression input and saved crash, and fails if any of them does.
pub(super) fn replay_saved(targets: &[Target]) -> Result<()> {
    let mut failures = 0;
    for target in targets {
        for input in target.files("regressions")? {
            failures += usize::from(!passes(target, &input)?);
        }
        for input in saved(target)? {
            if !passes(target, &input)? {
                failures += 1;
            } else if is_conclusive(target, &input) {
                eprintln!("{} passes now; --keep makes it a regression input", input.display());
            }
        }
    }
    ensure!(failures == 0, "saved inputs that still fail: {failures}; nothing was fuzzed");
    Ok(())
}

/// Moves each saved crash that passes to the regression inputs, and fails if any is left.
pub(super) fn keep_mended(targets: &[Target]) -> Result<()> {
    let (mut kept, mut left) = (0, 0);
    for target in targets {
        for input in saved(target)? {
            if passes(target, &input)? && is_conclusive(target, &input) {
                let path = Path::new(&target.create_folder("regressions")?).join(name(&input));
                fs::rename(shell::root().join(&input), shell::root().join(&path))?;
                println!("kept {}", path.display());
                kept += 1;
            } else {
                left += 1;
            }
        }
    }
    ensure!(left == 0, "saved crashes that are not known to be mended: {left}");
    ensure!(kept > 0, "there is no saved crash to keep");
    Ok(())
}

/// The saved inputs that failed. libFuzzer also saves those that were merely slow.
fn saved(target: &Target) -> Result<Vec<PathBuf>> {
    let mut files = target.files("artifacts")?;
    files.retain(|file| !name(file).contains("slow-unit-"));
    Ok(files)
}

/// Runs one input, and shows the failure if there is one.
fn passes(target: &Target, input: &Path) -> Result<bool> {
    let log = target.log("replay");
    let passed = log.passes(target.command(&[]).arg(input))?;
    if !passed {
        log.show_failure()?;
        println!("{}: STILL FAILS; replay with: {}", target.name, replay_command(target, input));
    }
    Ok(passed)
}

/// Whether an input that passes in this build is mended. If that is not known, it says so.
fn is_conclusive(target: &Target, input: &Path) -> bool {
    let is_conclusive = target.has_asan || !needs_asan(input);
    if !is_conclusive {
        eprintln!("{} passes, but was found with --asan, and may fail there", input.display());
    }
    is_conclusive
}

fn needs_asan(input: &Path) -> bool {
    name(input).starts_with(ASAN_PREFIX)
}

fn name(input: &Path) -> String {
    input.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
