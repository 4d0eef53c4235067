//! All the links of one process, behind one poll.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use mio::net::{TcpListener, TcpStream};
use mio::{Interest, Poll, Token};

use super::connection::{Connection, Surroundings};
use super::parent::Parent;
use super::{Event, HANDSHAKES_MAX, Identity, LinkId, Peer};
use crate::file::Cluster;
use crate::status::Slice;

const WAKER: Token = Token(0);
const LISTENER: Token = Token(1);
/// Few enough that a flood cannot push out a connection before its handshake has had some turns.
const ACCEPTS_PER_TURN: usize = 16;
/// How long to leave the listener when there are no descriptors to spare.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

struct Alarm {
    waker: mio::Waker,
    is_ringing: AtomicBool,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_ringing.swap(true, Ordering::SeqCst) {
            let _ = self.waker.wake();
        }
    }
}

pub struct Endpoint {
    poll: Poll,
    readiness: mio::Events,
    alarm: Arc<Alarm>,
    around: Surroundings,
    links: BTreeMap<LinkId, Connection>,
    last_link: usize,
    listener: Option<TcpListener>,
    accept_at: Option<Instant>,
    /// The node, if this is a job process.
    pub(super) parent: Option<Parent>,
}

impl Endpoint {
    /// An endpoint that only calls others, as a driver's does.
    pub fn client(cluster: &Cluster, name: &str) -> io::Result<Endpoint> {
        Endpoint::new(Identity::new(name, 0, &cluster.key, cluster.encrypt))
    }

    pub(crate) fn new(identity: Identity) -> io::Result<Endpoint> {
        let poll = Poll::new()?;
        let alarm = Arc::new(Alarm { waker: mio::Waker::new(poll.registry(), WAKER)?, is_ringing: false.into() });
        let around = Surroundings {
            identity,
            registry: poll.registry().try_clone()?,
            waker: alarm.clone().into(),
            children: HashMap::new(),
            buffer: vec![0; 256 << 10],
            events: Vec::new(),
        };
        Ok(Endpoint {
            poll,
            readiness: mio::Events::with_capacity(1024),
            alarm,
            around,
            links: BTreeMap::new(),
            last_link: LISTENER.0,
            listener: None,
            accept_at: None,
            parent: None,
        })
    }

    pub(crate) fn listen(&mut self, address: &str) -> io::Result<SocketAddr> {
        let listener = std::net::TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let listener = self.listener.insert(TcpListener::from_std(listener));
        self.poll.registry().register(listener, LISTENER, Interest::READABLE)?;
        listener.local_addr()
    }

    /// Where connections for each job process are passed.
    pub(crate) fn children(&mut self) -> &mut HashMap<u64, UnixStream> {
        &mut self.around.children
    }

    pub fn name(&self) -> &str {
        &self.around.identity.name
    }

    pub fn process(&self) -> u64 {
        self.around.identity.process
    }

    /// Makes [`Endpoint::poll`] return, from any thread.
    pub fn waker(&self) -> Waker {
        self.around.waker.clone()
    }

    /// Tries until it succeeds or is closed. What is sent meanwhile waits for the handshake.
    pub fn connect(&mut self, peer: &Peer) -> LinkId {
        let link = self.next_link();
        self.links.insert(link, Connection::dial(link, peer));
        link
    }

    /// Queues a frame. Frames arrive in order. Sending on a link that is gone does nothing.
    pub fn send(&mut self, link: LinkId, frame: &[u8]) {
        self.send_parts(link, &[frame]);
    }

    /// Queues one frame, made of `parts`.
    pub fn send_parts(&mut self, link: LinkId, parts: &[&[u8]]) {
        let Some(connection) = self.links.get_mut(&link) else { return };
        if let Err(reason) = connection.outbox.push_frame(parts) {
            connection.end(reason, &mut self.around);
            self.links.remove(&link);
        }
    }

    /// The bytes that wait to be written.
    pub fn backlog(&self, link: LinkId) -> usize {
        self.links.get(&link).map_or(0, |connection| connection.outbox.backlog())
    }

    /// Writes what the sockets will take now.
    fn flush(&mut self) {
        if let Some(parent) = &mut self.parent {
            parent.wait_while_stopped();
        }
        self.links.values_mut().for_each(Connection::write);
    }

    /// Writes what the socket will take now, and drops the rest.
    pub fn close(&mut self, link: LinkId) {
        if let Some(mut connection) = self.links.remove(&link) {
            connection.write();
        }
    }

    /// Tells the node what this job process holds, for `tappet cluster status` and `drain`.
    pub fn report(&mut self, slices: &[Slice]) {
        if let Some(parent) = &self.parent {
            parent.report(slices);
        }
    }

    /// Flushes, waits for at most `timeout`, and appends what has happened to `events`. That may be nothing.
    pub fn poll(&mut self, timeout: Option<Duration>, events: &mut Vec<Event>) -> io::Result<()> {
        self.flush();
        let now = Instant::now();
        let untold = (!self.around.events.is_empty()).then_some(now);
        let due = self.links.values().filter_map(|connection| connection.due(now)).chain(self.accept_at).chain(untold);
        let timeout = due.map(|due| due.saturating_duration_since(now)).chain(timeout).min();
        match self.poll.poll(&mut self.readiness, timeout) {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
        self.alarm.is_ringing.swap(false, Ordering::SeqCst);
        if let Some(parent) = &mut self.parent {
            parent.wait_while_stopped();
        }

        let now = Instant::now();
        for event in &self.readiness {
            if event.token() == LISTENER {
                self.accept_at = Some(now);
            } else if let Some(connection) = self.links.get_mut(&LinkId(event.token().0)) {
                connection.notice(event);
            }
        }
        if self.accept_at.is_some_and(|due| due <= now) {
            self.accept(now);
        }
        while let Some((socket, greeting)) = self.parent.as_ref().and_then(Parent::next_caller) {
            self.admit(socket, &greeting);
        }
        self.links.retain(|_, connection| {
            connection.advance(now, &mut self.around);
            !connection.is_over()
        });
        events.append(&mut self.around.events);
        Ok(())
    }

    fn accept(&mut self, now: Instant) {
        for _ in 0..ACCEPTS_PER_TURN {
            match self.listener.as_ref().expect("only a listener is ready to accept").accept() {
                Ok((socket, _)) => self.admit(socket, &[]),
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    self.accept_at = (error.kind() != ErrorKind::WouldBlock).then(|| now + ACCEPT_RETRY_DELAY);
                    return;
                }
            }
        }
    }

    fn admit(&mut self, socket: TcpStream, received: &[u8]) {
        let strangers = self.links.iter().rev().filter(|(_, connection)| connection.is_stranger());
        if let Some(oldest) = strangers.map(|(&link, _)| link).nth(HANDSHAKES_MAX - 1) {
            self.links.remove(&oldest);
        }
        let link = self.next_link();
        if let Ok(connection) = Connection::accept(link, socket, received, &self.around) {
            self.links.insert(link, connection);
        }
    }

    fn next_link(&mut self) -> LinkId {
        self.last_link += 1;
        LinkId(self.last_link)
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        self.links.values_mut().for_each(Connection::write);
    }
}
