//! Rust closures as `extern fn`s.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tappet_events::{Type, Value};
use tappet_language::ir;
use tappet_operators::functions::{self, Argument};

/// A Rust function or closure, of up to eight parameters, that can stand for an `extern fn`.
///
/// | Declared | In Rust |
/// |---|---|
/// | `int`, `float`, `bool` | `i64`, `f64`, `bool` |
/// | `text` | `String`, or as a parameter `&str` |
/// | `time`, `duration` | [`SystemTime`], [`Duration`]; a negative duration is a fault |
/// | `T?`, `list<T>` | `Option<T>`, `Vec<T>` |
///
/// The result may also be a `Result` of one of these. An `Err` or a panic is a fault, which rejects
/// the event and lets the run go on. Types that differ from the declaration are a compile error.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot stand for an `extern fn`",
    note = "it must be `Fn + Send + Sync + 'static`, over `i64`, `f64`, `bool`, `&str`, `String`, `SystemTime`, \
            `Duration`, `Option` and `Vec`, with the type of each parameter written out"
)]
pub trait Function<Signature>: Supply<Signature> {}

impl<Signature, F: Supply<Signature>> Function<Signature> for F {}

/// Seals [`Function`].
pub trait Supply<Signature> {
    fn supply(self) -> Supplied;
}

/// A function with the types that it has in the language.
#[derive(Clone)]
pub struct Supplied {
    parameters: Vec<Type>,
    result: Type,
    call: functions::Function,
}

impl Supplied {
    fn new(
        parameters: Vec<Type>,
        result: Type,
        call: impl Fn(&[Argument<'_>]) -> Result<Value, String> + Send + Sync + 'static,
    ) -> Supplied {
        // A panic cannot unwind through native code.
        let call: functions::Function =
            Arc::new(move |arguments| match catch_unwind(AssertUnwindSafe(|| call(arguments))) {
                Ok(result) => result.map(Argument::Value),
                Err(panic) => Err(format!("the function panicked: {}", panic_text(&*panic))),
            });
        Supplied { parameters, result, call }
    }

    pub(crate) fn link(&self, declared: &ir::Extern) -> Result<functions::Function, String> {
        if self.parameters == declared.parameters && self.result == declared.result {
            return Ok(self.call.clone());
        }
        let wanted = signature(&declared.parameters, &declared.result);
        Err(format!("`extern fn {}` is declared as `{wanted}`, but the Rust function is `{self:?}`", declared.name))
    }
}

impl fmt::Debug for Supplied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&signature(&self.parameters, &self.result))
    }
}

fn signature(parameters: &[Type], result: &Type) -> String {
    format!("({}) -> {result}", parameters.iter().map(Type::to_string).collect::<Vec<_>>().join(", "))
}

pub(crate) fn panic_text(panic: &(dyn std::any::Any + Send)) -> &str {
    let owned = panic.downcast_ref::<String>().map(String::as_str);
    owned.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}

/// An owned Rust type that matches one of the language's.
pub trait Data: Sized {
    fn ty() -> Type;
    fn from_value(value: &Value) -> Result<Self, String>;
    fn into_value(self) -> Result<Value, String>;
}

/// What a function can take. `Borrowed` is the same type for the length of one call.
pub trait Parameter {
    type Borrowed<'a>;
    fn ty() -> Type;
    fn from_argument<'a>(argument: &'a Argument<'a>) -> Result<Self::Borrowed<'a>, String>;
}

/// What a function can give.
pub trait Outcome {
    fn ty() -> Type;
    fn into_result(self) -> Result<Value, String>;
}

macro_rules! data {
    ($rust:ty, $variant:ident, $from:expr, $into:expr) => {
        impl Data for $rust {
            fn ty() -> Type {
                Type::$variant
            }

            fn from_value(value: &Value) -> Result<Self, String> {
                let Value::$variant(inner) = value else { unreachable!("arguments fit their declaration") };
                $from(inner.clone())
            }

            fn into_value(self) -> Result<Value, String> {
                $into(self).map(Value::$variant)
            }
        }
    };
}

data!(i64, Int, Ok, Ok);
data!(f64, Float, Ok, Ok);
data!(bool, Bool, Ok, Ok);
data!(String, Text, |text: Arc<str>| Ok(text.to_string()), text_value);
data!(SystemTime, Time, |time| Ok(system_time(time)), time_ns);
data!(Duration, Duration, std_duration, duration_ns);

fn text_value(text: String) -> Result<Arc<str>, String> {
    if text.len() <= ir::TEXT_BYTES_MAX { Ok(text.into()) } else { Err(ir::Fault::TextTooLong.to_string()) }
}

pub(crate) fn system_time(time: i64) -> SystemTime {
    let distance = Duration::from_nanos(time.unsigned_abs());
    if time < 0 { SystemTime::UNIX_EPOCH - distance } else { SystemTime::UNIX_EPOCH + distance }
}

pub(crate) fn time_ns(time: SystemTime) -> Result<i64, String> {
    let nanoseconds = match time.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(after) => duration_ns(after),
        Err(before) => duration_ns(before.duration()).map(|distance| -distance),
    };
    nanoseconds.ok().filter(|&time| time != i64::MAX).ok_or_else(|| "the time is outside 1677 to 2262".to_owned())
}

fn std_duration(duration: i64) -> Result<Duration, String> {
    u64::try_from(duration).map(Duration::from_nanos).map_err(|_| "a Rust `Duration` cannot be negative".to_owned())
}

pub(crate) fn duration_ns(duration: Duration) -> Result<i64, String> {
    i64::try_from(duration.as_nanos()).map_err(|_| "the duration is longer than 292 years".to_owned())
}

impl<T: Data> Data for Option<T> {
    fn ty() -> Type {
        T::ty().optional()
    }

    fn from_value(value: &Value) -> Result<Self, String> {
        if matches!(value, Value::Null) { Ok(None) } else { T::from_value(value).map(Some) }
    }

    fn into_value(self) -> Result<Value, String> {
        self.map_or(Ok(Value::Null), T::into_value)
    }
}

impl<T: Data> Data for Vec<T> {
    fn ty() -> Type {
        Type::List(Arc::new(T::ty()))
    }

    fn from_value(value: &Value) -> Result<Self, String> {
        let Value::List(items) = value else { unreachable!("arguments fit their declaration") };
        items.iter().map(T::from_value).collect()
    }

    fn into_value(self) -> Result<Value, String> {
        self.into_iter().map(T::into_value).collect::<Result<_, _>>().map(Value::List)
    }
}

impl<T: Data> Parameter for T {
    type Borrowed<'a> = T;

    fn ty() -> Type {
        <T as Data>::ty()
    }

    fn from_argument<'a>(argument: &'a Argument<'a>) -> Result<T, String> {
        match argument {
            Argument::Text(text) => T::from_value(&Value::text(text)),
            Argument::Value(value) => T::from_value(value),
        }
    }
}

impl Parameter for &str {
    type Borrowed<'a> = &'a str;

    fn ty() -> Type {
        Type::Text
    }

    fn from_argument<'a>(argument: &'a Argument<'a>) -> Result<&'a str, String> {
        match argument {
            Argument::Text(text) => Ok(text),
            Argument::Value(Value::Text(text)) => Ok(text),
            Argument::Value(_) => unreachable!("arguments fit their declaration"),
        }
    }
}

impl Parameter for Option<&str> {
    type Borrowed<'a> = Option<&'a str>;

    fn ty() -> Type {
        Type::Text.optional()
    }

    fn from_argument<'a>(argument: &'a Argument<'a>) -> Result<Option<&'a str>, String> {
        match argument {
            Argument::Value(Value::Null) => Ok(None),
            text => <&str>::from_argument(text).map(Some),
        }
    }
}

impl<T: Data> Outcome for T {
    fn ty() -> Type {
        <T as Data>::ty()
    }

    fn into_result(self) -> Result<Value, String> {
        self.into_value()
    }
}

impl<T: Data, E: fmt::Display> Outcome for Result<T, E> {
    fn ty() -> Type {
        <T as Data>::ty()
    }

    fn into_result(self) -> Result<Value, String> {
        self.map_err(|error| error.to_string())?.into_value()
    }
}

macro_rules! arity {
    ($($parameter:ident $position:tt)*) => {
        // The first `Fn` bound lets Rust infer the types; the second lets the function borrow its arguments.
        impl<Closure, R: Outcome, $($parameter: Parameter),*> Supply<fn($($parameter),*) -> R> for Closure
        where
            Closure: Fn($($parameter),*) -> R + for<'a> Fn($($parameter::Borrowed<'a>),*) -> R + Send + Sync + 'static,
        {
            fn supply(self) -> Supplied {
                fn call<R, $($parameter),*>(
                    function: &impl Fn($($parameter),*) -> R,
                    _arguments: ($($parameter,)*),
                ) -> R {
                    function($(_arguments.$position),*)
                }
                Supplied::new(vec![$($parameter::ty()),*], R::ty(), move |_arguments| {
                    let arguments = ($($parameter::from_argument(&_arguments[$position])?,)*);
                    call(&self, arguments).into_result()
                })
            }
        }
    };
}

arity!();
arity!(A 0);
arity!(A 0 B 1);
arity!(A 0 B 1 C 2);
arity!(A 0 B 1 C 2 D 3);
arity!(A 0 B 1 C 2 D 3 E 4);
arity!(A 0 B 1 C 2 D 3 E 4 F 5);
arity!(A 0 B 1 C 2 D 3 E 4 F 5 G 6);
arity!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7);
