//! `cargo xtask lint`: formatting, Clippy and rustdoc for all Rust; ruff and mypy for all Python.

use anyhow::Result;

use crate::python::Python;
use crate::shell;

/// Each workspace, and the features to check it with.
const WORKSPACES: [(&str, &[&str]); 3] = [
    ("Cargo.toml", &["--workspace", "--all-features"]),
    ("fuzz/Cargo.toml", &["--all-features"]),
    ("benches/Cargo.toml", &["--workspace"]),
];

pub(crate) fn run() -> Result<()> {
    for (manifest, selection) in WORKSPACES {
        let cargo = |action| {
            let mut cargo = shell::cargo();
            // One folder for all, so that they share what they can.
            cargo.env("CARGO_TARGET_DIR", shell::target_dir());
            cargo.args([action, "--manifest-path", manifest]);
            cargo
        };
        shell::run(cargo("fmt").args(["--all", "--check"]))?;
        let clippy = ["--locked", "--all-targets", "--", "-D", "warnings"];
        shell::run(cargo("clippy").args(selection).args(clippy))?;
        shell::run(
            cargo("doc")
                .args(selection)
                .args(["--locked", "--no-deps"])
                .env("RUSTDOCFLAGS", "-D warnings"),
        )?;
    }

    let python = Python::environment("lint", &["ruff==0.17.8", "mypy==2.5.0", "numpy==2.4.6"])?;
    let module = |args: &str| {
        let mut command = shell::command(python.path());
        shell::run(command.arg("-m").args(args.split(' ')))
    };
    module("ruff check --no-cache benches crates xtask")?;
    module("ruff format --check --no-cache benches crates xtask")?;
    let mypy = "mypy --strict --ignore-missing-imports --cache-dir target/mypy";
    let package = "crates/ndcast-python/python/ndcast";
    module(&format!(
        "{mypy} benches/lora.py benches/rivals.py benches/scaled_rivals.py benches/model_free.py benches/python_package.py benches/arm xtask {package}"
    ))?;
    // Its stub hides this file unless it is named.
    module(&format!("{mypy} {package}/_commands.py"))
}
