//! The two clocks that the protocol is driven by.

use std::time::{Duration, Instant, SystemTime};

use tappet_events::time::{DAY, MINUTE, SECOND};
use tappet_trust::Now;

use crate::file::{Clock, GroupFile, Tuning};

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

/// Timeouts count only the time that the member was watching.
///
/// A long compilation, a slow disk or a frozen machine would otherwise look like a leader or a replica that is silent.
pub struct Clocks {
    clock: Clock,
    /// No member waits for longer than this between two readings.
    gap_max: Duration,
    read_at: Instant,
    elapsed: Duration,
}

impl Clocks {
    pub fn new(file: &GroupFile) -> Clocks {
        let Tuning { clock, protocol, .. } = &file.tuning;
        Clocks { clock: *clock, gap_max: protocol.patience, read_at: Instant::now(), elapsed: Duration::ZERO }
    }

    pub fn now(&mut self) -> Now {
        self.read(Instant::now())
    }

    fn read(&mut self, instant: Instant) -> Now {
        self.elapsed += self.gap_max.min(instant - std::mem::replace(&mut self.read_at, instant));
        Now { elapsed: self.elapsed, clock: self.clock.time() }
    }

    pub fn until(&self, elapsed: Duration) -> Duration {
        elapsed.saturating_sub(self.elapsed + self.read_at.elapsed())
    }
}

#[test]
fn a_stall_counts_as_one_wait() {
    let (began, gap_max) = (Instant::now(), Duration::from_millis(400));
    let mut clocks = Clocks { clock: Clock::Replay, gap_max, read_at: began, elapsed: Duration::ZERO };
    let read = |milliseconds| clocks.read(began + Duration::from_millis(milliseconds)).elapsed.as_millis();
    assert_eq!([100, 500, 60_000, 60_100].map(read), [100, 500, 900, 1000]);
}
