//! What a program declares about an input: how to read it, and how to put it in order.

use crate::{Type, Value};

/// An `input` declaration.
#[derive(Clone, Debug, PartialEq)]
pub struct InputSpec {
    pub name: String,
    /// A record whose first field is `time`.
    pub event: Type,
    /// How to read each field of `event`, in the same order.
    pub fields: Vec<InputField>,
    /// False if the declaration has no `time`. Sources then leave it zero for the sequencer to fill.
    pub timed: bool,
    pub disorder: Disorder,
    /// `early`, in nanoseconds.
    pub early: Option<i64>,
    pub live: bool,
    /// The IANA zone in which a time without an offset is read. None means UTC.
    pub zone: Option<String>,
    /// The year of the first time that carries none.
    pub year: Option<i16>,
    /// The regular expression that reads plain log lines.
    pub matching: Option<String>,
}

/// How one field of an input is read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct InputField {
    /// `from`: another column, or a dotted path.
    pub from: Option<String>,
    /// `as`.
    pub spelling: Option<TimeSpelling>,
    /// `= value`, used when the field is missing.
    pub default: Option<Value>,
}

/// How a time is written, when the declaration fixes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TimeSpelling {
    /// A `strftime` pattern.
    Pattern(String),
    /// A number of units since 1970: `unix_s`, `unix_ms`, `unix_us` or `unix_ns`.
    Unix { unit_ns: i64 },
}

/// What becomes of an event that is older than one already seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disorder {
    /// It takes its proper place unless it lags by more than this many nanoseconds. No option means zero.
    Late(i64),
    /// `late any`: the whole input is sorted.
    Any,
    /// `as arrived`: it is handed on with its own time.
    AsArrived,
}
