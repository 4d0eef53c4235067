//! Mutual authentication.
//!
//! 1. The caller sends a greeting, and the callee an answer. Each has a version and a fresh nonce.
//! 2. If the greeting asks for it, they start TLS.
//! 3. The caller sends its proof, and then the callee: a name and process, and an HMAC of those, its role, both
//!    openings and the TLS session's exported secret.
//!
//! Every message has a fixed size, so a stranger cannot make us allocate.

use std::io::{self, ErrorKind};
use std::net::Ipv4Addr;
use std::time::Instant;

use ring::hmac;
use rustls::pki_types::ServerName;
use rustls::{ClientConnection, ServerConnection};

use super::greeting::{self, Opening, Verdict};
use super::secrets::Secrets;
use super::wire::{Wire, describe};
use super::{HANDSHAKE_TIME_MAX, NAME_BYTES_MAX, Peer};
use crate::file::Key;

const CLAIM_BYTES: usize = NAME_BYTES_MAX + 8;
const PROOF_BYTES: usize = CLAIM_BYTES + 32;
const CALLER: &[u8] = b"caller";
const CALLEE: &[u8] = b"callee";
const OTHER_KEY: &str = "it has another key";

/// Who an endpoint is, and what it asks of its peers.
pub struct Identity {
    pub name: String,
    pub process: u64,
    pub(super) version: String,
    encrypt: bool,
    secrets: Secrets,
}

impl Identity {
    pub fn new(name: &str, process: u64, key: &Key, encrypt: bool) -> Identity {
        Identity { name: name.into(), process, version: super::version(), encrypt, secrets: Secrets::derive(key) }
    }
}

pub enum Failure {
    /// The connection failed.
    Broken(String),
    /// The peer is not who it should be.
    Refused(String),
    /// The node has no such job process, and never will.
    Gone,
}

pub enum Progress {
    Waiting(Box<Handshake>),
    Done {
        wire: Wire,
        name: String,
        process: u64,
    },
    /// The greeting is for a child of this node.
    ForChild {
        wire: Wire,
        greeting: Opening,
    },
    Failed(Failure),
}

enum Step {
    AwaitGreeting,
    AwaitAnswer,
    StartTls,
    Secure,
    AwaitProof,
    /// All that remains is to finish writing.
    Accept {
        name: String,
        process: u64,
    },
    Reject,
}

/// Why [`Handshake::run`] stopped.
enum Pause {
    Io(io::Error),
    Failed(Failure),
    StartTls,
    ForChild(Opening),
    Done { name: String, process: u64 },
}

impl From<io::Error> for Pause {
    fn from(error: io::Error) -> Pause {
        Pause::Io(error)
    }
}

fn refuse<T>(reason: impl Into<String>) -> Result<T, Pause> {
    Err(Pause::Failed(Failure::Refused(reason.into())))
}

pub struct Handshake {
    wire: Wire,
    pub deadline: Instant,
    step: Step,
    /// Whom we called, if we did.
    callee: Option<Peer>,
    encrypt: bool,
    /// All that the proofs cover.
    transcript: Vec<u8>,
    received: Vec<u8>,
    unsent: Vec<u8>,
}

impl Handshake {
    pub fn call(wire: Wire, identity: &Identity, callee: &Peer) -> io::Result<Box<Handshake>> {
        let greeting = Opening::greeting(&identity.version, identity.encrypt, callee.process)?;
        let mut handshake = Handshake::answer(wire, &[]);
        handshake.step = Step::AwaitAnswer;
        handshake.callee = Some(callee.clone());
        handshake.encrypt = identity.encrypt;
        handshake.transcript.extend(greeting.0);
        handshake.unsent.extend(greeting.0);
        Ok(handshake)
    }

    /// `received` is what has been read of the greeting already.
    pub fn answer(wire: Wire, received: &[u8]) -> Box<Handshake> {
        Box::new(Handshake {
            wire,
            deadline: Instant::now() + HANDSHAKE_TIME_MAX,
            step: Step::AwaitGreeting,
            callee: None,
            encrypt: false,
            transcript: Vec::new(),
            received: received.to_vec(),
            unsent: Vec::new(),
        })
    }

    /// Goes as far as the socket allows.
    pub fn advance(mut self: Box<Self>, identity: &Identity, is_child: &dyn Fn(u64) -> bool) -> Progress {
        let error = match self.run(identity, is_child) {
            Pause::Done { name, process } => return Progress::Done { wire: self.wire, name, process },
            Pause::ForChild(greeting) => return Progress::ForChild { wire: self.wire, greeting },
            Pause::Failed(failure) => return Progress::Failed(failure),
            Pause::StartTls => match self.tls(identity) {
                Ok(tls) => {
                    self.wire = self.wire.encrypted(tls);
                    self.step = Step::Secure;
                    return self.advance(identity, is_child);
                }
                Err(error) => io::Error::other(error),
            },
            Pause::Io(error) => error,
        };
        let tls_error = error.get_ref().and_then(|inner| inner.downcast_ref());
        if let Some(rustls::Error::InvalidCertificate(_)) = tls_error {
            Progress::Failed(Failure::Refused(OTHER_KEY.into()))
        } else if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::NotConnected) {
            Progress::Failed(Failure::Broken(describe(&error)))
        } else if Instant::now() >= self.deadline {
            Progress::Failed(Failure::Broken(super::NO_ANSWER.into()))
        } else {
            Progress::Waiting(self)
        }
    }

    fn tls(&self, identity: &Identity) -> Result<rustls::Connection, rustls::Error> {
        // The key is pinned, so the name means nothing.
        let name = ServerName::from(Ipv4Addr::UNSPECIFIED);
        Ok(match self.callee {
            Some(_) => ClientConnection::new(identity.secrets.client.clone(), name)?.into(),
            None => ServerConnection::new(identity.secrets.server.clone())?.into(),
        })
    }

    fn run(&mut self, identity: &Identity, is_child: &dyn Fn(u64) -> bool) -> Pause {
        loop {
            match self.take_step(identity, is_child) {
                Ok(next) => self.step = next,
                Err(pause) => return pause,
            }
        }
    }

    fn take_step(&mut self, identity: &Identity, is_child: &dyn Fn(u64) -> bool) -> Result<Step, Pause> {
        while !self.unsent.is_empty() {
            let count = self.wire.write(&self.unsent)?;
            self.unsent.drain(..count);
        }
        self.wire.flush()?;
        match &self.step {
            Step::AwaitGreeting => self.take_greeting(identity, is_child),
            Step::AwaitAnswer => self.take_answer(identity),
            Step::StartTls if self.encrypt => Err(Pause::StartTls),
            Step::StartTls | Step::Secure => {
                self.transcript.extend(self.wire.secure()?);
                if self.callee.is_some() {
                    self.prove(identity, CALLER);
                }
                Ok(Step::AwaitProof)
            }
            Step::AwaitProof => self.take_proof(identity),
            Step::Accept { name, process } => Err(Pause::Done { name: name.clone(), process: *process }),
            Step::Reject => refuse("we turned it away"),
        }
    }

    fn receive<const BYTES: usize>(&mut self, is_plausible: fn(&[u8]) -> bool) -> Result<[u8; BYTES], Pause> {
        let mut message = [0; BYTES];
        while self.received.len() < BYTES {
            let count = self.wire.read(&mut message[self.received.len()..])?;
            self.received.extend(&message[self.received.len()..][..count]);
            if !is_plausible(&self.received) {
                return refuse("what listens there is not a Tappet node");
            }
        }
        message.copy_from_slice(&self.received);
        self.received.clear();
        Ok(message)
    }

    fn take_greeting(&mut self, identity: &Identity, is_child: &dyn Fn(u64) -> bool) -> Result<Step, Pause> {
        let greeting = Opening(self.receive(greeting::may_start_greeting)?);
        let verdict = if greeting.version() != identity.version {
            Verdict::OtherVersion
        } else if identity.encrypt && !greeting.encrypts() {
            Verdict::MustEncrypt
        } else if greeting.process() == identity.process {
            Verdict::Proceed
        } else if is_child(greeting.process()) {
            return Err(Pause::ForChild(greeting));
        } else {
            Verdict::NoSuchProcess
        };
        let answer = Opening::answer(&identity.version, verdict)?;
        self.encrypt = greeting.encrypts();
        self.transcript = [greeting.0, answer.0].concat();
        self.unsent.extend(answer.0);
        Ok(if verdict == Verdict::Proceed { Step::StartTls } else { Step::Reject })
    }

    fn take_answer(&mut self, identity: &Identity) -> Result<Step, Pause> {
        let answer = Opening(self.receive(greeting::may_start_answer)?);
        self.transcript.extend(answer.0);
        match answer.verdict() {
            Verdict::Proceed if answer.version() == identity.version => Ok(Step::StartTls),
            Verdict::Proceed | Verdict::OtherVersion => {
                refuse(format!("it runs Tappet {}, and this is {}", answer.version(), identity.version))
            }
            Verdict::MustEncrypt => refuse("it takes only encrypted connections; set `encrypt = true`"),
            Verdict::NoSuchProcess => Err(Pause::Failed(Failure::Gone)),
        }
    }

    fn prove(&mut self, identity: &Identity, role: &[u8]) {
        let mut claim = [0; CLAIM_BYTES];
        greeting::pad(&mut claim, &identity.name);
        claim[NAME_BYTES_MAX..].copy_from_slice(&identity.process.to_le_bytes());
        let tag = hmac::sign(&identity.secrets.proofs, &[role, &self.transcript, &claim].concat());
        self.unsent.extend(claim.iter().chain(tag.as_ref()));
    }

    fn take_proof(&mut self, identity: &Identity) -> Result<Step, Pause> {
        let proof: [u8; PROOF_BYTES] = self.receive(|_| true)?;
        let (claim, tag) = proof.split_at(CLAIM_BYTES);
        let role = if self.callee.is_some() { CALLEE } else { CALLER };
        let is_valid = hmac::verify(&identity.secrets.proofs, &[role, &self.transcript, claim].concat(), tag).is_ok();
        let name = greeting::unpad(&claim[..NAME_BYTES_MAX]);
        let process = u64::from_le_bytes(claim[NAME_BYTES_MAX..].try_into().expect("eight bytes"));
        match &self.callee {
            Some(_) if !is_valid => return refuse(OTHER_KEY),
            Some(callee) if callee.name != name => return refuse(format!("the node at that address is `{name}`")),
            Some(_) => {}
            None if is_valid => self.prove(identity, CALLEE),
            None => {
                // A blank proof gives nothing away, and lets the caller tell a wrong key from a broken connection.
                self.unsent.extend([0; PROOF_BYTES]);
                return Ok(Step::Reject);
            }
        }
        Ok(Step::Accept { name, process })
    }
}
