//! The threads that run a job process's slices, so that no batch or snapshot holds up its links.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, Sender};
use std::task::Waker;
use std::time::{Duration, Instant};
use std::{io, thread};

use tappet_engine::Snapshot;
use tappet_engine::batch::Ending;
use tappet_engine::pieces::{Header, Host, Pieces};
use tappet_events::Step;
use tappet_replication::{Bytes, Chunk, NodeAction, NodeInput, Received, SliceId, Target};

use super::protocol::{SliceKeys, Terms, label, pack_chunks, pack_words, unpack_chunk, wall_ns};

const SAMPLE_WINDOW: Duration = Duration::from_secs(5);
const HOT_KEY_BYTES_MAX: usize = 1024;

pub enum Answer {
    Done(NodeInput),
    /// The batch is numbered as in its header.
    Failed {
        batch: u64,
        cause: String,
    },
}

pub struct Workers {
    queues: Vec<Sender<NodeAction>>,
    /// A slice keeps its worker, so that what it is asked is answered in order.
    worker_of: BTreeMap<SliceId, usize>,
    answers: Receiver<Answer>,
}

struct Worker {
    index: usize,
    pieces: Pieces,
    measure_latency: bool,
    /// If keys are measured, since when each slice's have been sampled.
    sampled: Option<BTreeMap<SliceId, Instant>>,
    /// The bytes of state on each worker.
    held: Arc<[AtomicI64]>,
    answers: Sender<Answer>,
    waker: Waker,
    /// The last step of each slice that has state. One that has failed is not here, and gives no more answers.
    reached: BTreeMap<SliceId, Step>,
}

impl Workers {
    pub fn start(count: usize, pieces: &Pieces, terms: &Terms, waker: &Waker) -> io::Result<Workers> {
        let (sender, answers) = mpsc::channel();
        let held: Arc<[AtomicI64]> = (0..count).map(|_| AtomicI64::new(0)).collect();
        let start = |index| {
            let (queue, actions) = mpsc::channel();
            let (pieces, held, answers, waker) = (pieces.clone(), held.clone(), sender.clone(), waker.clone());
            let (measure_latency, sampled) = (terms.measure_latency, terms.measure_keys.then(BTreeMap::new));
            let worker =
                Worker { index, pieces, measure_latency, sampled, held, answers, waker, reached: BTreeMap::new() };
            thread::Builder::new().name(format!("worker {index}")).spawn(|| worker.work(actions)).map(|_| queue)
        };
        let queues = (0..count).map(start).collect::<io::Result<_>>()?;
        Ok(Workers { queues, worker_of: BTreeMap::new(), answers })
    }

    pub fn ask(&mut self, slice: SliceId, action: NodeAction) {
        let worker = self.worker_of.get(&slice).copied().unwrap_or_else(|| self.assign(slice));
        // A worker that has ended has said why.
        let _ = self.queues[worker].send(action);
    }

    /// Stages differ in their work, so each is spread first.
    fn assign(&mut self, slice: SliceId) -> usize {
        let mut shares = vec![(0, 0); self.queues.len()];
        for (other, &worker) in &self.worker_of {
            shares[worker].0 += usize::from(other.stage == slice.stage);
            shares[worker].1 += 1;
        }
        let worker = (0..shares.len()).min_by_key(|&worker| shares[worker]).expect("there is a worker");
        self.worker_of.insert(slice, worker);
        worker
    }

    pub fn poll(&self) -> Option<Answer> {
        self.answers.try_recv().ok()
    }
}

fn place(slice: SliceId) -> (usize, usize) {
    (slice.stage.into(), slice.index.into())
}

/// With every batch, as the driver may take any batch from either copy.
fn pack_keys(host: &Host<'_>, slice: SliceId) -> Chunk {
    let (mut hot, events) = host.hot_keys(place(slice)).unwrap_or_default();
    hot.retain(|(key, _)| key.len() <= HOT_KEY_BYTES_MAX);
    let keys = SliceKeys { count: host.key_count(place(slice)) as u64, hot, events };
    Chunk { to: Target::Driver, edge: label::KEYS, bytes: serde_json::to_vec(&keys).expect("it is plain").into() }
}

impl Worker {
    fn work(mut self, actions: Receiver<NodeAction>) {
        let pieces = self.pieces.clone();
        let work = || {
            pieces.with_host(|host| {
                for action in &actions {
                    let others = self.held.iter().map(|held| held.load(Relaxed)).sum::<i64>();
                    host.share_limit(others - self.held[self.index].load(Relaxed));
                    let answer = self.act(host, action);
                    self.held[self.index].store(host.held_bytes(), Relaxed);
                    answer.into_iter().for_each(|answer| self.answer(answer));
                }
            })
        };
        if panic::catch_unwind(AssertUnwindSafe(work)).is_err() {
            self.answer(Answer::Failed { batch: 0, cause: "a worker stopped on an internal error".to_owned() });
        }
    }

    fn answer(&self, answer: Answer) {
        // If nothing listens, the process is ending.
        let _ = self.answers.send(answer);
        self.waker.wake_by_ref();
    }

    fn act(&mut self, host: &mut Host<'_>, action: NodeAction) -> Option<Answer> {
        match action {
            NodeAction::Restore { copy, snapshot } => {
                let restored = self.restore(host, copy.slice, snapshot);
                restored.err().map(|cause| Answer::Failed { batch: 0, cause })
            }
            NodeAction::Run { copy, batch, header, chunks } => {
                self.reached.remove(&copy.slice)?;
                let started = Instant::now();
                let Ok(header) = Header::read(&mut &header[..]) else {
                    return Some(Answer::Failed { batch: 0, cause: "it was sent a damaged batch".to_owned() });
                };
                Some(match self.run(host, copy.slice, &header, &chunks) {
                    Ok(chunks) => Answer::Done(NodeInput::Ran { copy, batch, chunks, busy: started.elapsed() }),
                    Err(cause) => {
                        host.drop_slice(place(copy.slice));
                        Answer::Failed { batch: header.batch, cause }
                    }
                })
            }
            NodeAction::Snapshot { copy, batch } => {
                let bytes = host.save(place(copy.slice), *self.reached.get(&copy.slice)?).into();
                Some(Answer::Done(NodeInput::Snapshot { copy, batch, bytes }))
            }
            NodeAction::Discard { copy } => {
                self.reached.remove(&copy.slice);
                host.drop_slice(place(copy.slice));
                None
            }
            NodeAction::Send(..) | NodeAction::Finished => unreachable!("these are not for a slice"),
        }
    }

    fn restore(&mut self, host: &mut Host<'_>, slice: SliceId, snapshot: Option<Bytes>) -> Result<(), String> {
        self.reached.remove(&slice);
        host.drop_slice(place(slice));
        let restore = |bytes: Bytes| {
            let snapshot = Snapshot::accept(bytes)?;
            host.restore(slice.stage.into(), &[slice.index.into()], &snapshot).map(|()| snapshot.step())
        };
        let step = snapshot.map_or(Ok(Step::START), restore).map_err(|error| error.to_string())?;
        self.reached.insert(slice, step);
        Ok(())
    }

    fn run(
        &mut self,
        host: &mut Host<'_>,
        slice: SliceId,
        header: &Header,
        received: &[Received],
    ) -> Result<Vec<Chunk>, String> {
        let read = received.iter().map(|chunk| unpack_chunk(&self.pieces, header, &chunk.bytes));
        let read = read
            .collect::<Result<Vec<_>, _>>()
            .map_err(|_| format!("`{}` was sent damaged rows", self.pieces.stage_name(slice.stage.into())))?;
        let is_stale = |since: &Instant| since.elapsed() > SAMPLE_WINDOW;
        if let Some(sampled) = &mut self.sampled
            && !read.is_empty()
            && sampled.get(&slice).is_none_or(is_stale)
        {
            sampled.insert(slice, Instant::now());
            host.restart_samples(place(slice));
        }
        let given = host.run(place(slice), header, read.iter().map(|(_, chunk)| chunk));
        let given = given.map_err(|error| error.to_string())?;
        self.reached.insert(slice, header.last);

        let now_ns = if self.measure_latency { wall_ns() } else { 0 };
        let mut chunks = pack_chunks(&self.pieces, &given, now_ns);
        host.recycle(given);
        if self.measure_latency && !read.is_empty() {
            let sent = read.iter().flat_map(|(sent_ns, chunk)| [*sent_ns, chunk.row_count() as u64]);
            chunks.push(pack_words(label::TIMING, [now_ns].into_iter().chain(sent)));
        }
        if self.sampled.is_some() {
            chunks.push(pack_keys(host, slice));
        }
        if header.ending == Some(Ending::Finish) {
            chunks.push(pack_words(label::TIMERS, [host.pending_timers(place(slice))]));
        }
        Ok(chunks)
    }
}
