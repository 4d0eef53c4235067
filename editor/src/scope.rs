//! The names that a declaration has in scope at some place in it.

use tappet_language::survey::signature;
use tappet_language::syntax::ast::{self, Expr, ExprKind, Item, ItemKind, MemberKind, Name, Stmt, StmtKind};
use tappet_language::syntax::node::Node;

use crate::program::touches;

#[derive(Clone, Copy)]
pub struct Local<'a> {
    pub name: &'a Name,
    pub origin: Origin<'a>,
}

#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Parameter(&'a ast::Parameter),
    /// A `let` or `var`, with that word, and its type and value where they are written.
    Declared(&'static str, Option<&'a ast::Type>, Option<&'a Expr>),
    /// Bound by a `for`, an `if let`, a function's arrow or a pattern's step.
    Bound,
}

/// The parts of `item` that hold `at`, outermost first.
pub fn path(item: &Item, at: usize) -> Vec<Node<'_>> {
    let inner = |node: &Node<'_>| node.children().into_iter().rposition(|child| touches(child.span(), at));
    std::iter::successors(Some(Node::Item(item)), |node| Some(node.children()[inner(node)?])).collect()
}

/// Innermost last. A name is in scope where it is declared too.
pub fn locals(item: &Item, at: usize) -> Vec<Local<'_>> {
    let mut locals = Vec::new();
    for node in path(item, at) {
        match node {
            Node::Item(item) => of_item(item, at, &mut locals),
            Node::Block(block) => of_statements(&block.statements, at, &mut locals),
            Node::Stmt(Stmt { kind: StmtKind::For { item, value, body, .. }, .. }) => {
                let names = [item].into_iter().chain(value);
                locals.extend(names.filter(|name| touches(name.span, at) || touches(body.span, at)).map(bound));
            }
            Node::Expr(Expr { kind: ExprKind::If(branches, _), .. }) => {
                for (condition, block) in branches {
                    let name = condition.binding.iter().find(|name| touches(name.span, at) || touches(block.span, at));
                    locals.extend(name.map(bound));
                }
            }
            Node::Expr(Expr { kind: ExprKind::Lambda(names, _), .. }) => locals.extend(names.iter().map(bound)),
            _ => {}
        }
    }
    locals
}

pub fn find<'a>(item: &'a Item, name: &Name) -> Option<Local<'a>> {
    locals(item, name.span.start as usize).into_iter().rfind(|local| local.name.text == name.text)
}

fn of_item<'a>(item: &'a Item, at: usize, locals: &mut Vec<Local<'a>>) {
    let parameters = signature(item).into_iter().flat_map(|signature| &signature.parameters);
    locals.extend(parameters.map(|parameter| Local { name: &parameter.name, origin: Origin::Parameter(parameter) }));
    match &item.kind {
        ItemKind::Machine(machine) => locals.extend(machine.members.iter().filter_map(|member| match &member.kind {
            MemberKind::Let(it) => Some(constant(it)),
            MemberKind::Var(it) => Some(variable("var", it)),
            MemberKind::SharedVar(it) => Some(variable("shared var", it)),
            _ => None,
        })),
        ItemKind::Pattern(pattern) => {
            let begun = pattern.steps.iter().filter(|step| step.span.start as usize <= at);
            locals.extend(begun.filter_map(|step| step.name.as_ref()).map(bound));
            of_statements(&pattern.action.statements, at, locals);
        }
        _ => {}
    }
}

fn of_statements<'a>(statements: &'a [Stmt], at: usize, locals: &mut Vec<Local<'a>>) {
    for statement in statements {
        let local = match &statement.kind {
            StmtKind::Let(it) => constant(it),
            StmtKind::Var(it) => variable("var", it),
            _ => continue,
        };
        locals.extend(((statement.span.end as usize) < at || touches(local.name.span, at)).then_some(local));
    }
}

fn bound(name: &Name) -> Local<'_> {
    Local { name, origin: Origin::Bound }
}

fn constant(it: &ast::Definition) -> Local<'_> {
    Local { name: &it.name, origin: Origin::Declared("let", it.ty.as_ref(), Some(&it.value)) }
}

fn variable<'a>(word: &'static str, it: &'a ast::Variable) -> Local<'a> {
    Local { name: &it.name, origin: Origin::Declared(word, it.ty.as_ref(), it.value.as_ref()) }
}
