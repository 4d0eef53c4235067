//! Settings, which are the same for the driver and every node of a run.

use std::time::Duration;

use crate::Shape;

#[derive(Clone, Debug)]
pub struct Config {
    /// Drawn afresh for every start and restart. Messages of other runs are refused.
    pub run: u64,
    pub shape: Shape,
    /// Copies of each slice, as far as there are nodes. 0 counts as 1.
    pub replicas: usize,
    pub replication: Replication,
    /// The share of its workers' time, from 0 to 1, above which a node's secondaries turn passive.
    pub passive_above: f64,
    /// The input that one passive copy may buffer. It asks for a snapshot at half of this.
    pub passive_buffer_bytes: usize,
    pub limits: Limits,
}

/// What secondaries do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Replication {
    #[default]
    Auto,
    Active,
    Passive,
}

#[derive(Clone, Debug)]
pub struct Limits {
    /// Batches submitted and not yet written.
    pub in_flight_batches: u64,
    /// Batches submitted and not yet stable.
    pub unstable_batches: u64,
    /// The source waits while any one process keeps this much for sending again.
    pub unstable_bytes: usize,
    /// A copy stops acknowledging input when this much, or the passive buffer if that is more, waits to be run.
    pub backlog_bytes: usize,
    /// The most payload in one message. Larger bundles, and snapshots, are cut to this size.
    pub part_bytes: usize,
    /// Copies that one node may be rebuilding at a time.
    pub rebuilds: usize,
    pub heartbeat: Duration,
    /// A passive copy takes over from a primary that has been silent for this long.
    pub silence: Duration,
    /// The driver cuts a node that has been silent, or apart from another node, for this long.
    pub cut_after: Duration,
    /// How long the driver waits for a slice's last copy, and for nodes at the start.
    pub give_up: Duration,
    /// How long a slow copy may keep the whole job idle, beyond half of the time, before it is cut.
    pub patience: Duration,
    /// Load is measured over this time.
    pub load_window: Duration,
    /// The least time between changes of mode that nothing forces.
    pub dwell: Duration,
}

impl Config {
    pub fn new(run: u64, shape: Shape) -> Config {
        Config {
            run,
            shape,
            replicas: 2,
            replication: Replication::Auto,
            passive_above: 0.5,
            passive_buffer_bytes: 16 << 20,
            limits: Limits::default(),
        }
    }
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            in_flight_batches: 8,
            unstable_batches: 16_384,
            unstable_bytes: 256 << 20,
            backlog_bytes: 64 << 20,
            part_bytes: 256 << 10,
            rebuilds: 4,
            heartbeat: Duration::from_millis(20),
            silence: Duration::from_millis(100),
            cut_after: Duration::from_secs(1),
            give_up: Duration::from_secs(15),
            patience: Duration::from_millis(250),
            load_window: Duration::from_millis(250),
            dwell: Duration::from_secs(1),
        }
    }
}
