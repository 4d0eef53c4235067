//! Why a command stopped, and the exit status that says so.

use std::io;
use std::process::ExitCode;

use tappet::CompileError;
use tappet::internal::language::Diagnostics;
use tappet::internal::{self, RunError};

use crate::console;

pub const FAILED: u8 = 1;
pub const WRONG: u8 = 2;
pub const REJECTED: u8 = 3;

/// What every command's `main` gives.
pub type Outcome = Result<ExitCode, Failure>;

pub enum Failure {
    /// The command line is wrong.
    Usage(String),
    Compile(CompileError),
    Diagnostics(Diagnostics),
    Failed(String),
    /// Whoever read the output has had enough.
    ClosedPipe,
}

impl Failure {
    pub fn report(self) -> ExitCode {
        match &self {
            Failure::Usage(message) | Failure::Failed(message) => console::error(message),
            Failure::Compile(error) => console::say(internal::render_error(error, console::colour()).trim_end()),
            Failure::Diagnostics(errors) => console::say(errors.render(console::colour()).trim_end()),
            Failure::ClosedPipe => {}
        }
        ExitCode::from(match self {
            Failure::Usage(_) | Failure::Compile(_) | Failure::Diagnostics(_) => WRONG,
            Failure::Failed(_) => FAILED,
            Failure::ClosedPipe => 0,
        })
    }
}

impl From<CompileError> for Failure {
    fn from(error: CompileError) -> Failure {
        Failure::Compile(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        if error.kind() == io::ErrorKind::BrokenPipe { Failure::ClosedPipe } else { Failure::Failed(error.to_string()) }
    }
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Failure {
        match error {
            RunError::Setup(message) => Failure::Usage(message),
            RunError::Sink(error) => error.into(),
            RunError::Strict(reject) => Failure::Failed(format!("{reject} (`--strict` stops at the first reject)")),
            other => Failure::Failed(other.to_string()),
        }
    }
}
