//! Judging changes, and following the ledger's rules.

use super::{Replica, ReplicaNotice};
use crate::change::{CAUSE_BYTES_MAX, Change, Edit, Receipt};
use crate::keys::Signed;
use crate::ledger::{Endorsement, Lineage, Word, check_change};
use crate::message::Message;
use crate::party::{Party, Refusal, Time, nanos};
use crate::proof::Offence;
use crate::record::Record;

pub(super) fn endorsed_change(word: &Word) -> Option<&Signed<Change>> {
    if let Word::Endorsement(endorsement) = word { Some(&endorsement.change) } else { None }
}

impl Replica {
    pub(super) fn receive_change(&mut self, owner: Party, change: Signed<Change>) -> Result<(), Refusal> {
        if change.signer != owner {
            return Err(Refusal::Forged);
        }
        let serial = change.body.serial;
        if let Err(refusal) = check_change(&mut self.post, &change) {
            if refusal == Refusal::NotOwner {
                let receipt = Receipt { serial, change: change.body.digest(), outcome: Err(refusal.to_string()) };
                self.post.send(owner, &Message::Receipt(receipt));
                self.convict(Offence::Trespass(change));
            }
            return Err(refusal);
        }
        if self.agreement.ledger.last_receipt(owner).is_some_and(|last| last.serial >= serial) {
            self.send_receipt(owner);
            return Ok(());
        }
        let last = self.endorsed.get(&owner).and_then(|word| endorsed_change(&word.body));
        if last.is_none_or(|last| last.body.serial < serial) {
            let verdict = self.judge(&change.body).map_err(|mut cause| {
                cause.truncate(cause.floor_char_boundary(CAUSE_BYTES_MAX));
                cause
            });
            let word = self.post.identity.sign(Word::Endorsement(Box::new(Endorsement { change, verdict })));
            self.post.store(&Record::Endorsed(word.clone()));
            self.endorsed.insert(owner, word);
            self.has_news = true;
        }
        Ok(())
    }

    fn judge(&mut self, Change { rule, from, edit, .. }: &Change) -> Result<Time, String> {
        let settings = &self.post.group.settings;
        if *from < self.clock.saturating_add(nanos(settings.notice)) {
            return Err(format!("a change must take effect at least {:?} after it arrives", settings.notice));
        }
        if *from < self.store.progress.sealed {
            return Err("the time of the change is sealed already".to_owned());
        }
        let latest = self.book.lineages.get(rule).map(Lineage::latest).filter(|latest| !latest.removed);
        match (rule.owner, edit, latest) {
            (_, Edit::Remove, _) => Ok(0),
            (Party::Producer(_), Edit::Deploy { program, .. }, _) => {
                self.book.rules.filter(rule.owner, program).map(|_| 0)
            }
            (Party::Producer(_), ..) => Err("a pre-filter has no outside state".to_owned()),
            (_, Edit::Deploy { program, state }, _) => {
                match self.book.rules.rule(rule.owner, program, state)?.span().max(1) {
                    span if span <= nanos(settings.span_max) => Ok(span),
                    _ => Err(format!("the rule's contexts are longer than the group allows, {:?}", settings.span_max)),
                }
            }
            (_, _, Some(latest)) => {
                self.book.rules.rule(rule.owner, &latest.program, &latest.state_after(edit)).map(|_| 0)
            }
            // This replica may be behind. The ledger knows whether there is such a rule.
            (_, _, None) => Ok(0),
        }
    }

    pub(super) fn send_receipt(&mut self, owner: Party) {
        if let Some(receipt) = self.agreement.ledger.last_receipt(owner) {
            self.post.send(owner, &Message::Receipt(receipt.clone()));
        }
    }

    /// Submits one endorsement at a time for each owner, and the floor if that would free anything.
    pub(super) fn submit_endorsements(&mut self) {
        let wanted = self.endorsed.values().filter(|word| {
            endorsed_change(&word.body).is_some_and(|change| {
                let mut submitted = self.agreement.own_words().filter_map(endorsed_change);
                self.agreement.ledger.wants_endorsement(self.me, change)
                    && !submitted.any(|other| other.signer == change.signer)
            })
        });
        let mut words: Vec<Signed<Word>> = wanted.cloned().collect();
        // Old revisions wait for the next change, so that a group with no fault and no change runs no agreement.
        let floor = self.store.progress.floor;
        if self.agreement.ledger.wants_floor(self.me, floor, !words.is_empty())
            && !self.agreement.own_words().any(|word| matches!(word, Word::Floor(_)))
        {
            words.insert(0, self.post.identity.sign(Word::Floor(floor)));
        }
        for word in words {
            if self.agreement.has_room() {
                self.agreement.submit(&mut self.post, word);
            }
        }
    }

    pub(super) fn learn_rules(&mut self) {
        let before = self.book.learned.clone();
        for (rule, revision, from) in self.book.learn(&self.agreement.ledger, self.store.progress) {
            self.notices.push(ReplicaNotice::Revised { rule, revision, from });
        }
        if self.book.learned != before {
            self.post.store(&Record::Learned(self.book.learned.clone()));
        }
    }
}
