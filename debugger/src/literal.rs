//! Values as a program would write them.

use tappet::internal::events::time::{duration_text, time_text};
use tappet::internal::events::{Type, Value};

pub fn text(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' | '{' | '}' => format!("\\{c}"),
        '\n' => "\\n".to_owned(),
        '\t' => "\\t".to_owned(),
        c if c.is_control() || (c.is_whitespace() && c != ' ') => format!("\\u{{{:x}}}", u32::from(c)),
        c => c.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// None for a value that has no literal: NaN, an infinity, or a map with entries.
pub fn value(ty: &Type, value: &Value) -> Option<String> {
    let list = |items: &mut dyn Iterator<Item = &Value>| {
        let items = items.map(|item| self::value(ty.required().element()?, item)).collect::<Option<Vec<_>>>()?;
        Some(format!("[{}]", items.join(", ")))
    };
    Some(match value {
        Value::Null => "null".to_owned(),
        Value::Int(i64::MIN) => format!("{} - 1", i64::MIN + 1),
        Value::Int(number) => number.to_string(),
        Value::Float(number) => number.is_finite().then(|| format!("{number:?}"))?,
        Value::Bool(truth) => truth.to_string(),
        Value::Text(it) => text(it),
        Value::Time(time) => text(&time_text(*time)),
        Value::Duration(duration) => duration_text(*duration),
        Value::Record(_) => record(fields(ty, value).collect::<Option<Vec<_>>>()?),
        Value::List(items) => list(&mut items.iter())?,
        Value::Set(items) => list(&mut items.iter())?,
        Value::Map(entries) => entries.is_empty().then(|| "{}".to_owned())?,
        Value::Wide(_) => return None,
    })
}

/// Each field of a record as `name: value`, if it has a literal.
pub fn fields<'a>(ty: &'a Type, record: &'a Value) -> impl Iterator<Item = Option<String>> + 'a {
    let values = if let Value::Record(values) = record { &values[..] } else { &[] };
    ty.required()
        .fields()
        .iter()
        .zip(values)
        .map(|(field, it)| Some(format!("{}: {}", field.name, value(&field.ty, it)?)))
}

pub fn record(fields: Vec<String>) -> String {
    if fields.is_empty() { "{}".to_owned() } else { format!("{{ {} }}", fields.join(", ")) }
}
