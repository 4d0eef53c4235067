//! `tappet fmt`.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, ValueHint};
use tappet::internal::language::{self, SourceFile};

use crate::console;
use crate::failure::{FAILED, Failure, Outcome};

#[derive(Args)]
pub struct Arguments {
    /// The `.flow` files to rewrite; `-` formats standard input to standard output
    #[arg(required = true, value_name = "PROGRAM", value_hint = ValueHint::FilePath)]
    files: Vec<PathBuf>,

    /// Change nothing: name the files that would change, and exit with 1 if there are any
    #[arg(long)]
    check: bool,
}

pub fn main(arguments: Arguments) -> Outcome {
    let (mut failed, mut differs) = (None, false);
    for path in &arguments.files {
        match format_file(path, arguments.check) {
            Ok(changes) => differs |= changes,
            Err(failure) => failed = Some(failure.report()),
        }
    }
    Ok(failed.unwrap_or(if differs && arguments.check { FAILED.into() } else { ExitCode::SUCCESS }))
}

/// Gives whether the file was not yet in the standard style.
fn format_file(path: &Path, check: bool) -> Result<bool, Failure> {
    let is_piped = path == "-";
    let source = match is_piped {
        true => read("standard input".to_owned(), Ok(io::stdin().lock())),
        false => read(path.display().to_string(), fs::File::open(path)),
    }?;
    let formatted = language::format(&source).map_err(Failure::Diagnostics)?;
    let differs = formatted != source.text;
    if check && differs {
        let (old, new) = (source.text.split_inclusive('\n'), formatted.split_inclusive('\n'));
        let line = 1 + old.zip(new).take_while(|(old, new)| old == new).count();
        console::labelled("not formatted", console::YELLOW, &format!("{}:{line}", source.name));
    } else if is_piped && !check {
        console::print(&formatted)?;
    } else if differs {
        replace(path, &formatted).map_err(|error| Failure::Failed(format!("cannot write {}: {error}", source.name)))?;
    }
    Ok(differs)
}

fn read(name: String, opened: io::Result<impl Read>) -> Result<SourceFile, Failure> {
    let reader = opened.map_err(|error| Failure::Usage(format!("cannot read {name}: {error}")))?;
    SourceFile::read(name, reader).map_err(Failure::Usage)
}

/// Renames a finished copy over the file, so that a crash leaves either the old text or the new.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    // A symbolic link is to stay one.
    let path = path.canonicalize()?;
    let metadata = fs::metadata(&path)?;
    if !metadata.is_file() || metadata.permissions().readonly() {
        return Err(io::Error::other(if metadata.is_file() { "it is read-only" } else { "it is not a regular file" }));
    }
    let mut copy = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    copy.write_all(text.as_bytes())?;
    copy.as_file().set_permissions(metadata.permissions())?;
    copy.as_file().sync_all()?;
    copy.persist(&path).map(drop).map_err(|failure| failure.error)
}
