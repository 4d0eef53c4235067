//! Acknowledging a certificate, and joining a synchronisation. For one context the first never follows the second.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use super::Replica;
use super::votes::fitting;
use crate::change::RuleId;
use crate::context::Context;
use crate::faults::{self, ReplicaFault};
use crate::keys::Signed;
use crate::ledger::{Report, Round, Subject, Word, check_request};
use crate::message::{Item, QUESTIONS_MAX};
use crate::party::{Party, Refusal, Time};
use crate::planted::{Bug, planted};
use crate::proof::Offence;
use crate::record::Record;
use crate::statement::{Majority, Request, Stage};

#[derive(Default)]
pub(super) struct Promises {
    /// With the consumer that each is charged to.
    acknowledged: BTreeMap<Subject, (u16, Majority)>,
    acknowledged_bytes: BTreeMap<u16, usize>,
    joined: BTreeMap<Subject, Signed<Request>>,
    joined_counts: BTreeMap<Party, usize>,
    /// The contexts on which the ledger may still want this replica's state-sync message.
    pub owed: BTreeSet<Subject>,
}

fn cost((context, rule): &Subject, majority: &Majority) -> usize {
    2 * size_of::<Subject>() + context.key.len() + rule.name.len() + majority.held_bytes()
}

impl Promises {
    pub fn acknowledge(&mut self, subject: Subject, consumer: u16, majority: Majority) {
        *self.acknowledged_bytes.entry(consumer).or_default() += cost(&subject, &majority);
        self.acknowledged.insert(subject, (consumer, majority));
    }

    pub fn join(&mut self, request: Signed<Request>) {
        let subject = (request.body.context.clone(), request.body.rule.clone());
        *self.joined_counts.entry(request.signer).or_default() += 1;
        self.owed.insert(subject.clone());
        self.joined.insert(subject, request);
    }

    /// Gives the synchronisations that it forgot.
    pub fn expire(&mut self, floor: Time) -> Vec<Subject> {
        let mut expired = Vec::new();
        while let Some(first) = self.acknowledged.first_entry().filter(|first| first.key().0.end <= floor) {
            let (subject, (consumer, majority)) = first.remove_entry();
            *self.acknowledged_bytes.entry(consumer).or_default() -= cost(&subject, &majority);
        }
        while let Some(first) = self.joined.first_entry().filter(|first| first.key().0.end <= floor) {
            let (subject, request) = first.remove_entry();
            *self.joined_counts.entry(request.signer).or_default() -= 1;
            expired.push(subject);
        }
        expired
    }

    pub fn records(&self) -> impl Iterator<Item = Record> {
        let acknowledged = self.acknowledged.iter().map(|(subject, (consumer, majority))| {
            let (context, rule) = subject.clone();
            Record::Acknowledged { rule, context, consumer: *consumer, majority: majority.clone() }
        });
        acknowledged.chain(self.joined.values().cloned().map(Record::Joined))
    }

    pub fn held_bytes(&self) -> usize {
        self.acknowledged_bytes.values().sum()
    }
}

impl Replica {
    pub(super) fn receive_certify(
        &mut self,
        consumer: u16,
        rule: &RuleId,
        majorities: Vec<(Context, Majority)>,
    ) -> Result<(), Refusal> {
        if majorities.len() > QUESTIONS_MAX {
            return Err(Refusal::Malformed);
        }
        let (mut answers, mut outcome) = (Vec::new(), Ok(()));
        for (context, majority) in majorities {
            match self.acknowledge(consumer, (context, rule.clone()), majority) {
                Ok(answer) => answers.extend(answer),
                Err(refusal) => outcome = Err(refusal),
            }
        }
        self.send_page(consumer, rule, None, fitting(answers.into_iter()));
        outcome
    }

    fn acknowledge(&mut self, consumer: u16, subject: Subject, majority: Majority) -> Result<Option<Item>, Refusal> {
        let (context, rule) = &subject;
        let item =
            |claim| Some(Item { context: context.clone(), stage: Stage::Acknowledged, claim, result: Bytes::new() });
        if context.end <= self.store.progress.floor {
            return Ok(None);
        }
        if let Some(agreed) = self.outcomes.item(&subject) {
            return Ok(Some(agreed));
        }
        if let Some((_, known)) = self.promises.acknowledged.get(&subject) {
            return Ok(item(known.claim));
        }
        if self.promises.joined.contains_key(&subject) && !planted(Bug::AcknowledgeAfterReport) {
            return Ok(None);
        }
        if self.promises.acknowledged_bytes.get(&consumer) >= Some(&self.post.group.settings.consumer_bytes_max) {
            return Err(Refusal::OverLimit);
        }
        // "No alert" can be had for any context at all, so a certificate of that would be a way to fill memory.
        if !majority.claim.is_alert() || !majority.is_sound(rule, context, &self.post.group, &mut self.post.checker) {
            return Err(Refusal::Forged);
        }
        let answer = item(majority.claim);
        self.post.store(&Record::Acknowledged {
            rule: rule.clone(),
            context: context.clone(),
            consumer,
            majority: majority.clone(),
        });
        self.promises.acknowledge(subject, consumer, majority);
        self.counters.acknowledgements += 1;
        Ok(answer)
    }

    pub(super) fn receive_requests(&mut self, consumer: u16, requests: Vec<Signed<Request>>) -> Result<(), Refusal> {
        let Some(rule) = requests.first().map(|request| request.body.rule.clone()) else { return Ok(()) };
        let belongs =
            |request: &Signed<Request>| request.signer == Party::Consumer(consumer) && request.body.rule == rule;
        if requests.len() > QUESTIONS_MAX || !requests.iter().all(belongs) {
            return Err(Refusal::Malformed);
        }
        let (mut answers, mut outcome) = (Vec::new(), Ok(()));
        for request in requests {
            match self.consider_request(consumer, request) {
                Ok(answer) => answers.extend(answer),
                Err(refusal) => {
                    self.counters.refused_requests += 1;
                    outcome = Err(refusal);
                }
            }
        }
        self.send_page(consumer, &rule, None, fitting(answers.into_iter()));
        outcome
    }

    fn consider_request(&mut self, consumer: u16, request: Signed<Request>) -> Result<Option<Item>, Refusal> {
        if let Err(refusal) = check_request(&mut self.post, &request) {
            if !matches!(refusal, Refusal::Forged | Refusal::Malformed) {
                self.convict(Offence::BadEvidence(request));
            }
            return Err(refusal);
        }
        let subject = (request.body.context.clone(), request.body.rule.clone());
        let feed = self.watchers[usize::from(consumer)].feeds.get(&subject.1);
        if subject.0.end <= self.store.progress.floor.max(feed.map_or(Time::MIN, |feed| feed.settled)) {
            return Err(Refusal::EvidenceReplayed);
        }
        if self.promises.joined.contains_key(&subject) || self.agreement.ledger.synchronisations.contains_key(&subject)
        {
            // The outcome may have been lost on its way.
            return Ok(self.outcomes.item(&subject));
        }
        let limit = self.post.group.settings.synchronisations_max;
        if self.promises.joined_counts.get(&request.signer) >= Some(&limit) && !planted(Bug::NoSynchronisationLimit) {
            return Err(Refusal::OverLimit);
        }
        if self.book.index(&subject.1, &self.store).is_some_and(|indexed| subject.0.end <= indexed) {
            self.post.store(&Record::Joined(request.clone()));
            self.promises.join(request);
            self.has_news = true;
        }
        Ok(None)
    }

    /// Submits the state-sync messages that are owed, as far as there is room.
    pub(super) fn submit_reports(&mut self) {
        let reports = self
            .agreement
            .own_words()
            .filter_map(|word| if let Word::Report(report) = word { Some(report) } else { None });
        let submitted: BTreeSet<Subject> =
            reports.map(|report| (report.request.body.context.clone(), report.request.body.rule.clone())).collect();
        let mut owed = std::mem::take(&mut self.promises.owed);
        owed.retain(|subject| submitted.contains(subject) || !self.agreement.has_room() || self.submit_report(subject));
        self.promises.owed.append(&mut owed);
    }

    /// Says whether the message is still owed.
    fn submit_report(&mut self, subject: &Subject) -> bool {
        let ledger = &self.agreement.ledger;
        let round = ledger.synchronisations.get(subject).map(|synchronisation| &synchronisation.round);
        let joined = self.promises.joined.get(subject);
        let request = match (round, joined) {
            _ if subject.0.end <= self.store.progress.floor => return false,
            (Some(Round::Decided(_)), _) if !planted(Bug::SynchroniseAgain) => return false,
            (_, Some(request)) => request,
            (Some(Round::Open { request, .. }), None) if !planted(Bug::NeverJoin) => request,
            _ => return false,
        };
        if !ledger.wants_report(&self.post.group, self.me, request) {
            // With no round, the consumer is at its limit until the ledger's floor catches up.
            return round.is_none();
        }
        let (context, rule) = subject;
        if self.book.index(rule, &self.store).is_none_or(|indexed| context.end > indexed) {
            return true;
        }
        let Some(derived) = self.book.derive(rule, context, &self.store) else { return true };
        let mut report = Report {
            request: request.clone(),
            claim: derived.claim,
            events: derived.members.iter().map(|entry| entry.listed()).collect(),
            majority: self.promises.acknowledged.get(subject).map(|(_, majority)| majority.clone()),
        };
        if joined.is_none() {
            self.post.store(&Record::Joined(report.request.clone()));
            self.promises.join(report.request.clone());
        }
        let lying = self.agreement.faults.has(ReplicaFault::LieInSync);
        if lying {
            faults::falsify_report(&mut self.post, &mut report);
        }
        let word = self.post.identity.sign(Word::Report(Box::new(report)));
        self.agreement.submit(&mut self.post, word);
        true
    }
}
