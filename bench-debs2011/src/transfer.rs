//! State transfer: taking, accepting and restoring one slice's snapshot, beside abomonation and a plain copy.

use std::collections::VecDeque;
use std::fmt;
use std::hint::black_box;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use serde_json::{Value, json};
use tappet::Compiler;
use tappet::internal::engine::pieces::Pieces;
use tappet::internal::{self, Executable, Job, Options, Snapshot};

use crate::SplitMix64;
use crate::feed::{self, BlockSource};
use crate::harness::Failure;

const PROGRAM: &str = include_str!("../programs/transfer.flow");
const SEED: u64 = 42;
/// The program's one slice.
const SLICE: (usize, usize) = (1, 0);

/// The first is what the others are compared with.
const STEPS: [&str; 8] = [
    "copy",
    "copy over old bytes",
    "take",
    "accept",
    "restore",
    "abomonation take",
    "abomonation accept",
    "abomonation restore",
];

/// A key, its total and its values.
type Plain = Vec<(i64, i64, Vec<i64>)>;

#[derive(Clone, Copy)]
pub struct Size {
    pub keys: u64,
    /// For each key.
    pub values: u64,
}

/// 100 MB in large keys, and many small ones.
pub const USUAL_SIZES: [Size; 2] = [Size { keys: 60_000, values: 205 }, Size { keys: 1_000_000, values: 2 }];

pub struct Results {
    size: Size,
    snapshot_bytes: usize,
    /// The median of each of [`STEPS`].
    times: [Duration; STEPS.len()],
}

fn timed<T>(times: &mut Vec<Duration>, work: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let made = black_box(work());
    times.push(started.elapsed());
    made
}

/// Each key's values come together, so this gives a key and a value for each event.
fn samples(size: Size) -> impl Iterator<Item = (i64, i64)> + Send {
    let mut random = SplitMix64(SEED);
    (0..size.keys * size.values).map(move |event| ((event / size.values) as i64, random.below(1000)))
}

fn plain_state(size: Size) -> Plain {
    let mut samples = samples(size);
    let state = |key| {
        let values: Vec<i64> = samples.by_ref().take(size.values as usize).map(|(_, value)| value).collect();
        (key, values.iter().sum(), values)
    };
    (0..size.keys as i64).map(state).collect()
}

/// Runs the program until its state has this size.
fn engine_state(executable: &Executable, size: Size) -> Result<Snapshot, Failure> {
    let (mut samples, events) = (samples(size), size.keys * size.values);
    let generator: feed::Generator = Box::new(move |rows| {
        rows[0].words.extend(samples.next().into_iter().flat_map(|(key, value)| [0, key as u64, value as u64]));
        0
    });
    let mut job = Job::default();
    job.sources.push(Box::new(BlockSource::new(1, feed::generate(&[3], generator, events))));
    (job.options.workers, job.options.suspend_after) = (NonZeroUsize::MIN, Some(events));
    Ok(executable.run(job)?.snapshot.ok_or("the run gave no snapshot")?)
}

/// The contenders take turns, `runs` times over. Each must give back the state that it was given.
pub fn measure(size: Size, runs: NonZeroUsize) -> Result<Results, Failure> {
    let program = Compiler::new().compile_text("transfer.flow", PROGRAM)?;
    let executable = internal::executable(&program);
    let (first, plain) = (engine_state(executable, size)?, plain_state(size));
    let (expected, step) = (first.to_bytes(), first.step());
    let (mut old_bytes, mut rounds) = (expected.clone(), Vec::new());
    Pieces::new(executable, &Options::default(), 1)?.with_host(|host| {
        host.restore(SLICE.0, &[SLICE.1], &first)?;
        drop(first);
        for _ in 0..runs.get() {
            let mut times = Vec::new();
            drop(timed(&mut times, || expected.to_vec()));
            timed(&mut times, || black_box(&mut old_bytes).copy_from_slice(&expected));

            let bytes = timed(&mut times, || host.save(SLICE, step));
            let snapshot = timed(&mut times, || Snapshot::accept(bytes))?;
            host.drop_slice(SLICE);
            timed(&mut times, || host.restore(SLICE.0, &[SLICE.1], &snapshot))?;
            drop(snapshot);

            measure_abomonation(&plain, &mut times)?;
            rounds.push(times);
        }
        if host.save(SLICE, step) == expected { Ok(()) } else { Err(Failure::from("the state did not survive")) }
    })?;
    let times = std::array::from_fn(|step| {
        let mut times: Vec<_> = rounds.iter().map(|round| round[step]).collect();
        times.sort_unstable();
        times[times.len() / 2]
    });
    Ok(Results { size, snapshot_bytes: expected.len(), times })
}

/// It has no checksum and checks no value. Restoring makes a table that can be changed, as the engine's can.
fn measure_abomonation(plain: &Plain, times: &mut Vec<Duration>) -> Result<(), Failure> {
    let mut bytes = timed(times, || {
        let mut bytes = Vec::with_capacity(abomonation::measure(plain));
        // SAFETY: the type is whole words, so it has no padding to expose.
        unsafe { abomonation::encode(plain, &mut bytes) }.map(|()| bytes)
    })?;
    if !bytes.as_ptr().cast::<Plain>().is_aligned() {
        return Err("abomonation's bytes are not aligned".into());
    }
    // SAFETY: these bytes are aligned, and were just encoded from this type.
    let decoded = timed(times, || unsafe { abomonation::decode::<Plain>(&mut bytes) });
    let (decoded, _) = decoded.ok_or("abomonation could not decode")?;
    let table: HashMap<i64, (i64, VecDeque<i64>)> =
        timed(times, || decoded.iter().map(|(key, total, values)| (*key, (*total, values.clone().into()))).collect());
    let survived =
        plain.iter().all(|(key, total, values)| table.get(key).is_some_and(|it| it.0 == *total && it.1 == *values));
    if survived { Ok(()) } else { Err("abomonation's state did not survive".into()) }
}

impl Results {
    /// The name, milliseconds and ratio to the copy of each step.
    fn steps(&self) -> impl Iterator<Item = (&'static str, f64, f64)> {
        let copy = self.times[0].max(Duration::from_nanos(1));
        STEPS
            .into_iter()
            .zip(self.times)
            .map(move |(name, time)| (name, time.as_secs_f64() * 1e3, time.div_duration_f64(copy)))
    }

    pub fn to_json(&self) -> Value {
        let steps = self.steps().map(|(name, ms, ratio)| json!({ "name": name, "ms": ms, "ratio": ratio }));
        json!({
            "workload": "transfer",
            "keys": self.size.keys,
            "values": self.size.values,
            "snapshot_bytes": self.snapshot_bytes,
            "steps": steps.collect::<Vec<_>>(),
        })
    }
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Size { keys, values }, megabytes) = (self.size, self.snapshot_bytes as f64 / 1e6);
        writeln!(f, "{keys} keys with {values} values each, in a snapshot of {megabytes:.1} MB")?;
        writeln!(f, "{:<20} {:>9} {:>8}", "", "ms", "× copy")?;
        self.steps().try_for_each(|(name, ms, ratio)| writeln!(f, "{name:<20} {ms:>9.2} {ratio:>8.2}"))
    }
}
