//! Writes batches in order, on whichever worker has the next one.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use tappet_events::Encoder;

use super::run::{Run, lock};
use super::stopwatch::Task;
use crate::batch::Due;
use crate::outlet::{Delivery, Outlet};

/// The longest that output stays in a sink's buffer while the run is busy.
const FLUSH_INTERVAL: Duration = Duration::from_millis(100);

pub struct Exit {
    queue: Mutex<Queue>,
    writer: Mutex<Writer>,
    written: AtomicU64,
}

/// A batch's output, and when its events were due.
pub struct Encoded {
    pub delivery: Delivery,
    pub due: Due,
    pub events: usize,
}

#[derive(Default)]
struct Queue {
    waiting: BTreeMap<u64, Encoded>,
    /// A worker is writing, and will write what comes next too. The others get on with their work.
    is_writing: bool,
    /// Written deliveries, whose buffers are used again.
    spare: Vec<Delivery>,
}

struct Writer {
    outlet: Outlet,
    /// When the oldest output that is not flushed was written.
    unflushed_since: Option<Instant>,
}

impl Exit {
    pub fn new(outlet: Outlet) -> Exit {
        Exit {
            queue: Mutex::default(),
            writer: Mutex::new(Writer { outlet, unflushed_since: None }),
            written: AtomicU64::new(0),
        }
    }

    /// For each sink, its outputs and a new encoder.
    pub fn encoders(&self) -> Vec<(Vec<usize>, Box<dyn Encoder>)> {
        lock(&self.writer).outlet.sinks().iter().map(|sink| (sink.outputs().to_vec(), sink.encoder())).collect()
    }

    /// The number of batches that have been written.
    pub fn written(&self) -> u64 {
        self.written.load(SeqCst)
    }

    pub fn spare_delivery(&self) -> Delivery {
        lock(&self.queue).spare.pop().unwrap_or_default()
    }

    pub fn deliver(&self, run: &Run, batch: u64, encoded: Encoded) {
        let mut queue = lock(&self.queue);
        queue.waiting.insert(batch, encoded);
        if std::mem::replace(&mut queue.is_writing, true) {
            return;
        }
        while let batch = self.written()
            && run.goes_on_to(batch)
            && let Some(encoded) = queue.waiting.remove(&batch)
        {
            drop(queue);
            run.stopwatch.time(Task::Write, || self.write(run, batch, &encoded));
            queue = lock(&self.queue);
            queue.spare.push(encoded.delivery);
        }
        queue.is_writing = false;
    }

    fn write(&self, run: &Run, batch: u64, encoded: &Encoded) {
        let mut writer = lock(&self.writer);
        let mut outcome = writer.outlet.deliver(&encoded.delivery);
        if outcome.is_ok() && run.checkpoint_after(batch).is_some() {
            outcome = writer.outlet.mark();
        }
        if let Err(error) = outcome {
            return run.fail(batch, error);
        }
        if let Some(latencies) = &run.latencies {
            latencies.record_end_to_end(encoded.due, encoded.events);
        }
        self.written.store(batch + 1, SeqCst);
        run.intake.relieve();
        let waited = writer.unflushed_since.get_or_insert_with(Instant::now).elapsed();
        if waited >= FLUSH_INTERVAL || run.intake.is_idle_after(batch + 1) {
            writer.flush(run, batch + 1);
        }
    }

    /// Call before waiting for input. If a batch is still in flight, its writer flushes instead.
    pub fn flush_if_idle(&self, run: &Run) {
        let written = self.written();
        if run.intake.is_idle_after(written) {
            lock(&self.writer).flush(run, written);
        }
    }

    pub fn into_outlet(self) -> Outlet {
        self.writer.into_inner().unwrap_or_else(PoisonError::into_inner).outlet
    }
}

impl Writer {
    fn flush(&mut self, run: &Run, next_batch: u64) {
        if self.unflushed_since.take().is_some()
            && let Err(error) = self.outlet.flush()
        {
            run.fail(next_batch, error);
        }
    }
}
