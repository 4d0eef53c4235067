//! The wall clock, and how much of its time the process did not see go by.

use std::sync::Mutex;
use std::time::{SystemTime, UNIX_EPOCH};

use tappet::internal::events::time::SECOND;

use crate::wait::lock;

/// It is read far more often than this, so a longer gap is a frozen process or a clock that was set.
const GAP_MAX: i64 = SECOND;

#[derive(Default)]
pub struct Clock(Mutex<Reading>);

#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    /// In nanoseconds since 1970.
    pub wall: i64,
    /// The sum of the gaps so far, in which a stream's silence means nothing.
    pub unseen: i64,
}

impl Clock {
    pub fn read(&self) -> Reading {
        let mut last = lock(&self.0);
        let wall = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64);
        last.observe(wall);
        *last
    }
}

impl Reading {
    fn observe(&mut self, wall: i64) {
        match wall - self.wall {
            gap if gap.abs() > GAP_MAX => (self.wall, self.unseen) = (wall, self.unseen + gap),
            _ => self.wall = self.wall.max(wall),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_long_gaps_are_unseen_and_small_steps_back_are_ignored() {
        let mut reading = Reading { wall: 100 * SECOND, unseen: 0 };
        let mut observe = |seconds: i64| {
            reading.observe(seconds * SECOND);
            (reading.wall / SECOND, reading.unseen / SECOND)
        };
        assert_eq!([101, 100, 161, 141].map(&mut observe), [(101, 0), (101, 0), (161, 60), (141, 40)]);
    }
}
