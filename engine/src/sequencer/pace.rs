//! `--rate`: each event is due at a time fixed from the first, however far behind the run has fallen.

use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use crate::Peak;

const NANOSECONDS: u128 = 1_000_000_000;

pub struct Pace {
    /// The nanoseconds and the events a second of each part of the schedule. The last has no end.
    legs: [(u128, u128); 3],
    /// When the first event was taken.
    start: Option<Instant>,
    /// The events of earlier batches.
    sent: u128,
}

impl Pace {
    pub fn new(rate: NonZeroU64, peak: Option<Peak>) -> Pace {
        let peak = peak.unwrap_or(Peak { from: Duration::ZERO, length: Duration::ZERO, rate });
        let legs = [(peak.from, rate), (peak.length, peak.rate), (Duration::MAX, rate)];
        Pace { legs: legs.map(|(length, rate)| (length.as_nanos(), rate.get().into())), start: None, sent: 0 }
    }

    pub fn gap_ns(&self) -> f64 {
        NANOSECONDS as f64 / self.place(0).1 as f64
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
        let (mut left_ns, mut billionths) = (elapsed.as_nanos(), 0_u128);
        for (length_ns, rate) in self.legs {
            billionths = billionths.saturating_add(left_ns.min(length_ns).saturating_mul(rate));
            left_ns = left_ns.saturating_sub(length_ns);
        }
        let due = billionths / NANOSECONDS + 1;
        due.saturating_sub(self.sent).try_into().unwrap_or(usize::MAX)
    }

    /// When this event of the open batch is due.
    pub fn due(&self, event: usize) -> Option<Instant> {
        self.start?.checked_add(Duration::from_nanos(self.place(event).0.try_into().ok()?))
    }

    /// The nanoseconds from the start until this event of the open batch, and the rate at that time.
    fn place(&self, event: usize) -> (u128, u128) {
        let (mut offset_ns, mut billionths) = (0, (self.sent + event as u128) * NANOSECONDS);
        for (length_ns, rate) in self.legs {
            match billionths.checked_sub(length_ns.saturating_mul(rate)) {
                Some(rest) => (offset_ns, billionths) = (offset_ns + length_ns, rest),
                None => return (offset_ns + billionths.div_ceil(rate), rate),
            }
        }
        unreachable!("the last leg has no end")
    }

    pub fn note_sent(&mut self, events: usize) {
        self.sent += events as u128;
    }
}
