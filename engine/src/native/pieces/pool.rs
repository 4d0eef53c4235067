//! The buffers of rows that go round.

use std::cell::RefCell;

use tappet_events::Rows;

use super::Chunk;
use crate::native::plan::{EdgeId, Plan};
use crate::native::runtime::Context;

/// The most bytes of spare buffers that one worker keeps for one edge.
const SPARE_BYTES_MAX: usize = 8 << 20;

/// A worker's spare buffers, by edge. The last returned is the first reused, as it is still in the cache.
pub struct Pool(RefCell<Vec<(usize, Vec<Rows>)>>);

fn capacity_bytes(rows: &Rows) -> usize {
    rows.words.capacity() * 8 + rows.heap.capacity()
}

impl Pool {
    pub fn new(plan: &Plan) -> Pool {
        Pool(RefCell::new(vec![(0, Vec::new()); plan.edges.len()]))
    }

    pub fn take(&self, edge: EdgeId) -> Option<Rows> {
        let (bytes, spare) = &mut self.0.borrow_mut()[edge];
        spare.pop().inspect(|rows| *bytes -= capacity_bytes(rows))
    }

    pub fn give_back(&self, chunks: impl IntoIterator<Item = Chunk>) {
        let mut edges = self.0.borrow_mut();
        for Chunk { edge, mut rows, .. } in chunks {
            if let Some((bytes, spare)) =
                edges.get_mut(edge).filter(|(bytes, _)| bytes + capacity_bytes(&rows) <= SPARE_BYTES_MAX)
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
