//! Signed messages that no correct member would have signed.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::agreement::Ballot;
use crate::certificate::Certificate;
use crate::change::{Change, RuleId};
use crate::context::Context;
use crate::group::Group;
use crate::keys::{Checker, Signed};
use crate::ledger::Word;
use crate::party::{Error, Party};
use crate::statement::{Request, Vote};
use crate::wire::Stored;

const STORED: Stored = Stored { magic: b"TPPR", name: "proof" };

/// Convicts one member, to anyone who has the group's public keys.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proof(pub(crate) Box<Offence>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Offence {
    TwoVotes { rule: RuleId, context: Context, first: Vote, second: Vote },
    WrongResult { accepted: Certificate, vote: Vote },
    TwoBallots(Signed<Ballot>, Signed<Ballot>),
    NameTwice(Signed<Word>),
    BadEvidence(Signed<Request>),
    Trespass(Signed<Change>),
}

impl Proof {
    pub fn to_bytes(&self) -> Vec<u8> {
        STORED.write(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Proof, Error> {
        STORED.read(bytes)
    }

    /// The member that it accuses.
    pub fn culprit(&self) -> Party {
        match &*self.0 {
            Offence::TwoVotes { first: vote, .. } | Offence::WrongResult { vote, .. } => vote.voter(),
            Offence::TwoBallots(ballot, _) => ballot.signer,
            Offence::NameTwice(word) => word.signer,
            Offence::BadEvidence(request) => request.signer,
            Offence::Trespass(change) => change.signer,
        }
    }

    pub fn verify(&self, group: &Group) -> Result<Party, Error> {
        let checker = &mut Checker::default();
        let (signed, guilty) = match &*self.0 {
            Offence::TwoVotes { rule, context, first, second } => (
                [first, second].iter().all(|vote| vote.is_sound(rule, context, group, checker)),
                first.voter() == second.voter() && first.claim != second.claim,
            ),
            Offence::WrongResult { accepted, vote } => (
                accepted.verify(group).is_ok() && vote.is_sound(&accepted.rule, &accepted.context, group, checker),
                accepted.claim.contradicts(&vote.claim),
            ),
            Offence::TwoBallots(first, second) => (
                first.is_sound(group) && second.is_sound(group),
                first.signer == second.signer && first.body.contradicts(&second.body),
            ),
            Offence::NameTwice(word) => {
                (word.is_sound(group), matches!(&word.body, Word::Report(report) if report.lists_a_name_twice()))
            }
            Offence::BadEvidence(request) => {
                (request.is_sound(group), request.body.check_evidence(group, checker).is_err())
            }
            Offence::Trespass(change) => (change.is_sound(group), change.signer != change.body.rule.owner),
        };
        match (signed, guilty) {
            (false, _) => Err(Error::new("a signature in the proof is not one of this group's")),
            (true, false) => Err(Error::new("the proof shows no misbehaviour")),
            (true, true) => Ok(self.culprit()),
        }
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let offence = match &*self.0 {
            Offence::TwoVotes { .. } => "voted in two ways on one context",
            Offence::WrongResult { .. } => "voted for a result that its own events do not give",
            Offence::TwoBallots(..) => "signed two blocks for one place in the log",
            Offence::NameTwice(_) => "listed an event twice in a state-sync message",
            Offence::BadEvidence(_) => "asked for synchronisation without sound evidence",
            Offence::Trespass(_) => "tried to change another's rule",
        };
        write!(out, "{} {offence}", self.culprit())
    }
}

/// Passes on one proof for each member and kind of offence, so that a culprit cannot fill a disk with them.
#[derive(Default)]
pub(crate) struct Convictions(Vec<(Party, std::mem::Discriminant<Offence>)>);

impl Convictions {
    pub fn first(&mut self, offence: Offence) -> Option<Proof> {
        let proof = Proof(Box::new(offence));
        let kind = (proof.culprit(), std::mem::discriminant(&*proof.0));
        (!self.0.contains(&kind)).then(|| {
            self.0.push(kind);
            proof
        })
    }
}
