//! With no fault, a group gives the bytes that a run does, for each kind of context.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};
use tappet_events::time::{SECOND, time_text};
use xxhash_rust::xxh3::xxh3_64;

use crate::harness::{PRODUCERS, run, through_group};

const DECLARATIONS: &str = "
event E { time: time, producer: text, k: text, n: int, x: float?, lat: float, tags: list<text> }
input a: E
input b: E
input zones: { time: time, k: text, zone: int }
";

/// Events in the order that replicas sort them, with many ties, across midnight in Berlin.
fn records(seed: u64, with_zones: bool) -> Vec<Json> {
    let mut draws = (0_u64..).map(|count| xxh3_64([seed, count].map(u64::to_le_bytes).as_flattened()));
    let mut below = move |limit: u64| draws.next().unwrap() % limit;
    let keys = ["x", "y", "a key that is too long to be inline"];
    let (mut time, mut records) = (1_704_149_970 * SECOND, Vec::new());
    for _ in 0..45 {
        time += [1, 1, 1, 2, 7][below(5) as usize] * SECOND;
        if with_zones && below(4) == 0 {
            records.push(
                json!({ "stream": "zones", "time": time_text(time), "k": keys[below(3) as usize], "zone": below(2) }),
            );
        }
        for producer in PRODUCERS {
            for _ in 0..[0, 0, 1, 2][below(4) as usize] {
                let x = (below(5) > 0).then(|| below(1000) as f64 / 7.0);
                let (stream, k, tags) =
                    (["a", "a", "b"][below(3) as usize], keys[below(3) as usize], &keys[..below(3) as usize]);
                records.push(json!({
                    "stream": stream, "time": time_text(time), "producer": producer, "k": k,
                    "n": below(6), "x": x, "lat": 50.0 + below(3) as f64, "tags": tags,
                }));
            }
        }
    }
    records
}

/// `keys` is how many different keys the contexts must have: a coarser division would give the same results.
#[track_caller]
fn check(pipes: &str, keys: usize) {
    let text = format!("{DECLARATIONS}{pipes}");
    let seeds = std::env::var("TAPPET_SEEDS").map_or(2, |count| count.parse().unwrap());
    let (mut lines, mut found_keys) = (0, BTreeSet::new());
    for seed in 0..seeds {
        let records = records(seed, pipes.contains("zones"));
        let (mut expected, mut found) = (run(&text, &records), through_group(&text, &records));
        found
            .lines
            .iter()
            .zip(&expected.lines)
            .for_each(|(found, expected)| assert_eq!(found, expected, "seed {seed}"));
        assert_eq!(found.lines.len(), expected.lines.len(), "seed {seed}");
        expected.rejects.sort();
        found.rejects.sort();
        assert_eq!(found.rejects, expected.rejects, "seed {seed}");
        lines += expected.lines.len();
        found_keys.extend(found.contexts.into_iter().map(|context| context.key));
    }
    assert!(lines > 3, "the program gives next to nothing");
    assert_eq!(found_keys.len(), keys);
}

#[test]
fn stateless() {
    check(
        "output o = merge(a | filter(.n > 2), b) | flatten(.tags) | map({ .producer, .item, .x, share: 6 // .n })",
        1,
    );
}

#[test]
fn tumbling() {
    check(
        "output o = a | filter(.n > 0) | by .k | tumbling(10s, { count: count(), mean: mean(.x), all: collect(.producer) })",
        3,
    );
}

#[test]
fn tumbling_by_cell_and_calendar() {
    check("output o = a | by { area: cell(.lat, 8.0, 500) } | tumbling(day(\"Europe/Berlin\"), median(.x))", 3);
}

#[test]
fn tumbling_twice() {
    let first = "a | by { .k, .producer } | tumbling(20s, { x: last(.x) })";
    check(&format!("output o = {first} | by .k | tumbling(20s, trimmed_mean(.x, 0.4))"), 3);
    check(&format!("output o = {first} | by .x | tumbling(20s, count())"), 1);
}

#[test]
fn a_key_that_one_event_has_several_of() {
    check("output o = a | flatten(.tags) | by { .k, .item } | tumbling(10s, sum(.n))", 3);
}

#[test]
fn hopping() {
    check(
        "output o = merge(a, b) | by .k | hopping(10s, 3s, { total: sum(.x), most: max(.n) }) | filter(.most > 1)",
        3,
    );
    check("output o = a | hopping(2s, 5s, count())", 1);
}

#[test]
fn sliding() {
    check(
        "output o = a | by .k | sliding(8s, { count: count(), total: sum(.x), middle: median(.x), first: first(.n) })",
        3,
    );
}

#[test]
fn join() {
    check("output o = join(a | by .k, b | by .k, 5s) | map({ l: .left.x, r: .right.x })", 3);
    check("output o = join(a | by .n, a | by { n: 5 - .n }, 3s) | map({ l: .left.x, r: .right.x })", 1);
}

#[test]
fn left_join() {
    check("output o = left_join(a | by .k, b | by .k, 3s) | map({ l: .left.x, r: .right.x })", 3);
}

#[test]
fn overlapping_patterns() {
    for (words, steps) in [
        ("", "first: a if a.n < 3; then: b if b.n > first.n"),
        ("", "first: a; not b"),
        ("", "first: a; more: a+ if a.n > 1"),
        ("strict", "first: a; next: a"),
    ] {
        let pattern =
            format!("pattern P(a: E, b: E) within 4s {words} overlapping {{ {steps}; emit {{ ..key, first.n }} }}");
        check(&format!("{pattern}\noutput o = P(a | by .k, b | by .k)"), 3);
    }
}

#[test]
fn a_declared_context() {
    let machine = "
        machine M(e: E, stop: E) {
          var total = 0
          state Idle { on e if e.n > 2 -> Busy { total = e.n } }
          state Busy {
            on e { total += 12 // e.n }
            on stop -> done { emit { ..key, total, why: \"stop\" } }
            after 6s -> Idle { emit { ..key, total, why: \"time\" } }
            on end { emit { ..key, total, why: \"end\" } }
          }
        }";
    check(
        &format!(
            "context by .k per 20s\n{machine}\noutput o = M(a, b) | running({{ sum: sum(.total), why: last(.why) }})"
        ),
        3,
    );
    check("context by .k per 15s\noutput o = a | by { .k, .producer } | session(3s, count())", 3);
}

#[test]
fn outside_state() {
    check("output o = lookup(a, zones, .k, .k) | map({ .k, zone: .found.zone })", 1);
    check("output o = lookup(a, zones, .k, .k) | by { zone: .found.zone } | tumbling(10s, count())", 1);
    check("output o = lookup(a | by .k, zones, .k, .k) | filter(.found.zone == 1) | sliding(9s, count())", 3);
}

#[test]
fn each_fault_is_reported_once() {
    let left_join = "left_join(a | by .k, b | by .k, 3s)";
    for pipe in [
        "a | by .k | tumbling(4s, { total: sum(6 // .n) }) | map({ share: 6 // (.total % 3) })",
        "a | by .k | hopping(4s, 2s, { total: sum(6 // .n) }) | map({ share: 6 // (.total % 3) })",
        "a | by .k | hopping(2s, 3s, { total: sum(6 // .n) })",
        "a | by .k | sliding(4s, { total: sum(6 // .n) }) | map({ share: 6 // (.total % 3) })",
        "join(a | by .k, b | by .k, 3s) | map({ share: 6 // (.left.n % 3) })",
        &format!("{left_join} | map({{ share: 6 // (.left.n % 3) }})"),
    ] {
        check(&format!("output o = {pipe}"), 3);
    }
}

#[test]
fn outputs_of_different_kinds() {
    let outputs = "
        let keyed = a | filter(10 // .n > 1) | by .k
        output totals = keyed | tumbling(10s, sum(.n))
        output recent = keyed | sliding(4s, count())
        output rare = b | filter(.n == 0)";
    check(outputs, 7);
}

#[test]
fn a_lying_sensor_cannot_move_the_example_outside_the_honest_readings() {
    let text = include_str!("../../../examples/redundant-sensors.flow");
    let lies = [1e308, -1e308, 0.0, 79.9, 1e6];
    let mut records = Vec::new();
    for (minute, lie) in lies.into_iter().enumerate() {
        let time = format!("2024-01-01T00:0{minute}:00Z");
        let reading = |producer, celsius| json!({ "stream": "readings", "time": time, "producer": producer, "boiler": "a", "celsius": celsius });
        records.extend([reading("p0", 80.0), reading("p1", 82.0)]);
        records.extend(std::iter::repeat_n(reading("p2", lie), 1 + 9 * minute));
    }
    let values = |text: &str| -> Vec<f64> {
        let lines = through_group(text, &records).lines;
        lines
            .iter()
            .map(|line| serde_json::from_str::<Json>(line).unwrap()["celsius"].as_f64().unwrap_or(f64::NAN))
            .collect()
    };
    assert_eq!(values(text), [82.0, 80.0, 80.0, 80.0, 82.0]);
    // Without one say for each sensor, the liar wins by repeating itself.
    let naive = text
        .replace("| by { .boiler, .producer }", "")
        .replace("| tumbling(1m, { celsius: trimmed_mean(.celsius, 0.25) })", "");
    assert_eq!(values(&naive)[2..], lies[2..]);
}
