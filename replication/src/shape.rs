//! The stages and slices of a job, and the names of things.

use std::fmt;
use std::ops::Range;

use bytes::Bytes;

/// Counts from 1 in each run. 0 is the state that the run starts from.
pub type Batch = u64;

/// Numbers placements, from 1.
pub(crate) type Epoch = u64;

pub const NODES_MAX: usize = 1024;
const SLICES_MAX: usize = u16::MAX as usize;

/// Below [`NODES_MAX`]. A node keeps its id when it restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u16);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Peer {
    Driver,
    Node(NodeId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SliceId {
    pub stage: u16,
    pub index: u16,
}

/// Tells a copy from an earlier one of the same slice on the same node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CopyId {
    pub slice: SliceId,
    /// The placement that made it.
    pub since: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Slice(SliceId),
    /// Every slice of the stage. The bytes travel once to each node.
    Stage(u16),
    /// Output and faults. Any stage may send them.
    Driver,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    /// A stage other than the driver must list the sender's stage in its `inputs`, unless the sender is the source.
    pub to: Target,
    /// The caller's own label.
    pub edge: u32,
    pub bytes: Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Received {
    pub from: SliceId,
    pub edge: u32,
    pub bytes: Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stage {
    pub slices: u16,
    /// The earlier stages that feed it. Repeats are harmless, and stage 0 is implied.
    pub inputs: Vec<u16>,
}

/// Stage 0 is the driver. It has one slice, which feeds every stage and which every stage feeds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    stages: Vec<Stage>,
    /// The position of each stage's first slice among all slices, and then their number.
    starts: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShapeError(String);

impl Peer {
    pub(crate) fn position(self) -> usize {
        match self {
            Peer::Driver => 0,
            Peer::Node(node) => usize::from(node.0) + 1,
        }
    }

    pub(crate) fn at(position: usize) -> Peer {
        position.checked_sub(1).map_or(Peer::Driver, |node| Peer::Node(NodeId(node as u16)))
    }
}

impl SliceId {
    pub const DRIVER: SliceId = SliceId { stage: 0, index: 0 };
}

impl Target {
    pub(crate) fn reaches(self, slice: SliceId) -> bool {
        match self {
            Target::Slice(target) => target == slice,
            Target::Stage(stage) => stage == slice.stage,
            Target::Driver => slice == SliceId::DRIVER,
        }
    }
}

impl Shape {
    /// Takes stages 1 and up, of which there may be none.
    pub fn new(stages: impl IntoIterator<Item = Stage>) -> Result<Shape, ShapeError> {
        let mut shape = Shape { stages: vec![Stage { slices: 1, inputs: Vec::new() }], starts: vec![0, 1] };
        for mut stage in stages {
            let number = shape.stages.len();
            let end = shape.len() + usize::from(stage.slices);
            if stage.slices == 0 {
                return Err(ShapeError(format!("stage {number} has no slices")));
            }
            if end > SLICES_MAX {
                return Err(ShapeError(format!("a job may have at most {SLICES_MAX} slices in all its stages")));
            }
            if let Some(input) = stage.inputs.iter().find(|&&input| usize::from(input) >= number) {
                return Err(ShapeError(format!("stage {number} reads stage {input}, which does not come before it")));
            }
            stage.inputs.push(0);
            stage.inputs.sort_unstable();
            stage.inputs.dedup();
            shape.stages.push(stage);
            shape.starts.push(end);
        }
        shape.stages[0].inputs = (0..shape.stages.len() as u16).collect();
        Ok(shape)
    }

    /// The slices that run on nodes, by stage and then by index.
    pub fn slices(&self) -> impl Iterator<Item = SliceId> + '_ {
        (1..self.stage_count())
            .flat_map(|stage| (0..self.stages[usize::from(stage)].slices).map(move |index| SliceId { stage, index }))
    }

    /// Counts the driver's slice too, as do positions.
    pub(crate) fn len(&self) -> usize {
        self.starts[self.stages.len()]
    }

    pub(crate) fn stage_count(&self) -> u16 {
        self.stages.len() as u16
    }

    pub(crate) fn positions(&self, stage: u16) -> Range<usize> {
        self.starts[usize::from(stage)]..self.starts[usize::from(stage) + 1]
    }

    pub(crate) fn position(&self, slice: SliceId) -> Option<usize> {
        let stage = usize::from(slice.stage);
        (slice.index < self.stages.get(stage)?.slices).then(|| self.starts[stage] + usize::from(slice.index))
    }

    /// The position of a slice that is known to be in the shape.
    pub(crate) fn place(&self, slice: SliceId) -> usize {
        self.starts[usize::from(slice.stage)] + usize::from(slice.index)
    }

    pub(crate) fn inputs(&self, stage: u16) -> &[u16] {
        &self.stages[usize::from(stage)].inputs
    }

    pub(crate) fn feeds(&self, from: u16, to: u16) -> bool {
        self.stages.get(usize::from(to)).is_some_and(|stage| stage.inputs.contains(&from))
    }

    pub(crate) fn allows(&self, from: u16, to: Target) -> bool {
        match to {
            Target::Slice(slice) => self.position(slice).is_some() && self.feeds(from, slice.stage),
            Target::Stage(stage) => self.feeds(from, stage),
            Target::Driver => true,
        }
    }
}

impl fmt::Display for ShapeError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for ShapeError {}
