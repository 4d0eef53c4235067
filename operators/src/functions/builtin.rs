//! What the library's functions share: their table entry, typed arguments, and bounded results.

use std::collections::VecDeque;

use tappet_events::Value;

use super::Argument;

/// The most bytes in a text that a function builds. The language has the same limit for its own.
pub const TEXT_BYTES_MAX: usize = 16 << 20;
/// The most elements in a list that a function builds.
pub const LIST_LENGTH_MAX: usize = 1 << 20;

pub type Outcome<'a> = Result<Argument<'a>, String>;
pub type Call = for<'a> fn(Arguments<'_, 'a>) -> Outcome<'a>;
/// Refuses a constant argument with which no call could work.
pub type Check = fn(&Value) -> Result<(), String>;

/// The Rust side of one `extern fn` in `library/`.
pub struct Builtin {
    pub name: &'static str,
    pub call: Call,
    /// Each with the position of its argument.
    pub checks: &'static [(usize, Check)],
}

pub const fn builtin(name: &'static str, call: Call) -> Builtin {
    Builtin { name, call, checks: &[] }
}

pub const fn checked(name: &'static str, call: Call, checks: &'static [(usize, Check)]) -> Builtin {
    Builtin { name, call, checks }
}

/// The compiler has matched these to the declaration, so a wrong type is a mistake in the library.
#[derive(Clone, Copy)]
pub struct Arguments<'s, 'a>(pub &'s [Argument<'a>]);

impl<'s, 'a> Arguments<'s, 'a> {
    pub fn optional_text(self, position: usize) -> Option<&'a str> {
        match &self.0[position] {
            Argument::Text(text) => Some(text),
            Argument::Value(Value::Null) => None,
            other => unreachable!("{other:?} is declared as text"),
        }
    }

    pub fn text(self, position: usize) -> &'a str {
        self.optional_text(position).expect("only a `text?` can be null")
    }

    pub fn value(self, position: usize) -> &'s Value {
        match &self.0[position] {
            Argument::Value(value) => value,
            Argument::Text(_) => unreachable!("argument {position} is not declared as text"),
        }
    }

    /// An int, or the nanoseconds of a time or duration.
    pub fn int(self, position: usize) -> i64 {
        self.value(position).to_word() as i64
    }

    pub fn float(self, position: usize) -> f64 {
        float_of(self.value(position))
    }
}

pub fn float_of(value: &Value) -> f64 {
    f64::from_bits(value.to_word())
}

pub fn text_of(value: &Value) -> &str {
    match value {
        Value::Text(text) => text,
        other => unreachable!("{other:?} is declared as text"),
    }
}

pub fn items_of(value: &Value) -> &VecDeque<Value> {
    match value {
        Value::List(items) => items,
        other => unreachable!("{other:?} is declared as a list"),
    }
}

pub fn int<'a>(number: impl Into<i64>) -> Outcome<'a> {
    Ok(Argument::Value(Value::Int(number.into())))
}

pub fn float<'a>(number: f64) -> Outcome<'a> {
    // Processors differ in the sign and payload of the NaN that they make.
    Ok(Argument::Value(Value::Float(if number.is_nan() { f64::NAN } else { number })))
}

pub fn boolean<'a>(truth: bool) -> Outcome<'a> {
    Ok(Argument::Value(Value::Bool(truth)))
}

pub fn optional<'a>(value: Option<Value>) -> Outcome<'a> {
    Ok(Argument::Value(value.unwrap_or(Value::Null)))
}

/// Part of an argument, or null.
pub fn part(text: Option<&str>) -> Outcome<'_> {
    Ok(text.map_or(Argument::Value(Value::Null), Argument::Text))
}

pub fn built<'a>(text: &str) -> Outcome<'a> {
    check_length(text.len())?;
    Ok(Argument::Value(Value::text(text)))
}

pub fn list<'a, 'b>(texts: impl Iterator<Item = &'b str>) -> Outcome<'a> {
    let items: VecDeque<_> = texts.take(LIST_LENGTH_MAX + 1).map(Value::text).collect();
    if items.len() > LIST_LENGTH_MAX {
        return Err(format!("the list would have more than {LIST_LENGTH_MAX} elements"));
    }
    Ok(Argument::Value(Value::List(items)))
}

/// Call before building a text that can be far longer than the arguments.
pub fn check_length(bytes: usize) -> Result<(), String> {
    if bytes > TEXT_BYTES_MAX { Err(format!("the text would be longer than {TEXT_BYTES_MAX} bytes")) } else { Ok(()) }
}

/// Users' text for a message: escaped, and cut short.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
