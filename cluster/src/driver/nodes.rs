//! The job processes of a run, as they come and go.

use std::time::{Duration, Instant};

use tappet_engine::RunError;
use tappet_replication::{Message, NODES_MAX, NodeId};

use super::{draw_run_id, failed};
use crate::file::Cluster;
use crate::job::protocol::{Control, Frame, Start, Terms, send_control, send_message};
use crate::link::{Endpoint, LinkId, Peer};
use crate::roster::{Roster, RosterEvent};

/// Once one node is ready, the others have this long, or as long again as that one took. They may still join later.
const STRAGGLER_WAIT: Duration = Duration::from_secs(2);

pub struct Nodes {
    roster: Roster,
    pub terms: Terms,
    /// By number. A name keeps its number.
    nodes: Vec<Node>,
    events: Vec<RosterEvent>,
    scratch: Vec<u8>,
}

#[derive(Default)]
struct Node {
    name: String,
    process: Option<(LinkId, Peer)>,
    /// Its process has compiled the job.
    is_ready: bool,
    is_draining: bool,
    absence: Option<String>,
}

pub enum Change {
    Ready(NodeId),
    /// Its process, which was ready, has ended.
    Left(NodeId, String),
    /// A node cannot take part. The reason names it.
    Refused(String),
    Draining(NodeId, bool),
    Message(NodeId, Message),
    Failed {
        node: NodeId,
        batch: u64,
        cause: String,
    },
}

/// The number of nodes whose address has the host of this one.
pub fn on_host_of(cluster: &Cluster, address: &str) -> usize {
    let host = |address: &str| address.rsplit_once(':').map(|(host, _)| host.to_owned());
    cluster.nodes.iter().filter(|node| host(&node.address) == host(address)).count()
}

impl Nodes {
    pub fn new(cluster: Cluster, job_name: &str, terms: Terms) -> Result<Nodes, RunError> {
        let nodes = cluster.nodes.iter().map(|node| Node { name: node.name.clone(), ..Node::default() }).collect();
        let roster = Roster::new(cluster, job_name).map_err(|error| failed(format!("cannot make links: {error}")))?;
        Ok(Nodes { roster, terms, nodes, events: Vec::new(), scratch: Vec::new() })
    }

    pub fn endpoint(&mut self) -> &mut Endpoint {
        self.roster.endpoint()
    }

    pub fn name(&self, node: NodeId) -> &str {
        &self.nodes[usize::from(node.0)].name
    }

    pub fn all(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.nodes.len() as u16).map(NodeId)
    }

    pub fn ready(&self) -> impl Iterator<Item = NodeId> {
        self.all().filter(|&node| self.link(node).is_some())
    }

    pub fn is_draining(&self, node: NodeId) -> bool {
        self.nodes[usize::from(node.0)].is_draining
    }

    /// The link to its process, once that is ready.
    pub fn link(&self, node: NodeId) -> Option<LinkId> {
        let node = self.nodes.get(usize::from(node.0)).filter(|node| node.is_ready)?;
        node.process.as_ref().map(|(link, _)| *link)
    }

    pub fn send(&mut self, node: NodeId, message: &Message) {
        if let Some(link) = self.link(node) {
            send_message(self.roster.endpoint(), link, message, &mut self.scratch);
        }
    }

    pub fn send_control(&mut self, node: NodeId, control: &Control) {
        if let Some(link) = self.link(node) {
            send_control(self.roster.endpoint(), link, control);
        }
    }

    /// Tells the processes that are ready of one another.
    pub fn introduce(&mut self) {
        let member = |node: NodeId| Some((node.0, self.nodes[usize::from(node.0)].process.clone()?.1));
        let members = Control::Members(self.ready().filter_map(member).collect());
        self.all().for_each(|node| self.send_control(node, &members));
    }

    /// Ends the node's process. A fresh one joins later.
    pub fn replace(&mut self, node: NodeId) {
        let node = &mut self.nodes[usize::from(node.0)];
        node.is_ready = false;
        node.process.take().into_iter().for_each(|(link, _)| self.roster.restart(link));
    }

    /// Starts another run, with fresh processes.
    pub fn replace_all(&mut self) -> Result<(), RunError> {
        self.all().for_each(|node| self.replace(node));
        self.terms.run = draw_run_id()?;
        Ok(())
    }

    /// Waits for the nodes, but for the first no longer than `limit`. Unless it is `patient`, it does not wait for a
    /// node that is known to be down even then. Gives the reason for each that is not ready.
    pub fn gather(&mut self, limit: Duration, patient: bool) -> Result<Vec<String>, RunError> {
        let (started, mut grace) = (Instant::now(), None);
        loop {
            let (waited, any_ready) = (started.elapsed(), self.ready().next().is_some());
            grace = any_ready.then(|| grace.unwrap_or(waited + STRAGGLER_WAIT.max(waited)));
            let all_known = self.nodes.iter().all(|node| node.is_ready || node.absence.is_some());
            match grace.unwrap_or(limit).checked_sub(waited) {
                Some(left) if !all_known || patient && !any_ready => self.poll(left, &mut Vec::new())?,
                _ => break,
            }
        }
        let reason = |node: &Node| node.absence.clone().unwrap_or(format!("node `{}`: it does not answer", node.name));
        Ok(self.nodes.iter().filter(|node| !node.is_ready).map(reason).collect())
    }

    pub fn poll(&mut self, timeout: Duration, changes: &mut Vec<Change>) -> Result<(), RunError> {
        let mut events = std::mem::take(&mut self.events);
        let polled = self.roster.poll(Some(timeout), &mut events);
        polled.map_err(|error| failed(format!("cannot wait for the links: {error}")))?;
        changes.extend(events.drain(..).filter_map(|event| self.handle(event)));
        self.events = events;
        Ok(())
    }

    fn number(&mut self, name: &str) -> Option<usize> {
        self.nodes.iter().position(|node| node.name == name).or_else(|| {
            (self.nodes.len() < NODES_MAX).then(|| {
                self.nodes.push(Node { name: name.to_owned(), ..Node::default() });
                self.nodes.len() - 1
            })
        })
    }

    fn at(&mut self, link: LinkId) -> Option<(NodeId, &mut Node)> {
        let has_link = |(_, node): &(u16, &mut Node)| node.process.as_ref().is_some_and(|(own, _)| *own == link);
        (0..).zip(&mut self.nodes).find(has_link).map(|(number, node)| (NodeId(number), node))
    }

    fn handle(&mut self, event: RosterEvent) -> Option<Change> {
        match event {
            RosterEvent::Joined { link, peer, draining } => {
                let Some(number) = self.number(&peer.name) else {
                    return Some(Change::Refused(format!("node `{}`: a run has at most {NODES_MAX} nodes", peer.name)));
                };
                let nodes_on_host = on_host_of(self.roster.cluster(), &peer.address);
                let start = Start { node: number as u16, nodes_on_host, terms: self.terms.clone() };
                send_control(self.roster.endpoint(), link, &Control::Start(Box::new(start)));
                let name = peer.name.clone();
                self.nodes[number] =
                    Node { name, process: Some((link, peer)), is_draining: draining, ..Node::default() };
                None
            }
            RosterEvent::Left { link, reason } => {
                let (id, node) = self.at(link)?;
                (node.process, node.absence) = (None, Some(format!("node `{}`: {reason}", node.name)));
                std::mem::take(&mut node.is_ready).then_some(Change::Left(id, reason))
            }
            RosterEvent::Draining { link, draining } => {
                let (id, node) = self.at(link)?;
                node.is_draining = draining;
                node.is_ready.then_some(Change::Draining(id, draining))
            }
            RosterEvent::Absent { name, reason, refused } => {
                let number = self.number(&name)?;
                self.nodes[number].absence = Some(reason.clone());
                refused.then_some(Change::Refused(reason))
            }
            RosterEvent::Frame { link, bytes } => {
                let (id, node) = self.at(link)?;
                match (Frame::decode(bytes), node.is_ready) {
                    (Some(Frame::Message(message)), true) => Some(Change::Message(id, message)),
                    (Some(Frame::Control(Control::Failed { batch, cause })), true) => {
                        Some(Change::Failed { node: id, batch, cause })
                    }
                    (Some(Frame::Control(Control::Ready)), false) => {
                        node.is_ready = true;
                        Some(Change::Ready(id))
                    }
                    (Some(Frame::Control(Control::Failed { cause, .. })), false) => {
                        Some(Change::Refused(node.absence.insert(format!("node `{}`: {cause}", node.name)).clone()))
                    }
                    (_, was_ready) => {
                        self.replace(id);
                        was_ready.then(|| Change::Left(id, "it sent a malformed message".to_owned()))
                    }
                }
            }
        }
    }
}
