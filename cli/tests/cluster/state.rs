//! Checkpoints on a cluster.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use libc::SIGSTOP;

use crate::job::{self, Job, assert_same, run};
use crate::nodes::Nodes;
use crate::{Process, comes_true};

#[test]
fn losing_every_node_restarts_from_the_last_checkpoint_without_repeating_a_line() {
    let mut nodes = Nodes::up(2);
    let mut job = Job::start(&nodes, &["--state", "state", "--checkpoint-every", "130"]);
    job.go_on();
    (1..=2).for_each(|node| nodes.signal(node, SIGSTOP));
    (1..=2).for_each(|node| nodes.kill(node));
    job.hear("restarting from the last checkpoint");
    nodes.start(2);
    job.go_on();
    nodes.start(1);
    job.hear("rebuilt: each slice has 2 copies, on 2 nodes");
    nodes.kill(2);
    job.finish(&nodes);
}

#[test]
fn a_job_with_one_copy_and_no_checkpoint_yet_restarts_from_the_beginning() {
    let mut nodes = Nodes::up(3);
    let mut job = Job::start(&nodes, &["--replicas", "1", "--state", "state", "--checkpoint-every", "1h"]);
    for node in [3, 1] {
        nodes.kill(node);
        job.hear("restarting from the beginning");
        job.go_on();
    }
    job.finish(&nodes);
}

#[test]
fn checkpoints_go_on_through_the_loss_of_a_node() {
    let mut nodes = Nodes::up(3);
    let mut job = Job::start(&nodes, &["--state", "state", "--checkpoint-every", "20"]);
    nodes.kill(1);
    job.hear("rebuilt: each slice has 2 copies, on 2 nodes");
    job.finish(&nodes);
}

#[test]
fn a_killed_driver_resumes_on_other_nodes_and_slices_and_on_one_machine() {
    let mut nodes = Nodes::up(3);
    let kept = ["--state", "state", "--checkpoint-every", "250", "--output", "out.jsonl"];
    let written = |nodes: &Nodes| fs::read_to_string(nodes.path("out.jsonl")).unwrap_or_default();
    // Each run takes several checkpoints, writes more after the last, and is killed as it waits for input.
    let run_and_kill = |nodes: &Nodes, records: u64, flags: &[&str]| {
        let mut command = nodes.command();
        command.args(["run", "job.flow"]).args(kept).args(flags).stdin(Stdio::piped()).stderr(Stdio::null());
        let mut driver = Process(command.spawn().unwrap());
        driver.0.stdin.as_mut().unwrap().write_all(job::input(records + 1).as_bytes()).unwrap();
        let mark = format!("\"mark\":{records}}}");
        assert!(comes_true(|| written(nodes).contains(&mark)), "no output with {flags:?}");
    };
    run_and_kill(&nodes, 900, &["--cluster", "cluster.toml", "--slices", "5"]);
    run_and_kill(&nodes, 1800, &["--workers", "2"]);
    nodes.kill(3);
    run_and_kill(&nodes, 2700, &["--cluster", "cluster.toml", "--slices", "3", "--replicas", "1"]);

    let mut command = nodes.command();
    fs::write(nodes.path("input.jsonl"), job::input(3000)).unwrap();
    command.args(["run", "job.flow", "--cluster", "cluster.toml", "--slices", "2"]).args(kept);
    let ended = command.stdin(fs::File::open(nodes.path("input.jsonl")).unwrap()).output().unwrap();
    let (messages, local) = (String::from_utf8_lossy(&ended.stderr), run(&nodes, 3000, &[]));
    assert_eq!(ended.status.code(), local.status, "{messages}");
    assert!(messages.contains("resuming from the checkpoint after 2,"), "{messages}");
    assert_same(&written(&nodes), &local.output);
}
