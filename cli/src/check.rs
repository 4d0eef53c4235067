//! `tappet check`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, ValueHint};
use tappet::internal::connectors::{MessageReader, ReadOptions};
use tappet::internal::ir;

use crate::console::{self, counted};
use crate::failure::{Failure, Outcome};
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
        match check(&arguments.compile, path) {
            Ok(program) => {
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

fn check(flags: &CompileFlags, path: &Path) -> Result<ir::Program, Failure> {
    let program = flags.lower(path)?.program;
    // Only a reader knows whether an input can be read as it is declared.
    for input in &program.inputs {
        MessageReader::new(&path.display().to_string(), &[&input.spec], &ReadOptions::default())
            .map_err(|error| Failure::Usage(error.0))?;
    }
    Ok(program)
}
