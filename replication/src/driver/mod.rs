//! The core of the driver: the source and sink of every batch, and the one authority on placement.

mod checkpoint;
mod copies;
mod members;

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use self::checkpoint::Checkpoint;
use self::copies::{Copies, Pressure, View};
use self::members::{Drain, Members};
use crate::inbox::Inbox;
use crate::links::Links;
use crate::message::{Body, Bundle, Fetch, Report};
use crate::outbox::Outbox;
use crate::placement::{FIRST, Placement, Role};
use crate::transfer::Uploads;
use crate::{
    Batch, Chunk, Config, CopyStatus, DriverAction, DriverInput, Loss, Mode, NodeId, NodeStatus, Peer, SliceId, Status,
    load,
};

pub struct Driver {
    config: Config,
    links: Links,
    members: Members,
    copies: Copies,
    placement: Option<Arc<Placement>>,
    outbox: Outbox,
    inbox: Inbox,
    /// The starting state of each slice, until the first placement's copies have it.
    start: Vec<Bytes>,
    resumed: bool,
    uploads: Uploads,
    checkpoint: Option<Checkpoint>,
    submitted: Batch,
    written: Batch,
    stable: Batch,
    /// The most that any sound node keeps for sending again.
    nodes_retain_bytes: usize,
    /// How much longer the job has lately been idle for want of a stable batch than not.
    blocked: Duration,
    finishing: bool,
    ended: bool,
    actions: VecDeque<DriverAction>,
}

impl Driver {
    /// The first placement waits for the `expected` nodes, or for `give_up`. `start` has a snapshot for each of
    /// [`Shape::slices`](crate::Shape::slices).
    pub fn new(config: Config, expected: &[NodeId], start: Option<Vec<Bytes>>, now: Duration) -> Driver {
        let slices = config.shape.len() - 1;
        assert!(start.as_ref().is_none_or(|start| start.len() == slices), "each slice needs one starting snapshot");
        let mut members = Members::default();
        for &node in expected {
            members.entry(node);
        }
        Driver {
            links: Links::new(&config, now),
            members,
            copies: Copies::new(&config.shape),
            placement: None,
            outbox: Outbox::new(Peer::Driver, &config.shape),
            inbox: Inbox::new(&config.shape, SliceId::DRIVER, 0),
            resumed: start.is_some(),
            start: start.unwrap_or_default(),
            uploads: Uploads::default(),
            checkpoint: None,
            submitted: 0,
            written: 0,
            stable: 0,
            nodes_retain_bytes: 0,
            blocked: Duration::ZERO,
            finishing: false,
            ended: false,
            actions: VecDeque::new(),
            config,
        }
    }

    pub fn handle(&mut self, now: Duration, input: DriverInput) {
        let beat_due = self.links.advance(now);
        if self.ended {
            return;
        }
        match input {
            DriverInput::Tick => {}
            DriverInput::LinkUp(node) => self.reset_link(node, true),
            DriverInput::LinkDown(node) => self.reset_link(node, false),
            DriverInput::Message(node, message) => {
                if let Some(body) = self.links.receive(Peer::Node(node), message) {
                    self.receive(node, body);
                }
            }
            DriverInput::Gone(node) => {
                self.forget(node);
                self.members.entry(node).gone = true;
            }
            DriverInput::Drain(node) => self.members.entry(node).drain = Drain::Asked,
            DriverInput::Submit { header, chunks, checkpoint } => self.submit(header, chunks, checkpoint),
            DriverInput::Written(batch) => {
                assert!(batch <= self.inbox.taken(), "batch {batch} was written before it was given out");
                self.written = self.written.max(batch);
            }
            DriverInput::Finish => self.finishing = true,
        }
        if beat_due && let Err(loss) = self.beat() {
            return self.end(DriverAction::Lost(loss));
        }
        let stable = self.stable;
        if let Some(checkpoint) = self.checkpoint.take_if(|open| open.is_whole() && open.batch <= stable) {
            let batch = checkpoint.batch;
            self.actions.push_back(DriverAction::Checkpoint { batch, snapshots: checkpoint.into_snapshots() });
        }
        if self.finishing && self.written == self.submitted && self.checkpoint.is_none() {
            self.end(DriverAction::Finished);
        }
    }

    pub fn poll_action(&mut self) -> Option<DriverAction> {
        match self.links.poll_send() {
            Some((Peer::Node(node), message)) => Some(DriverAction::Send(node, message)),
            Some((Peer::Driver, _)) => unreachable!("the driver has no link to itself"),
            None => self.actions.pop_front(),
        }
    }

    pub fn wake_at(&self) -> Duration {
        self.links.next_beat
    }

    /// Whether the source may submit a batch. Any input can change the answer.
    pub fn has_room(&self) -> bool {
        self.placement.is_some()
            && !self.finishing
            && !self.ended
            && self.submitted - self.written < self.config.limits.in_flight_batches.max(1)
            && !self.unstable_reaches(1)
    }

    /// The number that the next submitted batch gets.
    pub fn next_batch(&self) -> Batch {
        self.submitted + 1
    }

    pub fn status(&self) -> Status {
        let node = |(node, member): (NodeId, &members::Member)| {
            let copies = self.copies.iter().filter(|copy| copy.placed.node == node).map(|copy| CopyStatus {
                slice: copy.placed.slice,
                primary: copy.placed.role == Role::Primary,
                mode: copy.mode,
                processed: copy.processed,
                buffered_bytes: copy.buffered_bytes,
            });
            let state = self.members.state(node, &self.links);
            NodeStatus { node, state, load: load::share(member.load_millionths), copies: copies.collect() }
        };
        Status {
            placement: self.copies.epoch,
            submitted: self.submitted,
            written: self.written,
            stable: self.stable,
            settled: self.copies.is_settled(&self.members)
                && self.copies.iter().all(|copy| self.members.is_sound(copy.placed.node, &self.links)),
            cuts: self.copies.cuts,
            nodes: self.members.iter().map(node).collect(),
        }
    }

    /// Whether what is not yet stable has reached its limit divided by `divisor`.
    fn unstable_reaches(&self, divisor: usize) -> bool {
        let limits = &self.config.limits;
        let bytes = self.outbox.retained_bytes().max(self.nodes_retain_bytes);
        let batches = self.submitted - self.stable;
        batches > 0 && (batches >= limits.unstable_batches / divisor as u64 || bytes >= limits.unstable_bytes / divisor)
    }

    fn submit(&mut self, header: Bytes, chunks: Vec<Chunk>, checkpoint: bool) {
        // Room is not asserted, because an input between the caller's check and this one may have taken it.
        let placement = self.placement.clone().filter(|_| !self.finishing).expect("a batch came without room");
        self.submitted += 1;
        let batch = self.submitted;
        if checkpoint {
            self.fail_checkpoint_if(|_| true);
            self.checkpoint = Checkpoint::start(batch, &self.config.shape, &placement, &mut self.links);
            if self.checkpoint.is_none() {
                self.actions.push_back(DriverAction::CheckpointFailed { batch });
            }
        }
        self.outbox.publish(SliceId::DRIVER, batch, header, chunks, &mut self.links);
        while let Some(bundle) = self.outbox.local.pop_front() {
            self.deliver(&bundle);
        }
    }

    fn deliver(&mut self, bundle: &Bundle) {
        self.inbox.add(bundle);
        while let Some((batch, slot)) = self.inbox.take() {
            self.actions.push_back(DriverAction::Output { batch, header: slot.header, chunks: slot.chunks });
        }
    }

    fn reset_link(&mut self, node: NodeId, up: bool) {
        let peer = Peer::Node(node);
        self.members.entry(node).told = 0;
        self.links.reset(peer, up);
        self.outbox.reset(peer);
        self.uploads.reset(peer);
        self.fail_checkpoint_if(|open| open.awaits(|_, download| download.from == peer));
        self.beat_to(node);
    }

    fn forget(&mut self, node: NodeId) {
        self.members.entry(node).fit = false;
        self.copies.end(node);
    }

    fn receive(&mut self, node: NodeId, body: Body) {
        let peer = Peer::Node(node);
        match body {
            Body::Bundle(bundle) if bundle.from != SliceId::DRIVER => self.deliver(&bundle),
            Body::Report(report) => self.record(node, report),
            Body::Fetch(fetch) => self.serve_start(peer, fetch),
            Body::Got => self.uploads.got(peer, &mut self.links),
            Body::Cancel { transfer } => self.uploads.cancel(peer, transfer),
            Body::Piece(piece) => {
                self.links.send(peer, Body::Got);
                if let Some(checkpoint) = &mut self.checkpoint {
                    checkpoint.add_piece(peer, &piece);
                }
            }
            Body::Refused { transfer } => {
                self.fail_checkpoint_if(|open| open.awaits(|_, download| download.is(peer, transfer)));
            }
            _ => {}
        }
    }

    fn record(&mut self, node: NodeId, report: Report) {
        let member = self.members.entry(node);
        member.gone = false;
        member.hears = report.hears;
        member.load_millionths = report.load_millionths;
        member.retained_bytes = report.retained_bytes;
        let old = member.incarnation.replace(report.incarnation);
        if old != Some(report.incarnation) {
            // A drain that came before the first process did is still to be done, unless it was answered.
            if old.is_some() || member.drain == Drain::Done {
                member.drain = Drain::No;
            }
            self.forget(node);
        }
        for copy in &report.copies {
            self.copies.record(node, copy, &self.config.shape, self.links.awake);
        }
    }

    fn serve_start(&mut self, peer: Peer, fetch: Fetch) {
        let position = self.config.shape.position(fetch.slice).and_then(|position| position.checked_sub(1));
        let Some(bytes) = position.and_then(|position| self.start.get(position)) else {
            return self.links.send(peer, Body::Refused { transfer: fetch.transfer });
        };
        self.uploads.ask(peer, fetch);
        self.uploads.due(fetch.slice, 0, &mut self.links);
        self.uploads.taken(fetch.slice, 0, bytes, &mut self.links);
    }

    fn fail_checkpoint_if(&mut self, failed: impl FnOnce(&Checkpoint) -> bool) {
        if let Some(checkpoint) = self.checkpoint.take_if(|open| failed(open)) {
            self.actions.push_back(DriverAction::CheckpointFailed { batch: checkpoint.batch });
            checkpoint.cancel(&mut self.links);
        }
    }

    fn beat(&mut self) -> Result<(), Loss> {
        self.members.review(&self.links, &self.config.limits, |members, node| self.copies.has_last_copy(members, node));
        let sound = self.members.iter().filter(|&(node, _)| self.members.is_sound(node, &self.links));
        self.nodes_retain_bytes = sound.map(|(_, member)| member.retained_bytes as usize).max().unwrap_or(0);
        if self.placement.is_some() || self.has_gathered()? {
            self.stabilise();
            self.arrange()?;
        }
        for node in self.members.iter().map(|(node, _)| node).collect::<Vec<_>>() {
            self.beat_to(node);
            if self.members.get(node).drain == Drain::Asked && self.placement.is_some() && self.copies.is_unused(node) {
                self.members.entry(node).drain = Drain::Done;
                self.actions.push_back(DriverAction::Drained(node));
            }
        }
        Ok(())
    }

    fn has_gathered(&self) -> Result<bool, Loss> {
        let late = self.links.awake >= self.config.limits.give_up;
        let all = self.members.iter().all(|(_, member)| member.fit || member.gone);
        match self.members.eligible().is_empty() {
            true if late || self.members.iter().all(|(_, member)| member.gone) => Err(Loss::NoNodes),
            true => Ok(false),
            false => Ok(all || late),
        }
    }

    fn stabilise(&mut self) {
        let stable = self.copies.acknowledged().map_or(self.written, |batch| batch.min(self.written));
        self.stable = self.stable.max(stable);
        self.outbox.release(self.stable);
    }

    fn pressure(&mut self) -> Pressure {
        let limits = &self.config.limits;
        let idle = self.written == self.submitted && self.unstable_reaches(1);
        self.blocked =
            if idle { self.blocked + limits.heartbeat } else { self.blocked.saturating_sub(limits.heartbeat) };
        if self.blocked > limits.patience {
            self.blocked = Duration::ZERO;
            Pressure::Blocking
        } else if self.unstable_reaches(2) {
            Pressure::High
        } else {
            Pressure::Low
        }
    }

    fn arrange(&mut self) -> Result<(), Loss> {
        let pressure = self.pressure();
        let Driver { config, members, links, written, stable, copies, resumed, .. } = self;
        let view = View { config, members, links, written: *written, stable: *stable, pressure };
        if let Some(placement) = copies.arrange(&view, *resumed)? {
            let is_cut = |peer, slice| !placement.of(slice).any(|copy| Peer::Node(copy.node) == peer);
            self.fail_checkpoint_if(|open| open.awaits(|slice, download| is_cut(download.from, slice)));
            self.uploads.refuse(&mut self.links, is_cut);
            self.outbox.place(&placement, &mut self.links);
            self.placement = Some(Arc::new(placement));
        }
        if !self.copies.iter().any(|copy| copy.placed.since == FIRST && copy.mode == Mode::Rebuilding) {
            self.start.clear();
        }
        Ok(())
    }

    fn beat_to(&mut self, node: NodeId) {
        let peer = Peer::Node(node);
        if !self.links.wants_beats(peer) {
            return;
        }
        if let Some(placement) = &self.placement
            && mem::replace(&mut self.members.entry(node).told, placement.epoch) < placement.epoch
        {
            self.links.send(peer, Body::Placement(placement.clone()));
        }
        // The order matters. A batch is stable only for the copies in the latest placement, and bundles need both.
        self.links.send(peer, Body::Stable(self.stable));
        self.outbox.peer_adopted(peer, self.copies.epoch, &mut self.links);
    }

    fn end(&mut self, action: DriverAction) {
        self.ended = true;
        for peer in self.links.peers() {
            self.links.send(peer, Body::End);
        }
        self.actions.push_back(action);
    }

    #[cfg(test)]
    pub(crate) fn contents(&self) -> (&Outbox, &Inbox) {
        (&self.outbox, &self.inbox)
    }
}
