//! One rule at a consumer: the replicas' streams of votes, the open contexts, and the floor.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::tally::{Heard, Seal, Step, Stream, Tally};
use super::{Accepted, ConsumerNotice, Desk, Doubt};
use crate::change::RuleId;
use crate::context::Context;
use crate::merkle::LEAVES_MAX;
use crate::message::{self, Cover, Item, Message, Page, QUESTIONS_MAX};
use crate::party::{Party, Refusal, Time, reached_by};
use crate::planted::{Bug, planted};
use crate::proof::Offence;
use crate::settings::Settings;
use crate::statement::{self, Claim, Majority, Request, Stage};

/// What holding a statement costs beside its key and result.
const STATEMENT_COST: usize = 640;
/// How far beyond its floor a consumer asks for synchronisations, in contexts that need or may need one.
const SYNCHRONISING_MAX: usize = 256;

pub(super) struct Watch {
    pub rule: RuleId,
    /// The floor: every context below it is closed.
    pub settled: Context,
    pub streams: Vec<Stream>,
    tallies: BTreeMap<Context, Tally>,
}

impl Watch {
    pub fn new(rule: RuleId, settled: Context, replicas: u16) -> Watch {
        let stream = Stream { heard: settled.clone(), skipped: Context::FIRST, floor: Time::MIN, held_bytes: 0 };
        Watch { rule, settled, streams: vec![stream; replicas.into()], tallies: BTreeMap::new() }
    }

    pub fn settled_time(&self) -> Time {
        done_by(&self.settled)
    }

    pub fn receive(&mut self, desk: &mut Desk, replica: u16, page: Page) -> Result<(), Refusal> {
        let Page { cover, items, root, .. } = page;
        if items.len() > LEAVES_MAX || !items.iter().all(|item| is_well_formed(item, &desk.post.group.settings)) {
            return Err(Refusal::Malformed);
        }
        let seal = match root {
            _ if items.is_empty() => None,
            Some(root) if root.signer == Party::Replica(replica) && root.is_sound(&desk.post.group) => {
                let tree = message::tree(&self.rule, &items);
                Some(Arc::new(Seal { root, tree })).filter(|seal| seal.tree.root() == seal.root.body.0)
            }
            _ => None,
        };
        if seal.is_none() && !items.is_empty() {
            return Err(Refusal::Forged);
        }
        let mut may_open =
            self.streams[usize::from(replica)].held_bytes < desk.post.group.settings.consumer_bytes_max / 2;
        if let Some(cover) = &cover {
            if !self.follow(desk, replica, cover, &items)? {
                return Ok(());
            }
            may_open = true;
        }
        let Some(seal) = seal else { return Ok(()) };
        for (leaf, Item { context, stage, claim, result }) in items.into_iter().enumerate() {
            let opens = may_open && (cover.is_some() || stage == Stage::Agreed);
            if context >= self.settled && (opens || self.tallies.contains_key(&context)) {
                self.hear(desk, context, Heard { replica, stage, claim, result, seal: seal.clone(), leaf });
            }
        }
        Ok(())
    }

    /// Moves a replica's stream on, and says whether the page was the next in it.
    fn follow(&mut self, desk: &Desk, replica: u16, cover: &Cover, items: &[Item]) -> Result<bool, Refusal> {
        let Cover { from, until, floor, skipped } = cover;
        if from.key.len().max(until.key.len()) > Settings::KEY_BYTES_MAX
            || !items.iter().all(|item| item.stage == Stage::Voted && (from..until).contains(&&item.context))
        {
            return Err(Refusal::Malformed);
        }
        let stream = &mut self.streams[usize::from(replica)];
        stream.floor = stream.floor.max(*floor);
        // A replica at its limit is still heard if the floor is waiting for it.
        let room = stream.held_bytes < desk.post.group.settings.consumer_bytes_max || stream.heard <= self.settled;
        if !room || *until <= stream.heard || *from > stream.heard && !skipped {
            return Ok(false);
        }
        if *from > stream.heard {
            stream.skipped = from.clone();
        }
        stream.heard = until.clone();
        Ok(true)
    }

    fn hear(&mut self, desk: &mut Desk, context: Context, heard: Heard) {
        let tally = self.tallies.entry(context.clone()).or_default();
        if tally.closed {
            return;
        }
        match tally.heard.iter_mut().find(|known| (known.replica, known.stage) == (heard.replica, heard.stage)) {
            Some(known) if known.claim == heard.claim && known.result.is_empty() => known.result = heard.result,
            Some(known) if known.claim != heard.claim && heard.stage == Stage::Voted => {
                let (rule, first, second) = (self.rule.clone(), known.vote(), heard.vote());
                return desk.convict(Offence::TwoVotes { rule, context, first, second });
            }
            Some(_) => return,
            None => {
                let cost = STATEMENT_COST + context.key.len() + heard.result.len();
                self.streams[usize::from(heard.replica)].held_bytes += cost;
                desk.counters.votes += u64::from(heard.stage == Stage::Voted);
                tally.charges.push((heard.replica, cost));
                tally.heard.push(heard);
            }
        }
        let Some((stage, claim, result)) = tally.decision(&desk.post.group) else { return };
        let signers = tally.matching(stage, claim).cloned().collect();
        let accepted =
            Accepted { group: desk.post.group.id(), rule: self.rule.clone(), context, claim, stage, result, signers };
        for vote in tally.votes().filter(|vote| claim.contradicts(&vote.claim)) {
            desk.convict(Offence::WrongResult { accepted: accepted.certificate(), vote: vote.vote() });
        }
        desk.accept(accepted, tally);
        (tally.closed, tally.heard) = (true, Vec::new());
    }

    /// Takes the next step on every context that is due, and raises the floor. Gives when to come back.
    pub fn poll(&mut self, desk: &mut Desk) -> Duration {
        let (group, now) = (desk.post.group.clone(), desk.post.now);
        let reached = |count, of: fn(&Stream) -> &Context| {
            reached_by(count, self.streams.iter().map(of)).unwrap_or(&self.settled).clone()
        };
        let (passed, skipped) =
            (reached(group.quorum(), |stream| &stream.heard), reached(group.one_correct(), |stream| &stream.skipped));
        let expired =
            reached_by(group.one_correct(), self.streams.iter().map(|stream| stream.floor)).unwrap_or(Time::MIN);
        let passed = passed.max(skipped.clone());

        let (mut asks, mut majorities, mut requests) = (Vec::new(), Vec::new(), Vec::new());
        // Were later contexts to use up the consumer's share, the first could not be decided, nor the floor rise.
        let synchronising_max = SYNCHRONISING_MAX.min(group.settings.synchronisations_max.div_ceil(2));
        let certifying_max = group.settings.consumer_bytes_max / (2 * STATEMENT_COST * (group.quorum() + 1));
        let (mut wake_at, mut synchronising) = (Duration::MAX, 0);
        for (ahead, (context, tally)) in self.tallies.range_mut(..&passed).enumerate() {
            synchronising += usize::from(!tally.closed || matches!(tally.last, Some((Step::Synchronise, _))));
            if tally.closed {
                continue;
            }
            let since = *tally.due_since.get_or_insert(now);
            let step = tally.step(&group, context, &self.streams, since, now);
            if step == Step::Dismiss || context.end <= expired {
                let doubt = if step == Step::Dismiss { Doubt::Outvoted } else { Doubt::Expired };
                if tally.heard.iter().any(|heard| heard.claim.is_alert()) {
                    desk.counters.unconfirmed += 1;
                    desk.notices.push(ConsumerNotice::Unconfirmed {
                        rule: self.rule.clone(),
                        context: context.clone(),
                        doubt,
                    });
                }
                (tally.closed, tally.heard) = (true, Vec::new());
                continue;
            }
            match (step, tally.last) {
                (Step::Wait(until), _) => wake_at = wake_at.min(until),
                (Step::Synchronise, _) if synchronising > synchronising_max => {}
                (Step::Certify(_), _) if ahead > certifying_max => {}
                (_, Some((last, again_at))) if last == step && now < again_at => wake_at = wake_at.min(again_at),
                (_, last) => {
                    let first = u64::from(last.is_none_or(|(last, _)| last != step));
                    tally.last = Some((step, now + group.settings.patience));
                    match step {
                        Step::Certify(claim) => majorities.push((context.clone(), tally.majority(&group, claim))),
                        Step::Synchronise => {
                            desk.counters.synchronisations_asked += first;
                            let evidence = tally.votes().map(Heard::vote).collect();
                            requests.push(Request { rule: self.rule.clone(), context: context.clone(), evidence });
                        }
                        _ if planted(Bug::NeverAsk) => {}
                        _ => asks.push(context.clone()),
                    }
                }
            }
        }
        self.ask(desk, asks, majorities, requests);
        let before = self.tallies.len();
        self.settle(desk, passed, &skipped);
        // The floor has risen, so contexts that were too far ahead of it may have their turn.
        if (1..before).contains(&self.tallies.len()) { now } else { wake_at }
    }

    fn ask(&self, desk: &mut Desk, asks: Vec<Context>, majorities: Vec<(Context, Majority)>, requests: Vec<Request>) {
        for contexts in asks.chunks(QUESTIONS_MAX) {
            desk.post.broadcast(&Message::Ask { rule: self.rule.clone(), contexts: contexts.to_vec() });
        }
        let mut majorities = majorities.into_iter().peekable();
        while majorities.peek().is_some() {
            let bytes = |(context, majority): &(Context, Majority)| context.key.len() + majority.held_bytes();
            let majorities = message::fitting(majorities.by_ref().take(QUESTIONS_MAX), bytes);
            desk.post.broadcast(&Message::Certify { rule: self.rule.clone(), majorities });
        }
        for requests in requests.chunks(16) {
            desk.request(requests.to_vec());
        }
    }

    fn settle(&mut self, desk: &mut Desk, passed: Context, skipped: &Context) {
        while let Some(first) = self.tallies.first_entry().filter(|first| first.get().closed && *first.key() < passed) {
            for (replica, cost) in first.remove().charges {
                self.streams[usize::from(replica)].held_bytes -= cost;
            }
        }
        let settled = self.tallies.keys().next().filter(|first| **first < passed).cloned().unwrap_or(passed);
        if settled <= self.settled {
            return;
        }
        let (rule, after) = (self.rule.clone(), self.settled_time());
        if *skipped > self.settled {
            desk.counters.missed += 1;
            desk.notices.push(ConsumerNotice::Missed { rule: rule.clone(), after, until: done_by(skipped) });
        }
        for stream in self.streams.iter_mut().filter(|stream| stream.heard < settled) {
            stream.heard = settled.clone();
        }
        self.settled = settled;
        desk.floor_rose = true;
        if self.settled_time() > after {
            desk.notices.push(ConsumerNotice::Settled { rule, until: self.settled_time() });
        }
    }
}

/// The time by which every context that has ended lies below `bound`.
fn done_by(bound: &Context) -> Time {
    if bound.end == Time::MAX { Time::MAX } else { bound.end.saturating_sub(1) }
}

/// Only an acknowledgement or an agreed outcome may come without its result.
fn is_well_formed(item: &Item, settings: &Settings) -> bool {
    let bare = item.stage != Stage::Voted && item.result.is_empty();
    let Claim { result, .. } = item.claim;
    item.context.is_well_formed()
        && item.result.len() <= settings.result_bytes_max
        && (bare || statement::result_digest(&item.result) == result)
}
