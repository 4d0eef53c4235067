//! What the cores say to one another.

use std::sync::Arc;

use bytes::Bytes;

use crate::placement::Placement;
use crate::shape::Epoch;
use crate::{Batch, Chunk, Config, CopyId, Mode, NodeId, SliceId};

/// No message's fixed fields, and no entry of a list, take more than this on the wire.
pub(crate) const FIELDS_BYTES_MAX: usize = 64;

/// Cheap to hold, because it shares its payload.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub(crate) run: u64,
    pub(crate) body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Body {
    Bundle(Bundle),
    /// Some of a long message's encoding. Nothing comes between its parts on a link, so senders are never mixed.
    Part {
        last: bool,
        bytes: Bytes,
    },
    /// The heartbeat between nodes.
    Beat(Beat),
    /// A node's heartbeat to the driver.
    Report(Report),
    /// The driver's heartbeat.
    Stable(Batch),
    Placement(Arc<Placement>),
    Fetch(Fetch),
    Piece(Piece),
    /// Answers each piece, which lets another be sent.
    Got,
    Refused {
        transfer: u64,
    },
    Cancel {
        transfer: u64,
    },
    End,
}

/// All that one slice made of one batch for some slices of one peer.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Bundle {
    pub from: SliceId,
    pub batch: Batch,
    pub header: Bytes,
    /// These have now had everything from this sender, even if no chunk is for them.
    pub covers: Arc<[SliceId]>,
    pub chunks: Vec<Chunk>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Beat {
    /// The sender is ready for the input of its copies in this placement.
    pub epoch: Epoch,
    pub hears_driver: bool,
    /// For each of its primaries, in millionths of one worker's time.
    pub costs: Arc<[(SliceId, u64)]>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Report {
    pub incarnation: u64,
    pub load_millionths: u64,
    pub retained_bytes: u64,
    /// Sorted.
    pub hears: Vec<NodeId>,
    pub copies: Vec<CopyReport>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CopyReport {
    pub copy: CopyId,
    pub mode: Mode,
    /// It will never need this batch or an earlier one again.
    pub acknowledged: Batch,
    pub processed: Batch,
    pub buffered_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Fetch {
    pub transfer: u64,
    pub slice: SliceId,
    pub batch: Batch,
    /// Otherwise a later batch will do.
    pub exact: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Piece {
    pub transfer: u64,
    pub batch: Batch,
    /// What follows this piece.
    pub remaining_bytes: u64,
    pub bytes: Bytes,
}

impl Message {
    /// No message of such a run has a longer encoding.
    pub fn bytes_max(config: &Config) -> usize {
        config.limits.part_bytes.max(1) + FIELDS_BYTES_MAX
    }
}

impl Body {
    /// At least the length of the encoding, less the fixed fields.
    pub fn payload_bytes(&self) -> usize {
        match self {
            Body::Bundle(bundle) => {
                let chunks: usize = bundle.chunks.iter().map(|chunk| chunk.bytes.len() + 24).sum();
                bundle.header.len() + bundle.covers.len() * 6 + chunks
            }
            Body::Part { bytes, .. } | Body::Piece(Piece { bytes, .. }) => bytes.len(),
            Body::Beat(beat) => beat.costs.len() * 16,
            Body::Report(report) => report.hears.len() * 2 + report.copies.len() * FIELDS_BYTES_MAX,
            Body::Placement(placement) => placement.copies.len() * FIELDS_BYTES_MAX,
            Body::Stable(_) | Body::Fetch(_) | Body::Got | Body::Refused { .. } | Body::Cancel { .. } | Body::End => 0,
        }
    }
}
