//! What the three kinds of party have in common.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// Event time, in nanoseconds since 1970.
pub type Time = i64;

#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// Monotonic, from any origin. Only timeouts use it.
    pub elapsed: Duration,
    /// What the event time is now: the wall clock, or a replay's. It seals contexts whose marks do not come, and
    /// judges whether a change lies in the future.
    pub clock: Time,
}

/// A member, by its place in the group's list of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Party {
    Replica(u16),
    Producer(u16),
    Consumer(u16),
}

impl Party {
    pub(crate) fn to_bytes(self) -> [u8; 3] {
        let (kind, index) = match self {
            Party::Replica(index) => (0, index),
            Party::Producer(index) => (1, index),
            Party::Consumer(index) => (2, index),
        };
        let [low, high] = index.to_le_bytes();
        [kind, low, high]
    }

    pub(crate) fn from_bytes([kind, low, high]: [u8; 3]) -> Option<Party> {
        let index = u16::from_le_bytes([low, high]);
        [Party::Replica(index), Party::Producer(index), Party::Consumer(index)].get(usize::from(kind)).copied()
    }

    pub(crate) fn replica(self) -> Option<u16> {
        if let Party::Replica(index) = self { Some(index) } else { None }
    }
}

impl fmt::Display for Party {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Party::Replica(index) => write!(out, "replica {index}"),
            Party::Producer(index) => write!(out, "producer {index}"),
            Party::Consumer(index) => write!(out, "consumer {index}"),
        }
    }
}

/// What one `poll` asks of its caller.
#[derive(Debug)]
#[must_use]
pub struct Output<Notice> {
    /// Records that must be durable, in this order, before anything in `send` leaves. A crash may keep any prefix.
    pub store: Vec<Bytes>,
    /// Frames. The caller may drop any of them, and should when a peer does not read: what matters is sent again.
    pub send: Vec<(Party, Bytes)>,
    pub notices: Vec<Notice>,
    /// The [`Now::elapsed`] at which to poll again if nothing arrives. It may be the present.
    pub wake_at: Duration,
}

impl<Notice> Default for Output<Notice> {
    fn default() -> Self {
        Output { store: Vec::new(), send: Vec::new(), notices: Vec::new(), wake_at: Duration::ZERO }
    }
}

/// Why a frame, or a request in it, was turned away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It cannot be read, passes a limit, or is not something that its sender may send.
    Malformed,
    /// Its format is that of a later release.
    LaterFormat,
    /// A MAC or signature is wrong.
    Forged,
    /// It changes a rule of another party's.
    NotOwner,
    /// It asks for synchronisation with fewer than 2f+1 statements.
    EvidenceMissing,
    /// A statement in its evidence was not signed, for this context, by the replica that it names.
    EvidenceForged,
    /// Its context has been synchronised already, or lies below the floor.
    EvidenceReplayed,
    /// The statements in its evidence all match.
    NoDisagreement,
    /// Its sender has used up its share.
    OverLimit,
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Refusal::Malformed => "the message is malformed",
            Refusal::LaterFormat => "the message comes from a later release",
            Refusal::Forged => "a MAC or signature is wrong",
            Refusal::NotOwner => "the rule belongs to another key",
            Refusal::EvidenceMissing => "the evidence has too few statements",
            Refusal::EvidenceForged => "the evidence is forged",
            Refusal::EvidenceReplayed => "the context is already synchronised or has expired",
            Refusal::NoDisagreement => "the evidence shows no disagreement",
            Refusal::OverLimit => "the sender has used up its share",
        })
    }
}

impl std::error::Error for Refusal {}

/// A bad group, key, stored record, certificate or proof. The text gives the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub(crate) String);

impl Error {
    pub(crate) fn new(cause: impl Into<String>) -> Error {
        Error(cause.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

pub(crate) fn nanos(duration: Duration) -> Time {
    Time::try_from(duration.as_nanos()).unwrap_or(Time::MAX)
}

/// The greatest value that `count` of the values reach.
pub(crate) fn reached_by<T: Ord>(count: usize, values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut values: Vec<T> = values.into_iter().collect();
    values.sort_unstable_by(|one, other| other.cmp(one));
    values.into_iter().nth(count - 1)
}

/// Declares a struct of counters that can list themselves.
macro_rules! counters {
    ($(#[$about:meta])* $name:ident { $($(#[$help:meta])* $field:ident,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $name {
            $($(#[$help])* pub $field: u64,)*
        }

        impl $name {
            pub fn named(&self) -> Vec<(&'static str, u64)> {
                vec![$((stringify!($field), self.$field)),*]
            }
        }
    };
}
pub(crate) use counters;
