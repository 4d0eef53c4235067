//! The threads on which all sockets of this crate are served.

use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;

use crate::{Error, Result};

/// How long a server may take to accept a connection or to answer.
pub const ANSWER_WITHIN: Duration = Duration::from_secs(10);

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2).min(4));
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(threads).thread_name("brokers").enable_all().build().expect("threads can be started")
});

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(work)
}

/// Fails if `work` takes longer than [`ANSWER_WITHIN`].
pub async fn in_time<T>(work: impl Future<Output = T>) -> Result<T> {
    let late = |_| Error::transient(format!("no answer in {} s", ANSWER_WITHIN.as_secs()));
    tokio::time::timeout(ANSWER_WITHIN, work).await.map_err(late)
}

/// Work in the background, which ends when this is dropped.
pub struct Task {
    handle: AbortHandle,
    gone: mpsc::Receiver<()>,
}

impl Task {
    pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Task {
        let (alive, gone) = mpsc::channel();
        let task = RUNTIME.spawn(async move {
            let _alive = alive;
            work.await;
        });
        Task { handle: task.abort_handle(), gone }
    }

    /// Gives it some time to end by itself.
    pub fn wait(&self, longest: Duration) {
        let _ = self.gone.recv_timeout(longest);
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.handle.abort();
        // Its port is then free for whoever opens the address next.
        self.wait(ANSWER_WITHIN);
    }
}
