//! `tappet cluster init`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgGroup, Args, ValueHint, value_parser};
use tappet::internal::cluster::file::{self, Layout, NODES_MAX, Remote};

use crate::console::{self, counted};
use crate::failure::{Failure, Outcome};

#[derive(Args)]
#[command(group = ArgGroup::new("nodes").required(true))]
pub struct Arguments {
    /// The cluster file to write. Its key goes beside it, with the extension `.key`
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,

    /// This many nodes on this machine, on free loopback ports
    #[arg(long, value_name = "N", group = "nodes", value_parser = value_parser!(u16).range(1..=NODES_MAX as i64))]
    local: Option<u16>,

    /// A node on each of these machines, launched over ssh. The port is the node's, and 7710 unless given
    #[arg(long, value_name = "[USER@]HOST[:PORT],...", group = "nodes", value_delimiter = ',')]
    hosts: Vec<String>,

    /// An argument for `ssh`, such as `-p2222`; repeatable
    #[arg(long = "ssh-option", value_name = "ARGUMENT", conflicts_with = "local", allow_hyphen_values = true)]
    ssh_options: Vec<String>,

    /// The folder on each host for the binary, the key and the logs [default: a new one in `~/.tappet`]
    #[arg(long, value_name = "DIR", conflicts_with = "local")]
    directory: Option<String>,

    /// Replace the file and its key, if they exist
    #[arg(long)]
    force: bool,
}

pub fn main(arguments: Arguments) -> Outcome {
    let Arguments { file, local, hosts, ssh_options, directory, force } = arguments;
    let layout = match local {
        Some(count) => Layout::Local(count.into()),
        None => Layout::Remote(Remote { hosts, ssh_options, directory }),
    };
    let cluster = file::create(&file, &layout, force).map_err(Failure::Usage)?;
    let (nodes, key) = (counted(cluster.nodes.len() as u64, "node"), cluster.key_path.display());
    console::labelled("ok", console::GREEN, &format!("{} has {nodes}; keep its key, {key}, secret", file.display()));
    Ok(ExitCode::SUCCESS)
}
