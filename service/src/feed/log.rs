//! One feed. Its newest lines are in memory and go into checkpoints, so a quiet program has no file at all.

use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use memchr::memchr_iter;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::Space;
use super::shelf::{self, Chunk};
use crate::files::{self, Series};
use crate::wait::lock;
use crate::{Error, Start};

const TAIL_BYTES_MAX: usize = 32 << 10;
/// Only whole files are trimmed, so a feed keeps all but about one part in this many of its share.
const FILES: u64 = 8;

/// Only the program's runner writes it.
pub struct Log {
    series: Series,
    space: Arc<Space>,
    state: Mutex<State>,
    changed: watch::Sender<()>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedLog {
    chunks: VecDeque<Chunk>,
    /// The lines after the chunks.
    tail: Vec<u8>,
    tail_first_id: u64,
    next_id: u64,
    /// Lines before this id are those of a program that was removed. Only sinks still see them.
    floor: u64,
    /// From each id on, the name of the only output, if there was just one. Such lines do not name it.
    sole_outputs: Vec<(u64, Option<String>)>,
}

struct State {
    kept: SavedLog,
    file_bytes: u64,
    /// The files that have been written since the last checkpoint.
    unsynced: Vec<u64>,
    /// For each sink, the first id that it has not delivered.
    pins: Vec<u64>,
    /// How often the program has been removed.
    removals: u64,
    closed: Option<Error>,
}

/// Keeps lines from being trimmed until a sink has delivered them.
pub struct Pin {
    log: Arc<Log>,
    index: usize,
}

/// Whole lines, the first of which may be before the one that was asked for.
pub(super) struct Stretch {
    pub first_id: u64,
    pub text: Vec<u8>,
    /// The id to read next. Lines from there on are not to be read, or not with this `sole_output`.
    pub end_id: u64,
    pub sole_output: Option<String>,
}

impl SavedLog {
    pub fn empty(last_id: u64) -> SavedLog {
        let (next_id, (chunks, tail, sole_outputs)) = (last_id + 1, Default::default());
        SavedLog { chunks, tail, tail_first_id: next_id, next_id, floor: next_id, sole_outputs }
    }

    fn first_id(&self) -> u64 {
        self.chunks.front().map_or(self.tail_first_id, |chunk| chunk.first_id)
    }
}

impl Log {
    pub(super) fn restore(series: Series, mut kept: SavedLog, space: Arc<Space>) -> Result<Log, Error> {
        shelf::reconcile(&series, &mut kept.chunks)?;
        let file_bytes = kept.chunks.iter().map(|chunk| chunk.bytes).sum();
        space.used.fetch_add(file_bytes, Relaxed);
        let state = State { kept, file_bytes, unsynced: Vec::new(), pins: Vec::new(), removals: 0, closed: None };
        Ok(Log { series, space, state: Mutex::new(state), changed: watch::Sender::new(()) })
    }

    pub fn last_id(&self) -> u64 {
        lock(&self.state).kept.next_id - 1
    }

    /// The oldest id that a sink could still be given.
    pub fn first_id(&self) -> u64 {
        lock(&self.state).kept.first_id()
    }

    /// Adds whole lines.
    pub fn append(&self, text: &[u8]) -> Result<(), Error> {
        if text.is_empty() {
            return Ok(());
        }
        let mut state = lock(&self.state);
        let kept = &mut state.kept;
        if kept.tail.len() + text.len() <= TAIL_BYTES_MAX {
            kept.tail.extend_from_slice(text);
            kept.next_id += memchr_iter(b'\n', text).count() as u64;
            drop(state);
        } else {
            drop(state);
            self.shelve(text, 0)?;
        }
        if self.changed.receiver_count() > 0 {
            self.changed.send_replace(());
        }
        Ok(())
    }

    /// Leaves the ids below `id` unused. Readers pass over them.
    pub fn skip_to(&self, id: u64) -> Result<(), Error> {
        if id > self.last_id() + 1 {
            self.shelve(&[], id)?;
            self.changed.send_replace(());
        }
        Ok(())
    }

    /// Moves the tail and then `text` to a file. The next id is at least `next_id`.
    fn shelve(&self, text: &[u8], next_id: u64) -> Result<(), Error> {
        // Readers do not wait for the disk.
        let (tail, last, first_id) = {
            let kept = &lock(&self.state).kept;
            (kept.tail.clone(), kept.chunks.back().copied(), kept.tail_first_id)
        };
        let joined = (!tail.is_empty()).then(|| [&tail, text].concat());
        let (text, file_bytes) = (joined.as_deref().unwrap_or(text), self.space.share.load(Relaxed) / FILES);
        let mut chunks = shelf::write(&self.series, last, file_bytes, first_id, text)?;
        let last = chunks.last_mut().expect("there is at least one");
        last.lines = last.lines.max(next_id.saturating_sub(last.first_id));
        self.add_chunks(chunks);
        self.trim(false)
    }

    fn add_chunks(&self, chunks: Vec<Chunk>) {
        let (mut state, last) = (lock(&self.state), chunks[chunks.len() - 1]);
        let bytes = chunks.iter().map(|chunk| chunk.bytes).sum();
        state.file_bytes += bytes;
        self.space.used.fetch_add(bytes, Relaxed);
        if state.unsynced.last() != Some(&last.file) {
            state.unsynced.push(last.file);
        }
        let kept = &mut state.kept;
        kept.chunks.extend(chunks);
        kept.tail.clear();
        (kept.tail_first_id, kept.next_id) = (last.first_id + last.lines, last.first_id + last.lines);
    }

    /// Removes the oldest files, if they are beyond its share or nobody can read them. `may_empty` is for the writer.
    pub fn trim(&self, may_empty: bool) -> Result<(), Error> {
        let (mut guard, mut spent) = (lock(&self.state), Vec::new());
        let (state, share) = (&mut *guard, self.space.share.load(Relaxed));
        let (kept, pinned) = (&mut state.kept, state.pins.iter().copied().min().unwrap_or(u64::MAX));
        while let Some(file) = kept.chunks.front().map(|chunk| chunk.file) {
            let count = kept.chunks.partition_point(|chunk| chunk.file == file);
            let (end_id, is_last) =
                kept.chunks.get(count).map_or((kept.tail_first_id, true), |it| (it.first_id, false));
            let is_spent = (end_id <= kept.floor && (may_empty || !is_last)) || (state.file_bytes > share && !is_last);
            if !is_spent || end_id > pinned {
                break;
            }
            let bytes = kept.chunks.drain(..count).map(|chunk| chunk.bytes).sum();
            state.file_bytes -= bytes;
            self.space.used.fetch_sub(bytes, Relaxed);
            spent.push(file);
        }
        if may_empty && kept.chunks.is_empty() && kept.next_id <= kept.floor.min(pinned) {
            (kept.tail, kept.tail_first_id) = (Vec::new(), kept.next_id);
        }
        let outdated = kept.sole_outputs.partition_point(|(id, _)| *id <= kept.first_id()).saturating_sub(1);
        kept.sole_outputs.drain(..outdated);
        drop(guard);
        spent.into_iter().try_for_each(|file| files::remove(&self.series.path(file)))
    }

    /// The lines from now on are those of a program with this one output, or with several.
    pub fn set_sole_output(&self, name: Option<&str>) {
        let kept = &mut lock(&self.state).kept;
        kept.sole_outputs.pop_if(|(id, _)| *id == kept.next_id);
        if kept.sole_outputs.last().and_then(|(_, last)| last.as_deref()) != name {
            kept.sole_outputs.push((kept.next_id, name.map(str::to_owned)));
        }
    }

    /// The program has been removed, which ends its followers. Its lines go at a later trim.
    pub fn retire(&self) {
        let mut state = lock(&self.state);
        (state.kept.floor, state.removals) = (state.kept.next_id, state.removals + 1);
        drop(state);
        self.changed.send_replace(());
    }

    /// Nothing more will come.
    pub fn close(&self, reason: Error) {
        lock(&self.state).closed.get_or_insert(reason);
        self.changed.send_replace(());
    }

    pub fn pin(self: &Arc<Log>) -> Pin {
        let pins = &mut lock(&self.state).pins;
        pins.push(0);
        Pin { log: self.clone(), index: pins.len() - 1 }
    }

    pub fn is_pinned(&self) -> bool {
        !lock(&self.state).pins.is_empty()
    }

    /// Its state, and what must be run before that is stored.
    pub fn save(&self) -> (SavedLog, impl FnOnce() -> Result<(), Error> + Send + use<>) {
        let mut state = lock(&self.state);
        let (series, unsynced) = (self.series.clone(), mem::take(&mut state.unsynced));
        (state.kept.clone(), move || shelf::sync(&series, &unsynced))
    }

    pub(super) fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// The first id to read, and the count of removals to read it with.
    pub(super) fn find(&self, start: Start) -> Result<(u64, u64), Error> {
        let state = lock(&self.state);
        let (kept, first) = (&state.kept, state.kept.first_id().max(state.kept.floor));
        let id = match start {
            Start::Oldest => first,
            Start::Next => kept.next_id,
            Start::After(0) => kept.floor,
            Start::After(id) => id.saturating_add(1),
        };
        if id < first { Err(Error::Gone { first }) } else { Ok((id, state.removals)) }
    }

    /// Lines that include `id`, or none if it is yet to come. A sink has no `removals`, and reads past them.
    pub(super) fn read(&self, id: u64, removals: Option<u64>) -> Result<Option<Stretch>, Error> {
        let mut missing = None;
        loop {
            let state = lock(&self.state);
            let (kept, is_removed) = (&state.kept, removals.is_some_and(|removals| removals != state.removals));
            if is_removed && !(kept.first_id()..kept.floor).contains(&id) {
                return Err(Error::NotFound("the program has been removed".to_owned()));
            } else if id < kept.first_id() {
                return Err(Error::Gone { first: kept.first_id() });
            } else if id >= kept.next_id {
                return state.closed.clone().map_or(Ok(None), Err);
            } else if let Some(file) = missing {
                return Err(logged(files::damaged(&self.series.path(file), "it is not there")));
            }
            let era = kept.sole_outputs.partition_point(|(from, _)| *from <= id);
            let sole_output = kept.sole_outputs[..era].last().and_then(|(_, name)| name.clone());
            let era_end = kept.sole_outputs.get(era).map_or(u64::MAX, |(from, _)| *from);
            let end_id = era_end.min(if is_removed { kept.floor } else { kept.next_id });
            if id >= kept.tail_first_id {
                return Ok(Some(Stretch {
                    first_id: kept.tail_first_id,
                    text: kept.tail.clone(),
                    end_id,
                    sole_output,
                }));
            }
            let chunk = kept.chunks[kept.chunks.partition_point(|chunk| chunk.first_id <= id) - 1];
            drop(state);
            match chunk.read(&self.series).map_err(logged)? {
                Some(text) => {
                    let end_id = end_id.min(chunk.first_id + chunk.lines);
                    return Ok(Some(Stretch { first_id: chunk.first_id, text, end_id, sole_output }));
                }
                None => missing = Some(chunk.file),
            }
        }
    }
}

/// The reader hears of damage, but only the operator can mend it.
fn logged(error: Error) -> Error {
    tracing::error!("{error}");
    error
}

impl Pin {
    /// Everything before `id` has been delivered.
    pub fn advance(&self, id: u64) -> Result<(), Error> {
        lock(&self.log.state).pins[self.index] = id;
        self.log.trim(false)
    }
}
