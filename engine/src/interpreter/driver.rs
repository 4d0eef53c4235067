//! Runs a job: batches from the sequencer in, deliveries out.

use std::collections::VecDeque;

use tappet_events::wait::{park_until, thread_waker};
use tappet_events::{Encoder, EventRef, Reject, Rows, Step, Value};

use super::saved;
use super::steps::{Entry, Interpreter};
use crate::batch::{Batch, Ending};
use crate::checkpoint::Checkpointer;
use crate::outlet::{Delivery, Outlet, merge_rejects};
use crate::sequencer::{Feed, Next};
use crate::{Executable, Job, Report, RunError, Snapshot};

/// The most events and faults that wait to be written. Timers can give any number in one batch.
const HELD_MAX: usize = 4096;

pub(crate) fn run(executable: &Executable, mut job: Job) -> Result<Report, RunError> {
    let program = executable.program();
    let mut sequencer = job.take_feed(&program.inputs)?;
    let Job { sinks, on_reject, options, resume, checkpoints, .. } = job;
    let mut interpreter = Interpreter::new(executable, options.state_bytes_max);
    if let Some(snapshot) = resume {
        saved::restore(&mut interpreter, &snapshot)?;
    }
    let mut driver = Driver {
        interpreter,
        encoders: sinks.iter().map(|sink| sink.encoder()).collect(),
        outlet: Outlet::new(program.outputs.len(), sinks, on_reject, options.strict).checkpointed(checkpoints.clone()),
        checkpoints,
        strict: options.strict,
        unread: VecDeque::new(),
        events: Vec::new(),
        faults: Vec::new(),
        snapshot: None,
        pending_timers: 0,
    };
    let outcome = driver.drive(&mut *sequencer);
    let report = driver.outlet.finish(outcome)?;
    Ok(Report {
        inputs: sequencer.reports(),
        pending_timers: driver.pending_timers,
        snapshot: driver.snapshot,
        ..report
    })
}

struct Driver<'a> {
    interpreter: Interpreter<'a>,
    /// One for each sink.
    encoders: Vec<Box<dyn Encoder>>,
    outlet: Outlet,
    checkpoints: Option<Checkpointer>,
    strict: bool,
    /// The batch's own rejects that are not yet delivered.
    unread: VecDeque<(Step, Reject)>,
    /// The events that are not yet delivered, each with the number of its output.
    events: Vec<(Step, usize, Value)>,
    faults: Vec<(Step, Reject)>,
    snapshot: Option<Snapshot>,
    pending_timers: u64,
}

impl Driver<'_> {
    fn drive(&mut self, sequencer: &mut dyn Feed) -> Result<(), RunError> {
        let waker = thread_waker();
        loop {
            match sequencer.poll(&waker)? {
                Next::Batch(batch) => self.run_batch(batch)?,
                Next::Wait(until) => {
                    self.outlet.flush()?;
                    park_until(until);
                }
                Next::Done => return Ok(()),
            }
        }
    }

    fn run_batch(&mut self, mut batch: Batch) -> Result<(), RunError> {
        self.unread = std::mem::take(&mut batch.rejects).into();
        for (step, input, event) in batch.events_in_order(&self.interpreter.program().inputs) {
            self.run_timers(step.now)?;
            self.run_step(step, Entry::Event(input, event))?;
        }
        self.run_timers(batch.last.now)?;
        match batch.ending {
            Some(Ending::Finish) => {
                self.run_step(batch.last, Entry::End)?;
                self.pending_timers = self.interpreter.pending_timers();
            }
            Some(Ending::Suspend) => {
                self.snapshot = Some(Snapshot::accept(saved::take(&self.interpreter, batch.last))?)
            }
            None => {}
        }
        self.deliver(Step::NEVER)?;
        if let Some(checkpoints) = self.checkpoints.as_ref().filter(|_| batch.checkpoint) {
            self.outlet.mark()?;
            checkpoints.add_state(saved::take(&self.interpreter, batch.last), 1);
        }
        Ok(())
    }

    fn run_timers(&mut self, until: i64) -> Result<(), RunError> {
        while let Some(now) = self.interpreter.next_timers(until) {
            self.run_step(Step { now, entry: 0 }, Entry::Timers)?;
        }
        Ok(())
    }

    fn run_step(&mut self, step: Step, entry: Entry) -> Result<(), RunError> {
        let outcome = match self.interpreter.step(step.now, entry) {
            Ok(outcome) => outcome,
            Err(error) => return self.deliver(step).and(Err(error)),
        };
        self.events.extend(outcome.events.into_iter().map(|(output, event)| (step, output, event)));
        self.faults.extend(outcome.faults.into_iter().map(|fault| (step, fault)));
        if self.events.len() + self.faults.len() >= HELD_MAX { self.deliver(step) } else { Ok(()) }
    }

    /// Writes all that has happened, with the batch's own rejects as far as `last`.
    fn deliver(&mut self, last: Step) -> Result<(), RunError> {
        let program = self.interpreter.program();
        let read = self.unread.drain(..self.unread.partition_point(|(step, _)| *step <= last)).collect();
        let rejects = merge_rejects(read, std::mem::take(&mut self.faults));
        if let Some((first, _)) = rejects.first().filter(|_| self.strict) {
            self.events.retain(|(step, ..)| step < first);
        }

        let event_type = |output: usize| &program.streams[program.outputs[output].stream].event;
        let mut rows: Vec<Rows> =
            (0..program.outputs.len()).map(|output| Rows::new(event_type(output).words())).collect();
        let mut written = vec![0; rows.len()];
        let mut order = Vec::new();
        for (_, output, event) in self.events.drain(..) {
            if self.outlet.sinks().iter().any(|sink| sink.outputs().contains(&output)) {
                let offset = u32::try_from(rows[output].words.len())
                    .map_err(|_| RunError::Failed("one step gave more output than can be held".to_owned()))?;
                order.push((output, offset));
                rows[output].push_value(event_type(output), &event);
                written[output] += 1;
            }
        }
        let bytes = self.outlet.sinks().iter().zip(&mut self.encoders).map(|(sink, encoder)| {
            let taken = order.iter().filter(|(output, _)| sink.outputs().contains(output));
            let events = taken.map(|&(output, offset)| EventRef { rows: &rows[output], offset, stream: output as u32 });
            let mut bytes = Vec::new();
            encoder.encode(&events.collect::<Vec<_>>(), &mut bytes);
            bytes
        });
        let rejects = rejects.into_iter().map(|(_, reject)| reject).collect();
        let delivery = Delivery { bytes: bytes.collect(), written, rejects };
        self.outlet.deliver(&delivery)
    }
}
