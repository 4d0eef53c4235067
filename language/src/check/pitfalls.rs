//! Code that is well typed, but would quietly do something else than its author means.

use std::collections::{BTreeMap, HashSet};

use tappet_events::{InputSpec, Value};

use super::call::{Argument, Source, arrange};
use super::names::Kind;
use super::types::{is_never, is_unit};
use super::{Checked, Checker, build, builtin, inspect};
use crate::Diagnostic;
use crate::diagnostic::nearest;
use crate::ir::{Expr, Node};
use crate::limits::DIAGNOSTICS_MAX;
use crate::pattern::Count;
use crate::source::Span;
use crate::syntax::ast::{self, ExprKind, Item, ItemKind, TextPart};

impl<'a> Checker<'a> {
    /// A file's events without a `time` all come at one instant. That suits a table, but no window or timer.
    pub(super) fn warn_of_timeless_inputs(&mut self, items: &'a [Item]) {
        for (name, stage) in self.timeless_inputs_at_timers() {
            let written = items.iter().find_map(|item| match &item.kind {
                ItemKind::Input(input) if input.name.text == name => Some(input.ty.span),
                _ => None,
            });
            let Some(written) = written else { continue };
            let warning = Diagnostic::warning(format!("`{name}` declares no `time`, but `{stage}` goes by the clock"))
                .at(written)
                .note("a file's events then all come at one instant, as the rows of a table do")
                .hint("declare `time: time from \"its column\"`, or mark the input `live` to stamp it on arrival");
            self.warn(warning);
        }
    }

    /// The reader refuses an input whose `matching` lacks a required field. Any other would just never have a value.
    pub(super) fn warn_of_fields_without_groups(&mut self, spec: &InputSpec, expression: &ast::Quoted) {
        let openings = ["?<", "?P<"].into_iter().flat_map(|opening| expression.text.split(opening).skip(1));
        let groups: HashSet<_> = openings.filter_map(|rest| Some(rest.split_once('>')?.0)).collect();
        // Each field that holds a value: its name, its group, and what it is without one.
        let (mut leaves, mut open) = (Vec::new(), Vec::new());
        for (field, how) in spec.event.fields().iter().zip(&spec.fields).skip(usize::from(!spec.timed)) {
            let group = how.from.clone().unwrap_or_else(|| field.name.to_string());
            open.push((
                field.name.to_string(),
                group,
                &field.ty,
                how.default.as_ref().map(|_| "always has its default"),
            ));
        }
        while let Some((name, group, ty, absent)) = open.pop() {
            let absent = absent.or(ty.is_optional().then_some("is always null"));
            match ty.required().fields() {
                [] => leaves.push((name, group, absent)),
                fields => open.extend(
                    fields
                        .iter()
                        .map(|it| (format!("{name}.{}", it.name), format!("{group}.{}", it.name), &it.ty, absent)),
                ),
            }
        }
        let mut spare = groups.clone();
        leaves.iter().for_each(|(_, group, _)| _ = spare.remove(group.as_str()));
        let lacking = leaves.iter().rev().filter(|(_, group, _)| !groups.contains(group.as_str()));
        for (name, group, absent) in
            lacking.filter_map(|(name, group, absent)| Some((name, group, (*absent)?))).take(DIAGNOSTICS_MAX)
        {
            let warning = Diagnostic::warning(format!("there is no group `(?<{group}>…)`, so `{name}` {absent}"));
            self.work += spare.len();
            self.warn(match nearest(group, spare.iter().copied()) {
                Some(spare) => warning.at(expression.span).hint(format!("is `{spare}` meant to be it?")),
                None => warning.at(expression.span),
            });
        }
    }

    /// A match's last event may start the next. If one event is enough for a match, it then comes again alone.
    pub(super) fn warn_of_lone_last_event(&mut self, pattern: &ast::Pattern, counts: &[Count]) {
        let ([first, later @ ..], [step, ..]) = (counts, &pattern.steps[..]) else { return };
        if first.least == 1 && first.can_be_several() && later.iter().all(|it| it.least == 0) && !pattern.overlapping {
            let warning = Diagnostic::warning("the last event of a match will match again by itself")
                .at(step.span)
                .note("it may start the next match, and one event is enough for this pattern")
                .hint("ask for two or more with `{2,}`, or use `session(gap, …)` to have each event in one group");
            self.warn(warning);
        }
    }

    /// Each such input, with the first machine with a timer that it reaches other than as a `shared` stream.
    fn timeless_inputs_at_timers(&self) -> BTreeMap<String, String> {
        let mut origins = vec![None; self.program.streams.len()];
        for input in self.program.inputs.iter().filter(|input| !input.spec.timed && !input.spec.live) {
            origins[input.stream] = Some(&input.spec.name);
        }
        let mut found = BTreeMap::new();
        for node in &self.program.nodes {
            let (origin, has_timer) = match node {
                Node::By(by) => (origins[by.from], false),
                Node::Machine(machine) => {
                    let mut keyed = machine.ports.iter().filter(|port| !port.shared);
                    (keyed.find_map(|port| origins[port.stream]), !machine.timers().is_empty())
                }
            };
            if let (Some(origin), true) = (origin, has_timer) {
                found.entry(origin.clone()).or_insert_with(|| node.name().to_owned());
            }
            node.products().iter().for_each(|&product| origins[product] = origin);
        }
        found
    }

    /// In double quotes, the repeat `{3}` is a hole, and would leave a plain `3` in the regular expression.
    pub(super) fn refuse_repeat_as_hole(
        &mut self,
        overloads: &[&'a Item],
        arguments: &[Argument<'a>],
        call: Span,
    ) -> Checked<()> {
        for item in overloads {
            if let ItemKind::Extern(function) = &item.kind
                && self.sources.in_library(item.span)
                && let Some(at) = function.signature.parameters.iter().position(|it| it.name.text == "pattern")
                && let Some(index) = arrange(item, arguments, call).ok().and_then(|slots| slots[at])
                && let Source::Written(written) = arguments[index].source
            {
                return self.refuse_number_holes(written);
            }
        }
        Ok(())
    }

    fn refuse_number_holes(&mut self, written: &ast::Expr) -> Checked<()> {
        let ExprKind::Text(parts) = &written.without_parentheses().kind else { return Ok(()) };
        if parts.iter().any(|part| matches!(part, TextPart::Hole(ast::Expr { kind: ExprKind::Int(_), .. }))) {
            let error = Diagnostic::error("in double quotes, braces make a hole and not a repeat").at(written.span);
            return self.fail(error.hint("put a regular expression in single quotes"));
        }
        Ok(())
    }

    /// A statement such as `items.sorted()` or `name.trim()` looks like a change, and makes none.
    pub(super) fn warn_of_dropped_result(&mut self, written: &'a ast::Expr, value: &Expr) -> Checked<()> {
        let (ExprKind::Call(call) | ExprKind::Method(_, call) | ExprKind::Pipe(_, call)) = &written.kind else {
            return Ok(());
        };
        let (name, gives_nothing) = (call.name.text.as_str(), is_unit(&value.ty) || is_never(&value.ty));
        if gives_nothing || self.sources.in_library(written.span) || builtin::is_change(name) {
            return Ok(());
        }
        // A program's own function may change something only in a branch that this call's constants leave out.
        let declared = self.declarations_of(Kind::Callable, name, call.name.span)?;
        if declared.iter().all(|item| self.sources.in_library(item.span)) && !inspect::has_effects(value) {
            let warning = Diagnostic::warning(format!("the result of `{name}` is not used")).at(written.span);
            self.warn(warning.hint(match name {
                "sorted" => "`sort` changes a variable in place",
                "sorted_by" => "`sort_by` changes a variable in place",
                "reversed" => "`reverse` changes a variable in place",
                _ => "it changes nothing, so assign what it gives",
            }));
        }
        Ok(())
    }

    /// In Rust, a map's `insert` gives the old value. Here a test of its result would never vary.
    pub(super) fn refuse_change_as_value(&mut self, call: &ast::Call, value: Expr) -> Checked<Expr> {
        if builtin::is_change(&call.name.text) && is_unit(&value.ty) {
            let error = Diagnostic::error(format!("this `{}` gives no value", call.name.text)).at(call.span);
            return self.fail(error.hint("make it a statement of its own"));
        }
        Ok(value)
    }

    /// In Python, `items[-1]` is the last element.
    pub(super) fn warn_of_negative_position(&mut self, position: &Expr, span: Span) {
        if matches!(build::value_of(position), Some(Value::Int(..0))) && self.sources.text(span).starts_with('-') {
            let warning = Diagnostic::warning("a negative position always gives `null`").at(span);
            self.warn(warning.hint("`last()` gives the last element"));
        }
    }
}
