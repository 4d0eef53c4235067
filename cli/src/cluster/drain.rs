//! `tappet cluster drain`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, ValueHint};
use tappet::internal::cluster::file::Cluster;
use tappet::internal::cluster::launch;

use super::titled;
use crate::console::{self, counted};
use crate::failure::{Failure, Outcome};
use crate::values;

#[derive(Args)]
pub struct Arguments {
    /// The cluster file
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,

    /// The node to drain
    #[arg(long, value_name = "NAME")]
    node: String,

    /// Let the node take slices again, as restarting it also does
    #[arg(long)]
    undo: bool,

    /// The longest wait for the slices to move
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = values::duration)]
    timeout: Duration,
}

const ANSWER_TIME_MAX: Duration = Duration::from_secs(10);

pub fn main(arguments: Arguments) -> Outcome {
    let cluster = Cluster::read(&arguments.file).map_err(Failure::Usage)?;
    let node = cluster.node(&arguments.node).map_err(Failure::Usage)?;
    let failed = |problem| Failure::Failed(format!("{}: {problem}", titled(node)));
    launch::set_draining(&cluster, node, !arguments.undo, ANSWER_TIME_MAX).map_err(failed)?;
    if !arguments.undo {
        let status = launch::wait_until_empty(&cluster, node, arguments.timeout).map_err(failed)?;
        let left = status.slices().count();
        if !status.draining {
            return Err(failed("it was restarted, or the drain was undone".into()));
        } else if left > 0 {
            let left = counted(left as u64, "slice");
            return Err(failed(format!("it still holds {left}, and goes on draining. Can other nodes take them?")));
        }
    }
    let done = if arguments.undo { "may take slices again" } else { "is drained" };
    console::labelled("ok", console::GREEN, &format!("{} {done}", titled(node)));
    Ok(ExitCode::SUCCESS)
}
