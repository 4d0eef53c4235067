//! The driver's hold on a cluster: a job process on every node that can be reached.
//!
//! Each node takes two links. One goes to the node, and keeps the job process alive; the other goes to that process.

use std::io;
use std::time::{Duration, Instant};

use crate::daemon::messages::{Reply, Request, decode, encode};
use crate::file::{Cluster, Node};
use crate::link::{Endpoint, Event, LinkId, Peer};

/// Keeps a job that crashes as it starts from occupying its nodes.
const RESTART_DELAY: Duration = Duration::from_millis(200);
const REREAD_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Debug, PartialEq, Eq)]
pub enum RosterEvent {
    /// A fresh job process is connected. Other job processes can connect to `peer`.
    Joined {
        link: LinkId,
        peer: Peer,
        draining: bool,
    },
    /// The job process or its node is gone. Another joins when the node allows.
    Left {
        link: LinkId,
        reason: String,
    },
    /// The node is to give up its slices, or may take some again.
    Draining {
        link: LinkId,
        draining: bool,
    },
    /// A node cannot take part. This is said again only if the reason changes, and the reason names the node.
    /// `refused` means that it runs, but has another version or key.
    Absent {
        name: String,
        reason: String,
        refused: bool,
    },
    Frame {
        link: LinkId,
        bytes: Vec<u8>,
    },
}

struct Member {
    node: Node,
    /// Whether the file still has it.
    is_listed: bool,
    is_drained: bool,
    node_link: Option<LinkId>,
    job: Option<(LinkId, Peer)>,
    has_joined: bool,
    /// When to call the node, if there is no link to it.
    call_at: Instant,
    absence: Option<String>,
}

impl Member {
    fn new(node: Node) -> Member {
        let call_at = Instant::now();
        let (node_link, job, absence) = (None, None, None);
        Member { node, is_listed: true, is_drained: false, node_link, job, has_joined: false, call_at, absence }
    }

    fn job_link(&self) -> Option<LinkId> {
        self.job.as_ref().map(|(link, _)| *link)
    }

    fn is_draining(&self) -> bool {
        self.is_drained || !self.is_listed
    }

    fn change(&mut self, is_listed: bool, is_drained: bool) -> Option<RosterEvent> {
        let was_draining = self.is_draining();
        (self.is_listed, self.is_drained) = (is_listed, is_drained);
        let link = self.job_link().filter(|_| self.has_joined && self.is_draining() != was_draining)?;
        Some(RosterEvent::Draining { link, draining: !was_draining })
    }

    fn absent(&mut self, reason: &str, refused: bool) -> Option<RosterEvent> {
        let reason = format!("node `{}` at {}: {reason}", self.node.name, self.node.address);
        let is_news = self.absence.replace(reason.clone()).as_ref() != Some(&reason);
        is_news.then(|| RosterEvent::Absent { name: self.node.name.clone(), reason, refused })
    }

    fn lose(&mut self, reason: String, endpoint: &mut Endpoint) -> Option<RosterEvent> {
        let joined = self.job_link().filter(|_| self.has_joined);
        self.hang_up(endpoint);
        match joined {
            Some(link) => Some(RosterEvent::Left { link, reason }),
            None => self.absent(&reason, false),
        }
    }

    fn hang_up(&mut self, endpoint: &mut Endpoint) {
        self.node_link.into_iter().chain(self.job_link()).for_each(|link| endpoint.close(link));
        (self.node_link, self.job, self.has_joined) = (None, None, false);
        self.call_at = Instant::now() + RESTART_DELAY;
    }

    fn handle(&mut self, event: Event, endpoint: &mut Endpoint) -> Option<RosterEvent> {
        match event {
            Event::Frame { link, bytes } if self.node_link == Some(link) => match decode(&bytes) {
                Some(Reply::Started { process, draining }) => {
                    let peer = Peer { process, ..self.node.peer() };
                    self.job = Some((endpoint.connect(&peer), peer));
                    self.change(self.is_listed, draining)
                }
                Some(Reply::Draining(draining)) => self.change(self.is_listed, draining),
                Some(Reply::Ended { reason }) if !self.has_joined => self.lose(reason, endpoint),
                // The job's own link closes too, after delivering its last frames.
                Some(Reply::Ended { .. }) => None,
                _ => self.lose("it sent a malformed reply".into(), endpoint),
            },
            Event::Frame { link, bytes } => Some(RosterEvent::Frame { link, bytes }),
            Event::Connected { link } => {
                let (link, peer) = self.job.clone().filter(|(job_link, _)| *job_link == link)?;
                (self.has_joined, self.absence) = (true, None);
                Some(RosterEvent::Joined { link, peer, draining: self.is_draining() })
            }
            Event::Unreachable { reason, refused, .. } => self.absent(&reason, refused),
            Event::Closed { reason, .. } => self.lose(reason, endpoint),
            Event::Accepted { .. } => None,
        }
    }
}

/// Dropping it ends the job's processes, as the driver's death does.
pub struct Roster {
    cluster: Cluster,
    job_name: String,
    endpoint: Endpoint,
    members: Vec<Member>,
    reread_at: Instant,
    link_events: Vec<Event>,
}

impl Roster {
    pub fn new(cluster: Cluster, job_name: &str) -> io::Result<Roster> {
        Ok(Roster {
            job_name: job_name.into(),
            endpoint: Endpoint::client(&cluster, "driver")?,
            members: cluster.nodes.iter().cloned().map(Member::new).collect(),
            reread_at: Instant::now() + REREAD_INTERVAL,
            link_events: Vec::new(),
            cluster,
        })
    }

    pub fn endpoint(&mut self) -> &mut Endpoint {
        &mut self.endpoint
    }

    /// The cluster, with the nodes that its file listed when it was last read.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Ends the job process at the far end of `link`, with no [`RosterEvent::Left`]. A fresh one joins later.
    pub fn restart(&mut self, link: LinkId) {
        if let Some(member) = self.members.iter_mut().find(|member| member.job_link() == Some(link)) {
            member.hang_up(&mut self.endpoint);
        }
    }

    /// As [`Endpoint::poll`].
    pub fn poll(&mut self, timeout: Option<Duration>, events: &mut Vec<RosterEvent>) -> io::Result<()> {
        let now = Instant::now();
        let mut due = self.reread_at;
        self.members.retain(|member| member.is_listed || member.node_link.is_some());
        for member in self.members.iter_mut().filter(|member| member.node_link.is_none()) {
            if member.call_at <= now {
                let link = *member.node_link.insert(self.endpoint.connect(&member.node.peer()));
                self.endpoint.send(link, &encode(&Request::Start { job: self.job_name.clone() }));
            } else {
                due = due.min(member.call_at);
            }
        }

        let timeout = timeout.unwrap_or(Duration::MAX).min(due.saturating_duration_since(now));
        self.endpoint.poll(Some(timeout), &mut self.link_events)?;
        for event in self.link_events.drain(..) {
            let link = Some(event.link());
            let owner = self.members.iter_mut().find(|member| member.job_link() == link || member.node_link == link);
            events.extend(owner.and_then(|member| member.handle(event, &mut self.endpoint)));
        }
        if self.reread_at <= now {
            self.reread_at = now + REREAD_INTERVAL;
            self.reread(events);
        }
        Ok(())
    }

    fn reread(&mut self, events: &mut Vec<RosterEvent>) {
        // A file that is half written, or wrong, changes nothing.
        let Ok(nodes) = self.cluster.reread_nodes() else { return };
        for member in &mut self.members {
            let listed = nodes.iter().find(|node| node.name == member.node.name);
            if !member.has_joined && listed != Some(&member.node) {
                member.hang_up(&mut self.endpoint);
            }
            events.extend(member.change(listed.is_some(), member.is_drained));
            if let Some(node) = listed {
                member.node.clone_from(node);
            }
        }
        for node in &nodes {
            if self.members.iter().all(|member| member.node.name != node.name) {
                self.members.push(Member::new(node.clone()));
            }
        }
        self.cluster.nodes = nodes;
    }
}
