//! Lists and plots of what was recorded.

use std::cmp::Reverse;

use tappet::internal::events::time::SECOND;
use tappet::internal::events::{Type, Value, json};
use tappet::internal::ir;

use crate::trace::{EventId, StepKind, keyed_source, shown};
use crate::views::{self, Page, StreamKind};
use crate::{Answer, Trace};

pub const PAGE_ROWS_MAX: usize = 500;
const BUCKETS_MAX: usize = 2000;
const KEYS_MAX: usize = 50;

fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Int(number) => Some(*number as f64),
        Value::Float(number) => number.is_finite().then_some(*number),
        Value::Bool(truth) => Some(f64::from(*truth)),
        Value::Duration(nanos) => Some(*nanos as f64 / SECOND as f64),
        _ => None,
    }
}

impl Trace {
    fn maker_of(&self, stream: usize) -> Option<usize> {
        self.ir().nodes.iter().position(|node| node.products().contains(&stream))
    }

    pub fn stream_name(&self, stream: usize) -> &str {
        let ir = self.ir();
        let input = ir.inputs.iter().find(|input| input.stream == stream).map(|input| &*input.spec.name);
        let output = ir.outputs.iter().find(|output| output.stream == stream).map(|output| &*output.name);
        input.or(output).or(self.maker_of(stream).map(|node| ir.nodes[node].name())).unwrap_or_default()
    }

    pub fn overview(&self) -> views::Overview {
        let ir = self.ir();
        let stream = |(number, stream): (usize, &ir::Stream)| views::Stream {
            name: self.stream_name(number).to_owned(),
            kind: match self.maker_of(number) {
                None => StreamKind::Input,
                Some(_) if ir.outputs.iter().any(|output| output.stream == number) => StreamKind::Output,
                Some(_) => StreamKind::Inner,
            },
            node: self.maker_of(number),
            fields: (stream.event.fields().iter())
                .map(|field| views::Field {
                    name: field.name.to_string(),
                    ty: field.ty.to_string(),
                    numeric: matches!(field.ty.required(), Type::Int | Type::Float | Type::Bool | Type::Duration),
                })
                .collect(),
            events: self.streams[number].marks.len(),
        };
        let node = |node: &ir::Node| {
            let machine = if let ir::Node::Machine(machine) = node { Some(machine) } else { None };
            let machine = machine.filter(|machine| !machine.is_stateless());
            views::Node {
                name: node.name().to_owned(),
                stateful: machine.is_some(),
                keyed: !ir.streams[keyed_source(node)].key.fields().is_empty(),
                states: machine.map(|machine| machine.states.clone()).unwrap_or_default(),
            }
        };
        views::Overview {
            running: self.running,
            stopped: self.stopped.clone(),
            steps: self.steps.len(),
            events: ir.inputs.iter().map(|input| self.streams[input.stream].marks.len()).sum(),
            rejects: self.reject_count,
            streams: ir.streams.iter().enumerate().map(stream).collect(),
            nodes: ir.nodes.iter().map(node).collect(),
        }
    }

    pub(crate) fn event_view(&self, id: EventId) -> views::Event {
        let (ty, value, mark) = (&self.ir().streams[id.stream as usize].event, self.value(id), self.mark(id));
        let Value::Record(values) = &value else { unreachable!("an event is a record") };
        views::Event {
            stream: id.stream as usize,
            index: id.index as usize,
            step: mark.step as usize,
            key: self.keys.get(mark.key).json.clone(),
            cells: ty.fields().iter().zip(values).map(|(field, it)| shown(json::plain_text(&field.ty, it))).collect(),
            json: shown(json::value_text(ty, &value)),
        }
    }

    /// The events of a stream, or those of them that are about a key.
    fn select(&self, stream: usize, key: Option<&str>) -> Answer<Vec<u32>> {
        let all = 0..self.stream(stream)?.marks.len() as u32;
        let Some(key) = key.map(|key| self.interest(key)) else { return Ok(all.collect()) };
        Ok(all.filter(|&index| key.covers(EventId { stream: stream as u32, index })).collect())
    }

    /// With a `step`, the page starts at the first event in or after it, and not at `offset`.
    pub fn events(
        &self,
        stream: usize,
        key: Option<&str>,
        step: Option<usize>,
        (offset, limit): (usize, usize),
    ) -> Answer<Page<views::Event>> {
        let (indexes, marks) = (self.select(stream, key)?, &self.streams[stream].marks);
        let from_step = |step| indexes.partition_point(|&index| (marks[index as usize].step as usize) < step);
        let offset = step.map_or(offset, from_step);
        let rows = indexes.iter().skip(offset).take(limit.min(PAGE_ROWS_MAX));
        let rows = rows.map(|&index| self.event_view(EventId { stream: stream as u32, index })).collect();
        Ok(Page { total: indexes.len(), offset, rows })
    }

    pub fn rejects(&self, (offset, limit): (usize, usize)) -> Page<views::Reject> {
        let rows = self.rejects.iter().skip(offset).take(limit.min(PAGE_ROWS_MAX)).cloned().collect();
        Page { total: self.rejects.len(), offset, rows }
    }

    /// Events are placed by the clock of their step, so that every stream has the same buckets.
    pub fn plot(&self, stream: usize, field: Option<&str>, key: Option<&str>, buckets: usize) -> Answer<views::Plot> {
        let (indexes, ty) = (self.select(stream, key)?, &self.ir().streams[stream].event);
        let unknown = |name| format!("`{}` has no field `{name}`", self.stream_name(stream));
        let field = field.map(|name| ty.field_index(name).ok_or_else(|| unknown(name))).transpose()?;
        let field = field.map(|field| (ty.field_offset(field), &ty.fields()[field].ty));
        let (Some(first), Some(last)) = (self.steps.first(), self.steps.last()) else {
            return Ok(views::Plot::default());
        };
        let span = last.now.abs_diff(first.now);
        let width = span / buckets.clamp(1, BUCKETS_MAX) as u64 + 1;
        let starts: Vec<i64> = (0..=span / width).map(|at| first.now.saturating_add_unsigned(at * width)).collect();
        let mut plot = views::Plot {
            times: starts.iter().map(|&start| start as f64 / SECOND as f64).collect(),
            steps: starts.iter().map(|&start| self.steps.partition_point(|step| step.now < start)).collect(),
            counts: vec![0; starts.len()],
            min: vec![None; starts.len()],
            mean: vec![None; starts.len()],
            max: vec![None; starts.len()],
        };
        let (recorded, mut numbers) = (&self.streams[stream], vec![0.0; starts.len()]);
        for index in indexes.into_iter().map(|index| index as usize) {
            let at = (self.steps[recorded.marks[index].step as usize].now.abs_diff(first.now) / width) as usize;
            plot.counts[at] += 1;
            let value = field.map(|(offset, ty)| recorded.rows.row(index).skip(offset).to_value(ty));
            if let Some(value) = value.as_ref().and_then(number) {
                numbers[at] += 1.0;
                plot.min[at] = Some(plot.min[at].map_or(value, |min| min.min(value)));
                plot.max[at] = Some(plot.max[at].map_or(value, |max| max.max(value)));
                plot.mean[at] = Some(plot.mean[at].map_or(value, |mean| mean + (value - mean) / numbers[at]));
            }
        }
        Ok(plot)
    }

    /// The busiest keys that hold `search`.
    pub fn keys(&self, search: &str) -> Vec<views::KeyCount> {
        let keys = self.keys.all.iter().filter_map(|key| Some((key.json.as_ref()?, key)));
        let mut found: Vec<_> = keys.filter(|(json, key)| key.brief.contains(search) || *json == search).collect();
        found.sort_by_key(|(_, key)| (key.brief != search, Reverse(key.turns)));
        found
            .iter()
            .take(KEYS_MAX)
            .map(|(json, key)| views::KeyCount { key: (*json).clone(), turns: key.turns })
            .collect()
    }

    pub(crate) fn input_event(&self, step: usize) -> Option<EventId> {
        if let StepKind::Event { event, .. } = self.steps[step].kind { Some(event) } else { None }
    }
}
