//! Estimates the size of state, so that a run stops at its limit before the machine runs out.
//!
//! Measuring walks every value, so it is done only after a like number of bytes have been written.

use tappet_events::Value;

use super::datum::Datum;

const SLOT_BYTES: u64 = size_of::<Datum>() as u64;
/// A record or collection has a slot, and a shared allocation that holds its counts and its length.
const HEAD_BYTES: u64 = SLOT_BYTES + 48;
/// State smaller than this is measured no more often than state of this size.
const SMALL_BYTES: u64 = 1 << 16;

/// The bytes of `datum` if it shared nothing. It may stop counting once it passes `limit`.
pub fn bytes_of(datum: &Datum, limit: u64) -> u64 {
    match datum {
        Datum::Scalar(value) => bytes_of_key(value),
        Datum::Record(fields) => HEAD_BYTES + bytes_of_all(fields.iter(), limit),
        Datum::Sequence(items) => HEAD_BYTES + bytes_of_all(items.iter(), limit),
        Datum::Table(entries) => {
            HEAD_BYTES + entries.keys().map(bytes_of_key).sum::<u64>() + bytes_of_all(entries.values(), limit)
        }
    }
}

pub fn bytes_of_all<'a>(all: impl IntoIterator<Item = &'a Datum>, limit: u64) -> u64 {
    let mut bytes = 0;
    for datum in all {
        if bytes > limit {
            break;
        }
        bytes += bytes_of(datum, limit - bytes);
    }
    bytes
}

pub fn bytes_of_key(key: &Value) -> u64 {
    match key {
        Value::Text(text) => SLOT_BYTES + text.len() as u64,
        Value::Record(fields) => SLOT_BYTES + fields.iter().map(bytes_of_key).sum::<u64>(),
        _ => SLOT_BYTES,
    }
}

/// Says when some state is worth measuring again.
#[derive(Default)]
pub struct Meter {
    pub measured: u64,
    /// The bytes written since. The state has grown by no more than about this.
    pub written: u64,
}

impl Meter {
    pub fn is_stale(&self, limit: u64) -> bool {
        self.written > self.measured.max(SMALL_BYTES).min(limit / 8)
    }

    pub fn set(&mut self, measured: u64) {
        *self = Meter { measured, written: 0 };
    }
}
