//! From a decided synchronisation to its result: fetching missing bodies, running the rule, and telling consumers.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bytes::Bytes;

use super::votes::fitting;
use super::{Replica, ReplicaNotice};
use crate::change::RuleId;
use crate::context::{Context, Entry, Event, Trigger};
use crate::faults::{self, ReplicaFault};
use crate::ledger::{Decision, Round, Subject};
use crate::message::{self, Item, Message, QUESTIONS_MAX};
use crate::party::{Refusal, Time};
use crate::planted::{Bug, planted};
use crate::statement::{Claim, Stage};
use crate::wire::Digest;

/// How many contexts may be fetching bodies at once.
const FETCHES_MAX: usize = 32;

#[derive(Default)]
pub(super) struct Outcomes {
    /// Decided, and not yet looked at.
    pub decided: BTreeSet<Subject>,
    fetches: BTreeMap<Subject, Fetch>,
    agreed: BTreeMap<Subject, (Claim, Bytes)>,
}

struct Fetch {
    revision: u64,
    cut: bool,
    holders: Vec<u16>,
    entries: Vec<Entry>,
    missing: BTreeMap<Trigger, Digest>,
    ask_at: Duration,
}

impl Outcomes {
    pub fn item(&self, subject: &Subject) -> Option<Item> {
        let (claim, result) = self.agreed.get(subject)?.clone();
        Some(Item { context: subject.0.clone(), stage: Stage::Agreed, claim, result })
    }

    pub fn has(&self, subject: &Subject) -> bool {
        self.agreed.contains_key(subject)
    }

    pub fn expire(&mut self, floor: Time) {
        self.fetches.retain(|(context, _), _| context.end > floor);
        while let Some(first) = self.agreed.first_entry().filter(|first| first.key().0.end <= floor) {
            first.remove();
        }
    }
}

impl Replica {
    pub(super) fn work_out_results(&mut self) {
        let mut finished: BTreeMap<RuleId, Vec<Item>> = BTreeMap::new();
        let ready = self.outcomes.fetches.extract_if(.., |_, fetch| fetch.missing.is_empty());
        for (subject, fetch) in ready.collect::<Vec<_>>() {
            let outcome = self.book.derive_agreed(fetch.revision, &subject, fetch.entries, fetch.cut);
            self.finish(subject, outcome, &mut finished);
        }
        while self.outcomes.fetches.len() < FETCHES_MAX
            && let Some(subject) = self.outcomes.decided.pop_first()
        {
            let outcome = self.begin(&subject);
            self.finish(subject, outcome, &mut finished);
        }
        let now = self.post.now;
        for ((context, rule), fetch) in self.outcomes.fetches.iter_mut().filter(|(_, fetch)| fetch.ask_at <= now) {
            fetch.ask_at = now + self.post.group.settings.patience;
            let places = fetch.missing.keys().copied().take(QUESTIONS_MAX).collect();
            self.post.send_to(
                fetch.holders.clone(),
                &Message::Fetch { rule: rule.clone(), context: context.clone(), places },
            );
        }
        for (rule, items) in finished {
            let mut items = items.into_iter().peekable();
            while items.peek().is_some() {
                let page = fitting(&mut items);
                for consumer in 0..self.post.group.consumers() {
                    if self.watchers[usize::from(consumer)].feeds.contains_key(&rule) {
                        self.send_page(consumer, &rule, None, page.clone());
                    }
                }
            }
        }
    }

    /// Gives the outcome, unless bodies must be fetched first.
    fn begin(&mut self, subject: &Subject) -> Option<(Claim, Bytes)> {
        let (context, rule) = subject;
        let known = self.outcomes.agreed.contains_key(subject) && !planted(Bug::SynchroniseAgain);
        if known || context.end <= self.store.progress.floor {
            return None;
        }
        let Round::Decided(decision) = &self.agreement.ledger.synchronisations.get(subject)?.round else { return None };
        match decision {
            Decision::Claim(claim) => {
                let indexed = self.book.index(rule, &self.store).is_some_and(|indexed| context.end <= indexed);
                let own = indexed.then(|| self.book.derive(rule, context, &self.store)).flatten();
                Some((*claim, own.filter(|own| own.claim == *claim).map(|own| own.result).unwrap_or_default()))
            }
            Decision::Events { revision, events, cut, holders } => {
                let (mut entries, mut missing) = (Vec::new(), BTreeMap::new());
                for listed in events {
                    match self.store.sealed.find(listed.place).filter(|entry| entry.digest == listed.digest) {
                        Some(entry) => entries.push(entry.clone()),
                        None => _ = missing.insert(listed.place, listed.digest),
                    }
                }
                if missing.is_empty() {
                    return self.book.derive_agreed(*revision, subject, entries, *cut);
                }
                let (revision, cut, holders) = (*revision, *cut, holders.clone());
                self.outcomes.fetches.insert(
                    subject.clone(),
                    Fetch { revision, cut, holders, entries, missing, ask_at: Duration::ZERO },
                );
                None
            }
        }
    }

    fn finish(
        &mut self,
        subject: Subject,
        outcome: Option<(Claim, Bytes)>,
        finished: &mut BTreeMap<RuleId, Vec<Item>>,
    ) {
        let Some(outcome) = outcome else { return };
        self.outcomes.agreed.insert(subject.clone(), outcome);
        finished.entry(subject.1.clone()).or_default().extend(self.outcomes.item(&subject));
        self.notices.push(ReplicaNotice::Synchronised { rule: subject.1, context: subject.0 });
    }

    pub(super) fn receive_fetch(
        &mut self,
        peer: u16,
        rule: RuleId,
        context: Context,
        places: &[Trigger],
    ) -> Result<(), Refusal> {
        if places.len() > QUESTIONS_MAX || !rule.is_well_formed() || !context.is_well_formed() {
            return Err(Refusal::Malformed);
        }
        let held = places.iter().filter_map(|place| self.store.sealed.find(*place)).map(|entry| entry.event.clone());
        let mut events = message::fitting(held, |event| event.body.len());
        if self.agreement.faults.has(ReplicaFault::LieInSync) {
            events = places.iter().map(|place| faults::invented_event(*place)).collect();
        }
        self.post.send_to([peer], &Message::Bodies { rule, context, events });
        Ok(())
    }

    pub(super) fn receive_bodies(&mut self, subject: &Subject, events: Vec<Event>) {
        let Some(fetch) = self.outcomes.fetches.get_mut(subject) else { return };
        let (scratch, were_missing) = (&mut Vec::new(), fetch.missing.len());
        for event in events {
            let digest = event.digest(scratch);
            if fetch.missing.get(&event.place()).is_some_and(|wanted| *wanted == digest || planted(Bug::UncheckedBody))
            {
                fetch.missing.remove(&event.place());
                fetch.entries.push(Entry { event, digest });
            }
        }
        if fetch.missing.len() < were_missing {
            self.counters.fetched_events += (were_missing - fetch.missing.len()) as u64;
            fetch.ask_at = fetch.ask_at.min(self.post.now + self.post.group.settings.linger);
        }
    }

    pub(super) fn next_fetch_at(&self) -> Duration {
        self.outcomes.fetches.values().map(|fetch| fetch.ask_at).min().unwrap_or(Duration::MAX)
    }
}
