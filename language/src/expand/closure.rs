//! Calls of a function that was given as an argument.

use super::Expander;
use super::printed::Printed;
use super::scope::{DOT, Deferred, Meaning, Scope, Words, words};
use crate::check::Kind;
use crate::syntax::Precedence;
use crate::syntax::ast::{Call, Expr, ExprKind};
use crate::syntax::node::Node;

impl<'a> Deferred<'a> {
    /// The argument as it was first written, before any operator passed it on.
    pub fn new(expr: &'a Expr, scope: &Scope<'a>) -> Deferred<'a> {
        match &expr.without_parentheses().kind {
            ExprKind::Name(name)
                if let Some(Meaning::Function(it) | Meaning::Summary(it)) = scope.value(&name.text) =>
            {
                it.clone()
            }
            _ => Deferred { expr, scope: scope.clone() },
        }
    }

    pub fn body(&self) -> &'a Expr {
        match &self.expr.without_parentheses().kind {
            ExprKind::Lambda(_, body) => body,
            _ => self.expr.without_parentheses(),
        }
    }

    fn parameters(&self) -> Vec<&'a str> {
        match &self.expr.without_parentheses().kind {
            ExprKind::Lambda(names, _) => names.iter().map(|name| name.text.as_str()).collect(),
            _ => vec![DOT],
        }
    }
}

impl<'a> Expander<'a> {
    /// The function's body with the arguments in it, or else the call of a new `fn`.
    pub(super) fn apply(
        &mut self,
        function: &Deferred<'a>,
        first: Option<&'a Expr>,
        call: &'a Call,
        scope: &Scope<'a>,
    ) -> Printed {
        let written: Vec<_> = first.into_iter().chain(call.arguments.iter().map(|it| &it.value)).collect();
        let arguments: Vec<_> = written.iter().map(|value| self.expr(value, scope)).collect();
        let listed = arguments.iter().map(|argument| argument.text.as_str()).collect::<Vec<_>>().join(", ");
        if let ExprKind::Name(name) = &function.expr.without_parentheses().kind
            && self.trace.callees.contains(&name.span)
        {
            return Printed::atom(format!("{}({listed})", self.names.global(Kind::Callable, name)));
        }
        // Anything else could fault or have an effect, so it must be worked out exactly once.
        let are_plain = written.iter().all(|value| is_plain(value));
        let loses_dot = arguments.iter().any(|it| it.text.starts_with(DOT)) && self.has_inner_dot(function);
        if self.inlines_functions && are_plain && !loses_dot {
            let body = self.body_with(function, arguments);
            return self.substituted(body);
        }
        let name = self.names.fresh(Kind::Callable, &format!("{}_of", call.name.text));
        let types = self.trace.types(call.span, &self.path).unwrap_or_default();
        let (mut declared, mut locals) = (Vec::new(), Vec::new());
        for (parameter, ty) in function.parameters().into_iter().zip(types) {
            let wanted = if parameter == DOT { "item" } else { parameter };
            let hides = self.reads(function.expr, &function.scope).contains(wanted);
            let local = if hides { self.names.fresh(Kind::Value, wanted) } else { wanted.to_owned() };
            declared.push(format!("{local}: {}", self.event_types.written(ty)));
            locals.push(Printed::atom(local));
        }
        let body = self.body_with(function, locals);
        let body = self.substituted(body).at_least(Precedence::Pipe);
        self.pending.push(format!("fn {name}({}) {{ {body} }}", declared.join(", ")));
        Printed::atom(format!("{name}({listed})"))
    }

    fn body_with(&mut self, function: &Deferred<'a>, arguments: Vec<Printed>) -> Printed {
        let mut scope = function.scope.clone();
        for (parameter, argument) in function.parameters().into_iter().zip(arguments) {
            scope.protect(words(&argument.text).take(1));
            scope.bind(parameter, Meaning::Text(argument));
        }
        self.expr(function.body(), &scope)
    }

    /// Whether part of the function gives a leading dot another meaning.
    fn has_inner_dot(&self, function: &Deferred<'a>) -> bool {
        let mut found = false;
        Node::Expr(function.expr).visit(&mut |node| {
            found |= node.span() != function.expr.span && self.trace.dotted.contains(&node.span());
        });
        found
    }

    /// The names from outside that `expr` may read once it is rewritten.
    pub(super) fn reads(&self, expr: &Expr, scope: &Scope<'a>) -> Words {
        // The scope's own covers all that is substituted into it.
        let mut read = Words::clone(&scope.foreign);
        Node::Expr(expr).visit(&mut |node| {
            let Node::Expr(Expr { kind: ExprKind::Name(name), .. }) = node else { return };
            let is_global =
                || self.names.declaration(Kind::Value, name).is_some() || self.names.is_built_in_value(&name.text);
            read.extend(match scope.value(&name.text) {
                Some(Meaning::Local(written) | Meaning::Port(written, _)) => Some(written.clone()),
                None if is_global() => Some(self.names.global(Kind::Value, name)),
                _ => None,
            });
        });
        read
    }
}

/// Whether it is a literal, a name, or a field of one.
fn is_plain(expr: &Expr) -> bool {
    use ExprKind::*;
    match &expr.kind {
        Field(base, _) => is_plain(base),
        other => matches!(other, Name(_) | Dot | Bool(_) | Int(_) | Float(_) | Duration(_)),
    }
}
