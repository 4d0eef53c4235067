//! Dynamic values, for everything off the fast path: constants, the interpreter, tests.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use crate::{Type, key};

/// A value of some [`Type`]. A present optional is just its value.
///
/// `Eq` and `Ord` are key order: null first, numbers by value with NaN last and equal to itself,
/// text by its bytes, records field by field. The language's `==` differs only on NaN.
#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Int(i64),
    Float(f64),
    Bool(bool),
    Text(Arc<str>),
    /// Nanoseconds since 1970, UTC.
    Time(i64),
    /// Nanoseconds.
    Duration(i64),
    Wide(i128),
    /// The fields in the order of the type.
    Record(Vec<Value>),
    /// A list or a queue.
    List(VecDeque<Value>),
    Set(BTreeSet<Value>),
    Map(BTreeMap<Value, Value>),
}

impl Value {
    pub fn unit() -> Value {
        Value::Record(Vec::new())
    }

    pub fn text(text: &str) -> Value {
        Value::Text(text.into())
    }

    /// Zero, empty or null.
    pub fn zero(ty: &Type) -> Value {
        match ty {
            Type::Text => Value::text(""),
            Type::Wide => Value::Wide(0),
            Type::Optional(_) => Value::Null,
            Type::Record(fields) => Value::Record(fields.iter().map(|field| Value::zero(&field.ty)).collect()),
            Type::List(_) | Type::Queue(_) => Value::List(VecDeque::new()),
            Type::Set(_) => Value::Set(BTreeSet::new()),
            Type::Map(..) => Value::Map(BTreeMap::new()),
            scalar => Value::from_word(scalar, 0),
        }
    }

    /// The value of a type that takes one word.
    pub fn from_word(ty: &Type, word: u64) -> Value {
        match ty {
            Type::Int => Value::Int(word as i64),
            Type::Float => Value::Float(f64::from_bits(word)),
            Type::Bool => Value::Bool(word != 0),
            Type::Time => Value::Time(word as i64),
            Type::Duration => Value::Duration(word as i64),
            _ => unreachable!("`{ty}` is not one word"),
        }
    }

    /// The word of a value that takes one.
    pub fn to_word(&self) -> u64 {
        match *self {
            Value::Int(number) | Value::Time(number) | Value::Duration(number) => number as u64,
            Value::Float(number) => number.to_bits(),
            Value::Bool(truth) => u64::from(truth),
            _ => unreachable!("{self:?} is not one word"),
        }
    }

    /// The one spelling of a key: -0.0 becomes 0.0, and every NaN the same NaN.
    pub fn canonical(self) -> Value {
        match self {
            Value::Float(number) => Value::Float(key::canonical_float(number)),
            Value::Record(fields) => Value::Record(fields.into_iter().map(Value::canonical).collect()),
            other => other,
        }
    }

    /// Whether this is a value of `ty`.
    pub fn fits(&self, ty: &Type) -> bool {
        match (self, ty) {
            (Value::Null, ty) => ty.is_optional(),
            (value, Type::Optional(inner)) => value.fits(inner),
            (Value::Int(_), Type::Int)
            | (Value::Float(_), Type::Float)
            | (Value::Bool(_), Type::Bool)
            | (Value::Text(_), Type::Text)
            | (Value::Time(_), Type::Time)
            | (Value::Duration(_), Type::Duration)
            | (Value::Wide(_), Type::Wide) => true,
            (Value::Record(values), Type::Record(fields)) => {
                values.len() == fields.len()
                    && values.iter().zip(fields.iter()).all(|(value, field)| value.fits(&field.ty))
            }
            (Value::List(items), Type::List(element) | Type::Queue(element)) => {
                items.iter().all(|item| item.fits(element))
            }
            (Value::Set(items), Type::Set(element)) => items.iter().all(|item| item.fits(element)),
            (Value::Map(entries), Type::Map(keys, values)) => {
                entries.iter().all(|(key, value)| key.fits(keys) && value.fits(values))
            }
            _ => false,
        }
    }

    fn kind(&self) -> u8 {
        match self {
            Value::Null => 0,
            Value::Int(_) => 1,
            Value::Float(_) => 2,
            Value::Bool(_) => 3,
            Value::Text(_) => 4,
            Value::Time(_) => 5,
            Value::Duration(_) => 6,
            Value::Wide(_) => 7,
            Value::Record(_) => 8,
            Value::List(_) => 9,
            Value::Set(_) => 10,
            Value::Map(_) => 11,
        }
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Value) -> Ordering {
        match (self, other) {
            (Value::Int(a), Value::Int(b))
            | (Value::Time(a), Value::Time(b))
            | (Value::Duration(a), Value::Duration(b)) => a.cmp(b),
            (Value::Float(a), Value::Float(b)) => key::canonical_float(*a).total_cmp(&key::canonical_float(*b)),
            (Value::Bool(a), Value::Bool(b)) => a.cmp(b),
            (Value::Text(a), Value::Text(b)) => a.cmp(b),
            (Value::Wide(a), Value::Wide(b)) => a.cmp(b),
            (Value::Record(a), Value::Record(b)) => a.cmp(b),
            (Value::List(a), Value::List(b)) => a.cmp(b),
            (Value::Set(a), Value::Set(b)) => a.cmp(b),
            (Value::Map(a), Value::Map(b)) => a.cmp(b),
            _ => self.kind().cmp(&other.kind()),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Value) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}
