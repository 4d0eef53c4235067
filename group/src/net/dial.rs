//! The replicas that a member calls, and calls again when it loses them.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use bytes::Bytes;
use mio::net::TcpStream;
use tappet_trust::Party;

const PAUSE_MIN: Duration = Duration::from_millis(10);
const PAUSE_MAX: Duration = Duration::from_millis(500);
/// What waits for a connection to open.
const WAITING_BYTES_MAX: usize = 4 << 20;

pub struct Dial {
    pub party: Party,
    address: String,
    /// None while it has a connection.
    pub due: Option<Instant>,
    pause: Duration,
    /// Looking a name up can take seconds, so a thread does it.
    lookup: Option<JoinHandle<io::Result<Vec<SocketAddr>>>>,
    attempts: usize,
    waiting: Vec<Bytes>,
    waiting_bytes: usize,
    /// Why the last attempt failed, unless one has succeeded since.
    pub problem: Option<String>,
}

impl Dial {
    pub fn new(party: Party, address: &str) -> Dial {
        let (address, due) = (address.to_owned(), Some(Instant::now()));
        Dial {
            party,
            address,
            due,
            pause: PAUSE_MIN,
            lookup: None,
            attempts: 0,
            waiting: Vec::new(),
            waiting_bytes: 0,
            problem: None,
        }
    }

    /// Starts to connect, unless the name is still being looked up.
    pub fn call(&mut self) -> io::Result<Option<TcpStream>> {
        let found = match (self.address.parse(), self.lookup.take()) {
            (Ok(address), _) => vec![address],
            (_, Some(lookup)) if lookup.is_finished() => lookup.join().expect("a lookup does not panic")?,
            (_, lookup) => {
                let name = self.address.clone();
                let start = || thread::Builder::new().spawn(move || Ok(name.to_socket_addrs()?.collect()));
                (self.lookup, self.due) = (Some(lookup.map_or_else(start, Ok)?), Some(Instant::now() + PAUSE_MIN));
                return Ok(None);
            }
        };
        (self.attempts, self.due) = (self.attempts + 1, None);
        let address = found.get(self.attempts % found.len().max(1)).ok_or(io::ErrorKind::AddrNotAvailable)?;
        TcpStream::connect(*address).map(Some)
    }

    pub fn fail(&mut self, problem: String) {
        (self.due, self.problem) = (Some(Instant::now() + self.pause), Some(problem));
        self.pause = PAUSE_MAX.min(self.pause * 2);
    }

    pub fn hold(&mut self, frame: Bytes) {
        if self.waiting_bytes < WAITING_BYTES_MAX {
            self.waiting_bytes += frame.len();
            self.waiting.push(frame);
        }
    }

    /// Gives the frames that waited.
    pub fn succeed(&mut self) -> Vec<Bytes> {
        (self.pause, self.problem, self.waiting_bytes) = (PAUSE_MIN, None, 0);
        std::mem::take(&mut self.waiting)
    }
}
