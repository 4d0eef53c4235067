//! What the end-to-end tests share: running a program of one input and one output in memory.

use std::io;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use tappet::Program;
use tappet::internal::events::{
    Block, Encoder, EventRef, Origin, Place, Reject, Rows, Sink, Source, SourceError, Type, Value, wire,
};
use tappet::internal::{Job, Options, Report, RunError, executable};

pub struct Ran {
    /// The output's type.
    pub ty: Type,
    /// The fields of each event.
    pub rows: Vec<Vec<Value>>,
    pub rejects: Vec<Reject>,
    pub report: Report,
    /// The engine's time alone.
    pub took: Duration,
}

/// Runs `program` on one worker, with `rows` as its input.
pub fn run_rows(program: &Program, rows: Rows, configure: impl FnOnce(&mut Options)) -> Result<Ran, RunError> {
    let ir = executable(program).program();
    let ty = ir.streams[ir.outputs[0].stream].event.clone();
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
    job.options.workers = NonZeroUsize::MIN;
    configure(&mut job.options);
    let start = Instant::now();
    let report = executable(program).run(job)?;
    let took = start.elapsed();

    let written = written.lock().unwrap();
    let (mut bytes, mut rows) = (&written[..], Vec::new());
    while !bytes.is_empty() {
        let Ok(Value::Record(fields)) = wire::take(&ty, &mut bytes) else { panic!("the output does not read back") };
        rows.push(fields);
    }
    let rejects = rejects.lock().unwrap().clone();
    Ok(Ran { ty, rows, rejects, report, took })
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

/// Keeps values in their wire form, as JSON would lose NaN and the infinities.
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
