//! `cargo xtask wheel`: the Python package, built and then tested outside the checkout.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::python::Python;
use crate::shell;

const PACKAGE: &str = "crates/ndcast-python";
const MATURIN: &str = "maturin==1.17.3";
const TEST_REQUIREMENTS: [&str; 5] =
    ["pytest==9.2.0", "mypy==2.5.0", "numpy==2.4.6", "ml_dtypes==0.7.0", "safetensors==0.8.0"];

/// Runs the tests that need no torch, in a new environment.
pub(crate) fn test() -> Result<()> {
    let outside = tempfile::tempdir()?;
    let wheel = build_for_tests(outside.path())?;
    let python = Python::fresh(&outside.path().join("environment"))?;
    shell::run(python.pip_install().arg(wheel).args(TEST_REQUIREMENTS))?;
    let tests = folder().join("tests");
    shell::run(
        pytest(&python, outside.path()).arg("--ignore").args([tests.join("with_torch"), tests]),
    )?;
    eprintln!(
        "The tests with torch were not run: `cargo xtask conformance python-torch` runs them."
    );
    Ok(())
}

/// Runs the others, with the package added to an environment that has torch.
pub(crate) fn test_with_torch() -> Result<()> {
    let (python, outside) = (crate::conformance::torch()?, tempfile::tempdir()?);
    let (wheel, site) = (build_for_tests(outside.path())?, outside.path().join("site"));
    shell::run(python.pip_install().arg("--target").args([&site, &wheel]).args(TEST_REQUIREMENTS))?;
    let tests = folder().join("tests/with_torch");
    shell::run(pytest(&python, outside.path()).env("PYTHONPATH", site).arg(tests))
}

/// Runs `benches/python_package.py` on a release build.
pub(crate) fn bench(args: &[String]) -> Result<()> {
    let (python, outside) = (crate::conformance::torch()?, tempfile::tempdir()?);
    let site = outside.path().join("site");
    shell::run(
        python.pip_install().arg("--target").arg(&site).arg(folder()).args(&TEST_REQUIREMENTS[2..]),
    )?;
    let mut script = shell::command(python.path());
    shell::run(script.env("PYTHONPATH", site).arg("benches/python_package.py").args(args))
}

/// Installs the package with pip from its folder, from a source package and from a commit. Gives
/// `check` the command that each one installs.
pub(crate) fn install_each_way(
    outside: &Path,
    commit: &str,
    check: impl Fn(&Path) -> Result<()>,
) -> Result<()> {
    let source_package = built_by(maturin("sdist")?, &outside.join("sdist"))?;
    let url = format!("git+{}@{commit}#subdirectory={PACKAGE}", shell::git_url());
    let sources: [OsString; 3] = [folder().into(), source_package.into(), url.into()];
    for (number, source) in sources.into_iter().enumerate() {
        let python = Python::fresh(&outside.join(format!("pip-{number}")))?;
        let mut pip = python.pip_install();
        // What is checked is that each source is complete, and optimising it takes minutes.
        pip.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0");
        // In a shared folder, cargo would take one source's build for another's.
        pip.env("CARGO_TARGET_DIR", outside.join(format!("target-{number}")));
        shell::run(pip.current_dir(outside).arg(source))?;
        check(&python.path().with_file_name("ndcast"))?;
    }
    Ok(())
}

fn folder() -> PathBuf {
    shell::root().join(PACKAGE)
}

fn build_for_tests(outside: &Path) -> Result<PathBuf> {
    let mut build = maturin("build")?;
    // Optimising the kernels would take longer than all of the tests.
    for package in ["ndcast-kernels", "ndcast-quant"] {
        build.arg(format!("--config=profile.dev.package.{package}.opt-level=0"));
    }
    build.args(["--locked", "--quiet"]).env("CARGO_PROFILE_DEV_DEBUG", "false");
    built_by(build, &outside.join("wheel"))
}

fn maturin(action: &str) -> Result<Command> {
    let python = Python::environment("maturin", &[MATURIN])?;
    let mut maturin = Command::new(python.path());
    maturin.args(["-m", "maturin", action]).current_dir(folder());
    maturin.env("CARGO_TARGET_DIR", shell::target_dir().join("wheel"));
    Ok(maturin)
}

/// The one file that maturin writes to the new folder `out`.
fn built_by(mut maturin: Command, out: &Path) -> Result<PathBuf> {
    shell::run(maturin.arg("--out").arg(out))?;
    Ok(fs::read_dir(out)?.next().context("maturin wrote nothing")??.path())
}

fn pytest(python: &Python, outside: &Path) -> Command {
    let mut pytest = Command::new(python.path());
    pytest.args(["-B", "-m", "pytest", "--quiet", "-ra", "-p", "no:cacheprovider"]);
    pytest.arg("--basetemp").arg(outside.join("files")).current_dir(outside);
    pytest
}
