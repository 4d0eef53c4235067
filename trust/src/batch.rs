//! A producer's events, packed so that one MAC covers many.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::context::Event;
use crate::keys::Domain;
use crate::party::Time;
use crate::settings::Settings;
use crate::wire;

/// A batch is closed once it is this long.
pub(crate) const FULL_BYTES: usize = 64 << 10;
/// How many batches a producer may send beyond the last that a replica has taken.
pub(crate) const WINDOW: u64 = 64;
/// Time (8), number less the batch's first (2) and length (4), little-endian.
const HEAD_BYTES: usize = 14;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Batch {
    pub index: u64,
    /// The producer no longer has any batch below this one.
    pub oldest: u64,
    pub first_number: u64,
    /// The producer's last change of its pre-filter, which a replica must know of before it takes the batch.
    pub filter_serial: u64,
    /// Later batches have no event before this time.
    pub mark: Time,
    #[serde(with = "wire::blob")]
    pub packed: Bytes,
}

impl Domain for Batch {
    const TAG: &'static str = "batch";
}

pub(crate) fn pack(packed: &mut Vec<u8>, time: Time, offset: u16, body: &[u8]) {
    packed.extend_from_slice(&time.to_le_bytes());
    packed.extend_from_slice(&offset.to_le_bytes());
    packed.extend_from_slice(&(body.len() as u32).to_le_bytes());
    packed.extend_from_slice(body);
}

impl Batch {
    pub fn is_within_limit(&self) -> bool {
        self.packed.len() <= FULL_BYTES + HEAD_BYTES + Settings::EVENT_BYTES_MAX && self.index < u64::MAX
    }

    /// Stops at the first thing that is not an event.
    pub fn events(&self, producer: u16) -> impl Iterator<Item = Event> {
        let mut at = 0;
        std::iter::from_fn(move || {
            let (time, rest) = self.packed[at..].split_first_chunk()?;
            let (offset, rest) = rest.split_first_chunk()?;
            let (length, rest) = rest.split_first_chunk()?;
            let length = u32::from_le_bytes(*length) as usize;
            let number = self.first_number.checked_add(u16::from_le_bytes(*offset).into())?;
            if length > rest.len().min(Settings::EVENT_BYTES_MAX) || number == u64::MAX {
                return None;
            }
            at += HEAD_BYTES + length;
            Some(Event { time: Time::from_le_bytes(*time), producer, number, body: self.packed.slice(at - length..at) })
        })
    }
}
