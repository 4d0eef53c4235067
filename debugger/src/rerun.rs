//! Runs the whole program again, on only some of the sample's events.

use tappet::internal::engine::interpreter::trace::{Entry, Tracer};
use tappet::internal::events::Value;

use crate::Trace;
use crate::trace::StepKind;

const STATE_BYTES_MAX: u64 = 1 << 30;

/// The steps that may still be run for one question.
pub struct Budget(pub usize);

/// A run that failed, or for which the budget was too small.
pub struct Abandoned;

impl Trace {
    /// Runs the events of `steps`, and then the clock up to the step `last`. `see` hears of each event on `streams`,
    /// with its key.
    pub(crate) fn rerun(
        &self,
        (steps, last): (&[u32], usize),
        streams: &[usize],
        budget: &mut Budget,
        mut see: impl FnMut(usize, Value, Value),
    ) -> Result<(), Abandoned> {
        let mut tracer = Tracer::new(self.executable(), STATE_BYTES_MAX);
        let events = steps.iter().map(|&step| &self.steps[step as usize]).map(|step| match step.kind {
            StepKind::Event { input, event } => (step.now, Some(Entry::Event(input as usize, self.value(event)))),
            _ => (step.now, None),
        });
        let last = &self.steps[last];
        for (now, mut entry) in events.chain([(last.now, (last.kind == StepKind::End).then_some(Entry::End))]) {
            let mut next = |tracer: &Tracer<'_>| match tracer.next_timers(now) {
                Some(due) => Some((due, Entry::Timers)),
                None => entry.take().map(|entry| (now, entry)),
            };
            while let Some((now, entry)) = next(&tracer) {
                budget.0 = budget.0.checked_sub(1).ok_or(Abandoned)?;
                tracer.step_quietly(now, entry, streams, &mut see).map_err(|_| Abandoned)?;
            }
        }
        Ok(())
    }
}
