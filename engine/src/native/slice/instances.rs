//! A slice's instances: fixed-size slots that are reused, and an index from key to slot.

use std::mem;

use tappet_events::Step;
use tappet_operators::memory::{self, Collection, Sequence, budget};

use super::index::{Index, prefetch};
use crate::native::layout::{HASH, InstanceLayout, KEY, NEVER, STATE, VACANT};
use crate::native::runtime::hash::HAS_LONG_TEXT;

pub type Slot = u32;

/// What a slot is charged beyond its words: its share of the index and the timer queue.
const SLOT_OVERHEAD_BYTES: usize = 40;

/// For a `KEY_WORDS` that is known only at run time.
pub const ANY_WORDS: usize = usize::MAX;

const LINE_WORDS: usize = 8;
const FETCHED_COLLECTIONS_MAX: usize = 4;
/// How many uses ahead a slot is fetched, and at half this its collections.
pub const LOOKAHEAD: usize = 16;

pub struct Instances<'a> {
    layout: &'a InstanceLayout,
    stride: usize,
    words: Vec<u64>,
    pub index: Index,
    free: Vec<Slot>,
    /// The slots as the last broadcast took them, and whether that was in key order.
    visited: (Vec<Slot>, bool),
    /// An instance has been made or freed since then.
    has_changed: bool,
    /// The words of a slot with no instance.
    vacant: Vec<u64>,
    fetched_words: [usize; 3],
    /// Where each is in a slot, and for a sequence the words of an element.
    fetched_collections: Vec<(usize, Option<usize>)>,
}

impl<'a> Instances<'a> {
    pub fn new(layout: &'a InstanceLayout) -> Instances<'a> {
        // A word of padding is worth it if slots then start on cache lines.
        let stride = if layout.words % LINE_WORDS == LINE_WORDS - 1 { layout.words + 1 } else { layout.words };
        let mut vacant = vec![0; stride];
        vacant[STATE] = VACANT.into();
        vacant[layout.due..layout.variables_start].fill(NEVER as u64);
        let fetched = |(at, collection): &(usize, Collection)| {
            (layout.variables_start + at, (!collection.is_table).then_some(collection.element.words))
        };
        Instances {
            layout,
            stride,
            words: Vec::new(),
            index: Index::default(),
            free: Vec::new(),
            visited: (Vec::new(), false),
            has_changed: true,
            vacant,
            fetched_words: [0, LINE_WORDS, 2 * LINE_WORDS].map(|word| word.min(layout.words - 1)),
            fetched_collections: layout
                .variables
                .collections
                .iter()
                .take(FETCHED_COLLECTIONS_MAX)
                .map(fetched)
                .collect(),
        }
    }

    /// Makes room for about this many instances.
    pub fn reserve(&mut self, count: usize) {
        self.words.reserve((count + count / 16) * self.stride);
        self.index.reserve(count);
    }

    pub fn slot_count(&self) -> usize {
        self.words.len() / self.stride
    }

    /// The slots that have an instance, in no particular order.
    pub fn slots(&self) -> Vec<Slot> {
        // Memory order is quicker to go through, unless most slots are vacant.
        if self.index.len() * 8 < self.slot_count() {
            return self.index.slots().collect();
        }
        let mut is_free = vec![false; self.slot_count()];
        self.free.iter().for_each(|&slot| is_free[slot as usize] = true);
        (0..).zip(is_free).filter_map(|(slot, is_free)| (!is_free).then_some(slot)).collect()
    }

    /// The slots for a broadcast. Once the keys have stayed the same from one to the next they come in key order,
    /// which saves sorting what they give each time.
    pub fn slots_to_visit(&mut self) -> Vec<Slot> {
        if mem::take(&mut self.has_changed) {
            self.visited = (self.slots(), false);
        } else if !self.visited.1 {
            let (mut slots, key) = (mem::take(&mut self.visited.0), |slot| self.words(slot)[KEY..].as_ptr());
            // SAFETY: every slot that has an instance owns its key.
            slots.sort_unstable_by(|&a, &b| unsafe { memory::order(&self.layout.key.ty, key(a), key(b)) });
            self.visited = (slots, true);
        }
        self.visited.0.clone()
    }

    #[inline(always)]
    pub fn words(&self, slot: Slot) -> &[u64] {
        &self.words[slot as usize * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub fn words_mut(&mut self, slot: Slot) -> &mut [u64] {
        &mut self.words[slot as usize * self.stride..][..self.stride]
    }

    /// Good until the next [`Instances::spare`].
    #[inline(always)]
    pub fn address(&mut self, slot: Slot) -> *mut u64 {
        self.words.as_mut_ptr().wrapping_add(slot as usize * self.stride)
    }

    #[inline(always)]
    pub fn is_vacant(&self, slot: Slot) -> bool {
        self.words[slot as usize * self.stride + STATE] as u32 == VACANT
    }

    /// The step at which its next timer fires.
    #[inline(always)]
    pub fn due(&self, slot: Slot) -> Step {
        if self.layout.timers == 0 {
            return Step::NEVER;
        }
        let words = &self.words[slot as usize * self.stride + self.layout.due..][..2];
        Step { now: words[0] as i64, entry: words[1] }
    }

    #[inline(always)]
    pub fn is_due_before(&self, slot: Slot, step: Step) -> bool {
        let due = self.due(slot);
        (due.now < step.now) | (due.now == step.now) & (due.entry < step.entry) & (due.now != NEVER)
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.free.is_empty()
    }

    /// So that 0 is a slot, which any guess may be.
    pub fn ensure_a_slot(&mut self) {
        if self.words.is_empty() {
            self.add_slot();
        }
    }

    #[inline(always)]
    fn key_words<const KEY_WORDS: usize>(&self) -> usize {
        if KEY_WORDS == ANY_WORDS { self.layout.key.words } else { KEY_WORDS }
    }

    /// Whether `slot` has the instance for `key`.
    ///
    /// # Safety
    ///
    /// `slot` was given by these instances, and `key` is a live view of a key with this hash.
    #[inline(always)]
    pub unsafe fn holds<const KEY_WORDS: usize>(&self, slot: Slot, hash: u64, key: *const u64) -> bool {
        // SAFETY: slots are never removed, and one that is not vacant owns its key.
        unsafe {
            let instance = self.words.as_ptr().add(slot as usize * self.stride);
            let is_alike = (*instance.add(HASH) == hash) & (*instance.add(STATE) as u32 != VACANT);
            if KEY_WORDS >= 2 && hash & HAS_LONG_TEXT != 0 {
                return is_alike && memory::same_key(&self.layout.key, instance.add(KEY), key);
            }
            (0..self.key_words::<KEY_WORDS>())
                .fold(is_alike, |same, at| same & (*instance.add(KEY + at) == *key.add(at)))
        }
    }

    /// # Safety
    ///
    /// `key` is a live view of a key with this hash.
    #[inline(always)]
    pub unsafe fn find<const KEY_WORDS: usize>(&self, hash: u64, key: *const u64) -> Option<Slot> {
        // SAFETY: the index holds only these instances' slots.
        self.index.find(hash, |slot| unsafe { self.holds::<KEY_WORDS>(slot, hash, key) })
    }

    /// A vacant slot with a view of `key` in it. It stays spare unless it is [kept](Instances::keep).
    ///
    /// # Safety
    ///
    /// `key` is a view of a key, which stays live until the slot is kept or cleared.
    #[inline(always)]
    pub unsafe fn spare<const KEY_WORDS: usize>(&mut self, hash: u64, key: *const u64) -> Slot {
        let slot = self.free.last().copied().unwrap_or_else(|| self.add_slot());
        let instance = self.address(slot);
        // SAFETY: the slot has room for a hash and a key.
        unsafe {
            *instance.add(HASH) = hash;
            instance.add(KEY).copy_from_nonoverlapping(key, self.key_words::<KEY_WORDS>());
        }
        slot
    }

    #[cold]
    fn add_slot(&mut self) -> Slot {
        let slot = self.slot_count() as Slot;
        assert!(slot < 1 << 31, "a slice holds fewer than two billion keys");
        budget::charge(self.stride * 8 + SLOT_OVERHEAD_BYTES);
        self.words.extend_from_slice(&self.vacant);
        self.free.push(slot);
        slot
    }

    /// Makes the spare slot, which now has a state, an instance.
    #[inline(always)]
    pub fn keep(&mut self, slot: Slot) {
        let spare = self.free.pop();
        debug_assert_eq!(spare, Some(slot));
        if let Some(upcoming) = self.free.last_chunk::<LOOKAHEAD>() {
            self.fetch(upcoming[0]);
            self.fetch_collections(upcoming[LOOKAHEAD / 2]);
        }
        let hash = self.words(slot)[HASH];
        if hash & HAS_LONG_TEXT != 0 {
            // SAFETY: the slot holds the live view that `spare` was given.
            unsafe { memory::own(&self.layout.key, self.address(slot).add(KEY)) }
        }
        self.index.insert(hash, slot);
        self.has_changed = true;
    }

    /// Gives the slot's variables their zero values.
    #[inline(always)]
    pub fn clear(&mut self, slot: Slot) {
        let layout = self.layout;
        // SAFETY: a slot always owns its variables.
        unsafe { memory::clear(&layout.variables, &mut self.words_mut(slot)[layout.variables_start..]) }
    }

    /// Starts to bring the slot into the cache.
    #[inline(always)]
    pub fn fetch(&self, slot: Slot) {
        let instance = self.words.as_ptr().wrapping_add(slot as usize * self.stride);
        self.fetched_words.iter().for_each(|&word| prefetch(instance.wrapping_add(word)));
    }

    /// The same for both ends of their first few collections. Call it a little after [`Instances::fetch`].
    #[inline(always)]
    pub fn fetch_collections(&self, slot: Slot) {
        for &(at, element_words) in &self.fetched_collections {
            let Some(words) = self.words.get(slot as usize * self.stride + at..).and_then(<[u64]>::first_chunk::<2>)
            else {
                return;
            };
            // An empty collection has no buffer, and fetching from address zero walks the page tables each time.
            let or_here = |address: *const u64| std::hint::select_unpredictable(words[0] == 0, words.as_ptr(), address);
            if let Some(element_words) = element_words {
                // SAFETY: these two words are a sequence.
                let sequence = unsafe { *words.as_ptr().cast::<Sequence>() };
                prefetch(or_here(sequence.at(0, element_words)));
                prefetch(or_here(sequence.at(sequence.len(), element_words)));
            } else {
                prefetch(or_here(words[0] as *const u64));
            }
        }
    }

    /// The same for its place in the index.
    #[inline(always)]
    pub fn fetch_bucket(&self, slot: Slot) {
        self.index.fetch(self.words(slot)[HASH]);
    }

    #[inline(always)]
    pub fn remove(&mut self, slot: Slot) {
        let (layout, hash) = (self.layout, self.words(slot)[HASH]);
        self.index.remove(hash, slot);
        self.has_changed = true;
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
        budget::refund(self.slot_count() * (self.stride * 8 + SLOT_OVERHEAD_BYTES));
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
