//! Ways to misbehave, for demonstrations and tests. A party does none of this unless it is told to.

use std::sync::Arc;

use bytes::Bytes;

use crate::agreement::{self, Ballot, Block, Phase};
use crate::batch::{self, Batch};
use crate::context::{Context, Event, Listed, Trigger};
use crate::frame::Post;
use crate::ledger::{Operation, Report, Word};
use crate::merkle::LEAVES_MAX;
use crate::message::{Cover, Item};
use crate::party::Time;
use crate::statement::{self, Claim, Request, Stage};
use crate::wire::{self, Digest};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplicaFault {
    /// Signs wrong results.
    Lie,
    /// Sends nothing.
    Silent,
    /// Signs right results for some consumers and wrong ones for others. As leader, it proposes two blocks at once,
    /// and ignores what earlier views have locked.
    TwoFaced,
    /// Leaves out, alters and invents events in synchronisation, and serves wrong bodies, blocks and checkpoints.
    LieInSync,
    /// Proposes nothing when it leads.
    Stall,
    /// Alerts on contexts that do not exist.
    Invent,
}

/// Alters an event's body.
pub type Distort = Box<dyn FnMut(&mut Vec<u8>) + Send>;

pub enum ProducerFault {
    /// Leaves out about half of its events, for every replica.
    Omit,
    /// Keeps each event from f replicas, taking them in turn. Synchronisation recovers every event.
    Split,
    /// Sends each event to about half of the replicas.
    Scatter,
    /// Alters every event, for every replica.
    Lie(Distort),
    /// Alters each event for about half of the replicas.
    Conflict(Distort),
    /// Sends no marks.
    NoMarks,
}

/// Each goes with every result that the consumer accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConsumerFault {
    /// Asks for synchronisation with a vote that it has altered.
    ForgeEvidence,
    /// Asks with one vote.
    OmitEvidence,
    /// Asks with votes that all match.
    NeedlessEvidence,
    /// Sends its earlier requests again.
    ReplayEvidence,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct ReplicaFaults(u8);

impl ReplicaFaults {
    pub fn add(&mut self, fault: ReplicaFault) {
        self.0 |= 1 << fault as u8;
    }

    pub fn has(self, fault: ReplicaFault) -> bool {
        self.0 & (1 << fault as u8) != 0
    }
}

/// A byte that looks random and is the same on every run.
fn draw(seed: &impl serde::Serialize) -> u8 {
    Digest::of(&wire::encode(seed)).0[0]
}

pub(crate) fn flip(bytes: &[u8]) -> Bytes {
    let mut bytes = bytes.to_vec();
    match bytes.last_mut() {
        Some(last) => *last ^= 1,
        None => bytes.push(1),
    }
    bytes.into()
}

pub(crate) fn falsify_page(faults: ReplicaFaults, consumer: u16, cover: Option<&Cover>, items: &mut Vec<Item>) {
    for item in items.iter_mut() {
        let lie = faults.has(ReplicaFault::Lie)
            || faults.has(ReplicaFault::LieInSync) && item.stage == Stage::Agreed
            || faults.has(ReplicaFault::TwoFaced) && draw(&(&item.context, consumer, cover.is_some())) % 2 == 0;
        if lie {
            item.result = flip(&item.result);
            item.claim.result = statement::result_digest(&item.result);
        }
    }
    if let Some(Cover { from, until, .. }) = cover.filter(|_| faults.has(ReplicaFault::Invent))
        && from.end < until.end.saturating_sub(1)
        && items.len() < LEAVES_MAX
    {
        let (end, result) = (until.end - 1, Bytes::from_static(b"invented"));
        let context = Context { end, trigger: None, key: result.clone(), start: end - 1 };
        let claim = Claim { result: statement::result_digest(&result), ..Claim::VOID };
        items.push(Item { context, stage: Stage::Voted, claim, result });
        items.sort_by(|one, other| one.context.cmp(&other.context));
    }
}

pub(crate) fn invented_event(Trigger { time, producer, number }: Trigger) -> Event {
    Event { time, producer, number, body: Bytes::from_static(b"invented") }
}

pub(crate) fn falsify_report(post: &mut Post, report: &mut Report) {
    let listed = |place| Listed { place, digest: invented_event(place).digest(&mut Vec::new()) };
    let context = report.request.body.context.clone();
    report.majority = None;
    report.claim.history = Digest::of(&report.claim.history.0);
    report.events.retain(|event| draw(&event.place) % 3 != 0);
    report.events.iter_mut().filter(|event| draw(&event.place) % 3 == 1).for_each(|event| *event = listed(event.place));
    let invented = listed(Trigger { time: context.start, producer: 0, number: u64::MAX - 1 });
    if report.events.len() < post.group.settings.context_events_max {
        report.events.push(invented);
    }
    if draw(&context) < 64 {
        let mut stuffed = report.clone();
        stuffed.events.extend(vec![invented; post.group.one_correct()]);
        let word = post.identity.sign(Word::Report(Box::new(stuffed)));
        post.broadcast(&agreement::Message::Submit(Arc::new(Operation::Word(word))).into());
    }
}

/// Sends a leader's ballot to some replicas, and to the others a ballot for another block.
pub(crate) fn lead_twice(post: &mut Post, ballot: Ballot, block: &Block, honest: agreement::Message) {
    let (fooled, rest): (Vec<u16>, Vec<u16>) =
        (0..post.group.replicas()).partition(|replica| draw(&(ballot.height, replica)) % 2 == 0);
    let mut operations = block.operations();
    operations.pop();
    let twin = Ballot { block: Block::measure(operations.clone()).digest, ..ballot };
    let [prepare, commit] = [Phase::Prepare, Phase::Commit].map(|phase| post.identity.sign(Ballot { phase, ..twin }));
    post.send_to(rest, &honest.into());
    post.send_to(fooled.clone(), &agreement::Message::Propose(prepare, operations).into());
    post.send_to(fooled, &agreement::Message::Ballot(commit).into());
}

impl ProducerFault {
    /// What one replica gets in place of the batch.
    pub(crate) fn falsify(&mut self, batch: &mut Batch, replica: u16, replicas: u64) {
        let mut packed = Vec::new();
        for event in batch.events(0) {
            let (mut body, here) = (event.body.to_vec(), draw(&(event.number, replica)) % 2 == 0);
            match self {
                ProducerFault::Omit if draw(&event.number) % 2 == 0 => continue,
                ProducerFault::Split if (event.number % replicas + u64::from(replica)) % replicas < replicas / 3 => {
                    continue;
                }
                ProducerFault::Scatter if here => continue,
                ProducerFault::Lie(distort) => distort(&mut body),
                ProducerFault::Conflict(distort) if here => distort(&mut body),
                _ => {}
            }
            batch::pack(&mut packed, event.time, (event.number - batch.first_number) as u16, &body);
        }
        batch.packed = packed.into();
        if matches!(self, ProducerFault::NoMarks) {
            batch.mark = Time::MIN;
        }
    }
}

impl ConsumerFault {
    /// Spoils a request whose evidence is all the votes that the consumer has.
    pub(crate) fn falsify(self, mut request: Request, accepted: &Claim) -> Option<Request> {
        match self {
            ConsumerFault::ForgeEvidence => request.evidence.first_mut()?.claim.history = Digest::of(b"forged"),
            ConsumerFault::OmitEvidence => request.evidence.truncate(1),
            ConsumerFault::NeedlessEvidence => request.evidence.retain(|vote| vote.claim == *accepted),
            ConsumerFault::ReplayEvidence => return None,
        }
        Some(request)
    }
}
