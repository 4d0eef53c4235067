//! `tappet node`, and the job processes that it starts.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueHint};
use tappet::internal::cluster::daemon::Daemon;
use tappet::internal::cluster::file::Cluster;
use tappet::internal::cluster::job;
use tappet::internal::cluster::launch::local;
use tappet::internal::cluster::link::Endpoint;

use crate::failure::{Failure, Outcome};
use crate::{console, signals};

#[derive(Args)]
pub struct Arguments {
    /// The cluster file
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,

    /// Which of the file's nodes to be
    #[arg(long, value_name = "NAME")]
    name: String,

    /// Read the key from here, whatever the cluster file says
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    key_file: Option<PathBuf>,

    /// Start the node in the background. `tappet cluster up` runs this over ssh
    #[arg(long, hide = true, group = "role")]
    background: bool,

    /// Kill the node that runs in the background. `tappet cluster down` runs this over ssh
    #[arg(long, hide = true, group = "role")]
    kill: bool,

    /// Be the node that runs in the background, and print a line once it listens
    #[arg(long, hide = true, group = "role")]
    launched: bool,

    /// Print a line once it listens, and exit when standard input closes. `tappet studio` starts its nodes so
    #[arg(long, hide = true, group = "role")]
    tied: bool,
}

pub fn main(arguments: Arguments) -> Outcome {
    let cluster = Cluster::read_with_key(&arguments.file, arguments.key_file.as_deref()).map_err(Failure::Usage)?;
    let node = cluster.node(&arguments.name).map_err(Failure::Usage)?;
    if arguments.background {
        local::start(&cluster, node).map_err(Failure::Failed)?;
    } else if arguments.kill {
        local::kill(&cluster, node).map_err(Failure::Failed)?;
    } else {
        exit_on_signal();
        let claim = arguments.launched.then(|| local::claim(&cluster, node)).transpose().map_err(Failure::Failed)?;
        let mut daemon = Daemon::bind(&cluster, node).map_err(Failure::Failed)?;
        if arguments.tied {
            signals::exit_when_stdin_ends();
        }
        if arguments.launched || arguments.tied {
            let _ = console::print("listening\n");
        }
        daemon.serve()?;
        // Before the port closes, so that whoever sees it closed can start the node again.
        drop(claim);
    }
    Ok(ExitCode::SUCCESS)
}

/// A node has nothing to save, but as a container's first process it would ignore a signal that it does not handle.
fn exit_on_signal() {
    extern "C" fn exit(_: libc::c_int) {
        // SAFETY: `_exit` may be called in a signal handler.
        unsafe { libc::_exit(0) }
    }
    for signal in [libc::SIGINT, libc::SIGTERM] {
        // SAFETY: the handler has the signature that `signal` expects.
        unsafe { libc::signal(signal, exit as extern "C" fn(libc::c_int) as libc::sighandler_t) };
    }
}

pub fn job_main() -> Outcome {
    // It was started as `/proc/self/exe`, which `top` would show as `exe`.
    #[cfg(target_os = "linux")]
    let _ = std::fs::write("/proc/self/comm", "tappet-job");
    let endpoint = Endpoint::of_job_process()
        .map_err(|error| Failure::Usage(format!("only a node can start a job process: {error}")))?;
    job::serve(endpoint).map_err(Failure::Failed)?;
    Ok(ExitCode::SUCCESS)
}
