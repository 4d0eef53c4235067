//! Inlining functions, and calling those that Rust supplies.

use tappet_events::{Type, Value};

use super::call::{Argument, Callee, Matched, Source};
use super::code::{Flow, Site};
use super::conditional::Want;
use super::convert::mismatch;
use super::layers::Layers;
use super::scope::{Binding, Closure, ClosureBody, DOT, Scope};
use super::types::{self, describe, fits};
use super::{Checked, Checker, Frame, Reported, all, build, inspect};
use crate::Diagnostic;
use crate::ir::{self, Expr, Op};
use crate::source::Span;
use crate::syntax::ast::{self, Mode, ParameterKind};

/// What one check or call of a library function counts as. It may compile a regular expression.
const EVALUATION_WORK: usize = 100;

/// Stands for a value of this type in code that is never run.
pub fn placeholder(ty: &Type) -> Expr {
    build::node(Op::Event(0), ty.clone())
}

/// An argument that has been checked against its parameter.
struct Passed<'a> {
    name: &'a str,
    binding: Binding<'a>,
    /// Whether a null makes the whole call null.
    propagates: bool,
    /// Where it is written, which is the order that arguments are worked out in.
    position: u32,
}

impl<'a> Checker<'a> {
    pub(super) fn call_function(
        &mut self,
        function: &'a ast::Function,
        call: Matched<'a>,
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        let passed = self.pass(&function.signature, call.arguments, self.sources.in_library(call.item.span), scope)?;
        self.inline(function, call.item.span, call.span, passed, Scope::default())
    }

    /// Calls a summary's own function. `inner` holds the summary's variables.
    pub(super) fn call_helper(
        &mut self,
        summary: &'a ast::Summary,
        helper: &'a ast::Function,
        inner: &Scope<'a>,
        arguments: Vec<Option<Argument<'a>>>,
        span: Span,
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        let passed = self.pass(&helper.signature, arguments, true, scope)?;
        self.inline(helper, helper.body.span, span, passed, super::summary::with_helpers(summary, inner))
    }

    fn pass(
        &mut self,
        signature: &'a ast::Signature,
        arguments: Vec<Option<Argument<'a>>>,
        propagates: bool,
        scope: &Scope<'a>,
    ) -> Checked<Vec<Passed<'a>>> {
        // A parameter's type may name an earlier parameter.
        let mut earlier = Scope::default();
        all(signature.parameters.iter().zip(arguments).map(|(parameter, argument)| {
            let name = parameter.name.text.as_str();
            let passed = self.pass_one(parameter, argument, propagates, &earlier, scope);
            let known = match &passed {
                Ok(Passed { binding: Binding::Value(value), .. }) => Binding::Value(placeholder(&value.ty)),
                Ok(other) => other.binding.clone(),
                Err(Reported) => Binding::Broken,
            };
            earlier.bind(name, known);
            passed
        }))
    }

    fn pass_one(
        &mut self,
        parameter: &'a ast::Parameter,
        argument: Option<Argument<'a>>,
        propagates: bool,
        earlier: &Scope<'a>,
        scope: &Scope<'a>,
    ) -> Checked<Passed<'a>> {
        let (name, nothing) = (parameter.name.text.as_str(), Scope::default());
        let (argument, scope) = match argument {
            Some(argument) => (argument, scope),
            None => (Argument::written(parameter.default.as_ref().ok_or(Reported)?), &nothing),
        };
        let position = argument.span.start;
        let ty = match &parameter.kind {
            ParameterKind::Typed(ty) => Some(self.resolve(ty, earlier)?),
            ParameterKind::Any => None,
            ParameterKind::Function(result) => {
                let result = result.as_ref().map(|ty| self.resolve(ty, earlier)).transpose()?;
                let binding = Binding::Function(self.argument_function(argument, result, scope)?);
                return Ok(Passed { name, binding, propagates: false, position });
            }
            // Refused at the declaration.
            ParameterKind::Stream | ParameterKind::Summary => return Err(Reported),
        };
        let propagates = propagates && ty.as_ref().is_some_and(|ty| !ty.is_optional());
        let binding = match (parameter.mode, ty) {
            (Mode::Var, ty) => self.pass_variable(argument, ty, scope)?,
            (_, Some(ty)) if propagates => Binding::Value(self.argument_or_null(argument, &ty, scope)?),
            (_, Some(ty)) => Binding::Value(self.argument_typed(argument, &ty, scope)?),
            (_, None) => Binding::Value(self.argument_value(argument, scope)?),
        };
        Ok(Passed { name, binding, propagates, position })
    }

    fn pass_variable(&mut self, argument: Argument<'a>, ty: Option<Type>, scope: &Scope<'a>) -> Checked<Binding<'a>> {
        let Source::Written(written) = argument.source else {
            return self.error(argument.span, "a `var` parameter needs a variable");
        };
        let location = self.location(written, scope)?;
        match ty.filter(|ty| *ty != location.ty) {
            None => self.check_change(&location, argument.span).map(|()| Binding::Variable(location)),
            Some(ty) => {
                let title =
                    format!("expected a variable of {}, found one of {}", describe(&ty), describe(&location.ty));
                self.fail(
                    Diagnostic::error(title)
                        .at(argument.span)
                        .note("a `var` argument has exactly its parameter's type"),
                )
            }
        }
    }

    /// Works out the arguments, and takes the `?` off those that make the call null.
    fn open_arguments(&mut self, passed: &mut [Passed<'a>], layers: &mut Layers) {
        let has_effects = |each: &Passed| matches!(&each.binding, Binding::Value(value) if inspect::has_effects(value));
        let in_order = passed.len() > 1 && passed.iter().any(has_effects);
        let mut as_written: Vec<_> = passed.iter_mut().collect();
        as_written.sort_by_key(|each| each.position);
        for each in as_written {
            each.binding = match std::mem::replace(&mut each.binding, Binding::Broken) {
                Binding::Value(value) if in_order => Binding::Value(self.keep_as(each.name, value, layers)),
                Binding::Variable(location) => Binding::Variable(self.pin(location, layers)),
                other => other,
            };
        }
        for each in passed.iter_mut().filter(|each| each.propagates) {
            if let Binding::Value(value) = &mut each.binding {
                *value = self.open(std::mem::replace(value, build::unit()), layers);
            }
        }
    }

    fn inline(
        &mut self,
        function: &'a ast::Function,
        declaration: Span,
        call: Span,
        mut passed: Vec<Passed<'a>>,
        mut inner: Scope<'a>,
    ) -> Checked<Expr> {
        let mut layers = Layers::default();
        self.open_arguments(&mut passed, &mut layers);
        let bindings = passed.iter().map(|each| &each.binding).chain(inner.entries().map(|(_, binding)| binding));
        let changeable: Vec<_> = bindings
            .filter_map(|it| if let Binding::Variable(it) = it { Some(it.path.clone()) } else { None })
            .collect();
        for Passed { name, binding, .. } in passed {
            let Binding::Value(value) = binding else {
                inner.bind(name, binding);
                continue;
            };
            // What the function cannot change it can read in place, so a collection is not copied.
            let value = layers.hoist(value);
            let in_place = (inspect::is_simple(&value) || (inspect::is_view(&value) && !value.ty.is_key()))
                && !changeable.iter().any(|path| inspect::overlaps(&value, path));
            inner.bind(name, Binding::Value(if in_place { value } else { self.keep_as(name, value, &mut layers) }));
        }
        let result =
            self.enter(&function.signature, declaration, call, |checker| checker.function_body(function, &inner))?;
        Ok(if types::is_unit(&result.ty) { layers.close_or(result, build::unit()) } else { layers.close(result) })
    }

    pub(super) fn function_body(&mut self, function: &'a ast::Function, scope: &Scope<'a>) -> Checked<Expr> {
        let result = function.result.as_ref().map(|ty| self.resolve(ty, scope)).transpose()?;
        self.body(&function.body, result.as_ref().map_or(Want::Either, Want::Typed), scope)
    }

    /// Checks a function that nothing calls, if its parameters all have types.
    pub(super) fn check_unused_function(&mut self, function: &'a ast::Function) -> Checked<()> {
        let (mut scope, mut layers) = (Scope::default(), Layers::default());
        for parameter in &function.signature.parameters {
            let ParameterKind::Typed(ty) = &parameter.kind else { return Ok(()) };
            let (name, value) = (&parameter.name.text, placeholder(&self.resolve(ty, &scope)?));
            let is_variable = parameter.mode == Mode::Var;
            scope.bind(
                name,
                if is_variable {
                    Binding::Variable(self.variable(name, value, &mut layers))
                } else {
                    Binding::Value(value)
                },
            );
        }
        self.type_of(|checker| checker.function_body(function, &scope)).map(drop)
    }

    pub(super) fn call_extern(
        &mut self,
        function: &'a ast::Extern,
        call: Matched<'a>,
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        let mut passed = self.pass(&function.signature, call.arguments, true, scope)?;
        let mut layers = Layers::default();
        self.open_arguments(&mut passed, &mut layers);
        let value = |each: Passed| if let Binding::Value(value) = each.binding { Ok(value) } else { Err(Reported) };
        let values = all(passed.into_iter().map(value))?;
        let library = self.sources.in_library(call.item.span);
        let wanted = ir::Extern {
            name: function.link.as_ref().map_or(&function.signature.name.text, |link| &link.text).clone(),
            library,
            parameters: values.iter().map(|value| value.ty.clone()).collect(),
            result: self.resolve(&function.result, &Scope::default())?,
            place: self.place_of(call.item.span),
        };
        let constants: Vec<_> = values.iter().map(|value| build::value_of(value).cloned()).collect();
        if library
            && constants.iter().any(Option::is_some)
            && let Some(result) =
                self.evaluate(&wanted.name, &constants, call.span)?.filter(|it| it.fits(&wanted.result))
        {
            let ty = if matches!(result, Value::Null) { &wanted.result } else { wanted.result.required() };
            return Ok(layers.close(build::constant(result, ty.clone())));
        }
        let (externs, ty) = (&mut self.program.externs, wanted.result.clone());
        self.work += externs.len() / 64;
        let same = |known: &ir::Extern| {
            (&known.name, known.library, &known.parameters, &known.result)
                == (&wanted.name, library, &wanted.parameters, &ty)
        };
        let index = externs.iter().position(same).unwrap_or(externs.len());
        if index == externs.len() {
            externs.push(wanted);
        }
        let place = self.place_of(call.span);
        Ok(layers.close(Expr { op: Op::Call(index, values), ty, place }))
    }

    /// Lets the library check constant arguments, and work out the result if they all are.
    pub(super) fn evaluate(&mut self, name: &str, arguments: &[Option<Value>], span: Span) -> Checked<Option<Value>> {
        let result = (self.request.evaluate)(name, arguments).or_else(|cause| self.error(span, cause))?;
        self.work += EVALUATION_WORK + result.as_ref().map_or(0, inspect::value_size);
        Ok(result)
    }

    /// Calls a function that was given as an argument.
    pub(super) fn apply(&mut self, closure: &Closure<'a>, values: Vec<Expr>) -> Checked<Expr> {
        let mut layers = Layers::default();
        let values = self.settle_order(values, &mut layers);
        let values: Vec<_> = values.into_iter().map(|value| self.share(value, &mut layers)).collect();
        self.frames.push(Frame { name: "the function", call: closure.span, declaration: None, is_template: false });
        let (result, _) = self.in_flow(Flow { forbids_emit: true, ..Flow::default() }, |checker| {
            checker.descend(closure.span, |checker| checker.closure_body(closure, values))
        });
        self.frames.pop();
        let mut result = result?;
        if let Some(wanted) = &closure.result {
            if !fits(result.ty.required(), wanted) {
                let error = mismatch(&result.ty, wanted, closure.span);
                return self.fail(if *wanted == Type::Bool {
                    error.hint("compare it with something, using `==` or `>` for example")
                } else {
                    error
                });
            }
            let ty = if result.ty.is_optional() { wanted.clone().optional() } else { wanted.clone() };
            result = self.convert(result, &ty);
        }
        Ok(layers.close(result))
    }

    fn closure_body(&mut self, closure: &Closure<'a>, values: Vec<Expr>) -> Checked<Expr> {
        let (names, body): (Vec<&'a str>, _) = match closure.body {
            ClosureBody::Dotted(body) => (vec![DOT], body),
            ClosureBody::Lambda(names, body) => (names.iter().map(|name| name.text.as_str()).collect(), body),
            ClosureBody::Named(name) => {
                let arguments = values.into_iter().map(|value| Argument::ready(value, name.span)).collect();
                return self.call(Callee { name, span: name.span }, arguments, &closure.scope);
            }
        };
        if names.len() != values.len() {
            let title =
                format!("this function takes {} but is called with {}", counted(names.len()), counted(values.len()));
            return self
                .fail(Diagnostic::error(title).at(closure.span).hint("name its arguments, as in `(a, b) => a + b`"));
        }
        let mut scope = closure.scope.clone();
        names.into_iter().zip(values).for_each(|(name, value)| scope.bind(name, Binding::Value(value)));
        self.expression(body, &scope)
    }

    /// Reports each requirement that does not hold at the call, which is the innermost frame.
    pub(super) fn require(&mut self, requirement: &'a ast::Requirement, scope: &Scope<'a>) -> Checked<()> {
        let condition = self.at_site(Site::Unrun, |checker| checker.holds(&requirement.condition, scope))?;
        // It may test the types of values that are not constant, and leave their code behind.
        let condition = Layers::default().hoist(condition);
        if build::truth_of(&self.require_constant(condition, requirement.condition.span)?) == Some(true) {
            return Ok(());
        }
        let Value::Text(message) = self.constant_value(&requirement.message, &Type::Text, scope)? else {
            return Err(Reported);
        };
        let call = self.frames.last().map_or(requirement.condition.span, |frame| frame.call);
        self.error(call, &*message)
    }
}

pub fn counted(arguments: usize) -> String {
    if arguments == 1 { "1 argument".to_owned() } else { format!("{arguments} arguments") }
}
