//! `--rate` for the files of a live run.

use std::num::NonZeroU64;
use std::time::{Duration, Instant};

/// A wait saves up no more than this, so that a followed file is paced after a silence too.
const SAVED_MAX: Duration = Duration::from_millis(250);

pub struct Pace {
    per_second: f64,
    /// The records that may be read.
    credit: f64,
    updated: Instant,
}

impl Pace {
    pub fn new(rate: NonZeroU64) -> Pace {
        Pace { per_second: rate.get() as f64, credit: 1.0, updated: Instant::now() }
    }

    pub fn allowance(&mut self, now: Instant) -> usize {
        let earned = (now - std::mem::replace(&mut self.updated, now)).as_secs_f64() * self.per_second;
        self.credit = (self.credit + earned).min(1.0 + SAVED_MAX.as_secs_f64() * self.per_second);
        self.credit as usize
    }

    pub fn spend(&mut self, records: usize) {
        self.credit -= records as f64;
    }
}

#[test]
fn credit_grows_at_the_rate_and_a_silence_saves_little() {
    let mut pace = Pace::new(NonZeroU64::new(8).unwrap());
    let began = pace.updated;
    let take = |milliseconds| {
        let records = pace.allowance(began + Duration::from_millis(milliseconds));
        pace.spend(records);
        records
    };
    assert_eq!([0, 0, 125, 375, 60_000].map(take), [1, 0, 1, 2, 3]);
}
