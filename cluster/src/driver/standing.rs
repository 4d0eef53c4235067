//! A job that is handed its batches by its owner, and never ends by itself.
//!
//! Copies take over and are rebuilt as in any job. But it keeps no checkpoint: if every copy of a slice is lost it
//! ends, and its owner starts another from a snapshot.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Waker;
use std::time::Duration;
use std::{mem, thread};

use tappet_engine::batch::Batch;
use tappet_engine::checkpoint::Recipe;
use tappet_engine::outlet::Delivery;
use tappet_engine::pieces::{Encoders, Latencies};
use tappet_engine::sequencer::{Feed, Next};
use tappet_engine::stepper::Halt;
use tappet_engine::{Executable, InputReport, Latency, Options, RunError, Snapshot};
use tappet_replication::{Bytes, SliceId};

use super::input::Input;
use super::output::{Output, Target};
use super::run::Run;
use super::watch::Watch;
use super::{Driver, Notice, Settings, failed};
use crate::file::Cluster;
use crate::job::protocol::SliceKeys;
use crate::status::Slice;

const HOT_KEYS_MAX: usize = 10;

/// All that a standing job starts from.
pub struct Order {
    pub cluster: Cluster,
    pub settings: Settings,
    pub options: Options,
    pub executable: Arc<Executable>,
    pub recipe: Recipe,
    pub encoders: Encoders,
    pub resume: Option<Snapshot>,
    /// The most that the input stage, which runs in this process, may give one reader for one batch.
    pub batch_bytes_max: usize,
    pub tell: Box<dyn FnMut(Notice) + Send>,
    /// Is shown the nodes at every heartbeat.
    pub show: Box<dyn Fn(Vec<NodeView>) + Send + Sync>,
}

pub struct NodeView {
    pub name: String,
    /// `up`, `draining`, `apart` or `down`.
    pub state: &'static str,
    pub load: f64,
    pub slices: Vec<Slice>,
}

pub enum Answer {
    /// The nodes have compiled the program.
    Connected,
    /// One for each batch that asks for no checkpoint, in order.
    Delivery(Delivery),
    /// The state of each slice after a batch that asked for a checkpoint, or none if a loss got in the way.
    States(Option<Vec<Vec<u8>>>),
    /// The job has ended, through no known fault of the program.
    Lost(RunError),
    Failed(RunError),
}

/// Dropping it ends the job, without waiting.
pub struct Standing {
    line: Arc<Line>,
    answers: Receiver<Answer>,
}

/// What the job's threads share with its owner.
pub(super) struct Line {
    /// With the waker of whoever waits for one.
    batches: Mutex<(VecDeque<Batch>, Option<Waker>)>,
    answers: Sender<Answer>,
    show: Box<dyn Fn(Vec<NodeView>) + Send + Sync>,
    latencies: OnceLock<Latencies>,
    keys: Mutex<BTreeMap<SliceId, SliceKeys>>,
    /// Is set when the owner has gone.
    halt: Halt,
    is_lost: AtomicBool,
}

impl Standing {
    pub fn start(mut order: Order) -> Result<Standing, RunError> {
        let (sender, answers) = mpsc::channel();
        let (batches, latencies, keys, halt, is_lost) = Default::default();
        let show = mem::replace(&mut order.show, Box::new(drop));
        let line = Arc::new(Line { batches, answers: sender, show, latencies, keys, halt, is_lost });
        let own = line.clone();
        let drive = move || {
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drive(order, &own)));
            let error = outcome.ok().and_then(Result::err).unwrap_or(failed("the driver stopped on an internal error"));
            own.answer(if own.is_lost.load(SeqCst) { Answer::Lost(error) } else { Answer::Failed(error) });
        };
        let spawned = thread::Builder::new().name("tappet-driver".to_owned()).spawn(drive);
        spawned.map(|_| Standing { line, answers }).map_err(|error| failed(format!("cannot start a thread: {error}")))
    }

    /// The owner bounds how many are waiting. One that asks for a checkpoint must be empty, and the only one waiting.
    pub fn submit(&self, batch: Batch) {
        let (batches, waker) = &mut *self.line.batches.lock().expect("no holder panics");
        batches.push_back(batch);
        waker.take().into_iter().for_each(Waker::wake);
    }

    pub fn next(&self, wait: Duration) -> Option<Answer> {
        match self.answers.recv_timeout(wait) {
            Err(RecvTimeoutError::Disconnected) => unreachable!("the line has a sender"),
            answer => answer.ok(),
        }
    }

    /// A stage's count of keys, and the busiest with their shares of its events, the busiest first.
    pub fn keys(&self, stage: usize) -> (u64, Vec<(String, f64)>) {
        let all = self.line.keys.lock().expect("no holder panics");
        let slices = || all.iter().filter(|(slice, _)| usize::from(slice.stage) == stage).map(|(_, keys)| keys);
        let events = slices().map(|keys| keys.events as f64).sum::<f64>().max(1.0);
        let hot = slices().flat_map(|keys| &keys.hot).map(|(key, count)| (key.clone(), *count as f64 / events));
        let mut hot = Vec::from_iter(hot);
        hot.sort_by(|a, b| b.1.total_cmp(&a.1));
        hot.truncate(HOT_KEYS_MAX);
        (slices().map(|keys| keys.count).fold(0, u64::saturating_add), hot)
    }

    /// What has been measured since the last call.
    pub fn take_latency(&self) -> Option<Latency> {
        self.line.latencies.get().map(Latencies::take)
    }
}

impl Drop for Standing {
    fn drop(&mut self) {
        self.line.halt.set("the job is no longer wanted");
    }
}

fn drive(order: Order, line: &Arc<Line>) -> Result<(), RunError> {
    let Order { cluster, mut settings, mut options, executable, recipe, encoders, resume, mut tell, .. } = order;
    (options.measure_latency, settings.measure_keys) = (true, true);
    let connected = Driver::connect(cluster, (&executable, &recipe), &options, &settings, &mut *tell);
    let is_absence = |error: &RunError| !matches!(error, RunError::Setup(_));
    let Driver { pieces, mut nodes, .. } =
        connected.inspect_err(|error| line.is_lost.store(is_absence(error), SeqCst))?;
    let (latencies, waker) = (Some(line.latencies.get_or_init(|| pieces.latencies())), nodes.endpoint().waker());
    line.answer(Answer::Connected);
    thread::scope(|scope| {
        let bounds = Some((order.batch_bytes_max, line.halt.clone()));
        let mut input = Input::start(scope, Box::new(End(line.clone())), (&pieces, bounds), latencies, waker.clone());
        let (output, writer) =
            Output::start(scope, (End(line.clone()), encoders), &pieces, false, (latencies, None), waker);
        let watch = Watch::new(&pieces, None, Some(line), &mut *tell);
        let outcome = Run::start(&pieces, nodes, watch, None, resume, &mut input, &output);
        line.halt.set("the job has ended");
        input.finish();
        output.finish(writer)?.outcome.and(outcome)
    })
}

impl Line {
    fn answer(&self, answer: Answer) {
        // An owner that has gone has set the halt.
        let _ = self.answers.send(answer);
    }

    pub fn give_states(&self, states: Option<Vec<(SliceId, Bytes)>>) {
        self.answer(Answer::States(states.map(|states| states.into_iter().map(|(_, bytes)| bytes.into()).collect())));
    }

    pub fn note_loss(&self) {
        self.is_lost.store(true, SeqCst);
    }

    /// It fails once the owner has gone.
    pub fn show(&self, nodes: Vec<NodeView>) -> Result<(), RunError> {
        self.halt.cause().map_or(Ok(()), |cause| Err(failed(cause))).map(|()| (self.show)(nodes))
    }
}

/// The line, as the input's thread and the output's see it.
struct End(Arc<Line>);

impl Feed for End {
    fn poll(&mut self, waker: &Waker) -> Result<Next, RunError> {
        let (batches, waiting) = &mut *self.0.batches.lock().expect("no holder panics");
        *waiting = batches.is_empty().then(|| waker.clone());
        Ok(batches.pop_front().map_or(Next::Wait(None), Next::Batch))
    }

    fn reports(&self) -> Vec<InputReport> {
        Vec::new()
    }
}

impl Target for End {
    fn note_keys(&mut self, slice: SliceId, keys: SliceKeys) {
        self.0.keys.lock().expect("no holder panics").insert(slice, keys);
    }

    fn take(&mut self, delivery: &mut Delivery, is_marked: bool) -> Result<(), RunError> {
        if !is_marked {
            self.0.answer(Answer::Delivery(mem::take(delivery)));
        }
        Ok(())
    }
}
