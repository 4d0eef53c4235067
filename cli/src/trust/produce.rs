//! `tappet trust produce` and `filter`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{fs, iter, thread};

use clap::{Args, ValueHint};
use tappet::internal::events::time::time_text;
use tappet::internal::group::body::as_produced;
use tappet::internal::group::file::{Clock, Role};
use tappet::internal::group::protocol::Settings;
use tappet::internal::group::rule::{Plan, Sieve, Source, put_event, take_event};
use tappet::internal::group::{Producer, ProducerOptions};

use super::input::{InputFlags, Reader, Warnings};
use super::rules::ChangeFlags;
use super::{MemberFlags, compile_rule, faults, ok};
use crate::console::{self, counted, grouped};
use crate::failure::{Failure, Outcome, REJECTED};
use crate::logs::LogFlags;
use crate::program::CompileFlags;
use crate::values;

/// The events of a recording that go with one mark.
const REPLAY_EVENTS: usize = 2048;

#[derive(Args)]
pub struct Arguments {
    /// A program whose `input`s say how to read the events. Rules take them by the input's name
    #[arg(value_hint = ValueHint::FilePath)]
    program: PathBuf,

    #[command(flatten)]
    member: MemberFlags,

    /// Send only the events that pass the program's leading filters
    #[arg(long)]
    filter: bool,

    /// At the end of a file, wait for more
    #[arg(short, long)]
    follow: bool,

    /// Promise at the end that this producer will never send again, which closes the last contexts of a replay
    #[arg(long)]
    last: bool,

    /// Give up when too few replicas can be reached for this long
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = values::duration)]
    timeout: Duration,

    /// Misbehave, as a drill
    #[arg(long, value_name = "FAULT")]
    faulty: Option<faults::Producer>,

    /// Take the events from a demonstration's recording, and stay until standard input ends
    #[arg(long, hide = true, requires = "tied")]
    recording: bool,

    #[command(flatten)]
    compile: CompileFlags,

    #[command(flatten)]
    input: InputFlags,

    #[command(flatten)]
    log: LogFlags,
}

#[derive(Args)]
pub struct Filter {
    /// The program
    #[arg(value_hint = ValueHint::FilePath, required_unless_present = "remove")]
    program: Option<PathBuf>,

    /// End the filter
    #[arg(long, conflicts_with = "program")]
    remove: bool,

    #[command(flatten)]
    change: ChangeFlags,

    #[command(flatten)]
    compile: CompileFlags,
}

/// A rule's leading filters, run before events are sent.
pub struct PreFilter<'p> {
    plan: &'p Plan,
    sieve: Sieve,
    pub dropped: u64,
}

impl<'p> PreFilter<'p> {
    pub fn new(plan: &'p Plan) -> Result<PreFilter<'p>, Failure> {
        Ok(PreFilter { plan, sieve: Sieve::new(plan)?, dropped: 0 })
    }

    /// Those of the events that pass.
    pub fn apply(&mut self, producer: &str, mut events: &[u8]) -> Vec<u8> {
        let all: Vec<_> =
            iter::from_fn(|| take_event(&mut events).ok()).map(|(time, body)| (time, producer, body)).collect();
        let mut passed = Vec::new();
        for some in all.chunks(REPLAY_EVENTS) {
            self.sieve.sift(self.plan, some);
            for (index, (time, _, body)) in some.iter().enumerate() {
                if self.sieve.is_wanted(index) { put_event(*time, body, &mut passed) } else { self.dropped += 1 }
            }
        }
        passed
    }
}

pub fn main(arguments: &Arguments) -> Outcome {
    let (file, member, identity) = arguments.member.join(Role::Producer)?;
    arguments.log.start();
    let options = ProducerOptions { timeout: arguments.timeout, fault: arguments.faulty.map(|named| (named.fault)()) };
    let start = || Producer::start(&file, identity, options).map_err(Failure::Failed);
    if arguments.recording {
        return stay_to_replay(start()?, &arguments.program);
    }
    let (program, recipe) = arguments.compile.compile_with_recipe(&arguments.program)?;
    // A program that only declares inputs will do, unless its filters are wanted.
    let plan = Plan::new(&Source::new(recipe));
    let inputs = tappet::internal::executable(&program).program().inputs.iter().enumerate();
    let inputs = inputs.filter(|(input, _)| !plan.as_ref().is_ok_and(|plan| plan.is_outside(*input)));
    let specs: Vec<_> = inputs.map(|(_, input)| as_produced(&input.spec)).collect();
    if specs.is_empty() {
        return Err(Failure::Usage(format!("{} has no `input`", arguments.program.display())));
    }
    let filter =
        arguments.filter.then(|| PreFilter::new(plan.as_ref().map_err(|cause| Failure::Usage(cause.clone()))?));
    let (mut filter, mut rejects) = (filter.transpose()?, Warnings::default());
    let mut reader = Reader::open(&arguments.input, &arguments.input.input, &specs, arguments.follow)?;
    let (mut producer, mut events) = (start()?, Vec::new());
    while let Some(clock) = reader.read(&mut rejects, |event| put_event(event.time, event.body, &mut events))? {
        let read = std::mem::take(&mut events);
        let passed = filter.as_mut().map(|filter| filter.apply(&member.name, &read)).unwrap_or(read);
        producer.send(passed, Some(clock)).map_err(Failure::Failed)?;
    }
    producer.send(Vec::new(), arguments.last.then_some(i64::MAX)).map_err(Failure::Failed)?;
    let sent = producer.drain().map_err(Failure::Failed)?;

    let dropped = filter.map(|filter| format!(", and filtered out {}", grouped(filter.dropped))).unwrap_or_default();
    let rejected = (rejects.count > 0).then(|| format!(", and rejected {}", counted(rejects.count, "record")));
    let rejected = rejected.unwrap_or_default();
    console::say(&format!("`{}` sent {}{dropped}{rejected}", member.name, counted(sent.events, "event")));
    let mut late = "the time is already sealed, or marked by an earlier run, as all time is by `--last`".to_owned();
    if file.tuning.clock == Clock::Wall {
        late += "\nfor old events, give the group `clock = \"replay\"`; for slow ones, a longer `grace`";
    }
    let too_large = format!("an event has at most {} bytes", Settings::EVENT_BYTES_MAX);
    let losses = [
        (sent.late, late.as_str()),
        (sent.early, "the time is over five minutes ahead of the clock"),
        (sent.too_large, &too_large),
    ];
    for (count, cause) in losses.into_iter().filter(|(count, _)| *count > 0) {
        console::warning(&format!("dropped {}: {cause}", counted(count, "event")));
        rejects.count += count;
    }
    Ok(if rejects.count == 0 { ExitCode::SUCCESS } else { ExitCode::from(REJECTED) })
}

/// Sends events that are in order of time, with marks, and then ends the producer for ever.
pub fn replay(producer: &mut Producer, mut events: &[u8]) -> Result<(), String> {
    while !events.is_empty() {
        let all = events;
        let last = iter::from_fn(|| take_event(&mut events).ok()).take(REPLAY_EVENTS).last();
        let (mark, _) = last.ok_or("the recording is damaged")?;
        producer.send(all[..all.len() - events.len()].to_vec(), Some(mark))?;
    }
    producer.send(Vec::new(), Some(i64::MAX))
}

fn stay_to_replay(mut producer: Producer, recording: &Path) -> Outcome {
    replay(&mut producer, &fs::read(recording)?).map_err(Failure::Failed)?;
    loop {
        thread::park();
    }
}

pub fn filter(arguments: &Filter) -> Outcome {
    let source = arguments.program.as_ref().map(|path| compile_rule(&arguments.compile, path)).transpose()?;
    let (file, member, identity) = arguments.change.member.join(Role::Producer)?;
    let (from, options) =
        (arguments.change.from(&file)?, ProducerOptions { timeout: arguments.change.timeout, fault: None });
    let mut producer = Producer::start(&file, identity, options).map_err(Failure::Failed)?;
    producer.set_filter(from, source.as_ref().map(|(source, _)| source)).map_err(Failure::Failed)?;
    let state = if source.is_some() { "filtered" } else { "no longer filtered" };
    ok(&format!("the events of `{}` are {state} from {}", member.name, time_text(from)));
    Ok(ExitCode::SUCCESS)
}
