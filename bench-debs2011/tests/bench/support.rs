//! Runs a program on typed events and gives its output as JSON Lines.

use std::io;
use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock, Mutex};

use serde_json::Value as Json;
use tappet::Program;
use tappet::internal::events::{Encoder, EventRef, Type, Value, json};
use tappet::internal::{self, Job, Options, Sink, Snapshot};
use tappet_bench::feed::{self, BlockSource, Blocks};
use tappet_bench::game::{self, Event, Scorer};
use tappet_bench::harness;
use tappet_bench::out::JsonLines;
use tappet_bench::workloads::TRIVIA;

pub static TRIVIA_FLOW: LazyLock<Program> = LazyLock::new(|| harness::compile(&TRIVIA).unwrap());

pub fn interpreted() -> Options {
    let mut options = Options::default();
    options.interpret = true;
    options
}

pub fn compiled(workers: usize, slices: usize, batch: usize) -> Options {
    let mut options = Options::default();
    options.workers = NonZeroUsize::new(workers).unwrap();
    options.slices = NonZeroUsize::new(slices);
    options.batch = NonZeroUsize::new(batch).unwrap();
    options
}

pub fn blocks(events: &[Event]) -> Blocks {
    let (count, mut events) = (events.len() as u64, Vec::from(events).into_iter());
    feed::generate(game::WIDTHS, Box::new(move |rows| events.next().unwrap().push(rows)), count)
}

/// What the Rust scorer makes of a game.
pub fn scored(events: &[Event]) -> String {
    let (mut scorer, mut out) = (Scorer::default(), JsonLines::new(game::OUTPUTS));
    events.iter().for_each(|event| scorer.play(event.clone(), &mut out));
    scorer.end(&mut out);
    String::from_utf8(out.bytes).unwrap()
}

pub fn run(program: &Program, blocks: Blocks, options: Options) -> String {
    run_from(None, program, blocks, options).0
}

pub fn run_from(
    resume: Option<Snapshot>,
    program: &Program,
    blocks: Blocks,
    options: Options,
) -> (String, Option<Snapshot>) {
    let executable = internal::executable(program);
    let ir = executable.program();
    let types = ir.outputs.iter().map(|output| (output.name.clone(), ir.streams[output.stream].event.clone()));
    let sink = Lines { outputs: (0..ir.outputs.len()).collect(), types: types.collect(), bytes: Arc::default() };
    let mut job = Job::default();
    job.sources.push(Box::new(BlockSource::new(ir.inputs.len(), blocks)));
    job.sinks.push(Box::new(sink.clone()));
    (job.options, job.resume) = (options, resume);
    job.options.strict = true;
    let report = executable.run(job).unwrap();
    let bytes = sink.bytes.lock().unwrap().clone();
    (String::from_utf8(bytes).unwrap(), report.snapshot)
}

pub fn records(lines: &str) -> Vec<Json> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Shows only the first line that differs.
#[track_caller]
pub fn assert_same(found: &str, expected: &str, case: &str) {
    for (number, (found, expected)) in found.lines().zip(expected.lines()).enumerate() {
        assert_eq!(found, expected, "{case}, line {}", number + 1);
    }
    assert_eq!(found.lines().count(), expected.lines().count(), "{case}");
}

#[derive(Clone)]
struct Lines {
    outputs: Vec<usize>,
    types: Vec<(String, Type)>,
    bytes: Arc<Mutex<Vec<u8>>>,
}

impl Sink for Lines {
    fn outputs(&self) -> &[usize] {
        &self.outputs
    }

    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(self.clone())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.bytes.lock().unwrap().extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Encoder for Lines {
    fn encode(&mut self, events: &[EventRef<'_>], out: &mut Vec<u8>) {
        for event in events {
            let (name, ty) = &self.types[event.stream as usize];
            let value: Value = event.row().to_value(ty);
            let mut line = json::value_text(ty, &value);
            if self.types.len() > 1 {
                line = line.replacen(',', &format!(",\"stream\":\"{name}\","), 1);
            }
            out.extend(line.bytes().chain(*b"\n"));
        }
    }
}
