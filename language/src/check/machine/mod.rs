//! Machines: one is checked and written out for each use.

mod cycles;
mod emit;
mod pattern;
mod reach;
mod states;
mod transition;

use tappet_events::Type;

use self::states::States;
use super::call::Matched;
use super::code::{NodeCode, OutputSlot, Site};
use super::location::Location;
use super::scope::{Binding, Scope};
use super::types::{self, describe, is_record, with_time};
use super::{Checked, Checker, Reported, all, build};
use crate::Diagnostic;
use crate::ir::{self, Code, Op, Root};
use crate::pattern::PatternUse;
use crate::source::Span;
use crate::syntax::ast::{self, MemberKind, Mode, Outputs, ParameterKind};

/// A machine with its arguments.
struct Use<'a> {
    machine: &'a ast::Machine,
    /// Each parameter's. A stream's is its port.
    bindings: Vec<Binding<'a>>,
    ports: Vec<ir::Port>,
    /// The type of the events that come in at each port.
    events: Vec<Type>,
    key: Option<Type>,
}

/// What one pass over a machine learns that its earlier code needed to know.
#[derive(Clone, Default)]
struct Learned {
    output: Option<Type>,
    drops: Vec<bool>,
}

impl<'a> Checker<'a> {
    pub(super) fn use_machine(
        &mut self,
        machine: &'a ast::Machine,
        call: Matched<'a>,
        scope: &Scope<'a>,
    ) -> Checked<Binding<'a>> {
        let signature = &machine.signature;
        let spans: Vec<_> = call.arguments.iter().map(|it| it.as_ref().map_or(call.span, |it| it.span)).collect();
        let mut bindings = self.template_arguments(signature, call.arguments, &mut Scope::default(), scope)?;
        let (mut ports, mut events, mut keyed) = (Vec::new(), Vec::new(), Vec::new());
        for ((parameter, binding), span) in signature.parameters.iter().zip(&mut bindings).zip(spans) {
            let shared = parameter.mode == Mode::Shared;
            if let Binding::Stream(stream) = *binding {
                *binding = Binding::Port(ports.len());
                ports.push(ir::Port { name: parameter.name.text.clone(), stream, shared });
                events.push(self.program.streams[stream].event.clone());
                keyed.extend((!shared).then_some((span, stream)));
            }
        }
        let key = self.common_key(&keyed, ports.len(), call.span)?;
        let mut used = Use { machine, bindings, ports, events, key: Some(key.clone()) };
        self.enter(signature, call.item.span, call.span, |checker| {
            if let ast::ItemKind::Pattern(pattern) = &call.item.kind {
                let text;
                (text, used.machine) = checker.lower_pattern(pattern, &used)?;
                let written = PatternUse { declaration: call.item.span, call: call.span, text };
                checker.trace(|trace| trace.patterns.push(written));
            }
            let (mut built, outputs) = checker.build_machine(&used)?;
            built.reach = checker.reach(call.item, &used)?;
            // Inside the library, the node has the name of what the program called.
            let called = checker.frames.iter().rev().find(|frame| !checker.sources.in_library(frame.call));
            built.name = checker.node_name(called.map_or(&signature.name.text, |frame| frame.name));
            built.outputs = outputs.into_iter().map(|event| checker.add_stream(event, key.clone())).collect();
            let binding = match &machine.outputs {
                Outputs::Named(names) => Binding::Streams(
                    names.iter().map(|(name, _)| name.text.as_str()).zip(built.outputs.clone()).collect(),
                ),
                _ => Binding::Stream(built.outputs[0]),
            };
            checker.add_machine(built, call.span).map(|()| binding)
        })
    }

    /// Checks as much of a machine that nothing uses as does not depend on its arguments.
    pub(super) fn check_unused_machine(&mut self, machine: &'a ast::Machine) -> Checked<()> {
        let is_read = |name: &str| {
            states::transitions(machine)
                .any(|it| matches!(&it.trigger, ast::Trigger::On(stream) if stream.text == name))
        };
        self.without_arguments(machine, is_read)?.map_or(Ok(()), |used| self.check_without_arguments(&used))
    }

    /// None for a template. A record that `is_read` is taken for a stream.
    fn without_arguments(
        &mut self,
        machine: &'a ast::Machine,
        is_read: impl Fn(&str) -> bool,
    ) -> Checked<Option<Use<'a>>> {
        let mut used = Use { machine, bindings: Vec::new(), ports: Vec::new(), events: Vec::new(), key: None };
        let mut earlier = Scope::default();
        for parameter in &machine.signature.parameters {
            let ParameterKind::Typed(ty) = &parameter.kind else { return Ok(None) };
            let (ty, name, shared) =
                (self.resolve(ty, &earlier)?, &parameter.name.text, parameter.mode == Mode::Shared);
            earlier.bind(name, Binding::Broken);
            if is_record(&ty) && (shared || is_read(name)) {
                used.bindings.push(Binding::Port(used.ports.len()));
                used.ports.push(ir::Port { name: name.clone(), stream: 0, shared });
                used.events.push(with_time(&ty));
            } else {
                used.bindings.push(Binding::Broken);
            }
        }
        Ok(Some(used))
    }

    fn check_without_arguments(&mut self, used: &Use<'a>) -> Checked<()> {
        let externs = self.program.externs.len();
        let result = self.build_machine(used);
        self.program.externs.truncate(externs);
        result.map(drop)
    }

    pub(super) fn add_machine(&mut self, machine: ir::Machine, span: Span) -> Checked<()> {
        let mut code: Vec<_> = machine.variables.iter().map(|variable| Code::Expr(&variable.initial)).collect();
        for transition in &machine.transitions {
            code.extend(transition.trigger.timer().into_iter().chain(&transition.guard).map(Code::Expr));
            code.extend(transition.action.iter().map(Code::Stmt));
        }
        for handler in &machine.shared_handlers {
            code.extend(handler.guard.iter().map(Code::Expr).chain(handler.action.iter().map(Code::Stmt)));
        }
        self.account(&code, machine.transitions.len() + machine.shared_handlers.len(), span)?;
        self.program.nodes.push(ir::Node::Machine(machine));
        Ok(())
    }

    /// The machine, without its name and streams, and the type of each output.
    fn build_machine(&mut self, used: &Use<'a>) -> Checked<(ir::Machine, Vec<Type>)> {
        let states = self.states(used.machine, &used.ports)?;
        let drops_by_default = used.machine.method_calls.iter().any(|call| call.method == "drop_oldest");
        let mut learned = Learned::default();
        // Types only widen, so this ends; nearly always the first pass has guessed right.
        loop {
            let code =
                NodeCode { key: used.key.clone(), drops: learned.drops, drops_by_default, ..NodeCode::default() };
            let (built, code) = self.in_node(code, |checker| checker.machine_pass(used, &states, learned.output));
            let (mut machine, spans) = built?;
            let event =
                |slot: &OutputSlot| slot.event.as_ref().map_or_else(|| with_time(&Type::unit()), types::settled);
            let outputs: Vec<_> = code.outputs.iter().map(event).collect();
            let changed =
                |(slot, event): (&OutputSlot, _)| slot.widened || slot.event.as_ref().is_some_and(|it| it != event);
            let misjudged = code.summaries.iter().any(|summary| summary.assumes_drops != summary.is_dropped_from);
            if !misjudged && !code.outputs.iter().zip(&outputs).any(changed) {
                machine.locals = code.locals;
                self.check_cycles(&machine, &spans)?;
                self.warn_about_states(used.machine, &machine, &states);
                return Ok((machine, outputs));
            }
            let drops = code.summaries.iter().map(|summary| summary.is_dropped_from).collect();
            learned = Learned { output: outputs.into_iter().next(), drops };
        }
    }

    /// Gives the machine, and where each of its transitions is written.
    fn machine_pass(
        &mut self,
        used: &Use<'a>,
        states: &States<'a>,
        output: Option<Type>,
    ) -> Checked<(ir::Machine, Vec<Span>)> {
        let mut built = ir::Machine {
            name: String::new(),
            ports: used.ports.clone(),
            key: used.key.clone().unwrap_or_else(Type::unit),
            outputs: Vec::new(),
            states: states.names(),
            transitions: Vec::new(),
            variables: Vec::new(),
            shared_variables: Vec::new(),
            shared_handlers: Vec::new(),
            locals: Vec::new(),
            reach: ir::Reach::Unknown,
        };
        let mut scope = self.bind_parameters(used)?;
        let mut failed = false;
        for member in &used.machine.members {
            match &member.kind {
                MemberKind::Require(requirement) => self.require(requirement, &scope)?,
                MemberKind::Let(ast::Definition { name, .. })
                | MemberKind::Var(ast::Variable { name, .. })
                | MemberKind::SharedVar(ast::Variable { name, .. }) => {
                    self.work += used.machine.method_calls.len() / 64;
                    self.code.flow.summary_event = Some(summary_event(used, &self.code, &name.text));
                    let binding = self.descend(member.span, |checker| checker.member(&member.kind, &mut built, &scope));
                    self.code.flow.summary_event = None;
                    failed |= binding.is_err();
                    scope.bind(&name.text, binding.unwrap_or(Binding::Broken));
                }
                _ => {}
            }
        }
        self.code.outputs = self.output_slots(&used.machine.outputs, output, &scope)?;
        let spans = self.transitions(used.machine, states, &mut built, &scope)?;
        let types = built.variables.iter().map(|it| &it.ty).chain(built.shared_variables.iter().map(|it| &it.ty));
        if types.map(|ty| ty.words().max(1)).sum::<usize>() > ir::TYPE_WORDS_MAX {
            let error = Diagnostic::error("this machine has too many variables").at(used.machine.signature.name.span);
            return self
                .fail(error.note(format!("together they take at most {} words of 8 bytes", ir::TYPE_WORDS_MAX)));
        }
        if failed { Err(Reported) } else { Ok((built, spans)) }
    }

    fn bind_parameters(&mut self, used: &Use<'a>) -> Checked<Scope<'a>> {
        let parameters = || used.machine.signature.parameters.iter().zip(&used.bindings);
        let mut scope = Scope::default();
        for (parameter, binding) in parameters() {
            if let Binding::Port(port) = *binding {
                let mut event = build::node(Op::Event(port), used.events[port].clone());
                if let ParameterKind::Typed(ty) = &parameter.kind {
                    let declared = with_time(&self.resolve(ty, &scope)?);
                    event = self.convert(event, &declared);
                }
                self.code.events.push(event);
            }
            scope.bind(&parameter.name.text, binding.clone());
        }
        for (parameter, binding) in parameters() {
            if let Binding::Summary(written, outer) = binding {
                self.code.flow.summary_event = Some(summary_event(used, &self.code, &parameter.name.text));
                let summary = self.at_site(Site::Query, |checker| checker.expression(written, outer));
                self.code.flow.summary_event = None;
                let mut summary = summary?;
                if !types::is_summary(&summary.ty) {
                    let error =
                        Diagnostic::error("expected a summary, or a record of nothing but summaries").at(written.span);
                    return self.fail(error.hint("write for example `{ count: count(), total: sum(.price) }`"));
                }
                // The library's windows emit a record's fields, so a lone summary gets its own name.
                if let Some(number) = types::summary_number(&summary.ty)
                    && self.sources.in_library(parameter.name.span)
                {
                    summary = build::record(vec![(self.code.summaries[number].name().into(), summary)]);
                }
                scope.bind(&parameter.name.text, Binding::Value(self.require_constant(summary, written.span)?));
            }
        }
        Ok(scope)
    }

    /// A `let`, `var` or `shared var`.
    fn member(&mut self, member: &'a MemberKind, built: &mut ir::Machine, scope: &Scope<'a>) -> Checked<Binding<'a>> {
        let (root, ty) = match member {
            MemberKind::Var(variable) => {
                let initial = self.at_site(Site::Query, |checker| checker.variable_value(variable, scope))?;
                let ty = initial.ty.clone();
                built.variables.push(ir::Variable { name: variable.name.text.clone(), ty: ty.clone(), initial });
                (Root::Variable(built.variables.len() - 1), ty)
            }
            MemberKind::SharedVar(variable) => {
                let initial = self.variable_value(variable, scope)?;
                let ir::Expr { op: Op::Constant(initial), ty, .. } =
                    self.require_constant(initial, variable.name.span)?
                else {
                    return Err(Reported);
                };
                built.shared_variables.push(ir::Variable { name: variable.name.text.clone(), ty: ty.clone(), initial });
                (Root::Shared(built.shared_variables.len() - 1), ty)
            }
            MemberKind::Let(ast::Definition { ty, value, .. }) => {
                let constant = self.initial_value(ty.as_ref(), Some(value), scope)?;
                return self.require_constant(constant, value.span).map(Binding::Value);
            }
            _ => return Err(Reported),
        };
        Ok(Binding::Variable(Location::of(root, ty)))
    }

    fn output_slots(
        &mut self,
        outputs: &'a Outputs,
        inferred: Option<Type>,
        scope: &Scope<'a>,
    ) -> Checked<Vec<OutputSlot<'a>>> {
        let declared: Vec<_> = match outputs {
            Outputs::Inferred => {
                return Ok(vec![OutputSlot { name: None, event: inferred, declared: false, widened: false }]);
            }
            Outputs::One(ty) => vec![(None, ty)],
            Outputs::Named(outputs) => {
                self.distinct(outputs.iter().map(|(name, _)| name))?;
                outputs.iter().map(|(name, ty)| (Some(name.text.as_str()), ty)).collect()
            }
        };
        all(declared.into_iter().map(|(name, written)| {
            let ty = self.resolve(written, scope)?;
            if !is_record(&ty) {
                return self.error(written.span, format!("an output's events are records, not {}", describe(&ty)));
            }
            self.require_plain(&ty, written.span, "an event")?;
            self.require_time_field(&ty, written.span)?;
            let event = types::settled(&with_time(&ty));
            self.within_limits(&event, written.span)?;
            Ok(OutputSlot { name, event: Some(event), declared: true, widened: false })
        }))
    }
}

/// The type of the events that the summary called `name` will be given: those of the stream in the
/// machine's `name.add(stream)`, or in any other `add`, or else those of its first stream.
fn summary_event(used: &Use<'_>, code: &NodeCode<'_>, name: &str) -> Type {
    let copy = used.machine.members.iter().take(64).find_map(|member| match &member.kind {
        MemberKind::Var(ast::Variable { name: copy, value: Some(value), .. }) => {
            value.root_name().filter(|root| root.text == name).map(|_| copy.text.as_str())
        }
        _ => None,
    });
    let adds = used.machine.method_calls.iter().filter(|call| call.method == "add" || call.method == "sample").take(64);
    let ports = adds.filter_map(|call| {
        let port = used.ports.iter().position(|port| Some(&port.name) == call.argument.as_ref())?;
        Some((call.receiver.as_deref().is_none_or(|receiver| receiver != name && Some(receiver) != copy), port))
    });
    let port = ports.min_by_key(|(is_other, _)| *is_other).map(|(_, port)| port);
    let port = port.or_else(|| used.ports.iter().position(|port| !port.shared));
    port.map_or_else(Type::unit, |port| code.events[port].ty.clone())
}
