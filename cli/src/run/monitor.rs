//! What the user sees while a run goes on: the progress bar, and the sources' notices.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tappet::internal::connectors::Progress;

use super::rejects::Rejects;
use crate::console;

const PERIOD: Duration = Duration::from_millis(100);
/// A shorter run shows no bar.
const BAR_DELAY: Duration = Duration::from_secs(1);

pub struct Monitor<'a> {
    pub sources: &'a [Arc<Progress>],
    pub rejects: &'a Mutex<Rejects>,
    /// Hidden at first.
    pub bar: ProgressBar,
    pub show_bar: bool,
}

impl Monitor<'_> {
    pub fn watch<T>(&self, run: impl FnOnce() -> T) -> T {
        let (running, ended) = mpsc::channel::<()>();
        let outcome = thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                    self.show_notices();
                    self.draw();
                    // What cannot be written stays in the buffer, and the last flush reports it.
                    let _ = self.rejects.lock().expect("no holder panics").flush();
                }
            });
            let _running = running;
            run()
        });
        self.bar.finish_and_clear();
        self.show_notices();
        outcome
    }

    fn show_notices(&self) {
        for notice in self.sources.iter().flat_map(|source| source.take_notices()) {
            self.bar.suspend(|| console::warning(&notice));
        }
    }

    fn draw(&self) {
        if !self.show_bar {
            return;
        }
        if self.bar.is_hidden() && self.bar.elapsed() >= BAR_DELAY {
            let total: Option<u64> = self.sources.iter().map(|source| source.bytes_total()).sum();
            let template = match total {
                Some(_) => "{wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left",
                None => "{spinner} {bytes} read, {bytes_per_sec}",
            };
            self.bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
            self.bar.set_length(total.unwrap_or(u64::MAX));
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.set_position(self.sources.iter().map(|source| source.bytes_read()).sum());
    }
}
