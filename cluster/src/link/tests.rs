//! Two endpoints on loopback, driven by one thread.

use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Instant;

use super::frames::{Inbox, Outbox};
use super::greeting::{self, Opening};
use super::*;
use crate::file::Key;

const PATIENCE: Duration = Duration::from_secs(120);

fn identity(name: &str, encrypt: bool) -> Identity {
    Identity::new(name, 0, &Key([1; 32]), encrypt)
}

fn noise(length: usize) -> Vec<u8> {
    let period: Vec<u8> = (0..4099_u32).map(|index| (index.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    let mut bytes = period.repeat(length / period.len() + 1);
    bytes.truncate(length);
    bytes
}

/// Carries one connection, and keeps what the caller sent.
struct Relay {
    listener: TcpListener,
    target: String,
    ends: Option<[TcpStream; 2]>,
    seen: Vec<u8>,
}

impl Relay {
    fn turn(&mut self) {
        if let Ok((caller, _)) = self.listener.accept() {
            self.ends = Some([caller, TcpStream::connect(&self.target).unwrap()]);
            self.ends.iter().flatten().for_each(|end| end.set_nonblocking(true).unwrap());
        }
        let (Some(ends), mut buffer) = (&self.ends, [0; 4096]) else { return };
        for from in 0..2 {
            let count = (&ends[from]).read(&mut buffer).unwrap_or(0);
            (&ends[1 - from]).write_all(&buffer[..count]).unwrap();
            self.seen.extend(buffer[..count].iter().filter(|_| from == 0));
        }
    }
}

struct Pair {
    caller: Endpoint,
    callee: Endpoint,
    peer: Peer,
    caller_events: Vec<Event>,
    callee_events: Vec<Event>,
    relay: Option<Relay>,
}

impl Pair {
    fn of(caller: Identity, callee: Identity) -> Pair {
        let (caller, mut callee) = (Endpoint::new(caller).unwrap(), Endpoint::new(callee).unwrap());
        let address = callee.listen("127.0.0.1:0").unwrap().to_string();
        let peer = Peer { name: "b".into(), address, process: 0 };
        Pair { caller, callee, peer, caller_events: Vec::new(), callee_events: Vec::new(), relay: None }
    }

    fn new(encrypt: bool) -> Pair {
        Pair::of(identity("a", encrypt), identity("b", encrypt))
    }

    #[track_caller]
    fn until(&mut self, mut is_done: impl FnMut(&mut Pair) -> bool) {
        let start = Instant::now();
        while !is_done(self) {
            assert!(start.elapsed() < PATIENCE, "{:?} {:?}", self.caller_events.last(), self.callee_events.len());
            self.caller.poll(Some(Duration::ZERO), &mut self.caller_events).unwrap();
            self.relay.iter_mut().for_each(Relay::turn);
            self.callee.poll(Some(Duration::from_millis(1)), &mut self.callee_events).unwrap();
        }
    }

    /// Gives the caller's link, and the callee's.
    fn open(&mut self) -> (LinkId, LinkId) {
        let link = self.caller.connect(&self.peer);
        self.until(|pair| !pair.caller_events.is_empty() && !pair.callee_events.is_empty());
        assert_eq!(self.caller_events.remove(0), Event::Connected { link });
        let accepted = self.callee_events.remove(0);
        assert_eq!(accepted, Event::Accepted { link: accepted.link(), name: "a".into(), process: 0 });
        (link, accepted.link())
    }

    fn first_event(&mut self) -> Event {
        let link = self.caller.connect(&self.peer);
        self.caller.send(link, b"early");
        self.until(|pair| !pair.caller_events.is_empty());
        self.caller_events.remove(0)
    }

    #[track_caller]
    fn expect_refusal(mut self, words: &str) {
        let event = self.first_event();
        assert!(
            matches!(&event, Event::Unreachable { reason, refused: true, .. } if reason.contains(words)),
            "{event:?}"
        );
        assert!(!self.callee_events.iter().any(|event| matches!(event, Event::Frame { .. })));
    }

    fn stranger(&self, bytes: &[u8]) -> TcpStream {
        let mut socket = TcpStream::connect(&self.peer.address).unwrap();
        socket.write_all(bytes).unwrap();
        socket.set_nonblocking(true).unwrap();
        socket
    }

    /// What a caller sends to deliver `frame`.
    fn overhear(&mut self, frame: &[u8]) -> Vec<u8> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let target = std::mem::replace(&mut self.peer.address, listener.local_addr().unwrap().to_string());
        self.relay = Some(Relay { listener, target, ends: None, seen: Vec::new() });
        let (link, accepted) = self.open();
        self.caller.send(link, frame);
        self.until(|pair| !pair.callee_events.is_empty());
        assert_eq!(self.callee_events.remove(0), Event::Frame { link: accepted, bytes: frame.into() });
        self.callee.close(accepted);
        let relay = self.relay.take().unwrap();
        self.peer.address = relay.target;
        relay.seen
    }
}

fn is_closed(mut socket: &TcpStream) -> bool {
    socket.read(&mut [0; 1024]).map_or_else(|error| error.kind() != ErrorKind::WouldBlock, |count| count == 0)
}

#[test]
fn frames_arrive_whole_and_in_order() {
    for encrypt in [false, true] {
        let mut pair = Pair::new(encrypt);
        let (link, accepted) = pair.open();
        let frames: Vec<_> = (0..300).chain([65_536, 262_144, 9_000_000, 0]).map(noise).collect();
        for frame in &frames {
            let (head, tail) = frame.split_at(frame.len() / 3);
            pair.caller.send_parts(link, &[head, tail]);
            pair.callee.send(accepted, frame);
        }
        pair.until(|pair| pair.caller_events.len() + pair.callee_events.len() == 2 * frames.len());
        for (link, events) in [(link, pair.caller_events), (accepted, pair.callee_events)] {
            assert!(events.into_iter().eq(frames.iter().map(|bytes| Event::Frame { link, bytes: bytes.clone() })));
        }
    }
}

#[test]
fn frames_survive_any_cut_and_one_that_is_too_long_is_an_error() {
    let (link, mut outbox) = (LinkId(9), Outbox::default());
    for parts in [&[&b"one"[..]][..], &[], &[b"two", b"!"]] {
        outbox.push_frame(parts).unwrap();
    }
    let feed = |stream: &[u8], size| {
        let (mut inbox, mut events) = (Inbox::default(), Vec::new());
        stream.chunks(size).try_for_each(|part| inbox.feed(part, link, &mut events)).map(|()| events)
    };
    for size in 1..=outbox.backlog() {
        let expected = ["one", "", "two!"].map(|text| Event::Frame { link, bytes: text.into() });
        assert_eq!(feed(outbox.next_bytes(), size).unwrap(), expected);
    }
    assert!(feed(&[255; 4], 3).unwrap_err().contains("over the limit"));
}

#[test]
fn a_peer_that_does_not_read_is_cut_off_at_the_limit() {
    let mut pair = Pair::new(false);
    let (link, _) = pair.open();
    let (frame, mut events, mut most) = (vec![0; 32 << 20], Vec::new(), 0);
    while events.is_empty() {
        most = pair.caller.backlog(link);
        assert!(most <= BACKLOG_BYTES_MAX + 2 * frame.len());
        pair.caller.send(link, &frame);
        pair.caller.poll(Some(Duration::ZERO), &mut events).unwrap();
    }
    assert!(most > BACKLOG_BYTES_MAX);
    assert!(matches!(&events[..], [Event::Closed { reason, .. }] if reason.contains("unread")));
}

#[test]
fn last_words_arrive_before_the_close() {
    for encrypt in [false, true] {
        let mut pair = Pair::new(encrypt);
        let (link, accepted) = pair.open();
        pair.callee.send(accepted, b"bye");
        pair.callee.close(accepted);
        pair.caller.send(link, &noise(1 << 20));
        pair.until(|pair| matches!(pair.caller_events.last(), Some(Event::Closed { .. })));
        assert_eq!(pair.caller_events[0], Event::Frame { link, bytes: b"bye".into() });
    }
}

#[test]
fn connecting_retries_and_keeps_what_was_sent() {
    let mut pair = Pair::new(false);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let target =
        std::mem::replace(&mut pair.peer.address, format!("localhost:{}", listener.local_addr().unwrap().port()));
    listener.set_nonblocking(true).unwrap();
    let link = pair.caller.connect(&pair.peer);
    pair.caller.send(link, b"early");
    pair.until(|pair| {
        drop(listener.accept());
        pair.caller_events.len() == 3
    });
    assert!(pair.caller_events.iter().all(|event| matches!(event, Event::Unreachable { refused: false, .. })));
    pair.relay = Some(Relay { listener, target, ends: None, seen: Vec::new() });
    pair.until(|pair| matches!(pair.callee_events.last(), Some(Event::Frame { bytes, .. }) if bytes == b"early"));
}

#[test]
fn the_wrong_peer_expect_refusal_with_the_reason() {
    for encrypt in [false, true] {
        Pair::of(Identity::new("a", 0, &Key([2; 32]), encrypt), identity("b", encrypt)).expect_refusal("another key");
        Pair::of(identity("a", encrypt), identity("c", encrypt)).expect_refusal("the node at that address is `c`");
    }
    Pair::of(identity("a", false), identity("b", true)).expect_refusal("only encrypted");
    let mut later = identity("b", false);
    later.version = "9.0.0/4".into();
    Pair::of(identity("a", false), later).expect_refusal(&format!("it runs Tappet 9.0.0/4, and this is {}", version()));

    let mut pair = Pair::new(false);
    pair.peer.process = 7;
    assert!(matches!(pair.first_event(), Event::Closed { reason, .. } if reason.contains("has ended")));
}

#[test]
fn encryption_hides_frames_and_a_recording_opens_nothing() {
    for encrypt in [false, true] {
        let mut pair = Pair::new(encrypt);
        let recording = pair.overhear(b"confidential");
        assert_eq!(recording.windows(12).any(|bytes| bytes == b"confidential"), !encrypt);
        let replay = pair.stranger(&recording);
        pair.until(|_| is_closed(&replay));
        assert_eq!(pair.callee_events, []);
    }
}

#[test]
fn garbage_is_dropped() {
    for encrypt in [false, true] {
        let mut pair = Pair::new(encrypt);
        let greeting = Opening::greeting(&version(), encrypt, 0).unwrap().0;
        let half = [&greeting[..greeting::BYTES / 4], &noise(4096)].concat();
        for garbage in [b"GET / HTTP/1.1\r\n\r\n".into(), noise(4096), half, [&greeting[..], &noise(4096)].concat()] {
            let stranger = pair.stranger(&garbage);
            pair.until(|_| is_closed(&stranger));
        }
        pair.open();
    }
}

#[test]
fn idle_strangers_make_room_and_time_out() {
    let mut pair = Pair::new(false);
    let mut idle = Vec::new();
    for _ in 0..HANDSHAKES_MAX + 20 {
        idle.push(pair.stranger(b"TAP"));
        pair.callee.poll(Some(Duration::ZERO), &mut Vec::new()).unwrap();
    }
    let (link, _) = pair.open();
    assert!(idle[..20].iter().all(is_closed));
    pair.until(|_| idle.iter().all(is_closed));
    pair.caller.send(link, b"still open");
    pair.until(|pair| matches!(pair.callee_events[..], [Event::Frame { .. }]));
}

#[test]
fn no_wake_is_lost() {
    let mut endpoint = Endpoint::new(identity("a", false)).unwrap();
    for _ in 0..200 {
        let waker = endpoint.waker();
        let thread = thread::spawn(move || waker.wake());
        let start = Instant::now();
        endpoint.poll(Some(PATIENCE), &mut Vec::new()).unwrap();
        assert!(start.elapsed() < PATIENCE, "the poll was not woken");
        thread.join().unwrap();
    }
}
