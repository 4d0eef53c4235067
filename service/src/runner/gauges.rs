//! Keeps a program's status: its counts and clock after each batch, and the rest now and then.

use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use tappet::internal::engine::batch::Batch;
use tappet::internal::engine::outlet::Delivery;
use tappet::internal::engine::stepper::StageMeter;
use tappet::internal::events::Step;
use tappet::internal::events::time::time_text;

use crate::catalog::Listed;
use crate::engine::Engine;
use crate::wait::lock;
use crate::{HotKey, Percentiles, StageStatus};

pub const PERIOD: Duration = Duration::from_millis(500);
/// Latencies and hot keys start afresh this often. Those of a program that falls idle stay as they were.
const WINDOW: Duration = Duration::from_secs(5);

pub struct Gauges {
    /// In microseconds.
    latency: Histogram<u64>,
    window_began: Instant,
    /// The program's events and outputs at the last reading.
    counts: (u64, u64),
    held_events: u64,
    has_run: bool,
    /// The last reading had rates, which another must bring to zero.
    had_run: bool,
}

fn clock_text(last: Step) -> Option<String> {
    (last.now != Step::START.now).then(|| time_text(last.now))
}

fn percentiles(microseconds: &Histogram<u64>) -> Option<Percentiles> {
    let at = |quantile| microseconds.value_at_quantile(quantile) as f64 / 1e6;
    let read =
        || Percentiles { p50_seconds: at(0.5), p90_seconds: at(0.9), p99_seconds: at(0.99), max_seconds: at(1.0) };
    (!microseconds.is_empty()).then(read)
}

fn stage_status(meter: StageMeter, before: StageStatus, seconds: f64) -> StageStatus {
    let StageMeter { name, events, keys, latency, hot_keys, .. } = meter;
    let share = |(key, count): (String, u64)| HotKey { key, share: (count as f64 / latency.len() as f64).min(1.0) };
    StageStatus {
        name,
        events,
        events_per_second: events.saturating_sub(before.events) as f64 / seconds,
        latency: percentiles(&latency).or(before.latency),
        keys,
        hot_keys: if latency.is_empty() { before.hot_keys } else { hot_keys.into_iter().map(share).collect() },
    }
}

impl Gauges {
    pub fn new() -> Gauges {
        let latency = Histogram::new(2).expect("two digits are allowed");
        Gauges { latency, window_began: Instant::now(), counts: (0, 0), held_events: 0, has_run: true, had_run: false }
    }

    pub fn count(&mut self, listed: &Listed, batch: &Batch, delivery: &Delivery) {
        let (mut status, events) = (lock(&listed.status), batch.events() as u64);
        status.events += events;
        status.now = clock_text(batch.last);
        status.outputs += delivery.written.iter().sum::<u64>();
        for alike in delivery.rejects.chunk_by(|a, b| a.kind == b.kind) {
            *status.rejects.entry(alike[0].kind.to_string()).or_default() += alike.len() as u64;
        }
        if events > 0 {
            // The histogram grows to fit.
            _ = self.latency.record_n(batch.due.first.elapsed().as_micros() as u64, events);
        }
        self.has_run = true;
    }

    pub fn hold(&mut self, listed: &Listed, held_events: u64) {
        if std::mem::replace(&mut self.held_events, held_events) != held_events {
            lock(&listed.status).held_events = held_events;
        }
    }

    pub fn overtake(listed: &Listed, events: u64) {
        if events > 0 {
            lock(&listed.status).overtaken_events += events;
        }
    }

    /// The engine knows more than it did.
    pub fn stir(&mut self) {
        self.has_run = true;
    }

    pub fn is_stale(&self) -> bool {
        self.has_run || self.had_run
    }

    /// `elapsed` is the time in which the counts since the last reading were made.
    pub fn read(&mut self, listed: &Listed, engine: &mut dyn Engine, last: Step, elapsed: Duration) {
        let (restart, seconds) = (self.window_began.elapsed() >= WINDOW, elapsed.as_secs_f64());
        let (meters, mut status) = (engine.meters(restart), lock(&listed.status));
        let (events, outputs) = std::mem::replace(&mut self.counts, (status.events, status.outputs));
        status.events_per_second = (status.events - events) as f64 / seconds;
        status.outputs_per_second = (status.outputs - outputs) as f64 / seconds;
        status.now = clock_text(last);
        status.keys = meters.iter().map(|meter| meter.keys).sum();
        status.state_bytes = engine.state_bytes();
        status.latency = percentiles(&self.latency).or(status.latency);
        let mut before = std::mem::take(&mut status.stages).into_iter();
        let stage = |meter| stage_status(meter, before.next().unwrap_or_default(), seconds);
        status.stages = meters.into_iter().map(stage).collect();
        self.had_run = std::mem::take(&mut self.has_run);
        if restart {
            self.latency.reset();
            self.window_began = Instant::now();
        }
    }
}

/// Its counts stay, and all else goes with its state.
pub fn mark_failed(listed: &Listed, cause: String) {
    let status = &mut *lock(&listed.status);
    (status.events_per_second, status.outputs_per_second) = (0.0, 0.0);
    (status.keys, status.state_bytes, status.held_events) = (0, 0, 0);
    status.stages.iter_mut().for_each(|stage| (stage.events_per_second, stage.keys) = (0.0, 0));
    status.failure = Some(cause);
    lock(&listed.nodes).clear();
}
