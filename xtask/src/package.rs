//! `cargo xtask package`: what to run before a release.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::workspace::{self, Package};
use crate::{shell, wheel};

/// Packages every published crate, then installs the command from git and from the packages.
/// Then it does the like with pip.
pub(crate) fn run() -> Result<()> {
    shell::require("git", "git")?;
    shell::require("tar", "tar")?;
    let packages = workspace::published()?;
    check_no_c(&workspace::shipped()?)?;
    // Cargo's own verification would build against its cached copy of the last packages of this
    // version. Installing from the new ones, below, builds them all.
    shell::run(
        shell::cargo()
            .args(["package", "--allow-dirty", "--no-verify"])
            .args(Package::selection(&packages)),
    )?;

    let outside = tempfile::tempdir()?;
    let outside = outside.path();
    let mut from_packages = install(outside);
    for package in &packages {
        let folder = unpack(package, outside)?;
        check_contents(package, &folder)
            .with_context(|| format!("the package {} is incomplete", package.name()))?;
        if package.name() == "ndcast-cli" {
            from_packages.arg("--path").arg(folder);
        } else {
            let path = serde_json::to_string(&folder)?;
            from_packages.arg(format!("--config=patch.crates-io.{}.path={path}", package.name()));
        }
    }
    install_and_convert(from_packages, &outside.join("from-packages"))?;

    let head = shell::output(shell::command("git").args(["rev-parse", "HEAD"]))?;
    let mut from_git = install(outside);
    from_git.args(["--locked", "--git", &shell::git_url(), "--rev", head.trim(), "ndcast-cli"]);
    install_and_convert(from_git, &outside.join("from-git"))?;

    wheel::install_each_way(outside, head.trim(), convert_with)
}

/// Users need nothing but Rust.
fn check_no_c(packages: &[Package]) -> Result<()> {
    let mut cargo = shell::cargo();
    cargo.args(["tree", "--all-features", "--edges=normal,build", "--prefix=none"]);
    let tree = shell::output(cargo.args(Package::selection(packages)))?;
    ensure!(
        !tree.lines().any(|line| line.starts_with("cc v")),
        "a dependency compiles C: see `cargo tree -i cc`"
    );
    Ok(())
}

fn unpack(package: &Package, outside: &Path) -> Result<PathBuf> {
    let name = format!("{}-{}", package.name(), package.text("version"));
    let archive = shell::target_dir().join(format!("package/{name}.crate"));
    shell::output(Command::new("tar").arg("-xzf").arg(archive).current_dir(outside))?;
    Ok(outside.join(name))
}

fn check_contents(package: &Package, folder: &Path) -> Result<()> {
    ensure!(folder.join("README.md").is_file(), "it has no README.md");
    for licence in ["LICENSE-APACHE", "LICENSE-MIT"] {
        let same =
            fs::read(folder.join(licence)).ok() == Some(fs::read(shell::root().join(licence))?);
        ensure!(same, "it lacks the workspace's {licence}");
    }
    for key in ["description", "license", "rust_version"] {
        ensure!(!package.text(key).is_empty(), "it has no {key}");
    }
    for key in ["keywords", "categories"] {
        ensure!(package.field(key)[0].is_string(), "it has no {key}");
    }
    ensure!(package.field("metadata")["docs"]["rs"].is_object(), "it has no settings for docs.rs");
    Ok(())
}

fn install(outside: &Path) -> Command {
    let mut cargo = shell::cargo();
    cargo
        .current_dir(outside)
        .args(["install", "--quiet", "--target-dir"])
        .arg(shell::target_dir().join("install"));
    cargo
}

fn install_and_convert(mut install: Command, root: &Path) -> Result<()> {
    shell::run(install.arg("--root").arg(root))?;
    convert_with(&root.join(format!("bin/ndcast{EXE_SUFFIX}")))
}

fn convert_with(ndcast: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    let header = br#"{"w":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}"#;
    let elements = [1.0_f32, -2.5].map(f32::to_le_bytes).concat();
    fs::write(
        root.join("in.safetensors"),
        [&(header.len() as u64).to_le_bytes(), &header[..], &elements].concat(),
    )?;

    shell::run(Command::new(ndcast).current_dir(root).args([
        "convert",
        "in.safetensors",
        "out.safetensors",
        "--to",
        "bf16",
    ]))?;
    let written = fs::read(root.join("out.safetensors"))?;
    ensure!(
        written.ends_with(&[0x80, 0x3f, 0x20, 0xc0]),
        "the installed command wrote the wrong bits"
    );
    Ok(())
}
