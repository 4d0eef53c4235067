//! Constructors of IR that fold what they can. None of these operations can fault, so none needs a place.

use std::sync::Arc;

use tappet_events::{Type, Value};

use super::{fold, inspect};
use crate::ir::{Comparison, Expr, LocalId, Op, Root, Stmt};

pub fn node(op: Op, ty: Type) -> Expr {
    Expr { op, ty, place: 0 }
}

pub fn constant(value: Value, ty: Type) -> Expr {
    node(Op::Constant(value), ty)
}

pub fn zero(ty: &Type) -> Expr {
    constant(Value::zero(ty), ty.clone())
}

pub fn unit() -> Expr {
    zero(&Type::unit())
}

pub fn null(ty: &Type) -> Expr {
    constant(Value::Null, ty.clone().optional())
}

pub fn int(number: i64) -> Expr {
    constant(Value::Int(number), Type::Int)
}

pub fn boolean(truth: bool) -> Expr {
    constant(Value::Bool(truth), Type::Bool)
}

pub fn text(text: &str) -> Expr {
    constant(Value::text(text), Type::Text)
}

pub fn read(local: LocalId, ty: &Type) -> Expr {
    node(Op::Read(Root::Local(local)), ty.clone())
}

pub fn value_of(expr: &Expr) -> Option<&Value> {
    if let Op::Constant(value) = &expr.op { Some(value) } else { None }
}

pub fn truth_of(expr: &Expr) -> Option<bool> {
    if let Op::Constant(Value::Bool(truth)) = expr.op { Some(truth) } else { None }
}

pub fn values_of<C: FromIterator<Value>>(exprs: &[Expr]) -> Option<C> {
    let all_constant = exprs.iter().all(|expr| value_of(expr).is_some());
    all_constant.then(|| exprs.iter().filter_map(value_of).cloned().collect())
}

/// The value as an optional, if it is not one already.
pub fn some(value: Expr) -> Expr {
    let ty = value.ty.clone().optional();
    match value.op {
        _ if value.ty.is_optional() => value,
        Op::Constant(value) => constant(value, ty),
        Op::Block(statements, value) => block(statements, some(*value)),
        _ => node(Op::Some(Box::new(value)), ty),
    }
}

pub fn record(fields: Vec<(Arc<str>, Expr)>) -> Expr {
    let ty = Type::record(fields.iter().map(|(name, value)| (name.clone(), value.ty.clone())));
    let values: Vec<_> = fields.into_iter().map(|(_, value)| value).collect();
    if let Some(values) = values_of(&values) {
        return constant(Value::Record(values), ty);
    }
    match inspect::reassembled(&values) {
        Some(whole) if whole.ty == ty => whole.clone(),
        _ => node(Op::Record(values), ty),
    }
}

pub fn sequence(elements: Vec<Expr>, ty: Type) -> Expr {
    match values_of(&elements) {
        Some(values) => constant(Value::List(values), ty),
        None => node(Op::Sequence(elements), ty),
    }
}

pub fn block(mut statements: Vec<Stmt>, value: Expr) -> Expr {
    let ty = value.ty.clone();
    match value.op {
        _ if statements.is_empty() => value,
        Op::Block(inner, value) => {
            statements.extend(inner);
            node(Op::Block(statements, value), ty)
        }
        _ => node(Op::Block(statements, Box::new(value)), ty),
    }
}

pub fn action(statements: Vec<Stmt>) -> Expr {
    block(statements, unit())
}

/// Appends an expression whose value is not needed.
pub fn perform(value: Expr, statements: &mut Vec<Stmt>) {
    match value.op {
        Op::Block(inner, value) => {
            statements.extend(inner);
            perform(*value, statements);
        }
        _ if inspect::is_view(&value) => {}
        _ => statements.push(Stmt::Do(value)),
    }
}

pub fn conditional(condition: Expr, then: Expr, otherwise: Expr) -> Expr {
    match (truth_of(&condition), truth_of(&then), truth_of(&otherwise)) {
        (Some(true), ..) => then,
        (Some(false), ..) => otherwise,
        (_, Some(true), Some(false)) if then.ty == Type::Bool => condition,
        _ => {
            let ty = then.ty.clone();
            node(Op::If { condition: Box::new(condition), then: Box::new(then), otherwise: Box::new(otherwise) }, ty)
        }
    }
}

pub fn when(condition: Expr, statements: Vec<Stmt>) -> Stmt {
    Stmt::Do(conditional(condition, action(statements), unit()))
}

pub fn and(left: Expr, right: Expr) -> Expr {
    conditional(left, right, boolean(false))
}

pub fn or(left: Expr, right: Expr) -> Expr {
    conditional(left, boolean(true), right)
}

pub fn if_some(value: Expr, local: LocalId, then: Expr, otherwise: Expr) -> Expr {
    let ty = then.ty.clone();
    node(Op::IfSome { value: Box::new(value), local, then: Box::new(then), otherwise: Box::new(otherwise) }, ty)
}

pub fn not(value: Expr) -> Expr {
    match value.op {
        Op::Constant(Value::Bool(truth)) => boolean(!truth),
        Op::Not(inner) => *inner,
        _ => node(Op::Not(Box::new(value)), Type::Bool),
    }
}

pub fn compare(comparison: Comparison, left: Expr, right: Expr) -> Expr {
    match value_of(&left).zip(value_of(&right)).and_then(|(left, right)| fold::compare(comparison, left, right)) {
        Some(truth) => boolean(truth),
        None => node(Op::Compare(comparison, Box::new(left), Box::new(right)), Type::Bool),
    }
}

/// Takes a part of `whole` where it is read, so that the rest of it is never copied out.
fn part_of(whole: Expr, take: &dyn Fn(Expr) -> Expr) -> Expr {
    match whole.op {
        Op::Block(statements, value) => block(statements, part_of(*value, take)),
        Op::IfSome { value, local, then, otherwise } if value_of(&otherwise).is_some() => {
            if_some(*value, local, part_of(*then, take), take(*otherwise))
        }
        _ => take(whole),
    }
}

pub fn field(record: Expr, index: usize) -> Expr {
    part_of(record, &|record| {
        let ty = record.ty.fields()[index].ty.clone();
        match record.op {
            Op::Constant(Value::Record(mut fields)) => constant(fields.swap_remove(index), ty),
            Op::Record(mut fields) if fields.iter().all(inspect::is_view) => fields.swap_remove(index),
            _ => node(Op::Field(Box::new(record), index), ty),
        }
    })
}

pub fn length(collection: Expr) -> Expr {
    part_of(collection, &|collection| match value_of(&collection) {
        Some(Value::List(elements)) => int(elements.len() as i64),
        Some(Value::Set(elements)) => int(elements.len() as i64),
        Some(Value::Map(entries)) => int(entries.len() as i64),
        _ => node(Op::Length(Box::new(collection)), Type::Int),
    })
}

/// The type of what a collection holds at a position or key.
pub fn held_type(collection: &Type) -> Type {
    match collection {
        Type::List(held) | Type::Queue(held) | Type::Map(_, held) => (**held).clone(),
        _ => Type::unit(),
    }
}

pub fn get(collection: Expr, position: Expr) -> Expr {
    let ty = held_type(&collection.ty).optional();
    let get = |collection: Expr, position: Expr| {
        let held = match (value_of(&collection), value_of(&position)) {
            (Some(Value::List(elements)), Some(Value::Int(at))) => {
                usize::try_from(*at).ok().and_then(|at| elements.get(at)).cloned()
            }
            (Some(Value::Set(elements)), Some(key)) => elements.contains(key).then(Value::unit),
            (Some(Value::List(elements)), None) if elements.is_empty() && inspect::is_view(&position) => None,
            (Some(Value::Map(entries)), _) if entries.is_empty() && inspect::is_view(&position) => None,
            _ => return node(Op::Get(Box::new(collection), Box::new(position)), ty.clone()),
        };
        constant(held.unwrap_or(Value::Null), ty.clone())
    };
    match inspect::is_simple(&position) {
        true => part_of(collection, &|collection| get(collection, position.clone())),
        false => get(collection, position),
    }
}

pub fn next_key(table: Expr, beyond: Option<Expr>, descending: bool) -> Expr {
    let ty = table.ty.element().cloned().unwrap_or_else(Type::unit).optional();
    let next = |table, beyond: Option<Expr>| {
        node(Op::NextKey { table: Box::new(table), beyond: beyond.map(Box::new), descending }, ty.clone())
    };
    match beyond.as_ref().is_none_or(inspect::is_simple) {
        true => part_of(table, &|table| next(table, beyond.clone())),
        false => next(table, beyond),
    }
}
