//! The two clocks that the protocol is driven by.

use std::time::{Duration, Instant, SystemTime};

use tappet_events::time::{DAY, SECOND};
use tappet_trust::Now;

use crate::file::{Clock, GroupFile};

/// The start of 1900.
pub const REPLAY_TIME: i64 = -25_567 * DAY;

pub fn wall_time() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, nanoseconds)
}

fn nanoseconds(duration: Duration) -> i64 {
    duration.as_nanos().try_into().unwrap_or(i64::MAX)
}

impl Clock {
    fn time(self) -> i64 {
        if self == Clock::Wall { wall_time() } else { REPLAY_TIME }
    }
}

/// When a change that is asked for now can take effect. The extra second is for it to be agreed.
pub fn soonest_change(file: &GroupFile) -> i64 {
    file.tuning.clock.time().saturating_add(nanoseconds(file.tuning.protocol.notice)).saturating_add(SECOND)
}

pub struct Clocks {
    started: Instant,
    clock: Clock,
}

impl Clocks {
    pub fn new(file: &GroupFile) -> Clocks {
        Clocks { started: Instant::now(), clock: file.tuning.clock }
    }

    pub fn now(&self) -> Now {
        Now { elapsed: self.started.elapsed(), clock: self.clock.time() }
    }

    pub fn until(&self, elapsed: Duration) -> Duration {
        elapsed.saturating_sub(self.started.elapsed())
    }
}
