//! Drives the real cores through faults drawn from a seed, in virtual time.

mod checks;
mod faults;
mod hosts;
mod network;
pub mod random;
mod scenario;
mod stories;
mod toy;
mod world;

use tappet_seeds::attempt;

use self::checks::Tally;
use self::scenario::Scenario;
use self::world::World;
use crate::planted::Bug;

const SEEDS_IN_CI: u64 = 400;

/// Gives what the run went through, or the broken promise.
fn simulate(seed: u64, trace: bool) -> Result<Tally, String> {
    let mut world = World::new(Scenario::draw(seed));
    world.trace = trace;
    world.log(format_args!("{:?}", world.scenario));
    attempt(|| world.run()).map_err(|cause| format!("{:?} at {} µs: {cause}", world.scenario.family, world.now))?;
    Ok(world.tally)
}

fn simulate_all(seeds: std::ops::Range<u64>) -> Tally {
    let mut total = Tally::default();
    tappet_seeds::sweep(seeds, "scripts/simulate", |seed, trace| simulate(seed, trace).map(|tally| total += tally));
    total
}

#[test]
fn hundreds_of_seeds_keep_every_promise() {
    let tally = simulate_all(0..SEEDS_IN_CI);
    let Tally { ambushes, cuts, drains, losses, restores, failed_checkpoints, turned_passive, parts, .. } = tally;
    let reached = [ambushes, cuts, drains, losses, restores, failed_checkpoints, turned_passive, parts];
    assert!(reached.iter().all(|&count| count >= 20), "the seeds miss something: {tally:?}");
}

#[test]
#[ignore = "scripts/simulate runs it"]
fn chosen_seeds() {
    tappet_seeds::run_chosen(simulate_all);
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..4 {
        assert_eq!(simulate(seed, false), simulate(seed, false));
    }
}

/// The seeds are among those that pass without the bug, so the bug is what breaks them.
fn catches(bug: Bug, symptoms: &[&str]) {
    tappet_seeds::plant(bug as u8);
    let found = (0..SEEDS_IN_CI).find_map(|seed| Some((seed, simulate(seed, false).err()?)));
    let (seed, cause) = found.expect("no seed found the bug");
    println!("{bug:?} is caught by seed {seed}: {cause}");
    assert!(symptoms.iter().any(|symptom| cause.contains(symptom)), "{cause}");
}

macro_rules! planted {
    ($($test:ident: $bug:ident => $($symptom:literal)|+,)*) => {
        $(#[test]
        fn $test() {
            catches(Bug::$bug, &[$($symptom),+]);
        })*
    };
}

planted! {
    catches_kept_duplicates: KeepDuplicates => "is wrong",
    catches_a_snapshot_used_before_it_is_stable: UseUnstableSnapshot => "did not recover" | "paused",
    catches_stability_without_rebuilds: StableIgnoresRebuilds => "not received" | "did not recover" | "backlog",
    catches_no_resend_on_a_new_link: NoResendOnNewLink => "did not recover" | "paused",
    catches_parts_kept_from_an_old_link: KeepPartsOfOldLink => "did not recover" | "is wrong" | "should have survived",
    catches_a_cut_of_the_last_copy: CutLastCopy => "should have survived",
    catches_laggards_that_are_never_cut: NeverCutLaggards => "paused",
    catches_a_passive_copy_that_does_not_take_over: NoTakeover => "paused",
    catches_an_unbounded_backlog: UnboundedBacklog => "backlog",
    catches_an_unpaced_transfer: UnpacedTransfer => "crowds",
    catches_a_checkpoint_of_the_wrong_batch: LateCheckpoint => "is wrong",
    catches_messages_of_another_run: IgnoreRunId => "is wrong" | "did not recover" | "not received",
    catches_an_ignored_partition: IgnorePartitions => "paused" | "both ends",
    catches_flapping: LoadAsMeasured => "flap" | "active in a peak",
}
