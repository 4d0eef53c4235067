//! The one way that values are written as JSON, and into text.

use crate::{Type, Value, time};

/// Appends UTF-8 `text` in quotes.
pub fn write_text(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    let mut rest = text;
    while let Some(at) = rest.iter().position(|&byte| byte < 0x20 || byte == b'"' || byte == b'\\') {
        out.extend_from_slice(&rest[..at]);
        match rest[at] {
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            byte @ (b'"' | b'\\') => out.extend_from_slice(&[b'\\', byte]),
            byte => out.extend_from_slice(format!("\\u{byte:04x}").as_bytes()),
        }
        rest = &rest[at + 1..];
    }
    out.extend_from_slice(rest);
    out.push(b'"');
}

#[inline]
pub fn write_int(number: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// Appends the shortest digits that read back the same. JSON has no NaN or infinity: they are `null`.
#[inline]
pub fn write_float(number: f64, out: &mut Vec<u8>) {
    if number.is_finite() {
        out.extend_from_slice(zmij::Buffer::new().format_finite(number).as_bytes());
    } else {
        out.extend_from_slice(b"null");
    }
}

/// Appends `value`. A set is an array; a map is an object, whose names are the [`plain_text`] of its keys.
pub fn write_value(ty: &Type, value: &Value, out: &mut Vec<u8>) {
    let ty = ty.required();
    let element = || ty.element().expect("a collection has a collection's type");
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Int(number) => write_int(*number, out),
        Value::Float(number) => write_float(*number, out),
        Value::Bool(truth) => out.extend_from_slice(if *truth { b"true" } else { b"false" }),
        Value::Wide(number) => out.extend_from_slice(itoa::Buffer::new().format(*number).as_bytes()),
        Value::Text(_) | Value::Time(_) | Value::Duration(_) => write_text(plain_text(ty, value).as_bytes(), out),
        Value::List(items) => write_each(*b"[]", items, out, |item, out| write_value(element(), item, out)),
        Value::Set(items) => write_each(*b"[]", items, out, |item, out| write_value(element(), item, out)),
        Value::Record(values) => write_each(*b"{}", ty.fields().iter().zip(values), out, |(field, value), out| {
            write_member(&field.name, &field.ty, value, out);
        }),
        Value::Map(entries) => {
            let Type::Map(keys, values) = ty else { unreachable!("a map has a map's type") };
            write_each(*b"{}", entries, out, |(key, value), out| {
                write_member(&plain_text(keys, key), values, value, out)
            });
        }
    }
}

/// `value` as JSON.
pub fn value_text(ty: &Type, value: &Value) -> String {
    let mut bytes = Vec::new();
    write_value(ty, value, &mut bytes);
    String::from_utf8(bytes).expect("JSON is UTF-8")
}

/// `value` as a `{hole}` in a text shows it: JSON, but without quotes around the whole.
pub fn plain_text(ty: &Type, value: &Value) -> String {
    match value {
        Value::Text(text) => text.to_string(),
        Value::Time(time) => time::time_text(*time),
        Value::Duration(duration) => time::duration_text(*duration),
        Value::Float(number) if !number.is_finite() => number.to_string(),
        _ => value_text(ty, value),
    }
}

fn write_member(name: &str, ty: &Type, value: &Value, out: &mut Vec<u8>) {
    write_text(name.as_bytes(), out);
    out.push(b':');
    write_value(ty, value, out);
}

fn write_each<T>(
    brackets: [u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    write: impl Fn(T, &mut Vec<u8>),
) {
    out.push(brackets[0]);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(item, out);
    }
    out.push(brackets[1]);
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn every_kind_of_value_has_one_spelling() {
        let ty = Type::record([
            ("text", Type::Text),
            ("floats", Type::List(Arc::new(Type::Float))),
            ("waits", Type::Map(Arc::new(Type::Int), Arc::new(Type::Duration.optional()))),
        ]);
        let value = Value::Record(vec![
            Value::text("a\"\\\n\u{1}é"),
            Value::List([2.0, 0.1, f64::NAN].map(Value::Float).into()),
            Value::Map([(Value::Int(2), Value::Null), (Value::Int(-1), Value::Duration(time::MINUTE))].into()),
        ]);
        assert_eq!(
            value_text(&ty, &value),
            r#"{"text":"a\"\\\n\u0001é","floats":[2.0,0.1,null],"waits":{"-1":"1m","2":null}}"#
        );
    }
}
