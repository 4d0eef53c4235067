//! Counts the bytes that are allocated, to find what native code forgets to free.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

struct Ledger(AtomicIsize);

#[global_allocator]
static LEDGER: Ledger = Ledger(AtomicIsize::new(0));

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for Ledger {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.0.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The bytes that `work` loses each time that it runs. Nothing else may be running in the process.
///
/// A cache that fills, or a thread that is slow to end, does not cost the same three times over.
pub fn leak(work: impl Fn()) -> Option<isize> {
    let lost = || {
        let before = LEDGER.0.load(Relaxed);
        work();
        LEDGER.0.load(Relaxed) - before
    };
    Some(lost()).filter(|&bytes| bytes > 0 && lost() == bytes && lost() == bytes)
}
