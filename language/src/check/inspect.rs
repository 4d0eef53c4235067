//! Questions about IR that decide what may be repeated, moved or left out.

use std::collections::HashSet;

use tappet_events::Value;

use crate::ir::{Code, Expr, Op, Path, PathStep, Root, Stmt};

/// Whether it only names a value, or a field of one.
pub fn is_simple(expr: &Expr) -> bool {
    match &expr.op {
        Op::Constant(_) | Op::Now | Op::Key | Op::Event(_) | Op::Read(_) => true,
        Op::Field(whole, _) | Op::Some(whole) => is_simple(whole),
        _ => false,
    }
}

/// Whether it only looks at a part of a value, so that it cannot fault and may be repeated or left out.
pub fn is_view(expr: &Expr) -> bool {
    match &expr.op {
        Op::IfSome { value, local, then, otherwise } => {
            matches!(&value.op, Op::Get(collection, position) if is_view(collection) && is_simple(position))
                && is_view(then)
                && viewed(then).is_some_and(|(root, _)| root == Root::Local(*local))
                && matches!(otherwise.op, Op::Constant(_))
        }
        _ => is_simple(expr),
    }
}

/// The root that a view reads, and the fields that it follows before any element.
fn viewed(view: &Expr) -> Option<(Root, Vec<usize>)> {
    match &view.op {
        Op::Read(root) => Some((*root, Vec::new())),
        Op::Field(whole, index) => viewed(whole).map(|(root, fields)| (root, [fields, vec![*index]].concat())),
        Op::Some(whole) | Op::IfSome { value: whole, .. } | Op::Get(whole, _) => viewed(whole),
        _ => None,
    }
}

/// Whether a change at `path` could alter what `view` gives.
pub fn overlaps(view: &Expr, path: &Path) -> bool {
    if !is_simple(view) {
        return roots_read(Code::Expr(view)).contains(&path.root);
    }
    viewed(view).is_some_and(|(root, fields)| {
        let differs = |(index, step): (&usize, &PathStep)| matches!(step, PathStep::Field(other) if other != index);
        root == path.root && !fields.iter().zip(&path.steps).any(differs)
    })
}

/// The record whose fields these are, all of them and in order.
pub fn reassembled(fields: &[Expr]) -> Option<&Expr> {
    fn same(a: &Expr, b: &Expr) -> bool {
        match (&a.op, &b.op) {
            (Op::Key, Op::Key) => true,
            (Op::Event(a), Op::Event(b)) => a == b,
            (Op::Read(a), Op::Read(b)) => a == b,
            (Op::Field(a, first), Op::Field(b, second)) => first == second && same(a, b),
            _ => false,
        }
    }
    let Op::Field(whole, _) = &fields.first()?.op else { return None };
    let in_place =
        |(index, field): (usize, &Expr)| matches!(&field.op, Op::Field(of, at) if *at == index && same(of, whole));
    fields.iter().enumerate().all(in_place).then_some(whole)
}

/// Whether it emits, jumps out of itself, or changes anything but its own locals.
pub fn has_effects(expr: &Expr) -> bool {
    let (mut locals, mut labels, mut found) = (HashSet::new(), HashSet::new(), false);
    Code::Expr(expr).visit(&mut |code| match code {
        Code::Stmt(Stmt::Let(local, _)) => drop(locals.insert(Root::Local(*local))),
        Code::Stmt(Stmt::Labelled(label, _)) => drop(labels.insert(*label)),
        Code::Stmt(Stmt::Break(label)) => found |= !labels.contains(label),
        Code::Stmt(Stmt::Emit(..)) => found = true,
        Code::Expr(Expr { op: Op::Change(path, _), .. }) => found |= !locals.contains(&path.root),
        _ => {}
    });
    found
}

/// What it reads, which includes what it changes.
pub fn roots_read(code: Code<'_>) -> HashSet<Root> {
    let mut roots = HashSet::new();
    code.visit(&mut |code| {
        if let Code::Expr(Expr { op: Op::Read(root) | Op::Change(Path { root, .. }, _), .. }) = code {
            roots.insert(*root);
        }
    });
    roots
}

pub fn roots_changed(statements: &[Stmt]) -> HashSet<Root> {
    let mut roots = HashSet::new();
    for statement in statements {
        Code::Stmt(statement).visit(&mut |code| {
            if let Code::Expr(Expr { op: Op::Change(path, _), .. }) = code {
                roots.insert(path.root);
            }
        });
    }
    roots
}

pub fn value_size(value: &Value) -> usize {
    1 + match value {
        Value::Text(text) => text.len() / 32,
        Value::Record(fields) => fields.iter().map(value_size).sum(),
        Value::List(elements) => elements.iter().map(value_size).sum(),
        Value::Set(elements) => elements.iter().map(value_size).sum(),
        Value::Map(entries) => entries.iter().map(|(key, value)| value_size(key) + value_size(value)).sum(),
        _ => 0,
    }
}

/// What a copy of it costs.
pub fn size(expr: &Expr) -> usize {
    let mut size = 0;
    Code::Expr(expr).visit(&mut |code| match code {
        Code::Expr(Expr { op: Op::Constant(value), .. }) => size += value_size(value),
        _ => size += 1,
    });
    size
}

/// About how many instructions it takes, and how deep it is.
pub fn weight_and_depth(code: Code<'_>) -> (usize, usize) {
    let mut weight = match code {
        // Taking a field does not move the rest of the record.
        Code::Expr(expr) if is_simple(expr) => {
            let mut depth = 0;
            code.visit(&mut |_| depth += 1);
            return (1 + expr.ty.words() / 2, depth);
        }
        Code::Expr(expr) => 1 + expr.ty.words() / 2,
        Code::Stmt(_) => 1,
    };
    let mut depth = 0;
    code.children(&mut |child| {
        let (child_weight, child_depth) = weight_and_depth(child);
        weight += child_weight;
        depth = depth.max(child_depth);
    });
    (weight, depth + 1)
}
