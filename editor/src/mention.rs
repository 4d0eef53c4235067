//! The name at a place, and what it is there for.

use tappet_language::survey::{declared, signature};
use tappet_language::syntax::ast::*;
use tappet_language::syntax::node::Node;

use crate::program::touches;
use crate::scope;

#[derive(Clone, Copy)]
pub enum Role<'a> {
    /// It names the declaration itself.
    Declaration,
    /// A local, a stream or a constant, where it is declared or used.
    Value,
    Type,
    State,
    /// With what it is a field of, and the whole expression.
    Field(&'a Expr, &'a Expr),
    FieldDeclaration(&'a FieldDeclaration),
    /// A field of a record that is being made, with its value.
    Entry(&'a Expr),
    /// With the whole expression.
    Call(&'a Call, &'a Expr),
    /// It names an argument.
    Label(&'a Call),
}

pub fn at(item: &Item, at: usize) -> Option<(&Name, Role<'_>)> {
    scope::path(item, at).into_iter().rev().flat_map(own_names).find(|(name, _)| touches(name.span, at))
}

/// The names that a part holds itself, and not through its children.
fn own_names(node: Node<'_>) -> Vec<(&Name, Role<'_>)> {
    match node {
        Node::Item(item) => of_item(item),
        Node::Member(member) => match &member.kind {
            MemberKind::Let(Definition { name, .. })
            | MemberKind::Var(Variable { name, .. })
            | MemberKind::SharedVar(Variable { name, .. }) => values([name]),
            MemberKind::State(state) => vec![(&state.name, Role::State)],
            _ => Vec::new(),
        },
        Node::Transition(transition) => {
            let stream = if let Trigger::On(name) = &transition.trigger { Some((name, Role::Value)) } else { None };
            transition.target.iter().map(|name| (name, Role::State)).chain(stream).collect()
        }
        Node::Stmt(statement) => match &statement.kind {
            StmtKind::Let(Definition { name, .. }) | StmtKind::Var(Variable { name, .. }) => values([name]),
            StmtKind::For { item, value, .. } => values([item].into_iter().chain(value)),
            _ => Vec::new(),
        },
        Node::Expr(expr) => match &expr.kind {
            ExprKind::Name(name) => values([name]),
            ExprKind::Field(base, name) => vec![(name, Role::Field(base, expr))],
            ExprKind::Call(call) | ExprKind::Method(_, call) | ExprKind::Pipe(_, call) => {
                let labels = call.arguments.iter().filter_map(|it| Some((it.name.as_ref()?, Role::Label(call))));
                labels.chain([(&call.name, Role::Call(call, expr))]).collect()
            }
            ExprKind::Record(all) => entries(all).collect(),
            ExprKind::If(branches, _) => values(branches.iter().filter_map(|(it, _)| it.binding.as_ref())),
            ExprKind::Lambda(names, _) => values(names),
            _ => Vec::new(),
        },
        Node::Type(ty) => match &ty.kind {
            TypeKind::Named(name, _) => vec![(name, Role::Type)],
            TypeKind::Record(all) => fields(all).collect(),
            _ => Vec::new(),
        },
        Node::Block(_) => Vec::new(),
    }
}

fn of_item(item: &Item) -> Vec<(&Name, Role<'_>)> {
    let mut names = values(signature(item).into_iter().flat_map(|it| &it.parameters).map(|it| &it.name));
    names.extend(declared(item).map(|(name, _)| (name, Role::Declaration)));
    match &item.kind {
        ItemKind::Event(event) => names.extend(fields(&event.fields)),
        ItemKind::Pattern(it) => {
            names.extend(values(it.steps.iter().flat_map(|it| it.name.iter().chain([&it.stream]))))
        }
        ItemKind::Test(test) => {
            for (_, action) in &test.actions {
                if let TestAction::Send(stream, all) | TestAction::Expect(stream, all) = action {
                    names.extend(entries(all).chain([(stream, Role::Value)]));
                }
            }
        }
        _ => {}
    }
    names
}

fn values<'a>(names: impl IntoIterator<Item = &'a Name>) -> Vec<(&'a Name, Role<'a>)> {
    names.into_iter().map(|name| (name, Role::Value)).collect()
}

fn fields(fields: &[FieldDeclaration]) -> impl Iterator<Item = (&Name, Role<'_>)> {
    fields.iter().map(|field| (&field.name, Role::FieldDeclaration(field)))
}

fn entries(entries: &[Entry]) -> impl Iterator<Item = (&Name, Role<'_>)> {
    entries.iter().filter_map(|entry| match entry {
        Entry::Named(name, value) => Some((name, Role::Entry(value))),
        _ => None,
    })
}
