//! `tappet send`. One batch is in flight at a time, so the order holds whatever has to be repeated.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use clap::{Args, ValueHint};
use tappet::internal::connectors::{self, Piece};
use tappet::internal::events::InputSpec;
use tappet_server::{Client, ClientError, Code};
use tappet_service::{ClientStatus, Feed, Post, Start};

use crate::console::{self, counted};
use crate::failure::{Failure, Outcome};
use crate::reading::{self, ReadFlags, is_dash};
use crate::remote::{self, Patience, ServerFlags};
use crate::values;

/// The reading keeps about two batches ahead.
const PIECES_IN_BATCH: usize = 8;
const BATCH_BYTES_MAX: u64 = 256 << 20;
/// How long it stays, when all is acknowledged, to learn of rejects.
const REJECTS_WAIT: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct Arguments {
    /// Files, which are sent in this order, or `-` for standard input
    #[arg(value_name = "FILE", default_value = "-", value_hint = ValueHint::FilePath)]
    files: Vec<PathBuf>,

    /// The stream, which is the name of an `input` of the programs that are to get the events
    #[arg(long, value_name = "STREAM")]
    to: String,

    /// About how much to post at once
    #[arg(long, value_name = "BYTES", value_parser = values::bytes, default_value = "1M")]
    batch_bytes: u64,

    /// Makes the same command count once, so that it can be run again if it is interrupted
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,

    /// How long to keep trying while the service is away [default: 2m, or 5s if it has never answered]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    retry_for: Option<Duration>,

    /// Show no summary
    #[arg(short, long)]
    quiet: bool,

    #[command(flatten)]
    read: ReadFlags,

    #[command(flatten)]
    server: ServerFlags,
}

struct Sender<'a> {
    arguments: &'a Arguments,
    client: Client,
    patience: Patience,
    batch_bytes: usize,
    key: String,
    batches: u64,
    records: u64,
    /// Those that an earlier command with the same key had sent.
    repeated: u64,
}

pub fn main(arguments: Arguments) -> Outcome {
    let started = Instant::now();
    for path in arguments.files.iter().filter(|path| !is_dash(path)) {
        reading::refuse_address(path)?;
        path.metadata().map_err(|error| Failure::Usage(format!("cannot read {}: {error}", path.display())))?;
    }
    let key = match &arguments.idempotency_key {
        Some(key) if key.len() <= 200 && key.bytes().all(|byte| byte.is_ascii_graphic()) => key.clone(),
        Some(_) => {
            return Err(Failure::Usage("an idempotency key is up to 200 ASCII characters, with no space".into()));
        }
        None => tappet_server::new_secret()?.split_off("tappet_".len() + 32),
    };
    let mut sender = Sender {
        arguments: &arguments,
        client: arguments.server.client()?,
        patience: Patience::new(arguments.retry_for, Duration::from_secs(120)),
        batch_bytes: arguments.batch_bytes.min(BATCH_BYTES_MAX) as usize,
        key,
        batches: 0,
        records: 0,
        repeated: 0,
    };
    let (readers, spec) = sender.find_readers()?;
    let before = sender.patience.attempt(|| sender.client.status(None))?;
    let outcome = (arguments.files.iter().zip(1..))
        .try_for_each(|(path, number)| sender.send(path, &spec, number == arguments.files.len()));
    if outcome.is_err() && sender.records > 0 {
        console::say(&format!("the service has acknowledged the first {}", counted(sender.records, "record")));
    }
    outcome?;
    if !arguments.quiet {
        let (sent, seconds) = (counted(sender.records, "record"), started.elapsed().as_secs_f64());
        let repeated = (sender.repeated > 0).then(|| format!("; it already had {}", console::grouped(sender.repeated)));
        console::say(&format!("sent {sent} to `{}` in {seconds:.2} s{}", arguments.to, repeated.unwrap_or_default()));
    }
    warn_of_trouble(sender.client, &readers, &before);
    Ok(ExitCode::SUCCESS)
}

impl Sender<'_> {
    /// The programs that read the stream, and how the first declares it, which tells a file's header and records.
    fn find_readers(&mut self) -> Result<(Vec<String>, InputSpec), Failure> {
        let stream = &self.arguments.to;
        let programs = self.patience.attempt(|| self.client.list())?;
        let readers: Vec<_> =
            programs.iter().filter(|it| it.inputs.contains(stream)).map(|it| it.name.clone()).collect();
        let unread = || {
            let mut streams: Vec<_> = programs.iter().flat_map(|it| &it.inputs).map(String::as_str).collect();
            streams.sort_unstable();
            streams.dedup();
            let hint = match streams.is_empty() {
                true => "`tappet deploy` one first".to_owned(),
                false => format!("they read {}", console::listed(streams)),
            };
            Failure::Failed(format!("no program reads the stream `{stream}`; {hint}"))
        };
        let first = readers.first().ok_or_else(unread)?;
        let program = remote::compile(&self.patience.attempt(|| self.client.get(first))?)?;
        let spec = program.inputs.into_iter().map(|input| input.spec).find(|spec| spec.name == *stream);
        Ok((readers, spec.ok_or_else(unread)?))
    }

    fn send(&mut self, path: &Path, spec: &InputSpec, is_last: bool) -> Result<(), Failure> {
        let (location, spec, mut options) = (reading::location(path)?, spec.clone(), self.arguments.read.options());
        options.chunk_bytes = NonZeroUsize::new(self.batch_bytes / PIECES_IN_BATCH).unwrap_or(NonZeroUsize::MIN);
        let has_own_stream = spec.event.field_index("stream").is_some();
        let (hand_over, pieces) = mpsc::sync_channel(2 * PIECES_IN_BATCH);
        let read = move || connectors::split(location, &spec, &options, &mut |piece| hand_over.send(piece).is_ok());
        let reader = thread::spawn(read);
        let mut batches =
            Batches { pieces, held: None, bytes_max: self.batch_bytes, is_file: !is_dash(path) && path.is_file() };
        while let Some(batch) = batches.next() {
            if self.batches == 0 && !has_own_stream && has_stream_field(&batch) {
                let stream = &self.arguments.to;
                console::warning(&format!("the records have a `stream` field, but all of them go to `{stream}`"));
            }
            self.post(batch, batches.held.is_some() || !is_last)?;
        }
        let progress = reader.join().expect("reading does not panic").map_err(|error| Failure::Failed(error.0))?;
        progress.take_notices().iter().for_each(|notice| console::warning(notice));
        Ok(())
    }

    fn post(&mut self, Piece { format, decimal, head, records, count }: Piece, more: bool) -> Result<(), Failure> {
        self.batches += 1;
        let post = Post {
            stream: self.arguments.to.clone(),
            format: Some(format),
            decimal,
            bytes: if head.is_empty() { records } else { [head, records].concat() }.into(),
            idempotency_key: Some(format!("{}/{}", self.key, self.batches)),
            more,
        };
        let mut attempts = 0;
        let receipt = self.patience.attempt(|| {
            attempts += 1;
            self.client.post(&post)
        });
        let receipt = receipt.map_err(|error| match &error {
            ClientError::Refused(it) if it.code == Code::TooLarge => {
                Failure::Failed(format!("{error}, and this has {}; see `--batch-bytes`", post.bytes.len()))
            }
            ClientError::Unreachable(_) => {
                Failure::Failed(format!("{error}; the last {} may or may not have arrived", counted(count, "record")))
            }
            _ => error.into(),
        })?;
        self.records += count;
        self.repeated += if receipt.duplicate && attempts == 1 { count } else { 0 };
        Ok(())
    }
}

/// Whether the first record looks like one of a file that `run` would share out among several inputs.
fn has_stream_field(batch: &Piece) -> bool {
    let first = batch.records.split(|byte| *byte == b'\n').next().unwrap_or_default();
    batch.head.split(|byte| !byte.is_ascii_alphanumeric() && !b"_ ".contains(byte)).any(|name| name == b"stream")
        || serde_json::from_slice::<serde_json::Value>(first).is_ok_and(|record| record["stream"].is_string())
}

/// Joins pieces into batches.
struct Batches {
    pieces: Receiver<Piece>,
    held: Option<Piece>,
    bytes_max: usize,
    /// A file's batches are always full, so they are the same each time. A pipe's hold what has come.
    is_file: bool,
}

impl Batches {
    fn next(&mut self) -> Option<Piece> {
        let mut batch = self.held.take().or_else(|| self.pieces.recv().ok())?;
        while let Some(piece) = if self.is_file { self.pieces.recv().ok() } else { self.pieces.try_recv().ok() } {
            let length = batch.head.len() + batch.records.len() + piece.records.len();
            if length > self.bytes_max || piece.decimal != batch.decimal {
                self.held = Some(piece);
                break;
            }
            batch.records.extend_from_slice(&piece.records);
            batch.count += piece.count;
        }
        Some(batch)
    }
}

/// An acknowledgement says that records are stored, not that they are sound, so their sender would not otherwise know.
fn warn_of_trouble(client: Client, readers: &[String], before: &ClientStatus) {
    let ((tell, told), first) = (mpsc::channel(), readers[0].clone());
    thread::spawn(move || {
        // A download begins when all that was acknowledged has run.
        let caught_up = client.download(&first, Feed::Rejects, None, Start::Next);
        let _ = tell.send(caught_up.and_then(|_| client.status(None)));
    });
    let Ok(Ok(after)) = told.recv_timeout(REJECTS_WAIT) else { return };
    for program in after.programs.iter().filter(|program| readers.contains(&program.name)) {
        let (name, earlier) = (&program.name, before.programs.iter().find(|it| it.name == program.name));
        let earlier: u64 = earlier.iter().flat_map(|it| it.rejects.values()).sum();
        let rejected = program.rejects.values().sum::<u64>().saturating_sub(earlier);
        if let Some(failure) = &program.failure {
            remote::warn_of_halt(name, failure);
        } else if rejected > 0 {
            let shown_by = format!("tappet watch {name} --rejects --no-follow");
            console::warning(&format!("`{name}` rejected {} meanwhile; see `{shown_by}`", counted(rejected, "record")));
        }
    }
}
