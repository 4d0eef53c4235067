//! The file of tokens. It holds only their hashes, and a running service follows its changes.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

const VERSION: u64 = 1;
const ID_DIGITS: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub grants: Grant,
    /// In RFC 3339.
    pub created: String,
    sha256: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    /// All that this client has.
    Client(String),
    /// The metrics of every client, and nothing else.
    Metrics,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    version: u64,
    tokens: Vec<Entry>,
}

impl Entry {
    /// What names it, without giving it away.
    pub fn id(&self) -> &str {
        &self.sha256[..ID_DIGITS]
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

/// 256 random bits. The prefix lets a scanner for leaked secrets know it.
pub fn new_secret() -> io::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(format!("tappet_{}", hex(&bytes)))
}

/// A secret is too random to guess, so it needs neither salt nor a slow hash, and the time that a comparison of
/// hashes takes tells nothing.
pub(crate) fn digest(secret: &str) -> String {
    hex(ring::digest::digest(&ring::digest::SHA256, secret.as_bytes()).as_ref())
}

pub fn read(path: &Path) -> Result<Vec<Entry>, String> {
    let bytes = fs::read(path).map_err(|error| format!("cannot read the tokens, {}: {error}", path.display()))?;
    parse(&bytes).map_err(|problem| format!("{} {problem}", path.display()))
}

fn parse(bytes: &[u8]) -> Result<Vec<Entry>, String> {
    // The parser's own message could quote a secret that was pasted in.
    let damaged = |error: serde_json::Error| {
        format!("is not a file of tokens, or is damaged at line {}; `tappet token add` makes one", error.line())
    };
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let Versioned { version } = serde_json::from_slice(bytes).map_err(damaged)?;
    if version != VERSION {
        return Err(format!("is a file of tokens of version {version}, and this Tappet reads version {VERSION}"));
    }
    let Contents { tokens, .. } = serde_json::from_slice(bytes).map_err(damaged)?;
    let is_digest = |text: &str| text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    match tokens.iter().position(|entry| !is_digest(&entry.sha256)) {
        Some(index) => Err(format!("is damaged: the `sha256` of token {} is not 64 hexadecimal digits", index + 1)),
        None => Ok(tokens),
    }
}

/// Makes a token, and the file if there is none. Gives the secret, which is stored nowhere.
pub fn add(path: &Path, grants: Grant, created: String) -> Result<(String, Entry), String> {
    if let Grant::Client(name) = &grants {
        tappet_service::check_name("client", name).map_err(|error| error.to_string())?;
    }
    let secret = new_secret().map_err(|error| format!("cannot make a token: {error}"))?;
    let entry = Entry { grants, created, sha256: digest(&secret) };
    change(path, |tokens| {
        tokens.push(entry.clone());
        Ok((secret, entry))
    })
}

/// Removes the token with this id.
pub fn revoke(path: &Path, id: &str) -> Result<Entry, String> {
    read(path)?;
    change(path, |tokens| match tokens.iter().position(|entry| entry.id() == id) {
        Some(index) => Ok(tokens.remove(index)),
        None => Err(format!("{} has no token with that id; `tappet token list` shows the ids", path.display())),
    })
}

/// Replaces the file in one step, and one writer at a time.
fn change<T>(path: &Path, edit: impl FnOnce(&mut Vec<Entry>) -> Result<T, String>) -> Result<T, String> {
    let unwritable = |error: io::Error| format!("cannot write the tokens, {}: {error}", path.display());
    let path = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(unwritable)?;
    let folder = path.parent().unwrap_or(&path);
    let lock = File::open(folder).and_then(|folder| folder.lock().map(|()| folder)).map_err(unwritable)?;
    let earlier = fs::metadata(&path).ok();
    let mut tokens = if earlier.is_some() { read(&path)? } else { Vec::new() };
    let outcome = edit(&mut tokens)?;
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        // The service's account must still be able to read what root has changed.
        if let Some(earlier) = earlier {
            fchown(file.as_file(), Some(earlier.uid()), Some(earlier.gid()))?;
            file.as_file().set_permissions(earlier.permissions())?;
        }
        file.write_all((serde_json::to_string_pretty(&Contents { version: VERSION, tokens })? + "\n").as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        lock.sync_all()
    };
    write().map(|()| outcome).map_err(unwritable)
}

/// What differs whenever a file has been changed or replaced.
type Stamp = [i64; 4];

fn stamp(metadata: Metadata) -> Stamp {
    [metadata.ino() as i64, metadata.len() as i64, metadata.ctime(), metadata.ctime_nsec()]
}

/// The file as it is at each look-up.
pub(crate) struct Watched {
    path: PathBuf,
    loaded: Mutex<Loaded>,
}

struct Loaded {
    stamp: Option<Stamp>,
    /// None while the file cannot be read.
    grants: Option<HashMap<String, Grant>>,
}

pub(crate) struct Unreadable;

impl Watched {
    pub fn open(path: &Path) -> Result<Watched, String> {
        read(path)?;
        Ok(Watched { path: path.to_owned(), loaded: Mutex::new(Loaded { stamp: None, grants: None }) })
    }

    /// No token passes while the file cannot be read, since the change may have been meant to revoke it.
    pub fn find(&self, digest: &str) -> Result<Option<Grant>, Unreadable> {
        let stamp = fs::metadata(&self.path).ok().map(stamp);
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if stamp != loaded.stamp || loaded.grants.is_none() {
            let entries = read(&self.path);
            match &entries {
                Ok(entries) => tracing::info!(count = entries.len(), "read the tokens"),
                Err(problem) if stamp != loaded.stamp || loaded.grants.is_some() => {
                    tracing::error!("{problem}; every token is refused until that is put right");
                }
                Err(_) => {}
            }
            let grants = entries.ok().map(|all| all.into_iter().map(|entry| (entry.sha256, entry.grants)).collect());
            *loaded = Loaded { stamp, grants };
        }
        loaded.grants.as_ref().map(|grants| grants.get(digest).cloned()).ok_or(Unreadable)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = include_str!("../fixtures/tokens-1.json");

    #[test]
    fn a_file_of_version_1_is_read() {
        let watched = Watched::open(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/tokens-1.json")).unwrap();
        let found = ["first", "second", "third"].map(|secret| watched.find(&digest(secret)).ok().unwrap());
        assert_eq!(found, [Some(Grant::Client("shop".into())), Some(Grant::Metrics), None]);
    }

    #[test]
    fn a_later_or_damaged_file_is_refused_without_being_quoted() {
        let problem = |text: String| parse(text.as_bytes()).unwrap_err();
        assert!(problem(STORED.replace("\"version\": 1", "\"version\": 2, \"new\": 0")).contains("of version 2"));
        assert!(problem(STORED.replace(&digest("second"), "abc")).contains("token 2"));
        let pasted = problem(STORED.replace("\"metrics\"", "\"tappet_secret\""));
        assert!(pasted.contains("damaged at line") && !pasted.contains("tappet_secret"), "{pasted}");
    }

    #[test]
    fn tokens_that_are_added_at_once_are_all_kept() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("tokens.json");
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| add(&path, Grant::Metrics, String::new()).unwrap());
            }
        });
        assert_eq!(read(&path).unwrap().len(), 8);
        assert_eq!(fs::metadata(&path).unwrap().mode() & 0o777, 0o600);
    }
}
