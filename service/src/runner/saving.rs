//! A runner's checkpoints. It pauses to copy its state, and another thread writes the copy.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tappet::internal::engine::checkpoint::Recipe;

use super::crew::Crew;
use super::program::Running;
use super::readers::Readers;
use super::{Runner, gauges};
use crate::catalog::Listed;
use crate::checkpoint::{Checkpoint, Manifest, SavedProgram, Store};
use crate::definition::Library;
use crate::entry::Halted;
use crate::tenant::Tenant;
use crate::wait::{lock, spawn};
use crate::{Error, files};

/// This much of the journal brings a checkpoint forward, so that a replay is short.
const JOURNAL_BYTES_MAX: u64 = 256 << 20;
/// The runner works for at least this many times as long as it paused.
const WORK_PER_PAUSE: u32 = 10;
const WRITER_POLL: Duration = Duration::from_millis(100);

pub struct Saver {
    store: Arc<Mutex<Store>>,
    writing: Option<JoinHandle<Result<(), Error>>>,
    /// Of the journal since the last one.
    bytes: u64,
    last_began: Instant,
    last_pause: Duration,
}

impl Saver {
    pub fn note(&mut self, bytes: usize) {
        self.bytes += bytes as u64;
    }

    /// Waits for the one that is being written.
    pub fn finish(&mut self) -> Result<(), Error> {
        let crashed = |_| Err(Error::Unavailable("a checkpoint crashed; this is a fault in Tappet".to_owned()));
        self.writing.take().map_or(Ok(()), |thread| thread.join().unwrap_or_else(crashed))
    }
}

impl Runner {
    /// `dooms` are the failures that the journal has after the checkpoint.
    pub fn restore(
        tenant: Arc<Tenant>,
        store: Store,
        checkpoint: Checkpoint,
        dooms: BTreeMap<u64, Halted>,
    ) -> Result<Runner, Error> {
        let Manifest { position, sources, awaited, libraries, programs, feeds, forgotten_id, .. } = checkpoint.manifest;
        let (store, now) = (Arc::new(Mutex::new(store)), Instant::now());
        let mut runner = Runner {
            crew: Crew::new(tenant.clone(), position, dooms.values()),
            tenant: tenant.clone(),
            readers: Readers::default(),
            sources,
            awaited: awaited.into_iter().map(|stream| (stream, Some(now))).collect(),
            feeds: BTreeMap::new(),
            forgotten_id,
            dooms,
            saver: Saver { store, writing: None, bytes: 0, last_began: now, last_pause: Duration::ZERO },
            ticked: (0, now),
            gauged: now,
        };
        feeds.into_iter().try_for_each(|(name, saved)| runner.restore_feeds(&name, saved).map(drop))?;
        let mut snapshots = checkpoint.snapshots.into_iter();
        for SavedProgram { name, version, deployed, recipe, library, record, last_times, life } in programs {
            let mut recipe = Recipe::from_bytes(&recipe);
            recipe.iter_mut().for_each(|recipe| recipe.library = libraries[library].clone());
            let definition = Arc::new(runner.revive(&name, recipe, record)?);
            let listed = Arc::new(Listed::new(&name, (version, deployed), definition, runner.feeds_of(&name)?));
            lock(&tenant.catalog).insert(listed.clone());
            match life {
                Ok(sequencer) => {
                    let saved = snapshots.next().map(|state| (&sequencer[..], state));
                    let unusable = |error| files::damaged(&tenant.folder, format!("`{name}` cannot go on: {error}"));
                    runner.enlist(Running::start(&tenant, listed, saved).map_err(unusable)?, last_times);
                }
                Err(cause) => gauges::mark_failed(&listed, cause),
            }
        }
        runner.share_out_space();
        Ok(runner)
    }

    /// Gives the time until it should be asked again.
    pub(super) fn save_when_due(&mut self) -> Result<Option<Duration>, Error> {
        if self.saver.writing.as_ref().is_some_and(|thread| !thread.is_finished()) {
            return Ok(Some(WRITER_POLL));
        }
        self.saver.finish()?;
        let (Saver { bytes, last_began, last_pause, .. }, config) = (&self.saver, &self.tenant.config);
        // It takes two to trim the journal, so a full disk gets them even though nothing more comes.
        if *bytes == 0 && !self.tenant.is_disk_full() {
            return Ok(None);
        }
        let is_long = *bytes >= JOURNAL_BYTES_MAX.min(config.limits.disk_bytes_max / 16);
        let gap = (*last_pause * WORK_PER_PAUSE).max(if is_long { Duration::ZERO } else { config.checkpoint_every });
        if let Some(wait) = gap.checked_sub(last_began.elapsed()) {
            return Ok(Some(wait));
        }
        self.save().map(|()| Some(WRITER_POLL))
    }

    pub(super) fn save_last(&mut self) -> Result<(), Error> {
        self.saver.finish()?;
        self.save()
    }

    fn save(&mut self) -> Result<(), Error> {
        let (began, tenant) = (Instant::now(), self.tenant.clone());
        let mut checkpoint = self.copy_programs()?;
        let (manifest, mut syncs) = (&mut checkpoint.manifest, Vec::new());
        (manifest.position, manifest.forgotten_id) = (self.crew.position, self.forgotten_id);
        (manifest.keys, manifest.sources) = (tenant.intake.keys_up_to(self.crew.position), self.sources.clone());
        manifest.awaited = self.awaited.keys().cloned().collect();
        for (name, feeds) in &self.feeds {
            feeds.0.iter().try_for_each(|log| log.trim(true))?;
            let saved = feeds.0.each_ref().map(|log| {
                let (saved, sync) = log.save();
                syncs.push(sync);
                saved
            });
            manifest.feeds.insert(name.clone(), saved);
        }
        let store = self.saver.store.clone();
        self.saver.writing = Some(spawn("save", move || {
            syncs.into_iter().try_for_each(|sync| sync())?;
            let mut store = lock(&store);
            store.commit(checkpoint)?;
            tenant.stored_bytes.store(store.bytes()?, Relaxed);
            tenant.checkpoints.fetch_add(1, Relaxed);
            Ok(())
        })?);
        (self.saver.bytes, self.saver.last_began, self.saver.last_pause) = (0, began, began.elapsed());
        Ok(())
    }

    fn copy_programs(&mut self) -> Result<Checkpoint, Error> {
        let (mut checkpoint, mut libraries) = (Checkpoint::default(), Vec::<Library>::new());
        let all: Vec<_> = lock(&self.tenant.catalog).programs.values().cloned().collect();
        for listed in all {
            let (name, definition) = (listed.name.clone(), &listed.definition);
            match self.crew.running.get_mut(&name).map(|program| program.engine.snapshot()) {
                Some(Ok(state)) => checkpoint.snapshots.push(state),
                Some(Err(trouble)) => self.crew.settle(&name, trouble)?,
                None => {}
            }
            let (life, last_times) = match self.crew.running.get_mut(&name) {
                Some(program) => {
                    program.output.gauges.stir();
                    let inputs = definition.streams().zip(&program.readers);
                    (Ok(program.sequencer.save()), inputs.map(|(it, &id)| self.readers.last_times(it, id)).collect())
                }
                None => (Err(listed.failure().unwrap_or_default()), Vec::new()),
            };
            let library = libraries.iter().position(|known| *known == definition.library).unwrap_or_else(|| {
                libraries.push(definition.library.clone());
                libraries.len() - 1
            });
            let (version, deployed) = (listed.version, listed.deployed);
            let (recipe, record) = (definition.recipe.to_bytes(), definition.record);
            let saved = SavedProgram { name, version, deployed, recipe, library, record, last_times, life };
            checkpoint.manifest.programs.push(saved);
        }
        checkpoint.manifest.libraries = libraries.iter().map(|library| library.to_vec()).collect();
        Ok(checkpoint)
    }
}
