//! The name under which a run with `--state` numbers its messages. It must outlast a kill before any checkpoint.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use tappet_brokers::Writer;

use crate::failure::Failure;

const HEADER: &str = "tappet writer";
const VERSION: &str = "1";

/// `purpose` is a hash of what the run is of. Until there is a checkpoint, a run of something else may take the folder.
pub fn load_or_make(folder: &Path, purpose: u64, has_checkpoint: bool) -> Result<String, Failure> {
    let (path, purpose) = (folder.join("writer"), format!("{purpose:016x}"));
    let failed = |cause: &dyn std::fmt::Display| Failure::Failed(format!("cannot use {}: {cause}", path.display()));
    match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !has_checkpoint => {}
        Err(error) => return Err(failed(&error)),
        Ok(text) => match text.strip_prefix(HEADER).unwrap_or("").split_whitespace().collect::<Vec<_>>()[..] {
            [VERSION, saved, id] if has_checkpoint || saved == purpose => return Ok(id.to_owned()),
            [VERSION, _, _] => {}
            [] | [VERSION, ..] => return Err(failed(&"it is damaged")),
            [version, ..] => {
                return Err(failed(&format!("it has format version {version}, which this release cannot read")));
            }
        },
    }
    let (id, partial) = (Writer::random_id(), folder.join("writer.partial"));
    let write = || {
        let mut file = File::create(&partial)?;
        writeln!(file, "{HEADER} {VERSION} {purpose} {id}")?;
        file.sync_all()?;
        fs::rename(&partial, &path)?;
        File::open(folder)?.sync_all()
    };
    write().map(|()| id).map_err(|error| failed(&error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_format_version_1_gives_its_name() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("writer"), "tappet writer 1 000000000000002a 0123456789abcdef\n").unwrap();
        let name = |purpose, has_checkpoint| load_or_make(folder.path(), purpose, has_checkpoint).ok().unwrap();
        assert_eq!([name(42, false), name(7, true)], ["0123456789abcdef"; 2]);
        assert_ne!(name(7, false), "0123456789abcdef");
    }
}
