//! Draws a cluster, a job and settings from a seed. Limits are small, so that short runs reach them.

use std::time::Duration;

use super::random::{Random, mix};
use crate::{Config, Replication, Shape, Stage};

/// Microseconds.
pub type Time = u64;
pub const MILLISECOND: Time = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// One fault at a time, each after the rebuild. The run must survive, and its pauses are bounded.
    Single,
    /// Any faults but crashes, overlapping. No state is destroyed, so the run must survive.
    Outages,
    /// Anything, including the loss of every copy and of the driver. The job restarts from its checkpoint.
    Chaos,
    /// No fault but a long peak of load. Secondaries must turn passive once, and active once.
    Peak,
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub seed: u64,
    pub family: Family,
    pub config: Config,
    pub nodes: usize,
    /// These are absent at the start, and join.
    pub late_nodes: usize,
    /// The least time between batches.
    pub interval: Time,
    /// A worker's time for one batch of one slice.
    pub cost: Time,
    pub snapshot_bytes: usize,
    pub faults_until: Time,
}

impl Scenario {
    pub fn draw(seed: u64) -> Scenario {
        use Family::*;
        let random = &mut Random(mix(seed, 1));
        let family = random.pick(&[Single, Single, Single, Outages, Outages, Chaos, Chaos, Chaos, Chaos, Peak]);
        let rough = matches!(family, Outages | Chaos);
        let nodes = random.within(if rough { 1..=5 } else { 2..=4 }) as usize;
        let stage = |number: u16| Stage {
            slices: if family == Peak { nodes as u16 } else { random.within(1..=3) as u16 },
            inputs: (1..number).filter(|_| !random.one_in(3)).collect(),
        };
        let stages = 1 + (mix(seed, 2) % if family == Peak { 2 } else { 3 }) as u16;
        let shape = Shape::new((1..=stages).map(stage)).unwrap();
        let interval = random.within(15..=40) * MILLISECOND;

        let mut config = Config::new(1, shape);
        config.replicas = random.pick(if rough { &[1, 2, 2, 2, 3] } else { &[2, 2, 2, 3] });
        config.replication = random.pick(&[Replication::Auto, Replication::Active, Replication::Passive]);
        config.passive_buffer_bytes = random.pick(&[1000, 4000, 16_000]);
        let limits = &mut config.limits;
        limits.in_flight_batches = random.within(2..=8);
        limits.unstable_batches = if rough { random.within(4..=40) } else { 450 * MILLISECOND / interval };
        limits.unstable_bytes = if rough { random.pick(&[5000, 1 << 20]) } else { 1 << 20 };
        limits.backlog_bytes = if rough { random.pick(&[2000, 20_000]) } else { 20_000 };
        limits.part_bytes = random.pick(&[200, 500, 4000]);
        limits.rebuilds = random.within(1..=4) as usize;
        limits.cut_after = Duration::from_millis(random.pick(&[400, 700]));
        limits.give_up = Duration::from_millis(if family == Chaos { 1000 } else { 15_000 });
        limits.dwell = Duration::from_millis(300);
        if family == Peak {
            config.replicas = 2;
            config.replication = Replication::Auto;
            config.passive_buffer_bytes = 30_000;
        }
        // The busiest node is a tenth busy, until a peak.
        let copies = usize::from(stages) * if family == Peak { 2 } else { 3 };
        Scenario {
            seed,
            family,
            config,
            nodes,
            late_nodes: usize::from(rough && nodes > 1 && random.one_in(4)),
            interval,
            cost: interval / 10 / copies as u64,
            snapshot_bytes: random.pick(&[8, 1000, 5000]),
            faults_until: 2500 * MILLISECOND,
        }
    }
}
