//! `tappet completions`.

use std::process::ExitCode;

use clap::{Args, Command, CommandFactory};
use clap_complete::Shell;

use crate::failure::Outcome;
use crate::{CommandLine, console};

#[derive(Args)]
pub struct Arguments {
    /// The shell that is to load it
    shell: Shell,
}

pub fn main(arguments: Arguments) -> Outcome {
    // Into memory first, because `generate` panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut visible(&CommandLine::command()), "tappet", &mut script);
    console::print(&String::from_utf8_lossy(&script))?;
    Ok(ExitCode::SUCCESS)
}

/// The generators would offer hidden commands too.
fn visible(all: &Command) -> Command {
    let commands = all.get_subcommands().filter(|command| !command.is_hide_set());
    Command::new("tappet").version(env!("CARGO_PKG_VERSION")).subcommands(commands.cloned())
}
