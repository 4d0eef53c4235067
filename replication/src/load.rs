//! Decides whether a node is too busy for active secondaries.

use std::time::Duration;

use crate::Config;

const MILLION: u64 = 1_000_000;

/// Secondaries turn active again below this share of the threshold, so that a load near it does not flap.
const RETURN_SHARE: f64 = 0.8;

pub(crate) struct Load {
    workers: u64,
    window_start: Duration,
    changed: Option<Duration>,
    pub millionths: u64,
    pub high: bool,
}

impl Load {
    pub fn new(workers: usize, now: Duration) -> Load {
        Load { workers: workers.max(1) as u64, window_start: now, changed: None, millionths: 0, high: false }
    }

    /// Gives the window's length, if it is over.
    pub fn close_window(&mut self, config: &Config, now: Duration) -> Option<Duration> {
        let length = now.saturating_sub(self.window_start);
        (length >= config.limits.load_window).then(|| {
            self.window_start = now;
            length
        })
    }

    /// Takes what all the node's copies would cost if active, in millionths of one worker's time.
    pub fn judge(&mut self, config: &Config, now: Duration, cost: u64) {
        self.millionths = cost / self.workers;
        let threshold = config.passive_above * if self.high { RETURN_SHARE } else { 1.0 };
        let high = share(self.millionths) > threshold;
        if high != self.high && self.changed.is_none_or(|changed| now >= changed + config.limits.dwell) {
            self.high = high;
            self.changed = Some(now);
        }
    }
}

pub(crate) fn cost(busy: Duration, window: Duration) -> u64 {
    (busy.as_nanos() * u128::from(MILLION) / window.as_nanos().max(1)).min(u128::from(MILLION)) as u64
}

pub(crate) fn share(millionths: u64) -> f64 {
    millionths as f64 / MILLION as f64
}
