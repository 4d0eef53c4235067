//! The journal of a live run, and the checkpoints that let it be trimmed.

use std::path::{Path, PathBuf};
use std::task::Waker;
use std::time::Instant;

use tappet::internal::RunError;
use tappet::internal::engine::batch::Batch;
use tappet::internal::engine::checkpoint::{Checkpointer, Every};
use tappet_service::journal::{self, Journal, Reader};

use super::entry::Entry;
use super::sequence::{Sequence, damaged};

const SEGMENT_BYTES: u64 = 1 << 20;
/// A checkpoint is taken when the journal has grown by this much, whatever `--checkpoint-every` says.
const UNCOVERED_BYTES_MAX: u64 = 256 << 20;

pub struct Keeper {
    folder: PathBuf,
    journal: Journal,
    scratch: Vec<u8>,
    /// The position that the newest committed checkpoint covers.
    covered: Option<u64>,
    /// That of the checkpoint in flight, and the number of commits before it.
    in_flight: Option<(u64, u64)>,
    /// The entry of the sequence after which the last checkpoint was begun.
    marked_entry: u64,
    uncovered_bytes: u64,
}

fn failed(error: tappet_service::Error) -> RunError {
    RunError::Checkpoint(error.to_string())
}

impl Keeper {
    pub fn open(folder: &Path, covered: Option<u64>) -> Result<Keeper, RunError> {
        let journal = Journal::open(folder).map_err(failed)?.with_segment_bytes(SEGMENT_BYTES);
        if journal.last() < covered.unwrap_or(0) {
            let folder = folder.display();
            return Err(RunError::Checkpoint(format!(
                "the journal in {folder} is missing or cut short\nremove {folder} to start from the beginning"
            )));
        }
        let (folder, scratch) = (folder.to_owned(), Vec::new());
        Ok(Keeper { folder, journal, scratch, covered, in_flight: None, marked_entry: 0, uncovered_bytes: 0 })
    }

    pub fn is_empty(&self) -> bool {
        self.journal.last() == 0
    }

    /// Until it has one, nothing says which program the journal belongs to.
    pub fn has_checkpoint(&self) -> bool {
        self.covered.is_some()
    }

    /// The entries that the checkpoint does not cover, each with its time.
    pub fn uncovered(&self) -> Result<impl Iterator<Item = Result<(i64, Entry), RunError>> + use<>, RunError> {
        let reader = Reader::open(&self.folder, self.covered.unwrap_or(0) + 1..=self.journal.last()).map_err(failed)?;
        Ok(reader.map(|entry| Entry::read(&entry.map_err(failed)?.1).map_err(damaged)))
    }

    /// Returns when they will survive a crash.
    pub fn store(&mut self, wall: i64, entries: &[Entry]) -> Result<(), RunError> {
        for entry in entries {
            self.scratch.clear();
            entry.write(wall, &mut self.scratch);
            self.journal.append(&[&self.scratch]).map_err(failed)?;
            self.uncovered_bytes += self.scratch.len() as u64;
        }
        self.journal.sync().map_err(failed)
    }

    /// Says whether a checkpoint is in flight, and trims the journal if one has just been committed.
    pub fn is_busy(&mut self, checkpoints: &Checkpointer, waker: &Waker) -> Result<bool, RunError> {
        if checkpoints.is_in_flight(waker) {
            return Ok(true);
        }
        if let Some((position, _)) = self.in_flight.take().filter(|&(_, commits)| checkpoints.commits() > commits) {
            // The checkpoint before is kept in case the newest is damaged, and needs the entries after it.
            journal::trim(&self.folder, self.covered.replace(position).unwrap_or(0)).map_err(failed)?;
        }
        Ok(false)
    }

    /// Whether the run may not go on without a checkpoint.
    pub fn is_overdue(&self, checkpoints: &Checkpointer, sequence: &Sequence) -> bool {
        let is_counted = match checkpoints.every() {
            Every::Entries(count) => sequence.sequencer.last().entry / count > self.marked_entry / count,
            Every::Period(_) => false,
        };
        is_counted || self.uncovered_bytes > UNCOVERED_BYTES_MAX || self.covered.is_none() && self.in_flight.is_none()
    }

    pub fn is_due(&self, checkpoints: &Checkpointer, waker: &Waker) -> bool {
        self.covered != Some(self.journal.last()) && checkpoints.due_at(waker).is_some_and(|due| due <= Instant::now())
    }

    /// `batch` is the last that the sequence has made, from all the entries that are stored.
    pub fn mark(&mut self, checkpoints: &Checkpointer, sequence: &Sequence, batch: &mut Batch) {
        self.in_flight = Some((self.journal.last(), checkpoints.commits()));
        (self.marked_entry, self.uncovered_bytes) = (batch.last.entry, 0);
        checkpoints.mark(batch, sequence.save(self.journal.last()));
    }
}
