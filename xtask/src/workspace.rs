//! What cargo knows of the workspace's packages.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::shell;

/// A package, as `cargo metadata` describes it.
pub(crate) struct Package(Value);

/// The last release, as the workspace's manifest records it.
pub(crate) struct Release {
    pub(crate) version: String,
    pub(crate) commit: String,
}

fn metadata() -> Result<Value> {
    let text = shell::output(shell::cargo().args(["metadata", "--no-deps", "--format-version=1"]))?;
    Ok(serde_json::from_str(&text)?)
}

pub(crate) fn last_release() -> Result<Release> {
    let metadata = metadata()?;
    let field = |key| {
        let text = metadata["metadata"]["release"][key].as_str().map(str::to_owned);
        text.with_context(|| format!("Cargo.toml has no workspace.metadata.release.{key}"))
    };
    Ok(Release { version: field("version")?, commit: field("commit")? })
}

/// The packages that may be published on crates.io.
pub(crate) fn published() -> Result<Vec<Package>> {
    packages(|package| package["publish"].is_null())
}

/// The packages that users get: those, and the Python package.
pub(crate) fn shipped() -> Result<Vec<Package>> {
    packages(|package| package["publish"].is_null() || package["name"] == "ndcast-python")
}

fn packages(is_wanted: impl Fn(&&Value) -> bool) -> Result<Vec<Package>> {
    let metadata = metadata()?;
    let packages = metadata["packages"].as_array().context("cargo listed no packages")?;
    Ok(packages.iter().filter(is_wanted).cloned().map(Package).collect())
}

impl Package {
    /// A field of the manifest, such as `description`.
    pub(crate) fn field(&self, key: &str) -> &Value {
        &self.0[key]
    }

    /// A field that is text; empty if it is not set.
    pub(crate) fn text(&self, key: &str) -> &str {
        self.field(key).as_str().unwrap_or_default()
    }

    pub(crate) fn name(&self) -> &str {
        self.text("name")
    }

    /// Every feature but `default`.
    pub(crate) fn features(&self) -> impl Iterator<Item = &str> {
        let features = self.field("features").as_object().into_iter().flatten();
        features.map(|(name, _)| name.as_str()).filter(|&name| name != "default")
    }

    /// The arguments that select each of these packages.
    pub(crate) fn selection(packages: &[Self]) -> impl Iterator<Item = &str> {
        packages.iter().flat_map(|package| ["--package", package.name()])
    }
}
