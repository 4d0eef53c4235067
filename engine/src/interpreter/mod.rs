//! The reference interpreter: walks the IR for each step, with no batches or layouts.
//!
//! It is the oracle for the native engine, so it shares none of that engine's code or memory, and
//! follows the comments of `tappet_language::ir` to the letter. Being plainly right comes before speed.

mod change;
mod datum;
mod driver;
mod evaluate;
mod evaluator;
mod instance;
mod meter;
mod operations;
mod saved;
mod stage;
mod steps;
mod testing;
pub mod trace;
mod watch;

pub(crate) use driver::run;
pub(crate) use evaluator::Evaluator;
pub use testing::{TestFailure, TestOutcome, run_test, run_tests};
