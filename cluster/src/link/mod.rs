//! Authenticated connections that carry frames, between nodes, job processes and drivers.
//!
//! An [`Endpoint`] owns a process's links, and only [`Endpoint::poll`] ever waits. No byte from a peer reaches the
//! caller until that peer has proved that it has the cluster's key.
//!
//! A node has one port. A connection opens with a plain greeting that names a process, and the node passes the socket
//! to that child, which then makes the handshake itself.

mod connection;
mod endpoint;
mod frames;
mod greeting;
pub(crate) mod handoff;
mod handshake;
pub(crate) mod parent;
mod secrets;
#[cfg(test)]
mod tests;
mod wire;

use std::time::Duration;

pub use endpoint::Endpoint;
pub(crate) use handshake::Identity;

/// The longest frame.
pub const FRAME_BYTES_MAX: usize = 1 << 30;
/// A link whose peer has left more than this unread is closed by the next send.
pub const BACKLOG_BYTES_MAX: usize = 1 << 30;
/// The longest name of a node.
pub const NAME_BYTES_MAX: usize = 64;
/// Accepted connections that may be unauthenticated at once. Another closes the oldest.
pub const HANDSHAKES_MAX: usize = 128;
pub const HANDSHAKE_TIME_MAX: Duration = Duration::from_secs(10);
/// The reason given when a handshake runs out of time.
pub(crate) const NO_ANSWER: &str = "it does not answer";

/// Raise this with any change to what travels on links, the messages of jobs included.
const PROTOCOL: u32 = 1;

/// What both ends of a link must share.
pub fn version() -> String {
    format!("{}/{PROTOCOL}", env!("CARGO_PKG_VERSION"))
}

/// Names a link within its endpoint, and is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(usize);

/// A process that can be connected to.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Peer {
    /// Its node's name.
    pub name: String,
    /// Its node's `host:port`.
    pub address: String,
    /// Random for each job process, and 0 for the node itself.
    pub process: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    /// A link from [`Endpoint::connect`] is authenticated.
    Connected {
        link: LinkId,
    },
    /// A peer has connected, and is authenticated. `process` is 0 unless it is a job process.
    Accepted {
        link: LinkId,
        name: String,
        process: u64,
    },
    Frame {
        link: LinkId,
        bytes: Vec<u8>,
    },
    /// An attempt to connect has failed, and more follow until the link is closed. `refused` means that something
    /// answered, but has another version, key or name.
    Unreachable {
        link: LinkId,
        reason: String,
        refused: bool,
    },
    /// The link is gone for good. [`Endpoint::close`] does not cause this.
    Closed {
        link: LinkId,
        reason: String,
    },
}

impl Event {
    pub fn link(&self) -> LinkId {
        match *self {
            Event::Connected { link }
            | Event::Accepted { link, .. }
            | Event::Frame { link, .. }
            | Event::Unreachable { link, .. }
            | Event::Closed { link, .. } => link,
        }
    }
}
