//! Turns events into the engine's batches, and reads the step of what comes out.

use std::sync::Arc;
use std::time::Instant;

use tappet_engine::batch::{Batch, Due, Ending, Run};
use tappet_engine::stepper::Limits;
use tappet_events::{EventRef, Row, Rows, Step};

use super::Plan;

/// What one context, or one event's leading steps, may take. Every replica passes these at the same point.
pub const LIMITS: Limits = Limits { state_bytes: 64 << 20, batch_bytes: 64 << 20, batch_work: 20_000_000 };

/// A batch that is being filled.
pub struct Feed<'p> {
    plan: &'p Plan,
    inputs: Vec<(Rows, Vec<Step>)>,
    last: Step,
}

impl<'p> Feed<'p> {
    pub fn new(plan: &'p Plan) -> Feed<'p> {
        let inputs = plan.codecs().iter().map(|codec| (codec.rows(), Vec::new())).collect();
        Feed { plan, inputs, last: Step::START }
    }

    /// Adds an event as the next entry, unless it does not fit its input.
    pub fn push(&mut self, (input, fields): (usize, &[u8]), time: i64, producer: &str) -> Result<(), String> {
        if time == Step::NEVER.now {
            return Err("its time is the last that there is".to_owned());
        }
        let (rows, steps) = &mut self.inputs[input];
        self.plan.codecs()[input].decode(time, producer, fields, rows)?;
        self.last = Step { now: time, entry: self.last.entry + 1 };
        steps.push(self.last);
        Ok(())
    }

    /// Adds an entry that only moves the clock.
    pub fn tick(&mut self, now: i64) {
        self.last = Step { now: now.clamp(self.last.now, Step::NEVER.now - 1), entry: self.last.entry + 1 };
    }

    /// All that has been added since the last cut.
    pub fn cut(&mut self, ending: Option<Ending>) -> Batch {
        let filled = self.inputs.iter_mut().enumerate().filter(|(_, (_, steps))| !steps.is_empty());
        let runs = filled.map(|(input, (rows, steps))| {
            let rows = Arc::new(std::mem::replace(rows, Rows::new(rows.width)));
            Run { input, rows, first_row: 0, steps: std::mem::take(steps) }
        });
        let due = Due { first: Instant::now(), gap_ns: 0.0 };
        Batch { runs: runs.collect(), rejects: Vec::new(), last: self.last, ending, checkpoint: false, due }
    }
}

/// The step of an output event of `words` words, which the native engine keeps right after it.
pub fn step_of(event: EventRef<'_>, words: usize) -> Step {
    let Row { words: step, .. } = event.row().skip(words);
    Step { now: step[0] as i64, entry: step[1] }
}
