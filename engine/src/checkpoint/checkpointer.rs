//! Gathers the parts of a checkpoint from the threads that have them, and commits it on a thread of its own.

use std::num::NonZeroU64;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::{Duration, Instant};
use std::{io, thread};

use tappet_events::{Mark, Step};

use super::record::Record;
use super::store::sync_output;
use super::{Checkpoint, Digest, OutputMark, Purpose, Store};
use crate::batch::{Batch, Ending};
use crate::{Report, RunError, Snapshot};

/// How often a checkpoint is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Every {
    /// This long after the one before was committed, if anything has been read since.
    Period(Duration),
    /// At each multiple of this many entries of the sequence. The run waits if the one before is not committed.
    Entries(NonZeroU64),
}

/// Flushes a file that the run writes and that is not a sink, and says how far it has got.
pub type Marker = Box<dyn Fn() -> io::Result<Mark> + Send + Sync>;

/// A handle on the checkpoints of one run. Cloning is cheap.
#[derive(Clone)]
pub struct Checkpointer(Arc<Shared>);

struct Shared {
    purpose: Purpose,
    every: Every,
    markers: Vec<Marker>,
    resumed: Option<(Digest, OutputMark)>,
    store: Mutex<Store>,
    state: Mutex<State>,
    written: Condvar,
}

struct State {
    phase: Phase,
    committed: Option<Step>,
    commits: u64,
    is_hastened: bool,
    failure: Option<RunError>,
    /// The sequencer's, which hears when a checkpoint may have become due.
    waker: Option<Waker>,
    /// The checkpoint that says that the run finished.
    last: Parts,
}

enum Phase {
    Idle { since: Instant },
    Gathering(Box<Parts>),
    Writing,
}

#[derive(Default)]
struct Parts {
    input: Option<Digest>,
    feed: Option<Vec<u8>>,
    output: Option<(Report, Vec<Mark>)>,
    state: Vec<Vec<u8>>,
    has_all_state: bool,
}

impl Checkpointer {
    pub fn new(
        store: Store,
        resumed: Option<Checkpoint>,
        purpose: Purpose,
        every: Every,
        markers: Vec<Marker>,
    ) -> Checkpointer {
        let resumed = resumed.map(|checkpoint| (checkpoint.record.input, checkpoint.record.output));
        let state = Mutex::new(State {
            phase: Phase::Idle { since: Instant::now() },
            committed: resumed.as_ref().map(|(input, _)| input.step()),
            commits: 0,
            is_hastened: false,
            failure: None,
            waker: None,
            last: Parts::default(),
        });
        let (store, written) = (Mutex::new(store), Condvar::new());
        Checkpointer(Arc::new(Shared { purpose, every, markers, resumed, store, state, written }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        self.0.store.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the checkpoint in flight one of the `of` snapshots that together hold the state.
    pub fn add_state(&self, bytes: Vec<u8>, of: usize) {
        self.gather(|parts| {
            parts.state.push(bytes);
            parts.has_all_state = parts.state.len() == of;
        });
    }

    /// Tells the checkpoint in flight that no slice will give it anything.
    pub fn add_no_state(&self) {
        self.gather(|parts| parts.has_all_state = true);
    }

    /// Gives up the checkpoint in flight, unless it has all its parts. None of them may be given later.
    pub fn abandon(&self) {
        let state = self.state();
        if let Phase::Gathering(_) = state.phase {
            self.become_idle(state);
        }
    }

    /// Makes the next checkpoint due as soon as none is in flight.
    pub fn hasten(&self) {
        let mut state = self.state();
        state.is_hastened = true;
        let waker = state.waker.take();
        drop(state);
        waker.inspect(|waker| waker.wake_by_ref());
    }

    /// The last step that the newest committed checkpoint covers.
    pub fn committed(&self) -> Option<Step> {
        self.state().committed
    }

    /// How many checkpoints this run has committed.
    pub fn commits(&self) -> u64 {
        self.state().commits
    }

    /// For a [`Feed`](crate::sequencer::Feed): has a checkpoint taken after `batch`, which will give back `feed`.
    /// None may be in flight, unless this is the batch that ends the input, which must be marked too.
    pub fn mark(&self, batch: &mut Batch, feed: Vec<u8>) {
        let parts = Parts { input: Some(Digest::unchecked(batch.last)), feed: Some(feed), ..Parts::default() };
        let mut state = self.state();
        if batch.ending == Some(Ending::Finish) {
            state.last = parts;
        } else {
            (state.phase, state.is_hastened, batch.checkpoint) = (Phase::Gathering(Box::new(parts)), false, true);
        }
    }

    /// Reads the state in the newest committed checkpoint.
    pub fn latest(&self) -> Result<Option<Snapshot>, RunError> {
        Ok(self.store().load(drop)?.and_then(|checkpoint| checkpoint.snapshot))
    }

    /// Call with the outcome of the run. It waits for the checkpoint being written, and records a run that finished.
    pub fn conclude(&self, outcome: Result<Report, RunError>) -> Result<Report, RunError> {
        let idle = self.0.written.wait_while(self.state(), |state| matches!(state.phase, Phase::Writing));
        let last = std::mem::take(&mut idle.unwrap_or_else(PoisonError::into_inner).last);
        let report = outcome?;
        self.take_failure()?;
        if last.input.is_some() {
            self.commit(last, Some(report.pending_timers))?;
        }
        Ok(report)
    }

    pub fn every(&self) -> Every {
        self.0.every
    }

    pub(crate) fn resumed(&self) -> Option<&(Digest, OutputMark)> {
        self.0.resumed.as_ref()
    }

    pub(crate) fn take_failure(&self) -> Result<(), RunError> {
        self.state().failure.take().map_or(Ok(()), Err)
    }

    /// If a checkpoint is in flight, `waker` is woken when it no longer is.
    pub fn is_in_flight(&self, waker: &Waker) -> bool {
        let mut state = self.state();
        state.waker = Some(waker.clone());
        !matches!(state.phase, Phase::Idle { .. })
    }

    /// When time alone makes the next checkpoint due. `waker` is woken if that changes.
    pub fn due_at(&self, waker: &Waker) -> Option<Instant> {
        let mut state = self.state();
        state.waker = Some(waker.clone());
        match (&state.phase, self.0.every) {
            (Phase::Idle { since }, _) if state.is_hastened => Some(*since),
            (Phase::Idle { since }, Every::Period(period)) => since.checked_add(period),
            _ => None,
        }
    }

    pub(crate) fn begin(&self, input: Digest) {
        let mut state = self.state();
        state.phase = Phase::Gathering(Box::new(Parts { input: Some(input), ..Parts::default() }));
        state.is_hastened = false;
    }

    pub(crate) fn end_input(&self, input: Digest) {
        self.state().last.input = Some(input);
    }

    /// `sinks` has the mark of each, and `counts` those of the batches written so far.
    pub(crate) fn add_output(&self, counts: Report, mut sinks: Vec<Mark>, is_last: bool) -> io::Result<()> {
        for marker in &self.0.markers {
            sinks.push(marker()?);
        }
        match is_last {
            true => self.state().last.output = Some((counts, sinks)),
            false => self.gather(|parts| parts.output = Some((counts, sinks))),
        }
        Ok(())
    }

    fn gather(&self, add: impl FnOnce(&mut Parts)) {
        let mut state = self.state();
        let Phase::Gathering(parts) = &mut state.phase else { return };
        add(parts);
        if !parts.has_all_state || parts.output.is_none() {
            return;
        }
        let (parts, this) = (std::mem::take(parts), self.clone());
        state.phase = Phase::Writing;
        let write = move || {
            let outcome = this.commit(*parts, None);
            let mut state = this.state();
            state.failure = state.failure.take().or(outcome.err());
            this.become_idle(state);
        };
        if let Err(error) = thread::Builder::new().name("checkpoint".to_owned()).spawn(write) {
            state.failure = Some(RunError::Checkpoint(format!("cannot start a thread for a checkpoint: {error}")));
            self.become_idle(state);
        }
    }

    fn become_idle(&self, mut state: MutexGuard<'_, State>) {
        state.phase = Phase::Idle { since: Instant::now() };
        let waker = state.waker.take();
        drop(state);
        self.0.written.notify_all();
        waker.inspect(|waker| waker.wake_by_ref());
    }

    fn commit(&self, parts: Parts, pending_timers: Option<u64>) -> Result<(), RunError> {
        let Parts { input: Some(input), output: Some((counts, marks)), state, feed, .. } = parts else {
            return Err(RunError::Checkpoint("a checkpoint lacks the position of its input or output".to_owned()));
        };
        for part in &state {
            if Snapshot::verify(part)? != input.step() {
                return Err(RunError::Checkpoint("a slice gave a checkpoint the state of another step".to_owned()));
            }
        }
        marks.iter().filter_map(|mark| mark.file.as_ref()).try_for_each(|(path, file)| sync_output(path, file))?;
        let record = Record {
            purpose: self.0.purpose.clone(),
            input,
            output: OutputMark::new(&counts, marks.into_iter().map(|mark| mark.position)),
            pending_timers,
            part_lengths: state.iter().map(|part| part.len() as u64).collect(),
        };
        self.store().commit(&record, feed.as_deref(), &state)?;
        let mut state = self.state();
        (state.committed, state.commits) = (Some(input.step()), state.commits + 1);
        Ok(())
    }
}
