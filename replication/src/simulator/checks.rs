//! The promises other than right output: bounded memory, bounded pauses, no flapping, and recovery once faults end.

use std::ops::{AddAssign, Range};

use super::network::{Item, Kind};
use super::scenario::{Family, MILLISECOND, Time};
use super::world::{DRIVER, World};
use crate::copy::RUNNING_MAX;
use crate::transfer::PIECES_IN_FLIGHT_MAX;
use crate::{Batch, DriverInput, Message, Mode, NodeInput, NodeState, NodeStatus, SliceId, Status};

const RECOVERY_MAX: Time = 20_000 * MILLISECOND;

#[derive(Default)]
pub struct Watch {
    /// When the last fault ends.
    pub healed_at: Time,
    pub pause_max: Option<Time>,
    /// Two processes whose link stalls, and the times between which the driver must have put one of them out.
    pub apart: Option<([usize; 2], Range<Time>)>,
    pub checkpoint_open: bool,
    pub finished: bool,
    output: Batch,
    output_at: Time,
    checkpoint_at: Time,
    passive: usize,
    last_placement: u64,
    last_cuts: u64,
}

impl Watch {
    pub fn restart(&mut self) {
        *self = Watch { healed_at: self.healed_at, ..Watch::default() };
    }
}

macro_rules! tally {
    ($($field:ident),*) => {
        /// What runs went through, which shows that they reach what they claim to test.
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        pub struct Tally { $(pub $field: u64),* }

        impl AddAssign for Tally {
            fn add_assign(&mut self, other: Tally) { $(self.$field += other.$field;)* }
        }
    };
}

tally! {
    batches, faults, ambushes, cuts, drains, losses, restarts, restores, checkpoints, failed_checkpoints,
    turned_passive, bundles, parts, pieces, heartbeats, other_messages, message_bytes
}

impl World {
    pub fn run(&mut self) {
        while !self.watch.finished {
            self.step();
        }
        assert_eq!(self.watch.output + 1, self.driver.next_batch(), "the run finished before its output did");
    }

    pub fn note_output(&mut self, batch: Batch) {
        assert_eq!(batch, self.watch.output + 1, "output is out of order");
        if let Some(pause_max) = self.watch.pause_max.filter(|_| batch > 1) {
            let pause = (self.now - self.watch.output_at).saturating_sub(self.scenario.interval);
            assert!(pause <= pause_max, "output paused for {pause} µs before batch {batch}");
        }
        (self.watch.output, self.watch.output_at) = (batch, self.now);
        self.tally.batches += 1;
    }

    pub fn note_checkpoint_closed(&mut self, whole: bool) {
        assert!(std::mem::take(&mut self.watch.checkpoint_open), "a checkpoint was answered twice");
        if whole {
            self.watch.checkpoint_at = self.now;
        } else {
            self.tally.failed_checkpoints += 1;
        }
    }

    pub fn check_message(&mut self, from: usize, to: usize, kind: Kind, bytes: usize) {
        let config = &self.scenario.config;
        assert!(bytes <= Message::bytes_max(config), "a message has {bytes} bytes");
        let pipe = self.network.pipe(from, to);
        self.tally.message_bytes += bytes as u64;
        match kind {
            Kind::Bundle => self.tally.bundles += 1,
            Kind::Part => self.tally.parts += 1,
            Kind::Piece => {
                self.tally.pieces += 1;
                let dropped = !pipe.connected || pipe.sender_link != Some(pipe.link);
                assert!(dropped || pipe.count(kind) < PIECES_IN_FLIGHT_MAX, "a snapshot crowds its link");
            }
            Kind::Heartbeat => {
                self.tally.heartbeats += 1;
                let beats_max = 6 * config.limits.cut_after.div_duration_f64(config.limits.heartbeat) as usize;
                assert!(pipe.items.len() < beats_max || pipe.count(kind) < beats_max, "heartbeats pile up");
            }
            Kind::Other | Kind::Stale => self.tally.other_messages += 1,
        }
    }

    pub fn check_worker_queue(&mut self, process: usize, slice: SliceId) {
        let waits = |item: &Item| matches!(item, Item::Answer(NodeInput::Ran { copy, .. }) if copy.slice == slice);
        let waiting = self.network.pipe(process, process).items.iter().filter(|(_, item)| waits(item)).count();
        assert!(waiting < RUNNING_MAX, "a worker's queue grows");
    }

    pub fn check_driver_memory(&self) {
        let limits = &self.scenario.config.limits;
        let (outbox, inbox) = self.driver.contents();
        assert!(outbox.retained_batches() as u64 <= limits.unstable_batches, "the driver retains too much");
        assert!(inbox.sizes(0).len() as u64 <= limits.in_flight_batches, "the driver gathers too many batches");
    }

    pub fn check_node_memory(&self, process: usize) {
        let config = &self.scenario.config;
        let window = config.limits.unstable_batches as usize;
        let backlog_max = config.limits.backlog_bytes.max(config.passive_buffer_bytes);
        let (outbox, copies) = self.processes[process].node.as_ref().unwrap().contents();
        // A node that the driver does not hear is told of no new stable batch, but gets input until it holds one back.
        assert!(outbox.retained_batches() <= 2 * window, "a node retains too much");
        for copy in copies.iter().filter(|copy| copy.inbox.bytes() > backlog_max) {
            let backlog: usize = copy.inbox.sizes(copy.covered()).rev().skip(window + 1).sum();
            assert!(backlog <= backlog_max, "{:?} has a backlog of {backlog} bytes", copy.id);
        }
    }

    /// Whether every node is back, and has its share and has caught up.
    pub fn is_calm(&self) -> bool {
        if self.now < self.watch.healed_at + 150 * MILLISECOND {
            return false;
        }
        let status = self.driver.status();
        let all = |state| status.nodes.iter().all(|node| node.state == state);
        let mut copies = status.nodes.iter().flat_map(|node| &node.copies);
        status.settled
            && self.now <= self.watch.output_at + self.scenario.interval
            && self.processes.iter().all(|process| process.worker_free <= self.now + self.scenario.interval / 2)
            && status.nodes.len() == self.scenario.nodes
            && (all(NodeState::Up) || all(NodeState::Draining))
            && copies.all(|copy| copy.mode == Mode::Passive || copy.processed + 3 >= status.submitted)
    }

    /// Runs at each of the driver's heartbeats, and ends the job once it has recovered.
    pub fn inspect(&mut self) {
        let status = self.driver.status();
        if std::mem::replace(&mut self.watch.last_placement, status.placement) != status.placement {
            self.log(format_args!("{}", describe(&status)));
        }
        self.tally.cuts += status.cuts - std::mem::replace(&mut self.watch.last_cuts, status.cuts);
        let copies = status.nodes.iter().flat_map(|node| &node.copies);
        let passive = copies.filter(|copy| copy.mode == Mode::Passive).count();
        self.tally.turned_passive += passive.saturating_sub(self.watch.passive) as u64;
        self.watch.passive = passive;

        if let Some((ends, during)) = self.watch.apart.as_ref().filter(|(_, during)| during.contains(&self.now)) {
            let up = |&end: &usize| end == DRIVER || status.nodes[end - 1].state == NodeState::Up;
            assert!(!ends.iter().all(up), "both ends of a stalled link are still in, during {during:?}");
        }

        let healed_at = self.watch.healed_at.max(self.scenario.faults_until);
        let peak = self.scenario.family == Family::Peak;
        if peak {
            let secondaries = self.toy.shape.slices().count();
            assert!(self.tally.turned_passive <= secondaries as u64, "secondaries flap");
            if (self.peak.0.saturating_sub(1000 * MILLISECOND)..self.peak.0).contains(&self.now) {
                assert_eq!(passive, secondaries, "secondaries are active in a peak");
            }
        }
        assert!(self.now < healed_at + RECOVERY_MAX, "the job did not recover: {}", describe(&status));
        if self.watch.checkpoint_at > healed_at && self.is_calm() && !(peak && passive > 0) {
            check_spread(&status, &self.scenario.config);
            self.drive(DriverInput::Finish);
        }
    }
}

pub fn check_spread(status: &Status, config: &crate::Config) {
    let replicas = config.replicas.min(status.nodes.len());
    for slice in config.shape.slices() {
        let copies = || status.nodes.iter().filter_map(|node| node.copies.iter().find(|copy| copy.slice == slice));
        assert_eq!(copies().count(), replicas, "{slice:?} has the wrong number of copies");
        assert_eq!(copies().filter(|copy| copy.primary).count(), 1, "{slice:?} needs one primary");
    }
    for stage in 1..config.shape.stage_count() {
        for primaries in [false, true] {
            let count = |node: &NodeStatus| {
                node.copies.iter().filter(|copy| copy.slice.stage == stage && (copy.primary || !primaries)).count()
            };
            let counts = || status.nodes.iter().map(count);
            assert!(counts().max() <= counts().min().map(|least| least + 1), "uneven: {}", describe(status));
        }
    }
}

fn describe(status: &Status) -> String {
    let Status { placement, submitted, written, stable, .. } = status;
    let mut text = format!("placement {placement}, submitted {submitted}, written {written}, stable {stable}");
    for node in &status.nodes {
        text += &format!("\n{:15}node {} {}:", "", node.node.0, node.state.name());
        for copy in &node.copies {
            let (slice, star) = (copy.slice, if copy.primary { "*" } else { "" });
            text += &format!(" {}.{}{star} {} at {};", slice.stage, slice.index, copy.mode.name(), copy.processed);
        }
    }
    text
}
