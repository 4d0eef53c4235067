//! Reads one line of a recording. Fields go by name, so that a changed program can still replay it.

use tappet_events::time::{parse_duration, parse_time};
use tappet_events::{InputSpec, Place, Reject, RejectKind, Type, Value};

use crate::json::{Scanner, Tree};

const NESTING_MAX: usize = 1_000;

pub enum Line {
    /// `event` has the input's number and the event, unless the program has no such input.
    Event {
        name: String,
        time: i64,
        now: Option<i64>,
        event: Option<(usize, Value)>,
    },
    Tick(i64),
    Reject(Box<Reject>),
    End,
}

pub fn tree(bytes: &[u8]) -> Result<Tree, String> {
    let mut scanner = Scanner::new(bytes, NESTING_MAX);
    let tree = Tree::read(&mut scanner).and_then(|tree| scanner.end().map(|()| tree));
    tree.map_err(|syntax| syntax.cause(bytes, NESTING_MAX))
}

pub fn read(bytes: &[u8], inputs: &[InputSpec]) -> Result<Line, String> {
    let line = tree(bytes)?;
    let member = |name: &str| line.get(name).and_then(text);
    let time = |tree: Option<&Tree>| tree.and_then(text).and_then(parse_time).ok_or("a time is missing or misspelt");
    if let (Some(name), Some(event)) = (member("input"), line.get("event")) {
        let input = inputs.iter().position(|spec| spec.name == name);
        return Ok(Line::Event {
            name: name.to_owned(),
            time: time(event.get("time"))?,
            now: line.get("now").map(|now| time(Some(now))).transpose()?,
            event: input.map(|input| read_event(&inputs[input], event).map(|it| (input, it))).transpose()?,
        });
    }
    if let Some(kind) =
        RejectKind::ALL.into_iter().find(|kind| member("reject").is_some_and(|it| it == kind.to_string()))
    {
        let place =
            Place { file: member("file").unwrap_or("").into(), line: line.get("line").and_then(number).unwrap_or(0) };
        let mut reject = Reject::new(kind, place, member("cause").unwrap_or(""));
        [reject.stream, reject.field, reject.record] =
            ["stream", "field", "record"].map(|it| member(it).map(str::to_owned));
        return Ok(Line::Reject(Box::new(reject)));
    }
    match (line.get("tick"), line.get("end")) {
        (tick @ Some(_), _) => Ok(Line::Tick(time(tick)?)),
        (_, Some(_)) => Ok(Line::End),
        _ => Err("this is not an event, a tick, a reject or the end".to_owned()),
    }
}

fn text(tree: &Tree) -> Option<&str> {
    if let Tree::Text(bytes) = tree { str::from_utf8(bytes).ok() } else { None }
}

pub fn number<T: std::str::FromStr>(tree: &Tree) -> Option<T> {
    if let Tree::Number(digits) = tree { str::from_utf8(digits).ok()?.parse().ok() } else { None }
}

fn read_event(spec: &InputSpec, event: &Tree) -> Result<Value, String> {
    let fields = spec.event.fields().iter().zip(&spec.fields).map(|(field, declared)| {
        let (name, input) = (&field.name, &spec.name);
        match (event.get(name), &declared.default) {
            (Some(tree), _) => value(&field.ty, tree)
                .ok_or_else(|| format!("the field `{name}` of `{input}` was not recorded as `{}`", field.ty)),
            (None, Some(default)) => Ok(default.clone()),
            (None, None) if field.ty.is_optional() => Ok(Value::Null),
            (None, None) => Err(format!("the field `{name}` of `{input}` was not recorded; give it a default")),
        }
    });
    fields.collect::<Result<_, _>>().map(Value::Record)
}

fn value(ty: &Type, tree: &Tree) -> Option<Value> {
    Some(match (ty, tree) {
        (Type::Optional(_), Tree::Null) => Value::Null,
        (Type::Optional(inner), _) => value(inner, tree)?,
        (Type::Int, _) => Value::Int(number(tree)?),
        (Type::Float, _) => Value::Float(number(tree).or_else(|| text(tree)?.parse().ok())?),
        (Type::Bool, Tree::Bool(truth)) => Value::Bool(*truth),
        (Type::Text, _) => Value::text(text(tree)?),
        (Type::Time, _) => Value::Time(parse_time(text(tree)?)?),
        (Type::Duration, _) => Value::Duration(parse_duration(text(tree)?)?),
        (Type::Record(fields), Tree::Object(_)) => {
            let values = fields.iter().map(|field| value(&field.ty, tree.get(&field.name).unwrap_or(&Tree::Null)));
            Value::Record(values.collect::<Option<_>>()?)
        }
        (Type::List(element) | Type::Queue(element), Tree::Array(items)) => {
            Value::List(items.iter().map(|item| value(element, item)).collect::<Option<_>>()?)
        }
        (Type::Set(element), Tree::Array(items)) => {
            Value::Set(items.iter().map(|item| Some(value(element, item)?.canonical())).collect::<Option<_>>()?)
        }
        (Type::Map(keys, values), Tree::Array(pairs)) => {
            let entry = |pair: &Tree| Some((value(keys, pair.get("0")?)?.canonical(), value(values, pair.get("1")?)?));
            Value::Map(pairs.iter().map(entry).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}
