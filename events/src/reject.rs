//! A record or timer that could not be handled, with where and why.

use std::fmt;
use std::sync::Arc;

/// A line of an input or of a program.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub file: Arc<str>,
    /// From 1.
    pub line: u64,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// The broad reason for a reject, by which the run's summary counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RejectKind {
    /// Not a record of the input's format.
    Malformed,
    /// A field is missing or has the wrong type.
    Invalid,
    Late,
    Early,
    /// The program faulted on it.
    Fault,
}

impl RejectKind {
    pub const ALL: [RejectKind; 5] = [Self::Malformed, Self::Invalid, Self::Late, Self::Early, Self::Fault];
}

impl fmt::Display for RejectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            RejectKind::Malformed => "malformed",
            RejectKind::Invalid => "invalid",
            RejectKind::Late => "late",
            RejectKind::Early => "early",
            RejectKind::Fault => "fault",
        })
    }
}

/// Something that the run left out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reject {
    pub kind: RejectKind,
    /// The input's line, or for a fault the program's.
    pub place: Place,
    pub cause: String,
    /// The input's name, if it is known, or for a fault the step of the pipe.
    pub stream: Option<String>,
    pub field: Option<String>,
    /// The record as it was read, or for a fault the event as JSON. A timer has none.
    pub record: Option<String>,
    /// For a fault in a keyed stream, the key as JSON.
    pub key: Option<String>,
    /// For a fault, the clock.
    pub now: Option<i64>,
}

impl Reject {
    pub fn new(kind: RejectKind, place: Place, cause: impl Into<String>) -> Reject {
        Reject { kind, place, cause: cause.into(), stream: None, field: None, record: None, key: None, now: None }
    }
}

impl fmt::Display for Reject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.place)?;
        if let Some(field) = &self.field {
            write!(f, "field `{field}`: ")?;
        }
        f.write_str(&self.cause)?;
        if let (Some(_), Some(stream)) = (self.now, &self.stream) {
            write!(f, ", in `{stream}`")?;
        }
        if let Some(key) = &self.key {
            write!(f, " for key {key}")?;
        }
        match self.now {
            Some(now) => write!(f, " at {}", crate::time::time_text(now)),
            None => Ok(()),
        }
    }
}
