//! What a run is given, and what it gives back. Both engines share these.

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};
use std::time::Duration;
use std::{fmt, io, thread};

use hdrhistogram::Histogram;
use tappet_events::{Reject, RejectKind, Sink, Source};

use crate::Snapshot;
use crate::checkpoint::Checkpointer;
use crate::sequencer::{BatchHandler, Feed};

/// Hears of each reject, in the order of the sequence.
pub type RejectHandler = Box<dyn FnMut(&Reject) -> io::Result<()> + Send>;

/// One run of a program.
#[derive(Default)]
#[non_exhaustive]
pub struct Job {
    /// An input that no source feeds is empty.
    pub sources: Vec<Box<dyn Source>>,
    /// Takes the place of `sources`, with a sequence that is already made.
    pub feed: Option<Box<dyn Feed>>,
    pub on_batch: Option<BatchHandler>,
    pub sinks: Vec<Box<dyn Sink>>,
    pub on_reject: Option<RejectHandler>,
    pub options: Options,
    /// Starts from this state. Any sources are read from their start, and what it covers is skipped.
    pub resume: Option<Snapshot>,
    /// Takes checkpoints. If it was made from one, `resume` has that one's state, and the sinks are at its positions.
    pub checkpoints: Option<Checkpointer>,
}

/// How to run. Only `until`, `strict` and `suspend_after` change the output.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    pub workers: NonZeroUsize,
    /// The slices of each keyed stage. The default is one for each worker.
    pub slices: Option<NonZeroUsize>,
    /// Slices for single stages, by name.
    pub stage_slices: Vec<(String, NonZeroUsize)>,
    /// The most events in a batch.
    pub batch: NonZeroUsize,
    pub linger: Linger,
    /// Binds each worker to one of the cores that the process may use.
    pub pin: bool,
    /// Replays the input at this many events a second.
    pub rate: Option<NonZeroU64>,
    /// Takes the place of `rate` for a while.
    pub peak: Option<Peak>,
    pub until: Option<Until>,
    /// Stops at the first reject, having written the output of every step before it.
    pub strict: bool,
    /// Uses the reference interpreter, on one thread.
    pub interpret: bool,
    /// Stops after this many entries of the sequence, without ending the input, and takes a snapshot.
    pub suspend_after: Option<u64>,
    pub measure_latency: bool,
    /// The run fails, naming the stage and key, when the machines' state passes this many bytes.
    pub state_bytes_max: u64,
    /// The run fails when one source holds back more events than this to put them in order.
    pub reorder_events_max: u64,
    /// A `late any` source is sorted on disk once it passes this many bytes.
    pub sort_memory_bytes: u64,
}

/// When a batch that is not full goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linger {
    /// This long after the batch before. So a lone event goes at once, and batches grow with the load.
    Spaced(Duration),
    /// This long after its first event.
    Fixed(Duration),
}

/// Another rate for part of a replay, whose times are counted from its first event.
#[derive(Clone, Copy, Debug)]
pub struct Peak {
    pub from: Duration,
    pub length: Duration,
    pub rate: NonZeroU64,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            workers: thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            slices: None,
            stage_slices: Vec::new(),
            batch: const { NonZeroUsize::new(4096).unwrap() },
            linger: Linger::Spaced(Duration::from_micros(100)),
            pin: false,
            rate: None,
            peak: None,
            until: None,
            strict: false,
            interpret: false,
            suspend_after: None,
            measure_latency: false,
            state_bytes_max: 8 << 30,
            reorder_events_max: 20_000_000,
            sort_memory_bytes: 256 << 20,
        }
    }
}

/// How far the clock runs on after the input ends, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    Time(i64),
    After(i64),
}

/// What a run did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    pub inputs: Vec<InputReport>,
    /// The events that each output gave to sinks.
    pub written: Vec<u64>,
    pub rejected: BTreeMap<RejectKind, u64>,
    /// The timers that had not fired when the input ended.
    pub pending_timers: u64,
    /// Present if the run was suspended before its input ended.
    pub snapshot: Option<Snapshot>,
    /// Present if it was asked for and the program ran as native code.
    pub latency: Option<Latency>,
    /// Present with `latency`, unless the program ran on a cluster.
    pub work: Option<Work>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct InputReport {
    /// The events that entered the sequence.
    pub events: u64,
    /// If some were late, the `late` that would have kept them all, in nanoseconds.
    pub late_needed: Option<i64>,
}

/// Latencies in nanoseconds, one sample for each event.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Latency {
    /// From when an input event was due until the output of its batch was written.
    pub end_to_end: Histogram<u64>,
    /// From when an event was due at a stage until the stage had finished its batch.
    pub stages: Vec<(String, Histogram<u64>)>,
}

/// The time that the workers were busy, in all.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Work {
    /// What any number of workers can share.
    pub parallel: Duration,
    /// What only one can do at a time: sequencing, writing, and each stage that has a single key.
    pub serial: Vec<(String, Duration)>,
}

/// Why a run did not finish.
#[derive(Debug)]
#[non_exhaustive]
pub enum RunError {
    /// The job does not fit the program, so nothing ran.
    Setup(String),
    Source(String),
    Sink(io::Error),
    Snapshot(String),
    Checkpoint(String),
    /// The first reject of a strict run.
    Strict(Box<Reject>),
    /// The engine could not go on.
    Failed(String),
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            RunError::Setup(cause)
            | RunError::Source(cause)
            | RunError::Checkpoint(cause)
            | RunError::Failed(cause) => f.write_str(cause),
            RunError::Sink(error) => error.fmt(f),
            RunError::Snapshot(cause) => write!(f, "cannot use the snapshot: {cause}"),
            RunError::Strict(reject) => reject.fmt(f),
        }
    }
}

impl std::error::Error for RunError {}
