//! What an embedded run left out.

use std::fmt;

use tappet_events::RejectKind as Kind;

/// The broad reason for a [`Reject`]. An event that does not fit its input is an error of [`send`](super::Run::send).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RejectKind {
    /// It is older than its input's `late` allows, or its windows have all closed.
    Late,
    /// It is further ahead than its input's `early` allows.
    Early,
    /// The program could not handle it, as with an overflow or a division by zero.
    Fault,
}

/// An event or timer that the run left out. It displays its place and cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reject(pub(super) tappet_events::Reject);

impl Reject {
    /// The broad reason.
    pub fn kind(&self) -> RejectKind {
        match self.0.kind {
            Kind::Malformed | Kind::Invalid => unreachable!("`send` refuses an event that does not fit"),
            Kind::Late => RejectKind::Late,
            Kind::Early => RejectKind::Early,
            Kind::Fault => RejectKind::Fault,
        }
    }

    /// The reason in words, without the place.
    pub fn cause(&self) -> &str {
        &self.0.cause
    }

    /// For a late or early event, which of the run's events it was, counting from 1 over all inputs.
    pub fn event_number(&self) -> Option<u64> {
        // A window faults on a late event too, and then the place is the program's.
        self.0.now.is_none().then_some(self.0.place.line)
    }

    /// For a fault, the event that was being handled, as JSON. A timer has none.
    pub fn record(&self) -> Option<&str> {
        self.0.record.as_deref()
    }
}

impl fmt::Display for Reject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
