//! The folder that holds a run's last two checkpoints.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::record::{Checkpoint, Record, Unusable};
use crate::RunError;

const PREFIX: &str = "checkpoint-";
const PARTIAL: &str = "checkpoint.partial";
const LOCK: &str = "lock";
const LOCK_WAIT: Duration = Duration::from_secs(3);

/// No other process can open the folder while this exists.
pub struct Store {
    folder: PathBuf,
    _lock: File,
    /// The numbers of the files that are there, in order, damaged or not.
    numbers: Vec<u64>,
    /// The newest that is known to be whole.
    whole: Option<u64>,
}

fn failed(action: &str, path: &Path, error: io::Error) -> RunError {
    RunError::Checkpoint(format!("cannot {action} {}: {error}", path.display()))
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// A checkpoint must outlive neither the bytes nor the name of a file that it speaks of.
pub fn sync_output(path: &Path, file: &File) -> Result<(), RunError> {
    // A folder that cannot be read cannot be synced, which is no reason to stop.
    let folder = path.canonicalize().ok().and_then(|path| File::open(path.parent()?).ok());
    file.sync_data()
        .and_then(|()| folder.map_or(Ok(()), |it| it.sync_all()))
        .map_err(|error| failed("write", path, error))
}

/// A run that was just killed holds its lock until the system has finished with its memory.
pub fn lock_soon(lock: &File) -> Result<(), TryLockError> {
    retry_while_held(|| lock.try_lock())
}

fn retry_while_held(mut attempt: impl FnMut() -> Result<(), TryLockError>) -> Result<(), TryLockError> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(TryLockError::WouldBlock) if started.elapsed() < LOCK_WAIT => thread::sleep(Duration::from_millis(10)),
            outcome => return outcome,
        }
    }
}

impl Store {
    /// Makes the folder if it is not there, and locks it.
    pub fn open(folder: &Path) -> Result<Store, RunError> {
        let refuse = |error| failed("keep checkpoints in", folder, error);
        if !folder.is_dir() {
            fs::create_dir_all(folder).and_then(|()| sync_folder(&folder.join(".."))).map_err(refuse)?;
        }
        let lock = File::options().append(true).create(true).open(folder.join(LOCK)).map_err(refuse)?;
        lock_soon(&lock).map_err(|error| match error {
            TryLockError::WouldBlock => RunError::Checkpoint(format!("another run is using {}", folder.display())),
            TryLockError::Error(error) => refuse(error),
        })?;
        let mut store = Store { folder: folder.to_owned(), _lock: lock, numbers: Vec::new(), whole: None };
        for entry in fs::read_dir(folder).map_err(refuse)? {
            let entry = entry.map_err(refuse)?;
            let number = entry.file_name().to_str().and_then(|name| name.strip_prefix(PREFIX)?.parse().ok());
            store.numbers.extend(number.filter(|&number| number < u64::MAX && store.path(number) == entry.path()));
        }
        store.numbers.sort_unstable();
        Ok(store)
    }

    fn path(&self, number: u64) -> PathBuf {
        self.folder.join(format!("{PREFIX}{number:08}"))
    }

    /// The newest checkpoint that is whole, or none if the run is to start from the beginning.
    pub fn load(&mut self, mut warn: impl FnMut(String)) -> Result<Option<Checkpoint>, RunError> {
        let mut damaged = Vec::new();
        for &number in self.numbers.iter().rev() {
            let path = self.path(number);
            let opened = File::open(&path).and_then(|file| Ok((file.metadata()?.len(), file))).map_err(Unusable::Io);
            match opened.and_then(|(length, file)| Checkpoint::read(file, length)) {
                Ok(checkpoint) => {
                    damaged.iter().for_each(|flaw| warn(format!("{flaw}; going back to {}", path.display())));
                    self.whole = Some(number);
                    return Ok(Some(checkpoint));
                }
                Err(Unusable::Damaged(cause)) => damaged.push(format!("{} cannot be used: {cause}", path.display())),
                Err(Unusable::Io(error)) => return Err(failed("read", &path, error)),
                Err(Unusable::Version(version)) => {
                    let path = path.display();
                    return Err(RunError::Checkpoint(format!(
                        "{path} has format version {version}, which this release cannot read"
                    )));
                }
            }
        }
        // What came before the first checkpoint is the beginning.
        if self.numbers.iter().any(|&number| number > 1) {
            let (flaws, folder) = (damaged.join("\n"), self.folder.display());
            return Err(RunError::Checkpoint(format!("{flaws}\nremove {folder} to start from the beginning")));
        }
        damaged.iter().for_each(|flaw| warn(format!("{flaw}; going back to the beginning")));
        Ok(None)
    }

    /// Adds a checkpoint, whole or not at all, and then removes all others but the one before.
    pub(super) fn commit(&mut self, record: &Record, feed: Option<&[u8]>, parts: &[Vec<u8>]) -> Result<(), RunError> {
        let (number, partial) = (self.numbers.last().map_or(1, |last| last + 1), self.folder.join(PARTIAL));
        let write = || {
            let mut file = File::create(&partial)?;
            record.write(feed, parts, &mut file)?;
            file.sync_all()?;
            fs::rename(&partial, self.path(number))?;
            sync_folder(&self.folder)
        };
        if let Err(error) = write() {
            // It gives back the space, and if it cannot, the next checkpoint overwrites the file.
            let _ = fs::remove_file(&partial);
            return Err(failed("write a checkpoint in", &self.folder, error));
        }
        let kept = self.whole.replace(number).into_iter().chain([number]).collect();
        for old in std::mem::replace(&mut self.numbers, kept).into_iter().filter(|old| !self.numbers.contains(old)) {
            match fs::remove_file(self.path(old)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    return Err(failed("remove", &self.path(old), error));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_that_is_about_to_be_released_is_waited_for() {
        let folder = tempfile::tempdir().unwrap();
        let mut dying = Some(Store::open(folder.path()).unwrap());
        let lock = File::open(folder.path().join(LOCK)).unwrap();
        let attempt = || {
            let outcome = lock.try_lock();
            assert!(dying.take().is_none() || outcome.is_err());
            outcome
        };
        retry_while_held(attempt).unwrap();
    }
}
