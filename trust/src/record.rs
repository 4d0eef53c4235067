//! What a replica stores. Read in order, the records bring it back to all that it has said.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::agreement;
use crate::batch::Batch;
use crate::change::RuleId;
use crate::context::Context;
use crate::frame::Post;
use crate::keys::Signed;
use crate::ledger::{Lineage, Word};
use crate::party::{Error, Party, Time};
use crate::statement::{Majority, Request};
use crate::wire::{Digest, Stored};

const STORED: Stored = Stored { magic: b"TPRR", name: "replica's record" };

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Record {
    /// Comes first, so that one replica cannot be started on another's word.
    Owner {
        group: Digest,
        replica: Party,
    },
    Progress(Progress),
    /// `left_out` lists, by position, the events that were late or filtered out.
    Batch {
        producer: u16,
        batch: Batch,
        left_out: Vec<u16>,
    },
    Source {
        producer: u16,
        position: SourcePosition,
    },
    Learned(Learned),
    Acknowledged {
        rule: RuleId,
        context: Context,
        consumer: u16,
        majority: Majority,
    },
    Joined(Signed<Request>),
    Endorsed(Signed<Word>),
    Agreement(agreement::Record),
}

/// Times that only rise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// No more events are taken from before this time.
    pub sealed: Time,
    /// Contexts that end by this time are refused.
    pub floor: Time,
    /// Events from before this time are gone.
    pub horizon: Time,
}

/// How far a producer has come.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct SourcePosition {
    pub next_batch: u64,
    pub next_number: u64,
    pub mark: Time,
}

/// What was sealed when the replica learned of each revision. It may have voted on those contexts without it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Learned {
    pub revisions: BTreeMap<u64, Time>,
    /// The first revision of each rule that it knows.
    pub births: Vec<u64>,
    /// What was sealed when the replica last forgot a rule, whose name may come back.
    pub forgot: Time,
    /// The rules that it learned a revision of so late that it needs older ones for longer than the ledger does.
    pub overdue: BTreeMap<RuleId, Lineage>,
}

impl Record {
    pub fn to_bytes(&self) -> Bytes {
        STORED.write(self).into()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Record, Error> {
        STORED.read(bytes)
    }
}

impl Post {
    pub fn store(&mut self, record: &Record) {
        self.store.push(record.to_bytes());
    }
}
