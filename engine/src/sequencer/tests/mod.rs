//! Scripted sources and a clock that tests move by hand.

mod live;
mod model;
mod rules;
mod timing;

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use tappet_events::{Block, Disorder, InputSpec, Origin, Place, Reject, RejectKind, Rows, SourceError, Type, Value};

use super::*;

/// A record of a source. Its id is its line, and is unique across sources.
#[derive(Clone, Copy, Debug)]
enum Record {
    Event { input: usize, time: i64, id: u64 },
    Malformed { id: u64 },
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Entry {
    Event { step: Step, input: usize, time: i64, id: u64 },
    Reject { step: Step, kind: RejectKind, id: u64 },
}

fn event_type() -> Type {
    Type::record([("time", Type::Time), ("id", Type::Int), ("note", Type::Text)])
}

/// Long enough to be in the heap, so that copies of rows are checked too.
fn note(id: u64) -> Value {
    Value::text(&format!("the event with the id {id}"))
}

fn input(disorder: Disorder, early: Option<i64>) -> Input {
    let (name, event, fields) = ("samples".to_owned(), event_type(), vec![Default::default(); 3]);
    let spec = InputSpec {
        name,
        event,
        fields,
        timed: true,
        disorder,
        early,
        live: false,
        zone: None,
        year: None,
        matching: None,
    };
    Input { spec, stream: 0 }
}

fn untimed() -> Input {
    let mut table = input(Disorder::Late(0), None);
    table.spec.timed = false;
    table
}

fn place(line: u64) -> Place {
    Place { file: "script".into(), line }
}

struct Lines(Vec<u64>);

impl Origin for Lines {
    fn place(&self, event: usize) -> Place {
        place(self.0[event])
    }

    fn text(&self, _: usize) -> Option<String> {
        None
    }
}

type Reply = Poll<Result<Option<Block>, SourceError>>;

/// Gives its replies in turn, and is pending when it has none.
#[derive(Clone)]
struct Script {
    inputs: Vec<usize>,
    live: bool,
    replies: Arc<Mutex<VecDeque<Reply>>>,
}

impl Script {
    fn new(inputs: &[usize]) -> Script {
        Script { inputs: inputs.to_vec(), live: false, replies: Arc::default() }
    }

    fn live(inputs: &[usize]) -> Script {
        Script { live: true, ..Script::new(inputs) }
    }

    /// A whole file of one input. The ids count from `first_id`.
    fn file(input: usize, first_id: u64, times: &[i64]) -> Script {
        let script = Script::new(&[input]);
        script.send(
            &times.iter().zip(first_id..).map(|(&time, id)| Record::Event { input, time, id }).collect::<Vec<_>>(),
        );
        script.reply(Poll::Ready(Ok(None)));
        script
    }

    fn reply(&self, reply: Reply) {
        self.replies.lock().unwrap().push_back(reply);
    }

    fn send(&self, records: &[Record]) {
        self.reply(Poll::Ready(Ok(Some(self.block(records)))));
    }

    fn block(&self, records: &[Record]) -> Block {
        let mut rows = vec![Rows::new(event_type().words()); self.inputs.len()];
        let (mut arrival, mut rejects, mut lines) = (Vec::new(), Vec::new(), Vec::new());
        for record in records {
            match *record {
                Record::Event { input, time, id } => {
                    let slot = self.inputs.iter().position(|&fed| fed == input).unwrap();
                    let event = Value::Record(vec![Value::Time(time), Value::Int(id as i64), note(id)]);
                    rows[slot].push_value(&event_type(), &event);
                    arrival.extend((self.inputs.len() > 1).then_some(slot as u16));
                    lines.push(id);
                }
                Record::Malformed { id } => {
                    rejects.push((lines.len(), Reject::new(RejectKind::Malformed, place(id), "")))
                }
            }
        }
        let rows = rows.into_iter().map(Arc::new).collect();
        Block { rows, arrival, rejects, origin: Arc::new(Lines(lines)) }
    }
}

impl Source for Script {
    fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    fn is_live(&self) -> bool {
        self.live
    }

    fn poll(&mut self, _: &Waker) -> Reply {
        self.replies.lock().unwrap().pop_front().unwrap_or(Poll::Pending)
    }
}

/// A sequencer, and all that it has given.
struct Rig {
    sequencer: Sequencer,
    start: Instant,
    elapsed: Arc<Mutex<Duration>>,
    batches: Vec<Batch>,
}

/// The wall clock when a rig starts.
const WALL: i64 = 1_000_000 * SECOND;

impl Rig {
    fn new(inputs: &[Input], scripts: &[Script], options: &Options, resume: Option<Step>) -> Rig {
        let sources = scripts.iter().map(|script| Box::new(script.clone()) as Box<dyn Source>).collect();
        let mut sequencer = Sequencer::new(inputs, sources, options, resume).unwrap();
        let (start, elapsed) = (Instant::now(), Arc::new(Mutex::new(Duration::ZERO)));
        let shared = elapsed.clone();
        sequencer.clock = Box::new(move || {
            let elapsed = *shared.lock().unwrap();
            Moment { instant: start + elapsed, wall: WALL + elapsed.as_nanos() as i64 }
        });
        Rig { sequencer, start, elapsed, batches: Vec::new() }
    }

    /// Polls until the sequencer waits or is done.
    fn poll(&mut self) -> Result<Next, RunError> {
        loop {
            match self.sequencer.poll(Waker::noop())? {
                Next::Batch(batch) => self.batches.push(batch),
                other => return Ok(other),
            }
        }
    }

    /// Runs to the end, with time passing at every wait.
    fn finish(mut self) -> Result<Rig, RunError> {
        while let Next::Wait(_) = self.poll()? {
            *self.elapsed.lock().unwrap() += Duration::from_micros(200);
        }
        Ok(self)
    }

    /// Lets time pass up to `milliseconds` from the start, polling whenever the sequencer asked.
    fn run_until(&mut self, milliseconds: u64) {
        let end = Duration::from_millis(milliseconds);
        while let Ok(Next::Wait(Some(at))) = self.poll()
            && at - self.start <= end
        {
            *self.elapsed.lock().unwrap() = at - self.start;
        }
        *self.elapsed.lock().unwrap() = end;
    }

    fn last(&self) -> Step {
        self.batches.last().map_or(Step::START, |batch| batch.last)
    }

    fn entries(&self) -> Vec<Entry> {
        entries(&self.batches)
    }

    fn story(&self) -> String {
        story(&self.batches)
    }
}

fn entries(batches: &[Batch]) -> Vec<Entry> {
    let (mut all, mut before) = (Vec::new(), Step::START);
    for batch in batches {
        let rejects = batch
            .rejects
            .iter()
            .map(|(step, reject)| (*step, Entry::Reject { step: *step, kind: reject.kind, id: reject.place.line }));
        let mut entries: Vec<_> = rejects.collect();
        for run in &batch.runs {
            for (row, &step) in (run.first_row..).zip(&run.steps) {
                let (row, input) = (run.rows.row(row), run.input);
                assert_eq!(row.skip(2).to_value(&Type::Text), note(row.words[1]));
                assert!(before < step && step <= batch.last);
                entries.push((step, Entry::Event { step, input, time: row.time(), id: row.words[1] }));
            }
        }
        entries.sort_by_key(|(step, _)| *step);
        all.extend(entries.into_iter().map(|(_, entry)| entry));
        before = batch.last;
    }
    all
}

/// The ids in order, with what befell those that were rejected.
fn story(batches: &[Batch]) -> String {
    let words = entries(batches).into_iter().map(|entry| match entry {
        Entry::Event { id, .. } => id.to_string(),
        Entry::Reject { id, kind, .. } => format!("{id}:{kind}"),
    });
    words.collect::<Vec<_>>().join(" ")
}

fn batches_of(size: usize) -> Options {
    Options { batch: NonZeroUsize::new(size).unwrap(), ..Options::default() }
}
