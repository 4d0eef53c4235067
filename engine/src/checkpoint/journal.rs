//! What timing did to a run's live sources, so that a run that resumes can make the same sequence again.
//!
//! The file is a header and then notes of a fixed size, each with its own checksum. It only grows.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The magic and the format version.
const HEADER: &[u8; 8] = b"TPJN\x01\0\0\0";
/// A source, a number of records, a time, and a checksum.
const NOTE_BYTES: usize = 20;
const CHECKED_BYTES: usize = 16;

/// Numbers of records that stand for the other kinds of timing.
const TICK: u32 = 0;
const END: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// The next records, at least one and at most [`Timing::RECORDS_MAX`], came at this time on the wall clock.
    Arrival {
        records: u32,
        wall: i64,
    },
    /// The source was silent, and its clock moved to this time.
    Tick(i64),
    End,
}

impl Timing {
    pub const RECORDS_MAX: u32 = END - 1;
}

/// The number of a source, and what happened to it next.
pub type Note = (u32, Timing);

pub struct Journal {
    pub path: PathBuf,
    /// Opened by the first append, which also drops what follows the whole notes.
    file: Option<File>,
    notes: u64,
}

fn checksum(bytes: &[u8], number: u64) -> [u8; 4] {
    (xxh3_64_with_seed(&bytes[..CHECKED_BYTES], number) as u32).to_le_bytes()
}

/// The notes up to the first that is torn.
pub fn read(path: &Path) -> io::Result<Vec<Note>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read?,
    };
    let notes = bytes.strip_prefix(HEADER).unwrap_or_default().as_chunks::<NOTE_BYTES>().0.iter().zip(0..);
    let whole = notes.take_while(|(note, number)| note[CHECKED_BYTES..] == checksum(&note[..], *number));
    let decode = |(note, _): (&[u8; NOTE_BYTES], u64)| {
        let [source, records] = [0, 4].map(|at| u32::from_le(bytemuck::pod_read_unaligned(&note[at..at + 4])));
        let time = i64::from_le(bytemuck::pod_read_unaligned(&note[8..CHECKED_BYTES]));
        match records {
            TICK => (source, Timing::Tick(time)),
            END => (source, Timing::End),
            _ => (source, Timing::Arrival { records, wall: time }),
        }
    };
    Ok(whole.map(decode).collect())
}

impl Journal {
    /// It goes on after so many of the file's notes.
    pub fn new(path: PathBuf, notes: u64) -> Journal {
        Journal { path, file: None, notes }
    }

    pub fn append(&mut self, notes: &[Note]) -> io::Result<()> {
        let mut bytes = if self.notes == 0 { HEADER.to_vec() } else { Vec::new() };
        for (&(source, timing), number) in notes.iter().zip(self.notes..) {
            let (records, time) = match timing {
                Timing::Arrival { records, wall } => (records, wall),
                Timing::Tick(time) => (TICK, time),
                Timing::End => (END, 0),
            };
            let note = [&source.to_le_bytes()[..], &records.to_le_bytes(), &time.to_le_bytes()].concat();
            bytes.extend(note.iter().chain(&checksum(&note, number)));
        }
        let mut file = match self.file.take() {
            Some(file) => file,
            None => {
                let file = File::options().append(true).create(true).open(&self.path)?;
                file.set_len(if self.notes == 0 { 0 } else { HEADER.len() as u64 + self.notes * NOTE_BYTES as u64 })?;
                file
            }
        };
        file.write_all(&bytes)?;
        (self.file, self.notes) = (Some(file), self.notes + notes.len() as u64);
        Ok(())
    }

    pub fn notes(&self) -> u64 {
        self.notes
    }
}
