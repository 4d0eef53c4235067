//! Blocks and `if`, as statements and as values.

use tappet_events::Type;

use super::layers::Layers;
use super::scope::{Binding, Scope};
use super::types::{self, is_never, unify};
use super::{Checked, Checker, all, build, builtin};
use crate::Diagnostic;
use crate::ir::{Expr, Stmt};
use crate::source::Span;
use crate::syntax::ast::{self, ExprKind, StmtKind};

/// The most branches that are nested in each other. A longer `else if` chain is laid out flat.
const NESTED_BRANCHES_MAX: usize = 8;

/// Whether the value of a block is needed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Want<'t> {
    Value,
    Typed(&'t Type),
    Nothing,
    /// The body of a function that declares no result: it gives a value if it has one.
    Either,
}

/// What decides whether a branch is taken.
pub enum Test {
    Holds(Expr),
    /// `if let`.
    Present(Layers),
}

impl Test {
    pub fn choose(self, then: Expr, otherwise: Expr) -> Expr {
        match self {
            Test::Holds(condition) => build::conditional(condition, then, otherwise),
            Test::Present(layers) => layers.close_or(then, otherwise),
        }
    }
}

impl<'a> Checker<'a> {
    pub(super) fn block(&mut self, block: &'a ast::Block, want: Want, scope: &Scope<'a>) -> Checked<Expr> {
        // A summary that was made here could outlive the locals that its arguments read.
        let summary_event = self.code.flow.summary_event.take();
        let result = self.descend(block.span, |checker| checker.block_statements(block, want, scope.clone()));
        self.code.flow.summary_event = summary_event;
        result
    }

    fn block_statements(&mut self, block: &'a ast::Block, want: Want, mut scope: Scope<'a>) -> Checked<Expr> {
        let (statements, last) = match block.statements.split_last() {
            Some((ast::Stmt { kind: StmtKind::Expr(last), .. }, rest)) if want != Want::Nothing => (rest, Some(last)),
            _ => (&block.statements[..], None),
        };
        let mut layers = Layers::default();
        let leaves = all(statements.iter().map(|statement| self.statement(statement, &mut scope, &mut layers)));
        let value = last.map(|last| self.wanted(last, want, &scope)).transpose();
        let value = match (leaves?.contains(&true), value?) {
            (true, _) => build::zero(&types::never()),
            (false, Some(value)) => value,
            (false, None) if matches!(want, Want::Value | Want::Typed(_)) => {
                let closing = Span { start: block.span.end.saturating_sub(1), ..block.span };
                return self.fail(Diagnostic::error("this block ends without a value").at(closing));
            }
            (false, None) => build::unit(),
        };
        Ok(layers.close(value))
    }

    pub(super) fn wanted(&mut self, expr: &'a ast::Expr, want: Want, scope: &Scope<'a>) -> Checked<Expr> {
        match &expr.kind {
            ExprKind::If(branches, otherwise) => {
                self.descend(expr.span, |it| it.conditional(branches, otherwise.as_ref(), expr.span, want, scope))
            }
            ExprKind::Method(receiver, call)
                if matches!(want, Want::Nothing | Want::Either) && builtin::is_change(&call.name.text) =>
            {
                self.descend(expr.span, |checker| checker.method(receiver, call, scope))
            }
            _ if let Want::Typed(ty) = want => self.typed(expr, ty, scope),
            _ => self.expression(expr, scope),
        }
    }

    /// Checks a condition, and binds the name of an `if let` in `scope`.
    pub(super) fn test(&mut self, condition: &'a ast::Condition, scope: &mut Scope<'a>) -> Checked<Test> {
        let Some(name) = &condition.binding else { return self.holds(&condition.value, scope).map(Test::Holds) };
        let value =
            self.expression(&condition.value, scope).inspect_err(|_| scope.bind(&name.text, Binding::Broken))?;
        let mut layers = Layers::default();
        let present = self.open_once(&name.text, value, &mut layers);
        scope.bind(&name.text, Binding::Value(self.keep_as(&name.text, present, &mut layers)));
        Ok(Test::Present(layers))
    }

    fn conditional(
        &mut self,
        branches: &'a [(ast::Condition, ast::Block)],
        mut otherwise: Option<&'a ast::Block>,
        span: Span,
        want: Want,
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        if otherwise.is_none() && matches!(want, Want::Value | Want::Typed(_)) {
            return self.error(span, "this `if` needs an `else`, because its value is used");
        }
        let want = if otherwise.is_none() { Want::Nothing } else { want };
        // The library picks code by its constants, and what it does not pick need not suit the types.
        let skips_dead_code = self.sources.in_library(span);
        let (mut tests, mut bodies) = (Vec::new(), Vec::new());
        for (condition, body) in branches {
            let mut scope = scope.clone();
            let test = self.test(condition, &mut scope);
            match if let Ok(Test::Holds(condition)) = &test { build::truth_of(condition) } else { None } {
                Some(false) if skips_dead_code => continue,
                Some(true) if skips_dead_code => {
                    otherwise = Some(body);
                    break;
                }
                _ => tests.push(test),
            }
            bodies.push(self.block(body, want, &scope).map(|value| (value, body.span)));
        }
        bodies.push(match otherwise {
            Some(body) => self.block(body, want, scope).map(|value| (value, body.span)),
            None => Ok((build::unit(), span)),
        });
        let (tests, bodies) = (all(tests)?, all(bodies)?);
        let mut values = self.agree(bodies, want)?;
        let last = values.pop().expect("the `else`");
        let branches = tests.into_iter().zip(values);
        Ok(match branches.len() <= NESTED_BRANCHES_MAX {
            true => branches.rev().fold(last, |otherwise, (test, then)| test.choose(then, otherwise)),
            false => self.flat_branches(branches, last),
        })
    }

    /// Gives the branches one type.
    fn agree(&mut self, bodies: Vec<(Expr, Span)>, want: Want) -> Checked<Vec<Expr>> {
        let agreeing = || bodies.iter().try_fold(types::never(), |common, (value, _)| unify(&common, &value.ty));
        if want == Want::Either && agreeing().is_none() {
            let discard = |(value, _)| {
                let mut statements = Vec::new();
                build::perform(value, &mut statements);
                build::action(statements)
            };
            return Ok(bodies.into_iter().map(discard).collect());
        }
        let ty = self.common_type(bodies.iter().map(|(value, span)| (value, *span)), "the branches of an `if`")?;
        Ok(bodies.into_iter().map(|(value, _)| self.convert(value, &ty)).collect())
    }

    fn flat_branches(&mut self, branches: impl Iterator<Item = (Test, Expr)>, last: Expr) -> Expr {
        let mut layers = Layers::default();
        let nothing = build::zero(&last.ty);
        let result =
            (!types::is_unit(&last.ty) && !is_never(&last.ty)).then(|| self.temporary(nothing.clone(), &mut layers));
        let label = self.code.label();
        let store = |value| {
            let mut statements = Vec::new();
            match &result {
                Some(result) => statements.push(self.assign(result, value)),
                None => build::perform(value, &mut statements),
            }
            statements
        };
        let mut body = Vec::new();
        for (test, value) in branches {
            let mut taken = store(value);
            taken.push(Stmt::Break(label));
            build::perform(test.choose(build::action(taken), build::unit()), &mut body);
        }
        body.extend(store(last));
        layers.push(Stmt::Labelled(label, body));
        layers.close(result.map_or(nothing, |result| self.read_location(&result)))
    }
}
