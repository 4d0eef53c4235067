//! Walking over code, for analyses.

use super::{Change, Expr, Op, PathStep, Stmt};

/// An expression or a statement.
#[derive(Clone, Copy, Debug)]
pub enum Code<'a> {
    Expr(&'a Expr),
    Stmt(&'a Stmt),
}

impl<'a> Code<'a> {
    /// Calls `visitor` on this and on everything within it, parents first.
    pub fn visit(self, visitor: &mut impl FnMut(Code<'a>)) {
        visitor(self);
        self.children(&mut |child| child.visit(visitor));
    }

    /// Calls `each` on what is directly within this, in the order that it runs.
    pub fn children(self, each: &mut dyn FnMut(Code<'a>)) {
        let (before, statements, after): (Vec<&Expr>, &[Stmt], Option<&Expr>) = match self {
            Code::Expr(Expr { op: Op::Block(statements, value), .. }) => (vec![], statements, Some(value)),
            Code::Expr(expr) => (expr.op.operands(), &[], None),
            Code::Stmt(Stmt::Let(_, expr) | Stmt::Do(expr) | Stmt::Emit(_, expr) | Stmt::Fail(expr)) => {
                (vec![], &[], Some(expr))
            }
            Code::Stmt(Stmt::For { collection, body, .. }) => (vec![collection], body, None),
            Code::Stmt(Stmt::Loop(body) | Stmt::Labelled(_, body)) => (vec![], body, None),
            Code::Stmt(Stmt::Break(_)) => return,
        };
        let statements = statements.iter().map(Code::Stmt);
        before.into_iter().map(Code::Expr).chain(statements).chain(after.map(Code::Expr)).for_each(each);
    }
}

impl Op {
    /// The expressions directly within this one, in the order that they run.
    pub fn operands(&self) -> Vec<&Expr> {
        match self {
            Op::Constant(_) | Op::Now | Op::TimerStep | Op::Key | Op::Event(_) | Op::Read(_) => vec![],
            Op::Field(a, _)
            | Op::Some(a)
            | Op::Not(a)
            | Op::Negate(a)
            | Op::Convert(a)
            | Op::Length(a)
            | Op::Block(_, a) => vec![a],
            Op::Binary(_, a, b) | Op::Compare(_, a, b) | Op::Get(a, b) => vec![a, b],
            Op::IfSome { value: a, then, otherwise, .. } | Op::If { condition: a, then, otherwise } => {
                vec![a, then, otherwise]
            }
            Op::Record(all) | Op::Sequence(all) | Op::Concat(all) | Op::Call(_, all) => all.iter().collect(),
            Op::NextKey { table, beyond, .. } => [&**table].into_iter().chain(beyond.as_deref()).collect(),
            Op::Change(path, change) => {
                let positions = path.steps.iter().filter_map(|step| match step {
                    PathStep::Element(position) => Some(position),
                    PathStep::Field(_) => None,
                });
                let arguments = match &**change {
                    Change::Assign(a) | Change::PushBack(a) | Change::PushFront(a) | Change::Remove(a) => vec![a],
                    Change::Insert(a, b) => vec![a, b],
                    Change::PopBack | Change::PopFront | Change::Sort(_) => vec![],
                };
                positions.chain(arguments).collect()
            }
        }
    }
}
