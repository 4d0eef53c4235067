//! How types relate.
//!
//! The checker works with the IR's types. The two that it needs besides are records of one field,
//! whose name no program can write: [`never`], and a summary's state.

use std::sync::Arc;

use tappet_events::{Field, Type};

use crate::limits::{TYPE_DEPTH_MAX, TYPE_PARTS_MAX};

const NEVER: &str = "#never";

/// The type of no value: what `null` would hold, the elements of `[]`, and a block that does not end.
pub fn never() -> Type {
    Type::record([(NEVER, Type::unit())])
}

pub fn is_never(ty: &Type) -> bool {
    matches!(ty.fields(), [field] if &*field.name == NEVER)
}

pub fn is_unit(ty: &Type) -> bool {
    matches!(ty, Type::Record(fields) if fields.is_empty())
}

/// The state of the node's summary with this number.
pub fn summary(name: &str, number: usize, variables: Type) -> Type {
    Type::record([(format!("{name}#{number}"), variables)])
}

pub fn summary_number(ty: &Type) -> Option<usize> {
    match ty.fields() {
        [field] => field.name.split_once('#')?.1.parse().ok(),
        _ => None,
    }
}

/// Whether it is a summary, or a record of nothing else.
pub fn is_summary(ty: &Type) -> bool {
    summary_number(ty).is_some() || (!ty.fields().is_empty() && ty.fields().iter().all(|field| is_summary(&field.ty)))
}

/// Whether it is a record whose fields a program can see.
pub fn is_record(ty: &Type) -> bool {
    matches!(ty, Type::Record(_)) && !is_never(ty) && summary_number(ty).is_none()
}

pub fn is_sequence(ty: &Type) -> bool {
    matches!(ty, Type::List(_) | Type::Queue(_))
}

pub fn list(element: Type) -> Type {
    Type::List(Arc::new(element))
}

pub fn field_type<'t>(record: &'t Type, name: &str) -> Option<&'t Type> {
    record.field_index(name).map(|index| &record.fields()[index].ty)
}

pub fn field_names(record: &Type) -> impl Iterator<Item = &str> {
    record.fields().iter().map(|field| &*field.name)
}

/// The type of a stream's events: the record, with `time` first.
pub fn with_time(record: &Type) -> Type {
    let others = record.fields().iter().filter(|field| &*field.name != "time").cloned();
    Type::Record([Field { name: "time".into(), ty: Type::Time }].into_iter().chain(others).collect())
}

/// The type with `replace` applied to each type directly within it.
fn rebuilt(ty: &Type, replace: impl Fn(&Type) -> Type) -> Type {
    match ty {
        Type::Optional(inner) => replace(inner).optional(),
        Type::List(element) => Type::List(replace(element).into()),
        Type::Queue(element) => Type::Queue(replace(element).into()),
        Type::Set(element) => Type::Set(replace(element).into()),
        Type::Map(key, value) => Type::Map(replace(key).into(), replace(value).into()),
        Type::Record(fields) => Type::record(fields.iter().map(|field| (field.name.clone(), replace(&field.ty)))),
        scalar => scalar.clone(),
    }
}

/// Gives a type to what is only ever null or empty, so that it can leave the program.
pub fn settled(ty: &Type) -> Type {
    if is_never(ty) { Type::Text } else { rebuilt(ty, settled) }
}

/// The type for a message, in backquotes.
pub fn describe(ty: &Type) -> String {
    match ty {
        _ if is_summary(ty) => "a summary".to_owned(),
        _ if is_unit(ty) || is_never(ty) => "nothing".to_owned(),
        Type::Optional(inner) if is_never(inner) => "`null`".to_owned(),
        _ => format!("`{ty}`").replace(&never().to_string(), "_"),
    }
}

/// Whether a value of `from` can be stored in a `to`. A record may have more fields than are needed.
pub fn fits(from: &Type, to: &Type) -> bool {
    match (from, to) {
        _ if from == to || is_never(from) => true,
        (_, Type::Optional(to)) => fits(from.required(), to),
        (Type::Int, Type::Float | Type::Wide) => true,
        (Type::Record(_), Type::Record(wanted)) if is_record(from) && is_record(to) => {
            wanted.iter().all(|field| field_type(from, &field.name).is_some_and(|from| fits(from, &field.ty)))
        }
        (Type::List(from) | Type::Queue(from), Type::List(to) | Type::Queue(to) | Type::Set(to)) => fits(from, to),
        (Type::List(from), Type::Map(..)) => is_never(from),
        _ => false,
    }
}

/// The narrowest type that both fit without losing a field.
pub fn unify(a: &Type, b: &Type) -> Option<Type> {
    Some(match (a, b) {
        _ if a == b || is_never(b) => a.clone(),
        _ if is_never(a) => b.clone(),
        (Type::Optional(_), _) | (_, Type::Optional(_)) => unify(a.required(), b.required())?.optional(),
        (Type::Int, wider @ (Type::Float | Type::Wide)) | (wider @ (Type::Float | Type::Wide), Type::Int) => {
            wider.clone()
        }
        (Type::Record(fields), Type::Record(others)) if fields.len() == others.len() && is_record(a) => {
            let field = |field: &Field| Some((field.name.clone(), unify(&field.ty, field_type(b, &field.name)?)?));
            Type::record(fields.iter().map(field).collect::<Option<Vec<_>>>()?)
        }
        (Type::List(a), Type::List(b)) => list(unify(a, b)?),
        (Type::List(a) | Type::Queue(a), Type::List(b) | Type::Queue(b)) => Type::Queue(unify(a, b)?.into()),
        (Type::List(_), _) if fits(a, b) => b.clone(),
        (_, Type::List(_)) if fits(b, a) => a.clone(),
        _ => return None,
    })
}

/// The number of its parts, if it is within the limits. Parts can be shared, so this stops early.
pub fn parts(ty: &Type) -> Option<usize> {
    fn count(ty: &Type, depth: usize, parts: &mut usize) -> bool {
        *parts += 1;
        let mut within = |inner: &Type| count(inner, depth + 1, parts);
        depth <= TYPE_DEPTH_MAX
            && match ty {
                Type::Optional(inner) | Type::List(inner) | Type::Queue(inner) | Type::Set(inner) => within(inner),
                Type::Map(key, value) => within(key) && within(value),
                _ => ty.fields().iter().all(|field| within(&field.ty)),
            }
            && *parts <= TYPE_PARTS_MAX
    }
    let mut parts = 0;
    count(ty, 0, &mut parts).then_some(parts)
}
