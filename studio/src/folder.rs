//! The one folder that requests can reach.
//!
//! A path is made absolute with its symbolic links followed, and is used only if that is inside. Another process
//! that can write to the folder could change a link in between; it has no need of the studio to do harm.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tappet_server::{Code, Refusal};
use tempfile::{NamedTempFile, TempDir};

use crate::desk::lock;
use crate::limits::PROGRAM_BYTES_MAX;
use crate::request::{failed, invalid};

pub struct Folder {
    root: PathBuf,
    /// Held from the check of a file's version until the file is replaced.
    saving: Mutex<()>,
    _temporary: Option<TempDir>,
}

impl Folder {
    pub fn open(path: &Path) -> io::Result<Folder> {
        Ok(Folder { root: path.canonicalize()?, saving: Mutex::default(), _temporary: None })
    }

    pub(crate) fn temporary() -> io::Result<Folder> {
        let temporary = private_folder()?;
        Ok(Folder { root: temporary.path().canonicalize()?, saving: Mutex::default(), _temporary: Some(temporary) })
    }

    pub(crate) fn name(&self) -> String {
        self.root.file_name().unwrap_or(self.root.as_os_str()).to_string_lossy().into()
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// Where `path` leads. The last parts of it need not exist.
    fn resolve(&self, path: &str) -> Result<PathBuf, Refusal> {
        let mut reached = self.root.clone();
        for part in shortest(path)?.split('/') {
            reached.push(part);
            // A link that leads nowhere is refused like one that leads out, so that neither tells what is out there.
            if reached.is_symlink() {
                reached =
                    reached.canonicalize().ok().filter(|it| it.starts_with(&self.root)).ok_or_else(|| outside(path))?;
            }
        }
        Ok(reached)
    }

    /// The place of a regular file. Opening anything else could wait for ever.
    pub(crate) fn existing(&self, path: &str) -> Result<PathBuf, Refusal> {
        let place = self.resolve(path)?;
        match place.metadata().map_err(|error| trouble("read", path, &error))?.is_file() {
            true => Ok(place),
            false => Err(invalid(format!("{path} is not a regular file"))),
        }
    }

    /// A program's text, and the version of its bytes.
    pub(crate) fn read(&self, path: &str) -> Result<(String, String), Refusal> {
        let bytes = self.read_bytes(path)?;
        let version = version_of(&bytes);
        let text = String::from_utf8(bytes).map_err(|_| invalid(format!("{path} is not UTF-8")))?;
        Ok((text.strip_prefix('\u{feff}').unwrap_or(&text).to_owned(), version))
    }

    fn read_bytes(&self, path: &str) -> Result<Vec<u8>, Refusal> {
        let mut bytes = Vec::new();
        let read = File::open(self.existing(path)?)
            .and_then(|it| it.take(PROGRAM_BYTES_MAX as u64 + 1).read_to_end(&mut bytes));
        check_length(path, read.map_err(|error| trouble("read", path, &error))?).map(|()| bytes)
    }

    /// Replaces the file if it is still at `version`, or without one creates it. Gives the new version.
    pub(crate) fn save(&self, path: &str, text: &str, version: Option<&str>) -> Result<String, Refusal> {
        check_length(path, text.len())?;
        let (place, _saving) = (self.resolve(path)?, lock(&self.saving));
        let cannot = |error: io::Error| trouble("write", path, &error);
        let mut draft = self.draft(path)?;
        if let Ok(old) = place.metadata() {
            if old.permissions().readonly() {
                return Err(cannot(ErrorKind::PermissionDenied.into()));
            }
            draft.as_file().set_permissions(old.permissions()).map_err(cannot)?;
        }
        draft.write_all(text.as_bytes()).and_then(|()| draft.as_file().sync_all()).map_err(cannot)?;
        let conflict = |what: &str| Err(Refusal::new(Code::Conflict, format!("{path} {what}, so it was not saved")));
        // The check comes last, to leave another program the least time to write in between.
        let saved = match version.map(|version| (version, self.read_bytes(path))) {
            None => draft.persist_noclobber(&place),
            Some((version, Ok(bytes))) if version_of(&bytes) == version => draft.persist(&place),
            Some((_, Err(refusal))) if refusal.code == Code::NotFound => {
                return conflict("has been removed from the disk");
            }
            Some(_) => return conflict("has changed on disk"),
        };
        match saved {
            Ok(_) => Ok(version_of(text.as_bytes())),
            Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => conflict("already exists"),
            Err(refused) => Err(cannot(refused.error)),
        }
    }

    /// A hidden file beside `path`, which is removed unless it is given a name.
    pub(crate) fn draft(&self, path: &str) -> Result<NamedTempFile, Refusal> {
        let place = self.resolve(path)?;
        let parent = place.parent().filter(|_| place != self.root).ok_or_else(|| outside(path))?;
        let mut builder = tempfile::Builder::new();
        builder.prefix(".tappet-").permissions(fs::Permissions::from_mode(0o666));
        fs::create_dir_all(parent)
            .and_then(|()| builder.tempfile_in(parent))
            .map_err(|error| trouble("write", path, &error))
    }
}

/// A temporary folder that only this user can enter.
pub fn private_folder() -> io::Result<TempDir> {
    tempfile::Builder::new().prefix("tappet-studio-").permissions(fs::Permissions::from_mode(0o700)).tempdir()
}

/// The one spelling of a relative path that stays inside.
pub fn shortest(path: &str) -> Result<String, Refusal> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop().ok_or_else(|| outside(path))?),
            _ => parts.push(part),
        }
    }
    match () {
        () if path.starts_with('/') => Err(outside(path)),
        () if parts.is_empty() || path.contains(char::is_control) => {
            Err(invalid(format!("{path:?} is not a file's path")))
        }
        () => Ok(parts.join("/")),
    }
}

pub fn check_length(path: &str, bytes: usize) -> Result<(), Refusal> {
    match bytes > PROGRAM_BYTES_MAX {
        true => Err(Refusal::new(
            Code::TooLarge,
            format!("{path} is over the studio's limit of {PROGRAM_BYTES_MAX} bytes for a program"),
        )),
        false => Ok(()),
    }
}

fn version_of(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}

fn outside(path: &str) -> Refusal {
    Refusal::new(Code::Forbidden, format!("{path} is outside the studio's folder"))
}

pub fn trouble(verb: &str, path: &str, error: &io::Error) -> Refusal {
    let message = format!("cannot {verb} {path}: {error}");
    match error.kind() {
        ErrorKind::NotFound => Refusal::new(Code::NotFound, format!("there is no file {path}")),
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => Refusal::new(Code::Forbidden, message),
        ErrorKind::NotADirectory | ErrorKind::AlreadyExists | ErrorKind::InvalidFilename => invalid(message),
        _ => failed(message),
    }
}
