//! Merges the sources into the one sequence, and cuts it into batches.
//!
//! Each source is a `lane`: its blocks are cut up by the `reader`, checked by the `gate` and put in order
//! by the `buffer`. The lanes meet in the `merge`, which feeds the `builder`. Events that come in order
//! pass as whole spans, and their rows are never copied.
//!
//! Unless a source is live, the steps, the rejects and their positions are a function of the sources'
//! records: block boundaries, the batch size and timing decide only where batches end.

mod buffer;
mod builder;
mod feed;
mod gate;
mod lane;
mod live;
mod merge;
mod pace;
mod reader;
mod sort;
mod span;
#[cfg(test)]
mod tests;
mod tracker;

use std::cmp::Ordering;
use std::task::Waker;
use std::time::{Instant, SystemTime};

use tappet_events::time::{SECOND, time_text};
use tappet_events::{Source, Step};
use tappet_language::ir::Input;
use tappet_operators::memory::Shape;

use self::builder::Builder;
pub use self::feed::{BatchHandler, Feed};
use self::lane::Lane;
pub use self::live::{LiveSequencer, PARTITION_PATIENCE};
use self::merge::{Limits, Merge, Stop};
use self::pace::Pace;
use self::tracker::Tracker;
use crate::batch::{Batch, Due, Ending};
use crate::checkpoint::Checkpointer;
use crate::{InputReport, Linger, Options, RunError, Until};

/// `until` takes at most this many ticks, a batch each, so that its timers' output is written as it goes.
const UNTIL_TICKS_MAX: u64 = 256;

pub enum Next {
    Batch(Batch),
    /// Poll again when the waker is woken, or at this time.
    Wait(Option<Instant>),
    /// The batch with an `ending` has been given.
    Done,
}

#[derive(Clone, Copy)]
struct Moment {
    instant: Instant,
    /// Nanoseconds since 1970. Only live sources look at it.
    wall: i64,
}

type Clock = Box<dyn Fn() -> Moment + Send>;

fn system_clock() -> Moment {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    Moment { instant: Instant::now(), wall: since_1970.as_nanos().try_into().unwrap_or(i64::MAX - 1) }
}

/// The time to which the clock runs on after `last`, and the length of its ticks.
fn plan_until(until: Option<Until>, Step { now, entry }: Step) -> (i64, u64) {
    let end = match until {
        Some(Until::Time(time)) => time,
        Some(Until::After(span)) if entry > 0 => now.saturating_add(span),
        _ => now,
    };
    let end = end.min(i64::MAX - 1);
    (end, if entry == 0 { u64::MAX } else { end.abs_diff(now).div_ceil(UNTIL_TICKS_MAX).max(SECOND as u64) })
}

/// It is `Send`, and never blocks: the workers take turns to poll it.
pub struct Sequencer {
    merge: Merge,
    builder: Builder,
    clock: Clock,
    batch_size: usize,
    linger: Linger,
    /// When the batch before was given.
    last_cut: Option<Instant>,
    pace: Option<Pace>,
    /// When the open batch began to wait for more.
    opened: Option<Instant>,
    until: Option<Until>,
    resume_after: Option<Step>,
    suspend_after: u64,
    tracker: Option<Tracker>,
    phase: Phase,
}

enum Phase {
    Reading,
    /// The input has ended, and the clock runs on to `end`.
    RunningOn {
        end: i64,
        stride: u64,
    },
    /// Reported once what came before it has been given.
    Failed(RunError),
    Done,
}

impl Sequencer {
    /// Everything up to and including `resume_after` is read and skipped.
    pub fn new(
        inputs: &[Input],
        sources: Vec<Box<dyn Source>>,
        options: &Options,
        resume_after: Option<Step>,
    ) -> Result<Sequencer, RunError> {
        let is_replay = sources.iter().any(|source| source.is_recording());
        if is_replay && sources.len() > 1 {
            return Err(RunError::Setup("a recording holds the whole input, so it must be the only source".to_owned()));
        }
        let lanes = sources.into_iter().map(|source| Lane::new(inputs, source, options));
        let merge = Merge::new(lanes.collect::<Result<_, _>>()?);
        Ok(Sequencer {
            merge,
            builder: if is_replay { Builder::new(inputs).with_own_times() } else { Builder::new(inputs) },
            clock: Box::new(system_clock),
            batch_size: options.batch.get(),
            linger: options.linger,
            last_cut: None,
            pace: options.rate.map(|rate| Pace::new(rate, options.peak)),
            opened: None,
            until: options.until,
            resume_after,
            suspend_after: options.suspend_after.unwrap_or(u64::MAX),
            tracker: None,
            phase: Phase::Reading,
        })
    }

    /// Has it mark the batches after which checkpoints are taken. Its reports then count what it skips too.
    #[must_use]
    pub fn checkpointed(mut self, checkpointer: Option<Checkpointer>) -> Sequencer {
        let Some(checkpointer) = checkpointer else { return self };
        let shapes = self.builder.event_types().map(Shape::of).collect();
        self.tracker = Some(Tracker::new(checkpointer, shapes));
        self
    }

    pub fn poll(&mut self, waker: &Waker) -> Result<Next, RunError> {
        match std::mem::replace(&mut self.phase, Phase::Done) {
            Phase::Failed(error) => return Err(error),
            Phase::Done => return Ok(Next::Done),
            phase => self.phase = phase,
        }
        if let Some(wait) = self.skip(waker)? {
            return Ok(wait);
        }
        let checkpoint_entry = self.tracker.as_ref().map_or(u64::MAX, Tracker::entry_limit);
        let entry = self.suspend_after.min(checkpoint_entry);
        loop {
            let now = (self.clock)().instant;
            let events = self.pace.as_ref().map_or(usize::MAX, |pace| pace.allowance(now));
            let stop = self.advance(&Limits { size: self.batch_size, events, entry }, waker);
            if !self.builder.is_empty() {
                self.opened.get_or_insert(now);
            }
            let has_events = self.builder.events() > 0;
            // Reading may have taken long, and the schedule starts from the first event.
            let began = has_events && self.pace.as_mut().is_some_and(|pace| pace.begin((self.clock)().instant));
            return Ok(match stop {
                Ok(Stop::Limit) if self.builder.last().entry >= self.suspend_after => {
                    self.cut(Some(Ending::Suspend), waker)
                }
                Ok(Stop::Limit)
                    if self.builder.last().entry >= checkpoint_entry
                        && self.tracker.as_ref().is_some_and(|tracker| tracker.checkpointer.is_in_flight(waker)) =>
                {
                    Next::Wait(None)
                }
                Ok(Stop::Limit) => self.cut(None, waker),
                Ok(Stop::Paced) if began => continue,
                Ok(Stop::Paced) => self.wait_for_pace(now, waker),
                Ok(Stop::Pending(wake_at)) => self.wait(now, wake_at, waker),
                Ok(Stop::Ended) if self.merge.is_cut_short() && self.until.is_none() => {
                    self.cut(Some(Ending::Suspend), waker)
                }
                Ok(Stop::Ended) => {
                    self.builder.end();
                    self.cut(Some(Ending::Finish), waker)
                }
                Err(error) if self.builder.is_empty() => return Err(error),
                Err(error) => {
                    self.phase = Phase::Failed(error);
                    self.cut(None, waker)
                }
            });
        }
    }

    /// For each input, what the batches given so far held.
    pub fn reports(&self) -> Vec<InputReport> {
        self.builder.reports.clone()
    }

    /// Adds to the open batch: the sources' entries, and then one at a time the ticks of `until`.
    fn advance(&mut self, limits: &Limits, waker: &Waker) -> Result<Stop, RunError> {
        if let Phase::Reading = self.phase {
            match self.merge.advance(&mut self.builder, limits, waker, &self.clock)? {
                Stop::Ended => {
                    let (end, stride) = plan_until(self.until, self.builder.last());
                    self.phase = Phase::RunningOn { end, stride };
                }
                stop => return Ok(stop),
            }
        }
        let last = self.builder.last();
        match self.phase {
            _ if last.entry >= limits.entry => Ok(Stop::Limit),
            Phase::RunningOn { end, stride } if last.now < end => {
                self.builder.tick(last.now.saturating_add_unsigned(stride).min(end));
                Ok(Stop::Limit)
            }
            _ => Ok(Stop::Ended),
        }
    }

    /// Replays what a snapshot covers, and drops it. Gives a wait if it has not got there yet.
    fn skip(&mut self, waker: &Waker) -> Result<Option<Next>, RunError> {
        let Some(target) = self.resume_after else { return Ok(None) };
        if self.merge.is_live() {
            return Err(RunError::Setup(
                "a run with a live input can resume only from a checkpoint and its journal".to_owned(),
            ));
        }
        loop {
            // A checkpoint may cover rejects that come after its last entry.
            let rejects = self.tracker.as_ref().map_or(0, |it| it.marked.rejects.saturating_sub(it.digest.rejects));
            let (size, entry) = match self.builder.last().entry.cmp(&target.entry) {
                Ordering::Less => (self.batch_size, target.entry),
                Ordering::Equal if rejects > 0 => (self.batch_size.min(rejects as usize), u64::MAX),
                _ => break,
            };
            let stop = self.advance(&Limits { size, events: usize::MAX, entry }, waker)?;
            let batch = self.builder.cut(None, Due { first: (self.clock)().instant, gap_ns: 0.0 });
            match &mut self.tracker {
                Some(tracker) => tracker.digest(&batch),
                None => self.builder.reports.fill(InputReport::default()),
            }
            match stop {
                Stop::Pending(wake_at) => return Ok(Some(Next::Wait(wake_at))),
                Stop::Ended => break,
                Stop::Limit | Stop::Paced => {}
            }
        }
        self.tracker.as_ref().map_or(Ok(()), |tracker| tracker.digest.expect(&tracker.marked))?;
        if self.builder.last() != target {
            let (entry, time) = (target.entry, time_text(target.now));
            return Err(RunError::Snapshot(format!("it was taken at entry {entry}, at {time}, of a different input")));
        }
        self.resume_after = None;
        Ok(None)
    }

    /// When the open batch's first entry was due.
    fn first_due(&self) -> Option<Instant> {
        self.pace.as_ref().filter(|_| self.builder.events() > 0).and_then(|pace| pace.due(0)).or(self.opened)
    }

    /// When the open batch must go, full or not.
    fn deadline(&self) -> Option<Instant> {
        let first = self.first_due()?;
        match (self.linger, self.last_cut) {
            (Linger::Fixed(wait), _) => first.checked_add(wait),
            (Linger::Spaced(gap), Some(last_cut)) => last_cut.checked_add(gap),
            (Linger::Spaced(_), None) => Some(first),
        }
    }

    fn wait(&mut self, now: Instant, wake_at: Option<Instant>, waker: &Waker) -> Next {
        let checkpoint = self.tracker.as_ref().and_then(|tracker| tracker.due_at(waker));
        match self.deadline().into_iter().chain(checkpoint).min() {
            Some(deadline) if deadline <= now => self.cut(None, waker),
            deadline => Next::Wait(deadline.into_iter().chain(wake_at).min()),
        }
    }

    fn wait_for_pace(&mut self, now: Instant, waker: &Waker) -> Next {
        let pace = self.pace.as_ref().expect("only a rate holds events back");
        let (next, full) = (pace.due(self.builder.events()), pace.due(self.batch_size - 1));
        match self.deadline() {
            // No other event will be due in time, so lingering would gain nothing.
            Some(deadline) if next > Some(deadline) => self.cut(None, waker),
            Some(_) => self.wait(now, full, waker),
            None => Next::Wait(next),
        }
    }

    fn cut(&mut self, ending: Option<Ending>, waker: &Waker) -> Next {
        let now = (self.clock)().instant;
        let first = self.first_due().unwrap_or(now);
        self.last_cut = Some(now);
        let due = Due { first, gap_ns: self.pace.as_ref().map_or(0.0, Pace::gap_ns) };
        if let Some(pace) = &mut self.pace {
            pace.note_sent(self.builder.events());
        }
        if ending.is_some() {
            self.phase = Phase::Done;
        }
        self.opened = None;
        let mut batch = self.builder.cut(ending, due);
        batch.checkpoint = self.tracker.as_mut().is_some_and(|tracker| tracker.note(&batch, waker));
        Next::Batch(batch)
    }
}
