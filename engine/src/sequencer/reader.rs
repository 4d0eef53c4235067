//! Cuts a source's blocks into chunks and rejects, in arrival order.

use std::iter::Peekable;
use std::sync::Arc;
use std::vec;

use tappet_events::{Block, Origin, Reject, Rows};

use super::span::{Chunk, Layout};

const CHUNK_EVENTS_MAX: usize = 4096;

pub enum Read {
    Events(Arrivals),
    Reject(Reject),
}

/// A chunk that has not been checked yet, and so still knows where it came from.
pub struct Arrivals {
    pub chunk: Arc<Chunk>,
    /// Whether no time is less than the one before it.
    pub ordered: bool,
    pub origin: Arc<dyn Origin>,
    /// The number that `origin` has for the chunk's first event.
    pub first_event: usize,
}

pub struct BlockReader {
    rows: Arc<[Arc<Rows>]>,
    arrival: Vec<u16>,
    rejects: Peekable<vec::IntoIter<(usize, Reject)>>,
    origin: Arc<dyn Origin>,
    events: usize,
    next_event: usize,
    next_rows: Vec<u32>,
}

impl BlockReader {
    pub fn new(block: Block) -> BlockReader {
        let events = block.len();
        assert!(block.rows.len() == 1 || block.arrival.len() == events, "a block gives every event's arrival");
        BlockReader {
            next_rows: vec![0; block.rows.len()],
            rows: block.rows.into(),
            arrival: block.arrival,
            rejects: block.rejects.into_iter().peekable(),
            origin: block.origin,
            events,
            next_event: 0,
        }
    }

    pub fn has_events(&self) -> bool {
        self.next_event < self.events
    }

    /// `given_times` has the time of each slot whose events carry none.
    pub fn next(&mut self, inputs: &Arc<[usize]>, given_times: &[Option<i64>]) -> Option<Read> {
        let start = self.next_event;
        let next_reject = self.rejects.peek().map_or(self.events, |(before, _)| self.events.min(*before));
        if next_reject <= start {
            return self.rejects.next().map(|(_, reject)| Read::Reject(reject));
        }
        let end = next_reject.min(start + CHUNK_EVENTS_MAX);
        self.next_event = end;

        let (times, layout) = match (&*self.rows, given_times) {
            ([_], [Some(time)]) => (vec![*time; end - start], Layout::Single { first_row: start }),
            ([rows], _) => {
                let rows = rows.words[start * rows.width..end * rows.width].chunks_exact(rows.width);
                (rows.map(|row| row[0] as i64).collect(), Layout::Single { first_row: start })
            }
            (all, _) => {
                let slots = all.iter().zip(given_times).zip(&mut self.next_rows);
                let mut cursors: Vec<_> =
                    slots.map(|((rows, given), next)| (&rows.words[..], rows.width, *given, next)).collect();
                let mut places = vec![(0, 0); end - start];
                let times = self.arrival[start..end].iter().zip(&mut places).map(|(&slot, place)| {
                    let (words, width, given, next_row) = &mut cursors[usize::from(slot)];
                    *place = (slot, **next_row);
                    **next_row += 1;
                    given.unwrap_or(words[place.1 as usize * *width] as i64)
                });
                (times.collect(), Layout::Mixed(places))
            }
        };
        let ordered = times.is_sorted();
        let chunk = Arc::new(Chunk { inputs: inputs.clone(), rows: self.rows.clone(), times, layout });
        Some(Read::Events(Arrivals { chunk, ordered, origin: self.origin.clone(), first_event: start }))
    }
}
