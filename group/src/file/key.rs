//! A member's secret key, and its file.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use tappet_cluster::file::{KeyFile, write_new};
use tappet_trust::{PublicKey, Secret};

const FILE: KeyFile = KeyFile { heading: "tappet trust key ", title: "the key of a group's member" };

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
        .and_then(|()| write_new(path, &FILE.text(&seed), 0o600))
        .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    let PublicKey(public) = Secret::from_bytes(seed).public();
    Ok(hex(public))
}

pub fn read_key(path: &Path) -> Result<Secret, String> {
    FILE.read(path).map(Secret::from_bytes)
}
