//! Nodes that die, freeze, leave, join and lose touch while a job runs.

use std::io::Write;
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use libc::{SIGCONT, SIGSTOP};

use crate::comes_true;
use crate::job::Job;
use crate::nodes::Nodes;
use crate::relay::{Fault, Relay};

const ON_TWO: &str = "rebuilt: each slice has 2 copies, on 2 nodes";
const ON_THREE: &str = "rebuilt: each slice has 2 copies, on 3 nodes";

#[test]
fn any_node_can_be_killed() {
    let mut nodes = Nodes::up(3);
    for node in 1..=3 {
        let mut job = Job::start(&nodes, &["--replication", "active"]);
        nodes.kill(node);
        job.hear(&format!("node `node{node}` is lost"));
        job.finish(&nodes);
        nodes.start(node);
    }
}

#[test]
fn a_second_node_can_be_killed_after_the_rebuild() {
    let mut nodes = Nodes::up(3);
    let mut job = Job::start(&nodes, &["--slices", "4", "--workers", "2"]);
    nodes.kill(1);
    job.hear(ON_TWO);
    nodes.kill(3);
    job.hear("rebuilt: each slice has 1 copy, on 1 node");
    job.finish(&nodes);
}

#[test]
fn three_copies_outlive_two_nodes_at_once() {
    let mut nodes = Nodes::up(3);
    let job = Job::start(&nodes, &["--replicas", "3"]);
    nodes.kill(2);
    nodes.kill(3);
    job.finish(&nodes);
}

#[test]
fn the_others_go_on_past_a_node_that_is_frozen_for_a_moment() {
    let nodes = Nodes::up(3);
    let job = Job::start(&nodes, &["--replication", "active"]);
    nodes.signal(2, SIGSTOP);
    job.go_on();
    nodes.signal(2, SIGCONT);
    job.finish(&nodes);
}

#[test]
fn a_node_that_was_frozen_for_ten_seconds_takes_its_share_again() {
    let mut nodes = Nodes::up(3);
    let mut job = Job::start(&nodes, &[]);
    nodes.signal(1, SIGSTOP);
    let freeze = thread::spawn(|| thread::sleep(Duration::from_secs(10)));
    job.hear("node `node1` does not answer");
    job.hear(ON_TWO);
    freeze.join().unwrap();
    nodes.signal(1, SIGCONT);
    job.hear(ON_THREE);
    nodes.kill(2);
    job.finish(&nodes);
}

#[test]
fn passive_secondaries_take_over_from_a_snapshot_and_their_buffers() {
    let mut nodes = Nodes::up(3);
    // The buffer fills many times before the kill.
    let mut job = Job::start(&nodes, &["--replication", "passive", "--passive-buffer", "32K"]);
    job.go_on();
    job.go_on();
    let holds_passive = |node: &serde_json::Value| node["slices"].to_string().contains("passive");
    assert!(comes_true(|| nodes.status().iter().all(holds_passive)), "{}", job.messages());
    nodes.kill(2);
    job.hear(ON_TWO);
    job.finish(&nodes);
}

#[test]
fn load_turns_secondaries_passive_and_they_take_over_from_a_frozen_node() {
    let nodes = Nodes::up(3);
    let mut job = Job::start(&nodes, &["--passive-above", "0.001%"]);
    job.hear("its secondaries are passive");
    job.go_on();
    nodes.signal(3, SIGSTOP);
    job.finish(&nodes);
}

#[test]
fn every_node_can_be_restarted_in_turn() {
    let mut nodes = Nodes::up(3);
    let mut job = Job::start(&nodes, &[]);
    for node in 1..=3 {
        nodes.kill(node);
        job.hear(&format!("node `node{node}` is lost"));
        job.go_on();
        nodes.start(node);
        job.hear(&format!("node `node{node}` has joined"));
        job.hear(ON_THREE);
    }
    job.finish(&nodes);
}

#[test]
fn a_job_with_one_copy_moves_to_a_new_node_and_off_a_drained_one() {
    let mut nodes = Nodes::init(3);
    let whole = std::fs::read_to_string(nodes.path("cluster.toml")).unwrap();
    (1..=3).for_each(|node| nodes.start(node));
    nodes.edit_file(|text| text[..text.rfind("[[node]]").unwrap()].to_owned());
    let mut job = Job::start(&nodes, &["--replicas", "1", "--slices", "3"]);
    nodes.edit_file(|_| whole);
    job.hear("node `node3` has joined");
    job.hear("rebuilt: each slice has 1 copy, on 3 nodes");

    nodes.manage("drain", &["--node", "node1"]);
    job.hear("node `node1` is drained");
    nodes.manage("drain", &["--node", "node1", "--undo"]);
    job.hear("node `node1` has joined");
    job.hear("rebuilt: each slice has 1 copy, on 3 nodes");

    nodes.manage("drain", &["--node", "node2"]);
    nodes.kill(2);
    job.finish(&nodes);
}

/// The others call node 3, so all its links pass through its relay. The driver's two come first.
fn part_a_node(fault: Fault, heard: &str) {
    let mut nodes = Nodes::init(3);
    let relay = Relay::before(&nodes, 3);
    (1..=3).for_each(|node| nodes.start(node));
    let mut job = Job::start(&nodes, &[]);
    relay.set(fault);
    job.hear(heard);
    job.hear(ON_TWO);
    job.go_on();
    relay.set(Fault::None);
    job.hear(ON_THREE);
    nodes.kill(1);
    job.finish(&nodes);
}

#[test]
fn a_silent_partition_heals() {
    part_a_node(Fault::Stall { spared: 0 }, "node `node3` does not answer");
}

#[test]
fn a_partition_that_resets_links_heals() {
    part_a_node(Fault::Reset, "node `node3` is lost");
}

#[test]
fn a_partition_between_nodes_that_all_reach_the_driver_heals() {
    part_a_node(Fault::Stall { spared: 2 }, "cannot reach the other nodes");
}

#[test]
fn losing_every_copy_is_an_error_after_output_that_is_right() {
    let mut nodes = Nodes::up(3);
    let job = Job::start(&nodes, &[]);
    // Frozen first, so that nothing is rebuilt between the kills.
    (1..=2).for_each(|node| nodes.signal(node, SIGSTOP));
    (1..=2).for_each(|node| nodes.kill(node));
    let (ended, local) = job.wait(&nodes);
    ended.assert_failed(1, "error: every copy of slice");
    ended.assert_failed(1, "with `--state DIR`");
    assert!(local.output.starts_with(&ended.output) && local.rejects.starts_with(&ended.rejects));
}

#[test]
fn garbage_on_the_ports_of_nodes_harms_no_job() {
    let nodes = Nodes::up(2);
    let job = Job::start(&nodes, &[]);
    let noise =
        |length: u64| (1..=length).map(|at| ((at * length).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8).collect();
    let garbage: [Vec<u8>; 5] =
        [Vec::new(), b"GET / HTTP/1.1\r\n\r\n".to_vec(), vec![0xff; 64], noise(7), noise(100_000)];
    let mut open = Vec::new();
    for (node, bytes) in (1..=2).flat_map(|node| garbage.iter().map(move |bytes| (node, bytes))) {
        open.push(TcpStream::connect(nodes.listens_at(node)).unwrap());
        // The node may hang up before it has read them all.
        let _ = open.last().unwrap().write_all(bytes);
    }
    job.go_on();
    assert!(nodes.status().iter().all(|node| node["up"] == true));
    assert!(!job.finish(&nodes).messages.contains("is lost"));
}

#[test]
fn links_carry_no_plain_text_once_they_are_encrypted() {
    for encrypt in [false, true] {
        let mut nodes = Nodes::init(3);
        let setting = |line: &&str| line.starts_with("encrypt");
        nodes.edit_file(|text| {
            let others: Vec<_> = text.lines().filter(|line| !setting(line)).collect();
            format!("encrypt = {encrypt}\n{}\n", others.join("\n"))
        });
        let relay = Relay::before(&nodes, 3);
        (1..=3).for_each(|node| nodes.start(node));
        let mut job = Job::start(&nodes, &[]);
        nodes.kill(1);
        job.hear(ON_TWO);
        job.finish(&nodes);
        let passed = relay.bytes.lock().unwrap();
        assert_eq!(String::from_utf8_lossy(&passed).contains("a sensor with a long name"), !encrypt);
    }
}
