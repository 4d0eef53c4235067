//! A hash table, which keeps its keys in order only once a program has asked it for order.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hasher};
use std::ops::Bound::{Excluded, Unbounded};
use std::slice;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use tappet_events::text::LONG;

use super::{Probe, stride};
use crate::memory::{Collection, Shape, budget, encode_key, order, text_bytes};

/// What an entry is charged beyond its words: its share of the indexes.
const ENTRY_OVERHEAD_BYTES: usize = 32;
/// No slot's number has this bit, because a table's length is limited.
const UNSORTED: u32 = 1 << 31;

#[derive(Clone, Default)]
pub struct Large {
    slots: Vec<u64>,
    free: Vec<u32>,
    by_hash: HashTable<u32>,
    /// Built for the second `next_key`, and kept up from then on. One alone is cheaper as a scan.
    by_order: Option<BTreeMap<OrderKey, u32>>,
    was_scanned: bool,
    /// The slots as the last loop sorted them, and then those added since. A removal empties it.
    looped: Vec<u32>,
    /// The slot last found. Programs often read an entry and then change it.
    recent: Option<u32>,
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

fn entry_bytes(collection: &Collection) -> usize {
    stride(collection) * 8 + ENTRY_OVERHEAD_BYTES
}

#[inline(always)]
unsafe fn hash(state: &RandomState, probe: Probe<'_>) -> u64 {
    let mut hasher = state.build_hasher();
    // SAFETY: the key is live, and the shape says which of its words are text.
    unsafe {
        match slice::from_raw_parts(probe.key, probe.shape.words) {
            [word] => hasher.write_u64(*word),
            [low, high] if probe.is_flat => hasher.write_u128(u128::from(*high) << 64 | u128::from(*low)),
            words => {
                let mut at = 0;
                for &text in probe.shape.texts.iter().filter(|&&text| words[text + 1] & LONG != 0) {
                    words[at..text].iter().for_each(|&word| hasher.write_u64(word));
                    hasher.write(text_bytes(probe.key.add(text)));
                    at = text + 1;
                }
                words[at..].iter().for_each(|&word| hasher.write_u64(word));
            }
        }
    }
    hasher.finish()
}

impl Large {
    /// Takes over `entries`, whose keys are distinct.
    pub unsafe fn of(collection: &Collection, entries: impl Iterator<Item = *mut u64>) -> Box<Large> {
        budget::charge(size_of::<Large>());
        let mut large = Box::<Large>::default();
        for (slot, entry) in (0..).zip(entries) {
            // SAFETY: an entry has this many words, and starts with a live key.
            unsafe {
                large.slots.extend_from_slice(slice::from_raw_parts(entry, stride(collection)));
                large.list(collection, Probe::new(&collection.element, entry), slot);
            }
        }
        large
    }

    /// The same words in a new table.
    pub fn copy(&self, collection: &Collection) -> Box<Large> {
        budget::charge(size_of::<Large>() + self.by_hash.len() * entry_bytes(collection));
        Box::new(self.clone())
    }

    /// Frees the table, but not what the entries own.
    pub fn free(self, collection: &Collection) {
        budget::refund(size_of::<Large>() + self.by_hash.len() * entry_bytes(collection));
    }

    /// Finds the entry in a slot, until the slots next grow.
    #[inline]
    fn locator(&mut self, collection: &Collection) -> impl Fn(u32) -> *mut u64 + Copy + use<> {
        let (slots, stride) = (self.slots.as_mut_ptr(), stride(collection));
        move |slot| slots.wrapping_add(slot as usize * stride)
    }

    pub fn entries(&mut self, collection: &Collection) -> impl Iterator<Item = (u32, *mut u64)> {
        let entry = self.locator(collection);
        self.by_hash.iter().map(move |&slot| (slot, entry(slot)))
    }

    #[inline]
    pub unsafe fn find(&mut self, collection: &Collection, probe: Probe<'_>) -> Option<*mut u64> {
        let entry = self.locator(collection);
        // SAFETY: the index lists only slots that hold a key, and `recent` is one of those. With none
        // free, so is every slot below the length.
        let matches = |slot: &u32| unsafe { probe.matches(entry(*slot)) };
        // Keys often come round again in the order that they were added.
        let following = || {
            self.recent
                .map(|slot| slot + 1)
                .filter(|&slot| self.free.is_empty() && (slot as usize) < self.by_hash.len())
        };
        // SAFETY: the probe's key is live.
        let by_hash = || self.by_hash.find(unsafe { hash(&self.hasher, probe) }, matches).copied();
        let found = self.recent.filter(matches).or_else(|| following().filter(matches)).or_else(by_hash)?;
        self.recent = Some(found);
        Some(entry(found))
    }

    /// Adds a key that it lacks.
    pub unsafe fn insert(&mut self, collection: &Collection, probe: Probe<'_>) -> *mut u64 {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.resize(self.slots.len() + stride(collection), 0);
            self.by_hash.len() as u32
        });
        let entry = self.locator(collection)(slot);
        // SAFETY: the slot is written before any index lists it.
        unsafe {
            probe.fill(collection, entry);
            self.list(collection, probe, slot);
        }
        entry
    }

    unsafe fn list(&mut self, collection: &Collection, probe: Probe<'_>, slot: u32) {
        let (entry, hasher) = (self.locator(collection), &self.hasher);
        // SAFETY: the index lists only slots that hold a key.
        unsafe {
            let rehash = |&slot: &u32| hash(hasher, Probe::new(probe.shape, entry(slot)));
            self.by_hash.insert_unique(hash(hasher, probe), slot, rehash);
            if let Some(by_order) = &mut self.by_order {
                by_order.insert(OrderKey::of(probe.shape, probe.key, &mut self.encoding), slot);
            }
        }
        if !self.looped.is_empty() {
            self.looped.push(slot | UNSORTED);
        }
        budget::charge(entry_bytes(collection));
    }

    /// Gives the entry, whose words stay as they are until the next change.
    pub unsafe fn remove(&mut self, collection: &Collection, probe: Probe<'_>) -> Option<*mut u64> {
        let entry = self.locator(collection);
        // SAFETY: the index lists only slots that hold a key.
        let slot = unsafe {
            let found = self.by_hash.find_entry(hash(&self.hasher, probe), |&slot| probe.matches(entry(slot))).ok()?;
            if let Some(by_order) = &mut self.by_order {
                by_order.remove(&OrderKey::of(probe.shape, probe.key, &mut self.encoding));
            }
            found.remove().0
        };
        self.free.push(slot);
        self.looped.clear();
        self.recent = None;
        budget::refund(entry_bytes(collection));
        Some(entry(slot))
    }

    pub unsafe fn next_key(
        &mut self,
        collection: &Collection,
        beyond: Option<*const u64>,
        descending: bool,
    ) -> Option<*mut u64> {
        let (shape, entry) = (&collection.element, self.locator(collection));
        if beyond.is_none() && !std::mem::replace(&mut self.was_scanned, true) && self.by_order.is_none() {
            let keys = self.by_hash.iter().map(|&slot| entry(slot));
            // SAFETY: every listed slot holds a live key.
            let by_key = |a: &*mut u64, b: &*mut u64| unsafe { order(&shape.ty, *a, *b) };
            return if descending { keys.max_by(by_key) } else { keys.min_by(by_key) };
        }
        // SAFETY: every listed slot holds a live key, and so does `beyond`.
        let encoded = |key: *const u64, bytes: &mut Vec<u8>| unsafe { OrderKey::of(shape, key, bytes) };
        let all = || self.by_hash.iter().map(|&slot| (encoded(entry(slot), &mut self.encoding), slot)).collect();
        let by_order = self.by_order.get_or_insert_with(all);
        let (_, &slot) = match (beyond.map(|key| encoded(key, &mut self.encoding)), descending) {
            (None, false) => by_order.first_key_value(),
            (None, true) => by_order.last_key_value(),
            (Some(key), false) => by_order.range((Excluded(key), Unbounded)).next(),
            (Some(key), true) => by_order.range(..key).next_back(),
        }?;
        Some(entry(slot))
    }

    pub unsafe fn in_order(&mut self, collection: &Collection) -> Vec<*mut u64> {
        let entry = self.locator(collection);
        if let Some(by_order) = &self.by_order {
            return by_order.values().map(|&slot| entry(slot)).collect();
        }
        if self.looped.last().is_none_or(|slot| slot & UNSORTED != 0) {
            if self.looped.is_empty() {
                self.looped.extend(&self.by_hash);
            }
            self.looped.iter_mut().for_each(|slot| *slot &= !UNSORTED);
            // SAFETY: every listed slot holds a live key. This sort is quick on what is already in order.
            self.looped.sort_by(|&a, &b| unsafe { order(&collection.element.ty, entry(a), entry(b)) });
        }
        self.looped.iter().map(|&slot| entry(slot)).collect()
    }
}
