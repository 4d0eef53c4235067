//! Merges the sources by stamp. Ties go to the input declared first, then to the source given first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem;
use std::task::Waker;
use std::time::Instant;

use super::Clock;
use super::buffer::{Doubtful, Piece};
use super::builder::Builder;
use super::lane::{Filled, Lane};
use super::span::UNDATED;
use crate::RunError;

/// A stamp, an input and a lane. A tick has no input, and goes after the events of its stamp.
type Head = (i64, usize, usize);

pub struct Merge {
    lanes: Vec<Lane>,
    heads: BinaryHeap<Reverse<Head>>,
    /// The lanes that have neither a head nor an end, last to be filled first. Nothing moves until
    /// there are none, which is what keeps timing out of the order.
    headless: Vec<usize>,
    live: bool,
}

/// How far [`Merge::advance`] may take the batch.
pub struct Limits {
    /// Of the batch's events and rejects together.
    pub size: usize,
    /// Of the batch's events.
    pub events: usize,
    /// The last entry of the sequence to make.
    pub entry: u64,
}

pub enum Stop {
    /// The limit on size or entry is reached.
    Limit,
    /// An event is ready, but the limit on events is reached.
    Paced,
    Pending(Option<Instant>),
    Ended,
}

impl Merge {
    pub fn new(lanes: Vec<Lane>) -> Merge {
        let (headless, live) = ((0..lanes.len()).rev().collect(), lanes.iter().any(Lane::is_live));
        Merge { lanes, heads: BinaryHeap::new(), headless, live }
    }

    pub fn is_live(&self) -> bool {
        self.live
    }

    pub fn is_cut_short(&self) -> bool {
        self.lanes.iter().any(|lane| lane.is_cut_short)
    }

    pub fn advance(
        &mut self,
        batch: &mut Builder,
        limits: &Limits,
        waker: &Waker,
        clock: &Clock,
    ) -> Result<Stop, RunError> {
        while batch.last().entry < limits.entry {
            if let Some(stop) = self.find_heads(batch, limits.size, waker, clock)? {
                return Ok(stop);
            }
            let Some(&Reverse((stamp, _, lane))) = self.heads.peek() else { return Ok(Stop::Ended) };
            let entries = usize::try_from(limits.entry - batch.last().entry).unwrap_or(usize::MAX);
            let room = entries.min(limits.size - batch.size()).min(limits.events.saturating_sub(batch.events()));
            if room == 0 && !matches!(self.lanes[lane].ready()[0], Piece::Tick(_)) {
                return Ok(Stop::Paced);
            }
            let clock = if stamp == UNDATED && batch.last().now == UNDATED { self.first_time() } else { UNDATED };
            self.heads.pop();
            let lane = self.take(lane, room, clock, batch);
            self.headless.push(lane);
        }
        Ok(Stop::Limit)
    }

    /// Gives every lane a head, passing on the rejects before it, or says why it could not.
    fn find_heads(
        &mut self,
        batch: &mut Builder,
        size: usize,
        waker: &Waker,
        clock: &Clock,
    ) -> Result<Option<Stop>, RunError> {
        let (mut position, mut wake_at) = (self.headless.len(), None);
        while position > 0 && batch.size() < size {
            let index = self.headless[position - 1];
            let frontier = if self.live { self.lanes.iter().map(Lane::released).max() } else { None };
            let lane = &mut self.lanes[index];
            match lane.fill(waker, clock, frontier.unwrap_or(UNDATED))? {
                Filled::Pending(at) if self.live => {
                    // Every live lane is polled, so that their graces run side by side.
                    wake_at = wake_at.into_iter().chain(at).min();
                    position -= 1;
                    continue;
                }
                Filled::Pending(at) => return Ok(Some(Stop::Pending(at))),
                Filled::Ended => {}
                Filled::Ready => match &lane.ready()[0] {
                    Piece::Events(span) | Piece::Doubtful(Doubtful { span, .. }) => {
                        self.heads.push(Reverse((span.first, span.chunk.input(span.events.start), index)));
                    }
                    Piece::Tick(stamp) => self.heads.push(Reverse((*stamp, usize::MAX, index))),
                    Piece::Reject(..) => {
                        if let Some(Piece::Reject(reject, lateness)) = lane.ready().pop_front() {
                            batch.reject(*reject, lateness);
                        }
                        continue;
                    }
                },
            }
            position -= 1;
            self.headless.remove(position);
        }
        Ok(if batch.size() >= size {
            Some(Stop::Limit)
        } else {
            (!self.headless.is_empty()).then_some(Stop::Pending(wake_at))
        })
    }

    /// The time of the first event that has one, which those before it share. 1970 if there is none.
    fn first_time(&mut self) -> i64 {
        let dated = |lane: &mut Lane| lane.ready().iter().filter_map(Piece::stamp).find(|&stamp| stamp != UNDATED);
        self.lanes.iter_mut().filter_map(dated).min().unwrap_or(0)
    }

    /// Moves up to `room` events, from this lane's front and then from whichever is next, until a piece is
    /// used up. Gives the one lane that is left without a head.
    fn take(&mut self, mut lane: usize, mut room: usize, clock: i64, batch: &mut Builder) -> usize {
        while let Piece::Events(span) = &mut self.lanes[lane].ready()[0] {
            let count = match self.heads.peek() {
                Some(&Reverse(next)) if span.last >= next.0 => {
                    let precedes = |&(stamp, event): &(i64, usize)| (stamp, span.chunk.input(event), lane) < next;
                    span.stamps().take(room).take_while(precedes).count()
                }
                _ => span.len().min(room),
            };
            batch.push(span, count, clock);
            if count == span.len() {
                break;
            }
            span.skip(count, batch.last().now.min(span.last));
            room -= count;
            let Some(mut next) = self.heads.peek_mut().filter(|_| room > 0) else { return lane };
            lane = mem::replace(&mut next.0, (span.first, span.chunk.input(span.events.start), lane)).2;
        }
        match self.lanes[lane].ready().pop_front() {
            Some(Piece::Tick(stamp)) => batch.tick(stamp),
            Some(Piece::Doubtful(Doubtful { span, early, reject })) => match batch.last().now {
                now if now != UNDATED && span.first > now.saturating_add(early) => batch.reject(*reject, None),
                _ => batch.push(&span, 1, UNDATED),
            },
            _ => {}
        }
        lane
    }
}
