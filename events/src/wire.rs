//! Values as self-contained bytes: collections within rows, and the columns of a snapshot.
//!
//! A word is eight little-endian bytes. Scalars are their words. Text is a word for its length and
//! then its bytes. An optional is its flag and then its value, or the zero value when null. A record
//! is its fields. A collection is a word for its length and then its elements, or its keys each
//! followed by the value, in order. So a plain value is exactly its words.

use std::fmt;

use crate::{Type, Value};

/// The most elements in one collection.
pub const COLLECTION_LENGTH_MAX: usize = 1 << 28;

/// The bytes are not a value of the expected type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed;

impl fmt::Display for Malformed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the bytes are not a value of their type")
    }
}

impl std::error::Error for Malformed {}

#[inline]
pub fn put_word(word: u64, out: &mut Vec<u8>) {
    out.extend_from_slice(&word.to_le_bytes());
}

#[inline]
pub fn put_text(text: &[u8], out: &mut Vec<u8>) {
    put_word(text.len() as u64, out);
    out.extend_from_slice(text);
}

/// Appends `value`, which must fit `ty`.
pub fn put(ty: &Type, value: &Value, out: &mut Vec<u8>) {
    match (ty, value) {
        (Type::Optional(inner), Value::Null) => {
            put_word(0, out);
            put(inner, &Value::zero(inner), out);
        }
        (Type::Optional(inner), _) => {
            put_word(1, out);
            put(inner, value, out);
        }
        (_, Value::Text(text)) => put_text(text.as_bytes(), out),
        (_, Value::Wide(number)) => out.extend_from_slice(&number.to_le_bytes()),
        (Type::Record(fields), Value::Record(values)) => {
            fields.iter().zip(values).for_each(|(field, value)| put(&field.ty, value, out));
        }
        (Type::List(element) | Type::Queue(element), Value::List(items)) => {
            put_word(items.len() as u64, out);
            items.iter().for_each(|item| put(element, item, out));
        }
        (Type::Set(element), Value::Set(items)) => {
            put_word(items.len() as u64, out);
            items.iter().for_each(|item| put(element, item, out));
        }
        (Type::Map(keys, values), Value::Map(entries)) => {
            put_word(entries.len() as u64, out);
            for (key, value) in entries {
                put(keys, key, out);
                put(values, value, out);
            }
        }
        _ => put_word(value.to_word(), out),
    }
}

#[inline]
pub fn take_bytes<'a>(length: usize, bytes: &mut &'a [u8]) -> Result<&'a [u8], Malformed> {
    bytes.split_off(..length).ok_or(Malformed)
}

#[inline]
pub fn take_word(bytes: &mut &[u8]) -> Result<u64, Malformed> {
    let (word, rest) = bytes.split_first_chunk().ok_or(Malformed)?;
    *bytes = rest;
    Ok(u64::from_le_bytes(*word))
}

/// Takes a bool, or the flag of an optional.
#[inline]
pub fn take_flag(bytes: &mut &[u8]) -> Result<bool, Malformed> {
    match take_word(bytes)? {
        word @ (0 | 1) => Ok(word == 1),
        _ => Err(Malformed),
    }
}

pub fn take_text<'a>(bytes: &mut &'a [u8]) -> Result<&'a str, Malformed> {
    let length = usize::try_from(take_word(bytes)?).map_err(|_| Malformed)?;
    str::from_utf8(take_bytes(length, bytes)?).map_err(|_| Malformed)
}

/// Takes the length of a collection of `element`s, refusing one that the bytes left cannot hold.
pub fn take_length(element: &Type, bytes: &mut &[u8]) -> Result<usize, Malformed> {
    let length = take_word(bytes)?;
    let most = if element.words() == 0 { COLLECTION_LENGTH_MAX } else { COLLECTION_LENGTH_MAX.min(bytes.len() / 8) };
    if length <= most as u64 { Ok(length as usize) } else { Err(Malformed) }
}

/// Takes a value of `ty` from the front of `bytes`, which need not be trusted.
pub fn take(ty: &Type, bytes: &mut &[u8]) -> Result<Value, Malformed> {
    Ok(match ty {
        Type::Bool => Value::Bool(take_flag(bytes)?),
        Type::Text => Value::text(take_text(bytes)?),
        Type::Wide => Value::Wide(i128::from(take_word(bytes)?) | i128::from(take_word(bytes)?) << 64),
        Type::Optional(inner) => {
            let present = take_flag(bytes)?;
            let value = take(inner, bytes)?;
            if present { value } else { Value::Null }
        }
        Type::Record(fields) => {
            Value::Record(fields.iter().map(|field| take(&field.ty, bytes)).collect::<Result<_, _>>()?)
        }
        Type::List(element) | Type::Queue(element) => {
            Value::List((0..take_length(element, bytes)?).map(|_| take(element, bytes)).collect::<Result<_, _>>()?)
        }
        Type::Set(element) => Value::Set(
            (0..take_length(element, bytes)?)
                .map(|_| take(element, bytes).map(Value::canonical))
                .collect::<Result<_, _>>()?,
        ),
        Type::Map(keys, values) => Value::Map(
            (0..take_length(keys, bytes)?)
                .map(|_| Ok((take(keys, bytes)?.canonical(), take(values, bytes)?)))
                .collect::<Result<_, _>>()?,
        ),
        scalar => Value::from_word(scalar, take_word(bytes)?),
    })
}
