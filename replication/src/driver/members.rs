//! Which nodes may hold copies. Those that may all hear the driver and one another.

use std::cmp::Reverse;
use std::time::Duration;

use crate::links::Links;
use crate::planted::{Bug, planted};
use crate::shape::Epoch;
use crate::{Limits, NODES_MAX, NodeId, NodeState, Peer};

#[derive(Default)]
pub(super) struct Members(Vec<Member>);

#[derive(Default)]
pub(super) struct Member {
    /// It was expected, or has had a link.
    pub known: bool,
    pub incarnation: Option<u64>,
    /// Its process has ended.
    pub gone: bool,
    pub fit: bool,
    pub drain: Drain,
    pub hears: Vec<NodeId>,
    apart_since: Option<Duration>,
    pub load_millionths: u64,
    pub retained_bytes: u64,
    /// The last placement sent on its present link.
    pub told: Epoch,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Drain {
    #[default]
    No,
    Asked,
    Done,
}

impl Members {
    pub fn entry(&mut self, node: NodeId) -> &mut Member {
        let position = usize::from(node.0);
        assert!(position < NODES_MAX, "node ids are below {NODES_MAX}");
        if self.0.len() <= position {
            self.0.resize_with(position + 1, Member::default);
        }
        self.0[position].known = true;
        &mut self.0[position]
    }

    pub fn get(&self, node: NodeId) -> &Member {
        &self.0[usize::from(node.0)]
    }

    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &Member)> {
        self.0.iter().enumerate().filter(|(_, member)| member.known).map(|(id, member)| (NodeId(id as u16), member))
    }

    fn select(&self, wanted: impl Fn(NodeId, &Member) -> bool) -> Vec<NodeId> {
        self.iter().filter(|&(node, member)| wanted(node, member)).map(|(node, _)| node).collect()
    }

    /// Whether other copies may be dropped on the strength of one on this node.
    pub fn is_sound(&self, node: NodeId, links: &Links) -> bool {
        self.get(node).fit && links.is_lively(Peer::Node(node))
    }

    /// The nodes that should have copies.
    pub fn eligible(&self) -> Vec<NodeId> {
        let staying = self.select(|_, member| member.fit && member.drain == Drain::No);
        if staying.is_empty() { self.select(|_, member| member.fit && member.drain == Drain::Asked) } else { staying }
    }

    pub fn state(&self, node: NodeId, links: &Links) -> NodeState {
        let member = self.get(node);
        match member.drain {
            Drain::No if member.fit && links.is_up(Peer::Node(node)) => NodeState::Up,
            _ if member.fit && links.is_up(Peer::Node(node)) => NodeState::Draining,
            _ if !member.gone && links.is_lively(Peer::Node(node)) => NodeState::Apart,
            _ => NodeState::Down,
        }
    }

    fn apart(&self, one: NodeId, other: NodeId) -> bool {
        let hears = |from, to| self.get(from).hears.binary_search(&to).is_ok();
        one != other && !(hears(one, other) && hears(other, one))
    }

    /// Puts out silent nodes and one end of each broken link, and lets in nodes that reach all the rest.
    pub fn review(&mut self, links: &Links, limits: &Limits, has_last_copy: impl Fn(&Members, NodeId) -> bool) {
        for node in self.select(|node, member| member.fit && !links.heard_within(Peer::Node(node), limits.cut_after)) {
            self.entry(node).fit = false;
        }
        let mut sound = self.select(|node, _| self.is_sound(node, links));
        let broken = |members: &Members, sound: &[NodeId], node| {
            sound.iter().filter(|&&other| members.apart(node, other)).count()
        };
        // Two reports are never of quite the same moment, so a disagreement must last.
        let mut suspects = Vec::new();
        for node in self.select(|_, _| true) {
            let apart = sound.contains(&node) && broken(self, &sound, node) > 0 && !planted(Bug::IgnorePartitions);
            let member = self.entry(node);
            member.apart_since = apart.then(|| member.apart_since.unwrap_or(links.awake));
            if member.apart_since.is_some_and(|since| links.awake - since >= limits.silence) {
                suspects.push(node);
            }
        }
        while let Some(worst) = (suspects.iter().copied())
            .filter(|&node| broken(self, &suspects, node) > 0)
            .min_by_key(|&node| (has_last_copy(self, node), Reverse(broken(self, &suspects, node)), Reverse(node)))
        {
            self.entry(worst).fit = false;
            suspects.retain(|&node| node != worst);
            sound.retain(|&node| node != worst);
        }
        let outside = |node, member: &Member| {
            !member.fit && !member.gone && member.incarnation.is_some() && links.is_lively(Peer::Node(node))
        };
        for node in self.select(outside) {
            if broken(self, &sound, node) == 0 {
                self.entry(node).fit = true;
                sound.push(node);
            }
        }
    }
}
