//! Byzantine mode: results that can be trusted although some replicas, producers or consumers lie.
//!
//! A [`Group`] has 3f+1 replicas, of which f may be faulty. Each [`Producer`] sends its events to all of them, and a
//! [`Consumer`] deploys a [`Rule`] and accepts a result only when enough of them vouch for it.
//!
//! ```
//! use std::time::{Duration, SystemTime};
//!
//! use serde_json::json;
//! use tappet::trust::{Group, GroupOptions, Notice, Rule, Verified};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("group.toml");
//! // With a replay's clock, old events are welcome.
//! let options = GroupOptions::new().producer("boiler").consumer("control").setting("clock", "replay");
//! let group = Group::create(path, &options)?;
//! // Each would usually have a machine to itself.
//! let _replicas = group.replicas().map(|name| group.start_replica(name)).collect::<Result<Vec<_>, _>>()?;
//!
//! let text = "input readings: { time: time, celsius: float }
//!             output peaks = readings | tumbling(1m, { peak: max(.celsius) })";
//! let rule = Rule::compile_text(&tappet::Compiler::new(), "peaks.flow", text)?;
//! let mut consumer = group.consumer("control")?;
//! consumer.deploy("peaks", &rule, group.soonest_change())?;
//!
//! let mut producer = group.producer("boiler", &rule)?;
//! producer.send("readings", &json!({ "time": "2024-01-01T09:00:10Z", "celsius": 81.5 }))?;
//! producer.send("readings", &json!({ "time": "2024-01-01T09:00:40Z", "celsius": 93.0 }))?;
//! producer.mark(SystemTime::now())?;
//! producer.flush()?;
//!
//! let Some(Notice::Alert(alert)) = consumer.receive(Duration::from_secs(120))? else { panic!("no alert") };
//! assert_eq!(alert.events::<serde_json::Value>("peaks")?[0]["peak"], 93.0);
//! assert!(matches!(group.verify(&alert.certificate())?, Verified::Alert(_)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod consumer;
mod evidence;
mod producer;
mod rule;

use std::fmt;
use std::path::Path;
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

use tappet_group::file::{self, GroupFile, Layout, Member, Role};
use tappet_group::protocol::Identity;
use tappet_group::{Stopper, soonest_change};

pub use self::consumer::{Consumer, Notice};
pub use self::evidence::{Alert, Misbehaviour, Verified};
pub use self::producer::Producer;
pub use self::rule::Rule;
use crate::function::system_time;

/// How long a call waits for replicas that cannot be reached.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Why something could not be done. It displays the cause.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(String);

impl Error {
    fn new(cause: impl fmt::Display) -> Error {
        Error(cause.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The same as `Display`, so that `unwrap` shows a compiler's message with its source lines.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// What a new group has. It needs at least one producer and one consumer.
#[derive(Clone, Debug)]
#[must_use]
pub struct GroupOptions(Layout);

impl Default for GroupOptions {
    fn default() -> GroupOptions {
        GroupOptions(Layout { faults: 1, ..Layout::default() })
    }
}

impl GroupOptions {
    /// Four replicas on free loopback ports, of which one may be faulty.
    pub fn new() -> GroupOptions {
        GroupOptions::default()
    }

    /// Sets f, the number of replicas that may be faulty.
    pub fn faults(mut self, faults: usize) -> GroupOptions {
        self.0.faults = faults;
        self
    }

    /// Gives the next replica's `host:port`. Give all 3f+1, or none.
    pub fn replica(mut self, address: &str) -> GroupOptions {
        self.0.hosts.push(address.to_owned());
        self
    }

    /// Adds a producer. Its name is the `producer` field of its events.
    pub fn producer(mut self, name: &str) -> GroupOptions {
        self.0.producers.push(name.to_owned());
        self
    }

    /// Adds a consumer.
    pub fn consumer(mut self, name: &str) -> GroupOptions {
        self.0.consumers.push(name.to_owned());
        self
    }

    /// Gives a value to one of the group file's settings, such as `grace`.
    pub fn setting(mut self, name: &str, value: impl fmt::Display) -> GroupOptions {
        self.0.settings.push((name.to_owned(), value.to_string()));
        self
    }
}

/// A group file. For `group.toml`, members find their keys in `group.keys/` and keep their state in `group.state/`.
#[derive(Clone)]
pub struct Group(GroupFile);

impl Group {
    /// Writes a group file and a key for each member, as `tappet trust init` does. It replaces nothing.
    pub fn create(path: impl AsRef<Path>, options: &GroupOptions) -> Result<Group, Error> {
        file::create(path.as_ref(), &options.0, false).map(Group).map_err(Error)
    }

    /// Reads a group file.
    pub fn open(path: impl AsRef<Path>) -> Result<Group, Error> {
        GroupFile::read(path.as_ref()).map(Group).map_err(Error)
    }

    /// The names of the replicas.
    pub fn replicas(&self) -> impl Iterator<Item = &str> {
        self.0.with_role(Role::Replica).map(|member| member.name.as_str())
    }

    /// The earliest time from which a change that is asked for now can take effect.
    pub fn soonest_change(&self) -> SystemTime {
        system_time(soonest_change(&self.0))
    }

    /// Runs a replica on a thread of its own, going on from its stored state. It logs through `tracing`.
    pub fn start_replica(&self, name: &str) -> Result<Replica, Error> {
        let (member, identity) = self.member(Role::Replica, name)?;
        let replica =
            tappet_group::Replica::open(&self.0, member, identity, &self.0.state_path(member)).map_err(Error)?;
        let stopper = replica.stopper();
        let thread = thread::Builder::new().name(name.to_owned()).stack_size(8 << 20).spawn(|| replica.run());
        Ok(Replica { stopper, thread: Some(thread.map_err(Error::new)?) })
    }

    /// Connects as a producer, whose events are read as the inputs of `rule` declare.
    pub fn producer(&self, name: &str, rule: &Rule) -> Result<Producer, Error> {
        Producer::start(&self.0, self.member(Role::Producer, name)?.1, rule)
    }

    /// Connects as a consumer, going on from its stored state.
    pub fn consumer(&self, name: &str) -> Result<Consumer, Error> {
        let (member, identity) = self.member(Role::Consumer, name)?;
        Consumer::open(&self.0, member, identity)
    }

    /// Checks a certificate or a proof of misbehaviour. It needs no secret key and no connection.
    pub fn verify(&self, evidence: &[u8]) -> Result<Verified, Error> {
        Verified::check(&self.0, evidence)
    }

    fn member(&self, role: Role, name: &str) -> Result<(&Member, Identity), Error> {
        let member = self.0.find(role, Some(name)).map_err(Error)?;
        Ok((member, self.0.identity(member, None).map_err(Error)?))
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Group").field(&self.0.path).finish()
    }
}

/// A replica that is running. Dropping it stops it.
pub struct Replica {
    stopper: Stopper,
    thread: Option<JoinHandle<Result<(), String>>>,
}

impl Replica {
    /// Waits for as long as it runs, which is until it cannot write its state.
    pub fn wait(mut self) -> Result<(), Error> {
        let outcome = self.thread.take().map_or(Ok(Ok(())), JoinHandle::join);
        outcome.map_err(|_| Error::new("the replica panicked"))?.map_err(Error)
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        self.stopper.stop();
        self.thread.take().map(JoinHandle::join);
    }
}

impl fmt::Debug for Replica {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replica").finish_non_exhaustive()
    }
}
