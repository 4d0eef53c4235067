//! Replacing a leader.

use super::message::{Block, Message, NewView, Operations, Record, ViewChange};
use super::{Agreement, leader_of};
use crate::frame::Post;
use crate::keys::{Signed, are_replicas};
use crate::party::{Party, Refusal, reached_by};
use crate::planted::{Bug, planted};
use crate::wire::Digest;

const DOUBLINGS_MAX: u32 = 10;

impl Agreement {
    pub(super) fn check_view(&mut self, post: &mut Post) {
        let timeout =
            post.group.settings.view_timeout * (1 << self.fruitless_views.saturating_sub(1).min(DOUBLINGS_MAX));
        if self.catch_up.is_surely_behind(post, self.height) {
            // What waits here may have been ordered long ago.
            self.pool.restart_timers(post.now);
        }
        let expired = match self.is_active() {
            true => self.pool.overdue(post.now, timeout).next().is_some(),
            false => self.give_up_at.is_some_and(|at| at <= post.now),
        };
        let asked = |count| reached_by(count, self.changes.values().map(|(change, _)| change.body.view)).unwrap_or(0);
        let view = asked(post.group.one_correct()).max(self.view + u64::from(expired && !planted(Bug::NoViewChange)));
        if view > self.view {
            post.store(&Record::Left { for_view: view }.into());
            self.leave_for(view);
            self.fruitless_views += 1;
            self.tell_view_change(post);
        }
        if self.is_active() {
            return;
        }
        // A replica that is alone in its doubt waits, or it would run ahead through views that nobody else wants.
        if self.changes.values().filter(|(change, _)| change.body.view >= self.view).count() >= post.group.quorum() {
            self.give_up_at.get_or_insert(post.now + timeout);
        }
        if self.leader(post) == self.me {
            self.begin_view(post);
        }
    }

    pub(super) fn leave_for(&mut self, view: u64) {
        (self.view, self.new_view, self.give_up_at) = (view, None, None);
        self.proposals.clear();
    }

    pub(super) fn tell_view_change(&mut self, post: &mut Post) {
        let (lock, block) = self.lock.clone().unzip();
        let change = post.identity.sign(ViewChange { view: self.view, last: self.log.last().cloned(), lock });
        let leader = self.leader(post);
        let others = (0..post.group.replicas()).filter(|replica| *replica != leader);
        post.send_to(others, &Message::ViewChange(change.clone(), None).into());
        post.send_to([leader], &Message::ViewChange(change.clone(), block.as_ref().map(Block::operations)).into());
        self.changes.insert(change.signer, (change, block));
    }

    pub(super) fn receive_view_change(
        &mut self,
        post: &mut Post,
        change: Signed<ViewChange>,
        operations: Option<Operations>,
    ) -> Result<(), Refusal> {
        let view = change.body.view;
        let superseded = self.changes.get(&change.signer).is_some_and(|(known, block)| {
            known.body.view > view || known.body.view == view && (block.is_some() || operations.is_none())
        });
        if superseded || view < self.view + u64::from(self.is_active()) {
            return Ok(());
        }
        if !is_sound(post, &change) {
            return Err(Refusal::Forged);
        }
        let locked = change.body.lock.as_ref().map(|lock| lock.body.block);
        let block = operations.map(Block::measure).filter(|block| Some(block.digest) == locked);
        self.catch_up.saw(change.signer, change.body.height());
        self.changes.insert(change.signer, (change, block));
        Ok(())
    }

    fn begin_view(&mut self, post: &mut Post) {
        // A lock without its block could bind the leader to propose what it does not have.
        let usable = self
            .changes
            .values()
            .filter(|(change, block)| change.body.view == self.view && change.body.lock.is_some() == block.is_some());
        let changes: Vec<_> = usable.map(|(change, _)| change.clone()).take(post.group.quorum()).collect();
        if changes.len() == post.group.quorum() {
            let new_view = post.identity.sign(NewView { view: self.view, changes });
            post.broadcast(&Message::NewView(new_view.clone()).into());
            post.store(&Record::Entered(new_view.clone()).into());
            self.enter(post, new_view);
        }
    }

    pub(super) fn receive_new_view(&mut self, post: &mut Post, new_view: Signed<NewView>) -> Result<(), Refusal> {
        let NewView { view, changes } = &new_view.body;
        if *view < self.view + u64::from(self.is_active()) {
            return Ok(());
        }
        let sound = new_view.signer == Party::Replica(leader_of(post, *view))
            && are_replicas(post.group.quorum(), changes.iter().map(|change| change.signer))
            && post.check(&new_view)
            && changes.iter().all(|change| change.body.view == *view && is_sound(post, change));
        if !sound {
            return Err(Refusal::Forged);
        }
        post.store(&Record::Entered(new_view.clone()).into());
        self.enter(post, new_view);
        Ok(())
    }

    pub(super) fn enter(&mut self, post: &Post, new_view: Signed<NewView>) {
        if new_view.body.view > self.view {
            self.leave_for(new_view.body.view);
        }
        self.new_view = Some(new_view);
        self.pool.restart_timers(post.now);
    }

    pub(super) fn locked_block(&self, digest: Digest) -> Option<Block> {
        let others = self.changes.values().filter_map(|(_, block)| block.as_ref());
        others.chain(self.lock.as_ref().map(|(_, block)| block)).find(|block| block.digest == digest).cloned()
    }
}

fn is_sound(post: &mut Post, change: &Signed<ViewChange>) -> bool {
    change.signer.replica().is_some() && post.check(change) && change.body.is_sound(post)
}
