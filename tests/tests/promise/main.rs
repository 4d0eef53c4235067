//! The promise: one program and one input give the same bytes, however they are run.
//!
//! `TAPPET_SEEDS=100..5000` tries other seeds. A failure is shrunk for `TAPPET_SHRINK_SECONDS`
//! (default 60), and then printed with the command that replays it.

mod blocks;
mod case;
mod fixed;
mod generate;
mod generated;
mod harness;
mod inputs;
mod isolate;
mod large;
mod ledger;
mod migration;
mod pieces;
mod random;
mod script;
mod semantics;
mod shrink;
mod snapshots;
mod stepper;
mod tools;
mod veiled;
