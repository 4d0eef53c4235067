//! The thread that takes one client's programs through its journal.

mod arrivals;
mod calls;
mod change;
mod crew;
mod gauges;
mod look;
mod program;
mod readers;
mod saving;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use bytes::Bytes;
use tappet::internal::connectors::{DecimalMark, Stated};

pub use self::calls::Lane;
use self::calls::{Awaited, Call, Sources};
pub use self::change::Change;
use self::crew::Crew;
pub use self::look::Question;
use self::readers::Readers;
use self::saving::Saver;
use crate::entry::{Entry, Halted, Stamped};
use crate::feed::Feeds;
use crate::intake::Item;
use crate::tenant::Tenant;
use crate::{Error, KeyState, journal};

/// The least time between two ticks, each of which costs a sync.
const TICK_GAP_MIN: Duration = Duration::from_millis(100);
/// The most while a timer is pending. A crash forgets the silence since the last one.
const TICK_GAP_MAX: Duration = Duration::from_secs(2);
const IDLE_WAIT: Duration = Duration::from_secs(3600);
/// Progress is made known at least this often, so that the backlog empties steadily.
const STRETCH_BYTES: usize = 1 << 20;

pub enum Command {
    Run(Vec<Item>),
    Ask(Question, Sender<Result<Vec<KeyState>, Error>>),
    /// Runs all that has been taken, and takes a checkpoint, unless the client has been abandoned.
    Stop,
}

pub struct Runner {
    tenant: Arc<Tenant>,
    crew: Crew,
    readers: Readers,
    sources: Sources,
    awaited: Awaited,
    /// By the program's name. They stay when it is removed, so that its ids are not used again.
    feeds: BTreeMap<String, Arc<Feeds>>,
    /// No feed that has been dropped had a higher id.
    forgotten_id: u64,
    /// The failures that the replay has yet to come to, by the position of the program's deployment.
    dooms: BTreeMap<u64, Halted>,
    saver: Saver,
    /// The position and time of the last tick.
    ticked: (u64, Instant),
    gauged: Instant,
}

impl Runner {
    /// Replays the journal up to `last`, and then does as it is told.
    pub fn run(mut self, last: u64, commands: &Receiver<Command>) -> Result<(), Error> {
        let outcome = self.replay(last).and_then(|()| self.serve(commands));
        let saved = self.saver.finish();
        let reason = outcome.clone().err().unwrap_or(Error::Stopped);
        self.feeds.values().flat_map(|feeds| &feeds.0).for_each(|log| log.close(reason.clone()));
        outcome.and(saved)
    }

    fn replay(&mut self, last: u64) -> Result<(), Error> {
        let folder = self.tenant.folder.clone();
        let mut reader = journal::Reader::open(&folder, self.crew.position + 1..=last)?;
        let mut stretch = 0;
        while let Some((position, bytes)) = reader.next().transpose()? {
            // The first run may have had each group as a batch, and a larger one could pass a limit.
            if reader.begins_group() {
                self.flush()?;
            }
            let stamped = Stamped::read(position, bytes, &folder)?;
            self.take(Item { position, stamped, taken: Instant::now(), change: None }, &mut stretch)?;
        }
        self.catch_up()?;
        self.crew.is_replay = false;
        Ok(())
    }

    fn serve(&mut self, commands: &Receiver<Command>) -> Result<(), Error> {
        let (mut next, mut is_stopping) = (None, false);
        loop {
            if self.tenant.is_abandoned() {
                return Err(Error::Stopped);
            } else if is_stopping && self.crew.position == self.tenant.intake.last() {
                return self.save_last();
            }
            let wait = self.attend()?;
            match next.take().map_or_else(|| commands.recv_timeout(wait), Ok) {
                Ok(Command::Run(mut items)) => {
                    next = commands.try_iter().find_map(|command| match command {
                        Command::Run(more) => {
                            items.extend(more);
                            None
                        }
                        other => Some(other),
                    });
                    self.apply_all(items)?;
                }
                // The asker may have given up.
                Ok(Command::Ask(question, answer)) => _ = answer.send(self.answer(&question)?),
                Ok(Command::Stop) => is_stopping = true,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => unreachable!("the tenant has a sender"),
            }
        }
    }

    /// Does what is due by the clock, and gives the time until more is.
    fn attend(&mut self) -> Result<Duration, Error> {
        let waits = [self.tick_when_due(), self.give_up_when_due(), self.gauge_when_due(), self.save_when_due()?];
        Ok(waits.into_iter().flatten().min().unwrap_or(IDLE_WAIT))
    }

    /// The journal gets a tick only when some program is waiting for time to pass.
    fn tick_when_due(&mut self) -> Option<Duration> {
        let wanted = self.crew.running.values().filter_map(|program| program.next_tick).min()?;
        let (position, at) = self.ticked;
        if position > self.crew.position {
            return None;
        }
        let ahead = Duration::from_nanos(wanted.saturating_sub(self.tenant.clock.read().wall).max(0) as u64);
        let gap = |gap: Duration| gap.saturating_sub(at.elapsed());
        let wait = ahead.clamp(gap(TICK_GAP_MIN), gap(TICK_GAP_MAX).max(gap(TICK_GAP_MIN)));
        if !wait.is_zero() {
            return Some(wait);
        }
        self.ticked = (self.tenant.intake.add(Entry::Tick, Bytes::new(), None).ok()?, Instant::now());
        None
    }

    fn gauge_when_due(&mut self) -> Option<Duration> {
        if !self.crew.running.values().any(|program| program.output.gauges.is_stale()) {
            return None;
        }
        let elapsed = self.gauged.elapsed();
        if elapsed < gauges::PERIOD {
            return Some(gauges::PERIOD - elapsed);
        }
        for program in self.crew.running.values_mut().filter(|program| program.output.gauges.is_stale()) {
            program.output.gauges.read(&program.listed, &mut *program.engine, program.output.last, elapsed);
        }
        self.gauged = Instant::now();
        Some(gauges::PERIOD)
    }

    fn apply_all(&mut self, items: Vec<Item>) -> Result<(), Error> {
        if !self.crew.running.values().any(|program| program.output.gauges.is_stale()) {
            // The rates that follow are not of the idle time.
            self.gauged = Instant::now();
        }
        let mut stretch = 0;
        items.into_iter().try_for_each(|item| self.take(item, &mut stretch))?;
        self.catch_up()
    }

    /// `stretch` is the weight of what has been applied since progress was last made known.
    fn take(&mut self, item: Item, stretch: &mut usize) -> Result<(), Error> {
        *stretch += item.stamped.weight();
        self.saver.note(item.stamped.weight());
        self.apply(item)?;
        if *stretch >= STRETCH_BYTES {
            *stretch = 0;
            self.catch_up()?;
        }
        Ok(())
    }

    /// Runs all that has been applied, and says so.
    fn catch_up(&mut self) -> Result<(), Error> {
        self.flush()?;
        self.note_crowding();
        self.tenant.intake.release(self.crew.position);
        self.tenant.processed.raise(self.crew.position);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.crew.flush()?;
        std::mem::take(&mut self.crew.fallen).into_iter().for_each(|program| self.dismiss(program));
        Ok(())
    }

    fn apply(&mut self, Item { position, stamped, taken, change }: Item) -> Result<(), Error> {
        let Stamped { wall, entry, body } = stamped;
        let mut add = |call| self.crew.add(call, taken);
        match entry {
            Entry::Start { sources } => calls::starting(&mut self.sources, &sources, wall).into_iter().for_each(add),
            Entry::Interrupt { seen } => [Call::Tick(seen), Call::Interrupt(wall)].into_iter().for_each(add),
            Entry::Tick => add(Call::Tick(wall)),
            Entry::Post { stream, format, has_decimal_comma, more, .. } => {
                let decimal = has_decimal_comma.map(|is| if is { DecimalMark::Comma } else { DecimalMark::Point });
                let stated = Stated { format: format.and_then(|name| name.parse().ok()), decimal };
                self.apply_post((&stream, position), stated, more, (&body, wall, taken));
            }
            Entry::GiveUp { stream } => self.set_awaited(&stream, false, taken),
            Entry::Read { source, state, partitions } => {
                self.apply_read(source, state, &partitions, (&body, wall, taken))
            }
            Entry::Deploy { program, record } => self.deploy(&program, (position, wall), (&body, record), change)?,
            Entry::Remove { program } => self.remove(&program)?,
            Entry::Halt(Halted { deployed, .. }) => {
                self.flush()?;
                let doomed = self.crew.running.iter().find(|(_, program)| program.listed.deployed == deployed);
                doomed.map(|(name, _)| name.clone()).map_or(Ok(()), |name| self.crew.meet_doom(&name))?;
            }
        }
        self.crew.position = position;
        Ok(())
    }
}
