//! How the first 2f+1 state-sync messages on a context decide it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Effect, Ledger, Report, Standing, Subject};
use crate::context::Listed;
use crate::group::Group;
use crate::keys::Signed;
use crate::party::Party;
use crate::planted::{Bug, planted};
use crate::statement::{Claim, Request};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Synchronisation {
    /// The consumer that asked for it, and the replica that opened it.
    pub charged: (Party, u16),
    pub round: Round,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Round {
    Open { request: Box<Signed<Request>>, holdings: BTreeMap<u16, Holding> },
    Decided(Decision),
}

/// What is kept of a state-sync message.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Holding {
    claim: Claim,
    events: Vec<Listed>,
    certified: Option<Claim>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Decision {
    /// A correct replica voted for this, and a consumer may have accepted it.
    Claim(Claim),
    /// The rule is to be run on these events, each of which a correct replica among `holders` has.
    Events { revision: u64, events: Vec<Listed>, cut: bool, holders: Vec<u16> },
}

impl Ledger {
    pub fn wants_report(&self, group: &Group, replica: u16, request: &Signed<Request>) -> bool {
        let subject = (request.body.context.clone(), request.body.rule.clone());
        match self.synchronisations.get(&subject).map(|synchronisation| &synchronisation.round) {
            Some(Round::Open { holdings, .. }) => !holdings.contains_key(&replica),
            Some(Round::Decided(_)) => planted(Bug::SynchroniseAgain),
            None => {
                let requested = self.requested.get(&(request.signer, replica)).copied().unwrap_or(0);
                let room = requested < group.settings.synchronisations_max || planted(Bug::NoSynchronisationLimit);
                room && subject.0.end > self.floor
            }
        }
    }

    pub(super) fn add_report(&mut self, group: &Group, replica: u16, report: &Report, effects: &mut Vec<Effect>) {
        let Report { request, claim, events, majority } = report;
        let subject: Subject = (request.body.context.clone(), request.body.rule.clone());
        let open = || Round::Open { request: Box::new(request.clone()), holdings: BTreeMap::new() };
        let synchronisation = self.synchronisations.entry(subject.clone()).or_insert_with(|| {
            *self.requested.entry((request.signer, replica)).or_default() += 1;
            effects.push(Effect::Opened(subject.clone()));
            Synchronisation { charged: (request.signer, replica), round: open() }
        });
        if planted(Bug::SynchroniseAgain) && matches!(synchronisation.round, Round::Decided(_)) {
            synchronisation.round = open();
        }
        let Round::Open { holdings, .. } = &mut synchronisation.round else { return };
        let certified = majority.as_ref().map(|majority| majority.claim);
        holdings.insert(replica, Holding { claim: *claim, events: events.clone(), certified });
        if holdings.len() == group.quorum() {
            let standing = self.rules.get(&subject.1).and_then(|lineage| lineage.standing(&subject.0, |_| true));
            let (decision, conflicts) = decide(group, holdings, standing);
            synchronisation.round = Round::Decided(decision);
            effects.push(Effect::Decided { subject, conflicts });
        }
    }
}

/// Also counts the names that came with more than one digest.
fn decide(group: &Group, holdings: &BTreeMap<u16, Holding>, standing: Option<Standing>) -> (Decision, u64) {
    let name = |event: &Listed| (event.place.producer, event.place.number);
    let mut all: Vec<Listed> = holdings.values().flat_map(|holding| &holding.events).copied().collect();
    all.sort_unstable_by_key(|event| (name(event), *event));
    let (mut events, mut conflicts) = (Vec::new(), 0);
    for versions in all.chunk_by(|one, other| name(one) == name(other)) {
        let conflict = versions.first() != versions.last();
        conflicts += u64::from(conflict);
        if !(conflict && planted(Bug::DropConflicts)) {
            let held = versions.chunk_by(Listed::eq).find(|copies| copies.len() >= group.one_correct());
            events.extend(held.map(|copies| copies[0]));
        }
    }
    events.sort_unstable();

    let claims = || holdings.values().map(|holding| holding.claim);
    // Whatever a consumer accepted with 2f+1 acknowledgements is certified here, and whatever it accepted with 3f+1
    // votes has f+1 of them here. The claim is kept whole, in case the rule has been revised since.
    let certified =
        holdings.values().find_map(|holding| holding.certified).filter(|_| !planted(Bug::IgnoreCertificate));
    let common = claims().find(|claim| claims().filter(|other| other == claim).count() >= group.one_correct());
    let decision = match (certified.or(common), standing) {
        (Some(claim), _) => Decision::Claim(claim),
        (None, Some(Standing::Runs(revision))) => {
            let cut = claims().filter(|claim| claim.cut).count() >= group.one_correct();
            Decision::Events { revision, events, cut, holders: holdings.keys().copied().collect() }
        }
        (None, _) => Decision::Claim(Claim::VOID),
    };
    (decision, conflicts)
}
