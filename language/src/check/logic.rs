//! Comparisons, `??`, and logic with three values.

use tappet_events::{Type, Value};

use super::arithmetic::unsuitable;
use super::layers::Layers;
use super::scope::Scope;
use super::types::{describe, fits, is_summary, unify};
use super::{Checked, Checker, all, build};
use crate::Diagnostic;
use crate::ir::{Comparison, Expr};
use crate::source::Span;
use crate::syntax::ast::{self, BinaryOp, ExprKind};

impl<'a> Checker<'a> {
    pub(super) fn binary(
        &mut self,
        operator: BinaryOp,
        left: &'a ast::Expr,
        right: &'a ast::Expr,
        span: Span,
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        if matches!(operator, BinaryOp::And | BinaryOp::Or) {
            let values = all(chain(operator, left, right).into_iter().map(|each| self.truth_value(each, scope)))?;
            return Ok(balanced(values, &mut |left, right| self.connect(operator == BinaryOp::Or, left, right)));
        }
        let (left, right) = (self.expression(left, scope), self.expression(right, scope));
        let (left, right) = (left?, right?);
        let comparison = match operator {
            BinaryOp::Equal => Comparison::Equal,
            BinaryOp::NotEqual => Comparison::NotEqual,
            BinaryOp::Less => Comparison::Less,
            BinaryOp::LessOrEqual => Comparison::LessOrEqual,
            BinaryOp::Greater => Comparison::Greater,
            BinaryOp::GreaterOrEqual => Comparison::GreaterOrEqual,
            BinaryOp::In => return self.membership(left, right, span),
            BinaryOp::NotIn => return self.membership(left, right, span).map(|found| self.negation(found)),
            BinaryOp::Coalesce => {
                let narrowed = || fits(&right.ty, left.ty.required()).then(|| left.ty.required().clone());
                let Some(ty) = unify(left.ty.required(), &right.ty).or_else(narrowed) else {
                    return self.fail(unsuitable(operator, &left.ty, &right.ty, span));
                };
                let otherwise = self.convert(right, &ty);
                return Ok(self.or_else(left, otherwise));
            }
            _ => return self.arithmetic(operator, left, right, span),
        };
        let Some(ty) = unify(&left.ty, &right.ty).filter(|ty| !is_summary(ty)) else {
            return self.fail(unsuitable(operator, &left.ty, &right.ty, span));
        };
        match comparison {
            Comparison::Equal => Ok(self.equal(left, right, &ty)),
            Comparison::NotEqual => Ok(build::not(self.equal(left, right, &ty))),
            _ => {
                self.require_key(&ty, span, &format!("an operand of `{}`", operator.symbol()))?;
                let mut layers = Layers::default();
                let (left, right) = self.open_pair(left, right, &mut layers);
                let (left, right) = (self.convert(left, ty.required()), self.convert(right, ty.required()));
                Ok(layers.close(Expr { place: self.place, ..build::compare(comparison, left, right) }))
            }
        }
    }

    /// `left == right`, where both fit `ty`.
    pub(super) fn equal(&mut self, left: Expr, right: Expr, ty: &Type) -> Expr {
        let is_null = |value: &Expr| matches!(build::value_of(value), Some(Value::Null));
        if is_null(&left) || is_null(&right) {
            return build::not(self.is_present(if is_null(&left) { right } else { left }));
        }
        let mut layers = Layers::default();
        let ((left, right), ty) = match left.ty.is_optional() && right.ty.is_optional() {
            true => ((left, right), ty),
            false => (self.open_pair(left, right, &mut layers), ty.required()),
        };
        let (left, right) = (self.convert(left, ty), self.convert(right, ty));
        layers.close_or(
            Expr { place: self.place, ..build::compare(Comparison::Equal, left, right) },
            build::boolean(false),
        )
    }

    /// A `bool` or `bool?`.
    fn truth_value(&mut self, expr: &'a ast::Expr, scope: &Scope<'a>) -> Checked<Expr> {
        let value = self.expression(expr, scope)?;
        self.require_truth(value, expr.span)
    }

    pub(super) fn require_truth(&mut self, value: Expr, span: Span) -> Checked<Expr> {
        if let Some(ty) = unify(&Type::Bool, &value.ty) {
            return Ok(self.convert(value, &ty));
        }
        let error = Diagnostic::error(format!("expected `bool`, found {}", describe(&value.ty))).at(span);
        self.fail(match value.ty.is_optional() {
            true => error.hint("test for a value with `!= null`, or with `if let`"),
            false => error.hint("compare it with something, using `==` or `>` for example"),
        })
    }

    pub(super) fn logical_not(&mut self, operand: &'a ast::Expr, scope: &Scope<'a>) -> Checked<Expr> {
        self.truth_value(operand, scope).map(|value| self.negation(value))
    }

    fn negation(&mut self, value: Expr) -> Expr {
        let mut layers = Layers::default();
        let value = self.open(value, &mut layers);
        layers.close(build::not(value))
    }

    /// `and`, or `or` if `decisive`, which is the value of either side that settles the result.
    fn connect(&mut self, decisive: bool, left: Expr, right: Expr) -> Expr {
        let settled = |ty: &Type| build::constant(Value::Bool(decisive), ty.clone());
        if !left.ty.is_optional() {
            let settled = settled(&right.ty);
            return if decisive {
                build::conditional(left, settled, right)
            } else {
                build::conditional(left, right, settled)
            };
        }
        let (ty, mut outer, mut inner) = (left.ty.clone(), Layers::default(), Layers::default());
        let (left, right) = (self.keep(left, &mut outer), self.keep(right, &mut inner));
        let (left_settles, right_settles) = (self.is(left.clone(), decisive), self.is(right.clone(), decisive));
        let keeps_right = build::or(right_settles, self.is_present(left));
        let rest = inner.close(build::conditional(keeps_right, build::some(right), build::null(&ty)));
        outer.close(build::conditional(left_settles, settled(&ty), rest))
    }

    /// Whether a `bool?` is `truth`.
    pub(super) fn is(&mut self, value: Expr, truth: bool) -> Expr {
        let value = if truth { value } else { self.negation(value) };
        self.or_else(value, build::boolean(false))
    }

    /// A guard, as a `bool`: null does not hold.
    pub(super) fn holds(&mut self, guard: &'a ast::Expr, scope: &Scope<'a>) -> Checked<Expr> {
        self.comes_out(guard, true, scope)
    }

    /// Whether a condition is `truth`. Asking that of each part in turn needs no third value.
    fn comes_out(&mut self, condition: &'a ast::Expr, truth: bool, scope: &Scope<'a>) -> Checked<Expr> {
        self.descend(condition.span, |checker| match &condition.without_parentheses().kind {
            ExprKind::Not(operand) => checker.comes_out(operand, !truth, scope),
            ExprKind::Binary(operator @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let parts =
                    all(chain(*operator, left, right).into_iter().map(|it| checker.comes_out(it, truth, scope)))?;
                let needs_all = (*operator == BinaryOp::And) == truth;
                Ok(balanced(parts, &mut if needs_all { build::and } else { build::or }))
            }
            _ => checker.truth_value(condition, scope).map(|value| checker.is(value, truth)),
        })
    }
}

/// The operands of a run of one operator.
fn chain<'e>(operator: BinaryOp, mut left: &'e ast::Expr, right: &'e ast::Expr) -> Vec<&'e ast::Expr> {
    let mut operands = vec![right];
    while let ExprKind::Binary(inner, first, second) = &left.kind
        && *inner == operator
    {
        operands.push(second);
        left = first;
    }
    operands.push(left);
    operands.reverse();
    operands
}

/// Joins at least one value with an associative operation, in a tree that stays shallow.
pub fn balanced(mut values: Vec<Expr>, join: &mut impl FnMut(Expr, Expr) -> Expr) -> Expr {
    if values.len() == 1 {
        return values.remove(0);
    }
    let later = values.split_off(values.len() / 2);
    let (left, right) = (balanced(values, join), balanced(later, join));
    join(left, right)
}
