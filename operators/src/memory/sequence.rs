//! Lists and queues: ring buffers, laid out so that native code pushes, pops and reads inline.

use std::ptr;

use super::{Shape, budget, order, own, release};

/// The second word is `head << HEAD_SHIFT | length << LENGTH_SHIFT | size`, and the capacity is
/// `(1 << size) >> 1`. The head runs freely and wraps; the capacity masks it.
pub const LENGTH_SHIFT: u32 = 6;
pub const HEAD_SHIFT: u32 = 35;
pub const LENGTH_MASK: u64 = (1 << (HEAD_SHIFT - LENGTH_SHIFT)) - 1;

const ONE_LENGTH: u64 = 1 << LENGTH_SHIFT;
const ONE_HEAD: u64 = 1 << HEAD_SHIFT;
/// The first buffer takes up to a cache line.
const FIRST_WORDS: usize = 8;

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Sequence {
    buffer: *mut u64,
    extent: u64,
}

impl Sequence {
    const EMPTY: Sequence = Sequence { buffer: ptr::null_mut(), extent: 0 };

    /// `length` elements of `words` each, which the caller must write before anything reads them.
    pub fn unwritten(length: usize, words: usize) -> Sequence {
        if length == 0 { Sequence::EMPTY } else { Sequence::allocate(length.next_power_of_two(), length, words) }
    }

    fn allocate(capacity: usize, length: usize, words: usize) -> Sequence {
        let extent = (length as u64) << LENGTH_SHIFT | u64::from(capacity.ilog2() + 1);
        Sequence { buffer: budget::allocate(capacity * words * 8).cast(), extent }
    }

    #[inline]
    pub fn len(&self) -> usize {
        (self.extent >> LENGTH_SHIFT & LENGTH_MASK) as usize
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        1usize.wrapping_shl(self.extent as u32) >> 1
    }

    #[inline]
    fn slot(&self, index: usize) -> usize {
        ((self.extent >> HEAD_SHIFT) as usize + index) & self.capacity().wrapping_sub(1)
    }

    /// The address of an element, which is only an address unless `index` is within the capacity.
    #[inline]
    pub fn at(&self, index: usize, words: usize) -> *mut u64 {
        self.buffer.wrapping_add(self.slot(index) * words)
    }

    /// The elements before and after the ring wraps, each as an address and a number of words.
    #[inline]
    pub(super) fn stretches(&self, words: usize) -> [(*const u64, usize); 2] {
        let before_wrap = self.len().min(self.capacity() - self.slot(0));
        [(self.at(0, words), before_wrap * words), (self.buffer, (self.len() - before_wrap) * words)]
    }

    /// Copies the words of all the elements to `target`, in order.
    unsafe fn copy_to(&self, target: *mut u64, words: usize) {
        if self.is_empty() {
            return;
        }
        let [(front, front_words), (back, back_words)] = self.stretches(words);
        // SAFETY: the caller has room for both stretches.
        unsafe {
            ptr::copy_nonoverlapping(front, target, front_words);
            ptr::copy_nonoverlapping(back, target.add(front_words), back_words);
        }
    }

    unsafe fn free(&self, words: usize) {
        if !self.buffer.is_null() {
            // SAFETY: this is the size that the buffer was allocated with.
            unsafe { budget::free(self.buffer.cast(), self.capacity() * words * 8) }
        }
    }

    /// Doubles the capacity.
    pub unsafe fn grow(&mut self, words: usize) {
        let least = (FIRST_WORDS / words.next_power_of_two()).max(1);
        let larger = Sequence::allocate((self.capacity() * 2).max(least), self.len(), words);
        // SAFETY: the elements move to a buffer that is large enough, and the old one is not used again.
        unsafe {
            self.copy_to(larger.buffer, words);
            self.free(words);
        }
        *self = larger;
    }

    pub(super) unsafe fn own(&mut self, element: &Shape) {
        let copy = Sequence::unwritten(self.len(), element.words);
        // SAFETY: the copy has room for every element, and each is a view until it is owned.
        unsafe {
            self.copy_to(copy.buffer, element.words);
            if !element.is_plain() {
                (0..copy.len()).for_each(|index| own(element, copy.at(index, element.words)));
            }
        }
        *self = copy;
    }

    pub(super) unsafe fn release(&mut self, element: &Shape) {
        // SAFETY: the sequence owns its elements and its buffer.
        unsafe {
            if !element.is_plain() {
                (0..self.len()).for_each(|index| release(element, self.at(index, element.words)));
            }
            self.free(element.words);
        }
    }

    /// Empties it, and keeps its buffer if that is at most `kept_bytes`.
    #[inline]
    pub(super) unsafe fn clear(&mut self, element: &Shape, kept_bytes: usize) {
        // SAFETY: the sequence owns its elements and its buffer, and each is released once.
        unsafe {
            if self.capacity() * element.words * 8 > kept_bytes {
                self.release(element);
                return *self = Sequence::EMPTY;
            }
            if !element.is_plain() {
                (0..self.len()).for_each(|index| release(element, self.at(index, element.words)));
            }
        }
        self.extent &= ONE_LENGTH - 1;
    }

    /// Opens a gap before `index`, for the caller to write. There must be spare capacity.
    pub unsafe fn open(&mut self, index: usize, words: usize) -> *mut u64 {
        let length = self.len();
        // SAFETY: every position is within the capacity, and no two in one copy are the same.
        let shift = |sequence: &Sequence, from, to| unsafe {
            ptr::copy_nonoverlapping(sequence.at(from, words), sequence.at(to, words), words);
        };
        if index < length / 2 {
            self.extent = self.extent.wrapping_sub(ONE_HEAD);
            (0..index).for_each(|at| shift(self, at + 1, at));
        } else {
            (index..length).rev().for_each(|at| shift(self, at, at + 1));
        }
        self.extent += ONE_LENGTH;
        self.at(index, words)
    }

    /// Closes the gap at `index`, whose element the caller has taken.
    pub unsafe fn close(&mut self, index: usize, words: usize) {
        let length = self.len();
        // SAFETY: every position is within the length, and no two in one copy are the same.
        let shift = |sequence: &Sequence, from, to| unsafe {
            ptr::copy_nonoverlapping(sequence.at(from, words), sequence.at(to, words), words);
        };
        if index < length / 2 {
            (0..index).rev().for_each(|at| shift(self, at, at + 1));
            self.extent = self.extent.wrapping_add(ONE_HEAD);
        } else {
            (index + 1..length).for_each(|at| shift(self, at, at - 1));
        }
        self.extent -= ONE_LENGTH;
    }

    /// Sorts stably, by the elements or by one field of them.
    pub unsafe fn sort(&mut self, element: &Shape, field: Option<usize>) {
        let words = element.words;
        let (ty, offset) = match field {
            Some(field) => (&element.ty.fields()[field].ty, element.ty.field_offset(field)),
            None => (&element.ty, 0),
        };
        let mut elements: Vec<*mut u64> = (0..self.len()).map(|index| self.at(index, words)).collect();
        let sorted = Sequence::unwritten(self.len(), words);
        // SAFETY: each element moves once to a buffer of the same length, and the old one is not used again.
        unsafe {
            elements.sort_by(|a, b| order(ty, a.add(offset), b.add(offset)));
            for (index, element) in elements.into_iter().enumerate() {
                ptr::copy_nonoverlapping(element, sorted.at(index, words), words);
            }
            self.free(words);
        }
        *self = sorted;
    }
}
