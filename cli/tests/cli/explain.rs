//! `tappet explain`.

use crate::{Scratch, samples};

const RISE: &str = "event Sample { time: time, value: int }
input samples: Sample
output high = samples | by { odd: .value % 2 } | recent(2, { total: sum(.value) }) | filter(.total > 10)
";

fn scratch() -> Scratch {
    Scratch::empty().with("rise.flow", RISE).with("in.jsonl", &samples(&[(0, 1), (1, 5), (2, 2), (3, 7), (4, 9)]))
}

#[test]
fn it_lists_the_events_behind_an_alert() {
    let ran = scratch().tappet("explain rise.flow in.jsonl --alert high:1").exits(0);
    let lines: Vec<&str> = ran.out.lines().map(str::trim).collect();
    assert_eq!(
        lines[..4],
        [
            r#"high:1 {"time":"2024-01-01T00:00:03Z","odd":1,"total":12}"#,
            "depends on 2 input events:",
            r#"step 1: samples {"time":"2024-01-01T00:00:01Z","value":5}"#,
            r#"step 3: samples {"time":"2024-01-01T00:00:03Z","value":7}"#,
        ]
    );
    assert!(lines.contains(&"line 3, `on event`: taken (12 > 10 is true)"), "{}", ran.out);
    scratch().tappet("explain rise.flow in.jsonl --limit 1").says("1 of 2 output events are shown");
}

#[test]
fn it_says_why_a_key_gave_nothing() {
    let ran = scratch().tappet("explain rise.flow in.jsonl --key 0 --json").exits(0);
    let why: serde_json::Value = serde_json::from_str(ran.out.lines().last().unwrap()).unwrap();
    assert!(why["verdict"].as_str().unwrap().ends_with("the guard on line 3 did not hold, as `2 > 10` is false."));
}

#[test]
fn its_test_block_passes() {
    let scratch = scratch();
    let block = scratch.tappet("explain rise.flow in.jsonl --alert high:2 --as-test two").exits(0).out;
    assert!(block.contains("total: 16"), "{block}");
    scratch.with("tested.flow", &format!("{RISE}{block}")).tappet("test tested.flow").exits(0);
}

#[test]
fn it_names_what_is_not_there() {
    for (flags, message) in [
        ("--alert low", "the program has no output `low`; it has `high`"),
        ("--alert high:3", "there is no `high:3`: `high` has 2 events"),
        ("--step 6", "there is no step 6"),
        ("--alert high --as-test both", "`--as-test` needs one alert"),
    ] {
        scratch().tappet(&format!("explain rise.flow in.jsonl {flags}")).exits(2).says(message);
    }
}

#[test]
fn a_recording_is_explained_as_the_run_that_made_it() {
    let scratch = scratch();
    scratch.tappet("run rise.flow in.jsonl --record run.jsonl").exits(0);
    let expected = scratch.tappet("explain rise.flow in.jsonl").exits(0).out;
    scratch.tappet("explain rise.flow run.jsonl").exits(0).prints(&expected);
}
