//! One key's state, for people to read.

use tappet_events::time::{parse_duration, parse_time};
use tappet_events::{Place, Type, Value, json};
use tappet_language::ir::Program;

use crate::native::slice::Slice;

/// One instance of one machine. The key and the variables' values are JSON.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyState {
    pub machine: String,
    pub key: String,
    pub state: String,
    pub variables: Vec<(String, String)>,
    /// Where each pending timer is written, and its deadline.
    pub timers: Vec<(Place, i64)>,
}

pub fn up(program: &Program, slice: &Slice<'_>, texts: &[&str], seed: u64) -> Option<KeyState> {
    let machine = slice.machine()?;
    let mut texts = texts.iter().copied();
    let key = read_key(&machine.key, &mut texts).filter(|_| texts.next().is_none())?.canonical();
    let instance = slice.instance(&key, seed)?;
    let variables = machine.variables.iter().zip(&instance.variables);
    Some(KeyState {
        machine: machine.name.clone(),
        key: json::value_text(&machine.key, &key),
        state: machine.states[instance.state].clone(),
        variables: variables.map(|(each, value)| (each.name.clone(), json::value_text(&each.ty, value))).collect(),
        timers: instance.timers.iter().map(|&(place, at)| (program.places[place as usize].clone(), at)).collect(),
    })
}

fn read_key<'a>(ty: &Type, texts: &mut impl Iterator<Item = &'a str>) -> Option<Value> {
    if let Type::Record(fields) = ty.required() {
        return fields.iter().map(|field| read_key(&field.ty, texts)).collect::<Option<_>>().map(Value::Record);
    }
    let text = texts.next()?;
    match ty.required() {
        _ if ty.is_optional() && text == "null" => Some(Value::Null),
        Type::Text => Some(Value::text(text)),
        Type::Int => text.parse().ok().map(Value::Int),
        Type::Float => text.parse().ok().map(Value::Float),
        Type::Bool => text.parse().ok().map(Value::Bool),
        Type::Time => parse_time(text).map(Value::Time),
        Type::Duration => parse_duration(text).map(Value::Duration),
        _ => None,
    }
}
