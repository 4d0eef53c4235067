//! The types of values, and how many 64-bit words each takes.

use std::fmt;
use std::sync::Arc;

/// The type of a value. Records are structural, and their field order counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Int,
    Float,
    Bool,
    Text,
    /// Nanoseconds since 1970, UTC.
    Time,
    /// Nanoseconds.
    Duration,
    /// A 128-bit integer. Only the library's sums use it, so no event holds one.
    Wide,
    /// Never directly holds another `Optional`; build it with [`Type::optional`].
    Optional(Arc<Type>),
    Record(Arc<[Field]>),
    List(Arc<Type>),
    Queue(Arc<Type>),
    Set(Arc<Type>),
    Map(Arc<Type>, Arc<Type>),
}

/// One field of a record type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub name: Arc<str>,
    pub ty: Type,
}

impl Type {
    /// The record without fields: the key of a stream that has none, and what an action gives.
    pub fn unit() -> Type {
        Type::Record(Arc::new([]))
    }

    pub fn record<N: Into<Arc<str>>>(fields: impl IntoIterator<Item = (N, Type)>) -> Type {
        Type::Record(fields.into_iter().map(|(name, ty)| Field { name: name.into(), ty }).collect())
    }

    /// `T?`, which is `T` itself when that can be null already.
    pub fn optional(self) -> Type {
        match self {
            Type::Optional(_) => self,
            _ => Type::Optional(Arc::new(self)),
        }
    }

    pub fn is_optional(&self) -> bool {
        matches!(self, Type::Optional(_))
    }

    /// The type without its `?`.
    pub fn required(&self) -> &Type {
        match self {
            Type::Optional(inner) => inner,
            _ => self,
        }
    }

    /// A record's fields. Other types have none.
    pub fn fields(&self) -> &[Field] {
        match self {
            Type::Record(fields) => fields,
            _ => &[],
        }
    }

    pub fn field_index(&self, name: &str) -> Option<usize> {
        self.fields().iter().position(|field| &*field.name == name)
    }

    /// The elements of a list, queue or set, or the keys of a map.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Type::List(element) | Type::Queue(element) | Type::Set(element) | Type::Map(element, _) => Some(element),
            _ => None,
        }
    }

    /// The words that a value takes, in a row and in memory alike. All zeros is the zero value.
    ///
    /// An optional is a flag (1 if present) and then its value, zeroed when null. A record is its
    /// fields in order. Text and collections take two words, and keep the rest elsewhere.
    pub fn words(&self) -> usize {
        match self {
            Type::Int | Type::Float | Type::Bool | Type::Time | Type::Duration => 1,
            Type::Text | Type::Wide | Type::List(_) | Type::Queue(_) | Type::Set(_) | Type::Map(..) => 2,
            Type::Optional(inner) => 1 + inner.words(),
            Type::Record(fields) => fields.iter().map(|field| field.ty.words()).sum(),
        }
    }

    /// The word at which a record's field starts.
    pub fn field_offset(&self, index: usize) -> usize {
        self.fields()[..index].iter().map(|field| field.ty.words()).sum()
    }

    /// Whether the words are the whole value: it holds no text and no collection.
    pub fn is_plain(&self) -> bool {
        !self.holds(&|ty| *ty == Type::Text || ty.element().is_some())
    }

    /// Whether a value can be a key, a set's element or sorted by: it holds no collection.
    pub fn is_key(&self) -> bool {
        !self.holds(&|ty| ty.element().is_some())
    }

    /// Whether `test` holds for this type or any within it.
    pub fn holds(&self, test: &impl Fn(&Type) -> bool) -> bool {
        test(self)
            || match self {
                Type::Optional(inner) | Type::List(inner) | Type::Queue(inner) | Type::Set(inner) => inner.holds(test),
                Type::Map(key, value) => key.holds(test) || value.holds(test),
                Type::Record(fields) => fields.iter().any(|field| field.ty.holds(test)),
                _ => false,
            }
    }
}

/// The type as a program writes it.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Int => f.write_str("int"),
            Type::Float => f.write_str("float"),
            Type::Bool => f.write_str("bool"),
            Type::Text => f.write_str("text"),
            Type::Time => f.write_str("time"),
            Type::Duration => f.write_str("duration"),
            Type::Wide => f.write_str("wide"),
            Type::Optional(inner) => write!(f, "{inner}?"),
            Type::List(element) => write!(f, "list<{element}>"),
            Type::Queue(element) => write!(f, "queue<{element}>"),
            Type::Set(element) => write!(f, "set<{element}>"),
            Type::Map(key, value) => write!(f, "map<{key}, {value}>"),
            Type::Record(fields) if fields.is_empty() => f.write_str("{}"),
            Type::Record(fields) => {
                for (index, field) in fields.iter().enumerate() {
                    write!(f, "{} {}: {}", if index == 0 { "{" } else { "," }, field.name, field.ty)?;
                }
                f.write_str(" }")
            }
        }
    }
}
