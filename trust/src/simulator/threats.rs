//! The threats of Chai and Zhao's section III, each with f = 1 and f = 2, and with real signatures.
//!
//! Every run is held to all the promises. What a test adds shows that its threat was real and how it was met.

use super::checks::Tally;
use super::scenario::{Cheat, Scenario};
use super::toy::{KINDS, Kind};
use super::world::World;
use crate::ReplicaFault::{Invent, Lie, LieInSync, Silent, Stall, TwoFaced};
use crate::{ConsumerFault, Doubt, Party, Refusal, ReplicaFault};

fn threat(kind: Kind, set_up: impl Fn(&mut Scenario), check: impl Fn(&World, Tally)) {
    for faults in [1, 2] {
        let mut scenario = Scenario { real_signatures: true, ..Scenario::plain(faults, kind) };
        set_up(&mut scenario);
        let mut world = World::new(scenario);
        let tally = world.run();
        assert!(tally.at_once + tally.by_certificate + tally.by_agreement > 0, "nothing was accepted");
        check(&world, tally);
    }
}

impl Scenario {
    /// The first f leaders.
    fn corrupt_leaders(&mut self, faults: &[ReplicaFault]) {
        self.replica_faults =
            (0..self.faults).flat_map(|replica| faults.iter().map(move |fault| (replica, *fault))).collect();
    }

    fn corrupt_backups(&mut self, faults: &[ReplicaFault]) {
        self.corrupt_leaders(faults);
        self.replica_faults.iter_mut().for_each(|(replica, _)| *replica += 2);
    }
}

impl World {
    /// Whether the results are those that correct producers would have led to.
    pub fn is_unharmed(&self) -> bool {
        self.expected()
            .iter()
            .all(|(context, result)| self.result(0, context).map_or(&[][..], |got| &got[..]) == &result[..])
    }

    pub fn has_proof(&self, offence: &str) -> bool {
        self.witness.proofs.iter().any(|proof| proof.to_string().contains(offence))
    }

    pub fn has_refused(&self, refusal: Refusal) -> bool {
        self.witness.refused.contains(&(Party::Consumer(1), refusal))
    }
}

#[test]
fn with_no_fault_agreement_never_runs_in_any_order_of_arrival() {
    for (seed, kind) in (0..).zip(KINDS) {
        for faults in [1, 2] {
            let scenario = Scenario { seed, delay_max: 25, storm: 200, replays: 10, ..Scenario::plain(faults, kind) };
            let mut world = World::new(scenario);
            world.deploy();
            world.advance(std::time::Duration::from_millis(300));
            let blocks =
                |world: &World| world.replicas.iter().map(|replica| replica.counters().blocks).collect::<Vec<_>>();
            let deployed = blocks(&world);
            world.produce();
            let tally = world.finish();
            assert_eq!(blocks(&world), deployed);
            assert!(world.is_unharmed() && tally.at_once > 0 && tally.unconfirmed == 0, "{kind:?}: {tally:?}");
        }
    }
}

#[test]
fn a_producer_omits_events() {
    let set_up = |scenario: &mut Scenario| scenario.producer_faults = vec![(2, Cheat::Omit)];
    threat(Kind::Tumbling, set_up, |world, tally| assert!(!world.is_unharmed() && tally.by_agreement == 0));
}

/// Voting does not make data true. The lies are accepted, under the liar's own name.
#[test]
fn a_producer_lies() {
    let set_up = |scenario: &mut Scenario| scenario.producer_faults = vec![(2, Cheat::Lie)];
    threat(Kind::Hopping, set_up, |world, tally| assert!(!world.is_unharmed() && tally.by_agreement == 0));
}

#[test]
fn a_producer_sends_conflicting_events() {
    let set_up = |scenario: &mut Scenario| scenario.producer_faults = vec![(2, Cheat::Conflict)];
    threat(Kind::Sliding, set_up, |_, tally| assert!(tally.by_agreement > 0 && tally.conflicts > 0));
}

#[test]
fn a_producer_keeps_each_event_from_f_replicas() {
    let set_up = |scenario: &mut Scenario| scenario.producer_faults = vec![(2, Cheat::Split)];
    threat(Kind::Period, set_up, |world, tally| assert!(world.is_unharmed() && tally.fetched_events > 0));
}

#[test]
fn a_producer_reaches_too_few_replicas() {
    let set_up =
        |scenario: &mut Scenario| (scenario.producer_faults, scenario.events_each) = (vec![(2, Cheat::Scatter)], 20);
    threat(Kind::Stateless, set_up, |_, tally| assert!(tally.by_agreement > 0 && tally.unconfirmed > 0));
}

#[test]
fn a_producer_withholds_its_marks() {
    let set_up = |scenario: &mut Scenario| scenario.producer_faults = vec![(2, Cheat::NoMarks)];
    threat(Kind::Pattern, set_up, |world, _| assert!(world.is_unharmed()));
}

#[test]
fn a_replica_lies() {
    threat(
        Kind::Tumbling,
        |scenario| scenario.corrupt_backups(&[Lie]),
        |world, tally| {
            assert!(world.is_unharmed() && tally.at_once + tally.by_agreement == 0);
            assert!(world.has_proof("replica 2 voted for a result"));
        },
    );
}

#[test]
fn a_replica_invents_alerts() {
    threat(
        Kind::Tumbling,
        |scenario| scenario.corrupt_backups(&[Invent]),
        |world, tally| {
            assert!(world.is_unharmed() && tally.unconfirmed > 0);
            assert!(world.witness.unconfirmed.values().all(|doubt| *doubt == Doubt::Outvoted));
        },
    );
}

#[test]
fn a_replica_is_silent() {
    threat(
        Kind::Sliding,
        |scenario| scenario.corrupt_backups(&[Silent]),
        |world, tally| {
            assert!(world.is_unharmed() && tally.at_once + tally.by_agreement == 0);
        },
    );
}

#[test]
fn a_replica_lies_in_synchronisation() {
    let set_up = |scenario: &mut Scenario| {
        scenario.corrupt_backups(&[LieInSync]);
        scenario.producer_faults = vec![(2, Cheat::Conflict)];
    };
    threat(Kind::Sliding, set_up, |_, tally| assert!(tally.by_agreement > 0));
}

#[test]
fn a_leader_lies_in_synchronisation_with_two_faces() {
    let set_up = |scenario: &mut Scenario| {
        scenario.corrupt_leaders(&[TwoFaced, LieInSync]);
        scenario.producer_faults = vec![(2, Cheat::Conflict)];
    };
    threat(Kind::Sliding, set_up, |world, tally| {
        assert!(tally.by_agreement > 0 && (tally.view_changes > 0 || world.has_proof("signed two blocks")));
    });
}

#[test]
fn a_leader_is_silent_or_orders_nothing() {
    for fault in [Silent, Stall] {
        let set_up = |scenario: &mut Scenario| {
            scenario.corrupt_leaders(&[fault]);
            scenario.producer_faults = vec![(2, Cheat::Split)];
        };
        threat(Kind::Hopping, set_up, |world, tally| {
            assert!(
                world.is_unharmed() && tally.by_agreement > 0 && tally.view_changes >= world.scenario.faults.into()
            );
        });
    }
}

#[test]
fn a_consumer_asks_with_missing_forged_or_needless_evidence() {
    let faults = vec![ConsumerFault::OmitEvidence, ConsumerFault::ForgeEvidence, ConsumerFault::NeedlessEvidence];
    threat(
        Kind::Tumbling,
        |scenario| scenario.consumer_faults = faults.clone(),
        |world, _| {
            for refusal in [Refusal::EvidenceMissing, Refusal::EvidenceForged, Refusal::NoDisagreement] {
                assert!(world.has_refused(refusal), "{refusal:?}");
            }
            assert!(world.witness.reports.is_empty() && world.has_proof("consumer 1 asked for synchronisation"));
        },
    );
}

#[test]
fn a_consumer_replays_evidence() {
    let set_up = |scenario: &mut Scenario| {
        (scenario.consumer_faults, scenario.producer_faults) =
            (vec![ConsumerFault::ReplayEvidence], vec![(2, Cheat::Conflict)]);
    };
    threat(Kind::Sliding, set_up, |world, _| {
        let contexts: std::collections::BTreeSet<_> =
            world.witness.reports.keys().map(|(context, _)| context).collect();
        assert!(world.has_refused(Refusal::EvidenceReplayed));
        assert!(world.replicas.iter().all(|replica| replica.counters().synchronisations <= contexts.len() as u64));
    });
}

#[test]
fn a_consumer_touches_the_rule_of_another() {
    threat(
        Kind::Tumbling,
        |scenario| scenario.trespass = true,
        |world, _| {
            assert!(world.is_unharmed() && world.has_refused(Refusal::NotOwner) && world.has_proof("another's rule"));
            assert_eq!(world.witness.changed[1].outcome, Err(Refusal::NotOwner.to_string()));
        },
    );
}

#[test]
fn messages_are_tampered_with_and_replayed() {
    let set_up = |scenario: &mut Scenario| (scenario.storm, scenario.tampering, scenario.replays) = (200, 40, 40);
    threat(Kind::Hopping, set_up, |world, tally| {
        assert!(world.is_unharmed() && tally.replays > 50);
        assert!(world.replicas.iter().all(|replica| replica.counters().refused_frames > 5));
    });
}

#[test]
fn every_replica_restarts_during_synchronisations() {
    let set_up = |scenario: &mut Scenario| {
        (scenario.storm, scenario.producer_faults) = (250, vec![(2, Cheat::Split)]);
        let crashes = (0..scenario.replicas()).map(Party::Replica).flat_map(|party| [(party, 70, 10), (party, 130, 0)]);
        scenario.crashes = crashes.chain([(Party::Consumer(1), 100, 20)]).collect();
    };
    threat(Kind::Sliding, set_up, |world, tally| {
        assert!(world.is_unharmed() && tally.by_agreement > 0 && tally.restarts >= 8);
    });
}

#[test]
fn all_of_them_at_once() {
    let set_up = |scenario: &mut Scenario| {
        scenario.corrupt_leaders(&[Lie, TwoFaced, LieInSync, Invent]);
        scenario.producer_faults = vec![(1, Cheat::Scatter), (2, Cheat::Conflict), (2, Cheat::NoMarks)];
        (scenario.consumer_faults, scenario.trespass) =
            (vec![ConsumerFault::ForgeEvidence, ConsumerFault::ReplayEvidence], true);
        (scenario.storm, scenario.loss, scenario.tampering, scenario.replays) = (300, 10, 5, 5);
        scenario.crashes = vec![(Party::Replica(2), 60, 80), (Party::Replica(3), 200, 5)];
    };
    threat(Kind::Hopping, set_up, |_, tally| assert!(tally.by_agreement > 0 && tally.proofs > 0 && tally.restarts > 0));
}
