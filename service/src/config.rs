//! What the operator sets.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use tappet::internal::cluster::driver::Settings;
use tappet::internal::cluster::file::Cluster;
use tappet_brokers::Address;

#[derive(Clone)]
pub struct Config {
    /// The state folder. It is made if it is not there, and locked.
    pub folder: PathBuf,
    pub limits: Limits,
    /// The most threads that run one client's programs at once.
    pub workers: NonZeroUsize,
    /// The least time between two checkpoints of a client. One comes sooner if much has been posted.
    pub checkpoint_every: Duration,
    /// How long a stream waits for a post that was said to follow.
    pub sender_patience: Duration,
    /// Runs every program on these nodes, not in this process.
    pub cluster: Option<(Cluster, Settings)>,
    pub sources: Vec<SourceRoute>,
    pub sinks: Vec<SinkRoute>,
}

/// Feeds one of a client's streams from an address, whenever a program reads that stream.
#[derive(Clone, Debug)]
pub struct SourceRoute {
    pub client: String,
    pub stream: String,
    pub address: Address,
}

/// Sends what a program writes to an address. The program need not be there yet.
#[derive(Clone, Debug)]
pub struct SinkRoute {
    pub client: String,
    pub program: String,
    /// None is every output.
    pub output: Option<String>,
    pub address: Address,
}

impl Config {
    pub fn new(folder: impl Into<PathBuf>) -> Config {
        Config {
            folder: folder.into(),
            limits: Limits::default(),
            workers: thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            checkpoint_every: Duration::from_secs(10),
            sender_patience: Duration::from_secs(30),
            cluster: None,
            sources: Vec::new(),
            sinks: Vec::new(),
        }
    }
}

/// Each holds for every client by itself.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub programs_max: usize,
    /// The different streams that its programs read.
    pub streams_max: usize,
    /// A program with the files that it uses and its params.
    pub source_bytes_max: usize,
    pub post_bytes_max: usize,
    /// What has been taken but not yet run. Past this, posts are refused as [`Busy`](crate::Error::Busy).
    pub backlog_bytes_max: usize,
    /// The state of all its programs, with the events that they hold back. Past this, the largest fails.
    pub state_bytes_max: u64,
    /// What one stage may emit for one batch of 4,096 events. A program that makes more fails.
    pub batch_bytes_max: usize,
    /// The processor time that one program may take for one batch. One that takes more fails.
    pub batch_time_max: Duration,
    /// The events that one program may hold back to put them in order.
    pub reorder_events_max: u64,
    /// The newest idempotency keys that are remembered.
    pub idempotency_keys_max: usize,
    /// What is kept of each of a program's feeds. It is less if the feeds would pass half of `disk_bytes_max`.
    pub feed_bytes_max: u64,
    /// Its journal, checkpoints and feeds. Past this, posts are refused.
    pub disk_bytes_max: u64,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            programs_max: 2_000,
            streams_max: 1_000,
            source_bytes_max: 1 << 20,
            post_bytes_max: 16 << 20,
            backlog_bytes_max: 4 << 20,
            state_bytes_max: 2 << 30,
            batch_bytes_max: 64 << 20,
            batch_time_max: Duration::from_secs(5),
            reorder_events_max: 2_000_000,
            idempotency_keys_max: 100_000,
            feed_bytes_max: 256 << 20,
            disk_bytes_max: 16 << 30,
        }
    }
}
