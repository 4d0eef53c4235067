//! `tappet run`. Everything that can be checked is checked before any output file is touched.

mod arguments;
mod files;
mod monitor;
mod rejects;
mod routes;
mod sources;
mod state;
mod stop;
mod summary;

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use indicatif::ProgressBar;
use tappet::Program;
use tappet::internal::cluster::driver::{Driver, Notice};
use tappet::internal::connectors::{self, Destination, OutputSpec};
use tappet::internal::engine::checkpoint::Recipe;
use tappet::internal::events::Position;
use tappet::internal::{self, Job, Sink, ir};

pub use self::arguments::Arguments;
use self::monitor::Monitor;
use self::rejects::Rejects;
use self::routes::Route;
pub use self::routes::input_routes;
use self::state::State;
use self::stop::Stop;
use self::summary::Summary;
use crate::failure::{Failure, Outcome, REJECTED};
use crate::reading::{self, is_dash};
use crate::{console, spread};

pub fn main(arguments: Arguments) -> Outcome {
    let started = Instant::now();
    let mut state = State::open(&arguments)?;
    let (program, recipe) = compile(&arguments, state.as_mut())?;
    let executable = internal::executable(&program);
    let ir = executable.program();

    let given = [&arguments.input[..], &arguments.sources].concat();
    let inputs = routes::input_routes(&given, &program.inputs().collect::<Vec<_>>())?;
    let outputs = routes::output_routes(&arguments.output, &program.outputs().collect::<Vec<_>>())?;
    let rejects_path = arguments.rejects.as_deref();
    rejects_path.map(reading::refuse_address).transpose()?;
    let logs = [("--rejects", rejects_path), ("--timeline", arguments.spread.timeline.as_deref())];
    let logs: Vec<_> = logs.into_iter().filter_map(|(flag, path)| Some((flag, path?))).collect();
    files::refuse_clashes(&arguments.program, &inputs, &outputs, &logs)?;
    if arguments.output_format.is_none() {
        outputs.iter().try_for_each(|route| files::refuse_foreign_format(&route.path))?;
    }
    let cluster = arguments.spread.read()?;
    state.as_mut().map(|state| state.check(ir, &outputs)).transpose()?;
    files::check_writable(outputs.iter().map(|route| route.path.as_path()).chain(logs.iter().map(|log| log.1)))?;

    let live = arguments.follow || ir.inputs.iter().any(|input| input.spec.live);
    let stop = Arc::new(Stop::default());
    // With checkpoints a signal just ends the process, so that the run can be resumed.
    if live && state.is_none() {
        stop.clone().on_signal();
    }
    sources::rehearse(&arguments, executable, &inputs)?;

    let mut job = Job::default();
    job.options = arguments.options();
    let (opened, sources): (Vec<_>, Vec<_>) = sources::open_all(&arguments, ir, &inputs, &stop)?.into_iter().unzip();
    job.sources = opened;
    let bar = ProgressBar::hidden();
    let mut tell = |notice| match notice {
        Notice::News(_) if arguments.quiet => {}
        notice => bar.suspend(|| spread::show(notice)),
    };
    let settings = arguments.spread.settings(arguments.workers());
    let connect = |cluster| Driver::connect(cluster, (executable, &recipe), &job.options, &settings, &mut tell);
    let driver = cluster.map(connect).transpose()?;
    let sink = |(index, route)| create(&arguments, ir, route, state.as_ref().map(|state| state.position(index)));
    job.sinks = outputs.iter().enumerate().map(sink).collect::<Result<_, _>>()?;
    let from = state.as_ref().and_then(|state| state.position(outputs.len()));
    let rejects = Rejects::create(rejects_path, from.as_ref(), arguments.strict, bar.clone())?;
    let rejects = Arc::new(Mutex::new(rejects));
    let handler = rejects.clone();
    job.on_reject = Some(Box::new(move |reject| handler.lock().expect("no holder panics").add(reject)));

    let typing = inputs.iter().any(|route| is_dash(&route.path)) && io::stdin().is_terminal();
    if typing && !arguments.quiet {
        console::say("reading events from the terminal until Ctrl-D; `--input FILE` reads a file");
    }
    let shares_screen =
        outputs.iter().any(|route| is_dash(&route.path)) && (io::stdout().is_terminal() || files::stdout_is_pipe());
    let show_bar = io::stderr().is_terminal() && !(arguments.quiet || live || typing || shares_screen);
    let run = |job| match driver {
        Some(driver) => driver.run(executable, job, &mut tell).map(|outcome| outcome.report),
        None => executable.run(job),
    };
    let run = || match state {
        Some(state) => {
            state.warn_of_streams(outputs.iter().map(|route| route.path.as_path()).chain(rejects_path));
            state.run(ir, job, Rejects::marker(&rejects).into_iter().collect(), run)
        }
        None => run(job),
    };
    let outcome = Monitor { sources: &sources, rejects: &rejects, bar: bar.clone(), show_bar }.watch(run);
    let flushed = rejects.lock().expect("no holder panics").flush();
    let report = outcome?;
    flushed?;

    let elapsed = started.elapsed();
    Summary { arguments: &arguments, program: ir, report: &report, sources: &sources, outputs: &outputs, elapsed }
        .show();
    Ok(if report.rejected.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(REJECTED) })
}

fn compile(arguments: &Arguments, state: Option<&mut State<'_>>) -> Result<(Program, Recipe), Failure> {
    let path = &arguments.program;
    if let Some(meant) = arguments.sources.iter().find(|source| files::is_program(source) && !files::is_program(path)) {
        let (meant, data) = (meant.display(), path.display());
        return Err(Failure::Usage(format!("the program comes first: `tappet run {meant} {data}`")));
    }
    let (program, recipe) = state.map_or_else(|| arguments.compile.compile_with_recipe(path), State::compile)?;
    let firsts = (program.inputs().next(), program.outputs().next());
    let lack = match firsts {
        (None, _) => "no `input`; `tappet infer FILE` writes one that fits a sample".to_owned(),
        (Some(input), None) => format!("no `output`; add one, such as `output all = {input}`"),
        _ => return Ok((program, recipe)),
    };
    Err(Failure::Usage(format!("{} has {lack}", path.display())))
}

fn destination(path: &Path) -> Destination {
    if is_dash(path) { Destination::Stdout } else { Destination::File(path.to_owned()) }
}

/// A run that takes checkpoints has `tracking`, which holds the sink's position if it resumes.
fn create(
    arguments: &Arguments,
    program: &ir::Program,
    route: &Route,
    tracking: Option<Option<Position>>,
) -> io::Result<Box<dyn Sink>> {
    let spec = |&index: &usize| {
        let ir::Output { name, stream } = &program.outputs[index];
        OutputSpec { index, name: name.clone(), event: program.streams[*stream].event.clone() }
    };
    let specs: Vec<OutputSpec> = route.streams.iter().map(spec).collect();
    let (destination, format) = (destination(&route.path), arguments.output_format);
    let sink = match tracking {
        Some(from) => connectors::create_tracked(destination, &specs, format, from.as_ref())?,
        None => connectors::create(destination, &specs, format)?,
    };
    sink.notices().iter().for_each(|notice| console::warning(notice));
    Ok(Box::new(sink))
}
