//! The public API, used as an embedding program would.

mod released;
mod trust;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::json;
use tappet::{Compiler, Program, RejectKind, Results, RunOptions};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Sample {
    time: SystemTime,
    value: i64,
}

fn at(second: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(second)
}

fn sample(second: u64, value: i64) -> Sample {
    Sample { time: at(second), value }
}

fn source(rest: &str) -> String {
    format!("event Sample {{ time: time, value: int }}\ninput samples: Sample {rest}")
}

fn program(rest: &str) -> Program {
    Compiler::new().compile_text("p.flow", &source(rest)).unwrap()
}

fn out(results: Results) -> Vec<Sample> {
    results.events("out").unwrap()
}

#[test]
fn wait_gives_all_that_is_not_held_back() {
    let mut run = program("late 5s\noutput out = samples").start().unwrap();
    assert_eq!(out(run.wait().unwrap()), []);
    for (second, value) in [(10, 1), (7, 2), (20, 3), (3, 4)] {
        run.send("samples", &sample(second, value)).unwrap();
    }
    let results = run.wait().unwrap();
    let rejects: Vec<_> = results.rejects.iter().map(|reject| (reject.kind(), reject.event_number())).collect();
    assert_eq!(rejects, [(RejectKind::Late, Some(4))]);
    assert_eq!(out(results), [sample(7, 2), sample(10, 1)]);
    assert_eq!(out(run.finish().unwrap()), [sample(20, 3)]);
}

#[test]
fn advance_fires_timers() {
    let mut run = program("\noutput out = samples | by .value | silence(5s)").start().unwrap();
    run.send("samples", &sample(0, 1)).unwrap();
    run.advance(at(4)).unwrap();
    assert_eq!(out(run.wait().unwrap()), []);
    run.advance(at(5)).unwrap();
    run.advance(at(1)).unwrap();
    assert_eq!(out(run.wait().unwrap()), [sample(5, 1)]);
}

#[test]
fn every_wait_sees_exactly_what_came_before_it() {
    let options = RunOptions::new().workers(NonZeroUsize::new(2).unwrap());
    let mut run = program("\noutput out = samples | by .value | silence(1s)").start_with(&options).unwrap();
    for round in 0..300 {
        run.send("samples", &sample(2 * round, round as i64)).unwrap();
        run.advance(at(2 * round + 1)).unwrap();
        assert_eq!(out(run.wait().unwrap()), [sample(2 * round + 1, round as i64)]);
    }
}

#[test]
fn a_table_sent_first_does_not_stall_a_wait() {
    let rest = "\nevent Row { id: int, double: int }\ninput rows: Row
        output out = lookup(samples, rows, .value, .id) | map({ value: .found.double ?? 0 })";
    let mut run = program(rest).start().unwrap();
    run.send("rows", &json!({ "id": 2, "double": 4 })).unwrap();
    assert_eq!(out(run.wait().unwrap()), []);
    run.send("samples", &sample(9, 2)).unwrap();
    assert_eq!(out(run.wait().unwrap()), [sample(9, 4)]);
}

#[test]
fn sending_much_without_receiving_neither_deadlocks_nor_reorders() {
    let options = RunOptions::new().workers(NonZeroUsize::new(3).unwrap());
    let mut run = program("\noutput out = samples | by .value | dedupe(1s)").start_with(&options).unwrap();
    let events: Vec<Sample> = (0..80_000).map(|index| sample(index, index as i64 % 9)).collect();
    for event in &events {
        run.send("samples", &json!({ "time": 1_000_000_000 + event.time.duration_since(at(0)).unwrap().as_secs(), "value": event.value })).unwrap();
    }
    assert!(out(run.finish().unwrap()).iter().map(|event| event.value).eq(events.iter().map(|event| event.value)));
}

#[test]
fn results_that_nobody_takes_fail_the_run_for_good() {
    let mut run = program("\noutput out = samples").start_with(&RunOptions::new().max_results(100)).unwrap();
    let error = (0..).find_map(|second| run.send("samples", &sample(second, 1)).err()).unwrap();
    assert!(error.is_fatal() && error.to_string().contains("max_results"), "{error}");
    assert_eq!(run.wait().unwrap_err(), error);
    assert_eq!(run.finish().unwrap_err(), error);
}

#[test]
fn a_wrong_send_is_an_error_and_the_run_goes_on() {
    let mut run = program("\noutput out = samples").start().unwrap();
    for (input, event, words) in [
        ("sample", json!({}), "no input `sample`; it has `samples`"),
        ("samples", json!({ "time": "2024-01-01T00:00:00Z", "value": "high" }), "field `value`"),
        ("samples", json!({ "value": 1 }), "field `time`"),
        ("samples", json!(7), "object"),
    ] {
        let error = run.send(input, &event).unwrap_err();
        assert!(!error.is_fatal() && error.to_string().contains(words), "{error}");
    }
    run.send("samples", &sample(1, 1)).unwrap();
    let results = run.finish().unwrap();
    assert!(results.events::<Sample>("absent").is_err() && results.events::<String>("out").is_err());
    assert_eq!(out(results), [sample(1, 1)]);
}

#[test]
fn dropping_a_run_stops_it() {
    let witness = std::sync::Arc::new(true);
    let held = witness.clone();
    let text = source("\nextern fn keep() -> bool\noutput out = samples | filter(keep())");
    let program = Compiler::new().function("keep", move || *held.as_ref()).compile_text("p.flow", &text).unwrap();
    let mut run = program.start().unwrap();
    run.send("samples", &sample(0, 1)).unwrap();
    drop((program, run));
    assert_eq!(std::sync::Arc::strong_count(&witness), 1);
}

#[test]
fn rust_types_survive_the_round_trip() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Level {
        High,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Rich<'a> {
        time: SystemTime,
        waits: Vec<Duration>,
        level: Level,
        note: Option<&'a str>,
        counts: BTreeMap<i64, f64>,
    }
    let text = "event Rich { time: time, waits: list<duration>, level: text, note: text?, counts: map<int, float> }
        input events: Rich\noutput out = events";
    let mut run = Compiler::new().compile_text("p.flow", text).unwrap().start().unwrap();
    let (time, waits) = (at(1) + Duration::from_nanos(1), vec![Duration::from_millis(1500)]);
    let event =
        Rich { time, waits, level: Level::High, note: Some("\"secs\": a long note"), counts: [(3, 0.1)].into() };
    run.send("events", &event).unwrap();
    let results = run.finish().unwrap();
    assert_eq!(results.events::<Rich>("out").unwrap(), [event]);
    let output = &results.outputs[0];
    assert_eq!(
        output.deserialize::<serde_json::Value>().unwrap(),
        output.to_string().parse::<serde_json::Value>().unwrap()
    );
}

#[test]
fn functions_take_and_give_ordinary_types() {
    let rest = r#"
        extern fn label(prefix: text, missing: text?, numbers: list<int>, scale: float) -> text
        extern fn later(time: time, wait: duration) -> time?
        output out = samples | map({ label: label("n", null, [.value, 2], 0.5), later: later(.time, 1s) })"#;
    let compiler = Compiler::new()
        .function("label", |prefix: &str, missing: Option<&str>, numbers: Vec<i64>, scale: f64| {
            format!("{prefix} {missing:?} {numbers:?} {scale}")
        })
        .function("later", |time: SystemTime, wait: Duration| time.checked_add(wait));
    let mut run = compiler.compile_text("p.flow", &source(rest)).unwrap().start().unwrap();
    run.send("samples", &sample(0, 1)).unwrap();
    assert_eq!(
        run.finish().unwrap().outputs[0].to_string(),
        r#"{"time":"1970-01-01T00:00:00Z","label":"n None [1, 2] 0.5","later":"1970-01-01T00:00:01Z"}"#
    );
}

#[test]
fn a_function_that_fails_or_panics_rejects_only_its_event() {
    let text = source("\nextern fn risky(n: int) -> int\noutput out = samples | map({ value: risky(.value) })");
    let risky = |n: i64| match n {
        1 => Err("one is refused"),
        2 => panic!("two is unheard of"),
        _ => Ok(n * 2),
    };
    let mut run = Compiler::new().function("risky", risky).compile_text("p.flow", &text).unwrap().start().unwrap();
    (1..4).for_each(|value| run.send("samples", &sample(0, value)).unwrap());
    let results = run.finish().unwrap();
    let causes: Vec<_> = results.rejects.iter().map(|reject| reject.cause()).collect();
    assert_eq!(causes, ["one is refused", "the function panicked: two is unheard of"]);
    assert_eq!(out(results), [sample(0, 6)]);
}

#[test]
fn a_function_of_the_wrong_type_does_not_compile() {
    let text = source("\nextern fn wanted(n: int) -> bool\noutput out = samples | filter(wanted(.value))");
    assert_eq!(
        Compiler::new().function("wanted", |n: f64| n > 0.0).compile_text("p.flow", &text).unwrap_err().to_string(),
        "error: p.flow:3: `extern fn wanted` is declared as `(int) -> bool`, but the Rust function is `(float) -> bool`"
    );
}
