//! Records a run on a thread of its own, so that it can be looked at while it grows.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tappet::Program;
use tappet::internal::engine::batch::{Batch, Ending};
use tappet::internal::engine::interpreter::trace::{Entry, Tracer};
use tappet::internal::engine::sequencer::{Next, Sequencer};
use tappet::internal::events::wait::{park_until, thread_waker};
use tappet::internal::{self, Options, Source, Until};

use crate::{Answer, Trace};

/// Enough for the deepest code that the compiler allows.
pub const STACK_BYTES: usize = 64 << 20;
/// A source that is quiet is looked at this often, so that a session that was dropped ends.
const WAIT_MAX: Duration = Duration::from_millis(200);

/// What to run a program on.
pub struct Sample {
    pub sources: Vec<Box<dyn Source>>,
    pub until: Option<Until>,
    /// The run stops when its trace passes this, and fails when its state does. At most 4 GiB.
    pub bytes_max: u64,
}

/// Dropping it ends the run.
pub struct Session {
    shared: Arc<Shared>,
    runner: Option<JoinHandle<()>>,
}

struct Shared {
    trace: RwLock<Trace>,
    is_dropped: AtomicBool,
}

struct Runner<'a> {
    shared: &'a Shared,
    tracer: Tracer<'a>,
    bytes_max: u64,
}

impl Session {
    pub fn start(program: Program, sample: Sample) -> Answer<Session> {
        /// Turns and events are numbered in 32 bits.
        const BYTES_MAX: u64 = 4 << 30;
        let mut options = Options::default();
        options.until = sample.until;
        // A sample is not live, whatever its program says: it must give the same steps each time.
        let mut inputs = internal::executable(&program).program().inputs.clone();
        inputs.iter_mut().for_each(|input| input.spec.live = false);
        let sequencer = Sequencer::new(&inputs, sample.sources, &options, None).map_err(|error| error.to_string())?;

        let trace = RwLock::new(Trace::new(program.clone()));
        let shared = Arc::new(Shared { trace, is_dropped: AtomicBool::new(false) });
        let (theirs, bytes_max) = (shared.clone(), sample.bytes_max.min(BYTES_MAX));
        let record = move || {
            let tracer = Tracer::new(internal::executable(&program), bytes_max);
            let outcome = Runner { shared: &theirs, tracer, bytes_max }.run(sequencer);
            let mut trace = theirs.write();
            (trace.running, trace.stopped) = (false, outcome.err());
        };
        let runner = thread::Builder::new().name("debugger".to_owned()).stack_size(STACK_BYTES).spawn(record);
        Ok(Session { shared, runner: Some(runner.map_err(|error| format!("cannot start a thread: {error}"))?) })
    }

    /// Waits until the whole sample has run.
    pub fn wait(&mut self) {
        if let Some(Err(panic)) = self.runner.take().map(JoinHandle::join) {
            std::panic::resume_unwind(panic);
        }
    }

    /// What has run so far. The run pauses while this is held.
    pub fn trace(&self) -> RwLockReadGuard<'_, Trace> {
        self.shared.trace.read().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.shared.is_dropped.store(true, Ordering::Relaxed);
    }
}

impl Shared {
    fn write(&self) -> RwLockWriteGuard<'_, Trace> {
        self.trace.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Runner<'_> {
    fn run(&mut self, mut sequencer: Sequencer) -> Answer<()> {
        let waker = thread_waker();
        loop {
            self.check_wanted()?;
            match sequencer.poll(&waker).map_err(|error| error.to_string())? {
                Next::Batch(batch) => self.run_batch(&batch)?,
                Next::Wait(until) => park_until(until.into_iter().chain([Instant::now() + WAIT_MAX]).min()),
                Next::Done => return Ok(()),
            }
        }
    }

    fn check_wanted(&self) -> Answer<()> {
        if self.shared.is_dropped.load(Ordering::Relaxed) { Err("the session has ended".to_owned()) } else { Ok(()) }
    }

    fn run_batch(&mut self, batch: &Batch) -> Answer<()> {
        let mut rejects = batch.rejects.iter().peekable();
        for (step, input, event) in batch.events_in_order(&self.tracer.program().inputs) {
            self.run_timers(step.now)?;
            while let Some((_, reject)) = rejects.next_if(|(at, _)| *at <= step) {
                self.shared.write().add_reject(reject);
            }
            self.run_step(step.now, Entry::Event(input, event))?;
        }
        self.run_timers(batch.last.now)?;
        rejects.for_each(|(_, reject)| self.shared.write().add_reject(reject));
        // With no event there is no clock, and no instance to end.
        let ends = batch.ending == Some(Ending::Finish) && batch.last.now != i64::MIN;
        if ends { self.run_step(batch.last.now, Entry::End) } else { Ok(()) }
    }

    fn run_timers(&mut self, until: i64) -> Answer<()> {
        while let Some(now) = self.tracer.next_timers(until) {
            self.run_step(now, Entry::Timers)?;
        }
        Ok(())
    }

    fn run_step(&mut self, now: i64, entry: Entry) -> Answer<()> {
        self.check_wanted()?;
        let (input, is_end) =
            (if let Entry::Event(input, _) = entry { Some(input) } else { None }, matches!(entry, Entry::End));
        let traced = self.tracer.step(now, entry).map_err(|error| error.to_string())?;
        let mut trace = self.shared.write();
        trace.add_step(now, input, is_end, traced);
        if trace.bytes() as u64 > self.bytes_max {
            let (steps, limit) = (trace.steps.len(), self.bytes_max);
            return Err(format!("only the first {steps} steps fit the debugger's limit of {limit} bytes"));
        }
        Ok(())
    }
}
