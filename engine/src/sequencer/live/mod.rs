//! The sequencer of live streams. It reads nothing and has no clock: the caller pushes what happened, and the
//! sequence is a function of those calls alone. When batches are taken decides only where they end.
//!
//! A *lane* is whatever keeps an order of its own: a stream, a partition or a connection. The rules are these:
//!
//! - Timing never gets an event rejected. It is late only against newer events of its own lane, as in a file. If the
//!   clock has passed it for another reason, it is *overtaken*: it runs at once and keeps its `time`.
//! - Lanes merge by time. One that is *behind* holds back all that is newer than it, and a silent one only for its
//!   patience and its `late`.
//! - When all are silent and none is behind, the clock runs on from the newest event, not from the wall clock.
//! - Time in which the caller was not watching does not count as silence.
//!
//! Every `wall` is in nanoseconds since 1970, and all come from one clock.

mod clock;
mod lane;
mod merge;
mod saved;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use tappet_events::{Block, InputSpec, Step};
use tappet_language::ir::Input;

use self::clock::{Clock, GRACE};
use self::lane::Lane;
use super::builder::Builder;
use super::span::UNDATED;
use crate::batch::{Batch, Due, Ending};
use crate::{InputReport, Options, RunError};

/// The patience for a partition, whose events may be on their way while those of another have come.
pub const PARTITION_PATIENCE: Duration = Duration::from_millis(200);

pub struct LiveSequencer {
    inputs: Vec<InputSpec>,
    /// In the order in which they were opened, which breaks ties.
    lanes: Vec<Lane>,
    clock: Clock,
    builder: Builder,
    full: VecDeque<Batch>,
    batch_size: usize,
    held_events_max: u64,
    overtaken: u64,
}

impl LiveSequencer {
    /// Of the options it uses `batch`, and `reorder_events_max`, past which it lets go of all that it holds.
    pub fn new(inputs: &[Input], options: &Options) -> LiveSequencer {
        LiveSequencer {
            inputs: inputs.iter().map(|input| input.spec.clone()).collect(),
            lanes: Vec::new(),
            clock: Clock::START,
            builder: Builder::new(inputs).with_own_times(),
            full: VecDeque::new(),
            batch_size: options.batch.get(),
            held_events_max: options.reorder_events_max,
            overtaken: 0,
        }
    }

    /// Adds a lane whose blocks have rows for `inputs`, in that order. It starts caught up. Opening a lane that is
    /// open already with the same inputs does nothing. It fails for an input that is `late any`.
    ///
    /// Only open lanes are waited for, so open all that are known before pushing to any. `patience` is how long the
    /// others wait for it: zero if arrival order is the true order, as for posts, or else [`PARTITION_PATIENCE`].
    pub fn open(&mut self, lane: &str, inputs: &[usize], patience: Duration) -> Result<(), RunError> {
        match self.find(lane) {
            Some(index) if *self.lanes[index].inputs == *inputs => return Ok(()),
            Some(_) => self.close(lane),
            None => {}
        }
        let patience = patience.as_nanos().try_into().unwrap_or(i64::MAX);
        self.lanes.push(Lane::new(lane, &self.inputs, inputs, patience, self.clock.wall())?);
        Ok(())
    }

    pub fn is_open(&self, lane: &str) -> bool {
        self.find(lane).is_some()
    }

    /// The names of the open lanes.
    pub fn lanes(&self) -> impl Iterator<Item = &str> {
        self.lanes.iter().filter(|lane| !lane.is_closed).map(|lane| lane.name.as_str())
    }

    /// Nothing more comes on this lane. What it holds still takes its place.
    pub fn close(&mut self, lane: &str) {
        self.set_behind(lane, false);
        let Some(index) = self.find(lane) else { return };
        self.lanes[index].close(self.clock.newest());
        self.merge(UNDATED);
    }

    /// The next records of a lane, which must be open. Inputs without a time get `wall`.
    pub fn push(&mut self, lane: &str, block: Block, wall: i64) {
        self.admit(lane, block, wall, false);
    }

    /// The same for a file, whose tables get the clock as their time, as they do when nothing is live.
    pub fn push_from_file(&mut self, lane: &str, block: Block, wall: i64) {
        self.admit(lane, block, wall, true);
    }

    fn admit(&mut self, lane: &str, block: Block, wall: i64, is_file: bool) {
        let index = self.find(lane).expect("a lane is opened before it is pushed to");
        self.observe(wall);
        if self.lanes[index].admit(block, self.clock.wall(), is_file) {
            self.end_silence(index);
        }
        self.merge(UNDATED);
        if self.held_events() > self.held_events_max {
            self.merge(i64::MAX);
        }
    }

    /// A lane is behind while it has a backlog or its broker is out of reach. Unknown lanes are ignored.
    pub fn set_behind(&mut self, lane: &str, is_behind: bool) {
        let Some(index) = self.find(lane).filter(|&index| self.lanes[index].is_behind != is_behind) else { return };
        self.clock.restart_silence(self.grace(), self.clock.wall());
        (self.lanes[index].is_behind, self.lanes[index].heard) = (is_behind, self.clock.wall());
        self.merge(UNDATED);
    }

    /// Time has passed, and all that arrived before `wall` has been pushed.
    pub fn tick(&mut self, wall: i64) {
        self.observe(wall);
        if self.clock.newest() == UNDATED && self.grace() == Some(0) {
            self.clock.hear(wall);
        }
        if self.tables_go_alone_at().is_some_and(|due| due <= self.clock.wall()) {
            self.merge(i64::MAX);
        }
        let Some(reached) = self.clock.run_on(self.grace()) else { return self.merge(UNDATED) };
        self.lanes.iter_mut().for_each(|lane| lane.reach(reached));
        let now = reached.saturating_sub(self.hold());
        self.merge(now);
        let had_started = self.builder.last().now != UNDATED;
        self.builder.tick(now);
        if !had_started {
            self.merge(now);
        }
    }

    /// The wall clock at which a tick would first let a held event pass, or bring the clock to `deadline`, if nothing
    /// is pushed until then. Earlier ticks can be left out.
    pub fn next_tick(&self, deadline: Option<i64>) -> Option<i64> {
        let (clock, grace) = (&self.clock, self.grace());
        let first_ready = self.first_ready();
        let given_way = first_ready.and_then(|stamp| {
            let mut blocking = self.lanes.iter().filter(|lane| lane.ready.is_empty() && lane.bound < stamp);
            blocking.try_fold(clock.wall(), |wall, lane| Some(lane.gives_way_at(clock, stamp)?.max(wall)))
        });
        let held = self.lanes.iter().filter_map(|lane| lane.buffer.first_held()).chain(first_ready).chain(deadline);
        let doubted = self.lanes.iter().filter_map(|lane| Some(lane.gate.least_suspect()?.0));
        let reached = held.map(|stamp| stamp.saturating_add(self.hold())).chain(doubted).min();
        let starts = (clock.newest() == UNDATED && grace == Some(0) && deadline.is_some()).then(|| clock.wall());
        reached
            .and_then(|time| clock.runs_on_to(time, grace))
            .into_iter()
            .chain(given_way)
            .chain(starts)
            .chain(self.tables_go_alone_at())
            .min()
    }

    /// The caller was not watching until `wall`, as after a restart, so the time since the last call was no silence.
    pub fn interrupt(&mut self, wall: i64) {
        self.clock.restart_silence(self.grace(), wall);
        self.lanes.iter_mut().for_each(|lane| lane.heard = wall);
    }

    /// Closes every lane, runs the clock on to `until` if that is given, and ends the input.
    pub fn finish(&mut self, until: Option<crate::Until>) {
        let newest = self.clock.newest();
        self.lanes.iter_mut().filter(|lane| !lane.is_closed).for_each(|lane| lane.close(newest));
        self.merge(i64::MAX);
        let (end, stride) = super::plan_until(until, self.builder.last());
        while self.builder.last().now < end {
            self.builder.tick(self.builder.last().now.saturating_add_unsigned(stride).min(end));
            self.cut(None);
        }
        self.builder.end();
        self.cut(Some(Ending::Finish));
    }

    /// The next part of the sequence, if there is any. Call it until it gives none.
    pub fn next_batch(&mut self) -> Option<Batch> {
        if self.full.is_empty() && !self.builder.is_empty() {
            self.cut(None);
        }
        self.full.pop_front()
    }

    /// Call before [`save`](Self::save) when the program is to be replaced by one with these inputs. If it holds events
    /// of an input that goes or changes its fields, it lets go of all, and the old program must run those batches.
    pub fn hand_over(&mut self, next: &[Input]) {
        let inputs = &self.inputs;
        let is_lost = |lane: &Lane| lane.inputs.iter().any(|&input| saved::successor(&inputs[input], next).is_none());
        let mut lost = self.lanes.iter_mut().filter(|lane| is_lost(lane) && lane.holds_anything()).peekable();
        if lost.peek().is_some() {
            lost.for_each(|lane| lane.settle_doubts(self.clock.newest()));
            self.merge(i64::MAX);
        }
    }

    /// All of its state, with a version and a checksum. Every batch must have been taken.
    pub fn save(&self) -> Vec<u8> {
        assert!(self.full.is_empty() && self.builder.is_empty(), "batches are taken before the sequencer is saved");
        saved::save(self)
    }

    /// Goes on from [`save`](Self::save), for the same program or, after [`hand_over`](Self::hand_over), for another.
    /// Inputs are matched by name, and a lane that has lost one is dropped, so open every lane again.
    pub fn restore(inputs: &[Input], options: &Options, bytes: &[u8]) -> Result<LiveSequencer, RunError> {
        saved::restore(inputs, options, bytes)
    }

    /// The latest `wall` that it was given.
    pub fn wall(&self) -> i64 {
        self.clock.wall()
    }

    /// A batch that holds nothing, for a checkpoint to follow when there is no other.
    pub fn empty_batch(&self) -> Batch {
        let due = Due { first: Instant::now(), gap_ns: 0.0 };
        Batch { runs: Vec::new(), rejects: Vec::new(), last: self.last(), ending: None, checkpoint: false, due }
    }

    /// The last step that it has made.
    pub fn last(&self) -> Step {
        self.builder.last()
    }

    /// The events that wait for their turn.
    pub fn held_events(&self) -> u64 {
        self.lanes.iter().map(Lane::held_events).sum()
    }

    /// The events of this lane that wait only for other lanes. A reader can pause the lane when they are many.
    pub fn waiting_events(&self, lane: &str) -> u64 {
        self.find(lane).map_or(0, |index| self.lanes[index].ready_events)
    }

    /// The events that ran after the clock had passed them.
    pub fn overtaken_events(&self) -> u64 {
        self.overtaken
    }

    /// For each input, what the batches so far held.
    pub fn reports(&self) -> Vec<InputReport> {
        self.builder.reports.clone()
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.lanes.iter().position(|lane| !lane.is_closed && lane.name == name)
    }

    /// How long the silence must be for the clock to run on. None while a lane is behind.
    fn grace(&self) -> Option<i64> {
        let is_timed = self.inputs.iter().any(|input| input.timed);
        (!self.lanes.iter().any(|lane| lane.is_behind)).then(|| if is_timed { self.clock.grace() } else { 0 })
    }

    /// The least stamp that waits, leaving out tables.
    fn first_ready(&self) -> Option<i64> {
        self.lanes.iter().filter_map(Lane::first_ready).min()
    }

    /// A table that comes before any event with a time waits for one, so that it runs at that time, but not for long.
    fn tables_go_alone_at(&self) -> Option<i64> {
        let is_alone = self.clock.newest() == UNDATED && !self.lanes.iter().any(|lane| lane.is_behind);
        let waiting = self.lanes.iter().filter(|lane| is_alone && lane.ready_events > 0);
        waiting.map(|lane| lane.heard.saturating_add(GRACE)).max()
    }

    /// How far the clock stays behind, so that what `late` allows can still take its place.
    fn hold(&self) -> i64 {
        self.lanes.iter().filter(|lane| !lane.is_closed).map(Lane::hold).max().unwrap_or(0)
    }

    fn observe(&mut self, wall: i64) {
        if !self.clock.advance(wall) {
            self.interrupt(wall);
        }
    }

    /// Only accepted events with a time end a silence, so rejects and tables cannot keep timeouts from firing.
    fn end_silence(&mut self, index: usize) {
        let high = self.lanes[index].gate.high();
        if high == UNDATED {
            self.lanes[index].heard = self.clock.wall();
            return;
        }
        let (silence, wall) = (self.clock.silence(), self.clock.wall());
        self.clock.hear(high);
        for (other, lane) in self.lanes.iter_mut().enumerate() {
            // What ends a silence in one lane often comes to the others too.
            if other == index || silence >= self.clock.patience(lane.patience) {
                lane.heard = wall;
            }
        }
    }
}
