//! `ndcast completions`.

use std::io::{self, Write};

use clap::CommandFactory;
use clap_complete::Shell;
use serde::Serialize;

use crate::Cli;
use crate::console::{Answer, Console};
use crate::failure::Outcome;

/// Print a script that completes ndcast's commands and flags in a shell
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  ndcast completions bash > ~/.local/share/bash-completion/completions/ndcast"
)]
pub(crate) struct Args {
    /// The shell to write the script for
    #[arg(ignore_case = true)]
    shell: Shell,
}

#[derive(Serialize)]
struct Script {
    shell: String,
    script: String,
}

impl Args {
    pub(crate) fn run(self, console: &Console) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "ndcast", &mut script);
        console.answer(&Script {
            shell: self.shell.to_string(),
            script: String::from_utf8_lossy(&script).into_owned(),
        })
    }
}

impl Answer for Script {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(self.script.as_bytes())
    }
}
