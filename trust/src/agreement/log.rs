//! Decided blocks, the checkpoints that bound them, and coming back from a restart.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;

use super::Agreement;
use super::message::{Ballot, Block, Checkpoint, Message, Quorum, Record, Status};
use crate::frame::Post;
use crate::keys::Signed;
use crate::ledger::Effect;
use crate::party::{Error, Party, Refusal};
use crate::planted::{Bug, planted};
use crate::wire::{self, Digest};

/// Small in tests, so that a snapshot has several pieces.
pub(super) const PIECE_BYTES: usize = if cfg!(test) { 1 << 10 } else { 1 << 20 };

#[derive(Default)]
pub(super) struct Log {
    /// The blocks since the stable checkpoint before the last, so a replica that is a little behind needs no snapshot.
    pub blocks: VecDeque<(Quorum<Ballot>, Block)>,
    pub stable: Option<(Quorum<Checkpoint>, Snapshot)>,
    /// At most two, oldest first.
    unstable: Vec<(Signed<Checkpoint>, Snapshot)>,
    /// The unstable checkpoints of each other replica.
    heard: BTreeMap<u16, Vec<Signed<Checkpoint>>>,
}

pub(super) struct Snapshot {
    pub ledger: Bytes,
    pub digests: Vec<Digest>,
    /// The commits of the last block in it.
    pub last: Quorum<Ballot>,
}

impl Snapshot {
    fn new(ledger: Bytes, last: Quorum<Ballot>) -> Snapshot {
        Snapshot { digests: ledger.chunks(PIECE_BYTES).map(Digest::of).collect(), ledger, last }
    }
}

pub(super) fn digest_of_pieces(digests: &[Digest]) -> Digest {
    Digest::of(&wire::encode(&(b's', digests)))
}

impl Log {
    pub fn stable_height(&self) -> u64 {
        self.stable.as_ref().map_or(0, |(stable, _)| stable.body.height)
    }

    pub fn has_room(&self, post: &Post, height: u64) -> bool {
        height < self.stable_height() + 2 * post.group.settings.checkpoint_blocks
    }

    pub fn last(&self) -> Option<&Quorum<Ballot>> {
        let in_snapshot = self.stable.as_ref().map(|(_, snapshot)| &snapshot.last);
        self.blocks.back().map(|(commits, _)| commits).or(in_snapshot)
    }

    /// Does nothing unless this replica has made the same checkpoint.
    fn stabilise(&mut self, stable: Quorum<Checkpoint>) {
        let Some(at) = self.unstable.iter().position(|(own, _)| own.body == stable.body) else { return };
        let keep_from = if planted(Bug::KeepWholeLog) { 0 } else { self.stable_height() };
        self.blocks.retain(|(commits, _)| commits.body.height >= keep_from);
        self.stable = self.unstable.drain(..=at).next_back().map(|(_, snapshot)| (stable, snapshot));
    }

    pub fn held_bytes(&self) -> usize {
        let snapshots =
            self.unstable.iter().map(|(_, snapshot)| snapshot).chain(self.stable.iter().map(|(_, snapshot)| snapshot));
        let blocks = self.blocks.iter().map(|(_, block)| block.bytes());
        snapshots.map(|snapshot| snapshot.ledger.len()).chain(blocks).sum()
    }
}

impl Agreement {
    pub(super) fn decide(&mut self, post: &mut Post, commits: Quorum<Ballot>, block: Block) {
        let stored = self.lock.as_ref().is_some_and(|(_, locked)| locked.digest == block.digest);
        post.store(&Record::Decided(commits.clone(), (!stored).then(|| block.operations())).into());
        self.apply(post, commits, block);
        if self.height.is_multiple_of(post.group.settings.checkpoint_blocks) {
            self.tell_status(post);
            self.count_checkpoints(post);
        }
    }

    fn apply(&mut self, post: &Post, commits: Quorum<Ballot>, block: Block) {
        for measured in &block.contents {
            self.ledger.apply(&post.group, &measured.operation, &mut self.effects);
        }
        self.move_to(post, self.height + 1);
        if self.height.is_multiple_of(post.group.settings.checkpoint_blocks) {
            let snapshot = Snapshot::new(wire::encode(&self.ledger).into(), commits.clone());
            let checkpoint = Checkpoint { height: self.height, ledger: digest_of_pieces(&snapshot.digests) };
            self.log.unstable.push((post.identity.sign(checkpoint), snapshot));
        }
        self.log.blocks.push_back((commits, block));
    }

    fn move_to(&mut self, post: &Post, height: u64) {
        self.height = height;
        self.lock = None;
        self.proposals.retain(|proposed, _| *proposed >= height);
        self.ballots.retain(|(voted, ..), _| *voted >= height);
        self.pool.retain(post.now, |operation| self.ledger.wants(&post.group, operation));
        self.catch_up.moved(post, height);
    }

    /// The snapshot must be the one that `stable` names.
    pub(super) fn install(
        &mut self,
        post: &Post,
        stable: Quorum<Checkpoint>,
        last: Quorum<Ballot>,
        ledger: Bytes,
    ) -> Option<()> {
        self.ledger = wire::decode(&ledger)?;
        self.effects.push(Effect::Replaced);
        self.move_to(post, stable.body.height);
        self.log = Log { stable: Some((stable, Snapshot::new(ledger, last))), ..Log::default() };
        Some(())
    }

    pub(super) fn tell_status(&self, post: &mut Post) {
        let status = Status {
            view: self.view,
            active: self.is_active(),
            height: self.height,
            stable: self.log.stable.as_ref().map(|(stable, _)| stable.clone()),
            unstable: self.log.unstable.iter().map(|(checkpoint, _)| checkpoint.clone()).collect(),
        };
        post.broadcast(&Message::Status(status).into());
    }

    pub(super) fn receive_status(&mut self, post: &mut Post, peer: u16, status: Status) -> Result<(), Refusal> {
        let party = Party::Replica(peer);
        self.catch_up.saw(party, status.height);
        if let Some(new_view) = self.new_view.as_ref().filter(|_| (status.view, status.active) < (self.view, true)) {
            post.send(party, &Message::NewView(new_view.clone()).into());
        }
        if status.unstable.len() > 2 || !status.unstable.iter().all(|own| own.signer == party && post.check(own)) {
            return Err(Refusal::Forged);
        }
        let mut unstable = status.unstable;
        unstable.dedup_by_key(|checkpoint| checkpoint.body.height);
        self.log.heard.insert(peer, unstable);
        self.count_checkpoints(post);
        if let Some(stable) =
            status.stable.filter(|stable| self.log.unstable.iter().any(|(own, _)| own.body == stable.body))
        {
            if !stable.is_sound(post) {
                return Err(Refusal::Forged);
            }
            post.store(&Record::Stable(stable.clone()).into());
            self.log.stabilise(stable);
        }
        Ok(())
    }

    fn count_checkpoints(&mut self, post: &mut Post) {
        let stable =
            self.log.unstable.iter().rev().find_map(|(own, _)| {
                Quorum::gather(&post.group, own.body, self.log.heard.values().flatten().chain([own]))
            });
        if let Some(stable) = stable {
            post.store(&Record::Stable(stable.clone()).into());
            self.log.stabilise(stable);
        }
    }

    pub fn restore(&mut self, post: &Post, record: Record) -> Result<(), Error> {
        let broken = || Error::new("the replica's records of agreement have a gap");
        match record {
            Record::Left { for_view } => self.leave_for(for_view),
            Record::Entered(new_view) => self.enter(post, new_view),
            Record::Prepared(ballot) => self.prepared = Some(ballot).filter(|_| !planted(Bug::ForgetPrepare)),
            Record::Locked(prepares, operations) => {
                let block = Block::measure(operations);
                if prepares.body.view == self.view {
                    self.proposals.insert(self.height, block.clone());
                }
                self.lock = Some((prepares, block));
            }
            Record::Decided(commits, operations) => {
                let block = operations.map(Block::measure).or_else(|| self.lock.take().map(|(_, block)| block));
                let fits = |block: &Block| (commits.body.height, commits.body.block) == (self.height, block.digest);
                let block = block.filter(fits).ok_or_else(broken)?;
                self.apply(post, commits, block);
            }
            Record::Stable(stable) => self.log.stabilise(stable),
            Record::Snapshot { stable, last, ledger } => self.install(post, stable, last, ledger).ok_or_else(broken)?,
        }
        Ok(())
    }

    /// The fewest records that [`Agreement::restore`] needs.
    pub fn records(&self) -> Vec<Record> {
        let mut records = Vec::new();
        if let Some((stable, Snapshot { ledger, last, .. })) = &self.log.stable {
            records.push(Record::Snapshot { stable: stable.clone(), last: last.clone(), ledger: ledger.clone() });
        }
        let since = self.log.blocks.iter().filter(|(commits, _)| commits.body.height >= self.log.stable_height());
        records.extend(since.map(|(commits, block)| Record::Decided(commits.clone(), Some(block.operations()))));
        records.push(self.new_view.clone().map_or(Record::Left { for_view: self.view }, Record::Entered));
        records.extend(self.prepared.map(Record::Prepared));
        records.extend(self.lock.iter().map(|(lock, block)| Record::Locked(lock.clone(), block.operations())));
        records
    }

    #[cfg(any(test, fuzzing))]
    pub fn blocks(&self) -> impl Iterator<Item = (u64, Digest)> {
        self.log.blocks.iter().map(|(commits, block)| (commits.body.height, block.digest))
    }
}
