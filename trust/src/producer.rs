//! A producer: it numbers events, packs them, and sends them to every replica until they are acknowledged.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use crate::agreement;
use crate::batch::{self, Batch, FULL_BYTES, WINDOW};
use crate::change::{Changed, Changes, Edit, RuleId};
use crate::faults::ProducerFault;
use crate::frame::{self, Post};
use crate::keys::Identity;
use crate::ledger::Operation;
use crate::message::Message;
use crate::party::{Error, Now, Output, Party, Refusal, Time, counters, reached_by};
use crate::settings::Settings;

/// The most that a producer holds, if the group's limit is no lower.
const HELD_BYTES_MAX: usize = 64 << 20;
const BATCH_COST: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PushError {
    /// Too much is unacknowledged. Poll, receive, and try again.
    Full,
    /// The event is from before this producer's own mark.
    Late,
    TooLarge,
}

impl fmt::Display for PushError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            PushError::Full => write!(out, "the replicas have yet to acknowledge earlier events"),
            PushError::Late => write!(out, "the event is older than the producer's mark"),
            PushError::TooLarge => write!(out, "an event may take {} bytes", Settings::EVENT_BYTES_MAX),
        }
    }
}

impl std::error::Error for PushError {}

#[derive(Clone, Debug)]
pub enum ProducerNotice {
    Changed(Changed),
    /// f+1 replicas have each dropped this many of this session's events as late.
    Late {
        events: u64,
    },
    /// The replica will never get some events, because it took too long.
    LeftBehind {
        replica: u16,
    },
    /// The replicas have seen a later session of this key, and take nothing from this one.
    Superseded,
}

counters! {
    ProducerCounters {
        events,
        batches,
        /// Times that a replica was sent its unacknowledged batches again.
        repeats,
        late_events,
    }
}

struct Closed {
    batch: Batch,
    /// In the baseline.
    signed: Option<Arc<Operation>>,
    /// When 2f+1 replicas had it.
    safe_since: Option<Duration>,
}

#[derive(Clone)]
struct Link {
    /// The replica has the batches below this one, and has been sent those below `sent`.
    taken: u64,
    sent: u64,
    repeat_at: Duration,
    /// Nothing waits for it, until it has caught up.
    left_behind: bool,
    late: u64,
    superseded: bool,
}

pub struct Producer {
    me: u16,
    post: Post,
    /// The batch being filled, and its events.
    open: Batch,
    packed: Vec<u8>,
    next_number: u64,
    /// When the open batch is to be closed, if there is anything in it.
    close_at: Option<Duration>,
    closed_mark: Time,
    latest: Time,
    closed: VecDeque<Closed>,
    held_bytes: usize,
    links: Vec<Link>,
    changes: Changes,
    faults: Vec<ProducerFault>,
    notices: Vec<ProducerNotice>,
    counters: ProducerCounters,
}

impl Producer {
    /// Numbers start at `session`, which must be above all that this key has used. The wall clock in nanoseconds is.
    pub fn new(identity: Identity, session: u64) -> Result<Producer, Error> {
        let Party::Producer(me) = identity.party() else {
            return Err(Error(format!("the key is that of {}, not of a producer", identity.party())));
        };
        let link = Link {
            taken: session,
            sent: session,
            repeat_at: Duration::ZERO,
            left_behind: false,
            late: 0,
            superseded: false,
        };
        let packed = Bytes::new();
        Ok(Producer {
            me,
            links: vec![link; identity.group.replicas().into()],
            post: Post::new(identity),
            open: Batch {
                index: session,
                oldest: session,
                first_number: session,
                filter_serial: 0,
                mark: Time::MIN,
                packed,
            },
            packed: Vec::new(),
            next_number: session,
            close_at: None,
            closed_mark: Time::MIN,
            latest: Time::MIN,
            closed: VecDeque::new(),
            held_bytes: 0,
            changes: Changes::new(session),
            faults: Vec::new(),
            notices: Vec::new(),
            counters: ProducerCounters::default(),
        })
    }

    /// For demonstrations and tests. Faults add up.
    pub fn misbehave(&mut self, fault: ProducerFault) {
        self.faults.push(fault);
    }

    pub fn push(&mut self, time: Time, body: &[u8]) -> Result<(), PushError> {
        if body.len() > Settings::EVENT_BYTES_MAX {
            return Err(PushError::TooLarge);
        }
        if time < self.open.mark || self.open.mark == Time::MAX {
            return Err(PushError::Late);
        }
        if self.is_full() {
            return Err(PushError::Full);
        }
        batch::pack(&mut self.packed, time, (self.next_number - self.open.first_number) as u16, body);
        self.next_number += 1;
        self.latest = self.latest.max(time);
        self.counters.events += 1;
        if self.packed.len() >= FULL_BYTES {
            self.close();
        }
        Ok(())
    }

    /// Promises that no more events will come from before `time`. The promise binds this key's later sessions too.
    pub fn mark(&mut self, time: Time) {
        self.open.mark = self.open.mark.max(time);
    }

    /// Has the replicas drop, before any rule sees them, the events from `from` on that the program does not pass.
    pub fn set_filter(&mut self, from: Time, program: Option<Bytes>) -> Result<u64, Error> {
        if from <= self.latest {
            return Err(Error::new("a pre-filter must take effect after every event that has been sent"));
        }
        let edit = program.map_or(Edit::Remove, |program| Edit::Deploy { program, state: Bytes::new() });
        self.open.filter_serial = self.changes.add(&self.post, RuleId::filter_of(self.me), from, edit)?;
        Ok(self.open.filter_serial)
    }

    /// Whether 2f+1 replicas have stored every event and mark.
    pub fn is_drained(&self) -> bool {
        !self.has_news() && self.taken_by(self.post.group.quorum()) == self.open.index
    }

    pub fn is_drained_everywhere(&self) -> bool {
        !self.has_news() && self.taken_by(self.links.len()) == self.open.index
    }

    pub fn counters(&self) -> ProducerCounters {
        self.counters
    }

    fn taken_by(&self, count: usize) -> u64 {
        reached_by(count, self.links.iter().map(|link| link.taken)).unwrap_or(0)
    }

    fn is_full(&self) -> bool {
        self.held_bytes >= HELD_BYTES_MAX.min(self.post.group.settings.producer_bytes_max)
    }

    fn has_news(&self) -> bool {
        !self.packed.is_empty() || self.open.mark > self.closed_mark
    }

    fn oldest(&self) -> u64 {
        self.open.index - self.closed.len() as u64
    }

    fn close(&mut self) {
        let batch = Batch { packed: Bytes::copy_from_slice(&self.packed), oldest: self.oldest(), ..self.open };
        self.packed.clear();
        (self.open.index, self.open.first_number) = (batch.index + 1, self.next_number);
        (self.close_at, self.closed_mark) = (None, batch.mark);
        self.held_bytes += BATCH_COST + batch.packed.len();
        self.counters.batches += 1;
        let baseline = self.post.group.settings.order_events;
        let signed = baseline.then(|| Arc::new(Operation::Events(self.post.identity.sign(batch.clone()))));
        self.closed.push_back(Closed { batch, signed, safe_since: None });
    }

    /// Gives who sent the frame.
    pub fn receive(&mut self, now: Now, frame: Bytes) -> Result<Party, Refusal> {
        self.post.now = now.elapsed;
        let (sender, message) = frame::open(&self.post.identity, &frame)?;
        match (sender, message) {
            (Party::Replica(replica), Message::Taken { next, late }) => self.receive_taken(replica, next, late),
            (Party::Replica(replica), Message::Receipt(receipt)) => {
                self.notices.extend(self.changes.receive(&self.post, replica, receipt).map(ProducerNotice::Changed));
            }
            _ => return Err(Refusal::Malformed),
        }
        Ok(sender)
    }

    fn receive_taken(&mut self, replica: u16, next: u64, late: u64) {
        let (oldest, one_correct) = (self.oldest(), self.post.group.one_correct());
        let link = &mut self.links[usize::from(replica)];
        if next > self.open.index {
            let known = std::mem::replace(&mut link.superseded, true);
            if !known && self.links.iter().filter(|link| link.superseded).count() == one_correct {
                self.notices.push(ProducerNotice::Superseded);
            }
            return;
        }
        if next < link.taken {
            return;
        }
        if next > link.taken {
            (link.taken, link.sent) = (next, link.sent.max(next));
            link.repeat_at = self.post.now + self.post.group.settings.patience;
            link.left_behind &= next < oldest;
        }
        link.late = link.late.max(late);
        let events = reached_by(one_correct, self.links.iter().map(|link| link.late)).unwrap_or(0);
        if events > self.counters.late_events {
            self.counters.late_events = events;
            self.notices.push(ProducerNotice::Late { events });
        }
    }

    pub fn poll(&mut self, now: Now) -> Output<ProducerNotice> {
        self.post.now = now.elapsed;
        let group = self.post.group.clone();
        self.release();
        // While nothing gets through, marks gather in one batch.
        let stuck = self.open.index - self.taken_by(group.quorum()) >= WINDOW;
        if self.has_news() && !stuck && *self.close_at.get_or_insert(now.elapsed + group.settings.linger) <= now.elapsed
        {
            self.close();
        }
        self.send();
        let repeats = self.links.iter().filter(|link| link.taken < link.sent).map(|link| link.repeat_at);
        let others = [self.changes.poll(&mut self.post), now.elapsed + group.settings.patience];
        let wake_at = repeats.chain(self.close_at.filter(|_| !stuck)).chain(others).min().unwrap_or(Duration::MAX);
        Output {
            store: Vec::new(),
            send: std::mem::take(&mut self.post.send),
            notices: std::mem::take(&mut self.notices),
            wake_at,
        }
    }

    /// Drops the batches that every replica has. When room is short, it waits only `grace` for the last f.
    fn release(&mut self) {
        let (now, grace) = (self.post.now, self.post.group.settings.grace);
        let safe = self.taken_by(self.post.group.quorum()).saturating_sub(self.oldest()) as usize;
        for closed in self.closed.range_mut(..safe).rev().take_while(|closed| closed.safe_since.is_none()) {
            closed.safe_since = Some(now);
        }
        while let Some(Closed { batch, safe_since: Some(since), .. }) = self.closed.front() {
            let lacks = |link: &Link| link.taken <= batch.index;
            let awaited = self.links.iter().any(|link| lacks(link) && !link.left_behind) && now < *since + grace;
            if awaited || self.links.iter().any(lacks) && !self.is_full() {
                return;
            }
            for (replica, link) in (0..).zip(&mut self.links).filter(|(_, link)| lacks(link) && !link.left_behind) {
                link.left_behind = true;
                self.notices.push(ProducerNotice::LeftBehind { replica });
            }
            self.held_bytes -= BATCH_COST + batch.packed.len();
            self.closed.pop_front();
        }
    }

    fn send(&mut self) {
        let (now, oldest, patience) = (self.post.now, self.oldest(), self.post.group.settings.patience);
        let mut due = Vec::new();
        for (replica, link) in (0..).zip(&mut self.links) {
            if link.sent == link.taken || link.repeat_at <= now {
                self.counters.repeats += u64::from(link.sent > link.taken);
                (link.sent, link.repeat_at) = (link.taken, now + patience);
            } else if link.taken < oldest {
                // Its window would slide with the oldest batch, and it may not be there at all.
                continue;
            }
            let end = self.open.index.min(link.taken.max(oldest) + WINDOW);
            due.extend((link.sent.max(oldest)..end).map(|index| (index, replica)));
            link.sent = link.sent.max(end);
        }
        due.sort_unstable();
        for same in due.chunk_by(|one, other| one.0 == other.0) {
            let Closed { batch, signed, .. } = &self.closed[(same[0].0 - oldest) as usize];
            let (batch, replicas) = (Batch { oldest, ..batch.clone() }, same.iter().map(|(_, replica)| *replica));
            if let Some(operation) = signed {
                self.post.send_to(replicas, &agreement::Message::Submit(operation.clone()).into());
            } else if self.faults.is_empty() {
                self.post.send_to(replicas, &Message::Events(batch));
            } else {
                for replica in replicas {
                    let mut batch = batch.clone();
                    self.faults
                        .iter_mut()
                        .for_each(|fault| fault.falsify(&mut batch, replica, self.links.len() as u64));
                    self.post.send_to([replica], &Message::Events(batch));
                }
            }
        }
    }
}
