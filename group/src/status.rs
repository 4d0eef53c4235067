//! Asking the replicas for their counters. Each speaks for itself, so a faulty one can say anything.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{process, thread};

use serde::{Deserialize, Serialize};
use tappet_trust::Identity;

use crate::file::{GroupFile, Member, Role};
use crate::net::handshake::{self, Hello};

const ANSWER_BYTES_MAX: usize = 16 << 10;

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
    let of = |replica: &Member| {
        let answer = ask(&file, identity.as_ref(), replica, Instant::now() + timeout);
        let counters = answer.as_ref().map(|answer| answer.counters.clone()).unwrap_or_default();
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
    let replicas = thread::scope(|scope| {
        let asking: Vec<_> = file.with_role(Role::Replica).map(|replica| scope.spawn(|| of(replica))).collect();
        asking.into_iter().map(|thread| thread.join().expect("asking does not panic")).collect()
    });
    Ok(Status { group: file.group.id().to_string(), faults: file.group.faults(), replicas })
}

fn ask(file: &GroupFile, identity: Option<&Identity>, replica: &Member, deadline: Instant) -> io::Result<Answer> {
    let mut connected = Err(io::ErrorKind::AddrNotAvailable.into());
    for address in replica.address.to_socket_addrs()? {
        connected = connected.or_else(|_| TcpStream::connect_timeout(&address, time_left(deadline)?));
    }
    let stream = connected?;
    let (group, caller) = (file.group.id().0, identity.map(Identity::party));
    let hello = Hello { group, caller, wants_status: true, nonce: handshake::nonce() };
    let challenge = exchange(&stream, &handshake::encode(&hello), deadline)?;
    let key = identity.and_then(|identity| identity.link_key(replica.party));
    let proof = hello.reply(key, &challenge).map_err(io::Error::other)?;
    let mut answer: Answer = handshake::decode(&exchange(&stream, &proof, deadline)?).map_err(io::Error::other)?;
    answer.counters.retain(|name, _| name.bytes().all(|letter| letter.is_ascii_lowercase() || letter == b'_'));
    Ok(answer)
}

fn time_left(deadline: Instant) -> io::Result<Duration> {
    deadline.checked_duration_since(Instant::now()).filter(|left| !left.is_zero()).ok_or(io::ErrorKind::TimedOut.into())
}

/// Sends a frame and reads one.
fn exchange(mut stream: &TcpStream, frame: &[u8], deadline: Instant) -> io::Result<Vec<u8>> {
    stream.write_all(&[&(frame.len() as u32).to_le_bytes(), frame].concat())?;
    let (mut bytes, mut buffer) = (Vec::new(), [0; 4096]);
    while bytes.len() < ANSWER_BYTES_MAX {
        stream.set_read_timeout(Some(time_left(deadline)?))?;
        match stream.read(&mut buffer)? {
            0 => return Err(io::Error::other("it closed the connection")),
            count => bytes.extend_from_slice(&buffer[..count]),
        }
        if let Some(whole) =
            bytes.split_first_chunk().and_then(|(length, rest)| rest.get(..u32::from_le_bytes(*length) as usize))
        {
            return Ok(whole.to_vec());
        }
    }
    Err(io::Error::other("it is not a replica"))
}
