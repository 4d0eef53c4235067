//! What seeded tests share: random numbers, running seeds, and planting bugs. Only tests use it.

mod random;

use std::cell::Cell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub use random::Random;

const FAILURES_MAX: usize = 10;

thread_local! {
    static PLANTED: Cell<Option<u8>> = const { Cell::new(None) };
}

/// Switches on the bug with this number, for the rest of the calling test.
pub fn plant(bug: u8) {
    PLANTED.set(Some(bug));
}

pub fn is_planted(bug: u8) -> bool {
    PLANTED.get() == Some(bug)
}

/// Gives what `run` gave, or the promise whose breach made it panic.
pub fn attempt<T>(run: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(run)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        text.unwrap_or("a panic").to_owned()
    })
}

/// Runs each seed, and traces one that is alone. It panics if any fail, and says how `script` replays them.
pub fn sweep(seeds: Range<u64>, script: &str, mut simulate: impl FnMut(u64, bool) -> Result<(), String>) {
    let trace = seeds.end - seeds.start == 1;
    let failure = |seed| simulate(seed, trace).err().map(|cause| format!("{cause}\n  replay with: {script} 1 {seed}"));
    let failures: Vec<_> = seeds.filter_map(failure).take(FAILURES_MAX).collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

/// Gives `simulate_all` the seeds that `scripts/simulate` asks for, and prints its totals.
pub fn run_chosen<T: std::fmt::Debug>(simulate_all: impl FnOnce(Range<u64>) -> T) {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().expect("a whole number"));
    let (first, count) = (number("TAPPET_FIRST_SEED", 0), number("TAPPET_SEEDS", 1000));
    println!("{count} seeds from {first} passed: {:?}", simulate_all(first..first + count));
}
