//! The batches that the driver still holds: those not yet written, and those that a restart would replay.

use std::collections::VecDeque;

use tappet_engine::batch::Due;
use tappet_engine::pieces::Header;
use tappet_events::{Reject, Step};
use tappet_replication::Chunk;

/// What the batches since the last checkpoint may take. Past this, the run cannot restart until the next one.
const KEPT_BYTES_MAX: usize = 1 << 30;

pub struct Entry {
    pub header: Header,
    pub chunks: Vec<Chunk>,
    /// Until its output has come.
    pub taken: Option<Taken>,
    /// A checkpoint still lacks the slices' states after it.
    pub wants_states: bool,
}

/// What the output needs of a batch beside the nodes' chunks.
pub struct Taken {
    pub rejects: Vec<(Step, Reject)>,
    pub due: Due,
    pub events: usize,
    pub checkpoint: bool,
}

/// Batches go by the numbers in their headers, which run on across restarts.
#[derive(Default)]
pub struct Kept {
    entries: VecDeque<Entry>,
    first: u64,
    bytes: usize,
    /// The last step of the last batch that was let go.
    forgotten: Option<Step>,
}

impl Entry {
    fn bytes(&self) -> usize {
        size_of::<Entry>() + self.chunks.iter().map(|chunk| size_of::<Chunk>() + chunk.bytes.len()).sum::<usize>()
    }
}

impl Kept {
    pub fn first(&self) -> u64 {
        self.first
    }

    /// The number of the batch that comes next.
    pub fn end(&self) -> u64 {
        self.first + self.entries.len() as u64
    }

    pub fn push(&mut self, entry: Entry) {
        self.bytes += entry.bytes();
        self.entries.push_back(entry);
    }

    pub fn get(&mut self, batch: u64) -> Option<&mut Entry> {
        self.entries.get_mut(batch.checked_sub(self.first)? as usize)
    }

    pub fn wants_checkpoint(&self) -> bool {
        self.bytes > KEPT_BYTES_MAX / 4
    }

    /// Lets go of the batches before `end` that a state as of `covered` includes, and of any for which there is no room.
    pub fn release(&mut self, end: u64, covered: Step) {
        let is_covered = |entry: &Entry| entry.header.last <= covered && !entry.wants_states;
        while self.first < end
            && let Some(entry) = self.entries.pop_front_if(|entry| is_covered(entry) || self.bytes > KEPT_BYTES_MAX)
        {
            (self.first, self.bytes) = (self.first + 1, self.bytes - entry.bytes());
            self.forgotten = Some(entry.header.last);
        }
    }

    /// Whether every batch after `step` is here.
    pub fn follows(&self, step: Step) -> bool {
        self.forgotten.is_none_or(|forgotten| forgotten <= step)
    }
}

#[cfg(test)]
mod tests {
    use tappet_replication::{Bytes, Target};

    use super::*;

    const STEP: fn(u64) -> Step = |entry| Step { now: 0, entry };

    /// Each batch ends with the entry after its number.
    fn kept(batches: u64, chunks_in_each: usize) -> Kept {
        let (mut kept, bytes) = (Kept::default(), Bytes::from(vec![0; 1 << 20]));
        for batch in 0..batches {
            let words = [batch, 0, batch + 1, batch + 2, 0, batch + 1, 0].map(u64::to_le_bytes);
            let header = Header::read(&mut words.as_flattened()).unwrap();
            let chunks = vec![Chunk { to: Target::Driver, edge: 0, bytes: bytes.clone() }; chunks_in_each];
            kept.push(Entry { header, chunks, taken: None, wants_states: false });
        }
        kept
    }

    #[test]
    fn a_batch_stays_until_it_has_come_back_and_a_checkpoint_covers_it() {
        let mut kept = kept(5, 1);
        kept.release(1, STEP(3));
        assert_eq!(kept.first(), 1);
        kept.release(5, STEP(3));
        assert_eq!((kept.first(), kept.end(), kept.wants_checkpoint()), (3, 5, false));
        assert!(kept.follows(STEP(3)) && !kept.follows(STEP(2)));
    }

    #[test]
    fn past_the_limit_the_oldest_go_and_only_a_later_checkpoint_can_be_replayed_from() {
        let mut kept = kept(6, 300);
        kept.release(6, Step::START);
        assert_eq!((kept.first(), kept.wants_checkpoint()), (3, true));
        assert!(!kept.follows(Step::START) && kept.follows(STEP(4)));
    }
}
