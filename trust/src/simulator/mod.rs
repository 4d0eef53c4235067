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

use tappet_seeds::attempt;

use self::checks::Tally;
use self::scenario::Scenario;
use self::world::World;

const SEEDS_IN_CI: u64 = 200;

fn simulate(seed: u64, trace: bool) -> Result<Tally, String> {
    let mut world = World::new(Scenario::draw(seed));
    world.trace = trace;
    if trace {
        println!("{:?}", world.scenario);
    }
    attempt(|| world.run()).map_err(|cause| format!("{:?} at {:?}: {cause:.300}", world.scenario.clocks, world.now))
}

fn simulate_all(seeds: std::ops::Range<u64>) -> BTreeMap<&'static str, u64> {
    let mut totals = BTreeMap::new();
    tappet_seeds::sweep(seeds, "scripts/simulate-trust", |seed, trace| {
        simulate(seed, trace)?.named().into_iter().for_each(|(name, count)| *totals.entry(name).or_default() += count);
        Ok(())
    });
    totals
}

#[test]
fn hundreds_of_seeds_keep_every_promise() {
    let totals = simulate_all(0..SEEDS_IN_CI);
    assert!(totals.values().all(|count| *count >= 3), "the seeds miss something: {totals:?}");
}

#[test]
#[ignore = "scripts/simulate-trust runs it"]
fn chosen_seeds() {
    tappet_seeds::run_chosen(simulate_all);
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..3 {
        assert_eq!(simulate(seed, false), simulate(seed, false));
    }
}
