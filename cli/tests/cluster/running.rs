//! What a run does on one machine, it does on a cluster.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::process::Stdio;

use serde_json::Value;

use crate::job::{self, Job, run};
use crate::nodes::Nodes;
use crate::{Process, comes_true};

const CLUSTER: &[&str] = &["--cluster", "cluster.toml"];

/// The messages, without the time that the run took and without news of nodes.
fn summary(messages: &str) -> Vec<&str> {
    let lines = messages.lines().filter(|line| !line.contains("node"));
    lines.map(|line| if line.starts_with("read ") { line.rsplit_once(" in ").unwrap().0 } else { line }).collect()
}

#[test]
fn output_rejects_and_summary_are_those_of_one_machine() {
    let nodes = Nodes::up(3);
    let cases: [(&[&str], &[&str]); 5] = [
        (&[], &[]),
        (&["--until", "+1m", "--set", "every=7"], &["--replicas", "1", "--slices", "7", "--batch", "50"]),
        (&["--strict"], &["--slices", "alerts=5", "--workers", "2"]),
        (&["--output-format", "csv", "--output", "totals=-"], &["--rate", "5000", "--replication", "passive"]),
        (&["--step-budget", "1"], &["--replicas", "3", "--slices", "1"]),
    ];
    for (meaning, speed) in cases {
        let (local, spread) = (run(&nodes, 1500, meaning), run(&nodes, 1500, &[CLUSTER, meaning, speed].concat()));
        spread.assert_as(&local);
        assert_eq!(summary(&spread.messages), summary(&local.messages));
    }
    let all = run(&nodes, 1500, &[]);
    assert!(all.messages.contains("still pending") && all.rejects.contains("division by zero"), "{}", all.messages);
}

#[test]
fn a_program_may_have_no_state_no_input_or_files_that_the_nodes_lack() {
    let nodes = Nodes::up(1);
    let empty = run(&nodes, 0, CLUSTER);
    assert_eq!((empty.status, empty.output.as_str()), (Some(0), ""), "{}", empty.messages);

    fs::create_dir(nodes.path("parts")).unwrap();
    fs::write(nodes.path("parts/types.flow"), "event Reading { time: time, value: int }").unwrap();
    let program =
        "use \"parts/types.flow\"\ninput readings: Reading\noutput all = readings | map({ part: 9 // .value })";
    fs::write(nodes.path("job.flow"), program).unwrap();
    run(&nodes, 600, CLUSTER).assert_as(&run(&nodes, 600, &[]));
}

#[test]
fn the_state_limit_on_a_node_fails_the_run_with_its_message() {
    let nodes = Nodes::up(2);
    let ended = run(&nodes, 1500, &[CLUSTER, &["--max-state", "4K", "--batch", "20"]].concat());
    ended.assert_failed(1, "the state has passed its limit of 4096 bytes, in `");
    ended.assert_failed(1, "(on node `node");
    assert!(run(&nodes, 1500, &[]).output.starts_with(&ended.output));
}

#[test]
fn too_few_nodes_are_named_before_any_output_is_touched() {
    let mut nodes = Nodes::init(3);
    fs::write(nodes.path("out.jsonl"), "precious").unwrap();
    let flags = |more: &[&'static str]| [CLUSTER, &["--output", "out.jsonl"], more].concat();
    run(&nodes, 10, &flags(&["--replicas", "4"]))
        .assert_failed(2, "4 replicas need as many nodes, and cluster.toml has 3");
    run(&nodes, 10, &flags(&["--interpret"])).assert_failed(2, "cannot be used with");
    run(&nodes, 10, &flags(&["--timeline", "job.flow"])).assert_failed(2, "will not write to job.flow");
    run(&nodes, 10, &["--replicas", "2"]).assert_failed(2, "--cluster");
    run(&nodes, 10, &["--cluster", "absent.toml"]).assert_failed(2, "cannot read absent.toml");
    let ended = run(&nodes, 10, &flags(&[]));
    ended.assert_failed(1, "no node can run the job: node `node1` at 127.0.0.1:");
    ended.assert_failed(1, "`tappet cluster up cluster.toml` starts them");

    nodes.start(1);
    assert!(nodes.command().args(["cluster", "init", "other.toml", "--local", "1"]).output().unwrap().status.success());
    nodes.start_with(2, &["--key-file", "other.key"]);
    let ended = run(&nodes, 10, &flags(&["--replicas", "2"]));
    ended.assert_failed(1, "2 replicas need as many nodes, and only 1 can run: node `node2`");
    ended.assert_failed(1, "key");
    assert_eq!(fs::read_to_string(nodes.path("out.jsonl")).unwrap(), "precious");

    let ended = run(&nodes, 600, CLUSTER);
    ended.assert_as(&run(&nodes, 600, &[]));
    assert!(ended.messages.contains("going on without node `node3`") && ended.messages.contains("only one copy"));
}

#[test]
fn status_and_the_timeline_show_the_copies_and_the_end_frees_the_nodes() {
    let nodes = Nodes::up(3);
    let job = Job::start(&nodes, &["--slices", "3", "--replication", "active", "--timeline", "timeline.jsonl"]);
    let has_two_copies_of_each = || {
        let mut roles = BTreeMap::<_, Vec<_>>::new();
        for copy in nodes.slices() {
            roles.entry(format!("{} {}", copy["stage"], copy["slice"])).or_default().push(copy["role"].to_string());
        }
        // Three keyed stages, and `top`.
        roles.len() == 10 && roles.values().all(|roles| roles.len() == 2 && roles[0] != roles[1])
    };
    assert!(comes_true(has_two_copies_of_each), "{:?}", nodes.slices());
    job.finish(&nodes);
    assert!(comes_true(|| nodes.status().iter().all(|node| node["jobs"] == Value::Array(Vec::new()))));

    let timeline = fs::read_to_string(nodes.path("timeline.jsonl")).unwrap();
    let lines: Vec<Value> = timeline.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let primaries = |line: &Value| -> u64 {
        line["nodes"].as_array().unwrap().iter().map(|node| node["primary"].as_u64().unwrap()).sum()
    };
    assert!(lines.iter().any(|line| line["latency_us"]["p99"].as_u64() > Some(0) && primaries(line) == 10));
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let nodes = Nodes::up(2);
    fs::write(nodes.path("input.jsonl"), job::input(20_000)).unwrap();
    let mut command = nodes.command();
    command.args(["run", "job.flow", "input.jsonl", "--batch", "100"]).args(CLUSTER);
    let mut driver = Process(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    driver.0.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
    assert!(comes_true(|| driver.0.try_wait().unwrap().is_some()));
    assert_eq!(driver.0.wait().unwrap().code(), Some(0));
}

#[test]
fn the_challenge_agrees_with_its_baseline_and_has_a_latency_for_each_stage() {
    let nodes = Nodes::up(3);
    let mut command = nodes.command();
    let output =
        command.args(["bench", "trivia", "--events", "5000", "--rate", "20000", "--json"]).args(CLUSTER).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let figures: Value = serde_json::from_slice(&output.stdout).unwrap();
    let stages = figures["stages"].as_array().unwrap();
    assert!(
        stages.len() > 2 && stages.iter().all(|stage| stage["latency_us"]["p99"].as_f64() > Some(0.0)),
        "{figures}"
    );
    assert!(figures["longest_gap_us"].is_u64() && figures["baselines"][0].is_object(), "{figures}");
}
