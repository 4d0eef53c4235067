//! `tappet check`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueHint};

use crate::console::{self, counted};
use crate::failure::Outcome;
use crate::program::CompileFlags;

#[derive(Args)]
pub struct Arguments {
    /// The `.flow` files
    #[arg(required = true, value_name = "PROGRAM", value_hint = ValueHint::FilePath)]
    programs: Vec<PathBuf>,

    #[command(flatten)]
    compile: CompileFlags,
}

pub fn main(arguments: Arguments) -> Outcome {
    let mut status = ExitCode::SUCCESS;
    for path in &arguments.programs {
        match arguments.compile.lower(path) {
            Ok(compiled) => {
                let program = &compiled.program;
                let parts =
                    [(program.inputs.len(), "input"), (program.outputs.len(), "output"), (program.tests.len(), "test")];
                let parts = parts.map(|(count, noun)| counted(count as u64, noun)).join(", ");
                console::labelled("ok", console::GREEN, &format!("{} has {parts}", path.display()));
            }
            Err(failure) => status = failure.report(),
        }
    }
    Ok(status)
}
