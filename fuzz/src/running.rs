//! Runs native code within limits, since a program or a state that the fuzzer has made may never end.

use std::task::Waker;

use tappet_engine::outlet::{Delivery, Outlet};
use tappet_engine::sequencer::{Next, Sequencer};
use tappet_engine::stepper::{Limits, Stepper};
use tappet_engine::{Executable, Job, Report, RunError, Snapshot};

use crate::harness::{Setup, Task, Trace};

pub const LIMITS: Limits = Limits { state_bytes: 256 << 10, batch_bytes: 256 << 10, batch_work: 20_000 };

/// What the stepper gives, but for the pending timers. If that has no error, the other engines end too.
pub fn stepped(task: &Task, resume: Option<&Snapshot>) -> Trace {
    task.run_with(Setup::NATIVE, |executable, job| step(executable, job, resume)).0
}

fn step(executable: &Executable, job: Job, resume: Option<&Snapshot>) -> Result<Report, RunError> {
    let program = executable.program();
    let mut sequencer = Sequencer::new(&program.inputs, job.sources, &job.options, resume.map(Snapshot::step))?;
    let encoders = job.sinks.iter().map(|sink| (sink.outputs().to_vec(), sink.encoder())).collect();
    let mut stepper = Stepper::new(executable, encoders, LIMITS)?;
    resume.map_or(Ok(()), |snapshot| stepper.restore(snapshot))?;
    let mut outlet = Outlet::new(program.outputs.len(), job.sinks, job.on_reject, false);
    let mut delivery = Delivery::default();
    loop {
        match sequencer.poll(Waker::noop())? {
            Next::Batch(batch) => {
                stepper.run(&batch, &mut delivery)?;
                outlet.deliver(&delivery)?;
            }
            Next::Wait(_) => {}
            Next::Done => return outlet.finish(Ok(())),
        }
    }
}

#[track_caller]
pub fn assert_same(expected: &Trace, found: &Trace, what: &str) {
    if let Some(difference) = expected.difference(found) {
        panic!("{what}: {difference}");
    }
}
