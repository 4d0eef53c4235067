//! Silence, and how far it has taken the clock.

use rkyv::{Archive, Deserialize, Serialize};
use tappet_events::time::{MINUTE, SECOND};

use crate::sequencer::span::UNDATED;

/// How long all lanes are silent before the clock runs on, and so how far behind it stays.
pub const GRACE: i64 = SECOND;
/// Events that are older than this when they arrive are a backlog, which is sent in bursts and is in no hurry.
const OLD_AGE: i64 = MINUTE;
const OLD_GRACE: i64 = 5 * SECOND;
const OLD_PATIENCE: i64 = SECOND;
/// Threads stamp in any order, so only a longer step back means that the wall clock was set.
const WALL_JITTER_MAX: i64 = SECOND;

#[derive(Clone, Copy, Archive, Serialize, Deserialize)]
pub struct Clock {
    wall: i64,
    /// The greatest stamp of any lane.
    newest: i64,
    /// The time from which it runs on, and the wall clock when the silence began.
    from: i64,
    since: i64,
    is_old: bool,
}

impl Clock {
    pub const START: Clock = Clock { wall: UNDATED, newest: UNDATED, from: UNDATED, since: UNDATED, is_old: false };

    pub fn wall(&self) -> i64 {
        self.wall
    }

    pub fn newest(&self) -> i64 {
        self.newest
    }

    pub fn silence(&self) -> i64 {
        if self.from == UNDATED { i64::MAX } else { self.wall.saturating_sub(self.since) }
    }

    pub fn grace(&self) -> i64 {
        if self.is_old { OLD_GRACE } else { GRACE }
    }

    pub fn patience(&self, usual: i64) -> i64 {
        if self.is_old { usual.max(OLD_PATIENCE) } else { usual }
    }

    /// False if the wall clock has been set back.
    pub fn advance(&mut self, wall: i64) -> bool {
        self.wall = self.wall.max(wall);
        self.wall.saturating_sub(wall) <= WALL_JITTER_MAX
    }

    /// Events have come, and their lane has reached `high`.
    pub fn hear(&mut self, high: i64) {
        self.newest = self.newest.max(high);
        (self.from, self.since) = (self.newest, self.wall);
        self.is_old = self.newest < self.wall.saturating_sub(OLD_AGE);
    }

    /// The time that the senders have probably reached, less `lag`.
    pub fn estimate(&self, lag: i64) -> i64 {
        match self.from {
            UNDATED => UNDATED,
            from => from.saturating_add(self.silence()).saturating_sub(lag).min(i64::MAX - 1),
        }
    }

    /// The wall clock at which [`estimate`](Self::estimate) reaches `time`, if the silence lasts.
    pub fn wall_at(&self, time: i64, lag: i64) -> Option<i64> {
        (self.from != UNDATED).then(|| self.since.saturating_add(time.saturating_sub(self.from)).saturating_add(lag))
    }

    /// Where the clock is, if the silence has outlasted `grace`.
    pub fn run_on(&self, grace: Option<i64>) -> Option<i64> {
        grace.filter(|&grace| self.from != UNDATED && self.silence() >= grace).map(|grace| self.estimate(grace))
    }

    /// The wall clock at which [`run_on`](Self::run_on) reaches `time`.
    pub fn runs_on_to(&self, time: i64, grace: Option<i64>) -> Option<i64> {
        self.wall_at(time.max(self.from), grace?)
    }

    /// Keeps what the silence so far has gained, and starts another at `wall`.
    pub fn restart_silence(&mut self, grace: Option<i64>, wall: i64) {
        self.from = self.run_on(grace).unwrap_or(self.from);
        (self.wall, self.since) = (wall, wall);
    }
}
