//! What agreement orders.

use serde::{Deserialize, Serialize};

use crate::batch::Batch;
use crate::change::{CAUSE_BYTES_MAX, Change};
use crate::context::Listed;
use crate::frame::Post;
use crate::keys::{Domain, Signed};
use crate::party::{Party, Refusal, Time};
use crate::planted::{Bug, planted};
use crate::statement::{Claim, Majority, Request};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Operation {
    Word(Signed<Word>),
    /// Only in the baseline.
    Events(Signed<Batch>),
}

/// What a replica contributes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Word {
    Report(Box<Report>),
    Endorsement(Box<Endorsement>),
    Floor(Time),
}

impl Domain for Word {
    const TAG: &'static str = "word";
}

/// A state-sync message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Report {
    /// With its evidence, which brings in the replicas that the consumer did not ask.
    pub request: Signed<Request>,
    pub claim: Claim,
    pub events: Vec<Listed>,
    /// The certificate that the replica has acknowledged, if any.
    pub majority: Option<Majority>,
}

/// A replica's judgement of a change, which needs its clock and its compiler.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Endorsement {
    pub change: Signed<Change>,
    /// The span of a new program, or why the change should be refused.
    pub verdict: Result<Time, String>,
}

impl Report {
    pub fn lists_a_name_twice(&self) -> bool {
        let mut names: Vec<_> = self.events.iter().map(|event| (event.place.producer, event.place.number)).collect();
        names.sort_unstable();
        names.windows(2).any(|pair| pair[0] == pair[1])
    }

    fn check(&self, post: &mut Post) -> Result<(), Refusal> {
        check_request(post, &self.request)?;
        let Request { rule, context, .. } = &self.request.body;
        let mut counts = vec![0; usize::from(post.group.producers())];
        for Listed { place, .. } in &self.events {
            let count = counts.get_mut(usize::from(place.producer)).ok_or(Refusal::Malformed)?;
            *count += 1;
            if *count > post.group.settings.context_events_max || !(context.start..context.end).contains(&place.time) {
                return Err(Refusal::Malformed);
            }
        }
        if self.lists_a_name_twice() && !planted(Bug::AllowNameTwice) {
            return Err(Refusal::Malformed);
        }
        match &self.majority {
            Some(majority) if !majority.is_sound(rule, context, &post.group, &mut post.checker) => Err(Refusal::Forged),
            _ => Ok(()),
        }
    }
}

pub(crate) fn check_request(post: &mut Post, request: &Signed<Request>) -> Result<(), Refusal> {
    let Request { rule, context, .. } = &request.body;
    if !matches!(request.signer, Party::Consumer(_)) || !rule.is_well_formed() || !context.is_well_formed() {
        return Err(Refusal::Malformed);
    }
    if !post.check(request) {
        return Err(Refusal::Forged);
    }
    if planted(Bug::UncheckedEvidence) { Ok(()) } else { request.body.check_evidence(&post.group, &mut post.checker) }
}

pub(crate) fn check_change(post: &mut Post, change: &Signed<Change>) -> Result<(), Refusal> {
    if !change.body.is_well_formed() {
        Err(Refusal::Malformed)
    } else if !post.check(change) {
        Err(Refusal::Forged)
    } else if change.signer != change.body.rule.owner && !planted(Bug::AnyoneOwns) {
        Err(Refusal::NotOwner)
    } else {
        Ok(())
    }
}

impl Operation {
    pub fn origin(&self) -> Party {
        match self {
            Operation::Word(word) => word.signer,
            Operation::Events(batch) => batch.signer,
        }
    }

    /// Gives the same answer on every replica and at any time.
    pub fn check(&self, post: &mut Post) -> Result<(), Refusal> {
        match (self, self.origin()) {
            (Operation::Events(batch), Party::Producer(_))
                if post.group.settings.order_events && batch.body.is_within_limit() =>
            {
                if post.check(batch) {
                    Ok(())
                } else {
                    Err(Refusal::Forged)
                }
            }
            (Operation::Word(word), Party::Replica(_)) => match &word.body {
                _ if !post.check(word) => Err(Refusal::Forged),
                Word::Report(report) => report.check(post),
                Word::Endorsement(endorsement) => match &endorsement.verdict {
                    Err(cause) if cause.len() > CAUSE_BYTES_MAX => Err(Refusal::Malformed),
                    _ => check_change(post, &endorsement.change),
                },
                Word::Floor(_) => Ok(()),
            },
            _ => Err(Refusal::Malformed),
        }
    }
}
