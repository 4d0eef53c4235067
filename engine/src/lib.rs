//! Runs the IR: as native code over slices on timely, or in the reference interpreter.
//!
//! The output is a function of the sequence alone. No clock, hash order, thread timing or batch
//! boundary may reach it. This crate is internal: only the API of `tappet` is public.

pub mod batch;
pub mod checkpoint;
mod executable;
pub mod interpreter;
mod job;
pub mod migration;
mod native;
pub mod outlet;
pub mod sequencer;
mod snapshot;

pub use executable::Executable;
pub use job::{InputReport, Job, Latency, Linger, Options, Peak, RejectHandler, Report, RunError, Until, Work};
pub use native::{pieces, stepper};
pub use snapshot::Snapshot;
