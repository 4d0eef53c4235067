//! Statements.

use tappet_events::Type;

use super::code::{Exit, Flow, LoopExits};
use super::conditional::Want;
use super::layers::Layers;
use super::scope::{Binding, Scope};
use super::types::{describe, is_never};
use super::{Checked, Checker, build};
use crate::Diagnostic;
use crate::ir::{Change, Code, Expr, Op, Path, Root, Stmt};
use crate::source::Span;
use crate::syntax::ast::{self, ExprKind, StmtKind};

impl<'a> Checker<'a> {
    /// Adds a statement's code to `out`. Gives whether it always leaves the block.
    pub(super) fn statement(
        &mut self,
        statement: &'a ast::Stmt,
        scope: &mut Scope<'a>,
        out: &mut Layers,
    ) -> Checked<bool> {
        let span = statement.span;
        self.descend(span, |checker| {
            match &statement.kind {
                StmtKind::Let(ast::Definition { name, ty, value }) => {
                    let value = checker.initial_value(ty.as_ref(), Some(value), scope);
                    let value = value.inspect_err(|_| scope.bind(&name.text, Binding::Broken))?;
                    scope.bind(&name.text, Binding::Value(checker.keep_as(&name.text, value, out)));
                }
                StmtKind::Var(variable) => {
                    let name = &variable.name.text;
                    let value =
                        checker.variable_value(variable, scope).inspect_err(|_| scope.bind(name, Binding::Broken))?;
                    scope.bind(name, Binding::Variable(checker.variable(name, value, out)));
                }
                StmtKind::Assign { target, operator, value } => {
                    checker.assignment(target, *operator, value, scope, out)?
                }
                StmtKind::For { item, value, collection, body } => {
                    out.perform(checker.for_loop(item, value.as_ref(), collection, body, scope)?);
                }
                StmtKind::While(condition, body) => out.push(checker.while_loop(condition, body, span, scope)?),
                StmtKind::Emit { output, event } => checker.emit(output.as_ref(), event, span, scope, out)?,
                StmtKind::Return(value) => return checker.leave(value.as_ref(), span, scope, out).map(|()| true),
                StmtKind::Break | StmtKind::Continue => {
                    let fresh = checker.code.label();
                    let Some(exits) = checker.code.flow.loops.last_mut() else {
                        return checker.error(span, "this is not inside a `for`");
                    };
                    let label =
                        if matches!(statement.kind, StmtKind::Break) { &mut exits.after } else { &mut exits.next };
                    out.push(Stmt::Break(*label.get_or_insert(fresh)));
                    return Ok(true);
                }
                StmtKind::Expr(expr) => {
                    let value = checker.wanted(expr, Want::Nothing, scope)?;
                    checker.refuse_unused(expr)?;
                    checker.warn_of_dropped_result(expr, &value)?;
                    let leaves = is_never(&value.ty);
                    out.perform(value);
                    return Ok(leaves);
                }
            }
            Ok(false)
        })
    }

    fn refuse_unused(&mut self, expr: &ast::Expr) -> Checked<()> {
        let error = Diagnostic::error("this value is not used").at(expr.span);
        match expr.kind {
            ExprKind::Call(_) | ExprKind::Method(..) | ExprKind::Pipe(..) | ExprKind::If(..) => Ok(()),
            ExprKind::Record(_) => self.fail(error.hint("to send it, write `emit { … }`")),
            ExprKind::Binary(ast::BinaryOp::Equal, ..) => self.fail(error.hint("to assign, write `=`")),
            _ => self.fail(error),
        }
    }

    pub(super) fn initial_value(
        &mut self,
        ty: Option<&'a ast::Type>,
        value: Option<&'a ast::Expr>,
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        match (ty.map(|ty| self.resolve(ty, scope)).transpose()?, value) {
            (Some(ty), Some(value)) => self.typed(value, &ty, scope),
            (None, Some(value)) => self.expression(value, scope),
            (ty, None) => Ok(build::zero(&ty.unwrap_or_else(Type::unit))),
        }
    }

    /// The first value of a `var`.
    pub(super) fn variable_value(&mut self, variable: &'a ast::Variable, scope: &Scope<'a>) -> Checked<Expr> {
        let value = self.initial_value(variable.ty.as_ref(), variable.value.as_ref(), scope)?;
        if variable.ty.is_none() && value.ty.holds(&is_never) {
            let name = &variable.name.text;
            let example = if value.ty.is_optional() { "int?" } else { "list<int>" };
            let error = Diagnostic::error(format!("the type of `{name}` cannot be told from its value"));
            return self.fail(error.at(variable.name.span).hint(format!("write it, as in `var {name}: {example}`")));
        }
        Ok(value)
    }

    fn assignment(
        &mut self,
        target: &'a ast::Expr,
        operator: Option<ast::BinaryOp>,
        value: &'a ast::Expr,
        scope: &Scope<'a>,
        out: &mut Layers,
    ) -> Checked<()> {
        let mut location = self.location(target, scope)?;
        self.check_change(&location, target.span)?;
        let value = match operator {
            None => self.typed(value, &location.ty, scope)?,
            Some(operator) => {
                location = self.pin(location, out);
                let (old, operand) = (self.read_location(&location), self.expression(value, scope)?);
                let new = self.arithmetic(operator, old, operand, target.span.to(value.span))?;
                self.coerce(new, &location.ty, value.span)?
            }
        };
        out.push(self.assign(&location, value));
        Ok(())
    }

    fn for_loop(
        &mut self,
        item: &'a ast::Name,
        value: Option<&'a ast::Name>,
        source: &'a ast::Expr,
        body: &'a ast::Block,
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        let (mut layers, mut inner) = (Layers::default(), scope.clone());
        if value.is_none()
            && let Some(bounds) = self.range_bounds(source, scope)?
        {
            let (counter, mut turn) = self.counter(bounds, &item.text, &mut layers);
            inner.bind(&item.text, Binding::Value(counter));
            let (body, after) = self.loop_body(body, &inner)?;
            turn.body.extend(body);
            layers.push(labelled(after, turn.finish()));
            return Ok(layers.close_or(build::unit(), build::unit()));
        }
        let collection = self.expression(source, scope)?;
        let collection = self.open(collection, &mut layers);
        let Some(element) = collection.ty.element() else {
            let error = Diagnostic::error(format!("expected a collection, found {}", describe(&collection.ty)));
            let error = error.at(source.span);
            return self.fail(if collection.ty == Type::Int {
                error.hint("to count, write `range(n)`")
            } else {
                error
            });
        };
        let mut bind = |checker: &mut Self, name: &'a ast::Name, ty: &Type| {
            let local = checker.code.local(&name.text, ty.clone(), false);
            inner.bind(&name.text, Binding::Value(build::read(local, ty)));
            local
        };
        let item = bind(self, item, element);
        let value = match (value, &collection.ty) {
            (None, _) => None,
            (Some(name), Type::Map(_, held)) => Some(bind(self, name, held)),
            (Some(name), _) => return self.error(name.span, "only a map gives a key and a value to `for`"),
        };
        let (body, after) = self.loop_body(body, &inner)?;
        layers.push(labelled(after, Stmt::For { collection, item, value, body }));
        Ok(layers.close_or(build::unit(), build::unit()))
    }

    /// A loop's statements, and the label that its `break`s go to.
    fn loop_body(&mut self, body: &'a ast::Block, scope: &Scope<'a>) -> Checked<(Vec<Stmt>, Option<usize>)> {
        self.code.flow.loops.push(LoopExits::default());
        let body = self.block(body, Want::Nothing, scope);
        let exits = self.code.flow.loops.pop().unwrap_or_default();
        let mut statements = Vec::new();
        build::perform(body?, &mut statements);
        Ok((if let Some(next) = exits.next { vec![Stmt::Labelled(next, statements)] } else { statements }, exits.after))
    }

    fn while_loop(
        &mut self,
        condition: &'a ast::Condition,
        body: &'a ast::Block,
        span: Span,
        scope: &Scope<'a>,
    ) -> Checked<Stmt> {
        if !self.sources.in_library(span) {
            let error = Diagnostic::error("there is no `while`").at(Span { end: span.start + 5, ..span });
            return self.fail(error.hint("repeat with a `when` transition, or with `for i in range(n)`"));
        }
        let mut scope = scope.clone();
        let test = self.test(condition, &mut scope)?;
        let (body, after) = self.loop_body(body, &scope)?;
        let after = after.unwrap_or_else(|| self.code.label());
        let turn = test.choose(build::action(body), build::action(vec![Stmt::Break(after)]));
        Ok(Stmt::Labelled(after, vec![Stmt::Loop(vec![Stmt::Do(turn)])]))
    }

    /// `return`.
    fn leave(&mut self, value: Option<&'a ast::Expr>, span: Span, scope: &Scope<'a>, out: &mut Layers) -> Checked<()> {
        let Some(result) = self.code.flow.exit.as_ref().map(|exit| exit.result.clone()) else {
            return self.error(span, "`return` works only in a `fn`, or in a transition's actions");
        };
        let value = match (value, &result) {
            (Some(value), Some(ty)) => Some(self.typed(value, ty, scope)?),
            (None, None) => None,
            (None, Some(ty)) => return self.error(span, format!("this must return {}", describe(ty))),
            (Some(value), None) => {
                let error = Diagnostic::error("no result is expected here").at(value.span);
                return self.fail(error.hint("a function declares its result with `-> type`"));
            }
        };
        let known = self.code.flow.exit.as_ref().and_then(|exit| exit.target);
        let (label, local) =
            known.unwrap_or_else(|| (self.code.label(), result.clone().map(|ty| self.code.local("", ty, true))));
        self.code.flow.exit = Some(Exit { result, target: Some((label, local)) });
        if let Some((value, local)) = value.zip(local) {
            out.push(self.store(local, value));
        }
        out.push(Stmt::Break(label));
        Ok(())
    }

    fn store(&self, local: usize, value: Expr) -> Stmt {
        let path = Path { root: Root::Local(local), steps: Vec::new() };
        Stmt::Do(self.fallible(Op::Change(path, Box::new(Change::Assign(value))), Type::unit()))
    }

    /// The body of a function or a transition, which `return` leaves.
    pub(super) fn body(&mut self, body: &'a ast::Block, want: Want, scope: &Scope<'a>) -> Checked<Expr> {
        let result = if let Want::Typed(ty) = want { Some(ty.clone()) } else { None };
        let exit = Some(Exit { result: result.clone(), target: None });
        let flow = Flow { exit, forbids_emit: self.code.flow.forbids_emit, ..Flow::default() };
        let (value, flow) = self.in_flow(flow, |checker| checker.block(body, want, scope));
        let value = match &result {
            Some(ty) => self.coerce(value?, ty, body.statements.last().map_or(body.span, |last| last.span))?,
            None => value?,
        };
        let Some((label, local)) = flow.exit.and_then(|exit| exit.target) else { return Ok(value) };
        let mut layers = Layers::default();
        let mut statements = Vec::new();
        let Some((local, ty)) = local.zip(result) else {
            build::perform(value, &mut statements);
            return Ok(build::action(vec![Stmt::Labelled(label, statements)]));
        };
        layers.push(Stmt::Let(local, build::zero(&ty)));
        let value = if let Op::Block(inner, value) = value.op {
            statements = inner;
            *value
        } else {
            value
        };
        // A body that ends in its only `return` needs no jump.
        if let Some(direct) = sole_return(&statements, label, local) {
            return Ok(direct);
        }
        statements.push(self.store(local, value));
        layers.push(Stmt::Labelled(label, statements));
        Ok(layers.close(build::read(local, &ty)))
    }
}

/// The statements as a block with a value, if the only jump to `label` is the `return` that ends them.
fn sole_return(statements: &[Stmt], label: usize, result: usize) -> Option<Expr> {
    let [before @ .., Stmt::Do(Expr { op: Op::Change(path, change), .. }), Stmt::Break(last)] = statements else {
        return None;
    };
    let mut jumps = 0;
    for statement in statements {
        Code::Stmt(statement).visit(&mut |code| {
            jumps += usize::from(matches!(code, Code::Stmt(Stmt::Break(to)) if *to == label));
        });
    }
    match &**change {
        Change::Assign(value) if *last == label && jumps == 1 && path.root == Root::Local(result) => {
            Some(build::block(before.to_vec(), value.clone()))
        }
        _ => None,
    }
}

fn labelled(label: Option<usize>, statement: Stmt) -> Stmt {
    match label {
        Some(label) => Stmt::Labelled(label, vec![statement]),
        None => statement,
    }
}
