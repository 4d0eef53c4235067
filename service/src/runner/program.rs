//! One version of one program, as its runner has it.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use tappet::internal::connectors::{Recorder, write_reject};
use tappet::internal::engine::batch::Batch;
use tappet::internal::engine::outlet::Delivery;
use tappet::internal::engine::sequencer::LiveSequencer;
use tappet::internal::events::Step;
use tappet::internal::{Options, RunError, Snapshot};

use super::calls::{Call, Lane};
use super::gauges::Gauges;
use super::readers::ReaderId;
use crate::catalog::Listed;
use crate::engine::{self, Bench, Engine, Trouble};
use crate::entry::Halted;
use crate::tenant::Tenant;
use crate::watchdog::Allowance;
use crate::{Feed, Limits};

/// A batch of a replay can overlap several of the first run, and must not fail a program that got through then.
const REPLAY_TIME_SLACK: u32 = 4;

pub struct Running {
    pub listed: Arc<Listed>,
    pub sequencer: LiveSequencer,
    pub engine: Box<dyn Engine>,
    /// One for each input.
    pub readers: Vec<ReaderId>,
    pub output: Output,
    /// The wall clock from which a tick would make a difference to it.
    pub next_tick: Option<i64>,
    /// Where it failed before, if this is a replay.
    pub doom: Option<Halted>,
}

/// What becomes of each batch once it has run.
pub struct Output {
    pub last: Step,
    pub state_bytes: u64,
    pub gauges: Gauges,
    recorder: Option<Recorder>,
}

/// What all the programs of a client share while they run some calls.
pub struct Round<'a> {
    pub limits: &'a Limits,
    /// When the oldest of the entries was taken.
    pub taken: Instant,
    pub is_replay: bool,
    /// Of them all.
    pub state_bytes: AtomicU64,
}

pub fn state_limit_cause(limits: &Limits) -> String {
    format!("the state of the client's programs has passed its limit of {} bytes", limits.state_bytes_max)
}

impl Running {
    /// `saved` is a sequencer and the state at its last step. It has no readers yet.
    pub fn start(
        tenant: &Arc<Tenant>,
        listed: Arc<Listed>,
        saved: Option<(&[u8], Snapshot)>,
    ) -> Result<Running, RunError> {
        let (mut options, inputs) = (Options::default(), &listed.definition.program().inputs);
        options.reorder_events_max = tenant.config.limits.reorder_events_max;
        let sequencer = match saved {
            Some((bytes, _)) => LiveSequencer::restore(inputs, &options, bytes)?,
            None => LiveSequencer::new(inputs, &options),
        };
        let (engine, last) = (engine::start(tenant, &listed, saved.map(|(_, state)| state))?, sequencer.last());
        let recorder = listed.definition.record.then(|| Recorder::new(inputs.iter().map(|it| &it.spec), last.now));
        let output = Output { last, state_bytes: engine.state_bytes(), gauges: Gauges::new(), recorder };
        let next_tick = sequencer.next_tick(engine.next_timer());
        Ok(Running { listed, sequencer, engine, readers: Vec::new(), output, next_tick, doom: None })
    }

    pub fn run(&mut self, calls: &[Call], round: &Round<'_>, bench: &mut Bench<'_>) -> Result<(), Trouble> {
        let overtaken = self.sequencer.overtaken_events();
        calls.iter().try_for_each(|call| self.make(call))?;
        Gauges::overtake(&self.listed, self.sequencer.overtaken_events() - overtaken);
        let mut batches: Vec<_> = std::iter::from_fn(|| self.sequencer.next_batch()).collect();
        batches.iter_mut().for_each(|batch| batch.due.first = round.taken);
        let doom = self.doom.as_ref();
        let is_doomed = doom.is_some_and(|doom| cut_short(&mut batches, Step { now: doom.step.0, entry: doom.step.1 }));
        let held_bytes = self.held_bytes();
        if !batches.is_empty() {
            let time_max = round.limits.batch_time_max * if round.is_replay { REPLAY_TIME_SLACK } else { 1 };
            let allowance = Allowance { time_max, is_unwanted: self.listed.is_unwanted.clone() };
            self.engine.run(&batches, bench, &allowance, &mut |batch, delivery, state_bytes| {
                self.output.write(&self.listed, batch, delivery, doom.map(|doom| doom.last_reject_id))?;
                self.output.weigh(state_bytes + held_bytes, round)
            })?;
        }
        if let Some(doom) = doom.filter(|_| is_doomed) {
            return Err(Trouble::Program(doom.cause.clone()));
        }
        self.output.gauges.hold(&self.listed, self.sequencer.held_events());
        self.next_tick = self.sequencer.next_tick(self.engine.next_timer());
        self.output.weigh(self.engine.state_bytes() + held_bytes, round)
    }

    /// Programs share the events that they hold back, but a checkpoint copies them for each.
    fn held_bytes(&self) -> u64 {
        let words = self.listed.definition.program().inputs.iter().map(|input| input.spec.event.words()).max();
        self.sequencer.held_events() * 8 * words.unwrap_or(0) as u64
    }

    fn make(&mut self, call: &Call) -> Result<(), RunError> {
        match call {
            Call::Push { reader, lane, block, wall } => {
                if self.readers.contains(reader) && self.open(lane)? {
                    self.sequencer.push(&lane.name, block.clone(), *wall);
                }
            }
            Call::SetBehind(lane, is_behind) => {
                if self.open(lane)? {
                    self.sequencer.set_behind(&lane.name, *is_behind);
                }
            }
            Call::Close(lane) => self.sequencer.close(&lane.name),
            Call::Tick(wall) => self.sequencer.tick(*wall),
            Call::Interrupt(wall) => self.sequencer.interrupt(*wall),
        }
        Ok(())
    }

    /// False if it does not read the lane's stream.
    fn open(&mut self, lane: &Lane) -> Result<bool, RunError> {
        let Some(input) = self.listed.definition.streams().position(|name| name == &*lane.stream) else {
            return Ok(false);
        };
        self.sequencer.open(&lane.name, &[input], lane.patience).map(|()| true)
    }

    /// Whether it has not yet come to where it failed before, if it did.
    pub fn is_short_of_doom(&self) -> bool {
        self.doom.as_ref().is_none_or(|doom| (self.output.last.now, self.output.last.entry) < doom.step)
    }

    pub fn halted(&self, after: u64, cause: String) -> Halted {
        let (Step { now, entry }, last_reject_id) = (self.output.last, self.listed.feeds.log(Feed::Rejects).last_id());
        Halted { deployed: self.listed.deployed, after, step: (now, entry), last_reject_id, next_id: None, cause }
    }
}

/// Drops every step after `last`, and says whether there was one.
fn cut_short(batches: &mut Vec<Batch>, last: Step) -> bool {
    let Some(index) = batches.iter().position(|batch| batch.last > last) else { return false };
    batches.truncate(index + 1);
    let batch = &mut batches[index];
    batch.runs.iter_mut().for_each(|run| run.steps.retain(|step| *step <= last));
    batch.runs.retain(|run| !run.steps.is_empty());
    batch.rejects.retain(|(step, _)| step.entry <= last.entry + 1);
    batch.last = last;
    true
}

impl Output {
    fn write(
        &mut self,
        listed: &Listed,
        batch: &Batch,
        delivery: &Delivery,
        last_reject_id: Option<u64>,
    ) -> Result<(), Trouble> {
        // Whoever sees a line finds it counted.
        self.gauges.count(listed, batch, delivery);
        listed.feeds.log(Feed::Outputs).append(&delivery.bytes[0])?;
        if !delivery.rejects.is_empty() {
            let (log, mut lines) = (listed.feeds.log(Feed::Rejects), Vec::new());
            let room = last_reject_id.map_or(usize::MAX, |last| last.saturating_sub(log.last_id()) as usize);
            delivery.rejects.iter().take(room).for_each(|reject| write_reject(reject, &mut lines));
            log.append(&lines)?;
        }
        if let Some(recorder) = &mut self.recorder {
            let mut lines = Vec::new();
            batch.entries().for_each(|(now, entry)| recorder.add(now, entry, &mut lines));
            listed.feeds.log(Feed::Recording).append(&lines)?;
        }
        self.last = batch.last;
        Ok(())
    }

    /// After a round the largest program fails if the total is too high. This stops many from growing within one.
    fn weigh(&mut self, state_bytes: u64, round: &Round<'_>) -> Result<(), Trouble> {
        let before = std::mem::replace(&mut self.state_bytes, state_bytes);
        let total = round.state_bytes.fetch_add(state_bytes.wrapping_sub(before), Relaxed);
        if state_bytes > before && total / 2 > round.limits.state_bytes_max {
            return Err(Trouble::Program(state_limit_cause(round.limits)));
        }
        Ok(())
    }
}
