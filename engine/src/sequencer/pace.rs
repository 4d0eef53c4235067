//! `--rate`: each event is due at a time fixed from the first, however far behind the run has fallen.

use std::num::NonZeroU64;
use std::time::{Duration, Instant};

const NANOSECONDS: u128 = 1_000_000_000;

pub struct Pace {
    events_per_second: u128,
    /// When the first event was taken.
    start: Option<Instant>,
    /// The events of earlier batches.
    sent: u128,
}

impl Pace {
    pub fn new(rate: NonZeroU64) -> Pace {
        Pace { events_per_second: rate.get().into(), start: None, sent: 0 }
    }

    pub fn gap_ns(&self) -> f64 {
        NANOSECONDS as f64 / self.events_per_second as f64
    }

    /// Starts the schedule, unless it has started. Says whether it did.
    pub fn begin(&mut self, now: Instant) -> bool {
        let first = self.start.is_none();
        self.start.get_or_insert(now);
        first
    }

    /// How many events the open batch may hold by `now`.
    pub fn allowance(&self, now: Instant) -> usize {
        let elapsed = self.start.map_or(Duration::ZERO, |start| now.saturating_duration_since(start));
        let due = elapsed.as_nanos().saturating_mul(self.events_per_second) / NANOSECONDS + 1;
        due.saturating_sub(self.sent).try_into().unwrap_or(usize::MAX)
    }

    /// When this event of the open batch is due.
    pub fn due(&self, event: usize) -> Option<Instant> {
        let offset = ((self.sent + event as u128) * NANOSECONDS).div_ceil(self.events_per_second);
        self.start?.checked_add(Duration::from_nanos(offset.try_into().ok()?))
    }

    pub fn note_sent(&mut self, events: usize) {
        self.sent += events as u128;
    }
}
