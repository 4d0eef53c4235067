//! A member's durable records.
//!
//! The file is a header and then entries, each written and synced at once, so only the last can be torn. An entry is its
//! length, a checksum of that, a checksum of its contents, and then records, each after its length. All are words.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use tappet_events::wire::{self, Malformed};
use xxhash_rust::xxh3::xxh3_64;

const MAGIC: &[u8; 4] = b"TPTJ";
const VERSION: u32 = 1;
const HEADER_BYTES: usize = 4 + 4 + 32 + 32;
const ENTRY_HEADER_BYTES: usize = 24;
/// A rewritten journal's entries are cut at about this size.
const ENTRY_BYTES: usize = 8 << 20;

/// The group's id and the member's public key.
pub type Owner = [[u8; 32]; 2];

pub struct Journal {
    path: PathBuf,
    header: Vec<u8>,
    file: File,
    bytes: u64,
    buffer: Vec<u8>,
    /// The folder, which is locked for as long as this is open.
    folder: File,
}

impl Journal {
    /// Opens or makes the journal in `folder`, and gives its records.
    pub fn open(folder: &Path, owner: Owner) -> Result<(Journal, Vec<Bytes>), String> {
        let path = folder.join("journal");
        let unusable = |error| format!("cannot use {}: {error}", path.display());
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(unusable)?;
        let lock = File::open(folder).map_err(unusable)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => format!("another process is using {}", folder.display()),
            TryLockError::Error(error) => unusable(error),
        })?;
        let header = [&MAGIC[..], &VERSION.to_le_bytes(), &owner[0], &owner[1]].concat();
        if !path.try_exists().map_err(unusable)? {
            write_whole(&path, &lock, &header, &[]).map_err(unusable)?;
        }
        let contents = fs::read(&path).map_err(unusable)?;
        let (records, whole) = read(&contents, &header).map_err(|cause| format!("{} {cause}", path.display()))?;
        let file = OpenOptions::new().append(true).open(&path).map_err(unusable)?;
        // What the last process wrote may not have been synced, and this one is about to act on it.
        file.set_len(whole as u64).and_then(|()| file.sync_data()).map_err(unusable)?;
        Ok((Journal { path, header, file, bytes: whole as u64, buffer: Vec::new(), folder: lock }, records))
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Returns once the records are durable. After an error nothing more may be written.
    pub fn append(&mut self, records: &[Bytes]) -> Result<(), String> {
        if records.is_empty() {
            return Ok(());
        }
        make_entry(records, &mut self.buffer);
        self.bytes += self.buffer.len() as u64;
        self.file.write_all(&self.buffer).and_then(|()| self.file.sync_data()).map_err(|error| self.unwritable(&error))
    }

    /// Puts these records in the place of all the others, at once.
    pub fn replace(&mut self, records: &[Bytes]) -> Result<(), String> {
        let written = write_whole(&self.path, &self.folder, &self.header, records);
        (self.file, self.bytes) = written.map_err(|error| self.unwritable(&error))?;
        Ok(())
    }

    fn unwritable(&self, error: &io::Error) -> String {
        format!("cannot write {}: {error}", self.path.display())
    }
}

fn make_entry(records: &[Bytes], entry: &mut Vec<u8>) {
    entry.clear();
    entry.resize(ENTRY_HEADER_BYTES, 0);
    records.iter().for_each(|record| wire::put_text(record, entry));
    let (header, contents) = entry.split_at_mut(ENTRY_HEADER_BYTES);
    let length = contents.len() as u64;
    header.copy_from_slice(
        [length, xxh3_64(&length.to_le_bytes()), xxh3_64(contents)].map(u64::to_le_bytes).as_flattened(),
    );
}

fn write_whole(path: &Path, folder: &File, header: &[u8], mut records: &[Bytes]) -> io::Result<(File, u64)> {
    let draft = path.with_extension("new");
    let (mut file, mut entry) = (File::create(&draft)?, Vec::new());
    file.write_all(header)?;
    while !records.is_empty() {
        let mut bytes = 0;
        let fitting = records.iter().take_while(|record| {
            bytes += record.len();
            bytes < ENTRY_BYTES
        });
        let some;
        (some, records) = records.split_at(fitting.count().max(1));
        make_entry(some, &mut entry);
        file.write_all(&entry)?;
    }
    file.sync_data()?;
    fs::rename(&draft, path)?;
    folder.sync_all()?;
    let bytes = file.metadata()?.len();
    Ok((file, bytes))
}

/// The records, and the length of the file without a torn last entry.
fn read(contents: &[u8], header: &[u8]) -> Result<(Vec<Bytes>, usize), String> {
    let (found, mut rest) = contents.split_at_checked(HEADER_BYTES).ok_or("is not a journal")?;
    match u32::from_le_bytes(found[4..8].try_into().expect("four bytes")) {
        _ if !found.starts_with(MAGIC) => return Err("is not a journal".to_owned()),
        VERSION if found == header => {}
        VERSION => return Err("belongs to another group or member".to_owned()),
        other => return Err(format!("is a journal of version {other}, and this Tappet reads version {VERSION}")),
    }
    let mut records = Vec::new();
    loop {
        let whole = contents.len() - rest.len();
        match take_entry(&mut rest, &mut records) {
            Ok(true) => {}
            Ok(false) => return Ok((records, whole)),
            // Going on without it could make a replica sign against its earlier word.
            Err(Malformed) => return Err(format!("is damaged at byte {whole}")),
        }
    }
}

/// False at the end, or if the entry is the last and is torn.
fn take_entry(rest: &mut &[u8], records: &mut Vec<Bytes>) -> Result<bool, Malformed> {
    if rest.len() < ENTRY_HEADER_BYTES {
        return Ok(false);
    }
    let (length, length_check, checksum) = (wire::take_word(rest)?, wire::take_word(rest)?, wire::take_word(rest)?);
    if xxh3_64(&length.to_le_bytes()) != length_check {
        // A crash can leave the file longer, with parts of its last entry blank. Another entry cannot follow that.
        let starts_entry = |words: &[u8]| xxh3_64(&words[..8]).to_le_bytes() == words[8..];
        return if length_check == 0 && !rest.windows(16).any(starts_entry) { Ok(false) } else { Err(Malformed) };
    }
    let Ok(mut entry) = wire::take_bytes(length as usize, rest) else { return Ok(false) };
    if xxh3_64(entry) != checksum {
        return if rest.is_empty() { Ok(false) } else { Err(Malformed) };
    }
    while !entry.is_empty() {
        let length = wire::take_word(&mut entry)?;
        records.push(Bytes::copy_from_slice(wire::take_bytes(length as usize, &mut entry)?));
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWNER: Owner = [[1; 32], [2; 32]];

    #[test]
    fn a_torn_end_is_cut_off_and_other_damage_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let (path, open) = (folder.path().join("journal"), || Journal::open(folder.path(), OWNER));
        let (mut journal, _) = open().unwrap();
        assert!(open().err().unwrap().contains("another process"));
        journal.append(&["dropped".into()]).unwrap();
        journal.replace(&["a".into(), "b".into()]).unwrap();
        let first_ends = journal.bytes() as usize;
        journal.append(&["c".into()]).unwrap();
        drop(journal);
        assert_eq!(open().unwrap().1, ["a", "b", "c"]);

        let whole = fs::read(&path).unwrap();
        for length in first_ends..whole.len() {
            assert_eq!(read(&whole[..length], &whole[..HEADER_BYTES]), Ok((vec!["a".into(), "b".into()], first_ends)));
        }
        for at in 0..first_ends {
            let mut damaged = whole.clone();
            damaged[at] ^= 2;
            assert!(read(&damaged, &whole[..HEADER_BYTES]).is_err(), "byte {at}");
        }
        let blanked = |at: usize| {
            let mut blanked = whole.clone();
            blanked[at..at + ENTRY_HEADER_BYTES].fill(0);
            read(&blanked, &whole[..HEADER_BYTES]).map(|(_, length)| length)
        };
        assert_eq!(blanked(first_ends), Ok(first_ends));
        assert_eq!(blanked(HEADER_BYTES), Err(format!("is damaged at byte {HEADER_BYTES}")));
        fs::write(&path, &whole[..whole.len() - 1]).unwrap();
        open().unwrap().0.append(&["d".into()]).unwrap();
        assert_eq!(open().unwrap().1, ["a", "b", "d"]);
        assert!(Journal::open(folder.path(), [[1; 32], [3; 32]]).err().unwrap().contains("another group or member"));
    }
}
