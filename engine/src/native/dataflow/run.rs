//! What the workers of one run share.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tappet_events::Step;
use tappet_operators::memory::budget;

use super::exit::Exit;
use super::intake::Intake;
use super::placement::Placement;
use super::stopwatch::Stopwatch;
use crate::checkpoint::Checkpointer;
use crate::native::Native;
use crate::native::pieces::Pool;
pub(crate) use crate::native::pieces::lock;
use crate::native::pieces::{Latencies, draw_seed, lanes};
use crate::native::plan::StageId;
use crate::native::runtime::Context;
use crate::outlet::Outlet;
use crate::{Job, Options, Report, RunError, Snapshot};

pub struct Run {
    pub native: Arc<Native>,
    pub options: Options,
    pub placement: Placement,
    /// A handle for each worker to take, so that the bytes are freed once all have restored them.
    pub resume: Mutex<Vec<Snapshot>>,
    checkpoints: Option<Checkpointer>,
    /// The latest batch that a checkpoint follows. The next is not chosen until everyone has done with it.
    checkpoint_batch: AtomicU64,
    /// A secret, so that nobody can choose keys that collide.
    pub seed: u64,
    pub intake: Intake,
    pub pool: Pool,
    pub exit: Exit,
    pub latencies: Option<Latencies>,
    pub stopwatch: Stopwatch,
    pub remains: Mutex<Remains>,
    started: Instant,
    /// The first batch that is not to be run, after a failure. Those before it are still written.
    stop_at: AtomicU64,
    failure: Mutex<Option<RunError>>,
    aborted: AtomicBool,
    /// The bytes of state on each worker.
    held: Vec<AtomicI64>,
}

/// What the slices leave after the last batch.
#[derive(Default)]
pub struct Remains {
    pub pending_timers: u64,
    pub suspended_at: Option<Step>,
    /// A snapshot of each slice, by stage and slice.
    pub state: BTreeMap<(StageId, usize), Vec<u8>>,
}

impl Run {
    pub fn new(native: Arc<Native>, mut job: Job) -> Result<Run, RunError> {
        let placement = Placement::new(&native.plan, &job.options)?;
        let feed = job.take_feed(&native.program.inputs)?;
        let Job { sinks, on_reject, options, resume, checkpoints, .. } = job;
        let outlet = Outlet::new(native.program.outputs.len(), sinks, on_reject, options.strict);
        Ok(Run {
            seed: draw_seed()?,
            intake: Intake::new(feed, placement.workers),
            exit: Exit::new(outlet.checkpointed(checkpoints.clone())),
            latencies: options.measure_latency.then(|| Latencies::new(&native.plan)),
            stopwatch: Stopwatch::new(&native.plan, options.measure_latency),
            pool: Pool::new(&native.plan),
            remains: Mutex::default(),
            started: Instant::now(),
            stop_at: AtomicU64::new(u64::MAX),
            failure: Mutex::new(None),
            aborted: AtomicBool::new(false),
            held: (0..placement.workers).map(|_| AtomicI64::new(0)).collect(),
            resume: Mutex::new(resume.map_or(Vec::new(), |snapshot| vec![snapshot; placement.workers])),
            checkpoints,
            checkpoint_batch: AtomicU64::new(u64::MAX),
            native,
            options,
            placement,
        })
    }

    pub fn context(&self, stage: StageId) -> Context {
        let lanes = |edge| lanes(&self.native.plan, &self.placement.slices, edge);
        Context::new(self.native.clone(), stage, self.seed, self.options.state_bytes_max, lanes)
    }

    /// Call before anyone else hears of a batch that a checkpoint follows.
    pub fn begin_checkpoint(&self, batch: u64) {
        self.checkpoint_batch.store(batch, SeqCst);
        if let Some(checkpoints) = self.checkpoints.as_ref().filter(|_| self.slice_count() == 0) {
            checkpoints.add_no_state();
        }
    }

    /// Who takes the parts of the checkpoint that follows `batch`, if one does.
    pub fn checkpoint_after(&self, batch: u64) -> Option<&Checkpointer> {
        self.checkpoints.as_ref().filter(|_| self.checkpoint_batch.load(SeqCst) == batch)
    }

    /// Of all the stages after the source.
    pub fn slice_count(&self) -> usize {
        self.placement.slices[1..].iter().sum()
    }

    pub fn elapsed_ns(&self) -> u64 {
        if self.latencies.is_some() { self.started.elapsed().as_nanos() as u64 } else { 0 }
    }

    /// Tells the others what this worker holds, and allows it what they leave.
    pub fn share_budget(&self, worker: usize) {
        self.held[worker].store(budget::held(), SeqCst);
        let others = self.held.iter().map(|held| held.load(SeqCst)).sum::<i64>() - budget::held();
        budget::allow(budget::room(self.options.state_bytes_max, others));
    }

    pub fn goes_on_to(&self, batch: u64) -> bool {
        batch < self.stop_at.load(SeqCst)
    }

    /// Stops the run before `batch`. The failure of the earliest batch is the one reported.
    pub fn fail(&self, batch: u64, error: RunError) {
        let mut failure = lock(&self.failure);
        if batch < self.stop_at.fetch_min(batch, SeqCst) {
            *failure = Some(error);
        }
        self.intake.wake_all();
    }

    /// Ends every worker at once, because one has panicked.
    pub fn abort(&self) {
        self.aborted.store(true, SeqCst);
        self.fail(0, RunError::Failed("a worker stopped on an internal error".to_owned()));
    }

    pub fn is_aborted(&self) -> bool {
        self.aborted.load(SeqCst)
    }

    pub fn finish(self) -> Result<Report, RunError> {
        let failure = lock(&self.failure).take();
        let report = self.exit.into_outlet().finish(failure.map_or(Ok(()), Err))?;
        let Remains { pending_timers, suspended_at, state } = std::mem::take(&mut *lock(&self.remains));
        Ok(Report {
            inputs: self.intake.reports(),
            pending_timers,
            snapshot: suspended_at.map(|step| Snapshot::of_parts(step, state.into_values().collect())).transpose()?,
            latency: self.latencies.map(|latencies| latencies.finish()),
            work: self.stopwatch.read(&self.native.plan),
            ..report
        })
    }
}
