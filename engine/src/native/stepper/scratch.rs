//! The buffers that all the steppers on one thread share.

use std::cell::Cell;

use tappet_events::Rows;

use crate::native::order::Orderer;
use crate::native::pieces::capacity_bytes;
use crate::native::runtime::Context;

const SPARE_BYTES_MAX: usize = 16 << 20;

thread_local! {
    static SCRATCH: Cell<Scratch> = Cell::default();
}

#[derive(Default)]
pub struct Scratch {
    pub orderer: Orderer,
    /// The last returned is the first reused, as it is still in the cache.
    spare: Vec<Rows>,
    spare_bytes: usize,
}

impl Scratch {
    pub fn with<T>(work: impl FnOnce(&mut Scratch) -> T) -> T {
        let mut scratch = SCRATCH.take();
        let result = work(&mut scratch);
        SCRATCH.set(scratch);
        result
    }

    pub fn open_lanes(&mut self, context: &mut Context) {
        for lane in &mut context.lanes {
            let width = lane.rows.width;
            let spare = self.spare.pop().inspect(|rows| self.spare_bytes -= capacity_bytes(rows));
            lane.open(|| spare.map(|rows| Rows { width, ..rows }));
        }
    }

    /// Takes back the buffers of lanes that got no rows.
    pub fn close_lanes(&mut self, context: &mut Context) {
        context.lanes.iter_mut().filter_map(|lane| lane.close()).for_each(|rows| self.give_back(rows));
    }

    pub fn give_back(&mut self, mut rows: Rows) {
        if self.spare_bytes + capacity_bytes(&rows) <= SPARE_BYTES_MAX {
            self.spare_bytes += capacity_bytes(&rows);
            rows.clear();
            self.spare.push(rows);
        }
    }
}
