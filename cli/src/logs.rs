//! The log of a command that keeps running, on standard error.

use std::io;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt;
use tracing_subscriber::prelude::*;

#[derive(Args)]
#[command(next_help_heading = "Log")]
pub struct LogFlags {
    /// How each line is written
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,

    /// The least that is logged; `debug` adds a line for each request or synchronisation
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    #[arg(value_parser = PossibleValuesParser::new(["error", "warn", "info", "debug"]).try_map(|name| name.parse::<Level>()))]
    log_level: Level,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl LogFlags {
    pub fn start(&self) {
        let lines = fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
        let lines = match self.log_format {
            Format::Text => lines.boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        // Other crates' lines are left out, since nothing keeps secrets out of them.
        tracing_subscriber::registry().with(lines).with(Targets::new().with_target("tappet", self.log_level)).init();
    }
}
