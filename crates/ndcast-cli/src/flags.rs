//! A command's flags, as its parser defines them.

use clap::{Arg, ArgAction, CommandFactory};

use crate::Cli;

/// One flag of a command.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Flag {
    /// Its long name, without the dashes in front.
    pub name: String,
    /// How many values follow it; none for a switch.
    pub value_count: usize,
    /// Whether it can be given more than once.
    pub repeats: bool,
}

/// The flags of a command such as `convert`, without `--json` and `--help`. `None` if there is no
/// such command.
pub fn flags(command: &str) -> Option<Vec<Flag>> {
    let mut command = Cli::command().find_subcommand(command)?.clone().disable_help_flag(true);
    command.build();
    let flag = |arg: &Arg| {
        Some(Flag {
            name: arg.get_long()?.to_owned(),
            value_count: arg.get_num_args()?.min_values(),
            repeats: matches!(arg.get_action(), ArgAction::Append),
        })
    };
    Some(command.get_arguments().filter_map(flag).collect())
}
