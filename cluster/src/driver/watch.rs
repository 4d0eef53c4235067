//! Tells the user, and the nodes' status, how the run stands.

use std::collections::BTreeMap;

use tappet_engine::RunError;
use tappet_engine::pieces::Pieces;
use tappet_replication::{CopyStatus, Mode, NodeId, NodeState, SliceId, Status};

use super::Notice;
use super::nodes::Nodes;
use super::standing::{Line, NodeView};
use super::timeline::Timeline;
use crate::job::protocol::Control;
use crate::link::LinkId;
use crate::status::Slice;

pub struct Watch<'a> {
    pieces: &'a Pieces,
    timeline: Option<Timeline>,
    /// To the owner of a standing job.
    pub line: Option<&'a Line>,
    tell: &'a mut dyn FnMut(Notice),
    /// What was last said of each node's process.
    seen: BTreeMap<NodeId, Seen>,
    /// The last placement that was seen to be complete.
    settled: Option<u64>,
}

struct Seen {
    link: LinkId,
    copies: Vec<(SliceId, bool, Mode)>,
    /// None until it has been up.
    is_reached: Option<bool>,
    is_passive: bool,
}

impl<'a> Watch<'a> {
    pub fn new(
        pieces: &'a Pieces,
        timeline: Option<Timeline>,
        line: Option<&'a Line>,
        tell: &'a mut dyn FnMut(Notice),
    ) -> Watch<'a> {
        Watch { pieces, timeline, line, tell, seen: BTreeMap::new(), settled: None }
    }

    pub fn trouble(&mut self, text: String) {
        (self.tell)(Notice::Trouble(text));
    }

    pub fn news(&mut self, text: String) {
        (self.tell)(Notice::News(text));
    }

    pub fn joined(&mut self, name: &str) {
        self.news(format!("node `{name}` has joined"));
    }

    pub fn lost(&mut self, name: &str, reason: &str) {
        self.trouble(format!("node `{name}` is lost: {reason}"));
    }

    pub fn review(&mut self, status: &Status, nodes: &mut Nodes) -> Result<(), RunError> {
        for node in &status.nodes {
            let Some(link) = nodes.link(node.node) else { continue };
            let fresh = Seen { link, copies: Vec::new(), is_reached: None, is_passive: false };
            let mut seen = self.seen.remove(&node.node).filter(|seen| seen.link == link).unwrap_or(fresh);
            self.review_state(&mut seen, node.state, nodes.name(node.node));
            let copies: Vec<_> = node.copies.iter().map(|copy| (copy.slice, copy.primary, copy.mode)).collect();
            if copies != seen.copies {
                seen.copies = copies;
                let slices = node.copies.iter().map(|copy| self.describe(copy)).collect();
                nodes.send_control(node.node, &Control::Report(slices));
                self.review_modes(&mut seen, nodes.name(node.node));
            }
            self.seen.insert(node.node, seen);
        }
        if status.settled && self.settled.replace(status.placement).is_some_and(|last| last != status.placement) {
            let holders = status.nodes.iter().filter(|node| !node.copies.is_empty()).count();
            self.news(match holders.min(nodes.terms.replicas) {
                _ if holders == 1 => "rebuilt: each slice has 1 copy, on 1 node".to_owned(),
                1 => format!("rebuilt: each slice has 1 copy, on {holders} nodes"),
                copies => format!("rebuilt: each slice has {copies} copies, on {holders} nodes"),
            });
        }
        if let Some(line) = self.line {
            line.show(nodes.all().map(|node| self.view(node, status, nodes)).collect())?;
        }
        self.timeline.as_mut().map_or(Ok(()), |timeline| timeline.review(status, nodes))
    }

    fn review_state(&mut self, seen: &mut Seen, state: NodeState, name: &str) {
        let is_reached = matches!(state, NodeState::Up | NodeState::Draining);
        match (seen.is_reached, state) {
            (Some(false), _) if is_reached => self.news(format!("node `{name}` is back")),
            (Some(true), NodeState::Down) => self.trouble(format!("node `{name}` does not answer")),
            (Some(true), NodeState::Apart) => self.trouble(format!("node `{name}` cannot reach the other nodes")),
            _ => {}
        }
        seen.is_reached = (is_reached || seen.is_reached.is_some()).then_some(is_reached);
    }

    fn review_modes(&mut self, seen: &mut Seen, name: &str) {
        let is_passive = seen.copies.iter().any(|(_, _, mode)| *mode == Mode::Passive);
        if std::mem::replace(&mut seen.is_passive, is_passive) != is_passive && !seen.copies.is_empty() {
            let mode = if is_passive { "its secondaries are passive" } else { "all its copies are active" };
            self.news(format!("node `{name}`: {mode}"));
        }
    }

    fn view(&self, node: NodeId, status: &Status, nodes: &Nodes) -> NodeView {
        let status = status.nodes.iter().find(|each| each.node == node);
        let state = status.map_or(NodeState::Down, |status| status.state).name();
        let slices = status.iter().flat_map(|status| &status.copies).map(|copy| self.describe(copy)).collect();
        NodeView { name: nodes.name(node).to_owned(), state, load: status.map_or(0.0, |status| status.load), slices }
    }

    fn describe(&self, copy: &CopyStatus) -> Slice {
        Slice {
            stage: self.pieces.stage_name(copy.slice.stage.into()).to_owned(),
            slice: copy.slice.index.into(),
            role: if copy.primary { "primary" } else { "secondary" }.to_owned(),
            mode: copy.mode.name().to_owned(),
        }
    }
}
