//! What a stepper measures of each stage. The cost is by the batch, not by the event.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use tappet_events::{EventRef, Value, json};

use crate::native::plan::Stage;
use crate::native::slice::StageProgram;

/// One event in this many has its key counted, and at least one in each batch.
const SAMPLE_STRIDE: usize = 512;
const TRACKED_KEYS: usize = 32;
const HOT_KEYS_MAX: usize = 10;

#[derive(Clone, Debug)]
pub struct StageMeter {
    pub name: String,
    /// All that it has been given.
    pub events: u64,
    pub busy: Duration,
    pub keys: u64,
    pub state_bytes: u64,
    /// In microseconds, from when a batch was due until this stage had finished it, once for each of its events.
    pub latency: Histogram<u64>,
    /// Keys as JSON, each with an estimate of its events, the busiest first. Keys with under about 3% are missed.
    pub hot_keys: Vec<(String, u64)>,
}

pub struct Meter {
    pub state_bytes: i64,
    events: u64,
    busy: Duration,
    latency: Histogram<u64>,
    /// A space-saving summary: a new key takes the place and the count of the rarest.
    tracked: Vec<Tracked>,
    /// Moves the samples about, so that a pattern in the input cannot hide from them.
    offset: usize,
}

struct Tracked {
    hash: u64,
    key: Value,
    count: u64,
    inherited: u64,
}

impl Default for Meter {
    fn default() -> Meter {
        let latency = Histogram::new(2).expect("two digits are allowed");
        Meter { state_bytes: 0, events: 0, busy: Duration::ZERO, latency, tracked: Vec::new(), offset: 0 }
    }
}

impl Meter {
    pub fn note_batch(&mut self, events: usize, due: Instant, began: Instant) {
        let now = Instant::now();
        self.events += events as u64;
        self.busy += now - began;
        if events > 0 {
            let micros = now.saturating_duration_since(due).as_micros() as u64;
            // The histogram grows to fit.
            _ = self.latency.record_n(micros, events as u64);
        }
    }

    pub fn sample_keys(&mut self, program: &StageProgram<'_>, events: &[EventRef<'_>]) {
        if program.layout.key.words == 0 {
            return;
        }
        for stretch in events.chunks(SAMPLE_STRIDE) {
            self.offset = self.offset.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let (event, weight) = (stretch[(self.offset >> 33) % stretch.len()], stretch.len() as u64);
            let port = &program.ports[event.stream as usize];
            if port.shared {
                continue;
            }
            let hash = event.row().words[port.row.hash()];
            if let Some(tracked) = self.tracked.iter_mut().find(|tracked| tracked.hash == hash) {
                tracked.count += weight;
                continue;
            }
            let rarest = (0..self.tracked.len()).min_by_key(|&at| self.tracked[at].count);
            let evicted = rarest.filter(|_| self.tracked.len() == TRACKED_KEYS).map(|at| self.tracked.swap_remove(at));
            let inherited = evicted.map_or(0, |tracked| tracked.count);
            let key = event.row().skip(port.row.key()).to_value(&program.layout.key.ty);
            self.tracked.push(Tracked { hash, key, count: inherited + weight, inherited });
        }
    }

    /// As [`StageMeter::hot_keys`].
    pub fn hot_keys(&self, stage: &Stage) -> Vec<(String, u64)> {
        // A key that has less of its own than it inherited is no busier than the rest.
        let hot = self.tracked.iter().filter(|tracked| tracked.count > 2 * tracked.inherited);
        let text = |key| json::value_text(&stage.instance.key.ty, key);
        let mut hot_keys: Vec<_> = hot.map(|tracked| (text(&tracked.key), tracked.count - tracked.inherited)).collect();
        hot_keys.sort_by_key(|(_, count)| Reverse(*count));
        hot_keys.truncate(HOT_KEYS_MAX);
        hot_keys
    }

    pub fn read(&self, stage: &Stage, keys: usize) -> StageMeter {
        StageMeter {
            name: stage.name.clone(),
            events: self.events,
            busy: self.busy,
            keys: keys as u64,
            state_bytes: self.state_bytes.max(0) as u64,
            latency: self.latency.clone(),
            hot_keys: self.hot_keys(stage),
        }
    }

    pub fn restart(&mut self) {
        self.latency.reset();
        self.tracked.clear();
    }
}
