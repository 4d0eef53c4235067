//! `tappet run`. Everything that can be checked is checked before any output file is touched.

mod arguments;
mod files;
mod monitor;
mod rejects;
mod routes;
mod stop;
mod summary;

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use indicatif::ProgressBar;
use tappet::internal::connectors::{self, Destination, OutputSpec, Progress};
use tappet::internal::{self, Executable, Job, Sink, Source, ir};

pub use self::arguments::Arguments;
use self::monitor::Monitor;
use self::rejects::Rejects;
use self::routes::Route;
use self::stop::{Stop, Stoppable};
use self::summary::Summary;
use crate::console;
use crate::failure::{Failure, Outcome, REJECTED};
use crate::reading::{self, is_dash};

pub fn main(arguments: Arguments) -> Outcome {
    let started = Instant::now();
    let program = arguments.compile.compile(&arguments.program)?;
    let executable = internal::executable(&program);
    let ir = executable.program();
    for (kind, count) in [("input", ir.inputs.len()), ("output", ir.outputs.len())] {
        if count == 0 {
            return Err(Failure::Usage(format!(
                "{} declares no `{kind}`, so it cannot run",
                arguments.program.display()
            )));
        }
    }

    let given = [&arguments.input[..], &arguments.sources].concat();
    let inputs = routes::input_routes(&given, &program.inputs().collect::<Vec<_>>())?;
    let outputs = routes::output_routes(&arguments.output, &program.outputs().collect::<Vec<_>>())?;
    let rejects_path = arguments.rejects.as_deref();
    rejects_path.map(reading::refuse_address).transpose()?;
    files::refuse_clashes(&arguments.program, &inputs, &outputs, rejects_path)?;
    files::check_writable(outputs.iter().map(|route| route.path.as_path()).chain(rejects_path))?;

    let live = arguments.follow || ir.inputs.iter().any(|input| input.spec.live);
    let stop = Arc::new(Stop::default());
    if live {
        stop.clone().on_signal();
    }
    rehearse(&arguments, executable, &inputs)?;

    let mut job = Job::default();
    job.options = arguments.options();
    let mut sources = Vec::new();
    for route in &inputs {
        let (source, progress) = open(&arguments, ir, route, &stop)?;
        job.sources.push(source);
        sources.push(progress);
    }
    job.sinks = outputs.iter().map(|route| create(&arguments, ir, route)).collect::<Result<_, _>>()?;
    let bar = ProgressBar::hidden();
    let rejects = Arc::new(Mutex::new(Rejects::create(rejects_path, arguments.strict, bar.clone())?));
    let handler = rejects.clone();
    job.on_reject = Some(Box::new(move |reject| handler.lock().expect("no holder panics").add(reject)));

    let typing = inputs.iter().any(|route| is_dash(&route.path)) && io::stdin().is_terminal();
    if typing && !arguments.quiet {
        console::say("reading events from the terminal until Ctrl-D; `--input FILE` reads a file");
    }
    let shares_screen =
        outputs.iter().any(|route| is_dash(&route.path)) && (io::stdout().is_terminal() || files::stdout_is_pipe());
    let show_bar = io::stderr().is_terminal() && !(arguments.quiet || live || typing || shares_screen);
    let outcome = Monitor { sources: &sources, rejects: &rejects, bar, show_bar }.watch(|| executable.run(job));
    let flushed = rejects.lock().expect("no holder panics").flush();
    let report = outcome?;
    flushed?;

    let elapsed = started.elapsed();
    Summary { arguments: &arguments, program: ir, report: &report, sources: &sources, outputs: &outputs, elapsed }
        .show();
    Ok(if report.rejected.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(REJECTED) })
}

/// Runs the job with empty sources and no sinks, so that the engine finds any fault in its set-up.
fn rehearse(arguments: &Arguments, executable: &Executable, inputs: &[Route]) -> Result<(), Failure> {
    let empty = |route: &Route| -> Box<dyn Source> {
        let live = is_followed(arguments, executable.program(), route);
        Box::new(Stoppable { source: None, inputs: route.streams.clone(), live, stop: Arc::default() })
    };
    let mut job = Job::default();
    job.options = arguments.options();
    job.options.until = None;
    job.sources = inputs.iter().map(empty).collect();
    Ok(executable.run(job).map(drop)?)
}

/// A table is read whole before the events that look things up in it, even with `--follow`.
fn is_followed(arguments: &Arguments, program: &ir::Program, route: &Route) -> bool {
    let flows = |input: &ir::Input| input.spec.timed || input.spec.live;
    let is_table =
        program.inputs.iter().any(flows) && !route.streams.iter().any(|&input| flows(&program.inputs[input]));
    arguments.follow && !is_table
}

fn open(
    arguments: &Arguments,
    program: &ir::Program,
    route: &Route,
    stop: &Arc<Stop>,
) -> Result<(Box<dyn Source>, Arc<Progress>), Failure> {
    let mut options = arguments.read.options();
    options.threads = arguments.options().workers;
    options.follow = is_followed(arguments, program, route);
    let specs: Vec<_> = route.streams.iter().map(|&input| (input, &program.inputs[input].spec)).collect();
    let file =
        connectors::open(reading::location(&route.path)?, &specs, &options).map_err(|error| Failure::Usage(error.0))?;
    let progress = file.progress();
    let (inputs, live, stop) = (route.streams.clone(), options.follow, stop.clone());
    Ok((Box::new(Stoppable { source: Some(Box::new(file)), inputs, live, stop }), progress))
}

fn create(arguments: &Arguments, program: &ir::Program, route: &Route) -> io::Result<Box<dyn Sink>> {
    let spec = |&index: &usize| {
        let ir::Output { name, stream } = &program.outputs[index];
        OutputSpec { index, name: name.clone(), event: program.streams[*stream].event.clone() }
    };
    let specs: Vec<OutputSpec> = route.streams.iter().map(spec).collect();
    let destination = if is_dash(&route.path) { Destination::Stdout } else { Destination::File(route.path.clone()) };
    let sink = connectors::create(destination, &specs, arguments.output_format)?;
    sink.notices().iter().for_each(|notice| console::warning(notice));
    Ok(Box::new(sink))
}
