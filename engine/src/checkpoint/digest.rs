//! A digest of the sequence so far, by which a run that resumes knows its input again.

use rkyv::{Archive, Deserialize, Serialize};
use tappet_events::text::LONG;
use tappet_events::time::time_text;
use tappet_events::{Row, Step, wire};
use tappet_operators::memory::Shape;
use xxhash_rust::xxh3::xxh3_64;

use crate::RunError;
use crate::batch::Batch;

/// It is a sum over entries and rejects, each hashed with its position, so where batches end does not matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub struct Digest {
    now: i64,
    entry: u64,
    /// Those of the sources and the sequencer. Some may come after the last entry.
    pub rejects: u64,
    sum: u64,
}

impl Digest {
    pub const START: Digest = Digest { now: Step::START.now, entry: Step::START.entry, rejects: 0, sum: 0 };

    /// That of a feed, which is not read again.
    pub fn unchecked(Step { now, entry }: Step) -> Digest {
        Digest { now, entry, ..Digest::START }
    }

    pub fn step(&self) -> Step {
        Step { now: self.now, entry: self.entry }
    }

    /// `shapes` has that of each input's events.
    pub fn add(&mut self, shapes: &[Shape], batch: &Batch) {
        let mut bytes = Vec::new();
        let mut add = |step: &Step, label: u64, put: &dyn Fn(&mut Vec<u8>)| {
            bytes.clear();
            bytes.extend_from_slice(bytemuck::cast_slice(&[step.now as u64, step.entry, label]));
            put(&mut bytes);
            self.sum = self.sum.wrapping_add(xxh3_64(&bytes));
        };
        for run in &batch.runs {
            for (step, row) in run.steps.iter().zip(run.first_row..) {
                add(step, run.input as u64, &|bytes| put_row(&shapes[run.input], run.rows.row(row), bytes));
            }
        }
        // The wording of a cause may differ between releases, and the order of live sources' first rejects between runs.
        for (step, reject) in &batch.rejects {
            add(step, u64::MAX, &|bytes| bytes.extend_from_slice(reject.record.as_deref().unwrap_or("").as_bytes()));
        }
        (self.now, self.entry) = (batch.last.now, batch.last.entry);
        self.rejects += batch.rejects.len() as u64;
    }

    /// Compares what has been read again with what the checkpoint had read.
    pub fn expect(&self, saved: &Digest) -> Result<(), RunError> {
        if self == saved {
            return Ok(());
        }
        let reach = if saved.entry == 0 { String::new() } else { format!(" up to {}", time_text(saved.now)) };
        let how = if self.entry < saved.entry { "ends before" } else { "differs from" };
        Err(RunError::Checkpoint(format!(
            "the input has changed: it {how} what the checkpoint had read{reach}\n\
             give the same input from its start, or use another `--state` folder"
        )))
    }
}

/// The row's words without their positions in the heap, and then what those point at.
pub fn put_row(shape: &Shape, row: Row<'_>, bytes: &mut Vec<u8>) {
    let start = bytes.len();
    bytes.extend_from_slice(bytemuck::cast_slice(&row.words[..shape.words]));
    for &at in shape.texts.iter().filter(|&&at| row.words[at + 1] & LONG != 0) {
        bytes[start + at * 8..][..8].fill(0);
        bytes.extend_from_slice(row.skip(at).text());
    }
    for &(at, _) in &shape.collections {
        bytes[start + at * 8..][..16].fill(0);
        match row.skip(at).collection() {
            [] => wire::put_word(0, bytes),
            collection => bytes.extend_from_slice(collection),
        }
    }
}
