//! The one folder that requests can reach.
//!
//! A path is made absolute with its symbolic links followed, and is opened only if that is inside. Another process
//! could swap in a link meanwhile, so what was opened is checked again, and is then reached only by its descriptor.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tappet_server::{Code, Refusal};
use tempfile::{NamedTempFile, TempDir};

use crate::desk::lock;
use crate::limits::{PATH_BYTES_MAX, PROGRAM_BYTES_MAX};
use crate::request::{failed, invalid};

pub struct Folder {
    root: PathBuf,
    /// Held from the check of a file's version until the file is replaced.
    saving: Mutex<()>,
    _temporary: Option<TempDir>,
}

/// A file or folder that is open, and inside.
pub struct Held {
    pub file: File,
    /// Leads to it whatever becomes of its name, but only while `file` is open. Off Linux it is the name.
    pub place: PathBuf,
}

/// A hidden file, which is removed unless it is given a name in its folder.
pub struct Draft {
    pub file: NamedTempFile,
    /// The place of the file that it is to become.
    pub place: PathBuf,
    /// Both places lead through it.
    _folder: Held,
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

    /// Opens a place that was inside when it was resolved.
    fn hold(&self, place: &Path, verb: &str, path: &str) -> Result<Held, Refusal> {
        let cannot = |error| trouble(verb, path, &error);
        // It may have become a named pipe, which would wait for a writer.
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(place).map_err(cannot)?;
        let place = match cfg!(target_os = "linux") {
            true => format!("/proc/self/fd/{}", file.as_raw_fd()).into(),
            false => place.to_owned(),
        };
        let reached = place.read_link().or_else(|_| place.canonicalize()).map_err(cannot)?;
        if reached.starts_with(&self.root) { Ok(Held { file, place }) } else { Err(outside(path)) }
    }

    /// The size of a regular file.
    pub(crate) fn length(&self, path: &str) -> Result<u64, Refusal> {
        regular_length(&self.resolve(path)?, path)
    }

    /// A regular file. Reading anything else could wait for ever, and even opening a device has effects.
    pub(crate) fn existing(&self, path: &str) -> Result<Held, Refusal> {
        let place = self.resolve(path)?;
        regular_length(&place, path)?;
        let held = self.hold(&place, "read", path)?;
        regular_length(&held.place, path).map(|_| held)
    }

    /// Only for a folder that no other process writes to.
    pub(crate) fn remove(&self, path: &str) -> Result<(), Refusal> {
        let place = self.resolve(path)?;
        regular_length(&place, path)?;
        fs::remove_file(place).map_err(|error| trouble("remove", path, &error))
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
        let read = self.existing(path)?.file.take(PROGRAM_BYTES_MAX as u64 + 1).read_to_end(&mut bytes);
        check_length(path, read.map_err(|error| trouble("read", path, &error))?).map(|()| bytes)
    }

    /// Replaces the file if it is still at `version`, or without one creates it. Gives the new version.
    pub(crate) fn save(&self, path: &str, text: &str, version: Option<&str>) -> Result<String, Refusal> {
        check_length(path, text.len())?;
        let _saving = lock(&self.saving);
        let cannot = |error: io::Error| trouble("write", path, &error);
        let mut draft = self.draft(path)?;
        if let Some(old) = draft.place.symlink_metadata().ok().filter(fs::Metadata::is_file) {
            if old.permissions().readonly() {
                return Err(cannot(ErrorKind::PermissionDenied.into()));
            }
            draft.file.as_file().set_permissions(old.permissions()).map_err(cannot)?;
        }
        draft.file.write_all(text.as_bytes()).and_then(|()| draft.file.as_file().sync_all()).map_err(cannot)?;
        let conflict = |what: &str| Err(Refusal::new(Code::Conflict, format!("{path} {what}, so it was not saved")));
        // The check comes last, to leave another program the least time to write in between.
        let saved = match version.map(|version| (version, self.read_bytes(path))) {
            None => draft.file.persist_noclobber(&draft.place),
            Some((version, Ok(bytes))) if version_of(&bytes) == version => draft.file.persist(&draft.place),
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

    /// Also makes the folders that lead to `path`.
    pub(crate) fn draft(&self, path: &str) -> Result<Draft, Refusal> {
        self.draft_at(&self.resolve(path)?, path)
    }

    fn draft_at(&self, place: &Path, path: &str) -> Result<Draft, Refusal> {
        let mut parts = place.strip_prefix(&self.root).map_err(|_| outside(path))?.iter();
        let name = parts.next_back().ok_or_else(|| outside(path))?;
        let cannot = |error| trouble("write", path, &error);
        let mut folder = self.hold(&self.root, "write", path)?;
        for part in parts {
            let inner = folder.place.join(part);
            fs::create_dir_all(&inner).map_err(cannot)?;
            folder = self.hold(&inner, "write", path)?;
        }
        let mut builder = tempfile::Builder::new();
        builder.prefix(".tappet-").permissions(fs::Permissions::from_mode(0o666));
        let file = builder.tempfile_in(&folder.place).map_err(cannot)?;
        Ok(Draft { file, place: folder.place.join(name), _folder: folder })
    }
}

fn regular_length(place: &Path, path: &str) -> Result<u64, Refusal> {
    let metadata = place.metadata().map_err(|error| trouble("read", path, &error))?;
    if metadata.is_file() { Ok(metadata.len()) } else { Err(invalid(format!("{path} is not a regular file"))) }
}

/// A temporary folder that only this user can enter.
pub fn private_folder() -> io::Result<TempDir> {
    tempfile::Builder::new().prefix("tappet-studio-").permissions(fs::Permissions::from_mode(0o700)).tempdir()
}

/// The one spelling of a relative path that stays inside.
pub fn shortest(path: &str) -> Result<String, Refusal> {
    if path.len() > PATH_BYTES_MAX {
        return Err(invalid(format!("a path has at most {PATH_BYTES_MAX} bytes")));
    }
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

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_link_that_is_swapped_in_after_the_check_leads_nowhere() {
        let (folder, other) = (Folder::temporary().unwrap(), private_folder().unwrap());
        fs::write(other.path().join("a.flow"), "theirs").unwrap();
        folder.save("lib/a.flow", "mine", None).unwrap();
        let (place, held) = (folder.resolve("lib/a.flow").unwrap(), folder.existing("lib/a.flow").unwrap());
        let draft = folder.draft("lib/b.flow").unwrap();

        fs::rename(folder.root.join("lib"), folder.root.join("moved")).unwrap();
        std::os::unix::fs::symlink(other.path(), folder.root.join("lib")).unwrap();
        assert_eq!(folder.hold(&place, "read", "").err().unwrap().code, Code::Forbidden);
        assert_eq!(folder.draft_at(&folder.root.join("lib/new/c.flow"), "").err().unwrap().code, Code::Forbidden);
        assert_eq!(fs::read_to_string(&held.place).unwrap(), "mine");
        draft.file.persist(&draft.place).unwrap();
        assert!(folder.root.join("moved/b.flow").exists());
        assert_eq!(fs::read_dir(other.path()).unwrap().count(), 1);
    }
}
