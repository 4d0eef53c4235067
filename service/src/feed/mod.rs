//! The numbered lines that a program leaves behind.
//!
//! They belong to the program's name, not to a version of it, and an id is never used twice for one name.

mod follower;
mod log;
mod shelf;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub use self::follower::Follower;
pub use self::log::{Log, Pin, SavedLog};
use crate::files::Series;
use crate::{Error, Feed};

/// What all the feeds of one client share.
#[derive(Default)]
pub struct Space {
    /// The bytes of their files.
    pub used: AtomicU64,
    /// The bytes that each may keep.
    pub share: AtomicU64,
}

impl Space {
    pub fn used(&self) -> u64 {
        self.used.load(Relaxed)
    }
}

/// In the order of [`Feed`].
pub struct Feeds(pub [Arc<Log>; 3]);

impl Feeds {
    /// Makes the files in `folder` what they were when `saved` was taken.
    pub fn restore(folder: &Path, saved: [SavedLog; 3], space: &Arc<Space>) -> Result<Feeds, Error> {
        let [outputs, rejects, recording] = saved;
        let log = |prefix, saved| Log::restore(Series { folder: folder.to_owned(), prefix }, saved, space.clone());
        Ok(Feeds([log("outputs-", outputs)?, log("rejects-", rejects)?, log("recording-", recording)?].map(Arc::new)))
    }

    pub fn log(&self, feed: Feed) -> &Arc<Log> {
        &self.0[feed as usize]
    }
}
