//! Carries chunks from the reader to the parsers, and their blocks, in order, to whoever polls.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};

use tappet_events::SourceError;

use super::cut::Chunk;
use super::parser::{Parsed, Parser};
use super::{Reading, Stop};

/// The most bytes of text between the reader and the poller, unless one chunk is larger.
const IN_FLIGHT_BYTES_MAX: usize = 64 << 20;

pub struct Pipeline {
    state: Mutex<State>,
    /// The most chunks between the reader and the poller.
    chunks_max: usize,
    has_room: Condvar,
    has_work: Condvar,
    turn_passed: Condvar,
}

#[derive(Default)]
struct State {
    /// Chunks that no parser has taken, with their numbers.
    work: VecDeque<(u64, Chunk)>,
    /// The size of each chunk from number `polled` on, and its block once it has one.
    results: VecDeque<(usize, Option<Parsed>)>,
    polled: u64,
    /// What follows the last chunk.
    end: Option<Result<(), SourceError>>,
    waker: Option<Waker>,
    closed: bool,
    /// The next chunk to check its times against those before it, and each clock's last time up to there.
    turn: u64,
    last_times: Vec<Option<i64>>,
}

type Guard<'a> = MutexGuard<'a, State>;

fn wait_while<'a>(signal: &Condvar, state: Guard<'a>, test: impl Fn(&State) -> bool) -> Option<Guard<'a>> {
    let state = signal.wait_while(state, |state| !state.closed && test(state)).unwrap_or_else(PoisonError::into_inner);
    (!state.closed).then_some(state)
}

fn wake(mut state: Guard<'_>) {
    let waker = state.waker.take();
    drop(state);
    waker.into_iter().for_each(Waker::wake);
}

impl Pipeline {
    pub fn new(threads: usize) -> Pipeline {
        Pipeline {
            state: Mutex::default(),
            chunks_max: 2 * threads + 4,
            has_room: Condvar::new(),
            has_work: Condvar::new(),
            turn_passed: Condvar::new(),
        }
    }

    fn lock(&self) -> Guard<'_> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for room.
    pub fn push(&self, chunk: Chunk) -> Result<(), Stop> {
        let is_full = |state: &State| {
            let bytes: usize = state.results.iter().map(|(bytes, _)| bytes).sum();
            state.results.len() >= self.chunks_max || bytes >= IN_FLIGHT_BYTES_MAX
        };
        let mut state = wait_while(&self.has_room, self.lock(), is_full).ok_or(Stop::Closed)?;
        let number = state.polled + state.results.len() as u64;
        state.results.push_back((chunk.bytes.len(), None));
        state.work.push_back((number, chunk));
        drop(state);
        self.has_work.notify_one();
        Ok(())
    }

    /// There are no more chunks.
    pub fn end(&self, end: Result<(), SourceError>) {
        let mut state = self.lock();
        state.end.get_or_insert(end);
        self.has_work.notify_all();
        wake(state);
    }

    /// Gives up at once, whatever is in flight.
    pub fn fail(&self, error: SourceError) {
        self.lock().end = Some(Err(error));
        self.close();
    }

    /// Lets every thread go, but for a reader that is waiting on a pipe.
    pub fn close(&self) {
        let mut state = self.lock();
        state.closed = true;
        state.work.clear();
        state.results.clear();
        wake(state);
        [&self.has_room, &self.has_work, &self.turn_passed].into_iter().for_each(Condvar::notify_all);
    }

    pub fn is_closed(&self) -> bool {
        self.lock().closed
    }

    pub fn poll(&self, waker: &Waker) -> Poll<Result<Option<Parsed>, SourceError>> {
        let mut state = self.lock();
        if let Some((_, parsed)) = state.results.pop_front_if(|(_, parsed)| parsed.is_some()) {
            state.polled += 1;
            drop(state);
            self.has_room.notify_one();
            if let Some(error) = parsed.as_ref().and_then(|parsed| parsed.failure.clone()) {
                self.fail(error);
            }
            return Poll::Ready(Ok(parsed));
        }
        if let (true, Some(end)) = (state.results.is_empty(), &state.end) {
            return Poll::Ready(end.clone().map(|()| None));
        }
        state.waker = Some(waker.clone());
        Poll::Pending
    }

    /// The life of a parser thread. `None` when it is over.
    pub fn parse(&self, reading: Arc<Reading>) -> Option<()> {
        let sequential = reading.plans.iter().any(|plan| plan.sequential);
        let mut parser = Parser::new(reading);
        loop {
            let mut state =
                wait_while(&self.has_work, self.lock(), |state| state.work.is_empty() && state.end.is_none())?;
            let (number, chunk) = state.work.pop_front()?;
            let guess = state.last_times.clone();
            drop(state);

            read_from(&guess, &mut parser, &chunk);
            if sequential {
                self.take_turn(number, &mut parser, &chunk)?;
            }
            let parsed = parser.finish(chunk);

            let mut state = self.lock();
            let place = (number - state.polled) as usize;
            state.results.get_mut(place)?.1 = Some(parsed);
            if place == 0 {
                wake(state);
            }
        }
    }

    /// A time without a year or an offset depends on the one before, which an earlier chunk may not have
    /// given yet. So a chunk is read from the latest known, and again in the rare case that this mattered.
    fn take_turn(&self, number: u64, parser: &mut Parser, chunk: &Chunk) -> Option<()> {
        let before = wait_while(&self.turn_passed, self.lock(), |state| state.turn != number)?.last_times.clone();
        let time_before = |index: usize| before.get(index).copied().flatten();
        if !parser.clocks().enumerate().all(|(index, clock)| clock.agrees_with(time_before(index))) {
            read_from(&before, parser, chunk);
        }
        let mut state = self.lock();
        state.last_times = parser.clocks().enumerate().map(|(index, clock)| clock.last(time_before(index))).collect();
        state.turn += 1;
        self.turn_passed.notify_all();
        Some(())
    }
}

fn read_from(last_times: &[Option<i64>], parser: &mut Parser, chunk: &Chunk) {
    parser.clocks().enumerate().for_each(|(index, clock)| clock.start(last_times.get(index).copied().flatten()));
    parser.read(chunk);
}
