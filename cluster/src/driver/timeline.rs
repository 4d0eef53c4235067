//! A line of JSON for each tenth of a second: throughput, latency, and the copies on each node.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;
use tappet_engine::RunError;
use tappet_engine::batch::Due;
use tappet_engine::pieces::{Latencies, Pieces};
use tappet_replication::{Mode, NodeState, Status};

use super::failed;
use super::nodes::Nodes;

const PERIOD: Duration = Duration::from_millis(100);

pub struct Timeline {
    out: File,
    pieces: Pieces,
    /// Times count from the first batch.
    started: Instant,
    has_begun: bool,
    next_line: Duration,
    interval: Arc<Interval>,
}

/// The latencies, and the longest gap, of what has been written since the last line.
pub struct Interval(Mutex<(Latencies, Duration)>);

impl Interval {
    pub fn record(&self, due: Due, events: usize, gap: Duration) {
        let (latencies, longest_gap) = &mut *self.0.lock().expect("no holder panics");
        latencies.record_end_to_end(due, events);
        *longest_gap = gap.max(*longest_gap);
    }
}

impl Timeline {
    pub fn create(path: &Path, pieces: &Pieces) -> Result<Timeline, RunError> {
        let out = File::create(path).map_err(|error| failed(format!("cannot write {}: {error}", path.display())))?;
        let interval = Arc::new(Interval(Mutex::new((pieces.latencies(), Duration::ZERO))));
        Ok(Timeline {
            out,
            pieces: pieces.clone(),
            started: Instant::now(),
            has_begun: false,
            next_line: PERIOD,
            interval,
        })
    }

    pub fn interval(&self) -> Arc<Interval> {
        self.interval.clone()
    }

    pub fn review(&mut self, status: &Status, nodes: &Nodes) -> Result<(), RunError> {
        if !self.has_begun {
            (self.started, self.has_begun) = (Instant::now(), status.submitted > 0);
        }
        let at = self.started.elapsed();
        if at < self.next_line {
            return Ok(());
        }
        self.next_line = PERIOD * (at.div_duration_f64(PERIOD) as u32 + 1);
        let fresh = (self.pieces.latencies(), Duration::ZERO);
        let (latencies, gap) = std::mem::replace(&mut *self.interval.0.lock().expect("no holder panics"), fresh);
        let latency = latencies.finish().end_to_end;
        let quantile = |quantile| latency.value_at_quantile(quantile) / 1000;
        let node = |node| {
            let status = status.nodes.iter().find(|each| each.node == node);
            let copies = || status.iter().flat_map(|status| &status.copies);
            let count = |primary, mode| copies().filter(|copy| copy.primary == primary && copy.mode == mode).count();
            json!({
                "name": nodes.name(node),
                "up": status.is_some_and(|status| status.state != NodeState::Down),
                "load": status.map_or(0.0, |status| (status.load * 1e3).round() / 1e3),
                "primary": count(true, Mode::Active) + count(true, Mode::Passive),
                "active": count(false, Mode::Active),
                "passive": count(false, Mode::Passive),
                "rebuilding": count(true, Mode::Rebuilding) + count(false, Mode::Rebuilding),
            })
        };
        let line = json!({
            "at_ms": at.as_millis() as u64,
            "events": latency.len(),
            "latency_us": (!latency.is_empty()).then(|| json!({ "p50": quantile(0.5), "p99": quantile(0.99), "max": quantile(1.0) })),
            "gap_us": gap.as_micros() as u64,
            "nodes": nodes.all().map(node).collect::<Vec<_>>(),
        });
        let written = self.out.write_all(format!("{line}\n").as_bytes());
        written.map_err(|error| failed(format!("cannot write the timeline: {error}")))
    }
}
