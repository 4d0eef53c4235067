//! `tappet run`. Everything that can be checked is checked before any output file is touched.

mod addresses;
mod arguments;
mod files;
mod live;
mod memory;
mod monitor;
mod plan;
mod record;
mod rejects;
pub mod routes;
mod sinks;
mod sources;
mod state;
mod stop;
mod summary;
mod writer;

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use indicatif::ProgressBar;
use tappet::Program;
use tappet::internal::cluster::driver::{Driver, Notice};
use tappet::internal::connectors::Destination;
use tappet::internal::engine::checkpoint::Recipe;
use tappet::internal::{self, Job};

pub use self::arguments::Arguments;
use self::live::Live;
use self::monitor::Monitor;
use self::plan::Plan;
use self::rejects::Rejects;
pub use self::routes::input_routes;
use self::state::State;
use self::stop::Stop;
use self::summary::Summary;
use crate::failure::{Failure, Outcome, REJECTED};
use crate::reading::is_dash;
use crate::{console, spread};

pub fn main(arguments: Arguments) -> Outcome {
    let started = Instant::now();
    let mut state = State::open(&arguments)?;
    let (program, recipe) = compile(&arguments, state.as_mut())?;
    let executable = internal::executable(&program);
    let ir = executable.program();
    let plan = Plan::new(&arguments, &program, state.is_some())?;
    let Plan { inputs, outputs, .. } = &plan;
    let cluster = arguments.spread.read()?;
    state.as_mut().map(|state| state.check(ir, &plan)).transpose()?;
    files::check_writable(plan.written_files(&arguments))?;

    let stop = Arc::new(Stop::default());
    // A run that can be resumed, or that another driver goes on with, must not close its windows: a signal just ends it.
    if plan.is_live && state.is_none() && !plan.is_shared {
        stop.clone().on_signal();
    }
    if addresses::any(inputs) || addresses::any(outputs) {
        addresses::show_warnings();
    }
    sources::rehearse(&arguments, executable, &plan)?;

    let mut job = Job::default();
    job.options = arguments.options();
    let stored = state.as_ref().map(State::stored);
    let live = plan.has_feed.then(|| Live::open(&arguments, ir, inputs, stored, plan.is_shared, stop.clone()));
    let (live, sources) = (live.transpose()?, &mut Vec::new());
    match &live {
        Some(live) => sources.clone_from(&live.progress),
        None => (job.sources, *sources) = sources::open_all(&arguments, ir, &plan, &stop)?.into_iter().unzip(),
    }
    let overtaken = live.as_ref().map(|live| live.overtaken.clone()).unwrap_or_default();
    let outlets = sinks::connect(&plan, &recipe, live.as_ref().map_or(0, Live::origin), state.as_ref())?;
    let bar = ProgressBar::hidden();
    let mut tell = |notice| match notice {
        Notice::News(_) if arguments.quiet => {}
        notice => bar.suspend(|| spread::show(notice)),
    };
    let settings = arguments.spread.settings(arguments.workers());
    let connect = |cluster| Driver::connect(cluster, (executable, &recipe), &job.options, &settings, &mut tell);
    let driver = cluster.map(connect).transpose()?;

    let position = |index| state.as_ref().map(|state| state.position(index));
    let sink = |(index, route)| sinks::create(&arguments, ir, route, position(index));
    job.sinks = outputs.iter().zip(outlets).enumerate().map(sink).collect::<Result<_, _>>()?;
    let (rejects_path, from) = (arguments.rejects.as_deref(), position(outputs.len()).flatten());
    let rejects = Arc::new(Mutex::new(Rejects::create(rejects_path, from.as_ref(), arguments.strict, bar.clone())?));
    let handler = rejects.clone();
    job.on_reject = Some(Box::new(move |reject| handler.lock().expect("no holder panics").add(reject)));
    let mut markers = Vec::from_iter(Rejects::marker(&rejects));
    if let Some(path) = &arguments.record {
        let from = position(outputs.len() + markers.len()).flatten().zip(state.as_ref().and_then(State::step));
        let (on_batch, marker) = record::create(path, ir, from)?;
        job.on_batch = Some(on_batch);
        markers.push(marker);
    }

    let typing = inputs.iter().any(|route| is_dash(&route.path)) && io::stdin().is_terminal();
    if typing && !arguments.quiet {
        console::say("reading events from the terminal until Ctrl-D; `--input FILE` reads a file");
    }
    let shares_screen =
        outputs.iter().any(|route| is_dash(&route.path)) && (io::stdout().is_terminal() || files::stdout_is_pipe());
    let show_bar = io::stderr().is_terminal() && !(arguments.quiet || plan.is_live || typing || shares_screen);
    let read_before = live.as_ref().map(Live::reports);
    let run = |mut job: Job| {
        job.feed = live.map(|live| live.start(job.checkpoints.clone())).transpose()?;
        match driver {
            Some(driver) => driver.run(executable, job, &mut tell).map(|outcome| outcome.report),
            None => executable.run(job),
        }
    };
    let run = || match state {
        Some(state) => {
            state.warn_of_streams(outputs);
            state.run(ir, job, markers, read_before, run)
        }
        None => run(job),
    };
    let outcome = Monitor { sources, rejects: &rejects, bar: bar.clone(), show_bar }.watch(run);
    let flushed = rejects.lock().expect("no holder panics").flush();
    let report = outcome?;
    flushed?;

    let (elapsed, overtaken) = (started.elapsed(), overtaken.load(Ordering::Relaxed));
    Summary { arguments: &arguments, program: ir, report: &report, sources, plan: &plan, overtaken, elapsed }.show();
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
