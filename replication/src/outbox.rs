//! Sends what this process's slices make to every copy that reads it, and keeps it until it is stable.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;

use crate::inbox::OVERHEAD_BYTES;
use crate::links::Links;
use crate::message::{Body, Bundle};
use crate::placement::{FIRST, Placement};
use crate::planted::{Bug, planted};
use crate::shape::Epoch;
use crate::{Batch, Chunk, Peer, Shape, SliceId, Target};

pub(crate) struct Outbox {
    me: Peer,
    shape: Shape,
    epoch: Epoch,
    stable: Batch,
    /// By the position of the peer.
    routes: Vec<Route>,
    /// By the position of the slice that made it.
    retained: Vec<VecDeque<Made>>,
    retained_bytes: usize,
    /// Bundles for this process's own copies.
    pub local: VecDeque<Bundle>,
}

#[derive(Default)]
struct Route {
    /// The peer's copies, sorted, and the placement that made each.
    copies: Vec<(SliceId, Epoch)>,
    /// The latest placement that the peer has said, on this link, that it has.
    adopted: Epoch,
    /// Copies up to this placement have been sent everything retained.
    served: Epoch,
    /// For each sending stage, the served copies that read it.
    readers: Vec<Option<Arc<[SliceId]>>>,
}

struct Made {
    from: SliceId,
    batch: Batch,
    header: Bytes,
    chunks: Vec<Chunk>,
    bytes: usize,
}

impl Made {
    fn bundle(&self, covers: &Arc<[SliceId]>) -> Bundle {
        let wanted = |chunk: &&Chunk| match chunk.to {
            Target::Slice(slice) => covers.binary_search(&slice).is_ok(),
            Target::Stage(stage) => covers.binary_search_by_key(&stage, |slice| slice.stage).is_ok(),
            Target::Driver => covers[0] == SliceId::DRIVER,
        };
        let chunks = self.chunks.iter().filter(wanted).cloned().collect();
        Bundle { from: self.from, batch: self.batch, header: self.header.clone(), covers: covers.clone(), chunks }
    }
}

impl Outbox {
    pub fn new(me: Peer, shape: &Shape) -> Outbox {
        let mut outbox = Outbox {
            me,
            shape: shape.clone(),
            epoch: 0,
            stable: 0,
            routes: Vec::new(),
            retained: (0..shape.len()).map(|_| VecDeque::new()).collect(),
            retained_bytes: 0,
            local: VecDeque::new(),
        };
        outbox.route(Peer::Driver).copies.push((SliceId::DRIVER, FIRST));
        outbox.route(me).adopted = Epoch::MAX;
        outbox
    }

    pub fn publish(&mut self, from: SliceId, batch: Batch, header: Bytes, chunks: Vec<Chunk>, links: &mut Links) {
        if batch <= self.stable {
            return;
        }
        let mut bytes = header.len() + OVERHEAD_BYTES;
        for chunk in &chunks {
            assert!(self.shape.allows(from.stage, chunk.to), "stage {} does not feed {:?}", from.stage, chunk.to);
            bytes += chunk.bytes.len() + OVERHEAD_BYTES;
        }
        let made = Made { from, batch, header, chunks, bytes };
        for (position, route) in self.routes.iter().enumerate() {
            if let Some(Some(covers)) = route.readers.get(usize::from(from.stage)) {
                deliver(self.me, Peer::at(position), made.bundle(covers), &mut self.local, links);
            }
        }
        self.retained_bytes += bytes;
        self.retained[self.shape.place(from)].push_back(made);
    }

    pub fn release(&mut self, stable: Batch) {
        if stable <= self.stable {
            return;
        }
        self.stable = stable;
        for retained in &mut self.retained {
            while let Some(made) = retained.pop_front_if(|made| made.batch <= stable) {
                self.retained_bytes -= made.bytes;
            }
        }
    }

    /// The slice's other complete copies have, or can make, all of this.
    pub fn forget(&mut self, slice: SliceId) {
        let position = self.shape.place(slice);
        self.retained_bytes -= self.retained[position].drain(..).map(|made| made.bytes).sum::<usize>();
    }

    pub fn retained_bytes(&self) -> usize {
        self.retained_bytes
    }

    #[cfg(test)]
    pub fn retained_batches(&self) -> usize {
        self.retained.iter().map(VecDeque::len).max().unwrap_or(0)
    }

    pub fn place(&mut self, placement: &Placement, links: &mut Links) {
        self.epoch = placement.epoch;
        for route in &mut self.routes[1..] {
            route.copies.clear();
        }
        for copy in &placement.copies {
            self.route(Peer::Node(copy.node)).copies.push((copy.slice, copy.since));
        }
        for position in 0..self.routes.len() {
            self.serve(Peer::at(position), links);
        }
    }

    pub fn peer_adopted(&mut self, peer: Peer, epoch: Epoch, links: &mut Links) {
        let route = self.route(peer);
        if epoch > route.adopted {
            route.adopted = epoch;
            self.serve(peer, links);
        }
    }

    /// Anything sent on the old link may have been lost.
    pub fn reset(&mut self, peer: Peer) {
        let route = self.route(peer);
        route.adopted = 0;
        route.readers.clear();
        if !planted(Bug::NoResendOnNewLink) {
            route.served = 0;
        }
    }

    fn route(&mut self, peer: Peer) -> &mut Route {
        if self.routes.len() <= peer.position() {
            self.routes.resize_with(peer.position() + 1, Route::default);
        }
        &mut self.routes[peer.position()]
    }

    /// Starts sending to the copies that both ends now know of.
    fn serve(&mut self, peer: Peer, links: &mut Links) {
        let route = &mut self.routes[peer.position()];
        let known = self.epoch.min(route.adopted);
        let readers = |after: Epoch| -> Vec<Option<Arc<[SliceId]>>> {
            let of_stage = |stage| {
                let copies = route.copies.iter().filter(|(_, since)| after < *since && *since <= known);
                let slices: Vec<_> =
                    copies.map(|(slice, _)| *slice).filter(|slice| self.shape.feeds(stage, slice.stage)).collect();
                (!slices.is_empty()).then(|| slices.into())
            };
            (0..self.shape.stage_count()).map(of_stage).collect()
        };
        let (new, all) = (readers(route.served), readers(0));
        route.readers = all;
        route.served = route.served.max(known);
        for retained in &self.retained {
            let Some(covers) = retained.front().and_then(|made| new[usize::from(made.from.stage)].as_ref()) else {
                continue;
            };
            for made in retained {
                deliver(self.me, peer, made.bundle(covers), &mut self.local, links);
            }
        }
    }
}

fn deliver(me: Peer, to: Peer, bundle: Bundle, local: &mut VecDeque<Bundle>, links: &mut Links) {
    if to == me { local.push_back(bundle) } else { links.send(to, Body::Bundle(bundle)) }
}
