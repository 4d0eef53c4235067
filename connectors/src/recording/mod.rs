//! Recordings: a run's sequence as JSON Lines, from which another run gives the same output.
//!
//! The first line has the format's version. Each of the others is an event, a tick, a reject or the end. Values are
//! spelt as in any JSON output, except where that would lose something: a float that is not finite is a text, and a map
//! is an array of pairs.

mod line;
mod read;
mod write;

pub use read::{Recording, is_recording};
pub use write::Recorder;

const SIGNATURE: &str = "tappet_recording";
const VERSION: u32 = 1;
