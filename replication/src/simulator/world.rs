//! Virtual time, and the processes and links that live in it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use super::checks::{Tally, Watch};
use super::network::{Item, Kind, Network};
use super::random::{Random, mix};
use super::scenario::{MILLISECOND, Scenario, Time};
use super::toy::{Reference, Toy};
use crate::message::Body;
use crate::{Batch, Bytes, CopyId, Driver, DriverInput, Message, Node, NodeId, NodeInput, Peer};

pub const DRIVER: usize = 0;

pub struct World {
    pub scenario: Scenario,
    pub toy: Toy,
    pub reference: Reference,
    pub random: Random,
    pub now: Time,
    events: BinaryHeap<Reverse<(Time, Event)>>,
    pub network: Network,
    pub processes: Vec<Process>,
    pub driver: Driver,
    /// The batch of the job that is batch 0 of this run.
    pub offset: Batch,
    pub checkpoint: Option<(Batch, Vec<Bytes>)>,
    pub next_submit: Time,
    /// Multiplies the cost of every batch, until the time.
    pub peak: (Time, u64),
    /// The next long message or snapshot loses its link, or one end of it, on the way.
    pub ambush: bool,
    pub watch: Watch,
    pub tally: Tally,
    pub trace: bool,
}

#[derive(Default)]
pub struct Process {
    /// The driver has none, nor has a node that is down.
    pub node: Option<Node>,
    pub frozen_until: Time,
    /// Multiplies the cost of its batches, until the time.
    pub slow: (Time, u64),
    pub worker_free: Time,
    /// The worker's state: for each copy, its value and its last batch, if it has run one.
    pub states: Vec<(CopyId, u64, Option<Batch>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Deliver(usize, usize),
    Tick(usize),
    Connect(usize, usize),
    Start(usize),
    Ambush(usize, usize),
    Source,
    Fault,
}

pub fn node_id(process: usize) -> NodeId {
    NodeId(process as u16 - 1)
}

impl World {
    pub fn new(scenario: Scenario) -> World {
        let shape = scenario.config.shape.clone();
        let punctual = scenario.nodes - scenario.late_nodes;
        let expected: Vec<_> = (1..=punctual).map(node_id).collect();
        let mut world = World {
            reference: Reference::new(&shape),
            toy: Toy { shape, seed: scenario.seed, snapshot_bytes: scenario.snapshot_bytes },
            random: Random(mix(scenario.seed, 3)),
            now: 0,
            events: BinaryHeap::new(),
            network: Network::new(scenario.nodes + 1),
            processes: (0..=scenario.nodes).map(|_| Process::default()).collect(),
            driver: Driver::new(scenario.config.clone(), &expected, None, Duration::ZERO),
            offset: 0,
            checkpoint: None,
            next_submit: 0,
            peak: (0, 1),
            ambush: false,
            watch: Watch::default(),
            tally: Tally::default(),
            trace: false,
            scenario,
        };
        for process in 0..world.processes.len() {
            world.after(0, Event::Tick(process));
            let latest = if process > punctual { world.scenario.faults_until } else { 30 * MILLISECOND };
            let delay = world.random.within(0..=latest);
            world.after(delay, Event::Start(process));
        }
        world.after(0, Event::Source);
        world.after(0, Event::Fault);
        world
    }

    pub fn clock(&self) -> Duration {
        Duration::from_micros(self.now)
    }

    pub fn log(&self, what: std::fmt::Arguments) {
        if self.trace {
            println!("{:>9.3} ms  {what}", self.now as f64 / 1000.0);
        }
    }

    pub fn after(&mut self, delay: Time, event: Event) {
        self.events.push(Reverse((self.now + delay, event)));
    }

    pub fn is_alive(&self, process: usize) -> bool {
        process == DRIVER || self.processes[process].node.is_some()
    }

    pub fn step(&mut self) {
        let Reverse((time, event)) = self.events.pop().expect("ticks never end");
        self.now = time;
        match event {
            Event::Deliver(from, to) => self.deliver(from, to),
            Event::Tick(process) => self.tick(process),
            Event::Connect(one, other) => self.connect(one, other),
            Event::Start(process) => self.start(process),
            Event::Ambush(from, to) => self.spring_ambush(from, to),
            Event::Source => {
                if self.processes[DRIVER].frozen_until <= self.now {
                    self.submit();
                }
                let due = self.next_submit.saturating_sub(self.now);
                self.after(if due > 0 { due } else { 2 * MILLISECOND }, event);
            }
            Event::Fault => self.next_fault(),
        }
    }

    fn tick(&mut self, process: usize) {
        let wake_at = |world: &World| {
            let Process { node, frozen_until, .. } = &world.processes[process];
            let wake_at = match node {
                _ if process == DRIVER => world.driver.wake_at(),
                Some(node) => node.wake_at(),
                None => world.clock() + world.scenario.config.limits.heartbeat,
            };
            (wake_at.as_micros() as Time).max(*frozen_until)
        };
        if wake_at(self) <= self.now {
            if process == DRIVER {
                self.drive(DriverInput::Tick);
            } else {
                self.operate(process, NodeInput::Tick);
            }
        }
        if process == DRIVER {
            self.inspect();
        }
        let lateness = self.random.within(1..=200);
        self.after(wake_at(self).saturating_sub(self.now) + lateness, Event::Tick(process));
    }

    pub fn push(&mut self, from: usize, to: usize, delay: Time, item: Item) {
        let now = self.now;
        let pipe = self.network.pipe(from, to);
        let delay = delay + if now < pipe.slow_until { pipe.extra_delay } else { 0 };
        pipe.items.push_back((now + delay, item));
        if !std::mem::replace(&mut pipe.scheduled, true) {
            self.after(delay, Event::Deliver(from, to));
        }
    }

    pub fn send(&mut self, from: usize, to: usize, message: Message) {
        let kind = match message.body {
            Body::Bundle(_) => Kind::Bundle,
            Body::Part { .. } => Kind::Part,
            Body::Piece(_) => Kind::Piece,
            Body::Beat(_) | Body::Report(_) | Body::Stable(_) => Kind::Heartbeat,
            _ => Kind::Other,
        };
        let mut bytes = Vec::with_capacity(128);
        message.encode(&mut bytes);
        self.check_message(from, to, kind, bytes.len());
        let pipe = self.network.pipe(from, to);
        if !pipe.connected || pipe.sender_link != Some(pipe.link) {
            return;
        }
        let delay = self.random.within(50..=600);
        self.push(from, to, delay, Item::Message { bytes: bytes.into(), kind });
        if self.ambush && matches!(kind, Kind::Piece | Kind::Part) {
            self.ambush = false;
            self.after(delay, Event::Ambush(from, to));
        }
    }

    fn deliver(&mut self, from: usize, to: usize) {
        loop {
            let pipe = self.network.pipe(from, to);
            let Some((arrival, _)) = pipe.items.front() else { return pipe.scheduled = false };
            let ready = (*arrival).max(pipe.blocked_until).max(self.processes[to].frozen_until);
            if ready > self.now {
                return self.after(ready - self.now, Event::Deliver(from, to));
            }
            let (_, item) = pipe.items.pop_front().unwrap();
            self.receive(from, to, item);
        }
    }

    fn receive(&mut self, from: usize, to: usize, item: Item) {
        match item {
            Item::Up(link) => self.network.pipe(to, from).sender_link = Some(link),
            Item::Down => self.network.pipe(to, from).sender_link = None,
            _ => {}
        }
        let decode = |bytes| Message::decode(bytes).expect("a message did not survive its encoding");
        if to == DRIVER {
            self.drive(match item {
                Item::Up(_) => DriverInput::LinkUp(node_id(from)),
                Item::Down => DriverInput::LinkDown(node_id(from)),
                Item::Gone => DriverInput::Gone(node_id(from)),
                Item::Message { bytes, .. } => DriverInput::Message(node_id(from), decode(bytes)),
                Item::Written(batch) => DriverInput::Written(batch),
                Item::Answer(_) => unreachable!("the driver has no worker"),
            });
        } else if self.is_alive(to) {
            let input = match item {
                Item::Up(_) => NodeInput::LinkUp(Peer::at(from)),
                Item::Down => NodeInput::LinkDown(Peer::at(from)),
                Item::Message { bytes, .. } => NodeInput::Message(Peer::at(from), decode(bytes)),
                Item::Answer(input) => input,
                Item::Gone | Item::Written(_) => unreachable!("only the driver is told this"),
            };
            self.operate(to, input);
        }
    }

    fn connect(&mut self, one: usize, other: usize) {
        if self.is_alive(one) && self.is_alive(other) && !self.network.pipe(one, other).connected {
            for (from, to) in [(one, other), (other, one)] {
                let pipe = self.network.pipe(from, to);
                pipe.connected = true;
                let (link, delay) = (pipe.link, self.random.within(50..=3000));
                self.push(from, to, delay, Item::Up(link));
            }
        }
    }

    /// Either end may learn of it only from the next link.
    pub fn sever(&mut self, one: usize, other: usize) {
        if self.network.pipe(one, other).connected {
            for (from, to) in [(one, other), (other, one)] {
                self.network.pipe(from, to).sever(&mut self.random);
                if !self.random.one_in(4) {
                    self.push(from, to, 100, Item::Down);
                }
            }
        }
    }

    fn fresh_node(&mut self, process: usize) {
        let node = Node::new(self.scenario.config.clone(), node_id(process), self.random.next(), 1, self.clock());
        self.network.pipe(process, process).items.clear();
        let process = &mut self.processes[process];
        (process.node, process.states, process.worker_free) = (Some(node), Vec::new(), 0);
    }

    fn start(&mut self, process: usize) {
        if self.is_alive(process) {
            return;
        }
        self.log(format_args!("{:?} starts", node_id(process)));
        self.fresh_node(process);
        for other in (0..self.processes.len()).filter(|&other| other != process) {
            self.network.pipe(other, process).items.clear();
            self.network.pipe(process, other).sender_link = None;
            let delay = self.random.within(0..=20 * MILLISECOND);
            self.after(delay, Event::Connect(process, other));
        }
    }

    pub fn crash(&mut self, process: usize, down_for: Time) {
        if !self.is_alive(process) {
            return;
        }
        self.processes[process] = Process::default();
        for other in (0..self.processes.len()).filter(|&other| other != process) {
            self.sever(process, other);
        }
        if self.random.one_in(2) {
            self.push(process, DRIVER, 100, Item::Gone);
        }
        self.after(down_for, Event::Start(process));
    }

    /// Starts a new run from the last checkpoint. Links stay, so the old run's messages still arrive.
    pub fn restart(&mut self) {
        self.tally.restarts += 1;
        self.scenario.config.run += 1;
        let (offset, start) = self.checkpoint.clone().unzip();
        self.offset = offset.unwrap_or(0);
        self.log(format_args!("restart after batch {}", self.offset));
        let everyone = 0..self.processes.len();
        let alive: Vec<_> = everyone.clone().filter(|&process| self.is_alive(process)).collect();
        let expected: Vec<_> = everyone.skip(1).map(node_id).collect();
        self.driver = Driver::new(self.scenario.config.clone(), &expected, start, self.clock());
        self.network.pipe(DRIVER, DRIVER).items.clear();
        self.watch.restart();
        for &process in &alive[1..] {
            self.fresh_node(process);
        }
        for &one in &alive {
            for &other in alive.iter().filter(|&&other| other != one) {
                let pipe = self.network.pipe(one, other);
                pipe.mark_stale();
                if let Some(link) = pipe.sender_link {
                    self.receive(other, one, Item::Up(link));
                }
            }
        }
    }
}
