//! Arithmetic on numbers, times and durations.

use tappet_events::{Type, Value};

use super::layers::Layers;
use super::types::{self, describe};
use super::{Checked, Checker, build, fold};
use crate::Diagnostic;
use crate::ir::{self, Comparison, Expr, Op};
use crate::source::Span;
use crate::syntax::ast::BinaryOp;

impl Checker<'_> {
    pub(super) fn arithmetic(&mut self, operator: BinaryOp, left: Expr, right: Expr, span: Span) -> Checked<Expr> {
        use ir::BinaryOp::*;
        use tappet_events::Type::{Duration, Float, Int, Text, Time, Wide};
        let mut layers = Layers::default();
        let (written_left, written_right) = (left.ty.clone(), right.ty.clone());
        let (left, right) = self.open_pair(left, right, &mut layers);
        let operation = match operator {
            BinaryOp::Add => Add,
            BinaryOp::Subtract => Subtract,
            BinaryOp::Multiply => Multiply,
            BinaryOp::Divide => Divide,
            BinaryOp::FloorDivide => FloorDivide,
            _ => Modulo,
        };
        let result = match (left.ty.clone(), operation, right.ty.clone()) {
            (a, _, b) if types::is_never(&a) || types::is_never(&b) => build::zero(&types::never()),
            (Int, Divide, Int) | (Duration, Divide, Duration) => self.on_floats(operation, left, right),
            (Int, _, Int) | (Duration, FloorDivide, Duration) => self.operate(operation, left, right, Int),
            (Int | Float, _, Int | Float) => self.on_floats(operation, left, right),
            (Int | Wide, Add | Subtract, Int | Wide) => {
                self.operate(operation, self.cast(left, &Wide), self.cast(right, &Wide), Wide)
            }
            (Time, Add | Subtract, Duration) | (Duration, Add, Time) => self.operate(operation, left, right, Time),
            (Time, Subtract, Time)
            | (Time, Modulo, Duration)
            | (Duration, Add | Subtract | Modulo, Duration)
            | (Duration, Multiply | FloorDivide, Int)
            | (Int, Multiply, Duration) => self.operate(operation, left, right, Duration),
            (Duration, Divide, Int) => self.operate(FloorDivide, left, right, Duration),
            (Duration, Multiply | Divide, Float) | (Float, Multiply, Duration) => {
                let nanoseconds = self.on_floats(operation, left, right);
                self.nearest_duration(nanoseconds, &mut layers)
            }
            (Text, Add, Text) => {
                let parts = |text: Expr| if let Op::Concat(parts) = text.op { parts } else { vec![text] };
                let mut joined = parts(left);
                joined.extend(parts(right));
                self.concatenate(joined)
            }
            _ => return self.fail(unsuitable(operator, &written_left, &written_right, span)),
        };
        Ok(layers.close(result))
    }

    pub(super) fn operate(&self, operation: ir::BinaryOp, left: Expr, right: Expr, ty: Type) -> Expr {
        let constants = build::value_of(&left).zip(build::value_of(&right));
        match constants.and_then(|(left, right)| fold::binary(operation, left, right, &ty)) {
            Some(folded) => build::constant(folded, ty),
            None => self.fallible(Op::Binary(operation, Box::new(left), Box::new(right)), ty),
        }
    }

    fn on_floats(&self, operation: ir::BinaryOp, left: Expr, right: Expr) -> Expr {
        let float = |value: Expr| match value.ty {
            Type::Duration => self.cast(self.cast(value, &Type::Int), &Type::Float),
            _ => self.cast(value, &Type::Float),
        };
        self.operate(operation, float(left), float(right), Type::Float)
    }

    fn nearest_duration(&mut self, nanoseconds: Expr, layers: &mut Layers) -> Expr {
        let float = |number| build::constant(Value::Float(number), Type::Float);
        let nanoseconds = self.keep(nanoseconds, layers);
        let is_negative = build::compare(Comparison::Less, nanoseconds.clone(), float(0.0));
        let half = build::conditional(is_negative, float(-0.5), float(0.5));
        let rounded = self.operate(ir::BinaryOp::Add, nanoseconds, half, Type::Float);
        self.cast(self.cast(rounded, &Type::Int), &Type::Duration)
    }

    pub(super) fn negate(&mut self, value: Expr, span: Span) -> Checked<Expr> {
        let mut layers = Layers::default();
        let value = self.open(value, &mut layers);
        let ty = value.ty.clone();
        if !matches!(ty, Type::Int | Type::Float | Type::Duration) {
            return self.error(span, format!("{} has no sign", describe(&ty)));
        }
        Ok(layers.close(match build::value_of(&value).and_then(|value| fold::negate(value, &ty)) {
            Some(folded) => build::constant(folded, ty),
            None => self.fallible(Op::Negate(Box::new(value)), ty),
        }))
    }
}

/// The error for an operator that does not take these types.
pub fn unsuitable(operator: BinaryOp, left: &Type, right: &Type, span: Span) -> Diagnostic {
    let title = format!("`{}` does not work on {} and {}", operator.symbol(), describe(left), describe(right));
    let error = Diagnostic::error(title).at(span);
    let either = |test: fn(&Type) -> bool| test(left.required()) || test(right.required());
    let (has_text, has_number) = (either(|ty| *ty == Type::Text), either(|ty| matches!(ty, Type::Int | Type::Float)));
    match () {
        () if either(types::is_summary) => {
            error.hint("name each summary in a record, then combine the fields in a `map` after the window")
        }
        () if has_number && either(|ty| matches!(ty, Type::Time | Type::Duration)) => {
            error.hint("a duration has a unit, as in `10s`")
        }
        () if has_text && operator == BinaryOp::Add => {
            error.hint("put values into text with holes: \"total: {total}\"")
        }
        () if has_text && has_number => error.hint("`int(…)` and `float(…)` read a number from text"),
        () if has_text && either(|ty| *ty == Type::Time) => error.hint("`time(\"…\")` reads a time from text"),
        () => error,
    }
}
