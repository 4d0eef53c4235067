//! The hash of a key, which is worked out once and picks both the slice and the bucket.

use std::slice;

use tappet_events::text::LONG;
use tappet_operators::memory::{self, Shape};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Set if the key holds long text. Any other key is equal to another exactly when its words are.
pub const HAS_LONG_TEXT: u64 = 1 << 56;
/// The slice comes from the 32 bits here, whose top ones a hash table does not use.
pub const SLICE_SHIFT: u32 = 24;

#[inline]
pub fn of_words(words: &[u64], seed: u64) -> u64 {
    xxh3_64_with_seed(bytemuck::cast_slice(words), seed) & !HAS_LONG_TEXT
}

/// # Safety
///
/// `key` is a live, canonical value of `shape`.
pub unsafe fn of_key(shape: &Shape, key: *const u64, seed: u64, bytes: &mut Vec<u8>) -> u64 {
    // SAFETY: the key has this many words.
    let words = unsafe { slice::from_raw_parts(key, shape.words) };
    if words.is_empty() {
        return 0;
    }
    if shape.texts.iter().all(|at| words[at + 1] & LONG == 0) {
        return of_words(words, seed);
    }
    bytes.clear();
    // SAFETY: the key is live.
    unsafe { memory::put_wire(shape, key, bytes) };
    xxh3_64_with_seed(bytes, seed) | HAS_LONG_TEXT
}

pub fn slice_of(hash: u64, slices: usize) -> usize {
    ((u64::from((hash >> SLICE_SHIFT) as u32) * slices as u64) >> 32) as usize
}
