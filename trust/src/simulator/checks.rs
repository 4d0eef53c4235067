//! The promises. Safety is checked as things happen, and the results when all has settled.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use super::scenario::{CONSUMERS, Cheat, Clocks, PRODUCERS};
use super::script::END;
use super::toy::{self, AtLeast, Derivations, Outcome};
use super::world::World;
use crate::agreement::{self, Phase};
use crate::ledger::{Operation, Word};
use crate::message::Message;
use crate::party::counters;
use crate::{
    Accepted, Certificate, Changed, Claim, ConsumerNotice, Context, Digest, Doubt, Event, Party, ProducerNotice, Proof,
    Refusal, ReplicaNotice, Stage, Time, wire,
};

counters! {
    /// What runs went through, to show that the seeds reach it.
    Tally {
        at_once,
        by_certificate,
        by_agreement,
        unconfirmed,
        /// Runs with no faulty party, each of which needed no synchronisation.
        faultless,
        fetched_events,
        conflicts,
        view_changes,
        snapshots,
        proofs,
        restarts,
        replays,
        tamperings,
    }
}

/// All that has been seen of the parties from outside.
#[derive(Default)]
pub struct Witness {
    pub derivations: Derivations,
    /// As pushed, before any misbehaviour.
    pub sent: Vec<Event>,
    pub accepted: BTreeMap<(u16, Context), Accepted>,
    pub unconfirmed: BTreeMap<(u16, Context), Doubt>,
    pub missed: Vec<(u16, Time, Time)>,
    pub settled: BTreeMap<u16, Time>,
    pub changed: Vec<Changed>,
    pub revised: BTreeSet<(u16, u64)>,
    pub refused: Vec<(Party, Refusal)>,
    pub proofs: Vec<Proof>,
    pub producer_notices: Vec<ProducerNotice>,
    pub tally: Tally,
    /// Skips the checks that take a time in proportion to the events, for each result.
    pub brief: bool,
    /// What any consumer has accepted, or any correct replica has called agreed.
    decided: BTreeMap<Context, Claim>,
    pub votes: BTreeMap<(Context, Party), Claim>,
    /// Whether each state-sync message of a correct replica had a certificate.
    pub reports: BTreeMap<(Context, Party), bool>,
    acknowledged: BTreeSet<(Context, Party)>,
    ballots: BTreeMap<(Party, Phase, u64, u64), Digest>,
    blocks: BTreeMap<u64, Digest>,
}

pub fn describe(message: &Message) -> String {
    match message {
        Message::Page(page) => {
            let items: Vec<_> = page
                .items
                .iter()
                .map(|item| (item.context.end, item.stage, item.claim.history, item.claim.result))
                .collect();
            format!("Page until {:?} {items:?}", page.cover.as_ref().map(|cover| cover.until.end))
        }
        other => format!("{other:?}"),
    }
}

impl World {
    fn correct_replicas(&self) -> impl Iterator<Item = u16> {
        (0..self.group.replicas()).filter(|index| self.scenario.is_correct(Party::Replica(*index)))
    }

    /// Each correct producer's last mark comes after its events.
    pub fn have_correct_events_arrived(&self) -> bool {
        let marks = |producer| !self.scenario.producer_faults.contains(&(producer, Cheat::NoMarks));
        self.correct_replicas().all(|replica| {
            (0..PRODUCERS)
                .filter(|producer| marks(*producer))
                .all(|producer| self.replicas[usize::from(replica)].mark_of(producer) >= END)
        })
    }

    fn decide(&mut self, context: &Context, claim: Claim) {
        let first = *self.witness.decided.entry(context.clone()).or_insert(claim);
        assert!(first == claim, "two results for one context: {context:?}");
    }

    /// A correct replica never signs against its earlier word, whatever restarts come between.
    pub fn check_word(&mut self, sender: Party, message: &Message) {
        if !self.scenario.is_correct(sender) {
            return;
        }
        let witness = &mut self.witness;
        match message {
            Message::Page(page) => {
                for item in page.items.iter().filter(|_| page.rule == super::world::rule()) {
                    let key = (item.context.clone(), sender);
                    match item.stage {
                        Stage::Voted => {
                            assert!(
                                *self.witness.votes.entry(key).or_insert(item.claim) == item.claim,
                                "{sender} voted twice"
                            );
                        }
                        Stage::Acknowledged => {
                            assert!(
                                self.witness.reports.get(&key) != Some(&false),
                                "{sender} acknowledged after its report"
                            );
                            self.witness.acknowledged.insert(key);
                        }
                        Stage::Agreed => self.decide(&item.context, item.claim),
                    }
                }
            }
            Message::Agreement(agreement::Message::Ballot(ballot) | agreement::Message::Propose(ballot, _)) => {
                let agreement::Ballot { phase, view, height, block } = ballot.body;
                assert!(
                    *witness.ballots.entry((sender, phase, view, height)).or_insert(block) == block,
                    "{sender} signed two blocks"
                );
            }
            Message::Agreement(agreement::Message::Submit(operation)) if operation.origin() == sender => {
                if let Operation::Word(word) = &**operation
                    && let Word::Report(report) = &word.body
                {
                    let key = (report.request.body.context.clone(), sender);
                    assert!(
                        report.majority.is_some() || !witness.acknowledged.contains(&key),
                        "{sender} hid a certificate"
                    );
                    witness.reports.insert(key, report.majority.is_some());
                }
            }
            Message::Agreement(agreement::Message::Piece(piece)) => {
                witness.tally.snapshots += u64::from(piece.index == 0)
            }
            _ => {}
        }
    }

    pub fn check_log(&mut self, replica: u16) {
        if self.scenario.is_correct(Party::Replica(replica)) {
            let agreement = &self.replicas[usize::from(replica)].agreement;
            for (height, block) in agreement.blocks() {
                assert!(
                    *self.witness.blocks.entry(height).or_insert(block) == block,
                    "two blocks were decided at height {height}"
                );
            }
            assert!(
                agreement.blocks().count() as u64 <= 4 * self.group.settings().checkpoint_blocks,
                "the log is too long"
            );
        }
    }

    fn check_proof(&mut self, proof: Proof) {
        let culprit =
            Proof::from_bytes(&proof.to_bytes()).unwrap().verify(&self.group).expect("a proof does not verify");
        assert!(!self.scenario.is_correct(culprit), "a correct party is convicted: {proof}");
        self.witness.proofs.push(proof);
    }

    pub fn check_replica_notice(&mut self, replica: u16, notice: ReplicaNotice) {
        match notice {
            _ if !self.scenario.is_correct(Party::Replica(replica)) => {}
            ReplicaNotice::Misbehaviour(proof) => self.check_proof(proof),
            ReplicaNotice::Refused { party, refusal } => {
                let blameless = matches!(refusal, Refusal::EvidenceReplayed | Refusal::OverLimit);
                assert!(
                    blameless || !self.scenario.is_correct(party),
                    "a correct party is refused: {party}, {refusal}"
                );
                self.witness.refused.push((party, refusal));
            }
            ReplicaNotice::Revised { revision, .. } => _ = self.witness.revised.insert((replica, revision)),
            ReplicaNotice::Synchronised { .. } | ReplicaNotice::View(_) => {}
        }
    }

    pub fn check_consumer_notice(&mut self, consumer: u16, notice: ConsumerNotice) {
        match notice {
            ConsumerNotice::Accepted(accepted) => self.check_accepted(consumer, accepted),
            ConsumerNotice::Settled { until, .. } => _ = self.witness.settled.insert(consumer, until),
            ConsumerNotice::Unconfirmed { context, doubt, .. } => {
                _ = self.witness.unconfirmed.insert((consumer, context), doubt)
            }
            ConsumerNotice::Missed { after, until, .. } => self.witness.missed.push((consumer, after, until)),
            ConsumerNotice::Changed(changed) => {
                assert!(
                    changed.rule.owner == Party::Consumer(consumer) || changed.outcome.is_err(),
                    "another's rule was changed"
                );
                self.witness.changed.push(changed);
            }
            ConsumerNotice::Misbehaviour(proof) => self.check_proof(proof),
        }
    }

    fn check_accepted(&mut self, consumer: u16, accepted: Accepted) {
        let Accepted { context, claim, result, .. } = &accepted;
        if !result.is_empty() && !self.witness.brief {
            let derived = self.witness.derivations.lock().unwrap().contains(&(context.clone(), result.to_vec()));
            assert!(derived, "no correct replica derived the result of {context:?}");
            let Outcome { kind, events, .. } = wire::decode(result).unwrap();
            let of_correct = |event: &&Event| self.scenario.is_correct(Party::Producer(event.producer));
            let invented = events.iter().filter(of_correct).find(|event| !self.witness.sent.contains(event));
            assert!(invented.is_none(), "a correct producer never sent {invented:?}");
            let filtered = |event: &Event| self.is_filtered(event);
            let mut due = self
                .witness
                .sent
                .iter()
                .filter(of_correct)
                .filter(|event| kind.holds(context, event) && !filtered(event));
            let lost = due
                .find(|event| !events.contains(event))
                .filter(|_| self.scenario.clocks != Clocks::Wild && !claim.cut);
            assert!(lost.is_none(), "a correct event was lost: {lost:?}");
        }
        self.decide(context, *claim);
        self.witness.accepted.insert((consumer, accepted.context.clone()), accepted);
    }

    fn is_filtered(&self, event: &Event) -> bool {
        self.scenario
            .filter
            .is_some_and(|(from, least)| event.producer == 0 && event.time >= from && !AtLeast(least).passes(event))
    }

    pub fn result(&self, consumer: u16, context: &Context) -> Option<&Bytes> {
        self.witness.accepted.get(&(consumer, context.clone())).map(|accepted| &accepted.result)
    }

    /// The results if every producer were correct.
    pub fn expected(&self) -> BTreeMap<Context, Vec<u8>> {
        let mut events: Vec<Event> =
            self.witness.sent.iter().filter(|event| !self.is_filtered(event)).cloned().collect();
        events.sort_by_key(Event::place);
        toy::expected(&self.scenario.eras, &events)
    }

    /// Whether the consumer was told so, and `retention` was short enough for that.
    fn has_expired(&self, consumer: u16, context: &Context) -> bool {
        let missed =
            |&(who, after, until): &(u16, Time, Time)| who == consumer && (after..=until).contains(&context.end);
        let reported = self.witness.unconfirmed.get(&(consumer, context.clone())) == Some(&Doubt::Expired);
        self.group.settings().retention < self.now && (reported || self.witness.missed.iter().any(missed))
    }

    pub fn check_results(&mut self) -> Tally {
        let (scenario, witness) = (&self.scenario, &self.witness);
        let is_correct = |producer| scenario.is_correct(Party::Producer(producer));
        let timely = scenario.clocks != Clocks::Wild;
        let mut alerts: BTreeMap<&Context, usize> = BTreeMap::new();
        witness
            .votes
            .iter()
            .filter(|(_, claim)| claim.is_alert())
            .for_each(|((context, _), _)| *alerts.entry(context).or_default() += 1);
        let expected = self.expected();
        for consumer in 0..CONSUMERS {
            for (context, _) in alerts.iter().filter(|(_, count)| **count > self.group.faults()) {
                assert!(
                    self.result(consumer, context).is_some() || self.has_expired(consumer, context),
                    "undecided, though f+1 correct replicas alert: {context:?}"
                );
            }
            for (context, result) in expected.iter().filter(|_| timely) {
                let touches =
                    |event: &Event| !is_correct(event.producer) && (context.start..context.end).contains(&event.time);
                if !witness.sent.iter().any(touches) {
                    let accepted = self.result(consumer, context).map_or(&[][..], |result| &result[..]);
                    assert!(
                        accepted == &result[..],
                        "a context of correct producers is undecided or wrong: {context:?}"
                    );
                }
            }
        }
        if timely && (0..PRODUCERS).all(is_correct) {
            let extra = witness
                .accepted
                .iter()
                .find(|((_, context), accepted)| !accepted.result.is_empty() && !expected.contains_key(context));
            assert!(extra.is_none(), "a result that the rule does not give: {extra:?}");
            let needless = scenario.replica_faults.is_empty() && !witness.reports.is_empty();
            assert!(!needless, "agreement ran, with no faulty replica or producer");
        }
        for accepted in witness.accepted.values() {
            let certificate = Certificate::from_bytes(&accepted.certificate().to_bytes()).unwrap();
            certificate.verify(&self.group).expect("a certificate does not verify");
        }
        self.count()
    }

    fn count(&self) -> Tally {
        let (scenario, witness) = (&self.scenario, &self.witness);
        let by = |stage| witness.accepted.values().filter(|accepted| accepted.stage == stage).count() as u64;
        let counters = || self.correct_replicas().map(|index| self.replicas[usize::from(index)].counters());
        let faultless =
            scenario.clocks != Clocks::Wild && self.identities.keys().all(|party| scenario.is_correct(*party));
        Tally {
            at_once: by(Stage::Voted),
            by_certificate: by(Stage::Acknowledged),
            by_agreement: by(Stage::Agreed),
            unconfirmed: witness.unconfirmed.len() as u64,
            faultless: faultless.into(),
            fetched_events: counters().map(|counters| counters.fetched_events).sum(),
            conflicts: counters().map(|counters| counters.conflicts).max().unwrap_or(0),
            view_changes: counters().map(|counters| counters.view).min().unwrap_or(0),
            proofs: witness.proofs.len() as u64,
            ..witness.tally
        }
    }
}
