//! `context by KEY per PERIOD`: inputs get the key, and every instance ends with its period.

use std::mem;

use tappet_events::{Type, Value};

use super::call::Argument;
use super::code::{NodeCode, Site};
use super::scope::Scope;
use super::{Checked, Checker, Reported, build};
use crate::Diagnostic;
use crate::ir::{self, BinaryOp, Change, Comparison, Expr, Op, Root, Stmt, StreamId, Target, Transition, Trigger};
use crate::source::Span;
use crate::syntax::ast::{self, Item, ItemKind};

/// The values of an instance's `period phase`.
const RUNNING: i64 = 0;
/// Its `on end` is about to be tried.
const ENDING: i64 = 1;
const ENDED: i64 = 2;

impl<'a> Checker<'a> {
    /// The program's own `context by`s, each with its key and period.
    fn contexts(&self) -> impl Iterator<Item = (&'a Item, &'a ast::Expr, &'a ast::Expr)> + use<'a> {
        let sources = self.sources;
        sources.units[sources.program as usize].syntax.items.iter().filter_map(|item| match &item.kind {
            ItemKind::Context { key, period } => Some((item, key, period)),
            _ => None,
        })
    }

    /// Whether instances are freed at the end of each period.
    pub(super) fn has_context(&self) -> bool {
        self.contexts().next().is_some()
    }

    /// What a new input's name stands for. One that the key does not fit, such as a table, has no key.
    pub(super) fn with_context_key(&mut self, input: StreamId) -> StreamId {
        let Some((_, key, _)) = self.contexts().next() else { return input };
        let reported = self.diagnostics.len();
        let keyed = self.key_by(input, key, &Scope::default());
        // A mistake in a declaration that the key reads is reported only once, so it must stay.
        let is_misfit = |error: &Diagnostic| error.labels.iter().any(|label| key.span.contains(label.span));
        let (misfits, others) = self.diagnostics.split_off(reported).into_iter().partition(is_misfit);
        self.diagnostics.extend::<Vec<_>>(others);
        self.context_keys.push(keyed.map_err(|Reported| misfits));
        keyed.unwrap_or(input)
    }

    /// Comes after every stream has been made.
    pub(super) fn apply_context(&mut self) -> Checked<()> {
        let mut contexts = self.contexts();
        let Some((item, _, written)) = contexts.next() else { return Ok(()) };
        if let Some((second, ..)) = contexts.next() {
            let error = Diagnostic::error("a program has only one `context by`").at(second.span);
            return self.fail(error.label(item.span, "the first is here"));
        }
        let keys = mem::take(&mut self.context_keys);
        let keyed: Vec<_> = keys.iter().enumerate().filter_map(|(at, key)| Some((at, *key.as_ref().ok()?))).collect();
        if let (true, Some(Err(errors))) = (keyed.is_empty(), keys.into_iter().next()) {
            errors.into_iter().for_each(|error| _ = self.report(error));
            return Err(Reported);
        }
        let length = self.descend(written.span, |checker| checker.constant(written, None, &Scope::default()))?;
        let Some(period) = build::value_of(&length).and_then(ir::Period::of) else {
            let error = Diagnostic::error("the period must be a duration longer than zero").at(written.span);
            return self.fail(error.note("it can also be `day(zone)`, `week(zone)`, `month(zone)` or `year(zone)`"));
        };
        let context = ir::Context { period, keyed };
        // What only feeds shared ports is outside state, which lasts.
        let is_inside = self.program.leading_to(self.program.outputs.iter().map(|output| output.stream));
        let remembers = |machine: &ir::Machine| {
            !machine.forgets_each_event() && machine.outputs.iter().any(|&stream| is_inside[stream])
        };
        self.warn_of_mixed_keys(&context, item.span, remembers);
        let mut nodes = mem::take(&mut self.program.nodes);
        let outcome = nodes.iter_mut().try_for_each(|node| match node {
            ir::Node::Machine(machine) if remembers(machine) => self.end_with_period(machine, &length, written.span),
            _ => Ok(()),
        });
        (self.program.nodes, self.program.context) = (nodes, Some(context));
        outcome
    }

    fn warn_of_mixed_keys(&mut self, context: &ir::Context, at: Span, remembers: impl Fn(&ir::Machine) -> bool) {
        let program = &self.program;
        let mixing = context.keyed.iter().find_map(|&(input, keyed)| {
            let origins = program.origins(input);
            let names = |stream: StreamId| Some(origins[stream].as_ref()?.key_names(&program.streams[stream].key));
            let wanted = names(keyed)?;
            let lacks = |names: Vec<_>| wanted.iter().any(|name| name.is_none() || !names.contains(name));
            let mixes = |node: &&ir::Node| matches!(node, ir::Node::Machine(machine) if remembers(machine) && names(machine.outputs[0]).is_some_and(lacks));
            program.nodes.iter().find(mixes).map(|node| node.name().to_owned())
        });
        if let Some(name) = mixing {
            let warning = Diagnostic::warning(format!("`{name}` does not keep this key")).at(at);
            let warning = warning.note("it may see the events of several contexts, which then count as one");
            self.warn(warning.hint("keep the key in each `by`, as in `by { ..key, .other }`"));
        }
    }

    /// When the period of the present step ends. Timers that are due at its end still belong to it.
    fn period_end(&mut self, length: &Expr, span: Span) -> Checked<Expr> {
        let now = || Box::new(build::node(Op::Now, Type::Time));
        let instant = Box::new(build::constant(Value::Duration(1), Type::Duration));
        let before = self.fallible(Op::Binary(BinaryOp::Subtract, now(), instant), Type::Time);
        let time = build::conditional(build::node(Op::TimerStep, Type::Bool), before, *now());
        let mut arguments = vec![Argument::ready(time, span), Argument::ready(length.clone(), span)];
        let (candidates, scope) = (self.library_functions("end_of"), Scope::default());
        let item = self.choose(&candidates, &mut arguments, span, false, &scope)?.ok_or(Reported)?;
        let call = self.matched(item, arguments, span)?;
        self.call_declared(call, &scope)
    }

    /// At the period's end an instance takes its own due timers, then its `on end`, and is freed.
    ///
    /// So that the code is there only once, each `on end` becomes a `when` that both kinds of end lead to.
    fn end_with_period(&mut self, machine: &mut ir::Machine, length: &Expr, span: Span) -> Checked<()> {
        if machine.timers().len() + 2 > ir::TIMERS_MAX {
            let error = Diagnostic::error(format!("`{}` has too many timers to end with each period", machine.name));
            return self.fail(error.at(span).note(format!("with `context by` the limit is {}", ir::TIMERS_MAX - 2)));
        }
        let (changeable, locals) = (vec![true; machine.locals.len()], mem::take(&mut machine.locals));
        let code = NodeCode { site: Site::Query, locals, changeable, ..NodeCode::default() };
        let (initial, code) = self.in_node(code, |checker| checker.descend(span, |it| it.period_end(length, span)));
        machine.locals = code.locals;

        let (end, phase) = (machine.variables.len(), machine.variables.len() + 1);
        machine.variables.push(ir::Variable { name: "period end".into(), ty: Type::Time, initial: initial? });
        machine.variables.push(ir::Variable {
            name: "period phase".into(),
            ty: Type::Int,
            initial: build::int(RUNNING),
        });
        let read = |variable, ty| build::node(Op::Read(Root::Variable(variable)), ty);
        let phase_is = |comparison, value| build::compare(comparison, read(phase, Type::Int), build::int(value));
        let assign = |variable, value| {
            let path = ir::Path { root: Root::Variable(variable), steps: Vec::new() };
            Stmt::Do(build::node(Op::Change(path, Box::new(Change::Assign(value))), Type::unit()))
        };
        for transition in &mut machine.transitions {
            let applies = match transition.trigger {
                Trigger::Immediate => phase_is(Comparison::NotEqual, ENDING),
                Trigger::End => {
                    transition.trigger = Trigger::Immediate;
                    transition.action.insert(0, assign(phase, build::int(ENDED)));
                    phase_is(Comparison::Equal, ENDING)
                }
                _ => continue,
            };
            transition.guard = Some(build::and(applies, transition.guard.take().unwrap_or(build::boolean(true))));
        }

        let place = self.place_of(span);
        let added = |trigger, guard, action, target| Transition { state: None, trigger, guard, action, target, place };
        let at_end = || Trigger::At(build::some(read(end, Type::Time)));
        let never = || build::constant(Value::Time(i64::MAX), Type::Time);
        let begin = || assign(phase, build::int(ENDING));
        let is_over = build::and(
            phase_is(Comparison::NotEqual, RUNNING),
            build::compare(Comparison::NotEqual, read(end, Type::Time), never()),
        );
        machine.transitions.extend([
            added(at_end(), None, vec![begin()], Target::Stay),
            // This one frees the instance if its `on end` has faulted.
            added(at_end(), None, Vec::new(), Target::Done),
            // At the end of the input the instance stays, so that its own pending timers are counted.
            added(Trigger::End, None, vec![begin(), assign(end, never())], Target::Stay),
            added(Trigger::Immediate, Some(is_over), Vec::new(), Target::Done),
        ]);
        Ok(())
    }
}
