//! Attacks that need more precision than a seed gives.

use std::time::Duration;

use bytes::Bytes;

use super::scenario::{Cheat, Clocks, Scenario, Topic};
use super::script::END;
use super::toy::{Kind, MILLISECOND};
use super::world::{World, rule};
use crate::agreement;
use crate::batch::{self, Batch};
use crate::ledger::{Operation, Word};
use crate::message::Message;
use crate::statement::{self, Attestation, Request, Root, Vote};
use crate::{Claim, Context, Digest, Edit, Event, Identity, Party, Refusal, ReplicaFault, RuleId, Stage, wire};

const A_WHILE: Duration = Duration::from_millis(300);

pub fn deployed(scenario: Scenario) -> World {
    let mut world = World::new(scenario);
    world.deploy();
    world
}

pub fn first_window() -> Context {
    Context { end: 40 * MILLISECOND, trigger: None, key: Bytes::from_static(&[0]), start: 0 }
}

pub fn vote(voter: &Identity, context: &Context, claim: Claim) -> Vote {
    let leaf = statement::leaf(&rule(), context, Stage::Voted, &claim, &mut Vec::new());
    Vote { claim, attestation: Attestation { root: voter.sign(Root(leaf)), path: Vec::new() } }
}

/// Among more than 256 digests, some add up to zero under XOR. Gaussian elimination finds them.
fn cancelling(events: &[Event]) -> Vec<&Event> {
    let mut basis: Vec<(usize, Vec<bool>)> = Vec::new();
    for (at, event) in events.iter().enumerate() {
        let digest = event.digest(&mut Vec::new()).0;
        let bits = (0..256).map(|bit| digest[bit / 8] >> (bit % 8) & 1 == 1);
        let mut row: Vec<bool> = bits.chain((0..events.len()).map(|other| other == at)).collect();
        for (pivot, other) in &basis {
            if row[*pivot] {
                row.iter_mut().zip(other).for_each(|(bit, other)| *bit ^= other);
            }
        }
        match row[..256].iter().position(|bit| *bit) {
            Some(pivot) => basis.push((pivot, row)),
            None => return events.iter().zip(&row[256..]).filter(|(_, used)| **used).map(|(event, _)| event).collect(),
        }
    }
    unreachable!("there are more events than bits")
}

#[test]
pub fn events_that_cancel_out_change_the_history() {
    let mut world =
        deployed(Scenario { producer_faults: vec![(2, Cheat::Scatter)], ..Scenario::plain(1, Kind::Tumbling) });
    world.censor = Some(Box::new(|sender, _, _| sender == Party::Producer(2)));
    let events: Vec<Event> =
        (0..257).map(|number| Event { time: 5, producer: 2, number, body: vec![0, 4].into() }).collect();
    let mut packed = Vec::new();
    cancelling(&events).iter().for_each(|event| batch::pack(&mut packed, event.time, event.number as u16, &event.body));
    for replica in 0..4 {
        let packed = if replica == 0 { packed.clone().into() } else { Bytes::new() };
        let batch = Batch { index: 0, oldest: 0, first_number: 0, filter_serial: 0, mark: END, packed };
        world.inject(Party::Producer(2), Party::Replica(replica), &Message::Events(batch)).unwrap();
    }
    world.push(0, 1, &[0, 1]);
    assert_eq!(world.finish().by_certificate, 2);
}

#[test]
pub fn a_restart_with_the_clock_set_back_unseals_nothing() {
    let mut world = deployed(Scenario { clocks: Clocks::Wild, ..Scenario::plain(1, Kind::Tumbling) });
    world.censor = Some(Box::new(|_, _, message| Topic::Pages.covers(message)));
    world.push(0, 1, &[0, 1]);
    world.advance(A_WHILE);
    world.clock = 200 * MILLISECOND;
    world.advance(A_WHILE);
    world.clock = 0;
    world.crash(Party::Replica(1), Duration::ZERO, false);
    world.push(1, 2, &[0, 1]);
    world.advance(A_WHILE);
    world.mark(END);
    world.advance(A_WHILE);
    world.censor = None;
    world.finish();
    assert!(world.replicas.iter().all(|replica| replica.counters().late_events == 1));
    assert!(matches!(world.witness.producer_notices[..], [crate::ProducerNotice::Late { events: 1 }]));
}

fn is_report(message: &Message, such: impl Fn(&crate::ledger::Report) -> bool) -> bool {
    let Message::Agreement(agreement::Message::Submit(operation)) = message else { return false };
    matches!(&**operation, Operation::Word(word) if matches!(&word.body, Word::Report(report) if such(report)))
}

#[test]
pub fn listing_an_event_twice_does_not_make_it_real() {
    let (replica_faults, producer_faults) = (vec![(3, ReplicaFault::LieInSync)], vec![(2, Cheat::Scatter)]);
    let mut world =
        deployed(Scenario { replica_faults, producer_faults, events_each: 30, ..Scenario::plain(1, Kind::Sliding) });
    world.censor = Some(Box::new(|sender, _, message| {
        is_report(message, |report| {
            sender == Party::Replica(2) || sender == Party::Replica(3) && !report.lists_a_name_twice()
        })
    }));
    world.produce();
    world.advance(A_WHILE);
    world.censor = None;
    world.finish();
    assert!(world.has_proof("replica 3 listed an event twice"));
}

/// A consumer asks replicas 1 and 2 alone to synchronise a context, so that they can no longer acknowledge it.
fn bind_two_replicas(synchronisations_max: usize) -> World {
    let mut scenario = Scenario { replica_faults: vec![(3, ReplicaFault::Lie)], ..Scenario::plain(1, Kind::Tumbling) };
    scenario.settings.synchronisations_max = synchronisations_max;
    let mut world = deployed(scenario);
    world.censor = Some(Box::new(|_, _, message| Topic::Pages.covers(message)));
    world.push(0, 1, &[0, 1]);
    world.mark(END);
    world.advance(A_WHILE);
    let context = first_window();
    let claim = world.witness.votes[&(context.clone(), Party::Replica(0))];
    let claims = [(0, claim), (1, claim), (3, Claim::VOID)];
    let evidence = claims.map(|(voter, claim)| vote(&world.identities[&Party::Replica(voter)], &context, claim)).into();
    let request = world.identities[&Party::Consumer(1)].sign(Request { rule: rule(), context, evidence });
    let message = Message::Synchronise(vec![request]);
    for replica in [1, 2] {
        world.inject(Party::Consumer(1), Party::Replica(replica), &message).unwrap();
    }
    world.censor = None;
    world
}

#[test]
pub fn a_request_to_some_replicas_brings_in_all() {
    let mut world = bind_two_replicas(16);
    world.finish();
    assert!(world.is_unharmed() && world.replicas[0].counters().synchronisations == 1);
}

#[test]
fn a_consumer_cannot_strand_a_context_by_using_up_its_share() {
    let mut world = bind_two_replicas(1);
    // It reaches the leader before the two replicas' own messages do.
    let other = super::floods::report(&world, 3, 0);
    world.inject(Party::Replica(3), Party::Replica(0), &agreement::Message::Submit(other).into()).unwrap();
    world.censor = Some(Box::new(|sender, _, message| sender != Party::Replica(3) && is_report(message, |_| true)));
    world.advance(Duration::from_millis(40));
    assert_eq!(world.replicas[0].agreement.ledger.synchronisations.len(), 1);
    world.censor = None;
    world.finish();
    assert!(world.is_unharmed());
}

#[test]
pub fn votes_signed_by_the_consumer_are_no_evidence() {
    let mut world = deployed(Scenario { real_signatures: true, ..Scenario::plain(1, Kind::Tumbling) });
    let (consumer, context) = (world.identities[&Party::Consumer(1)].clone(), first_window());
    let evidence = (0..3).map(|replica| {
        let mut vote = vote(&consumer, &context, Claim { revision: replica.into(), ..Claim::VOID });
        vote.attestation.root.signer = Party::Replica(replica);
        vote
    });
    let request = consumer.sign(Request { rule: rule(), evidence: evidence.collect(), context });
    let outcome = world.inject(Party::Consumer(1), Party::Replica(0), &Message::Synchronise(vec![request]));
    assert!(outcome == Err(Refusal::EvidenceForged), "forged votes gave {outcome:?}");
}

/// In the first view only replica 3 hears the commits, and it can tell nobody.
fn hide_a_decision(sender: Party, receiver: Party, message: &Message) -> bool {
    match message {
        Message::Agreement(agreement::Message::Ballot(ballot)) => {
            Topic::Commits.covers(message) && ballot.body.view == 0 && receiver != Party::Replica(3)
        }
        _ => sender == Party::Replica(3) && Topic::Agreement.covers(message),
    }
}

#[test]
pub fn a_block_decided_by_one_outlives_its_view() {
    let mut world = World::new(Scenario::plain(1, Kind::Tumbling));
    world.censor = Some(Box::new(hide_a_decision));
    assert!(world.run().view_changes > 0);
}

#[test]
pub fn a_new_leader_cannot_replace_a_locked_block() {
    let replica_faults = vec![(1, ReplicaFault::TwoFaced)];
    let mut world = World::new(Scenario { replica_faults, ..Scenario::plain(1, Kind::Tumbling) });
    world.censor = Some(Box::new(hide_a_decision));
    assert!(world.run().view_changes > 1);
}

#[test]
pub fn a_replica_far_behind_catches_up_past_a_liar() {
    let (replica_faults, producer_faults) = (vec![(1, ReplicaFault::LieInSync)], vec![(2, Cheat::Split)]);
    let mut world = deployed(Scenario { replica_faults, producer_faults, ..Scenario::plain(1, Kind::Sliding) });
    // Consumer 1 hears nothing either, so the synchronisations stay in the ledger.
    world.censor = Some(Box::new(|sender, receiver, message| match receiver {
        Party::Consumer(consumer) => consumer == 1,
        _ => [sender, receiver].contains(&Party::Replica(3)) && Topic::Agreement.covers(message),
    }));
    world.produce();
    world.advance(A_WHILE);
    world.crash(Party::Replica(3), Duration::ZERO, false);
    world.censor = Some(Box::new(|_, receiver, _| receiver == Party::Consumer(1)));
    let blocks = |world: &World, replica: usize| world.replicas[replica].counters().blocks;
    assert!(blocks(&world, 0) > blocks(&world, 3) + 6);
    world.wait_for("the replica stays behind", |world| blocks(world, 3) == blocks(world, 0));
    let ledger = |replica: usize| Digest::of(&wire::encode(&world.replicas[replica].agreement.ledger));
    assert!(ledger(3) == ledger(0), "the ledger is wrong");
    assert!(world.witness.refused.contains(&(Party::Replica(1), Refusal::Forged)));
    world.censor = None;
    assert!(world.finish().snapshots > 0);
}

#[test]
fn a_change_must_be_timely_sound_and_new() {
    let mut world = deployed(Scenario::plain(1, Kind::Tumbling));
    let other = RuleId { name: "other".to_owned(), ..rule() };
    let deploy = |program| Edit::Deploy { program, state: Bytes::new() };
    let changes = [
        (rule(), world.clock, Edit::Remove, Err("after it arrives")),
        (rule(), -1, Edit::Remove, Err("takes effect later")),
        (rule(), 0, deploy(Bytes::from_static(b"nonsense")), Err("no such toy")),
        (other.clone(), 0, Edit::SetState(Bytes::new()), Err("no such rule")),
        (other, 0, deploy(Kind::Sliding.program()), Ok(2)),
    ];
    for (rule, from, edit, expected) in changes {
        let serial = world.consumers[0].change(rule, from, edit).unwrap();
        world.wait_for("a change is not decided", |world| {
            world.witness.changed.iter().any(|changed| changed.serial == serial)
        });
        match (&world.witness.changed.last().unwrap().outcome, expected) {
            (Err(cause), Err(part)) => assert!(cause.contains(part), "{cause}"),
            (outcome, expected) => assert_eq!(outcome.as_ref().ok(), expected.as_ref().ok()),
        }
    }
    let replayed = crate::change::Change { serial: 1, rule: rule(), from: 0, edit: Edit::Remove };
    let replayed = Message::Change(world.identities[&Party::Consumer(0)].sign(replayed));
    (0..4).for_each(|replica| _ = world.inject(Party::Consumer(0), Party::Replica(replica), &replayed).unwrap());
    world.produce();
    assert!(world.finish().at_once > 0 && world.is_unharmed());
}

#[test]
fn the_baseline_orders_every_batch_and_gives_the_same_results() {
    for faults in [1, 2] {
        let mut scenario = Scenario { storm: 200, loss: 3, ..Scenario::plain(faults, Kind::Hopping) };
        (scenario.settings.order_events, scenario.settings.checkpoint_blocks) = (true, 32);
        let mut world = World::new(scenario);
        world.run();
        let ledger = &world.replicas[0].agreement.ledger;
        for (index, producer) in (0..).zip(&world.producers) {
            assert_eq!(ledger.next_batch(Party::Producer(index)), 1 + producer.counters().batches);
        }
        assert!(world.is_unharmed());
    }
}

/// Seeds that once failed: a removed rule fell silent, and a revision expired under a replica that learned late of
/// the next.
#[test]
fn old_failures_stay_mended() {
    for seed in [486, 801, 1014] {
        super::simulate(seed, false).unwrap();
    }
}
