//! What a run must check, and decide, when some of its sources or sinks are addresses.

use std::fmt::{self, Write};

use tappet::internal::connectors::{InputFormat, OutputFormat};
use tappet::internal::engine::checkpoint::Recipe;
use tappet::internal::ir;
use tappet_brokers::{Address, Scheme};
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use xxhash_rust::xxh3::xxh3_64;

use super::Arguments;
use super::routes::Route;
use crate::console;
use crate::failure::Failure;

pub fn any(routes: &[Route]) -> bool {
    routes.iter().any(|route| route.address.is_some())
}

fn all(routes: &[Route]) -> bool {
    routes.iter().all(|route| route.address.is_some())
}

fn refuse<T>(message: &str) -> Result<T, Failure> {
    Err(Failure::Usage(message.to_owned()))
}

/// Refuses flags that would otherwise do nothing.
pub fn check_flags(arguments: &Arguments, inputs: &[Route], outputs: &[Route]) -> Result<(), Failure> {
    let is_of_lines = |format| matches!(format, InputFormat::JsonLines | InputFormat::Json | InputFormat::Lines);
    if any(inputs) && arguments.options().rate.is_some() {
        refuse("`--rate` replays files, and cannot slow an address")
    } else if all(inputs) && !arguments.read.options().format.is_none_or(is_of_lines) {
        refuse("`--input-format` is for files: a message is JSON, or a line for an input with `matching`")
    } else if all(outputs) && arguments.output_format.is_some_and(|format| format != OutputFormat::JsonLines) {
        refuse("`--output-format` is for files: an address gets each event as a message of JSON")
    } else {
        Ok(())
    }
}

/// Whether the run is one of two drivers. Nothing that differs between them may then reach the sequence.
pub fn is_shared(
    arguments: &Arguments,
    program: &ir::Program,
    inputs: &[Route],
    outputs: &[Route],
) -> Result<bool, Failure> {
    if !outputs.iter().any(|route| route.address.as_ref().is_some_and(|address| address.writer().is_some())) {
        return Ok(false);
    }
    let is_table = |route: &&Route| {
        let is_timeless = |&input: &usize| !program.inputs[input].spec.timed && !program.inputs[input].spec.live;
        route.address.is_none() && route.streams.iter().all(is_timeless)
    };
    let streams: Vec<_> = inputs.iter().filter(|route| !is_table(route)).map(|route| &route.address).collect();
    match streams[..] {
        [Some(address)] if address.scheme() == Scheme::Nats && !address.ends() && !arguments.follow => Ok(true),
        _ => refuse(
            "drivers that share a `writer` read one `nats://` input without `until`, and beside it only tables \
             that are not followed; one subject feeds several inputs by a `stream` field",
        ),
    }
}

/// Another program, or a start elsewhere in the stream, numbers its outputs differently. Under the same id they would
/// be dropped as repeats.
pub fn shared_id(name: &str, recipe: &Recipe, origin: u64, inputs: &[Route], output: &Route) -> String {
    let routes: Vec<_> = inputs
        .iter()
        .chain([output])
        .map(|it| (&it.streams, it.address.as_ref().map(Address::topic_identity)))
        .collect();
    let texts: Vec<_> = recipe.files.iter().map(|(_, text)| text).collect();
    let params: std::collections::BTreeMap<_, _> = recipe.params.iter().cloned().collect();
    let all = serde_json::to_vec(&(texts, params, recipe.step_budget, origin, routes)).expect("plain data serialises");
    format!("{name}.{:016x}", xxh3_64(&all))
}

/// Shows outages and the like as the run's other warnings are shown. Client libraries' logs may hold secrets.
pub fn show_warnings() {
    let ours = Targets::new().with_target("tappet_brokers", Level::WARN);
    // This is the only place in a run that sets one.
    _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Warnings.with_filter(ours)));
}

struct Warnings;

impl<S: Subscriber> Layer<S> for Warnings {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut message = String::new();
        event.record(&mut |_: &Field, value: &dyn fmt::Debug| _ = write!(message, "{value:?}"));
        console::warning(&message);
    }
}
