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
use crate::report::list;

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
        python.versions =
            python.ask("versions").context("install numpy, ml_dtypes, torch and torchao")?;
        Ok(python)
    }

    pub(crate) fn versions(&self) -> &str {
        &self.versions
    }

    /// The rivals that can cast an array of this shape while they permute its axes. Source and
    /// target start `offset` bytes into their buffers.
    pub(crate) fn entrants(
        &self,
        from: DType,
        to: DType,
        shape: &[usize],
        axes: &[usize],
        offset: usize,
    ) -> Result<Vec<Entrant<'_>>> {
        let job = format!(
            "{offset} {} {} {} {}",
            System::NumPy.name_of(from)?,
            System::NumPy.name_of(to)?,
            list(shape),
            list(axes)
        );
        self.offered(&format!("prepare {job}"), false)
    }

    /// The rivals that can do this scaled cast: a direction, a global multiplier and a scheme.
    pub(crate) fn scaled_entrants(&self, job: &str) -> Result<Vec<Entrant<'_>>> {
        self.offered(&format!("scaled {job}"), true)
    }

    /// Has PyTorch save the square `bf16` matrix in the source under each name.
    pub(crate) fn save(
        &self,
        path: &Path,
        side: usize,
        names: impl Iterator<Item = String>,
    ) -> Result<()> {
        let names = Vec::from_iter(names).join(",");
        self.ask(&format!("save {side} {names} {}", path.display())).map(drop)
    }

    /// A rival that `allocates` has its result copied to the target only to be checked.
    fn offered(&self, request: &str, allocates: bool) -> Result<Vec<Entrant<'_>>> {
        let entrant = |name: &'static str| {
            let run = move |_: &[u8], _: &mut [u8], turn: Turn| {
                if allocates && matches!(turn, Turn::Check) {
                    self.ask(&format!("store {name}"))?;
                }
                let seconds = self.ask(&format!("time {} {name}", turn.repeats()))?;
                Ok(Duration::from_secs_f64(seconds.parse()?))
            };
            Entrant { name, role: Role::Python, run: Box::new(run) }
        };
        Ok(self.ask(request)?.leak().split_terminator(';').map(entrant).collect())
    }

    fn ask(&self, request: &str) -> Result<String> {
        let (child, answers) = &mut *self.child.borrow_mut();
        writeln!(child.stdin.as_mut().context("no pipe to Python")?, "{request}")?;
        let mut answer = String::new();
        ensure!(answers.read_line(&mut answer)? > 0, "Python stopped at `{request}`");
        Ok(answer.trim().into())
    }
}
