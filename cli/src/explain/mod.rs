//! `tappet explain`: the studio's debugger, in a terminal.

mod text;

use std::ops::Range;
use std::path::PathBuf;
use std::process::ExitCode;
use std::thread;

use clap::{Args, ValueHint};
use serde::Serialize;
use tappet::internal::{self, Source, Until, connectors};
use tappet_debugger::views::Turn;
use tappet_debugger::{Answer, STACK_BYTES, Sample, Scope, Session, Trace};

use self::text::Text;
use crate::console::{self, counted};
use crate::failure::{Failure, Outcome};
use crate::program::CompileFlags;
use crate::reading::{self, ReadFlags};
use crate::run::input_routes;
use crate::values;

#[derive(Args)]
pub struct Arguments {
    /// The `.flow` file
    #[arg(value_hint = ValueHint::FilePath)]
    program: PathBuf,

    /// More samples, each as for `--input`
    #[arg(value_name = "SOURCE", value_hint = ValueHint::FilePath)]
    sources: Vec<PathBuf>,

    /// A file, or `-` for standard input; may be repeated [default: -]
    #[arg(short, long, value_name = "[NAME=]SOURCE", value_hint = ValueHint::FilePath)]
    input: Vec<PathBuf>,

    /// Explain the events of this output, or only its Nth, counted from 1 [default: every output]
    #[arg(long, value_name = "NAME[:N]", group = "subject")]
    alert: Option<String>,

    /// Follow one key, such as `alice`, and say where its events stopped; several values take commas between them
    #[arg(long, group = "subject")]
    key: Option<String>,

    /// Show all that happened in one step
    #[arg(long, value_name = "N", group = "subject")]
    step: Option<usize>,

    /// The most alerts, or turns of a key or step, to show
    #[arg(long, value_name = "N", default_value_t = 10)]
    limit: usize,

    /// Print a `test` block of this name for the alert, the key, or everything up to the step
    #[arg(long, value_name = "NAME", requires = "subject", conflicts_with = "json")]
    as_test: Option<String>,

    /// Print JSON Lines
    #[arg(long)]
    json: bool,

    /// Run the clock on after the input ends, so that timers fire
    #[arg(long, value_name = "TIME|+DURATION", value_parser = values::until)]
    until: Option<Until>,

    /// Stop when the trace of the run passes this size; at most 4G
    #[arg(long, value_name = "BYTES", value_parser = values::bytes, default_value = "2G", help_heading = "Limits")]
    max_trace: u64,

    #[command(flatten)]
    compile: CompileFlags,

    #[command(flatten)]
    read: ReadFlags,
}

pub fn main(arguments: Arguments) -> Outcome {
    let program = arguments.compile.compile(&arguments.program)?;
    let inputs = &internal::executable(&program).program().inputs;
    let given = [&arguments.input[..], &arguments.sources].concat();
    let mut sources: Vec<Box<dyn Source>> = Vec::new();
    for route in input_routes(&given, &program.inputs().collect::<Vec<_>>())? {
        let specs: Vec<_> = route.streams.iter().map(|&input| (input, &inputs[input].spec)).collect();
        let location = reading::location(&route.path)?;
        let source: Result<Box<dyn Source>, _> = if connectors::is_recording(&route.path) {
            let all = inputs.iter().map(|input| input.spec.clone()).collect();
            connectors::Recording::open(location, all).map(|source| Box::new(source) as _)
        } else {
            connectors::open(location, &specs, &arguments.read.options()).map(|source| Box::new(source) as _)
        };
        sources.push(source.map_err(|error| Failure::Usage(error.0))?);
    }
    let sample = Sample { sources, until: arguments.until, bytes_max: arguments.max_trace };
    let mut session = Session::start(program, sample).map_err(Failure::Usage)?;
    session.wait();

    let overview = session.trace().overview();
    match overview.stopped {
        Some(cause) if overview.steps == 0 => return Err(Failure::Failed(cause)),
        Some(cause) => console::warning(&format!("the run stopped early: {cause}")),
        None => {}
    }
    if let Some(first) = session.trace().rejects((0, 1)).rows.first() {
        let count = counted(overview.rejects, "reject");
        console::warning(&format!("{count}; the first is at {}: {}", first.place, first.cause));
    }
    thread::scope(|scope| {
        let explain = || Explainer { arguments: &arguments, trace: &session.trace() }.explain();
        let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, explain)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    Ok(ExitCode::SUCCESS)
}

struct Explainer<'a> {
    arguments: &'a Arguments,
    trace: &'a Trace,
}

fn asked<T>(answer: Answer<T>) -> Result<T, Failure> {
    answer.map_err(Failure::Usage)
}

impl Explainer<'_> {
    fn explain(&self) -> Result<(), Failure> {
        let Arguments { key, step, as_test, limit, .. } = self.arguments;
        match (as_test, key, step) {
            (Some(name), ..) => self.print_test(name),
            (_, Some(key), _) => {
                let turns = |offset, limit| Ok(self.trace.turns(None, Some(key), (offset, limit)).rows);
                let total = self.trace.turns(None, Some(key), (0, 0)).total;
                self.print_turns(total.saturating_sub(*limit)..total, total, turns)?;
                self.print(&self.trace.why(key), Text::why)
            }
            (_, _, Some(step)) => {
                let turns = |offset, _| self.trace.step(*step, None, None, offset).map(|step| step.turns);
                let total = asked(self.trace.step(*step, None, None, usize::MAX))?.total;
                self.print_turns(0..total.min(*limit), total, turns)
            }
            _ => {
                let alerts = self.alerts()?;
                for &(stream, index) in alerts.iter().take(*limit) {
                    self.print(&asked(self.trace.causes(stream, index))?, Text::causes)?;
                }
                match alerts.len() {
                    0 => console::say("there is no output; `--key KEY` says why a key gave none"),
                    total => say_if_cut_short(*limit, total, "output event"),
                }
                Ok(())
            }
        }
    }

    /// The stream and index of each event that is asked for, in the order of the outputs.
    fn alerts(&self) -> Result<Vec<(usize, usize)>, Failure> {
        let (outputs, streams) = (&self.trace.ir().outputs, self.trace.overview().streams);
        let all_of = |stream: usize| (0..streams[stream].events).map(move |index| (stream, index));
        let Some(alert) = &self.arguments.alert else {
            return Ok(outputs.iter().flat_map(|output| all_of(output.stream)).collect());
        };
        let (name, number) = alert.split_once(':').map_or((&**alert, None), |(name, number)| (name, Some(number)));
        let Some(stream) = outputs.iter().find(|output| output.name == name).map(|output| output.stream) else {
            let known = console::listed(outputs.iter().map(|output| &*output.name));
            return Err(Failure::Usage(format!("the program has no output `{name}`; it has {known}")));
        };
        let count = streams[stream].events;
        match number.map(str::parse::<usize>) {
            None => Ok(all_of(stream).collect()),
            Some(Ok(number)) if (1..=count).contains(&number) => Ok(vec![(stream, number - 1)]),
            Some(_) => {
                Err(Failure::Usage(format!("there is no `{alert}`: `{name}` has {}", counted(count as u64, "event"))))
            }
        }
    }

    fn print_turns(
        &self,
        mut wanted: Range<usize>,
        total: usize,
        page: impl Fn(usize, usize) -> Answer<Vec<Turn>>,
    ) -> Result<(), Failure> {
        while !wanted.is_empty() {
            for turn in asked(page(wanted.start, wanted.len()))?.iter().take(wanted.len()) {
                self.print(turn, Text::turn)?;
                wanted.start += 1;
            }
        }
        say_if_cut_short(self.arguments.limit, total, "turn");
        Ok(())
    }

    fn print_test(&self, name: &str) -> Result<(), Failure> {
        let Arguments { key, step, program, compile, .. } = self.arguments;
        let scope = match (key, step) {
            (Some(key), _) => Scope::Key(key),
            (_, Some(step)) => Scope::Step(*step),
            _ => match self.alerts()?[..] {
                [(stream, index)] => Scope::Event { stream, index },
                _ => return Err(Failure::Usage("`--as-test` needs one alert: give `--alert NAME:N`".to_owned())),
            },
        };
        let source = internal::read_source(program)?;
        let with_test = |test: &str| {
            let text = format!("{}\n{test}", source.text);
            compile.compiler().compile_text(&source.name, &text).map_err(|error| error.to_string())
        };
        Ok(console::print(&self.trace.test_block(name, scope, with_test).map_err(Failure::Failed)?)?)
    }

    fn print<T: Serialize>(&self, answer: &T, as_text: fn(&mut Text, &T)) -> Result<(), Failure> {
        if self.arguments.json {
            return Ok(console::print(&(serde_json::to_string(answer).expect("an answer is plain data") + "\n"))?);
        }
        let mut text = Text::new(self.trace.overview());
        as_text(&mut text, answer);
        Ok(console::print(&text.finish())?)
    }
}

fn say_if_cut_short(limit: usize, total: usize, noun: &str) {
    if total > limit {
        console::say(&format!("{limit} of {} are shown; `--limit` shows more", counted(total as u64, noun)));
    }
}
