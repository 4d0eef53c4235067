//! `tappet infer`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueHint};
use tappet::internal::connectors;

use crate::console;
use crate::failure::{Failure, Outcome};
use crate::reading::{self, ReadFlags};

#[derive(Args)]
pub struct Arguments {
    /// A sample of the input, or `-` for standard input
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,

    #[command(flatten)]
    read: ReadFlags,
}

pub fn main(Arguments { file, read }: Arguments) -> Outcome {
    let location = reading::location(&file)?;
    // As in `run`, a name that is not a file's is a fault of the command line.
    let kind =
        if reading::is_dash(&file) || file.exists() && !file.is_dir() { Failure::Failed } else { Failure::Usage };
    console::print(&connectors::infer(location, &read.options()).map_err(|error| kind(error.0))?)?;
    Ok(ExitCode::SUCCESS)
}
