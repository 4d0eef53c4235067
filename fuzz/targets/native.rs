//! Native code against the interpreter. The input is a program, whose first line chooses the events and the runs.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target};
use tappet_engine::Until;
use tappet_events::time::SECOND;
use tappet_fuzz::harness::{Setup, Task, Trace, compile};
use tappet_fuzz::random::Random;
use tappet_fuzz::running::{assert_same, stepped};
use tappet_fuzz::{generate, inputs, mutation, seeds, watchdog};
use xxhash_rust::xxh3::xxh3_64;

const RECORDS: usize = 60;
const STEP_BUDGET: u64 = 9;

fuzz_mutator!(|data: &mut [u8], size: usize, size_max: usize, seed: u32| {
    let fresh = seed.is_multiple_of(32).then(|| mutation::replace(data, size_max, &generated(seed.into())));
    fresh.flatten().unwrap_or_else(|| mutation::mutate(data, size, size_max, seed, 5))
});

fuzz_target!(init: seeds::plant("native", first_inputs()), |data: &[u8]| -> Corpus {
    watchdog::reset();
    str::from_utf8(data).ok().and_then(check).map_or(Corpus::Reject, |()| Corpus::Keep)
});

fn generated(seed: u64) -> String {
    format!("# {seed}\n{}", generate::program(seed))
}

fn first_inputs() -> impl Iterator<Item = Vec<u8>> {
    seeds::programs().into_iter().chain((1000..1020).map(|seed| generated(seed).into()))
}

/// Gives nothing for a program that does not compile, or does too much.
fn check(text: &str) -> Option<()> {
    // A `use` would read this machine's files.
    if text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == "use") {
        return None;
    }
    let seed = xxh3_64(text.lines().next()?.as_bytes());
    let random = Random::new(seed, "runs");
    let mut task = Task::new(compile(text, STEP_BUDGET).ok()?, Vec::new());
    let specs: Vec<_> = task.ir().inputs.iter().map(|input| input.spec.clone()).collect();
    // The clock of a `live` input is the wall's.
    if specs.is_empty() || specs.iter().any(|spec| spec.live) {
        return None;
    }
    task.records = inputs::records(task.ir(), seed, RECORDS, &[]);
    task.is_mixed = random.chance(50) && specs.iter().all(|spec| spec.timed);
    task.until = random.chance(40).then_some(Until::After(7 * SECOND));

    let stepped = Some(stepped(&task, None)).filter(|trace| trace.error.is_none())?;
    let expected = task.run(Setup::REFERENCE);
    assert_same(&expected, &Trace { pending_timers: expected.pending_timers, ..stepped }, "stepped");

    let setup = |interpret| Setup {
        interpret,
        workers: random.pick(&[1, 1, 2]),
        slices: random.pick(&[1, 3]),
        batch: random.pick(&[1, 7, 4096]),
        block: random.pick(&[5, 4096]),
    };
    let found = if random.chance(30) {
        let pinned = task.run_with(setup(false), |executable, mut job| {
            job.options.pin = true;
            // On a thread of its own, so that the fuzzer's is not bound to a core.
            std::thread::scope(|scope| scope.spawn(|| executable.run(job)).join().unwrap())
        });
        pinned.0
    } else {
        let engines = random.pick(&[[false, false], [true, false], [false, true]]);
        task.run_in_two(engines.map(setup), random.between(1, RECORDS) as u64)
    };
    assert_same(&expected, &found, "on the dataflow");
    Some(())
}
