//! A row as native code reads it.

use std::ptr;

use tappet_events::Row;
use tappet_operators::memory::{self, Shape};

/// An event as the code takes it.
#[derive(Clone, Copy)]
pub struct Event {
    pub words: *const u64,
    pub heap: *const u8,
}

pub const NO_EVENT: Event = Event { words: ptr::null(), heap: ptr::null() };

/// An owned copy of an event with collections, which code cannot read in their row form.
struct Unpacked<'a>(&'a Shape, Vec<u64>);

impl<'a> Unpacked<'a> {
    fn new(shape: &'a Shape, row: Row<'_>) -> Unpacked<'a> {
        let mut words = row.words[..shape.words].to_vec();
        memory::unpack(shape, &mut words, row.heap);
        Unpacked(shape, words)
    }
}

impl Drop for Unpacked<'_> {
    fn drop(&mut self) {
        // SAFETY: the words were unpacked with this shape, so they own what they point at.
        unsafe { memory::release(self.0, self.1.as_mut_ptr()) }
    }
}

#[inline]
pub fn with_event<T>(shape: &Shape, row: Row<'_>, handle: impl FnOnce(Event) -> T) -> T {
    if shape.collections.is_empty() {
        return handle(Event { words: row.words.as_ptr(), heap: row.heap.as_ptr() });
    }
    let unpacked = Unpacked::new(shape, row);
    handle(Event { words: unpacked.1.as_ptr(), heap: ptr::null() })
}
