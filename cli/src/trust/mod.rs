//! `tappet trust`.

pub mod bench;
mod consume;
mod demo;
mod faults;
mod init;
mod input;
mod local;
mod produce;
mod replica;
mod rules;
mod status;
mod unheard;
mod verify;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueHint};
use tappet::internal::group::file::{GroupFile, Member, Role};
use tappet::internal::group::metrics::Board;
use tappet::internal::group::protocol::Identity;
use tappet::internal::group::rule::{Plan, Source};

use crate::failure::{Failure, Outcome};
use crate::program::CompileFlags;
use crate::{console, signals};

#[derive(Subcommand)]
pub enum Command {
    /// Run a local group with faulty members on a file, and print what its consumer accepts
    Demo(demo::Arguments),
    /// Write a group file, and a key for each member
    Init(init::Arguments),
    /// Add a producer or a consumer to a group file
    Add(init::Addition),
    /// Write a secret key, and print its public half
    Key(init::NewKey),
    /// Say which contexts a program has, or how to bound it
    Check(rules::Check),
    /// Be one replica, in the foreground
    Replica(replica::Arguments),
    /// Register a rule, or replace it
    Deploy(rules::Deploy),
    /// Replace or extend a rule's outside state
    State(rules::State),
    /// End a rule
    Remove(rules::Remove),
    /// Send events to the replicas
    Produce(produce::Arguments),
    /// Have the replicas drop those of a producer's events that a program's leading filters drop
    Filter(produce::Filter),
    /// Print the results that enough replicas vouch for
    Consume(consume::Arguments),
    /// Check certificates and proofs of misbehaviour, offline
    Verify(verify::Arguments),
    /// Show which replicas are up, with their votes and synchronisations
    Status(status::Arguments),
}

pub fn main(command: Command) -> Outcome {
    match command {
        Command::Demo(arguments) => demo::main(&arguments),
        Command::Init(arguments) => init::main(arguments),
        Command::Add(arguments) => init::add(&arguments),
        Command::Key(arguments) => init::key(&arguments),
        Command::Check(arguments) => rules::check(&arguments),
        Command::Replica(arguments) => replica::main(&arguments),
        Command::Deploy(arguments) => rules::deploy(&arguments),
        Command::State(arguments) => rules::state(&arguments),
        Command::Remove(arguments) => rules::remove(&arguments),
        Command::Produce(arguments) => produce::main(&arguments),
        Command::Filter(arguments) => produce::filter(&arguments),
        Command::Consume(arguments) => consume::main(&arguments),
        Command::Verify(arguments) => verify::main(&arguments),
        Command::Status(arguments) => status::main(&arguments),
    }
}

#[derive(Args)]
struct GroupFlag {
    /// The group file
    #[arg(long, value_name = "FILE", default_value = "group.toml", value_hint = ValueHint::FilePath)]
    group: PathBuf,
}

impl GroupFlag {
    fn read(&self) -> Result<GroupFile, Failure> {
        GroupFile::read(&self.group).map_err(Failure::Usage)
    }
}

/// Who the process is.
#[derive(Args)]
struct MemberFlags {
    #[command(flatten)]
    group: GroupFlag,

    /// The member to be [default: the only one of its kind]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,

    /// Its secret key [default: NAME.key, in the folder of keys beside the group file]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    key_file: Option<PathBuf>,

    /// Exit when standard input ends, which it does however the parent process ends
    #[arg(long, hide = true)]
    tied: bool,
}

impl MemberFlags {
    fn join(&self, role: Role) -> Result<(GroupFile, Member, Identity), Failure> {
        if self.tied {
            signals::exit_when_stdin_ends();
        }
        let file = self.group.read()?;
        let member = file.find(role, self.name.as_deref()).map_err(Failure::Usage)?.clone();
        let identity = file.identity(&member, self.key_file.as_deref()).map_err(Failure::Usage)?;
        Ok((file, member, identity))
    }
}

#[derive(Args)]
struct MetricsFlag {
    /// Serve `/metrics` for Prometheus at this loopback address
    #[arg(long, value_name = "IP:PORT")]
    metrics: Option<SocketAddr>,
}

impl MetricsFlag {
    fn serve(&self, board: Board) -> Result<(), Failure> {
        if let Some(address) = self.metrics {
            let bound = board.serve(address).map_err(Failure::Usage)?;
            console::say(&format!("metrics are at http://{bound}/metrics"));
        }
        Ok(())
    }
}

/// A program that Byzantine mode accepts.
fn compile_rule(flags: &CompileFlags, path: &Path) -> Result<(Source, Plan), Failure> {
    let recipe = flags.compile_with_recipe(path)?.1;
    if recipe.step_budget.is_some() {
        return Err(Failure::Usage("`--step-budget` has no effect here: replicas set their own limits".to_owned()));
    }
    let source = Source::new(recipe);
    let plan = Plan::new(&source).map_err(|cause| Failure::Usage(format!("{}: {cause}", path.display())))?;
    Ok((source, plan))
}

fn ok(message: &str) {
    console::labelled("ok", console::GREEN, message);
}
