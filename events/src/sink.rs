//! Where outputs go. Encoding runs on every worker at once; only writing is serial.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use crate::{Row, Rows};

/// A destination for some of a program's outputs.
pub trait Sink: Send {
    /// The outputs that it takes, as indexes into the program's.
    fn outputs(&self) -> &[usize];

    /// A new encoder. Each worker has its own.
    fn encoder(&self) -> Box<dyn Encoder>;

    /// Takes what an encoder made of one batch. Batches come in order. Blocking slows the source.
    fn write(&mut self, bytes: &[u8]) -> io::Result<()>;

    /// The run has nothing more for the moment.
    fn flush(&mut self) -> io::Result<()>;

    /// The run has nothing more at all.
    fn finish(&mut self) -> io::Result<()> {
        self.flush()
    }

    /// Flushes, and says how far it has got, for a checkpoint.
    fn mark(&mut self) -> io::Result<Mark> {
        self.flush().map(|()| Mark::default())
    }
}

/// All that a sink needs to go on in another process.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub bytes: u64,
    /// The xxh3 of those bytes, if they went to a file.
    pub checksum: u64,
    /// What its format has to remember, such as that the header is written.
    pub framing: Vec<u8>,
}

#[derive(Debug, Default)]
pub struct Mark {
    pub position: Position,
    /// The file that must be synced before the position counts.
    pub file: Option<(PathBuf, File)>,
}

/// Turns events into a sink's bytes. The result must not depend on where batches end.
pub trait Encoder: Send {
    /// Appends `events`, which are in their final order. Their `stream` is the output's index.
    fn encode(&mut self, events: &[EventRef<'_>], out: &mut Vec<u8>);
}

/// One event within some rows.
#[derive(Clone, Copy, Debug)]
pub struct EventRef<'a> {
    pub rows: &'a Rows,
    /// The word at which the event starts.
    pub offset: u32,
    /// Which of the reader's streams it belongs to.
    pub stream: u32,
}

impl<'a> EventRef<'a> {
    #[inline]
    pub fn row(self) -> Row<'a> {
        Row { words: &self.rows.words[self.offset as usize..], heap: &self.rows.heap }
    }
}
