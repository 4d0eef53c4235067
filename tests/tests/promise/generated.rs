//! The promise, on random programs.

use std::ops::Range;
use std::sync::Mutex;
use std::{env, thread};

use crate::case::{Case, Tally};
use crate::{generate, isolate};

const USUAL_SEEDS: Range<u64> = 0..60;

/// The seeds in `TAPPET_SEEDS`, which is one number or a range such as `100..5000`.
pub fn chosen_seeds() -> Option<Range<u64>> {
    let text = env::var("TAPPET_SEEDS").ok()?;
    let number = |text: &str| text.parse::<u64>().expect("TAPPET_SEEDS is a number or a range");
    Some(text.split_once("..").map_or_else(|| number(&text)..number(&text) + 1, |(from, to)| number(from)..number(to)))
}

#[test]
fn random_programs_give_the_same_bytes_however_they_run() {
    let seeds = chosen_seeds().unwrap_or(USUAL_SEEDS);
    let count = seeds.end - seeds.start;
    let (left, total, failed) = (Mutex::new(seeds), Mutex::new(Tally::new()), Mutex::new(Vec::new()));
    // Shrinking is slow, so a usual run stops at the first failure. A hunt through chosen seeds goes on.
    let next = || left.lock().unwrap().next().filter(|_| chosen_seeds().is_some() || failed.lock().unwrap().is_empty());
    let work = || {
        while let Some(seed) = next() {
            match isolate::check_or_explain("generated", &Case::new(generate::program(seed), seed, true)) {
                Ok(tally) => {
                    tally.into_iter().for_each(|(what, count)| *total.lock().unwrap().entry(what).or_default() += count)
                }
                Err(explanation) => {
                    println!("{explanation}");
                    failed.lock().unwrap().push(seed);
                }
            }
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from)).for_each(|_| drop(scope.spawn(work)))
    });

    let (total, failed) = (total.into_inner().unwrap(), failed.into_inner().unwrap());
    println!("of {count} programs: {total:#?}");
    assert!(failed.is_empty(), "these seeds failed, and TAPPET_SEEDS=N runs one alone: {failed:?}");
    if count >= USUAL_SEEDS.end {
        assert_corpus_is_lively(&total, count);
    }
}

/// Runs that did nothing would agree too.
fn assert_corpus_is_lively(total: &Tally, count: u64) {
    let percent = |what: &str| 100 * total.get(what).unwrap_or(&0) / count;
    for (what, least) in [
        ("output", 65),
        ("output between inputs", 25),
        ("pending timers", 20),
        ("late events", 15),
        ("no faults", 5),
        ("faults without an event", 10),
        ("overflow", 20),
        ("division by zero", 5),
        ("step budget", 3),
    ] {
        assert!(percent(what) >= least, "only {}% of the programs had {what}", percent(what));
    }
    assert!(percent("too large") <= 10, "{}% of the programs were left out as too large", percent("too large"));
}
