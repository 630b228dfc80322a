//! Results on standard output, and everything else on standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use console::style;
use serde::Serialize;

use crate::failure::{Failure, Outcome};
use crate::text::printable;

pub(crate) struct Console {
    json: bool,
}

/// A command's result. It serialises as the JSON form, and can write itself as text.
pub(crate) trait Answer: Serialize {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()>;
}

impl Console {
    pub(crate) fn new(json: bool) -> Self {
        Self { json }
    }

    pub(crate) fn is_json(&self) -> bool {
        self.json
    }

    /// Prints a result. A reader that has stopped listening, such as `head`, is no failure.
    pub(crate) fn answer(&self, answer: &impl Answer) -> Outcome {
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
        self.tell("warning", message);
    }

    pub(crate) fn tell(&self, label: &str, message: impl Display) {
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
