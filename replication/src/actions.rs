//! What goes into the two cores, and what comes out.

use std::time::Duration;

use bytes::Bytes;

use crate::{Batch, Chunk, CopyId, Message, NodeId, Peer, Received, SliceId};

#[derive(Debug)]
pub enum DriverInput {
    Tick,
    /// Also how a node joins. It takes its share once it has links to the other nodes.
    LinkUp(NodeId),
    LinkDown(NodeId),
    Message(NodeId, Message),
    /// The node's process is known to have ended, which saves waiting for it. It may join again.
    Gone(NodeId),
    /// Moves every copy off the node, and then gives [`DriverAction::Drained`]. The only node left is not drained. It
    /// lasts until the node's process is replaced.
    Drain(NodeId),
    /// The next batch, counting from 1. Allowed only while [`Driver::has_room`](crate::Driver::has_room).
    Submit {
        /// Reaches every slice, whether or not the source feeds it.
        header: Bytes,
        chunks: Vec<Chunk>,
        /// Asks for every slice's state after this batch. An unfinished earlier checkpoint fails.
        checkpoint: bool,
    },
    /// The sinks have written every batch up to this one.
    Written(Batch),
    /// No batch follows.
    Finish,
}

#[derive(Debug)]
pub enum DriverAction {
    Send(NodeId, Message),
    /// Every chunk for [`Target::Driver`](crate::Target::Driver), the source's included, sorted by sender. Each batch
    /// comes once, in order. Answer with [`DriverInput::Written`].
    Output {
        batch: Batch,
        header: Bytes,
        chunks: Vec<Received>,
    },
    /// The batch is stable, and so written. Snapshots are in the order of [`Shape::slices`](crate::Shape::slices).
    Checkpoint {
        batch: Batch,
        snapshots: Vec<(SliceId, Bytes)>,
    },
    /// A fault got in the way. The run goes on, and a later batch may ask again.
    CheckpointFailed {
        batch: Batch,
    },
    /// The node has no copy left, and may be stopped.
    Drained(NodeId),
    /// The last action: everything submitted is written, and no checkpoint is open.
    Finished,
    /// The last action: start a run with a new id from the last checkpoint, or fail. All output so far was right.
    Lost(Loss),
}

/// Why a run cannot go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Loss {
    NoNodes,
    /// The nodes that last had the slice's state have ended or cannot be reached.
    Slice {
        slice: SliceId,
        nodes: Vec<NodeId>,
    },
}

#[derive(Debug)]
pub enum NodeInput {
    Tick,
    LinkUp(Peer),
    LinkDown(Peer),
    Message(Peer, Message),
    /// Answers [`NodeAction::Run`]. Leave empty chunks out. `busy` is how long the worker took, and gives the load.
    Ran {
        copy: CopyId,
        batch: Batch,
        chunks: Vec<Chunk>,
        busy: Duration,
    },
    /// Answers [`NodeAction::Snapshot`].
    Snapshot {
        copy: CopyId,
        batch: Batch,
        bytes: Bytes,
    },
}

/// The actions for one slice must be carried out, and answered, in the order given. Those of different slices are
/// independent. Answer every `Run`, even if a `Discard` follows it. A node has at most one copy of a slice at a time,
/// so workers may keep state by `copy.slice`.
#[derive(Debug)]
pub enum NodeAction {
    Send(Peer, Message),
    /// Makes the copy's state, from nothing if there is no snapshot. It comes before the first `Run`, and again after a
    /// `Discard`. It needs no answer.
    Restore {
        copy: CopyId,
        snapshot: Option<Bytes>,
    },
    /// Chunks are sorted by sender. One sender's chunks keep their order.
    Run {
        copy: CopyId,
        batch: Batch,
        header: Bytes,
        chunks: Vec<Received>,
    },
    /// Saves the state, which is as `batch` left it.
    Snapshot {
        copy: CopyId,
        batch: Batch,
    },
    /// Frees the state. It needs no answer.
    Discard {
        copy: CopyId,
    },
    /// The last action: the driver has ended the run.
    Finished,
}
