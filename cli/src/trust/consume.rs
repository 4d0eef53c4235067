//! `tappet trust consume`.

use std::collections::BTreeSet;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, ValueHint};
use tappet::internal::Until;
use tappet::internal::group::evidence::{self, CUT, describe_gap, is_loss, keep_proof};
use tappet::internal::group::file::Role;
use tappet::internal::group::protocol::{Accepted, ConsumerNotice};
use tappet::internal::group::rule::{Line, read_lines};
use tappet::internal::group::{Consumer, wall_time};

use super::input::Warnings;
use super::unheard::Unheard;
use super::{MemberFlags, MetricsFlag, faults};
use crate::failure::{FAILED, Failure, Outcome, REJECTED};
use crate::{console, values};

#[derive(Args)]
pub struct Arguments {
    /// The rules to watch: its own by name, and others' as OWNER/NAME
    #[arg(required = true, value_name = "RULE")]
    rules: Vec<String>,

    #[command(flatten)]
    member: MemberFlags,

    /// Write each result's certificate into this folder
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    certificates: Option<PathBuf>,

    /// The folder for its progress and for proofs [default: NAME, in a folder beside the group file that ends in `.state`]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    state: Option<PathBuf>,

    /// Exit once the contexts that end by this time, or this long from now, are settled [default: when all producers have ended]
    #[arg(long, value_name = "TIME|+DURATION", value_parser = values::until)]
    until: Option<Until>,

    /// Exit after this many lines
    #[arg(long, value_name = "N", value_parser = values::count)]
    limit: Option<NonZeroU64>,

    #[command(flatten)]
    metrics: MetricsFlag,

    /// Misbehave, as a drill
    #[arg(long, value_name = "FAULT")]
    faulty: Option<faults::Consumer>,
}

/// The events of these results, in the order that a run would write them.
pub fn in_order(results: &[Accepted], rejects: &mut Warnings) -> Result<Vec<Line>, Failure> {
    let mut lines = Vec::new();
    for accepted in results {
        accepted.claim.cut.then(|| rejects.add(CUT));
        lines.extend(
            read_lines(&accepted.result).map_err(Failure::Failed)?.into_iter().map(|line| (line, &accepted.context)),
        );
    }
    lines.sort_by(|(one, context), (other, others)| one.order(context).cmp(&other.order(others)));
    let (events, rejected): (Vec<_>, Vec<_>) =
        lines.into_iter().map(|(line, _)| line).partition(|line| line.output.is_some());
    rejected.iter().for_each(|line| rejects.add(&line.text));
    Ok(events)
}

pub fn print(lines: &[Line]) -> Result<(), Failure> {
    Ok(console::print(&lines.iter().flat_map(|line| [&line.text, "\n"]).collect::<String>())?)
}

pub fn main(arguments: &Arguments) -> Outcome {
    let (file, member, identity) = arguments.member.join(Role::Consumer)?;
    let state = arguments.state.clone().unwrap_or_else(|| file.state_path(&member));
    let mut consumer = Consumer::open(&file, &member, identity.clone(), Some(&state)).map_err(Failure::Failed)?;
    let open = arguments.rules.iter().map(|title| consumer.rule(title)).collect::<Result<BTreeSet<_>, _>>();
    let mut open = open.map_err(Failure::Usage)?;
    open.iter().try_for_each(|rule| consumer.watch(rule.clone())).map_err(Failure::Usage)?;
    arguments.faulty.into_iter().for_each(|named| consumer.misbehave(named.fault));
    arguments.metrics.serve(consumer.board())?;
    if let Some(folder) = &arguments.certificates {
        let made = std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
        made.map_err(|error| Failure::Usage(format!("cannot write into {}: {error}", folder.display())))?;
    }
    let end = match arguments.until {
        Some(Until::Time(time)) => time,
        Some(Until::After(span)) => wall_time().saturating_add(span),
        None => i64::MAX,
    };
    let mut left = arguments.limit.map_or(usize::MAX, |limit| limit.get() as usize);
    let (mut rejects, mut has_losses, mut is_cut_off) = (Warnings::default(), false, false);
    let (mut unheard, mut gaps) = (Unheard::new(&file, identity, open.clone()), Warnings::default());
    while !open.is_empty() {
        let mut results = Vec::new();
        for notice in consumer.poll(Duration::from_secs(1)).map_err(Failure::Failed)? {
            match notice {
                ConsumerNotice::Accepted(accepted) => results.push(accepted),
                ConsumerNotice::Settled { rule, until } => {
                    unheard.hear(&rule);
                    open.retain(|other| *other != rule || until < end);
                }
                ConsumerNotice::Misbehaviour(proof) => {
                    console::warning(&keep_proof(&file, &state.join("proofs"), &proof))
                }
                other => {
                    describe_gap(&file, &other).inspect(|gap| gaps.add(gap));
                    has_losses |= is_loss(&other);
                }
            }
        }
        if let Some(folder) = &arguments.certificates {
            for accepted in results.iter().filter(|accepted| !accepted.result.is_empty()) {
                let bytes = accepted.certificate().to_bytes();
                evidence::save(folder, &accepted.rule.name, "certificate", &bytes).map_err(Failure::Failed)?;
            }
        }
        let lines = in_order(&results, &mut rejects)?;
        print(&lines[..left.min(lines.len())])?;
        if lines.len() >= left {
            break;
        }
        left -= lines.len();
        for rule in unheard.review(end) {
            has_losses |= open.remove(&rule);
        }
        let outage = consumer.outage();
        if !std::mem::replace(&mut is_cut_off, outage.is_some()) {
            outage.inspect(|problems| {
                console::warning(&format!("waiting, as too few replicas can be reached{problems}"))
            });
        }
    }
    // After `--limit`, what was not printed must come again.
    if open.is_empty() {
        consumer.commit().map_err(Failure::Failed)?;
    }
    Ok(ExitCode::from(if has_losses {
        FAILED
    } else if rejects.count > 0 {
        REJECTED
    } else {
        0
    }))
}
