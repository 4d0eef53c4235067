//! A machine's states: their names, which can be reached, and which can read an event.

use std::collections::HashMap;

use crate::Diagnostic;
use crate::check::{Checked, Checker, types};
use crate::ir::{self, Target};
use crate::limits::STATES_MAX;
use crate::syntax::ast::{self, MemberKind, Trigger};

/// The state of a machine that declares none.
const ONLY_STATE: &str = "Start";

pub struct States<'a> {
    pub declared: Vec<&'a ast::State>,
    indexes: HashMap<&'a str, usize>,
    /// For each state, the port whose event its `when` and `always` can read.
    pub readable: Vec<Option<usize>>,
}

/// The event that is at hand whenever a state is entered.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Carried {
    /// Nothing is known to enter it yet.
    Unreached,
    Event(usize),
    Nothing,
}

impl States<'_> {
    pub fn names(&self) -> Vec<String> {
        let names: Vec<_> = self.declared.iter().map(|state| state.name.text.clone()).collect();
        if names.is_empty() { vec![ONLY_STATE.to_owned()] } else { names }
    }

    pub fn target(&self, transition: &ast::Transition) -> Option<Target> {
        match transition.target.as_ref().map(|name| name.text.as_str()) {
            None => Some(Target::Stay),
            Some("done") => Some(Target::Done),
            Some(name) => self.indexes.get(name).copied().map(Target::State),
        }
    }
}

/// Those outside any state, and those of each state.
pub fn transitions(machine: &ast::Machine) -> impl Iterator<Item = &ast::Transition> {
    machine.members.iter().flat_map(|member| match &member.kind {
        MemberKind::State(state) => &state.transitions[..],
        MemberKind::Transition(transition) => std::slice::from_ref(transition),
        _ => &[],
    })
}

fn is_always(transition: &ast::Transition) -> bool {
    matches!(transition.trigger, Trigger::Immediate) && transition.guard.is_none()
}

impl<'a> Checker<'a> {
    pub(super) fn states(&mut self, machine: &'a ast::Machine, ports: &[ir::Port]) -> Checked<States<'a>> {
        let (mut declared, mut everywhere, mut names) = (Vec::new(), Vec::new(), Vec::new());
        for member in &machine.members {
            match &member.kind {
                MemberKind::State(state) => declared.push(state),
                MemberKind::Transition(transition) => everywhere.push(transition),
                MemberKind::Let(ast::Definition { name, .. })
                | MemberKind::Var(ast::Variable { name, .. })
                | MemberKind::SharedVar(ast::Variable { name, .. }) => names.push(name),
                _ => {}
            }
        }
        let parameters = machine.signature.parameters.iter().map(|parameter| &parameter.name);
        self.distinct(parameters.filter(|name| ports.iter().any(|port| port.name == name.text)).chain(names))?;
        self.distinct(declared.iter().map(|state| &state.name))?;
        if let Some(state) = declared.iter().find(|state| state.name.text == "done") {
            return self.error(state.name.span, "`done` frees the instance, so it cannot name a state");
        }
        if let Some(state) = declared.get(STATES_MAX) {
            return self.error(state.name.span, format!("a machine has at most {STATES_MAX} states"));
        }
        self.work += declared.len() * (everywhere.len() / 8 + transitions(machine).count() / 64);
        self.within_budget(machine.signature.name.span)?;
        let indexes = declared.iter().enumerate().map(|(index, state)| (state.name.text.as_str(), index)).collect();
        let mut states = States { declared, indexes, readable: Vec::new() };
        states.readable = readable_events(&states, &everywhere, ports);
        Ok(states)
    }

    pub(super) fn warn_about_states(&mut self, written: &ast::Machine, machine: &ir::Machine, states: &States<'a>) {
        let name = &written.signature.name;
        if self.sources.in_library(name.span) {
            return;
        }
        let (mut reached, mut pending, mut ends) = (vec![false; machine.states.len()], vec![0], false);
        while let Some(state) = pending.pop() {
            if std::mem::replace(&mut reached[state], true) {
                continue;
            }
            for (_, transition) in machine.transitions_in(state) {
                match transition.target {
                    Target::State(next) => pending.push(next),
                    // What is freed only when the input ends has grown all along.
                    Target::Done => ends |= !matches!(transition.trigger, ir::Trigger::End),
                    Target::Stay => {}
                }
            }
        }
        for (state, _) in states.declared.iter().zip(reached).filter(|(_, reached)| !reached) {
            let warning = Diagnostic::warning(format!("the state `{}` is never reached", state.name.text));
            self.warn(warning.at(state.name.span).note("an instance starts in the first state"));
        }
        let ends = ends || self.has_context();
        if !ends && !types::is_unit(&machine.key) && !machine.is_stateless() {
            let warning = Diagnostic::warning(format!("`{}` never reaches `done`", name.text))
                .at(name.span)
                .note("it keeps an instance for every key that it has ever seen");
            self.warn(warning.hint("free a key that has gone quiet, with `after 1h -> done` for example"));
        }
    }
}

fn readable_events(states: &States<'_>, everywhere: &[&ast::Transition], ports: &[ir::Port]) -> Vec<Option<usize>> {
    let passes_through = |state: &ast::State| state.transitions.iter().any(is_always);
    let mut carried = vec![Carried::Unreached; states.declared.len()];
    let mut pending: Vec<_> = (0..carried.len()).collect();
    while let Some(from) = pending.pop() {
        let state = states.declared[from];
        // An instance waits in the first state even if that ends in `always`.
        let waits = from == 0 || !passes_through(state);
        for transition in state.transitions.iter().chain(everywhere.iter().copied()) {
            let brings = match &transition.trigger {
                Trigger::Immediate => carried[from],
                _ if !waits => continue,
                Trigger::On(name) => {
                    ports.iter().position(|port| port.name == name.text).map_or(Carried::Unreached, Carried::Event)
                }
                _ => Carried::Nothing,
            };
            let to = match states.target(transition) {
                Some(Target::State(to)) => to,
                Some(Target::Stay) => from,
                _ => continue,
            };
            let joined = match (carried[to], brings) {
                (known, Carried::Unreached) | (Carried::Unreached, known) => known,
                (known, _) => {
                    if known == brings {
                        known
                    } else {
                        Carried::Nothing
                    }
                }
            };
            if std::mem::replace(&mut carried[to], joined) != joined {
                pending.push(to);
            }
        }
    }
    let readable = |(state, carried): (&&ast::State, _)| match carried {
        Carried::Event(port) if passes_through(state) => Some(port),
        _ => None,
    };
    states.declared.iter().zip(carried).map(readable).collect()
}
