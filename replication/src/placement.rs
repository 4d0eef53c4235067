//! Which node has which copy. Only the driver makes placements.

use crate::shape::Epoch;
use crate::{Batch, NodeId, SliceId};

/// Copies of the first placement start from the run's own starting state, and so need no other copy.
pub(crate) const FIRST: Epoch = 1;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Placement {
    pub epoch: Epoch,
    /// The driver has the starting state. Otherwise it is empty.
    pub resumed: bool,
    /// Sorted by slice.
    pub copies: Vec<Placed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Placed {
    pub slice: SliceId,
    pub node: NodeId,
    /// The process that holds it. A restarted node must not take an old copy for its own.
    pub incarnation: u64,
    pub since: Epoch,
    /// The stable batch when it was placed. It receives every later one.
    pub after: Batch,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Always active, and the source of snapshots.
    Primary,
    /// Turns active in order to become the primary without a pause.
    Heir,
    Secondary,
}

impl Placement {
    pub fn of(&self, slice: SliceId) -> impl Iterator<Item = &Placed> {
        let start = self.copies.partition_point(|copy| copy.slice < slice);
        self.copies[start..].iter().take_while(move |copy| copy.slice == slice)
    }

    pub fn has(&self, slice: SliceId, node: NodeId) -> bool {
        self.of(slice).any(|copy| copy.node == node)
    }

    pub fn primary(&self, slice: SliceId) -> Option<NodeId> {
        self.of(slice).find(|copy| copy.role == Role::Primary).map(|copy| copy.node)
    }
}
