//! `tappet bench trust`: four replica processes, with a producer and a consumer in this one.

use std::num::{NonZeroU64, NonZeroUsize};
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use clap::Args;
use serde::Deserialize;
use serde_json::json;
use tappet::internal::events::time::SECOND;
use tappet::internal::group::evidence::describe_gap;
use tappet::internal::group::file::{Layout, Role};
use tappet::internal::group::protocol::{Accepted, ConsumerNotice, ProducerFault, Stage};
use tappet::internal::group::rule::{Plan, Source, put_event, read_lines};
use tappet::internal::group::{Consumer, Producer, ProducerOptions};
use tappet::internal::language::SourceFile;
use tappet::{Compiler, internal};
use tempfile::TempDir;

use super::local::{LocalGroup, PATIENCE};
use super::produce;
use crate::console::{self, grouped};
use crate::failure::{Failure, Outcome};
use crate::values;

const RULE: &str = "
input trades: { time: time, symbol: text, price: int }
output volume = trades | filter(.price > 0) | by .symbol | tumbling(1s, { count: count(), total: sum(.price) })
";
const PRODUCER: &str = "producer1";
const START: i64 = 1_704_067_200 * SECOND;
/// All are held in memory, at about 50 bytes each.
const EVENTS_MAX: u64 = 50_000_000;

#[derive(Args)]
pub struct Arguments {
    /// The length of the input
    #[arg(long, value_name = "N", default_value = "2000000", value_parser = values::count)]
    events: NonZeroU64,

    /// The keys, each of which has a context in every window
    #[arg(long, value_name = "N", default_value = "1000", value_parser = values::count)]
    keys: NonZeroU64,

    /// The events in a context, on average
    #[arg(long, value_name = "N", default_value = "100", value_parser = values::count)]
    context: NonZeroU64,

    /// How often each contender runs
    #[arg(long, value_name = "N", default_value = "3")]
    runs: NonZeroUsize,

    /// The alerts whose latency is measured, for each contender
    #[arg(long, value_name = "N", default_value = "50")]
    alerts: NonZeroUsize,

    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

/// Seeded events, and what their windows must add up to.
struct Workload {
    events: Vec<u8>,
    sums: Sums,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
struct Sums {
    count: u64,
    total: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Contender {
    Lazy,
    /// Every batch of events is ordered by agreement.
    Ordered,
    /// The producer misses a different replica with each event, so that every context needs a synchronisation.
    Synchronised,
}

struct Rig {
    producer: Producer,
    consumer: Consumer,
    group: LocalGroup,
    _folder: TempDir,
}

impl Workload {
    fn new(plan: &Plan, start: i64, events: u64, keys: u64, per_second: u64) -> Workload {
        let mut workload = Workload { events: Vec::new(), sums: Sums::default() };
        let (codec, mut body) = (&plan.codecs()[0], Vec::new());
        let (symbols, mut rows) = ((0..keys).map(|key| format!("S{key}")).collect::<Vec<_>>(), codec.rows());
        for number in 0..events {
            let random = xxhash_rust::xxh3::xxh3_64(&number.to_le_bytes());
            let (time, price) =
                (start + (u128::from(number) * SECOND as u128 / u128::from(per_second)) as i64, 1 + (random >> 54));
            rows.clear();
            rows.words.push(time as u64);
            rows.push_text(&symbols[(random % keys) as usize]);
            rows.words.push(price);
            body.clear();
            codec.encode(rows.row(0), &mut body);
            put_event(time, &body, &mut workload.events);
            workload.sums = Sums { count: number + 1, total: workload.sums.total + price };
        }
        workload
    }

    fn check(&self, results: &[Accepted]) -> Result<(), Failure> {
        let mut sums = Sums::default();
        for accepted in results {
            for line in read_lines(&accepted.result).map_err(Failure::Failed)? {
                let window: Sums = serde_json::from_str(&line.text).map_err(|_| Failure::Failed(line.text.clone()))?;
                sums = Sums { count: sums.count + window.count, total: sums.total + window.total };
            }
        }
        if sums == self.sums {
            Ok(())
        } else {
            Err(Failure::Failed(format!("the results have {sums:?}, not {:?}", self.sums)))
        }
    }
}

impl Rig {
    fn new(source: &Source, contender: Contender) -> Result<Rig, Failure> {
        let (folder, producers) = (tempfile::tempdir()?, vec![PRODUCER.to_owned()]);
        let settings = vec![("order_events".to_owned(), (contender == Contender::Ordered).to_string())];
        let mut group =
            LocalGroup::create(folder.path(), Layout { faults: 1, producers, settings, ..Layout::default() })?;
        group.start_replicas(|_| None)?;
        let (consumer, _) = group.deploy("volume", source, Vec::new())?;
        let options = ProducerOptions {
            timeout: PATIENCE,
            fault: (contender == Contender::Synchronised).then_some(ProducerFault::Split),
        };
        let producer = Producer::start(&group.file, group.identity(Role::Producer, PRODUCER)?, options)
            .map_err(Failure::Failed)?;
        Ok(Rig { producer, consumer, group, _folder: folder })
    }
}

/// The results that come until `is_done` holds for a notice.
fn collect(
    group: &mut LocalGroup,
    consumer: &mut Consumer,
    is_done: impl Fn(&ConsumerNotice) -> bool,
) -> Result<Vec<Accepted>, Failure> {
    let (mut results, mut heard) = (Vec::new(), Instant::now());
    while heard.elapsed() < PATIENCE {
        let notices = consumer.poll(PATIENCE).map_err(Failure::Failed)?;
        let is_done = notices.iter().any(&is_done);
        for notice in notices {
            heard = Instant::now();
            describe_gap(&group.file, &notice).map_or(Ok(()), |gap| Err(Failure::Failed(gap)))?;
            if let ConsumerNotice::Accepted(accepted) = notice {
                results.push(accepted);
            }
        }
        if is_done {
            return Ok(results);
        }
        if heard.elapsed() > Duration::from_secs(1) {
            group.check()?;
        }
    }
    Err(Failure::Failed("the group has stopped giving results".to_owned()))
}

/// Events a second, from the first being sent to the last result being accepted, and the synchronisations.
fn throughput(source: &Source, workload: &Workload, contender: Contender) -> Result<(f64, u64), Failure> {
    let Rig { mut producer, mut consumer, mut group, _folder } = Rig::new(source, contender)?;
    let began = Instant::now();
    let (results, elapsed, status) = thread::scope(|scope| {
        scope.spawn(|| produce::replay(&mut producer, &workload.events));
        let results =
            collect(&mut group, &mut consumer, |it| matches!(it, ConsumerNotice::Settled { until: i64::MAX, .. }));
        let measured = (results, began.elapsed(), group.status());
        // If the run has failed, this is what frees the producer.
        drop(group);
        measured
    });
    workload.check(&results?)?;
    let synchronisations = status?.replicas.iter().map(|replica| replica.synchronisations).max().unwrap_or(0);
    Ok((workload.sums.count as f64 / elapsed.as_secs_f64(), synchronisations))
}

/// Milliseconds from sending a context's events and its closing mark to accepting its result, in rising order.
fn latencies(source: &Source, plan: &Plan, arguments: &Arguments, contender: Contender) -> Result<Vec<f64>, Failure> {
    let (mut rig, mut latencies, events) = (Rig::new(source, contender)?, Vec::new(), arguments.context.get().max(8));
    // The first opens the connections, and is not counted.
    for start in (0..=arguments.alerts.get() as i64).map(|window| START + window * SECOND) {
        let workload = Workload::new(plan, start, events, 1, events);
        let began = Instant::now();
        rig.producer.send(workload.events.clone(), Some(start + SECOND)).map_err(Failure::Failed)?;
        let results =
            collect(&mut rig.group, &mut rig.consumer, |notice| matches!(notice, ConsumerNotice::Accepted(_)))?;
        latencies.extend((start > START).then(|| began.elapsed().as_secs_f64() * 1e3));
        workload.check(&results)?;
        if (results[0].stage == Stage::Agreed) != (contender == Contender::Synchronised) {
            return Err(Failure::Failed("an alert did not take the path that was to be measured".to_owned()));
        }
    }
    latencies.sort_by(f64::total_cmp);
    Ok(latencies)
}

fn median(sorted: &[f64]) -> f64 {
    sorted[sorted.len() / 2]
}

pub fn main(arguments: &Arguments) -> Outcome {
    let (events, keys, context) = (arguments.events.get(), arguments.keys.get(), arguments.context.get());
    if events.max(keys) > EVENTS_MAX || context > 50_000 {
        return Err(Failure::Usage(format!(
            "the most is {} events or keys, and 50,000 in a context",
            grouped(EVENTS_MAX)
        )));
    }
    let program = SourceFile { name: "volume.flow".to_owned(), text: RULE.to_owned() };
    let source = Source::new(internal::lower_with_recipe(&Compiler::new(), program, None)?.1);
    let plan = Plan::new(&source).map_err(Failure::Failed)?;
    let workload = Workload::new(&plan, START, events, keys, keys * context);

    let (mut rates, mut synchronisations) = ([Vec::new(), Vec::new()], 0);
    for _ in 0..arguments.runs.get() {
        for (rates, contender) in rates.iter_mut().zip([Contender::Lazy, Contender::Ordered]) {
            let (rate, count) = throughput(&source, &workload, contender)?;
            rates.push(rate);
            synchronisations += count;
        }
    }
    rates.iter_mut().for_each(|rates| rates.sort_by(f64::total_cmp));
    let (lazy, ordered) = (median(&rates[0]), median(&rates[1]));
    let mut report = json!({
        "events": events, "keys": keys, "context_events": context, "runs": arguments.runs,
        "events_per_second": lazy, "baseline_events_per_second": ordered, "ratio": lazy / ordered,
        "synchronisations": synchronisations,
    });
    let mut text =
        format!("4 replicas, {} events, {} keys, {context} events in a context\n\n", grouped(events), grouped(keys));
    for (title, rates) in ["lazy synchronisation", "every batch ordered"].into_iter().zip(&rates) {
        let [middle, least, most] = [median(rates), rates[0], rates[rates.len() - 1]].map(|rate| grouped(rate as u64));
        text += &format!("{title:<24}{middle:>10} events a second  ({least} to {most})\n");
    }
    text += &format!(
        "{:<24}{:>10.2}\n{:<24}{synchronisations:>10}\n\nalert latency\n",
        "ratio",
        lazy / ordered,
        "synchronisations"
    );
    for (contender, name, title) in [
        (Contender::Lazy, "latency_ms", "no synchronisation"),
        (Contender::Synchronised, "synchronised_latency_ms", "with a synchronisation"),
        (Contender::Ordered, "baseline_latency_ms", "every batch ordered"),
    ] {
        let latencies = latencies(&source, &plan, arguments, contender)?;
        let (middle, most) = (median(&latencies), latencies[latencies.len() - 1]);
        report[name] = json!({ "median": middle, "max": most });
        text += &format!("{title:<24}{middle:>10.1} ms median, {most:.1} ms at most\n");
    }
    console::print(&if arguments.json { format!("{report}\n") } else { text })?;
    Ok(ExitCode::SUCCESS)
}
