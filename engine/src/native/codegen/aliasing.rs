//! Finds out when a view must be copied because what it looks into is about to change.

use std::collections::HashMap;

use tappet_language::ir::{Code, Expr, LocalId, Op, PathStep, Root};

/// A root, or a field within one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    root: Root,
    fields: Vec<usize>,
}

/// What some consecutive pieces of code change, each with the last piece that does.
pub struct Writes(HashMap<Root, HashMap<Vec<usize>, usize>>);

impl Writes {
    pub fn of<'a>(pieces: impl Iterator<Item = Code<'a>>) -> Writes {
        let mut writes: HashMap<Root, HashMap<_, _>> = HashMap::new();
        for (index, piece) in pieces.enumerate() {
            piece.visit(&mut |code| {
                if let Code::Expr(Expr { op: Op::Change(path, _), .. }) = code {
                    let fields = path.steps.iter().map_while(|step| match step {
                        PathStep::Field(field) => Some(*field),
                        PathStep::Element(_) => None,
                    });
                    writes.entry(path.root).or_default().insert(fields.collect(), index);
                }
            });
        }
        Writes(writes)
    }

    /// Whether the piece at `first`, or a later one, changes any of `borrowed`.
    pub fn disturb(&self, borrowed: &[Access], first: usize) -> bool {
        borrowed.iter().any(|access| {
            let mut writes = self.0.get(&access.root).into_iter().flatten();
            writes.any(|(fields, &last)| last >= first && fields.iter().zip(&access.fields).all(|(a, b)| a == b))
        })
    }
}

/// What the view that `expr` gives may look into, given the same for each local that is a view.
pub fn borrowed(expr: &Expr, locals: &HashMap<LocalId, Vec<Access>>) -> Vec<Access> {
    let mut found = Vec::new();
    collect(expr, locals, &mut found);
    found
}

fn collect(expr: &Expr, locals: &HashMap<LocalId, Vec<Access>>, found: &mut Vec<Access>) {
    if expr.ty.is_plain() {
        return;
    }
    if let Some(access) = access(expr) {
        let through = if let Root::Local(local) = access.root { locals.get(&local) } else { None };
        for access in through.cloned().unwrap_or_else(|| vec![access]) {
            if !found.contains(&access) {
                found.push(access);
            }
        }
        return;
    }
    let parts: Vec<&Expr> = match &expr.op {
        Op::Field(a, _) | Op::Some(a) | Op::Convert(a) | Op::Block(_, a) | Op::Get(a, _) => vec![a],
        Op::NextKey { table, .. } => vec![table],
        Op::If { then, otherwise, .. } | Op::IfSome { then, otherwise, .. } => vec![then, otherwise],
        Op::Record(fields) => fields.iter().collect(),
        // The rest never change, or keep their result in the frame.
        _ => vec![],
    };
    parts.into_iter().for_each(|part| collect(part, locals, found));
}

fn access(expr: &Expr) -> Option<Access> {
    match &expr.op {
        Op::Read(root) => Some(Access { root: *root, fields: Vec::new() }),
        Op::Field(record, field) => access(record).map(|mut access| {
            access.fields.push(*field);
            access
        }),
        _ => None,
    }
}
