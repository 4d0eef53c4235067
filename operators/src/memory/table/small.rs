//! A table of a few entries, sorted in one allocation, so that using it costs one cache miss.

use std::{ptr, slice};

use super::{Probe, stride};
use crate::memory::{Collection, budget, order};

pub const ENTRIES_MAX: usize = 8;

/// Points at a word that holds the length and the capacity, and then the entries.
#[derive(Clone, Copy)]
pub struct Small(pub *mut u64);

fn bytes_for(collection: &Collection, capacity: usize) -> usize {
    (1 + capacity * stride(collection)) * 8
}

impl Small {
    pub fn with_capacity(collection: &Collection, capacity: usize) -> Small {
        let header = budget::allocate(bytes_for(collection, capacity)).cast::<u64>();
        // SAFETY: the allocation starts with its header.
        unsafe { *header = (capacity as u64) << 32 };
        Small(header)
    }

    #[inline]
    unsafe fn header(self) -> (usize, usize) {
        // SAFETY: the allocation starts with its header.
        let header = unsafe { *self.0 };
        (header as u32 as usize, (header >> 32) as usize)
    }

    #[inline]
    pub unsafe fn len(self) -> usize {
        // SAFETY: the contract is passed on.
        unsafe { self.header().0 }
    }

    #[inline]
    pub unsafe fn set_len(self, length: usize) {
        // SAFETY: the allocation starts with its header.
        unsafe { *self.0 = (self.header().1 << 32 | length) as u64 }
    }

    pub unsafe fn bytes(self, collection: &Collection) -> usize {
        // SAFETY: the contract is passed on.
        bytes_for(collection, unsafe { self.header().1 })
    }

    #[inline]
    pub fn entry(self, collection: &Collection, index: usize) -> *mut u64 {
        self.0.wrapping_add(1 + index * stride(collection))
    }

    #[inline]
    pub unsafe fn entries(self, collection: &Collection) -> impl DoubleEndedIterator<Item = *mut u64> {
        // SAFETY: the contract is passed on.
        (0..unsafe { self.len() }).map(move |index| self.entry(collection, index))
    }

    #[inline]
    pub unsafe fn position(self, collection: &Collection, probe: Probe<'_>) -> Option<usize> {
        // SAFETY: each entry starts with a live key.
        unsafe { self.entries(collection).position(|entry| probe.matches(entry)) }
    }

    /// The same words in a new allocation.
    pub unsafe fn copy(self, collection: &Collection, capacity: usize) -> Small {
        let copy = Small::with_capacity(collection, capacity);
        // SAFETY: the caller asks for room for all the entries.
        unsafe {
            ptr::copy_nonoverlapping(self.0.add(1), copy.0.add(1), self.len() * stride(collection));
            copy.set_len(self.len());
        }
        copy
    }

    /// Frees the allocation, but not what the entries own.
    pub unsafe fn free(self, collection: &Collection) {
        // SAFETY: this is the size that it was allocated with.
        unsafe { budget::free(self.0.cast(), self.bytes(collection)) }
    }

    /// Adds a key that it lacks. It has fewer than [`ENTRIES_MAX`].
    pub unsafe fn insert(&mut self, collection: &Collection, probe: Probe<'_>) -> *mut u64 {
        // SAFETY: there is room for one more entry before any moves.
        unsafe {
            let (length, capacity) = self.header();
            if length == capacity {
                let larger = self.copy(collection, (capacity * 2).min(ENTRIES_MAX));
                std::mem::replace(self, larger).free(collection);
            }
            let later =
                self.entries(collection).rev().take_while(|&key| order(&probe.shape.ty, key, probe.key).is_gt());
            let later = later.count();
            let entry = self.entry(collection, length - later);
            if later > 0 {
                ptr::copy(entry, entry.add(stride(collection)), later * stride(collection));
            }
            probe.fill(collection, entry);
            self.set_len(length + 1);
            entry
        }
    }

    /// Moves an entry to just past the end, and gives its address there.
    #[inline]
    pub unsafe fn remove(self, collection: &Collection, index: usize) -> *mut u64 {
        // SAFETY: the words from `index` to the end are entries.
        unsafe {
            let (last, stride) = (self.len() - 1, stride(collection));
            if index < last {
                slice::from_raw_parts_mut(self.entry(collection, index), (last + 1 - index) * stride)
                    .rotate_left(stride);
            }
            self.set_len(last);
            self.entry(collection, last)
        }
    }

    pub unsafe fn next_key(
        self,
        collection: &Collection,
        beyond: Option<*const u64>,
        descending: bool,
    ) -> Option<*mut u64> {
        // SAFETY: each entry starts with a live key.
        unsafe {
            let side = |key: &*mut u64| beyond.map(|beyond| order(&collection.element.ty, *key, beyond));
            if descending {
                self.entries(collection).rfind(|key| side(key).is_none_or(|side| side.is_lt()))
            } else {
                self.entries(collection).find(|key| side(key).is_none_or(|side| side.is_gt()))
            }
        }
    }
}
