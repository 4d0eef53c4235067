//! `tappet expand`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueHint};
use tappet::Compiler;
use tappet::internal::{self, language};

use crate::console;
use crate::failure::{Failure, Outcome};

#[derive(Args)]
pub struct Arguments {
    /// The `.flow` file
    #[arg(value_name = "PROGRAM", value_hint = ValueHint::FilePath)]
    program: PathBuf,
}

pub fn main(arguments: Arguments) -> Outcome {
    let source = internal::read_source(&arguments.program)?;
    let expanded = internal::with_request(&Compiler::new(), source, language::expand);
    console::print(&expanded.map_err(Failure::Diagnostics)?)?;
    Ok(ExitCode::SUCCESS)
}
