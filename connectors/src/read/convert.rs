//! From what a record holds to what its field's type wants.

use std::collections::{BTreeMap, BTreeSet};

use tappet_events::{Type, Value};

use super::plan::Kind;
use crate::json::{Token, Tree};
use crate::values::{self, Clock, Marks, number, shown};

/// The word of a value of `kind`, which is no text, record or collection.
#[inline]
pub fn word(kind: Kind, token: Token<'_>, marks: Marks, clock: &mut Clock) -> Result<u64, String> {
    let (text, marks) = match token {
        Token::Text(text) => (text.trim_ascii(), marks),
        Token::Number(digits) => (digits, Marks::JSON),
        Token::Bool(truth) if kind == Kind::Bool => return Ok(truth.into()),
        Token::Bool(_) | Token::Null => return Err(mismatch(kind, &describe(token))),
    };
    Ok(match kind {
        Kind::Int => number::read_int(text, marks)? as u64,
        Kind::Float => number::read_float(text, marks)?.to_bits(),
        Kind::Bool => values::read_bool(text)?.into(),
        Kind::Time => clock.read(text)? as u64,
        Kind::Duration => values::read_duration(text)? as u64,
        Kind::Text | Kind::Record | Kind::Collection => return Err(mismatch(kind, &describe(token))),
    })
}

/// A number or a bool, where text is wanted, is taken as it was written.
#[inline]
pub fn text(token: Token<'_>) -> &[u8] {
    match token {
        Token::Text(text) | Token::Number(text) => text,
        Token::Bool(true) => b"true",
        Token::Bool(false) => b"false",
        Token::Null => b"null",
    }
}

fn describe(token: Token<'_>) -> String {
    match token {
        Token::Text(text) => shown(text),
        _ => shown(text(token)).replace('"', ""),
    }
}

pub fn mismatch(kind: Kind, found: &str) -> String {
    let wanted = match kind {
        Kind::Int => "an int",
        Kind::Float => "a number",
        Kind::Bool => "true or false",
        Kind::Text => "text",
        Kind::Time => "a time",
        Kind::Duration => "a duration",
        Kind::Record => "an object",
        Kind::Collection => "an array",
    };
    format!("expected {wanted}, found {found}")
}

/// The words that `value` would keep for nulls. They take no text, so the length of a record does not bound them.
pub fn null_words(ty: &Type, tree: &Tree) -> usize {
    match (ty.required(), tree) {
        (_, Tree::Null) => ty.words(),
        (Type::Map(_, values), _) => tree.members().iter().map(|(_, member)| null_words(values, member)).sum(),
        (Type::Record(fields), _) => {
            fields.iter().map(|field| null_words(&field.ty, tree.get(&field.name).unwrap_or(&Tree::Null))).sum()
        }
        (ty, Tree::Array(items)) => ty.element().map_or(0, |ty| items.iter().map(|item| null_words(ty, item)).sum()),
        _ => 0,
    }
}

/// A collection, or something within one.
pub fn value(ty: &Type, tree: &Tree, marks: Marks, clock: &mut Clock) -> Result<Value, String> {
    if *tree == Tree::Null && ty.is_optional() {
        return Ok(Value::Null);
    }
    let (ty, kind) = (ty.required(), Kind::of(ty));
    let mut element = |ty, (index, item): (usize, &Tree)| {
        value(ty, item, marks, clock).map_err(|cause| format!("at index {index}: {cause}"))
    };
    match (ty, tree, tree.token()) {
        (Type::List(ty) | Type::Queue(ty), Tree::Array(items), _) => {
            items.iter().enumerate().map(|item| element(ty, item)).collect::<Result<_, _>>().map(Value::List)
        }
        (Type::Set(ty), Tree::Array(items), _) => {
            let items = items.iter().enumerate().map(|item| element(ty, item).map(Value::canonical));
            items.collect::<Result<BTreeSet<_>, _>>().map(Value::Set)
        }
        (Type::Map(keys, values), Tree::Object(members), _) => {
            let mut entries = BTreeMap::new();
            for (name, member) in members {
                let within = |cause| format!("at {}: {cause}", shown(name.as_bytes()));
                let key = value(keys, &key_tree(keys, name), Marks::JSON, clock).map_err(within)?.canonical();
                if entries.insert(key, value(values, member, marks, clock).map_err(within)?).is_some() {
                    return Err(format!("the key {} appears twice", shown(name.as_bytes())));
                }
            }
            Ok(Value::Map(entries))
        }
        (Type::Record(fields), Tree::Object(_), _) => {
            let values = fields.iter().map(|field| {
                let mut named =
                    tree.members().iter().filter(|(name, _)| **name == *field.name).map(|(_, member)| member);
                match (named.next(), named.next()) {
                    (None, _) if !field.ty.is_optional() => Err(format!("`{}` is missing", field.name)),
                    (_, Some(_)) => Err(format!("`{}` appears twice", field.name)),
                    (member, None) => value(&field.ty, member.unwrap_or(&Tree::Null), marks, clock)
                        .map_err(|cause| format!("in `{}`: {cause}", field.name)),
                }
            });
            values.collect::<Result<_, _>>().map(Value::Record)
        }
        (Type::Text, _, Some(token)) if *tree != Tree::Null => Ok(Value::text(&String::from_utf8_lossy(text(token)))),
        _ => {
            let kind = if matches!(ty, Type::Map(..)) { Kind::Record } else { kind };
            match tree.token() {
                Some(token) => word(kind, token, marks, clock).map(|word| Value::from_word(ty, word)),
                None => Err(mismatch(kind, if matches!(tree, Tree::Array(_)) { "an array" } else { "an object" })),
            }
        }
    }
}

/// A map's key is a member's name, which holds JSON if the key is a record or null.
fn key_tree(ty: &Type, name: &str) -> Tree {
    let holds_json = Kind::of(ty) == Kind::Record || ty.is_optional() && name == "null";
    let mut scanner = crate::json::Scanner::new(name.as_bytes(), 32);
    let parsed = holds_json.then(|| Tree::read(&mut scanner).ok()).flatten().filter(|_| scanner.end().is_ok());
    parsed.unwrap_or_else(|| Tree::Text(name.into()))
}
