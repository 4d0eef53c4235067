//! Deployments and removals, each of which takes effect between two entries.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Sender;

use tappet::internal::Snapshot;
use tappet::internal::connectors::Recorder;
use tappet::internal::engine::checkpoint::Recipe;
use tappet::internal::engine::migration::Migration;

use super::Runner;
use super::calls::{self, Call};
use super::program::Running;
use crate::catalog::Listed;
use crate::definition::Definition;
use crate::feed::{Feeds, SavedLog};
use crate::wait::lock;
use crate::{Error, Feed, Plan, files};

/// It decides ids, so it is the same for every replay.
const REMOVED_FEEDS_MAX: usize = 1_000;

/// What a version leaves to the next: itself, its sequencer and its state.
type Legacy = (Arc<Definition>, Vec<u8>, Snapshot);

/// A deployment that has just been compiled, and whoever waits for its plan and version.
pub struct Change {
    pub definition: Arc<Definition>,
    pub answer: Sender<Result<(Plan, u64), Error>>,
}

impl Runner {
    pub(super) fn deploy(
        &mut self,
        name: &str,
        (position, wall): (u64, i64),
        (recipe, record): (&[u8], bool),
        change: Option<Box<Change>>,
    ) -> Result<(), Error> {
        self.flush()?;
        let definition = match &change {
            Some(change) => change.definition.clone(),
            None => Arc::new(self.revive(name, Recipe::from_bytes(recipe), record)?),
        };
        let outcome = self.replace(name, (position, wall), definition)?;
        self.flush()?;
        // The asker may have given up.
        change.into_iter().for_each(|change| _ = change.answer.send(outcome.clone()));
        Ok(())
    }

    pub(super) fn revive(&self, name: &str, recipe: Result<Recipe, String>, record: bool) -> Result<Definition, Error> {
        let revived = recipe.and_then(|recipe| Definition::revive(recipe, record));
        revived.map_err(|cause| files::damaged(&self.tenant.folder, format!("`{name}` no longer compiles: {cause}")))
    }

    /// The inner error refuses the deployment, and leaves the old program running.
    fn replace(
        &mut self,
        name: &str,
        (position, wall): (u64, i64),
        new: Arc<Definition>,
    ) -> Result<Result<(Plan, u64), Error>, Error> {
        let version = lock(&self.tenant.catalog).programs.get(name).map_or(1, |old| old.version + 1);
        let listed = Arc::new(Listed::new(name, (version, position), new.clone(), self.feeds_of(name)?));
        let old = self.hand_over(name, &new)?;
        let started = match &old {
            None => Running::start(&self.tenant, listed.clone(), None),
            Some((old, sequencer, state)) => Migration::new(old.program(), &new.executable)
                .apply(state)
                .and_then(|state| Running::start(&self.tenant, listed.clone(), Some((sequencer, state)))),
        };
        let program = match started {
            Ok(program) => program,
            Err(error) => return Ok(Err(Error::Conflict(format!("the state cannot be carried over: {error}")))),
        };
        let old = old.as_ref().map(|(old, ..)| &**old);
        label_feeds(&listed, old)?;
        self.enlist(program, Vec::new());
        lock(&self.tenant.catalog).insert(listed);
        self.share_out_space();

        let clock = old.is_none().then_some(Call::Interrupt(wall));
        let opening: Vec<_> =
            clock.into_iter().chain(calls::opening(new.streams(), &self.sources, &self.awaited)).collect();
        self.crew.run_one(name, &opening)?;
        Ok(Ok((new.plan(old, version > 1), version)))
    }

    /// None if no program is running under this name.
    fn hand_over(&mut self, name: &str, new: &Definition) -> Result<Option<Legacy>, Error> {
        let Some(old) = self.crew.running.get_mut(name) else { return Ok(None) };
        old.sequencer.hand_over(&new.program().inputs);
        self.crew.run_one(name, &[])?;
        self.crew.meet_doom(name)?;
        let Some(old) = self.crew.running.get_mut(name) else { return Ok(None) };
        match old.engine.snapshot() {
            Ok(state) => Ok(Some((old.listed.definition.clone(), old.sequencer.save(), state))),
            Err(trouble) => self.crew.settle(name, trouble).map(|()| None),
        }
    }

    /// Gives the program its readers, and the place of any with its name.
    pub(super) fn enlist(&mut self, mut program: Running, last_times: Vec<Vec<Option<i64>>>) {
        let (listed, mut last_times) = (program.listed.clone(), last_times.into_iter());
        let inputs = listed.definition.program().inputs.iter();
        program.readers = inputs.map(|it| self.readers.join(&it.spec, last_times.next().unwrap_or_default())).collect();
        program.doom = self.dooms.remove(&listed.deployed);
        self.crew.running.insert(listed.name.clone(), program).into_iter().for_each(|old| self.dismiss(old));
    }

    pub(super) fn dismiss(&mut self, program: Running) {
        let streams = program.listed.definition.streams();
        streams.zip(&program.readers).for_each(|(stream, &id)| self.readers.leave(stream, id));
    }

    pub(super) fn remove(&mut self, name: &str) -> Result<(), Error> {
        self.flush()?;
        self.crew.meet_doom(name)?;
        self.crew.running.remove(name).into_iter().for_each(|old| self.dismiss(old));
        lock(&self.tenant.catalog).remove(name);
        for log in self.feeds.get(name).iter().flat_map(|feeds| &feeds.0) {
            log.retire();
        }
        self.share_out_space();
        Ok(())
    }

    pub fn feeds_of(&mut self, name: &str) -> Result<Arc<Feeds>, Error> {
        if let Some(feeds) = self.feeds.get(name) {
            return Ok(feeds.clone());
        }
        self.forget_feeds()?;
        self.restore_feeds(name, [(); 3].map(|()| SavedLog::empty(self.forgotten_id)))
    }

    pub(super) fn restore_feeds(&mut self, name: &str, saved: [SavedLog; 3]) -> Result<Arc<Feeds>, Error> {
        let feeds = Arc::new(Feeds::restore(&self.tenant.feed_folder(name), saved, &self.tenant.space)?);
        self.feeds.insert(name.to_owned(), feeds.clone());
        Ok(feeds)
    }

    /// Once there are too many feeds of removed programs, one number stands for them all.
    fn forget_feeds(&mut self) -> Result<(), Error> {
        let catalog = lock(&self.tenant.catalog);
        if self.feeds.len() < catalog.programs.len() + REMOVED_FEEDS_MAX {
            return Ok(());
        }
        let is_spent = |name: &String, feeds: &mut Arc<Feeds>| {
            !catalog.programs.contains_key(name) && !feeds.log(Feed::Outputs).is_pinned()
        };
        let spent: Vec<_> = self.feeds.extract_if(.., is_spent).collect();
        drop(catalog);
        for (name, feeds) in spent {
            for log in &feeds.0 {
                log.trim(true)?;
                self.forgotten_id = self.forgotten_id.max(log.last_id());
            }
            // Most programs never had one.
            let _ = std::fs::remove_dir(self.tenant.feed_folder(&name));
        }
        Ok(())
    }

    /// Feeds get half of the disk, in equal shares.
    pub(super) fn share_out_space(&self) {
        let (limits, catalog) = (&self.tenant.config.limits, lock(&self.tenant.catalog));
        let feeds: u64 = catalog.programs.values().map(|listed| 2 + u64::from(listed.definition.record)).sum();
        self.tenant.space.share.store(limits.feed_bytes_max.min(limits.disk_bytes_max / 2 / feeds.max(1)), Relaxed);
    }
}

/// Readies the feeds for a new version. A recording goes on only if the inputs are those that it has had.
fn label_feeds(listed: &Listed, old: Option<&Definition>) -> Result<(), Error> {
    let (new, recording) = (&listed.definition, listed.feeds.log(Feed::Recording));
    let sole_output = if let [only] = &new.program().outputs[..] { Some(only.name.as_str()) } else { None };
    listed.feeds.log(Feed::Outputs).set_sole_output(sole_output);
    let inputs = |definition: &Definition| {
        Vec::from_iter(definition.program().inputs.iter().map(|it| (it.spec.name.clone(), it.spec.event.clone())))
    };
    if !new.record || old.is_some_and(|old| old.record && inputs(old) == inputs(new)) {
        return Ok(());
    }
    let mut header = Vec::new();
    Recorder::header(&mut header);
    recording.retire();
    recording.append(&header)
}
