//! Streams: pipes, `by`, `merge`, and the arguments of machines and operators.

use tappet_events::{Field, Type};

use super::call::{Argument, Callee, Matched, Source, arrange};
use super::code::{NodeCode, Site};
use super::convert::mismatch;
use super::function::placeholder;
use super::layers::Layers;
use super::names::{Kind, makes_stream};
use super::scope::{Binding, ClosureBody, Scope};
use super::types::{self, describe, fits, is_record, unify, with_time};
use super::{Checked, Checker, Reported, all, build, inspect};
use crate::Diagnostic;
use crate::diagnostic::listed;
use crate::ir::{self, CODE_DEPTH_MAX, Code, Op, StreamId};
use crate::limits::{MACHINE_SIZE_MAX, NODES_MAX, PROGRAM_SIZE_MAX};
use crate::source::Span;
use crate::syntax::ast::{self, ExprKind, ItemKind, Mode, ParameterKind};

impl<'a> Checker<'a> {
    /// What an expression outside any machine stands for: a stream, several, or a constant.
    pub(super) fn term(&mut self, expr: &'a ast::Expr, scope: &Scope<'a>) -> Checked<Binding<'a>> {
        match self.descend(expr.span, |checker| checker.streams(expr, scope))? {
            Some(streams) => Ok(streams),
            None => self.constant(expr, None, scope).map(Binding::Value),
        }
    }

    /// The stream or streams that `expr` makes, if it is that kind of expression.
    fn streams(&mut self, expr: &'a ast::Expr, scope: &Scope<'a>) -> Checked<Option<Binding<'a>>> {
        let (expr, nodes_before) = (expr.without_parentheses(), self.program.nodes.len());
        let made = self.work_out_streams(expr, scope)?;
        made.iter().for_each(|streams| self.note_streams(expr.span, streams, nodes_before));
        Ok(made)
    }

    fn work_out_streams(&mut self, expr: &'a ast::Expr, scope: &Scope<'a>) -> Checked<Option<Binding<'a>>> {
        match &expr.kind {
            ExprKind::Name(name) => {
                Ok(self.lookup(name, scope)?.filter(|found| matches!(found, Binding::Stream(_) | Binding::Streams(_))))
            }
            ExprKind::Field(whole, name) => {
                match self.descend(whole.span, |checker| checker.streams(whole, scope))? {
                    Some(Binding::Streams(outputs)) => match outputs.iter().find(|(output, _)| *output == name.text) {
                        Some((_, stream)) => Ok(Some(Binding::Stream(*stream))),
                        None => {
                            let names = || outputs.iter().map(|(name, _)| *name);
                            let error =
                                Diagnostic::error(format!("the machine has no output `{}`", name.text)).at(name.span);
                            self.fail(
                                error.note(format!("its outputs are {}", listed(names()))).suggest(&name.text, names()),
                            )
                        }
                    },
                    Some(_) => {
                        let error = Diagnostic::error("a stream has no fields").at(name.span);
                        self.fail(error.hint(format!(
                            "to keep only this field of its events, write `| map({{ .{} }})`",
                            name.text
                        )))
                    }
                    None => Ok(None),
                }
            }
            ExprKind::By(from, key) => self.by(from, key, scope).map(|stream| Some(Binding::Stream(stream))),
            ExprKind::Call(call) => self.stream_call(None, call, scope),
            ExprKind::Pipe(first, call) => self.stream_call(Some(first), call, scope),
            _ => Ok(None),
        }
    }

    pub(super) fn stream(&mut self, argument: Argument<'a>, scope: &Scope<'a>) -> Checked<StreamId> {
        self.trace(|trace| trace.streams.insert(argument.span));
        let binding = match argument.source {
            Source::Written(expr) => self.term(expr, scope)?,
            Source::Ready(binding) => binding,
        };
        self.one_stream(binding, argument.span)
    }

    pub(super) fn one_stream(&mut self, binding: Binding<'a>, span: Span) -> Checked<StreamId> {
        match binding {
            Binding::Stream(stream) => Ok(stream),
            Binding::Streams(outputs) if outputs.len() == 1 => Ok(outputs[0].1),
            Binding::Streams(outputs) => self.fail(
                Diagnostic::error("this is several streams, but one is needed")
                    .at(span)
                    .note(format!("the machine's outputs are {}", listed(outputs.iter().map(|(name, _)| name))))
                    .hint("name it with `let`, and pick an output with a dot"),
            ),
            Binding::Value(value) => self.error(span, format!("expected a stream, found {}", describe(&value.ty))),
            Binding::Summary(..) => self.error(span, "expected a stream, found a summary"),
            _ => Err(Reported),
        }
    }

    fn stream_call(
        &mut self,
        first: Option<&'a ast::Expr>,
        call: &'a ast::Call,
        scope: &Scope<'a>,
    ) -> Checked<Option<Binding<'a>>> {
        let (callee, mut arguments) = (Callee::of(call), Self::arguments(first, call));
        let declared = self.declarations_of(Kind::Callable, callee.text(), call.name.span)?;
        let (candidates, functions): (Vec<_>, Vec<_>) = declared.iter().partition(|item| makes_stream(item));
        if declared.is_empty() && callee.text() == "merge" {
            return self.descend(call.span, |checker| checker.merge(callee, arguments, scope)).map(Some);
        }
        if candidates.is_empty() {
            if let Some(first) = first.filter(|_| !declared.is_empty() || super::builtin::is_function(callee.text()))
                && self.descend(first.span, |checker| checker.streams(first, scope))?.is_some()
            {
                let error = Diagnostic::error(format!("`{}` does not take a stream", callee.text())).at(call.name.span);
                return self.fail(error.hint("use a function inside `map` or `filter`, and a summary inside a window"));
            }
            return Ok(None);
        }
        // A name such as `join` is both an operator and a function.
        let suits = |item: &&ast::Item| arrange(item, &arguments, call.span).is_ok();
        let has_pipe = first.is_some() || call.arguments.iter().any(|it| matches!(it.value.kind, ExprKind::By(..)));
        if !has_pipe && !candidates.iter().any(suits) && functions.iter().any(suits) {
            return Ok(None);
        }
        let item = self.choose(&candidates, &mut arguments, call.span, false, scope)?.ok_or(Reported)?;
        let call = self.matched(item, arguments, call.span)?;
        match &item.kind {
            ItemKind::Machine(machine) => self.use_machine(machine, call, scope),
            ItemKind::Operator(operator) => self.use_operator(operator, call, scope),
            ItemKind::Pattern(pattern) => self.use_pattern(pattern, call, scope),
            _ => Err(Reported),
        }
        .inspect(|_| self.trace_use(item.span, callee.span))
        .map(Some)
    }

    fn use_operator(
        &mut self,
        operator: &'a ast::Operator,
        call: Matched<'a>,
        scope: &Scope<'a>,
    ) -> Checked<Binding<'a>> {
        let mut inner = Scope::default();
        self.template_arguments(&operator.signature, call.arguments, &mut inner, scope)?;
        self.enter(&operator.signature, call.item.span, call.span, |checker| {
            match checker.term(&operator.body, &inner)? {
                several @ Binding::Streams(_) => Ok(several),
                other => checker.one_stream(other, operator.body.span).map(Binding::Stream),
            }
        })
    }

    /// Binds the parameters of a machine or operator in `inner`. Gives each one's binding too.
    pub(super) fn template_arguments(
        &mut self,
        signature: &'a ast::Signature,
        arguments: Vec<Option<Argument<'a>>>,
        inner: &mut Scope<'a>,
        scope: &Scope<'a>,
    ) -> Checked<Vec<Binding<'a>>> {
        all(signature.parameters.iter().zip(arguments).map(|(parameter, argument)| {
            let binding = self.template_argument(parameter, argument, inner, scope);
            inner.bind(&parameter.name.text, binding.clone().unwrap_or(Binding::Broken));
            binding
        }))
    }

    pub(super) fn template_argument(
        &mut self,
        parameter: &'a ast::Parameter,
        argument: Option<Argument<'a>>,
        inner: &Scope<'a>,
        scope: &Scope<'a>,
    ) -> Checked<Binding<'a>> {
        let (mut argument, scope) = match argument {
            Some(argument) => (argument, scope),
            None => (Argument::written(parameter.default.as_ref().ok_or(Reported)?), inner),
        };
        let span = argument.span;
        let ty = match (&parameter.kind, &argument.source) {
            (ParameterKind::Stream, _) => return self.stream(argument, scope).map(Binding::Stream),
            (ParameterKind::Summary, Source::Written(summary)) => return Ok(Binding::Summary(summary, scope.clone())),
            (ParameterKind::Function(result), _) => {
                let result = result.as_ref().map(|ty| self.resolve(ty, inner)).transpose()?;
                return self.argument_function(argument, result, scope).map(Binding::Function);
            }
            (ParameterKind::Typed(ty), _) => Some(self.resolve(ty, inner)?),
            _ => None,
        };
        // A parameter of a record type takes a stream of such records, or one as a constant.
        if let Some(record) = ty.as_ref().filter(|ty| is_record(ty)) {
            if let Source::Written(expr) = argument.source
                && let Some(streams) = self.descend(span, |checker| checker.streams(expr, scope))?
            {
                argument.source = Source::Ready(streams);
            }
            if parameter.mode == Mode::Shared
                || matches!(argument.source, Source::Ready(Binding::Stream(_) | Binding::Streams(_)))
            {
                let stream = self.stream(argument, scope)?;
                let (event, wanted) = (&self.program.streams[stream].event, with_time(record));
                return if fits(event, &wanted) {
                    Ok(Binding::Stream(stream))
                } else {
                    self.fail(mismatch(event, &wanted, span))
                };
            }
        }
        let value = self.at_site(Site::Constant, |checker| match &ty {
            Some(ty) => checker.argument_typed(argument, ty, scope),
            None => checker.argument_value(argument, scope),
        })?;
        self.require_constant(value, span).map(Binding::Value)
    }

    fn by(&mut self, from: &'a ast::Expr, key: &'a ast::Expr, scope: &Scope<'a>) -> Checked<StreamId> {
        let from = self.stream(Argument::written(from), scope)?;
        self.key_by(from, key, scope)
    }

    pub(super) fn key_by(&mut self, from: StreamId, key: &'a ast::Expr, scope: &Scope<'a>) -> Checked<StreamId> {
        let ir::Stream { event, key: old_key } = self.program.streams[from].clone();
        let closure = self.argument_function(Argument::written(key), None, scope)?;
        let code = NodeCode { site: Site::Query, key: Some(old_key), ..NodeCode::default() };
        let (value, code) = self.in_node(code, |checker| {
            let value = checker.apply(&closure, vec![placeholder(&event)])?;
            let name = match closure.body {
                // `by .place` names its field even if that is a record.
                ClosureBody::Dotted(body) if let ExprKind::Field(_, name) = &body.without_parentheses().kind => {
                    Some(name)
                }
                ClosureBody::Dotted(body) | ClosureBody::Lambda(_, body) if !is_record(&value.ty) => {
                    body.without_parentheses().field_name()
                }
                _ => None,
            };
            let value = match name {
                Some(name) => build::record(vec![(name.text.as_str().into(), value)]),
                None if is_record(&value.ty) => value,
                None => {
                    let error = Diagnostic::error("this key needs a name").at(key.span);
                    return checker.fail(error.hint("write `by { name: … }`"));
                }
            };
            checker.require_key(&value.ty, key.span, "a key")?;
            checker.within_limits(&value.ty, key.span)?;
            let ty = types::settled(&value.ty);
            Ok(checker.convert(value, &ty))
        });
        let value = value?;
        self.account(&[Code::Expr(&value)], 0, key.span)?;
        let (name, to) = (self.node_name("by"), self.add_stream(event, value.ty.clone()));
        self.program.nodes.push(ir::Node::By(ir::By { name, from, to, key: value, locals: code.locals }));
        Ok(to)
    }

    fn merge(&mut self, callee: Callee<'a>, arguments: Vec<Argument<'a>>, scope: &Scope<'a>) -> Checked<Binding<'a>> {
        self.refuse_names(callee, &arguments)?;
        let streams = all(arguments.into_iter().map(|it| Ok((it.span, self.stream(it, scope)?))))?;
        let key = self.common_key(&streams, streams.len(), callee.span)?;
        let mut event = types::never();
        for &(span, stream) in &streams {
            let next = &self.program.streams[stream].event;
            let Some(wider) = unify(&event, next) else {
                let error = Diagnostic::error("the streams of a `merge` must have the same fields")
                    .label(span, format!("this has `{next}`"))
                    .note(format!("those before it have `{event}`"));
                return self.fail(error.hint("give them one shape with `map`"));
            };
            event = wider;
        }
        self.within_limits(&event, callee.span)?;
        let (transitions, code) = self.in_node(NodeCode::default(), |checker| {
            let pass_on = |(port, &(_, stream)): (usize, &(Span, StreamId))| {
                let given = build::node(Op::Event(port), checker.program.streams[stream].event.clone());
                let mut action = Layers::default();
                let event = action.hoist(checker.convert(given, &event));
                action.push(ir::Stmt::Emit(0, event));
                let (trigger, target) = (ir::Trigger::Event(port), ir::Target::Stay);
                ir::Transition {
                    state: None,
                    trigger,
                    guard: None,
                    action: action.into_statements(),
                    target,
                    place: checker.place,
                }
            };
            streams.iter().enumerate().map(pass_on).collect()
        });
        let port = |(index, &(_, stream)): (usize, _)| ir::Port {
            name: format!("stream{}", index + 1),
            stream,
            shared: false,
        };
        let machine = ir::Machine {
            name: self.node_name("merge"),
            ports: streams.iter().enumerate().map(port).collect(),
            outputs: vec![self.add_stream(event, key.clone())],
            key,
            states: vec!["Start".to_owned()],
            transitions,
            variables: Vec::new(),
            shared_variables: Vec::new(),
            shared_handlers: Vec::new(),
            locals: code.locals,
            reach: ir::Reach::Unknown,
        };
        let output = machine.outputs[0];
        self.add_machine(machine, callee.span).map(|()| Binding::Stream(output))
    }

    /// The key of a machine with `ports` in all, of which these are not shared.
    pub(super) fn common_key(&mut self, streams: &[(Span, StreamId)], ports: usize, call: Span) -> Checked<Type> {
        let Some(&(first_span, first)) = streams.first() else {
            return self.error(call, "this needs at least one stream that is not shared");
        };
        if ports > ir::PORTS_MAX {
            return self.error(call, format!("a machine reads at most {} streams", ir::PORTS_MAX));
        }
        let key = self.program.streams[first].key.clone();
        let types = |key: &Type| key.fields().iter().map(|Field { ty, .. }| ty.clone()).collect::<Vec<_>>();
        let shown = |key: &Type| {
            if types::is_unit(key) { "this has no key".to_owned() } else { format!("this has the key `{key}`") }
        };
        let Some(&(span, other)) = streams.iter().find(|(_, it)| types(&self.program.streams[*it].key) != types(&key))
        else {
            return Ok(key);
        };
        let error = Diagnostic::error("these streams have keys of different types")
            .label(span, shown(&self.program.streams[other].key))
            .label(first_span, shown(&key));
        self.fail(error.hint("give each a key with `| by`, or declare the parameter `shared` to reach every key"))
    }

    pub(super) fn add_stream(&mut self, event: Type, key: Type) -> StreamId {
        self.program.streams.push(ir::Stream { event, key });
        self.program.streams.len() - 1
    }

    pub(super) fn node_name(&self, machine: &str) -> String {
        let base = format!("{}.{machine}", self.stream_name);
        let repeats = self.program.nodes.iter().filter(|node| node.name().split('#').next() == Some(&base)).count();
        if repeats == 0 { base } else { format!("{base}#{}", repeats + 1) }
    }

    /// Counts one node's code against the limits.
    pub(super) fn account(&mut self, code: &[Code<'_>], transitions: usize, span: Span) -> Checked<()> {
        let measure = |(size, depth): (usize, usize), code: &Code| {
            let (weight, own_depth) = inspect::weight_and_depth(*code);
            (size + weight, depth.max(own_depth))
        };
        let (size, depth) = code.iter().fold((transitions, 0), measure);
        self.program_size += size;
        let inlined = "each call counts as the function's whole body";
        let error = |title: &str, limit: String| Diagnostic::error(title).at(span).note(limit);
        if depth > CODE_DEPTH_MAX {
            let error =
                error("the code here is nested too deeply", format!("the limit is {CODE_DEPTH_MAX} levels; {inlined}"));
            self.fail(error.hint("give parts of it names with `let`"))
        } else if size > MACHINE_SIZE_MAX {
            self.give_up(error(
                "this machine is too large",
                format!("the limit is {MACHINE_SIZE_MAX} operations; {inlined}"),
            ))
        } else if self.program_size > PROGRAM_SIZE_MAX {
            self.give_up(error(
                "the program is too large",
                format!("the limit is {PROGRAM_SIZE_MAX} operations; {inlined}"),
            ))
        } else if self.program.nodes.len() >= NODES_MAX {
            self.give_up(error(
                "the program has too many steps",
                format!("the limit is {NODES_MAX} machines and `by`s"),
            ))
        } else {
            Ok(())
        }
    }
}
