//! `tappet trust init`, `add` and `key`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgGroup, Args, ValueHint};
use tappet::internal::group::file::{self, Layout, Role};

use super::{GroupFlag, ok};
use crate::console::{self, counted};
use crate::failure::{Failure, Outcome};
use crate::values;

#[derive(Args)]
pub struct Arguments {
    /// The group file to write, or a folder for `group.toml`. The keys go beside it, in a folder that ends in `.keys`
    #[arg(default_value = "group.toml", value_hint = ValueHint::FilePath)]
    file: PathBuf,

    /// How many replicas may be faulty; the group has 3F+1 [default: 1, or as many as `--hosts` allows]
    #[arg(long, value_name = "F")]
    faults: Option<usize>,

    /// Where each replica is; the port is 7720 unless given [default: free loopback ports]
    #[arg(long, value_name = "HOST[:PORT],...", value_delimiter = ',')]
    hosts: Vec<String>,

    /// The producers' names
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', default_value = "producer1")]
    producers: Vec<String>,

    /// The consumers' names
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', default_value = "consumer1")]
    consumers: Vec<String>,

    /// One of the group's settings, such as `grace=10s` or `clock=replay`; may be repeated
    #[arg(long = "setting", value_name = "NAME=VALUE", value_parser = values::assignment)]
    settings: Vec<(String, String)>,

    /// Replace the file and its keys, if they exist
    #[arg(long)]
    force: bool,
}

#[derive(Args)]
#[command(group = ArgGroup::new("member").required(true))]
pub struct Addition {
    #[command(flatten)]
    file: GroupFlag,

    /// The new producer's name
    #[arg(long, value_name = "NAME", group = "member")]
    producer: Option<String>,

    /// The new consumer's name
    #[arg(long, value_name = "NAME", group = "member")]
    consumer: Option<String>,

    /// What `tappet trust key` printed for it [default: a key is drawn, and put with the others]
    #[arg(long, value_name = "HEX")]
    public_key: Option<String>,
}

#[derive(Args)]
pub struct NewKey {
    /// The file for the secret key
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
}

pub fn main(arguments: Arguments) -> Outcome {
    let Arguments { file, faults, hosts, producers, consumers, settings, force } = arguments;
    let path = if file.is_dir() || file.extension().is_none() { file.join("group.toml") } else { file };
    let faults = faults.unwrap_or((hosts.len() / 3).max(1));
    let group = file::create(&path, &Layout { faults, hosts, producers, consumers, settings }, force)
        .map_err(Failure::Usage)?;
    let [replicas, producers, consumers] = [Role::Replica, Role::Producer, Role::Consumer]
        .map(|role| counted(group.with_role(role).count() as u64, role.word()));
    let (file, keys) = (path.display(), path.with_extension("keys"));
    ok(&format!(
        "{file} has {replicas}, {producers} and {consumers}\ngive each member only its own key from {}",
        keys.display()
    ));
    Ok(ExitCode::SUCCESS)
}

pub fn add(arguments: &Addition) -> Outcome {
    let (role, name) = match (&arguments.producer, &arguments.consumer) {
        (Some(name), _) => (Role::Producer, name),
        (_, name) => (Role::Consumer, name.as_ref().expect("one is required")),
    };
    let group =
        file::add(&arguments.file.group, role, name, arguments.public_key.as_deref()).map_err(Failure::Usage)?;
    let key = group.key_path(group.find(role, Some(name)).map_err(Failure::Failed)?);
    let key = if arguments.public_key.is_none() { format!(", with the key {}", key.display()) } else { String::new() };
    ok(&format!(
        "added the {} `{name}`{key}\ngive every member the new file, and restart the replicas one at a time",
        role.word()
    ));
    Ok(ExitCode::SUCCESS)
}

pub fn key(NewKey { file: path }: &NewKey) -> Outcome {
    if path.symlink_metadata().is_ok() {
        return Err(Failure::Usage(format!("{} exists already", path.display())));
    }
    console::print(&format!("{}\n", file::new_key(path).map_err(Failure::Failed)?))?;
    Ok(ExitCode::SUCCESS)
}
