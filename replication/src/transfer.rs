//! Snapshots on their way between processes, a few pieces at a time so that chunks never wait long behind them.

use std::mem;

use bytes::Bytes;

use crate::links::Links;
use crate::message::{Body, Fetch, Piece};
use crate::planted::{Bug, planted};
use crate::{Batch, Peer, SliceId};

/// Pieces sent on one link and not yet answered.
pub(crate) const PIECES_IN_FLIGHT_MAX: usize = 4;

/// The snapshots that peers have asked of this process: at most one for each peer and slice.
#[derive(Default)]
pub(crate) struct Uploads {
    uploads: Vec<Upload>,
    /// The peer of each unanswered piece.
    in_flight: Vec<Peer>,
}

struct Upload {
    peer: Peer,
    fetch: Fetch,
    progress: Progress,
}

enum Progress {
    Waiting,
    Taking(Batch),
    Sending(Batch, Bytes),
}

impl Uploads {
    pub fn ask(&mut self, peer: Peer, fetch: Fetch) {
        self.uploads.retain(|upload| (upload.peer, upload.fetch.slice) != (peer, fetch.slice));
        self.uploads.push(Upload { peer, fetch, progress: Progress::Waiting });
    }

    pub fn waits_for(&self, slice: SliceId) -> bool {
        self.uploads.iter().any(|upload| upload.fetch.slice == slice && matches!(upload.progress, Progress::Waiting))
    }

    /// Says whether to take a snapshot of the slice, whose state is as `batch` left it.
    pub fn due(&mut self, slice: SliceId, batch: Batch, links: &mut Links) -> bool {
        let mut due = false;
        self.uploads.retain_mut(|Upload { peer, fetch, progress }| {
            if fetch.slice != slice || fetch.batch > batch || !matches!(progress, Progress::Waiting) {
                return true;
            }
            if fetch.exact && fetch.batch < batch {
                links.send(*peer, Body::Refused { transfer: fetch.transfer });
                return false;
            }
            *progress = Progress::Taking(batch);
            due = true;
            true
        });
        due
    }

    pub fn taken(&mut self, slice: SliceId, batch: Batch, bytes: &Bytes, links: &mut Links) {
        for upload in &mut self.uploads {
            if upload.fetch.slice == slice && matches!(upload.progress, Progress::Taking(taking) if taking == batch) {
                upload.progress = Progress::Sending(batch, bytes.clone());
            }
        }
        self.send(links);
    }

    pub fn got(&mut self, peer: Peer, links: &mut Links) {
        if let Some(position) = self.in_flight.iter().position(|&other| other == peer) {
            self.in_flight.swap_remove(position);
        }
        self.send(links);
    }

    pub fn cancel(&mut self, peer: Peer, transfer: u64) {
        self.uploads.retain(|upload| (upload.peer, upload.fetch.transfer) != (peer, transfer));
    }

    pub fn refuse(&mut self, links: &mut Links, refused: impl Fn(Peer, SliceId) -> bool) {
        for upload in self.uploads.extract_if(.., |upload| refused(upload.peer, upload.fetch.slice)) {
            links.send(upload.peer, Body::Refused { transfer: upload.fetch.transfer });
        }
    }

    pub fn reset(&mut self, peer: Peer) {
        self.uploads.retain(|upload| upload.peer != peer);
        self.in_flight.retain(|&other| other != peer);
    }

    fn send(&mut self, links: &mut Links) {
        self.uploads.retain_mut(|upload| {
            let Progress::Sending(batch, rest) = &mut upload.progress else { return true };
            let mut in_flight = self.in_flight.iter().filter(|&&peer| peer == upload.peer).count();
            while in_flight < PIECES_IN_FLIGHT_MAX || planted(Bug::UnpacedTransfer) {
                let bytes = rest.split_to(rest.len().min(links.part_bytes()));
                let piece =
                    Piece { transfer: upload.fetch.transfer, batch: *batch, remaining_bytes: rest.len() as u64, bytes };
                links.send(upload.peer, Body::Piece(piece));
                self.in_flight.push(upload.peer);
                in_flight += 1;
                if rest.is_empty() {
                    return false;
                }
            }
            true
        });
    }
}

pub(crate) struct Download {
    pub from: Peer,
    transfer: u64,
    bytes: Vec<u8>,
}

impl Download {
    /// The link must be up, and the download must be dropped when it changes.
    pub fn start(from: Peer, fetch: Fetch, links: &mut Links) -> Download {
        links.send(from, Body::Fetch(fetch));
        Download { from, transfer: fetch.transfer, bytes: Vec::new() }
    }

    pub fn is(&self, peer: Peer, transfer: u64) -> bool {
        (self.from, self.transfer) == (peer, transfer)
    }

    /// Gives the snapshot when this piece is its last.
    pub fn add(&mut self, piece: &Piece) -> Option<Bytes> {
        // The size is only a hint, so a false one must not abort the process.
        let _ = self.bytes.try_reserve_exact(piece.bytes.len().saturating_add(piece.remaining_bytes as usize));
        self.bytes.extend_from_slice(&piece.bytes);
        (piece.remaining_bytes == 0).then(|| mem::take(&mut self.bytes).into())
    }

    pub fn cancel(self, links: &mut Links) {
        links.send(self.from, Body::Cancel { transfer: self.transfer });
    }
}
