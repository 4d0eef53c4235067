//! Byzantine mode with real processes.

mod demo;
mod fixture;
mod operating;
#[path = "../support/mod.rs"]
mod support;

use serde_json::Value as Json;
use support::{Process, Scratch, until};

const PROGRAM: &str = include_str!("../../../examples/redundant-sensors.flow");
const SAMPLE: &str = include_str!("../../../examples/redundant-sensors.csv");

fn json_lines(text: &str) -> Vec<Json> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A group file whose replicas are running.
struct Group {
    replicas: Vec<Process>,
    scratch: Scratch,
}

impl Group {
    fn start(scratch: Scratch, init_flags: &str) -> Group {
        support::init_with_own_ports(|| {
            scratch.tappet(&format!("trust init --force {init_flags}")).exits(0);
            scratch.read("group.toml")
        });
        let mut group = Group { replicas: Vec::new(), scratch };
        group.replicas = (0..4).map(|index| group.start_replica(index, "")).collect();
        group
    }

    fn start_replica(&self, index: usize, flags: &str) -> Process {
        let mut replica = self.scratch.start(&format!("trust replica --name replica{} {flags}", index + 1));
        replica.until(|replica| replica.err().contains("is listening"));
        replica
    }

    /// Each replica's.
    fn counter(&self, name: &str) -> Vec<u64> {
        let status = &json_lines(&self.scratch.tappet("trust status --json --timeout 2m").out)[0];
        status["replicas"].as_array().unwrap().iter().map(|it| it["counters"][name].as_u64().unwrap_or(0)).collect()
    }

    fn until_all(&self, name: &str, condition: impl Fn(u64) -> bool) {
        until(|| self.counter(name).into_iter().all(&condition));
    }
}
