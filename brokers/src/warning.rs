//! Warnings that the other side can cause as often as it likes.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

const PERIOD: Duration = Duration::from_secs(60);
const SHOWN_MAX: u64 = 10;

/// The warnings of one place in the code.
pub(crate) struct Cap(Mutex<Counts>);

struct Counts {
    period_began: Option<Instant>,
    shown: u64,
    left_out: u64,
}

impl Cap {
    pub const fn new() -> Cap {
        Cap(Mutex::new(Counts { period_began: None, shown: 0, left_out: 0 }))
    }

    /// What to add to a warning, or none if it is to be left out.
    pub fn admit(&self, now: Instant) -> Option<String> {
        let mut counts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if counts.period_began.is_none_or(|began| now >= began + PERIOD) {
            (counts.period_began, counts.shown) = (Some(now), 0);
        }
        if counts.shown == SHOWN_MAX {
            counts.left_out += 1;
            return None;
        }
        counts.shown += 1;
        Some(match std::mem::take(&mut counts.left_out) {
            0 if counts.shown == SHOWN_MAX => " (more like this are left out for up to a minute)".to_owned(),
            0 => String::new(),
            count => format!(" ({count} like this were left out)"),
        })
    }
}

/// Like `tracing::warn!`, but at most ten a minute.
macro_rules! warn_capped {
    ($($message:tt)*) => {{
        static CAP: $crate::warning::Cap = $crate::warning::Cap::new();
        if let Some(remark) = CAP.admit(std::time::Instant::now()) {
            tracing::warn!("{}{remark}", format_args!($($message)*));
        }
    }};
}

pub(crate) use warn_capped;

#[test]
fn ten_a_minute_are_shown_and_the_rest_are_counted() {
    let (cap, began) = (Cap::new(), Instant::now());
    let shown: Vec<_> = (0..25).filter_map(|_| cap.admit(began)).collect();
    assert!(shown.len() == 10 && shown[8].is_empty() && shown[9].contains("left out"), "{shown:?}");
    assert_eq!(cap.admit(began + PERIOD).unwrap(), " (15 like this were left out)");
}
