//! The state folder, and the clients in it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tappet::internal::engine::checkpoint::lock_soon;

use crate::clock::Clock;
use crate::files::{self, At};
use crate::tenant::Threads;
use crate::wait::{block_for, lock, spawn};
use crate::watchdog::{PERIOD, Watchdog};
use crate::{Client, Config, Error, Status, pump};

const NAME_BYTES_MAX: usize = 64;
const FORMAT_FILE: &str = "service";
const FORMAT_LEAD: &str = "tappet service format ";
const VERSION: u32 = 1;
/// How long `open` waits for the replays.
const REPLAY_WAIT: Duration = Duration::from_secs(20);

/// Cloning is cheap. Dropping the last without [`Service::stop`] loses nothing, but leaves a journal to replay.
#[derive(Clone)]
pub struct Service(Arc<Inner>);

/// The clients end before the heartbeat that their runaway programs need, and before the lock.
struct Inner {
    /// Held while a client is loaded or stopped. None after a stop.
    threads: Mutex<Option<Vec<Threads>>>,
    clients: Mutex<BTreeMap<String, Client>>,
    config: Arc<Config>,
    clock: Arc<Clock>,
    watchdog: Arc<Watchdog>,
    _heartbeat: Sender<()>,
    lock: Mutex<Option<File>>,
}

/// The names of clients and programs are also those of folders, and parts of addresses.
pub fn check_name(kind: &str, name: &str) -> Result<(), Error> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    if (1..=NAME_BYTES_MAX).contains(&name.len()) && name.bytes().all(is_allowed) && !name.starts_with(['.', '-']) {
        return Ok(());
    }
    let rule =
        format!("1 to {NAME_BYTES_MAX} letters, digits, `_`, `.` and `-`, and starts with neither of the last two");
    Err(Error::Invalid(format!("the name of a {kind} is {rule}")))
}

impl Service {
    /// Locks the folder and loads every client in it. It waits a while for them to replay their journals.
    pub fn open(config: Config) -> Result<Service, Error> {
        pump::check_routes(&config)?;
        let lock = Mutex::new(Some(claim(&config.folder)?));
        let mut names = stored_clients(&config.folder.join("clients"))?;
        names.extend(
            config.sources.iter().map(|it| &it.client).chain(config.sinks.iter().map(|it| &it.client)).cloned(),
        );
        let (clock, watchdog): (Arc<Clock>, Arc<Watchdog>) = Default::default();
        let _heartbeat = start_heartbeat(clock.clone(), watchdog.clone())?;
        let (threads, clients, config) = (Mutex::new(Some(Vec::new())), Mutex::default(), Arc::new(config));
        let service = Service(Arc::new(Inner { threads, clients, config, clock, watchdog, _heartbeat, lock }));

        let clients = names.iter().map(|name| service.client(name)).collect::<Result<Vec<_>, _>>()?;
        let deadline = Instant::now() + REPLAY_WAIT;
        for client in clients {
            let wait = deadline.saturating_duration_since(Instant::now());
            block_for(wait, client.processed(client.0.started)).transpose()?;
        }
        Ok(service)
    }

    /// The client with this name, which is made if it is new.
    pub fn client(&self, name: &str) -> Result<Client, Error> {
        let known = || lock(&self.0.clients).get(name).cloned();
        if let Some(client) = known() {
            return Ok(client);
        }
        check_name("client", name)?;
        let mut all = lock(&self.0.threads);
        let all = all.as_mut().ok_or(Error::Stopped)?;
        if let Some(client) = known() {
            return Ok(client);
        }
        let threads = Threads::start(name, &self.0.config, &self.0.clock, &self.0.watchdog)?;
        let client = Client(threads.tenant.clone());
        if client.0.started == 1 {
            crate::block_on(client.processed(1))?;
        }
        all.push(threads);
        lock(&self.0.clients).insert(name.to_owned(), client.clone());
        Ok(client)
    }

    fn clients(&self) -> Vec<Client> {
        lock(&self.0.clients).values().cloned().collect()
    }

    /// Whether every client has replayed its journal, and can store what it is sent.
    pub fn is_ready(&self) -> bool {
        lock(&self.0.lock).is_some() && self.clients().iter().all(Client::is_ready)
    }

    pub fn status(&self) -> Status {
        Status { clients: self.clients().iter().map(Client::status).collect() }
    }

    /// Takes nothing more, runs the backlog, takes checkpoints, gives the sinks a moment, and frees the folder.
    pub fn stop(&self) -> Result<(), Error> {
        let mut threads = lock(&self.0.threads);
        let mut all = threads.take().unwrap_or_default();
        all.iter_mut().for_each(Threads::wind_down);
        let outcomes: Vec<_> = all.into_iter().map(Threads::finish).collect();
        *lock(&self.0.lock) = None;
        outcomes.into_iter().collect()
    }
}

/// It beats until its sender is dropped.
fn start_heartbeat(clock: Arc<Clock>, watchdog: Arc<Watchdog>) -> Result<Sender<()>, Error> {
    let (sender, receiver) = mpsc::channel();
    spawn("watch", move || {
        while receiver.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
            clock.read();
            watchdog.patrol();
        }
    })?;
    Ok(sender)
}

/// Locks the folder, and checks or writes its format.
fn claim(folder: &Path) -> Result<File, Error> {
    files::make_folder(folder)?;
    let path = folder.join("lock");
    let lock = File::options().append(true).create(true).open(&path).at("write", &path)?;
    lock_soon(&lock).map_err(|error| match error {
        fs::TryLockError::WouldBlock => Error::Unavailable(format!("another process is using {}", folder.display())),
        fs::TryLockError::Error(error) => Error::Unavailable(format!("cannot lock {}: {error}", path.display())),
    })?;
    let path = folder.join(FORMAT_FILE);
    let text = match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return files::write_whole(&path, |file| writeln!(file, "{FORMAT_LEAD}{VERSION}")).map(|_| lock);
        }
        text => text.at("read", &path)?,
    };
    match text.strip_prefix(FORMAT_LEAD).and_then(|version| version.trim_end().parse().ok()) {
        Some(VERSION) => Ok(lock),
        Some(version) => Err(files::later_version(&path, version)),
        None => Err(files::damaged(&path, "it does not give the folder's format")),
    }
}

fn stored_clients(folder: &Path) -> Result<Vec<String>, Error> {
    files::make_folder(folder)?;
    let entries: Vec<_> = fs::read_dir(folder).and_then(Iterator::collect).at("read", folder)?;
    let folders = entries.iter().filter(|entry| entry.path().is_dir());
    let names = folders.filter_map(|entry| entry.file_name().into_string().ok());
    Ok(names.filter(|name| check_name("client", name).is_ok()).collect())
}
