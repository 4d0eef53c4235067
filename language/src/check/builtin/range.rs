//! `range`, which `for` counts through without making a list.

use tappet_events::Type;
use tappet_events::wire::COLLECTION_LENGTH_MAX;

use crate::check::call::{Argument, Callee};
use crate::check::layers::Layers;
use crate::check::names::Kind;
use crate::check::scope::{Binding, Scope};
use crate::check::{Checked, Checker, build, types};
use crate::ir::{BinaryOp, Comparison, Expr, LabelId, Stmt};
use crate::syntax::ast::{self, ExprKind};

pub struct Bounds {
    from: Expr,
    to: Expr,
    /// Whether to fault if there are more numbers than a list can hold, rather than run for years.
    limited: bool,
}

/// A counting loop whose body is still being written.
pub struct CountingLoop {
    label: LabelId,
    pub body: Vec<Stmt>,
}

impl CountingLoop {
    pub fn finish(self) -> Stmt {
        Stmt::Labelled(self.label, vec![Stmt::Loop(self.body)])
    }
}

impl<'a> Checker<'a> {
    /// The bounds, if `expr` is a call of the built-in `range`.
    pub(in crate::check) fn range_bounds(&mut self, expr: &'a ast::Expr, scope: &Scope<'a>) -> Checked<Option<Bounds>> {
        match &expr.kind {
            ExprKind::Call(call)
                if call.name.text == "range"
                    && !matches!(scope.find("range"), Some((Binding::Function(_) | Binding::Helper(..), _)))
                    && self.declarations_of(Kind::Callable, "range", call.span)?.is_empty() =>
            {
                self.bounds(Callee::of(call), Self::arguments(None, call), scope).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn bounds(&mut self, callee: Callee<'a>, mut arguments: Vec<Argument<'a>>, scope: &Scope<'a>) -> Checked<Bounds> {
        if arguments.len() == 1 {
            arguments.insert(0, Argument::ready(build::int(0), callee.span));
        }
        let [from, to] = self.positional(callee, arguments)?.map(|bound| self.argument_typed(bound, &Type::Int, scope));
        Ok(Bounds { from: from?, to: to?, limited: !self.sources.in_library(callee.span) })
    }

    /// Begins a loop through the bounds. Gives the number that its body reads.
    pub(in crate::check) fn counter(
        &mut self,
        bounds: Bounds,
        name: &str,
        layers: &mut Layers,
    ) -> (Expr, CountingLoop) {
        let (from, to) = (self.keep(bounds.from, layers), self.keep(bounds.to, layers));
        if bounds.limited {
            let count = self.operate(BinaryOp::Subtract, to.clone(), from.clone(), Type::Int);
            let too_many = build::compare(Comparison::Greater, count, build::int(COLLECTION_LENGTH_MAX as i64));
            let cause = build::text(&format!("a range has at most {COLLECTION_LENGTH_MAX} numbers"));
            layers.push(build::when(too_many, vec![Stmt::Fail(Expr { place: self.place, ..cause })]));
        }
        let (next, label) = (self.temporary(from, layers), self.code.label());
        let local = self.code.local(name, Type::Int, false);
        let number = build::read(local, &Type::Int);
        let body = vec![
            Stmt::Let(local, self.read_location(&next)),
            build::when(build::compare(Comparison::GreaterOrEqual, number.clone(), to), vec![Stmt::Break(label)]),
            self.assign(&next, self.operate(BinaryOp::Add, number.clone(), build::int(1), Type::Int)),
        ];
        (number, CountingLoop { label, body })
    }

    pub(super) fn range_list(
        &mut self,
        callee: Callee<'a>,
        arguments: Vec<Argument<'a>>,
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        let (bounds, mut layers) = (self.bounds(callee, arguments, scope)?, Layers::default());
        let numbers = self.temporary(build::zero(&types::list(Type::Int)), &mut layers);
        let (number, mut turn) = self.counter(bounds, "", &mut layers);
        turn.body.push(self.add_to(&numbers, number));
        layers.push(turn.finish());
        Ok(layers.close(self.read_location(&numbers)))
    }
}
