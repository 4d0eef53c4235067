//! Sets and maps: a hash table, with an index in key order that is built when order is first needed.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hasher};
use std::ops::Bound::{Excluded, Unbounded};
use std::{ptr, slice};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use tappet_events::text::LONG;

use super::{Collection, Shape, budget, encode_key, order, own, release, same_key, text_bytes};

/// What an entry is charged beyond its words: its share of both indexes.
const ENTRY_OVERHEAD_BYTES: usize = 32;

/// Native code reads `length` inline.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Table {
    body: *mut Body,
    length: u64,
}

#[derive(Clone, Default)]
struct Body {
    /// Each slot is a key's words and then its value's.
    slots: Vec<u64>,
    free: Vec<u32>,
    by_hash: HashTable<u32>,
    by_order: Option<BTreeMap<OrderKey, u32>>,
    hasher: RandomState,
    encoding: Vec<u8>,
}

/// A key's encoding. Most fit in the three words, which compare without following a pointer.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct OrderKey(u64, u64, u64, Option<Box<[u8]>>);

impl OrderKey {
    unsafe fn of(shape: &Shape, key: *const u64, bytes: &mut Vec<u8>) -> OrderKey {
        bytes.clear();
        // SAFETY: the caller gives a live key.
        unsafe { encode_key(shape, key, bytes) };
        let rest = bytes.get(24..).map(Box::from);
        // No encoding is a prefix of another, so padding changes no comparison.
        bytes.extend_from_slice(&[0; 24]);
        let word = |at: usize| u64::from_be_bytes(bytes[at..at + 8].try_into().expect("eight bytes"));
        OrderKey(word(0), word(8), word(16), rest)
    }
}

#[inline]
fn stride(collection: &Collection) -> usize {
    (collection.element.words + collection.value.words).max(1)
}

fn entry_bytes(collection: &Collection) -> usize {
    stride(collection) * 8 + ENTRY_OVERHEAD_BYTES
}

#[inline]
unsafe fn hash(state: &RandomState, shape: &Shape, key: *const u64) -> u64 {
    let mut hasher = state.build_hasher();
    let mut at = 0;
    // SAFETY: the caller gives a live key, and the shape says which of its words are text.
    unsafe {
        let words = slice::from_raw_parts(key, shape.words);
        for &text in shape.texts.iter().filter(|&&text| words[text + 1] & LONG != 0) {
            words[at..text].iter().for_each(|&word| hasher.write_u64(word));
            hasher.write(text_bytes(key.add(text)));
            at = text + 1;
        }
        words[at..].iter().for_each(|&word| hasher.write_u64(word));
    }
    hasher.finish()
}

impl Body {
    #[inline]
    fn entry(&mut self, collection: &Collection, slot: u32) -> *mut u64 {
        self.slots.as_mut_ptr().wrapping_add(slot as usize * stride(collection))
    }

    fn entries(&mut self, collection: &Collection) -> impl Iterator<Item = (u32, *mut u64)> {
        let (slots, stride) = (self.slots.as_mut_ptr(), stride(collection));
        self.by_hash.iter().map(move |&slot| (slot, slots.wrapping_add(slot as usize * stride)))
    }

    #[inline]
    unsafe fn find(&mut self, collection: &Collection, hash: u64, key: *const u64) -> Option<u32> {
        let (slots, stride) = (self.slots.as_ptr(), stride(collection));
        // SAFETY: the index lists only slots that hold a key.
        let matches = |&slot: &u32| unsafe { same_key(&collection.element, slots.add(slot as usize * stride), key) };
        self.by_hash.find(hash, matches).copied()
    }
}

impl Table {
    pub const EMPTY: Table = Table { body: ptr::null_mut(), length: 0 };

    pub fn len(&self) -> usize {
        self.length as usize
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// A view of the table whose first word is `address`, for the methods that only read.
    pub fn view(address: u64) -> Table {
        Table { body: address as *mut Body, length: 0 }
    }

    /// The value at a canonical key.
    #[inline]
    pub unsafe fn get(&self, collection: &Collection, key: *const u64) -> Option<*mut u64> {
        // SAFETY: a table that is not null points at its body, which only this thread uses.
        unsafe {
            let body = self.body.as_mut()?;
            let slot = body.find(collection, hash(&body.hasher, &collection.element, key), key)?;
            Some(body.entry(collection, slot).add(collection.element.words))
        }
    }

    /// The value at a canonical key, which is first inserted as zero if there is none.
    pub unsafe fn get_or_insert(&mut self, collection: &Collection, key: *const u64) -> *mut u64 {
        let (shape, stride) = (&collection.element, stride(collection));
        if self.body.is_null() {
            budget::charge(size_of::<Body>());
            self.body = Box::into_raw(Box::default());
        }
        // SAFETY: the body is there now, and the slot is written before either index lists it.
        unsafe {
            let body = &mut *self.body;
            let key_hash = hash(&body.hasher, shape, key);
            if let Some(slot) = body.find(collection, key_hash, key) {
                return body.entry(collection, slot).add(shape.words);
            }
            let slot = body.free.pop().unwrap_or_else(|| {
                body.slots.resize(body.slots.len() + stride, 0);
                body.by_hash.len() as u32
            });
            let entry = body.entry(collection, slot);
            ptr::copy_nonoverlapping(key, entry, shape.words);
            own(shape, entry);
            entry.add(shape.words).write_bytes(0, collection.value.words);
            let (slots, hasher) = (body.slots.as_ptr(), &body.hasher);
            body.by_hash.insert_unique(key_hash, slot, |&slot| hash(hasher, shape, slots.add(slot as usize * stride)));
            if let Some(by_order) = &mut body.by_order {
                by_order.insert(OrderKey::of(shape, key, &mut body.encoding), slot);
            }
            budget::charge(entry_bytes(collection));
            self.length += 1;
            entry.add(shape.words)
        }
    }

    /// Removes a canonical key. The caller owns the value, and must move it before the next change.
    pub unsafe fn remove(&mut self, collection: &Collection, key: *const u64) -> Option<*mut u64> {
        let shape = &collection.element;
        // SAFETY: `key` may be a view of the entry's own key, so that is released last.
        unsafe {
            let body = self.body.as_mut()?;
            let (slots, stride) = (body.slots.as_ptr(), stride(collection));
            let matches = |&slot: &u32| same_key(shape, slots.add(slot as usize * stride), key);
            let (slot, _) = body.by_hash.find_entry(hash(&body.hasher, shape, key), matches).ok()?.remove();
            if let Some(by_order) = &mut body.by_order {
                by_order.remove(&OrderKey::of(shape, key, &mut body.encoding));
            }
            body.free.push(slot);
            let entry = body.entry(collection, slot);
            release(shape, entry);
            budget::refund(entry_bytes(collection));
            self.length -= 1;
            Some(entry.add(shape.words))
        }
    }

    /// The least key, or the greatest, among those strictly beyond a canonical key.
    pub unsafe fn next_key(
        &self,
        collection: &Collection,
        beyond: Option<*const u64>,
        descending: bool,
    ) -> Option<*mut u64> {
        let shape = &collection.element;
        // SAFETY: only this thread uses the body, and building the index moves no entry.
        unsafe {
            let body = self.body.as_mut()?;
            if body.by_order.is_none() {
                let mut bytes = Vec::new();
                let keys = body.entries(collection).map(|(slot, key)| (OrderKey::of(shape, key, &mut bytes), slot));
                body.by_order = Some(keys.collect());
            }
            let by_order = body.by_order.as_ref()?;
            let (_, &slot) = match (beyond.map(|key| OrderKey::of(shape, key, &mut body.encoding)), descending) {
                (None, false) => by_order.first_key_value(),
                (None, true) => by_order.last_key_value(),
                (Some(key), false) => by_order.range((Excluded(key), Unbounded)).next(),
                (Some(key), true) => by_order.range(..key).next_back(),
            }?;
            Some(body.entry(collection, slot))
        }
    }

    /// The address of each key, with its value after it, in key order.
    pub unsafe fn entries(&self, collection: &Collection) -> Vec<*mut u64> {
        // SAFETY: only this thread uses the body, and the indexes list only slots that hold a key.
        unsafe {
            let Some(body) = self.body.as_mut() else { return Vec::new() };
            let slots = body.slots.as_mut_ptr();
            if let Some(by_order) = &body.by_order {
                return by_order.values().map(|&slot| slots.add(slot as usize * stride(collection))).collect();
            }
            let mut entries: Vec<_> = body.entries(collection).map(|(_, entry)| entry).collect();
            entries.sort_unstable_by(|&a, &b| order(&collection.element.ty, a, b));
            entries
        }
    }

    pub(super) unsafe fn own(&mut self, collection: &Collection) {
        if self.is_empty() {
            return *self = Table::EMPTY;
        }
        budget::charge(size_of::<Body>() + self.len() * entry_bytes(collection));
        // SAFETY: the cloned slots are views of the original's until each is owned.
        unsafe {
            let mut copy = Box::new((*self.body).clone());
            if !(collection.element.is_plain() && collection.value.is_plain()) {
                for (_, entry) in copy.entries(collection) {
                    own(&collection.element, entry);
                    own(&collection.value, entry.add(collection.element.words));
                }
            }
            self.body = Box::into_raw(copy);
        }
    }

    pub(super) unsafe fn release(&mut self, collection: &Collection) {
        if self.body.is_null() {
            return;
        }
        budget::refund(size_of::<Body>() + self.len() * entry_bytes(collection));
        // SAFETY: the table owns its body, and the body its keys and values.
        unsafe {
            let mut body = Box::from_raw(self.body);
            if !(collection.element.is_plain() && collection.value.is_plain()) {
                for (_, entry) in body.entries(collection) {
                    release(&collection.element, entry);
                    release(&collection.value, entry.add(collection.element.words));
                }
            }
        }
    }
}
