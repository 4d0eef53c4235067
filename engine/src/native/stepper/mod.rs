//! A whole program as native code on the caller's thread, one batch at a time.
//!
//! It has no thread and, between batches, no buffers, so a process can hold thousands.

mod look;
mod meter;
mod scratch;

use std::sync::Arc;
use std::time::Instant;

use self_cell::self_cell;
use tappet_events::Step;
use tappet_operators::memory::budget;

pub use self::look::KeyState;
pub(super) use self::meter::Meter;
pub use self::meter::StageMeter;
use self::scratch::Scratch;
use super::Native;
use super::pieces::{Chunk, Encoders, FAULTS, Header, OutputStage, draw_seed, take_chunks};
use super::plan::SOURCE;
use super::runtime::Context;
pub use super::runtime::Halt;
use super::slice::{Slice, StageProgram, run_source};
use crate::batch::{Batch, Ending};
use crate::outlet::Delivery;
use crate::{Executable, RunError, Snapshot};

/// Passing one of these fails the batch. Whether it is passed depends only on the batches that were run.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub state_bytes: u64,
    /// The rows that one stage gives one reader for one batch. At most 4 GiB.
    pub batch_bytes: usize,
    /// The turns of loops, the `when` and `always` transitions and the timers of one stage for one batch.
    pub batch_work: u64,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { state_bytes: 8 << 30, batch_bytes: usize::MAX, batch_work: u64::MAX }
    }
}

type Programs<'a> = Vec<StageProgram<'a>>;
type Slices<'a> = Vec<Slice<'a>>;

self_cell!(
    struct Stages {
        owner: Arc<Native>,
        #[covariant]
        dependent: Programs,
    }
);

self_cell!(
    /// One slice for each stage after the source.
    struct State {
        owner: Stages,
        #[covariant]
        dependent: Slices,
    }
);

pub struct Stepper {
    native: Arc<Native>,
    state: State,
    /// By stage, as are the meters.
    contexts: Vec<Context>,
    meters: Vec<Meter>,
    output: OutputStage,
    limits: Limits,
    halt: Halt,
    seed: u64,
    last: Step,
    has_failed: bool,
    is_metering: bool,
}

// SAFETY: every pointer in the slices and contexts is to memory that this stepper owns or that `native` keeps
// unchanged. What ties slices to a thread elsewhere is the count of their bytes, which `metered` moves in and out.
unsafe impl Send for Stepper {}

/// Runs `work` with `room` more bytes allowed, and gives how many it took. The thread's own count is left as it was.
fn metered<T>(room: i64, work: impl FnOnce() -> T) -> (T, i64) {
    let outer = budget::replace(0, room);
    let result = work();
    (result, budget::replace(outer.0, outer.1).0)
}

fn empty_slices(stages: &Stages) -> Slices<'_> {
    stages.borrow_dependent().iter().map(|program| Slice::new(program, 0)).collect()
}

impl Stepper {
    /// A program with no state. Steppers of one `executable` share its code.
    pub fn new(executable: &Executable, encoders: Encoders, limits: Limits) -> Result<Stepper, RunError> {
        let (native, seed, halt) = (executable.native()?, draw_seed()?, Halt::default());
        let stages = Stages::new(native.clone(), |native| {
            (SOURCE + 1..native.plan.stages.len()).map(|stage| StageProgram::new(native, stage)).collect()
        });
        let context = |stage| {
            let mut context = Context::new(native.clone(), stage, seed, limits.state_bytes, |_| 1);
            context.bound(limits.batch_bytes, halt.clone());
            context
        };
        let all = 0..native.plan.stages.len();
        let ((state, contexts), _) =
            metered(i64::MAX, || (State::new(stages, empty_slices), all.clone().map(context).collect()));
        Ok(Stepper {
            state,
            contexts,
            meters: all.map(|_| Meter::default()).collect(),
            output: OutputStage::new(native.clone(), encoders, false),
            native,
            limits,
            halt,
            seed,
            last: Step::START,
            has_failed: false,
            is_metering: true,
        })
    }

    /// Runs the batch that follows [`Stepper::last`], and overwrites `delivery`.
    ///
    /// After an error the state is part-way through the batch, and only `reset` or `restore` makes it usable.
    pub fn run(&mut self, batch: &Batch, delivery: &mut Delivery) -> Result<(), RunError> {
        self.check_usable()?;
        let header = Header::of(batch, 0, 0);
        self.has_failed = true;
        Scratch::with(|scratch| {
            let mut chunks = Vec::new();
            let stages = self.contexts.len();
            let outcome = (0..stages).try_for_each(|stage| self.run_stage(stage, batch, &header, &mut chunks, scratch));
            if outcome.is_ok() {
                self.output.swap_orderer(&mut scratch.orderer);
                self.output.encode(&header, &chunks, batch.rejects.clone(), delivery);
                self.output.swap_orderer(&mut scratch.orderer);
            }
            chunks.into_iter().for_each(|chunk| scratch.give_back(chunk.rows));
            outcome
        })?;
        (self.last, self.has_failed) = (batch.last, false);
        Ok(())
    }

    /// Takes the stage's own from `chunks`, and adds what it gives.
    fn run_stage(
        &mut self,
        stage: usize,
        batch: &Batch,
        header: &Header,
        chunks: &mut Vec<Chunk>,
        scratch: &mut Scratch,
    ) -> Result<(), RunError> {
        let (room, began) = (self.room(), self.is_metering.then(Instant::now));
        let (plan, context, meter) = (&self.native.plan, &mut self.contexts[stage], &mut self.meters[stage]);
        let is_its = |chunk: &mut Chunk| chunk.edge != FAULTS && plan.edges[chunk.edge].to.stage() == Some(stage);
        let taken: Vec<Chunk> = chunks.extract_if(.., is_its).collect();
        context.allow_work(self.limits.batch_work);
        scratch.open_lanes(context);
        let (events, bytes) = metered(room, || {
            if stage == SOURCE {
                run_source(context, &batch.runs);
                return batch.events();
            }
            let parts: Vec<_> = taken.iter().map(|chunk| chunk.as_part(plan)).collect();
            let events = scratch.orderer.order(&parts, header.entries.clone());
            self.state.with_dependent_mut(|stages, slices| {
                if self.is_metering {
                    meter.sample_keys(&stages.borrow_dependent()[stage - 1], &events);
                }
                slices[stage - 1].run(context, &events, header.last, header.ending == Some(Ending::Finish));
            });
            events.len()
        });
        chunks.extend(take_chunks(context));
        scratch.close_lanes(context);
        taken.into_iter().for_each(|chunk| scratch.give_back(chunk.rows));
        meter.state_bytes += bytes;
        if let Some(began) = began {
            meter.note_batch(events, batch.due.first, began);
        }
        context.failure.take().map_or(Ok(()), Err)
    }

    fn room(&self) -> i64 {
        budget::room(self.limits.state_bytes, self.state_bytes() as i64)
    }

    fn check_usable(&self) -> Result<(), RunError> {
        if self.has_failed { Err(RunError::Failed("the program has already failed".to_owned())) } else { Ok(()) }
    }

    /// With this, another thread makes `run` fail promptly, whatever loop the program is in.
    pub fn halt(&self) -> Halt {
        self.halt.clone()
    }

    /// The last step that has run.
    pub fn last(&self) -> Step {
        self.last
    }

    /// No timer is due before this time. Until then a batch with no events gives nothing.
    pub fn next_timer(&self) -> Option<i64> {
        self.state.borrow_dependent().iter().filter_map(Slice::next_timer).min()
    }

    pub fn pending_timers(&self) -> u64 {
        self.state.borrow_dependent().iter().map(Slice::pending_timers).sum()
    }

    /// Drops all state, and puts the clock back before every step.
    pub fn reset(&mut self) {
        self.state.with_dependent_mut(|stages, slices| {
            for ((slice, program), meter) in slices.iter_mut().zip(stages.borrow_dependent()).zip(&mut self.meters[1..])
            {
                meter.state_bytes += metered(i64::MAX, || *slice = Slice::new(program, 0)).1;
            }
        });
        (self.last, self.has_failed) = (Step::START, false);
    }

    pub fn snapshot(&self) -> Result<Snapshot, RunError> {
        self.check_usable()?;
        let save = |slice: &Slice<'_>| {
            // Saving sizes its buffer by the count, and may give a large map its ordered index.
            let outer = budget::replace(self.state_bytes() as i64, i64::MAX);
            let bytes = slice.save(self.last);
            budget::replace(outer.0, outer.1);
            bytes
        };
        Snapshot::of_parts(self.last, self.state.borrow_dependent().iter().map(save).collect())
    }

    /// Replaces all state. The snapshot may come from any engine and any number of slices.
    pub fn restore(&mut self, snapshot: &Snapshot) -> Result<(), RunError> {
        snapshot.check(&self.native.program)?;
        self.reset();
        self.has_failed = true;
        self.state.with_dependent_mut(|_, slices| {
            slices.chunks_mut(1).zip(&mut self.meters[1..]).try_for_each(|(slice, meter)| {
                let (outcome, bytes) = metered(i64::MAX, || Slice::restore(slice, 1, self.seed, snapshot));
                meter.state_bytes += bytes;
                outcome
            })
        })?;
        (self.last, self.has_failed) = (snapshot.step(), false);
        Ok(())
    }

    pub fn state_bytes(&self) -> u64 {
        self.meters.iter().map(|meter| meter.state_bytes).sum::<i64>().max(0) as u64
    }

    /// The instance of each machine that has this key. `key` has a text for each of its values, as in a CSV file,
    /// and none for machines with a single key.
    pub fn look_up(&self, key: &[&str]) -> Vec<KeyState> {
        let slices = self.state.borrow_dependent().iter();
        metered(i64::MAX, || slices.filter_map(|slice| look::up(&self.native.program, slice, key, self.seed)).collect())
            .0
    }

    /// For each stage, from the input on. Latencies and hot keys cover the time since [`Stepper::restart_meters`].
    pub fn meters(&self) -> Vec<StageMeter> {
        let keys = [0].into_iter().chain(self.state.borrow_dependent().iter().map(Slice::key_count));
        let stages = self.native.plan.stages.iter().zip(&self.meters).zip(keys);
        stages.map(|((stage, meter), keys)| meter.read(stage, keys)).collect()
    }

    /// While it is off, the meters count only keys and bytes of state.
    pub fn set_metering(&mut self, is_on: bool) {
        self.is_metering = is_on;
    }

    pub fn restart_meters(&mut self) {
        self.meters.iter_mut().for_each(Meter::restart);
    }
}

impl Drop for Stepper {
    fn drop(&mut self) {
        // Otherwise this thread would be refunded bytes that it was never charged.
        metered(i64::MAX, || {
            self.state.with_dependent_mut(|_, slices| slices.clear());
            self.contexts.clear();
        });
    }
}
