//! Placement and the active and passive copies of slices, without I/O.
//!
//! A run has one [`Driver`], and one [`Node`] on each node. Each takes inputs with `handle(now, input)`, and gives
//! actions from `poll_action()`, which the caller drains after one or more inputs. The caller passes `Tick` at
//! `wake_at()`, even while it is busy with other inputs. `now` is the time since any fixed moment. Chunks, headers and
//! snapshots are opaque bytes. This crate must not use a clock, a thread, a file or a socket.
//!
//! # Links
//!
//! The caller keeps a link between every two nodes, and between the driver and every node, and makes it again when it
//! breaks. A link delivers a prefix of what was sent on it, in order. Each end passes `LinkUp` before the first message
//! of a new link, and no message of an older link after that. It may discard whatever it has queued when a link breaks.
//! The cores bound what they send to a peer that does not read, and send nothing on a link that is down.

mod actions;
mod config;
mod copy;
mod driver;
mod inbox;
mod links;
mod load;
mod message;
mod node;
mod outbox;
mod placement;
mod planted;
mod shape;
#[cfg(test)]
mod simulator;
mod spread;
mod status;
#[cfg(test)]
mod tests;
mod transfer;
mod wire;

pub use actions::{DriverAction, DriverInput, Loss, NodeAction, NodeInput};
pub use bytes::Bytes;
pub use config::{Config, Limits, Replication};
pub use driver::Driver;
pub use message::Message;
pub use node::Node;
pub use shape::{Batch, Chunk, CopyId, NODES_MAX, NodeId, Peer, Received, Shape, ShapeError, SliceId, Stage, Target};
pub use status::{CopyStatus, Mode, NodeState, NodeStatus, Status};
pub use wire::Malformed;
