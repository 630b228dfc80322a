//! The targets that `fuzz/Cargo.toml` lists.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::shell;

pub(super) const MANIFEST: [&str; 2] = ["--manifest-path", "fuzz/Cargo.toml"];

pub(super) struct Listed {
    pub(super) name: String,
    /// The features that bring in the crates that it needs.
    pub(super) features: Vec<String>,
}

/// The targets with these names, or all if there are none, sorted by name.
pub(super) fn select(names: &[String]) -> Result<Vec<Listed>> {
    let mut cargo = shell::cargo();
    cargo.args(["metadata", "--no-deps", "--format-version=1"]).args(MANIFEST);
    let metadata: Value = serde_json::from_str(&shell::output(&mut cargo)?)?;
    let targets =
        metadata["packages"][0]["targets"].as_array().context("cargo lists no targets")?;
    let mut all = Vec::new();
    for target in targets.iter().filter(|target| target["kind"][0] == "bin") {
        let name: String = serde_json::from_value(target["name"].clone())?;
        let features = serde_json::from_value(target["required-features"].clone())
            .with_context(|| format!("the target `{name}` has no required-features"))?;
        all.push(Listed { name, features });
    }
    all.sort_by(|a, b| a.name.cmp(&b.name));

    let known = Vec::from_iter(all.iter().map(|target| target.name.as_str()));
    for name in names {
        let is_known = known.contains(&name.as_str());
        ensure!(is_known, "no target is named `{name}`; there are {}", known.join(", "));
    }
    all.retain(|target| names.is_empty() || names.contains(&target.name));
    Ok(all)
}

#[test]
fn each_dictionary_and_regression_input_belongs_to_a_target() {
    let targets = select(&[]).unwrap();
    for folder in ["fuzz/fuzz_targets", "fuzz/dictionaries", "fuzz/regressions"] {
        for entry in std::fs::read_dir(shell::root().join(folder)).unwrap() {
            let path = entry.unwrap().path();
            let is_listed = targets.iter().any(|target| path.file_stem().unwrap() == &*target.name);
            assert!(is_listed, "{} is named after no target", path.display());
        }
    }
}
