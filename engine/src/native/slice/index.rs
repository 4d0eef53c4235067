//! From a key's hash to its slot: buckets of one cache line, each searched without a branch.
//!
//! A ready-made hash table cannot be asked to prefetch a bucket, and that miss was the largest cost of an event.

use super::instances::Slot;

const ENTRIES: usize = 7;
/// The most entries for every two buckets. About 3% of buckets then overflow.
const LOAD_MAX: usize = 7;
/// Set in every tag, so that none is zero.
const TAGGED: u32 = 1 << 31;
const ALL_ENTRIES: u32 = (1 << ENTRIES) - 1;

#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Bucket {
    /// The low half of each entry's hash, or zero where there is none. The last is not an entry: it counts those that
    /// found this bucket full and went on.
    tags: [u32; ENTRIES + 1],
    /// The last is always zero.
    slots: [Slot; ENTRIES + 1],
}

pub struct Index {
    /// A power of two of them.
    buckets: Vec<Bucket>,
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

/// A bit for each entry that is `wanted`.
#[inline(always)]
fn matches(words: &[u32; ENTRIES + 1], wanted: u32) -> u32 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE2, and both loads are within the array.
    let all = unsafe {
        use std::arch::x86_64::{
            _mm_cmpeq_epi32, _mm_loadu_si128, _mm_movemask_epi8, _mm_packs_epi16, _mm_packs_epi32, _mm_set1_epi32,
        };
        let [low, high] = [0, 4]
            .map(|at| _mm_cmpeq_epi32(_mm_loadu_si128(words[at..].as_ptr().cast()), _mm_set1_epi32(wanted as i32)));
        let halves = _mm_packs_epi32(low, high);
        _mm_movemask_epi8(_mm_packs_epi16(halves, halves)) as u32
    };
    #[cfg(not(target_arch = "x86_64"))]
    let all = (0..ENTRIES).fold(0, |all, at| all | u32::from(words[at] == wanted) << at);
    all & ALL_ENTRIES
}

/// The first entry that has a bit, or else the one past the last.
#[inline(always)]
fn first(bits: u32) -> usize {
    (bits | 1 << ENTRIES).trailing_zeros() as usize
}

impl Default for Index {
    fn default() -> Index {
        Index { buckets: vec![Bucket::default()], length: 0 }
    }
}

impl Index {
    pub fn len(&self) -> usize {
        self.length
    }

    fn entries(buckets: &[Bucket]) -> impl Iterator<Item = (u32, Slot)> {
        let all = buckets.iter().flat_map(|bucket| bucket.tags.into_iter().zip(bucket.slots).take(ENTRIES));
        all.filter(|(tag, _)| *tag != 0)
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        Index::entries(&self.buckets).map(|(_, slot)| slot)
    }

    /// The bucket that is `distance` past the tag's own.
    #[inline(always)]
    fn position(&self, tag: u32, distance: usize) -> usize {
        (tag as usize + distance) & (self.buckets.len() - 1)
    }

    #[inline(always)]
    fn bucket(&self, tag: u32, distance: usize) -> &Bucket {
        // SAFETY: there is at least one bucket, and a position is below their number.
        unsafe { self.buckets.get_unchecked(self.position(tag, distance)) }
    }

    #[inline(always)]
    fn bucket_mut(&mut self, tag: u32, distance: usize) -> &mut Bucket {
        let position = self.position(tag, distance);
        // SAFETY: as for `bucket`.
        unsafe { self.buckets.get_unchecked_mut(position) }
    }

    /// Starts to bring the hash's bucket into the cache.
    #[inline(always)]
    pub fn fetch(&self, hash: u64) {
        prefetch(std::ptr::from_ref(self.bucket(hash as u32 | TAGGED, 0)).cast());
    }

    /// The slot that most likely has this hash. If none is likely, it is some slot that has been inserted, or 0.
    #[inline(always)]
    pub fn guess(&self, hash: u64) -> Slot {
        let bucket = self.bucket(hash as u32 | TAGGED, 0);
        bucket.slots[first(matches(&bucket.tags, hash as u32 | TAGGED))]
    }

    /// The first slot that may have this hash and that `holds` accepts.
    #[inline(always)]
    pub fn find(&self, hash: u64, holds: impl Fn(Slot) -> bool) -> Option<Slot> {
        let tag = hash as u32 | TAGGED;
        for distance in 0..self.buckets.len() {
            let bucket = self.bucket(tag, distance);
            let mut candidates = matches(&bucket.tags, tag);
            while candidates != 0 {
                let slot = bucket.slots[first(candidates)];
                if holds(slot) {
                    return Some(slot);
                }
                candidates &= candidates - 1;
            }
            if bucket.tags[ENTRIES] == 0 {
                break;
            }
        }
        None
    }

    #[inline(always)]
    pub fn insert(&mut self, hash: u64, slot: Slot) {
        self.length += 1;
        if self.length * 2 > self.buckets.len() * LOAD_MAX {
            self.grow(self.buckets.len() * 2);
        }
        self.place(hash as u32 | TAGGED, slot);
    }

    #[inline(always)]
    fn place(&mut self, tag: u32, slot: Slot) {
        for distance in 0.. {
            let bucket = self.bucket_mut(tag, distance);
            match first(matches(&bucket.tags, 0)) {
                ENTRIES => bucket.tags[ENTRIES] += 1,
                free => {
                    (bucket.tags[free], bucket.slots[free]) = (tag, slot);
                    return;
                }
            }
        }
    }

    pub fn reserve(&mut self, slots: usize) {
        self.grow((slots * 2).div_ceil(LOAD_MAX).next_power_of_two().max(self.buckets.len()));
    }

    #[cold]
    fn grow(&mut self, buckets: usize) {
        let old = std::mem::replace(&mut self.buckets, vec![Bucket::default(); buckets]);
        Index::entries(&old).for_each(|(tag, slot)| self.place(tag, slot));
    }

    /// The slot is in the index, with this hash.
    #[inline(always)]
    pub fn remove(&mut self, hash: u64, slot: Slot) {
        let tag = hash as u32 | TAGGED;
        self.length -= 1;
        for distance in 0.. {
            let bucket = self.bucket_mut(tag, distance);
            match first(matches(&bucket.tags, tag) & matches(&bucket.slots, slot)) {
                ENTRIES => {
                    bucket.tags[ENTRIES] = bucket.tags[ENTRIES].checked_sub(1).expect("an instance is in the index")
                }
                found => {
                    bucket.tags[found] = 0;
                    return;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_agrees_with_a_set_when_hashes_collide_and_wrap() {
        let hash = |slot: Slot| u64::from(slot % 3 + slot % 2 * 64).wrapping_sub(2);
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
