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
    /// Set if it failed in a replay. An earlier run may have got further, so its feeds go on from this id.
    pub next_id: Option<u64>,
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

/// The stored folder has only the kinds that its run made.
#[test]
fn every_kind_of_format_1_is_read() {
    let (stream, program) = (|| "trades".to_owned(), || "job".to_owned());
    let source = || SourceName { stream: stream(), identity: "kafka:t#0".to_owned(), is_awaited: true };
    let (format, key) = (Some("csv".to_owned()), Some(Key::new("trades", "key", b"body")));
    let state = SourceState { position: Some(b"place".to_vec()), behind: vec![true, false] };
    let partitions = vec![vec![Message { offset: 7, bytes: 9, is_overlong: true }], Vec::new()];
    let cause = "slow".to_owned();
    let kinds = [
        Entry::Start { sources: vec![source()] },
        Entry::Interrupt { seen: 5 },
        Entry::Tick,
        Entry::Post { stream: stream(), format, has_decimal_comma: Some(true), key, more: false },
        Entry::Read { source: source(), state, partitions },
        Entry::Deploy { program: program(), record: true },
        Entry::Remove { program: program() },
        Entry::Halt(Halted { deployed: 1, after: 2, step: (3, 4), last_reject_id: 5, next_id: Some(6), cause }),
        Entry::GiveUp { stream: stream() },
    ];
    let mut rest = include_bytes!("../tests/entries-1").to_vec();
    for kind in kinds {
        let Stamped { wall, entry, body } = Stamped::read(1, rest, Path::new("")).unwrap();
        assert_eq!((wall, format!("{entry:?}")), (1_000, format!("{kind:?}")));
        rest = body.into();
    }
    assert!(rest.is_empty());
}
