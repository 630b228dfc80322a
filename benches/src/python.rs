//! The Python rivals, in a child process that maps our buffers and times itself.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ndcast::DType;
use ndcast::dtype::System;

use crate::arena::{Arena, TARGET_OFFSET};
use crate::race::{Entrant, Role, Turn};

pub(crate) struct Python {
    child: RefCell<(Child, BufReader<ChildStdout>)>,
    versions: String,
}

impl Python {
    pub(crate) fn start(interpreter: &Path, arena: &Arena) -> Result<Self> {
        let mut child = Command::new(interpreter)
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/rivals.py"))
            .arg(arena.path().context("the buffers are not shared")?)
            .arg(TARGET_OFFSET.to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot start {}", interpreter.display()))?;
        let answers = BufReader::new(child.stdout.take().context("no pipe from Python")?);
        let mut python = Self { child: RefCell::new((child, answers)), versions: String::new() };
        python.versions = python.ask("versions").context("install numpy, ml_dtypes and torch")?;
        Ok(python)
    }

    pub(crate) fn versions(&self) -> &str {
        &self.versions
    }

    /// The rivals that can cast an array of this shape while they permute its axes.
    pub(crate) fn entrants(
        &self,
        from: DType,
        to: DType,
        shape: &[usize],
        axes: &[usize],
    ) -> Result<Vec<Entrant<'_>>> {
        let list =
            |numbers: &[usize]| numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(",");
        let job = format!(
            "{} {} {} {}",
            System::NumPy.name_of(from)?,
            System::NumPy.name_of(to)?,
            list(shape),
            list(axes)
        );
        let offered = self.ask(&format!("prepare {job}"))?;
        let names = ["NumPy", "PyTorch", "PyTorch, two passes"].into_iter();
        let entrant = |name| {
            let run = move |_: &[u8], _: &mut [u8], turn: Turn| {
                let seconds = self.ask(&format!("time {} {name}", turn.repeats()))?;
                Ok(Duration::from_secs_f64(seconds.parse()?))
            };
            Entrant { name, role: Role::Python, run: Box::new(run) }
        };
        Ok(names
            .filter(|name| offered.split(';').any(|offer| offer == *name))
            .map(entrant)
            .collect())
    }

    fn ask(&self, request: &str) -> Result<String> {
        let (child, answers) = &mut *self.child.borrow_mut();
        writeln!(child.stdin.as_mut().context("no pipe to Python")?, "{request}")?;
        let mut answer = String::new();
        ensure!(answers.read_line(&mut answer)? > 0, "Python stopped at `{request}`");
        Ok(answer.trim().into())
    }
}
