//! Summaries. Each use of one has its own type, which is a record of its variables.

use std::rc::Rc;

use tappet_events::Type;

use super::call::{Argument, Callee, Matched, arrange};
use super::conditional::Want;
use super::function::placeholder;
use super::layers::Layers;
use super::location::Location;
use super::names::Kind;
use super::scope::{Binding, Closure, Scope};
use super::types::{self, summary_number};
use super::{Checked, Checker, Reported, all, build, builtin};
use crate::Diagnostic;
use crate::ir::Expr;
use crate::source::Span;
use crate::syntax::ast::{self, Entry, ExprKind, Item, ItemKind, ParameterKind};
use crate::syntax::node::Node;

pub const CHANGING_METHODS: [&str; 3] = ["add", "add_sample", "drop_oldest"];
pub const READING_METHODS: [&str; 2] = ["value", "sample"];

#[derive(Clone)]
pub struct SummaryUse<'a> {
    declaration: &'a ast::Summary,
    declared_at: Span,
    call: Span,
    /// Its constants, and the types of its other parameters.
    scope: Scope<'a>,
    /// Its functions of the event, and what each gives.
    inputs: Vec<(&'a str, Rc<Closure<'a>>, Type)>,
    /// The value that `drops` has in its code.
    pub assumes_drops: bool,
    pub is_dropped_from: bool,
}

impl SummaryUse<'_> {
    pub fn name(&self) -> &str {
        &self.declaration.signature.name.text
    }
}

pub fn misplaced(callee: Callee<'_>) -> Diagnostic {
    Diagnostic::error(format!("`{}` is a summary, which cannot be used here", callee.text()))
        .at(callee.span)
        .note("a list has `len()`, `sum()`, `min()` and `max()`; its mean is `items.sum() / items.len()`")
        .hint("give it to a window, as in `sliding(10s, { n: count() })`, or make it a machine's `var`")
}

pub fn with_helpers<'a>(summary: &'a ast::Summary, variables: &Scope<'a>) -> Scope<'a> {
    let mut scope = variables.clone();
    for helper in &summary.methods {
        scope.bind(&helper.signature.name.text, Binding::Helper(summary, helper, variables.clone()));
    }
    scope
}

/// The numbers of the summaries in a record of them, in order.
fn numbers(ty: &Type) -> Vec<usize> {
    summary_number(ty).map_or_else(|| ty.fields().iter().flat_map(|field| numbers(&field.ty)).collect(), |it| vec![it])
}

impl<'a> Checker<'a> {
    /// Whether a top-level `let` names a summary, which cannot be checked until a machine is given it.
    pub(super) fn is_written_summary(&mut self, expr: &'a ast::Expr) -> bool {
        match &expr.kind {
            ExprKind::Record(entries) => {
                entries.iter().any(|entry| matches!(entry, Entry::Named(_, value) if self.is_written_summary(value)))
            }
            ExprKind::Call(call) => {
                let declared =
                    self.declarations_of(Kind::Callable, &call.name.text, call.name.span).unwrap_or_default();
                let arguments = Self::arguments(None, call);
                let fits =
                    |it: &&Item| matches!(it.kind, ItemKind::Summary(_)) && arrange(it, &arguments, call.span).is_ok();
                declared.iter().any(fits) && !self.is_of_collection(call)
            }
            _ => false,
        }
    }

    /// `max(limits)` is the method of a list, and `max(.price)` the summary of the same name.
    fn is_of_collection(&mut self, call: &'a ast::Call) -> bool {
        let [ast::Argument { name: None, value }] = &call.arguments[..] else { return false };
        let mut is_function = match &value.without_parentheses().kind {
            ExprKind::Name(name) => self.names_function(name).unwrap_or(true),
            other => matches!(other, ExprKind::Lambda(..)),
        };
        Node::Expr(value).visit(&mut |node| match node {
            Node::Expr(ast::Expr { kind: ExprKind::Dot, .. }) => is_function = true,
            Node::Expr(ast::Expr { kind: ExprKind::Name(name), .. }) => {
                is_function |= ["now", "key"].contains(&&*name.text)
            }
            _ => {}
        });
        if is_function || !builtin::is_function(&call.name.text) {
            return false;
        }
        let ty = self.type_of(|checker| checker.expression(value, &Scope::default()));
        ty.is_ok_and(|ty| ty.required().element().is_some())
    }

    /// A summary of no events.
    pub(super) fn make_summary(
        &mut self,
        summary: &'a ast::Summary,
        call: Matched<'a>,
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        let event = self.code.flow.summary_event.clone().ok_or(Reported)?;
        let (mut inner, mut inputs) = (Scope::default(), Vec::new());
        for (parameter, argument) in summary.signature.parameters.iter().zip(call.arguments) {
            let name = parameter.name.text.as_str();
            let binding = match (&parameter.kind, argument) {
                (ParameterKind::Function(result), Some(argument)) => {
                    let result = result.as_ref().map(|ty| self.resolve(ty, &inner)).transpose()?;
                    let closure = self.argument_function(argument, result, scope)?;
                    let ty = self.type_of(|checker| checker.apply(&closure, vec![placeholder(&event)]))?;
                    self.require_plain(&ty, closure.span, "a summary's argument")?;
                    inputs.push((name, closure, ty.clone()));
                    Binding::Value(placeholder(&ty))
                }
                (_, argument) => self.template_argument(parameter, argument, &inner, scope)?,
            };
            inner.bind(name, binding);
        }
        let number = self.code.summaries.len();
        let assumes_drops = self.code.drops.get(number).copied().unwrap_or(self.code.drops_by_default);
        inner.bind("drops", Binding::Value(build::boolean(assumes_drops)));
        let variables = self.enter(&summary.signature, call.item.span, call.span, |checker| {
            summary.requirements.iter().try_for_each(|requirement| checker.require(requirement, &inner))?;
            all(summary.variables.iter().map(|variable| match (&variable.ty, &variable.value) {
                (Some(ty), None) => Ok((variable.name.text.as_str(), checker.resolve(ty, &inner)?)),
                _ => checker.error(variable.name.span, "a summary's variable has a type, and starts as zero"),
            }))
        })?;
        let ty = types::summary(&summary.signature.name.text, number, Type::record(variables));
        self.within_limits(&ty, call.span)?;
        self.code.summaries.push(SummaryUse {
            declaration: summary,
            declared_at: call.item.span,
            call: call.span,
            scope: inner,
            inputs,
            assumes_drops,
            is_dropped_from: false,
        });
        Ok(build::zero(&ty))
    }

    /// `value` or `sample`, on a summary or a record of them.
    pub(super) fn read_summary(
        &mut self,
        summary: Expr,
        callee: Callee<'a>,
        arguments: Vec<Argument<'a>>,
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        let mut layers = Layers::default();
        let summary = self.open(summary, &mut layers);
        let result = if callee.text() == "value" {
            let [] = self.positional(callee, arguments)?;
            let summary = self.share(summary, &mut layers);
            self.summary_value(summary)?
        } else {
            let [event] = self.positional(callee, arguments)?;
            let event = self.argument_value(event, scope)?;
            let inputs = self.summary_inputs(&summary.ty, event, &mut layers)?;
            build::record(inputs.into_iter().enumerate().map(|(at, it)| (format!("input_{at}").into(), it)).collect())
        };
        self.within_limits(&result.ty, callee.span)?;
        Ok(layers.close(result))
    }

    fn summary_value(&mut self, summary: Expr) -> Checked<Expr> {
        let Some(number) = summary_number(&summary.ty) else {
            let fields = summary.ty.fields().iter().enumerate();
            let values = fields
                .map(|(at, field)| Ok((field.name.clone(), self.summary_value(build::field(summary.clone(), at))?)));
            return all(values).map(build::record);
        };
        let state = build::field(summary, 0);
        self.run_summary(number, "value", Vec::new(), |index| Binding::Value(build::field(state.clone(), index)))
    }

    /// Works out every summary's functions of the event. Nothing after this can fault.
    fn summary_inputs(&mut self, summaries: &Type, event: Expr, layers: &mut Layers) -> Checked<Vec<Expr>> {
        let event = self.share(event, layers);
        let inputs: Vec<_> =
            numbers(summaries).into_iter().flat_map(|it| self.code.summaries[it].inputs.clone()).collect();
        all(inputs.into_iter().map(|(name, closure, ty)| {
            let value = self.apply(&closure, vec![event.clone()])?;
            self.coerce(value, &ty, closure.span).map(|value| self.keep_as(name, value, layers))
        }))
    }

    /// `add`, `add_sample` or `drop_oldest`.
    pub(super) fn change_summary(
        &mut self,
        location: Location,
        callee: Callee<'a>,
        arguments: Vec<Argument<'a>>,
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        let mut layers = Layers::default();
        let location = self.pin(location, &mut layers);
        let (method, inputs) = if callee.text() == "drop_oldest" {
            let [] = self.positional(callee, arguments)?;
            numbers(&location.ty).into_iter().for_each(|number| self.code.summaries[number].is_dropped_from = true);
            ("drop_oldest", Vec::new())
        } else if callee.text() == "add" {
            let [event] = self.positional(callee, arguments)?;
            let event = self.argument_value(event, scope)?;
            ("add", self.summary_inputs(&location.ty, event, &mut layers)?)
        } else {
            let [sample] = self.positional(callee, arguments)?;
            let inputs = numbers(&location.ty).into_iter().flat_map(|number| &self.code.summaries[number].inputs);
            let ty = Type::record(inputs.enumerate().map(|(at, (_, _, ty))| (format!("input_{at}"), ty.clone())));
            let sample = self.argument_typed(sample, &ty, scope)?;
            let sample = self.keep(sample, &mut layers);
            ("add", (0..ty.fields().len()).map(|index| build::field(sample.clone(), index)).collect())
        };
        self.change_each(&location, method, &mut inputs.into_iter(), &mut layers)?;
        Ok(layers.close(build::unit()))
    }

    fn change_each(
        &mut self,
        location: &Location,
        method: &str,
        inputs: &mut std::vec::IntoIter<Expr>,
        layers: &mut Layers,
    ) -> Checked<()> {
        let Some(number) = summary_number(&location.ty) else {
            let mut fields = 0..location.ty.fields().len();
            return fields.try_for_each(|index| self.change_each(&location.field(index), method, inputs, layers));
        };
        let own = inputs.take(self.code.summaries[number].inputs.len()).collect();
        let state = location.field(0);
        layers.perform(self.run_summary(number, method, own, |index| Binding::Variable(state.field(index)))?);
        Ok(())
    }

    /// Inlines one of a summary's methods.
    fn run_summary(
        &mut self,
        number: usize,
        method: &str,
        inputs: Vec<Expr>,
        variable: impl Fn(usize) -> Binding<'a>,
    ) -> Checked<Expr> {
        let SummaryUse { declaration, declared_at, call, mut scope, inputs: names, .. } =
            self.code.summaries[number].clone();
        names.iter().zip(inputs).for_each(|((name, ..), value)| scope.bind(name, Binding::Value(value)));
        declaration.variables.iter().enumerate().for_each(|(index, it)| scope.bind(&it.name.text, variable(index)));
        let Some(function) = declaration.methods.iter().find(|each| each.signature.name.text == method) else {
            return self.error(call, format!("`{}` has no `{method}`", declaration.signature.name.text));
        };
        let scope = with_helpers(declaration, &scope);
        self.enter(&declaration.signature, declared_at, call, |checker| match method {
            "value" => checker.function_body(function, &scope),
            _ => checker.body(&function.body, Want::Nothing, &scope),
        })
    }
}
