//! A value of the language as a serde deserializer.

use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, Error as _, IntoDeserializer, Visitor};
use tappet_events::time::SECOND;
use tappet_events::{Type, Value, json};

#[derive(Clone, Copy)]
pub struct Typed<'de> {
    pub ty: &'de Type,
    pub value: &'de Value,
}

impl<'de> IntoDeserializer<'de> for Typed<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Typed<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let ty = self.ty.required();
        let element = |value| Typed { ty: ty.element().expect("a collection has a collection's type"), value };
        match self.value {
            Value::Null => visitor.visit_unit(),
            Value::Int(number) => visitor.visit_i64(*number),
            Value::Float(number) => visitor.visit_f64(*number),
            Value::Bool(truth) => visitor.visit_bool(*truth),
            Value::Wide(number) => visitor.visit_i128(*number),
            Value::Text(text) => visitor.visit_borrowed_str(text),
            Value::Time(_) | Value::Duration(_) => visitor.visit_string(json::plain_text(ty, self.value)),
            Value::List(items) => SeqDeserializer::new(items.iter().map(element)).deserialize_any(visitor),
            Value::Set(items) => SeqDeserializer::new(items.iter().map(element)).deserialize_any(visitor),
            Value::Record(values) => {
                let fields = ty.fields().iter().zip(values);
                let fields = fields.map(|(field, value)| (&*field.name, Typed { ty: &field.ty, value }));
                MapDeserializer::new(fields).deserialize_any(visitor)
            }
            Value::Map(entries) => {
                let Type::Map(_, ty) = ty else { unreachable!("a map has a map's type") };
                let entries = entries.iter().map(|(key, value)| (MapKey(element(key)), Typed { ty, value }));
                MapDeserializer::new(entries).deserialize_any(visitor)
            }
        }
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::Time(nanoseconds) | Value::Duration(nanoseconds) => visitor.visit_i64(*nanoseconds),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if matches!(self.value, Value::Null) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match (name, self.value) {
            ("SystemTime", &Value::Time(nanoseconds)) | ("Duration", &Value::Duration(nanoseconds)) => {
                if nanoseconds < 0 {
                    return Err(Error::custom(format!("serde has no negative `{name}`; read it as an `i64`")));
                }
                SeqDeserializer::new([nanoseconds / SECOND, nanoseconds % SECOND].into_iter()).deserialize_any(visitor)
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.value {
            Value::Text(text) => visitor.visit_enum((**text).into_deserializer()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map identifier
    }
}

/// A map's key, which is text for a reader that wants text, as it is in JSON.
struct MapKey<'de>(Typed<'de>);

impl<'de> IntoDeserializer<'de> for MapKey<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! forward_to_value {
    ($($method:ident($($argument:ident: $ty:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $ty,)* visitor: V) -> Result<V::Value, Error> {
            self.0.$method($($argument,)* visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for MapKey<'de> {
    type Error = Error;

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0.value {
            Value::Text(text) => visitor.visit_borrowed_str(text),
            value => visitor.visit_string(json::plain_text(self.0.ty, value)),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    forward_to_value! {
        deserialize_any()
        deserialize_i64()
        deserialize_option()
        deserialize_newtype_struct(name: &'static str)
        deserialize_struct(name: &'static str, fields: &'static [&'static str])
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i128 u8 u16 u32 u64 u128 f32 f64 char bytes byte_buf unit unit_struct seq tuple
        tuple_struct map identifier ignored_any
    }
}
