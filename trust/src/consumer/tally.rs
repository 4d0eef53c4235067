//! What a consumer has heard on one context, and what that calls for.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use crate::context::Context;
use crate::group::Group;
use crate::keys::Signed;
use crate::merkle::Tree;
use crate::statement::{Attestation, Claim, Majority, Root, Stage, Vote};

/// A page's signature, and the tree from which the path of any statement in it can be read.
#[derive(Debug)]
pub(super) struct Seal {
    pub root: Signed<Root>,
    pub tree: Tree,
}

#[derive(Clone, Debug)]
pub(super) struct Heard {
    pub replica: u16,
    pub stage: Stage,
    pub claim: Claim,
    pub result: Bytes,
    pub seal: Arc<Seal>,
    pub leaf: usize,
}

impl Heard {
    pub fn attestation(&self) -> Attestation {
        Attestation { root: self.seal.root.clone(), path: self.seal.tree.path(self.leaf) }
    }

    pub fn vote(&self) -> Vote {
        Vote { claim: self.claim, attestation: self.attestation() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Wait until this time, unless more is heard.
    Wait(Duration),
    /// 2f+1 replicas have no alert.
    Dismiss,
    Ask,
    Certify(Claim),
    Synchronise,
}

/// How far one replica's votes have come.
#[derive(Clone)]
pub(super) struct Stream {
    /// Its alerts below this context have all been heard, or were not wanted.
    pub heard: Context,
    /// It has skipped some contexts below this one.
    pub skipped: Context,
    pub floor: crate::party::Time,
    pub held_bytes: usize,
}

#[derive(Default)]
pub(super) struct Tally {
    /// At most one statement for each replica and stage. Emptied when the context is closed.
    pub heard: Vec<Heard>,
    /// What each replica is charged for it until the floor passes.
    pub charges: Vec<(u16, usize)>,
    pub closed: bool,
    /// When 2f+1 replicas had come past it.
    pub due_since: Option<Duration>,
    /// The last step that was taken, and when to take it again.
    pub last: Option<(Step, Duration)>,
}

impl Tally {
    pub fn votes(&self) -> impl Iterator<Item = &Heard> {
        self.heard.iter().filter(|heard| heard.stage == Stage::Voted)
    }

    pub fn matching(&self, stage: Stage, claim: Claim) -> impl Iterator<Item = &Heard> {
        self.heard.iter().filter(move |heard| heard.stage == stage && heard.claim == claim)
    }

    /// A stage and claim that have enough statements, with the result if someone has sent it.
    pub fn decision(&self, group: &Group) -> Option<(Stage, Claim, Bytes)> {
        self.heard.iter().find_map(|&Heard { stage, claim, .. }| {
            let needed = stage.decisive(group);
            if self.heard.len() < needed || self.matching(stage, claim).count() < needed {
                return None;
            }
            let holder = self.heard.iter().find(|heard| heard.claim.result == claim.result && !heard.result.is_empty());
            let result =
                holder.map(|holder| holder.result.clone()).or((claim.result == Claim::VOID.result).then(Bytes::new))?;
            (stage == Stage::Agreed || claim.is_alert()).then_some((stage, claim, result))
        })
    }

    pub fn majority(&self, group: &Group, claim: Claim) -> Majority {
        Majority {
            claim,
            attestations: self.matching(Stage::Voted, claim).take(group.quorum()).map(Heard::attestation).collect(),
        }
    }

    /// For a context that is not decided, and that 2f+1 replicas have come past.
    pub fn step(&self, group: &Group, context: &Context, streams: &[Stream], since: Duration, now: Duration) -> Step {
        let (mut silent, mut unknown) = (0, 0);
        for (replica, stream) in (0..).zip(streams) {
            match self.votes().find(|vote| vote.replica == replica) {
                Some(vote) => silent += usize::from(!vote.claim.is_alert()),
                None if (&stream.skipped..&stream.heard).contains(&context) => silent += 1,
                None => unknown += 1,
            }
        }
        let alerts = self.votes().filter(|vote| vote.claim.is_alert());
        let best = alerts
            .map(|vote| (self.matching(Stage::Voted, vote.claim).count(), vote.claim))
            .max_by_key(|(count, _)| *count);
        let (quorum, settings) = (group.quorum(), &group.settings);
        let (step, due) = match best {
            _ if silent >= quorum => return Step::Dismiss,
            // The last votes would save a round.
            Some((count, claim)) if count >= quorum => {
                let hopeful = count + unknown == streams.len();
                (Step::Certify(claim), if hopeful { since + settings.heartbeat() } else { now })
            }
            _ => {
                let hopeful = best.map_or(0, |(count, _)| count).max(silent) + unknown >= quorum;
                let step = if self.votes().count() >= quorum { Step::Synchronise } else { Step::Ask };
                (step, if hopeful { since + settings.patience } else { now })
            }
        };
        if due <= now { step } else { Step::Wait(due) }
    }
}
