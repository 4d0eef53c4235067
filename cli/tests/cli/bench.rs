//! `tappet bench`, on inputs too small to measure anything.

use serde_json::Value;
use tappet_bench::workloads::{WINDOW, WORKLOADS};

use crate::{Ran, Scratch};

fn objects(ran: Ran) -> Vec<Value> {
    ran.exits(0).out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn each_combination_of_workers_and_batch_gets_its_figures() {
    let line = "bench window --events 3000 --runs 2 --workers 1,2 --batch 64,4096 --slices 3 --json";
    let objects = objects(Scratch::new("").tappet(line));
    let settings: Vec<_> = objects.iter().map(|object| format!("{} {}", object["workers"], object["batch"])).collect();
    assert_eq!(settings, ["1 64", "1 4096", "2 64", "2 4096"]);
    for object in &objects {
        assert!(object["events_per_second"].is_u64() && object["peak_bytes"].as_u64() > Some(1 << 20), "{object}");
        assert_eq!(object["stages"][1]["name"], "volume.sliding");
        for latency in [&object["latency_us"], &object["stages"][1]["latency_us"]] {
            assert!(["p50", "p99", "p999", "max"].map(|name| latency[name].as_f64().unwrap()).is_sorted());
        }
        assert_eq!(object["baselines"].as_array().unwrap().len(), WINDOW.baselines.len());
    }
}

#[test]
fn a_fixed_rate_gives_latencies_and_no_ratio() {
    let ran = Scratch::new("").tappet("bench join --events 2000 --rate 100000").exits(0);
    assert!(ran.out.contains("latency in µs at 100,000/s") && !ran.out.contains("ratio"), "{ran:#?}");
}

#[test]
fn every_baseline_writes_the_same_file_as_tappet_run() {
    for workload in WORKLOADS {
        let events = if workload.name == "logins" { 60_000 } else { 3000 };
        let line = format!("bench {} --files --events {events} --runs 1 --json", workload.name);
        let objects = objects(Scratch::new("").tappet(&line));
        assert_ne!(objects[0]["output"], "0 bytes");
        assert!(objects[0]["baselines"][0]["ratio"].is_f64());
    }
}

#[test]
fn a_written_input_runs_the_same_in_either_format() {
    for workload in WORKLOADS.into_iter().filter(|workload| ["join", "trivia"].contains(&workload.name)) {
        let scratch = Scratch::new(workload.program);
        let outputs = ["in.jsonl", "in.csv"].map(|file| {
            scratch.tappet(&format!("bench {} --events 500 --write {file}", workload.name)).exits(0).prints("");
            scratch.tappet(&format!("run p.flow --input {file}")).exits(0).says("read 500 events").out
        });
        assert!(!outputs[0].is_empty() && outputs[0] == outputs[1], "{}", workload.name);
    }
}

#[test]
fn a_program_with_another_output_does_not_count() {
    let scratch = Scratch::new(&WINDOW.program.replace("10s", "100ms"));
    for mode in ["", "--files"] {
        let ran = scratch.tappet(&format!("bench window --program p.flow --events 5000 --runs 1 {mode}"));
        ran.exits(1).prints("").says("the outputs differ");
    }
}

#[test]
fn what_cannot_be_measured_is_refused() {
    let scratch = Scratch::new(WINDOW.program);
    scratch.tappet("bench windows").exits(2).says("window");
    scratch.tappet("bench join --program p.flow").exits(2).says("input orders: { time: time, id: int, amount: int }");
    scratch.tappet("bench window --events 1_000_000_000").exits(2).says("--on-the-fly");
    scratch.tappet("bench window --events 10 --write absent/in.csv").exits(1).says("cannot write absent/in.csv");
    for mode in ["", "--files", "--only-tappet"] {
        let ran = scratch.tappet(&format!("bench window --events 10 --slices nope=2 {mode}"));
        ran.exits(2).says("there is no stage `nope`");
    }
}

#[test]
fn the_readme_command_prints_the_official_scorecard() {
    let scratch = Scratch::new(include_str!("../../../bench-debs2011/scorecard.flow"))
        .with("trivia.flow", include_str!("../../../bench-debs2011/trivia.flow"))
        .with("official.jsonl", include_str!("../../../bench-debs2011/official.jsonl"));
    let ran = scratch.tappet("run p.flow --input official.jsonl --output-format csv").exits(0);
    let rows: Vec<_> = ran.out.lines().map(|line| line.split_once(',').unwrap().1).collect();
    assert_eq!(rows, include_str!("../../../bench-debs2011/official-scores.csv").lines().collect::<Vec<_>>());
}

#[test]
fn a_transfer_is_timed_beside_abomonation_and_a_copy() {
    let objects = objects(Scratch::new("").tappet("bench transfer --keys 300 --values 10 --runs 2 --json"));
    let [object] = &objects[..] else { panic!("{objects:?}") };
    assert!((300 * 14 * 8..300 * 15 * 8).contains(&object["snapshot_bytes"].as_u64().unwrap()), "{object}");
    for name in ["copy", "take", "accept", "restore", "abomonation take"] {
        assert!(object["steps"].as_array().unwrap().iter().any(|step| step["name"] == name && step["ratio"].is_f64()));
    }
    Scratch::new("").tappet("bench transfer --keys 1000000 --values 1000000").exits(2).says("at most");
}

#[test]
fn settings_are_compared_plotted_and_projected() {
    let scratch = Scratch::new("");
    let flags = "--events 3000 --runs 1 --keys 20 --zipf --workers 1 --slices 1,3 --batch 50,500 --pin --interpret";
    let objects = objects(scratch.tappet(&format!("bench window {flags} --plot trade.svg --json")));
    let settings = objects.iter().map(|it| format!("{} {} {}", it["slices"], it["batch"], it["interpreted"]));
    assert!(settings.eq(["1 50 false", "1 500 false", "3 50 false", "3 500 false", "1 50 true"]));
    let work = &objects[0]["work"];
    assert!(work["serial_ns"].as_f64() < work["total_ns"].as_f64() && work["projected_ceiling"]["400"].is_u64());
    assert!(scratch.read("trade.svg").contains(">workers 1, slices 3<"));
    scratch.tappet("bench join --zipf").exits(2).says("`--zipf` does not apply to `join`");
}

#[test]
fn monitoring_is_measured_on_copies_that_agree() {
    let objects = objects(Scratch::new("").tappet("bench monitoring --events 2000 --batch 100 --json"));
    assert!(objects.iter().map(|object| &object["workload"]).eq(["window", "logins", "join", "trivia"].iter()));
    assert!(objects.iter().all(|object| object["ratio"].as_f64() > Some(0.0)));
}
