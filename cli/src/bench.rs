//! `tappet bench`: generates a workload, and measures Tappet beside its baselines.

mod monitoring;
mod service;
mod transfer;

use std::error::Error;
use std::fs::File;
use std::io::{self, BufWriter};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand, ValueHint};
use tappet::CompileError;
use tappet::internal::engine::Linger;
use tappet::internal::{Options, RunError};
use tappet_bench::Load;
use tappet_bench::harness::{self, Format, OnCluster, Plan};
use tappet_bench::workloads::{WORKLOADS, Workload};

use crate::failure::{Failure, Outcome};
use crate::spread::{self, ClusterFlags};
use crate::{console, values};

/// About 4 GB of stored input.
const STORED_EVENTS_MAX: u64 = 100_000_000;
const KEYS_MAX: i64 = 100_000_000;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true, disable_help_subcommand = true)]
pub struct Arguments {
    #[command(subcommand)]
    other: Option<Other>,

    /// What to measure
    #[arg(required = true, value_parser = PossibleValuesParser::new(WORKLOADS.map(|workload| workload.name))
        .try_map(|name| Workload::named(&name).ok_or("no such workload")))]
    workload: Option<&'static Workload>,

    /// The length of the input [default: 5000000; fewer for `top` and `chain`]
    #[arg(long, value_name = "N", value_parser = values::count)]
    events: Option<NonZeroU64>,

    /// The keys that events are drawn from, or the players of `trivia`
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=KEYS_MAX))]
    keys: Option<u32>,

    /// Draw the Nth key in proportion to 1/N
    #[arg(long)]
    zipf: bool,

    /// The events in each second of their own time, which sets how much a window holds [default: 10000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    per_second: Option<u32>,

    /// Measure the reference interpreter too
    #[arg(long, conflicts_with_all = ["files", "rate", "cluster"])]
    interpret: bool,

    /// Draw throughput against latency and against slices, as SVG
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with_all = ["files", "only_tappet", "write"])]
    plot: Option<PathBuf>,

    /// Measure this program in place of the workload's; it must have the same inputs and output
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with = "write", hide = true)]
    program: Option<PathBuf>,

    /// How often each contender runs [default: 5, or 1 with `--rate`]
    #[arg(long, value_name = "N")]
    runs: Option<NonZeroUsize>,

    /// Measure whole processes, from a JSON Lines file to another
    #[arg(long, conflicts_with_all = ["rate", "on_the_fly", "cluster"])]
    files: bool,

    /// Make the input during each run instead of storing it first; the time then includes making it
    #[arg(long, hide = true)]
    on_the_fly: bool,

    /// Make only Tappet's timed runs, as for a profiler
    #[arg(long, hide = true)]
    only_tappet: bool,

    /// Print one line of JSON for each combination of workers and batch size
    #[arg(long)]
    json: bool,

    /// Only write the input: CSV if the name ends in `.csv`, otherwise JSON Lines; `-` is standard output
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with_all = ["files", "json", "cluster"])]
    write: Option<PathBuf>,

    /// Be the hand-written baseline, from standard input to standard output or else `--on-the-fly`
    #[arg(long, hide = true)]
    be_baseline: bool,

    /// Threads; a list such as `1,2` compares them [default: the number of cores]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = values::workers, help_heading = "Engine")]
    workers: Vec<NonZeroUsize>,

    /// Slices for every keyed stage, or for one; a list such as `2,12` compares them [default: one for each worker]
    #[arg(long, value_name = "[STAGE=]N", value_delimiter = ',', value_parser = values::slices, help_heading = "Engine")]
    slices: Vec<(Option<String>, NonZeroUsize)>,

    /// The most events in a batch; a list such as `1,64,4096` compares them [default: 4096]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = values::batch, help_heading = "Engine")]
    batch: Vec<NonZeroUsize>,

    /// The longest wait to fill a batch [default: batches follow the load]
    #[arg(long, value_name = "DURATION", value_parser = values::duration, help_heading = "Engine")]
    linger: Option<Duration>,

    /// Bind each worker to a core
    #[arg(long, conflicts_with = "cluster", help_heading = "Engine")]
    pin: bool,

    /// Send N events a second, and measure latency from when each was due
    #[arg(long, value_name = "N", value_parser = values::count, help_heading = "Engine")]
    rate: Option<NonZeroU64>,

    /// Send at another rate for a while, as in `20s..30s=400000`
    #[arg(long, value_name = "FROM..UNTIL=N", value_parser = values::peak, requires = "rate", help_heading = "Engine")]
    peak: Option<tappet::internal::engine::Peak>,

    #[command(flatten)]
    spread: ClusterFlags,
}

#[derive(Subcommand)]
enum Other {
    /// Take, accept and restore a snapshot, beside abomonation and a plain copy
    Transfer(transfer::Arguments),
    /// Measure `tappet serve`: throughput, deployment, many programs, and a soak
    Service(service::Arguments),
    /// Run programs with and without the meters that the studio and `/metrics` read
    Monitoring(monitoring::Arguments),
    /// Run a group of four replica processes, beside one that orders every batch of events
    Trust(crate::trust::bench::Arguments),
}

pub fn main(arguments: Arguments) -> Outcome {
    match &arguments.other {
        Some(Other::Monitoring(arguments)) => return monitoring::main(arguments),
        Some(Other::Service(arguments)) => return service::main(arguments),
        Some(Other::Transfer(arguments)) => return transfer::main(arguments),
        Some(Other::Trust(arguments)) => {
            warn_of_debug_build();
            return crate::trust::bench::main(arguments);
        }
        None => {}
    }
    let workload = arguments.workload.expect("it is required");
    let events = arguments.events.map_or(workload.usual_events, NonZeroU64::get);
    let load = Load { events, keys: arguments.keys, zipf: arguments.zipf, per_second: arguments.per_second };
    if let Some(flag) = workload.refuses(&load) {
        return Err(Failure::Usage(format!("`{flag}` does not apply to `{}`", workload.name)));
    }
    if arguments.be_baseline && arguments.on_the_fly {
        console::print(&format!("{}\n", harness::run_baseline(workload, load)))?;
    } else if arguments.be_baseline {
        (workload.on_files)(&mut io::stdin().lock(), &mut io::stdout().lock())?;
    } else if let Some(path) = &arguments.write {
        write(workload, load, path)?;
    } else {
        measure(&arguments, workload, load)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn write(workload: &Workload, load: Load, path: &Path) -> Result<(), Failure> {
    if path == Path::new("-") {
        return harness::write_input(workload, load, Format::JsonLines, io::stdout().lock()).map_err(failure);
    }
    let is_csv = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
    let format = if is_csv { Format::Csv } else { Format::JsonLines };
    let file = File::create(path).map_err(harness::Failure::from);
    let written = file.and_then(|file| harness::write_input(workload, load, format, BufWriter::new(file)));
    written.map_err(|error| Failure::Failed(format!("cannot write {}: {error}", path.display())))
}

fn measure(arguments: &Arguments, workload: &'static Workload, load: Load) -> Result<(), Failure> {
    if load.events > STORED_EVENTS_MAX && !arguments.on_the_fly {
        let most = console::grouped(STORED_EVENTS_MAX);
        return Err(Failure::Usage(format!("at most {most} events are stored; more need `--on-the-fly`")));
    }
    warn_of_debug_build();
    let settings_of_nodes = arguments.spread.settings(None);
    let on_cluster = |cluster| OnCluster {
        cluster,
        settings: settings_of_nodes,
        has_workers: !arguments.workers.is_empty(),
        tell: spread::show,
    };
    let plan = Plan {
        on_cluster: arguments.spread.read()?.map(on_cluster),
        workload,
        program: arguments.program.clone(),
        load,
        runs: arguments.runs.map_or(if arguments.rate.is_some() { 1 } else { 5 }, NonZeroUsize::get),
        settings: settings(arguments),
        only_tappet: arguments.only_tappet,
        on_the_fly: arguments.on_the_fly,
        binary: std::env::current_exe()?,
    };
    let results = if arguments.files { harness::file_to_file(&plan) } else { harness::in_memory(&plan) };
    let results = results.map_err(failure)?;
    if let Some(path) = &arguments.plot {
        let written = std::fs::write(path, results.plot());
        written.map_err(|error| Failure::Failed(format!("cannot write {}: {error}", path.display())))?;
    }
    let json = || results.to_json().iter().map(|object| format!("{object}\n")).collect();
    Ok(console::print(&if arguments.json { json() } else { results.to_string() })?)
}

fn warn_of_debug_build() {
    if cfg!(debug_assertions) {
        console::warning("this is a debug build, so the figures say little; build with `--release`");
    }
}

/// Every combination of workers, slices and batch size.
fn settings(arguments: &Arguments) -> Vec<Options> {
    let (mut base, mut all_slices) = (Options::default(), Vec::new());
    for (stage, count) in &arguments.slices {
        match stage {
            Some(stage) => {
                base.stage_slices.retain(|(earlier, _)| earlier != stage);
                base.stage_slices.push((stage.clone(), *count));
            }
            None => all_slices.push(Some(*count)),
        }
    }
    all_slices.extend(all_slices.is_empty().then_some(None));
    base.linger = arguments.linger.map_or(base.linger, Linger::Fixed);
    base.pin = arguments.pin;
    base.rate = arguments.rate;
    base.peak = arguments.peak;
    let or_default = |list: &[NonZeroUsize], default| if list.is_empty() { vec![default] } else { list.to_vec() };
    let mut settings = Vec::new();
    for workers in or_default(&arguments.workers, base.workers) {
        for &slices in &all_slices {
            for batch in or_default(&arguments.batch, base.batch) {
                let mut options = base.clone();
                (options.workers, options.slices, options.batch) = (workers, slices, batch);
                settings.push(options);
            }
        }
    }
    if arguments.interpret {
        settings.push(settings[0].clone());
        settings.last_mut().expect("it has just been added").interpret = true;
    }
    settings
}

fn failure(error: harness::Failure) -> Failure {
    let known = downcast::<RunError>(error).or_else(downcast::<CompileError>).or_else(downcast::<io::Error>);
    known.unwrap_or_else(|error| Failure::Failed(error.to_string()))
}

fn downcast<E: Error + Into<Failure> + 'static>(error: harness::Failure) -> Result<Failure, harness::Failure> {
    error.downcast::<E>().map(|error| (*error).into())
}
