//! Gives each entry its position and stamp, and writes as many as are waiting with one sync.

use std::collections::VecDeque;
use std::mem;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use tappet::internal::events::time::MILLISECOND;

use crate::clock::Clock;
use crate::entry::{Entry, Stamped};
use crate::journal::Journal;
use crate::keys::{Key, Keys, Seen};
use crate::runner::{Change, Command};
use crate::wait::{Mark, lock};
use crate::{Error, Receipt};

/// Senders that were turned away for longer than this were not silent.
const REFUSAL_MAX: i64 = 500 * MILLISECOND;

/// An entry on its way to the programs.
pub struct Item {
    pub position: u64,
    pub stamped: Stamped,
    pub taken: Instant,
    /// Whoever waits for a deployment or a removal. A replay has nobody.
    pub change: Option<Box<Change>>,
}

pub struct Intake {
    state: Mutex<State>,
    has_work: Condvar,
    clock: Arc<Clock>,
    backlog_bytes_max: usize,
    pub durable: Mark,
}

struct State {
    unwritten: Vec<Item>,
    last: u64,
    keys: Keys,
    /// The position, weight and age of each entry that has not been run.
    backlog: VecDeque<(u64, usize, Instant)>,
    backlog_bytes: usize,
    /// The clock's unseen time at the last entry.
    unseen: i64,
    refused_since: Option<i64>,
    /// Why only halts are still taken.
    closed: Option<Error>,
    is_finished: bool,
}

impl Intake {
    pub fn new(last: u64, keys: Keys, clock: Arc<Clock>, backlog_bytes_max: usize) -> Intake {
        let state = State {
            unwritten: Vec::new(),
            last,
            keys,
            backlog: VecDeque::new(),
            backlog_bytes: 0,
            unseen: clock.read().unseen,
            refused_since: None,
            closed: None,
            is_finished: false,
        };
        Intake {
            state: Mutex::new(state),
            has_work: Condvar::new(),
            clock,
            backlog_bytes_max,
            durable: Mark::new(last),
        }
    }

    /// Adds an entry, whatever the backlog.
    pub fn add(&self, entry: Entry, body: Bytes, change: Option<Box<Change>>) -> Result<u64, Error> {
        let mut state = lock(&self.state);
        match &state.closed {
            Some(reason) if state.is_finished || !matches!(entry, Entry::Halt(_)) => Err(reason.clone()),
            _ => Ok(self.stamp(&mut state, entry, body, change)),
        }
    }

    /// Adds events if there is room, unless their key is known. `obstacle` is any other reason to refuse new ones.
    pub fn offer(&self, entry: Entry, body: Bytes, obstacle: Option<Error>) -> Result<Receipt, Error> {
        let key = if let Entry::Post { key, .. } = entry { key } else { None };
        let mut state = lock(&self.state);
        state.closed.clone().map_or(Ok(()), Err)?;
        match key.map_or(Seen::Never, |key| state.keys.find(&key)) {
            Seen::Never => {}
            Seen::At(position) => return Ok(Receipt { position, duplicate: true }),
            Seen::WithOtherBytes => {
                return Err(Error::Conflict("that idempotency key was used for a post with other bytes".to_owned()));
            }
        }
        if let Some(refusal) = obstacle.or((state.backlog_bytes >= self.backlog_bytes_max).then_some(Error::Busy)) {
            if matches!(refusal, Error::Busy | Error::Limit(_)) {
                state.refused_since.get_or_insert_with(|| self.clock.read().wall);
            }
            return Err(refusal);
        }
        let position = self.stamp(&mut state, entry, body, None);
        key.into_iter().for_each(|key| state.keys.add(key, position));
        Ok(Receipt { position, duplicate: false })
    }

    fn stamp(&self, state: &mut State, entry: Entry, body: Bytes, change: Option<Box<Change>>) -> u64 {
        let (now, taken) = (self.clock.read(), Instant::now());
        let unseen = now.unseen - mem::replace(&mut state.unseen, now.unseen);
        let refused = state.refused_since.take().map(|since| now.wall - since).filter(|&span| span > REFUSAL_MAX);
        let mut push = |entry, body, change| {
            let stamped = Stamped { wall: now.wall, entry, body };
            state.last += 1;
            state.backlog_bytes += stamped.weight();
            state.backlog.push_back((state.last, stamped.weight(), taken));
            state.unwritten.push(Item { position: state.last, stamped, taken, change });
        };
        if unseen != 0 || refused.is_some() {
            let seen = now.wall - refused.map_or(unseen, |refused| refused.max(unseen));
            push(Entry::Interrupt { seen }, Bytes::new(), None);
        }
        push(entry, body, change);
        self.has_work.notify_one();
        state.last
    }

    /// The programs have run everything up to `position`.
    pub fn release(&self, position: u64) {
        let mut state = lock(&self.state);
        while let Some((_, weight, _)) = state.backlog.pop_front_if(|(at, ..)| *at <= position) {
            state.backlog_bytes -= weight;
        }
    }

    pub fn has_room(&self) -> bool {
        lock(&self.state).backlog_bytes < self.backlog_bytes_max
    }

    /// The backlog's bytes, and the age of its oldest entry.
    pub fn backlog(&self) -> (usize, Duration) {
        let state = lock(&self.state);
        (state.backlog_bytes, state.backlog.front().map_or(Duration::ZERO, |(.., taken)| taken.elapsed()))
    }

    pub fn last(&self) -> u64 {
        lock(&self.state).last
    }

    pub fn keys_up_to(&self, position: u64) -> Vec<(Key, u64)> {
        lock(&self.state).keys.up_to(position)
    }

    /// Takes nothing more but halts.
    pub fn close(&self, reason: Error) {
        lock(&self.state).closed.get_or_insert(reason);
    }

    /// Takes nothing more at all, and lets the writer end.
    pub fn finish(&self, reason: Error) {
        let mut state = lock(&self.state);
        state.closed.get_or_insert(reason);
        state.is_finished = true;
        self.has_work.notify_one();
    }

    /// The life of the writer's thread. It tells `wrote` of the bytes of each group.
    pub fn write(&self, mut journal: Journal, runner: &Sender<Command>, wrote: impl Fn(u64)) -> Result<(), Error> {
        loop {
            let is_idle = |state: &mut State| state.unwritten.is_empty() && !state.is_finished;
            let mut state =
                self.has_work.wait_while(lock(&self.state), is_idle).unwrap_or_else(PoisonError::into_inner);
            let items = mem::take(&mut state.unwritten);
            drop(state);
            let Some(last) = items.last().map(|item| item.position) else { return Ok(()) };
            for Item { position, stamped, .. } in &items {
                assert_eq!(journal.append(&[&stamped.head(), &stamped.body])?, *position);
            }
            journal.sync()?;
            wrote(items.iter().map(|item| item.stamped.weight() as u64).sum());
            // They are queued before they are acknowledged, so a question that follows a post is answered after it.
            // A runner that has ended has said why.
            let _ = runner.send(Command::Run(items));
            self.durable.raise(last);
        }
    }
}
