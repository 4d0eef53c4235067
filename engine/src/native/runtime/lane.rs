//! The rows that a stage is writing for one reader's slice.

use std::{mem, ptr};

use tappet_events::Rows;

use crate::native::plan::EdgeId;

const FIRST_ROWS: usize = 8;

/// While a batch runs there is always room for one more row, so code writes first and checks after.
pub struct Lane {
    /// Where the next row goes. The length of `rows.words` is out of date until [`Lane::settle`].
    pub cursor: *mut u64,
    /// The last address at which a row still fits.
    pub last_start: *mut u64,
    pub rows: Rows,
    pub edge: EdgeId,
    pub slice: usize,
}

impl Lane {
    pub fn new(edge: EdgeId, slice: usize, width: usize) -> Lane {
        Lane { cursor: ptr::null_mut(), last_start: ptr::null_mut(), rows: Rows::new(width), edge, slice }
    }

    /// Makes it ready for a batch, with empty rows from `spare` if it has no buffer.
    pub fn open(&mut self, spare: impl FnOnce() -> Option<Rows>) {
        if self.cursor.is_null() {
            self.rows = spare().unwrap_or_else(|| Rows::new(self.rows.width));
            self.reserve(FIRST_ROWS);
        }
    }

    /// Gives up the buffer that it has kept because the batch had no rows for it.
    pub fn close(&mut self) -> Option<Rows> {
        let width = self.rows.width;
        (!mem::take(&mut self.cursor).is_null()).then(|| mem::replace(&mut self.rows, Rows::new(width)))
    }

    fn reserve(&mut self, rows: usize) {
        let Rows { width, words, .. } = &mut self.rows;
        words.reserve(rows * *width);
        self.cursor = words.as_mut_ptr().wrapping_add(words.len());
        self.last_start = words.as_mut_ptr().wrapping_add(words.capacity() - *width);
    }

    fn settle(&mut self) {
        let words = (self.cursor.addr() - self.rows.words.as_ptr().addr()) / 8;
        // SAFETY: the cursor stays within the capacity, and every word before it has been written.
        unsafe { self.rows.words.set_len(words) }
    }

    #[inline]
    pub fn make_room(&mut self) {
        if self.cursor > self.last_start {
            self.settle();
            self.reserve(1);
        }
    }

    pub fn bytes(&self) -> usize {
        self.cursor.addr() - self.rows.words.as_ptr().addr() + self.rows.heap.len()
    }

    /// The batch's rows, if there are any.
    pub fn take(&mut self) -> Option<Rows> {
        if self.cursor.is_null() || self.cursor.cast_const() == self.rows.words.as_ptr() {
            return None;
        }
        self.settle();
        self.cursor = ptr::null_mut();
        let width = self.rows.width;
        Some(mem::replace(&mut self.rows, Rows::new(width)))
    }
}
