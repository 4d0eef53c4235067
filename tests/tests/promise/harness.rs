//! Runs a program one way, and keeps all that can be seen of the run.

use std::io;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use tappet::internal::events::{Encoder, EventRef, Reject, Sink, Type, json};
use tappet::internal::{Executable, Job, Options, Report, RunError, Snapshot, Until, executable, ir};
use tappet::{CompileError, Compiler, Program};

use crate::inputs::{Record, sources};

/// A run that writes more than this is stopped.
const OUTPUT_BYTES_MAX: usize = 600_000;
pub const TOO_MUCH_OUTPUT: &str = "there is too much output";

/// Compiles with the functions that generated programs declare.
pub fn compile(text: &str, step_budget: u64) -> Result<Program, CompileError> {
    let halve = |number: i64| if number % 7 == 5 { Err(format!("{number} cannot be halved")) } else { Ok(number / 2) };
    let label = |name: &str, number: Option<f64>| number.map(|number| format!("{name:.20}={number:e}"));
    let digest = |whole: &str| {
        let hash = xxhash_rust::xxh3::xxh3_64(whole.as_bytes());
        format!("{:x}", hash >> 32).repeat(1 + hash as usize % 3)
    };
    let compiler = Compiler::new().step_budget(step_budget).function("halve", halve).function("label", label);
    compiler.function("digest", digest).compile_text("case.flow", text)
}

/// All that the output must not depend on.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub interpret: bool,
    pub workers: usize,
    pub slices: usize,
    pub batch: usize,
    /// The records in each block of a source.
    pub block: usize,
}

impl Setup {
    pub const REFERENCE: Setup = Setup { interpret: true, workers: 1, slices: 1, batch: 4096, block: 4096 };
    pub const NATIVE: Setup = Setup { interpret: false, ..Setup::REFERENCE };
}

/// All that the output may depend on.
#[derive(Clone)]
pub struct Task {
    pub program: Program,
    pub records: Vec<Record>,
    /// Whether one source feeds all the inputs.
    pub is_mixed: bool,
    /// The outputs that each sink takes.
    pub sinks: Vec<Vec<usize>>,
    pub until: Option<Until>,
    pub strict: bool,
    pub state_bytes_max: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trace {
    /// What each sink was given.
    pub sinks: Vec<String>,
    pub rejects: Vec<Reject>,
    pub written: Vec<u64>,
    pub pending_timers: u64,
    pub error: Option<String>,
}

impl Task {
    /// A plain run into one sink.
    pub fn new(program: Program, records: Vec<Record>) -> Task {
        let sinks = vec![(0..program.outputs().count()).collect()];
        let state_bytes_max = Options::default().state_bytes_max;
        Task { program, records, is_mixed: true, sinks, until: None, strict: false, state_bytes_max }
    }

    fn executable(&self) -> &Executable {
        executable(&self.program)
    }

    pub fn ir(&self) -> &ir::Program {
        self.executable().program()
    }

    pub fn run(&self, setup: Setup) -> Trace {
        self.run_part(setup, None, None).0
    }

    /// Stops after `entries`, and goes on from the snapshot's bytes with the second setup.
    pub fn run_in_two(&self, [before, after]: [Setup; 2], entries: u64) -> Trace {
        let (mut whole, snapshot) = self.run_part(before, None, Some(entries));
        let Some(snapshot) = snapshot else { return whole };
        let snapshot = Snapshot::from_bytes(&snapshot.to_bytes()).expect("a snapshot reads back");
        let (rest, _) = self.run_part(after, Some(snapshot), None);
        whole.sinks.iter_mut().zip(&rest.sinks).for_each(|(whole, rest)| *whole += rest);
        whole.written.iter_mut().zip(&rest.written).for_each(|(whole, rest)| *whole += rest);
        whole.rejects.extend(rest.rejects);
        Trace { pending_timers: rest.pending_timers, error: rest.error, ..whole }
    }

    pub fn run_part(&self, setup: Setup, resume: Option<Snapshot>, entries: Option<u64>) -> (Trace, Option<Snapshot>) {
        self.run_with(setup, |executable, mut job| {
            (job.resume, job.options.suspend_after) = (resume, entries);
            executable.run(job)
        })
    }

    pub fn run_with(
        &self,
        setup: Setup,
        run: impl FnOnce(&Executable, Job) -> Result<Report, RunError>,
    ) -> (Trace, Option<Snapshot>) {
        let ir = self.ir();
        let types = ir.outputs.iter().map(|output| (output.name.clone(), ir.streams[output.stream].event.clone()));
        let encoder = Lines(types.collect());
        let texts: Vec<Arc<Mutex<Vec<u8>>>> = self.sinks.iter().map(|_| Arc::default()).collect();
        let rejects = Arc::new(Mutex::new(Vec::new()));
        let count = |count| NonZeroUsize::new(count).expect("a count is not zero");

        let mut job = Job::default();
        job.sources = sources(ir, &self.records, self.is_mixed, setup.block);
        for (outputs, text) in self.sinks.iter().zip(&texts) {
            job.sinks.push(Box::new(Memory { outputs: outputs.clone(), encoder: encoder.clone(), text: text.clone() }));
        }
        let heard = rejects.clone();
        job.on_reject = Some(Box::new(move |reject| {
            heard.lock().unwrap().push(reject.clone());
            Ok(())
        }));
        job.options.interpret = setup.interpret;
        job.options.workers = count(setup.workers);
        job.options.slices = Some(count(setup.slices));
        job.options.batch = count(setup.batch);
        job.options.until = self.until;
        job.options.strict = self.strict;
        job.options.state_bytes_max = self.state_bytes_max;

        let outcome = run(self.executable(), job);
        let sinks = texts.iter().map(|text| String::from_utf8(text.lock().unwrap().clone()).expect("output is UTF-8"));
        let trace = Trace { sinks: sinks.collect(), rejects: rejects.lock().unwrap().clone(), ..Trace::default() };
        match outcome {
            Ok(report) => {
                (Trace { written: report.written, pending_timers: report.pending_timers, ..trace }, report.snapshot)
            }
            Err(RunError::Strict(reject)) => (Trace { error: Some(format!("stopped at {reject}")), ..trace }, None),
            Err(error) => (Trace { error: Some(error.to_string()), ..trace }, None),
        }
    }
}

impl Trace {
    /// The first way in which `found` differs from this.
    pub fn difference(&self, found: &Trace) -> Option<String> {
        let [expected, found] = [self, found].map(|trace| {
            let rejects = trace.rejects.iter().map(|reject| format!("{reject}: {:?}", reject.record));
            let mut parts =
                vec![("the error", Vec::from_iter(trace.error.clone())), ("the rejects", rejects.collect())];
            parts.extend(trace.sinks.iter().map(|text| ("the output", text.lines().map(str::to_owned).collect())));
            parts.push(("the whole rejects", trace.rejects.iter().map(|reject| format!("{reject:?}")).collect()));
            parts.push(("the counts written", vec![format!("{:?}", trace.written)]));
            parts.push(("the pending timers", vec![trace.pending_timers.to_string()]));
            parts
        });
        let ((part, expected), (_, found)) = expected.iter().zip(&found).find(|(expected, found)| expected != found)?;
        let at = expected.iter().zip(found).take_while(|(expected, found)| expected == found).count();
        let [expected, found] = [expected, found].map(|lines| lines.get(at).map_or("nothing", String::as_str));
        Some(format!("a difference in {part}, at line {}\nexpected: {expected}\n   found: {found}", at + 1))
    }
}

/// Writes a line for each event: its output's name and its JSON.
#[derive(Clone)]
struct Lines(Vec<(String, Type)>);

impl Encoder for Lines {
    fn encode(&mut self, events: &[EventRef<'_>], out: &mut Vec<u8>) {
        for event in events {
            let (name, ty) = &self.0[event.stream as usize];
            let value = event.row().to_value(ty);
            // JSON writes NaN and both infinities as null.
            let debug = format!("{value:?}");
            let hidden = debug
                .split("Float(")
                .skip(1)
                .filter_map(|rest| ["NaN", "inf", "-inf"].into_iter().find(|odd| rest.starts_with(odd)));
            let hidden: String = hidden.map(|odd| format!(" {odd}")).collect();
            out.extend(format!("{name} {}{hidden}\n", json::value_text(ty, &value)).bytes());
        }
    }
}

struct Memory {
    outputs: Vec<usize>,
    encoder: Lines,
    text: Arc<Mutex<Vec<u8>>>,
}

impl Sink for Memory {
    fn outputs(&self) -> &[usize] {
        &self.outputs
    }

    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(self.encoder.clone())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut text = self.text.lock().unwrap();
        text.extend_from_slice(bytes);
        if text.len() > OUTPUT_BYTES_MAX { Err(io::Error::other(TOO_MUCH_OUTPUT)) } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
