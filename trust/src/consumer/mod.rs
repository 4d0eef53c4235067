//! A consumer: it counts votes, accepts results, and asks for synchronisation when they differ.

mod tally;
mod watch;

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use bytes::Bytes;

use self::tally::{Heard, Tally};
use self::watch::Watch;
use crate::certificate::Certificate;
use crate::change::{Changed, Changes, Edit, RuleId};
use crate::context::Context;
use crate::faults::ConsumerFault;
use crate::frame::{self, Post};
use crate::keys::Identity;
use crate::message::{Message, PAGES_IN_FLIGHT, Watching};
use crate::party::{Error, Now, Output, Party, Refusal, Time, counters};
use crate::proof::{Convictions, Offence, Proof};
use crate::settings::Settings;
use crate::statement::{Claim, Request, Stage};
use crate::wire::{Digest, Stored};

const STORED: Stored = Stored { magic: b"TPCR", name: "consumer's record" };

type Floors = BTreeMap<RuleId, Context>;

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every notice is the large one")]
pub enum ConsumerNotice {
    /// Comes as soon as it is known, in no particular order.
    Accepted(Accepted),
    /// Every context that ends by this time has been accepted or reported, or had no alert.
    Settled {
        rule: RuleId,
        until: Time,
    },
    /// Some replica alerted on this context, and nothing was accepted.
    Unconfirmed {
        rule: RuleId,
        context: Context,
        doubt: Doubt,
    },
    /// Contexts that end between these times expired before this consumer heard of them.
    Missed {
        rule: RuleId,
        after: Time,
        until: Time,
    },
    Changed(Changed),
    /// Comes once for each member and kind of offence.
    Misbehaviour(Proof),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    Outvoted,
    Expired,
}

impl fmt::Display for Doubt {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Doubt::Outvoted => "2f+1 replicas have no alert",
            Doubt::Expired => "it expired before it was decided",
        })
    }
}

#[derive(Clone, Debug)]
pub struct Accepted {
    pub rule: RuleId,
    pub context: Context,
    pub claim: Claim,
    pub stage: Stage,
    /// Empty if a synchronisation found no alert, or if the result was cut.
    pub result: Bytes,
    group: Digest,
    signers: Vec<Heard>,
}

impl Accepted {
    pub fn certificate(&self) -> Certificate {
        Certificate {
            group: self.group,
            rule: self.rule.clone(),
            context: self.context.clone(),
            claim: self.claim,
            stage: self.stage,
            result: self.result.clone(),
            attestations: self.signers.iter().map(Heard::attestation).collect(),
        }
    }
}

counters! {
    ConsumerCounters {
        votes,
        /// Results accepted on 3f+1 votes.
        accepted_at_once,
        /// Results accepted on 2f+1 votes and as many acknowledgements.
        accepted_by_certificate,
        accepted_by_agreement,
        synchronisations_asked,
        unconfirmed,
        /// Stretches of time whose contexts expired unheard.
        missed,
        refused_frames,
        proofs,
    }
}

/// What the watched rules share.
struct Desk {
    post: Post,
    notices: Vec<ConsumerNotice>,
    counters: ConsumerCounters,
    convictions: Convictions,
    floor_rose: bool,
    faults: Vec<ConsumerFault>,
    /// The first request that a replaying consumer made.
    replay: Option<Message>,
}

impl Desk {
    fn convict(&mut self, offence: Offence) {
        if let Some(proof) = self.convictions.first(offence) {
            self.counters.proofs += 1;
            self.notices.push(ConsumerNotice::Misbehaviour(proof));
        }
    }

    fn accept(&mut self, accepted: Accepted, tally: &Tally) {
        *match accepted.stage {
            Stage::Voted => &mut self.counters.accepted_at_once,
            Stage::Acknowledged => &mut self.counters.accepted_by_certificate,
            Stage::Agreed => &mut self.counters.accepted_by_agreement,
        } += 1;
        for fault in self.faults.clone() {
            let (rule, context) = (accepted.rule.clone(), accepted.context.clone());
            let request = Request { rule, context, evidence: tally.votes().map(Heard::vote).collect() };
            match fault.falsify(request, &accepted.claim) {
                Some(request) => self.post.broadcast(&Message::Synchronise(vec![self.post.identity.sign(request)])),
                None => self.replay.iter().for_each(|message| self.post.broadcast(message)),
            }
        }
        self.notices.push(ConsumerNotice::Accepted(accepted));
    }

    fn request(&mut self, requests: Vec<Request>) {
        let message =
            Message::Synchronise(requests.into_iter().map(|request| self.post.identity.sign(request)).collect());
        self.post.broadcast(&message);
        if self.faults.contains(&ConsumerFault::ReplayEvidence) {
            self.replay.get_or_insert(message);
        }
    }
}

pub struct Consumer {
    desk: Desk,
    watches: BTreeMap<RuleId, Watch>,
    /// As stored, with those of rules that are not watched now.
    floors: Floors,
    changes: Changes,
    serial: u64,
    told_at: Option<Duration>,
    /// Pages since the replicas were last told how far this consumer has come.
    pages: usize,
}

impl Consumer {
    /// `session` must be above every serial that this key has used. The wall clock in nanoseconds is. `stored` is the
    /// last record that the consumer gave: each replaces those before it.
    pub fn new(identity: Identity, session: u64, stored: Option<Bytes>) -> Result<Consumer, Error> {
        let party = identity.party();
        if !matches!(party, Party::Consumer(_)) {
            return Err(Error(format!("the key is that of {party}, not of a consumer")));
        }
        let floors = match stored.map(|bytes| STORED.read::<(Digest, Party, Floors)>(&bytes)).transpose()? {
            Some((group, ..)) if group != identity.group.id() => {
                return Err(Error::new("the record is of another group"));
            }
            Some((_, owner, _)) if owner != party => return Err(Error(format!("the record is that of {owner}"))),
            Some((.., floors)) => floors,
            None => Floors::new(),
        };
        let (notices, counters, convictions, faults) = Default::default();
        let desk =
            Desk { post: Post::new(identity), notices, counters, convictions, floor_rose: false, faults, replay: None };
        let changes = Changes::new(session);
        Ok(Consumer { desk, watches: BTreeMap::new(), floors, changes, serial: session, told_at: None, pages: 0 })
    }

    /// For demonstrations and tests. Faults add up.
    pub fn misbehave(&mut self, fault: ConsumerFault) {
        self.desk.faults.push(fault);
    }

    /// Any consumer may watch any rule, and may begin before the rule is deployed.
    pub fn watch(&mut self, rule: RuleId) -> Result<(), Error> {
        rule.check_name()?;
        if !self.watches.contains_key(&rule) {
            if self.watches.len() == Settings::RULES_MAX {
                return Err(Error(format!("a consumer may watch {} rules", Settings::RULES_MAX)));
            }
            let floor = self.floors.get(&rule).cloned().unwrap_or(Context::FIRST);
            let watch = Watch::new(rule.clone(), floor, self.desk.post.group.replicas());
            if watch.settled_time() > Time::MIN {
                self.desk.notices.push(ConsumerNotice::Settled { rule: rule.clone(), until: watch.settled_time() });
            }
            self.watches.insert(rule, watch);
            self.told_at = None;
        }
        Ok(())
    }

    /// Queues a change that takes effect at `from`, and gives the serial that its [`Changed`] will have.
    pub fn change(&mut self, rule: RuleId, from: Time, edit: Edit) -> Result<u64, Error> {
        rule.check_name()?;
        self.changes.add(&self.desk.post, rule, from, edit)
    }

    pub fn counters(&self) -> ConsumerCounters {
        self.desk.counters
    }

    /// Gives who sent the frame.
    pub fn receive(&mut self, now: Now, frame: Bytes) -> Result<Party, Refusal> {
        self.desk.post.now = now.elapsed;
        self.handle(&frame).inspect_err(|_| self.desk.counters.refused_frames += 1)
    }

    fn handle(&mut self, frame: &[u8]) -> Result<Party, Refusal> {
        let (sender, message) = frame::open(&self.desk.post.identity, frame)?;
        match (sender, message) {
            (Party::Replica(replica), Message::Page(page)) => {
                if let Some(watch) = self.watches.get_mut(&page.rule) {
                    self.pages += usize::from(page.cover.is_some() && !page.items.is_empty());
                    watch.receive(&mut self.desk, replica, page)?;
                }
            }
            (Party::Replica(replica), Message::Receipt(receipt)) => {
                let changed = self.changes.receive(&self.desk.post, replica, receipt);
                self.desk.notices.extend(changed.map(ConsumerNotice::Changed));
            }
            _ => return Err(Refusal::Malformed),
        }
        Ok(sender)
    }

    /// Act on the notices before storing the record: a restart repeats whatever is above the stored floor.
    pub fn poll(&mut self, now: Now) -> Output<ConsumerNotice> {
        self.desk.post.now = now.elapsed;
        let mut wake_at =
            self.changes.poll(&mut self.desk.post).min(now.elapsed + self.desk.post.group.settings.patience);
        for watch in self.watches.values_mut() {
            wake_at = wake_at.min(watch.poll(&mut self.desk));
        }
        let mut store = Vec::new();
        if std::mem::take(&mut self.desk.floor_rose) {
            self.floors.extend(self.watches.values().map(|watch| (watch.rule.clone(), watch.settled.clone())));
            store
                .push(STORED.write(&(self.desk.post.group.id(), self.desk.post.identity.party(), &self.floors)).into());
        }
        if !self.watches.is_empty() {
            wake_at = wake_at.min(self.tell_replicas());
        }
        Output {
            store,
            send: std::mem::take(&mut self.desk.post.send),
            notices: std::mem::take(&mut self.desk.notices),
            wake_at,
        }
    }

    /// Gives when to tell them next.
    fn tell_replicas(&mut self) -> Duration {
        let post = &mut self.desk.post;
        let (heartbeat, reply_gap) = (post.group.settings.heartbeat(), post.group.settings.reply_gap());
        let due = self.told_at.map_or(post.now, |at| at + if self.pages > 0 { reply_gap } else { heartbeat });
        if post.now < due && self.pages < PAGES_IN_FLIGHT {
            return due;
        }
        let rules = self.watches.values().map(|watch| Watching {
            rule: watch.rule.clone(),
            settled: watch.settled_time(),
            heard: watch.streams.iter().map(|stream| stream.heard.clone()).collect(),
        });
        (self.serial, self.pages, self.told_at) = (self.serial + 1, 0, Some(post.now));
        post.broadcast(&Message::Watch { serial: self.serial, rules: rules.collect() });
        post.now + heartbeat
    }
}
