//! Opening the sources of a run.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::thread;

use tappet::internal::connectors::{self, FileSource, Progress, Recording};
use tappet::internal::events::wait::thread_waker;
use tappet::internal::events::{Block, SourceError};
use tappet::internal::{Executable, Job, Source, ir};

use super::Arguments;
use super::plan::Plan;
use super::routes::Route;
use super::stop::Stop;
use crate::console;
use crate::failure::Failure;
use crate::reading::{self, is_dash};

/// The threads that parse, over all sources, although each source has at least one.
const PARSERS_MAX: usize = 256;

pub type Opened = (Box<dyn Source>, Arc<Progress>);

/// A source that ends when a stop is requested.
struct RunSource {
    /// None once it has ended, and in a rehearsal.
    file: Option<FileSource>,
    read_ahead: Option<Block>,
    inputs: Vec<usize>,
    followed: bool,
    stop: Arc<Stop>,
}

impl RunSource {
    fn empty(arguments: &Arguments, program: &ir::Program, route: &Route, stop: Arc<Stop>) -> RunSource {
        // A table is read whole before the events that look things up in it, even with `--follow`.
        let flows = |input: &ir::Input| input.spec.timed || input.spec.live;
        let is_table =
            program.inputs.iter().any(flows) && !route.streams.iter().any(|&input| flows(&program.inputs[input]));
        let (inputs, followed) = (route.streams.clone(), arguments.follow && !is_table);
        RunSource { file: None, read_ahead: None, inputs, followed, stop }
    }

    /// Waits for the first block, so that a file that does not fit fails before any output is replaced.
    fn read_ahead(&mut self) -> Result<(), SourceError> {
        let waker = thread_waker();
        self.read_ahead = loop {
            match self.poll(&waker)? {
                Poll::Ready(block) => break block,
                Poll::Pending => thread::park(),
            }
        };
        Ok(())
    }
}

impl Source for RunSource {
    fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    fn is_live(&self) -> bool {
        self.followed
    }

    fn poll(&mut self, waker: &Waker) -> Poll<Result<Option<Block>, SourceError>> {
        let polled = match (self.read_ahead.take(), &mut self.file) {
            (None, Some(file)) if !self.stop.is_requested(waker) => file.poll(waker),
            (block, _) => Poll::Ready(Ok(block)),
        };
        if let Poll::Ready(Ok(None)) = polled {
            self.file = None;
        }
        polled
    }
}

/// Runs the job with empty sources and no sinks, so that the engine finds any fault in its set-up.
pub fn rehearse(arguments: &Arguments, executable: &Executable, plan: &Plan) -> Result<(), Failure> {
    let mut job = Job::default();
    job.options = arguments.options();
    job.options.until = None;
    for route in plan.inputs.iter().filter(|_| !plan.is_replay) {
        job.sources.push(Box::new(RunSource::empty(arguments, executable.program(), route, Arc::default())));
    }
    Ok(executable.run(job).map(drop)?)
}

pub fn open_all(
    arguments: &Arguments,
    program: &ir::Program,
    plan: &Plan,
    stop: &Arc<Stop>,
) -> Result<Vec<Opened>, Failure> {
    if plan.is_replay {
        let specs = program.inputs.iter().map(|input| input.spec.clone()).collect();
        let recording = Recording::open(reading::location(&plan.inputs[0].path)?, specs);
        let mut recording = recording.map_err(|error| Failure::Usage(error.0))?;
        recording.wait_for_start().map_err(|error| Failure::Failed(error.0))?;
        let progress = recording.progress();
        return Ok(vec![(Box::new(recording), progress)]);
    }
    plan.inputs.iter().map(|route| open(arguments, program, route, plan.inputs.len(), stop)).collect()
}

/// Opens a file or pipe, which is one of so many `sources`.
pub fn open(
    arguments: &Arguments,
    program: &ir::Program,
    route: &Route,
    sources: usize,
    stop: &Arc<Stop>,
) -> Result<Opened, Failure> {
    let mut options = arguments.read.options();
    let share = NonZeroUsize::new(PARSERS_MAX / sources).unwrap_or(NonZeroUsize::MIN);
    options.threads = arguments.options().workers.min(share);
    let mut source = RunSource::empty(arguments, program, route, stop.clone());
    options.follow = source.followed;
    let specs: Vec<_> = route.streams.iter().map(|&input| (input, &program.inputs[input].spec)).collect();
    let file =
        connectors::open(reading::location(&route.path)?, &specs, &options).map_err(|error| Failure::Usage(error.0))?;
    let progress = file.progress();
    source.file = Some(file);
    // Anything but a whole file may keep us waiting.
    if !source.followed && !is_dash(&route.path) && route.path.is_file() {
        let outcome = source.read_ahead();
        progress.take_notices().iter().for_each(|notice| console::warning(notice));
        outcome.map_err(|error| Failure::Failed(error.0))?;
    }
    Ok((Box::new(source), progress))
}
