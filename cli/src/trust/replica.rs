//! `tappet trust replica`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueHint};
use tappet::internal::group::Replica;
use tappet::internal::group::file::Role;

use super::{MemberFlags, MetricsFlag, faults};
use crate::failure::{Failure, Outcome};
use crate::logs::LogFlags;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    member: MemberFlags,

    /// The folder for its journal and for proofs [default: NAME, in a folder beside the group file that ends in `.state`]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    state: Option<PathBuf>,

    #[command(flatten)]
    metrics: MetricsFlag,

    /// Misbehave, as a drill
    #[arg(long, value_name = "FAULT")]
    faulty: Option<faults::Replica>,

    #[command(flatten)]
    log: LogFlags,
}

/// Any signal may end it: all that it has said is already in its journal.
pub fn main(arguments: &Arguments) -> Outcome {
    let (file, member, identity) = arguments.member.join(Role::Replica)?;
    arguments.log.start();
    let state = arguments.state.clone().unwrap_or_else(|| file.state_path(&member));
    let mut replica = Replica::open(&file, &member, identity, &state).map_err(Failure::Failed)?;
    arguments.faulty.into_iter().for_each(|named| replica.misbehave(named.fault));
    arguments.metrics.serve(replica.board())?;
    tracing::info!("`{}` is listening on {}", member.name, member.listen);
    replica.run().map_err(Failure::Failed)?;
    Ok(ExitCode::SUCCESS)
}
