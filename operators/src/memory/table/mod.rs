//! Sets and maps. A few entries are one sorted array; more are a hash table.

mod large;
mod small;

use std::ptr;

use tappet_events::text::LONG;

use self::large::Large;
use self::small::Small;
use super::{Collection, Shape, own, release, same_key};

/// The bit of `body` that says that it is a hash table. Without it, the entries follow the word that `body` points at.
pub const LARGE: usize = 1;

/// An entry is a key's words and then its value's. Native code reads `length`, and the entries of a small table, inline.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Table {
    body: *mut u64,
    length: u64,
}

enum Body<'a> {
    Small(Small),
    Large(&'a mut Large),
}

/// A canonical key that is being looked for.
#[derive(Clone, Copy)]
struct Probe<'a> {
    shape: &'a Shape,
    key: *const u64,
    /// It has no long text, so it equals a key exactly when their words are equal.
    is_flat: bool,
}

impl<'a> Probe<'a> {
    #[inline]
    unsafe fn new(shape: &'a Shape, key: *const u64) -> Probe<'a> {
        // SAFETY: the shape says where the key's texts are.
        Probe { shape, key, is_flat: shape.texts.iter().all(|at| unsafe { *key.add(at + 1) } & LONG == 0) }
    }

    #[inline(always)]
    unsafe fn matches(self, entry: *const u64) -> bool {
        // SAFETY: both are live keys of the shape.
        unsafe {
            match self.shape.words {
                1 => *entry == *self.key,
                2 if self.is_flat => *entry.cast::<[u64; 2]>() == *self.key.cast::<[u64; 2]>(),
                _ => same_key(self.shape, entry, self.key),
            }
        }
    }

    /// Makes an entry with a copy of the key and a zero value.
    #[inline]
    unsafe fn fill(self, collection: &Collection, entry: *mut u64) {
        // SAFETY: the caller has room for an entry, which the key is not within.
        unsafe {
            (0..self.shape.words).for_each(|at| *entry.add(at) = *self.key.add(at));
            if !self.is_flat {
                own(self.shape, entry);
            }
            entry.add(self.shape.words).write_bytes(0, collection.value.words);
        }
    }
}

#[inline]
fn stride(collection: &Collection) -> usize {
    (collection.element.words + collection.value.words).max(1)
}

impl Table {
    pub const EMPTY: Table = Table { body: ptr::null_mut(), length: 0 };

    #[inline]
    pub fn len(&self) -> usize {
        self.length as usize
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// A view of the table whose first word is `address`, for `get`, `next_key` and `entries`.
    #[inline]
    pub fn view(address: u64) -> Table {
        Table { body: address as *mut u64, length: 0 }
    }

    #[inline]
    unsafe fn body<'a>(&self) -> Option<Body<'a>> {
        if self.body.addr() & LARGE == 0 {
            return (!self.body.is_null()).then_some(Body::Small(Small(self.body)));
        }
        // SAFETY: a table with this bit points at its body, which only this thread uses.
        Some(Body::Large(unsafe { &mut *self.body.byte_sub(LARGE).cast() }))
    }

    fn set_large(&mut self, large: Box<Large>) {
        self.body = Box::into_raw(large).cast::<u64>().wrapping_byte_add(LARGE);
    }

    /// The value at a canonical key.
    #[inline]
    pub unsafe fn get(&self, collection: &Collection, key: *const u64) -> Option<*mut u64> {
        // SAFETY: the contract is passed on.
        unsafe {
            let (body, probe) = (self.body()?, Probe::new(&collection.element, key));
            let entry = match body {
                Body::Small(small) => small.entry(collection, small.position(collection, probe)?),
                Body::Large(large) => large.find(collection, probe)?,
            };
            Some(entry.add(collection.element.words))
        }
    }

    /// The value at a canonical key, which is first inserted as zero if there is none.
    pub unsafe fn get_or_insert(&mut self, collection: &Collection, key: *const u64) -> *mut u64 {
        // SAFETY: the contract is passed on. Entries move to a new body, and the old one is freed empty.
        unsafe {
            if let Some(value) = self.get(collection, key) {
                return value;
            }
            let probe = Probe::new(&collection.element, key);
            let entry = match self.body().unwrap_or_else(|| Body::Small(Small::with_capacity(collection, 1))) {
                Body::Small(small) if small.len() == small::ENTRIES_MAX => {
                    let mut large = Large::of(collection, small.entries(collection));
                    small.free(collection);
                    let entry = large.insert(collection, probe);
                    self.set_large(large);
                    entry
                }
                Body::Small(mut small) => {
                    let entry = small.insert(collection, probe);
                    self.body = small.0;
                    entry
                }
                Body::Large(large) => large.insert(collection, probe),
            };
            self.length += 1;
            entry.add(collection.element.words)
        }
    }

    /// Removes a canonical key. The caller owns the value, and must move it before the next change.
    #[inline]
    pub unsafe fn remove(&mut self, collection: &Collection, key: *const u64) -> Option<*mut u64> {
        if self.is_empty() {
            return None;
        }
        // SAFETY: `key` may be a view of the entry's own key, so that is released last.
        unsafe {
            let probe = Probe::new(&collection.element, key);
            let entry = match self.body()? {
                Body::Small(small) => small.remove(collection, small.position(collection, probe)?),
                Body::Large(large) => large.remove(collection, probe)?,
            };
            release(&collection.element, entry);
            self.length -= 1;
            Some(entry.add(collection.element.words))
        }
    }

    /// The least key, or the greatest, among those strictly beyond a canonical key.
    pub unsafe fn next_key(
        &self,
        collection: &Collection,
        beyond: Option<*const u64>,
        descending: bool,
    ) -> Option<*mut u64> {
        // SAFETY: the contract is passed on.
        unsafe {
            match self.body()? {
                Body::Small(small) => small.next_key(collection, beyond, descending),
                Body::Large(large) => large.next_key(collection, beyond, descending),
            }
        }
    }

    /// The address of each entry, in key order.
    pub unsafe fn entries(&self, collection: &Collection) -> Vec<*mut u64> {
        // SAFETY: the contract is passed on.
        unsafe {
            match self.body() {
                None => Vec::new(),
                Some(Body::Small(small)) => small.entries(collection).collect(),
                Some(Body::Large(large)) => large.in_order(collection),
            }
        }
    }

    /// Calls `each` on every key and value, unless none can own anything.
    unsafe fn each_part(&self, collection: &Collection, each: unsafe fn(&Shape, *mut u64)) {
        if collection.element.is_plain() && collection.value.is_plain() {
            return;
        }
        // SAFETY: the body lists only live entries.
        unsafe {
            let both = |entry: *mut u64| {
                each(&collection.element, entry);
                each(&collection.value, entry.add(collection.element.words));
            };
            match self.body() {
                None => {}
                Some(Body::Small(small)) => small.entries(collection).for_each(both),
                Some(Body::Large(large)) => large.entries(collection).for_each(|(_, entry)| both(entry)),
            }
        }
    }

    pub(super) unsafe fn own(&mut self, collection: &Collection) {
        // SAFETY: the copied entries are views of the original's until each is owned.
        unsafe {
            match self.body().filter(|_| !self.is_empty()) {
                None => *self = Table::EMPTY,
                Some(Body::Small(small)) => self.body = small.copy(collection, small.len()).0,
                Some(Body::Large(large)) => self.set_large(large.copy(collection)),
            }
            self.each_part(collection, own);
        }
    }

    pub(super) unsafe fn release(&mut self, collection: &Collection) {
        // SAFETY: the table owns its body, and the body its keys and values.
        unsafe {
            self.each_part(collection, release);
            match self.body() {
                None => {}
                Some(Body::Small(small)) => small.free(collection),
                Some(Body::Large(large)) => Box::from_raw(large).free(collection),
            }
        }
    }

    /// Empties it, and keeps its memory if that is at most `kept_bytes`.
    pub(super) unsafe fn clear(&mut self, collection: &Collection, kept_bytes: usize) {
        // SAFETY: the entries are released once, and then no longer listed.
        unsafe {
            match self.body() {
                None => {}
                Some(Body::Small(small)) if small.bytes(collection) <= kept_bytes => {
                    self.each_part(collection, release);
                    small.set_len(0);
                }
                Some(_) => {
                    self.release(collection);
                    self.body = ptr::null_mut();
                }
            }
        }
        self.length = 0;
    }
}
