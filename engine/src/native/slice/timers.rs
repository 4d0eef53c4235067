//! The times at which to look at slots again. It gives all that are due at once.
//!
//! Most times are `now` plus a constant and so come in order, and these only wait in line. The rest go in a radix queue.

use std::collections::VecDeque;
use std::mem;

use super::instances::Slot;

/// An emptied bucket keeps its buffer up to this many entries.
const KEPT_ENTRIES_MAX: usize = 1 << 14;

pub struct TimerQueue {
    in_order: VecDeque<(i64, Slot)>,
    /// No entry is earlier. An entry's bucket is the highest bit in which it differs from this.
    floor: i64,
    buckets: [Vec<(i64, Slot)>; 65],
    /// A bit for each bucket that has entries.
    filled: u128,
    length: usize,
}

impl Default for TimerQueue {
    fn default() -> TimerQueue {
        TimerQueue {
            in_order: VecDeque::new(),
            floor: i64::MIN,
            buckets: [const { Vec::new() }; 65],
            filled: 0,
            length: 0,
        }
    }
}

impl TimerQueue {
    pub fn len(&self) -> usize {
        self.length + self.in_order.len()
    }

    #[inline]
    fn bucket(&self, time: i64) -> usize {
        64 - (time ^ self.floor).leading_zeros() as usize
    }

    /// `time` is not before that of the last [`TimerQueue::take_due`], unless the run has failed.
    #[inline]
    pub fn push(&mut self, time: i64, slot: Slot) {
        if self.in_order.back().is_none_or(|(last, _)| *last <= time) {
            self.in_order.push_back((time, slot));
        } else {
            self.sort_in(time, slot);
        }
    }

    #[inline]
    fn sort_in(&mut self, time: i64, slot: Slot) {
        let bucket = self.bucket(time);
        self.buckets[bucket].push((time, slot));
        self.filled |= 1 << bucket;
        self.length += 1;
    }

    /// Moves every entry at or before `now` to `due`, in no particular order.
    pub fn take_due(&mut self, now: i64, due: &mut Vec<(i64, Slot)>) {
        let now = now.max(self.floor);
        let in_line = self.in_order.partition_point(|(time, _)| *time <= now);
        due.extend(self.in_order.drain(..in_line));
        let straddling = self.bucket(now);
        let mut reached = self.filled & ((2 << straddling) - 1);
        self.filled ^= reached;
        self.floor = now;
        while reached != 0 {
            // Rising order, so that what the last bucket puts back lands in emptied ones.
            let bucket = reached.trailing_zeros() as usize;
            reached &= reached - 1;
            let mut entries = mem::take(&mut self.buckets[bucket]);
            self.length -= entries.len();
            if bucket < straddling {
                due.append(&mut entries);
            }
            for (time, slot) in entries.drain(..) {
                if time <= now { due.push((time, slot)) } else { self.sort_in(time, slot) }
            }
            if entries.capacity() <= KEPT_ENTRIES_MAX {
                self.buckets[bucket] = entries;
            }
        }
    }

    /// No entry is earlier.
    pub fn lower_bound(&self) -> Option<i64> {
        let least_in_first_bucket = match self.filled.trailing_zeros() {
            128 => None,
            0 => Some(self.floor),
            64 => Some(0),
            bucket => Some((self.floor >> (bucket - 1) | 1) << (bucket - 1)),
        };
        least_in_first_bucket.into_iter().chain(self.in_order.front().map(|(time, _)| *time)).min()
    }

    pub fn clear(&mut self) {
        *self = TimerQueue { floor: self.floor, ..TimerQueue::default() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_exactly_what_is_due_on_both_sides_of_1970() {
        let mut state = 7u64;
        let mut draw = |bits: u64| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            ((state >> 24) % (1 << ((state >> 58) % bits))) as i64
        };
        let (mut queue, mut model, mut now) = (TimerQueue::default(), Vec::new(), -20_000);
        for slot in 0..3000 {
            let time = now + draw(20);
            queue.push(time, slot);
            model.push((time, slot));
            now += draw(10);
            let mut due = Vec::new();
            queue.take_due(now, &mut due);
            due.sort_by_key(|(_, slot)| *slot);
            assert_eq!(due, model.extract_if(.., |(time, _)| *time <= now).collect::<Vec<_>>());
            assert_eq!(queue.len(), model.len());
            let (bound, earliest) = (queue.lower_bound(), model.iter().map(|(time, _)| *time).min());
            assert!(bound <= earliest && bound.is_some() == earliest.is_some() && bound.is_none_or(|time| time > now));
        }
        assert!(now > 0);
    }
}
