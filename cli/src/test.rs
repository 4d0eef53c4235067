//! `tappet test`.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueHint};
use tappet::internal::connectors::printable;

use crate::console::{self, GREEN, RED};
use crate::failure::{FAILED, Outcome};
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
    let colour = console::takes_colour(&io::stdout());
    let (mut passed, mut failed, mut wrong) = (0, 0, None);
    let (mut report, mut written) = (String::new(), Ok(()));
    for path in &arguments.programs {
        let outcomes = match arguments.compile.compile(path) {
            Ok(program) => program.test(),
            Err(failure) => {
                wrong = Some(failure.report());
                continue;
            }
        };
        if outcomes.is_empty() {
            console::warning(&format!("{} has no `test` blocks", path.display()));
        }
        for outcome in outcomes {
            let (label, style, count) = match outcome.failure {
                None => ("ok    ", GREEN, &mut passed),
                Some(_) => ("FAILED", RED, &mut failed),
            };
            *count += 1;
            let title = format!("{}: {}", path.display(), outcome.name);
            report += &format!("{} {}\n", console::paint(label, style, colour), printable(&title));
            for line in outcome.failure.iter().flat_map(|failure| failure.lines()) {
                report += &format!("       {}\n", printable(line));
            }
        }
        written = written.and_then(|()| console::print(&std::mem::take(&mut report)));
    }
    if passed + failed > 0 {
        written = written.and_then(|()| console::print(&format!("{passed} passed, {failed} failed\n")));
    }
    // A failed test must show in the status even if nobody reads the report.
    match wrong {
        Some(status) => Ok(status),
        None if failed > 0 => Ok(ExitCode::from(FAILED)),
        None => Ok(written.map(|()| ExitCode::SUCCESS)?),
    }
}
