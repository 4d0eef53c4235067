//! A replica: it holds events, votes on their contexts, and takes part in agreement.

mod book;
mod changes;
mod index;
mod intake;
mod outcomes;
mod promises;
mod restart;
mod store;
mod votes;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;

use self::book::Book;
use self::intake::Source;
use self::outcomes::Outcomes;
use self::promises::Promises;
use self::store::Store;
use self::votes::Watcher;
use crate::agreement::Agreement;
use crate::change::RuleId;
use crate::context::Context;
use crate::faults::ReplicaFault;
use crate::frame::{self, Post};
use crate::keys::{Identity, Signed};
use crate::ledger::{Effect, Round, Word};
use crate::message::Message;
use crate::party::{Error, Now, Output, Party, Refusal, Time, counters};
use crate::proof::{Convictions, Offence, Proof};
use crate::rule::Rules;

#[derive(Clone, Debug)]
pub enum ReplicaNotice {
    /// Comes once for each member and kind of offence.
    Misbehaviour(Proof),
    /// Comes at most once in a quarter of `patience` for each member and refusal.
    Refused {
        party: Party,
        refusal: Refusal,
    },
    Revised {
        rule: RuleId,
        revision: u64,
        from: Time,
    },
    Synchronised {
        rule: RuleId,
        context: Context,
    },
    View(u64),
}

counters! {
    /// Since the replica started, but for the last three, which are gauges.
    ReplicaCounters {
        events,
        /// Events from before the sealed time or their producer's own mark, or with a number already used.
        late_events,
        filtered_events,
        /// Times that a producer had restarted, or no longer had the batch that came next.
        gaps,
        /// Keys and contexts that a rule placed against the rules of `Placements`.
        misplaced,
        votes,
        acknowledgements,
        synchronisations,
        /// Synchronisations that expired without an outcome.
        unconfirmed,
        /// Events that came with more than one digest in a synchronisation.
        conflicts,
        fetched_events,
        refused_frames,
        refused_requests,
        proofs,
        /// All the blocks that the group has agreed on.
        blocks,
        view,
        held_bytes,
    }
}

pub struct Replica {
    me: u16,
    post: Post,
    clock: Time,
    tick_at: Duration,
    sources: Vec<Source>,
    store: Store,
    /// When each sealed time is to become the floor.
    sealings: VecDeque<(Duration, Time)>,
    book: Book,
    watchers: Vec<Watcher>,
    promises: Promises,
    outcomes: Outcomes,
    /// This replica's latest endorsement for each owner.
    endorsed: BTreeMap<Party, Signed<Word>>,
    pub(crate) agreement: Agreement,
    /// There may be something to submit.
    has_news: bool,
    /// The ledger's floor, height and view when they were last followed.
    followed: (Time, u64, u64),
    convictions: Convictions,
    refused: Vec<(Party, Refusal)>,
    notices: Vec<ReplicaNotice>,
    counters: ReplicaCounters,
}

impl Replica {
    /// `stored` is every record that it gave before, in order. A replica that has lost them counts as faulty.
    pub fn new(
        identity: Identity,
        rules: Box<dyn Rules>,
        stored: impl IntoIterator<Item = Bytes>,
    ) -> Result<Replica, Error> {
        let party = identity.party();
        let me = party.replica().ok_or_else(|| Error(format!("the key is that of {party}, not of a replica")))?;
        let group = identity.group.clone();
        let mut replica = Replica {
            me,
            post: Post::new(identity),
            clock: Time::MIN,
            tick_at: Duration::ZERO,
            sources: (0..group.producers()).map(|_| Source::new()).collect(),
            store: Store::new(group.producers()),
            sealings: VecDeque::new(),
            book: Book::new(rules, group.settings.clone()),
            watchers: (0..group.consumers()).map(|_| Watcher::default()).collect(),
            promises: Promises::default(),
            outcomes: Outcomes::default(),
            endorsed: BTreeMap::new(),
            agreement: Agreement::new(me),
            has_news: true,
            followed: (Time::MIN, 0, 0),
            convictions: Convictions::default(),
            refused: Vec::new(),
            notices: Vec::new(),
            counters: ReplicaCounters::default(),
        };
        replica.restore(stored)?;
        Ok(replica)
    }

    /// For demonstrations and tests. Faults add up.
    pub fn misbehave(&mut self, fault: ReplicaFault) {
        self.agreement.faults.add(fault);
    }

    /// Gives who sent the frame.
    pub fn receive(&mut self, now: Now, frame: Bytes) -> Result<Party, Refusal> {
        (self.post.now, self.clock) = (now.elapsed, now.clock);
        let (party, message) =
            frame::open(&self.post.identity, &frame).inspect_err(|_| self.counters.refused_frames += 1)?;
        self.handle(party, message).map(|()| party).inspect_err(|&refusal| {
            self.counters.refused_frames += 1;
            if !self.refused.contains(&(party, refusal)) {
                self.refused.push((party, refusal));
                self.notices.push(ReplicaNotice::Refused { party, refusal });
            }
        })
    }

    fn handle(&mut self, sender: Party, message: Message) -> Result<(), Refusal> {
        let baseline = self.post.group.settings.order_events;
        match (sender, message) {
            (Party::Producer(producer), Message::Events(batch)) if !baseline => self.receive_batch(producer, batch),
            (Party::Producer(_) | Party::Consumer(_), Message::Change(change)) => self.receive_change(sender, change),
            (Party::Consumer(consumer), Message::Watch { serial, rules }) => {
                self.receive_watch(consumer, serial, rules)
            }
            (Party::Consumer(consumer), Message::Ask { rule, contexts }) => self.receive_ask(consumer, &rule, contexts),
            (Party::Consumer(consumer), Message::Certify { rule, majorities }) => {
                self.receive_certify(consumer, &rule, majorities)
            }
            (Party::Consumer(consumer), Message::Synchronise(requests)) => self.receive_requests(consumer, requests),
            (Party::Replica(peer), Message::Fetch { rule, context, places }) => {
                self.receive_fetch(peer, rule, context, &places)
            }
            (Party::Replica(_), Message::Bodies { rule, context, events }) => {
                self.receive_bodies(&(context, rule), events);
                Ok(())
            }
            (Party::Replica(_) | Party::Producer(_), Message::Agreement(message)) => {
                if let Party::Producer(producer) = sender {
                    self.sources[usize::from(producer)].note_repeat();
                }
                let outcome = self.agreement.receive(&mut self.post, sender, message);
                self.follow_ledger();
                outcome
            }
            _ => Err(Refusal::Malformed),
        }
    }

    pub fn poll(&mut self, now: Now) -> Output<ReplicaNotice> {
        (self.post.now, self.clock) = (now.elapsed, now.clock);
        let tick = self.tick_at <= now.elapsed;
        if tick {
            self.tick_at = now.elapsed + self.post.group.settings.heartbeat();
            self.counters.misplaced += self.book.take_misplaced();
            self.refused.clear();
            self.has_news = true;
        }
        loop {
            if std::mem::take(&mut self.has_news) {
                self.submit_endorsements();
                self.submit_reports();
            }
            self.agreement.poll(&mut self.post);
            self.follow_ledger();
            if !self.has_news {
                break;
            }
        }
        self.seal(tick);
        let taken = self.post.store.len();
        (0..self.post.group.producers()).for_each(|producer| self.take_batches(producer));
        // Batches that were waiting for room may have brought marks.
        let mut wake_at = if self.post.store.len() > taken { now.elapsed } else { self.tick_at };
        self.work_out_results();
        wake_at = wake_at.min(self.send_votes()).min(self.acknowledge_batches()).min(self.next_fetch_at());

        if self.agreement.faults.has(ReplicaFault::Silent) {
            self.post.send.clear();
        }
        let (store, send) = (std::mem::take(&mut self.post.store), std::mem::take(&mut self.post.send));
        Output { store, send, notices: std::mem::take(&mut self.notices), wake_at }
    }

    /// Acts on what agreement has done.
    fn follow_ledger(&mut self) {
        for offence in std::mem::take(&mut self.agreement.offences) {
            self.convict(offence);
        }
        let (old, new) = (self.followed, (self.agreement.ledger.floor, self.agreement.height, self.agreement.view));
        self.followed = new;
        self.has_news |= old.1 != new.1;
        if old.2 != new.2 {
            self.notices.push(ReplicaNotice::View(new.2));
        }
        let effects = std::mem::take(&mut self.agreement.effects);
        if old.0 != new.0 || effects.iter().any(|effect| matches!(effect, Effect::Receipt(_) | Effect::Replaced)) {
            self.learn_rules();
        }
        for effect in effects {
            match effect {
                Effect::Batch(producer, batch) => _ = self.receive_batch(producer, batch),
                Effect::Receipt(owner) => self.send_receipt(owner),
                Effect::Opened(subject) => _ = self.promises.owed.insert(subject),
                Effect::Decided { subject, conflicts } => {
                    self.counters.synchronisations += 1;
                    self.counters.conflicts += conflicts;
                    self.outcomes.decided.insert(subject);
                }
                Effect::Replaced => {
                    for (subject, synchronisation) in &self.agreement.ledger.synchronisations {
                        match synchronisation.round {
                            Round::Open { .. } => self.promises.owed.insert(subject.clone()),
                            Round::Decided(_) => self.outcomes.decided.insert(subject.clone()),
                        };
                    }
                }
            }
        }
    }

    fn convict(&mut self, offence: Offence) {
        if let Some(proof) = self.convictions.first(offence) {
            self.counters.proofs += 1;
            self.notices.push(ReplicaNotice::Misbehaviour(proof));
        }
    }

    /// An estimate of the memory that its events, indexes, certificates and log take.
    pub fn held_bytes(&self) -> usize {
        let events = self.store.held_bytes.iter().copied().chain(self.sources.iter().map(Source::held_bytes));
        events.sum::<usize>() + self.book.held_bytes() + self.promises.held_bytes() + self.agreement.held_bytes()
    }

    /// The rules and pre-filters that it knows of, each with whether it has been removed.
    pub fn rules(&self) -> impl Iterator<Item = (&RuleId, bool)> {
        self.book.lineages.iter().map(|(rule, lineage)| (rule, lineage.latest().removed))
    }

    /// It endorses no change that takes effect before this time.
    pub fn sealed(&self) -> Time {
        self.store.progress.sealed
    }

    pub fn counters(&self) -> ReplicaCounters {
        let (blocks, view, held_bytes) = (self.agreement.height, self.agreement.view, self.held_bytes() as u64);
        ReplicaCounters { blocks, view, held_bytes, ..self.counters }
    }
}
