//! Runs in which any bytes decide what one faulty party says, under its own MACs and signatures. The fuzzer calls these.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;

use super::scenario::{Cheat, Scenario};
use super::script::END;
use super::toy::{KINDS, Toys};
use super::world::World;
use crate::message::{Message, Page};
use crate::{Consumer, ConsumerFault, Identity, Party, Replica, ReplicaFault, wire};

/// The first leader, another replica, and a client of each kind.
const FORGERS: [Party; 4] = [Party::Replica(0), Party::Replica(3), Party::Producer(2), Party::Consumer(1)];

/// Each is a kind of change, a place and a value. Messages take them in turn.
#[derive(Default)]
pub struct Edits(Vec<[u8; 4]>);

impl Edits {
    /// Gives nothing if the message is left alone, or would no longer decode.
    pub(super) fn apply(&mut self, forger: &Identity, message: &Message) -> Option<Message> {
        let [kind, low, high, value] = *self.0.first()?;
        self.0.rotate_left(1);
        let mut bytes = wire::encode(message);
        let at = usize::from(u16::from_le_bytes([low, high])) % bytes.len();
        let number = at..=at + bytes[at..].iter().position(|byte| *byte < 0x80)?;
        match kind % 8 {
            0 => bytes[at] = value,
            1 => bytes[at] = bytes[at].wrapping_add(1),
            2 => bytes[at] = bytes[at].wrapping_sub(1),
            // As signed numbers, these are the least and the greatest.
            3 => _ = bytes.splice(number, wire::encode(&(u64::MAX - u64::from(value % 4)))),
            4 => _ = bytes.splice(number, wire::encode(&(1_u64 << (value % 64)))),
            _ => return None,
        }
        decode(forger, &bytes)
    }
}

fn decode(forger: &Identity, bytes: &[u8]) -> Option<Message> {
    Some(match wire::decode(bytes)? {
        Message::Page(page) if page.root.is_some() => {
            Message::Page(Page::sign(forger, page.rule, page.cover, page.items))
        }
        other => other,
    })
}

/// Another party's fault makes the replicas disagree, so that every kind of message is sent.
fn world(choice: u8) -> World {
    let (forger, kind) = (FORGERS[usize::from(choice % 4)], KINDS[usize::from(choice / 4) % KINDS.len()]);
    let mut scenario = Scenario { forger: Some(forger), events_each: 3, ..Scenario::plain(1, kind) };
    scenario.producer_faults.push((2, Cheat::Conflict));
    match forger {
        Party::Replica(index) if choice >= 128 => scenario.replica_faults.push((index, ReplicaFault::TwoFaced)),
        Party::Consumer(_) if choice >= 128 => scenario.consumer_faults.push(ConsumerFault::ReplayEvidence),
        _ => {}
    }
    World::new(scenario)
}

/// A whole run. The first byte chooses the forger and the rule, and the rest are its edits.
pub fn run(bytes: &[u8]) {
    let Some((&choice, edits)) = bytes.split_first() else { return };
    let mut world = world(choice);
    world.edits = Edits(edits.as_chunks().0.to_vec());
    if let Some(Party::Replica(_)) = world.scenario.forger {
        world.run();
        return;
    }
    // The checks at the end wait for every client, and a forger may have locked itself out.
    world.deploy();
    world.produce();
    world.advance(Duration::from_millis(100));
    world.clock = 2 * END + 1_000_000_000;
    world.wait_for("contexts are not settled", |world| world.witness.settled.get(&0) >= Some(&END));
}

/// The first byte chooses as for [`run`]. The rest is tried as a frame, as a stored record, and as a message to all.
pub fn deliver(bytes: &[u8]) {
    let Some((&choice, bytes)) = bytes.split_first() else { return };
    let (mut world, raw) = (world(choice), Bytes::copy_from_slice(bytes));
    let forger = FORGERS[usize::from(choice % 4)];
    assert!(world.deliver(Party::Replica(1), raw.clone()).is_err(), "a frame passes without its MAC");
    _ = Replica::new(world.identities[&Party::Replica(1)].clone(), Box::new(Toys(None)), [raw.clone()]);
    _ = Consumer::new(world.identities[&Party::Consumer(0)].clone(), 0, Some(raw));

    let Some(message) = decode(&world.identities[&forger], bytes) else { return };
    world.deploy();
    let is_peer = |party: &Party| *party != forger && party.replica().or(forger.replica()).is_some();
    for receiver in world.identities.keys().copied().filter(is_peer).collect::<Vec<_>>() {
        _ = world.inject(forger, receiver, &message);
    }
    world.advance(Duration::from_millis(20));
}

/// Inputs for [`run`], with each forger and each rule.
pub fn sample_runs() -> impl Iterator<Item = Vec<u8>> {
    (0..24).map(|choice: u8| {
        let mut bytes = vec![choice + choice / 12 * 144; 65];
        blake3::Hasher::new().update(&[choice]).finalize_xof().fill(&mut bytes[1..]);
        bytes
    })
}

/// Inputs for [`deliver`]: a real message of each kind that each forger sends, and real records.
pub fn sample_messages() -> Vec<Vec<u8>> {
    let samples = Rc::new(RefCell::new(BTreeMap::new()));
    for (choice, forger) in (0..).zip(FORGERS) {
        let kept = samples.clone();
        let keep = move |bytes: &[u8], head: usize| {
            kept.borrow_mut().insert([&[choice], &bytes[..head]].concat(), [&[choice], bytes].concat());
        };
        let (mut world, overhear) = (world(choice), keep.clone());
        world.censor = Some(Box::new(move |sender, _, message| {
            if sender == forger {
                overhear(&wire::encode(message), if matches!(message, Message::Agreement(_)) { 2 } else { 1 });
            }
            false
        }));
        world.run();
        let records = [Party::Replica(1), Party::Consumer(0)].into_iter().flat_map(|party| &world.disks[&party]);
        records.filter(|_| choice == 0).for_each(|record| keep(record, 6));
    }
    samples.take().into_values().collect()
}

#[test]
fn altered_messages_break_no_promise() {
    sample_runs().for_each(|bytes| run(&bytes));
    sample_messages().iter().for_each(|bytes| deliver(bytes));
}
