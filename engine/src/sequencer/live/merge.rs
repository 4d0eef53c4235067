//! Merges what the lanes have ready by stamp. Ties go to the input declared first, then to the lane opened first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Instant;

use super::LiveSequencer;
use super::lane::Lane;
use crate::batch::{Due, Ending};
use crate::sequencer::buffer::Piece;
use crate::sequencer::span::UNDATED;

/// A stamp, an input and a lane.
type Head = (i64, usize, usize);

impl LiveSequencer {
    /// Moves into the batch all that no lane can still come before, and in any case all up to `forced`.
    pub(super) fn merge(&mut self, forced: i64) {
        let frontier = self.lanes.iter().map(Lane::last_ready).max().unwrap_or(UNDATED);
        self.lanes.iter_mut().for_each(|lane| lane.give_way(&self.clock, frontier, forced));
        let (mut heads, mut limit) = (BinaryHeap::new(), i64::MAX);
        for index in 0..self.lanes.len() {
            self.find_head(index, &mut heads, &mut limit);
        }
        while let Some(Reverse((stamp, _, index))) = heads.pop().filter(|Reverse((stamp, ..))| *stamp <= limit) {
            let mut clock = UNDATED;
            if stamp == UNDATED && self.builder.last().now == UNDATED {
                let first = self.first_ready().filter(|&first| first <= limit);
                let Some(start) = first.or((forced == i64::MAX).then_some(0)) else { break };
                clock = start;
            }
            self.take(index, heads.peek().map_or((i64::MAX, 0, 0), |next| next.0), limit, clock);
            self.find_head(index, &mut heads, &mut limit);
        }
        for index in 0..self.lanes.len() {
            // Rejects do not wait behind events, so that none has to be saved.
            for piece in self.lanes[index].take_rejects() {
                self.reject(piece);
            }
        }
        self.lanes.retain(|lane| !lane.is_closed || lane.held_events() > 0);
    }

    /// Passes on the rejects at a lane's front. If no event follows them, the lane limits the others.
    fn find_head(&mut self, index: usize, heads: &mut BinaryHeap<Reverse<Head>>, limit: &mut i64) {
        while let Some(piece) = self.lanes[index].ready.pop_front_if(|piece| !matches!(piece, Piece::Events(_))) {
            self.reject(piece);
        }
        match self.lanes[index].ready.front() {
            Some(Piece::Events(span)) => heads.push(Reverse((span.first, span.chunk.input(span.events.start), index))),
            _ => *limit = self.lanes[index].bound.min(*limit),
        }
    }

    /// Moves the events at a lane's front that go before `next`, with a clock of at least `clock`.
    fn take(&mut self, index: usize, next: Head, limit: i64, clock: i64) {
        let (lane, now) = (&mut self.lanes[index], self.builder.last().now);
        let Some(Piece::Events(span)) = lane.ready.front_mut() else { unreachable!("the lane has a head") };
        let room = self.batch_size - self.builder.size();
        let (count, reached) = if span.last < next.0 && span.last <= limit && span.len() <= room {
            (span.len(), span.last)
        } else {
            let precedes = |&(stamp, event): &(i64, usize)| (stamp, span.chunk.input(event), index) < next;
            let stamps = span.stamps().take(room).take_while(|it| it.0 <= limit && precedes(it));
            stamps.fold((0, UNDATED), |(count, _), (stamp, _)| (count + 1, stamp))
        };
        if span.first < now && lane.is_timed {
            self.overtaken += span.stamps().take(count).take_while(|&(stamp, _)| stamp < now).count() as u64;
        }
        self.builder.push(span, count, clock);
        if count < span.len() {
            span.skip(count, reached);
        } else {
            lane.ready.pop_front();
        }
        lane.ready_events -= count as u64;
        self.cut_if_full();
    }

    fn reject(&mut self, piece: Piece) {
        if let Piece::Reject(reject, lateness) = piece {
            self.builder.reject(*reject, lateness);
            self.cut_if_full();
        }
    }

    fn cut_if_full(&mut self) {
        if self.builder.size() >= self.batch_size {
            self.cut(None);
        }
    }

    pub(super) fn cut(&mut self, ending: Option<Ending>) {
        self.full.push_back(self.builder.cut(ending, Due { first: Instant::now(), gap_ns: 0.0 }));
    }
}
