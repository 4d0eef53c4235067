//! How the service stands, for metrics and monitors. Reading it never waits for a program.
//!
//! Counts only rise, but start again with the process or with a program's version. Rates and latencies are of the
//! last few seconds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
pub use tappet::internal::cluster::status::Slice as SliceStatus;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Status {
    pub clients: Vec<ClientStatus>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ClientStatus {
    pub name: String,
    /// It has replayed its journal, and has not failed.
    pub ready: bool,
    /// Why it takes nothing more until the service is restarted, such as a disk that cannot be written.
    pub failure: Option<String>,
    /// The last entry of its journal that is on disk.
    pub position: u64,
    /// What has been taken, and not yet run.
    pub lag_entries: u64,
    pub lag_bytes: u64,
    /// How long the oldest of that has waited.
    pub lag_seconds: f64,
    pub disk_bytes: u64,
    pub checkpoints: u64,
    pub streams: Vec<StreamStatus>,
    pub programs: Vec<ProgramStatus>,
    pub connectors: Vec<ConnectorStatus>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StreamStatus {
    pub name: String,
    pub posts: u64,
    pub bytes: u64,
    pub duplicates: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProgramStatus {
    pub name: String,
    pub version: u64,
    pub failure: Option<String>,
    /// Its clock, in RFC 3339, once it has one.
    pub now: Option<String>,
    /// The events that entered its sequence.
    pub events: u64,
    pub events_per_second: f64,
    pub outputs: u64,
    pub outputs_per_second: f64,
    /// By kind: `malformed`, `invalid`, `late`, `early` and `fault`.
    pub rejects: BTreeMap<String, u64>,
    /// The events that ran after the clock had passed them.
    pub overtaken_events: u64,
    /// The events that wait to be put in order.
    pub held_events: u64,
    pub keys: u64,
    pub state_bytes: u64,
    /// From when a post was taken until its outputs could be read.
    pub latency: Option<Percentiles>,
    pub stages: Vec<StageStatus>,
    /// Empty unless it runs on a cluster.
    pub nodes: Vec<NodeStatus>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StageStatus {
    pub name: String,
    pub events: u64,
    pub events_per_second: f64,
    /// From when a post was taken until the stage had handled it.
    pub latency: Option<Percentiles>,
    pub keys: u64,
    /// The busiest first.
    pub hot_keys: Vec<HotKey>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Percentiles {
    pub p50_seconds: f64,
    pub p90_seconds: f64,
    pub p99_seconds: f64,
    pub max_seconds: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HotKey {
    /// JSON.
    pub key: String,
    /// An estimate of its share of the stage's events, from 0 to 1.
    pub share: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NodeStatus {
    pub name: String,
    /// `up`, `draining`, `apart` or `down`.
    pub state: String,
    /// The share of its workers' time that this program would use with every copy active.
    pub load: f64,
    pub slices: Vec<SliceStatus>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ConnectorStatus {
    /// `source` or `sink`.
    pub kind: String,
    /// The stream, or `PROGRAM` or `PROGRAM:OUTPUT`.
    pub name: String,
    /// Without secrets.
    pub address: String,
    /// Where a TCP source listens.
    pub listening: Option<String>,
    pub messages: u64,
    /// For a source, what its broker still holds, if it says. For a sink, the lines that it has not delivered.
    pub lag: Option<u64>,
    /// What keeps it from working at the moment.
    pub problem: Option<String>,
}
