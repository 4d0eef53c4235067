//! The flags of `tappet run`.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueHint};
use tappet::internal::connectors::OutputFormat;
use tappet::internal::engine::Linger;
use tappet::internal::{Options, Until};

use super::memory;
use super::state::StateFlags;
use crate::program::CompileFlags;
use crate::reading::ReadFlags;
use crate::spread::ClusterFlags;
use crate::values;

#[derive(Args)]
pub struct Arguments {
    /// The `.flow` file
    #[arg(value_hint = ValueHint::FilePath)]
    pub program: PathBuf,

    /// More sources, each as for `--input`
    #[arg(value_name = "SOURCE", value_hint = ValueHint::FilePath)]
    pub sources: Vec<PathBuf>,

    /// A file, an address such as `kafka://HOST/TOPIC`, or `-` for standard input; may be repeated [default: -]
    ///
    /// Without a name it feeds the inputs that no other source names. If those are several, each
    /// record's `stream` field says which it is for.
    #[arg(short, long, value_name = "[NAME=]SOURCE", value_hint = ValueHint::FilePath)]
    pub input: Vec<PathBuf>,

    /// A file, an address, or `-` for standard output; may be repeated [default: -]
    ///
    /// Without a name it takes every output, with a `stream` field if there are several. If all
    /// have names, the other outputs are not written.
    #[arg(short, long, value_name = "[NAME=]SINK", value_hint = ValueHint::FilePath)]
    pub output: Vec<PathBuf>,

    /// The outputs' format [default: by name; JSON Lines, or a table on a terminal]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(OutputFormat::NAMES).try_map(|name| name.parse::<OutputFormat>()))]
    pub output_format: Option<OutputFormat>,

    /// Keep reading files as they grow or are rotated, until Ctrl-C
    #[arg(short, long)]
    pub follow: bool,

    /// Run the clock on after the input ends, so that timers fire
    #[arg(long, value_name = "TIME|+DURATION", value_parser = values::until)]
    until: Option<Until>,

    /// Write each rejected record here, with its place and cause, as JSON Lines
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub rejects: Option<PathBuf>,

    /// Save the sequence here; as a source, that file gives the same output again
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub record: Option<PathBuf>,

    /// Stop at the first rejected record
    #[arg(long)]
    pub strict: bool,

    /// Show no progress bar, and of the summary only what was rejected
    #[arg(short, long)]
    pub quiet: bool,

    #[command(flatten)]
    pub compile: CompileFlags,

    #[command(flatten)]
    pub read: ReadFlags,

    /// Fail when the machines' state passes this size [default: 8G, or half of the memory if that is less]
    #[arg(long, value_name = "BYTES", value_parser = values::bytes, help_heading = "Limits")]
    max_state: Option<u64>,

    /// Fail when `late` holds back more events of one source [default: 20000000]
    #[arg(long, value_name = "N", value_parser = values::count, help_heading = "Limits")]
    max_reorder: Option<NonZeroU64>,

    /// Sort a `late any` source on disk past this size [default: 256M]
    #[arg(long, value_name = "BYTES", value_parser = values::bytes, help_heading = "Limits")]
    sort_memory: Option<u64>,

    #[command(flatten)]
    pub state: StateFlags,

    #[command(flatten)]
    tuning: Tuning,

    #[command(flatten)]
    pub spread: ClusterFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Speed (none of these changes the output)")]
struct Tuning {
    /// Threads [default: the number of cores]
    #[arg(long, value_name = "N", value_parser = values::workers)]
    workers: Option<NonZeroUsize>,

    /// Slices for every keyed stage, or for one; may be repeated [default: one for each worker]
    #[arg(long, value_name = "[STAGE=]N", value_parser = values::slices)]
    slices: Vec<(Option<String>, NonZeroUsize)>,

    /// The most events in a batch [default: 4096]
    #[arg(long, value_name = "N", value_parser = values::batch)]
    batch: Option<NonZeroUsize>,

    /// The longest wait to fill a batch [default: batches follow the load]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    linger: Option<Duration>,

    /// Bind each worker to a core
    #[arg(long, conflicts_with_all = ["cluster", "interpret"])]
    pin: bool,

    /// Replay the input at N events a second
    #[arg(long, value_name = "N", value_parser = values::count)]
    rate: Option<NonZeroU64>,

    /// Use the reference interpreter instead of native code
    #[arg(long, conflicts_with = "cluster")]
    interpret: bool,
}

impl Arguments {
    pub fn workers(&self) -> Option<NonZeroUsize> {
        self.tuning.workers
    }

    pub fn options(&self) -> Options {
        let (tuning, mut options) = (&self.tuning, Options::default());
        options.workers = tuning.workers.unwrap_or(options.workers);
        for (stage, count) in &tuning.slices {
            match stage {
                Some(stage) => {
                    options.stage_slices.retain(|(earlier, _)| earlier != stage);
                    options.stage_slices.push((stage.clone(), *count));
                }
                None => options.slices = Some(*count),
            }
        }
        options.batch = tuning.batch.unwrap_or(options.batch);
        options.linger = tuning.linger.map_or(options.linger, Linger::Fixed);
        options.pin = tuning.pin;
        options.rate = tuning.rate;
        options.interpret = tuning.interpret;
        options.until = self.until;
        options.strict = self.strict;
        // On a cluster the state is in other machines' memory.
        let room = self.spread.cluster.is_none().then(memory::room_for_state).flatten();
        options.state_bytes_max = self.max_state.unwrap_or(options.state_bytes_max.min(room.unwrap_or(u64::MAX)));
        options.reorder_events_max = self.max_reorder.map_or(options.reorder_events_max, NonZeroU64::get);
        options.sort_memory_bytes = self.sort_memory.unwrap_or(options.sort_memory_bytes);
        options
    }
}
