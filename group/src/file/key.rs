//! A member's secret key, and its file.

use std::fs::{DirBuilder, File};
use std::io::Read;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use tappet_cluster::file::write_new;
use tappet_trust::{PublicKey, Secret};

const HEADING: &str = "tappet trust key ";
const VERSION: &str = "1";

pub fn hex(bytes: [u8; 32]) -> String {
    blake3::Hash::from_bytes(bytes).to_string()
}

pub fn from_hex(text: &str) -> Option<[u8; 32]> {
    blake3::Hash::from_hex(text).ok().map(Into::into)
}

/// Draws a key and writes it where only its owner can read it. Gives its public half in hexadecimal.
pub fn new_key(path: &Path) -> Result<String, String> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(|error| format!("cannot draw a key: {error}"))?;
    let folder = DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(Path::new("")));
    folder
        .and_then(|()| write_new(path, &format!("{HEADING}{VERSION}\n{}\n", hex(seed)), 0o600))
        .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    let PublicKey(public) = Secret::from_bytes(seed).public();
    Ok(hex(public))
}

pub fn read_key(path: &Path) -> Result<Secret, String> {
    let shown = path.display();
    let unreadable = |error| format!("cannot read the key {shown}: {error}");
    let (file, mut bytes) = (File::open(path).map_err(unreadable)?, Vec::new());
    (&file).take(1024).read_to_end(&mut bytes).map_err(unreadable)?;
    let text = String::from_utf8_lossy(&bytes);
    let rest = text.strip_prefix(HEADING).ok_or_else(|| format!("{shown} is not the key of a group's member"))?;
    let mut words = rest.split_ascii_whitespace();
    if let Some(version) = words.next().filter(|&version| version != VERSION) {
        return Err(format!("{shown} is a key of version {version}, and this Tappet reads version {VERSION}"));
    }
    let seed = words
        .next()
        .and_then(from_hex)
        .ok_or_else(|| format!("{shown} is damaged: a key has 64 hexadecimal digits"))?;
    // A group may read it, which is how a service's account is usually given a secret.
    if file.metadata().map_err(unreadable)?.permissions().mode() & 0o027 != 0 {
        return Err(format!("other users can read or change this key; run `chmod 600 {shown}`"));
    }
    Ok(Secret::from_bytes(seed))
}
