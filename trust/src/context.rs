//! Events, and the sets of them that rules run on.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::party::Time;
use crate::planted::{Bug, planted};
use crate::settings::Settings;
use crate::wire::{self, Digest};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub time: Time,
    /// Who sent it, as its MAC shows. The body has no say in this.
    pub producer: u16,
    /// Rises with each event of one producer.
    pub number: u64,
    /// Any bytes at all, if the producer is faulty.
    #[serde(with = "wire::blob")]
    pub body: Bytes,
}

impl Event {
    /// Where it sorts among all events.
    pub fn place(&self) -> Trigger {
        Trigger { time: self.time, producer: self.producer, number: self.number }
    }

    pub(crate) fn digest(&self, scratch: &mut Vec<u8>) -> Digest {
        scratch.clear();
        scratch.push(b'e');
        scratch.extend_from_slice(&self.time.to_le_bytes());
        scratch.extend_from_slice(&self.producer.to_le_bytes());
        scratch.extend_from_slice(&self.number.to_le_bytes());
        scratch.extend_from_slice(&self.body);
        Digest::of(scratch)
    }
}

/// An event's place in the order of all events. It names the event that opened a context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Trigger {
    pub time: Time,
    pub producer: u16,
    pub number: u64,
}

/// The events of one key from `start` up to, and not including, `end`.
///
/// Contexts sort as they close: by end, then by trigger with windows first, then by key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Context {
    pub end: Time,
    pub trigger: Option<Trigger>,
    #[serde(with = "wire::blob")]
    pub key: Bytes,
    pub start: Time,
}

impl Context {
    pub(crate) const FIRST: Context = Context { end: Time::MIN, trigger: None, key: Bytes::new(), start: Time::MIN };

    /// A bound above the contexts that end at `time` or before, and below all others.
    pub(crate) fn after(time: Time) -> Context {
        Context { end: time.saturating_add(1), ..Context::FIRST }
    }

    pub(crate) fn span(&self) -> Time {
        self.end.saturating_sub(self.start)
    }

    pub(crate) fn is_well_formed(&self) -> bool {
        self.start < self.end && self.key.len() <= Settings::KEY_BYTES_MAX
    }
}

/// An event without its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Listed {
    pub place: Trigger,
    pub digest: Digest,
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub event: Event,
    pub digest: Digest,
}

impl Entry {
    pub fn listed(&self) -> Listed {
        Listed { place: self.event.place(), digest: self.digest }
    }
}

/// The history hash of a context, from its events' digests in the order of their places.
pub(crate) fn history<'a>(digests: impl Iterator<Item = &'a Digest>, scratch: &mut Vec<u8>) -> Digest {
    if planted(Bug::XorHistory) {
        return digests.fold(Digest([0; 32]), |sum, next| Digest(std::array::from_fn(|at| sum.0[at] ^ next.0[at])));
    }
    scratch.clear();
    scratch.push(b'h');
    digests.for_each(|digest| scratch.extend_from_slice(&digest.0));
    Digest::of(scratch)
}
