//! `tappet graph`.

mod diagram;
mod dot;
mod label;
mod svg;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueEnum, ValueHint};

use crate::console;
use crate::failure::{Failure, Outcome};
use crate::program::CompileFlags;

#[derive(Args)]
pub struct Arguments {
    /// The `.flow` file
    #[arg(value_name = "PROGRAM", value_hint = ValueHint::FilePath)]
    program: PathBuf,

    /// Write the picture here, not to standard output
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output: Option<PathBuf>,

    /// The picture's format [default: dot for a file named *.dot or *.gv, otherwise svg]
    #[arg(long, alias = "format", value_name = "FORMAT")]
    output_format: Option<Format>,

    #[command(flatten)]
    compile: CompileFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Svg,
    Dot,
}

pub fn main(arguments: Arguments) -> Outcome {
    let output = arguments.output.filter(|path| path.as_os_str() != "-");
    let extension = output.as_ref().and_then(|path| path.extension()).map(|text| text.to_string_lossy().to_lowercase());
    let format = match (arguments.output_format, extension.as_deref()) {
        (_, Some("flow")) => return Err(Failure::Usage("`--output` names a program, not a picture".to_owned())),
        (Some(format), _) => format,
        (None, Some("dot" | "gv")) => Format::Dot,
        (None, Some("svg") | None) => Format::Svg,
        (None, Some(other)) => {
            return Err(Failure::Usage(format!(
                "cannot draw a .{other} file; name it .svg or .dot, or give `--output-format`"
            )));
        }
    };
    let diagrams = diagram::diagrams(&arguments.compile.lower(&arguments.program)?.program);
    let picture = match format {
        Format::Svg => svg::write(&diagrams).map_err(Failure::Failed)?,
        Format::Dot => dot::write(&diagrams),
    };
    match output {
        Some(path) => fs::write(&path, picture)
            .map_err(|error| Failure::Failed(format!("cannot write {}: {error}", path.display())))?,
        None => console::print(&picture)?,
    }
    Ok(ExitCode::SUCCESS)
}
