//! A slice's instances: fixed-size slots that are reused, and an index from key to slot.

use hashbrown::HashTable;
use tappet_operators::memory::{self, budget};

use crate::native::layout::{HASH, InstanceLayout, KEY, NEVER, STATE, VACANT};
use crate::native::runtime::hash::HAS_LONG_TEXT;

pub type Slot = u32;

/// What a slot is charged beyond its words: its share of the index and the timer queue.
const SLOT_OVERHEAD_BYTES: usize = 24;

pub struct Instances<'a> {
    layout: &'a InstanceLayout,
    stride: usize,
    words: Vec<u64>,
    index: HashTable<Slot>,
    free: Vec<Slot>,
    /// The words of a slot with no instance.
    vacant: Vec<u64>,
}

impl<'a> Instances<'a> {
    pub fn new(layout: &'a InstanceLayout) -> Instances<'a> {
        let mut vacant = vec![0; layout.words];
        vacant[STATE] = VACANT.into();
        vacant[layout.due..layout.variables_start].fill(NEVER as u64);
        Instances { layout, stride: layout.words, words: Vec::new(), index: HashTable::new(), free: Vec::new(), vacant }
    }

    pub fn slot_count(&self) -> usize {
        self.words.len() / self.stride
    }

    /// The slots that have an instance, in no particular order.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        // Memory order is quicker, unless most slots are vacant.
        let sparse = self.index.len() * 8 < self.slot_count();
        let by_index = sparse.then(|| self.index.iter().copied());
        let by_memory = (!sparse).then(|| (0..self.slot_count() as Slot).filter(|&slot| !self.is_vacant(slot)));
        by_index.into_iter().flatten().chain(by_memory.into_iter().flatten())
    }

    #[inline]
    pub fn words(&self, slot: Slot) -> &[u64] {
        &self.words[slot as usize * self.stride..][..self.stride]
    }

    #[inline]
    pub fn words_mut(&mut self, slot: Slot) -> &mut [u64] {
        &mut self.words[slot as usize * self.stride..][..self.stride]
    }

    /// Good until the next [`Instances::spare`].
    #[inline]
    pub fn address(&mut self, slot: Slot) -> *mut u64 {
        self.words.as_mut_ptr().wrapping_add(slot as usize * self.stride)
    }

    #[inline]
    pub fn is_vacant(&self, slot: Slot) -> bool {
        self.words[slot as usize * self.stride + STATE] as u32 == VACANT
    }

    /// The slot that most likely has the key with this hash, found without touching any.
    #[inline]
    pub fn guess(&self, hash: u64) -> Option<Slot> {
        self.index.find(hash, |_| true).copied()
    }

    /// Whether `slot` has the instance for `key`.
    ///
    /// # Safety
    ///
    /// `slot` was given by these instances, and `key` is a live view of a key with this hash.
    #[inline]
    pub unsafe fn holds(&self, slot: Slot, hash: u64, key: *const u64) -> bool {
        // SAFETY: slots are never removed, and one that is not vacant owns its key.
        unsafe {
            let instance = self.words.as_ptr().add(slot as usize * self.stride);
            if *instance.add(HASH) != hash || *instance.add(STATE) as u32 == VACANT {
                return false;
            }
            let same = |at: usize| *instance.add(KEY + at) == *key.add(at);
            match self.layout.key.words {
                _ if hash & HAS_LONG_TEXT != 0 => memory::same_key(&self.layout.key, instance.add(KEY), key),
                1 => same(0),
                2 => same(0) && same(1),
                words => (0..words).all(same),
            }
        }
    }

    /// # Safety
    ///
    /// `key` is a live view of a key with this hash.
    #[inline]
    pub unsafe fn find(&self, hash: u64, key: *const u64) -> Option<Slot> {
        // SAFETY: the index holds only these instances' slots.
        self.index.find(hash, |&slot| unsafe { self.holds(slot, hash, key) }).copied()
    }

    /// A vacant slot with a view of `key` in it. It stays spare unless it is [kept](Instances::keep).
    ///
    /// # Safety
    ///
    /// `key` is a view of a key, which stays live until the slot is kept or cleared.
    #[inline]
    pub unsafe fn spare(&mut self, hash: u64, key: *const u64) -> Slot {
        let slot = self.free.last().copied().unwrap_or_else(|| self.add_slot());
        let instance = self.address(slot);
        // SAFETY: the slot has room for a hash and a key.
        unsafe {
            *instance.add(HASH) = hash;
            match self.layout.key.words {
                1 => *instance.add(KEY) = *key,
                2 => *instance.add(KEY).cast::<[u64; 2]>() = *key.cast(),
                words => instance.add(KEY).copy_from_nonoverlapping(key, words),
            }
        }
        slot
    }

    fn add_slot(&mut self) -> Slot {
        let slot = Slot::try_from(self.slot_count()).expect("the limit on state comes first");
        budget::charge(self.stride * 8 + SLOT_OVERHEAD_BYTES);
        self.words.extend_from_slice(&self.vacant);
        self.free.push(slot);
        slot
    }

    /// Makes the spare slot, which now has a state, an instance.
    #[inline]
    pub fn keep(&mut self, slot: Slot) {
        let spare = self.free.pop();
        debug_assert_eq!(spare, Some(slot));
        let hash = self.words(slot)[HASH];
        if hash & HAS_LONG_TEXT != 0 {
            // SAFETY: the slot holds the live view that `spare` was given.
            unsafe { memory::own(&self.layout.key, self.address(slot).add(KEY)) }
        }
        let (words, stride) = (&self.words, self.stride);
        self.index.insert_unique(hash, slot, |&slot| words[slot as usize * stride + HASH]);
    }

    /// Releases and zeroes the slot's variables.
    #[inline]
    pub fn clear(&mut self, slot: Slot) {
        let layout = self.layout;
        let variables = &mut self.words_mut(slot)[layout.variables_start..];
        // SAFETY: a slot always owns its variables.
        unsafe { memory::release(&layout.variables, variables.as_mut_ptr()) };
        variables.fill(0);
    }

    #[inline]
    pub fn remove(&mut self, slot: Slot) {
        let (layout, hash) = (self.layout, self.words(slot)[HASH]);
        self.index.find_entry(hash, |&other| other == slot).expect("an instance is in the index").remove();
        self.clear(slot);
        let instance = self.words_mut(slot);
        if hash & HAS_LONG_TEXT != 0 {
            // SAFETY: an instance owns its key, and a vacant slot's key is never read.
            unsafe { memory::release(&layout.key, instance[KEY..].as_mut_ptr()) }
        }
        instance[STATE] = VACANT.into();
        if layout.timers > 0 {
            instance[layout.due] = NEVER as u64;
            instance[layout.deadline(0)..layout.variables_start].fill(NEVER as u64);
        }
        self.free.push(slot);
    }
}

impl Drop for Instances<'_> {
    fn drop(&mut self) {
        let layout = self.layout;
        if layout.key.is_plain() && layout.variables.is_plain() {
            return;
        }
        for instance in self.words.chunks_exact_mut(self.stride) {
            // SAFETY: every slot owns its variables, and one that is not vacant owns its key.
            unsafe {
                memory::release(&layout.variables, instance[layout.variables_start..].as_mut_ptr());
                if instance[STATE] as u32 != VACANT {
                    memory::release(&layout.key, instance[KEY..].as_mut_ptr());
                }
            }
        }
    }
}
