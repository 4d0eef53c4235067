//! What one core knows of its links: which are up, when each was last heard, and long messages in parts.

use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use bytes::Bytes;

use crate::message::Body;
use crate::planted::{Bug, planted};
use crate::{Config, Limits, Message, NODES_MAX, Peer};

pub(crate) struct Links {
    run: u64,
    limits: Limits,
    links: Vec<Link>,
    sends: VecDeque<(Peer, Message)>,
    /// Leaves out the time for which this process was itself stopped, so that it does not blame its peers on waking.
    pub awake: Duration,
    now: Duration,
    pub next_beat: Duration,
}

#[derive(Default)]
struct Link {
    up_since: Option<Duration>,
    heard: Option<Duration>,
    parts: Vec<u8>,
}

impl Links {
    pub fn new(config: &Config, now: Duration) -> Links {
        Links {
            run: config.run,
            limits: config.limits.clone(),
            links: Vec::new(),
            sends: VecDeque::new(),
            awake: Duration::ZERO,
            now,
            next_beat: now,
        }
    }

    /// Says whether a heartbeat is due.
    pub fn advance(&mut self, now: Duration) -> bool {
        self.awake += now.saturating_sub(self.now).min(self.limits.heartbeat * 2);
        self.now = self.now.max(now);
        let due = now >= self.next_beat;
        if due {
            self.next_beat = now + self.limits.heartbeat;
        }
        due
    }

    pub fn reset(&mut self, peer: Peer, up: bool) {
        let position = peer.position();
        assert!(position <= NODES_MAX, "node ids are below {NODES_MAX}");
        if self.links.len() <= position {
            self.links.resize_with(position + 1, Link::default);
        }
        let link = &mut self.links[position];
        link.up_since = up.then_some(self.awake);
        if !planted(Bug::KeepPartsOfOldLink) {
            link.parts = Vec::new();
        }
        self.sends.retain(|(to, _)| *to != peer);
    }

    pub fn peers(&self) -> impl Iterator<Item = Peer> + use<> {
        (0..self.links.len()).map(Peer::at)
    }

    pub fn is_up(&self, peer: Peer) -> bool {
        self.links.get(peer.position()).is_some_and(|link| link.up_since.is_some())
    }

    pub fn heard_within(&self, peer: Peer, time: Duration) -> bool {
        self.links.get(peer.position()).and_then(|link| link.heard).is_some_and(|heard| self.awake - heard < time)
    }

    pub fn is_lively(&self, peer: Peer) -> bool {
        self.is_up(peer) && self.heard_within(peer, self.limits.silence)
    }

    /// Heartbeats to a silent peer stop, or they would pile up. Those already sent start the exchange again.
    pub fn wants_beats(&self, peer: Peer) -> bool {
        let Some(Link { up_since: Some(since), heard, .. }) = self.links.get(peer.position()) else { return false };
        self.awake - heard.unwrap_or_default().max(*since) < self.limits.cut_after
    }

    pub fn part_bytes(&self) -> usize {
        self.limits.part_bytes.max(1)
    }

    pub fn send(&mut self, peer: Peer, body: Body) {
        if !self.is_up(peer) {
            return;
        }
        let payload_bytes = body.payload_bytes();
        let message = Message { run: self.run, body };
        if payload_bytes <= self.part_bytes() {
            return self.sends.push_back((peer, message));
        }
        let mut encoded = Vec::with_capacity(payload_bytes + crate::message::FIELDS_BYTES_MAX);
        message.encode(&mut encoded);
        let mut rest = Bytes::from(encoded);
        while !rest.is_empty() {
            let bytes = rest.split_to(rest.len().min(self.part_bytes()));
            self.sends.push_back((peer, Message { run: self.run, body: Body::Part { last: rest.is_empty(), bytes } }));
        }
    }

    pub fn poll_send(&mut self) -> Option<(Peer, Message)> {
        self.sends.pop_front()
    }

    /// Gives whole messages of this run.
    pub fn receive(&mut self, peer: Peer, message: Message) -> Option<Body> {
        let link = self.links.get_mut(peer.position()).filter(|link| link.up_since.is_some())?;
        if message.run != self.run && !planted(Bug::IgnoreRunId) {
            return None;
        }
        link.heard = Some(self.awake);
        let Body::Part { last, bytes } = message.body else { return Some(message.body) };
        link.parts.extend_from_slice(&bytes);
        if !last {
            return None;
        }
        let whole = Message::decode(mem::take(&mut link.parts).into());
        if whole.is_err() {
            // Carrying on would leave a gap that nothing fills. A link that counts as down gets its node cut.
            self.reset(peer, false);
        }
        whole.ok().map(|message| message.body)
    }
}
