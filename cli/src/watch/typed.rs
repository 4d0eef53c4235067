//! From an output's line of JSON back to the event that it was written from.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use tappet::internal::connectors::OutputSpec;
use tappet::internal::events::time::{parse_duration, parse_time};
use tappet::internal::events::{Type, Value};

type Members<'a> = BTreeMap<String, &'a RawValue>;

/// None if the line is not exactly of one of these outputs.
pub fn event<'a>(outputs: &'a [OutputSpec], line: &[u8]) -> Option<(&'a OutputSpec, Value)> {
    let mut members: Members<'_> = serde_json::from_slice(line).ok()?;
    let output = match outputs {
        [only] => only,
        _ => {
            let name: String = serde_json::from_str(members.remove("stream")?.get()).ok()?;
            outputs.iter().find(|output| output.name == name)?
        }
    };
    // Among several outputs, an event's own `stream` is written under the first free name of `stream_`, `stream__`…
    let mut names = (0..).map(|count| format!("stream{}", "_".repeat(count)));
    if let Some(own) = members.remove(&names.find(|name| output.event.field_index(name).is_none())?) {
        members.insert("stream".to_owned(), own);
    }
    Some((output, record(&output.event, &members)?))
}

fn record(ty: &Type, members: &Members<'_>) -> Option<Value> {
    let fields = ty.fields().iter().map(|field| value(&field.ty, members.get(&*field.name)?.get()));
    fields.collect::<Option<Vec<_>>>().filter(|fields| fields.len() == members.len()).map(Value::Record)
}

fn value(ty: &Type, json: &str) -> Option<Value> {
    let items = || serde_json::from_str::<Vec<&RawValue>>(json).ok().map(Vec::into_iter);
    match ty {
        Type::Optional(_) if json == "null" => Some(Value::Null),
        Type::Optional(inner) => value(inner, json),
        // JSON has no other way to write a number that is not finite.
        Type::Float if json == "null" => Some(Value::Float(f64::NAN)),
        Type::Float => json.parse().ok().map(Value::Float),
        Type::Int => json.parse().ok().map(Value::Int),
        Type::Wide => json.parse().ok().map(Value::Wide),
        Type::Bool => json.parse().ok().map(Value::Bool),
        Type::Text | Type::Time | Type::Duration => unquoted(ty, &serde_json::from_str::<String>(json).ok()?),
        Type::Record(_) => record(ty, &serde_json::from_str(json).ok()?),
        Type::List(of) | Type::Queue(of) => {
            items()?.map(|it| value(of, it.get())).collect::<Option<_>>().map(Value::List)
        }
        Type::Set(of) => items()?.map(|it| value(of, it.get())).collect::<Option<_>>().map(Value::Set),
        Type::Map(keys, values) => {
            let members: Members<'_> = serde_json::from_str(json).ok()?;
            let entries = members.iter().map(|(key, it)| unquoted(keys, key).zip(value(values, it.get())));
            entries.collect::<Option<_>>().map(Value::Map)
        }
    }
}

/// A value as it is written without quotes, such as a map's key.
fn unquoted(ty: &Type, text: &str) -> Option<Value> {
    match ty.required() {
        _ if ty.is_optional() && text == "null" => Some(Value::Null),
        Type::Text => Some(Value::text(text)),
        Type::Time => parse_time(text).map(Value::Time),
        Type::Duration => parse_duration(text).map(Value::Duration),
        _ => value(ty, text),
    }
}
