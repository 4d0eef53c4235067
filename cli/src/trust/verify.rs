//! `tappet trust verify`.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, ValueHint};
use tappet::internal::group::evidence::{self, CUT, Verified, context_title, deed, stage_text};
use tappet::internal::group::file::GroupFile;
use tappet::internal::group::protocol::Party;
use tappet::internal::group::rule::{Line, read_lines};

use super::{GroupFlag, consume, ok};
use crate::console::{self, listed};
use crate::failure::{FAILED, Failure, Outcome};

#[derive(Args)]
pub struct Arguments {
    /// Certificates, proofs, or folders of them
    #[arg(required = true, value_name = "FILE", value_hint = ValueHint::AnyPath)]
    files: Vec<PathBuf>,

    #[command(flatten)]
    group: GroupFlag,
}

pub fn main(arguments: &Arguments) -> Outcome {
    let (file, mut paths, mut status) = (arguments.group.read()?, Vec::new(), ExitCode::SUCCESS);
    for given in &arguments.files {
        let Ok(entries) = fs::read_dir(given) else {
            paths.push(given.clone());
            continue;
        };
        let mut found = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, Failure>>()?;
        if found.is_empty() {
            return Err(Failure::Failed(format!("{} is empty", given.display())));
        }
        found.sort();
        paths.extend(found);
    }
    for path in paths {
        match check(&file, &path) {
            Ok((finding, lines)) => {
                ok(&format!("{}: {finding}", path.display()));
                consume::print(&lines)?;
            }
            Err(cause) => {
                console::error(&format!("{}: {cause}", path.display()));
                status = ExitCode::from(FAILED);
            }
        }
    }
    Ok(status)
}

/// What the file shows, and the events that it vouches for.
fn check(file: &GroupFile, path: &Path) -> Result<(String, Vec<Line>), String> {
    let (mut bytes, bytes_max) = (Vec::new(), 2 * file.group.frame_bytes_max() as u64);
    File::open(path)
        .and_then(|opened| opened.take(bytes_max).read_to_end(&mut bytes))
        .map_err(|error| error.to_string())?;
    let certificate = match evidence::verify(file, &bytes)? {
        Verified::Misbehaviour(proof) => return Ok((format!("it is proved that {}", deed(file, &proof)), Vec::new())),
        Verified::Result(certificate) => certificate,
    };
    let mut signers: Vec<_> = certificate.signers().into_iter().map(|index| file.name(Party::Replica(index))).collect();
    signers.sort();
    let mut finding = format!(
        "{}, revision {}\naccepted on {}, and signed by {}",
        context_title(file, &certificate.rule, &certificate.context),
        certificate.claim.revision,
        stage_text(certificate.stage),
        listed(signers.iter().map(String::as_str)),
    );
    let (events, rejects): (Vec<_>, Vec<_>) =
        read_lines(&certificate.result)?.into_iter().partition(|line| line.output.is_some());
    let rejects = rejects.iter().map(|line| line.text.as_str()).chain(certificate.claim.cut.then_some(CUT));
    finding.extend(rejects.map(|cause| format!("\nrejected: {cause}")));
    Ok((finding, events))
}
