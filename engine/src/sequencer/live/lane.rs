//! One lane of a live sequencer: its gate and buffer, and how far it lets the others go.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use tappet_events::{Block, InputSpec};

use super::clock::{Clock, GRACE};
use crate::RunError;
use crate::sequencer::buffer::{Buffer, Doubtful, Piece};
use crate::sequencer::gate::Gate;
use crate::sequencer::lane::refuse_late_any;
use crate::sequencer::reader::{BlockReader, Read};
use crate::sequencer::span::UNDATED;

pub struct Lane {
    pub name: String,
    pub inputs: Arc<[usize]>,
    /// For each slot.
    dating: Box<[Dating]>,
    pub is_timed: bool,
    pub patience: i64,
    pub gate: Gate,
    pub buffer: Buffer,
    /// Events and rejects that wait only for other lanes.
    pub ready: VecDeque<Piece>,
    pub ready_events: u64,
    ready_high: i64,
    ready_has_rejects: bool,
    /// The greatest stamp that others may pass with while nothing is ready.
    pub bound: i64,
    /// The wall clock from which its patience counts.
    pub heard: i64,
    pub is_behind: bool,
    pub is_closed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dating {
    Own,
    Arrival,
    /// It does not move the clock: a table must not overtake a backlog.
    Table,
}

impl Lane {
    pub fn new(name: &str, all: &[InputSpec], inputs: &[usize], patience: i64, wall: i64) -> Result<Lane, RunError> {
        let specs: Option<Vec<&InputSpec>> = inputs.iter().map(|&input| all.get(input)).collect();
        let distinct = inputs.iter().collect::<BTreeSet<_>>().len() == inputs.len();
        let specs = specs.filter(|specs| distinct && !specs.is_empty());
        let specs =
            specs.ok_or_else(|| RunError::Setup("a source must feed distinct inputs of the program".to_owned()))?;
        refuse_late_any(&specs)?;
        let dating = |spec: &&InputSpec| match spec.timed {
            true => Dating::Own,
            false if spec.live || !all.iter().any(|other| other.timed || other.live) => Dating::Arrival,
            false => Dating::Table,
        };
        Ok(Lane {
            name: name.to_owned(),
            inputs: inputs.into(),
            dating: specs.iter().map(dating).collect(),
            is_timed: specs.iter().any(|spec| spec.timed),
            patience,
            gate: Gate::new(&specs, true).unaffected_by_flushes(),
            buffer: Buffer::unlimited(&specs),
            ready: VecDeque::new(),
            ready_events: 0,
            ready_high: UNDATED,
            ready_has_rejects: false,
            bound: UNDATED,
            heard: wall,
            is_behind: false,
            is_closed: false,
        })
    }

    pub fn hold(&self) -> i64 {
        self.buffer.hold()
    }

    pub fn held_events(&self) -> u64 {
        self.ready_events + self.buffer.held_events()
    }

    pub fn holds_anything(&self) -> bool {
        self.held_events() > 0 || self.gate.least_suspect().is_some()
    }

    pub fn last_ready(&self) -> i64 {
        if self.ready_events > 0 { self.ready_high } else { UNDATED }
    }

    pub fn first_ready(&self) -> Option<i64> {
        self.ready.iter().filter_map(Piece::stamp).find(|&stamp| stamp != UNDATED)
    }

    /// Says whether any event was accepted.
    pub fn admit(&mut self, mut block: Block, wall: i64, is_file: bool) -> bool {
        assert_eq!(block.rows.len(), self.inputs.len(), "a block has rows for each of its lane's inputs");
        // Less the grace, so that it does not make timed events of the same lane late.
        let stamp = if self.is_timed { wall.saturating_sub(GRACE) } else { wall };
        let mut given_times = Vec::new();
        for (rows, &dating) in block.rows.iter_mut().zip(&self.dating) {
            given_times.push((dating == Dating::Table).then_some(UNDATED));
            if dating != Dating::Own && !rows.is_empty() {
                let stamp = if is_file && dating == Dating::Table { UNDATED } else { stamp };
                let rows = Arc::make_mut(rows);
                rows.words.iter_mut().step_by(rows.width).for_each(|time| *time = stamp as u64);
            }
        }
        let (held, mut reader) = (self.held_events(), BlockReader::new(block));
        self.gate.set_wall(wall);
        while let Some(read) = reader.next(&self.inputs, &given_times) {
            match read {
                Read::Events(arrivals) => self.gate.admit(&arrivals, &mut self.buffer),
                Read::Reject(reject) => self.buffer.reject(reject, None),
            }
        }
        self.collect();
        self.held_events() > held
    }

    /// The clock has run on to `time`, so a doubted event up to there can make nothing late.
    pub fn reach(&mut self, time: i64) {
        self.gate.clear_suspects(time, &mut self.buffer);
    }

    /// Keeps or rejects the doubted events, which no other will follow. `newest` is the greatest stamp of any lane.
    pub fn settle_doubts(&mut self, newest: i64) {
        for Doubtful { span, early, reject } in self.gate.finish(&mut self.buffer) {
            if newest != UNDATED && span.first > newest.saturating_add(early) {
                self.buffer.reject(*reject, None);
            } else {
                self.gate.raise(span.last);
                self.buffer.push(span);
            }
        }
    }

    pub fn close(&mut self, newest: i64) {
        self.settle_doubts(newest);
        (self.is_closed, self.is_behind) = (true, false);
    }

    /// The wall clock at which it lets `stamp` pass, if the silence lasts.
    pub fn gives_way_at(&self, clock: &Clock, stamp: i64) -> Option<i64> {
        let patience = clock.patience(self.patience);
        let by_silence = clock.wall_at(stamp, self.hold().saturating_add(patience)).filter(|_| !self.is_behind);
        let by_silence = by_silence.map(|wall| wall.max(self.heard.saturating_add(patience)));
        by_silence.into_iter().chain(self.is_stamped().then_some(stamp)).min()
    }

    /// Sets its bound. `frontier` is the greatest stamp that waits in any lane, and all up to `forced` must pass.
    pub fn give_way(&mut self, clock: &Clock, frontier: i64, forced: i64) {
        let patience = clock.patience(self.patience);
        let is_silent = !self.is_behind && clock.wall().saturating_sub(self.heard) >= patience;
        let is_table = self.dating.iter().all(|&dating| dating == Dating::Table);
        let through = match () {
            () if self.is_closed || is_table && !self.is_behind => i64::MAX,
            () if is_silent => clock.estimate(self.hold().saturating_add(patience)).min(frontier).max(forced),
            () => forced,
        };
        self.buffer.flush(through);
        self.collect();
        let own = if self.is_stamped() { clock.wall() } else { self.buffer.watermark().saturating_sub(1) };
        self.bound = own.max(through);
    }

    pub fn take_rejects(&mut self) -> VecDeque<Piece> {
        if !std::mem::take(&mut self.ready_has_rejects) {
            return VecDeque::new();
        }
        let (events, rejects) = self.ready.drain(..).partition(|piece| matches!(piece, Piece::Events(_)));
        self.ready = events;
        rejects
    }

    /// Takes over what the buffer has released.
    pub fn collect(&mut self) {
        while let Some(piece) = self.buffer.ready.pop_front() {
            match &piece {
                Piece::Events(span) => {
                    self.ready_high = self.last_ready().max(span.last);
                    self.ready_events += span.len() as u64;
                }
                _ => self.ready_has_rejects = true,
            }
            self.ready.push_back(piece);
        }
    }

    /// Whether its events get their place on arrival, so that none can be on its way.
    fn is_stamped(&self) -> bool {
        !self.is_timed && self.dating.contains(&Dating::Arrival)
    }
}
