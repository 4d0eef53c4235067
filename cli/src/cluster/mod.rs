//! `tappet cluster`.

mod drain;
mod init;
mod plot;
mod status;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Subcommand, ValueHint};
use tappet::internal::cluster::file::{Cluster, Node};
use tappet::internal::cluster::launch::{self, Outcomes, Stopped};

use crate::failure::{FAILED, Failure, Outcome};
use crate::{console, values};

#[derive(Subcommand)]
pub enum Command {
    /// Write a cluster file and its key
    Init(init::Arguments),
    /// Start the nodes that are down, here or over ssh, and wait until all answer
    Up(Selection),
    /// Show which nodes are up, and the slices that they hold
    Status(status::Arguments),
    /// Stop the nodes, and the jobs' processes on them
    Down(Selection),
    /// Move a node's slices to the other nodes, and keep it free
    Drain(drain::Arguments),
    /// Draw a run's `--timeline` as SVG
    Plot(plot::Arguments),
}

#[derive(Args)]
pub struct Selection {
    /// The cluster file
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,

    /// Only this node; repeatable
    #[arg(long = "node", value_name = "NAME")]
    nodes: Vec<String>,

    /// The longest wait for the nodes
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = values::duration)]
    timeout: Duration,
}

pub fn main(command: Command) -> Outcome {
    match command {
        Command::Init(arguments) => init::main(arguments),
        Command::Up(selection) => selection.apply(launch::up, |running| match running.copied.as_slice() {
            _ if running.was_up => format!("was already up, as pid {}", running.pid),
            [] => format!("started as pid {}", running.pid),
            copied => format!("started as pid {}, after copying {}", running.pid, copied.join(", ")),
        }),
        Command::Status(arguments) => status::main(arguments),
        Command::Down(selection) => selection.apply(launch::down, |stopped| match stopped {
            Stopped::Already => "was already down".into(),
            Stopped::OnRequest => "stopped".into(),
            Stopped::Killed => "could not be asked to stop, and was killed".into(),
        }),
        Command::Drain(arguments) => drain::main(arguments),
        Command::Plot(arguments) => plot::main(arguments),
    }
}

impl Selection {
    /// Runs `command` on the nodes, and says what came of it for each.
    fn apply<T>(
        &self,
        command: impl FnOnce(&Cluster, &[&Node], Duration) -> Result<Outcomes<T>, String>,
        describe: impl Fn(T) -> String,
    ) -> Outcome {
        let cluster = Cluster::read(&self.file).map_err(Failure::Usage)?;
        for name in &self.nodes {
            cluster.node(name).map_err(Failure::Usage)?;
        }
        let is_selected = |node: &&Node| self.nodes.is_empty() || self.nodes.contains(&node.name);
        let nodes: Vec<_> = cluster.nodes.iter().filter(is_selected).collect();
        let mut status = ExitCode::SUCCESS;
        for (node, outcome) in nodes.iter().zip(command(&cluster, &nodes, self.timeout).map_err(Failure::Failed)?) {
            match outcome {
                Ok(done) => console::labelled("ok", console::GREEN, &format!("{} {}", titled(node), describe(done))),
                Err(problem) => {
                    console::error(&format!("{}: {problem}", titled(node)));
                    status = ExitCode::from(FAILED);
                }
            }
        }
        Ok(status)
    }
}

fn titled(node: &Node) -> String {
    format!("node `{}` at {}", node.name, node.address)
}
