//! The buffers of rows that go round.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tappet_events::Rows;

use super::Chunk;
use crate::native::plan::{EdgeId, Plan};
use crate::native::runtime::Context;

/// The most bytes of spare buffers that are kept for one edge.
const SPARE_BYTES_MAX: usize = 8 << 20;

/// Spare buffers and their bytes, by edge. The last returned is the first reused, as it is still in the cache.
///
/// Workers share one, because many senders may feed a reader that sends nothing back.
pub struct Pool(Vec<Mutex<(usize, Vec<Rows>)>>);

pub fn capacity_bytes(rows: &Rows) -> usize {
    rows.words.capacity() * 8 + rows.heap.capacity()
}

impl Pool {
    pub fn new(plan: &Plan) -> Pool {
        Pool(plan.edges.iter().map(|_| Mutex::default()).collect())
    }

    fn spare(&self, edge: EdgeId) -> Option<MutexGuard<'_, (usize, Vec<Rows>)>> {
        Some(self.0.get(edge)?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn take(&self, edge: EdgeId) -> Option<Rows> {
        let (bytes, spare) = &mut *self.spare(edge)?;
        spare.pop().inspect(|rows| *bytes -= capacity_bytes(rows))
    }

    pub fn give_back(&self, chunks: impl IntoIterator<Item = Chunk>) {
        for Chunk { edge, mut rows, .. } in chunks {
            if let Some((bytes, spare)) = self.spare(edge).as_deref_mut()
                && *bytes + capacity_bytes(&rows) <= SPARE_BYTES_MAX
            {
                *bytes += capacity_bytes(&rows);
                rows.clear();
                spare.push(rows);
            }
        }
    }

    pub fn open_lanes(&self, context: &mut Context) {
        for lane in &mut context.lanes {
            let edge = lane.edge;
            lane.open(|| self.take(edge));
        }
    }
}
