//! Which partitions to pause, so that one that is read faster than another does not fill the sequencer.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::Limits;

const WAITING_EVENTS_MAX: u64 = 100_000;

#[derive(Default)]
pub struct Crowding {
    waiting_max: u64,
    /// For each lane, the least and the most of its events that wait in one of the programs where many do.
    waiting: BTreeMap<Arc<str>, (u64, u64)>,
}

impl Crowding {
    pub fn new(limits: &Limits, lanes: usize) -> Crowding {
        let waiting_max = WAITING_EVENTS_MAX.min(limits.reorder_events_max / 4 / lanes as u64);
        Crowding { waiting_max, waiting: BTreeMap::new() }
    }

    pub fn is_worth_a_look(&self, held_events: u64) -> bool {
        held_events > self.waiting_max / 2
    }

    pub fn note(&mut self, waiting_events: u64, lane: Arc<str>) {
        let (least, most) = self.waiting.entry(lane).or_insert((u64::MAX, 0));
        (*least, *most) = (waiting_events.min(*least), waiting_events.max(*most));
    }

    /// A lane that some program is waiting for is never paused, as two programs could then wait for each other.
    pub fn should_pause(&self, lane: &str, is_paused: bool) -> bool {
        let bound = if is_paused { self.waiting_max / 2 } else { self.waiting_max };
        self.waiting.get(lane).is_some_and(|&(least, most)| least > 0 && most > bound)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowded_lane_is_paused_until_it_is_half_empty_unless_a_program_waits_for_it() {
        let mut crowding = Crowding::new(&Limits { reorder_events_max: 800, ..Limits::default() }, 2);
        for (lane, waiting) in [("full", 101), ("half", 60), ("needed", 500), ("needed", 0)] {
            crowding.note(waiting, lane.into());
        }
        let verdicts = |is_paused| ["full", "half", "needed", "other"].map(|it| crowding.should_pause(it, is_paused));
        assert_eq!(verdicts(false), [true, false, false, false]);
        assert_eq!(verdicts(true), [true, true, false, false]);
    }
}
