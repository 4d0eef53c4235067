//! Gathers every slice's snapshot of one batch.

use bytes::Bytes;

use crate::links::Links;
use crate::message::{Fetch, Piece};
use crate::placement::Placement;
use crate::planted::{Bug, planted};
use crate::transfer::Download;
use crate::{Batch, Peer, Shape, SliceId};

pub(super) struct Checkpoint {
    pub batch: Batch,
    downloads: Vec<(SliceId, Download)>,
    snapshots: Vec<(SliceId, Bytes)>,
}

impl Checkpoint {
    /// Call this before sending the batch. No slice can run it without the driver's bundle, which follows on the same
    /// link, so each primary learns in time where to stop. Only primaries stop, so active secondaries hide the pause.
    pub fn start(batch: Batch, shape: &Shape, placement: &Placement, links: &mut Links) -> Option<Checkpoint> {
        let primary = |slice| placement.primary(slice).map(Peer::Node).filter(|&peer| links.is_up(peer));
        let primaries: Vec<Peer> = shape.slices().map(primary).collect::<Option<_>>()?;
        let first_transfer = batch * shape.len() as u64;
        let asked = batch + u64::from(planted(Bug::LateCheckpoint));
        let download = |((slice, peer), transfer)| {
            (slice, Download::start(peer, Fetch { transfer, slice, batch: asked, exact: true }, links))
        };
        let downloads = shape.slices().zip(primaries).zip(first_transfer..).map(download).collect();
        Some(Checkpoint { batch, downloads, snapshots: Vec::new() })
    }

    pub fn add_piece(&mut self, peer: Peer, piece: &Piece) {
        let found = self.downloads.iter().position(|(_, download)| download.is(peer, piece.transfer));
        if let Some(position) = found
            && let Some(bytes) = self.downloads[position].1.add(piece)
        {
            self.snapshots.push((self.downloads.swap_remove(position).0, bytes));
        }
    }

    pub fn awaits(&self, wanted: impl Fn(SliceId, &Download) -> bool) -> bool {
        self.downloads.iter().any(|(slice, download)| wanted(*slice, download))
    }

    pub fn is_whole(&self) -> bool {
        self.downloads.is_empty()
    }

    pub fn into_snapshots(mut self) -> Vec<(SliceId, Bytes)> {
        self.snapshots.sort_by_key(|(slice, _)| *slice);
        self.snapshots
    }

    pub fn cancel(self, links: &mut Links) {
        for (_, download) in self.downloads {
            download.cancel(links);
        }
    }
}
