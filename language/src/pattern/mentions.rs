//! The names that a pattern's guards and action read and bind.

use std::collections::HashSet;

use crate::syntax::ast::{Block, Definition, Expr, ExprKind, Name, Pattern, StmtKind, Variable};
use crate::syntax::node::Node;

/// The names in some code, without regard to their scopes.
#[derive(Default)]
pub struct Mentions<'a> {
    pub read: Vec<&'a Name>,
    pub bound: HashSet<&'a str>,
}

impl<'a> Mentions<'a> {
    pub fn in_expr(expr: &'a Expr) -> Mentions<'a> {
        Mentions::in_all([Node::Expr(expr)])
    }

    pub fn in_block(block: &'a Block) -> Mentions<'a> {
        Mentions::in_all([Node::Block(block)])
    }

    pub fn in_pattern(pattern: &'a Pattern) -> Mentions<'a> {
        Mentions::in_all(users_code(pattern))
    }

    fn in_all(code: impl IntoIterator<Item = Node<'a>>) -> Mentions<'a> {
        let mut mentions = Mentions::default();
        code.into_iter().for_each(|code| code.visit(&mut |node| mentions.note(node)));
        mentions
    }

    fn note(&mut self, node: Node<'a>) {
        match node {
            Node::Stmt(statement) => match &statement.kind {
                StmtKind::Let(Definition { name, .. }) | StmtKind::Var(Variable { name, .. }) => self.bind([name]),
                StmtKind::For { item, value, .. } => self.bind([item].into_iter().chain(value)),
                StmtKind::While(condition, _) => self.bind(&condition.binding),
                _ => {}
            },
            Node::Expr(expr) => match &expr.kind {
                ExprKind::Name(name) => self.read.push(name),
                ExprKind::If(branches, _) => self.bind(branches.iter().flat_map(|(condition, _)| &condition.binding)),
                ExprKind::Lambda(parameters, _) => self.bind(parameters),
                _ => {}
            },
            _ => {}
        }
    }

    fn bind(&mut self, names: impl IntoIterator<Item = &'a Name>) {
        self.bound.extend(names.into_iter().map(|name| name.text.as_str()));
    }

    pub fn reads(&self, name: &str) -> bool {
        self.read.iter().any(|read| read.text == name)
    }

    /// Those that surely refer to something outside the code.
    pub fn free(&self) -> impl Iterator<Item = &'a Name> {
        self.read.iter().copied().filter(|name| !self.bound.contains(name.text.as_str()))
    }
}

fn users_code(pattern: &Pattern) -> impl Iterator<Item = Node<'_>> {
    let guards = pattern.steps.iter().filter_map(|step| step.guard.as_ref());
    guards.map(Node::Expr).chain([Node::Block(&pattern.action)])
}

/// Visits every part of the guards, and then of the action.
pub fn visit_users_code<'a>(pattern: &'a Pattern, mut visit: impl FnMut(Node<'a>)) {
    users_code(pattern).for_each(|code| code.visit(&mut visit));
}
