//! What the driver knows of a run, as of the nodes' last reports.

use crate::{Batch, NodeId, SliceId};

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    /// The number of the placement, or 0 before the first.
    pub placement: u64,
    pub submitted: Batch,
    pub written: Batch,
    pub stable: Batch,
    /// Every slice has all the copies that the nodes allow, complete and evenly spread.
    pub settled: bool,
    /// Copies cut for silence or lag so far.
    pub cuts: u64,
    pub nodes: Vec<NodeStatus>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodeStatus {
    pub node: NodeId,
    pub state: NodeState,
    /// The share of its workers' time that it would use with every copy active.
    pub load: f64,
    pub copies: Vec<CopyStatus>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeState {
    Up,
    Draining,
    /// It answers the driver, but lacks a link to another node.
    Apart,
    Down,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CopyStatus {
    pub slice: SliceId,
    pub primary: bool,
    pub mode: Mode,
    /// The last batch that its state covers.
    pub processed: Batch,
    /// Input that it has not yet run.
    pub buffered_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// It has no state yet. A copy in either other mode is complete.
    Rebuilding,
    Active,
    Passive,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Mode::Rebuilding => "rebuilding",
            Mode::Active => "active",
            Mode::Passive => "passive",
        }
    }
}

impl NodeState {
    pub fn name(self) -> &'static str {
        match self {
            NodeState::Up => "up",
            NodeState::Draining => "draining",
            NodeState::Apart => "apart",
            NodeState::Down => "down",
        }
    }
}
