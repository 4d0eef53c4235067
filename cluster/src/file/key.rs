//! The secret that a cluster's nodes and drivers share, and its file.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

const HEADING: &str = "tappet cluster key ";
const VERSION: &str = "1";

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
    pub fn random() -> io::Result<Key> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(io::Error::other)?;
        Ok(Key(bytes))
    }

    pub fn read(path: &Path) -> Result<Key, String> {
        let shown = path.display();
        let unreadable = |error| format!("cannot read the cluster's key, {shown}: {error}");
        let file = File::open(path).map_err(unreadable)?;
        let mut bytes = Vec::new();
        (&file).take(1024).read_to_end(&mut bytes).map_err(unreadable)?;
        let key = Key::parse(&String::from_utf8_lossy(&bytes)).map_err(|problem| format!("{shown} {problem}"))?;
        // A group may read it, which is how a service's account is usually given a secret.
        if file.metadata().map_err(unreadable)?.permissions().mode() & 0o027 != 0 {
            return Err(format!("other users can read or change the cluster's key; run `chmod 600 {shown}`"));
        }
        Ok(key)
    }

    pub(super) fn parse(text: &str) -> Result<Key, String> {
        let mut words = text.strip_prefix(HEADING).ok_or("is not a cluster key")?.split_ascii_whitespace();
        if let Some(version) = words.next().filter(|&version| version != VERSION) {
            return Err(format!("is a key of version {version}, and this Tappet reads version {VERSION}"));
        }
        let digits: Option<Vec<u32>> = words.flat_map(str::chars).map(|digit| digit.to_digit(16)).collect();
        let digits = digits.filter(|digits| digits.len() == 64).ok_or("is damaged: a key has 64 hexadecimal digits")?;
        Ok(Key(std::array::from_fn(|index| (digits[2 * index] * 16 + digits[2 * index + 1]) as u8)))
    }

    /// The contents of its file.
    pub(crate) fn text(&self) -> String {
        format!("{HEADING}{VERSION}\n{}\n", hex(&self.0))
    }
}
