//! `tappet bench service`.

mod measure;
mod server;
mod soak;

use std::num::{NonZeroU64, NonZeroUsize};
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, ValueEnum};
use serde_json::{Value, json};
use tappet_bench::harness::Failure;

use self::measure::Input;
use crate::console::{self, grouped};
use crate::failure::Outcome;
use crate::values;

/// They fill the workload's window.
const WINDOW_EVENTS: u64 = 100_000;
const REPLACEMENTS_IN_RUN: usize = 7;

#[derive(Args)]
pub struct Arguments {
    /// Measure only this; may be a list
    #[arg(long, value_name = "PART", value_delimiter = ',', default_value = "throughput,deploy,programs")]
    only: Vec<Part>,

    /// The length of the input
    #[arg(long, value_name = "N", value_parser = values::count, default_value = "2000000")]
    events: NonZeroU64,

    /// How often each contender runs
    #[arg(long, value_name = "N", default_value = "3")]
    runs: NonZeroUsize,

    /// The small programs that read one stream
    #[arg(long, value_name = "N", value_parser = values::count, default_value = "1000")]
    programs: NonZeroU64,

    /// In place of the rest, post events for this long, and follow the service's memory
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    #[arg(conflicts_with_all = ["only", "events", "runs", "programs"])]
    soak: Option<Duration>,

    /// The events a second of `--soak`
    #[arg(long, value_name = "N", value_parser = values::count, default_value = "100000", requires = "soak")]
    rate: NonZeroU64,

    /// Print one line of JSON for each part
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Events a second over HTTP and TCP, beside `tappet run`
    Throughput,
    /// The time for a replacement to take effect
    Deploy,
    /// Memory with many programs
    Programs,
}

/// What a part found, for people and as JSON.
type Found = Result<(String, Value), Failure>;

pub fn main(arguments: &Arguments) -> Outcome {
    super::warn_of_debug_build();
    let show = |found: Found| {
        let (text, json) = found.map_err(|error| crate::failure::Failure::Failed(error.to_string()))?;
        console::print(&if arguments.json { format!("{json}\n") } else { text })?;
        Ok(ExitCode::SUCCESS)
    };
    if let Some(length) = arguments.soak {
        return show(soak(length, arguments.rate.get()));
    }
    let (events, runs) = (arguments.events.get(), arguments.runs.get());
    arguments.only.iter().try_fold(ExitCode::SUCCESS, |_, part| match part {
        Part::Throughput => show(throughput(events, runs)),
        Part::Deploy => show(deploy(events.min(WINDOW_EVENTS), runs * REPLACEMENTS_IN_RUN)),
        Part::Programs => show(programs(events.min(WINDOW_EVENTS), arguments.programs.get())),
    })
}

fn median(mut times: Vec<Duration>) -> f64 {
    times.sort_unstable();
    times[times.len() / 2].as_secs_f64()
}

fn megabytes(bytes: u64) -> String {
    format!("{:.0}", bytes as f64 / 1e6)
}

fn throughput(events: u64, runs: usize) -> Found {
    let input = Input::write(events)?;
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..runs {
        let round = [input.run()?, input.over_http()?, input.over_tcp()?];
        if round.iter().any(|timed| timed.output != round[0].output) {
            return Err("the service's outputs differ from those of `tappet run`".into());
        }
        times.iter_mut().zip(round).for_each(|(times, timed)| times.push(timed.time));
    }
    let [run, http, tcp] = times.map(|times| events as f64 / median(times));
    let row = |name: &str, rate: f64| [name.to_owned(), grouped(rate as u64), format!("{:.2}", rate / run)];
    let heading = [format!("{} events", grouped(events)), "events/s".to_owned(), "of `run`".to_owned()];
    let text =
        console::aligned(&[heading, row("tappet run", run), row("service, HTTP", http), row("service, TCP", tcp)]);
    let json = json!({
        "part": "throughput", "events": events, "run_events_per_second": run,
        "http_events_per_second": http, "http_ratio": http / run, "tcp_events_per_second": tcp, "tcp_ratio": tcp / run,
    });
    Ok((text, json))
}

fn deploy(events: u64, count: usize) -> Found {
    let times = Input::write(events)?.replacements(count)?;
    let (most, middle) = (times.iter().max().map_or(0.0, Duration::as_secs_f64), median(times));
    let text = format!(
        "a replacement with {} events in its window takes effect in {:.1} ms; the slowest of {count} took {:.1} ms\n",
        grouped(events),
        middle * 1e3,
        most * 1e3
    );
    Ok((text, json!({ "part": "deploy", "events": events, "median_seconds": middle, "max_seconds": most })))
}

fn programs(events: u64, count: u64) -> Found {
    let (peak, time) = Input::write(events)?.crowd(count)?;
    let seconds = time.as_secs_f64();
    let text = format!(
        "{} on one stream took {} events each in {seconds:.1} s, with at most {} MB resident\n",
        console::counted(count, "program"),
        grouped(events),
        megabytes(peak)
    );
    Ok((
        text,
        json!({ "part": "programs", "programs": count, "events": events, "seconds": seconds, "peak_bytes": peak }),
    ))
}

fn soak(length: Duration, rate: u64) -> Found {
    let soak::Soaked { events, time, resident_bytes } = soak::soak(length, rate)?;
    // The first quarter fills the window and the caches.
    let quarter = |number: usize| {
        let spans =
            resident_bytes.iter().skip(number * resident_bytes.len() / 4).take(resident_bytes.len().div_ceil(4));
        spans.max().copied().unwrap_or_default() as f64
    };
    let (growth, seconds) = (quarter(3) / quarter(1), time.as_secs_f64());
    let text = format!(
        "{} events in {seconds:.0} s\nthe most resident in each span, in MB: {}\nthe last quarter has {growth:.2} of the second\n",
        grouped(events),
        resident_bytes.iter().copied().map(megabytes).collect::<Vec<_>>().join(" ")
    );
    let json = json!({ "part": "soak", "events": events, "seconds": seconds, "resident_bytes": resident_bytes, "growth": growth });
    Ok((text, json))
}
