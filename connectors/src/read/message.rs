//! Reads the messages of a broker, on the caller's thread.

use std::sync::Arc;

use tappet_events::{Block, InputSpec, Origin, Place, SourceError};

use super::Reading;
use super::cut::Chunk;
use super::parser::Parser;
use super::sniff::Shape;
use crate::json::Scanner;
use crate::values::Marks;
use crate::{DecimalMark, Location, Progress, ReadOptions};

/// A message is a JSON object, however it is laid out, or else lines: JSON Lines, or text for inputs with `matching`.
///
/// The events and rejects do not depend on how messages are grouped.
pub struct MessageReader {
    reading: Arc<Reading>,
    parser: Parser,
    /// The last time that each clock read, on which the next depends if it has no year.
    pub last_times: Vec<Option<i64>>,
}

/// Gives a record the number of its message in place of a line's.
struct Numbered {
    lines: Arc<dyn Origin>,
    file: Arc<str>,
    numbers: Vec<u64>,
}

impl Numbered {
    fn renumber(&self, place: &Place) -> Place {
        Place { file: self.file.clone(), line: self.numbers[place.line as usize] }
    }
}

impl Origin for Numbered {
    fn place(&self, event: usize) -> Place {
        self.renumber(&self.lines.place(event))
    }

    fn text(&self, event: usize) -> Option<String> {
        self.lines.text(event)
    }
}

impl MessageReader {
    /// Several inputs are told apart by a `stream` field, or by what they match.
    pub fn new(name: &str, inputs: &[&InputSpec], options: &ReadOptions) -> Result<MessageReader, SourceError> {
        let options = ReadOptions { format: None, encoding: None, ..options.clone() };
        let (_, mut reading) = Reading::open(Location::Bytes { name: name.to_owned(), bytes: Vec::new() }, &options)?;
        reading.progress = Arc::new(Progress::new(name.to_owned(), None));
        reading.declare(inputs.iter().copied())?;
        let reading = Arc::new(reading);
        Ok(MessageReader { parser: Parser::new(reading.clone()), reading, last_times: Vec::new() })
    }

    pub fn progress(&self) -> Arc<Progress> {
        self.reading.progress.clone()
    }

    /// Each message comes with its number, which rejects give after `file`. Together they must be under 4 GiB.
    pub fn read<'a>(&mut self, file: &Arc<str>, messages: impl Iterator<Item = (u64, &'a [u8])>) -> Block {
        let is_json = self.reading.plans.iter().all(|plan| plan.matching.is_none());
        let (mut bytes, mut numbers) = (Vec::new(), Vec::new());
        for (number, payload) in messages {
            let payload = payload.strip_suffix(b"\n").unwrap_or(payload);
            let mut breaks = memchr::memchr_iter(b'\n', payload).count();
            if breaks > 0 && is_json && self.is_one_value(payload) {
                bytes.extend(payload.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }));
                breaks = 0;
            } else {
                bytes.extend_from_slice(payload);
            }
            bytes.push(b'\n');
            numbers.resize(numbers.len() + breaks + 1, number);
        }
        let progress = &self.reading.progress;
        progress.add_bytes(bytes.len());

        let marks = self.reading.options.decimal.map_or(Marks::Usual(DecimalMark::Point), Marks::Known);
        let shape = if is_json { Shape::JsonLines } else { Shape::Lines };
        let chunk = Chunk { bytes, line: 0, shape, spans: Vec::new(), marks };
        self.parser.read_after(&chunk, &mut self.last_times);
        let parsed = self.parser.finish(chunk);
        progress.add_skipped(parsed.skipped);
        parsed.notices.into_iter().for_each(|notice| progress.tell(notice));

        let mut block = parsed.block;
        let origin = Numbered { lines: block.origin, file: file.clone(), numbers };
        block.rejects.iter_mut().for_each(|(_, reject)| reject.place = origin.renumber(&reject.place));
        Block { origin: Arc::new(origin), ..block }
    }

    fn is_one_value(&self, payload: &[u8]) -> bool {
        let mut scanner = Scanner::new(payload, self.reading.options.nesting_max);
        scanner.skip_value().and_then(|()| scanner.end()).is_ok()
    }
}
