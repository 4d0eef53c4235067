//! Where events come from.

use std::fmt;
use std::sync::Arc;
use std::task::{Poll, Waker};

use crate::{Place, Reject, Rows};

/// A file, a pipe or a generator, which feeds one input or several.
pub trait Source: Send {
    /// The inputs that it feeds, as indexes into the program's.
    fn inputs(&self) -> &[usize];

    /// Whether its events arrive as they happen, so that the clock must move when it is silent.
    fn is_live(&self) -> bool {
        false
    }

    /// Whether it gives a sequence that a run has made, which is then taken as it stands.
    fn is_recording(&self) -> bool {
        false
    }

    /// Asked at its end: whether it is a recording of a run that was stopped before its input ended.
    fn is_cut_short(&self) -> bool {
        false
    }

    /// A time that the source has reached without an event, if that comes before its next block.
    fn take_tick(&mut self) -> Option<i64> {
        None
    }

    /// The next records, or `None` at the end.
    ///
    /// Workers call this, so it must not wait: it returns `Pending` and wakes `waker` later.
    fn poll(&mut self, waker: &Waker) -> Poll<Result<Option<Block>, SourceError>>;
}

/// Consecutive records of one source, already typed. Where blocks end changes no result.
#[derive(Clone)]
pub struct Block {
    /// The events of each of [`Source::inputs`], in that order.
    pub rows: Vec<Arc<Rows>>,
    /// For each event in arrival order, which of `rows` holds it. Empty if there is only one.
    pub arrival: Vec<u16>,
    /// Records that could not be read, each with the number of the block's events before it.
    pub rejects: Vec<(usize, Reject)>,
    pub origin: Arc<dyn Origin>,
}

impl Block {
    /// The number of events.
    pub fn len(&self) -> usize {
        self.rows.iter().map(|rows| rows.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// Says where a block's events came from. It is asked only about those that are rejected.
pub trait Origin: Send + Sync {
    /// The place of the block's `event`-th event, in arrival order.
    fn place(&self, event: usize) -> Place;

    /// That event as it was written, if it ever was text.
    fn text(&self, event: usize) -> Option<String>;
}

/// A source cannot go on. The message names it and the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceError(pub String);

impl fmt::Display for SourceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for SourceError {}
