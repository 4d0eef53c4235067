//! The timing of one live source: first what an earlier run noted, and then what happens now.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::RunError;
use crate::checkpoint::Timing;

/// How long a followed file may lack records that an earlier run had read from it.
const STALL_MAX: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Replay {
    /// What an earlier run noted, and this one has yet to repeat.
    pub script: VecDeque<Timing>,
    /// What is new, if the run takes checkpoints.
    pub noted: Option<Vec<Timing>>,
    /// The records that are still to be read of those that arrived together.
    pub granted: usize,
    pub stalled_since: Option<Instant>,
}

impl Replay {
    /// The next arrival or tick to repeat, once the records before it have been read.
    pub fn next(&mut self) -> Option<Timing> {
        let timing = self.script.pop_front_if(|timing| self.granted == 0 && *timing != Timing::End)?;
        if let Timing::Arrival { records, .. } = timing {
            self.granted = records as usize;
        }
        Some(timing)
    }

    /// While it is, the clock must not move by itself.
    pub fn is_repeating(&self) -> bool {
        self.granted > 0 || !self.script.is_empty()
    }

    pub fn note(&mut self, timing: Timing) {
        self.noted.iter_mut().for_each(|noted| noted.push(timing));
    }

    pub fn note_end(&mut self) {
        if std::mem::take(&mut self.script).back() != Some(&Timing::End) {
            self.note(Timing::End);
        }
        self.granted = 0;
    }

    /// A followed file never ends, so only time can show that it has lost records. Says when to look again.
    pub fn stall(&mut self, now: Instant) -> Result<Instant, RunError> {
        let limit = *self.stalled_since.get_or_insert(now) + STALL_MAX;
        if now < limit {
            return Ok(limit);
        }
        Err(RunError::Checkpoint(
            "the input has changed: a followed file lacks records that the run had read, as after a rotation\n\
             give the same input from its start, or use another `--state` folder"
                .to_owned(),
        ))
    }
}
