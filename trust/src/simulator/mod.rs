//! Drives the real parties through faults drawn from a seed, in virtual time.

mod bugs;
mod checks;
mod floods;
mod forgery;
mod formats;
mod limits;
mod random;
mod scenario;
mod script;
mod stories;
mod threats;
mod toy;
mod world;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use self::checks::Tally;
use self::scenario::Scenario;
use self::world::World;

const SEEDS_IN_CI: u64 = 200;

/// Gives what the closure gave, or the broken promise.
fn attempt<T>(run: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(run)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        text.unwrap_or("a panic").to_owned()
    })
}

fn simulate(seed: u64, trace: bool) -> Result<Tally, String> {
    let mut world = World::new(Scenario::draw(seed));
    world.trace = trace;
    if trace {
        println!("{:?}", world.scenario);
    }
    attempt(|| world.run()).map_err(|cause| format!("{:?} at {:?}: {cause:.300}", world.scenario.clocks, world.now))
}

fn simulate_all(seeds: std::ops::Range<u64>) -> BTreeMap<&'static str, u64> {
    let trace = seeds.end - seeds.start == 1;
    let (mut totals, mut failures) = (BTreeMap::new(), Vec::new());
    for seed in seeds {
        match simulate(seed, trace) {
            Ok(tally) => tally.named().into_iter().for_each(|(name, count)| *totals.entry(name).or_default() += count),
            Err(cause) => failures.push(format!("{cause}\n  replay with: scripts/simulate-trust 1 {seed}")),
        }
        if failures.len() == 10 {
            break;
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
    totals
}

#[test]
fn hundreds_of_seeds_keep_every_promise() {
    let totals = simulate_all(0..SEEDS_IN_CI);
    assert!(totals.values().all(|count| *count >= 3), "the seeds miss something: {totals:?}");
}

#[test]
#[ignore = "scripts/simulate-trust runs it"]
#[expect(clippy::disallowed_methods, reason = "the script chooses the seeds")]
fn chosen_seeds() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().expect("a whole number"));
    let (first, count) = (number("TAPPET_FIRST_SEED", 0), number("TAPPET_SEEDS", 1000));
    println!("{count} seeds from {first} passed: {:?}", simulate_all(first..first + count));
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..3 {
        assert_eq!(simulate(seed, false), simulate(seed, false));
    }
}
