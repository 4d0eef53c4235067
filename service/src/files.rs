//! Steps with files that must outlast a crash.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::Error;

/// Gives an I/O error the action and the path that it belongs to.
pub trait At<T> {
    fn at(self, action: &str, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, action: &str, path: &Path) -> Result<T, Error> {
        self.map_err(|error| Error::Unavailable(format!("cannot {action} {}: {error}", path.display())))
    }
}

pub fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!("{} is damaged: {cause}", path.display()))
}

pub fn later_version(path: &Path, version: u32) -> Error {
    Error::Unavailable(format!("{} has format version {version}, which this release cannot read", path.display()))
}

pub fn sync_folder(folder: &Path) -> Result<(), Error> {
    File::open(folder).and_then(|folder| folder.sync_all()).at("write", folder)
}

/// Makes the folder and any above it, for the owner alone: they hold clients' events.
pub fn make_folder(folder: &Path) -> Result<(), Error> {
    use std::os::unix::fs::DirBuilderExt;

    if folder.is_dir() {
        return Ok(());
    }
    let parent = folder.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    make_folder(parent)?;
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).at("make", folder)?;
    sync_folder(parent)
}

/// Puts a file in place, whole or not at all. It stays open at its end.
pub fn write_whole(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<File, Error> {
    // Each series has one such name, so a crash leaves no more than one, and threads that write others do not meet.
    let name = path.file_name().expect("a file has a name").to_string_lossy();
    let partial = path.with_file_name(format!("{}.partial", name.split('-').next().unwrap_or(&name)));
    let written = File::create(&partial).and_then(|mut file| {
        write(&mut file)?;
        file.sync_all()?;
        fs::rename(&partial, path).map(|()| file)
    });
    if written.is_err() {
        // It gives back the space. If it cannot, the next attempt overwrites the file.
        let _ = fs::remove_file(&partial);
    }
    let file = written.at("write", path)?;
    sync_folder(path.parent().expect("a file is in a folder")).map(|()| file)
}

pub fn remove(path: &Path) -> Result<(), Error> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.at("remove", path),
    }
}

/// Files that are named by a prefix and a number, and sort by it.
#[derive(Clone, Debug)]
pub struct Series {
    pub folder: PathBuf,
    pub prefix: &'static str,
}

impl Series {
    pub fn path(&self, number: u64) -> PathBuf {
        self.folder.join(format!("{}{number:020}", self.prefix))
    }

    /// In order. A folder that is not there has none.
    pub fn numbers(&self) -> Result<Vec<u64>, Error> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.at("read", &self.folder)?,
        };
        let mut numbers = Vec::new();
        for entry in entries {
            let entry = entry.at("read", &self.folder)?;
            let number = entry.file_name().to_str().and_then(|name| name.strip_prefix(self.prefix)?.parse().ok());
            numbers.extend(number.filter(|&number| self.path(number) == entry.path()));
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub fn bytes(&self) -> Result<u64, Error> {
        let length = |number| fs::metadata(self.path(number)).map_or(0, |metadata| metadata.len());
        Ok(self.numbers()?.into_iter().map(length).sum())
    }
}
