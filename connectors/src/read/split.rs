//! Cuts a source into pieces that can each be read as a file of their own, to send them elsewhere.

use std::sync::Arc;

use tappet_events::{InputSpec, SourceError};

use super::cut::{self, Chunk};
use super::sniff::{self, Shape};
use super::{Reading, Stop};
use crate::values::Marks;
use crate::{DecimalMark, InputFormat, Location, Progress, ReadOptions};

/// Whole records, unpacked and decoded. With `head` before them, they read as they did in their source.
pub struct Piece {
    pub format: InputFormat,
    pub decimal: Option<DecimalMark>,
    /// A table's header. It is the same in every piece.
    pub head: Vec<u8>,
    /// Each ends in a line feed.
    pub records: Vec<u8>,
    pub count: u64,
}

/// Reads `location` as for the input `spec`, on this thread, until it ends or `take` gives false.
pub fn split(
    location: Location,
    spec: &InputSpec,
    options: &ReadOptions,
    take: &mut dyn FnMut(Piece) -> bool,
) -> Result<Arc<Progress>, SourceError> {
    let (opened, mut reading) = Reading::open(location, options)?;
    reading.declare([spec].into_iter())?;
    let outcome = opened.into_bytes(&reading).and_then(|(bytes, at_rest)| {
        let mut feed = reading.feed(bytes, at_rest)?;
        let shape = sniff::sniff(&mut feed, &reading)?;
        cut::cut(&mut feed, &shape, &reading, &mut |chunk| {
            refuse_overlong(&chunk, &reading)?;
            take(piece(chunk)).then_some(()).ok_or(Stop::Closed)
        })
    });
    match outcome {
        Err(Stop::Failed(error)) => Err(error),
        _ => Ok(reading.progress),
    }
}

/// A chunk has only the start of such a record, which another reader could take for the whole.
fn refuse_overlong(chunk: &Chunk, reading: &Reading) -> Result<(), Stop> {
    let most = reading.options.record_bytes_max;
    let lines = || chunk.bytes.split(|byte| *byte == b'\n');
    let lines_before = match chunk.shape {
        _ if chunk.bytes.len() <= most => None,
        Shape::Document(_) => {
            let span = chunk.spans.iter().find(|span| span.len() > most);
            span.map(|span| memchr::memchr_iter(b'\n', &chunk.bytes[..span.start]).count())
        }
        _ => lines().position(|line| line.strip_suffix(b"\r").unwrap_or(line).len() > most),
    };
    let cause = || format!("the record is longer than {most} bytes");
    lines_before.map_or(Ok(()), |before| Err(Stop::at(reading, chunk.line + before as u64, cause())))
}

fn piece(Chunk { bytes, shape, spans, marks, .. }: Chunk) -> Piece {
    let mut piece = Piece { format: InputFormat::JsonLines, decimal: None, head: Vec::new(), records: bytes, count: 0 };
    match &shape {
        Shape::JsonLines => {}
        Shape::Lines => piece.format = InputFormat::Lines,
        Shape::Document(_) => {
            let document = std::mem::take(&mut piece.records);
            for span in spans {
                // No string of JSON holds a bare line break.
                let flat = document[span].iter().map(|&byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte });
                piece.records.extend(flat.chain(*b"\n"));
            }
        }
        Shape::Table(header) => {
            let delimiter = header.dialect.delimiter;
            piece.format = if delimiter == b'\t' { InputFormat::Tsv } else { InputFormat::Csv };
            piece.decimal = if let Marks::Known(mark) = marks { Some(mark) } else { None };
            if !b",\t".contains(&delimiter) {
                piece.head.extend(b"sep=".iter().chain(&[delimiter, b'\n']));
            }
            piece.head.extend(header.row.iter().chain(b"\n"));
        }
    }
    piece.records.extend(piece.records.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
    piece.count = match &shape {
        Shape::Table(header) if piece.records.contains(&b'"') => header.dialect.rows(&piece.records).count(),
        _ => memchr::memchr_iter(b'\n', &piece.records).count(),
    } as u64;
    piece
}
