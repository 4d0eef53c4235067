//! Random events for any program, and sources that give them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Poll, Waker};

use tappet::internal::events::time::{MILLISECOND, SECOND};
use tappet::internal::events::{Block, Origin, Place, Reject, RejectKind, Rows, Source, SourceError, Type, Value};
use tappet::internal::ir::Program;

use crate::random::Random;

/// 2024-01-01T00:00:00Z.
pub const START: i64 = 1_704_067_200 * SECOND;
/// Every random time and duration is a multiple of this.
const TICK: i64 = 250 * MILLISECOND;

/// When the input of `seed` starts: mostly in 2024, but also just before 1970 and near both ends of time.
pub fn start(seed: u64, is_generated: bool) -> i64 {
    let last = i64::MAX / TICK * TICK;
    let others = [-20 * SECOND, -last + 5 * SECOND, last - 90 * SECOND];
    let random = Random::new(seed, "start");
    if is_generated && random.chance(25) { random.pick(&others) } else { START }
}

/// A line of input.
#[derive(Clone, Debug)]
pub struct Record {
    pub line: u64,
    pub input: usize,
    /// `None` if it cannot be read.
    pub event: Option<Value>,
}

/// `count` records, with many equal times and a few that are late or malformed.
///
/// Half of the numbers and texts come from `hints`, if it has any of their type.
pub fn records(program: &Program, seed: u64, count: usize, hints: &[Value]) -> Vec<Record> {
    let random = Random::new(seed, "events");
    let is_tidy = random.chance(50);
    // A program with hints is a real one, whose spans may be minutes or hours.
    let scale = if hints.is_empty() { 1 } else { random.pick(&[1, 20, 240]) };
    let mut clock = start(seed, hints.is_empty());
    let record = |line| {
        let gap = TICK * scale * if random.chance(2) { 50 } else { random.pick(&[0, 0, 0, 1, 1, 2, 4, 8]) };
        if clock < i64::MAX - 30 * SECOND {
            clock += gap;
        }
        let input = random.below(program.inputs.len());
        let spec = &program.inputs[input].spec;
        let values = Values { random: &random, clock, hints };
        let Value::Record(mut fields) = values.of(&spec.event) else { unreachable!("an event is a record") };
        let lag = if !is_tidy && random.chance(8) { TICK * scale * random.between(1, 12) as i64 } else { 0 };
        fields[0] = Value::Time(if spec.timed { clock - lag } else { 0 });
        Record { line, input, event: (is_tidy || !random.chance(2)).then_some(Value::Record(fields)) }
    };
    (1..=count as u64).map(record).collect()
}

struct Values<'a> {
    random: &'a Random,
    clock: i64,
    hints: &'a [Value],
}

impl Values<'_> {
    fn of(&self, ty: &Type) -> Value {
        let random = self.random;
        if let Some(hint) = random.find(self.hints, |hint| hint.fits(ty)).filter(|_| random.chance(50)) {
            return hint;
        }
        let length = || 0..if random.chance(2) { 40 } else { random.below(4) };
        let ticks = || TICK * (random.below(25) as i64 - 8);
        match ty {
            Type::Int if random.chance(4) => Value::Int(random.pick(&[i64::MAX, i64::MIN, 1 << 53, -1 << 31, 1000])),
            Type::Int => Value::Int(random.below(8) as i64 - 2),
            Type::Float if random.chance(8) => {
                Value::Float(random.pick(&[f64::NAN, -f64::NAN, f64::INFINITY, -1e308, 1e19]))
            }
            Type::Float => Value::Float(random.pick(&[0.0, -0.0, 0.1, 0.5, 1.0, -2.5, 86.0, 99.5, 1e16])),
            Type::Bool => Value::Bool(random.chance(40)),
            Type::Text => Value::text(random.pick(&[
                "",
                "a",
                "b",
                "a\0",
                " é\n\"",
                "fifteen bytes..",
                "sixteen bytes...",
                "a longer text, number 1",
                "a longer text, number 2",
            ])),
            Type::Time => Value::Time(self.clock + ticks()),
            Type::Duration => Value::Duration(ticks()),
            Type::Optional(_) if random.chance(25) => Value::Null,
            Type::Optional(inner) => self.of(inner),
            Type::Record(fields) => Value::Record(fields.iter().map(|field| self.of(&field.ty)).collect()),
            Type::List(element) | Type::Queue(element) => Value::List(length().map(|_| self.of(element)).collect()),
            Type::Set(keys) => Value::Set(length().map(|_| self.of(keys).canonical()).collect()),
            Type::Map(keys, values) => {
                Value::Map(length().map(|_| (self.of(keys).canonical(), self.of(values))).collect())
            }
            Type::Wide => unreachable!("no event holds a wide number"),
        }
    }
}

/// One source for all the inputs, or one for each, in blocks of at most `block` records.
pub fn sources(program: &Program, records: &[Record], is_mixed: bool, block: usize) -> Vec<Box<dyn Source>> {
    let all: Vec<usize> = (0..program.inputs.len()).collect();
    let source = |inputs: &[usize]| {
        let own: Vec<&Record> = records.iter().filter(|record| inputs.contains(&record.input)).collect();
        let blocks = own.chunks(block).map(|records| block_of(program, inputs, records)).collect();
        Box::new(Blocks { inputs: inputs.to_vec(), blocks }) as Box<dyn Source>
    };
    all.chunks(if is_mixed { all.len() } else { 1 }).map(source).collect()
}

fn block_of(program: &Program, inputs: &[usize], records: &[&Record]) -> Block {
    let event_type = |input: usize| &program.inputs[input].spec.event;
    let mut rows: Vec<Rows> = inputs.iter().map(|&input| Rows::new(event_type(input).words())).collect();
    let (mut arrival, mut rejects, mut lines) = (Vec::new(), Vec::new(), Vec::new());
    for record in records {
        let Some(event) = &record.event else {
            rejects.push((lines.len(), Reject::new(RejectKind::Malformed, place(record.line), "it is not a record")));
            continue;
        };
        let position = inputs.iter().position(|&input| input == record.input).expect("the source feeds this input");
        rows[position].push_value(event_type(record.input), event);
        arrival.extend((inputs.len() > 1).then_some(position as u16));
        lines.push(record.line);
    }
    Block { rows: rows.into_iter().map(Arc::new).collect(), arrival, rejects, origin: Arc::new(Lines(lines)) }
}

fn place(line: u64) -> Place {
    Place { file: "events".into(), line }
}

struct Lines(Vec<u64>);

impl Origin for Lines {
    fn place(&self, event: usize) -> Place {
        place(self.0[event])
    }

    fn text(&self, _event: usize) -> Option<String> {
        None
    }
}

struct Blocks {
    inputs: Vec<usize>,
    blocks: VecDeque<Block>,
}

impl Source for Blocks {
    fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    fn poll(&mut self, _waker: &Waker) -> Poll<Result<Option<Block>, SourceError>> {
        Poll::Ready(Ok(self.blocks.pop_front()))
    }
}
