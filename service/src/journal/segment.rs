//! The bytes of a journal's file: a header, and then a frame before each entry. Numbers are little-endian.

use std::path::Path;

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::{Error, files};

const MAGIC: &[u8; 4] = b"TPJL";
const VERSION: u32 = 1;
const FRAME_MAGIC: &[u8; 4] = b"\xf5TPE";

/// The magic, the version, the salt, and the xxh3 of those.
pub const HEADER_BYTES: usize = 24;
/// The magic, the length, the position, the last synced position, and the salted xxh3 of those and the entry.
pub const FRAME_BYTES: usize = 32;

pub struct Frame {
    pub length: usize,
    pub position: u64,
    /// The last position that was durable when this was written. It tells later damage from a torn end.
    pub synced: u64,
}

fn half_word(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(bytes[at..at + 4].try_into().expect("it is four bytes"))
}

fn word(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().expect("it is eight bytes"))
}

/// The salt is random, so that nothing within an entry can pass for a frame.
pub fn header(salt: u64) -> Vec<u8> {
    let mut header = [&MAGIC[..], &VERSION.to_le_bytes(), &salt.to_le_bytes()].concat();
    header.extend(xxh3_64(&header).to_le_bytes());
    header
}

/// Checks the header at the start of `bytes`.
pub fn salt(bytes: &[u8], path: &Path) -> Result<u64, Error> {
    if bytes.len() < HEADER_BYTES || !bytes.starts_with(MAGIC) {
        return Err(files::damaged(path, "it does not start as a journal does"));
    }
    match half_word(bytes, 4) {
        VERSION if word(bytes, 16) == xxh3_64(&bytes[..16]) => Ok(word(bytes, 8)),
        VERSION => Err(files::damaged(path, "its header fails its checksum")),
        version => Err(files::later_version(path, version)),
    }
}

fn checksum(frame: &[u8], parts: &[&[u8]], salt: u64) -> u64 {
    let mut hasher = Xxh3::new();
    hasher.update(&salt.to_le_bytes());
    hasher.update(&frame[..24]);
    parts.iter().for_each(|part| hasher.update(part));
    hasher.digest()
}

impl Frame {
    pub fn seal(&self, parts: &[&[u8]], salt: u64) -> [u8; FRAME_BYTES] {
        let mut frame = [0; FRAME_BYTES];
        frame[..4].copy_from_slice(FRAME_MAGIC);
        frame[4..8].copy_from_slice(&(self.length as u32).to_le_bytes());
        frame[8..16].copy_from_slice(&self.position.to_le_bytes());
        frame[16..24].copy_from_slice(&self.synced.to_le_bytes());
        let checksum = checksum(&frame, parts, salt);
        frame[24..].copy_from_slice(&checksum.to_le_bytes());
        frame
    }

    /// What `bytes` claim to start with.
    pub fn unchecked(bytes: &[u8]) -> Option<Frame> {
        (bytes.len() >= FRAME_BYTES && bytes.starts_with(FRAME_MAGIC)).then(|| Frame {
            length: half_word(bytes, 4) as usize,
            position: word(bytes, 8),
            synced: word(bytes, 16),
        })
    }

    pub fn is_sound(frame: &[u8], entry: &[u8], salt: u64) -> bool {
        word(frame, 24) == checksum(frame, &[entry], salt)
    }

    /// The frame at the start of `bytes`, if it and its entry are whole.
    pub fn whole(bytes: &[u8], salt: u64) -> Option<Frame> {
        let frame = Frame::unchecked(bytes)?;
        Frame::is_sound(bytes, bytes[FRAME_BYTES..].get(..frame.length)?, salt).then_some(frame)
    }
}

/// Whether any frame in `rest` was written after `position` had been synced.
pub fn was_synced(rest: &[u8], salt: u64, position: u64) -> bool {
    // Each entry takes at least a frame, which rules out most false frames without the cost of a checksum.
    let furthest = position + (rest.len() / FRAME_BYTES) as u64;
    let is_witness = |frame: Frame| (position..frame.position).contains(&frame.synced) && frame.position <= furthest;
    memchr::memmem::find_iter(rest, FRAME_MAGIC)
        .any(|at| Frame::unchecked(&rest[at..]).is_some_and(is_witness) && Frame::whole(&rest[at..], salt).is_some())
}
