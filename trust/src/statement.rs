//! What replicas say about contexts, and what can be built from several such statements.

use serde::{Deserialize, Serialize};

use crate::change::RuleId;
use crate::context::Context;
use crate::group::Group;
use crate::keys::{Checker, Domain, Signed, are_replicas};
use crate::merkle::{self, Sibling};
use crate::party::{Party, Refusal};
use crate::planted::{Bug, planted};
use crate::wire::{self, Digest};

/// A context's events and result, as one replica has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    /// The revision of the rule, or 0 if the rule has no such context.
    pub revision: u64,
    /// The [`version`] of that revision.
    pub version: Digest,
    pub history: Digest,
    /// The hash of the result, or zeros if that is empty.
    pub result: Digest,
    /// A limit left out events or the result.
    pub cut: bool,
}

impl Claim {
    pub(crate) const VOID: Claim = Claim { revision: 0, version: ZEROS, history: ZEROS, result: ZEROS, cut: false };

    /// A cut context counts even with no result, so that consumers hear of it.
    pub(crate) fn is_alert(&self) -> bool {
        self.cut || self.result != ZEROS
    }

    /// Whether the two cannot both come from running the rule.
    pub(crate) fn contradicts(&self, other: &Claim) -> bool {
        !self.cut && self.result != other.result && *self == Claim { result: self.result, ..*other }
    }
}

const ZEROS: Digest = Digest([0; 32]);

pub(crate) fn result_digest(result: &[u8]) -> Digest {
    if result.is_empty() { ZEROS } else { Digest::of(result) }
}

/// Names a program together with its outside state.
pub fn version(program: &[u8], state: &[u8]) -> Digest {
    Digest::of(&wire::encode(&(b'v', Digest::of(program), Digest::of(state))))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// The replica's own result. It votes once.
    Voted,
    /// The replica has seen 2f+1 such votes, and will show them in any synchronisation.
    Acknowledged,
    /// The outcome of a synchronisation.
    Agreed,
}

impl Stage {
    /// How many matching statements decide a context.
    pub(crate) fn decisive(self, group: &Group) -> usize {
        match self {
            Stage::Voted if planted(Bug::AcceptWithoutAcknowledgements) => group.quorum(),
            Stage::Agreed if planted(Bug::TrustOneAgreed) => 1,
            Stage::Voted => usize::from(group.replicas()),
            Stage::Acknowledged => group.quorum(),
            Stage::Agreed => group.one_correct(),
        }
    }
}

pub(crate) fn leaf(rule: &RuleId, context: &Context, stage: Stage, claim: &Claim, scratch: &mut Vec<u8>) -> Digest {
    scratch.clear();
    wire::append(&(b'l', rule, context, stage, claim), scratch);
    Digest::of(scratch)
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Root(pub Digest);

impl Domain for Root {
    const TAG: &'static str = "statements";
}

/// Shows that a replica made a statement.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Attestation {
    pub root: Signed<Root>,
    pub path: Vec<Sibling>,
}

impl Attestation {
    pub fn shows(&self, leaf: Digest, group: &Group, checker: &mut Checker) -> bool {
        self.root.signer.replica().is_some()
            && self.path.len() <= merkle::DEPTH_MAX
            && merkle::climb(leaf, &self.path) == self.root.body.0
            && checker.check(group, &self.root)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Vote {
    pub claim: Claim,
    pub attestation: Attestation,
}

impl Vote {
    pub fn voter(&self) -> Party {
        self.attestation.root.signer
    }

    pub fn is_sound(&self, rule: &RuleId, context: &Context, group: &Group, checker: &mut Checker) -> bool {
        self.attestation.shows(leaf(rule, context, Stage::Voted, &self.claim, &mut Vec::new()), group, checker)
    }
}

/// 2f+1 matching votes. A context has at most one claim with so many.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Majority {
    pub claim: Claim,
    pub attestations: Vec<Attestation>,
}

impl Majority {
    pub fn is_sound(&self, rule: &RuleId, context: &Context, group: &Group, checker: &mut Checker) -> bool {
        let leaf = leaf(rule, context, Stage::Voted, &self.claim, &mut Vec::new());
        are_replicas(group.quorum(), self.attestations.iter().map(|attestation| attestation.root.signer))
            && self.attestations.iter().all(|attestation| attestation.shows(leaf, group, checker))
    }

    pub fn held_bytes(&self) -> usize {
        let each = |attestation: &Attestation| size_of::<Attestation>() + size_of_val(&attestation.path[..]);
        size_of::<Majority>() + self.attestations.iter().map(each).sum::<usize>()
    }
}

/// A consumer's request for synchronisation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Request {
    pub rule: RuleId,
    pub context: Context,
    pub evidence: Vec<Vote>,
}

impl Domain for Request {
    const TAG: &'static str = "request";
}

impl Request {
    /// Depends on nothing but the request and the group's keys, so a signed request that fails is a proof.
    pub fn check_evidence(&self, group: &Group, checker: &mut Checker) -> Result<(), Refusal> {
        if self.evidence.len() < group.quorum() {
            return Err(Refusal::EvidenceMissing);
        }
        if !are_replicas(group.quorum(), self.evidence.iter().map(Vote::voter))
            || !self.evidence.iter().all(|vote| vote.is_sound(&self.rule, &self.context, group, checker))
        {
            return Err(Refusal::EvidenceForged);
        }
        if self.evidence.iter().all(|vote| vote.claim == self.evidence[0].claim) {
            return Err(Refusal::NoDisagreement);
        }
        Ok(())
    }
}
