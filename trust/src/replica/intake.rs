//! Taking producers' batches in turn, sealing, and raising the floor.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Replica;
use crate::batch::{Batch, WINDOW};
use crate::context::Event;
use crate::message::Message;
use crate::party::{Party, Refusal, Time, nanos};
use crate::planted::{Bug, planted};
use crate::record::{Progress, Record, SourcePosition};

pub(super) struct Source {
    pub position: SourcePosition,
    /// Batches that are ahead of their turn, or wait for room or for a pre-filter.
    waiting: BTreeMap<u64, Batch>,
    /// In the producer's present session.
    late: u64,
    /// How many batches have come since the last acknowledgement, and when the next may go.
    unacknowledged: u64,
    acknowledge_at: Duration,
}

impl Source {
    pub fn new() -> Source {
        let position = SourcePosition { next_batch: 0, next_number: 0, mark: Time::MIN };
        Source { position, waiting: BTreeMap::new(), late: 0, unacknowledged: 0, acknowledge_at: Duration::ZERO }
    }

    /// Moves past a batch. Says for each event whether it keeps to the producer's own numbers and marks.
    pub fn pass(&mut self, batch: &Batch, events: &[Event]) -> Vec<bool> {
        let SourcePosition { next_batch, next_number, mark } = &mut self.position;
        let orderly = events.iter().map(|event| {
            let fresh = event.number >= *next_number;
            *next_number = (event.number + 1).max(*next_number);
            fresh && event.time >= *mark
        });
        let orderly = orderly.collect();
        (*next_batch, *mark) = (batch.index + 1, batch.mark.max(*mark));
        orderly
    }

    pub fn note_repeat(&mut self) {
        self.unacknowledged += 1;
    }

    pub fn held_bytes(&self) -> usize {
        self.waiting.values().map(|batch| batch.packed.len()).sum()
    }
}

impl Replica {
    pub(super) fn receive_batch(&mut self, producer: u16, batch: Batch) -> Result<(), Refusal> {
        if !batch.is_within_limit() || batch.oldest > batch.index {
            return Err(Refusal::Malformed);
        }
        let source = &mut self.sources[usize::from(producer)];
        let next = &mut source.position.next_batch;
        if batch.oldest > *next {
            self.counters.gaps += u64::from(*next > 0);
            (*next, source.late) = (batch.oldest, 0);
            source.waiting.retain(|index, _| *index >= batch.oldest);
        }
        match batch.index.checked_sub(*next) {
            None => source.note_repeat(),
            Some(..WINDOW) => _ = source.waiting.entry(batch.index).or_insert(batch),
            Some(_) => {}
        }
        self.take_batches(producer);
        Ok(())
    }

    pub(super) fn take_batches(&mut self, producer: u16) {
        let at = usize::from(producer);
        let filter_serial = self.agreement.ledger.last_receipt(Party::Producer(producer)).map_or(0, |last| last.serial);
        loop {
            let source = &mut self.sources[at];
            let room = self.store.held_bytes[at] < self.post.group.settings.producer_bytes_max
                || planted(Bug::NoProducerLimit);
            let due = source.waiting.first_entry().filter(|first| *first.key() == source.position.next_batch);
            let ready = |batch: &Batch| (room || batch.packed.is_empty()) && batch.filter_serial <= filter_serial;
            let Some(batch) = due.filter(|due| ready(due.get())).map(|due| due.remove()) else { return };

            let events: Vec<Event> = batch.events(producer).collect();
            let mut keep = source.pass(&batch, &events);
            keep.iter_mut().zip(&events).for_each(|(keep, event)| *keep &= event.time >= self.store.progress.sealed);
            let late = keep.iter().filter(|keep| !**keep).count();
            self.book.filter(producer, &events, &mut keep);
            let left_out: Vec<u16> = (0..=u16::MAX).zip(keep).filter(|(_, keep)| !keep).map(|(at, _)| at).collect();

            source.late += late as u64;
            source.unacknowledged += 1;
            self.counters.late_events += late as u64;
            self.counters.filtered_events += (left_out.len() - late) as u64;
            if left_out.len() == events.len() {
                self.post.store(&Record::Source { producer, position: source.position });
            } else {
                self.post.store(&Record::Batch { producer, batch: batch.clone(), left_out: left_out.clone() });
                self.counters.events += self.store.add(producer, batch, left_out) as u64;
            }
        }
    }

    /// Gives when the next acknowledgement is due.
    pub(super) fn acknowledge_batches(&mut self) -> Duration {
        let mut wake_at = Duration::MAX;
        for (producer, source) in (0..).zip(&mut self.sources).filter(|(_, source)| source.unacknowledged > 0) {
            if source.acknowledge_at <= self.post.now || source.unacknowledged >= WINDOW / 4 {
                let taken = Message::Taken { next: source.position.next_batch, late: source.late };
                self.post.send(Party::Producer(producer), &taken);
                (source.unacknowledged, source.acknowledge_at) =
                    (0, self.post.now + self.post.group.settings.reply_gap());
            } else {
                wake_at = wake_at.min(source.acknowledge_at);
            }
        }
        wake_at
    }

    /// The clock counts only at a tick, so that an idle replica does not write without pause.
    pub(super) fn seal(&mut self, tick: bool) {
        let (settings, old) = (&self.post.group.settings, self.store.progress);
        let marks = self.sources.iter().map(|source| source.position.mark);
        let marked = if planted(Bug::SealAtAnyMark) { marks.max() } else { marks.min() };
        let mut sealed = old.sealed.max(marked.unwrap_or(Time::MIN));
        let mut floor = old.floor.max(self.agreement.ledger.floor).max(self.settled_by_all().min(sealed));
        if tick {
            if !planted(Bug::NeverSealByClock) {
                sealed = sealed.max(self.clock.saturating_sub(nanos(settings.grace)));
            }
            self.sealings.push_back((self.post.now + settings.retention, sealed));
            while let Some((_, expired)) = self.sealings.pop_front_if(|(expiry, _)| *expiry <= self.post.now) {
                floor = floor.max(expired);
            }
        }
        if (sealed, floor) == (old.sealed, old.floor) {
            return;
        }
        let horizon = old.horizon.max(floor.min(sealed).saturating_sub(self.book.longest_span()));
        let progress = Progress { sealed, floor, horizon };
        self.post.store(&Record::Progress(progress));
        self.advance(progress);
    }

    pub(super) fn advance(&mut self, progress: Progress) {
        self.store.advance(progress);
        self.book.expire(&self.store);
        let expired = self.promises.expire(progress.floor);
        if progress.floor > self.settled_by_all() {
            self.counters.unconfirmed += expired.iter().filter(|subject| !self.outcomes.has(subject)).count() as u64;
        }
        self.outcomes.expire(progress.floor);
    }
}

#[cfg(any(test, fuzzing))]
impl Replica {
    pub(crate) fn mark_of(&self, producer: u16) -> Time {
        self.sources[usize::from(producer)].position.mark
    }
}
