//! Reading what `--timeline` wrote.

use std::io::{BufRead, Read};

use serde::Deserialize;

/// A longer run is thinned to between half this many samples and this many.
const SAMPLES_MAX: usize = 2048;
const LINE_BYTES_MAX: u64 = 1 << 20;

#[derive(Clone, Copy, Deserialize)]
pub struct Latency {
    pub p50: f64,
    pub p99: f64,
    pub max: f64,
}

#[derive(Deserialize)]
pub struct Node {
    pub name: String,
    pub up: bool,
    pub load: Option<f64>,
    pub primary: u32,
    pub active: u32,
    pub passive: u32,
    pub rebuilding: u32,
}

/// What happened between the sample before and `at_ms`.
#[derive(Deserialize)]
pub struct Sample {
    pub at_ms: f64,
    pub events: f64,
    pub latency_us: Option<Latency>,
    pub nodes: Vec<Node>,
    #[serde(skip)]
    pub from_ms: f64,
}

impl Sample {
    pub fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.name == name && node.up)
    }

    /// Takes in the next sample. The worse latency is kept, so that thinning hides no pause.
    fn absorb(&mut self, next: Sample) {
        let worse =
            |a: Latency, b: Latency| Latency { p50: a.p50.max(b.p50), p99: a.p99.max(b.p99), max: a.max.max(b.max) };
        let latency_us = self.latency_us.into_iter().chain(next.latency_us).reduce(worse);
        *self = Sample { from_ms: self.from_ms, events: self.events + next.events, latency_us, ..next };
    }
}

pub struct Timeline {
    pub(super) samples: Vec<Sample>,
}

impl Timeline {
    /// An error has the number of its line. A last line that is still being written is left out.
    pub fn read(mut input: impl BufRead) -> Result<Timeline, (usize, String)> {
        let (mut samples, mut line, mut lines_per_sample) = (Vec::<Sample>::new(), Vec::new(), 1);
        for index in 0.. {
            let wrong = |problem: String| (index + 1, problem);
            line.clear();
            (&mut input).take(LINE_BYTES_MAX).read_until(b'\n', &mut line).map_err(|error| wrong(error.to_string()))?;
            let is_last = !line.ends_with(b"\n") && (line.len() as u64) < LINE_BYTES_MAX;
            let mut sample: Sample = match serde_json::from_slice(&line) {
                Err(error) if is_last && error.is_eof() => break,
                parsed => parsed.map_err(|error| wrong(format!("this is not a line of a timeline: {error}")))?,
            };
            sample.from_ms = samples.last().map_or(0.0, |last| last.at_ms);
            if sample.at_ms < sample.from_ms {
                return Err(wrong("its time is before that of the line above".into()));
            }
            if index == lines_per_sample * SAMPLES_MAX {
                samples = halved(samples);
                lines_per_sample *= 2;
            }
            match samples.last_mut() {
                Some(last) if index % lines_per_sample != 0 => last.absorb(sample),
                _ => samples.push(sample),
            }
        }
        samples.retain(|sample| sample.at_ms > sample.from_ms);
        if samples.is_empty() { Err((1, "the timeline is empty".into())) } else { Ok(Timeline { samples }) }
    }

    /// Every node that appears, in order of appearance.
    pub(super) fn names(&self) -> Vec<&str> {
        let mut seen = std::collections::HashSet::new();
        let names = self.samples.iter().flat_map(|sample| &sample.nodes).map(|node| node.name.as_str());
        names.filter(|name| seen.insert(*name)).collect()
    }
}

fn halved(samples: Vec<Sample>) -> Vec<Sample> {
    let mut samples = samples.into_iter();
    let pairs = std::iter::from_fn(|| {
        let mut first = samples.next()?;
        samples.next().into_iter().for_each(|second| first.absorb(second));
        Some(first)
    });
    pairs.collect()
}
