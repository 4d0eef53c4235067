//! A durable sequence of opaque entries, at positions from 1.
//!
//! An entry is safe once [`Journal::sync`] has returned. After a crash, the journal ends before the first entry that
//! is not whole. Damage to an entry that is known to have been synced is an error, never a shorter journal.
//!
//! One process writes a folder at a time; the caller holds the lock. Reading and trimming need only the folder, so
//! other threads can do them meanwhile.

mod reader;
mod segment;

use std::fs::{self, File};
use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

pub use self::reader::Reader;
use self::segment::{FRAME_BYTES, Frame, HEADER_BYTES};
use crate::Error;
use crate::files::{self, At, Series};

pub const ENTRY_BYTES_MAX: usize = 1 << 30;
pub(crate) const USUAL_SEGMENT_BYTES: u64 = 16 << 20;
const BUFFER_BYTES: usize = 64 << 10;

/// After an error it must be dropped: what a failed sync has written is unknown.
pub struct Journal {
    segments: Series,
    segment_bytes: u64,
    tail: Tail,
    last: u64,
    synced: u64,
}

/// The segment that is being written.
struct Tail {
    path: PathBuf,
    file: BufWriter<File>,
    salt: u64,
    bytes: u64,
}

fn segments(folder: &Path) -> Series {
    Series { folder: folder.to_owned(), prefix: "journal-" }
}

impl Tail {
    fn create(path: PathBuf) -> Result<Tail, Error> {
        let salt = getrandom::u64().map_err(|error| Error::Unavailable(format!("cannot draw a number: {error}")))?;
        let file = files::write_whole(&path, |file| file.write_all(&segment::header(salt)))?;
        Ok(Tail { path, file: BufWriter::with_capacity(BUFFER_BYTES, file), salt, bytes: HEADER_BYTES as u64 })
    }

    /// Cuts off a torn end. Also gives the last position.
    fn recover(path: PathBuf, first: u64) -> Result<(Tail, u64), Error> {
        let bytes = fs::read(&path).at("read", &path)?;
        let salt = segment::salt(&bytes, &path)?;
        let (mut end, mut next) = (HEADER_BYTES, first);
        while let Some(frame) = Frame::whole(&bytes[end..], salt).filter(|frame| frame.position == next) {
            (end, next) = (end + FRAME_BYTES + frame.length, next + 1);
        }
        if segment::was_synced(&bytes[end..], salt, next) {
            return Err(files::damaged(&path, format!("entry {next} had been stored, and is no longer whole")));
        }
        if end < bytes.len() {
            tracing::warn!("{}: dropping a torn entry of {} bytes at its end", path.display(), bytes.len() - end);
        }
        let reopen = || {
            let mut file = File::options().write(true).open(&path)?;
            file.set_len(end as u64)?;
            file.seek(SeekFrom::End(0))?;
            // A killed process leaves entries that are whole but only in memory.
            file.sync_all().map(|()| file)
        };
        let file = BufWriter::with_capacity(BUFFER_BYTES, reopen().at("write", &path)?);
        Ok((Tail { path, file, salt, bytes: end as u64 }, next - 1))
    }
}

impl Journal {
    /// Makes the folder if it is not there. The journal's files are named `journal-…`, so it can hold others.
    pub fn open(folder: &Path) -> Result<Journal, Error> {
        files::make_folder(folder)?;
        let segments = segments(folder);
        let (tail, last) = match segments.numbers()?.last() {
            Some(&first) if first > 0 => Tail::recover(segments.path(first), first)?,
            _ => (Tail::create(segments.path(1))?, 0),
        };
        Ok(Journal { segments, segment_bytes: USUAL_SEGMENT_BYTES, tail, last, synced: last })
    }

    /// Starts a new file whenever one has passed this size. Only whole files are trimmed.
    #[must_use]
    pub fn with_segment_bytes(self, segment_bytes: u64) -> Journal {
        Journal { segment_bytes, ..self }
    }

    /// The position of the last entry, or 0.
    pub fn last(&self) -> u64 {
        self.last
    }

    /// Adds one entry, which is the parts joined, and gives its position.
    pub fn append(&mut self, parts: &[&[u8]]) -> Result<u64, Error> {
        let length: usize = parts.iter().map(|part| part.len()).sum();
        if length > ENTRY_BYTES_MAX {
            return Err(Error::TooLarge(format!("an entry of a journal has at most {ENTRY_BYTES_MAX} bytes")));
        }
        if self.tail.bytes >= self.segment_bytes.max(HEADER_BYTES as u64 + 1) {
            self.sync()?;
            self.tail = Tail::create(self.segments.path(self.last + 1))?;
        }
        let Tail { path, file, salt, bytes } = &mut self.tail;
        let frame = Frame { length, position: self.last + 1, synced: self.synced }.seal(parts, *salt);
        [&frame[..]].iter().chain(parts).try_for_each(|part| file.write_all(part)).at("write", path)?;
        *bytes += (FRAME_BYTES + length) as u64;
        self.last += 1;
        Ok(self.last)
    }

    /// Makes every entry so far durable.
    pub fn sync(&mut self) -> Result<(), Error> {
        if self.synced < self.last {
            let Tail { path, file, .. } = &mut self.tail;
            file.flush().and_then(|()| file.get_ref().sync_data()).at("write", path)?;
            self.synced = self.last;
        }
        Ok(())
    }
}

/// The position of the oldest entry that is kept.
pub fn first(folder: &Path) -> Result<u64, Error> {
    Ok(segments(folder).numbers()?.first().copied().unwrap_or(1))
}

/// Removes the files that hold nothing after `covered`.
pub fn trim(folder: &Path, covered: u64) -> Result<(), Error> {
    let segments = segments(folder);
    let numbers = segments.numbers()?;
    let mut spent = numbers.windows(2).take_while(|pair| pair[1] - 1 <= covered);
    spent.try_for_each(|pair| files::remove(&segments.path(pair[0])))
}

/// The size of its files.
pub fn bytes(folder: &Path) -> Result<u64, Error> {
    segments(folder).bytes()
}
