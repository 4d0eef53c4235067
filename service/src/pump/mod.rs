//! The threads that join a client's streams and outputs to sockets and brokers.

mod crowding;
mod sink;
mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tappet_brokers::{Address, Health, Scheme, Stop};

pub use self::crowding::Crowding;
use crate::catalog::Catalog;
use crate::entry::SourceName;
use crate::feed::Log;
use crate::runner::Runner;
use crate::tenant::Tenant;
use crate::wait::{lock, spawn};
use crate::{Config, ConnectorStatus, Error, Feed, SourceRoute, check_name};

/// How long a pump waits before it looks whether it should stop.
const POLL: Duration = Duration::from_millis(100);
/// How long one waits after an error that its connector does not expect to pass.
const RETRY_WAIT: Duration = Duration::from_secs(5);
/// How long a stop waits for the sinks. What they have not delivered by then is sent after the next start.
const DRAIN_WAIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Pumps {
    sources: Group,
    sinks: Group,
}

/// Dropping it stops its threads.
#[derive(Default)]
struct Group {
    stop: Stop,
    threads: Vec<JoinHandle<()>>,
}

/// What a pump says of itself.
pub struct Connector {
    end: End,
    status: Mutex<ConnectorStatus>,
    health: Mutex<Option<Health>>,
    /// For a sink, its feed and the last id that it has dealt with.
    progress: OnceLock<(Arc<Log>, Mutex<u64>)>,
}

/// What a connector is joined to.
enum End {
    Stream(String),
    Program(String, Option<String>),
}

impl End {
    fn label(&self) -> String {
        match self {
            End::Stream(name) | End::Program(name, None) => name.clone(),
            End::Program(name, Some(output)) => format!("{name}:{output}"),
        }
    }

    /// A misspelt name would otherwise look like a quiet stream.
    fn absence(&self, catalog: &Catalog) -> Option<String> {
        match self {
            End::Stream(name) => (!catalog.streams.contains_key(name)).then(|| format!("no program reads `{name}`")),
            End::Program(name, output) => match (catalog.programs.get(name), output) {
                (None, _) => Some(format!("there is no program `{name}`")),
                (Some(listed), Some(output)) if !listed.info().outputs.contains(output) => {
                    Some(format!("`{name}` has no output `{output}`"))
                }
                _ => None,
            },
        }
    }
}

impl Connector {
    fn new(tenant: &Tenant, end: End, address: &Address) -> Arc<Connector> {
        let (kind, name) = (if matches!(end, End::Stream(_)) { "source" } else { "sink" }, end.label());
        let status =
            ConnectorStatus { kind: kind.to_owned(), name, address: address.to_string(), ..Default::default() };
        let connector = Arc::new(Connector {
            end,
            status: Mutex::new(status),
            health: Mutex::new(None),
            progress: OnceLock::new(),
        });
        lock(&tenant.connectors).push(connector.clone());
        connector
    }

    pub fn status(&self, catalog: &Catalog) -> ConnectorStatus {
        let mut status = lock(&self.status).clone();
        status.problem =
            status.problem.or_else(|| lock(&self.health).as_ref()?.problem()).or_else(|| self.end.absence(catalog));
        if let Some((log, delivered)) = self.progress.get() {
            status.lag = Some(log.last_id().saturating_sub(*lock(delivered)));
        }
        status
    }

    /// It is logged unless it is the same as the last.
    fn complain(&self, tenant: &Tenant, problem: String) {
        let mut status = lock(&self.status);
        if status.problem.as_ref() != Some(&problem) {
            tracing::warn!(client = tenant.name, kind = status.kind, name = status.name, "{problem}; trying again");
        }
        status.problem = Some(problem);
    }
}

fn rest(stop: &Stop, wait: Duration) {
    let began = Instant::now();
    while !stop.is_stopped() && began.elapsed() < wait {
        thread::sleep(POLL.min(wait));
    }
}

/// What a route's stored progress belongs to. Hosts can change, so routes that differ only in them go by their order.
fn identity<'a>(address: &Address, earlier: impl Iterator<Item = &'a Address>) -> String {
    let topic = address.topic_identity();
    format!("{topic}#{}", earlier.filter(|other| other.topic_identity() == topic).count())
}

pub fn check_routes(config: &Config) -> Result<(), Error> {
    let mut seen = BTreeSet::new();
    let mut check = |client: &str, end: String, address: &Address, fit: Result<(), tappet_brokers::Error>| {
        check_name("client", client)?;
        fit.map_err(|error| Error::Invalid(error.to_string()))?;
        let twice = Error::Invalid(format!("{address} is given twice for {end}"));
        // A webhook does not show its path, which may be a secret.
        let is_new = seen.insert((client.to_owned(), end, address.to_string())) || address.scheme() == Scheme::Webhook;
        if is_new { Ok(()) } else { Err(twice) }
    };
    for route in &config.sources {
        check(&route.client, format!("the stream `{}`", route.stream), &route.address, route.address.check_source())?;
    }
    for route in &config.sinks {
        check_name("program", &route.program)?;
        check(&route.client, format!("`{}`", sink::end(route).label()), &route.address, route.address.check_sink())?;
    }
    Ok(())
}

impl Pumps {
    pub fn sources(tenant: &Tenant) -> Vec<(SourceName, &Address)> {
        let routes: Vec<_> = tenant.config.sources.iter().filter(|route| route.client == tenant.name).collect();
        let named = routes.iter().enumerate().map(|(index, SourceRoute { stream, address, .. })| {
            let earlier = routes[..index].iter().filter(|other| other.stream == *stream).map(|other| &other.address);
            let (stream, is_awaited) = (stream.clone(), address.is_replayable());
            (SourceName { stream, identity: identity(address, earlier), is_awaited }, address)
        });
        named.collect()
    }

    /// `positions` are where the journal leaves each source.
    pub fn start_sources(
        &mut self,
        tenant: &Arc<Tenant>,
        positions: &BTreeMap<SourceName, Vec<u8>>,
    ) -> Result<(), Error> {
        for (name, address) in Pumps::sources(tenant) {
            let position = positions.get(&name).cloned();
            let pump = source::Pump::new(tenant.clone(), (name, address.clone()), position, self.sources.stop.clone())?;
            self.sources.threads.push(spawn("source", move || pump.run())?);
        }
        Ok(())
    }

    /// Call before the runner runs, so that a replay trims nothing that is undelivered.
    pub fn start_sinks(&mut self, tenant: &Arc<Tenant>, runner: &mut Runner) -> Result<(), Error> {
        let routes: Vec<_> = tenant.config.sinks.iter().filter(|route| route.client == tenant.name).collect();
        for (index, route) in routes.iter().enumerate() {
            let earlier = routes[..index].iter().filter(|it| it.program == route.program && it.output == route.output);
            let identity = identity(&route.address, earlier.map(|other| &other.address));
            let log = runner.feeds_of(&route.program)?.log(Feed::Outputs).clone();
            let pump = sink::Pump::new(tenant.clone(), (route, &identity), log, self.sinks.stop.clone())?;
            self.sinks.threads.push(spawn("sink", move || pump.run())?);
        }
        Ok(())
    }

    pub fn stop_sources(&mut self) {
        self.sources = Group::default();
    }

    /// Call once the feeds are closed. A sink ends when it has delivered all of its own.
    pub fn drain_sinks(&mut self) {
        let began = Instant::now();
        while began.elapsed() < DRAIN_WAIT && !self.sinks.threads.iter().all(JoinHandle::is_finished) {
            thread::sleep(POLL / 20);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.stop.stop();
        if self.threads.drain(..).filter_map(|thread| thread.join().err()).count() > 0 {
            tracing::error!("a connector crashed; this is a fault in Tappet");
        }
    }
}
