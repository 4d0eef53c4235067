//! What a client sends, and what it gets back.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tappet::internal::connectors::{DecimalMark, InputFormat};

/// A program to create, or to put in the place of one.
#[derive(Clone, Debug, Default)]
pub struct Deployment {
    /// The name of its file, for messages. A `use` is relative to it. If empty, it is `NAME.flow`.
    pub file: String,
    pub source: String,
    /// All that a `use` can reach, by paths that are written as `file` is: `lib/a.flow`, `../b.flow`.
    pub files: BTreeMap<String, String>,
    pub params: BTreeMap<String, String>,
    /// Keeps the program's sequence, as [`Feed::Recording`].
    pub record: bool,
    /// Allows state to be lost.
    pub reset: bool,
    /// Only gives the plan. It is not an error if the plan resets something.
    pub dry_run: bool,
}

/// What a deployment does to the state of the program that it replaces.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// False if there was no program of that name.
    pub replaces: bool,
    /// The machines that keep their state.
    pub kept: Vec<String>,
    /// The machines that are new, and start empty.
    pub added: Vec<String>,
    /// The machines whose state is lost. Any makes the deployment need `reset`.
    pub reset: Vec<Reset>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reset {
    pub machine: String,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deployed {
    pub plan: Plan,
    /// The compiler's warnings, rendered without colour.
    pub warnings: Option<String>,
    /// From 1, and one more for each replacement. For a dry run, what it would be.
    pub version: u64,
    /// Posts at later positions go to this version, and earlier ones do not. A dry run has none.
    pub position: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProgramInfo {
    pub name: String,
    pub version: u64,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub record: bool,
    /// Why it was halted. It stays so until it is replaced, and its feeds can still be read.
    pub failure: Option<String>,
}

/// A program with all that it was deployed from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProgramSource {
    #[serde(flatten)]
    pub info: ProgramInfo,
    pub file: String,
    pub source: String,
    pub files: BTreeMap<String, String>,
    pub params: BTreeMap<String, String>,
}

/// Records for one stream, read as a whole file would be: CSV has its header in each post.
#[derive(Clone, Debug, Default)]
pub struct Post {
    pub stream: String,
    /// None follows the content.
    pub format: Option<InputFormat>,
    /// For a table. None follows the content.
    pub decimal: Option<DecimalMark>,
    /// Not compressed.
    pub bytes: Bytes,
    /// At most 255 bytes. Keys of different streams do not meet.
    pub idempotency_key: Option<String>,
    /// The sender has a backlog, so the time until its next post is not silence.
    pub more: bool,
}

/// A post is on disk. Records that a program cannot read go to its rejects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// In the client's journal. A reject's `file` is `STREAM@POSITION`.
    pub position: u64,
    /// Its key had been used, so it was not taken again. `position` is that of the first.
    pub duplicate: bool,
}

/// The numbered lines of JSON that a program leaves. Ids count from 1, and are the same after a crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feed {
    /// As `tappet run` writes them.
    Outputs,
    /// As `--rejects` writes them.
    Rejects,
    /// As `--record` writes it, if the program was deployed with `record`. A crash may change its ids.
    Recording,
}

/// Where to start following a feed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// The oldest line that is kept.
    Oldest,
    /// The next line to be made.
    Next,
    /// The line after the one with this id. `After(0)` is the very first, or an error if that is gone.
    After(u64),
}

/// Some lines of a feed, in order.
#[derive(Clone, Debug, Default)]
pub struct Page {
    pub(crate) ids: Vec<u64>,
    pub(crate) text: Vec<u8>,
}

impl Page {
    /// Each line's id, and its text without the line feed.
    pub fn lines(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let mut start = 0;
        let lines = memchr::memchr_iter(b'\n', &self.text)
            .map(move |end| &self.text[std::mem::replace(&mut start, end + 1)..end]);
        self.ids.iter().copied().zip(lines)
    }

    /// All the lines, each with its line feed.
    pub fn text(&self) -> &[u8] {
        &self.text
    }
}

/// The instance that one machine has for a key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeyState {
    pub machine: String,
    pub key: Box<RawValue>,
    /// The name of the state that it is in.
    pub state: String,
    /// An object, with a field for each `var`.
    pub vars: Box<RawValue>,
    /// When its pending timers are due, in RFC 3339.
    pub timers: Vec<String>,
}
