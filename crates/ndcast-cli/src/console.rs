//! Results on standard output, and everything else on standard error; or all of it to a [`Caller`].

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use console::style;
use serde::Serialize;

use crate::caller::Caller;
use crate::failure::{Failure, Outcome};
use crate::progress::Meter;
use crate::text::printable;

pub(crate) struct Console {
    json: bool,
    caller: Option<Arc<dyn Caller>>,
}

/// A command's result. It serialises as the JSON form, and can write itself as text.
pub(crate) trait Answer: Serialize {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()>;
}

impl Console {
    pub(crate) fn new(json: bool) -> Self {
        Self { json, caller: None }
    }

    pub(crate) fn for_caller(caller: Arc<dyn Caller>) -> Self {
        Self { json: true, caller: Some(caller) }
    }

    pub(crate) fn meter(&self) -> Meter {
        self.caller.clone().map_or_else(Meter::bar, Meter::Caller)
    }

    pub(crate) fn is_json(&self) -> bool {
        self.json
    }

    /// Prints a result. A reader that has stopped listening, such as `head`, is no failure.
    pub(crate) fn answer(&self, answer: &impl Answer) -> Outcome {
        if let Some(caller) = &self.caller {
            caller.answer(serde_json::to_string(answer).map_err(Failure::new)?);
            return Ok(());
        }
        let mut out = BufWriter::new(io::stdout().lock());
        let written =
            if self.json { write_json(answer, &mut out) } else { answer.write_text(&mut out) };
        match written.and_then(|()| out.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Failure::new(format_args!("cannot write to standard output: {error}")))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn warn(&self, message: impl Display) {
        match &self.caller {
            Some(caller) => caller.warn(printable(&message.to_string()).into_owned()),
            None => self.tell("warning", message),
        }
    }

    pub(crate) fn tell(&self, label: &str, message: impl Display) {
        if self.caller.is_some() {
            return;
        }
        let label = match label {
            "error" | "interrupted" => style(label).red(),
            "warning" => style(label).yellow(),
            _ => style(label).cyan(),
        };
        let label = label.bold().for_stderr();
        let line = format!("{label}: {}\n", printable(&message.to_string()));
        // There is nowhere left to report that this failed.
        let _ = io::stderr().write_all(line.as_bytes());
    }
}

fn write_json(answer: &impl Serialize, out: &mut impl Write) -> io::Result<()> {
    answer.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, TerminalSafe))?;
    writeln!(out)
}

/// Compact JSON that also escapes the control characters which JSON itself lets through.
struct TerminalSafe;

impl serde_json::ser::Formatter for TerminalSafe {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        text.chars().try_for_each(|character| match character {
            _ if crate::text::is_control(character) => {
                write!(out, "\\u{:04x}", u32::from(character))
            }
            _ => out.write_all(character.encode_utf8(&mut [0; 4]).as_bytes()),
        })
    }
}
