//! The flags that put a run on a cluster, which `run` and `bench` share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueHint};
use tappet::internal::cluster::driver::{Notice, Replication, Settings};
use tappet::internal::cluster::file::Cluster;
use tappet::internal::connectors::printable;

use crate::failure::Failure;
use crate::reading::is_dash;
use crate::{console, values};

const MODES: [(&str, Replication); 3] =
    [("auto", Replication::Auto), ("active", Replication::Active), ("passive", Replication::Passive)];

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterFlags {
    /// Run on the nodes of this cluster file; `--workers` then counts the threads of each node
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub cluster: Option<PathBuf>,

    /// Copies of each slice, each on its own node [default: 2, or 1 on one node]
    #[arg(long, value_name = "N", requires = "cluster")]
    replicas: Option<NonZeroUsize>,

    /// Whether secondary copies run their input, only keep it, or choose by load [default: auto]
    #[arg(long, value_name = "MODE", requires = "cluster")]
    #[arg(value_parser = PossibleValuesParser::new(MODES.map(|(name, _)| name))
        .try_map(|name| MODES.iter().find(|mode| mode.0 == name).map(|mode| mode.1).ok_or("no such mode")))]
    replication: Option<Replication>,

    /// The load above which a node's secondaries turn passive, such as `70%` or `0.7` [default: 50%]
    #[arg(long, value_name = "SHARE", value_parser = values::share, requires = "cluster")]
    passive_above: Option<f64>,

    /// The most input that one passive copy keeps [default: 16M]
    #[arg(long, value_name = "BYTES", value_parser = values::bytes, requires = "cluster")]
    passive_buffer: Option<u64>,

    /// Write throughput, latency and each node's copies here ten times a second, as JSON Lines
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, requires = "cluster")]
    pub timeline: Option<PathBuf>,
}

impl ClusterFlags {
    pub fn read(&self) -> Result<Option<Cluster>, Failure> {
        if self.timeline.as_deref().is_some_and(is_dash) {
            return Err(Failure::Usage("`--timeline` takes a file, not standard output".to_owned()));
        }
        self.cluster.as_deref().map(Cluster::read).transpose().map_err(Failure::Usage)
    }

    pub fn settings(&self, workers: Option<NonZeroUsize>) -> Settings {
        let usual = Settings::default();
        Settings {
            replicas: self.replicas,
            replication: self.replication.unwrap_or(usual.replication),
            passive_above: self.passive_above.unwrap_or(usual.passive_above),
            passive_buffer_bytes: self.passive_buffer.map_or(usual.passive_buffer_bytes, |bytes| bytes as usize),
            workers,
            timeline: self.timeline.clone(),
            measure_keys: false,
        }
    }
}

pub fn show(notice: Notice) {
    match notice {
        Notice::Trouble(text) => console::warning(&text),
        Notice::News(text) => console::say(&printable(&text)),
    }
}
