//! Runs a pattern over two streams of one type, in both engines.

use std::io;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use tappet::internal::events::time::SECOND;
use tappet::internal::events::{
    Block, Encoder, EventRef, Origin, Place, Reject, Rows, Sink, Source, SourceError, Type, Value, json, wire,
};
use tappet::internal::{Job, Report, Until, executable};
use tappet::{Compiler, Program};

/// Comes after the pattern, so that a fault's line is the line within the pattern.
pub const PRELUDE: &str = "
event Item { time: time, n: int, side: int, user: int, kind: int, v: int?, w: float }
input items: Item
";
pub const PLAIN_PIPES: &str = "
output matches = P(items | filter(.side == 0) | by .user, items | filter(.side == 1) | by .user)
";

#[derive(Clone, Copy, Debug, Default)]
pub struct Item {
    pub second: i64,
    /// Its position in the input.
    pub n: i64,
    /// 0 for the stream `a`, and 1 for `b`.
    pub side: i64,
    pub user: i64,
    pub kind: i64,
    pub v: Option<i64>,
    pub w: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Interpreted,
    Compiled,
}

pub const ENGINES: [Engine; 2] = [Engine::Interpreted, Engine::Compiled];

pub struct Outcome {
    /// Each match's time, and its other fields as JSON with commas between.
    pub matches: Vec<(i64, String)>,
    pub rejects: Vec<Reject>,
    pub report: Report,
    pub took: Duration,
}

/// `pattern` declares `P(a: Item, b: Item)`.
pub fn compile_with(compiler: Compiler, pattern: &str, pipes: &str) -> Program {
    let text = format!("{pattern}{PRELUDE}{pipes}");
    let program = compiler.compile_text("case.flow", &text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert_eq!(program.warnings(), None, "{text}");
    program
}

pub fn compile(pattern: &str) -> Program {
    compile_with(Compiler::new(), pattern, PLAIN_PIPES)
}

/// Reads `0a 1b7 1a?`: each event's second, its stream, and its `v`, which is otherwise 0.
pub fn items(script: &str) -> Vec<Item> {
    let item = |(word, n): (&str, i64)| {
        let (second, v) = word.split_once(['a', 'b']).unwrap();
        let v = if v.is_empty() { Some(0) } else { v.parse().ok() };
        Item { second: second.parse().unwrap(), n, side: word.contains('b').into(), v, ..Item::default() }
    };
    script.split_whitespace().zip(0..).map(item).collect()
}

/// Runs the script in both engines, with the clock going on to `until`, and gives `second: fields` for each match.
pub fn outcome(program: &Program, script: &str, until: Option<i64>) -> (Vec<String>, Outcome) {
    let [interpreted, compiled] = ENGINES.map(|engine| run(program, engine, &items(script), until));
    assert_eq!((&interpreted.matches, &interpreted.rejects), (&compiled.matches, &compiled.rejects));
    (compiled.matches.iter().map(|(second, fields)| format!("{second}: {fields}")).collect(), compiled)
}

pub fn run(program: &Program, engine: Engine, items: &[Item], until: Option<i64>) -> Outcome {
    run_within(program, engine, items, until, u64::MAX).unwrap_or_else(|error| panic!("{engine:?}: {error}"))
}

pub fn run_within(
    program: &Program,
    engine: Engine,
    items: &[Item],
    until: Option<i64>,
    state_bytes_max: u64,
) -> Result<Outcome, String> {
    let ir = executable(program).program();
    let (input, ty) = (&ir.inputs[0].spec.event, ir.streams[ir.outputs[0].stream].event.clone());
    let mut rows = Rows::new(input.words());
    for item in items {
        let mut fields = vec![Value::Time(item.second * SECOND)];
        fields.extend([item.n, item.side, item.user, item.kind].map(Value::Int));
        fields.extend([item.v.map_or(Value::Null, Value::Int), Value::Float(item.w)]);
        rows.push_value(input, &Value::Record(fields));
    }
    let block = Block { rows: vec![Arc::new(rows)], arrival: Vec::new(), rejects: Vec::new(), origin: Arc::new(Lines) };
    let (written, rejects) = (Arc::new(Mutex::new(Vec::new())), Arc::new(Mutex::new(Vec::new())));

    let mut job = Job::default();
    job.sources.push(Box::new(OneBlock(Some(block))));
    job.sinks.push(Box::new(Memory { ty: ty.clone(), written: written.clone() }));
    let heard = rejects.clone();
    job.on_reject = Some(Box::new(move |reject| {
        heard.lock().unwrap().push(reject.clone());
        Ok(())
    }));
    job.options.interpret = engine == Engine::Interpreted;
    job.options.workers = NonZeroUsize::MIN;
    job.options.until = until.map(|second| Until::Time(second * SECOND));
    if state_bytes_max < job.options.state_bytes_max {
        // Keys that have expired are freed at the end of a batch, so its size counts too.
        (job.options.state_bytes_max, job.options.batch) = (state_bytes_max, NonZeroUsize::new(64).unwrap());
    }
    let start = Instant::now();
    let report = executable(program).run(job).map_err(|error| error.to_string())?;
    let took = start.elapsed();

    let written = written.lock().unwrap();
    let (mut bytes, mut matches) = (&written[..], Vec::new());
    while !bytes.is_empty() {
        let Ok(Value::Record(values)) = wire::take(&ty, &mut bytes) else { panic!("the output does not read back") };
        let Value::Time(time) = values[0] else { panic!("an event starts with its time") };
        let fields = ty.fields().iter().zip(&values).skip(1).map(|(field, value)| json::value_text(&field.ty, value));
        matches.push((time / SECOND, fields.collect::<Vec<_>>().join(",")));
    }
    let rejects = rejects.lock().unwrap().clone();
    Ok(Outcome { matches, rejects, report, took })
}

struct OneBlock(Option<Block>);

impl Source for OneBlock {
    fn inputs(&self) -> &[usize] {
        &[0]
    }

    fn poll(&mut self, _waker: &Waker) -> Poll<Result<Option<Block>, SourceError>> {
        Poll::Ready(Ok(self.0.take()))
    }
}

struct Lines;

impl Origin for Lines {
    fn place(&self, event: usize) -> Place {
        Place { file: "events".into(), line: event as u64 + 1 }
    }

    fn text(&self, _event: usize) -> Option<String> {
        None
    }
}

#[derive(Clone)]
struct Memory {
    ty: Type,
    written: Arc<Mutex<Vec<u8>>>,
}

impl Encoder for Memory {
    fn encode(&mut self, events: &[EventRef<'_>], out: &mut Vec<u8>) {
        events.iter().for_each(|event| wire::put(&self.ty, &event.row().to_value(&self.ty), out));
    }
}

impl Sink for Memory {
    fn outputs(&self) -> &[usize] {
        &[0]
    }

    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(self.clone())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.written.lock().unwrap().extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
