//! Checks a pattern's steps as they are written, and hands on the machine that it stands for.

use tappet_events::{Type, Value};

use super::Use;
use crate::Diagnostic;
use crate::check::call::Matched;
use crate::check::code::NodeCode;
use crate::check::function::placeholder;
use crate::check::names::Kind;
use crate::check::scope::{Binding, Scope};
use crate::check::types::{self, field_names, is_never, unify};
use crate::check::{Checked, Checker, Reported, all};
use crate::ir::{Code, Expr, Op};
use crate::pattern::{self, Count, Examined, Examiner, Plan, Stream};
use crate::syntax::ast::{self, Repeat};

impl<'a> Checker<'a> {
    pub(in crate::check) fn use_pattern(
        &mut self,
        pattern: &'a ast::Pattern,
        call: Matched<'a>,
        scope: &Scope<'a>,
    ) -> Checked<Binding<'a>> {
        self.use_machine(self.pattern_head(pattern), call, scope)
    }

    pub(in crate::check) fn check_unused_pattern(&mut self, pattern: &'a ast::Pattern) -> Checked<()> {
        let is_read = |name: &str| pattern.steps.iter().any(|step| step.stream.text == name);
        let Some(mut used) = self.without_arguments(self.pattern_head(pattern), is_read)? else { return Ok(()) };
        (_, used.machine) = self.lower_pattern(pattern, &used)?;
        self.check_without_arguments(&used)
    }

    /// A machine with the pattern's parameters and nothing else.
    fn pattern_head(&self, pattern: &ast::Pattern) -> &'a ast::Machine {
        let (signature, outputs) = (pattern.signature.clone(), pattern.outputs.clone());
        self.made.alloc(ast::Machine { signature, outputs, members: Vec::new(), method_calls: Vec::new() })
    }

    /// The machine's text and tree.
    pub(super) fn lower_pattern(
        &mut self,
        pattern: &'a ast::Pattern,
        used: &Use<'a>,
    ) -> Checked<(String, &'a ast::Machine)> {
        let name = &pattern.signature.name;
        let parameters = pattern.signature.parameters.iter().zip(&used.bindings);
        let streams = parameters.filter(|(_, binding)| matches!(binding, Binding::Port(_)));
        let streams: Vec<_> = streams.map(|(parameter, _)| parameter.name.text.as_str()).collect();
        let mut mistakes = pattern::mistakes(pattern, &streams);
        if let Some(item) = self.declarations_of(Kind::Value, "now", name.span)?.first() {
            let error = Diagnostic::error("this hides `now`, which a pattern needs").at(item.span);
            mistakes.push(error.hint("choose another name"));
        }
        all(mistakes.into_iter().map(|error| self.fail::<()>(error)))?;

        let code = NodeCode { key: used.key.clone(), ..NodeCode::default() };
        let plan = self.in_node(code, |checker| checker.plan(pattern, used, &streams)).0?;
        let (text, machine) = pattern::lower(&plan, &self.sources.unit(name.span).source.text)
            .map_err(|errors| errors.into_iter().fold(Reported, |_, error| self.report(error)))?;
        self.work += text.len() / 16;
        Ok((text, self.made.alloc(machine)))
    }

    fn plan(&mut self, pattern: &'a ast::Pattern, used: &Use<'a>, streams: &[&'a str]) -> Checked<Plan<'a>> {
        let mut scope = self.bind_parameters(used)?;
        let events: Vec<_> = self.code.events.iter().map(|event| event.ty.clone()).collect();
        let span = self.pattern_span(&pattern.within, &scope);
        let counts = all(pattern.steps.iter().enumerate().map(|(index, step)| self.step_count(step, index, &scope)));

        let mut scopes = Vec::new();
        for step in &pattern.steps {
            let port = streams.iter().position(|stream| *stream == step.stream.text).ok_or(Reported)?;
            let (before, event) = (scope.clone(), events[port].clone());
            let taken = if step.repeat.is_some() { types::list(event) } else { event };
            step.name.iter().for_each(|name| scope.bind(&name.text, Binding::Value(placeholder(&taken))));
            scopes.push(if step.repeat.is_some() { scope.clone() } else { before });
        }
        let guards = pattern.steps.iter().zip(&scopes).filter_map(|(step, scope)| Some((step.guard.as_ref()?, scope)));
        all(guards.map(|(guard, scope)| self.type_of(|checker| checker.holds(guard, scope))))?;

        let stream = |(&name, event)| Stream { name, fields: field_names(event).map(str::to_owned).collect() };
        let streams: Vec<_> = streams.iter().zip(&events).map(stream).collect();
        let counts = span.and(counts)?;
        self.warn_of_lone_last_event(pattern, &counts);
        Ok(Plan::new(pattern, &streams, &counts, &mut Guards { checker: self, scopes }))
    }

    fn pattern_span(&mut self, within: &'a ast::Expr, scope: &Scope<'a>) -> Checked<()> {
        match self.constant_value(within, &Type::Duration, scope)? {
            Value::Duration(1..) => Ok(()),
            _ => self.error(within.span, "`within` must be longer than zero"),
        }
    }

    fn step_count(&mut self, step: &'a ast::Step, index: usize, scope: &Scope<'a>) -> Checked<Count> {
        let mut number = |written: &'a ast::Expr| match self.constant_value(written, &Type::Int, scope)? {
            Value::Int(number @ 0..) => Ok(number),
            _ => self.error(written.span, "a count cannot be negative"),
        };
        let (least, most) = match &step.repeat {
            None if step.name.is_none() => return Ok(Count::NONE),
            None => return Ok(Count::ONE),
            Some(Repeat::Optional) => (0, Some(1)),
            Some(Repeat::OneOrMore) => (1, None),
            Some(Repeat::Exactly(count)) => number(count).map(|count| (count, Some(count)))?,
            Some(Repeat::AtLeast(least)) => (number(least)?, None),
            Some(Repeat::Between(least, most)) => (number(least)?, Some(number(most)?)),
        };
        let error = match most {
            Some(most) if most < least => {
                Diagnostic::error(format!("a step cannot take at least {least} events and at most {most}"))
                    .hint("the smaller count comes first")
            }
            Some(0) => Diagnostic::error("this step can take no events")
                .hint(format!("to forbid the event, write `not {}`", step.stream.text)),
            _ if index == 0 && least == 0 => Diagnostic::error("the first step must take at least one event")
                .note("an attempt starts with an event that fits the first step")
                .hint("write one pattern with this step and one without, and `merge` their matches"),
            _ => return Ok(Count { least, most }),
        };
        self.fail(error.at(step.span))
    }
}

/// Guards that have been checked, with what each can see.
struct Guards<'c, 'a> {
    checker: &'c mut Checker<'a>,
    scopes: Vec<Scope<'a>>,
}

impl<'a> Examiner<'a> for Guards<'_, 'a> {
    fn examine(&mut self, step: usize, part: &'a ast::Expr) -> Examined {
        let mut reads_now = true;
        let ty = self.checker.type_of(|checker| {
            let value = checker.expression(part, &self.scopes[step])?;
            reads_now = false;
            Code::Expr(&value).visit(&mut |code| {
                reads_now |= matches!(code, Code::Expr(Expr { op: Op::Now | Op::TimerStep, .. }));
            });
            Ok(value)
        });
        Examined { ty: ty.unwrap_or_else(|_| types::never()), reads_now }
    }

    fn key_type(&self, left: &Type, right: &Type) -> Option<Type> {
        let is_unwritable = |ty: &Type| is_never(ty) || *ty == Type::Wide || types::summary_number(ty).is_some();
        unify(left, right).filter(|ty| ty.is_key() && !ty.holds(&is_unwritable))
    }
}
