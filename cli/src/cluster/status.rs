//! `tappet cluster status`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, ValueHint};
use serde::Serialize;
use tappet::internal::cluster::file::{Cluster, Node};
use tappet::internal::cluster::launch::{self, Condition, local};
use tappet::internal::cluster::status::{Job, Slice};
use tappet::internal::connectors::printable;

use crate::failure::{Failure, Outcome};
use crate::{console, values};

#[derive(Args)]
pub struct Arguments {
    /// The cluster file
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,

    /// Print one JSON object, with every slice
    #[arg(long)]
    json: bool,

    /// How long a node has to answer
    #[arg(long, value_name = "DURATION", default_value = "3s", value_parser = values::duration)]
    timeout: Duration,
}

#[derive(Serialize)]
struct Overview<'a> {
    nodes: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    pid: Option<u32>,
    up: bool,
    slices: Vec<Held<'a>>,
    address: &'a str,
    draining: bool,
    jobs: Vec<Process<'a>>,
    problem: Option<&'a str>,
}

#[derive(Serialize)]
struct Held<'a> {
    job: &'a str,
    #[serde(flatten)]
    slice: &'a Slice,
}

#[derive(Serialize)]
struct Process<'a> {
    name: &'a str,
    pid: u32,
}

impl<'a> Row<'a> {
    fn new(cluster: &Cluster, node: &'a Node, condition: &'a Condition) -> Row<'a> {
        let (pid, draining, jobs): (_, _, &[Job]) = match condition {
            Condition::Up(status) => (Some(status.pid), status.draining, &status.jobs),
            _ => (local::pid(cluster, node), false, &[]),
        };
        Row {
            name: &node.name,
            pid,
            up: condition.problem().is_none(),
            slices: jobs.iter().flat_map(|job| job.slices.iter().map(|slice| Held { job: &job.name, slice })).collect(),
            address: &node.address,
            draining,
            jobs: jobs.iter().map(|job| Process { name: &job.name, pid: job.pid }).collect(),
            problem: condition.problem(),
        }
    }

    fn cells(&self) -> [String; 6] {
        let state = match (self.up, self.draining, self.slices.is_empty()) {
            (false, ..) => "down",
            (true, false, _) => "up",
            (true, true, false) => "draining",
            (true, true, true) => "drained",
        };
        let pid = self.pid.map_or("-".into(), |pid| pid.to_string());
        let (jobs, slices) = match self.problem {
            Some(problem) => ("-".into(), format!("({})", printable(problem))),
            None => (self.jobs.len().to_string(), self.tally()),
        };
        [self.name.into(), self.address.into(), state.into(), pid, jobs, slices]
    }

    /// `4 primary, 3 secondary, 1 passive secondary`.
    fn tally(&self) -> String {
        let mut kinds: Vec<_> = self.slices.iter().map(|held| (&held.slice.role, &held.slice.mode)).collect();
        kinds.sort();
        let counts = kinds.chunk_by(PartialEq::eq).map(|same| match same[0] {
            (role, mode) if mode == "active" => format!("{} {role}", same.len()),
            (role, mode) => format!("{} {mode} {role}", same.len()),
        });
        if kinds.is_empty() { "none".into() } else { counts.collect::<Vec<_>>().join(", ") }
    }
}

pub fn main(arguments: Arguments) -> Outcome {
    let cluster = Cluster::read(&arguments.file).map_err(Failure::Usage)?;
    let nodes: Vec<_> = cluster.nodes.iter().collect();
    let conditions = launch::status(&cluster, &nodes, arguments.timeout).map_err(Failure::Failed)?;
    let rows = nodes.iter().zip(&conditions).map(|(node, condition)| Row::new(&cluster, node, condition));
    console::print(&if arguments.json {
        serde_json::to_string(&Overview { nodes: rows.collect() }).expect("plain data") + "\n"
    } else {
        let heading = ["NODE", "ADDRESS", "STATE", "PID", "JOBS", "SLICES"].map(String::from);
        console::aligned(&[heading].into_iter().chain(rows.map(|row| row.cells())).collect::<Vec<_>>())
    })?;
    Ok(ExitCode::SUCCESS)
}
