//! The functions behind `extern fn`: the library's, and those of an embedding program.

use std::sync::Arc;

use tappet_events::Value;

/// An argument or result. Scalars and text are passed without allocating.
#[derive(Clone, Debug)]
pub enum Argument<'a> {
    /// A `text`, or a `text?` that is not null.
    Text(&'a str),
    /// Anything else.
    Value(Value),
}

/// A deterministic function. The arguments fit its declaration, and an error is a fault's cause.
///
/// It may give text back as `Argument::Text`, borrowed from an argument, or as a `Value`.
pub type Function = Arc<dyn for<'a> Fn(&[Argument<'a>]) -> Result<Argument<'a>, String> + Send + Sync>;

impl Argument<'_> {
    pub fn of(value: &Value) -> Argument<'_> {
        match value {
            Value::Text(text) => Argument::Text(text),
            other => Argument::Value(other.clone()),
        }
    }

    pub fn into_value(self) -> Value {
        match self {
            Argument::Text(text) => Value::text(text),
            Argument::Value(value) => value,
        }
    }
}

/// The library's function of this name.
pub fn library_function(_name: &str) -> Option<Function> {
    None
}
