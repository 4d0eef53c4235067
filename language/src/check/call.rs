//! Calls: finding what is called, and matching arguments to parameters.

use std::rc::Rc;

use tappet_events::Type;

use super::names::{Kind, makes_stream, signature};
use super::scope::{Binding, Closure, ClosureBody, Scope};
use super::types::{describe, fits};
use super::{Checked, Checker, Reported, all, builtin};
use crate::Diagnostic;
use crate::diagnostic::listed;
use crate::ir::Expr;
use crate::source::Span;
use crate::syntax::ast::{self, ExprKind, Item, ItemKind, Mode, ParameterKind};

#[derive(Clone, Copy)]
pub struct Callee<'a> {
    pub name: &'a ast::Name,
    /// The whole call.
    pub span: Span,
}

impl<'a> Callee<'a> {
    pub fn of(call: &'a ast::Call) -> Callee<'a> {
        Callee { name: &call.name, span: call.span }
    }

    pub fn text(&self) -> &'a str {
        &self.name.text
    }
}

pub struct Argument<'a> {
    pub name: Option<&'a ast::Name>,
    pub span: Span,
    pub source: Source<'a>,
}

/// How an argument is checked depends on its parameter, so it stays as written until that is known.
pub enum Source<'a> {
    Written(&'a ast::Expr),
    Ready(Binding<'a>),
}

impl<'a> Argument<'a> {
    pub fn written(value: &'a ast::Expr) -> Argument<'a> {
        Argument { name: None, span: value.span, source: Source::Written(value) }
    }

    pub fn ready(value: Expr, span: Span) -> Argument<'a> {
        Argument { name: None, span, source: Source::Ready(Binding::Value(value)) }
    }
}

/// A declaration, with the argument for each of its parameters that is given one.
pub struct Matched<'a> {
    pub item: &'a Item,
    pub arguments: Vec<Option<Argument<'a>>>,
    pub span: Span,
}

/// For each parameter, the index of its argument.
pub fn arrange(item: &Item, arguments: &[Argument<'_>], call: Span) -> Result<Vec<Option<usize>>, Diagnostic> {
    arrange_for(signature(item).expect("it can be called"), arguments, call)
}

fn arrange_for(
    signature: &ast::Signature,
    arguments: &[Argument<'_>],
    call: Span,
) -> Result<Vec<Option<usize>>, Diagnostic> {
    let (callee, parameters) = (&signature.name.text, &signature.parameters);
    let names = || parameters.iter().map(|parameter| parameter.name.text.as_str());
    let error =
        |title: String, span| Diagnostic::error(title).at(span).note(format!("its parameters are {}", listed(names())));
    let mut slots = vec![None; parameters.len()];
    for (index, argument) in arguments.iter().enumerate() {
        let slot = match argument.name {
            Some(name) => names().position(|each| each == name.text).ok_or_else(|| {
                error(format!("`{callee}` has no parameter `{}`", name.text), name.span).suggest(&name.text, names())
            })?,
            None => slots
                .iter()
                .position(Option::is_none)
                .ok_or_else(|| error(format!("`{callee}` is given too many arguments"), argument.span))?,
        };
        if slots[slot].replace(index).is_some() {
            return Err(error(format!("`{}` is given twice", parameters[slot].name.text), argument.span));
        }
    }
    let missing =
        parameters.iter().zip(&slots).filter(|(parameter, slot)| slot.is_none() && parameter.default.is_none());
    match missing.map(|(parameter, _)| &parameter.name.text).collect::<Vec<_>>() {
        missing if missing.is_empty() => Ok(slots),
        missing => Err(error(format!("`{callee}` needs {}", listed(missing)), call)),
    }
}

impl<'a> Checker<'a> {
    /// A call's arguments, after the one that a pipe or a method puts first.
    pub(super) fn arguments(first: Option<&'a ast::Expr>, call: &'a ast::Call) -> Vec<Argument<'a>> {
        let rest = call.arguments.iter().map(|it| Argument { name: it.name.as_ref(), ..Argument::written(&it.value) });
        first.map(Argument::written).into_iter().chain(rest).collect()
    }

    /// A call that gives a value.
    pub(super) fn call(
        &mut self,
        callee: Callee<'a>,
        mut arguments: Vec<Argument<'a>>,
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        let name = callee.text();
        self.work += scope.len() / 64;
        self.trace(|trace| trace.callees.insert(callee.name.span));
        let in_scope = scope.entries().filter(|(bound, _)| *bound == name).map(|(_, binding)| binding);
        let mut is_broken = false;
        for binding in in_scope {
            match binding {
                Binding::Function(closure) => {
                    let values = all(arguments.into_iter().map(|argument| self.argument_value(argument, scope)))?;
                    self.trace_types(callee.span, values.iter().map(|value| &value.ty));
                    return self.apply(closure, values);
                }
                Binding::Helper(summary, helper, inner) => {
                    let arguments = self.slotted(&helper.signature, arguments, callee.span)?;
                    return self.call_helper(summary, helper, inner, arguments, callee.span, scope);
                }
                other => is_broken |= matches!(other, Binding::Broken),
            }
        }
        let declared = self.declarations_of(Kind::Callable, name, callee.name.span)?;
        let is_built_in = builtin::is_function(name) && declared.iter().all(|item| self.sources.in_library(item.span));
        let allows_summary = self.code.flow.summary_event.is_some();
        let suits =
            |item: &&Item| !makes_stream(item) && (allows_summary || !matches!(item.kind, ItemKind::Summary(_)));
        let candidates: Vec<_> = declared.iter().copied().filter(suits).collect();
        if candidates.is_empty() && !is_built_in {
            return if is_broken {
                Err(Reported)
            } else {
                self.not_a_function(callee, declared.first().copied(), scope)
            };
        }
        self.refuse_repeat_as_hole(&candidates, &arguments, callee.span)?;
        match self.choose(&candidates, &mut arguments, callee.span, is_built_in, scope)? {
            Some(item) => self.matched(item, arguments, callee.span).and_then(|call| self.call_declared(call, scope)),
            None => self.built_in(callee, arguments, scope),
        }
    }

    fn not_a_function(&mut self, callee: Callee<'a>, item: Option<&Item>, scope: &Scope<'a>) -> Checked<Expr> {
        match item {
            Some(item) if makes_stream(item) => {
                self.error(callee.span, format!("`{}` makes a stream, but a value is needed here", callee.text()))
            }
            Some(_) => self.fail(super::summary::misplaced(callee)),
            None => {
                let closures = scope.entries().filter(|(_, binding)| matches!(binding, Binding::Function(_)));
                self.unknown(
                    Kind::Callable,
                    callee.name,
                    closures.map(|(name, _)| *name).chain(builtin::names()).collect(),
                )
            }
        }
    }

    pub(super) fn call_declared(&mut self, call: Matched<'a>, scope: &Scope<'a>) -> Checked<Expr> {
        self.trace(|trace| trace.reached.insert(call.item.span));
        match &call.item.kind {
            ItemKind::Function(function) => self.call_function(function, call, scope),
            ItemKind::Extern(function) => self.call_extern(function, call, scope),
            ItemKind::Summary(summary) => self.make_summary(summary, call, scope),
            _ => Err(Reported),
        }
    }

    pub(super) fn matched(&mut self, item: &'a Item, arguments: Vec<Argument<'a>>, span: Span) -> Checked<Matched<'a>> {
        self.note_call(span, item.span);
        Ok(Matched { item, arguments: self.slotted(signature(item).ok_or(Reported)?, arguments, span)?, span })
    }

    fn slotted(
        &mut self,
        signature: &ast::Signature,
        arguments: Vec<Argument<'a>>,
        span: Span,
    ) -> Checked<Vec<Option<Argument<'a>>>> {
        let slots = arrange_for(signature, &arguments, span).map_err(|error| self.report(error))?;
        self.work += slots.len() * (1 + slots.len() / 64);
        let mut arguments: Vec<_> = arguments.into_iter().map(Some).collect();
        Ok(slots.into_iter().map(|slot| arguments[slot?].take()).collect())
    }

    /// Picks the overload that suits the arguments. None means that the built-in function is to be tried.
    pub(super) fn choose(
        &mut self,
        candidates: &[&'a Item],
        arguments: &mut [Argument<'a>],
        span: Span,
        has_built_in: bool,
        scope: &Scope<'a>,
    ) -> Checked<Option<&'a Item>> {
        if let ([only], false) = (candidates, has_built_in) {
            return Ok(Some(only));
        }
        let shaped: Vec<_> =
            candidates.iter().filter_map(|it| Some((*it, arrange(it, arguments, span).ok()?))).collect();
        let parameters = |item: &'a Item| signature(item).map_or(&[][..], |signature| &signature.parameters);
        let mut types = vec![None; arguments.len()];
        match &shaped[..] {
            [] => {}
            [(only, _)] if !has_built_in => return Ok(Some(only)),
            [(first, slots), ..] => {
                let given = parameters(first).iter().zip(slots).filter_map(|(it, slot)| Some((it, (*slot)?)));
                all(given.map(|(parameter, index)| {
                    types[index] = self.argument_type(&mut arguments[index], parameter, makes_stream(first), scope)?;
                    Ok(())
                }))?;
            }
        }
        let tests: [fn(&Type, &Type) -> bool; 2] = [|found, wanted| found == wanted, fits];
        for test in tests {
            'candidates: for (item, slots) in &shaped {
                for (parameter, slot) in parameters(item).iter().zip(slots) {
                    if let (ParameterKind::Typed(wanted), Some(found)) =
                        (&parameter.kind, slot.and_then(|at| types[at].as_ref()))
                        && !matches!(wanted.kind, ast::TypeKind::Of(_))
                        && !test(found.required(), self.resolve(wanted, &Scope::default())?.required())
                    {
                        continue 'candidates;
                    }
                }
                return Ok(Some(item));
            }
        }
        if has_built_in { Ok(None) } else { self.no_overload(candidates, &types, span) }
    }

    /// Works out an argument that is a value, to learn its type.
    fn argument_type(
        &mut self,
        argument: &mut Argument<'a>,
        parameter: &ast::Parameter,
        may_be_stream: bool,
        scope: &Scope<'a>,
    ) -> Checked<Option<Type>> {
        if let (Source::Written(written), ParameterKind::Typed(_) | ParameterKind::Any) =
            (&argument.source, &parameter.kind)
        {
            argument.source = Source::Ready(match parameter.mode {
                Mode::Var => return self.type_of(|checker| checker.expression(written, scope)).map(Some),
                _ if may_be_stream => self.term(written, scope)?,
                _ => Binding::Value(self.expression(written, scope)?),
            });
        }
        Ok(if let Source::Ready(Binding::Value(value)) = &argument.source { Some(value.ty.clone()) } else { None })
    }

    fn no_overload<T>(&mut self, candidates: &[&'a Item], types: &[Option<Type>], span: Span) -> Checked<T> {
        let signatures = || candidates.iter().filter_map(|item| signature(item));
        let name = signatures().next().map_or("", |signature| &signature.name.text);
        let given: Vec<_> = types.iter().flatten().map(describe).collect();
        let given = if given.is_empty() { "these arguments".to_owned() } else { given.join(", ") };
        let error = Diagnostic::error(format!("`{name}` does not take {given}")).at(span);
        let error = signatures().fold(error, |error, signature| {
            let parameter = |parameter: &ast::Parameter| match &parameter.kind {
                ParameterKind::Typed(ty) => format!("{}: {}", parameter.name.text, self.sources.text(ty.span)),
                _ => parameter.name.text.clone(),
            };
            let parameters: Vec<_> = signature.parameters.iter().map(parameter).collect();
            error.note(format!("there is `{name}({})`", parameters.join(", ")))
        });
        self.fail(error)
    }

    pub(super) fn argument_value(&mut self, argument: Argument<'a>, scope: &Scope<'a>) -> Checked<Expr> {
        match argument.source {
            Source::Written(value) => self.expression(value, scope),
            Source::Ready(Binding::Value(value)) => Ok(value),
            Source::Ready(_) => self.error(argument.span, "expected a value, found a stream"),
        }
    }

    pub(super) fn argument_typed(&mut self, argument: Argument<'a>, ty: &Type, scope: &Scope<'a>) -> Checked<Expr> {
        let span = argument.span;
        match argument.source {
            Source::Written(value) => self.typed(value, ty, scope),
            _ => self.argument_value(argument, scope).and_then(|value| self.coerce(value, ty, span)),
        }
    }

    /// An argument for a `ty` that may also be null. It is a `ty?` only if it may be.
    pub(super) fn argument_or_null(&mut self, argument: Argument<'a>, ty: &Type, scope: &Scope<'a>) -> Checked<Expr> {
        let span = argument.span;
        if let Source::Written(literal @ ast::Expr { kind: ExprKind::Record(_) | ExprKind::List(_), .. }) =
            argument.source
        {
            return self.typed(literal, ty, scope);
        }
        let value = self.argument_value(argument, scope)?;
        let ty =
            if value.ty.is_optional() && fits(value.ty.required(), ty) { ty.clone().optional() } else { ty.clone() };
        self.coerce(value, &ty, span)
    }

    /// An argument that takes a function, which must give `result` if there is one.
    pub(super) fn argument_function(
        &mut self,
        argument: Argument<'a>,
        result: Option<Type>,
        scope: &Scope<'a>,
    ) -> Checked<Rc<Closure<'a>>> {
        let Source::Written(written) = argument.source else { return self.error(argument.span, "expected a function") };
        let body = match &written.without_parentheses().kind {
            ExprKind::Lambda(parameters, body) => ClosureBody::Lambda(parameters, body),
            ExprKind::Name(name) => match scope.find(&name.text) {
                Some((Binding::Function(closure), _)) => {
                    return Ok(Rc::new(Closure { result: result.or(closure.result.clone()), ..(**closure).clone() }));
                }
                None if self.names_function(name)? => ClosureBody::Named(name),
                _ => ClosureBody::Dotted(written),
            },
            _ => ClosureBody::Dotted(written),
        };
        self.trace_function(body);
        Ok(Rc::new(Closure { body, scope: scope.closed_over(), span: argument.span, result }))
    }

    pub(super) fn names_function(&mut self, name: &'a ast::Name) -> Checked<bool> {
        if !self.declarations_of(Kind::Value, &name.text, name.span)?.is_empty() {
            return Ok(false);
        }
        let declared = self.declarations_of(Kind::Callable, &name.text, name.span)?;
        Ok(builtin::is_function(&name.text)
            || declared.iter().any(|item| matches!(item.kind, ItemKind::Function(_) | ItemKind::Extern(_))))
    }
}
