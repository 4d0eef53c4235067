//! `tappet bench transfer`.

use std::num::{NonZeroU64, NonZeroUsize};
use std::process::ExitCode;

use clap::Args;
use tappet_bench::transfer::{self, Size, USUAL_SIZES};

use crate::failure::{Failure, Outcome};
use crate::{console, values};

/// Several copies of the state are held at once.
const STATE_BYTES_MAX: u64 = 1 << 30;

#[derive(Args)]
pub struct Arguments {
    /// The keys in the state [default: 60000 with 205 values, then 1000000 with 2]
    #[arg(long, value_name = "N", value_parser = values::count, requires = "values")]
    keys: Option<NonZeroU64>,

    /// The numbers that each key holds
    #[arg(long, value_name = "N", value_parser = values::count, requires = "keys")]
    values: Option<NonZeroU64>,

    /// How often each step runs
    #[arg(long, value_name = "N", default_value = "5")]
    runs: NonZeroUsize,

    /// Print one line of JSON for each state
    #[arg(long)]
    json: bool,
}

pub fn main(arguments: &Arguments) -> Outcome {
    let sizes = match arguments.keys.zip(arguments.values) {
        Some((keys, values)) => vec![Size { keys: keys.get(), values: values.get() }],
        None => USUAL_SIZES.to_vec(),
    };
    if sizes.iter().any(|size| size.keys.saturating_mul(size.values.saturating_add(4)) > STATE_BYTES_MAX / 8) {
        return Err(Failure::Usage("the state may have at most 1 GiB, at 32 bytes a key and 8 a value".to_owned()));
    }
    super::warn_of_debug_build();
    for (index, size) in sizes.into_iter().enumerate() {
        let results = transfer::measure(size, arguments.runs).map_err(super::failure)?;
        let gap = if index > 0 { "\n" } else { "" };
        console::print(&if arguments.json { format!("{}\n", results.to_json()) } else { format!("{gap}{results}") })?;
    }
    Ok(ExitCode::SUCCESS)
}
