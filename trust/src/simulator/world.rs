//! The parties, their disks and the network between them, in virtual time.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;

use super::checks::Witness;
use super::forgery::Edits;
use super::random::Random;
use super::scenario::{CONSUMERS, Clocks, PRODUCERS, Scenario};
use super::toy::Toys;
use crate::frame;
use crate::message::Message;
use crate::{Consumer, Group, Identity, Now, Output, Party, Producer, Replica, RuleId, Secret, Time};

/// Says which frames are lost, by sender, receiver and content.
pub type Censor = Box<dyn FnMut(Party, Party, &Message) -> bool>;

pub struct World {
    pub scenario: Scenario,
    pub group: Arc<Group>,
    pub identities: BTreeMap<Party, Identity>,
    pub now: Duration,
    /// Event time, less the elapsed time if the clocks run.
    pub clock: Time,
    pub clocks_run: bool,
    /// When the present storm began, and whether one is on.
    pub storm_began: Option<Duration>,
    pub replicas: Vec<Replica>,
    pub producers: Vec<Producer>,
    pub consumers: Vec<Consumer>,
    pub disks: BTreeMap<Party, Vec<Bytes>>,
    /// When each party that is down comes back.
    down: BTreeMap<Party, Duration>,
    /// Those that are to stop during their next write, and for how long.
    doomed: BTreeMap<Party, Duration>,
    wake_at: BTreeMap<Party, Duration>,
    in_flight: BTreeMap<(Duration, u64), (Party, Bytes)>,
    frames: u64,
    pub censor: Option<Censor>,
    /// What the scenario's forger does to its messages.
    pub edits: Edits,
    pub random: Random,
    pub witness: Witness,
    pub trace: bool,
}

pub fn rule() -> RuleId {
    RuleId { owner: Party::Consumer(0), name: "toy".to_owned() }
}

pub fn secret(party: Party) -> Secret {
    Secret::from_bytes(*blake3::hash(&party.to_bytes()).as_bytes())
}

fn members(scenario: &Scenario) -> [Vec<Party>; 3] {
    let list = |count, kind: fn(u16) -> Party| (0..count).map(kind).collect();
    [list(scenario.replicas(), Party::Replica), list(PRODUCERS, Party::Producer), list(CONSUMERS, Party::Consumer)]
}

/// Key exchange is slow, so it is done once for each size of group.
fn identities(scenario: &Scenario) -> BTreeMap<Party, Identity> {
    static MADE: [OnceLock<(Vec<crate::PublicKey>, Vec<Identity>)>; 3] = [const { OnceLock::new() }; 3];
    let group = |keys: &[crate::PublicKey]| {
        let (replicas, clients) = keys.split_at(scenario.replicas().into());
        let (producers, consumers) = clients.split_at(PRODUCERS.into());
        let mut group =
            Group::new(replicas.into(), producers.into(), consumers.into(), scenario.settings.clone()).unwrap();
        (group.stand_in, group.forger) = (!scenario.real_signatures, scenario.forger);
        Arc::new(group)
    };
    let (keys, made) = MADE[usize::from(scenario.faults)].get_or_init(|| {
        let secrets: Vec<Secret> = members(scenario).concat().into_iter().map(secret).collect();
        let keys: Vec<_> = secrets.iter().map(Secret::public).collect();
        let group = group(&keys);
        (keys, secrets.iter().map(|secret| Identity::new(group.clone(), secret).unwrap()).collect())
    });
    let group = group(keys);
    made.iter().map(|identity| (identity.party(), identity.in_group(group.clone()))).collect()
}

impl World {
    pub fn new(scenario: Scenario) -> World {
        let identities = identities(&scenario);
        let mut world = World {
            group: identities[&Party::Replica(0)].group().clone(),
            now: Duration::ZERO,
            clock: -1_000_000_000,
            clocks_run: false,
            storm_began: None,
            replicas: Vec::new(),
            producers: Vec::new(),
            consumers: Vec::new(),
            disks: identities.keys().map(|party| (*party, Vec::new())).collect(),
            down: BTreeMap::new(),
            doomed: BTreeMap::new(),
            wake_at: identities.keys().map(|party| (*party, Duration::ZERO)).collect(),
            in_flight: BTreeMap::new(),
            frames: 0,
            censor: None,
            edits: Edits::default(),
            random: Random::new(scenario.seed, "world"),
            witness: Witness::default(),
            trace: false,
            identities,
            scenario,
        };
        world.replicas = (0..world.group.replicas()).map(|index| world.start_replica(index)).collect();
        world.producers = (0..PRODUCERS).map(|index| world.start_producer(index, 1)).collect();
        world.consumers = (0..CONSUMERS).map(|index| world.start_consumer(index)).collect();
        world
    }

    fn start_replica(&self, index: u16) -> Replica {
        let party = Party::Replica(index);
        let toys = Toys(self.scenario.is_correct(party).then(|| self.witness.derivations.clone()));
        let mut replica =
            Replica::new(self.identities[&party].clone(), Box::new(toys), self.disks[&party].clone()).unwrap();
        let faults = self.scenario.replica_faults.iter().filter(|(faulty, _)| *faulty == index);
        faults.for_each(|(_, fault)| replica.misbehave(*fault));
        replica
    }

    pub fn start_producer(&self, index: u16, session: u64) -> Producer {
        let mut producer = Producer::new(self.identities[&Party::Producer(index)].clone(), session).unwrap();
        let cheats = self.scenario.producer_faults.iter().filter(|(faulty, _)| *faulty == index);
        cheats.for_each(|(_, cheat)| producer.misbehave(cheat.fault()));
        producer
    }

    fn start_consumer(&self, index: u16) -> Consumer {
        let (party, session) = (Party::Consumer(index), self.now.as_nanos() as u64);
        let mut consumer =
            Consumer::new(self.identities[&party].clone(), session, self.disks[&party].last().cloned()).unwrap();
        consumer.watch(rule()).unwrap();
        self.scenario.consumer_faults.iter().filter(|_| index == 1).for_each(|fault| consumer.misbehave(*fault));
        consumer
    }

    pub fn time_at(&self, party: Party) -> Now {
        let skew = party
            .replica()
            .filter(|_| self.scenario.clocks != Clocks::Replay)
            .map_or(0, |index| self.scenario.skews[usize::from(index)]);
        Now {
            elapsed: self.now,
            clock: self.clock + skew + if self.clocks_run { self.now.as_nanos() as Time } else { 0 },
        }
    }

    /// Stops a party at once, or in the middle of its next write.
    pub fn crash(&mut self, party: Party, downtime: Duration, while_writing: bool) {
        if while_writing {
            self.doomed.insert(party, downtime);
        } else {
            self.down.insert(party, self.now + downtime);
            self.wake_at.insert(party, self.now + downtime);
        }
    }

    pub fn calm_down(&mut self) {
        self.storm_began = None;
        self.doomed.clear();
    }

    /// Polls a party soon, after something has been done to it.
    pub fn wake(&mut self, party: Party) {
        if !self.down.contains_key(&party) {
            self.wake_at.insert(party, self.now);
        }
    }

    pub fn advance(&mut self, by: Duration) {
        let until = self.now + by;
        loop {
            let (&party, &wake_at) = self.wake_at.iter().min_by_key(|(_, at)| **at).unwrap();
            if let Some(arrival) = self.in_flight.first_entry().filter(|arrival| arrival.key().0 <= wake_at.min(until))
            {
                self.now = self.now.max(arrival.key().0);
                let (receiver, frame) = arrival.remove();
                _ = self.deliver(receiver, frame);
            } else if wake_at <= until {
                self.now = self.now.max(wake_at);
                self.poll(party);
            } else {
                self.now = until;
                return;
            }
        }
    }

    pub fn deliver(&mut self, receiver: Party, frame: Bytes) -> Result<Party, crate::Refusal> {
        if self.down.contains_key(&receiver) {
            return Ok(receiver);
        }
        let now = self.time_at(receiver);
        // Frames that come close together share a poll, as they do in a busy process.
        let soon = self.now + Duration::from_micros(500);
        self.wake_at.entry(receiver).and_modify(|at| *at = soon.min(*at));
        match receiver {
            Party::Replica(index) => self.replicas[usize::from(index)].receive(now, frame),
            Party::Producer(index) => self.producers[usize::from(index)].receive(now, frame),
            Party::Consumer(index) => self.consumers[usize::from(index)].receive(now, frame),
        }
    }

    /// Delivers a message of a faulty party's own making.
    pub fn inject(&mut self, sender: Party, receiver: Party, message: &Message) -> Result<Party, crate::Refusal> {
        self.deliver(receiver, frame::seal(&self.identities[&sender], &[receiver], message))
    }

    fn poll(&mut self, party: Party) {
        let (now, restarts) = (self.time_at(party), self.down.remove(&party).is_some());
        self.witness.tally.restarts += u64::from(restarts);
        match party {
            Party::Replica(index) => {
                let at = usize::from(index);
                if restarts {
                    self.replicas[at] = self.start_replica(index);
                }
                let output = self.replicas[at].poll(now);
                let wrote = !output.store.is_empty();
                self.carry_out(party, output).into_iter().for_each(|notice| self.check_replica_notice(index, notice));
                if wrote && !self.down.contains_key(&party) {
                    self.check_log(index);
                    if !self.scenario.crashes.is_empty() && self.random.one_in(30) {
                        self.disks.insert(party, self.replicas[at].records());
                    }
                }
            }
            Party::Producer(index) => {
                let output = self.producers[usize::from(index)].poll(now);
                let notices = self.carry_out(party, output);
                self.witness.producer_notices.extend(notices);
            }
            Party::Consumer(index) => {
                if restarts {
                    self.consumers[usize::from(index)] = self.start_consumer(index);
                }
                let output = self.consumers[usize::from(index)].poll(now);
                self.carry_out(party, output).into_iter().for_each(|notice| self.check_consumer_notice(index, notice));
            }
        }
    }

    fn carry_out<Notice: std::fmt::Debug>(&mut self, party: Party, output: Output<Notice>) -> Vec<Notice> {
        let Output { mut store, mut send, notices, wake_at } = output;
        self.wake_at.insert(party, wake_at.max(self.now + Duration::from_micros(10)));
        if !store.is_empty()
            && let Some(downtime) = self.doomed.remove(&party)
        {
            // Either the write is cut short, or it is done and only some frames get out.
            let (stored, sent) = if self.random.one_in(2) {
                (self.random.below(store.len()), 0)
            } else {
                (store.len(), self.random.below(send.len() + 1))
            };
            store.truncate(stored);
            send.truncate(sent);
            self.crash(party, downtime, false);
        }
        self.disks.entry(party).or_default().extend(store);
        for copies in send.chunk_by(|one, other| one.1.as_ptr() == other.1.as_ptr()) {
            assert!(copies[0].1.len() <= self.group.frame_bytes_max(), "{party} sent too long a frame");
            let message = frame::overhear(&copies[0].1).unwrap();
            if self.trace {
                let receivers: Vec<_> = copies.iter().map(|(receiver, _)| receiver).collect();
                println!("{:?} {party} to {receivers:?}: {:.400}", self.now, super::checks::describe(&message));
            }
            self.check_word(party, &message);
            copies.iter().for_each(|(receiver, frame)| self.transmit(party, *receiver, frame, &message));
        }
        notices
            .iter()
            .filter(|_| self.trace)
            .for_each(|notice| println!("{:?} {party}: {:.300}", self.now, format!("{notice:?}")));
        notices
    }

    fn transmit(&mut self, sender: Party, receiver: Party, frame: &Bytes, message: &Message) {
        if self.censor.as_mut().is_some_and(|censor| censor(sender, receiver, message)) {
            return;
        }
        if self.scenario.forger == Some(sender)
            && let Some(forged) = self.edits.apply(&self.identities[&sender], message)
        {
            return self.post(receiver, frame::seal(&self.identities[&sender], &[receiver], &forged), 0);
        }
        if let Some(began) = self.storm_began {
            let time = (self.now - began).as_millis() as u64;
            let cut = self.scenario.outages.iter().any(|outage| {
                outage.during.contains(&time)
                    && (outage.to.contains(&receiver) || outage.from.contains(&sender))
                    && outage.topic.covers(message)
            });
            if cut || self.random.percent(self.scenario.loss) {
                return;
            }
            if self.random.percent(self.scenario.replays) {
                let other = Party::Replica(self.random.below(self.replicas.len()) as u16);
                let receiver = self.random.pick(&[receiver, receiver, other]);
                self.post(receiver, frame.clone(), 300);
                self.witness.tally.replays += 1;
            }
            if self.random.percent(self.scenario.tampering) {
                let (mut bytes, from_end) = (frame.to_vec(), self.random.pick(&[3, frame.len()]));
                bytes[frame.len() - 1 - self.random.below(from_end)] ^= 1 << self.random.below(8);
                self.post(receiver, bytes.into(), 0);
                self.witness.tally.tamperings += 1;
            }
        }
        self.post(receiver, frame.clone(), self.scenario.delay_max);
    }

    fn post(&mut self, receiver: Party, frame: Bytes, delay_max: u64) {
        self.frames += 1;
        let arrival = self.now + Duration::from_micros(self.random.within(20..=20 + 1000 * delay_max));
        self.in_flight.insert((arrival, self.frames), (receiver, frame));
    }
}
