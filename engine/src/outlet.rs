//! The end of a run that both engines share: sinks, rejects and their counts.

use std::io;

use tappet_events::{Place, RejectKind};
use tappet_events::{Reject, Sink, Step, Type, Value, json};

use crate::checkpoint::Checkpointer;
use crate::job::{RejectHandler, Report, RunError};

/// What one batch gave, ready to be written.
#[derive(Default)]
pub struct Delivery {
    /// For each sink, its encoder's bytes.
    pub bytes: Vec<Vec<u8>>,
    /// For each output, the events that went to a sink.
    pub written: Vec<u64>,
    /// In order. In a strict run, the bytes stop before the step of the first.
    pub rejects: Vec<Reject>,
}

pub struct Outlet {
    sinks: Vec<Box<dyn Sink>>,
    on_reject: Option<RejectHandler>,
    strict: bool,
    report: Report,
    checkpointer: Option<Checkpointer>,
    /// The run resumes, and may yet find that it cannot. The sinks are then left as they were.
    is_untouched: bool,
}

impl Outlet {
    pub fn new(outputs: usize, sinks: Vec<Box<dyn Sink>>, on_reject: Option<RejectHandler>, strict: bool) -> Outlet {
        let report = Report { written: vec![0; outputs], ..Report::default() };
        Outlet { sinks, on_reject, strict, report, checkpointer: None, is_untouched: false }
    }

    /// Lets it be marked. Its counts go on from the checkpoint that the run resumes.
    #[must_use]
    pub fn checkpointed(mut self, checkpointer: Option<Checkpointer>) -> Outlet {
        if let Some((_, output)) = checkpointer.as_ref().and_then(Checkpointer::resumed) {
            let outputs = self.report.written.len();
            (self.report, self.is_untouched) = (output.report(), true);
            self.report.written.resize(outputs, 0);
        }
        Outlet { checkpointer, ..self }
    }

    pub fn sinks(&self) -> &[Box<dyn Sink>] {
        &self.sinks
    }

    /// Writes the next batch. After an error the run must stop.
    pub fn deliver(&mut self, delivery: &Delivery) -> Result<(), RunError> {
        self.is_untouched = false;
        for (sink, bytes) in self.sinks.iter_mut().zip(&delivery.bytes).filter(|(_, bytes)| !bytes.is_empty()) {
            sink.write(bytes).map_err(RunError::Sink)?;
        }
        self.report.written.iter_mut().zip(&delivery.written).for_each(|(total, count)| *total += count);
        for reject in &delivery.rejects {
            *self.report.rejected.entry(reject.kind).or_default() += 1;
            if let Some(on_reject) = &mut self.on_reject {
                on_reject(reject).map_err(RunError::Sink)?;
            }
            if self.strict {
                return Err(RunError::Strict(Box::new(reject.clone())));
            }
        }
        Ok(())
    }

    /// Call just after delivering a batch that a checkpoint follows.
    pub fn mark(&mut self) -> Result<(), RunError> {
        self.note_positions(false).map_err(RunError::Sink)
    }

    fn note_positions(&mut self, is_last: bool) -> io::Result<()> {
        let Some(checkpointer) = &self.checkpointer else { return Ok(()) };
        let marks = self.sinks.iter_mut().map(|sink| sink.mark()).collect::<io::Result<_>>()?;
        checkpointer.add_output(self.report.clone(), marks, is_last)
    }

    /// Call when the run is about to wait for input.
    pub fn flush(&mut self) -> Result<(), RunError> {
        self.sinks.iter_mut().try_for_each(|sink| sink.flush()).map_err(RunError::Sink)
    }

    /// Closes the sinks, also after a failure, so that what was written is whole.
    pub fn finish(mut self, outcome: Result<(), RunError>) -> Result<Report, RunError> {
        if self.is_untouched && outcome.is_err() {
            return outcome.map(|()| self.report);
        }
        let closed = self.sinks.iter_mut().map(|sink| sink.finish()).fold(Ok(()), Result::and);
        outcome?;
        closed.and_then(|()| self.note_positions(true)).map_err(RunError::Sink)?;
        Ok(self.report)
    }
}

/// Joins a batch's own rejects with the program's faults. Both are in order; on a tie the batch's go first.
pub fn merge_rejects(mut read: Vec<(Step, Reject)>, faults: Vec<(Step, Reject)>) -> Vec<(Step, Reject)> {
    read.extend(faults);
    read.sort_by_key(|(step, _)| *step);
    read
}

/// The reject for a fault in the node called `node`. A timer or the end has no `event`, and a
/// shared handler no `key`. Faults in one step are ordered by node, and then as they happened in it.
pub fn fault_reject(
    node: &str,
    place: Place,
    cause: String,
    now: i64,
    key: Option<(&Type, &Value)>,
    event: Option<(&Type, &Value)>,
) -> Reject {
    let kind = if cause.starts_with("late: ") { RejectKind::Late } else { RejectKind::Fault };
    let mut reject = Reject::new(kind, place, cause);
    reject.stream = Some(node.to_owned());
    reject.now = Some(now);
    reject.key = key.filter(|(ty, _)| !ty.fields().is_empty()).map(|(ty, key)| json::value_text(ty, key));
    reject.record = event.map(|(ty, event)| json::value_text(ty, event));
    reject
}

/// The most that one stage may give for one batch. It follows the limit on state, which follows the machine's memory.
///
/// Offsets of words within a chunk take 32 bits.
pub fn rows_bytes_max(state_bytes_max: u64) -> u64 {
    (state_bytes_max / 4).clamp(64 << 20, 4 << 30)
}

pub fn rows_limit_error(stage: &str, limit: u64) -> RunError {
    RunError::Failed(format!("`{stage}` gave more than {limit} bytes for one batch. Use smaller batches, or emit less"))
}

/// `key` is JSON.
pub fn state_limit_error(node: &str, key: Option<String>, limit: u64) -> RunError {
    let key = key.map(|key| format!(" for key {key}")).unwrap_or_default();
    RunError::Failed(format!("the state has passed its limit of {limit} bytes, in `{node}`{key}"))
}
