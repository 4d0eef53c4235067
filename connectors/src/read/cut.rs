//! Cuts text into chunks of whole records, which can then be parsed in any order.

use std::ops::Range;

use memchr::{memchr, memrchr};

use super::feed::Feed;
use super::header::Header;
use super::sniff::Shape;
use super::survey::Survey;
use super::{Reading, Stop, document};
use crate::DecimalMark;
use crate::values::Marks;

pub struct Chunk {
    pub bytes: Vec<u8>,
    /// The number of the line that it starts on.
    pub line: u64,
    pub shape: Shape,
    /// The records of a document. Those of other shapes end at line feeds.
    pub spans: Vec<Range<usize>>,
    pub marks: Marks,
}

/// Takes each chunk, in order.
pub type Emit<'a> = &'a mut dyn FnMut(Chunk) -> Result<(), Stop>;

pub struct Cutter<'a, 'f> {
    pub feed: &'a mut Feed<'f>,
    pub reading: &'a Reading,
    shape: &'a Shape,
    marks: Marks,
    emit: Emit<'a>,
}

pub fn cut(feed: &mut Feed<'_>, shape: &Shape, reading: &Reading, emit: Emit<'_>) -> Result<(), Stop> {
    let marks = reading.options.decimal.map_or(Marks::Usual(DecimalMark::Point), Marks::Known);
    let mut cutter = Cutter { feed, reading, shape, marks, emit };
    let outcome = match shape {
        Shape::Document(path) => document::cut(&mut cutter, path),
        Shape::Table(header) => cutter.rows(header),
        Shape::JsonLines | Shape::Lines => cutter.lines(),
    };
    match feed.failure.take() {
        Some(error) => Err(Stop::at(reading, feed.line_at(feed.text().len()), error.to_string())),
        None => outcome,
    }
}

impl Cutter<'_, '_> {
    /// Hands on the first `length` bytes.
    pub fn emit(&mut self, length: usize, spans: Vec<Range<usize>>) -> Result<(), Stop> {
        let (bytes, line) = (self.feed.text()[..length].to_vec(), self.feed.line);
        self.feed.consume(length);
        (self.emit)(Chunk { bytes, line, shape: self.shape.clone(), spans, marks: self.marks })
    }

    fn rows(&mut self, header: &Header) -> Result<(), Stop> {
        let mut survey = Survey::new(header, self.reading, self.feed);
        self.marks = survey.marks();
        let mut cells = Vec::new();
        loop {
            let length = match self.feed.ended && self.feed.failure.is_none() {
                true => self.feed.text().len(),
                false => header.dialect.whole_rows(self.feed.text(), &mut cells),
            };
            let overlong = self.is_overlong(length);
            if survey.may_pass(&self.feed.text()[..length]) || self.feed.ended || overlong {
                self.marks = survey.marks();
                survey.passed(length);
                if !self.pass(length)? {
                    return Ok(());
                }
            }
            if !overlong {
                self.feed.more();
            }
        }
    }

    fn lines(&mut self) -> Result<(), Stop> {
        // What is left after a pass has no line feed, so only what comes after it is searched.
        let mut searched = 0;
        loop {
            let text = self.feed.text();
            let length = match self.feed.ended && self.feed.failure.is_none() {
                true => text.len(),
                false => memrchr(b'\n', &text[searched..]).map_or(0, |at| searched + at + 1),
            };
            let overlong = self.is_overlong(length);
            if !self.pass(length)? {
                return Ok(());
            }
            searched = if overlong { 0 } else { self.feed.text().len() };
            if !overlong {
                self.feed.more();
            }
        }
    }

    /// Whether what follows the first `length` bytes is too long for a record, even without a CRLF.
    fn is_overlong(&self, length: usize) -> bool {
        self.feed.text().len() - length > self.reading.options.record_bytes_max + 2
    }

    /// Hands on `length` bytes of whole records. False at the end.
    fn pass(&mut self, length: usize) -> Result<bool, Stop> {
        let (ended, overlong) = (self.feed.ended, self.is_overlong(length));
        if overlong {
            // The parser rejects the start for its length, and the rest of the line is never held.
            self.emit(self.feed.text().len(), Vec::new())?;
            while self.feed.more() {
                let feed = memchr(b'\n', self.feed.text());
                self.feed.consume(feed.map_or(self.feed.text().len(), |at| at + 1));
                if feed.is_some() {
                    return Ok(true);
                }
            }
        } else if length > 0 {
            self.emit(length, Vec::new())?;
        }
        Ok(!ended)
    }
}
