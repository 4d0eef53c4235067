//! The sequencer's part in checkpoints: it keeps the digest, and picks the batches after which they are taken.

use std::task::Waker;
use std::time::Instant;

use tappet_operators::memory::Shape;

use crate::batch::{Batch, Ending};
use crate::checkpoint::{Checkpointer, Digest, Every};

pub struct Tracker {
    pub checkpointer: Checkpointer,
    shapes: Vec<Shape>,
    /// Of the batches that have been cut.
    pub digest: Digest,
    /// Of the latest checkpoint, committed or not.
    pub marked: Digest,
}

impl Tracker {
    pub fn new(checkpointer: Checkpointer, shapes: Vec<Shape>) -> Tracker {
        let marked = checkpointer.resumed().map_or(Digest::START, |(input, _)| *input);
        Tracker { checkpointer, shapes, digest: Digest::START, marked }
    }

    /// The entry with which a batch must end, because a checkpoint follows it.
    pub fn entry_limit(&self) -> u64 {
        match self.checkpointer.every() {
            Every::Entries(count) => (self.marked.step().entry / count + 1).saturating_mul(count.get()),
            Every::Period(_) => u64::MAX,
        }
    }

    /// When a checkpoint is due, even if nothing more is read. `waker` is woken if that changes.
    pub fn due_at(&self, waker: &Waker) -> Option<Instant> {
        self.checkpointer.due_at(waker).filter(|_| self.digest != self.marked)
    }

    pub fn digest(&mut self, batch: &Batch) {
        self.digest.add(&self.shapes, batch);
    }

    /// Says whether a checkpoint is to be taken after this batch.
    pub fn note(&mut self, batch: &Batch, waker: &Waker) -> bool {
        self.digest(batch);
        if batch.ending == Some(Ending::Finish) {
            self.checkpointer.end_input(self.digest);
        }
        let is_due = batch.ending.is_none()
            && (batch.last.entry >= self.entry_limit() || self.due_at(waker).is_some_and(|due| due <= Instant::now()));
        if is_due {
            self.marked = self.digest;
            self.checkpointer.begin(self.digest);
        }
        is_due
    }
}
