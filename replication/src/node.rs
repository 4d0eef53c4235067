//! The core of a node: it holds the copies that the driver's placement gives it.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use crate::copy::{Shared, SliceCopy};
use crate::links::Links;
use crate::load::{self, Load};
use crate::message::{Beat, Body, Bundle, Report};
use crate::outbox::Outbox;
use crate::placement::{FIRST, Placement, Role};
use crate::planted::{Bug, planted};
use crate::shape::Epoch;
use crate::transfer::Uploads;
use crate::{Config, CopyId, Mode, NODES_MAX, NodeAction, NodeId, NodeInput, Peer, Replication, SliceId};

pub struct Node {
    me: NodeId,
    incarnation: u64,
    epoch: Epoch,
    /// Sorted by slice.
    copies: Vec<SliceCopy>,
    outbox: Outbox,
    load: Load,
    /// Peers that say that they do not hear the driver. Their primaries get no input.
    adrift: Vec<NodeId>,
    shared: Shared,
    finished: bool,
}

impl Node {
    /// `incarnation` must differ from that of every earlier `Node` with this id in the run.
    pub fn new(config: Config, me: NodeId, incarnation: u64, workers: usize, now: Duration) -> Node {
        assert!(usize::from(me.0) < NODES_MAX, "node ids are below {NODES_MAX}");
        Node {
            me,
            incarnation,
            epoch: 0,
            copies: Vec::new(),
            outbox: Outbox::new(Peer::Node(me), &config.shape),
            load: Load::new(workers, now),
            adrift: Vec::new(),
            shared: Shared {
                links: Links::new(&config, now),
                running: vec![0; config.shape.len()],
                config,
                uploads: Uploads::default(),
                actions: VecDeque::new(),
                stable: 0,
                transfers: 0,
            },
            finished: false,
        }
    }

    pub fn handle(&mut self, now: Duration, input: NodeInput) {
        let beat_due = self.shared.links.advance(now);
        if self.finished {
            return;
        }
        match input {
            NodeInput::Tick => {}
            NodeInput::LinkUp(peer) => self.reset_link(peer, true),
            NodeInput::LinkDown(peer) => self.reset_link(peer, false),
            NodeInput::Message(peer, message) => {
                if let Some(body) = self.shared.links.receive(peer, message) {
                    self.receive(peer, body);
                }
            }
            NodeInput::Ran { copy, batch, chunks, busy } => {
                let running = &mut self.shared.running[self.shared.config.shape.place(copy.slice)];
                *running = running.checked_sub(1).expect("each run is answered once");
                if let Some(position) = self.find(copy.slice) {
                    if self.copies[position].id == copy {
                        self.copies[position].ran(batch, busy);
                        self.outbox.publish(copy.slice, batch, Bytes::new(), chunks, &mut self.shared.links);
                    }
                    self.copies[position].advance(&mut self.shared);
                }
            }
            NodeInput::Snapshot { copy, batch, bytes } => {
                if self.copies.iter().any(|other| other.id == copy) {
                    self.shared.uploads.taken(copy.slice, batch, &bytes, &mut self.shared.links);
                }
            }
        }
        if self.finished {
            return;
        }
        while let Some(bundle) = self.outbox.local.pop_front() {
            self.deliver(&bundle);
        }
        if beat_due {
            self.measure_load(now);
            self.review();
            self.beat();
        }
    }

    pub fn poll_action(&mut self) -> Option<NodeAction> {
        let send = self.shared.links.poll_send().map(|(peer, message)| NodeAction::Send(peer, message));
        send.or_else(|| self.shared.actions.pop_front())
    }

    pub fn wake_at(&self) -> Duration {
        self.shared.links.next_beat
    }

    fn find(&self, slice: SliceId) -> Option<usize> {
        self.copies.binary_search_by_key(&slice, |copy| copy.id.slice).ok()
    }

    fn downloading(&self, peer: Peer, transfer: u64) -> Option<usize> {
        self.copies.iter().position(|copy| copy.download.as_ref().is_some_and(|download| download.is(peer, transfer)))
    }

    fn reset_link(&mut self, peer: Peer, up: bool) {
        if peer == Peer::Node(self.me) {
            return;
        }
        self.shared.links.reset(peer, up);
        self.shared.uploads.reset(peer);
        self.outbox.reset(peer);
        for copy in &mut self.copies {
            copy.download.take_if(|download| download.from == peer);
        }
        if up {
            self.beat_to([peer]);
            if peer == Peer::Driver {
                self.outbox.peer_adopted(peer, FIRST, &mut self.shared.links);
            }
        }
        self.review();
    }

    fn receive(&mut self, peer: Peer, body: Body) {
        match (peer, body) {
            (_, Body::Bundle(bundle)) => self.deliver(&bundle),
            (Peer::Node(node), Body::Beat(beat)) => {
                self.outbox.peer_adopted(peer, beat.epoch, &mut self.shared.links);
                self.adrift.retain(|&other| other != node);
                self.adrift.extend((!beat.hears_driver).then_some(node));
                for copy in self.copies.iter_mut().filter(|copy| copy.primary == Some(node)) {
                    if let Ok(found) = beat.costs.binary_search_by_key(&copy.id.slice, |(slice, _)| *slice) {
                        copy.primary_cost = Some(beat.costs[found].1);
                    }
                }
            }
            (Peer::Driver, Body::Stable(stable)) if stable > self.shared.stable => {
                self.shared.stable = stable;
                self.outbox.release(stable);
                for copy in &mut self.copies {
                    copy.advance(&mut self.shared);
                }
            }
            (Peer::Driver, Body::Placement(placement)) if placement.epoch > self.epoch => self.adopt(&placement),
            (Peer::Driver, Body::End) => {
                self.finished = true;
                self.shared.actions.push_back(NodeAction::Finished);
            }
            (_, Body::Fetch(fetch)) if self.find(fetch.slice).is_some() => {
                self.shared.uploads.ask(peer, fetch);
                self.review();
            }
            (_, Body::Fetch(fetch)) => self.shared.links.send(peer, Body::Refused { transfer: fetch.transfer }),
            (_, Body::Piece(piece)) => {
                self.shared.links.send(peer, Body::Got);
                if let Some(position) = self.downloading(peer, piece.transfer) {
                    self.copies[position].add_piece(&piece);
                    self.copies[position].advance(&mut self.shared);
                }
            }
            (_, Body::Got) => self.shared.uploads.got(peer, &mut self.shared.links),
            (_, Body::Cancel { transfer }) => self.shared.uploads.cancel(peer, transfer),
            (_, Body::Refused { transfer }) => {
                if let Some(position) = self.downloading(peer, transfer) {
                    self.copies[position].download = None;
                }
            }
            _ => {}
        }
    }

    fn deliver(&mut self, bundle: &Bundle) {
        for &slice in bundle.covers.iter() {
            if let Some(position) = self.find(slice) {
                self.copies[position].inbox.add(bundle);
                self.copies[position].advance(&mut self.shared);
            }
        }
    }

    fn adopt(&mut self, placement: &Placement) {
        let shape = &self.shared.config.shape;
        if !placement.copies.is_sorted_by_key(|placed| placed.slice)
            || placement.copies.iter().any(|placed| shape.position(placed.slice).is_none_or(|position| position == 0))
        {
            return;
        }
        self.epoch = placement.epoch;
        let mut old = mem::take(&mut self.copies);
        for placed in &placement.copies {
            if (placed.node, placed.incarnation) != (self.me, self.incarnation) {
                continue;
            }
            let id = CopyId { slice: placed.slice, since: placed.since };
            let mut copy = match old.iter().position(|copy| copy.id == id) {
                Some(position) => old.swap_remove(position),
                None => SliceCopy::new(placed, placement.resumed, &self.shared.config),
            };
            copy.role = placed.role;
            copy.primary = placement.primary(placed.slice);
            if copy.download.as_ref().is_some_and(|download| !takes_part(placement, download.from, placed.slice)) {
                copy.cancel_download(&mut self.shared);
            }
            self.copies.push(copy);
        }
        for copy in old {
            self.outbox.forget(copy.id.slice);
            copy.remove(&mut self.shared);
        }
        self.shared.uploads.refuse(&mut self.shared.links, |peer, slice| !takes_part(placement, peer, slice));
        self.outbox.place(placement, &mut self.shared.links);
        self.review();
        self.beat();
    }

    /// Puts each copy in the mode that it should be in.
    fn review(&mut self) {
        let shared = &mut self.shared;
        let wanted = match shared.config.replication {
            Replication::Auto => self.load.high,
            Replication::Active => false,
            Replication::Passive => true,
        };
        for copy in &mut self.copies {
            let primary_works = copy.primary.is_some_and(|primary| {
                (shared.links.is_lively(Peer::Node(primary)) && !self.adrift.contains(&primary))
                    || planted(Bug::NoTakeover)
            });
            let spare = copy.role == Role::Secondary && primary_works && !shared.uploads.waits_for(copy.id.slice);
            copy.set_passive(wanted && spare, shared);
            copy.advance(shared);
            if copy.mode() == Mode::Rebuilding {
                copy.fetch(shared);
            }
        }
    }

    /// A secondary counts for what its primary spends. Its own time falls when it is passive and leaps when it catches
    /// up, so going by that would flap.
    fn measure_load(&mut self, now: Duration) {
        let Some(window) = self.load.close_window(&self.shared.config, now) else { return };
        let mut total: u64 = 0;
        for copy in &mut self.copies {
            copy.cost = load::cost(mem::take(&mut copy.busy), window);
            let borrowed = copy.primary_cost.filter(|_| copy.role != Role::Primary && !planted(Bug::LoadAsMeasured));
            total = total.saturating_add(borrowed.unwrap_or(copy.cost));
        }
        self.load.judge(&self.shared.config, now, total);
    }

    fn beat(&mut self) {
        self.beat_to(self.shared.links.peers());
    }

    fn beat_to(&mut self, peers: impl IntoIterator<Item = Peer>) {
        let Shared { links, config, .. } = &mut self.shared;
        let cut_after = config.limits.cut_after;
        let primaries = self.copies.iter().filter(|copy| copy.role == Role::Primary);
        let costs: Arc<[_]> = primaries.map(|copy| (copy.id.slice, copy.cost)).collect();
        let hears_driver = links.is_up(Peer::Driver) && links.heard_within(Peer::Driver, cut_after / 2);
        for peer in peers {
            if !links.wants_beats(peer) {
                continue;
            }
            let body = if peer == Peer::Driver {
                let heard = |peer| match peer {
                    Peer::Node(node) if links.heard_within(peer, cut_after) => Some(node),
                    _ => None,
                };
                Body::Report(Report {
                    incarnation: self.incarnation,
                    load_millionths: self.load.millionths,
                    retained_bytes: self.outbox.retained_bytes() as u64,
                    hears: links.peers().filter_map(heard).collect(),
                    copies: self.copies.iter().map(|copy| copy.report(config)).collect(),
                })
            } else {
                Body::Beat(Beat { epoch: self.epoch, hears_driver, costs: costs.clone() })
            };
            links.send(peer, body);
        }
    }

    #[cfg(test)]
    pub(crate) fn contents(&self) -> (&Outbox, &[SliceCopy]) {
        (&self.outbox, &self.copies)
    }
}

/// Whether a snapshot of the slice may go to or come from the peer.
fn takes_part(placement: &Placement, peer: Peer, slice: SliceId) -> bool {
    match peer {
        Peer::Driver => true,
        Peer::Node(node) => placement.has(slice, node),
    }
}
