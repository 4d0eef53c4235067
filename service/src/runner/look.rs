//! One key's state.

use serde_json::Value;
use serde_json::value::RawValue;
use tappet::internal::engine::stepper;
use tappet::internal::events::Type;
use tappet::internal::events::time::time_text;
use tappet::internal::ir::{Machine, Node, Program};

use super::Runner;
use crate::wait::lock;
use crate::{Error, KeyState};

pub struct Question {
    pub program: String,
    pub key: String,
    pub machine: Option<String>,
}

impl Runner {
    /// The inner error is the asker's.
    pub(super) fn answer(&mut self, question: &Question) -> Result<Result<Vec<KeyState>, Error>, Error> {
        let name = &question.program;
        let Some(program) = self.crew.running.get_mut(name) else {
            let failure = lock(&self.tenant.catalog).programs.get(name).and_then(|listed| listed.failure());
            let failed = |cause| Error::Conflict(format!("`{name}` has no state, as it has been halted: {cause}"));
            return Ok(Err(failure.map_or_else(|| Error::no_program(name), failed)));
        };
        let listed = program.listed.clone();
        let wanted = match keys(listed.definition.program(), question) {
            Ok(wanted) => wanted,
            Err(error) => return Ok(Err(error)),
        };
        let mut found = Vec::new();
        for alike in wanted.chunk_by(|a, b| a.1 == b.1) {
            let key: Vec<_> = alike[0].1.iter().map(String::as_str).collect();
            let is_wanted = |state: &stepper::KeyState| alike.iter().any(|(machine, _)| *machine == state.machine);
            match program.engine.look_up(&key) {
                Ok(states) => found.extend(states.into_iter().filter(is_wanted).map(describe)),
                Err(trouble) => return self.crew.settle(name, trouble).and_then(|()| self.answer(question)),
            }
        }
        program.output.gauges.stir();
        Ok(Ok(found))
    }
}

/// Each machine that could have the key, with the text of each of the key's values.
fn keys<'a>(program: &'a Program, question: &Question) -> Result<Vec<(&'a str, Vec<String>)>, Error> {
    let is_asked = |it: &Machine| !it.is_stateless() && question.machine.as_ref().is_none_or(|name| *name == it.name);
    let machines = program.nodes.iter().filter_map(|node| if let Node::Machine(it) = node { Some(it) } else { None });
    let machines: Vec<_> = machines.filter(|machine| is_asked(machine)).collect();
    if let (Some(machine), []) = (&question.machine, &machines[..]) {
        return Err(Error::NotFound(format!(
            "`{}` has no machine `{}` with state",
            question.program,
            machine.escape_debug()
        )));
    }
    let key = |machine: &&'a Machine| Some((machine.name.as_str(), texts(&machine.key, &question.key)?));
    let keys: Vec<_> = machines.iter().filter_map(key).collect();
    if keys.is_empty() && !machines.is_empty() {
        let mut shapes: Vec<_> = machines.iter().map(|machine| format!("`{}`", machine.key)).collect();
        shapes.dedup();
        return Err(Error::Invalid(format!("the key fits no machine; give it as JSON for {}", shapes.join(" or "))));
    }
    Ok(keys)
}

/// A key is an object, or for one field just its value, in which text needs no quotes.
fn texts(ty: &Type, key: &str) -> Option<Vec<String>> {
    let mut texts = Vec::new();
    match (serde_json::from_str(key), ty.fields()) {
        (Ok(object @ Value::Object(_)), _) if flatten(ty, &object, &mut texts).is_some() => {}
        (_, []) if key.is_empty() => {}
        (Ok(Value::String(text)), [_]) => texts = vec![text],
        (Ok(Value::Object(_)), _) => return None,
        (_, [_]) => texts = vec![key.to_owned()],
        _ => return None,
    }
    Some(texts)
}

fn flatten(ty: &Type, value: &Value, texts: &mut Vec<String>) -> Option<()> {
    match (ty.required(), value) {
        (Type::Record(fields), Value::Object(members)) if fields.len() == members.len() => {
            return fields.iter().try_for_each(|field| flatten(&field.ty, members.get(&*field.name)?, texts));
        }
        (Type::Record(_), _) | (_, Value::Object(_) | Value::Array(_)) => return None,
        (_, Value::String(text)) => texts.push(text.clone()),
        (_, scalar) => texts.push(scalar.to_string()),
    }
    Some(())
}

fn describe(stepper::KeyState { machine, key, state, variables, timers }: stepper::KeyState) -> KeyState {
    let json = |text| RawValue::from_string(text).expect("the engine writes JSON");
    let members: Vec<_> =
        variables.into_iter().map(|(name, value)| format!("{}:{value}", Value::String(name))).collect();
    let (vars, timers) =
        (format!("{{{}}}", members.join(",")), timers.iter().map(|&(_, due)| time_text(due)).collect());
    KeyState { machine, key: json(key), state, vars: json(vars), timers }
}
