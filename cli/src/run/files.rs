//! Keeps a run from destroying a file that it should not.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::routes::Route;
use crate::failure::Failure;
use crate::reading::is_dash;

/// What makes two names one regular file. Devices and pipes have none, and may be shared.
#[derive(PartialEq, Eq)]
pub enum Identity {
    Existing { device: u64, inode: u64 },
    New(PathBuf),
}

impl Identity {
    fn existing(metadata: Metadata) -> Option<Identity> {
        metadata.is_file().then(|| Identity::Existing { device: metadata.dev(), inode: metadata.ino() })
    }

    fn of_input(path: &Path) -> Option<Identity> {
        Identity::existing(if is_dash(path) { metadata_of(io::stdin()) } else { path.metadata() }.ok()?)
    }

    pub fn of_output(path: &Path) -> Option<Identity> {
        match if is_dash(path) { metadata_of(io::stdout()) } else { path.metadata() } {
            Ok(metadata) => Identity::existing(metadata),
            Err(_) => {
                let path = std::path::absolute(path).ok()?;
                Some(Identity::New(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
            }
        }
    }
}

fn metadata_of(stream: impl AsFd) -> io::Result<Metadata> {
    File::from(stream.as_fd().try_clone_to_owned()?).metadata()
}

pub fn is_program(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "flow")
}

/// Whether standard output goes to another process, which may well be drawing on the terminal.
pub fn stdout_is_pipe() -> bool {
    metadata_of(io::stdout()).is_ok_and(|metadata| metadata.file_type().is_fifo())
}

/// Refuses to write to a file that the run reads, or to write two things to one file.
pub fn refuse_clashes(
    program: &Path,
    inputs: &[Route],
    outputs: &[Route],
    logs: &[(&str, &Path)],
) -> Result<(), Failure> {
    let shown = |path: &Path| if is_dash(path) { "standard output".to_owned() } else { path.display().to_string() };
    for path in outputs.iter().map(|route| route.path.as_path()).chain(logs.iter().map(|log| log.1)) {
        let Some(identity) = Identity::of_output(path) else { continue };
        let is = |read: &Path| Identity::of_input(read).as_ref() == Some(&identity);
        // By its extension too, which covers the files that the program uses.
        let role = if is(program) || path.exists() && is_program(path) {
            "a program"
        } else if inputs.iter().any(|route| is(&route.path)) {
            "an input of this run"
        } else {
            continue;
        };
        return Err(Failure::Usage(format!("will not write to {}: it is {role}", shown(path))));
    }
    for (index, &(flag, path)) in logs.iter().enumerate() {
        let identity = Identity::of_output(path);
        let shares = |other: &Path| match identity {
            Some(_) => Identity::of_output(other) == identity,
            None => is_dash(path) && is_dash(other),
        };
        let others = outputs.iter().map(|route| ("an output".to_owned(), route.path.as_path()));
        let mut others = others.chain(logs[..index].iter().map(|&(flag, path)| (format!("`{flag}`"), path)));
        if let Some((other, _)) = others.find(|(_, other)| shares(other)) {
            return Err(Failure::Usage(format!("{} cannot take both {other} and `{flag}`", shown(path))));
        }
    }
    Ok(())
}

/// Refuses a name that promises a format which is not written, as JSON Lines under it would open nowhere.
pub fn refuse_foreign_format(path: &Path) -> Result<(), Failure> {
    const FOREIGN: &str = "arrow avro bz2 db feather html lz4 ods orc parquet pdf sqlite xls xlsx xml xz yaml yml zip";
    match path.extension().and_then(|extension| extension.to_str()) {
        Some(extension) if FOREIGN.split(' ').any(|foreign| foreign.eq_ignore_ascii_case(extension)) => {
            Err(Failure::Usage(format!(
                "cannot write {}: there is no `{extension}` output; end the name in `.csv` or `.jsonl`, or give `--output-format`",
                path.display()
            )))
        }
        _ => Ok(()),
    }
}

/// Finds out whether all of these can be written, and leaves every one as it was.
pub fn check_writable<'a>(paths: impl Iterator<Item = &'a Path>) -> Result<(), Failure> {
    for path in paths.filter(|path| !is_dash(path)) {
        let tried = match path.metadata() {
            // Opening and closing a named pipe would end its reader.
            Ok(metadata) if metadata.file_type().is_fifo() => Ok(()),
            Ok(_) => File::options().write(true).open(path).map(drop),
            Err(_) if path.is_symlink() => Ok(()),
            Err(_) => File::create_new(path).and_then(|_| fs::remove_file(path)),
        };
        tried.map_err(|error| Failure::Usage(format!("cannot write {}: {error}", path.display())))?;
    }
    Ok(())
}
