//! Expressions: the dispatch, and names and literals.

use tappet_events::{Type, Value, json};

use super::call::Callee;
use super::code::Site;
use super::conditional::Want;
use super::names::Kind;
use super::scope::{Binding, DOT, Scope};
use super::types::{self, describe, unify};
use super::{Checked, Checker, Reported, all, build, inspect};
use crate::Diagnostic;
use crate::ir::{Code, Expr, Op};
use crate::source::Span;
use crate::syntax::ast::{self, ExprKind, TextPart};

/// The longest text that is joined when the program is compiled.
const FOLDED_TEXT_BYTES_MAX: usize = 1 << 16;

impl<'a> Checker<'a> {
    pub(super) fn expression(&mut self, expr: &'a ast::Expr, scope: &Scope<'a>) -> Checked<Expr> {
        let span = expr.span;
        let value = self.descend(span, |checker| match &expr.kind {
            ExprKind::Null => Ok(build::null(&types::never())),
            ExprKind::Bool(truth) => Ok(build::boolean(*truth)),
            ExprKind::Int(number) => Ok(build::int(*number)),
            ExprKind::Float(number) => Ok(build::constant(Value::Float(*number), Type::Float)),
            ExprKind::Duration(length) => Ok(build::constant(Value::Duration(*length), Type::Duration)),
            ExprKind::Text(parts) => checker.text(parts, scope),
            ExprKind::Name(name) => checker.name(name, scope),
            ExprKind::Dot => checker.dot(span, scope),
            ExprKind::Parenthesized(inner) => checker.expression(inner, scope),
            ExprKind::Record(entries) => checker.record(entries, span, None, scope),
            ExprKind::List(elements) => checker.list(elements, span, scope),
            ExprKind::Field(record, name) => {
                let value = checker.expression(record, scope)?;
                checker.field(value, record.span, name)
            }
            ExprKind::Index(collection, position) => checker.index(collection, position, span, scope),
            ExprKind::Call(call) => checker.call(Callee::of(call), Self::arguments(None, call), scope),
            ExprKind::Pipe(first, call) => checker.call(Callee::of(call), Self::arguments(Some(first), call), scope),
            ExprKind::Method(receiver, call) => {
                let value = checker.method(receiver, call, scope)?;
                checker.refuse_change_as_value(call, value)
            }
            ExprKind::By(..) => checker.error(span, "`by` makes a stream, but a value is needed here"),
            ExprKind::Negate(operand) => {
                let value = checker.expression(operand, scope)?;
                checker.negate(value, span)
            }
            ExprKind::Not(operand) => checker.logical_not(operand, scope),
            ExprKind::Binary(operator, left, right) => checker.binary(*operator, left, right, span, scope),
            ExprKind::If(..) => checker.wanted(expr, Want::Value, scope),
            ExprKind::Lambda(..) => checker.error(span, "a function can only be given as an argument that takes one"),
        })?;
        self.note_value(span, &value.ty);
        // What is done with a value can cost as much as its type is large.
        if !value.ty.required().fields().is_empty() {
            self.work += types::parts(&value.ty).unwrap_or(0) / 8;
        }
        Ok(value)
    }

    pub(super) fn name(&mut self, name: &'a ast::Name, scope: &Scope<'a>) -> Checked<Expr> {
        let Some(binding) = self.lookup(name, scope)? else { return self.built_in_name(name, scope) };
        let (text, unrun) = (&name.text, self.code.site == Site::Unrun);
        let error = |what: &str| Diagnostic::error(format!("`{text}` is {what}, not a value")).at(name.span);
        match binding {
            Binding::Value(mut value) => {
                self.refresh(&mut value, None);
                Ok(value)
            }
            Binding::Variable(location) => self.check_access(&location, name).map(|()| self.read_location(&location)),
            Binding::Port(port) if unrun || self.code.current_port == Some(port) => {
                self.work += inspect::size(&self.code.events[port]);
                Ok(self.code.events[port].clone())
            }
            Binding::Port(_) => self.fail(
                Diagnostic::error(format!("there is no `{text}` event here"))
                    .at(name.span)
                    .note(format!("`on {text}` can read it, as can a state that only `on {text}` leads to and that ends in `always`"))
                    .hint("keep what you need of it in a `var`"),
            ),
            Binding::Stream(stream) if unrun => Ok(build::node(Op::Event(0), self.program.streams[stream].event.clone())),
            Binding::Stream(_) | Binding::Streams(_) => self.fail(match scope.find(DOT) {
                Some(_) => error("a stream").hint("a leading dot reads a field of the event, as in `.price`"),
                None => error("a stream"),
            }),
            Binding::Summary(..) if self.code.flow.summary_event.is_none() => self.fail(error("a summary")),
            Binding::Summary(summary, scope) => self.expression(summary, &scope),
            Binding::Function(_) | Binding::Helper(..) => self.fail(error("a function").hint(format!("call it: `{text}(…)`"))),
            Binding::Type(_) | Binding::Broken => Err(Reported),
        }
    }

    fn built_in_name(&mut self, name: &'a ast::Name, scope: &Scope<'a>) -> Checked<Expr> {
        match (name.text.as_str(), self.code.site) {
            (word @ ("now" | "key"), Site::Constant) => {
                self.error(name.span, format!("a constant cannot read `{word}`"))
            }
            ("now", _) => Ok(build::node(Op::Now, Type::Time)),
            ("key", Site::SharedGuard | Site::SharedAction) => {
                self.error(name.span, "`shared on` runs once for all keys, so it cannot read `key`")
            }
            ("key", _) => match self.code.key.clone().ok_or(Reported)? {
                single if types::is_unit(&single) => Ok(build::unit()),
                ty => Ok(build::node(Op::Key, ty)),
            },
            (text, _) => match scope.find(DOT) {
                Some((Binding::Value(event), _)) if event.ty.field_index(text).is_some() => {
                    let error = Diagnostic::error(format!("`{text}` is not defined")).at(name.span);
                    self.fail(error.fix(format!("for the event's field, write `.{text}`"), format!(".{text}")))
                }
                _ => {
                    let names = scope.entries().map(|(name, _)| *name).chain(["now", "key", "true", "false", "null"]);
                    self.unknown(Kind::Value, name, names.filter(|name| *name != DOT).collect())
                }
            },
        }
    }

    fn dot(&mut self, span: Span, scope: &Scope<'a>) -> Checked<Expr> {
        self.work += scope.len() / 64;
        if let Some((Binding::Value(event), _)) = scope.find(DOT) {
            self.work += inspect::size(event) / 8;
            let mut event = event.clone();
            self.refresh(&mut event, None);
            return Ok(event);
        }
        let error = Diagnostic::error("a leading dot has no event to stand for here").at(span);
        let error = error.note("it works after `by`, and in an argument that takes a function");
        let is_current =
            |binding: &Binding| matches!(binding, Binding::Port(port) if self.code.current_port == Some(*port));
        self.fail(match scope.entries().find(|(_, binding)| is_current(binding)) {
            Some((stream, _)) => error.hint(format!("in a machine, name the stream, as in `{stream}.time`")),
            None => error,
        })
    }

    fn text(&mut self, parts: &'a [TextPart], scope: &Scope<'a>) -> Checked<Expr> {
        let parts = all(parts.iter().map(|part| match part {
            TextPart::Literal(text) => {
                self.work += text.len() / 64;
                Ok(build::text(text))
            }
            TextPart::Hole(hole) => {
                let value = self.expression(hole, scope)?;
                self.require_plain(&value.ty, hole.span, "text").map(|()| value)
            }
        }))?;
        Ok(self.concatenate(parts))
    }

    pub(super) fn concatenate(&mut self, mut parts: Vec<Expr>) -> Expr {
        if matches!(&parts[..], [only] if only.ty == Type::Text) {
            return parts.remove(0);
        }
        let mut joined = String::new();
        for part in &parts {
            match build::value_of(part).filter(|_| joined.len() <= FOLDED_TEXT_BYTES_MAX) {
                Some(value) => joined += &json::plain_text(&part.ty, value),
                None => return self.fallible(Op::Concat(parts), Type::Text),
            }
        }
        self.work += joined.len() / 64;
        if joined.len() > FOLDED_TEXT_BYTES_MAX {
            self.fallible(Op::Concat(parts), Type::Text)
        } else {
            build::text(&joined)
        }
    }

    /// Refuses a summary's state where a value leaves its machine.
    pub(super) fn require_plain(&mut self, ty: &Type, span: Span, holder: &str) -> Checked<()> {
        if !ty.holds(&|part| types::summary_number(part).is_some() || *part == Type::Wide) {
            return Ok(());
        }
        let error = Diagnostic::error(format!("{holder} cannot hold a summary")).at(span);
        self.fail(error.hint("`.value()` gives a summary's value"))
    }

    fn list(&mut self, elements: &'a [ast::Expr], span: Span, scope: &Scope<'a>) -> Checked<Expr> {
        let values = all(elements.iter().map(|element| self.expression(element, scope)))?;
        let spans = elements.iter().map(|element| element.span);
        let ty = self.common_type(values.iter().zip(spans), "a list's elements")?;
        let values = values.into_iter().map(|value| self.convert(value, &ty)).collect();
        let ty = types::list(ty);
        self.within_limits(&ty, span)?;
        Ok(build::sequence(values, ty))
    }

    pub(super) fn common_type<'v>(
        &mut self,
        values: impl IntoIterator<Item = (&'v Expr, Span)>,
        what: &str,
    ) -> Checked<Type> {
        let mut common = types::never();
        for (value, span) in values {
            let Some(wider) = unify(&common, &value.ty) else {
                let found = format!("this is {}, but what comes before is {}", describe(&value.ty), describe(&common));
                return self.fail(Diagnostic::error(format!("{what} must have one type")).label(span, found));
            };
            if wider != common {
                self.within_limits(&wider, span)?;
            }
            common = wider;
        }
        Ok(common)
    }

    /// Checks an expression that must be known when the program is compiled.
    pub(super) fn constant(&mut self, expr: &'a ast::Expr, ty: Option<&Type>, scope: &Scope<'a>) -> Checked<Expr> {
        let value = self.at_site(Site::Constant, |checker| match ty {
            Some(ty) => checker.typed(expr, ty, scope),
            None => checker.expression(expr, scope),
        })?;
        self.require_constant(value, expr.span)
    }

    pub(super) fn constant_value(&mut self, expr: &'a ast::Expr, ty: &Type, scope: &Scope<'a>) -> Checked<Value> {
        self.constant(expr, Some(ty), scope).and_then(|value| build::value_of(&value).cloned().ok_or(Reported))
    }

    pub(super) fn require_constant(&mut self, value: Expr, span: Span) -> Checked<Expr> {
        if build::value_of(&value).is_some() {
            return Ok(value);
        }
        let mut faults = false;
        Code::Expr(&value).visit(&mut |code| {
            if let Code::Expr(Expr { op: op @ (Op::Binary(..) | Op::Negate(_) | Op::Convert(_)), .. }) = code {
                faults |= op.operands().into_iter().all(|operand| build::value_of(operand).is_some());
            }
        });
        self.fail(match faults {
            true => Diagnostic::error("this constant overflows or divides by zero").at(span),
            false => Diagnostic::error("this must be a constant")
                .at(span)
                .note("a constant is made of literals, `param`s, operators and built-in functions, with no loop"),
        })
    }
}
