//! `tappet new`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, ValueHint};

use crate::console;
use crate::failure::{Failure, Outcome};

/// Its comments have `NAME` for its name.
const PROGRAM: &str = include_str!("starter.flow");
const SAMPLE: &str = include_str!("starter.csv");

#[derive(Args)]
pub struct Arguments {
    /// The folder to write NAME.flow and NAME.csv in. It is made if it is not there
    #[arg(value_name = "NAME", value_hint = ValueHint::DirPath)]
    folder: PathBuf,
}

pub fn main(Arguments { mut folder }: Arguments) -> Outcome {
    if folder.extension().is_some_and(|extension| extension == "flow") {
        folder.set_extension("");
    }
    let name = folder.file_name().and_then(|name| name.to_str()).filter(|name| is_plain(name)).ok_or_else(|| {
        let rule = "use letters, digits, `_`, `.` and `-`, starting with neither of the last two";
        Failure::Usage(format!("`{}` cannot name a program: {rule}", folder.display()))
    })?;
    let [program, sample] = ["flow", "csv"].map(|extension| folder.join(format!("{name}.{extension}")));

    fs::create_dir_all(&folder).map_err(|error| refusal(&folder, &error))?;
    write_new(&program, &PROGRAM.replace("NAME", name))?;
    write_new(&sample, SAMPLE).inspect_err(|_| _ = fs::remove_file(&program))?;

    let (program, sample) = (program.display(), sample.display());
    let next = format!("in {}, try `tappet run {name}.flow --input {name}.csv`", folder.display());
    console::labelled("ok", console::GREEN, &format!("wrote {program} and {sample}\n{next}"));
    Ok(ExitCode::SUCCESS)
}

/// Whether a shell takes it without quotes, and not for a flag.
fn is_plain(name: &str) -> bool {
    !name.starts_with(['.', '-']) && name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c))
}

/// Leaves the whole file, or none.
fn write_new(path: &Path, text: &str) -> Result<(), Failure> {
    let mut file = File::create_new(path).map_err(|error| refusal(path, &error))?;
    file.write_all(text.as_bytes()).map_err(|error| {
        let _ = fs::remove_file(path);
        Failure::Failed(format!("cannot write {}: {error}", path.display()))
    })
}

fn refusal(path: &Path, error: &io::Error) -> Failure {
    Failure::Usage(match error.kind() {
        io::ErrorKind::AlreadyExists => format!("{} is there already; choose another name", path.display()),
        _ => format!("cannot make {}: {error}", path.display()),
    })
}
