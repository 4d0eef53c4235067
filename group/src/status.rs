//! Asking the replicas for their counters. Each speaks for itself, so a faulty one can say anything.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;
use std::{io, process};

use serde::{Deserialize, Serialize};

use crate::file::{GroupFile, Member, Role};
use crate::net::ask::ask_all;
use crate::net::handshake::{self, Question};

#[derive(Clone, Debug, Serialize)]
pub struct Status {
    pub group: String,
    pub faults: usize,
    pub replicas: Vec<ReplicaStatus>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ReplicaStatus {
    pub name: String,
    pub address: String,
    pub up: bool,
    pub problem: Option<String>,
    pub pid: Option<u32>,
    pub votes: u64,
    pub synchronisations: u64,
    pub unconfirmed: u64,
    /// All of them, since it was last started.
    pub counters: BTreeMap<String, u64>,
}

#[derive(Serialize, Deserialize)]
struct Answer {
    pid: u32,
    counters: BTreeMap<String, u64>,
}

pub(crate) fn answer(counters: &[(&str, u64)]) -> Vec<u8> {
    let counters = counters.iter().map(|&(name, count)| (name.to_owned(), count)).collect();
    handshake::encode(&Answer { pid: process::id(), counters })
}

/// Asks all the replicas at once, with any producer's or consumer's key that lies beside the group file.
pub fn fetch(group_file: &Path, timeout: Duration) -> Result<Status, String> {
    let file = GroupFile::read(group_file)?;
    let mut callers = file.with_role(Role::Consumer).chain(file.with_role(Role::Producer));
    let identity = callers.find_map(|member| file.identity(member, None).ok());
    let answers = ask_all::<Answer>(&file, identity.as_ref(), &Question::Status, timeout);
    let of = |(replica, answer): (&Member, io::Result<Answer>)| {
        let mut counters = answer.as_ref().map(|answer| answer.counters.clone()).unwrap_or_default();
        counters.retain(|name, _| name.bytes().all(|letter| letter.is_ascii_lowercase() || letter == b'_'));
        let count = |name: &str| counters.get(name).copied().unwrap_or(0);
        ReplicaStatus {
            name: replica.name.clone(),
            address: replica.address.clone(),
            up: answer.is_ok(),
            pid: answer.as_ref().ok().map(|answer| answer.pid),
            problem: answer.err().map(|error| match error.kind() {
                io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => "it does not answer".to_owned(),
                _ => error.to_string(),
            }),
            votes: count("votes"),
            synchronisations: count("synchronisations"),
            unconfirmed: count("unconfirmed"),
            counters,
        }
    };
    let replicas = file.with_role(Role::Replica).zip(answers).map(of).collect();
    Ok(Status { group: file.group.id().to_string(), faults: file.group.faults(), replicas })
}
