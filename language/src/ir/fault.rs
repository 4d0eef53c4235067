//! What can go wrong while a program runs. Both engines report it in these words.

use std::fmt;

use tappet_events::wire::COLLECTION_LENGTH_MAX;

use super::TEXT_BYTES_MAX;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    Overflow,
    DivisionByZero,
    BudgetSpent,
    NoSuchElement,
    TextTooLong,
    CollectionTooLong,
    /// From `Stmt::Fail`, or from an `extern fn`.
    Other(String),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Fault::Overflow => f.write_str("overflow: the result does not fit in 64 bits"),
            Fault::DivisionByZero => f.write_str("division by zero"),
            Fault::BudgetSpent => f.write_str("the step budget is spent: transitions or timers repeat without end"),
            Fault::NoSuchElement => f.write_str("the list has no element at that position"),
            Fault::TextTooLong => write!(f, "the text would be longer than {TEXT_BYTES_MAX} bytes"),
            Fault::CollectionTooLong => {
                write!(f, "the collection would have more than {COLLECTION_LENGTH_MAX} elements")
            }
            Fault::Other(cause) => f.write_str(cause),
        }
    }
}
