//! The text that has been read but not yet cut into chunks.

use std::io;

use memchr::{memchr, memchr_iter};

use super::unpack::Bytes;

pub struct Feed<'a> {
    reader: Bytes<'a>,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    read_bytes: usize,
    /// The number of the line that the text starts on.
    pub line: u64,
    /// Whether all the bytes are there already, so that looking ahead keeps nobody waiting.
    pub at_rest: bool,
    pub ended: bool,
    /// What ended it early.
    pub failure: Option<io::Error>,
}

impl<'a> Feed<'a> {
    pub fn new(reader: Bytes<'a>, read_bytes: usize, at_rest: bool) -> Feed<'a> {
        Feed { reader, buffer: Vec::new(), start: 0, end: 0, read_bytes, line: 1, at_rest, ended: false, failure: None }
    }

    #[inline]
    pub fn text(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Reads once more. False if there is no more.
    pub fn more(&mut self) -> bool {
        if self.ended {
            return false;
        }
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        let limit = self.end + self.read_bytes;
        if self.buffer.len() < limit {
            self.buffer.resize(limit, 0);
        }
        match self.reader.read(&mut self.buffer[self.end..limit]) {
            Ok(count) => (self.end, self.ended) = (self.end + count, count == 0),
            Err(error) => (self.failure, self.ended) = (Some(error), true),
        }
        !self.ended
    }

    /// Reads until the text is `length` long, or there is no more.
    pub fn fill(&mut self, length: usize) {
        while self.text().len() < length && self.more() {}
    }

    /// The end of the line that starts at `start`, but at most `length_max` on. `None` if there is no such line.
    pub fn line_end(&mut self, start: usize, length_max: usize) -> Option<usize> {
        let mut searched = start;
        loop {
            let text = &self.text()[..self.text().len().min(start + length_max)];
            if let Some(distance) = text.get(searched..).and_then(|rest| memchr(b'\n', rest)) {
                return Some(searched + distance);
            }
            searched = text.len().max(start);
            if searched == start + length_max || !self.more() {
                return (searched > start).then_some(searched);
            }
        }
    }

    pub fn consume(&mut self, length: usize) {
        self.line = self.line_at(length);
        self.start += length;
    }

    pub fn line_at(&self, at: usize) -> u64 {
        self.line + memchr_iter(b'\n', &self.text()[..at]).count() as u64
    }
}
