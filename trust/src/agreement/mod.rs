//! PBFT with signatures, and one block in flight.
//!
//! With one block in flight, a view change carries two quorums where PBFT's carries a window of them. Blocks grow with
//! the load instead. This file has the normal case.

mod catch_up;
mod log;
mod message;
mod pool;
mod view;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use self::catch_up::CatchUp;
use self::log::Log;
pub(crate) use self::message::{Ballot, Block, Message, Phase, Record, ViewChange};
use self::message::{Measured, NewView, Operations, Quorum};
use self::pool::Pool;
use crate::faults::{ReplicaFault, ReplicaFaults};
use crate::frame::Post;
use crate::keys::Signed;
use crate::ledger::{Effect, Ledger, Operation, Word};
use crate::party::{Party, Refusal};
use crate::planted::{Bug, planted};
use crate::proof::Offence;

/// For how many heights messages are kept that come before their turn.
const AHEAD: u64 = 4;

pub(crate) struct Agreement {
    me: u16,
    pub ledger: Ledger,
    /// For the replica to take.
    pub effects: Vec<Effect>,
    pub offences: Vec<Offence>,
    pub faults: ReplicaFaults,
    pub view: u64,
    /// How many blocks have been applied.
    pub height: u64,
    /// What began the view. The first view needs nothing, and a later one has not begun without it.
    new_view: Option<Signed<NewView>>,
    /// This replica's last prepare.
    prepared: Option<Ballot>,
    /// The block that it has voted to commit at this height, and the prepares that let it.
    lock: Option<(Quorum<Ballot>, Block)>,
    /// The leader's blocks in this view, by height.
    proposals: BTreeMap<u64, Block>,
    /// Each replica's ballot of the latest view, by height and phase.
    ballots: BTreeMap<(u64, Phase, Party), Signed<Ballot>>,
    /// Each replica's latest view change, and the block that came with it.
    changes: BTreeMap<Party, (Signed<ViewChange>, Option<Block>)>,
    /// When to give up on a view that 2f+1 have asked for and that has not begun.
    give_up_at: Option<Duration>,
    fruitless_views: u32,
    repeat_at: Duration,
    pool: Pool,
    log: Log,
    catch_up: CatchUp,
}

impl Agreement {
    pub fn new(me: u16) -> Agreement {
        Agreement {
            me,
            ledger: Ledger::new(),
            effects: Vec::new(),
            offences: Vec::new(),
            faults: ReplicaFaults::default(),
            view: 0,
            height: 0,
            new_view: None,
            prepared: None,
            lock: None,
            proposals: BTreeMap::new(),
            ballots: BTreeMap::new(),
            changes: BTreeMap::new(),
            give_up_at: None,
            fruitless_views: 0,
            repeat_at: Duration::ZERO,
            pool: Pool::default(),
            log: Log::default(),
            catch_up: CatchUp::default(),
        }
    }

    fn is_active(&self) -> bool {
        self.view == 0 || self.new_view.is_some()
    }

    fn leader(&self, post: &Post) -> u16 {
        leader_of(post, self.view)
    }

    pub fn has_room(&self) -> bool {
        self.pool.has_room(Party::Replica(self.me), true)
    }

    /// This replica's words that are not yet ordered.
    pub fn own_words(&self) -> impl Iterator<Item = &Word> {
        self.pool.of(Party::Replica(self.me)).filter_map(|measured| match &*measured.operation {
            Operation::Word(word) => Some(&word.body),
            Operation::Events(_) => None,
        })
    }

    /// The word is sent again and again until the ledger no longer wants it.
    pub fn submit(&mut self, post: &mut Post, word: Signed<Word>) {
        let operation = Arc::new(Operation::Word(word));
        post.broadcast(&Message::Submit(operation.clone()).into());
        self.pool.add(post.now, Measured::new(operation));
    }

    pub fn receive(&mut self, post: &mut Post, sender: Party, message: Message) -> Result<(), Refusal> {
        match (sender, message) {
            (_, Message::Submit(operation)) => self.receive_operation(post, operation),
            (Party::Replica(_), Message::Propose(ballot, operations)) => {
                self.receive_proposal(post, ballot, operations)
            }
            (Party::Replica(_), Message::Ballot(ballot)) => self.receive_ballot(post, ballot),
            (Party::Replica(_), Message::ViewChange(change, block)) => self.receive_view_change(post, change, block),
            (Party::Replica(_), Message::NewView(new_view)) => self.receive_new_view(post, new_view),
            (Party::Replica(peer), Message::Status(status)) => self.receive_status(post, peer, status),
            (Party::Replica(peer), Message::Pull { height, piece }) => {
                self.answer_pull(post, peer, height, piece);
                Ok(())
            }
            (Party::Replica(_), Message::Decided(blocks)) => self.receive_decided(post, blocks),
            (Party::Replica(_), Message::Piece(piece)) => self.receive_piece(post, *piece),
            _ => Err(Refusal::Malformed),
        }
    }

    fn receive_operation(&mut self, post: &mut Post, operation: Arc<Operation>) -> Result<(), Refusal> {
        let origin = operation.origin();
        if !self.ledger.wants(&post.group, &operation) || !self.pool.has_room(origin, false) {
            return Ok(());
        }
        if let Operation::Events(batch) = &*operation {
            let next = match self.pool.of(origin).next_back().map(|last| &*last.operation) {
                Some(Operation::Events(last)) => last.body.index + 1,
                _ => self.ledger.next_batch(origin),
            };
            // Out of turn it could not be applied, and the leader would order it again and again.
            if batch.body.index != next.max(batch.body.oldest) {
                return Ok(());
            }
        }
        let measured = Measured::new(operation);
        if !self.pool.contains(origin, measured.digest) {
            self.check(post, &measured)?;
            self.pool.add(post.now, measured);
        }
        Ok(())
    }

    fn check(&mut self, post: &mut Post, measured: &Measured) -> Result<(), Refusal> {
        if measured.bytes > post.group.operation_bytes_max() {
            return Err(Refusal::Malformed);
        }
        measured.operation.check(post).inspect_err(|_| {
            if let Operation::Word(word) = &*measured.operation
                && matches!(&word.body, Word::Report(report) if report.lists_a_name_twice())
                && post.check(word)
            {
                self.offences.push(Offence::NameTwice(word.clone()));
            }
        })
    }

    fn receive_proposal(
        &mut self,
        post: &mut Post,
        ballot: Signed<Ballot>,
        operations: Operations,
    ) -> Result<(), Refusal> {
        let Ballot { phase, view, height, block: digest } = ballot.body;
        if phase != Phase::Prepare || ballot.signer != Party::Replica(leader_of(post, view)) {
            return Err(Refusal::Malformed);
        }
        if !post.check(&ballot) {
            return Err(Refusal::Forged);
        }
        self.note(ballot);
        if view != self.view || !self.is_near(height) || self.proposals.contains_key(&height) {
            return Ok(());
        }
        let block = Block::measure(operations);
        if block.digest != digest || !block.is_within_limits(&post.group) {
            return Err(Refusal::Malformed);
        }
        for measured in &block.contents {
            if !self.pool.contains(measured.operation.origin(), measured.digest) {
                self.check(post, measured)?;
            }
        }
        self.proposals.insert(height, block);
        Ok(())
    }

    fn receive_ballot(&mut self, post: &mut Post, ballot: Signed<Ballot>) -> Result<(), Refusal> {
        if ballot.body.height >= self.height {
            if ballot.signer.replica().is_none() || !post.check(&ballot) {
                return Err(Refusal::Forged);
            }
            self.note(ballot);
        }
        Ok(())
    }

    fn is_near(&self, height: u64) -> bool {
        (self.height..self.height + AHEAD).contains(&height)
    }

    /// Keeps a ballot whose signature has been checked.
    fn note(&mut self, ballot: Signed<Ballot>) {
        let Ballot { phase, view, height, .. } = ballot.body;
        self.catch_up.saw(ballot.signer, height);
        if !self.is_near(height) {
            return;
        }
        match self.ballots.get(&(height, phase, ballot.signer)) {
            Some(known) if known.body.contradicts(&ballot.body) => {
                self.offences.push(Offence::TwoBallots(known.clone(), ballot));
            }
            Some(known) if known.body.view >= view => {}
            _ => _ = self.ballots.insert((height, phase, ballot.signer), ballot),
        }
    }

    pub fn poll(&mut self, post: &mut Post) {
        self.check_view(post);
        while self.step(post) {}
        self.pull_if_behind(post);
        if self.repeat_at <= post.now {
            self.repeat_at = post.now + post.group.settings.patience;
            self.repeat(post);
        }
    }

    /// Does all that can be done at this height, and says whether a block was applied.
    fn step(&mut self, post: &mut Post) -> bool {
        if !self.log.has_room(post, self.height) {
            return false;
        }
        if self.is_active() && self.prepared.is_none_or(|last| (last.view, last.height) < (self.view, self.height)) {
            self.prepare(post);
        }
        let Some(block) = self.proposals.get(&self.height) else { return false };
        let prepare = Ballot { phase: Phase::Prepare, view: self.view, height: self.height, block: block.digest };
        let commit = Ballot { phase: Phase::Commit, ..prepare };
        if self.prepared == Some(prepare)
            && self.lock.as_ref().is_none_or(|(lock, _)| lock.body.view < self.view)
            && let Some(prepares) = Quorum::gather(&post.group, prepare, self.ballots.values())
        {
            post.store(&Record::Locked(prepares.clone(), block.operations()).into());
            self.lock = Some((prepares, block.clone()));
            self.cast(post, commit);
        }
        let Some(commits) = Quorum::gather(&post.group, commit, self.ballots.values()) else { return false };
        let Some(block) = self.proposals.remove(&self.height) else { return false };
        self.fruitless_views = 0;
        self.decide(post, commits, block);
        true
    }

    fn prepare(&mut self, post: &mut Post) {
        let (start, bound) = self.new_view.as_ref().map_or((0, None), |new_view| new_view.body.start());
        let unbound = match self.leader(post) == self.me {
            true => self.faults.has(ReplicaFault::TwoFaced),
            false => planted(Bug::TrustNewLeader),
        };
        let bound = bound.filter(|_| self.height == start && !unbound);
        if self.height < start {
            return;
        }
        if self.leader(post) == self.me && !self.faults.has(ReplicaFault::Stall) {
            let block = match bound {
                Some(digest) => self.locked_block(digest),
                None => self.pool.block(),
            };
            self.proposals.extend(block.map(|block| (self.height, block)));
        }
        let digest = self.proposals.get(&self.height).map(|block| block.digest);
        if let Some(block) = digest.filter(|digest| bound.is_none_or(|bound| bound == *digest)) {
            let ballot = Ballot { phase: Phase::Prepare, view: self.view, height: self.height, block };
            self.prepared = Some(ballot);
            post.store(&Record::Prepared(ballot).into());
            self.cast(post, ballot);
        }
    }

    fn cast(&mut self, post: &mut Post, ballot: Ballot) {
        let signed = post.identity.sign(ballot);
        self.note(signed.clone());
        let led = self.proposals.get(&ballot.height).filter(|_| self.leader(post) == self.me);
        let message = match led {
            Some(block) if ballot.phase == Phase::Prepare => Message::Propose(signed, block.operations()),
            _ => Message::Ballot(signed),
        };
        match led {
            Some(block) if self.faults.has(ReplicaFault::TwoFaced) => {
                crate::faults::lead_twice(post, ballot, block, message)
            }
            _ => post.broadcast(&message.into()),
        }
    }

    /// Sends again whatever may have been lost.
    fn repeat(&mut self, post: &mut Post) {
        self.tell_status(post);
        if !self.is_active() {
            self.tell_view_change(post);
        }
        if let Some(prepare) = self.prepared.filter(|last| (last.view, last.height) == (self.view, self.height)) {
            self.cast(post, prepare);
            if self.lock.as_ref().is_some_and(|(lock, _)| lock.body == prepare) {
                self.cast(post, Ballot { phase: Phase::Commit, ..prepare });
            }
        }
        let leader = self.leader(post);
        for (origin, queue) in self.pool.overdue(post.now, post.group.settings.heartbeat()) {
            let submit = |measured: &Measured| Message::Submit(measured.operation.clone()).into();
            if origin == Party::Replica(self.me) {
                queue.waiting.iter().for_each(|measured| post.broadcast(&submit(measured)));
            } else {
                // A faulty origin could keep it from the leader, to have the leader blamed.
                queue.waiting.front().into_iter().for_each(|measured| post.send_to([leader], &submit(measured)));
            }
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.pool.held_bytes() + self.log.held_bytes() + self.proposals.values().map(Block::bytes).sum::<usize>()
    }
}

fn leader_of(post: &Post, view: u64) -> u16 {
    (view % u64::from(post.group.replicas())) as u16
}
