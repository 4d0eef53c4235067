//! Reads bytes that are already in memory, on the caller's thread.

use std::sync::Arc;

use tappet_events::{Block, InputSpec, Place, Reject, RejectKind, Rows, SourceError};

use super::cut::{Chunk, cut};
use super::feed::Feed;
use super::origin::ChunkOrigin;
use super::parser::Parser;
use super::sniff::sniff;
use super::unpack::{is_packed, unpack};
use super::{Reading, Stop};
use crate::{DecimalMark, InputFormat, Location, ReadOptions};

/// What is stated of a buffer. The rest follows its content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stated {
    pub format: Option<InputFormat>,
    pub decimal: Option<DecimalMark>,
}

/// Reads buffers for one input.
pub struct BufferReader {
    spec: InputSpec,
    chunk_bytes: usize,
    /// One for each format that has been asked for.
    parsers: Vec<(Stated, Arc<Reading>, Parser)>,
    /// The last time that each clock read, on which the next depends if it has no year.
    pub last_times: Vec<Option<i64>>,
}

impl BufferReader {
    pub fn new(spec: &InputSpec) -> Result<BufferReader, SourceError> {
        let mut reader =
            BufferReader { spec: spec.clone(), chunk_bytes: 0, parsers: Vec::new(), last_times: Vec::new() };
        let usual = reader.parser(Stated::default())?;
        reader.chunk_bytes = reader.parsers[usual].1.chunk_bytes();
        Ok(reader)
    }

    /// Reads `bytes` as a whole file called `name`, which may not be compressed. If the rest of it cannot be read,
    /// the last block is one reject that says why.
    pub fn read(&mut self, name: &str, bytes: &[u8], stated: Stated, take: &mut dyn FnMut(Block)) {
        let name: Arc<str> = name.into();
        let Err(SourceError(message)) = self.read_file(&name, bytes, stated, take) else { return };
        let rest = message.strip_prefix("cannot read ").unwrap_or(&message);
        let rest = [&*name, &self.spec.name].iter().find_map(|name| rest.strip_prefix(name)?.strip_prefix(':'));
        let (line, cause) = match rest.map(|rest| (rest.split_once(": "), rest)) {
            Some((Some((line, cause)), _)) if let Ok(line) = line.parse() => (line, cause),
            Some((_, rest)) => (1, rest.trim_start()),
            None => (1, &*message),
        };
        take(self.refuse(Place { file: name, line }, format!("nothing from here on can be read: {cause}"), None));
    }

    /// About the most text that it puts in one block.
    pub fn chunk_bytes(&self) -> usize {
        self.chunk_bytes
    }

    /// A block that holds only the reject of a malformed record.
    pub fn refuse(&self, place: Place, cause: String, record: Option<String>) -> Block {
        let (file, line) = (place.file.clone(), place.line);
        let origin = ChunkOrigin { file, bytes: Vec::new(), line, events: Vec::new(), feeds: Default::default() };
        let mut reject = Reject::new(RejectKind::Malformed, place, cause);
        (reject.stream, reject.record) = (Some(self.spec.name.clone()), record);
        let rows = vec![Arc::new(Rows::new(self.spec.event.words()))];
        Block { rows, arrival: Vec::new(), rejects: vec![(0, reject)], origin: Arc::new(origin) }
    }

    fn parser(&mut self, stated: Stated) -> Result<usize, SourceError> {
        let known = self.parsers.iter().position(|(known, ..)| *known == stated);
        let index = known.unwrap_or(self.parsers.len());
        if known.is_none() {
            let location = Location::Bytes { name: self.spec.name.clone(), bytes: Vec::new() };
            let options = ReadOptions { format: stated.format, decimal: stated.decimal, ..ReadOptions::default() };
            let (_, mut reading) = Reading::open(location, &options)?;
            reading.declare([&self.spec].into_iter())?;
            let reading = Arc::new(reading);
            self.parsers.push((stated, reading.clone(), Parser::new(reading)));
        }
        Ok(index)
    }

    fn read_file(
        &mut self,
        name: &Arc<str>,
        bytes: &[u8],
        stated: Stated,
        take: &mut dyn FnMut(Block),
    ) -> Result<(), SourceError> {
        if is_packed(bytes) {
            return Err(SourceError("it is compressed; unpack it first".to_owned()));
        }
        let read_bytes = self.chunk_bytes.min(bytes.len() + 1);
        let index = self.parser(stated)?;
        let ((_, reading, parser), last_times) = (&mut self.parsers[index], &mut self.last_times);
        parser.rename(name.clone());
        let mut read = || {
            let text = unpack(Box::new(bytes), None, reading.progress.clone());
            let mut feed = Feed::new(text.map_err(|error| reading.failure(&error))?, read_bytes, true);
            let shape = sniff(&mut feed, reading)?;
            cut(&mut feed, &shape, reading, &mut |chunk| {
                parse(parser, chunk, last_times, take).map_or(Ok(()), |failure| Err(Stop::Failed(failure)))
            })
        };
        match read() {
            Err(Stop::Failed(error)) => Err(error),
            Ok(()) | Err(Stop::Closed) => Ok(()),
        }
    }
}

/// Gives the reason why nothing after the chunk can be read, if there is one.
fn parse(
    parser: &mut Parser,
    chunk: Chunk,
    last_times: &mut Vec<Option<i64>>,
    take: &mut dyn FnMut(Block),
) -> Option<SourceError> {
    parser.read_after(&chunk, last_times);
    let parsed = parser.finish(chunk);
    if !parsed.block.is_empty() || !parsed.block.rejects.is_empty() {
        take(parsed.block);
    }
    parsed.failure
}
