//! `tappet trust status`.

use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use tappet::internal::connectors::printable;
use tappet::internal::group::file::Role;
use tappet::internal::group::metrics;
use tappet::internal::group::status::{self, ReplicaStatus};

use super::GroupFlag;
use crate::console::{self, counted, grouped};
use crate::failure::{FAILED, Failure, Outcome};
use crate::values;

#[derive(Args)]
#[command(after_help = "The exit status is 1 if any replica is down.")]
pub struct Arguments {
    #[command(flatten)]
    group: GroupFlag,

    /// Print one line of JSON, with every counter
    #[arg(long)]
    json: bool,

    /// Print every counter in Prometheus's text form
    #[arg(long, conflicts_with = "json")]
    prometheus: bool,

    /// The longest wait for a replica
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = values::duration)]
    timeout: Duration,
}

pub fn main(arguments: &Arguments) -> Outcome {
    let status = status::fetch(&arguments.group.group, arguments.timeout).map_err(Failure::Usage)?;
    console::print(&if arguments.json {
        format!("{}\n", serde_json::to_string(&status).expect("a status is plain data"))
    } else if arguments.prometheus {
        let samples = status.replicas.iter().flat_map(|replica| {
            let counters = replica.counters.iter().map(|(counter, value)| (counter.as_str(), *value));
            counters.chain([("up", replica.up.into())]).map(|(counter, value)| (counter, replica.name.as_str(), value))
        });
        metrics::text(Role::Replica, samples)
    } else {
        status.replicas.iter().map(|replica| format!("{}\n", printable(&line(replica)))).collect()
    })?;
    Ok(ExitCode::from(if status.replicas.iter().all(|replica| replica.up) { 0 } else { FAILED }))
}

fn line(replica: &ReplicaStatus) -> String {
    let (votes, synchronisations) =
        (counted(replica.votes, "vote"), counted(replica.synchronisations, "synchronisation"));
    let state = match &replica.problem {
        Some(problem) => format!("down: {problem}"),
        None => format!("up: {votes}, {synchronisations}, {} unconfirmed", grouped(replica.unconfirmed)),
    };
    format!("{} at {} is {state}", replica.name, replica.address)
}
