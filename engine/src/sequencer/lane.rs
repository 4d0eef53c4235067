//! One source on its way to the merge: read, checked, put in order, and kept moving when it is idle.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use tappet_events::{Disorder, InputSpec, Source};
use tappet_language::ir::Input;

use super::buffer::{Buffer, Piece};
use super::gate::Gate;
use super::reader::{BlockReader, Read};
use super::span::UNDATED;
use super::{Clock, Moment};
use crate::{Options, RunError};

/// How long a live source is silent before its clock moves, and so how far behind that clock stays.
pub const IDLE_GRACE: Duration = Duration::from_secs(1);
pub const TICK_PERIOD: Duration = Duration::from_millis(100);

pub struct Lane {
    /// Dropped when it ends, which closes its file.
    source: Option<Box<dyn Source>>,
    inputs: Arc<[usize]>,
    reader: Option<BlockReader>,
    gate: Gate,
    buffer: Buffer,
    drained: bool,
    dating: Vec<Dating>,
    /// For each slot without times, the time that its events get just now.
    given_times: Vec<Option<i64>>,
    live: Option<Live>,
    pub is_cut_short: bool,
}

/// Where the events of one slot get their time.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Dating {
    Own,
    Arrival,
    /// From the clock, which they do not move.
    Sequence,
}

struct Live {
    /// Zero if every event is stamped on arrival, because none can then be on its way.
    grace: Duration,
    idle: Option<Idle>,
}

struct Idle {
    since: Instant,
    /// The source's clock when it fell silent.
    clock: i64,
    next_tick: Instant,
}

pub enum Filled {
    Ready,
    /// Fill again when woken, or at this time.
    Pending(Option<Instant>),
    Ended,
}

impl Lane {
    pub fn new(all: &[Input], source: Box<dyn Source>, options: &Options) -> Result<Lane, RunError> {
        let inputs: Arc<[usize]> = source.inputs().into();
        let specs: Option<Vec<&InputSpec>> = inputs.iter().map(|&input| Some(&all.get(input)?.spec)).collect();
        let distinct = inputs.iter().collect::<BTreeSet<_>>().len() == inputs.len();
        let specs = specs.filter(|specs| distinct && !specs.is_empty());
        let specs =
            specs.ok_or_else(|| RunError::Setup("a source must feed distinct inputs of the program".to_owned()))?;
        let as_recorded = |spec: &&InputSpec| InputSpec {
            disorder: Disorder::AsArrived,
            early: None,
            live: false,
            ..InputSpec::clone(spec)
        };
        let recorded: Option<Vec<_>> = source.is_recording().then(|| specs.iter().map(as_recorded).collect());
        let specs = recorded.as_ref().map_or(specs, |specs| specs.iter().collect());
        let live = source.is_live() || specs.iter().any(|spec| spec.live);
        if live {
            refuse_late_any(&specs)?;
        }
        let timed = specs.iter().any(|spec| spec.timed);
        let dating = specs.iter().map(|spec| match spec.timed {
            true => Dating::Own,
            false if spec.live || live && !timed => Dating::Arrival,
            false => Dating::Sequence,
        });
        Ok(Lane {
            source: Some(source),
            inputs,
            reader: None,
            gate: Gate::new(&specs, live),
            buffer: Buffer::new(&specs, options),
            drained: false,
            is_cut_short: false,
            dating: dating.collect(),
            given_times: specs.iter().map(|spec| (!spec.timed).then_some(UNDATED)).collect(),
            live: live.then_some(Live { grace: if timed { IDLE_GRACE } else { Duration::ZERO }, idle: None }),
        })
    }

    pub fn is_live(&self) -> bool {
        self.live.is_some()
    }

    pub fn released(&self) -> i64 {
        self.buffer.released()
    }

    #[inline]
    pub fn ready(&mut self) -> &mut VecDeque<Piece> {
        &mut self.buffer.ready
    }

    /// Reads until something is ready. `frontier` is the greatest stamp that any source has released.
    pub fn fill(&mut self, waker: &Waker, clock: &Clock, frontier: i64) -> Result<Filled, RunError> {
        while self.buffer.ready.is_empty() {
            if let Some(reader) = self.reader.take() {
                self.read(reader)?;
            } else if let Some(source) = &mut self.source {
                if let Some(time) = source.take_tick() {
                    self.gate.tick(time, &mut self.buffer);
                    continue;
                }
                match source.poll(waker).map_err(|error| RunError::Source(error.0))? {
                    Poll::Ready(Some(block)) => self.receive(BlockReader::new(block), clock),
                    Poll::Ready(None) => {
                        self.is_cut_short = source.is_cut_short();
                        self.source = None;
                        let doubtful = self.gate.finish(&mut self.buffer);
                        self.buffer.finish(doubtful)?;
                    }
                    Poll::Pending => {
                        let next_tick = self.tick(clock, frontier);
                        if self.buffer.ready.is_empty() {
                            return Ok(Filled::Pending(next_tick));
                        }
                    }
                }
            } else if self.drained {
                return Ok(Filled::Ended);
            } else {
                self.drained = !self.buffer.drain()?;
            }
        }
        Ok(Filled::Ready)
    }

    /// Begins a block. In a live source, its events end a silence and get their stamps.
    fn receive(&mut self, reader: BlockReader, clock: &Clock) {
        if let Some(live) = self.live.as_mut().filter(|_| reader.has_events()) {
            let wall = clock().wall;
            live.idle = None;
            self.gate.set_wall(wall);
            // Less the grace, so that it does not make timed events of the same source late.
            let stamp = wall.saturating_sub(nanoseconds(live.grace));
            let stamped = self.given_times.iter_mut().zip(&self.dating).filter(|(_, how)| **how == Dating::Arrival);
            stamped.for_each(|(time, _)| *time = Some(stamp));
        }
        self.reader = Some(reader);
    }

    /// Takes one chunk or reject from `reader`, and keeps the reader if it had one.
    fn read(&mut self, mut reader: BlockReader) -> Result<(), RunError> {
        match reader.next(&self.inputs, &self.given_times) {
            Some(Read::Events(arrivals)) => self.gate.admit(&arrivals, &mut self.buffer),
            Some(Read::Reject(reject)) => self.buffer.reject(reject, None),
            None => return Ok(()),
        }
        self.reader = Some(reader);
        self.buffer.settle()
    }

    /// Moves the clock of a live source that has nothing to give. Says when to do so again.
    ///
    /// The clock runs on from the source's own last event, not from the wall clock, so a sender whose
    /// clock is slow or whose log is old does not find all its events late.
    fn tick(&mut self, clock: &Clock, frontier: i64) -> Option<Instant> {
        let Live { grace, idle, .. } = self.live.as_mut()?;
        let Moment { instant, wall } = clock();
        let idle = idle.get_or_insert(Idle { since: instant, clock: self.gate.high(), next_tick: instant + *grace });
        let Some(silence) = instant.checked_duration_since(idle.since + *grace) else { return Some(idle.next_tick) };
        // It lets other sources pass, as far as the wall clock says that it can have nothing on its way.
        let horizon = wall - nanoseconds(*grace);
        let give_way =
            if frontier > self.buffer.released() { frontier.saturating_add(self.buffer.hold()) } else { UNDATED };
        let mut target = if give_way <= horizon { give_way } else { UNDATED };
        if instant >= idle.next_tick {
            idle.next_tick = instant + TICK_PERIOD;
            let own = match idle.clock {
                _ if grace.is_zero() => wall,
                UNDATED => UNDATED,
                clock => clock.saturating_add(nanoseconds(silence)).min(i64::MAX - 1),
            };
            target = own.max(give_way.min(horizon));
        }
        let next_tick = idle.next_tick;
        if target != UNDATED {
            self.gate.tick(target, &mut self.buffer);
        }
        Some(next_tick)
    }
}

pub fn refuse_late_any(specs: &[&InputSpec]) -> Result<(), RunError> {
    match specs.iter().find(|spec| spec.timed && spec.disorder == Disorder::Any) {
        Some(InputSpec { name, .. }) => Err(RunError::Setup(format!(
            "input `{name}` is `late any`, which waits for its end, so it cannot be live; give a bound, as in `late 1m`"
        ))),
        None => Ok(()),
    }
}

fn nanoseconds(duration: Duration) -> i64 {
    duration.as_nanos().try_into().unwrap_or(i64::MAX)
}
