//! The reference interpreter: the IR, one step at a time, on plain values.
//!
//! It is the oracle for the native engine, so it shares none of that engine's code or memory, and
//! follows the comments of `tappet_language::ir` to the letter. Being plainly right comes before speed.

mod change;
mod datum;
mod driver;
mod evaluate;
mod instance;
mod meter;
mod operations;
mod saved;
mod stage;
mod steps;
mod testing;

pub(crate) use driver::run;
pub use testing::{TestFailure, TestOutcome, run_tests};
