//! The promises to users of earlier releases, against what `cargo xtask record-release` kept.

mod changelog;
mod commands;
mod examples;
mod files;

use std::fs;
use std::path::{Path, PathBuf};

pub(crate) fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub(crate) fn released() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released")
}

pub(crate) fn read(path: PathBuf) -> String {
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

#[test]
fn the_last_release_is_recorded() {
    let manifest = read(repository().join("Cargo.toml"));
    let (_, table) = manifest.split_once("[workspace.metadata.release]\nversion = \"").unwrap();
    let (version, _) = table.split_once('"').unwrap();

    let advice = "run `cargo xtask record-release`";
    assert_eq!(read(released().join("manual/version.txt")).trim(), version, "{advice}");
    assert!(released().join(version).join("files").is_dir(), "{advice}");
}
