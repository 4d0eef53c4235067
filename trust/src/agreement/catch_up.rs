//! How a replica that is behind gets blocks, or a checkpoint in pieces, from one peer at a time.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Agreement;
use super::log::{PIECE_BYTES, digest_of_pieces};
use super::message::{Ballot, Block, Checkpoint, Message, Operations, Phase, Piece, Quorum, Record};
use crate::faults::ReplicaFault;
use crate::frame::Post;
use crate::party::{Party, Refusal};
use crate::planted::{Bug, planted};
use crate::wire::Digest;

#[derive(Default)]
pub(super) struct CatchUp {
    /// The greatest height that each replica has claimed.
    heights: BTreeMap<u16, u64>,
    asked: u16,
    /// Set while some peer is ahead. Being a moment behind is normal, so the first pull waits.
    pull_at: Option<Duration>,
    /// The last pull was answered, so the next goes to the same peer, at once.
    answered: bool,
    /// A checkpoint, how many of its pieces have come, and their bytes.
    partial: Option<(Checkpoint, u32, Vec<u8>)>,
}

impl CatchUp {
    pub fn saw(&mut self, peer: Party, height: u64) {
        if let Party::Replica(peer) = peer {
            let known = self.heights.entry(peer).or_default();
            *known = height.max(*known);
        }
    }

    pub fn moved(&mut self, post: &Post, height: u64) {
        self.pull_at = self.pull_at.map(|_| post.now + post.group.settings.heartbeat());
        self.partial.take_if(|(checkpoint, ..)| checkpoint.height <= height);
    }

    pub fn is_surely_behind(&self, post: &Post, height: u64) -> bool {
        self.heights.values().filter(|claimed| **claimed > height).count() >= post.group.one_correct()
    }
}

impl Agreement {
    pub(super) fn pull_if_behind(&mut self, post: &mut Post) {
        let (state, heartbeat) = (&mut self.catch_up, post.group.settings.heartbeat());
        let answered = std::mem::take(&mut state.answered);
        let ahead = || state.heights.iter().filter(|(_, claimed)| **claimed > self.height).map(|(peer, _)| *peer);
        let Some(peer) = ahead().find(|peer| *peer >= state.asked + u16::from(!answered)).or(ahead().next()) else {
            state.pull_at = None;
            return;
        };
        if answered || *state.pull_at.get_or_insert(post.now + heartbeat) <= post.now {
            (state.asked, state.pull_at) = (peer, Some(post.now + heartbeat));
            let piece = state.partial.as_ref().map_or(0, |(_, count, _)| *count);
            post.send_to([peer], &Message::Pull { height: self.height, piece }.into());
        }
    }

    pub(super) fn answer_pull(&self, post: &mut Post, peer: u16, height: u64, piece: u32) {
        let lying = self.faults.has(ReplicaFault::LieInSync);
        if let Some(at) = self.log.blocks.iter().position(|(commits, _)| commits.body.height == height) {
            let mut bytes = 0;
            let fitting = self.log.blocks.range(at..).take(32).take_while(|(_, block)| {
                let room = bytes < Block::FULL_BYTES;
                bytes += block.bytes();
                room
            });
            let blocks = fitting.map(|(commits, block)| {
                let mut operations = block.operations();
                operations.truncate(operations.len().saturating_sub(usize::from(lying)));
                (commits.clone(), operations)
            });
            post.send_to([peer], &Message::Decided(blocks.collect()).into());
        } else if let Some((stable, snapshot)) = self.log.stable.as_ref().filter(|_| self.log.stable_height() > height)
        {
            let index = if (piece as usize) < snapshot.digests.len() { piece } else { 0 };
            let start = index as usize * PIECE_BYTES;
            let mut bytes = snapshot.ledger.slice(start..snapshot.ledger.len().min(start + PIECE_BYTES));
            if lying {
                bytes = crate::faults::flip(&bytes);
            }
            let (stable, last, digests) = (stable.clone(), snapshot.last.clone(), snapshot.digests.clone());
            post.send_to([peer], &Message::Piece(Box::new(Piece { stable, last, digests, index, bytes })).into());
        }
    }

    pub(super) fn receive_decided(
        &mut self,
        post: &mut Post,
        blocks: Vec<(Quorum<Ballot>, Operations)>,
    ) -> Result<(), Refusal> {
        for (commits, operations) in blocks {
            if commits.body.height != self.height || !self.log.has_room(post, self.height) {
                continue;
            }
            let block = Block::measure(operations);
            if (commits.body.phase, commits.body.block) != (Phase::Commit, block.digest) || !commits.is_sound(post) {
                return Err(Refusal::Forged);
            }
            // This is where a leader is caught that showed this replica another block.
            commits.parts().for_each(|ballot| self.note(ballot));
            self.decide(post, commits, block);
            self.catch_up.answered = true;
        }
        Ok(())
    }

    pub(super) fn receive_piece(&mut self, post: &mut Post, piece: Piece) -> Result<(), Refusal> {
        let Piece { stable, last, digests, index, bytes } = piece;
        let checkpoint = stable.body;
        if checkpoint.height <= self.height {
            return Ok(());
        }
        let sound = digest_of_pieces(&digests) == checkpoint.ledger
            && (digests.get(index as usize) == Some(&Digest::of(&bytes)) || planted(Bug::UncheckedSnapshot))
            && (last.body.phase, last.body.height) == (Phase::Commit, checkpoint.height - 1)
            && stable.is_sound(post)
            && last.is_sound(post);
        if !sound {
            return Err(Refusal::Forged);
        }
        self.catch_up.answered |=
            self.catch_up.partial.take_if(|(older, ..)| older.height < checkpoint.height).is_some();
        let (wanted, count, ledger) = self.catch_up.partial.get_or_insert((checkpoint, 0, Vec::new()));
        if (*wanted, *count) != (checkpoint, index) {
            return Ok(());
        }
        ledger.extend_from_slice(&bytes);
        *count += 1;
        self.catch_up.answered = true;
        if *count as usize == digests.len() {
            let ledger = bytes::Bytes::from(std::mem::take(ledger));
            self.install(post, stable.clone(), last.clone(), ledger.clone()).expect("2f+1 replicas signed this ledger");
            post.store(&Record::Snapshot { stable, last, ledger }.into());
        }
        Ok(())
    }
}
