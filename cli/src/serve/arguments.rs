//! The flags of `tappet serve`.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueHint};
use tappet_service::Config;

use super::connectors;
use crate::failure::Failure;
use crate::logs::LogFlags;
use crate::spread::ClusterFlags;
use crate::values;

const BODY_BYTES_MAX: u64 = 256 << 20;
const CONNECTIONS_MAX: u64 = 1 << 20;
const TIMEOUT_MAX: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct Arguments {
    /// The folder that holds programs, events and state; it is made if it is not there
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    state: PathBuf,

    /// Where to listen; any address but loopback needs `--tokens`
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7700")]
    pub listen: String,

    /// Let in only the tokens of this file, which `tappet token` edits
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub tokens: Option<PathBuf>,

    /// Serve HTTPS, with the certificate chain in this PEM file
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,

    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,

    /// Feed a stream from a `tcp://`, `kafka://`, `nats://` or `mqtt://` address; may be repeated
    #[arg(short, long, value_name = "[CLIENT/]STREAM=ADDRESS")]
    input: Vec<String>,

    /// Send a program's outputs to such an address, or to an `http(s)://` webhook; may be repeated
    #[arg(short, long, value_name = "[CLIENT/]PROGRAM[:OUTPUT]=ADDRESS")]
    output: Vec<String>,

    /// The threads that run one client's programs [default: the number of cores]
    #[arg(long, value_name = "N", value_parser = values::workers)]
    workers: Option<NonZeroUsize>,

    /// The time between a client's checkpoints [default: 10s]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    checkpoint_every: Option<Duration>,

    #[command(flatten)]
    pub logs: LogFlags,

    #[command(flatten)]
    limits: LimitFlags,

    #[command(flatten)]
    spread: ClusterFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Limits (for each client, but for `--max-connections`)")]
struct LimitFlags {
    /// The size of a request's body [default: 16M]
    #[arg(long, value_name = "BYTES", value_parser = values::bytes)]
    max_body: Option<u64>,

    /// Requests a second [default: 20000]
    #[arg(long, value_name = "N", value_parser = values::count)]
    max_request_rate: Option<NonZeroU64>,

    /// Bytes posted a second [default: 512M]
    #[arg(long, value_name = "BYTES", value_parser = values::bytes)]
    max_byte_rate: Option<u64>,

    /// Connections to the whole server [default: 4096]
    #[arg(long, value_name = "N", value_parser = values::count)]
    max_connections: Option<NonZeroU64>,

    /// Connections of one client [default: 512]
    #[arg(long, value_name = "N", value_parser = values::count)]
    max_client_connections: Option<NonZeroU64>,

    /// Readers of outputs, rejects and recordings [default: 256]
    #[arg(long, value_name = "N", value_parser = values::count)]
    max_followers: Option<NonZeroU64>,

    /// How long a request or a reader may stall, up to `1m` [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    request_timeout: Option<Duration>,

    /// Programs [default: 2000]
    #[arg(long, value_name = "N", value_parser = values::count)]
    max_programs: Option<NonZeroU64>,

    /// The state of all its programs [default: 2G]
    #[arg(long, value_name = "BYTES", value_parser = values::bytes)]
    max_state: Option<u64>,

    /// The processor time of one program for one batch of events [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    max_batch_time: Option<Duration>,

    /// The events that one program holds back for `late` [default: 2000000]
    #[arg(long, value_name = "N", value_parser = values::count)]
    max_reorder: Option<NonZeroU64>,

    /// What is kept of a program's outputs, of its rejects and of its recording [default: 256M]
    #[arg(long, value_name = "BYTES", value_parser = values::bytes)]
    max_feed: Option<u64>,

    /// Disk space [default: 16G]
    #[arg(long, value_name = "BYTES", value_parser = values::bytes)]
    max_disk: Option<u64>,
}

impl Arguments {
    pub fn server_limits(&self) -> Result<tappet_server::Limits, Failure> {
        let (flags, usual) = (&self.limits, tappet_server::Limits::default());
        if flags.max_body.is_some_and(|bytes| bytes > BODY_BYTES_MAX) {
            return Err(Failure::Usage(format!("`--max-body` is at most {}M", BODY_BYTES_MAX >> 20)));
        }
        if flags.request_timeout.is_some_and(|timeout| timeout.is_zero() || timeout > TIMEOUT_MAX) {
            return Err(Failure::Usage("`--request-timeout` is more than 0, and at most `1m`".to_owned()));
        }
        let places = |flag: Option<NonZeroU64>, usual| flag.map_or(usual, |it| it.get().min(CONNECTIONS_MAX) as usize);
        Ok(tappet_server::Limits {
            body_bytes_max: flags.max_body.map_or(usual.body_bytes_max, |bytes| bytes as usize),
            requests_per_second: flags.max_request_rate.map_or(usual.requests_per_second, NonZeroU64::get),
            bytes_per_second: flags.max_byte_rate.unwrap_or(usual.bytes_per_second),
            connections_max: places(flags.max_connections, usual.connections_max),
            client_connections_max: places(flags.max_client_connections, usual.client_connections_max),
            followers_max: places(flags.max_followers, usual.followers_max),
            timeout: flags.request_timeout.unwrap_or(usual.timeout),
        })
    }

    pub fn config(&self) -> Result<Config, Failure> {
        if self.spread.timeline.is_some() {
            return Err(Failure::Usage("a service writes no `--timeline`; `/metrics` has the same figures".to_owned()));
        }
        let (flags, mut config) = (&self.limits, Config::new(&self.state));
        config.workers = self.workers.unwrap_or(config.workers);
        config.checkpoint_every = self.checkpoint_every.unwrap_or(config.checkpoint_every);
        config.cluster = self.spread.read()?.map(|cluster| (cluster, self.spread.settings(self.workers)));
        let has_tokens = self.tokens.is_some();
        config.sources = self.input.iter().map(|it| connectors::source(it, has_tokens)).collect::<Result<_, _>>()?;
        config.sinks = self.output.iter().map(|it| connectors::sink(it, has_tokens)).collect::<Result<_, _>>()?;
        let limits = &mut config.limits;
        // The sources that the operator attaches keep the usual room, whatever a request may have.
        limits.post_bytes_max = limits.post_bytes_max.max(flags.max_body.unwrap_or(0) as usize);
        limits.programs_max = flags.max_programs.map_or(limits.programs_max, |count| count.get() as usize);
        limits.state_bytes_max = flags.max_state.unwrap_or(limits.state_bytes_max);
        limits.batch_time_max = flags.max_batch_time.unwrap_or(limits.batch_time_max);
        limits.reorder_events_max = flags.max_reorder.map_or(limits.reorder_events_max, NonZeroU64::get);
        limits.feed_bytes_max = flags.max_feed.unwrap_or(limits.feed_bytes_max);
        limits.disk_bytes_max = flags.max_disk.unwrap_or(limits.disk_bytes_max);
        Ok(config)
    }
}
