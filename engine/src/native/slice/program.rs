//! What a slice needs to know of its stage, worked out once.

use tappet_language::ir::{Machine, PlaceId, Target, Trigger};
use tappet_operators::memory::Shape;

use crate::native::Native;
use crate::native::codegen::Handler;
use crate::native::layout::{InstanceLayout, NEVER, RowLayout, STATE, is_zero};
use crate::native::plan::{Destination, StageId, stateful};

pub struct StageProgram<'a> {
    pub handler: Handler,
    pub node: usize,
    /// None if the stage keeps no instances.
    pub machine: Option<&'a Machine>,
    pub layout: &'a InstanceLayout,
    pub ports: Vec<Port<'a>>,
    pub step_budget: u64,
    pub handles_end: bool,
    /// Starting an instance writes to no variable.
    pub starts_at_zero: bool,
    /// It has timers, and they only end an instance. See [`Sweep`](super::sweep::Sweep).
    pub lapses: bool,
    /// For each state, the number and place of each timer that applies, in the order that they fire.
    timers_in: Vec<Vec<(usize, PlaceId)>>,
}

pub struct Port<'a> {
    pub row: RowLayout,
    pub event: &'a Shape,
    pub shared: bool,
    /// Whether any transition waits for its events.
    pub handled: bool,
}

impl<'a> StageProgram<'a> {
    pub fn new(native: &'a Native, id: StageId) -> StageProgram<'a> {
        let stage = &native.plan.stages[id];
        let node = stage.node.expect("the source has no slices");
        let machine = stateful(&native.program.nodes[node]);
        let triggers = || machine.into_iter().flat_map(|machine| &machine.transitions).map(|each| &each.trigger);
        let ports = stage.inputs.iter().map(|&edge| &native.plan.edges[edge]).enumerate().map(|(index, edge)| Port {
            row: edge.row,
            event: &native.plan.streams[edge.stream].event,
            shared: matches!(edge.to, Destination::Shared { .. }),
            handled: triggers().any(|trigger| matches!(trigger, Trigger::Event(port) if *port == index)),
        });
        StageProgram {
            handler: native.image.handlers[id],
            node,
            machine,
            layout: &stage.instance,
            ports: ports.collect(),
            step_budget: native.program.step_budget,
            handles_end: triggers().any(|trigger| matches!(trigger, Trigger::End)),
            starts_at_zero: machine.is_none_or(|machine| machine.variables.iter().all(|each| is_zero(&each.initial))),
            lapses: machine.is_some_and(lapses),
            timers_in: machine.map(timers_in).unwrap_or_default(),
        }
    }

    /// The number, place and deadline of each of the instance's pending timers.
    #[inline]
    pub fn pending(&self, instance: &[u64]) -> impl Iterator<Item = (usize, PlaceId, i64)> {
        let (state, spent) = (instance[STATE] as u32, instance[STATE] >> 32);
        let timers = self.timers_in[state as usize].iter().filter(move |(timer, _)| spent & 1 << timer == 0);
        let timers = timers.map(|&(timer, place)| (timer, place, instance[self.layout.deadline(timer)] as i64));
        timers.filter(|(_, _, deadline)| *deadline != NEVER)
    }

    #[inline]
    pub fn earliest_deadline(&self, instance: &[u64]) -> i64 {
        self.pending(instance).map(|(_, _, deadline)| deadline).min().unwrap_or(NEVER)
    }
}

fn lapses(machine: &Machine) -> bool {
    let mut timers = machine.timers().into_iter().map(|index| &machine.transitions[index]).peekable();
    timers.peek().is_some()
        && timers.all(|timer| timer.guard.is_none() && timer.action.is_empty() && matches!(timer.target, Target::Done))
}

fn timers_in(machine: &Machine) -> Vec<Vec<(usize, PlaceId)>> {
    let timers = machine.timers();
    let of_state = |state| {
        let transitions = machine.transitions_in(state);
        transitions
            .filter_map(|(index, each)| Some((timers.iter().position(|&timer| timer == index)?, each.place)))
            .collect()
    };
    (0..machine.states.len()).map(of_state).collect()
}
