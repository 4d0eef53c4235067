//! `tappet completions`.

use std::process::ExitCode;

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::failure::Outcome;
use crate::{CommandLine, console};

#[derive(Args)]
pub struct Arguments {
    shell: Shell,
}

pub fn main(arguments: Arguments) -> Outcome {
    // Into memory first, because `generate` panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut CommandLine::command(), "tappet", &mut script);
    console::print(&String::from_utf8_lossy(&script))?;
    Ok(ExitCode::SUCCESS)
}
