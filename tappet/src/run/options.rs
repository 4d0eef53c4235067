//! How an embedded program runs.

use std::num::NonZeroUsize;
use std::time::Duration;

use tappet_engine::Options;

/// The threads and limits of a [`Run`](super::Run). A run that passes a limit fails.
#[derive(Clone, Debug)]
#[must_use]
pub struct RunOptions {
    pub(super) engine: Options,
    pub(super) results_bytes_max: u64,
}

impl RunOptions {
    /// One worker, and the default limits.
    pub fn new() -> RunOptions {
        let mut engine = Options::default();
        engine.workers = NonZeroUsize::MIN;
        // Events gather while the engine is busy, so batches grow with load without any wait.
        engine.linger = tappet_engine::Linger::Fixed(Duration::ZERO);
        RunOptions { engine, results_bytes_max: 1 << 30 }
    }

    /// The threads that run the machines. The results are the same for any number.
    pub fn workers(mut self, workers: NonZeroUsize) -> RunOptions {
        self.engine.workers = workers;
        self
    }

    /// The most bytes of state in the machines, as `--max-state`. The default is 8 GiB.
    pub fn max_state(mut self, bytes: u64) -> RunOptions {
        self.engine.state_bytes_max = bytes;
        self
    }

    /// The most events that `late` holds back, as `--max-reorder`. The default is 20 million.
    pub fn max_reorder(mut self, events: u64) -> RunOptions {
        self.engine.reorder_events_max = events;
        self
    }

    /// The most bytes of results that have not been taken. The default is 1 GiB.
    pub fn max_results(mut self, bytes: u64) -> RunOptions {
        self.results_bytes_max = bytes;
        self
    }
}

impl Default for RunOptions {
    fn default() -> RunOptions {
        RunOptions::new()
    }
}
