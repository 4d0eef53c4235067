//! Rewrites statements, expressions and types: each name becomes what its scope says.

use super::Expander;
use super::printed::{Edit, Printed, between};
use super::scope::{DOT, Meaning, Scope};
use crate::check::Kind;
use crate::source::Span;
use crate::syntax::Precedence;
use crate::syntax::ast::*;
use crate::syntax::node::Node;

impl<'a> Expander<'a> {
    /// Declares a local, under another name if it would hide one that substituted text reads.
    pub(super) fn local(&mut self, name: &'a Name, scope: &mut Scope<'a>) -> Edit {
        let hides = scope.foreign.contains(&name.text);
        let written = if hides { self.names.fresh(Kind::Value, &name.text) } else { name.text.clone() };
        scope.bind(&name.text, Meaning::Local(written.clone()));
        (name.span, written)
    }

    /// The edits for any part of the tree. What it declares is added to `scope`.
    pub(super) fn node(&mut self, node: Node<'a>, scope: &mut Scope<'a>) -> Vec<Edit> {
        let mut edits = Vec::new();
        let declared = match node {
            Node::Expr(expr) => return vec![self.operand(expr, Precedence::Pipe, scope)],
            Node::Type(ty) => return self.ty(ty, scope),
            Node::Block(_) => return self.children(node, &mut scope.clone()),
            Node::Transition(transition) => return self.transition(transition, scope),
            Node::Stmt(Stmt { kind: StmtKind::For { item, value, collection, body }, .. }) => {
                let mut inner = scope.clone();
                edits.push(self.operand(collection, Precedence::Or, scope));
                edits.extend([item].into_iter().chain(value).map(|name| self.local(name, &mut inner)));
                edits.extend(self.node(Node::Block(body), &mut inner));
                return edits;
            }
            Node::Stmt(Stmt { kind: StmtKind::Let(Definition { name, .. }), .. })
            | Node::Stmt(Stmt { kind: StmtKind::Var(Variable { name, .. }), .. }) => Some(name),
            Node::Member(member) => match &member.kind {
                MemberKind::Let(Definition { name, .. }) => Some(name),
                MemberKind::Var(variable) | MemberKind::SharedVar(variable) => Some(&variable.name),
                _ => None,
            },
            _ => None,
        };
        edits.extend(self.children(node, scope));
        edits.extend(declared.map(|name| self.local(name, scope)));
        edits
    }

    pub(super) fn children(&mut self, node: Node<'a>, scope: &mut Scope<'a>) -> Vec<Edit> {
        node.children().into_iter().flat_map(|child| self.node(child, scope)).collect()
    }

    fn transition(&mut self, transition: &'a Transition, scope: &mut Scope<'a>) -> Vec<Edit> {
        let mut edits = match &transition.trigger {
            Trigger::On(stream) => vec![(stream.span, self.name(stream, scope).text)],
            Trigger::After(when) | Trigger::At(when) => vec![self.operand(when, Precedence::Or, scope)],
            Trigger::End | Trigger::Immediate => Vec::new(),
        };
        edits.extend(transition.guard.iter().map(|guard| self.operand(guard, Precedence::Or, scope)));
        edits.extend(transition.action.iter().flat_map(|action| self.node(Node::Block(action), scope)));
        edits
    }

    pub(super) fn ty(&mut self, ty: &'a Type, scope: &Scope<'a>) -> Vec<Edit> {
        if let Some(known) = self.known_type(ty, scope) {
            return vec![(ty.span, known)];
        }
        let mut edits = self.children(Node::Type(ty), &mut scope.clone());
        if let TypeKind::Named(name, _) = &ty.kind {
            edits.push((name.span, self.names.global(Kind::Type, name)));
        }
        edits
    }

    /// The edit for an expression in a place that binds as tightly as `least`.
    pub(super) fn operand(&mut self, expr: &'a Expr, least: Precedence, scope: &Scope<'a>) -> Edit {
        (expr.span, self.expr(expr, scope).at_least(least.min(Precedence::of(expr))))
    }

    /// An expression that may be a function of the event, with a leading dot of its own.
    pub(super) fn argument(&mut self, expr: &'a Expr, scope: &Scope<'a>) -> Printed {
        let mut scope = scope.clone();
        if self.trace.dotted.contains(&expr.span) {
            scope.bind(DOT, Meaning::Local(DOT.to_owned()));
        }
        self.expr(expr, &scope)
    }

    pub(super) fn expr(&mut self, expr: &'a Expr, scope: &Scope<'a>) -> Printed {
        let edits = match &expr.kind {
            _ if self.is_too_large() => return Printed::atom(""),
            ExprKind::Name(name) => return self.name(name, scope),
            ExprKind::Dot => return self.meaning(scope.value(DOT)).unwrap_or(Printed::atom(DOT)),
            ExprKind::Call(call) => return self.call(expr, None, call, scope),
            ExprKind::Pipe(first, call) | ExprKind::Method(first, call) => {
                return self.call(expr, Some(first), call, scope);
            }
            ExprKind::Field(base, name) => vec![self.receiver(base, name, scope)],
            ExprKind::Index(base, position) => {
                vec![self.operand(base, Precedence::Postfix, scope), self.operand(position, Precedence::Lines, scope)]
            }
            ExprKind::By(stream, key) => {
                // A key that turned into a bare field would take that field's name.
                let is_applied = matches!(&key.kind, ExprKind::Call(call) if scope.function(&call.name.text).is_some());
                let written = self.argument(key, scope).at_least(if is_applied {
                    Precedence::Enclosed
                } else {
                    Precedence::Open
                });
                vec![self.operand(stream, Precedence::Pipe, scope), (key.span, written)]
            }
            ExprKind::Parenthesized(inner) => vec![self.operand(inner, Precedence::Lines, scope)],
            ExprKind::Negate(operand) => vec![self.operand(operand, Precedence::Sign, scope)],
            ExprKind::Not(operand) => vec![self.operand(operand, Precedence::Not, scope)],
            ExprKind::Binary(operator, left, right) => {
                let (left_least, _, right_least) = Precedence::around(*operator);
                vec![self.operand(left, left_least, scope), self.operand(right, right_least, scope)]
            }
            ExprKind::Record(entries) => entries.iter().map(|entry| self.entry(entry, entries, scope)).collect(),
            ExprKind::If(branches, otherwise) => self.conditional(branches, otherwise.as_ref(), scope),
            ExprKind::Lambda(parameters, body) => {
                let mut inner = scope.clone();
                let mut edits: Vec<_> = parameters.iter().map(|name| self.local(name, &mut inner)).collect();
                edits.push(self.operand(body, Precedence::Open, &inner));
                edits
            }
            _ => self.children(Node::Expr(expr), &mut scope.clone()),
        };
        Printed { text: self.spliced(expr.span, edits), precedence: Precedence::of(expr) }
    }

    fn name(&mut self, name: &'a Name, scope: &Scope<'a>) -> Printed {
        match scope.value(&name.text) {
            Some(Meaning::LocalFunction) => Printed::atom(&name.text),
            local => self.meaning(local).unwrap_or_else(|| {
                let kind = if self.trace.callees.contains(&name.span) { Kind::Callable } else { Kind::Value };
                Printed::atom(self.names.global(kind, name))
            }),
        }
    }

    fn meaning(&mut self, meaning: Option<&Meaning<'a>>) -> Option<Printed> {
        let printed = match meaning? {
            Meaning::Local(name) | Meaning::Port(name, _) => return Some(Printed::atom(name)),
            Meaning::LocalFunction => return None,
            Meaning::Text(printed) => printed.clone(),
            Meaning::Function(given) | Meaning::Summary(given) => self.argument(given.expr, &given.scope),
        };
        Some(self.substituted(printed))
    }

    /// The edit for all that comes before a field's or a method's name. A leading dot is both event and dot.
    fn receiver(&mut self, base: &'a Expr, name: &Name, scope: &Scope<'a>) -> Edit {
        let (span, text) = self.operand(base, Precedence::Postfix, scope);
        match (&base.kind, text == DOT) {
            (_, true) => (Span { end: name.span.start, ..span }, text),
            (ExprKind::Dot, false) => (Span { end: name.span.start, ..span }, text + DOT),
            _ => (span, text),
        }
    }

    fn call(&mut self, whole: &'a Expr, first: Option<&'a Expr>, call: &'a Call, scope: &Scope<'a>) -> Printed {
        if let Some(printed) = self.expanded_use(whole, first, call, scope) {
            return printed;
        }
        let is_method = matches!(whole.kind, ExprKind::Method(..));
        let callee = match scope.function(&call.name.text) {
            _ if is_method && !self.trace.callees.contains(&call.name.span) => call.name.text.clone(),
            Some(Meaning::Function(function)) => return self.apply(function, first, call, scope),
            Some(_) => call.name.text.clone(),
            None => self.names.global(Kind::Callable, &call.name),
        };
        let mut edits = vec![(call.name.span, callee)];
        edits.extend(first.map(|first| match is_method {
            true => self.receiver(first, &call.name, scope),
            false => (first.span, self.argument(first, scope).at_least(Precedence::Pipe)),
        }));
        edits.extend(call.arguments.iter().map(|it| (it.value.span, self.argument(&it.value, scope).text)));
        Printed { text: self.spliced(whole.span, edits), precedence: Precedence::of(whole) }
    }

    pub(super) fn entry(&mut self, entry: &'a Entry, all: &'a [Entry], scope: &Scope<'a>) -> Edit {
        let (span, text) = self.operand(entry.value(), Precedence::Lines, scope);
        match entry {
            Entry::Bare(Expr { kind: ExprKind::Name(name), .. }) if text != name.text => {
                (span, format!("{}: {text}", name.text))
            }
            Entry::Spread(value) => self.spread_literal(value, &text, all, scope).unwrap_or((span, text)),
            _ => (span, text),
        }
    }

    /// Writes `..{ a, b }` as `a, b`, if it comes from a function and gives no field twice.
    fn spread_literal(&self, value: &Expr, text: &str, all: &[Entry], scope: &Scope<'a>) -> Option<Edit> {
        let ExprKind::Call(call) = &value.kind else { return None };
        let Meaning::Function(function) = scope.function(&call.name.text)? else { return None };
        let ExprKind::Record(entries) = &function.body().kind else { return None };
        let fields = text.strip_prefix('{')?.strip_suffix('}')?.trim().trim_end_matches(',');
        let repeats = field_names(entries).any(|name| field_names(all).any(|other| name == other));
        let dots = Span { start: value.span.start.checked_sub(2)?, end: value.span.start, ..value.span };
        let fits = !repeats && !entries.is_empty() && !fields.contains('#') && self.sources.text(dots) == "..";
        fits.then(|| (dots.to(value.span), if text.contains('\n') { format!("\n{fields}\n") } else { fields.into() }))
    }

    fn conditional(
        &mut self,
        branches: &'a [(Condition, Block)],
        otherwise: Option<&'a Block>,
        scope: &Scope<'a>,
    ) -> Vec<Edit> {
        let mut edits = Vec::new();
        for (condition, block) in branches {
            let mut inner = scope.clone();
            edits.push(self.operand(&condition.value, Precedence::Or, scope));
            edits.extend(condition.binding.iter().map(|name| self.local(name, &mut inner)));
            edits.extend(self.node(Node::Block(block), &mut inner));
        }
        edits.extend(otherwise.into_iter().flat_map(|block| self.node(Node::Block(block), &mut scope.clone())));
        edits
    }

    /// Whether the source has a line break between these two.
    pub(super) fn is_split(&self, left: Span, right: Span) -> bool {
        self.sources.text(between(left, right)).contains('\n')
    }
}

fn field_names(entries: &[Entry]) -> impl Iterator<Item = &str> {
    entries.iter().filter_map(|entry| match entry {
        Entry::Named(name, _) => Some(name.text.as_str()),
        Entry::Bare(value) => value.field_name().map(|name| name.text.as_str()),
        Entry::Spread(_) => None,
    })
}
