//! The secret that a cluster's nodes and drivers share, and the files that hold a secret.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

const VERSION: &str = "1";

/// A kind of file that holds 32 secret bytes.
pub struct KeyFile {
    /// What it starts with, before its version.
    pub heading: &'static str,
    /// What messages call it.
    pub title: &'static str,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Key(pub(crate) [u8; 32]);

impl fmt::Debug for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Key(..)")
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Key {
    pub(super) const FILE: KeyFile = KeyFile { heading: "tappet cluster key ", title: "a cluster key" };

    pub fn random() -> io::Result<Key> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(io::Error::other)?;
        Ok(Key(bytes))
    }

    /// The contents of its file.
    pub(crate) fn text(&self) -> String {
        Key::FILE.text(&self.0)
    }
}

impl KeyFile {
    pub fn read(&self, path: &Path) -> Result<[u8; 32], String> {
        let shown = path.display();
        let unreadable = |error| format!("cannot read the key {shown}: {error}");
        let (file, mut bytes) = (File::open(path).map_err(unreadable)?, Vec::new());
        (&file).take(1024).read_to_end(&mut bytes).map_err(unreadable)?;
        let secret = self.parse(&String::from_utf8_lossy(&bytes)).map_err(|problem| format!("{shown} {problem}"))?;
        // A group may read it, which is how a service's account is usually given a secret.
        if file.metadata().map_err(unreadable)?.permissions().mode() & 0o027 != 0 {
            return Err(format!("other users can read or change this key; run `chmod 600 {shown}`"));
        }
        Ok(secret)
    }

    pub(super) fn parse(&self, text: &str) -> Result<[u8; 32], String> {
        let rest = text.strip_prefix(self.heading).ok_or_else(|| format!("is not {}", self.title))?;
        let mut words = rest.split_ascii_whitespace();
        if let Some(version) = words.next().filter(|&version| version != VERSION) {
            return Err(format!("is a key of version {version}, and this Tappet reads version {VERSION}"));
        }
        let digits: Option<Vec<u32>> = words.flat_map(str::chars).map(|digit| digit.to_digit(16)).collect();
        let digits = digits.filter(|digits| digits.len() == 64).ok_or("is damaged: a key has 64 hexadecimal digits")?;
        Ok(std::array::from_fn(|index| (digits[2 * index] * 16 + digits[2 * index + 1]) as u8))
    }

    pub fn text(&self, secret: &[u8; 32]) -> String {
        format!("{}{VERSION}\n{}\n", self.heading, hex(secret))
    }
}
