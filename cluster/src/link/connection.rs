//! The life of one link: dialling, the handshake, and then frames.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver};
use std::task::Waker;
use std::time::{Duration, Instant};
use std::{mem, thread};

use mio::net::TcpStream;
use mio::{Interest, Registry, Token};

use super::frames::{Inbox, Outbox};
use super::handshake::{Failure, Handshake, Identity, Progress};
use super::wire::{Wire, describe};
use super::{Event, LinkId, Peer, handoff};

const RETRY_DELAY_MIN: Duration = Duration::from_millis(10);
const RETRY_DELAY_MAX: Duration = Duration::from_millis(500);
/// Reads from one link before the others have their turn.
const READS_PER_TURN: usize = 8;

/// What the links of an endpoint share.
pub struct Surroundings {
    pub identity: Identity,
    pub registry: Registry,
    pub waker: Waker,
    /// Where to pass the sockets that are for job processes.
    pub children: HashMap<u64, UnixStream>,
    pub buffer: Vec<u8>,
    pub events: Vec<Event>,
}

impl Surroundings {
    fn wire(&self, id: LinkId, mut socket: TcpStream) -> io::Result<Wire> {
        self.registry.register(&mut socket, Token(id.0), Interest::READABLE | Interest::WRITABLE)?;
        Wire::new(socket)
    }
}

enum State {
    Resting { until: Instant },
    Resolving(Receiver<io::Result<Vec<SocketAddr>>>),
    Shaking(Box<Handshake>),
    Open(Wire, Inbox),
    Over,
}

struct Dial {
    peer: Peer,
    delay: Duration,
    /// The host's addresses that this attempt has yet to try, last first.
    untried: Vec<SocketAddr>,
}

pub struct Connection {
    id: LinkId,
    state: State,
    /// Absent if the peer called us.
    dial: Option<Dial>,
    pub outbox: Outbox,
    /// Readiness is reported only when it changes, so these remember it.
    readable: bool,
    writable: bool,
    hung_up: bool,
}

impl Connection {
    pub fn dial(id: LinkId, peer: &Peer) -> Connection {
        let dial = Dial { peer: peer.clone(), delay: RETRY_DELAY_MIN, untried: Vec::new() };
        Connection::new(id, State::Resting { until: Instant::now() }, Some(dial))
    }

    pub fn accept(id: LinkId, socket: TcpStream, received: &[u8], around: &Surroundings) -> io::Result<Connection> {
        Ok(Connection::new(id, State::Shaking(Handshake::answer(around.wire(id, socket)?, received)), None))
    }

    fn new(id: LinkId, state: State, dial: Option<Dial>) -> Connection {
        Connection { id, state, dial, outbox: Outbox::default(), readable: true, writable: true, hung_up: false }
    }

    pub fn is_over(&self) -> bool {
        matches!(self.state, State::Over)
    }

    pub fn is_stranger(&self) -> bool {
        self.dial.is_none() && matches!(self.state, State::Shaking(_))
    }

    pub fn notice(&mut self, event: &mio::event::Event) {
        self.hung_up |= event.is_read_closed() || event.is_error();
        self.readable |= event.is_readable() || self.hung_up;
        self.writable |= event.is_writable();
    }

    /// When it needs [`Connection::advance`], if its socket stays quiet.
    pub fn due(&self, now: Instant) -> Option<Instant> {
        match &self.state {
            State::Resting { until } => Some(*until),
            State::Shaking(handshake) => Some(handshake.deadline),
            State::Open(..) if self.readable => Some(now),
            _ => None,
        }
    }

    pub fn advance(&mut self, now: Instant, around: &mut Surroundings) {
        match &self.state {
            State::Resting { until } if *until <= now => self.resolve(around),
            State::Resolving(answer) => match answer.try_recv() {
                Ok(Ok(addresses)) => self.call_first(addresses, around),
                Ok(Err(error)) => self.fail(Failure::Broken(error.to_string()), around),
                Err(_) => {}
            },
            State::Shaking(handshake) if self.readable || self.writable || handshake.deadline <= now => {
                self.shake(around);
            }
            State::Open(..) => {
                if let Err(reason) = self.read(around) {
                    self.end(reason, around);
                }
            }
            _ => {}
        }
    }

    pub fn end(&mut self, reason: String, around: &mut Surroundings) {
        self.state = State::Over;
        around.events.push(Event::Closed { link: self.id, reason });
    }

    fn resolve(&mut self, around: &mut Surroundings) {
        let address = self.dial.as_ref().expect("only a caller rests").peer.address.clone();
        if let Ok(address) = address.parse() {
            return self.call_first(vec![address], around);
        }
        // Looking a name up blocks.
        let (sender, answer) = mpsc::channel();
        let waker = around.waker.clone();
        let lookup = thread::Builder::new().spawn(move || {
            let _ = sender.send(address.to_socket_addrs().map(Vec::from_iter));
            waker.wake();
        });
        match lookup {
            Ok(_) => self.state = State::Resolving(answer),
            Err(error) => self.fail(Failure::Broken(error.to_string()), around),
        }
    }

    fn call_first(&mut self, mut addresses: Vec<SocketAddr>, around: &mut Surroundings) {
        addresses.reverse();
        self.dial.as_mut().expect("only a caller resolves").untried = addresses;
        self.call_next(around);
    }

    fn call_next(&mut self, around: &mut Surroundings) {
        let dial = self.dial.as_mut().expect("only a caller calls");
        let address = dial.untried.pop().ok_or_else(|| io::Error::other("its host has no address"));
        let wire = address.and_then(TcpStream::connect).and_then(|socket| around.wire(self.id, socket));
        match wire.and_then(|wire| Handshake::call(wire, &around.identity, &dial.peer)) {
            Ok(handshake) => {
                self.state = State::Shaking(handshake);
                self.hung_up = false;
                self.shake(around);
            }
            Err(error) => self.fail(Failure::Broken(describe(&error)), around),
        }
    }

    fn shake(&mut self, around: &mut Surroundings) {
        let State::Shaking(handshake) = mem::replace(&mut self.state, State::Over) else { unreachable!() };
        (self.readable, self.writable) = (false, false);
        match handshake.advance(&around.identity, &|process| around.children.contains_key(&process)) {
            Progress::Waiting(handshake) => self.state = State::Shaking(handshake),
            Progress::Done { wire, name, process } => {
                self.state = State::Open(wire, Inbox::default());
                (self.readable, self.writable) = (true, true);
                let link = self.id;
                around.events.push(match self.dial {
                    Some(_) => Event::Connected { link },
                    None => Event::Accepted { link, name, process },
                });
            }
            Progress::ForChild { mut wire, greeting } => {
                // Closing our descriptor would not end the registration while the child has its own.
                let _ = around.registry.deregister(wire.socket());
                // If the child is too far behind to take it, the caller tries again.
                let _ = handoff::send(&around.children[&greeting.process()], wire.socket().as_fd(), &greeting.0);
            }
            Progress::Failed(failure) => self.fail(failure, around),
        }
    }

    fn fail(&mut self, failure: Failure, around: &mut Surroundings) {
        let Some(dial) = &mut self.dial else { return };
        let (reason, refused) = match failure {
            Failure::Gone => return self.end("its job process has ended".into(), around),
            Failure::Broken(_) if !dial.untried.is_empty() => return self.call_next(around),
            Failure::Broken(reason) => (reason, false),
            Failure::Refused(reason) => (reason, true),
        };
        self.state = State::Resting { until: Instant::now() + dial.delay };
        dial.delay = (dial.delay * 2).min(RETRY_DELAY_MAX);
        around.events.push(Event::Unreachable { link: self.id, reason, refused });
    }

    fn read(&mut self, around: &mut Surroundings) -> Result<(), String> {
        let State::Open(wire, inbox) = &mut self.state else { return Ok(()) };
        for _ in 0..READS_PER_TURN {
            if !self.readable {
                break;
            }
            match wire.read(&mut around.buffer) {
                Ok(count) => {
                    inbox.feed(&around.buffer[..count], self.id, &mut around.events)?;
                    // A short read has emptied a plain socket, which saves the call that would say so.
                    self.readable = count == around.buffer.len() || wire.is_encrypted() || self.hung_up;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock && !self.hung_up => self.readable = false,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Err("the connection closed".into()),
                Err(error) => return Err(describe(&error)),
            }
        }
        Ok(())
    }

    pub fn write(&mut self) {
        let State::Open(wire, _) = &mut self.state else { return };
        while self.writable {
            let written = match self.outbox.next_bytes() {
                [] if wire.has_unwritten() => wire.flush().map(|()| 0),
                [] => return,
                bytes => wire.write(bytes),
            };
            match written {
                Ok(count) => self.outbox.wrote(count),
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.writable = false,
                // Reading ends the link, once it has delivered the peer's last words.
                Err(_) => (self.readable, self.writable, self.hung_up) = (true, false, true),
            }
        }
    }
}
