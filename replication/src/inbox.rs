//! The input of one copy: batches being gathered, and whole ones that wait to be run.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;

use crate::message::Bundle;
use crate::planted::{Bug, planted};
use crate::{Batch, Received, Shape, SliceId};

/// Charged for each batch and each chunk, so that limits in bytes also bound empty ones.
pub(crate) const OVERHEAD_BYTES: usize = 64;

pub(crate) struct Inbox {
    slice: SliceId,
    /// Each stage that feeds it, and where its slices are in `latest`.
    stages: Vec<(u16, Range<usize>)>,
    /// The last batch taken from each source slice. Every copy of a source sends its batches in order, from no later
    /// than the one after the stable batch, so this is all that dropping duplicates needs.
    latest: Vec<Batch>,
    /// The batch before the first slot.
    taken: Batch,
    slots: VecDeque<Slot>,
    whole: Batch,
    bytes: usize,
}

pub(crate) struct Slot {
    pub header: Bytes,
    pub chunks: Vec<Received>,
    missing: usize,
    bytes: usize,
}

impl Inbox {
    pub fn new(shape: &Shape, slice: SliceId, after: Batch) -> Inbox {
        let mut sources = 0;
        let place = |&stage: &u16| {
            let start = sources;
            sources += shape.positions(stage).len();
            (stage, start..sources)
        };
        let stages = shape.inputs(slice.stage).iter().map(place).collect();
        let latest = vec![after; sources];
        Inbox { slice, stages, latest, taken: after, slots: VecDeque::new(), whole: after, bytes: 0 }
    }

    pub fn add(&mut self, bundle: &Bundle) {
        let Some((_, sources)) = self.stages.iter().find(|(stage, _)| *stage == bundle.from.stage) else { return };
        let Some(source) = sources.clone().nth(usize::from(bundle.from.index)) else { return };
        // A batch that is too early was meant for an earlier copy here. It comes again when its sender learns of this.
        if bundle.batch == self.latest[source] + 1 {
            self.latest[source] += 1;
        } else if !(planted(Bug::KeepDuplicates) && bundle.batch == self.latest[source] && bundle.batch > self.whole) {
            return;
        }
        let position = (bundle.batch - self.taken - 1) as usize;
        if position == self.slots.len() {
            let missing = self.latest.len();
            self.slots.push_back(Slot { header: Bytes::new(), chunks: Vec::new(), missing, bytes: OVERHEAD_BYTES });
            self.bytes += OVERHEAD_BYTES;
        }
        let slot = &mut self.slots[position];
        let mut bytes = bundle.header.len();
        if bundle.from == SliceId::DRIVER {
            slot.header = bundle.header.clone();
        }
        for chunk in &bundle.chunks {
            if chunk.to.reaches(self.slice) {
                bytes += chunk.bytes.len() + OVERHEAD_BYTES;
                slot.chunks.push(Received { from: bundle.from, edge: chunk.edge, bytes: chunk.bytes.clone() });
            }
        }
        slot.bytes += bytes;
        self.bytes += bytes;
        slot.missing -= 1;
        if slot.missing == 0 {
            self.whole = bundle.batch;
        }
    }

    pub fn take(&mut self) -> Option<(Batch, Slot)> {
        if self.taken == self.whole {
            return None;
        }
        let mut slot = self.slots.pop_front()?;
        self.taken += 1;
        self.bytes -= slot.bytes;
        slot.chunks.sort_by_key(|chunk| chunk.from);
        Some((self.taken, slot))
    }

    pub fn drop_through(&mut self, batch: Batch) {
        assert!(batch <= self.whole, "batch {batch} is stable, but was not received");
        for slot in self.slots.drain(..(batch - self.taken) as usize) {
            self.bytes -= slot.bytes;
        }
        self.taken = batch;
    }

    /// The last whole batch that is within `bytes_max`, and one more batch, of the end of `covered`.
    pub fn whole_within(&self, covered: Batch, bytes_max: usize) -> Batch {
        if self.bytes <= bytes_max || planted(Bug::UnboundedBacklog) {
            return self.whole;
        }
        let mut batch = covered.clamp(self.taken, self.whole);
        let mut bytes = 0;
        while batch < self.whole && bytes <= bytes_max {
            bytes += self.slots[(batch - self.taken) as usize].bytes;
            batch += 1;
        }
        batch
    }

    /// The size of each batch after `covered`.
    #[cfg(test)]
    pub fn sizes(&self, covered: Batch) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator {
        self.slots.iter().skip(covered.saturating_sub(self.taken) as usize).map(|slot| slot.bytes)
    }

    pub fn taken(&self) -> Batch {
        self.taken
    }

    pub fn whole(&self) -> Batch {
        self.whole
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
