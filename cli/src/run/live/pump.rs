//! The loop that decides what happens next in a live run. Nothing else looks at the wall clock.

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use tappet::internal::RunError;
use tappet::internal::engine::checkpoint::Checkpointer;
use tappet::internal::events::wait::thread_waker;
use tappet_brokers::Position;

use super::entry::{Entry, Received};
use super::file::records;
use super::inlet::{InletReader, REPORTS_AHEAD_MAX, Report};
use super::keeper::Keeper;
use super::pace::Pace;
use super::sequence::{Reader, Sequence, WATCH_GAP_MAX, lane};
use super::{Halt, Outbox};
use crate::run::stop::Stop;

const TICK_PERIOD: Duration = Duration::from_millis(100);
/// The longest sleep, and so how late a tick that lets held events pass can be.
const TURN_PERIOD: Duration = Duration::from_millis(20);
/// An inlet that is silent for longer may have messages that it has not got round to.
const REPORT_GAP_MAX: Duration = Duration::from_millis(500);
/// How often a position is stored that moves without messages, as past other subjects that retention will remove.
const POSITION_PERIOD: Duration = Duration::from_secs(1);
/// A lane with more events that wait for other lanes is not read, until half of them have gone.
const WAITING_EVENTS_MAX: u64 = 1 << 17;

pub struct Pump {
    pub sequence: Sequence,
    /// For each source that is an address.
    inlets: Vec<Option<Watch>>,
    keeper: Option<Keeper>,
    checkpoints: Option<Checkpointer>,
    pace: Option<Pace>,
    stop: Arc<Stop>,
}

struct Watch {
    inlet: InletReader,
    is_started: bool,
    reported: Instant,
    /// Which partitions the sequence takes to be behind. Empty if it is all of them, for want of a report.
    behind: Vec<bool>,
    /// The position in the last entry, and when that was made.
    noted: (Position, Instant),
}

fn wall_clock() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos().try_into().unwrap_or(i64::MAX - 1)
}

impl Pump {
    pub fn new(
        sequence: Sequence,
        inlets: Vec<Option<InletReader>>,
        keeper: Option<Keeper>,
        pace: Option<Pace>,
        stop: Arc<Stop>,
    ) -> Pump {
        let now = Instant::now();
        let watch = |inlet| Watch {
            inlet,
            is_started: false,
            reported: now,
            behind: Vec::new(),
            noted: (Position::default(), now),
        };
        Pump {
            sequence,
            inlets: inlets.into_iter().map(|it| it.map(watch)).collect(),
            keeper,
            checkpoints: None,
            pace,
            stop,
        }
    }

    pub fn run(mut self, checkpoints: Option<Checkpointer>, outbox: &Outbox) -> Result<(), Halt> {
        let waker = thread_waker();
        self.checkpoints = checkpoints;
        self.resume(&waker, outbox)?;
        let mut entries = Vec::new();
        if !self.sequence.is_shared {
            entries.push(Entry::Interrupt);
            entries.extend((0..self.inlets.len()).filter(|&source| self.inlets[source].is_some()).map(Entry::Stalled));
        }
        let (mut turned, mut ticked) = (wall_clock(), Instant::now());
        while !self.sequence.is_finished {
            let most = self.share_of_pace();
            for source in (0..self.inlets.len()).filter(|_| most > 0) {
                self.read(source, most, &waker, &mut entries)?;
            }
            let (wall, is_idle) = (wall_clock(), entries.is_empty());
            if self.stop.is_requested(&waker) || self.sequence.sources.iter().all(|source| source.has_ended) {
                entries.push(Entry::Finish);
            } else if self.sequence.is_shared {
                // Its ticks and its gaps are those of the stream.
            } else if wall - std::mem::replace(&mut turned, wall) > WATCH_GAP_MAX {
                entries.insert(0, Entry::Interrupt);
            } else if self.wants_tick(wall, ticked.elapsed()) {
                entries.push(Entry::Tick);
                ticked = Instant::now();
            }
            self.turn(if self.sequence.is_shared { 0 } else { wall }, &mut entries, &waker, outbox)?;
            if is_idle && !self.sequence.is_finished {
                thread::park_timeout(TURN_PERIOD);
            }
        }
        Ok(())
    }

    /// Repeats what the journal holds after the checkpoint. A new run takes its first checkpoint instead.
    fn resume(&mut self, waker: &Waker, outbox: &Outbox) -> Result<(), Halt> {
        for source in &mut self.sequence.sources {
            if let Reader::File(file) = &mut source.reader {
                file.catch_up()?;
            }
        }
        let Some(keeper) = &self.keeper else { return Ok(()) };
        for entry in keeper.uncovered()? {
            let (wall, entry) = entry?;
            self.sequence.apply(wall, entry)?;
            while !self.sequence.is_finished
                && let Some(batch) = self.sequence.sequencer.next_batch()
            {
                outbox.give(batch, &self.sequence)?;
            }
        }
        self.deliver(waker, outbox)?;
        while !self.sequence.is_finished && self.keeper.as_ref().is_some_and(|keeper| !keeper.has_checkpoint()) {
            thread::park_timeout(TURN_PERIOD);
            self.deliver(waker, outbox)?;
        }
        Ok(())
    }

    fn wants_tick(&self, wall: i64, since_last: Duration) -> bool {
        let sequencer = &self.sequence.sequencer;
        let deadline = (since_last >= TICK_PERIOD).then(|| sequencer.last().now + 1);
        // A wall clock that has been set back is noticed only by a tick.
        let is_due = sequencer.next_tick(deadline).is_some_and(|due| due <= wall) || wall < sequencer.wall();
        is_due && since_last >= TURN_PERIOD
    }

    /// The records that each file may give in this turn.
    fn share_of_pace(&mut self) -> usize {
        let open = self.sequence.sources.iter().filter(|source| !source.has_ended).count();
        self.pace.as_mut().map_or(usize::MAX, |pace| pace.allowance(Instant::now()).div_ceil(open.max(1)))
    }

    /// Adds what one source has, and of a file at most `most` records.
    fn read(&mut self, number: usize, most: usize, waker: &Waker, entries: &mut Vec<Entry>) -> Result<(), RunError> {
        let Sequence { sequencer, sources, is_shared, .. } = &mut self.sequence;
        let waiting = |partition| sequencer.waiting_events(&lane(number, partition));
        let are_files_read = sources.iter().all(|it| it.has_ended || !matches!(it.reader, Reader::File(_)));
        let source = &mut sources[number];
        match (&mut source.reader, &mut self.inlets[number]) {
            _ if source.has_ended => {}
            // Both drivers must have all of a table before the first message.
            (Reader::File(file), _) if *is_shared || waiting(0) <= WAITING_EVENTS_MAX => {
                match file.poll(waker, most)? {
                    Poll::Ready(Some(block)) => {
                        self.pace.iter_mut().for_each(|pace| pace.spend(records(&block)));
                        entries.push(Entry::Records(number, file.position, Some(block)));
                    }
                    Poll::Ready(None) => entries.push(Entry::End(number)),
                    Poll::Pending => {}
                }
            }
            (Reader::Messages { position, .. }, Some(watch)) if are_files_read || !*is_shared => {
                if !std::mem::replace(&mut watch.is_started, true) {
                    watch.inlet.start(position.clone(), *is_shared, waker.clone())?;
                }
                watch.read(number, waiting, *is_shared, entries)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Stores the entries, acknowledges their messages, and runs them.
    fn turn(&mut self, wall: i64, entries: &mut Vec<Entry>, waker: &Waker, outbox: &Outbox) -> Result<(), Halt> {
        if let Some(keeper) = &mut self.keeper {
            keeper.store(wall, entries)?;
        }
        for entry in entries.drain(..) {
            if let Entry::Messages(source, received) = &entry
                && let Some(watch) = self.inlets[*source].as_ref().filter(|_| received.has_messages())
            {
                watch.inlet.wishes().acknowledge = Some(received.position.clone());
            }
            self.sequence.apply(wall, entry)?;
        }
        if self.sequence.is_finished {
            self.inlets.iter_mut().flatten().for_each(|watch| watch.inlet.close());
        }
        self.deliver(waker, outbox)
    }

    /// Gives the run every batch that is ready, and has a checkpoint follow the last if one is due.
    fn deliver(&mut self, waker: &Waker, outbox: &Outbox) -> Result<(), Halt> {
        let mut last = None;
        while let Some(batch) = self.sequence.sequencer.next_batch() {
            last.replace(batch).map_or(Ok(()), |batch| outbox.give(batch, &self.sequence))?;
        }
        if let (Some(keeper), Some(checkpoints)) = (&mut self.keeper, &self.checkpoints) {
            let sequence = &self.sequence;
            let mut is_busy = keeper.is_busy(checkpoints, waker)?;
            let is_overdue = keeper.is_overdue(checkpoints, sequence);
            while is_busy && is_overdue && !sequence.is_finished {
                thread::park_timeout(TURN_PERIOD);
                is_busy = keeper.is_busy(checkpoints, waker)?;
            }
            if sequence.is_finished || !is_busy && (is_overdue || keeper.is_due(checkpoints, waker)) {
                keeper.mark(checkpoints, sequence, last.get_or_insert_with(|| sequence.sequencer.empty_batch()));
            }
        }
        last.map_or(Ok(()), |batch| outbox.give(batch, &self.sequence))
    }
}

impl Watch {
    /// `waiting` gives the events of a partition that wait for other lanes.
    fn read(
        &mut self,
        source: usize,
        waiting: impl Fn(usize) -> u64,
        is_shared: bool,
        entries: &mut Vec<Entry>,
    ) -> Result<(), RunError> {
        let mut wishes = self.inlet.wishes();
        if self.behind.len() > 1 {
            wishes.paused.resize(self.behind.len(), false);
        }
        for (partition, is_paused) in wishes.paused.iter_mut().enumerate() {
            *is_paused = waiting(partition) > if *is_paused { WAITING_EVENTS_MAX / 2 } else { WAITING_EVENTS_MAX };
        }
        let is_held_back = wishes.paused.is_empty() && !is_shared && waiting(0) > WAITING_EVENTS_MAX;
        drop(wishes);
        for _ in (0..REPORTS_AHEAD_MAX).filter(|_| !is_held_back) {
            let Some(Report { received, has_ended }) = self.inlet.poll()? else { break };
            self.reported = Instant::now();
            if self.is_news(&received) {
                entries.push(Entry::Messages(source, received));
            }
            if has_ended {
                entries.push(Entry::End(source));
                return Ok(());
            }
        }
        if !is_shared && self.reported.elapsed() > REPORT_GAP_MAX && !self.behind.is_empty() {
            self.behind.clear();
            entries.push(Entry::Stalled(source));
        }
        Ok(())
    }

    fn is_news(&mut self, received: &Received) -> bool {
        let behind: Vec<bool> = received.partitions.iter().map(|(is_behind, _)| *is_behind).collect();
        let before = std::mem::replace(&mut self.behind, behind);
        let has_moved = received.position != self.noted.0 && self.noted.1.elapsed() >= POSITION_PERIOD;
        let is_news = received.has_messages() || before != self.behind || has_moved;
        if is_news {
            self.noted = (received.position.clone(), Instant::now());
        }
        is_news
    }
}
