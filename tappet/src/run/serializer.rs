//! Serde events as rows. They go by way of JSON, so that they are read exactly as a file's are.

use serde::Serialize;
use serde_json::Value as Json;
use tappet_connectors::JsonDecoder;
use tappet_events::time::{SECOND, time_text};
use tappet_events::{InputSpec, Row, Rows, Type};

use super::RunError;

pub struct EventWriter {
    spec: InputSpec,
    decoder: JsonDecoder,
    json: Vec<u8>,
    rows: Rows,
}

impl EventWriter {
    pub fn new(spec: &InputSpec) -> Result<EventWriter, RunError> {
        let decoder = JsonDecoder::new(spec).map_err(RunError::new)?;
        Ok(EventWriter { spec: spec.clone(), decoder, json: Vec::new(), rows: Rows::new(spec.event.words()) })
    }

    /// The row of `event`, which lasts until the next call.
    pub fn write(&mut self, event: &(impl Serialize + ?Sized)) -> Result<Row<'_>, RunError> {
        self.rows.clear();
        match self.decode(event) {
            Ok(()) => Ok(self.rows.row(0)),
            Err(cause) => Err(RunError::new(format!("the event does not fit input `{}`: {cause}", self.spec.name))),
        }
    }

    fn decode(&mut self, event: &(impl Serialize + ?Sized)) -> Result<(), String> {
        self.json.clear();
        serde_json::to_writer(&mut self.json, event).map_err(|error| error.to_string())?;
        if memchr::memmem::find(&self.json, b"\"nanos").is_some() {
            let mut tree = serde_json::to_value(event).map_err(|error| error.to_string())?;
            for (field, how) in self.spec.event.fields().iter().zip(&self.spec.fields) {
                let name = how.from.as_deref().unwrap_or(&field.name);
                let member = match tree.get(name) {
                    Some(_) => tree.get_mut(name),
                    None => name.split('.').try_fold(&mut tree, |parent, step| parent.get_mut(step)),
                };
                member.into_iter().for_each(|member| respell(&field.ty, member));
            }
            self.json.clear();
            serde_json::to_writer(&mut self.json, &tree).map_err(|error| error.to_string())?;
        }
        self.decoder.decode(&self.json, &mut self.rows)
    }
}

/// Where a time or a duration is declared, turns serde's object for a `SystemTime` or `Duration` into text.
fn respell(ty: &Type, json: &mut Json) {
    let total = |json: &Json, seconds: &str, nanoseconds: &str| {
        json[seconds].as_i64()?.checked_mul(SECOND)?.checked_add(json[nanoseconds].as_i64()?)
    };
    match (ty.required(), json) {
        (Type::Time, json) => {
            if let Some(time) = total(json, "secs_since_epoch", "nanos_since_epoch") {
                *json = time_text(time).into();
            }
        }
        (Type::Duration, json) => {
            if let Some(duration) = total(json, "secs", "nanos") {
                *json = format!("{duration}ns").into();
            }
        }
        (Type::Record(fields), Json::Object(members)) => {
            for field in fields.iter() {
                members.get_mut(&*field.name).into_iter().for_each(|member| respell(&field.ty, member));
            }
        }
        (Type::Map(_, ty), Json::Object(members)) => members.values_mut().for_each(|member| respell(ty, member)),
        (Type::List(ty) | Type::Queue(ty) | Type::Set(ty), Json::Array(items)) => {
            items.iter_mut().for_each(|item| respell(ty, item));
        }
        _ => {}
    }
}
