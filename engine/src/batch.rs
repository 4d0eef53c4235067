//! A stretch of the sequence, as the sequencer hands it to an engine.

use std::sync::Arc;
use std::time::Instant;

use tappet_events::{Entry, Reject, Rows, Step, Value};
use tappet_language::ir::Input;

/// Consecutive entries of the sequence. It may hold no event, and only move the clock or report.
#[derive(Clone, Debug)]
pub struct Batch {
    /// The runs of one input are in step order; those of different inputs interleave by step.
    pub runs: Vec<Run>,
    /// What the sources and the sequencer rejected, in order. Each has the clock of the entry before
    /// it and the number of the entry after it, so it sorts between the two.
    pub rejects: Vec<(Step, Reject)>,
    /// Every step up to and including this one is in this batch or an earlier one.
    pub last: Step,
    /// Set on the final batch.
    pub ending: Option<Ending>,
    /// A checkpoint is to be taken after this batch.
    pub checkpoint: bool,
    pub due: Due,
}

/// Consecutive rows of one input, still in the block that they were read into.
#[derive(Clone, Debug)]
pub struct Run {
    pub input: usize,
    pub rows: Arc<Rows>,
    pub first_row: usize,
    /// The step of each row from `first_row` on. No two events share a step.
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The input has ended. `last` is an entry of its own, in which `on end` runs.
    Finish,
    /// The run stops here and takes a snapshot.
    Suspend,
}

/// When a batch's events were due to be sent, for latency.
#[derive(Clone, Copy, Debug)]
pub struct Due {
    pub first: Instant,
    /// The time from each event to the next. Zero unless the run has a rate.
    pub gap_ns: f64,
}

impl Batch {
    /// What it holds, in order, each with the clock that it leaves. A tick is given only at its end.
    pub fn entries(&self) -> impl Iterator<Item = (i64, Entry<'_>)> {
        let mut entries: Vec<_> = self.rejects.iter().map(|(step, reject)| (*step, Entry::Reject(reject))).collect();
        for Run { input, rows, first_row, steps } in &self.runs {
            let event = |(step, row): (&Step, usize)| (*step, Entry::Event { input: *input, row: rows.row(row) });
            entries.extend(steps.iter().zip(*first_row..).map(event));
        }
        entries.sort_by_key(|(step, _)| *step);
        entries.push((self.last, if self.ending == Some(Ending::Finish) { Entry::End } else { Entry::Tick }));
        entries.into_iter().map(|(step, entry)| (step.now, entry))
    }

    pub fn events(&self) -> usize {
        self.runs.iter().map(|run| run.steps.len()).sum()
    }

    /// Each event with its step and its input, for engines that take one at a time.
    pub fn events_in_order<'a>(&'a self, inputs: &'a [Input]) -> impl Iterator<Item = (Step, usize, Value)> + 'a {
        let mut entries = Vec::new();
        for run in &self.runs {
            entries.extend(run.steps.iter().zip(run.first_row..).map(|(step, row)| (*step, run, row)));
        }
        entries.sort_by_key(|(step, ..)| *step);
        entries
            .into_iter()
            .map(|(step, run, row)| (step, run.input, run.rows.row(row).to_value(&inputs[run.input].spec.event)))
    }
}
