//! Runs a job on timely: one operator for the source, one for each stage, and one for the sinks.
//!
//! Whichever worker is free takes the next batch, runs the source's code on it, and later merges and
//! encodes its output. For each batch, each worker of a stage sends one bundle to each worker of
//! every stage that reads it. A batch is complete when they have all come, so timely's frontiers only
//! say when the run is over.

mod bundle;
mod exit;
mod inbox;
mod intake;
mod outbox;
mod pin;
mod placement;
mod run;
mod sink;
mod source;
mod stage;
mod stopwatch;

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use timely::worker::Worker;

use self::outbox::Links;
use self::run::{Run, lock};
use super::Native;
use super::slice::StageProgram;
use crate::{Job, Report, RunError};

pub fn run(native: Arc<Native>, job: Job) -> Result<Report, RunError> {
    let run = Arc::new(Run::new(native, job)?);
    let shared = run.clone();
    let config = timely::Config::process(run.placement.workers);
    let workers = timely::execute(config, move |worker| work(worker, &shared))
        .map_err(|cause| RunError::Failed(format!("cannot start the workers: {cause}")))?;
    if workers.join().iter().any(Result::is_err) {
        run.abort();
    }
    Arc::into_inner(run).expect("the workers have ended").finish()
}

fn work(worker: &mut Worker, run: &Run) {
    if let Some(Err(error)) = run.options.pin.then(|| pin::to_core(worker.index())) {
        run.fail(0, RunError::Failed(format!("cannot bind a worker to a core: {error}")));
    }
    let programs: Vec<_> =
        (1..run.native.plan.stages.len()).map(|stage| StageProgram::new(&run.native, stage)).collect();
    // SAFETY: timely wants operators that borrow nothing. These are all dropped below, even after a panic.
    let (run, programs) = unsafe {
        std::mem::transmute::<(&Run, &[StageProgram<'_>]), (&'static Run, &'static [StageProgram<'static>])>((
            run, &programs,
        ))
    };
    let finished = panic::catch_unwind(AssertUnwindSafe(|| {
        worker.dataflow::<(), _, _>(|scope| {
            let mut links = Links::default();
            let taken = source::build(scope, run, &mut links);
            let resume = lock(&run.resume).pop();
            for (stage, program) in (1..).zip(programs) {
                stage::build(scope, run, stage, program, resume.as_ref(), &mut links);
            }
            sink::build(scope, run, taken, &mut links);
        });
        while !run.is_aborted() && worker.step_or_park(None) {}
    }));
    if finished.is_err() {
        run.abort();
    }
    worker.installed_dataflows().into_iter().for_each(|dataflow| worker.drop_dataflow(dataflow));
}
