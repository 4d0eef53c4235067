//! What happens in one run. Times are in milliseconds.

use std::time::Duration;

use super::random::Random;
use super::toy::{Era, KINDS, Kind, MILLISECOND};
use crate::agreement::{self, Phase};
use crate::message::Message;
use crate::{ConsumerFault, Party, ProducerFault, ReplicaFault, Settings, Time};

pub const PRODUCERS: u16 = 3;
pub const CONSUMERS: u16 = 2;
/// Producers make events for this long, starting at event time 0.
pub const PRODUCTION: u64 = 160;

/// How replicas' clocks stand to the events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clocks {
    /// They stand still until every correct event has arrived, so no outage makes one late.
    Replay,
    /// They are about right, and the network is quicker than `grace`.
    Live,
    /// They are wrong, outages outlast `grace`, and changes come at the last moment.
    Wild,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cheat {
    Omit,
    Split,
    Scatter,
    Lie,
    Conflict,
    NoMarks,
}

impl Cheat {
    pub fn fault(self) -> ProducerFault {
        let distort = Box::new(|body: &mut Vec<u8>| body[1] = body[1].wrapping_add(101));
        match self {
            Cheat::Omit => ProducerFault::Omit,
            Cheat::Split => ProducerFault::Split,
            Cheat::Scatter => ProducerFault::Scatter,
            Cheat::Lie => ProducerFault::Lie(distort),
            Cheat::Conflict => ProducerFault::Conflict(distort),
            Cheat::NoMarks => ProducerFault::NoMarks,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    All,
    Events,
    Pages,
    Prepares,
    /// With the blocks that are sent to those who missed them.
    Commits,
    Agreement,
}

impl Topic {
    pub fn covers(self, message: &Message) -> bool {
        match (self, message) {
            (Topic::All, _) | (Topic::Events, Message::Events(_)) | (Topic::Pages, Message::Page(_)) => true,
            (Topic::Agreement, Message::Agreement(_)) => true,
            (Topic::Commits, Message::Agreement(agreement::Message::Decided(_))) => true,
            (_, Message::Agreement(agreement::Message::Ballot(ballot))) => {
                self == if ballot.body.phase == Phase::Prepare { Topic::Prepares } else { Topic::Commits }
            }
            _ => false,
        }
    }
}

/// Frames on a topic are lost on their way to some parties, or from them.
#[derive(Clone, Debug)]
pub struct Outage {
    pub during: std::ops::Range<u64>,
    pub topic: Topic,
    pub to: Vec<Party>,
    pub from: Vec<Party>,
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub seed: u64,
    pub faults: u16,
    pub real_signatures: bool,
    pub settings: Settings,
    pub clocks: Clocks,
    pub skews: Vec<Time>,
    pub eras: Vec<Era>,
    /// Producer 0's pre-filter: from when, and the least value that passes.
    pub filter: Option<(Time, u8)>,
    pub events_each: usize,
    pub replica_faults: Vec<(u16, ReplicaFault)>,
    pub producer_faults: Vec<(u16, Cheat)>,
    /// Consumer 1's. Consumer 0 owns the rule, and is always correct.
    pub consumer_faults: Vec<ConsumerFault>,
    pub trespass: bool,
    /// A party whose messages are altered on their way out.
    pub forger: Option<Party>,
    /// The network's troubles last this long, once from the start and once from the first event.
    pub storm: u64,
    pub delay_max: u64,
    /// In frames of a hundred.
    pub loss: usize,
    pub replays: usize,
    pub tampering: usize,
    pub outages: Vec<Outage>,
    /// Who stops, when, and for how long.
    pub crashes: Vec<(Party, u64, u64)>,
}

impl Scenario {
    /// Nothing goes wrong.
    pub fn plain(faults: u16, kind: Kind) -> Scenario {
        let milliseconds = Duration::from_millis;
        let settings = Settings {
            grace: milliseconds(60),
            retention: Duration::from_secs(3600),
            notice: milliseconds(5),
            patience: milliseconds(60),
            view_timeout: milliseconds(100),
            linger: milliseconds(8),
            checkpoint_blocks: 3,
            ..Settings::default()
        };
        Scenario {
            seed: 0,
            faults,
            real_signatures: false,
            settings,
            clocks: Clocks::Replay,
            skews: vec![0; 3 * usize::from(faults) + 1],
            eras: vec![Era { from: 0, deployed: 0, kind: Some(kind), state: Vec::new() }],
            filter: None,
            events_each: 12,
            replica_faults: Vec::new(),
            producer_faults: Vec::new(),
            consumer_faults: Vec::new(),
            trespass: false,
            forger: None,
            storm: 0,
            delay_max: 2,
            loss: 0,
            replays: 0,
            tampering: 0,
            outages: Vec::new(),
            crashes: Vec::new(),
        }
    }

    pub fn draw(seed: u64) -> Scenario {
        let random = &mut Random::new(seed, "scenario");
        let mut scenario = Scenario::plain(random.pick(&[1, 1, 1, 2]), random.pick(&KINDS));
        scenario.seed = seed;
        scenario.clocks = random.pick(&[Clocks::Replay, Clocks::Replay, Clocks::Replay, Clocks::Live, Clocks::Wild]);
        scenario.events_each = random.within(3..=10) as usize;
        scenario.settings.checkpoint_blocks = random.within(1..=4);
        if scenario.clocks == Clocks::Wild && seed % 4 == 3 {
            scenario.settings.retention = Duration::from_millis(120);
        }
        scenario.draw_changes(random);
        if !random.one_in(6) {
            scenario.draw_faults(random);
        }
        scenario.draw_troubles(random);
        scenario
    }

    fn draw_changes(&mut self, random: &mut Random) {
        for _ in 0..random.pick(&[0, 0, 1, 2]) {
            let last = self.eras[self.eras.len() - 1].clone();
            let from = last.from + random.within(1..=70) as Time * MILLISECOND;
            self.eras.push(match random.below(5) {
                0 if last.kind.is_some() => Era { from, deployed: from, kind: None, state: Vec::new() },
                1 | 2 if last.kind.is_some() => {
                    Era { from, state: [&last.state[..], &[random.below(9) as u8]].concat(), ..last }
                }
                _ => Era { from, deployed: from, kind: Some(random.pick(&KINDS)), state: vec![random.below(9) as u8] },
            });
        }
        if random.one_in(5) && self.clocks != Clocks::Wild {
            self.filter = Some((random.within(0..=PRODUCTION) as Time * MILLISECOND, 100));
        }
    }

    fn draw_faults(&mut self, random: &mut Random) {
        use ReplicaFault::{Invent, Lie, LieInSync, Silent, Stall, TwoFaced};
        for _ in 0..self.faults {
            // The first leaders are the likeliest.
            let among = random.pick(&[self.faults, self.replicas()]);
            let replica = random.below(among.into()) as u16;
            let choices: [&[ReplicaFault]; 9] = [
                &[],
                &[],
                &[Lie],
                &[Silent],
                &[TwoFaced],
                &[TwoFaced, LieInSync],
                &[LieInSync],
                &[Stall, Lie],
                &[Invent, LieInSync],
            ];
            self.replica_faults.extend(random.pick(&choices).iter().map(|fault| (replica, *fault)));
        }
        for _ in 0..random.pick(&[0, 1, 1, 2]) {
            let cheats = [
                Cheat::Omit,
                Cheat::Split,
                Cheat::Scatter,
                Cheat::Lie,
                Cheat::Conflict,
                Cheat::Conflict,
                Cheat::NoMarks,
            ];
            self.producer_faults.push((random.pick(&[1, 2, 2]), random.pick(&cheats)));
        }
        if random.one_in(4) {
            use ConsumerFault::{ForgeEvidence, NeedlessEvidence, OmitEvidence, ReplayEvidence};
            self.consumer_faults.push(random.pick(&[ForgeEvidence, OmitEvidence, NeedlessEvidence, ReplayEvidence]));
            self.trespass = random.one_in(2);
        }
    }

    fn draw_troubles(&mut self, random: &mut Random) {
        self.storm = random.pick(&[60, 200, 350]);
        self.delay_max = random.pick(&[1, 3, 10]);
        (self.replays, self.tampering) = (random.pick(&[0, 4]), random.pick(&[0, 0, 4]));
        let skew = if self.clocks == Clocks::Wild { 80 } else { 4 };
        self.skews.fill_with(|| (random.within(0..=2 * skew) as Time - skew as Time) * MILLISECOND);
        if self.clocks == Clocks::Live {
            return;
        }
        self.loss = random.pick(&[0, 0, 3, 15]);
        let parties: Vec<Party> =
            (0..self.replicas()).map(Party::Replica).chain((0..CONSUMERS).map(Party::Consumer)).collect();
        for _ in 0..random.below(4) {
            let start = random.within(0..=self.storm);
            let topics = [
                Topic::All,
                Topic::All,
                Topic::Events,
                Topic::Pages,
                Topic::Prepares,
                Topic::Commits,
                Topic::Agreement,
            ];
            let (topic, one) = (random.pick(&topics), random.pick(&parties));
            let (to, from) = match random.below(3) {
                0 => (vec![one], vec![one]),
                1 => (parties.iter().copied().filter(|party| *party != one).collect(), Vec::new()),
                _ => (parties.iter().copied().filter(|_| random.one_in(3)).collect(), vec![one]),
            };
            self.outages.push(Outage { during: start..start + random.within(20..=300), topic, to, from });
        }
        for _ in 0..random.pick(&[0, 0, 1, 2, 5]) {
            let party = if random.one_in(4) { Party::Replica(0) } else { random.pick(&parties) };
            // The owner would forget its changes.
            if party != Party::Consumer(0) {
                self.crashes.push((party, random.within(0..=self.storm), random.pick(&[0, 5, 150])));
            }
        }
    }

    pub fn replicas(&self) -> u16 {
        3 * self.faults + 1
    }

    pub fn is_correct(&self, party: Party) -> bool {
        match party {
            _ if self.forger == Some(party) => false,
            Party::Replica(index) => self.replica_faults.iter().all(|(faulty, _)| *faulty != index),
            Party::Producer(index) => self.producer_faults.iter().all(|(faulty, _)| *faulty != index),
            Party::Consumer(index) => index == 0 || self.consumer_faults.is_empty() && !self.trespass,
        }
    }
}
