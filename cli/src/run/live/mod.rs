//! The input of a run that reads from addresses, follows files, or has live pipes and `--state`.
//!
//! The `pump` turns what the `inlet`s and `file`s give, and the passing of time, into `entry`s. With `--state` it makes
//! each durable in a journal. Only then does the `sequence` get it, so a run that resumes makes the same batches again.

mod entry;
mod file;
mod inlet;
mod keeper;
mod pace;
mod pump;
mod sequence;

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender, TryRecvError};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::thread;

use tappet::internal::connectors::{MessageReader, Progress};
use tappet::internal::engine::InputReport;
use tappet::internal::engine::batch::Batch;
use tappet::internal::engine::checkpoint::Checkpointer;
use tappet::internal::engine::sequencer::{Feed, Next};
use tappet::internal::{RunError, ir};

use self::file::FileReader;
use self::inlet::InletReader;
use self::keeper::Keeper;
use self::pace::Pace;
use self::pump::Pump;
use self::sequence::{Reader, Sequence, Source};
use super::routes::Route;
use super::stop::Stop;
use super::{Arguments, sources};
use crate::failure::Failure;

const BATCHES_AHEAD_MAX: usize = 4;

/// The sources, open but not yet read.
pub struct Live {
    pump: Pump,
    pub progress: Vec<Arc<Progress>>,
    /// The events that ran after the clock had passed them.
    pub overtaken: Arc<AtomicU64>,
}

/// What `--state` has for a live run.
pub struct Stored<'a> {
    pub folder: &'a Path,
    /// From the checkpoint.
    pub saved: Option<&'a [u8]>,
    pub is_finished: bool,
}

impl Live {
    /// `is_shared` says that another driver reads the same stream, and must come to the same sequence.
    pub fn open(
        arguments: &Arguments,
        program: &ir::Program,
        routes: &[Route],
        stored: Option<Stored<'_>>,
        is_shared: bool,
        stop: Arc<Stop>,
    ) -> Result<Live, Failure> {
        let (mut all, mut progress) = (Vec::new(), Vec::new());
        for route in routes {
            let specs: Vec<_> = route.streams.iter().map(|&input| &program.inputs[input].spec).collect();
            let reader = match &route.address {
                Some(address) => {
                    let reader = MessageReader::new(&address.to_string(), &specs, &arguments.read.options());
                    let reader = reader.map_err(|error| Failure::Usage(error.0))?;
                    progress.push(reader.progress());
                    Reader::Messages { address: address.clone(), reader: Box::new(reader), position: None }
                }
                None => {
                    let (source, read) = sources::open(arguments, program, route, routes.len(), &stop)?;
                    progress.push(read);
                    Reader::File(FileReader::new(source, &specs, stored.is_some()))
                }
            };
            all.push(Source { inputs: route.streams.clone(), reader, has_ended: false });
        }
        let mut sequence = Sequence::new(&program.inputs, all, &arguments.options(), is_shared)?;
        let saved = stored.as_ref().and_then(|stored| stored.saved);
        let covered = saved.map(|saved| sequence.restore(&program.inputs, saved)).transpose()?;
        let keeper =
            stored.as_ref().filter(|it| !it.is_finished).map(|it| Keeper::open(it.folder, covered)).transpose()?;

        // A new run fails at once on a wrong address. One that resumes waits for its brokers.
        let is_new = covered.is_none() && keeper.as_ref().is_none_or(Keeper::is_empty);
        let inlet = |route: &Route| route.address.clone().map(|it| InletReader::new(it, is_new, arguments.quiet));
        let inlets: Vec<_> = routes.iter().map(|route| inlet(route).transpose()).collect::<Result<_, _>>()?;
        for (source, inlet) in inlets.iter().enumerate() {
            inlet.iter().filter_map(InletReader::first_position).for_each(|first| sequence.begin_at(source, first));
        }
        let pace = arguments.options().rate.map(Pace::new);
        Ok(Live { pump: Pump::new(sequence, inlets, keeper, pace, stop), progress, overtaken: Arc::default() })
    }

    /// Drivers make the same sequence only if they agree on this, which tells where they began to read.
    pub fn origin(&self) -> u64 {
        self.pump.sequence.origin
    }

    /// As of the checkpoint.
    pub fn reports(&self) -> Vec<InputReport> {
        self.pump.sequence.sequencer.reports()
    }

    pub fn start(self, checkpoints: Option<Checkpointer>) -> Result<Box<dyn Feed>, RunError> {
        let (sender, batches) = mpsc::sync_channel(BATCHES_AHEAD_MAX);
        let shared = Arc::new(Mutex::new(Shared { waker: None, reports: self.reports() }));
        let outbox = Outbox { sender, shared: shared.clone(), overtaken: self.overtaken };
        let pump = move || {
            if let Err(Halt::Failed(error)) = self.pump.run(checkpoints, &outbox) {
                _ = outbox.send(Err(error));
            }
        };
        // The stack is for the deepest JSON that a message may hold.
        let spawned = thread::Builder::new().name("tappet-pump".to_owned()).stack_size(8 << 20).spawn(pump);
        spawned.map_err(|error| RunError::Failed(format!("cannot start a thread for the input: {error}")))?;
        Ok(Box::new(LiveFeed { batches, shared, is_done: false }))
    }
}

/// Why the pump stops before the input ends.
enum Halt {
    /// The run has ended.
    Unwanted,
    Failed(RunError),
}

impl From<RunError> for Halt {
    fn from(error: RunError) -> Halt {
        Halt::Failed(error)
    }
}

struct Shared {
    waker: Option<Waker>,
    reports: Vec<InputReport>,
}

/// The pump's end of the feed.
struct Outbox {
    sender: SyncSender<Result<Batch, RunError>>,
    shared: Arc<Mutex<Shared>>,
    overtaken: Arc<AtomicU64>,
}

impl Outbox {
    /// Waits for room.
    fn give(&self, batch: Batch, sequence: &Sequence) -> Result<(), Halt> {
        self.shared.lock().expect("no holder panics").reports = sequence.sequencer.reports();
        self.overtaken.store(sequence.sequencer.overtaken_events(), Ordering::Relaxed);
        self.send(Ok(batch))
    }

    fn send(&self, next: Result<Batch, RunError>) -> Result<(), Halt> {
        self.sender.send(next).map_err(|_| Halt::Unwanted)?;
        let waker = self.shared.lock().expect("no holder panics").waker.take();
        waker.inspect(|waker| waker.wake_by_ref());
        Ok(())
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        if thread::panicking() {
            _ = self.send(Err(crashed()));
        }
    }
}

fn crashed() -> RunError {
    RunError::Failed("the input stopped on an internal error".to_owned())
}

struct LiveFeed {
    batches: Receiver<Result<Batch, RunError>>,
    shared: Arc<Mutex<Shared>>,
    is_done: bool,
}

impl Feed for LiveFeed {
    fn poll(&mut self, waker: &Waker) -> Result<Next, RunError> {
        if self.is_done {
            return Ok(Next::Done);
        }
        self.shared.lock().expect("no holder panics").waker = Some(waker.clone());
        let next = match self.batches.try_recv() {
            Ok(next) => next,
            Err(TryRecvError::Empty) => return Ok(Next::Wait(None)),
            Err(TryRecvError::Disconnected) => Err(crashed()),
        };
        self.is_done = !next.as_ref().is_ok_and(|batch| batch.ending.is_none());
        next.map(Next::Batch)
    }

    fn reports(&self) -> Vec<InputReport> {
        self.shared.lock().expect("no holder panics").reports.clone()
    }
}
