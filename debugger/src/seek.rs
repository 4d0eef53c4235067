//! Runs on, or back, to a breakpoint.

use serde::Deserialize;
use tappet::internal::ir;

use crate::trace::{EventId, Turn};
use crate::views::Found;
use crate::why::Interest;
use crate::{Answer, Trace};

const BREAKPOINTS_MAX: usize = 64;

/// Every part that is given must match.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Breakpoint {
    pub node: Option<usize>,
    /// An instance comes to rest in this state after being in another or in none, or for `done` is freed.
    pub state: Option<String>,
    pub key: Option<String>,
    /// An event on this stream.
    pub stream: Option<usize>,
}

impl Trace {
    /// The nearest step beyond `from` at which one of the breakpoints matches.
    pub fn seek(&self, from: Option<usize>, backwards: bool, breakpoints: &[Breakpoint]) -> Answer<Found> {
        if breakpoints.len() > BREAKPOINTS_MAX {
            return Err(format!("there can be at most {BREAKPOINTS_MAX} breakpoints"));
        }
        breakpoints.iter().filter_map(|it| it.stream).try_for_each(|stream| self.stream(stream).map(drop))?;
        let keys: Vec<_> = breakpoints.iter().map(|it| it.key.as_deref().map(|key| self.interest(key))).collect();
        let stop_at = |step| {
            let breakpoint = breakpoints.iter().zip(&keys).position(|(it, key)| self.stops(step, it, key.as_ref()))?;
            Some(Found { step: Some(step), breakpoint: Some(breakpoint) })
        };
        let count = self.steps.len();
        let found = if backwards {
            (0..from.map_or(count, |from| from.min(count))).rev().find_map(stop_at)
        } else {
            (from.map_or(0, |from| from.saturating_add(1))..count).find_map(stop_at)
        };
        Ok(found.unwrap_or_default())
    }

    fn stops(&self, step: usize, breakpoint: &Breakpoint, key: Option<&Interest<'_>>) -> bool {
        let has_event = |stream: usize| {
            let marks = &self.streams[stream].marks;
            let up_to = |step| marks.partition_point(|mark| (mark.step as usize) < step) as u32;
            let mut events = (up_to(step)..up_to(step + 1)).map(|index| EventId { stream: stream as u32, index });
            events.any(|event| key.is_none_or(|key| key.covers(event)))
        };
        let matches = |turn: &Turn| {
            breakpoint.node.is_none_or(|node| node == turn.node as usize)
                && breakpoint.state.as_ref().is_none_or(|state| self.enters(turn, state))
                && key.is_none_or(|key| key.covers_turn(turn))
        };
        let only_stream = breakpoint.stream.is_some() && breakpoint.node.is_none() && breakpoint.state.is_none();
        (only_stream || self.turns_of_step(step).any(|id| matches(self.turn(id))))
            && breakpoint.stream.is_none_or(has_event)
    }

    fn enters(&self, turn: &Turn, state: &str) -> bool {
        let ir::Node::Machine(machine) = &self.ir().nodes[turn.node as usize] else { return false };
        let before = turn.previous.and_then(|previous| self.turn(previous).after);
        match turn.after {
            Some(after) => before != turn.after && machine.states[after as usize] == state,
            None => state == "done" && turn.acted && turn.key.is_some() && !machine.is_stateless(),
        }
    }
}
