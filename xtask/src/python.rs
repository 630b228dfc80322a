//! Python virtual environments, made on first use under `target/python`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::shell;

/// An interpreter that has the packages a suite needs.
pub(crate) struct Python(PathBuf);

impl Python {
    /// The environment called `name`, into which pip has installed `requirements`.
    ///
    /// It is made from the interpreter that `PYTHON` names, or else the usual one. If
    /// `NDCAST_PYTHON_<NAME>` is set, that interpreter is used as it is.
    pub(crate) fn environment(name: &str, requirements: &[&str]) -> Result<Self> {
        let variable = format!("NDCAST_PYTHON_{}", name.to_uppercase().replace('-', "_"));
        if let Some(python) = env::var_os(&variable) {
            return Ok(Self(python.into()));
        }
        let folder = shell::target_dir().join("python").join(name);
        let (receipt, wanted) = (folder.join("installed.txt"), requirements.join("\n"));
        let python = Self::in_folder(&folder);
        if !python.0.is_file() || fs::read_to_string(&receipt).ok().as_ref() != Some(&wanted) {
            shell::run(Self::fresh(&folder)?.pip_install().args(requirements)).with_context(|| {
                format!("name another Python in PYTHON, or one that has these packages in {variable}")
            })?;
            fs::write(receipt, wanted)?;
        }
        Ok(python)
    }

    /// A new environment in `folder`, with nothing but pip.
    pub(crate) fn fresh(folder: &Path) -> Result<Self> {
        let usual = if cfg!(windows) { "python" } else { "python3" };
        let base = env::var_os("PYTHON").unwrap_or_else(|| usual.into());
        shell::require(&base, "Python 3.11, or name it in PYTHON")?;
        shell::run(shell::command(&base).args(["-m", "venv", "--clear"]).arg(folder))
            .context("install Python's venv module (`apt install python3-venv`)")?;
        Ok(Self::in_folder(folder))
    }

    fn in_folder(folder: &Path) -> Self {
        Self(folder.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" }))
    }

    pub(crate) fn pip_install(&self) -> Command {
        let mut pip = shell::command(&self.0);
        pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]);
        pip
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// A command that runs a script of `xtask/conformance`.
    pub(crate) fn script(&self, file: &str) -> Command {
        let mut command = shell::command(&self.0);
        command.arg(crate::conformance::driver(file));
        command
    }
}
