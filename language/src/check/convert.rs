//! The conversions that a program need not write, and the error when there is none.

use tappet_events::{Type, Value, time};

use super::conditional::Want;
use super::layers::Layers;
use super::location::Location;
use super::scope::Scope;
use super::types::{self, describe, field_names, field_type, fits, is_never, is_record};
use super::{Checked, Checker, all, build, fold};
use crate::Diagnostic;
use crate::diagnostic::listed;
use crate::ir::{Change, Expr, Op, Stmt};
use crate::source::Span;
use crate::syntax::ast::{self, ExprKind};

impl<'a> Checker<'a> {
    /// Checks an expression where a value of `ty` is needed.
    pub(super) fn typed(&mut self, expr: &'a ast::Expr, ty: &Type, scope: &Scope<'a>) -> Checked<Expr> {
        let value = match (&expr.kind, ty.required()) {
            (ExprKind::Record(entries), wanted) if is_record(wanted) => self.descend(expr.span, |checker| {
                checker.record(entries, expr.span, Some(wanted), scope).map(|value| checker.completed(value, wanted))
            })?,
            (ExprKind::Record(entries), empty @ (Type::Map(..) | Type::Set(_))) if entries.is_empty() => {
                build::zero(empty)
            }
            (ExprKind::List(elements), Type::List(element) | Type::Queue(element) | Type::Set(element)) => {
                let elements =
                    self.descend(expr.span, |checker| all(elements.iter().map(|it| checker.typed(it, element, scope))));
                build::sequence(elements?, Type::List(element.clone()))
            }
            (ExprKind::If(..), _) => self.wanted(expr, Want::Typed(ty), scope)?,
            _ => self.expression(expr, scope)?,
        };
        self.coerce(value, ty, expr.span)
    }

    pub(super) fn coerce(&mut self, value: Expr, to: &Type, span: Span) -> Checked<Expr> {
        if fits(&value.ty, to) {
            return Ok(self.convert(value, to));
        }
        if let (Some(Value::Text(text)), Type::Time) = (build::value_of(&value), to.required()) {
            return match time::parse_time(text) {
                Some(time) => Ok(build::constant(Value::Time(time), to.clone())),
                None => self.fail(
                    Diagnostic::error(format!("`{text}` is not a time"))
                        .at(span)
                        .hint("write it as in \"2024-01-31T09:00:00Z\""),
                ),
            };
        }
        self.fail(mismatch(&value.ty, to, span))
    }

    /// Converts a value that [`fits`].
    pub(super) fn convert(&mut self, value: Expr, to: &Type) -> Expr {
        if value.ty == *to {
            return value;
        }
        self.work += 1;
        let mut layers = Layers::default();
        let value = layers.hoist(value);
        let converted = match to {
            _ if is_never(&value.ty) => {
                layers.perform(value);
                build::zero(to)
            }
            Type::Optional(inner) => {
                let present = self.open(value, &mut layers);
                build::some(self.convert(present, inner))
            }
            Type::Record(wanted) => {
                let fields = self.take_apart(value, &mut layers);
                build::record(self.select_fields(fields, wanted, &mut layers))
            }
            Type::List(element) | Type::Queue(element) if value.ty.element() == Some(element) => self.cast(value, to),
            _ if to.element().is_some() => self.convert_elements(value, to, &mut layers),
            _ => self.cast(value, to),
        };
        layers.close(converted)
    }

    fn convert_elements(&mut self, sequence: Expr, to: &Type, layers: &mut Layers) -> Expr {
        let (Some(from), Some(element)) = (sequence.ty.element().cloned(), to.element()) else {
            unreachable!("both are collections")
        };
        if is_never(&from) {
            layers.perform(sequence);
            return build::zero(to);
        }
        if let Some(Value::List(values)) = build::value_of(&sequence) {
            let each = |value: &Value| self.convert(build::constant(value.clone(), from.clone()), element);
            let converted: Vec<_> = values.iter().map(each).collect();
            if let Some(values) = build::values_of::<Vec<_>>(&converted) {
                let value = match to {
                    Type::Set(_) => Value::Set(values.into_iter().map(Value::canonical).collect()),
                    _ => Value::List(values.into()),
                };
                return build::constant(value, to.clone());
            }
        }
        let (result, item) = (self.temporary(build::zero(to), layers), self.code.local("", from.clone(), false));
        let converted = self.convert(build::read(item, &from), element);
        let body = vec![self.add_to(&result, converted)];
        layers.push(Stmt::For { collection: sequence, item, value: None, body });
        self.read_location(&result)
    }

    /// Adds an element to a list, queue or set.
    pub(super) fn add_to(&mut self, collection: &Location, element: Expr) -> Stmt {
        let change = match collection.ty {
            Type::Set(_) => Change::Insert(element, build::unit()),
            _ => Change::PushBack(element),
        };
        Stmt::Do(self.change(collection, change))
    }

    /// The IR's own conversion.
    pub(super) fn cast(&self, value: Expr, to: &Type) -> Expr {
        if value.ty == *to {
            return value;
        }
        match build::value_of(&value).and_then(|value| fold::convert(value, to)) {
            Some(folded) => build::constant(folded, to.clone()),
            None => self.fallible(Op::Convert(Box::new(value)), to.clone()),
        }
    }

    /// An operation that can fault, at the line being checked.
    pub(super) fn fallible(&self, op: Op, ty: Type) -> Expr {
        Expr { op, ty, place: self.place }
    }
}

pub fn mismatch(found: &Type, wanted: &Type, span: Span) -> Diagnostic {
    if let Some(error) = field_mismatch(found.required(), wanted.required()) {
        return error.at(span);
    }
    let error = Diagnostic::error(format!("expected {}, found {}", describe(wanted), describe(found))).at(span);
    match (found.required(), wanted.required()) {
        (present, _) if is_never(present) => error.hint("only a type that ends in `?` can hold `null`"),
        (present, _) if fits(present, wanted) => {
            error.hint("it may be null: give a default with `?? value`, or test it with `if let`")
        }
        (Type::Float, Type::Int) => error.hint("`int(…)` drops the fraction, and `//` divides ints to an int"),
        (Type::Int | Type::Float, Type::Duration) => error.hint("a duration has a unit, as in `10s`"),
        (found, _) if types::is_summary(found) => error
            .hint("work on a window's results in a `map` after it; in a machine, `.value()` gives a summary's value"),
        _ => error,
    }
}

/// Names the field that keeps one record from fitting another.
fn field_mismatch(found: &Type, wanted: &Type) -> Option<Diagnostic> {
    if !is_record(found) || !is_record(wanted) {
        return None;
    }
    let missing: Vec<_> = field_names(wanted).filter(|name| found.field_index(name).is_none()).collect();
    if !missing.is_empty() {
        let noun = if missing.len() == 1 { "field" } else { "fields" };
        let error = Diagnostic::error(format!("this lacks the {noun} {}", listed(missing)));
        return Some(error.note(format!("expected `{wanted}`")));
    }
    wanted.fields().iter().find_map(|field| {
        let found = field_type(found, &field.name).filter(|found| !fits(found, &field.ty))?;
        let (name, wanted) = (&field.name, describe(&field.ty));
        let error = Diagnostic::error(format!("the field `{name}` should be {wanted}, but is {}", describe(found)));
        Some(Diagnostic { hint: mismatch(found, &field.ty, Span::default()).hint, ..error })
    })
}
