//! Results and misbehaviour, each with what proves it.

use std::fmt;
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use tappet_group::evidence::{self, deed, rule_title};
use tappet_group::file::GroupFile;
use tappet_group::protocol::{Certificate, Proof};
use tappet_group::rule::{Line, read_lines};

use super::Error;
use crate::function::system_time;

/// The accepted result of one context. It displays as the JSON Lines that `tappet run` writes.
#[derive(Clone, Debug)]
pub struct Alert {
    rule: String,
    lines: Vec<Line>,
    certificate: Box<Certificate>,
}

/// What a member provably did. It displays as a sentence.
#[derive(Clone, Debug)]
pub struct Misbehaviour {
    culprit: String,
    deed: String,
    proof: Vec<u8>,
}

/// What a piece of evidence shows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Verified {
    /// It is a genuine certificate.
    Alert(Alert),
    /// It is a genuine proof.
    Misbehaviour(Misbehaviour),
}

impl Verified {
    pub(super) fn check(file: &GroupFile, bytes: &[u8]) -> Result<Verified, Error> {
        match evidence::verify(file, bytes).map_err(Error)? {
            evidence::Verified::Result(certificate) => Alert::new(file, *certificate).map(Verified::Alert),
            evidence::Verified::Misbehaviour(proof) => Ok(Verified::Misbehaviour(Misbehaviour::new(file, &proof))),
        }
    }
}

impl Alert {
    pub(super) fn new(file: &GroupFile, certificate: Certificate) -> Result<Alert, Error> {
        let (rule, lines) = (rule_title(file, &certificate.rule), read_lines(&certificate.result).map_err(Error)?);
        Ok(Alert { rule, lines, certificate: Box::new(certificate) })
    }

    /// Its rule, as `OWNER/NAME`.
    pub fn rule(&self) -> &str {
        &self.rule
    }

    /// The start and the end of its context.
    pub fn span(&self) -> std::ops::Range<SystemTime> {
        system_time(self.certificate.context.start)..system_time(self.certificate.context.end)
    }

    /// Its events of the output called `output`, each read from its JSON.
    pub fn events<T: DeserializeOwned>(&self, output: &str) -> Result<Vec<T>, Error> {
        let lines = self.lines.iter().filter(|line| line.output.as_ref().is_some_and(|(_, name)| name == output));
        let read = |line: &Line| {
            serde_json::from_str(&line.text).map_err(|cause| format!("cannot read {}: {cause}", line.text))
        };
        lines.map(read).collect::<Result<_, _>>().map_err(Error)
    }

    /// Why anything was left out: a fault, an event that does not fit, or a limit.
    pub fn rejects(&self) -> impl Iterator<Item = &str> {
        let faults = self.lines.iter().filter(|line| line.output.is_none()).map(|line| line.text.as_str());
        faults.chain(self.certificate.claim.cut.then_some(evidence::CUT))
    }

    /// What [`Group::verify`](super::Group::verify) and `tappet trust verify` check.
    pub fn certificate(&self) -> Vec<u8> {
        self.certificate.to_bytes()
    }
}

impl fmt::Display for Alert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().filter(|line| line.output.is_some()).try_for_each(|line| writeln!(f, "{}", line.text))
    }
}

impl Misbehaviour {
    pub(super) fn new(file: &GroupFile, proof: &Proof) -> Misbehaviour {
        Misbehaviour { culprit: file.name(proof.culprit()), deed: deed(file, proof), proof: proof.to_bytes() }
    }

    /// The member's name.
    pub fn culprit(&self) -> &str {
        &self.culprit
    }

    /// What [`Group::verify`](super::Group::verify) and `tappet trust verify` check.
    pub fn proof(&self) -> &[u8] {
        &self.proof
    }
}

impl fmt::Display for Misbehaviour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.deed)
    }
}
