//! What passes between the caller and the engine: its source, its sink and its rejects.
//!
//! The caller may wait for the engine, but the engine never waits for the caller, so one thread can
//! both send and receive without a deadlock.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};
use std::{io, mem};

use tappet_engine::{Executable, Job};
use tappet_events::{
    Block, Encoder, EventRef, Origin, Place, Reject, RejectKind, Row, Rows, Sink, Source, SourceError, wire,
};

use super::{Results, RunError};

const BLOCK_EVENTS_MAX: usize = 4096;
const BLOCK_HEAP_BYTES_MAX: usize = 4 << 20;
const QUEUE_ITEMS_MAX: usize = 16;

/// The line of a *mark*: a reject that stands for no event. Rejects keep their place in the sequence,
/// so when a mark comes out, everything before it has.
const MARK_LINE: u64 = 0;

pub struct Exchange {
    executable: Arc<Executable>,
    results_bytes_max: u64,
    state: Mutex<State>,
    /// Tells the caller of room in the queue, of a mark, or of the engine's end.
    changed: Condvar,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Item>,
    /// The events sent after all that is in the queue.
    rows: Vec<Rows>,
    arrival: Vec<u16>,
    sent: u64,
    closed: bool,
    waker: Option<Waker>,
    awaiting_mark: bool,
    /// For each event, its output and its wire form.
    outputs: Vec<u8>,
    rejects: Vec<Reject>,
    results_bytes: u64,
    outcome: Option<Result<(), RunError>>,
}

enum Item {
    Block(Block),
    Tick(i64),
}

/// Numbers a block's events by the calls of `send` that were accepted.
struct Sent {
    before: u64,
}

impl Origin for Sent {
    fn place(&self, event: usize) -> Place {
        Place { file: "sent".into(), line: self.before + event as u64 + 1 }
    }

    fn text(&self, _: usize) -> Option<String> {
        None
    }
}

impl State {
    fn failure(&self) -> Result<(), RunError> {
        self.outcome.clone().unwrap_or(Ok(()))
    }

    /// Takes the events that are not yet in a block.
    fn seal(&mut self) -> Block {
        let rows = self.rows.iter_mut().map(|rows| Arc::new(mem::replace(rows, Rows::new(rows.width)))).collect();
        let origin = Arc::new(Sent { before: self.sent - self.arrival.len() as u64 });
        let arrival = mem::take(&mut self.arrival);
        Block { rows, arrival: if self.rows.len() > 1 { arrival } else { Vec::new() }, rejects: Vec::new(), origin }
    }

    fn enqueue_sent(&mut self) {
        if !self.arrival.is_empty() {
            let block = self.seal();
            self.queue.push_back(Item::Block(block));
        }
    }
}

impl Exchange {
    pub fn new(executable: Arc<Executable>, results_bytes_max: u64) -> Exchange {
        let rows = executable.program().inputs.iter().map(|input| Rows::new(input.spec.event.words())).collect();
        let state = Mutex::new(State { rows, ..State::default() });
        Exchange { executable, results_bytes_max, state, changed: Condvar::new() }
    }

    /// The engine's side.
    pub fn job(self: &Arc<Exchange>) -> Job {
        let program = self.executable.program();
        let end = |streams: usize| End { exchange: self.clone(), streams: (0..streams).collect() };
        let (mut job, exchange) = (Job::default(), self.clone());
        job.sources.push(Box::new(end(program.inputs.len())));
        job.sinks.push(Box::new(end(program.outputs.len())));
        job.on_reject = Some(Box::new(move |reject| exchange.note_reject(reject)));
        job
    }

    pub fn send(&self, input: usize, event: Row<'_>) -> Result<(), RunError> {
        let mut state = self.with_room()?;
        state.rows[input].push_row(&self.executable.program().inputs[input].spec.event, event);
        state.arrival.push(input as u16);
        state.sent += 1;
        if state.arrival.len() >= BLOCK_EVENTS_MAX || state.rows[input].heap.len() >= BLOCK_HEAP_BYTES_MAX {
            state.enqueue_sent();
        }
        wake_engine(state);
        Ok(())
    }

    pub fn advance(&self, time: i64) -> Result<(), RunError> {
        let mut state = self.with_room()?;
        state.enqueue_sent();
        state.queue.push_back(Item::Tick(time));
        wake_engine(state);
        Ok(())
    }

    /// Returns when the engine has given the results of all that was sent, or has stopped.
    pub fn catch_up(&self) {
        let mut state = self.lock();
        if state.outcome.is_some() {
            return;
        }
        let mut block = state.seal();
        let mark = Reject::new(RejectKind::Malformed, Place { file: "".into(), line: MARK_LINE }, "");
        block.rejects.push((block.len(), mark));
        state.queue.push_back(Item::Block(block));
        state.awaiting_mark = true;
        wake_engine(state);
        drop(self.wait_while(|state| state.awaiting_mark));
    }

    pub fn close(&self) {
        let mut state = self.lock();
        state.closed = true;
        wake_engine(state);
    }

    /// Ends the run, from either side. The first outcome stands.
    pub fn stop(&self, outcome: Result<(), RunError>) {
        let mut state = self.lock();
        state.outcome.get_or_insert(outcome.map_err(RunError::into_fatal));
        self.changed.notify_all();
        wake_engine(state);
    }

    pub fn take(&self) -> Result<Results, RunError> {
        let mut state = self.lock();
        state.failure()?;
        let (outputs, rejects) = (mem::take(&mut state.outputs), mem::take(&mut state.rejects));
        state.results_bytes = 0;
        drop(state);
        Ok(Results::new(self.executable.clone(), &outputs, rejects))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_while(&self, waiting: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let waited = self.changed.wait_while(self.lock(), |state| state.outcome.is_none() && waiting(state));
        waited.unwrap_or_else(PoisonError::into_inner)
    }

    fn with_room(&self) -> Result<MutexGuard<'_, State>, RunError> {
        let state = self.wait_while(|state| state.queue.len() >= QUEUE_ITEMS_MAX);
        state.failure().map(|()| state)
    }

    fn note_reject(&self, reject: &Reject) -> io::Result<()> {
        if reject.kind == RejectKind::Malformed && reject.place.line == MARK_LINE {
            self.lock().awaiting_mark = false;
            self.changed.notify_all();
            return Ok(());
        }
        let bytes = size_of::<Reject>() + reject.cause.len() + reject.record.as_ref().map_or(0, String::len);
        self.with_room_for_results(bytes)?.rejects.push(reject.clone());
        Ok(())
    }

    fn with_room_for_results(&self, bytes: usize) -> io::Result<MutexGuard<'_, State>> {
        let (mut state, limit) = (self.lock(), self.results_bytes_max);
        state.results_bytes += bytes as u64;
        if state.results_bytes <= limit {
            return Ok(state);
        }
        Err(io::Error::other(format!(
            "more than {limit} bytes of results have not been taken; call `Run::poll` between sends, \
             or raise `RunOptions::max_results`"
        )))
    }
}

fn wake_engine(mut state: MutexGuard<'_, State>) {
    let waker = state.waker.take();
    drop(state);
    waker.into_iter().for_each(Waker::wake);
}

/// The source of every input, or the sink of every output.
#[derive(Clone)]
struct End {
    exchange: Arc<Exchange>,
    streams: Vec<usize>,
}

impl Source for End {
    fn inputs(&self) -> &[usize] {
        &self.streams
    }

    fn take_tick(&mut self) -> Option<i64> {
        let mut state = self.exchange.lock();
        let &Item::Tick(time) = state.queue.front()? else { return None };
        state.queue.pop_front();
        self.exchange.changed.notify_all();
        Some(time)
    }

    fn poll(&mut self, waker: &Waker) -> Poll<Result<Option<Block>, SourceError>> {
        let mut state = self.exchange.lock();
        state.failure().map_err(|error| SourceError(error.to_string()))?;
        if state.queue.is_empty() {
            state.enqueue_sent();
        }
        match state.queue.pop_front() {
            Some(Item::Block(block)) => {
                self.exchange.changed.notify_all();
                Poll::Ready(Ok(Some(block)))
            }
            // It came since `take_tick` was called, which is called again before the next poll.
            Some(tick) => {
                state.queue.push_front(tick);
                drop(state);
                waker.wake_by_ref();
                Poll::Pending
            }
            None if state.closed => Poll::Ready(Ok(None)),
            None => {
                state.waker = Some(waker.clone());
                Poll::Pending
            }
        }
    }
}

impl Sink for End {
    fn outputs(&self) -> &[usize] {
        &self.streams
    }

    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(self.clone())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.exchange.with_room_for_results(bytes.len())?.outputs.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Encoder for End {
    fn encode(&mut self, events: &[EventRef<'_>], out: &mut Vec<u8>) {
        let program = self.exchange.executable.program();
        for event in events {
            let ty = &program.streams[program.outputs[event.stream as usize].stream].event;
            wire::put_word(event.stream.into(), out);
            wire::put(ty, &event.row().to_value(ty), out);
        }
    }
}
