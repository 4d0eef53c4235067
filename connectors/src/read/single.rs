//! Reads one JSON object at a time, on the caller's thread.

use std::sync::Arc;

use tappet_events::{InputSpec, Rows, SourceError};

use super::builder::Builder;
use super::object::ObjectReader;
use super::plan::Plan;
use crate::values::Clock;
use crate::{InputFormat, ReadOptions};

/// Reads objects by the same rules as a source of JSON Lines.
pub struct JsonDecoder {
    builder: Builder,
    objects: ObjectReader,
    nesting_max: usize,
}

impl JsonDecoder {
    pub fn new(spec: &InputSpec) -> Result<JsonDecoder, SourceError> {
        let plan = Plan::new(spec, Some(InputFormat::JsonLines))
            .map_err(|cause| SourceError(format!("cannot read the input `{}`: {cause}", spec.name)))?;
        let nesting_max = ReadOptions::default().nesting_max;
        Ok(JsonDecoder {
            objects: ObjectReader::new(&plan),
            builder: Builder::new(Arc::new(plan), nesting_max),
            nesting_max,
        })
    }

    /// Appends the event to `rows`, which have the input's width, or leaves them as they were and says why.
    pub fn decode(&mut self, json: &[u8], rows: &mut Rows) -> Result<(), String> {
        simdutf8::basic::from_utf8(json).map_err(|_| "the JSON is not UTF-8".to_owned())?;
        self.builder.clocks.iter_mut().for_each(Clock::carry_on);
        std::mem::swap(rows, &mut self.builder.rows);
        let outcome = self.objects.read(json, self.nesting_max, &mut self.builder);
        std::mem::swap(rows, &mut self.builder.rows);
        self.objects.lookalikes.clear();
        outcome.map_err(|flaw| match flaw.describe(json, Some(&self.builder.plan), self.nesting_max) {
            (Some(field), cause) => format!("field `{field}`: {cause}"),
            (None, cause) => cause,
        })
    }
}
