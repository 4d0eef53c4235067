//! What the threads of one client share, and how they start and end.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use bytes::Bytes;

use crate::catalog::Catalog;
use crate::checkpoint::{Manifest, Store};
use crate::clock::Clock;
use crate::entry::{Entry, Halted, SourceName, Stamped};
use crate::feed::Space;
use crate::intake::Intake;
use crate::journal::{self, Journal};
use crate::keys::Keys;
use crate::pump::{Connector, Crowding, Pumps};
use crate::runner::{Command, Runner};
use crate::wait::{Mark, lock, spawn};
use crate::watchdog::{PERIOD, Watchdog};
use crate::{Config, Error, Receipt, files};

/// A stop gives up on a backlog that has made no progress for this long. The journal still has it.
const STALL_WAIT: Duration = Duration::from_secs(20);

pub struct Tenant {
    pub name: String,
    pub folder: PathBuf,
    pub config: Arc<Config>,
    pub clock: Arc<Clock>,
    pub watchdog: Arc<Watchdog>,
    pub intake: Intake,
    pub commands: Sender<Command>,
    pub catalog: Mutex<Catalog>,
    /// The last entry whose output can be read.
    pub processed: Mark,
    /// The first entry after the replay.
    pub started: u64,
    /// The position of the last deployment or removal. It is held through one, so that its checks stay true.
    pub changing: Mutex<u64>,
    pub space: Arc<Space>,
    /// Of the journal and the checkpoints.
    pub stored_bytes: AtomicU64,
    pub checkpoints: AtomicU64,
    pub connectors: Mutex<Vec<Arc<Connector>>>,
    pub crowding: Mutex<Crowding>,
    pub failure: OnceLock<String>,
    is_abandoned: AtomicBool,
}

/// Dropping it abandons the client, as a crash would.
pub struct Threads {
    pub tenant: Arc<Tenant>,
    pumps: Pumps,
    writer: Option<JoinHandle<()>>,
    runner: Option<JoinHandle<()>>,
}

/// What must be known of the journal's end before it is replayed.
struct Survey {
    keys: Keys,
    dooms: BTreeMap<u64, Halted>,
    positions: BTreeMap<SourceName, Vec<u8>>,
}

impl Survey {
    fn take(folder: &Path, manifest: &Manifest, last: u64, keys_max: usize) -> Result<Survey, Error> {
        if last < manifest.position {
            return Err(files::damaged(folder, format!("the journal ends before entry {}", manifest.position)));
        }
        let positions = manifest.sources.iter().filter_map(|(name, it)| Some((name.clone(), it.position.clone()?)));
        let mut survey = Survey { keys: Keys::new(keys_max), dooms: BTreeMap::new(), positions: positions.collect() };
        manifest.keys.iter().for_each(|&(key, position)| survey.keys.add(key, position));
        for entry in journal::Reader::open(folder, manifest.position + 1..=last)? {
            let (position, bytes) = entry?;
            match Stamped::read(position, bytes, folder)?.entry {
                Entry::Post { key: Some(key), .. } => survey.keys.add(key, position),
                Entry::Read { source, state, .. } => survey.positions.extend(state.position.map(|it| (source, it))),
                // A later one is of a replay that failed sooner.
                Entry::Halt(halted) => _ = survey.dooms.insert(halted.deployed, halted),
                _ => {}
            }
        }
        Ok(survey)
    }
}

impl Threads {
    /// Loads the client from its folder, or makes it. The replay goes on in the background.
    pub fn start(
        name: &str,
        config: &Arc<Config>,
        clock: &Arc<Clock>,
        watchdog: &Arc<Watchdog>,
    ) -> Result<Threads, Error> {
        let (folder, limits) = (config.folder.join("clients").join(name), &config.limits);
        let segment_bytes = journal::USUAL_SEGMENT_BYTES.min(limits.disk_bytes_max / 32);
        let journal = Journal::open(&folder)?.with_segment_bytes(segment_bytes);
        let ((store, checkpoint), last) = (Store::open(&folder)?, journal.last());
        let Survey { keys, dooms, positions } =
            Survey::take(&folder, &checkpoint.manifest, last, limits.idempotency_keys_max)?;
        let (commands, received) = mpsc::channel();
        let tenant = Arc::new(Tenant {
            name: name.to_owned(),
            folder,
            config: config.clone(),
            clock: clock.clone(),
            watchdog: watchdog.clone(),
            intake: Intake::new(last, keys, clock.clone(), limits.backlog_bytes_max),
            commands,
            catalog: Mutex::default(),
            processed: Mark::new(checkpoint.manifest.position),
            started: last + 1,
            changing: Mutex::new(last + 1),
            space: Arc::default(),
            stored_bytes: store.bytes()?.into(),
            checkpoints: 0.into(),
            connectors: Mutex::default(),
            crowding: Mutex::default(),
            failure: OnceLock::new(),
            is_abandoned: false.into(),
        });
        let mut runner = Runner::restore(tenant.clone(), store, checkpoint, dooms)?;
        let mut threads = Threads { tenant: tenant.clone(), pumps: Pumps::default(), writer: None, runner: None };
        threads.pumps.start_sinks(&tenant, &mut runner)?;
        let sources = Pumps::sources(&tenant).into_iter().map(|(name, _)| name).collect();
        tenant.intake.add(Entry::Start { sources }, Bytes::new(), None)?;
        threads.pumps.start_sources(&tenant, &positions)?;

        threads.writer = Some(tenant.spawn(
            "write",
            |tenant| {
                let wrote = |bytes| _ = tenant.stored_bytes.fetch_add(bytes, Relaxed);
                tenant.intake.write(journal, &tenant.commands, wrote)
            },
            |tenant| &tenant.intake.durable,
        )?);
        threads.runner = Some(tenant.spawn("run", move |_| runner.run(last, &received), |tenant| &tenant.processed)?);
        Ok(threads)
    }

    /// Takes nothing more, and has the runner finish what it has. It does not wait for that.
    pub fn wind_down(&mut self) {
        self.pumps.stop_sources();
        self.tenant.intake.close(Error::Stopped);
        // A runner that has ended has said why.
        let _ = self.tenant.commands.send(Command::Stop);
    }

    /// Waits for the last checkpoint and the sinks.
    pub fn finish(mut self) -> Result<(), Error> {
        let (tenant, mut seen) = (self.tenant.clone(), (0, Instant::now()));
        while self.runner.as_ref().is_some_and(|runner| !runner.is_finished()) && seen.1.elapsed() < STALL_WAIT {
            std::thread::sleep(PERIOD / 50);
            if seen.0 != tenant.processed.get() {
                seen = (tenant.processed.get(), Instant::now());
            }
        }
        self.pumps.drain_sinks();
        drop(self);
        tenant.failure.get().map_or(Ok(()), |cause| Err(Error::Unavailable(cause.clone())))
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.tenant.abandon(Error::Stopped);
        // `Tenant::spawn` has caught any panic.
        [self.runner.take(), self.writer.take()].into_iter().flatten().for_each(|thread| _ = thread.join());
        self.tenant.processed.close(Error::Stopped);
        self.tenant.intake.durable.close(Error::Stopped);
    }
}

impl Tenant {
    /// The end of `work` closes its mark, and its failure is the client's.
    fn spawn(
        self: &Arc<Tenant>,
        name: &str,
        work: impl FnOnce(&Tenant) -> Result<(), Error> + Send + 'static,
        mark: fn(&Tenant) -> &Mark,
    ) -> Result<JoinHandle<()>, Error> {
        let tenant = self.clone();
        spawn(name, move || {
            let crashed = |_| Err(Error::Unavailable("a thread crashed; this is a fault in Tappet".to_owned()));
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(&tenant))).unwrap_or_else(crashed);
            let reason = outcome.err().unwrap_or(Error::Stopped);
            if !matches!(reason, Error::Stopped) {
                tracing::error!(client = tenant.name, "{reason}; the client takes nothing more until a restart");
                tenant.failure.get_or_init(|| reason.to_string());
                tenant.abandon(reason.clone());
            }
            mark(&tenant).close(tenant.failure.get().map_or(reason, |cause| Error::Unavailable(cause.clone())));
        })
    }

    fn abandon(&self, reason: Error) {
        self.is_abandoned.store(true, Relaxed);
        self.intake.finish(reason);
        // The journal is closed, so a program that this halts does not count as failed.
        lock(&self.catalog).programs.values().for_each(|listed| listed.is_unwanted.store(true, Relaxed));
        // It only wakes the runner, if that is still there.
        let _ = self.commands.send(Command::Stop);
    }

    pub fn is_abandoned(&self) -> bool {
        self.is_abandoned.load(Relaxed)
    }

    pub fn has_replayed(&self) -> bool {
        self.processed.get() >= self.started
    }

    pub fn feed_folder(&self, program: &str) -> PathBuf {
        self.folder.join("feeds").join(program)
    }

    pub fn disk_bytes(&self) -> u64 {
        self.stored_bytes.load(Relaxed) + self.space.used()
    }

    pub fn is_disk_full(&self) -> bool {
        self.disk_bytes() > self.config.limits.disk_bytes_max
    }

    pub fn disk_error(&self) -> Error {
        let limit = self.config.limits.disk_bytes_max;
        Error::Limit(format!("the client's journal, checkpoints and undelivered outputs have passed {limit} bytes"))
    }

    /// Why the stream can take no events now, other than the backlog.
    pub fn obstacle(&self, stream: &str) -> Option<Error> {
        if !self.has_replayed() {
            Some(Error::Busy)
        } else if !lock(&self.catalog).streams.contains_key(stream) {
            Some(Error::NotFound(format!(
                "no program reads a stream `{}`; deploy one with that input first",
                stream.escape_debug()
            )))
        } else {
            self.is_disk_full().then(|| self.disk_error())
        }
    }

    /// Adds an entry that brings events to `stream`.
    pub fn offer(&self, stream: &str, entry: Entry, body: Bytes) -> Result<Receipt, Error> {
        let bytes = body.len() as u64;
        let receipt = self.intake.offer(entry, body, self.obstacle(stream))?;
        match lock(&self.catalog).streams.get_mut(stream) {
            Some((_, status)) if receipt.duplicate => status.duplicates += 1,
            Some((_, status)) => (status.posts, status.bytes) = (status.posts + 1, status.bytes + bytes),
            None => {}
        }
        Ok(receipt)
    }

    pub async fn room(&self) {
        loop {
            let processed = self.processed.get();
            if (processed >= self.started && self.intake.has_room())
                || self.processed.reach(processed + 1).await.is_err()
            {
                return;
            }
        }
    }
}
