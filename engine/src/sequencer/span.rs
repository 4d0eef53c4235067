//! Stretches of events that stay in the rows that they were read into.

use std::ops::Range;
use std::sync::Arc;

use tappet_events::Rows;

/// The time of an event that has none, and of a clock that has not started.
pub const UNDATED: i64 = i64::MIN;

/// Consecutive events of one source, with their times side by side. Small enough to stay in cache.
///
/// A *slot* is an index into the inputs that the source feeds.
pub struct Chunk {
    /// The program's input for each slot.
    pub inputs: Arc<[usize]>,
    /// The rows of each slot.
    pub rows: Arc<[Arc<Rows>]>,
    pub times: Vec<i64>,
    pub layout: Layout,
}

/// Where each of a chunk's events is.
pub enum Layout {
    /// In the only slot, one after another.
    Single { first_row: usize },
    /// At this slot and row.
    Mixed(Vec<(u16, u32)>),
}

impl Chunk {
    /// The slot and row of an event.
    #[inline]
    pub fn locate(&self, event: usize) -> (usize, usize) {
        match &self.layout {
            Layout::Single { first_row } => (0, first_row + event),
            Layout::Mixed(places) => (places[event].0.into(), places[event].1 as usize),
        }
    }

    #[inline]
    pub fn input(&self, event: usize) -> usize {
        self.inputs[self.locate(event).0]
    }
}

/// Some of a chunk's events, at least one, in their final order.
///
/// An event's *stamp* is the clock that it brings: the greatest of its own time and the stamp before.
pub struct Span {
    pub chunk: Arc<Chunk>,
    pub events: Range<usize>,
    /// The stamps of the first and last events.
    pub first: i64,
    pub last: i64,
}

impl Span {
    pub fn single(chunk: Arc<Chunk>, event: usize, stamp: i64) -> Span {
        Span { chunk, events: event..event + 1, first: stamp, last: stamp }
    }

    pub fn len(&self) -> usize {
        self.events.len()
    }

    /// The stamp of each event, with its index in the chunk.
    #[inline]
    pub fn stamps(&self) -> impl Iterator<Item = (i64, usize)> {
        let mut stamp = self.first;
        self.chunk.times[self.events.clone()].iter().zip(self.events.clone()).map(move |(&time, event)| {
            stamp = stamp.max(time);
            (stamp, event)
        })
    }

    /// Drops `count` events, not all, of which the last had the stamp `reached`.
    pub fn skip(&mut self, count: usize, reached: i64) {
        self.events.start += count;
        self.first = reached.max(self.chunk.times[self.events.start]);
    }

    /// Takes the events stamped up to `limit`, which must be some but not all.
    pub fn split_through(&mut self, limit: i64) -> Span {
        let (last, event) =
            self.stamps().take_while(|&(stamp, _)| stamp <= limit).last().expect("the first is within the limit");
        let front = Span { chunk: self.chunk.clone(), events: self.events.start..event + 1, first: self.first, last };
        self.skip(front.len(), last);
        front
    }
}
