//! Random inputs, pipes and outputs.

use std::sync::Arc;

use tappet::internal::events::Type;

use super::machine::Shape;
use super::scope::Scope;
use super::{Generator, join};

#[derive(Clone)]
pub struct Stream {
    /// A pipe that gives it.
    pub text: String,
    pub event: Type,
    pub key: Type,
}

impl Stream {
    fn then(&self, step: &str) -> Stream {
        Stream { text: format!("{}\n  | {step}", self.text), ..self.clone() }
    }
}

impl Generator {
    pub fn pipes(&self) -> String {
        let mut text = String::new();
        let mut streams = Vec::new();
        for _ in 0..self.random.pick(&[1, 1, 2, 2, 3]) {
            let (name, event) = (self.name("source"), self.event_type());
            let option = self.random.pick(&["", "", "", " late 2s", " late any", " as arrived"]);
            // An input without times is read before the others.
            let is_timed = streams.is_empty() || self.random.chance(85);
            let declared = if is_timed { event.clone() } else { Type::Record(event.fields()[1..].into()) };
            text += &format!("input {name}: {}{}\n", self.event_name(&declared), if is_timed { option } else { "" });
            streams.push(Stream { text: name, event, key: Type::unit() });
        }
        let stages = self.random.between(1, 5);
        for stage in 1..=stages {
            let made = self.stage(&streams, &mut text);
            for stream in made {
                let name = self.name("stream");
                let keyword = if stage == stages || self.random.chance(65) { "output" } else { "let" };
                text += &format!("{keyword} {name} = {}\n", stream.text);
                streams.push(Stream { text: name, ..stream });
            }
        }
        text
    }

    /// The streams of one more stage. Any earlier stream may feed it, which makes fan-out and diamonds.
    fn stage(&self, streams: &[Stream], text: &mut String) -> Vec<Stream> {
        let other = || self.stateless(self.random.pick(streams));
        let first = if self.random.chance(50) { self.stateless(streams[streams.len() - 1].clone()) } else { other() };
        let keeps_key = self.random.chance(if first.key.fields().is_empty() { 10 } else { 50 });
        let first = if keeps_key { first } else { self.by(&first, &self.stream_key()) };
        let partner = || {
            let stream = other();
            if stream.key == first.key { stream } else { self.by(&stream, &first.key) }
        };
        let made = match self.random.below(24) {
            0 | 1 => {
                let rest = join(0..self.random.between(1, 2), |_| {
                    let stream = partner();
                    if stream.event == first.event { stream.text } else { self.map(&stream, &first.event).text }
                });
                Stream { text: format!("merge({}, {rest})", first.text), ..first.clone() }
            }
            2..5 => self.operator(&first),
            5 | 6 => self.operator_of_two(&first, &partner()),
            7 | 8 => self.pattern(&[first.clone(), partner()][..self.random.between(1, 2)]),
            _ => {
                let mut read = vec![(first.clone(), false)];
                for _ in 0..self.random.pick(&[0, 0, 1, 1, 1, 2]) {
                    read.push(if self.random.chance(50) { (other(), true) } else { (partner(), false) });
                }
                let shape = Shape {
                    key: first.key.clone(),
                    ports: read.iter().map(|(stream, is_shared)| (stream.event.clone(), *is_shared)).collect(),
                    outputs: (0..self.random.pick(&[1, 1, 1, 2, 3])).map(|_| self.event_type()).collect(),
                };
                let call = format!("{}({})", self.machine(&shape), join(&read, |(stream, _)| stream.text.clone()));
                let stream =
                    |text, event: &Type| self.stateless(Stream { text, event: event.clone(), key: first.key.clone() });
                if let [event] = &shape.outputs[..] {
                    return vec![stream(call, event)];
                }
                let name = self.name("several");
                *text += &format!("let {name} = {call}\n");
                return shape
                    .outputs
                    .iter()
                    .enumerate()
                    .map(|(index, event)| stream(format!("{name}.o{index}"), event))
                    .collect();
            }
        };
        vec![self.stateless(made)]
    }

    /// `stream`, perhaps through a `filter` or a `map`.
    fn stateless(&self, stream: Stream) -> Stream {
        match self.random.below(16) {
            0 => stream.then(&format!("filter({} or .n > 1)", self.condition(&Scope::dotted(&stream.event), 1))),
            1 if self.random.chance(30) => {
                stream.then(&format!("filter({})", self.lambda(&stream.event, &Type::Bool, &Scope::default(), 2)))
            }
            4 if self.random.chance(10) => {
                // More than the engine fuses into one stage.
                (0..20).fold(stream, |stream, step| {
                    stream.then(&format!("map((row) => ({{ ..row, n: row.n + {} }}))", step % 2))
                })
            }
            2 | 3 => self.stateless(self.map(&stream, &self.event_type())),
            _ => stream,
        }
    }

    fn by(&self, stream: &Stream, key: &Type) -> Stream {
        let record = self.record(key, &Scope::dotted(&stream.event), self.random.pick(&[0, 0, 1, 2]));
        Stream { key: key.clone(), ..stream.then(&format!("by {record}")) }
    }

    fn map(&self, stream: &Stream, event: &Type) -> Stream {
        let timeless = Type::Record(event.fields()[1..].into());
        let record = self.record(&timeless, &Scope::dotted(&stream.event), 2);
        Stream { event: event.clone(), ..stream.then(&format!("map({record})")) }
    }

    /// An operator's output, of which `known` names some fields, made into an event of a known type.
    /// All its fields go into a text, so that none goes unchecked.
    pub fn settle(&self, text: String, key: &Type, known: Type) -> Stream {
        let event = self.event_type();
        let scope = Scope::default().with("row", &known);
        let fields = join(&event.fields()[1..], |field| match &*field.name {
            "s" => "s: \"{row}\"".to_owned(),
            name => format!("{name}: {}", self.expression(&field.ty, &scope, 1)),
        });
        Stream { text, event, key: key.clone() }.then(&format!("map((row) => ({{ {fields} }}))"))
    }

    pub fn span(&self) -> &'static str {
        self.random.pick(&["250ms", "1s", "2s", "3s", "10s"])
    }

    fn operator(&self, stream: &Stream) -> Stream {
        let scope = Scope::dotted(&stream.event);
        let of = |ty: &Type| self.expression(ty, &scope, 1);
        let summaries = || {
            format!(
                "{{ total: count(), {} }}",
                join(0..self.random.between(1, 3), |index| format!("u{index}: {}", self.summary(&scope)))
            )
        };
        let (span, counted) = (self.span(), Type::record([("total", Type::Int)]));
        let (step, known) = match self.random.below(12) {
            0 | 1 => (format!("sliding({span}, {})", summaries()), counted),
            2 => (format!("recent({}, {})", self.random.between(1, 4), summaries()), counted),
            3 => (format!("running({})", summaries()), counted),
            4 | 5 => (format!("tumbling({span}, {})", summaries()), counted),
            6 => (format!("hopping({}, 1s, {})", self.random.pick(&["1s", "3s", "2500ms"]), summaries()), counted),
            7 => (format!("session({span}, {})", summaries()), counted),
            8 => return stream.then(&format!("{}({span})", self.random.pick(&["dedupe", "throttle"]))),
            9 => (format!("silence({span})"), Type::record([("time", Type::Time)])),
            10 => {
                let step =
                    format!("top({}, {}, {})", self.random.between(1, 3), of(&self.scalar_type()), of(&Type::Int));
                (step, Type::record([("rank", Type::Int)]))
            }
            _ => {
                let item = self.any_type();
                (format!("flatten({})", of(&Type::List(Arc::new(item.clone())))), Type::record([("item", item)]))
            }
        };
        self.settle(stream.then(&step).text, &stream.key, known)
    }

    fn summary(&self, scope: &Scope) -> String {
        let of = |ty: Type| self.expression(&if self.random.chance(25) { ty.optional() } else { ty }, scope, 1);
        let number = || of(self.random.pick(&[Type::Int, Type::Float]));
        match self.random.below(10) {
            0..4 => format!("{}({})", self.random.pick(&["sum", "sum", "mean", "stddev", "median"]), number()),
            4 => format!("{}({}, 0.25)", self.random.pick(&["quantile", "trimmed_mean"]), number()),
            5..8 => format!(
                "{}({})",
                self.random.pick(&["min", "max", "distinct"]),
                of(self.random.pick(&[Type::Int, Type::Float, Type::Text]))
            ),
            _ => format!("{}({})", self.random.pick(&["first", "last", "collect"]), of(self.scalar_type())),
        }
    }

    fn operator_of_two(&self, left: &Stream, right: &Stream) -> Stream {
        let (a, b) = (&left.text, &right.text);
        let (text, known) = match self.random.below(4) {
            0 => {
                return Stream {
                    text: format!("during({a}, {b}\n  | filter(.n > 0), {b}\n  | filter(.n == 0))"),
                    ..left.clone()
                };
            }
            1 => {
                let id = self.key_type();
                let [wanted, id] = [left, right].map(|stream| self.expression(&id, &Scope::dotted(&stream.event), 0));
                (format!("lookup({a}, {b}, {wanted}, {id})"), Type::record([("found", right.event.clone().optional())]))
            }
            _ => {
                let text = format!(
                    "{}({a}, {b}, within: {})",
                    self.random.pick(&["join", "left_join"]),
                    self.random.pick(&["250ms", "1s"])
                );
                (text, Type::record([("left", left.event.clone()), ("right", right.event.clone().optional())]))
            }
        };
        self.settle(text, &left.key, known)
    }
}
