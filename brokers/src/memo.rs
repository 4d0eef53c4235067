//! The file in which an outlet notes how far it has got.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::position::read_versioned;
use crate::{Address, Error, Result};

const VERSION: u32 = 1;

/// It may lag behind the truth, and is never ahead of it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Memo {
    version: u32,
    writer: String,
    sink: String,
    /// Every message numbered below this is delivered.
    pub next: u64,
    /// For each partition, an offset before which it has no message numbered `next` or above. There are none until
    /// the first connection, and nothing is sent until they are on disk.
    pub marks: Option<Vec<u64>>,
}

impl Memo {
    pub fn load(path: Option<&Path>, address: &Address, writer: &str) -> Result<Memo> {
        let fresh =
            Memo { version: VERSION, writer: writer.to_owned(), sink: address.topic_identity(), next: 0, marks: None };
        let Some(path) = path else { return Ok(fresh) };
        let stored: Memo = match fs::read(path) {
            Ok(bytes) => read_versioned(&bytes, VERSION, &path.display().to_string())?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(fresh),
            Err(error) => return Err(Error::fatal(format!("cannot read {}: {error}", path.display()))),
        };
        Ok(match stored {
            _ if stored.writer != fresh.writer => fresh,
            // The output was pointed elsewhere, and carries on there.
            _ if stored.sink != fresh.sink => Memo { next: stored.next, ..fresh },
            _ => stored,
        })
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let write = || {
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
            fs::create_dir_all(folder)?;
            let draft = path.with_added_extension("new");
            let mut file = File::create(&draft)?;
            file.write_all(&serde_json::to_vec(self)?)?;
            file.sync_data()?;
            fs::rename(&draft, path)?;
            File::open(folder)?.sync_all()
        };
        write().map_err(|error: io::Error| Error::fatal(format!("cannot write {}: {error}", path.display())))
    }
}
