//! Steps through a run on a sample, and explains its outputs.
//!
//! A [`Session`] runs the interpreter once and keeps every event and a few words on every turn. Variables and guards
//! are not kept: they are found again by replaying one key. The types in [`views`] are what the studio's page reads.
//!
//! This crate is internal: only the API of `tappet` is public.

#![forbid(unsafe_code)]

mod causes;
mod keys;
mod literal;
mod rerun;
mod seek;
mod session;
mod tables;
mod test_block;
mod trace;
mod turns;
pub mod views;
mod why;

pub use seek::Breakpoint;
pub use session::{STACK_BYTES, Sample, Session};
pub use test_block::Scope;
pub use trace::Trace;

/// Why a question has no answer, as a sentence for the user.
pub type Answer<T> = Result<T, String>;
