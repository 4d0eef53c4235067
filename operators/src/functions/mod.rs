//! The functions behind `extern fn`: the library's, and those of an embedding program.

mod builtin;
mod cache;
mod calendar;
mod geography;
mod maths;
mod parsing;
mod regexes;
mod text;

use std::sync::Arc;

use tappet_events::Value;

use builtin::Builtin;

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
pub fn library_function(name: &str) -> Option<Function> {
    let call = find(name)?.call;
    Some(Arc::new(move |arguments| call(builtin::Arguments(arguments))))
}

/// For the compiler: checks those arguments of a library function that are constant, and gives the
/// result if they all are. `check_zone` and `check_regex` check the options of an input.
pub fn evaluate(name: &str, arguments: &[Option<Value>]) -> Result<Option<Value>, String> {
    let (checks, call): (&[(usize, builtin::Check)], _) = match name {
        "check_zone" => (&[(0, calendar::check_zone)], None),
        "check_regex" => (&[(0, regexes::check_pattern)], None),
        _ => find(name).map(|found| (found.checks, Some(found.call))).ok_or(format!("the library has no `{name}`"))?,
    };
    for &(position, check) in checks {
        if let Some(Some(constant)) = arguments.get(position) {
            check(constant)?;
        }
    }
    regexes::check_group(name, arguments)?;
    let constants: Option<Vec<_>> = arguments.iter().map(|argument| argument.as_ref().map(Argument::of)).collect();
    let (Some(call), Some(constants)) = (call, constants) else { return Ok(None) };
    let result = call(builtin::Arguments(&constants))?.into_value();
    parsing::check_constant(name, arguments, &result)?;
    Ok(Some(result))
}

fn find(name: &str) -> Option<&'static Builtin> {
    let families = [maths::ALL, text::ALL, regexes::ALL, parsing::ALL, calendar::ALL, geography::ALL];
    families.into_iter().flatten().find(|builtin| builtin.name == name)
}
