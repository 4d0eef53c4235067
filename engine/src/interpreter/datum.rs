//! The interpreter's values.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use tappet_events::{Type, Value};

/// A [`Value`] that is copied on write. Every operand is a copy, so a copy must cost nothing.
#[derive(Clone, Debug)]
pub enum Datum {
    /// Null, a number, a bool or a text.
    Scalar(Value),
    Record(Arc<Vec<Datum>>),
    /// A list or a queue.
    Sequence(Arc<VecDeque<Datum>>),
    /// A map, or a set, whose values are units. The keys are canonical.
    Table(Arc<BTreeMap<Value, Datum>>),
}

impl Datum {
    pub const NULL: Datum = Datum::Scalar(Value::Null);

    pub fn unit() -> Datum {
        Datum::Record(Arc::default())
    }

    pub fn zero(ty: &Type) -> Datum {
        Datum::of(&Value::zero(ty))
    }

    pub fn of(value: &Value) -> Datum {
        let table = |entries| Datum::Table(Arc::new(entries));
        match value {
            Value::Record(fields) => Datum::Record(Arc::new(fields.iter().map(Datum::of).collect())),
            Value::List(items) => Datum::Sequence(Arc::new(items.iter().map(Datum::of).collect())),
            Value::Set(keys) => table(keys.iter().map(|key| (key.clone().canonical(), Datum::unit())).collect()),
            Value::Map(entries) => {
                table(entries.iter().map(|(key, value)| (key.clone().canonical(), Datum::of(value))).collect())
            }
            scalar => Datum::Scalar(scalar.clone()),
        }
    }

    pub fn to_value(&self, ty: &Type) -> Value {
        match (self, ty.required()) {
            (Datum::Scalar(value), _) => value.clone(),
            (Datum::Record(values), Type::Record(fields)) => Value::Record(
                values.iter().zip(fields.iter()).map(|(value, field)| value.to_value(&field.ty)).collect(),
            ),
            (Datum::Sequence(items), Type::List(element) | Type::Queue(element)) => {
                Value::List(items.iter().map(|item| item.to_value(element)).collect())
            }
            (Datum::Table(entries), Type::Set(_)) => Value::Set(entries.keys().cloned().collect()),
            (Datum::Table(entries), Type::Map(_, values)) => {
                Value::Map(entries.iter().map(|(key, value)| (key.clone(), value.to_value(values))).collect())
            }
            _ => unreachable!("{self:?} is not a `{ty}`"),
        }
    }

    /// The canonical key that this is.
    pub fn to_key(&self) -> Value {
        match self {
            Datum::Scalar(value) => value.clone().canonical(),
            Datum::Record(fields) => Value::Record(fields.iter().map(Datum::to_key).collect()),
            _ => unreachable!("a key holds no collection"),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Datum::Scalar(Value::Null))
    }

    pub fn scalar(&self) -> &Value {
        let Datum::Scalar(value) = self else { unreachable!("{self:?} is not a scalar") };
        value
    }

    /// An int, a time or a duration.
    pub fn integer(&self) -> i64 {
        match self.scalar() {
            Value::Int(number) | Value::Time(number) | Value::Duration(number) => *number,
            other => unreachable!("{other:?} is not an integer"),
        }
    }

    pub fn truth(&self) -> bool {
        let Value::Bool(truth) = self.scalar() else { unreachable!("{self:?} is not a bool") };
        *truth
    }

    pub fn field(&self, index: usize) -> &Datum {
        let Datum::Record(fields) = self else { unreachable!("{self:?} is not a record") };
        &fields[index]
    }

    /// This as a position in a sequence. A negative one is past the end of every sequence.
    pub fn position(&self) -> usize {
        usize::try_from(self.integer()).unwrap_or(usize::MAX)
    }
}
