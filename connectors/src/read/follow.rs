//! Reads a file as it grows, until it is truncated or another takes its name.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::Duration;

/// How long to wait at the end of the file before looking again.
const PAUSE: Duration = Duration::from_millis(20);

/// How many of the last bytes read are checked to be still there.
const TAIL_BYTES: usize = 256;

pub struct Follower<'a> {
    path: PathBuf,
    file: File,
    position: u64,
    tail: Vec<u8>,
    buffer: Vec<u8>,
    /// The file that has taken the name. What is left of the old one is read first.
    successor: Option<File>,
    ended: bool,
    is_closed: &'a dyn Fn() -> bool,
}

impl<'a> Follower<'a> {
    pub fn new(path: PathBuf, file: File, is_closed: &'a dyn Fn() -> bool) -> Follower<'a> {
        Follower {
            path,
            file,
            position: 0,
            tail: Vec::new(),
            buffer: Vec::new(),
            successor: None,
            ended: false,
            is_closed,
        }
    }

    /// After the end, starts on the new content and says what became of the old.
    pub fn restart(&mut self) -> &'static str {
        let what = if self.successor.is_some() { "replaced" } else { "truncated" };
        if let Some(successor) = self.successor.take() {
            self.file = successor;
        }
        (self.position, self.ended) = (0, false);
        self.tail.clear();
        what
    }

    /// Reads on, or gives `None` if the last bytes read are no longer there.
    ///
    /// The length alone would miss a file that was truncated and has grown again. One read takes the
    /// old bytes with the new, so that a truncation cannot come between them.
    fn read_on(&mut self, out: &mut [u8]) -> io::Result<Option<usize>> {
        self.buffer.resize(self.tail.len() + out.len(), 0);
        self.file.seek(SeekFrom::Start(self.position - self.tail.len() as u64))?;
        let count = self.file.read(&mut self.buffer)?;
        let Some(new) = self.buffer[..count].strip_prefix(&self.tail[..]) else { return Ok(None) };
        out[..new.len()].copy_from_slice(new);
        self.position += new.len() as u64;
        self.tail = self.buffer[count.saturating_sub(TAIL_BYTES)..count].to_vec();
        Ok(Some(new.len()))
    }

    /// The writer may go on with the old file until it first writes to the new one.
    fn find_successor(&self) -> io::Result<Option<File>> {
        let own = self.file.metadata()?;
        let is_new = fs::metadata(&self.path).is_ok_and(|named| named.len() > 0 && !is_same_file(&named, &own));
        match is_new.then(|| File::open(&self.path)) {
            Some(Err(error)) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => opened.transpose(),
        }
    }
}

impl Read for Follower<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while !self.ended && !(self.is_closed)() {
            match self.read_on(out)? {
                Some(0) if self.successor.is_none() => {}
                Some(0) | None => break,
                Some(count) => return Ok(count),
            }
            self.successor = self.find_successor()?;
            if self.successor.is_none() {
                std::thread::sleep(PAUSE);
            }
        }
        self.ended = true;
        Ok(0)
    }
}

#[cfg(unix)]
fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

#[cfg(not(unix))]
fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    a.created().ok() == b.created().ok()
}
