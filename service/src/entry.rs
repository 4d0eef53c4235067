//! What a client's journal holds: a head in postcard, and then a body.
//!
//! The order of the variants and fields is part of the format.

use std::path::Path;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::keys::Key;
use crate::{Error, files};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entry {
    /// The service has started, with these sources.
    Start {
        sources: Vec<SourceName>,
    },
    /// Of the time since the last entry, only that up to `seen` was silence.
    Interrupt {
        seen: i64,
    },
    Tick,
    /// The body is as it was posted.
    Post {
        stream: String,
        format: Option<String>,
        has_decimal_comma: Option<bool>,
        key: Option<Key>,
        more: bool,
    },
    /// The body is the payloads of each partition in turn, with a line feed after each.
    Read {
        source: SourceName,
        state: SourceState,
        partitions: Vec<Vec<Message>>,
    },
    /// The body is the recipe.
    Deploy {
        program: String,
        record: bool,
    },
    Remove {
        program: String,
    },
    Halt(Halted),
    /// The post that was said to follow has not come.
    GiveUp {
        stream: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceName {
    pub stream: String,
    /// Its kind and topic, and its place among the stream's sources that have the same.
    pub identity: String,
    /// Whether its events may be on their way while those of another partition have come.
    pub is_awaited: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceState {
    /// Where to open it again, once it has been opened.
    pub position: Option<Vec<u8>>,
    /// For each partition, whether it has a backlog or is out of reach. Empty while the source is not attached.
    pub behind: Vec<bool>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Message {
    pub offset: u64,
    pub bytes: usize,
    /// Only its start was kept.
    pub is_overlong: bool,
}

/// Where a program failed. That depends on timing, so a replay is told, and stops it at the same place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Halted {
    /// The position of its deployment.
    pub deployed: u64,
    /// The last entry that its runner had applied.
    pub after: u64,
    /// The clock and the entry number of the last step that it ran.
    pub step: (i64, u64),
    /// Rejects have no steps of their own.
    pub last_reject_id: u64,
    pub cause: String,
}

#[derive(Clone, Debug)]
pub struct Stamped {
    /// When it was taken, in nanoseconds since 1970.
    pub wall: i64,
    pub entry: Entry,
    pub body: Bytes,
}

impl Stamped {
    pub fn head(&self) -> Vec<u8> {
        postcard::to_stdvec(&(self.wall, &self.entry)).expect("an entry always serialises")
    }

    pub fn read(position: u64, bytes: Vec<u8>, folder: &Path) -> Result<Stamped, Error> {
        let unknown = |_| files::damaged(folder, format!("entry {position} of the journal is of no known kind"));
        let ((wall, entry), body) = postcard::take_from_bytes(&bytes).map_err(unknown)?;
        let head_bytes = bytes.len() - body.len();
        Ok(Stamped { wall, entry, body: Bytes::from(bytes).slice(head_bytes..) })
    }

    /// What it counts for in the backlog. Even an empty entry takes memory and time.
    pub fn weight(&self) -> usize {
        self.body.len() + 256
    }
}
