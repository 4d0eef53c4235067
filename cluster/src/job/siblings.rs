//! A job process's links to the others of its run. Of each two, the one with the lower node number calls.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tappet_replication::{self as replication, NodeId, NodeInput};

use crate::link::{Endpoint, LinkId, Peer};

/// A call is refused until the other end has heard of the caller from the driver.
const RECALL_DELAY: Duration = Duration::from_millis(20);

pub struct Siblings {
    me: NodeId,
    members: BTreeMap<NodeId, Sibling>,
    node_at: BTreeMap<LinkId, NodeId>,
    /// Links that have come up or gone down, for the core.
    pub changes: Vec<NodeInput>,
}

struct Sibling {
    peer: Peer,
    link: Option<LinkId>,
    is_up: bool,
    call_at: Option<Instant>,
}

impl Siblings {
    pub fn new(me: NodeId) -> Siblings {
        Siblings { me, members: BTreeMap::new(), node_at: BTreeMap::new(), changes: Vec::new() }
    }

    pub fn node_at(&self, link: LinkId) -> Option<NodeId> {
        self.node_at.get(&link).copied()
    }

    pub fn link_to(&self, node: NodeId) -> Option<LinkId> {
        self.members.get(&node)?.link
    }

    pub fn set_members(&mut self, members: Vec<(u16, Peer)>, endpoint: &mut Endpoint) {
        let has_left = |(node, sibling): &(&NodeId, &Sibling)| !members.contains(&(node.0, sibling.peer.clone()));
        for node in self.members.iter().filter(has_left).map(|(node, _)| *node).collect::<Vec<_>>() {
            self.hang_up(node, endpoint);
            self.members.remove(&node);
        }
        for (node, peer) in members.into_iter().filter(|(node, _)| *node != self.me.0) {
            let call_at = (self.me.0 < node).then(Instant::now);
            self.members.entry(NodeId(node)).or_insert(Sibling { peer, link: None, is_up: false, call_at });
        }
    }

    /// Makes the calls that are due, and gives the time of the next.
    pub fn call(&mut self, now: Instant, endpoint: &mut Endpoint) -> Option<Instant> {
        for (node, sibling) in &mut self.members {
            if sibling.call_at.take_if(|at| *at <= now).is_some() {
                self.node_at.insert(*sibling.link.insert(endpoint.connect(&sibling.peer)), *node);
            }
        }
        self.members.values().filter_map(|sibling| sibling.call_at).min()
    }

    pub fn accepted(&mut self, link: LinkId, process: u64, endpoint: &mut Endpoint) {
        let Some((&node, _)) = self.members.iter().find(|(_, sibling)| sibling.peer.process == process) else {
            return endpoint.close(link);
        };
        self.hang_up(node, endpoint);
        self.node_at.insert(link, node);
        self.connected(link);
    }

    pub fn connected(&mut self, link: LinkId) {
        let Some(node) = self.node_at(link) else { return };
        let sibling = self.members.get_mut(&node).expect("only members have links");
        (sibling.link, sibling.is_up) = (Some(link), true);
        self.changes.push(NodeInput::LinkUp(replication::Peer::Node(node)));
    }

    pub fn broken(&mut self, link: LinkId, endpoint: &mut Endpoint) {
        self.node_at(link).into_iter().for_each(|node| self.hang_up(node, endpoint));
    }

    fn hang_up(&mut self, node: NodeId, endpoint: &mut Endpoint) {
        let sibling = self.members.get_mut(&node).expect("only members have links");
        if let Some(link) = sibling.link.take() {
            self.node_at.remove(&link);
            endpoint.close(link);
        }
        if std::mem::take(&mut sibling.is_up) {
            self.changes.push(NodeInput::LinkDown(replication::Peer::Node(node)));
        }
        sibling.call_at = (self.me < node).then(|| Instant::now() + RECALL_DELAY);
    }
}
