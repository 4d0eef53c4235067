//! The events that a replica holds.
//!
//! What is sealed never changes, so all that a replica says of a context can be worked out again from here, and no
//! vote has to be kept.

use std::collections::{BTreeMap, VecDeque};

use crate::batch::Batch;
use crate::context::{Entry, Trigger};
use crate::party::Time;
use crate::planted::{Bug, planted};
use crate::record::{Progress, Record};

/// What holding an event costs beside its bytes, and likewise a batch.
const EVENT_COST: usize = 140;
const BATCH_COST: usize = 512;

/// Sealed events in the order of their places. An event keeps its position when earlier ones go.
#[derive(Default)]
pub(super) struct Sealed {
    pub entries: VecDeque<Entry>,
    pub dropped: u64,
}

impl Sealed {
    pub fn at(&self, position: u64) -> &Entry {
        &self.entries[(position - self.dropped) as usize]
    }

    /// The position of the first event at or after `time`.
    pub fn position(&self, time: Time) -> u64 {
        self.dropped + self.entries.partition_point(|entry| entry.event.time < time) as u64
    }

    pub fn find(&self, place: Trigger) -> Option<&Entry> {
        self.entries.binary_search_by_key(&place, |entry| entry.event.place()).ok().map(|at| &self.entries[at])
    }
}

struct Kept {
    producer: u16,
    batch: Batch,
    left_out: Vec<u16>,
    cost: usize,
}

pub(super) struct Store {
    pub progress: Progress,
    pub sealed: Sealed,
    /// What is left of each batch, sorted, by the time of its first event.
    unsealed: BTreeMap<(Time, u64), std::vec::IntoIter<Entry>>,
    /// The batches whose bytes the events point into, by the time of their last event.
    kept: BTreeMap<(Time, u64), Kept>,
    added: u64,
    /// For each producer.
    pub held_bytes: Vec<usize>,
}

impl Store {
    pub fn new(producers: u16) -> Store {
        Store {
            progress: Progress { sealed: Time::MIN, floor: Time::MIN, horizon: Time::MIN },
            sealed: Sealed::default(),
            unsealed: BTreeMap::new(),
            kept: BTreeMap::new(),
            added: 0,
            held_bytes: vec![0; producers.into()],
        }
    }

    /// Gives how many events it kept. `left_out` must be sorted.
    pub fn add(&mut self, producer: u16, batch: Batch, left_out: Vec<u16>) -> usize {
        let (mut scratch, mut skips) = (Vec::new(), left_out.iter().copied().peekable());
        let events = (0..=u16::MAX).zip(batch.events(producer)).filter(|(at, _)| skips.next_if_eq(at).is_none());
        let mut entries: Vec<Entry> =
            events.map(|(_, event)| Entry { digest: event.digest(&mut scratch), event }).collect();
        entries.shrink_to_fit();
        entries.sort_by_key(|entry| entry.event.time);
        let (Some(first), Some(last)) = (entries.first(), entries.last()) else { return 0 };
        let (first, last, count) = (first.event.time, last.event.time, entries.len());
        let cost = BATCH_COST + batch.packed.len() + count * EVENT_COST + size_of_val(&left_out[..]);
        self.added += 1;
        self.held_bytes[usize::from(producer)] += cost;
        self.unsealed.insert((first, self.added), entries.into_iter());
        self.kept.insert((last, self.added), Kept { producer, batch, left_out, cost });
        count
    }

    pub fn advance(&mut self, progress: Progress) {
        self.progress = progress;
        let mut fresh = Vec::new();
        while let Some(run) = self.unsealed.first_entry().filter(|run| run.key().0 < progress.sealed) {
            let ((_, number), mut run) = run.remove_entry();
            let count = run.as_slice().partition_point(|entry| entry.event.time < progress.sealed);
            fresh.extend(run.by_ref().take(count));
            if let Some(next) = run.as_slice().first() {
                self.unsealed.insert((next.event.time, number), run);
            }
        }
        if planted(Bug::ArrivalOrder) {
            fresh.sort_by_key(|entry| entry.event.time);
        } else {
            // A stable sort, because it merges the runs that it finds.
            fresh.sort_by_key(|entry| entry.event.place());
        }
        self.sealed.entries.extend(fresh);

        let first = self.sealed.position(progress.horizon);
        self.sealed.entries.drain(..(first - self.sealed.dropped) as usize);
        self.sealed.dropped = first;
        release_room(&mut self.sealed.entries);
        while let Some(kept) = self.kept.first_entry().filter(|kept| kept.key().0 < progress.horizon) {
            let Kept { producer, cost, .. } = kept.remove();
            self.held_bytes[usize::from(producer)] -= cost;
        }
    }

    pub fn records(&self) -> impl Iterator<Item = Record> {
        self.kept.values().map(|Kept { producer, batch, left_out, .. }| Record::Batch {
            producer: *producer,
            batch: batch.clone(),
            left_out: left_out.clone(),
        })
    }
}

/// Gives back the memory of a queue that has become much shorter.
pub(super) fn release_room<T>(queue: &mut VecDeque<T>) {
    if queue.capacity() > 4096 && queue.len() < queue.capacity() / 8 {
        queue.shrink_to((2 * queue.len()).max(4096));
    }
}
