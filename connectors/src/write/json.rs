//! Events as JSON objects, by a list of steps that is worked out once for each output.

use tappet_events::{Encoder, EventRef, Row, Type, json};

use super::scalars::{self, TimeWriter};
use super::{OutputSpec, by_index};

pub struct JsonEncoder {
    plans: Vec<Vec<Step>>,
}

/// Fixed text, and then a value.
struct Step {
    lead: [u8; 32],
    lead_length: usize,
    /// The word of the value.
    offset: usize,
    what: What,
}

enum What {
    Nothing,
    Int,
    Float,
    Bool,
    Text,
    Time(TimeWriter),
    /// An optional's flag. A null takes the place of this many steps.
    Flag(usize),
    Other(Type),
}

#[derive(Default)]
struct Planner {
    steps: Vec<Step>,
    lead: Vec<u8>,
}

impl Planner {
    fn step(&mut self, offset: usize, what: What) {
        let lead = std::mem::take(&mut self.lead);
        let (whole, last) = lead.split_at(lead.len().saturating_sub(1) / 32 * 32);
        let step = |text: &[u8], what| {
            let mut lead = [0; 32];
            lead[..text.len()].copy_from_slice(text);
            Step { lead, lead_length: text.len(), offset, what }
        };
        self.steps.extend(whole.chunks(32).map(|text| step(text, What::Nothing)));
        self.steps.push(step(last, what));
    }

    fn value(&mut self, ty: &Type, offset: usize) {
        match ty {
            Type::Int => self.step(offset, What::Int),
            Type::Float => self.step(offset, What::Float),
            Type::Bool => self.step(offset, What::Bool),
            Type::Text => self.step(offset, What::Text),
            Type::Time => {
                self.lead.push(b'"');
                self.step(offset, What::Time(TimeWriter::default()));
                self.lead.push(b'"');
            }
            Type::Optional(inner) => {
                self.step(offset, What::Nothing);
                let flag = self.steps.len() - 1;
                self.value(inner, offset + 1);
                if !self.lead.is_empty() {
                    self.step(offset, What::Nothing);
                }
                self.steps[flag].what = What::Flag(self.steps.len() - flag - 1);
            }
            Type::Record(_) => self.record(ty, offset, None),
            _ => self.step(offset, What::Other(ty.clone())),
        }
    }

    /// `stream` follows the first field, which is an event's time.
    fn record(&mut self, ty: &Type, offset: usize, stream: Option<&str>) {
        self.lead.push(b'{');
        for (index, field) in ty.fields().iter().enumerate() {
            self.lead.extend((index > 0).then_some(b','));
            json::write_text(field.name.as_bytes(), &mut self.lead);
            self.lead.push(b':');
            self.value(&field.ty, offset + ty.field_offset(index));
            if let (0, Some(stream)) = (index, stream) {
                self.lead.extend_from_slice(b",\"stream\":");
                json::write_text(stream.as_bytes(), &mut self.lead);
            }
        }
        self.lead.push(b'}');
    }
}

impl JsonEncoder {
    /// Each event is written between `before` and `after`.
    pub fn new(outputs: &[OutputSpec], before: &str, after: &str) -> JsonEncoder {
        let plans = by_index(outputs, |output| {
            let mut planner = Planner { steps: Vec::new(), lead: before.into() };
            planner.record(&output.event, 0, (outputs.len() > 1).then_some(&output.name));
            planner.lead.extend_from_slice(after.as_bytes());
            planner.step(0, What::Nothing);
            planner.steps
        });
        JsonEncoder { plans }
    }
}

impl Encoder for JsonEncoder {
    fn encode(&mut self, events: &[EventRef<'_>], out: &mut Vec<u8>) {
        for event in events {
            write_event(&mut self.plans[event.stream as usize], event.row(), out);
        }
    }
}

#[inline(always)]
fn write_event(steps: &mut [Step], row: Row<'_>, out: &mut Vec<u8>) {
    let mut steps = steps.iter_mut();
    while let Some(step) = steps.next() {
        scalars::append(&step.lead, step.lead_length, out);
        let word = row.words[step.offset];
        match &mut step.what {
            What::Nothing => {}
            What::Int => scalars::write_int(word as i64, out),
            What::Float => json::write_float(f64::from_bits(word), out),
            What::Bool if word != 0 => out.extend_from_slice(b"true"),
            What::Bool => out.extend_from_slice(b"false"),
            What::Text => scalars::write_text(row.skip(step.offset), out),
            What::Time(writer) => writer.write(word as i64, out),
            What::Flag(_) if word != 0 => {}
            What::Flag(skipped) => {
                out.extend_from_slice(b"null");
                steps.nth(*skipped - 1);
            }
            What::Other(ty) => json::write_value(ty, &row.skip(step.offset).to_value(ty), out),
        }
    }
}
