//! Samples as lines that a program's inputs can read, with holes for their times.

use std::future::poll_fn;

use jiff::Timestamp;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use regex::Regex;
use tappet::internal::connectors::{BufferReader, FileSource, InputFormat, Stated};
use tappet::internal::events::{Block, InputSpec, Source, TimeSpelling, Type, Value, json, time};
use tappet::internal::ir;
use tappet_service::block_on;

use crate::limits::{LOAD_BYTES_MAX, LOAD_EVENTS_MAX};

/// For a log whose times have no declared spelling: the usual ones, of which its regular expression takes some.
const LOG_SPELLINGS: [&str; 7] = [
    "%Y-%m-%dT%H:%M:%S%.3f%:z",
    "%Y-%m-%d %H:%M:%S%.3f",
    "%Y-%m-%d %H:%M:%S",
    "%d/%b/%Y:%H:%M:%S %z",
    "%b %e %H:%M:%S",
    "%a %b %d %H:%M:%S %Y",
    "%s",
];

pub struct Tape {
    pub inputs: Vec<Input>,
    /// In the order of their times.
    pub events: Vec<Event>,
    /// The events before this are rows of tables, which are played once.
    pub loop_start: usize,
    /// The input of all the events that loop, if they have the same.
    pub only_input: Option<usize>,
}

pub struct Input {
    pub spec: InputSpec,
    zone: TimeZone,
    matching: Option<Regex>,
    /// How each field is written, if it is a time.
    spellings: Vec<Option<TimeSpelling>>,
}

pub struct Event {
    pub input: usize,
    time: Option<i64>,
    line: Vec<u8>,
    holes: Vec<Hole>,
}

struct Hole {
    at: usize,
    field: usize,
    /// How much later than the event's own time it is.
    after: i64,
}

impl Tape {
    pub fn record(program: &ir::Program, sources: Vec<FileSource>) -> Result<Tape, String> {
        let inputs = program.inputs.iter().map(|input| Input::new(&input.spec)).collect::<Result<_, _>>()?;
        let mut tape = Tape { inputs, events: Vec::new(), loop_start: 0, only_input: None };
        let (events_max, bytes_max) = (LOAD_EVENTS_MAX / sources.len(), LOAD_BYTES_MAX / sources.len());
        let mut first_reject = None;
        for mut source in sources {
            let (mut records, mut bytes) = (0, 0);
            'sample: while let Some(block) = next_block(&mut source)? {
                first_reject = first_reject.or_else(|| block.rejects.first().map(|(_, reject)| reject.to_string()));
                let mut taken = vec![0; block.rows.len()];
                for number in 0..block.len() {
                    let feed = block.arrival.get(number).map_or(0, |&feed| usize::from(feed));
                    let index = source.inputs()[feed];
                    let input = &tape.inputs[index];
                    let value = block.rows[feed].row(taken[feed]).to_value(&input.spec.event);
                    taken[feed] += 1;
                    let event = input.event(index, &value, || block.origin.text(number));
                    (records, bytes) = (records + 1, bytes + event.line.len());
                    tape.events.push(event);
                    if records >= events_max || bytes >= bytes_max {
                        break 'sample;
                    }
                }
                records += block.rejects.len();
                if records >= events_max {
                    break;
                }
            }
        }
        if tape.events.is_empty() {
            return Err(
                first_reject.map_or("the samples have no events".into(), |it| format!("no event can be read: {it}"))
            );
        }
        tape.events.sort_by_key(|event| event.time);
        tape.loop_start = tape.events.iter().position(|event| event.time.is_some()).unwrap_or(0);
        let looped = &tape.events[tape.loop_start..];
        tape.only_input = Some(looped[0].input).filter(|&first| looped.iter().all(|event| event.input == first));
        (0..tape.inputs.len()).try_for_each(|input| tape.settle_spelling(input))?;
        Ok(tape)
    }

    /// Makes sure that the input can read what is written for it, trying other spellings for a log.
    fn settle_spelling(&mut self, input: usize) -> Result<(), String> {
        let Some(first) = self.events.iter().position(|event| event.input == input) else { return Ok(()) };
        let spec = self.inputs[input].spec.clone();
        let mut reader = BufferReader::new(&spec).map_err(|error| error.0)?;
        let mut others = LOG_SPELLINGS.into_iter().filter(|_| spec.matching.is_some());
        loop {
            let (mut line, mut is_read) = (Vec::new(), false);
            self.write(&self.events[first], Timestamp::now().as_nanosecond() as i64, &mut line);
            reader.read(
                "load",
                &line,
                Stated { format: Some(self.inputs[input].format()), decimal: None },
                &mut |block| is_read |= !block.is_empty(),
            );
            if is_read {
                return Ok(());
            }
            let other =
                others.next().ok_or_else(|| format!("cannot write new times that the input `{}` reads", spec.name))?;
            for (spelling, field) in self.inputs[input].spellings.iter_mut().zip(&spec.fields) {
                *spelling = field.spelling.clone().or(Some(TimeSpelling::Pattern(other.into())));
            }
        }
    }

    /// Appends the event's line, as though it had happened at `now`. Gives its length.
    pub fn write(&self, event: &Event, now: i64, out: &mut Vec<u8>) -> usize {
        let (input, start, mut copied) = (&self.inputs[event.input], out.len(), 0);
        for hole in &event.holes {
            out.extend_from_slice(&event.line[copied..hole.at]);
            input.write_time(hole.field, now.saturating_add(hole.after), out);
            copied = hole.at;
        }
        out.extend_from_slice(&event.line[copied..]);
        out.push(b'\n');
        out.len() - start
    }
}

impl Input {
    fn new(spec: &InputSpec) -> Result<Input, String> {
        let zone = spec.zone.as_deref().map_or(Ok(TimeZone::UTC), TimeZone::get).map_err(|error| error.to_string())?;
        let matching = spec.matching.as_deref().map(Regex::new).transpose().map_err(|error| error.to_string())?;
        let spellings = spec.fields.iter().map(|field| field.spelling.clone()).collect();
        Ok(Input { spec: spec.clone(), zone, matching, spellings })
    }

    pub fn format(&self) -> InputFormat {
        if self.matching.is_some() { InputFormat::Lines } else { InputFormat::JsonLines }
    }

    fn event(&self, input: usize, value: &Value, written: impl FnOnce() -> Option<String>) -> Event {
        let values = if let Value::Record(values) = value { &values[..] } else { &[] };
        let time_in = |field: usize| if let Value::Time(time) = values[field] { Some(time) } else { None };
        let mut event =
            Event { input, time: time_in(0).filter(|_| self.spec.timed), line: Vec::new(), holes: Vec::new() };
        let mut fields: Vec<(usize, &str, &Type)> = Vec::new();
        for (index, field) in self.spec.event.fields().iter().enumerate().skip(usize::from(!self.spec.timed)) {
            let column = self.spec.fields[index].from.as_deref().unwrap_or(&field.name);
            if fields.iter().all(|(_, earlier, _)| *earlier != column) {
                fields.push((index, column, &field.ty));
            }
        }
        let own_time = event.time;
        let hole = |field: usize, at| Some(Hole { at, field, after: time_in(field)?.saturating_sub(own_time?) });
        if let Some(matching) = &self.matching {
            let line = written().unwrap_or_default();
            let groups = matching.captures(&line);
            let mut spans: Vec<_> = fields
                .iter()
                .filter_map(|(field, column, _)| Some((groups.as_ref()?.name(column)?.range(), *field)))
                .collect();
            spans.sort_by_key(|(span, _)| span.start);
            let mut copied = 0;
            for (span, field) in spans {
                if span.start >= copied
                    && let Some(hole) = hole(field, event.line.len() + span.start - copied)
                {
                    event.line.extend_from_slice(&line.as_bytes()[copied..span.start]);
                    event.holes.push(hole);
                    copied = span.end;
                }
            }
            event.line.extend_from_slice(&line.as_bytes()[copied..]);
            return event;
        }
        event.line.push(b'{');
        for (position, (field, column, ty)) in fields.into_iter().enumerate() {
            event.line.extend((position > 0).then_some(b','));
            json::write_text(column.as_bytes(), &mut event.line);
            event.line.push(b':');
            match (hole(field, event.line.len()), time_in(field)) {
                (Some(hole), _) => event.holes.push(hole),
                (None, Some(fixed)) => self.write_time(field, fixed, &mut event.line),
                (None, None) => json::write_value(ty, &values[field], &mut event.line),
            }
        }
        event.line.push(b'}');
        event
    }

    fn write_time(&self, field: usize, nanoseconds: i64, out: &mut Vec<u8>) {
        let text = match &self.spellings[field] {
            Some(TimeSpelling::Unix { unit_ns }) => return json::write_int(nanoseconds.div_euclid(*unit_ns), out),
            Some(TimeSpelling::Pattern(pattern)) => {
                let local =
                    Timestamp::from_nanosecond(nanoseconds.into()).map(|it| it.to_zoned_datetime(self.zone.clone()));
                local.and_then(|local| strtime::format(pattern, &local)).unwrap_or_default()
            }
            None => time::time_text(nanoseconds),
        };
        match self.matching {
            Some(_) => out.extend_from_slice(text.as_bytes()),
            None => json::write_text(text.as_bytes(), out),
        }
    }
}

fn next_block(source: &mut FileSource) -> Result<Option<Block>, String> {
    block_on(poll_fn(|context| source.poll(context.waker()))).map_err(|error| error.0)
}
