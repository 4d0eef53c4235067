//! What operators hold, measured by the size of a snapshot, and that their work spends no step budget.

use tappet::Compiler;
use tappet::internal::events::Value;
use tappet::internal::events::time::{DAY, MILLISECOND, SECOND};

use crate::events::{DECLARATIONS, Sample};
use crate::harness::{ENGINES, Engine, compile, run};

const ALL_CHEAP: &str = "{ a: count(), b: sum(.x), c: mean(.n), d: min(.n), e: max(.x), f: stddev(.x), g: first(.n) }";

fn text(pipe: &str) -> String {
    format!("{DECLARATIONS}let events = samples | by .k\noutput out = {pipe}")
}

/// One a millisecond. Some fault on being added, and some make a sum overflow.
fn samples(count: i64, keys: i64) -> Vec<Sample> {
    let sample = |serial| Sample {
        time: serial * MILLISECOND,
        k: serial % keys,
        serial,
        side: serial % 3,
        n: Some(if serial % 5 == 0 { i64::MAX } else { serial }),
        x: Some(serial as f64 / 10.0),
        divisor: (serial % 4).min(1),
        ..Sample::default()
    };
    (0..count).map(sample).collect()
}

fn state_bytes(program: &tappet::Program, engine: Engine, samples: &[Sample]) -> usize {
    let events = Vec::from_iter(samples.iter().map(Sample::value));
    let outcome = run(program, engine, &events, |options| options.suspend_after = Some(events.len() as u64));
    outcome.report.snapshot.expect("the run was suspended").to_bytes().len()
}

#[test]
fn quiet_keys_are_freed_also_after_faults() {
    let summary = "{ total: sum(.n), checked: sum(1 // .divisor) }";
    let (left, right) = ("events | filter(.side == 0)", "events | filter(.side == 1)");
    for pipe in [
        format!("events | sliding(5s, {summary})"),
        format!("events | tumbling(5s, {summary})"),
        format!("events | tumbling(day(), {summary})"),
        format!("events | map({{ .n, .divisor, time: .time + (.side - 1) * 9s }}) | tumbling(5s, {summary})"),
        format!("events | hopping(5s, 2s, {summary})"),
        format!("events | map({{ .n, .divisor, time: .time + (.side - 1) * 9s }}) | hopping(1s, 2s, {summary})"),
        format!("events | session(5s, {summary})"),
        format!("join({left}, {right}, 5s)"),
        format!("left_join({left}, {right}, 5s)"),
        "events | dedupe(5s)".to_owned(),
        "events | throttle(5s)".to_owned(),
        "events | silence(5s)".to_owned(),
    ] {
        let program = compile(&text(&pipe));
        let busy = samples(600, 250);
        let lone = [Sample { time: 2 * DAY, k: -1, side: 1, divisor: 1, ..Sample::default() }];
        for engine in ENGINES {
            let one_key = state_bytes(&program, engine, &lone);
            assert!(state_bytes(&program, engine, &busy) > one_key + 2000, "{pipe}, {engine:?}");
            assert_eq!(state_bytes(&program, engine, &[&busy[..], &lone].concat()), one_key, "{pipe}, {engine:?}");
        }
    }
}

#[test]
fn a_busy_key_holds_no_more_than_it_needs() {
    for pipe in [
        format!("events | running({ALL_CHEAP})"),
        format!("events | tumbling(1h, {ALL_CHEAP})"),
        format!("events | session(1s, {ALL_CHEAP})"),
        format!("events | sliding(20ms, {ALL_CHEAP})"),
        format!("events | hopping(20ms, 5ms, {ALL_CHEAP})"),
        "events | recent(20, { a: median(.x), b: trimmed_mean(.x, 0.1), c: distinct(.x) })".to_owned(),
        "events | running({ a: median(.side), b: distinct(.side) })".to_owned(),
        "events | top(2, .side, .serial)".to_owned(),
        "join(events, events | filter(false), 20ms)".to_owned(),
        "left_join(events | filter(.side > 0), events | filter(.side == 0), 20ms)".to_owned(),
    ] {
        let program = compile(&text(&pipe));
        for engine in ENGINES {
            let [few, many] = [120, 1200].map(|count| state_bytes(&program, engine, &samples(count, 1)));
            assert!(many <= few + 64, "{pipe}, {engine:?}: {few} bytes grew to {many}");
        }
    }
}

#[test]
fn hopping_holds_an_event_once_however_many_windows_it_is_in() {
    let [few, many] =
        ["1h", "100ms"].map(|every| compile(&text(&format!("events | hopping(2h, {every}, median(.x))"))));
    for engine in ENGINES {
        let [few, many] = [&few, &many].map(|program| state_bytes(program, engine, &samples(500, 1)));
        assert!(many < 2 * few, "{engine:?}: {few} bytes in 2 windows, {many} in 72,000");
    }
}

#[test]
fn many_events_can_leave_at_once_on_a_small_budget() {
    let mut samples = samples(200, 1);
    samples.iter_mut().for_each(|sample| sample.time = 0);
    samples.extend([4, 6].map(|seconds| Sample { time: seconds * SECOND, serial: 200, ..Sample::default() }));
    let events = Vec::from_iter(samples.iter().map(Sample::value));
    for (pipe, rows) in [
        ("events | sliding(5s, count())", 202),
        ("events | hopping(4s, 2s, count())", 5),
        ("left_join(events, events | filter(false), 5s)", 202),
        ("events | top(300, .serial, .serial % 2) | filter(.time > from_unix_ms(0))", 1),
    ] {
        let program = Compiler::new().step_budget(20).compile_text("case.flow", &text(pipe)).unwrap();
        for engine in ENGINES {
            let outcome = run(&program, engine, &events, |_| ());
            assert_eq!((outcome.rows.len(), outcome.rejects), (rows, vec![]), "{pipe}, {engine:?}");
            assert_ne!(outcome.rows[rows - 1][0], Value::Time(0));
        }
    }
}
