//! Holds a source's events until no event that may still come can go before them.

use std::collections::{BTreeMap, VecDeque};

use tappet_events::{Disorder, InputSpec, Reject};

use super::sort::Sorter;
use super::span::{Chunk, Span, UNDATED};
use crate::{Options, RunError};

/// What a source gives to the merge, in its final order.
pub enum Piece {
    Events(Span),
    Reject(Box<Reject>, Option<Lateness>),
    /// The source is idle, and will give nothing older than this.
    Tick(i64),
    Doubtful(Doubtful),
}

#[derive(Clone, Copy)]
pub struct Lateness {
    pub input: usize,
    /// The `late` that would have kept the event.
    pub by: i64,
}

/// An input's last event, which is rejected if its turn comes more than `early` ahead of the clock.
pub struct Doubtful {
    pub span: Span,
    pub early: i64,
    pub reject: Box<Reject>,
}

impl Piece {
    pub fn stamp(&self) -> Option<i64> {
        match self {
            Piece::Events(span) | Piece::Doubtful(Doubtful { span, .. }) => Some(span.first),
            Piece::Tick(stamp) => Some(*stamp),
            Piece::Reject(..) => None,
        }
    }
}

pub struct Buffer {
    /// Only what has been released. Rejects never wait behind an event that is held.
    pub ready: VecDeque<Piece>,
    /// The largest `late` of the source's inputs.
    hold: i64,
    /// The last stamp to be released.
    released: i64,
    high: i64,
    /// What came in order. It goes first on a tie, because it must have arrived first.
    in_order: VecDeque<Span>,
    /// Single events that came out of order, by stamp and arrival.
    stragglers: BTreeMap<(i64, u64), Span>,
    stragglers_so_far: u64,
    /// Events without a time that came before any with one, whose time they will take.
    undated: Vec<Span>,
    /// Whether any input has times, without which `undated` would wait for nothing.
    timed: bool,
    held_events: u64,
    held_events_max: u64,
    /// Takes every event instead, if an input is `late any`.
    sorter: Option<Sorter>,
    /// Goes after everything else.
    doubtful: Vec<Doubtful>,
    /// The input to name when the buffer is full.
    name: String,
}

impl Buffer {
    pub fn new(specs: &[&InputSpec], options: &Options) -> Buffer {
        Buffer::with_limits(specs, options.reorder_events_max, options.sort_memory_bytes)
    }

    /// For a caller that keeps it within limits itself.
    pub fn unlimited(specs: &[&InputSpec]) -> Buffer {
        Buffer::with_limits(specs, u64::MAX, u64::MAX)
    }

    fn with_limits(specs: &[&InputSpec], held_events_max: u64, sort_memory_bytes: u64) -> Buffer {
        let hold = |spec: &InputSpec| match spec.disorder {
            Disorder::Late(late) if spec.timed => late,
            Disorder::Any if spec.timed => i64::MAX,
            _ => 0,
        };
        let slowest = specs.iter().rev().max_by_key(|spec| hold(spec)).expect("a source feeds an input");
        let sorts = specs.iter().any(|spec| spec.timed && spec.disorder == Disorder::Any);
        let types = || specs.iter().map(|spec| spec.event.clone()).collect();
        Buffer {
            ready: VecDeque::new(),
            hold: hold(slowest),
            released: UNDATED,
            high: UNDATED,
            in_order: VecDeque::new(),
            stragglers: BTreeMap::new(),
            stragglers_so_far: 0,
            undated: Vec::new(),
            timed: specs.iter().any(|spec| spec.timed),
            held_events: 0,
            held_events_max,
            sorter: sorts.then(|| Sorter::new(types(), sort_memory_bytes)),
            doubtful: Vec::new(),
            name: slowest.name.clone(),
        }
    }

    pub fn hold(&self) -> i64 {
        self.hold
    }

    pub fn released(&self) -> i64 {
        self.released
    }

    pub fn held_events(&self) -> u64 {
        self.held_events
    }

    /// The stamp that it would release first.
    pub fn first_held(&self) -> Option<i64> {
        let straggler = self.stragglers.first_key_value().map(|(key, _)| key.0);
        self.in_order.front().map(|span| span.first).into_iter().chain(straggler).min()
    }

    /// The stamp, chunk and index of each event that it holds, in the order in which it would release them.
    pub fn held(&self) -> Vec<(i64, &Chunk, usize)> {
        let spans = self.undated.iter().chain(&self.in_order).chain(self.stragglers.values());
        let mut held: Vec<_> =
            spans.flat_map(|span| span.stamps().map(|(stamp, event)| (stamp, &*span.chunk, event))).collect();
        held.sort_by_key(|(stamp, ..)| *stamp);
        held
    }

    /// Takes back what it [`held`](Self::held), and releases what a shorter `late` no longer holds.
    pub fn restore(&mut self, high: i64, held: Vec<Span>) {
        held.into_iter().for_each(|span| self.push(span));
        self.high = high;
        self.release(self.watermark());
    }

    /// Releases all up to `through`, although older events may still come.
    pub fn flush(&mut self, through: i64) {
        self.release_undated();
        self.release(through);
    }

    /// Takes events that are no older than any before them.
    pub fn push(&mut self, span: Span) {
        if let Some(sorter) = &mut self.sorter {
            return sorter.push(&span);
        }
        self.held_events += span.len() as u64;
        if span.last == UNDATED && self.timed {
            return self.undated.push(span);
        }
        self.high = span.last;
        self.in_order.push_back(span);
        self.release(self.watermark());
    }

    /// Takes one event that is older than some held, but not than any released.
    pub fn insert(&mut self, span: Span) {
        if let Some(sorter) = &mut self.sorter {
            return sorter.push(&span);
        }
        self.held_events += 1;
        self.stragglers_so_far += 1;
        self.stragglers.insert((span.first, self.stragglers_so_far), span);
        self.release(self.watermark());
    }

    pub fn reject(&mut self, reject: Reject, lateness: Option<Lateness>) {
        self.ready.push_back(Piece::Reject(Box::new(reject), lateness));
    }

    pub fn tick(&mut self, high: i64) {
        if self.sorter.is_some() {
            return;
        }
        self.high = high;
        let watermark = self.watermark();
        self.release(watermark);
        if watermark > self.released {
            self.released = watermark;
            self.hand_on(Piece::Tick(watermark));
        }
    }

    /// Keeps memory within its limits. Call after each chunk.
    pub fn settle(&mut self) -> Result<(), RunError> {
        if let Some(sorter) = &mut self.sorter {
            return sorter.spill_if_full().map_err(|error| sort_error(&self.name, &error));
        }
        if self.held_events <= self.held_events_max {
            return Ok(());
        }
        let limit = self.held_events_max;
        Err(RunError::Failed(if self.undated.is_empty() {
            format!(
                "input `{}` holds back more than {limit} events to put them in order; shorten its `late`, \
                 use `late any`, which sorts on disk, or raise `--max-reorder`",
                self.name
            )
        } else {
            format!(
                "more than {limit} events without a time come before the first with one; \
                 put them in a file of their own, or raise `--max-reorder`"
            )
        }))
    }

    /// The source has ended. Call [`Buffer::drain`] for what is left.
    pub fn finish(&mut self, doubtful: Vec<Doubtful>) -> Result<(), RunError> {
        self.doubtful = doubtful;
        match &mut self.sorter {
            Some(sorter) => sorter.finish().map_err(|error| sort_error(&self.name, &error)),
            None => Ok(()),
        }
    }

    /// Makes more ready after the end, and says whether there is more still.
    pub fn drain(&mut self) -> Result<bool, RunError> {
        if let Some(sorter) = &mut self.sorter
            && let Some(span) = sorter.next().map_err(|error| sort_error(&self.name, &error))?
        {
            if span.last == UNDATED {
                self.undated.push(span);
            } else {
                self.released = span.last;
                self.hand_on(Piece::Events(span));
            }
            return Ok(true);
        }
        self.release(i64::MAX);
        self.ready.extend(self.undated.drain(..).map(Piece::Events));
        for doubtful in self.doubtful.drain(..) {
            self.released = doubtful.span.last;
            self.ready.push_back(Piece::Doubtful(doubtful));
        }
        Ok(false)
    }

    pub fn watermark(&self) -> i64 {
        self.high.saturating_sub(self.hold)
    }

    fn release(&mut self, through: i64) {
        loop {
            let straggler = self.stragglers.first_entry().filter(|entry| entry.key().0 <= through);
            let limit = straggler.as_ref().map_or(through, |entry| entry.key().0);
            let span = match (self.in_order.front_mut(), straggler) {
                (Some(front), _) if front.last <= limit => self.in_order.pop_front().expect("it has a front"),
                (Some(front), _) if front.first <= limit => front.split_through(limit),
                (_, Some(straggler)) => straggler.remove(),
                (_, None) => return,
            };
            self.held_events -= span.len() as u64;
            self.released = span.last;
            self.hand_on(Piece::Events(span));
        }
    }

    fn hand_on(&mut self, piece: Piece) {
        self.release_undated();
        self.ready.push_back(piece);
    }

    fn release_undated(&mut self) {
        if !self.undated.is_empty() {
            let count: usize = self.undated.iter().map(Span::len).sum();
            self.held_events = self.held_events.saturating_sub(count as u64);
            self.ready.extend(self.undated.drain(..).map(Piece::Events));
        }
    }
}

fn sort_error(input: &str, error: &std::io::Error) -> RunError {
    let folder = std::env::temp_dir();
    RunError::Failed(format!("cannot sort input `{input}` in {}: {error}; TMPDIR sets the folder", folder.display()))
}
