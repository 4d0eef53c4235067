//! Counts the bytes of state that this thread holds. What moves to another thread takes its count along.

use std::alloc::{self, Layout};
use std::cell::Cell;

thread_local! {
    static HELD: Cell<i64> = const { Cell::new(0) };
    static ALLOWED: Cell<i64> = const { Cell::new(i64::MAX) };
}

pub fn held() -> i64 {
    HELD.get()
}

pub fn allow(bytes: i64) {
    ALLOWED.set(bytes);
}

/// What `limit` leaves when so many bytes are held elsewhere.
pub fn room(limit: u64, held_elsewhere: i64) -> i64 {
    i64::try_from(limit).unwrap_or(i64::MAX).saturating_sub(held_elsewhere)
}

/// Sets what this thread holds and is allowed, and gives what they were.
pub fn replace(held: i64, allowed: i64) -> (i64, i64) {
    (HELD.replace(held), ALLOWED.replace(allowed))
}

/// Whether this thread would hold more than it is allowed with `extra` bytes more.
#[inline]
pub fn exceeded_with(extra: usize) -> bool {
    HELD.get().saturating_add(extra as i64) > ALLOWED.get()
}

#[inline]
pub fn charge(bytes: usize) {
    HELD.set(HELD.get() + bytes as i64);
}

#[inline]
pub fn refund(bytes: usize) {
    HELD.set(HELD.get() - bytes as i64);
}

#[inline]
fn layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes.max(8), 8).expect("the limits on lengths keep sizes in range")
}

#[inline]
pub(super) fn allocate(bytes: usize) -> *mut u8 {
    charge(bytes);
    // SAFETY: the size is not zero.
    let address = unsafe { alloc::alloc(layout(bytes)) };
    if address.is_null() {
        alloc::handle_alloc_error(layout(bytes));
    }
    address
}

/// Frees what [`allocate`] gave for the same number of bytes.
#[inline]
pub(super) unsafe fn free(address: *mut u8, bytes: usize) {
    refund(bytes);
    // SAFETY: the caller gives the address and size of one allocation.
    unsafe { alloc::dealloc(address, layout(bytes)) }
}
