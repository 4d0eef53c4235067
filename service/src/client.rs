//! All that one client can do. Nothing here can name another client's programs or streams.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use bytes::Bytes;
use tappet::internal::connectors::DecimalMark;

use crate::catalog::Listed;
use crate::definition::Definition;
use crate::entry::Entry;
use crate::keys::Key;
use crate::runner::{Change, Command, Question};
use crate::tenant::Tenant;
use crate::wait::{block_for, lock};
use crate::{
    ClientStatus, Deployed, Deployment, Error, Feed, Follower, KeyState, Post, ProgramInfo, ProgramSource, Receipt,
    Start, check_name,
};

const KEY_BYTES_MAX: usize = 255;
/// How long a caller waits for the runner, which may itself be waiting for a cluster.
const ANSWER_WAIT: Duration = Duration::from_secs(120);

/// Cloning is cheap.
#[derive(Clone)]
pub struct Client(pub(crate) Arc<Tenant>);

/// A post that has its place in the journal. It is written whether or not anyone waits for it.
#[must_use]
pub struct Ack {
    tenant: Arc<Tenant>,
    receipt: Receipt,
}

impl Ack {
    /// Resolves when the post will survive a crash.
    pub async fn durable(self) -> Result<Receipt, Error> {
        self.tenant.intake.durable.reach(self.receipt.position).await.map(|()| self.receipt)
    }
}

fn overdue() -> Error {
    Error::Unavailable("the programs are held up; a change that was asked for may yet take effect".to_owned())
}

impl Client {
    /// Creates or replaces a program. It blocks until that has taken effect.
    pub fn deploy(&self, name: &str, deployment: &Deployment) -> Result<Deployed, Error> {
        check_name("program", name)?;
        let (mut last_change, limits) = (self.begin_change()?, &self.0.config.limits);
        let (definition, warnings) = Definition::compile(name, deployment, limits)?;
        let old = {
            let catalog = lock(&self.0.catalog);
            catalog.check_room(name, &definition, limits)?;
            catalog.programs.get(name).cloned()
        };
        let running = old.as_ref().filter(|old| old.failure().is_none());
        let plan = definition.plan(running.map(|old| &*old.definition), old.is_some());
        if deployment.dry_run {
            return Ok(Deployed { plan, warnings, version: old.map_or(1, |old| old.version + 1), position: None });
        } else if !plan.reset.is_empty() && !deployment.reset {
            return Err(Error::NeedsReset(Box::new(plan)));
        } else if old.is_none() && self.0.is_disk_full() {
            return Err(self.0.disk_error());
        }
        let (answer, answered) = mpsc::channel();
        let entry = Entry::Deploy { program: name.to_owned(), record: deployment.record };
        let recipe = definition.whole_recipe().to_bytes().into();
        let change = Box::new(Change { definition: Arc::new(definition), answer });
        *last_change = self.0.intake.add(entry, recipe, Some(change))?;
        let (plan, version) = self.hear(&answered)?;
        tracing::info!(client = self.0.name, program = name, version, position = *last_change, "deployed");
        Ok(Deployed { plan, warnings, version, position: Some(*last_change) })
    }

    /// It blocks until the program is gone. Sinks still deliver what it has written.
    pub fn remove(&self, name: &str) -> Result<(), Error> {
        // Before waiting for anything, as it may be this program that holds everything up.
        let listed = self.listed(name).ok();
        let set_unwanted =
            |is_unwanted| listed.iter().for_each(|listed| listed.is_unwanted.store(is_unwanted, Relaxed));
        set_unwanted(true);
        let mut last_change = self.begin_change().inspect_err(|_| set_unwanted(false))?;
        self.listed(name)?.is_unwanted.store(true, Relaxed);
        *last_change = self.0.intake.add(Entry::Remove { program: name.to_owned() }, Bytes::new(), None)?;
        block_for(ANSWER_WAIT, self.processed(*last_change)).ok_or_else(overdue)??;
        tracing::info!(client = self.0.name, program = name, "removed");
        Ok(())
    }

    /// Waits until the catalog shows the replay and every change so far, and keeps other changes out.
    fn begin_change(&self) -> Result<MutexGuard<'_, u64>, Error> {
        let last_change = lock(&self.0.changing);
        block_for(ANSWER_WAIT, self.processed(*last_change)).ok_or(Error::Busy)??;
        Ok(last_change)
    }

    fn hear<T>(&self, answered: &Receiver<Result<T, Error>>) -> Result<T, Error> {
        answered.recv_timeout(ANSWER_WAIT).unwrap_or_else(|error| match error {
            RecvTimeoutError::Timeout => Err(overdue()),
            RecvTimeoutError::Disconnected => {
                Err(self.0.failure.get().cloned().map_or(Error::Stopped, Error::Unavailable))
            }
        })
    }

    fn listed(&self, name: &str) -> Result<Arc<Listed>, Error> {
        let absent = if self.0.has_replayed() { Error::no_program(name) } else { Error::Busy };
        lock(&self.0.catalog).programs.get(name).cloned().ok_or(absent)
    }

    fn all_listed(&self) -> Vec<Arc<Listed>> {
        lock(&self.0.catalog).programs.values().cloned().collect()
    }

    /// In the order of their names.
    pub fn list(&self) -> Vec<ProgramInfo> {
        self.all_listed().iter().map(|listed| listed.info()).collect()
    }

    pub fn get(&self, name: &str) -> Result<ProgramSource, Error> {
        self.listed(name).map(|listed| listed.source())
    }

    /// Gives the post its place, after those of earlier calls. It does not block.
    pub fn post(&self, Post { stream, format, decimal, bytes, idempotency_key, more }: Post) -> Result<Ack, Error> {
        let bytes_max = self.0.config.limits.post_bytes_max;
        if bytes.len() > bytes_max {
            return Err(Error::TooLarge(format!("a post may have at most {bytes_max} bytes")));
        } else if idempotency_key.as_ref().is_some_and(|key| !(1..=KEY_BYTES_MAX).contains(&key.len())) {
            return Err(Error::Invalid(format!("an idempotency key has from 1 to {KEY_BYTES_MAX} bytes")));
        }
        let entry = Entry::Post {
            stream: stream.clone(),
            format: format.map(|format| format.to_string()),
            has_decimal_comma: decimal.map(|mark| mark == DecimalMark::Comma),
            key: idempotency_key.map(|key| Key::new(&stream, &key, &bytes)),
            more,
        };
        Ok(Ack { receipt: self.0.offer(&stream, entry, bytes)?, tenant: self.0.clone() })
    }

    /// Resolves when a post would not be refused as [`Error::Busy`], unless another comes first.
    pub async fn room(&self) {
        self.0.room().await;
    }

    /// The last entry of its journal that is on disk.
    pub fn position(&self) -> u64 {
        self.0.intake.durable.get()
    }

    /// Resolves when the programs have been given everything up to `position`, and what they wrote can be read.
    pub async fn processed(&self, position: u64) -> Result<(), Error> {
        self.0.processed.reach(position).await
    }

    /// With `output`, it gives only that one's lines, without a `stream` field. It lasts across replacements.
    pub fn follow(&self, program: &str, feed: Feed, output: Option<&str>, start: Start) -> Result<Follower, Error> {
        // A replay may be about to remove the program, or to write the lines that come before the next.
        if !self.0.has_replayed() {
            return Err(Error::Busy);
        }
        let listed = self.listed(program)?;
        let (info, log) = (listed.info(), listed.feeds.log(feed));
        match (output, start) {
            (Some(_), _) if feed != Feed::Outputs => {
                Err(Error::Invalid("only outputs can be picked by name".to_owned()))
            }
            (Some(output), _) if !info.outputs.iter().any(|name| name == output) => Err(Error::NotFound(format!(
                "`{program}` has no output `{}`; it has {}",
                output.escape_debug(),
                info.outputs.join(", ")
            ))),
            _ if feed == Feed::Recording && !info.record => {
                Err(Error::NotFound(format!("`{program}` was not deployed to record its sequence")))
            }
            (_, Start::After(id)) if id > log.last_id() => {
                Err(Error::Invalid(format!("there has been no id {id}; the last is {}", log.last_id())))
            }
            _ => Follower::new(log.clone(), output, start),
        }
    }

    /// The instances that have this key, after every post that has been acknowledged. It blocks.
    ///
    /// The key is a JSON object, or the value of its one field, or empty for machines with a single key.
    pub fn key_state(&self, program: &str, key: &str, machine: Option<&str>) -> Result<Vec<KeyState>, Error> {
        let (answer, answered) = mpsc::channel();
        let question =
            Question { program: program.to_owned(), key: key.to_owned(), machine: machine.map(str::to_owned) };
        // If the runner has ended, the answer's sender goes with the command.
        let _ = self.0.commands.send(Command::Ask(question, answer));
        self.hear(&answered)
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.0.has_replayed() && !self.0.is_abandoned()
    }

    pub fn status(&self) -> ClientStatus {
        let (tenant, (lag_bytes, lag)) = (&self.0, self.0.intake.backlog());
        let (processed, programs) = (tenant.processed.get(), self.all_listed());
        let catalog = lock(&tenant.catalog);
        let streams = catalog.streams.values().map(|(_, status)| status.clone()).collect();
        let connectors = lock(&tenant.connectors).iter().map(|connector| connector.status(&catalog)).collect();
        drop(catalog);
        ClientStatus {
            name: tenant.name.clone(),
            ready: self.is_ready(),
            failure: tenant.failure.get().cloned(),
            position: self.position(),
            lag_entries: tenant.intake.last() - processed,
            lag_bytes: lag_bytes as u64,
            lag_seconds: lag.as_secs_f64(),
            disk_bytes: tenant.disk_bytes(),
            checkpoints: tenant.checkpoints.load(Relaxed),
            streams,
            programs: programs.iter().map(|listed| listed.status()).collect(),
            connectors,
        }
    }
}
