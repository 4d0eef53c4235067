//! `tappet bench monitoring`.

use std::num::{NonZeroU64, NonZeroUsize};
use std::process::ExitCode;

use clap::Args;
use serde_json::json;
use tappet_bench::monitoring;
use tappet_bench::workloads::{JOIN, LOGINS, TRIVIA, WINDOW};

use crate::failure::Outcome;
use crate::{console, values};

#[derive(Args)]
pub struct Arguments {
    /// The length of each input
    #[arg(long, value_name = "N", value_parser = values::count, default_value = "5000000")]
    events: NonZeroU64,

    /// The sizes of batch to measure
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = values::batch, default_value = "4096,256")]
    batch: Vec<NonZeroUsize>,

    /// Print a line of JSON for each workload and size
    #[arg(long)]
    json: bool,
}

pub fn main(arguments: &Arguments) -> Outcome {
    super::warn_of_debug_build();
    for workload in [&WINDOW, &LOGINS, &JOIN, &TRIVIA] {
        for &batch in &arguments.batch {
            let (name, ratio) =
                (workload.name, monitoring::cost(workload, arguments.events.get(), batch).map_err(super::failure)?);
            console::print(&match arguments.json {
                true => format!("{}\n", json!({ "workload": name, "batch": batch, "ratio": ratio })),
                false => format!("{name}, batch {batch}: monitoring costs {:+.1}%\n", (ratio - 1.0) * 100.0),
            })?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
