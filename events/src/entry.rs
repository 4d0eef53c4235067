//! The sequence, one entry at a time.

use crate::{Reject, Row};

/// What happens next. Each comes with the clock that it leaves.
#[derive(Clone, Copy, Debug)]
pub enum Entry<'a> {
    Event { input: usize, row: Row<'a> },
    Reject(&'a Reject),
    Tick,
    End,
}
