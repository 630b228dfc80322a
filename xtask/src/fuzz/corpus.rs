//! The inputs that a target starts from.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::target::{Target, VALUE_PROFILE};
use crate::shell;

/// Has the target write its own seeds into its corpus, and gives that folder.
pub(super) fn write_seeds(target: &Target) -> Result<String> {
    let corpus = target.create_folder("corpus")?;
    write_seeds_to(target, corpus.as_ref())?;
    Ok(corpus)
}

fn write_seeds_to(target: &Target, folder: &Path) -> Result<()> {
    let mut command = target.command(&[]);
    // A target writes them as it starts, so it need do no more than print its help.
    command.env("NDCAST_FUZZ_SEEDS", folder).arg("-help=1");
    command.env("LLVM_PROFILE_FILE", target.program.with_extension("seeds.profraw"));
    target.log("seeds").run(&mut command, &format!("write the seeds of {}", target.name))
}

/// Runs the target's seeds and regression inputs, and no others.
pub(super) fn check(target: &Target) -> Result<()> {
    let seeds = tempfile::tempdir()?;
    write_seeds_to(target, seeds.path())?;
    let count = fs::read_dir(seeds.path())?.count();
    ensure!(count > 0, "{} has no seeds", target.name);

    // Even from a fixed seed, mutations follow addresses and timing, so there are none. The seed
    // fixes the order of the inputs, and the long timeout allows for a busy machine.
    let artifacts = super::crashes::artifact_flag(target)?;
    let mut command = target.command(&["-runs=0", "-seed=1", "-timeout=300", &artifacts]);
    command.arg(seeds.path()).args(regressions(target));
    let to = format!("pass the seeds and regression inputs of {}", target.name);
    target.log("check").run(&mut command, &to)?;
    let mended = target.files("regressions")?.len();
    println!("{}: passed; seeds: {count}, regression inputs: {mended}", target.name);
    Ok(())
}

/// The folder of the target's regression inputs, if it has any.
fn regressions(target: &Target) -> Option<PathBuf> {
    Some(target.folder("regressions").into()).filter(|folder| shell::root().join(folder).is_dir())
}

/// The folders to start from. The first is the corpus, the only one that libFuzzer writes to.
pub(super) fn folders(target: &Target, seeds: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut folders = vec![write_seeds(target)?.into()];
    folders.extend(regressions(target));
    folders.extend_from_slice(seeds);
    Ok(folders)
}

/// Replaces the corpus by a part of it that reaches as much.
pub(super) fn minimize(target: &Target) -> Result<()> {
    let corpus = shell::root().join(write_seeds(target)?);
    let before = target.files("corpus")?.len();
    let scratch = tempfile::tempdir_in(shell::root().join("fuzz/corpus"))?;
    let kept = scratch.path().join("kept");
    fs::create_dir(&kept)?;
    // The merge leaves out an input that crashes, so have it saved for the next run to replay.
    let artifacts = super::crashes::artifact_flag(target)?;
    let mut command = target.command(&["-merge=1", VALUE_PROFILE, &artifacts]);
    let to = format!("minimise the corpus of {}", target.name);
    target.log("merge").run(command.args([&kept, &corpus]), &to)?;
    fs::rename(&corpus, scratch.path().join("old"))?;
    fs::rename(kept, corpus)?;
    println!("{}: kept {} of {before} inputs", target.name, target.files("corpus")?.len());
    Ok(())
}
