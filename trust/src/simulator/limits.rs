//! What happens at each limit. Nothing may be dropped without a word.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;

use super::random::Random;
use super::scenario::{Cheat, Clocks, Scenario, Topic};
use super::script::END;
use super::stories::{deployed, first_window};
use super::toy::{self, Kind, MILLISECOND};
use super::world::{World, rule};
use crate::message::Message;
use crate::{Doubt, Edit, Party, ProducerNotice, PushError, RuleId, Settings, Time, wire};

const A_WHILE: Duration = Duration::from_millis(400);

fn with(kind: Kind, change: impl Fn(&mut Settings)) -> Scenario {
    let mut scenario = Scenario::plain(1, kind);
    change(&mut scenario.settings);
    scenario
}

#[test]
fn a_consumer_that_is_away_too_long_is_told_what_it_missed() {
    let mut world = deployed(with(Kind::Tumbling, |settings| settings.retention = A_WHILE / 2));
    world.censor = Some(Box::new(|_, receiver, _| receiver == Party::Consumer(1)));
    world.produce();
    world.advance(A_WHILE);
    assert!(world.is_unharmed());
    world.censor = None;
    world.wait_for("nothing is reported", |world| world.witness.settled.get(&1) == Some(&END));
    assert!(matches!(world.witness.missed[..], [(1, ..0, END)]), "{:?}", world.witness.missed);
    assert!(world.witness.accepted.keys().all(|(consumer, _)| *consumer == 0));
}

#[test]
fn a_context_that_agreement_cannot_reach_in_time_is_reported() {
    let scenario = with(Kind::Tumbling, |settings| settings.retention = A_WHILE);
    let mut world = deployed(Scenario { producer_faults: vec![(2, Cheat::Split)], ..scenario });
    world.censor = Some(Box::new(|_, _, message| Topic::Agreement.covers(message)));
    [1, 2, 3, 5].into_iter().for_each(|value| world.push(2, 1, &[0, value]));
    world.mark(END);
    world.wait_for("nothing is reported", |world| world.witness.settled.get(&0) == Some(&END));
    assert_eq!(world.witness.unconfirmed[&(0, first_window())], Doubt::Expired);
    assert!(world.replicas.iter().any(|replica| replica.counters().unconfirmed == 1));
}

#[test]
fn a_result_says_when_a_limit_has_cut_it() {
    let limits: [fn(&mut Settings); 2] =
        [|settings| settings.context_events_max = 2, |settings| settings.result_bytes_max = 16];
    for (limit, events) in limits.into_iter().zip([Some(3), None]) {
        let mut world = deployed(Scenario { clocks: Clocks::Wild, ..with(Kind::Tumbling, limit) });
        [0, 0, 0, 0, 1].into_iter().for_each(|producer| world.push(producer, 1, &[0, 1]));
        world.finish();
        let accepted = &world.witness.accepted[&(0, first_window())];
        assert!(accepted.claim.cut);
        assert_eq!(wire::decode::<toy::Outcome>(&accepted.result).map(|outcome| outcome.events.len()), events);
    }
}

#[test]
fn small_shares_slow_things_down_and_lose_nothing() {
    let scenario = with(Kind::Stateless, |settings| {
        (settings.index_bytes_max, settings.consumer_bytes_max, settings.synchronisations_max) = (1, 4000, 2);
    });
    let replica_faults = vec![(3, crate::ReplicaFault::Silent)];
    let mut world =
        World::new(Scenario { replica_faults, producer_faults: vec![(2, Cheat::Split)], events_each: 30, ..scenario });
    let tally = world.run();
    assert!(world.is_unharmed() && tally.by_agreement > 4 && tally.unconfirmed == 0, "{tally:?}");
}

#[test]
fn thousands_of_alerts_come_in_pages_and_their_events_are_freed() {
    let mut world = deployed(Scenario::plain(1, Kind::Stateless));
    (0..2500).for_each(|time| world.producers[0].push(time, &[0, 1]).unwrap());
    let event = |time| crate::Event { time, producer: 0, number: time as u64 + 1, body: Bytes::from_static(&[0, 1]) };
    world.witness.sent = (0..2500).map(event).collect();
    world.witness.brief = true;
    world.mark(Time::MAX);
    world.wait_for("alerts are missing", |world| world.witness.settled.get(&0) == Some(&Time::MAX));
    assert_eq!(world.witness.accepted.keys().filter(|(consumer, _)| *consumer == 0).count(), 2500);
    world.wait_for("events are kept", |world| world.replicas.iter().all(|replica| replica.held_bytes() < 4000));
}

#[test]
fn a_producer_waits_when_it_is_full_and_leaves_a_dead_replica_behind() {
    let mut world = deployed(with(Kind::Stateless, |settings| settings.producer_bytes_max = 20_000));
    world.censor = Some(Box::new(|_, receiver, _| receiver == Party::Replica(3)));
    let (mut time, mut waits) = (0, 0);
    while time < 100 {
        match world.producers[0].push(time, &[0; 1000]) {
            Ok(()) => time += 1,
            Err(error) => (_, waits) = (assert_eq!(error, PushError::Full), waits + 1),
        }
        world.mark(time);
        world.advance(Duration::from_millis(2));
        assert!(waits < 10_000, "the producer is stuck");
    }
    world.censor = None;
    world.wait_for("the replica never comes back", |world| world.producers[0].is_drained_everywhere());
    assert!(waits > 0 && matches!(world.witness.producer_notices[0], ProducerNotice::LeftBehind { replica: 3 }));
    assert_eq!((world.replicas[0].counters().events, world.producers[0].push(99, &[])), (100, Err(PushError::Late)));
    assert_eq!(world.producers[0].push(100, &vec![0; Settings::EVENT_BYTES_MAX + 1]), Err(PushError::TooLarge));
}

#[test]
fn a_producer_restarts_with_a_later_session_and_not_with_an_earlier() {
    let mut world = deployed(Scenario::plain(1, Kind::Tumbling));
    for (session, events) in [(1000, 1), (2000, 2), (1500, 2)] {
        world.producers[0] = world.start_producer(0, session);
        world.push(0, 1, &[0, 1]);
        world.advance(A_WHILE);
        assert_eq!((world.replicas[0].counters().events, world.producers[0].is_drained()), (events, session != 1500));
    }
    assert!(matches!(world.witness.producer_notices[..], [ProducerNotice::Superseded]));
}

#[test]
fn a_producer_is_not_told_of_late_events_of_earlier_sessions() {
    let mut world = deployed(Scenario::plain(1, Kind::Tumbling));
    world.mark(10);
    world.advance(A_WHILE);
    for (session, time, late) in [(1000, 5, 1), (2000, 15, 0)] {
        world.producers[0] = world.start_producer(0, session);
        world.push(0, time, &[0, 1]);
        world.advance(A_WHILE);
        assert_eq!(world.producers[0].counters().late_events, late);
    }
}

#[test]
fn a_rule_that_is_stopped_says_nothing_at_all() {
    let mut scenario = Scenario::plain(1, Kind::Tumbling);
    scenario.eras[0].state = toy::STOP.to_vec();
    let mut world = deployed(scenario);
    world.push(0, 1, &[0, 1]);
    world.mark(END);
    world.advance(A_WHILE);
    assert!(world.witness.votes.is_empty() && world.witness.settled[&0] < first_window().end);
}

#[test]
fn a_consumer_has_so_many_rules_and_a_removed_one_makes_room() {
    let mut world = deployed(Scenario::plain(1, Kind::Stateless));
    let change = |world: &mut World, name: usize, from: Time, edit: Edit| {
        let serial = world.consumers[0].change(RuleId { name: name.to_string(), ..rule() }, from, edit).unwrap();
        world.wake(Party::Consumer(0));
        world.wait_for("a change is not decided", |world| world.witness.changed.last().unwrap().serial == serial);
        world.witness.changed.last().unwrap().outcome.is_ok()
    };
    let deploy = || Edit::Deploy { program: Kind::Stateless.program(), state: Bytes::new() };
    for name in 1..=Settings::RULES_MAX {
        assert_eq!(change(&mut world, name, 0, deploy()), name < Settings::RULES_MAX);
    }
    assert!(change(&mut world, 1, MILLISECOND, Edit::Remove));
    world.mark(END);
    world.advance(A_WHILE);
    assert!(change(&mut world, 100, END, deploy()));
}

/// A member with a good key can send anything. Each kind of message is bent at random, and sealed afresh.
#[test]
fn no_message_makes_a_party_panic() {
    let scenario = Scenario { producer_faults: vec![(2, Cheat::Conflict)], ..Scenario::plain(1, Kind::Sliding) };
    let mut world = World::new(Scenario { replica_faults: vec![(0, crate::ReplicaFault::Stall)], ..scenario.clone() });
    let said = Rc::new(RefCell::new(Vec::new()));
    let notes = said.clone();
    world.censor = Some(Box::new(move |sender, receiver, message| {
        notes.borrow_mut().push((sender, receiver, wire::encode(message)));
        false
    }));
    world.run();

    let (mut world, random, mut taken) = (deployed(scenario), &mut Random::new(0, "bend"), 0);
    for (sender, receiver, original) in said.borrow().iter().flat_map(|one| [one; 4]) {
        let (mut bytes, at) = (original.clone(), random.below(original.len()));
        let extreme = [[0xff; 9].as_slice(), &[1]].concat();
        match random.below(3) {
            0 => bytes[at] = random.below(256) as u8,
            1 => _ = bytes.splice(at..at + 1, extreme),
            _ => bytes[at] = 0,
        }
        if let Some(message) = wire::decode::<Message>(&bytes) {
            taken += u64::from(world.inject(*sender, *receiver, &message).is_ok());
            let now = world.time_at(*receiver);
            match *receiver {
                Party::Replica(index) => _ = world.replicas[usize::from(index)].poll(now),
                Party::Producer(index) => _ = world.producers[usize::from(index)].poll(now),
                Party::Consumer(index) => _ = world.consumers[usize::from(index)].poll(now),
            }
            world.now += Duration::from_micros(100);
        }
    }
    assert!(taken > 500, "{taken}");
}
