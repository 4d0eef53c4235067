//! How tightly expressions hold together. The parser reads by it, and `expand` adds parentheses by it.

use super::ast::{BinaryOp, Expr, ExprKind};

/// Loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    /// It has a line break that would end a statement.
    Lines,
    Pipe,
    /// A lambda or an `if`.
    Open,
    Or,
    And,
    Not,
    Comparison,
    Coalesce,
    Sum,
    Product,
    Sign,
    Postfix,
    /// No expression is this tight without parentheses.
    Enclosed,
}

impl Precedence {
    pub fn of(expr: &Expr) -> Precedence {
        match &expr.kind {
            ExprKind::Pipe(..) | ExprKind::By(..) => Precedence::Pipe,
            ExprKind::Lambda(..) | ExprKind::If(..) => Precedence::Open,
            ExprKind::Binary(operator, ..) => Precedence::around(*operator).1,
            ExprKind::Not(_) => Precedence::Not,
            ExprKind::Negate(_) | ExprKind::Int(..0) | ExprKind::Duration(..0) => Precedence::Sign,
            ExprKind::Float(number) if number.is_sign_negative() => Precedence::Sign,
            _ => Precedence::Postfix,
        }
    }

    /// The least that the left operand may have, the operation's own, and the least for the right operand.
    pub fn around(operator: BinaryOp) -> (Precedence, Precedence, Precedence) {
        use Precedence::*;
        match operator {
            BinaryOp::Or => (Or, Or, And),
            BinaryOp::And => (And, And, Not),
            BinaryOp::Coalesce => (Sum, Coalesce, Coalesce),
            BinaryOp::Add | BinaryOp::Subtract => (Sum, Sum, Product),
            BinaryOp::Multiply | BinaryOp::Divide | BinaryOp::FloorDivide | BinaryOp::Modulo => {
                (Product, Product, Sign)
            }
            _ => (Coalesce, Comparison, Coalesce),
        }
    }
}
