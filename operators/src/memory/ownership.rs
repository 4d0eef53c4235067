//! Turning views into owned values, and releasing those.

use std::ptr;

use tappet_events::text::LONG;

use super::{Sequence, Shape, Table, budget};

/// Makes the view at `words` an owned copy, in place.
#[inline]
pub unsafe fn own(shape: &Shape, words: *mut u64) {
    // SAFETY: the shape says which words are addresses, and the view keeps what they point at alive.
    unsafe {
        for &at in &shape.texts {
            let (address, tag) = (*words.add(at), *words.add(at + 1));
            if tag & LONG != 0 {
                let length = (tag & !LONG) as usize;
                let copy = budget::allocate(length);
                ptr::copy_nonoverlapping(address as *const u8, copy, length);
                *words.add(at) = copy as u64;
            }
        }
        for (at, collection) in &shape.collections {
            if collection.is_table {
                (*words.add(*at).cast::<Table>()).own(collection);
            } else {
                (*words.add(*at).cast::<Sequence>()).own(&collection.element);
            }
        }
    }
}

#[inline]
unsafe fn release_texts(shape: &Shape, words: *mut u64) {
    for &at in &shape.texts {
        // SAFETY: the shape says which words are text, and the value owns what they point at.
        unsafe {
            let tag = *words.add(at + 1);
            if tag & LONG != 0 {
                budget::free(*words.add(at) as *mut u8, (tag & !LONG) as usize);
            }
        }
    }
}

/// Frees what the value owns. Its words are left dangling.
#[inline]
pub unsafe fn release(shape: &Shape, words: *mut u64) {
    // SAFETY: the shape says which words are addresses, and the value owns what they point at.
    unsafe {
        release_texts(shape, words);
        for (at, collection) in &shape.collections {
            if collection.is_table {
                (*words.add(*at).cast::<Table>()).release(collection);
            } else {
                (*words.add(*at).cast::<Sequence>()).release(&collection.element);
            }
        }
    }
}

/// Makes the value the zero value. Its collections keep small buffers, which it still owns.
#[inline]
pub unsafe fn clear(shape: &Shape, words: &mut [u64]) {
    const KEPT_BYTES_MAX: usize = 256;
    // SAFETY: the shape says which words are addresses, and the value owns what they point at.
    unsafe {
        release_texts(shape, words.as_mut_ptr());
        let mut cleared = 0;
        for (at, collection) in &shape.collections {
            if cleared < *at {
                words[cleared..*at].fill(0);
            }
            let words = words[*at..].as_mut_ptr();
            if collection.is_table {
                (*words.cast::<Table>()).clear(collection, KEPT_BYTES_MAX);
            } else {
                (*words.cast::<Sequence>()).clear(&collection.element, KEPT_BYTES_MAX);
            }
            cleared = at + 2;
        }
        if cleared < shape.words {
            words[cleared..shape.words].fill(0);
        }
    }
}

/// Replaces the value at `target` with a copy of `view`, whose own words are used up.
pub unsafe fn replace(shape: &Shape, target: *mut u64, view: *mut u64) {
    // SAFETY: the copy is made first, because the view may look into the value that it replaces.
    unsafe {
        own(shape, view);
        release(shape, target);
        ptr::copy_nonoverlapping(view, target, shape.words);
    }
}
