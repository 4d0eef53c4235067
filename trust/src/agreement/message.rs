//! What replicas say to one another in order to agree.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::frame::Post;
use crate::group::Group;
use crate::keys::{Domain, Signature, Signed, are_replicas};
use crate::ledger::Operation;
use crate::party::Party;
use crate::planted::{Bug, planted};
use crate::wire::{self, Digest};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Message {
    Submit(Arc<Operation>),
    /// The leader's own prepare, with the block.
    Propose(Signed<Ballot>, Operations),
    Ballot(Signed<Ballot>),
    /// The new leader's copy comes with the locked block.
    ViewChange(Signed<ViewChange>, Option<Operations>),
    NewView(Signed<NewView>),
    Status(Status),
    /// Asks for the blocks from `height` or, if they are gone, a piece of a checkpoint.
    Pull {
        height: u64,
        piece: u32,
    },
    Decided(Vec<(Quorum<Ballot>, Operations)>),
    Piece(Box<Piece>),
}

impl Message {
    pub fn needs_signature(&self) -> bool {
        matches!(self, Message::Status(_) | Message::Pull { .. } | Message::Decided(_) | Message::Piece(_))
    }
}

impl From<Message> for crate::message::Message {
    fn from(message: Message) -> Self {
        Self::Agreement(message)
    }
}

pub(crate) type Operations = Vec<Arc<Operation>>;

/// An operation, with what its encoding gave.
#[derive(Clone, Debug)]
pub(crate) struct Measured {
    pub operation: Arc<Operation>,
    pub digest: Digest,
    pub bytes: usize,
}

impl Measured {
    pub fn new(operation: Arc<Operation>) -> Measured {
        let encoded = wire::encode(&(b'o', &operation));
        Measured { operation, digest: Digest::of(&encoded), bytes: encoded.len() }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub digest: Digest,
    pub contents: Vec<Measured>,
}

impl Block {
    /// A block is closed once it is this long, or has this many operations.
    pub const FULL_BYTES: usize = 1 << 20;
    pub const OPERATIONS_MAX: usize = 256;

    pub fn new(contents: Vec<Measured>) -> Block {
        let digests: Vec<Digest> = contents.iter().map(|measured| measured.digest).collect();
        Block { digest: Digest::of(&wire::encode(&(b'b', digests))), contents }
    }

    pub fn measure(operations: Operations) -> Block {
        Block::new(operations.into_iter().map(Measured::new).collect())
    }

    pub fn operations(&self) -> Operations {
        self.contents.iter().map(|measured| measured.operation.clone()).collect()
    }

    pub fn bytes(&self) -> usize {
        self.contents.iter().map(|measured| measured.bytes).sum()
    }

    pub fn is_within_limits(&self, group: &Group) -> bool {
        self.contents.len() <= Block::OPERATIONS_MAX && self.bytes() <= Block::FULL_BYTES + group.operation_bytes_max()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Phase {
    Prepare,
    Commit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ballot {
    pub phase: Phase,
    pub view: u64,
    pub height: u64,
    pub block: Digest,
}

impl Domain for Ballot {
    const TAG: &'static str = "ballot";
}

impl Ballot {
    pub fn contradicts(&self, other: &Ballot) -> bool {
        self.block != other.block && *self == Ballot { block: self.block, ..*other }
    }
}

pub(super) fn quorum_size(group: &Group) -> usize {
    if planted(Bug::SmallQuorum) { group.one_correct() } else { group.quorum() }
}

/// One statement, signed by 2f+1 replicas.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Quorum<T> {
    pub body: T,
    pub signatures: Vec<(Party, Signature)>,
}

impl<T: Domain + Copy + PartialEq> Quorum<T> {
    /// `signed` must be checked, and hold `body` at most once for each replica.
    pub fn gather<'a>(group: &Group, body: T, signed: impl Iterator<Item = &'a Signed<T>>) -> Option<Quorum<T>>
    where
        T: 'a,
    {
        let matching = signed.filter(|signed| signed.body == body).map(|signed| (signed.signer, signed.signature));
        let signatures: Vec<_> = matching.take(quorum_size(group)).collect();
        (signatures.len() == quorum_size(group)).then_some(Quorum { body, signatures })
    }

    pub fn parts(&self) -> impl Iterator<Item = Signed<T>> {
        self.signatures.iter().map(|&(signer, signature)| Signed { signer, body: self.body, signature })
    }

    pub fn is_sound(&self, post: &mut Post) -> bool {
        are_replicas(quorum_size(&post.group), self.signatures.iter().map(|(signer, _)| *signer))
            && self.parts().all(|signed| post.check(&signed))
    }
}

/// The replica votes in no earlier view from now on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ViewChange {
    pub view: u64,
    /// The commits of its last block, which prove its height.
    pub last: Option<Quorum<Ballot>>,
    /// The prepares of the block that it has voted to commit at that height.
    pub lock: Option<Quorum<Ballot>>,
}

impl Domain for ViewChange {
    const TAG: &'static str = "view change";
}

impl ViewChange {
    pub fn height(&self) -> u64 {
        self.last.as_ref().map_or(0, |last| last.body.height.saturating_add(1))
    }

    pub fn is_sound(&self, post: &mut Post) -> bool {
        let fits =
            |lock: &Ballot| lock.phase == Phase::Prepare && lock.height == self.height() && lock.view < self.view;
        self.last.as_ref().is_none_or(|last| last.body.phase == Phase::Commit && last.is_sound(post))
            && self.lock.as_ref().is_none_or(|lock| fits(&lock.body) && lock.is_sound(post))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct NewView {
    pub view: u64,
    pub changes: Vec<Signed<ViewChange>>,
}

impl Domain for NewView {
    const TAG: &'static str = "new view";
}

impl NewView {
    /// The height at which the view starts, and the block that it must order there, if one may have been committed.
    pub fn start(&self) -> (u64, Option<Digest>) {
        let changes = || self.changes.iter().map(|change| &change.body);
        let height = changes().map(ViewChange::height).max().unwrap_or(0);
        let locks = changes().filter_map(|change| change.lock.as_ref()).filter(|lock| lock.body.height == height);
        let block = locks.max_by_key(|lock| lock.body.view).map(|lock| lock.body.block);
        (height, block.filter(|_| !planted(Bug::IgnoreLock)))
    }
}

/// The ledger after `height` blocks, as a hash of its pieces' hashes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub height: u64,
    pub ledger: Digest,
}

impl Domain for Checkpoint {
    const TAG: &'static str = "checkpoint";
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Status {
    pub view: u64,
    /// Whether the view has begun.
    pub active: bool,
    pub height: u64,
    pub stable: Option<Quorum<Checkpoint>>,
    pub unstable: Vec<Signed<Checkpoint>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Piece {
    pub stable: Quorum<Checkpoint>,
    pub last: Quorum<Ballot>,
    pub digests: Vec<Digest>,
    pub index: u32,
    #[serde(with = "wire::blob")]
    pub bytes: Bytes,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Record {
    Left {
        for_view: u64,
    },
    Entered(Signed<NewView>),
    Prepared(Ballot),
    Locked(Quorum<Ballot>, Operations),
    /// Without operations, it is the locked block.
    Decided(Quorum<Ballot>, Option<Operations>),
    Stable(Quorum<Checkpoint>),
    Snapshot {
        stable: Quorum<Checkpoint>,
        last: Quorum<Ballot>,
        #[serde(with = "wire::blob")]
        ledger: Bytes,
    },
}

impl From<Record> for crate::record::Record {
    fn from(record: Record) -> Self {
        Self::Agreement(record)
    }
}
