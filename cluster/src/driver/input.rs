//! The thread that cuts the sequence into batches and runs the input stage on them.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::task::Waker;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::Instant;

use tappet_engine::pieces::{Latencies, Pieces};
use tappet_engine::sequencer::{Feed, Next};
use tappet_engine::stepper::Halt;
use tappet_engine::{InputReport, RunError};
use tappet_events::wait::thread_waker;

use super::failed;
use super::kept::{Entry, Taken};
use crate::job::protocol::{pack_chunks, wall_ns};

pub struct Input<'scope> {
    /// A batch is cut only when it is asked for, so batches grow while the nodes are busy.
    requests: Sender<()>,
    is_asked: bool,
    batches: Receiver<Result<Entry, RunError>>,
    is_stopped: Arc<AtomicBool>,
    thread: ScopedJoinHandle<'scope, Vec<InputReport>>,
}

impl<'scope> Input<'scope> {
    pub fn start(
        scope: &'scope Scope<'scope, '_>,
        mut sequencer: Box<dyn Feed>,
        (pieces, bounds): (&'scope Pieces, Option<(usize, Halt)>),
        latencies: Option<&'scope Latencies>,
        waker: Waker,
    ) -> Input<'scope> {
        let ((requests, requested), (sender, batches)) = (mpsc::channel(), mpsc::channel());
        let is_stopped = Arc::new(AtomicBool::new(false));
        let stop = is_stopped.clone();
        let thread = scope.spawn(move || {
            let (mut stage, unpark) = (pieces.input_stage(), thread_waker());
            bounds.into_iter().for_each(|(batch_bytes, halt)| stage.bound(batch_bytes, halt));
            for (number, ()) in (0..).zip(requested) {
                let Some(batch) = next_batch(&mut *sequencer, &unpark, &stop) else { break };
                let entry = batch.and_then(|batch| {
                    let (header, rows) = stage.run(number, &batch)?;
                    let chunks = pack_chunks(pieces, &rows, latencies.map_or(0, |_| wall_ns()));
                    stage.recycle(rows);
                    let (due, events, checkpoint) = (batch.due, batch.events(), batch.checkpoint);
                    latencies.inspect(|latencies| latencies.record_source(due, events));
                    let taken = Some(Taken { rejects: batch.rejects, due, events, checkpoint });
                    Ok(Entry { header, chunks, taken, wants_states: checkpoint })
                });
                // If nothing listens, the requests have ended too.
                let _ = sender.send(entry);
                waker.wake_by_ref();
            }
            sequencer.reports()
        });
        Input { requests, is_asked: false, batches, is_stopped, thread }
    }

    /// The next batch, if it is ready. Otherwise the waker is woken when it is. None follows an ending or an error.
    pub fn poll(&mut self) -> Result<Option<Entry>, RunError> {
        if !std::mem::replace(&mut self.is_asked, true) {
            // A thread that has ended is noticed below.
            let _ = self.requests.send(());
        }
        match self.batches.try_recv() {
            Ok(entry) => {
                self.is_asked = false;
                entry.map(Some)
            }
            Err(TryRecvError::Empty) => Ok(None),
            Err(TryRecvError::Disconnected) => Err(failed("the input stopped on an internal error")),
        }
    }

    pub fn finish(self) -> Vec<InputReport> {
        self.is_stopped.store(true, SeqCst);
        drop(self.requests);
        self.thread.thread().unpark();
        // `poll` has reported a panic.
        self.thread.join().unwrap_or_default()
    }
}

fn next_batch(
    sequencer: &mut dyn Feed,
    unpark: &Waker,
    is_stopped: &AtomicBool,
) -> Option<Result<tappet_engine::batch::Batch, RunError>> {
    while !is_stopped.load(SeqCst) {
        match sequencer.poll(unpark) {
            Ok(Next::Batch(batch)) => return Some(Ok(batch)),
            Ok(Next::Wait(None)) => thread::park(),
            Ok(Next::Wait(Some(until))) => thread::park_timeout(until.saturating_duration_since(Instant::now())),
            Ok(Next::Done) => break,
            Err(error) => return Some(Err(error)),
        }
    }
    None
}
