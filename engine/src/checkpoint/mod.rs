//! Checkpoints: what lets a run that was killed go on as if it had not been.
//!
//! The sequencer picks a batch and notes how far the input has got. The outlet notes how far the sinks have got
//! once it has written that batch, and each slice gives its state once it has run it. When all have come, a thread
//! of the [`Checkpointer`] syncs the sinks and commits the rest to the [`Store`]. One is in flight at a time.
//!
//! A live run cannot be read again, so it needs a [`Feed`](crate::sequencer::Feed) that keeps its own journal.

mod checkpointer;
mod digest;
mod recipe;
mod record;
mod store;

pub use self::checkpointer::{Checkpointer, Every, Marker};
pub(crate) use self::digest::Digest;
pub use self::digest::put_row;
pub use self::recipe::Recipe;
pub(crate) use self::record::OutputMark;
pub use self::record::{Checkpoint, Purpose};
pub use self::store::{Store, lock_soon};
