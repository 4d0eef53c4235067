//! Changes of rules, outside state and pre-filters, and the owner's side of making one.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::frame::Post;
use crate::keys::{Domain, Signed};
use crate::message::Message;
use crate::party::{Error, Party, Time};
use crate::settings::Settings;
use crate::wire::{self, Digest};

const QUEUED_MAX: usize = 1024;
pub(crate) const CAUSE_BYTES_MAX: usize = 4 << 10;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RuleId {
    /// The only member that can change it.
    pub owner: Party,
    pub name: String,
}

impl RuleId {
    pub(crate) fn filter_of(producer: u16) -> RuleId {
        RuleId { owner: Party::Producer(producer), name: "filter".to_owned() }
    }

    pub(crate) fn is_well_formed(&self) -> bool {
        match self.owner {
            Party::Consumer(_) => (1..=Settings::NAME_BYTES_MAX).contains(&self.name.len()),
            Party::Producer(producer) => *self == RuleId::filter_of(producer),
            Party::Replica(_) => false,
        }
    }

    pub(crate) fn check_name(&self) -> Result<(), Error> {
        if matches!(self.owner, Party::Consumer(_)) && self.is_well_formed() {
            return Ok(());
        }
        Err(Error(format!("a rule belongs to a consumer and has a name of 1 to {} bytes", Settings::NAME_BYTES_MAX)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Edit {
    /// Registers or replaces a rule. It sees no event from before the change.
    Deploy {
        #[serde(with = "wire::blob")]
        program: Bytes,
        #[serde(with = "wire::blob")]
        state: Bytes,
    },
    SetState(#[serde(with = "wire::blob")] Bytes),
    AppendState(#[serde(with = "wire::blob")] Bytes),
    Remove,
}

impl Edit {
    fn bytes(&self) -> usize {
        match self {
            Edit::Deploy { program, state } => program.len() + state.len(),
            Edit::SetState(state) | Edit::AppendState(state) => state.len(),
            Edit::Remove => 0,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Change {
    /// Rises with each change that one member makes, so an old one cannot be replayed.
    pub serial: u64,
    pub rule: RuleId,
    pub from: Time,
    pub edit: Edit,
}

impl Domain for Change {
    const TAG: &'static str = "change";
}

impl Change {
    pub fn is_well_formed(&self) -> bool {
        self.rule.is_well_formed() && self.edit.bytes() <= Settings::RULE_BYTES_MAX
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&wire::encode(&(b'c', self)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub serial: u64,
    pub change: Digest,
    pub outcome: Result<u64, String>,
}

/// What became of a change: its revision, or why it was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Changed {
    pub serial: u64,
    pub rule: RuleId,
    pub outcome: Result<u64, String>,
}

/// An owner's changes that are not yet decided. They go one at a time.
pub(crate) struct Changes {
    serial: u64,
    queue: VecDeque<(Signed<Change>, Digest)>,
    receipts: BTreeMap<u16, Result<u64, String>>,
    send_at: Duration,
}

impl Changes {
    pub fn new(session: u64) -> Changes {
        Changes { serial: session, queue: VecDeque::new(), receipts: BTreeMap::new(), send_at: Duration::ZERO }
    }

    pub fn add(&mut self, post: &Post, rule: RuleId, from: Time, edit: Edit) -> Result<u64, Error> {
        if edit.bytes() > Settings::RULE_BYTES_MAX {
            return Err(Error(format!("a program and its state may take {} bytes", Settings::RULE_BYTES_MAX)));
        }
        if self.queue.len() == QUEUED_MAX {
            return Err(Error(format!("{QUEUED_MAX} changes are waiting already")));
        }
        self.serial += 1;
        let change = Change { serial: self.serial, rule, from, edit };
        let digest = change.digest();
        self.queue.push_back((post.identity.sign(change), digest));
        Ok(self.serial)
    }

    /// Waits for 2f+1, so that most correct replicas know of a change before its owner goes on.
    pub fn receive(&mut self, post: &Post, replica: u16, receipt: Receipt) -> Option<Changed> {
        let (change, digest) = self.queue.front()?;
        let outcome = match receipt.outcome {
            _ if receipt.serial < change.body.serial => return None,
            outcome if receipt.change == *digest => outcome,
            _ => Err("the same key has made a later change, so what became of this one is not known".to_owned()),
        };
        self.receipts.insert(replica, outcome.clone());
        if self.receipts.values().filter(|other| **other == outcome).count() < post.group.quorum() {
            return None;
        }
        let Change { serial, rule, .. } = self.queue.pop_front()?.0.body;
        self.receipts.clear();
        self.send_at = Duration::ZERO;
        Some(Changed { serial, rule, outcome })
    }

    pub fn poll(&mut self, post: &mut Post) -> Duration {
        let Some((change, _)) = self.queue.front() else { return Duration::MAX };
        if self.send_at <= post.now {
            post.broadcast(&Message::Change(change.clone()));
            self.send_at = post.now + post.group.settings.patience;
        }
        self.send_at
    }
}
