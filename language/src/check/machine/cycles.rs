//! Finds cycles of `when` and `always` transitions that cannot end.

use std::collections::{BTreeSet, HashSet};

use crate::Diagnostic;
use crate::check::{Checked, Checker, build, inspect};
use crate::diagnostic::listed;
use crate::ir::{Code, Machine, Root, Target, Trigger};
use crate::source::Span;

/// An immediate transition, as it applies in one state.
#[derive(Clone, Copy)]
struct Edge {
    from: usize,
    to: usize,
    transition: usize,
    /// Its position among the state's immediate transitions. The guards before it can lead elsewhere.
    rank: usize,
}

impl Checker<'_> {
    pub(super) fn check_cycles(&mut self, machine: &Machine, spans: &[Span]) -> Checked<()> {
        let tried: Vec<_> = (0..machine.states.len()).map(|state| immediate_transitions(machine, state)).collect();
        let mut edges = Vec::new();
        for (from, transitions) in tried.iter().enumerate() {
            for (rank, &transition) in transitions.iter().enumerate() {
                match machine.transitions[transition].target {
                    Target::Stay => edges.push(Edge { from, to: from, transition, rank }),
                    Target::State(to) => edges.push(Edge { from, to, transition, rank }),
                    Target::Done => {}
                }
            }
        }
        if edges.is_empty() {
            return Ok(());
        }
        let reads: Vec<_> =
            machine.transitions.iter().map(|it| it.guard.as_ref().map(Code::Expr).map(inspect::roots_read)).collect();
        let changes: Vec<_> = machine.transitions.iter().map(|it| inspect::roots_changed(&it.action)).collect();
        let (mut pending, mut result) = (components(&edges, tried.len()), Ok(()));
        while let Some(cycle) = pending.pop() {
            self.work += (cycle.len() + tried.len()) / 8;
            self.within_budget(spans[cycle[0].transition])?;
            // A state's edges are in order, so its last has every guard that matters before it.
            let lasts = cycle.chunk_by(|a, b| a.from == b.from).filter_map(<[Edge]>::last);
            let guards = lasts.flat_map(|edge| &tried[edge.from][..=edge.rank]).filter_map(|&it| reads[it].as_ref());
            let (has_guard, read) = (guards.clone().next().is_some(), guards.flatten().collect::<HashSet<&Root>>());
            let is_idle = |edge: &Edge| !changes[edge.transition].iter().any(|root| read.contains(root));
            let idle: Vec<_> = cycle.iter().copied().filter(is_idle).collect();
            if idle.len() == cycle.len() {
                result = self.fail(endless(machine, &cycle, spans, has_guard));
            } else {
                // A smaller cycle may still avoid every transition that makes progress.
                pending.extend(components(&idle, tried.len()));
            }
        }
        result
    }
}

/// The immediate transitions that can be taken in a state, in the order that they are tried.
fn immediate_transitions(machine: &Machine, state: usize) -> Vec<usize> {
    let mut found = Vec::new();
    for (index, transition) in machine.transitions_in(state).filter(|(_, it)| matches!(it.trigger, Trigger::Immediate))
    {
        if transition.guard.as_ref().and_then(build::truth_of) != Some(false) {
            found.push(index);
        }
        if transition.guard.is_none() {
            break;
        }
    }
    found
}

fn endless(machine: &Machine, cycle: &[Edge], spans: &[Span], has_guard: bool) -> Diagnostic {
    let states: BTreeSet<_> = cycle.iter().map(|edge| edge.from).collect();
    let noun = if states.len() == 1 { "state" } else { "states" };
    let names = listed(states.into_iter().map(|state| &machine.states[state]));
    let error = Diagnostic::error(format!("the cycle through the {noun} {names} cannot end"));
    let transitions: BTreeSet<_> = cycle.iter().map(|edge| edge.transition).collect();
    let error = transitions.into_iter().take(8).fold(error, |error, transition| error.at(spans[transition]));
    match has_guard {
        true => error
            .note("its guards read nothing that its actions change")
            .hint("change a variable that a guard tests, or leave the state with `->`"),
        false => {
            error.note("none of its transitions has a guard").hint("use `when` for one of them, or wait for an event")
        }
    }
}

/// The edges within each strongly connected component that has any, in their given order.
fn components(edges: &[Edge], states: usize) -> Vec<Vec<Edge>> {
    let mut search = Tarjan {
        successors: vec![Vec::new(); states],
        order: vec![None; states],
        component: vec![None; states],
        stack: Vec::new(),
        visited: 0,
    };
    edges.iter().for_each(|edge| search.successors[edge.from].push(edge.to));
    for state in 0..states {
        if search.order[state].is_none() {
            search.visit(state);
        }
    }
    let mut components = vec![Vec::new(); states];
    for edge in edges.iter().filter(|edge| search.component[edge.from] == search.component[edge.to]) {
        components[search.component[edge.from].expect("every state is visited")].push(*edge);
    }
    components.retain(|edges| !edges.is_empty());
    components
}

/// Tarjan's algorithm. A component is named by its first state to be visited.
struct Tarjan {
    successors: Vec<Vec<usize>>,
    order: Vec<Option<usize>>,
    component: Vec<Option<usize>>,
    stack: Vec<usize>,
    visited: usize,
}

impl Tarjan {
    /// Gives the earliest visit, among states still on the stack, that can be reached from `state`.
    fn visit(&mut self, state: usize) -> usize {
        let (own, base) = (self.visited, self.stack.len());
        self.visited += 1;
        self.order[state] = Some(own);
        self.stack.push(state);
        let mut earliest = own;
        for next in std::mem::take(&mut self.successors[state]) {
            match self.order[next] {
                None => earliest = earliest.min(self.visit(next)),
                Some(order) if self.component[next].is_none() => earliest = earliest.min(order),
                Some(_) => {}
            }
        }
        if earliest == own {
            self.stack.drain(base..).for_each(|member| self.component[member] = Some(state));
        }
        earliest
    }
}
