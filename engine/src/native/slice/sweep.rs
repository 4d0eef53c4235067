//! Stands in for the timer queue when a machine's timers do nothing but end an instance.
//!
//! Nobody can tell when such a timer fires, so an instance whose time has passed has simply *lapsed*. It is freed when
//! its key comes again, or when a hand that goes round the slots reaches it. New instances then fill slots in memory
//! order, which costs far fewer cache misses than the order of deadlines does.

use tappet_events::Step;

use super::instances::{Instances, Slot};
use crate::native::layout::NEVER;

/// The slots that are looked at together.
const STRETCH: usize = 192;
/// The instances that may be made for each stretch. About a fifth more slots than live instances are then needed.
const MADE_PER_STRETCH: usize = STRETCH / 3;
/// The hand also moves on after each batch, so that memory is freed when no key is new.
const EVENTS_PER_SLOT: usize = 8;
const SLOTS_PER_BATCH: usize = 32;
const SLOTS_PER_EMPTY_BATCH: usize = 1 << 14;

pub struct Sweep {
    hand: usize,
    /// The earliest deadline met or set in the last round, and in this one. None is earlier than both.
    earliest: [i64; 2],
    /// The slots that may be added before the hand moves again.
    may_add: usize,
    lapsed: Vec<Slot>,
}

impl Default for Sweep {
    fn default() -> Sweep {
        Sweep { hand: 0, earliest: [NEVER; 2], may_add: 0, lapsed: Vec::new() }
    }
}

impl Sweep {
    #[inline(always)]
    pub fn note(&mut self, deadline: i64) {
        self.earliest[1] = self.earliest[1].min(deadline);
    }

    /// No instance lapses before this time.
    pub fn lower_bound(&self) -> i64 {
        self.earliest[0].min(self.earliest[1])
    }

    /// Call when an instance may be made and no slot is free.
    #[inline(never)]
    pub fn make_room(&mut self, instances: &mut Instances<'_>, step: Step) {
        if self.may_add == 0 {
            self.may_add = MADE_PER_STRETCH.saturating_sub(self.advance(instances, STRETCH, step));
        } else {
            self.may_add -= 1;
        }
    }

    pub fn after_batch(&mut self, instances: &mut Instances<'_>, events: usize, step: Step) {
        let slots = if events == 0 { SLOTS_PER_EMPTY_BATCH } else { SLOTS_PER_BATCH + events / EVENTS_PER_SLOT };
        self.advance(instances, slots, step);
    }

    /// Frees every instance that has lapsed before `step`.
    pub fn finish(&mut self, instances: &mut Instances<'_>, step: Step) {
        self.advance(instances, usize::MAX, step);
    }

    /// Gives the number of instances freed.
    fn advance(&mut self, instances: &mut Instances<'_>, slots: usize, step: Step) -> usize {
        let (all, before) = (instances.slot_count(), instances.index.len());
        let mut left = slots.min(all);
        while left > 0 && self.lower_bound() <= step.now {
            let end = all.min(self.hand + left.min(STRETCH));
            self.free_lapsed(instances, end, step);
            left -= end - self.hand;
            self.hand = end % all;
            if self.hand == 0 {
                self.earliest = [self.earliest[1], NEVER];
            }
        }
        before - instances.index.len()
    }

    fn free_lapsed(&mut self, instances: &mut Instances<'_>, end: usize, step: Step) {
        self.lapsed.resize(end - self.hand, 0);
        let (mut count, mut earliest) = (0, NEVER);
        // Which have lapsed is unpredictable, so nothing here branches on it.
        for slot in self.hand as Slot..end as Slot {
            let has_lapsed = instances.is_due_before(slot, step);
            self.lapsed[count] = slot;
            count += usize::from(has_lapsed);
            earliest = earliest.min(std::hint::select_unpredictable(has_lapsed, NEVER, instances.due(slot).now));
        }
        self.note(earliest);
        for &slot in &self.lapsed[..count] {
            instances.fetch_bucket(slot);
            instances.fetch_collections(slot);
        }
        // Backwards, because the last slot freed is the first used.
        self.lapsed[..count].iter().rev().for_each(|&slot| instances.remove(slot));
    }
}
