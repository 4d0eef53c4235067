//! A member's connections. Replicas listen; every member calls the replicas that come before it in the group file.

pub mod ask;
mod dial;
pub mod handshake;
mod link;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token, Waker};
use tappet_trust::{Identity, Party};

use self::dial::Dial;
use self::handshake::{Answer, Hello, Question};
use self::link::Link;
use crate::file::{GroupFile, Role};

const WAKER: Token = Token(0);
const LISTENER: Token = Token(1);
const READ_BYTES: usize = 256 << 10;
const HANDSHAKE_TIME_MAX: Duration = Duration::from_secs(10);
/// Accepted connections that are not a member's route. Another closes the oldest.
const STRANGERS_MAX: usize = 128;
/// The connections of one member, as several processes may share a key. Another closes the oldest.
const ROUTES_MAX: usize = 4;

enum Phase {
    /// We called, and wait for the answer.
    Greeted {
        party: Party,
        hello: Hello,
    },
    Accepted,
    /// `proof` is none for a caller that has no key.
    Challenged {
        hello: Hello,
        proof: Option<blake3::Hash>,
    },
    Open(Party),
    Asking(Question),
    Told,
}

struct Connection {
    link: Link,
    phase: Phase,
    began: Instant,
    /// Its index in `dials`, if we called.
    dial: Option<usize>,
}

pub struct Network {
    identity: Identity,
    group: [u8; 32],
    frame_bytes_max: usize,
    poll: Poll,
    events: Events,
    waker: Arc<Waker>,
    listener: Option<TcpListener>,
    /// Tokens only rise, so the oldest comes first.
    connections: BTreeMap<Token, Connection>,
    next_token: usize,
    dials: Vec<Dial>,
    scratch: Vec<u8>,
}

impl Network {
    pub fn new(file: &GroupFile, identity: &Identity) -> Result<Network, String> {
        let failed = |error| format!("cannot set up connections: {error}");
        let poll = Poll::new().map_err(failed)?;
        let waker = Arc::new(Waker::new(poll.registry(), WAKER).map_err(failed)?);
        let (mut dials, mut listener) = (Vec::new(), None);
        for replica in file.with_role(Role::Replica) {
            if replica.party == identity.party() {
                let bound = std::net::TcpListener::bind(&replica.listen);
                let bound = bound.map_err(|error| format!("cannot listen on {}: {error}", replica.listen))?;
                bound.set_nonblocking(true).map_err(failed)?;
                let bound = listener.insert(TcpListener::from_std(bound));
                poll.registry().register(bound, LISTENER, Interest::READABLE).map_err(failed)?;
                break;
            }
            dials.push(Dial::new(replica.party, &replica.address));
        }
        Ok(Network {
            identity: identity.clone(),
            group: file.group.id().0,
            frame_bytes_max: file.group.frame_bytes_max(),
            poll,
            events: Events::with_capacity(256),
            waker,
            listener,
            connections: BTreeMap::new(),
            next_token: LISTENER.0 + 1,
            dials,
            scratch: vec![0; READ_BYTES],
        })
    }

    /// With this, another thread ends a `wait`.
    pub fn waker(&self) -> Arc<Waker> {
        self.waker.clone()
    }

    /// The replicas that it calls and cannot reach, each with the cause.
    pub fn problems(&self) -> impl Iterator<Item = (Party, &str)> {
        self.dials.iter().filter_map(|dial| Some((dial.party, dial.problem.as_deref()?)))
    }

    /// The same, each on a new line.
    pub fn describe_problems(&self, file: &GroupFile) -> String {
        self.problems().map(|(party, problem)| format!("\n`{}`: {problem}", file.name(party))).collect()
    }

    pub fn describe_stalled_change(&self, file: &GroupFile) -> String {
        format!(
            "the replicas have not agreed on the change in time, though they still may{}",
            self.describe_problems(file)
        )
    }

    /// Waits until something happens or the time is up, and adds the frames that have come.
    pub fn wait(&mut self, timeout: Duration, frames: &mut Vec<Bytes>) -> Result<(), String> {
        let now = Instant::now();
        self.call_those_due(now);
        let next_call = self.dials.iter().filter_map(|dial| dial.due).min();
        let has_more = self.connections.values().any(|connection| connection.link.is_readable);
        let timeout = next_call.map_or(timeout, |due| timeout.min(due.saturating_duration_since(now)));
        match self.poll.poll(&mut self.events, Some(if has_more { Duration::ZERO } else { timeout })) {
            Err(error) if error.kind() != ErrorKind::Interrupted => {
                return Err(format!("cannot wait for peers: {error}"));
            }
            _ => {}
        }
        let mut has_callers = false;
        for event in &self.events {
            has_callers |= event.token() == LISTENER;
            if let Some(connection) = self.connections.get_mut(&event.token()) {
                connection.link.is_readable |= event.is_readable() || event.is_read_closed() || event.is_error();
            }
        }
        while has_callers && let Some(Ok((stream, _))) = self.listener.as_ref().map(TcpListener::accept) {
            let _ = self.adopt(stream, Phase::Accepted, None);
        }
        let mut next = self.connections.keys().next().copied();
        while let Some(token) = next {
            if let Err(error) = self.serve(token, now, frames) {
                self.close(token, error.to_string());
            }
            next = self.connections.range(Token(token.0 + 1)..).next().map(|(token, _)| *token);
        }
        Ok(())
    }

    /// Frames for members that are not connected are dropped.
    pub fn send(&mut self, frames: Vec<(Party, Bytes)>) {
        for (party, frame) in frames {
            let mut is_sent = false;
            for connection in
                self.connections.values_mut().filter(|it| matches!(it.phase, Phase::Open(to) if to == party))
            {
                connection.link.queue(&frame);
                is_sent = true;
            }
            if let Some(dial) = self.dials.iter_mut().find(|dial| !is_sent && dial.party == party) {
                dial.hold(frame);
            }
        }
        // A broken connection shows again when it is next served.
        self.connections.values_mut().for_each(|connection| _ = connection.link.flush());
    }

    /// Answers those who have asked a question.
    pub fn answer(&mut self, answer: impl Fn(&Question) -> Vec<u8>) {
        for connection in self.connections.values_mut() {
            if let Phase::Asking(question) = &connection.phase {
                connection.link.queue(&answer(question));
                connection.phase = Phase::Told;
                let _ = connection.link.flush();
            }
        }
    }

    fn call_those_due(&mut self, now: Instant) {
        for index in 0..self.dials.len() {
            let dial = &mut self.dials[index];
            if dial.due.is_none_or(|due| due > now) {
                continue;
            }
            let (party, caller) = (dial.party, Some(self.identity.party()));
            let hello = Hello { group: self.group, caller, question: None, nonce: handshake::nonce() };
            let phase = Phase::Greeted { party, hello };
            let called = dial.call().and_then(|stream| stream.map_or(Ok(()), |it| self.adopt(it, phase, Some(index))));
            if let Err(error) = called {
                self.dials[index].fail(error.to_string());
            }
        }
    }

    fn adopt(&mut self, mut stream: TcpStream, phase: Phase, dial: Option<usize>) -> io::Result<()> {
        let token = Token(self.next_token);
        self.next_token += 1;
        self.poll.registry().register(&mut stream, token, Interest::READABLE | Interest::WRITABLE)?;
        let mut link = Link::new(stream);
        if let Phase::Greeted { hello, .. } = &phase {
            link.queue(&handshake::encode(hello));
        }
        self.connections.insert(token, Connection { link, phase, began: Instant::now(), dial });
        self.keep_newest(STRANGERS_MAX, |it| it.dial.is_none() && !matches!(it.phase, Phase::Open(_)));
        Ok(())
    }

    fn keep_newest(&mut self, count: usize, is_counted: impl Fn(&Connection) -> bool) {
        let counted = self.connections.iter().rev().filter(|(_, connection)| is_counted(connection));
        for token in counted.skip(count).map(|(token, _)| *token).collect::<Vec<_>>() {
            self.close(token, "a newer connection took its place".to_owned());
        }
    }

    fn close(&mut self, token: Token, cause: String) {
        if let Some(Connection { dial: Some(index), .. }) = self.connections.remove(&token) {
            self.dials[index].fail(cause);
        }
    }

    fn serve(&mut self, token: Token, now: Instant, frames: &mut Vec<Bytes>) -> io::Result<()> {
        let Some(connection) = self.connections.get_mut(&token) else { return Ok(()) };
        if connection.link.is_readable {
            connection.link.fill(&mut self.scratch)?;
        }
        while let Some(connection) = self.connections.get_mut(&token) {
            let is_open = matches!(connection.phase, Phase::Open(_));
            match connection.link.take_frame(if is_open { self.frame_bytes_max } else { handshake::BYTES_MAX })? {
                Some(frame) if is_open => frames.push(frame),
                Some(frame) => self.shake_hands(token, &frame).map_err(io::Error::other)?,
                None if !is_open && now > connection.began + HANDSHAKE_TIME_MAX => {
                    return Err(io::Error::other("it does not answer"));
                }
                None => return connection.link.flush(),
            }
        }
        Ok(())
    }

    fn shake_hands(&mut self, token: Token, frame: &[u8]) -> Result<(), String> {
        let Connection { link, phase, dial, .. } = self.connections.get_mut(&token).expect("it is being served");
        match phase {
            Phase::Greeted { party, hello } => {
                link.queue(&hello.reply(self.identity.link_key(*party), frame)?);
                dial.iter().flat_map(|&index| self.dials[index].succeed()).for_each(|frame| link.queue(&frame));
                *phase = Phase::Open(*party);
            }
            Phase::Accepted => {
                let is_local = link.stream.peer_addr().is_ok_and(|peer| peer.ip().to_canonical().is_loopback());
                let answer;
                (answer, *phase) = challenge(&self.identity, self.group, frame, is_local)
                    .unwrap_or_else(|cause| (Answer::Refused(cause), Phase::Told));
                link.queue(&handshake::encode(&answer));
            }
            Phase::Challenged { proof: Some(proof), .. } if *proof != *frame => return Err("a wrong proof".to_owned()),
            Phase::Challenged { hello: Hello { question: Some(question), .. }, .. } => {
                *phase = Phase::Asking(question.clone());
            }
            Phase::Challenged { hello, .. } => {
                let party = hello.caller.expect("a caller without a key has a question");
                *phase = Phase::Open(party);
                self.keep_newest(ROUTES_MAX, |it| matches!(it.phase, Phase::Open(to) if to == party));
            }
            Phase::Open(_) | Phase::Asking(_) | Phase::Told => return Err("it has more to say".to_owned()),
        }
        Ok(())
    }
}

fn challenge(identity: &Identity, group: [u8; 32], frame: &[u8], is_local: bool) -> Result<(Answer, Phase), String> {
    let (hello, nonce) = (handshake::decode::<Hello>(frame)?, handshake::nonce());
    let proofs = match hello.caller {
        _ if hello.group != group => return Err("it belongs to another group".to_owned()),
        Some(caller) => {
            let key =
                identity.link_key(caller).ok_or("its group file lacks this member; restart it with the new file")?;
            Some(hello.proofs(&key, nonce))
        }
        None if is_local && hello.question == Some(Question::Status) => None,
        None => return Err("from another machine, this takes a member's key".to_owned()),
    };
    let answer = Answer::Challenge { nonce, proof: proofs.map_or([0; 32], |[ours, _]| ours.into()) };
    Ok((answer, Phase::Challenged { hello, proof: proofs.map(|[_, theirs]| theirs) }))
}
