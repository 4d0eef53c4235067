//! Where outputs go. Encoding runs on every worker at once; only writing is serial.

use std::io;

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
