//! Finds the input events that an event depends on.
//!
//! Following turns back gives every event that could have mattered, which for a long-lived key is far too many: most
//! have left its window. So events are then left out for as long as a run on the rest still gives the same event.

use std::collections::HashSet;

use crate::rerun::{Abandoned, Budget};
use crate::tables::PAGE_ROWS_MAX;
use crate::trace::{EventId, TurnId};
use crate::{Answer, Trace, views};

/// The steps that the search may run in all.
const STEPS_MAX: usize = 400_000;

pub struct Inputs {
    /// In order.
    pub steps: Vec<u32>,
    pub reproduce: bool,
    pub are_minimal: bool,
}

struct Search<'a> {
    trace: &'a Trace,
    event: EventId,
    budget: Budget,
}

impl Trace {
    pub fn causes(&self, stream: usize, index: usize) -> Answer<views::Causes> {
        let event = self.event_id(stream, index)?;
        let Inputs { steps, reproduce, are_minimal } = self.inputs_behind(event);
        let shown = steps[steps.len().saturating_sub(PAGE_ROWS_MAX)..].iter();
        let carrier = |&id: &TurnId| self.event_of(self.turn(id)).and_then(|event| self.mark(event).maker);
        let mut path: Vec<_> =
            std::iter::successors(self.mark(event).maker, carrier).map(|id| self.turn_view(id)).collect();
        path.reverse();
        Ok(views::Causes {
            event: self.event_view(event),
            reproduces: reproduce,
            minimal: are_minimal,
            total: steps.len(),
            inputs: shown.filter_map(|&step| self.input_event(step as usize)).map(|it| self.event_view(it)).collect(),
            path,
        })
    }

    pub(crate) fn inputs_behind(&self, event: EventId) -> Inputs {
        let mark = self.mark(event);
        let reached = mark.maker.map_or_else(|| vec![mark.step], |maker| self.inputs_reaching(vec![maker]));
        let mut search = Search { trace: self, event, budget: Budget(STEPS_MAX) };
        // An event can also matter by what it prevented, which no turn leads back to.
        let all = || (0..=mark.step).filter(|&step| self.input_event(step as usize).is_some()).collect::<Vec<_>>();
        match search.short_suffix(&reached).or_else(|| search.short_suffix(&all())) {
            Some(mut steps) => Inputs { are_minimal: search.thin(&mut steps).is_ok(), steps, reproduce: true },
            None => Inputs { steps: reached, reproduce: false, are_minimal: false },
        }
    }

    /// The steps of the input events that led to these turns or to the state that they found, in order.
    pub(crate) fn inputs_reaching(&self, mut turns: Vec<TurnId>) -> Vec<u32> {
        let (mut seen, mut steps) = (HashSet::new(), Vec::new());
        while let Some(id) = turns.pop() {
            if !seen.insert(id) {
                continue;
            }
            let (turn, shared) = (self.turn(id), &self.shared_turns[self.turn(id).node as usize]);
            turns.extend(turn.previous.iter().chain(shared[..shared.partition_point(|&other| other < id)].last()));
            if let Some(mark) = self.event_of(turn).map(|event| self.mark(event)) {
                match mark.maker {
                    Some(maker) => turns.push(maker),
                    None => steps.push(mark.step),
                }
            }
        }
        steps.sort_unstable();
        steps.dedup();
        steps
    }
}

impl Search<'_> {
    fn is_given_by(&mut self, steps: &[u32]) -> Result<bool, Abandoned> {
        let (trace, mark) = (self.trace, self.trace.mark(self.event));
        let (wanted, mut found) = ((&trace.keys.get(mark.key).value, trace.value(self.event)), false);
        let see = |_, key, event| found |= (&key, event) == wanted;
        trace.rerun((steps, mark.step as usize), &[self.event.stream as usize], &mut self.budget, see)?;
        Ok(found)
    }

    /// The last 1, 2, 4 or more of `steps`, as soon as they give the event.
    fn short_suffix(&mut self, steps: &[u32]) -> Option<Vec<u32>> {
        let mut length = 1;
        loop {
            let suffix = &steps[steps.len().saturating_sub(length)..];
            if self.is_given_by(suffix).ok()? {
                return Some(suffix.to_vec());
            }
            length = (length < steps.len()).then_some(length * 2)?;
        }
    }

    /// Leaves out ever shorter stretches, the oldest first, until no single event can go.
    fn thin(&mut self, steps: &mut Vec<u32>) -> Result<(), Abandoned> {
        let mut stretch = steps.len();
        loop {
            stretch = stretch.div_ceil(2).max(1);
            let (before, mut at) = (steps.len(), 0);
            while at < steps.len() {
                let rest = [&steps[..at], &steps[steps.len().min(at + stretch)..]].concat();
                if self.is_given_by(&rest)? { *steps = rest } else { at += stretch }
            }
            if stretch == 1 && steps.len() == before {
                return Ok(());
            }
        }
    }
}
