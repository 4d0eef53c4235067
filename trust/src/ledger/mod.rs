//! The state that agreement keeps the same on every correct replica: rules, synchronisations and a floor.
//!
//! An operation can be applied any number of times, so none needs a number of its own, and whether one is still
//! [wanted](Ledger::wants) can be read from the state.

mod operation;
mod revisions;
mod synchronisation;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub(crate) use self::operation::{Endorsement, Operation, Report, Word, check_change, check_request};
use self::revisions::Owner;
pub(crate) use self::revisions::{Lineage, Revision, Standing};
pub(crate) use self::synchronisation::{Decision, Round, Synchronisation};
use crate::batch::Batch;
use crate::change::RuleId;
use crate::context::Context;
use crate::group::Group;
use crate::party::{Party, Time, reached_by};

/// A context of a rule. The context comes first, so the ones that expire first sort first.
pub(crate) type Subject = (Context, RuleId);

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Ledger {
    /// Some correct replica has given up the contexts that end by this time.
    pub floor: Time,
    floors: BTreeMap<u16, Time>,
    pub rules: BTreeMap<RuleId, Lineage>,
    last_revision: u64,
    owners: BTreeMap<Party, Owner>,
    pub synchronisations: BTreeMap<Subject, Synchronisation>,
    /// How many of those each consumer has asked for, by the replica that opened them. With one count for all replicas,
    /// a consumer could bind some to a context and then use up its share elsewhere, so that it stayed undecided.
    requested: BTreeMap<(Party, u16), usize>,
    /// In the baseline, each producer's next batch.
    batches: BTreeMap<Party, u64>,
}

/// Something that a replica must act on.
#[derive(Debug)]
pub(crate) enum Effect {
    Batch(u16, Batch),
    /// A change by this owner was adopted or refused.
    Receipt(Party),
    Opened(Subject),
    Decided {
        subject: Subject,
        conflicts: u64,
    },
    /// The whole ledger was replaced by a checkpoint's.
    Replaced,
}

impl Ledger {
    pub fn new() -> Ledger {
        Ledger {
            floor: Time::MIN,
            floors: BTreeMap::new(),
            rules: BTreeMap::new(),
            last_revision: 0,
            owners: BTreeMap::new(),
            synchronisations: BTreeMap::new(),
            requested: BTreeMap::new(),
            batches: BTreeMap::new(),
        }
    }

    pub fn next_batch(&self, producer: Party) -> u64 {
        self.batches.get(&producer).copied().unwrap_or(0)
    }

    fn floor_of(&self, replica: u16) -> Time {
        self.floors.get(&replica).copied().unwrap_or(Time::MIN)
    }

    /// Whether applying the operation would change anything.
    pub fn wants(&self, group: &Group, operation: &Operation) -> bool {
        match operation {
            Operation::Events(batch) => batch.body.index >= self.next_batch(batch.signer),
            Operation::Word(word) => word.signer.replica().is_some_and(|replica| match &word.body {
                Word::Report(report) => self.wants_report(group, replica, &report.request),
                Word::Endorsement(endorsement) => self.wants_endorsement(replica, &endorsement.change),
                Word::Floor(floor) => *floor > self.floor_of(replica),
            }),
        }
    }

    /// The operation must have passed [`Operation::check`].
    pub fn apply(&mut self, group: &Group, operation: &Operation, effects: &mut Vec<Effect>) {
        if !self.wants(group, operation) {
            return;
        }
        match (operation, operation.origin()) {
            (Operation::Events(batch), origin @ Party::Producer(producer))
                if batch.body.index == self.next_batch(origin).max(batch.body.oldest) =>
            {
                self.batches.insert(origin, batch.body.index + 1);
                effects.push(Effect::Batch(producer, batch.body.clone()));
            }
            (Operation::Word(word), Party::Replica(replica)) => match &word.body {
                Word::Report(report) => self.add_report(group, replica, report, effects),
                Word::Endorsement(endorsement) => self.add_endorsement(group, replica, endorsement, effects),
                Word::Floor(floor) => self.raise_floor(group, replica, *floor),
            },
            _ => {}
        }
    }

    fn raise_floor(&mut self, group: &Group, replica: u16, floor: Time) {
        self.floors.insert(replica, floor);
        self.floor = reached_by(group.one_correct(), self.floors.values().copied()).unwrap_or(Time::MIN);
        while let Some(expired) = self.synchronisations.first_entry().filter(|first| first.key().0.end <= self.floor) {
            *self.requested.entry(expired.remove().charged).or_default() -= 1;
        }
        let floor = self.floor;
        self.rules.values_mut().for_each(|lineage| lineage.expire(floor));
    }

    /// Whether telling the replica's floor would help to free a synchronisation or, if asked, a revision.
    pub fn wants_floor(&self, replica: u16, floor: Time, for_revisions: bool) -> bool {
        let first = self.synchronisations.keys().next().map(|(context, _)| context.end);
        let revisions = self.rules.values().filter(|_| for_revisions).filter_map(Lineage::first_expiry);
        first.into_iter().chain(revisions).any(|expiry| self.floor_of(replica) < expiry && expiry <= floor)
    }
}
