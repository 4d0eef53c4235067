//! Rules and pre-filters, and how f+1 endorsements change them.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Effect, Endorsement, Ledger};
use crate::change::{Change, Edit, Receipt};
use crate::context::Context;
use crate::group::Group;
use crate::keys::Signed;
use crate::party::{Party, Time};
use crate::settings::Settings;
use crate::statement;
use crate::wire::{self, Digest};

/// A rule's revisions, oldest first. There is at least one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Lineage {
    /// The `from` and the number of the first revision, which may be gone.
    pub born: (Time, u64),
    pub revisions: Vec<Revision>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Revision {
    /// Counts the revisions of all the group's rules, from 1.
    pub number: u64,
    pub from: Time,
    /// The `from` and the number of the revision that deployed or removed the program.
    pub deployed: (Time, u64),
    pub removed: bool,
    pub span: Time,
    #[serde(with = "wire::blob")]
    pub program: Bytes,
    #[serde(with = "wire::blob")]
    pub state: Bytes,
    pub version: Digest,
}

impl Revision {
    pub fn state_after(&self, edit: &Edit) -> Bytes {
        match edit {
            Edit::Deploy { state, .. } | Edit::SetState(state) => state.clone(),
            Edit::AppendState(more) => [&self.state[..], more].concat().into(),
            Edit::Remove => Bytes::new(),
        }
    }
}

/// How a rule stands to a context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Standing {
    /// The revision with this number runs it.
    Runs(u64),
    /// The rule has no such context.
    Void,
}

impl Lineage {
    /// Goes by the revisions that are `known`, which are the older ones. Gives nothing if none is in force.
    pub fn standing(&self, context: &Context, known: impl Fn(&Revision) -> bool) -> Option<Standing> {
        let at = |time| self.revisions.iter().rfind(|revision| revision.from <= time && known(revision));
        let revision = at(context.start)?;
        // A new program takes over the triggers at once, or one event could alert under both.
        let replaced = context
            .trigger
            .and_then(|trigger| at(trigger.time))
            .is_some_and(|later| later.deployed > revision.deployed);
        let runs = !revision.removed && !replaced && context.span() <= revision.span;
        Some(if runs { Standing::Runs(revision.number) } else { Standing::Void })
    }

    pub fn latest(&self) -> &Revision {
        &self.revisions[self.revisions.len() - 1]
    }

    /// The floor at which the oldest revision has no context left. The last never expires, even if it is a removal,
    /// so that those who watch the rule go on hearing that it has no alerts.
    pub fn first_expiry(&self) -> Option<Time> {
        self.revisions.get(1).map(|second| second.from.saturating_add(self.revisions[0].span))
    }

    pub(super) fn expire(&mut self, floor: Time) {
        while self.first_expiry().is_some_and(|expiry| expiry <= floor) {
            self.revisions.remove(0);
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Owner {
    last: Option<Receipt>,
    /// Each replica's latest endorsement, so a flood of changes takes no room.
    endorsements: BTreeMap<u16, Judgement>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Judgement {
    serial: u64,
    change: Digest,
    verdict: Result<Time, String>,
}

impl Ledger {
    pub fn last_receipt(&self, owner: Party) -> Option<&Receipt> {
        self.owners.get(&owner)?.last.as_ref()
    }

    pub fn wants_endorsement(&self, replica: u16, change: &Signed<Change>) -> bool {
        let Some(owner) = self.owners.get(&change.signer) else { return true };
        let decided = owner.last.as_ref().map(|receipt| receipt.serial);
        let endorsed = owner.endorsements.get(&replica).map(|judgement| judgement.serial);
        decided.max(endorsed) < Some(change.body.serial)
    }

    pub(super) fn add_endorsement(
        &mut self,
        group: &Group,
        replica: u16,
        new: &Endorsement,
        effects: &mut Vec<Effect>,
    ) {
        let (serial, change) = (new.change.body.serial, new.change.body.digest());
        let owner = self.owners.entry(new.change.signer).or_default();
        owner.endorsements.insert(replica, Judgement { serial, change, verdict: new.verdict.clone() });
        let verdicts = owner.endorsements.values().filter(|other| other.change == change).map(|other| &other.verdict);
        let alike: Vec<_> = verdicts.filter(|other| other.as_ref().ok() == new.verdict.as_ref().ok()).collect();
        if alike.len() < group.one_correct() {
            return;
        }
        let outcome = match new.verdict {
            Ok(span) => self.revise(&new.change.body, span),
            Err(_) => {
                // Only one of the causes is sure to be a correct replica's.
                let mut causes: Vec<&str> =
                    alike.iter().filter_map(|verdict| verdict.as_ref().err().map(String::as_str)).collect();
                causes.sort_unstable();
                causes.dedup();
                Err(causes.join("\n"))
            }
        };
        self.owners.entry(new.change.signer).or_default().last = Some(Receipt { serial, change, outcome });
        effects.push(Effect::Receipt(new.change.signer));
    }

    fn revise(&mut self, change: &Change, span: Time) -> Result<u64, String> {
        let Change { rule, from, edit, .. } = change;
        let lineage = self.rules.get(rule);
        let latest = lineage.map(Lineage::latest);
        if latest.is_some_and(|latest| latest.from > *from) {
            return Err("the rule has a change that takes effect later than this one".to_owned());
        }
        if lineage.is_some_and(|lineage| lineage.revisions.len() >= Settings::REVISIONS_MAX) {
            return Err(format!("the rule has {} revisions that have not yet expired", Settings::REVISIONS_MAX));
        }
        let number = self.last_revision + 1;
        let (deployed, span, program, state) = match (edit, latest.filter(|latest| !latest.removed)) {
            (Edit::Deploy { program, state }, _) => ((*from, number), span, program.clone(), state.clone()),
            (_, None) => return Err("there is no such rule".to_owned()),
            (Edit::Remove, _) => ((*from, number), 0, Bytes::new(), Bytes::new()),
            (_, Some(latest)) => (latest.deployed, latest.span, latest.program.clone(), latest.state_after(edit)),
        };
        if program.len() + state.len() > Settings::RULE_BYTES_MAX {
            return Err(format!("a program and its state may take {} bytes", Settings::RULE_BYTES_MAX));
        }
        let owned = || self.rules.iter().filter(|(other, _)| other.owner == rule.owner);
        if lineage.is_none() && owned().count() >= Settings::RULES_MAX {
            let spent = owned().find(|(_, lineage)| matches!(&lineage.revisions[..], [only] if only.removed));
            let (spent, _) = spent.ok_or_else(|| format!("a consumer may have {} rules", Settings::RULES_MAX))?;
            self.rules.remove(&spent.clone());
        }
        let (removed, version) = (*edit == Edit::Remove, statement::version(&program, &state));
        let revision = Revision { number, from: *from, deployed, removed, span, program, state, version };
        let lineage =
            self.rules.entry(rule.clone()).or_insert(Lineage { born: (*from, number), revisions: Vec::new() });
        lineage.revisions.push(revision);
        self.last_revision = number;
        Ok(number)
    }
}
