//! From a key's hash to its slot: linear probing over one array.
//!
//! A ready-made hash table cannot be asked to prefetch a bucket, and that miss was the largest cost of an event.

use super::instances::Slot;

const BUCKETS_MIN: usize = 8;

/// A bucket holds the low half of a hash above a slot, or is all ones.
const EMPTY: u64 = u64::MAX;

pub struct Index {
    /// A power of two of them, at most half in use.
    buckets: Vec<u64>,
    length: usize,
}

#[inline]
pub fn prefetch(address: *const u64) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

impl Default for Index {
    fn default() -> Index {
        Index { buckets: vec![EMPTY; BUCKETS_MIN], length: 0 }
    }
}

impl Index {
    pub fn len(&self) -> usize {
        self.length
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.buckets.iter().filter(|&&bucket| bucket != EMPTY).map(|&bucket| bucket as Slot)
    }

    #[inline]
    fn wrap(&self, position: usize) -> usize {
        position & (self.buckets.len() - 1)
    }

    /// Starts to bring the hash's bucket into the cache.
    #[inline]
    pub fn fetch(&self, hash: u64) {
        prefetch(self.buckets.as_ptr().wrapping_add(self.wrap(hash as u32 as usize)));
    }

    /// The position of the first bucket that is `wanted` on the hash's way, or else of the empty one that ends it.
    #[inline]
    fn probe(&self, hash: u32, wanted: impl Fn(u64) -> bool) -> (usize, u64) {
        let mut position = self.wrap(hash as usize);
        loop {
            let bucket = self.buckets[position];
            if bucket == EMPTY || wanted(bucket) {
                return (position, bucket);
            }
            position = self.wrap(position + 1);
        }
    }

    /// The first slot that may have this hash and that `holds` accepts.
    #[inline]
    pub fn find(&self, hash: u64, holds: impl Fn(Slot) -> bool) -> Option<Slot> {
        let (_, bucket) =
            self.probe(hash as u32, |bucket| (bucket >> 32) as u32 == hash as u32 && holds(bucket as Slot));
        (bucket != EMPTY).then_some(bucket as Slot)
    }

    #[inline]
    pub fn insert(&mut self, hash: u64, slot: Slot) {
        self.length += 1;
        if self.length * 2 > self.buckets.len() {
            self.grow(self.buckets.len() * 2);
        }
        self.place(hash << 32 | u64::from(slot));
    }

    #[inline]
    fn place(&mut self, bucket: u64) {
        let (position, _) = self.probe((bucket >> 32) as u32, |_| false);
        self.buckets[position] = bucket;
    }

    pub fn reserve(&mut self, slots: usize) {
        self.grow((slots * 2).next_power_of_two().max(self.buckets.len()));
    }

    #[cold]
    fn grow(&mut self, buckets: usize) {
        let larger = vec![EMPTY; buckets];
        let old = std::mem::replace(&mut self.buckets, larger);
        old.into_iter().filter(|&bucket| bucket != EMPTY).for_each(|bucket| self.place(bucket));
    }

    /// Later buckets move back over the gap, so no tombstone is left to slow the next search.
    #[inline]
    pub fn remove(&mut self, hash: u64, slot: Slot) {
        let (mut gap, found) = self.probe(hash as u32, |bucket| bucket as Slot == slot);
        assert!(found != EMPTY, "an instance is in the index");
        let mut position = self.wrap(gap + 1);
        while self.buckets[position] != EMPTY {
            let bucket = self.buckets[position];
            let from_home = self.wrap(position.wrapping_sub((bucket >> 32) as usize));
            if from_home >= self.wrap(position.wrapping_sub(gap)) {
                self.buckets[gap] = bucket;
                gap = position;
            }
            position = self.wrap(position + 1);
        }
        self.buckets[gap] = EMPTY;
        self.length -= 1;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_agrees_with_a_set_when_hashes_collide_and_wrap() {
        let hash = |slot: Slot| u64::from(slot % 23).wrapping_sub(9);
        let (mut index, mut model, mut state) = (Index::default(), BTreeSet::new(), 3u64);
        for _ in 0..2000 {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let slot = (state >> 33) as Slot % 60;
            if model.remove(&slot) {
                index.remove(hash(slot), slot);
            } else {
                model.insert(slot);
                index.insert(hash(slot), slot);
            }
            for slot in 0..60 {
                assert_eq!(index.find(hash(slot), |other| other == slot).is_some(), model.contains(&slot));
            }
            assert_eq!(index.slots().collect::<BTreeSet<_>>(), model);
        }
    }
}
