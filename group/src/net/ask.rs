//! Putting one question to every replica, each on a connection of its own. It waits for the answers.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::thread;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use tappet_trust::Identity;

use super::handshake::{self, Hello, Question};
use crate::file::{GroupFile, Member, Role};

const ANSWER_BYTES_MAX: usize = 16 << 10;

/// The answers are in the order of the group file.
pub fn ask_all<T: DeserializeOwned + Send>(
    file: &GroupFile,
    identity: Option<&Identity>,
    question: &Question,
    timeout: Duration,
) -> Vec<io::Result<T>> {
    let deadline = Instant::now() + timeout;
    thread::scope(|scope| {
        let start = |replica| scope.spawn(move || ask(file, identity, replica, question, deadline));
        let asking: Vec<_> = file.with_role(Role::Replica).map(start).collect();
        asking.into_iter().map(|thread| thread.join().expect("asking does not panic")).collect()
    })
}

fn ask<T: DeserializeOwned>(
    file: &GroupFile,
    identity: Option<&Identity>,
    replica: &Member,
    question: &Question,
    deadline: Instant,
) -> io::Result<T> {
    let mut connected = Err(io::ErrorKind::AddrNotAvailable.into());
    for address in replica.address.to_socket_addrs()? {
        connected = connected.or_else(|_| TcpStream::connect_timeout(&address, time_left(deadline)?));
    }
    let stream = connected?;
    let (group, caller) = (file.group.id().0, identity.map(Identity::party));
    let hello = Hello { group, caller, question: Some(question.clone()), nonce: handshake::nonce() };
    let challenge = exchange(&stream, &handshake::encode(&hello), deadline)?;
    let key = identity.and_then(|identity| identity.link_key(replica.party));
    let proof = hello.reply(key, &challenge).map_err(io::Error::other)?;
    handshake::decode(&exchange(&stream, &proof, deadline)?).map_err(io::Error::other)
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
