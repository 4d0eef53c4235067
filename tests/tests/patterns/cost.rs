//! Work and memory with very many attempts, counted rather than timed.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tappet::Compiler;

use crate::harness::{Engine, Item, PLAIN_PIPES, compile, compile_with, run, run_within};

const OPEN: i64 = 100_000;
const PROBES: i64 = 1_000;

fn item(n: i64, side: i64, v: i64) -> Item {
    Item { n, side, v: Some(v), ..Item::default() }
}

/// Opens an attempt for each `v` below `OPEN`, and then sends the probes. Gives the matches, and the calls of `seen`.
fn probe(steps: &str, probes: impl Fn(i64) -> i64) -> (usize, usize) {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let compiler = Compiler::new().function("seen", move |_: i64| counted.fetch_add(1, Ordering::Relaxed) < usize::MAX);
    let pattern =
        format!("extern fn seen(n: int) -> bool\npattern P(a: Item, b: Item) within 1h {{ {steps}; emit {{ n: 1 }} }}");
    let opening = (0..OPEN).map(|n| item(n, 0, n));
    let items: Vec<_> = opening.chain((0..PROBES).map(|n| item(OPEN + n, 1, probes(n)))).collect();
    let outcome = run(&compile_with(compiler, &pattern, PLAIN_PIPES), Engine::Compiled, &items, Some(7200));
    (outcome.matches.len(), calls.load(Ordering::Relaxed))
}

/// A few attempts are not yet indexed, and one that fits is tested twice.
const CALLS_MAX: usize = 10 * PROBES as usize;

#[test]
fn a_test_of_the_event_alone_is_made_once() {
    assert_eq!(probe("x: a; y: b if seen(x.n + b.n) and seen(b.n) and b.v < 0", |n| n), (0, PROBES as usize));
}

#[test]
fn an_equality_finds_its_attempts() {
    let (matches, calls) = probe("x: a; y: b if seen(x.n + b.n) and b.v == x.v", |n| n * 97);
    assert!(matches == PROBES as usize && calls <= CALLS_MAX, "{matches} matches, {calls} calls");
}

#[test]
fn a_bound_finds_its_attempts() {
    let (matches, calls) = probe("x: a; not b if seen(x.n + b.n) and b.v >= x.v", |n| n);
    assert!(matches == (OPEN - PROBES) as usize && calls <= CALLS_MAX, "{matches} matches, {calls} calls");
}

#[test]
fn attempts_that_can_never_fit_are_left_alone() {
    let (matches, calls) = probe("x: a; y: b if seen(x.n + b.n) and x.v < 0", |n| n);
    assert!(matches == 0 && calls <= CALLS_MAX, "{matches} matches, {calls} calls");
}

#[test]
fn a_first_repeat_stores_each_event_once() {
    let program = compile("pattern P(a: Item, b: Item) within 1h { xs: a{3,}; y: b; emit { n: xs.len() } }");
    let items: Vec<_> = (0..=OPEN).map(|n| item(n, (n == OPEN).into(), 0)).collect();
    let outcome = run_within(&program, Engine::Compiled, &items, None, 32 << 20).unwrap();
    assert_eq!(outcome.matches, [(0, OPEN.to_string())]);
}

#[test]
fn memory_follows_the_open_attempts() {
    let bodies = [
        "strict { xs: a{2}; y: b; emit { y.n } }",
        "{ x: a; not b if b.v > x.v; y: b if b.v == x.v; emit { y.n } }",
        "{ xs: a{2,}; ys: b{0,3}; emit { n: xs.len() } }",
    ];
    // One key that is never quiet, and then a new key for each event.
    for (body, users) in bodies.into_iter().flat_map(|body| [(body, 0), (body, 1)]) {
        let program = compile(&format!("pattern P(a: Item, b: Item) within 20s {body}"));
        let items: Vec<_> = (0..60_000).map(|n| Item { second: n, user: n * users, ..item(n, 0, n) }).collect();
        assert_eq!(run_within(&program, Engine::Compiled, &items, None, 256 << 10).err(), None, "{body}");
    }
}

/// The figures in docs/patterns.md. Every event but the first `open` is one that advances no attempt.
#[test]
#[ignore = "a measurement, for a release build"]
fn measure_an_event_beside_open_attempts() {
    const EVENTS: i64 = 3_000_000;
    for guard in ["b.kind == 1", "b.v == x.v", "b.v >= x.v"] {
        let program = compile(&format!("pattern P(a: Item, b: Item) within 1h {{ x: a; y: b if {guard}; emit {{}} }}"));
        let inputs = [100, OPEN].map(|open| {
            let opening = (0..open).map(|n| item(n, 0, 2 * n));
            // An equality's probes fall all over the index.
            let v = |n: i64| if guard.contains(">=") { -1 - n } else { n * 7919 % open * 2 + 1 };
            opening.chain((0..EVENTS).map(|n| item(open + n, 1, v(n)))).collect::<Vec<_>>()
        });
        let mut times = [Vec::new(), Vec::new()];
        for (items, turn) in inputs.iter().zip([0, 1]).cycle().take(10) {
            let outcome = run(&program, Engine::Compiled, items, None);
            assert_eq!(outcome.matches, []);
            times[turn].push(outcome.took.as_nanos() as f64 / EVENTS as f64);
        }
        times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
        let [few, many] = times.map(|times| times[2]);
        println!("{guard}: {few:.0} ns with 100 open, {many:.0} ns with {OPEN}, ratio {:.2}", many / few);
    }
}
