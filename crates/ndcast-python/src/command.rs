//! The command: as a program, and behind `ndcast.convert` and `ndcast.compare`.
//!
//! Python handles signals only on its main thread, and callbacks expect their caller's. So a call
//! does its work on a new thread, and the caller's serves it.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{panic, thread};

use ndcast::io::Progress;
use ndcast_cli::{Caller, Failure};
use pyo3::prelude::*;

use crate::errors::{bad_value, from_command};

/// The time between reports of progress, and between looks for a signal.
const INTERVAL: Duration = Duration::from_millis(50);
/// What the command has on a main thread.
const STACK_SIZE: usize = 8 << 20;

/// Runs a command line as the program does, and gives the exit code.
#[pyfunction]
pub(crate) fn run(py: Python<'_>, words: Vec<OsString>) -> u8 {
    py.detach(|| ndcast_cli::run(&words))
}

/// The name of each of a command's flags, how many values it takes, and whether it repeats.
#[pyfunction]
pub(crate) fn flags(command: &str) -> PyResult<Vec<(String, usize, bool)>> {
    let flags = ndcast_cli::flags(command).ok_or_else(|| bad_value("there is no such command"))?;
    Ok(flags.into_iter().map(|flag| (flag.name, flag.value_count, flag.repeats)).collect())
}

/// Runs a command line, and gives its JSON. An exception from a callback or from a signal's
/// handler stops the work, and is raised once that has cleaned up.
#[pyfunction]
pub(crate) fn call(
    words: Vec<OsString>,
    warn: &Bound<'_, PyAny>,
    progress: &Bound<'_, PyAny>,
) -> PyResult<String> {
    let py = warn.py();
    let (sender, mut events) = mpsc::channel();
    let relay = Arc::new(Relay { sender, last_report: Mutex::new(None) });
    let worker = thread::Builder::new()
        .stack_size(STACK_SIZE)
        .spawn(move || ndcast_cli::call(&words, relay))?;

    let (mut json, mut raised) = (String::new(), None);
    loop {
        let event = next(py, &mut events);
        let mut serve = |task: &dyn Fn() -> PyResult<()>| {
            if raised.is_none() {
                raised = py.check_signals().and_then(|()| task()).err();
            }
            raised.is_none()
        };
        match event {
            Ok(Event::Answer(answer)) => json = answer,
            Ok(Event::Warning(message)) => _ = serve(&|| warn.call1((&message,)).map(drop)),
            Ok(Event::Progress { done, total, go_on }) => {
                _ = go_on.send(serve(&|| progress.call1((done, total)).map(drop)));
            }
            Err(RecvTimeoutError::Timeout) => _ = serve(&|| Ok(())),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    let outcome = py.detach(|| worker.join()).unwrap_or_else(|cause| panic::resume_unwind(cause));
    match (raised, outcome) {
        (Some(error), _) => Err(error),
        (None, Ok(()) | Err(Failure::Difference)) => Ok(json),
        (None, Err(failure)) => Err(from_command(failure)),
    }
}

/// Waits without the GIL. Only a mutable reference to a `Receiver` may cross into that.
fn next(py: Python<'_>, events: &mut Receiver<Event>) -> Result<Event, RecvTimeoutError> {
    py.detach(move || events.recv_timeout(INTERVAL))
}

enum Event {
    Answer(String),
    Warning(String),
    /// The work waits for a reply on `go_on`.
    Progress {
        done: u64,
        total: u64,
        go_on: Sender<bool>,
    },
}

/// Passes what the command says to the caller's thread, which listens until the command ends.
struct Relay {
    sender: Sender<Event>,
    /// When progress was last passed on, and whether that said that all was done.
    last_report: Mutex<Option<(Instant, bool)>>,
}

impl Caller for Relay {
    fn answer(&self, json: String) {
        let _ = self.sender.send(Event::Answer(json));
    }

    fn warn(&self, message: String) {
        let _ = self.sender.send(Event::Warning(message));
    }

    fn progress(&self, progress: Progress<'_>) -> ControlFlow<()> {
        let (done, total) = (progress.done(), progress.total());
        let mut last = self.last_report.lock().unwrap_or_else(PoisonError::into_inner);
        if last.is_some_and(|(at, was_done)| at.elapsed() < INTERVAL && was_done == (done == total))
        {
            return ControlFlow::Continue(());
        }
        let (go_on, reply) = mpsc::channel();
        let _ = self.sender.send(Event::Progress { done, total, go_on });
        if reply.recv() != Ok(true) {
            return ControlFlow::Break(());
        }
        *last = Some((Instant::now(), done == total));
        ControlFlow::Continue(())
    }
}
