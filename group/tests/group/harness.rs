//! The same events through a run and through a group.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use serde_json::Value as Json;
use tappet_connectors::{self as connectors, Destination, JsonDecoder, Location, OutputFormat, ReadOptions};
use tappet_engine::Job;
use tappet_engine::checkpoint::Recipe;
use tappet_group::REPLAY_TIME;
use tappet_group::file::Tuning;
use tappet_group::protocol::*;
use tappet_group::rule::{Plan, Programs, Source, put_event, read_lines};

pub const PRODUCERS: [&str; 3] = ["p0", "p1", "p2"];

/// What came out, each in order.
#[derive(Debug, Default)]
pub struct Trace {
    pub lines: Vec<String>,
    pub rejects: Vec<String>,
    /// For a group, the contexts that gave anything.
    pub contexts: Vec<Context>,
}

pub fn source(text: &str) -> Source {
    let mut recipe = Recipe::default();
    recipe.files.push(("rule.flow".to_owned(), text.to_owned()));
    Source::new(recipe)
}

#[derive(Clone, Default)]
struct Written(Arc<Mutex<Vec<u8>>>);

impl Write for Written {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Each record has a `stream`, and a `producer` unless it is outside state.
pub fn run(text: &str, records: &[Json]) -> Trace {
    let (executable, plan) = (source(text).compile().unwrap(), Plan::new(&source(text)).unwrap());
    let bytes = records.iter().map(|record| format!("{record}\n")).collect::<String>().into();
    let inputs: Vec<_> = plan.inputs().iter().enumerate().collect();
    let file = connectors::open(Location::Bytes { name: "in.jsonl".into(), bytes }, &inputs, &ReadOptions::default());
    let (written, rejects, mut job) = (Written::default(), Arc::new(Mutex::new(Vec::new())), Job::default());
    let sink = connectors::create(
        Destination::Writer(Box::new(written.clone())),
        plan.outputs(),
        Some(OutputFormat::JsonLines),
    );
    let noted = rejects.clone();
    job.sources.push(Box::new(file.unwrap()));
    job.sinks.push(Box::new(sink.unwrap()));
    job.on_reject = Some(Box::new(move |reject| {
        noted.lock().unwrap().push(reject.to_string());
        Ok(())
    }));
    executable.run(job).unwrap();
    let lines = String::from_utf8(written.0.lock().unwrap().clone()).unwrap().lines().map(String::from).collect();
    Trace { lines, rejects: rejects.lock().unwrap().clone(), contexts: Vec::new() }
}

/// The input, time and body of a record, as a producer that has the program `plan` sends it.
pub fn encode(plan: &Plan, record: &Json) -> (usize, i64, Vec<u8>) {
    let input = plan.inputs().iter().position(|spec| record["stream"] == spec.name).unwrap();
    let (mut rows, mut body) = (plan.codecs()[input].rows(), Vec::new());
    JsonDecoder::new(&plan.inputs()[input]).unwrap().decode(record.to_string().as_bytes(), &mut rows).unwrap();
    plan.codecs()[input].encode(rows.row(0), &mut body);
    (input, rows.row(0).time(), body)
}

pub fn through_group(text: &str, records: &[Json]) -> Trace {
    let (mut source, mut state, mut events) = (source(text), Vec::new(), Vec::new());
    let plan = Plan::new(&source).unwrap();
    for record in records {
        let (input, time, body) = encode(&plan, record);
        source.input_ends = Some(time);
        match plan.is_outside(input) {
            true => put_event(time, &body, &mut state),
            false => events.push((PRODUCERS.iter().position(|name| record["producer"] == *name).unwrap(), time, body)),
        }
    }
    deploy_and_send(&source, state, &events)
}

/// Each event is its producer, its time and its body.
pub fn deploy_and_send(source: &Source, state: Vec<u8>, events: &[(usize, i64, Vec<u8>)]) -> Trace {
    let secrets: Vec<_> = (1..=8).map(|seed| Secret::from_bytes([seed; 32])).collect();
    let keys = |range: std::ops::Range<usize>| secrets[range].iter().map(Secret::public).collect();
    let group = Arc::new(Group::new(keys(0..4), keys(4..7), keys(7..8), Settings::default()).unwrap());
    let identity = |index: usize| Identity::new(group.clone(), &secrets[index]).unwrap();
    let tuning = Tuning { rule_burst: Duration::from_secs(600), ..Tuning::default() };
    let programs = || Box::new(Programs::new(PRODUCERS.map(String::from).into(), &tuning, drop));
    let mut replicas: Vec<_> = (0..4).map(|index| Replica::new(identity(index), programs(), []).unwrap()).collect();
    let mut producers: Vec<_> = (4..7).map(|index| Producer::new(identity(index), 1).unwrap()).collect();
    let mut consumer = Consumer::new(identity(7), 1, None).unwrap();
    let rule = RuleId { owner: Party::Consumer(0), name: "rule".to_owned() };
    consumer.watch(rule.clone()).unwrap();
    let edit = Edit::Deploy { program: source.to_bytes().into(), state: state.into() };
    consumer.change(rule, REPLAY_TIME + 60_000_000_000, edit).unwrap();

    let (mut results, mut frames) = (Vec::new(), Vec::<(Party, Bytes)>::new());
    for milliseconds in 0..100_000 {
        let now = Now { elapsed: Duration::from_millis(milliseconds), clock: REPLAY_TIME };
        for (party, frame) in frames.drain(..) {
            let received = match party {
                Party::Replica(index) => replicas[usize::from(index)].receive(now, frame),
                Party::Producer(index) => producers[usize::from(index)].receive(now, frame),
                Party::Consumer(_) => consumer.receive(now, frame),
            };
            received.unwrap();
        }
        frames.extend(replicas.iter_mut().flat_map(|replica| replica.poll(now).send));
        frames.extend(producers.iter_mut().flat_map(|producer| producer.poll(now).send));
        let output = consumer.poll(now);
        frames.extend(output.send);
        for notice in output.notices {
            match notice {
                ConsumerNotice::Changed(changed) => {
                    changed.outcome.unwrap();
                    events.iter().for_each(|(producer, time, body)| producers[*producer].push(*time, body).unwrap());
                    producers.iter_mut().for_each(|producer| producer.mark(i64::MAX));
                }
                ConsumerNotice::Accepted(accepted) => results.push(accepted),
                ConsumerNotice::Settled { until: i64::MAX, .. } => {
                    assert!(replicas.iter().all(|replica| replica.counters().synchronisations == 0));
                    return trace(&results);
                }
                ConsumerNotice::Settled { .. } => {}
                other => panic!("{other:?}"),
            }
        }
    }
    panic!("the contexts are never settled");
}

fn trace(results: &[Accepted]) -> Trace {
    let lines =
        results.iter().flat_map(|it| read_lines(&it.result).unwrap().into_iter().map(|line| (line, &it.context)));
    let mut lines: Vec<_> = lines.collect();
    lines.sort_by(|(one, context), (other, others)| one.order(context).cmp(&other.order(others)));
    let mut trace = Trace { contexts: results.iter().map(|it| it.context.clone()).collect(), ..Trace::default() };
    for (line, _) in lines {
        if line.output.is_some() { trace.lines.push(line.text) } else { trace.rejects.push(line.text) }
    }
    trace
}
