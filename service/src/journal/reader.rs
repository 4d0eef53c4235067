//! Reads a journal's entries in order.

use std::fs::File;
use std::io::{BufReader, Read};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::segment::{self, FRAME_BYTES, Frame, HEADER_BYTES};
use super::{BUFFER_BYTES, segments};
use crate::Error;
use crate::files::{self, At, Series};

/// Gives each entry with its position. Nothing follows an error.
pub struct Reader {
    segments: Series,
    open: Option<Open>,
    /// The position of the next entry in the files, which may be before those that are wanted.
    next: u64,
    wanted: RangeInclusive<u64>,
    begins_group: bool,
}

struct Open {
    path: PathBuf,
    file: BufReader<File>,
    salt: u64,
    left: u64,
}

impl Open {
    fn new(path: PathBuf) -> Result<Open, Error> {
        let file = File::open(&path).at("read", &path)?;
        let length = file.metadata().at("read", &path)?.len();
        let (mut file, mut header) = (BufReader::with_capacity(BUFFER_BYTES, file), Vec::new());
        file.by_ref().take(HEADER_BYTES as u64).read_to_end(&mut header).at("read", &path)?;
        let salt = segment::salt(&header, &path)?;
        Ok(Open { path, file, salt, left: length - HEADER_BYTES as u64 })
    }

    fn entry(&mut self, position: u64) -> Result<(Frame, Vec<u8>), Error> {
        let broken = || files::damaged(&self.path, format!("entry {position} is not whole"));
        let mut head = [0; FRAME_BYTES];
        self.left = self.left.checked_sub(FRAME_BYTES as u64).ok_or_else(broken)?;
        self.file.read_exact(&mut head).at("read", &self.path)?;
        let frame = Frame::unchecked(&head).filter(|frame| frame.position == position).ok_or_else(broken)?;
        self.left = self.left.checked_sub(frame.length as u64).ok_or_else(broken)?;
        let mut entry = vec![0; frame.length];
        self.file.read_exact(&mut entry).at("read", &self.path)?;
        if Frame::is_sound(&head, &entry, self.salt) { Ok((frame, entry)) } else { Err(broken()) }
    }
}

impl Reader {
    /// The entries at `wanted`, all of which must have been synced.
    pub fn open(folder: &Path, wanted: RangeInclusive<u64>) -> Result<Reader, Error> {
        let (segments, from) = (segments(folder), *wanted.start());
        let next = match segments.numbers()?.into_iter().rfind(|&first| first <= from) {
            _ if wanted.is_empty() => u64::MAX,
            Some(first) => first,
            None => return Err(files::damaged(folder, format!("the journal lacks entry {from}"))),
        };
        Ok(Reader { segments, open: None, next, wanted, begins_group: true })
    }

    /// Whether the last entry given was the first of those that were synced together.
    pub fn begins_group(&self) -> bool {
        self.begins_group
    }

    fn read(&mut self) -> Result<(u64, Vec<u8>), Error> {
        loop {
            let open = match self.open.take().filter(|open| open.left > 0) {
                Some(open) => open,
                None => Open::new(self.segments.path(self.next))?,
            };
            let (position, (frame, entry)) = (self.next, self.open.insert(open).entry(self.next)?);
            (self.next, self.begins_group) = (position + 1, frame.synced == position - 1);
            if self.wanted.contains(&position) {
                return Ok((position, entry));
            }
        }
    }
}

impl Iterator for Reader {
    type Item = Result<(u64, Vec<u8>), Error>;

    fn next(&mut self) -> Option<Self::Item> {
        (self.next <= *self.wanted.end()).then(|| self.read().inspect_err(|_| self.next = u64::MAX))
    }
}
