//! The two clocks that the protocol is driven by.

use std::time::{Duration, Instant, SystemTime};

use tappet_events::time::{DAY, MINUTE, SECOND};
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

    /// A later event has a wrong date.
    pub fn latest_event(self) -> i64 {
        if self == Clock::Wall { wall_time().saturating_add(5 * MINUTE) } else { i64::MAX }
    }

    /// A mark binds its producer for ever, so none passes the present but the one that is meant to end it.
    pub fn safe_mark(self, mark: i64) -> i64 {
        if self == Clock::Wall && mark != i64::MAX { mark.min(wall_time()) } else { mark }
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
