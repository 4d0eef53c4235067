//! A run that a Rust program feeds and reads.

mod deserializer;
mod error;
mod exchange;
mod options;
mod reject;
mod results;
mod serializer;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::SystemTime;

use serde::Serialize;
use tappet_engine::Executable;

pub use self::error::RunError;
use self::exchange::Exchange;
pub use self::options::RunOptions;
pub use self::reject::{Reject, RejectKind};
pub use self::results::{Output, Results};
pub(crate) use self::serializer::EventWriter;
use crate::function::{panic_text, time_ns};

/// A program that is running, on threads of its own.
///
/// Events are taken in the order that they are sent, as if from one file that feeds every input, so
/// the same calls give the same results. Results wait in the run until [`poll`](Run::poll),
/// [`wait`](Run::wait) or [`finish`](Run::finish) takes them. Dropping a run abandons it.
pub struct Run {
    executable: Arc<Executable>,
    exchange: Arc<Exchange>,
    /// One for each input.
    writers: Vec<EventWriter>,
    engine: Option<JoinHandle<()>>,
}

impl Run {
    pub(crate) fn start(executable: Arc<Executable>, options: &RunOptions) -> Result<Run, RunError> {
        let inputs = &executable.program().inputs;
        if inputs.is_empty() {
            return Err(RunError::new("the program declares no `input`, so it cannot run"));
        }
        let writers = inputs.iter().map(|input| EventWriter::new(&input.spec)).collect::<Result<_, _>>()?;
        executable.prepare().map_err(RunError::new)?;
        let exchange = Arc::new(Exchange::new(executable.clone(), options.results_bytes_max));
        let mut job = exchange.job();
        job.options = options.engine.clone();
        let (program, ending) = (executable.clone(), exchange.clone());
        let engine = thread::Builder::new().name("tappet".to_owned()).stack_size(ENGINE_STACK_BYTES).spawn(move || {
            ending.stop(match catch_unwind(AssertUnwindSafe(|| program.run(job))) {
                Ok(outcome) => outcome.map(drop).map_err(RunError::new),
                Err(panic) => Err(RunError::new(format!("the engine panicked: {}", panic_text(&*panic)))),
            });
        });
        let engine = engine.map_err(|error| RunError::new(format!("cannot start a thread: {error}")))?;
        Ok(Run { executable, exchange, writers, engine: Some(engine) })
    }

    /// Sends an event to the input called `input`. It blocks only while the engine catches up.
    ///
    /// The event is read as its JSON would be read from a file, so `from`, `as` and defaults apply, and
    /// fields that are not declared are ignored. A time without `as` may also be a [`SystemTime`], and a duration a
    /// [`Duration`](std::time::Duration).
    ///
    /// # Errors
    ///
    /// If there is no such input or the event does not fit it, nothing is sent and the run goes on.
    /// An event that is late is no error here: it comes back in [`Results::rejects`].
    pub fn send(&mut self, input: &str, event: &(impl Serialize + ?Sized)) -> Result<(), RunError> {
        let names = self.executable.program().inputs.iter().map(|input| input.spec.name.as_str());
        let index = error::find("input", input, names)?;
        self.exchange.send(index, self.writers[index].write(event)?)
    }

    /// Moves the clock as an event at `time` would, so that timers fire when no events come.
    ///
    /// Events older than `time` are late afterwards. The clock never goes back.
    pub fn advance(&mut self, time: SystemTime) -> Result<(), RunError> {
        self.exchange.advance(time_ns(time).map_err(RunError::new)?)
    }

    /// Takes the results that are ready, without waiting.
    pub fn poll(&mut self) -> Result<Results, RunError> {
        self.exchange.take()
    }

    /// Waits until the engine has dealt with all that was sent, and takes the results.
    ///
    /// Events that `late` or `early` holds back stay held.
    pub fn wait(&mut self) -> Result<Results, RunError> {
        self.exchange.catch_up();
        self.exchange.take()
    }

    /// Ends the input, which closes windows and runs `on end`, and takes the remaining results.
    pub fn finish(mut self) -> Result<Results, RunError> {
        self.exchange.close();
        self.join();
        self.exchange.take()
    }

    fn join(&mut self) {
        if let Some(engine) = self.engine.take() {
            // The thread catches its own panic, and reports it as the run's error.
            let _ = engine.join();
        }
    }
}

/// What a main thread has, since the engine recurses over the program's code.
const ENGINE_STACK_BYTES: usize = 8 << 20;

impl Drop for Run {
    fn drop(&mut self) {
        self.exchange.stop(Err(RunError::new("the run was dropped")));
        self.join();
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").finish_non_exhaustive()
    }
}
