//! The histograms of a run that measures latency.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;

use super::lock;
use crate::Latency;
use crate::batch::Due;
use crate::native::plan::{Plan, SOURCE, StageId};

/// A batch's events are recorded in at most this many groups, each as late as its first.
const GROUPS_MAX: usize = 64;

pub struct Latencies {
    end_to_end: Mutex<Histogram<u64>>,
    stages: Vec<Mutex<Histogram<u64>>>,
    names: Vec<String>,
}

fn empty() -> Histogram<u64> {
    Histogram::new(3).expect("three digits are in range")
}

fn histogram() -> Mutex<Histogram<u64>> {
    Mutex::new(empty())
}

fn record(histogram: &mut Histogram<u64>, latency_ns: u64, events: usize) {
    if events > 0 {
        histogram.record_n(latency_ns, events as u64).expect("the histogram grows to fit");
    }
}

fn record_since_due(histogram: &Mutex<Histogram<u64>>, due: Due, events: usize) {
    let (now, mut histogram) = (Instant::now(), lock(histogram));
    let group = if due.gap_ns > 0.0 { events.div_ceil(GROUPS_MAX) } else { events };
    for first in (0..events).step_by(group.max(1)) {
        let due = due.first + Duration::from_nanos((first as f64 * due.gap_ns) as u64);
        record(&mut histogram, now.saturating_duration_since(due).as_nanos() as u64, group.min(events - first));
    }
}

impl Latencies {
    pub(crate) fn new(plan: &Plan) -> Latencies {
        let names = plan.stages.iter().map(|stage| stage.name.clone()).collect();
        Latencies { end_to_end: histogram(), names, stages: plan.stages.iter().map(|_| histogram()).collect() }
    }

    pub fn record_end_to_end(&self, due: Due, events: usize) {
        record_since_due(&self.end_to_end, due, events);
    }

    pub fn record_source(&self, due: Due, events: usize) {
        record_since_due(&self.stages[SOURCE], due, events);
    }

    /// `sent` has the time and the rows of each bundle of a batch that the stage finished at `now_ns`.
    pub fn record_stage(&self, stage: StageId, sent: &[(u64, usize)], now_ns: u64) {
        let mut histogram = lock(&self.stages[stage]);
        sent.iter().for_each(|&(sent_ns, rows)| record(&mut histogram, now_ns.saturating_sub(sent_ns), rows));
    }

    /// What has been recorded since the last call.
    pub fn take(&self) -> Latency {
        let take = |each: &Mutex<Histogram<u64>>| std::mem::replace(&mut *lock(each), empty());
        let stages = self.names.iter().cloned().zip(self.stages.iter().map(take));
        Latency { stages: stages.collect(), end_to_end: take(&self.end_to_end) }
    }

    pub fn finish(&self) -> Latency {
        let stages = self.names.iter().zip(&self.stages).map(|(name, each)| (name.clone(), lock(each).clone()));
        Latency { stages: stages.collect(), end_to_end: lock(&self.end_to_end).clone() }
    }
}
