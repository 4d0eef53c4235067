//! Everything that one party says to another.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::agreement;
use crate::batch::Batch;
use crate::change::{Change, Receipt, RuleId};
use crate::context::{Context, Event, Trigger};
use crate::keys::{Identity, Signed};
use crate::merkle::Tree;
use crate::party::Time;
use crate::statement::{self, Claim, Majority, Request, Root, Stage};
use crate::wire;

/// A list of statements, certificates, requests or bodies is closed once it is this long.
pub(crate) const LIST_BYTES: usize = 1 << 20;
/// The most contexts or events that one message asks about.
pub(crate) const QUESTIONS_MAX: usize = 1024;
/// How many pages of votes a replica sends beyond those that a consumer has acknowledged.
pub(crate) const PAGES_IN_FLIGHT: usize = 16;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Message {
    Events(Batch),
    /// The replica has stored the producer's batches below `next`, and dropped `late` events of this session.
    Taken {
        next: u64,
        late: u64,
    },
    Change(Signed<Change>),
    Receipt(Receipt),
    /// All that a consumer watches. `serial` rises, so an old one cannot be replayed.
    Watch {
        serial: u64,
        rules: Vec<Watching>,
    },
    Page(Page),
    /// Asks for votes, even if they are "no alert".
    Ask {
        rule: RuleId,
        contexts: Vec<Context>,
    },
    Certify {
        rule: RuleId,
        majorities: Vec<(Context, Majority)>,
    },
    Synchronise(Vec<Signed<Request>>),
    Fetch {
        rule: RuleId,
        context: Context,
        places: Vec<Trigger>,
    },
    Bodies {
        rule: RuleId,
        context: Context,
        events: Vec<Event>,
    },
    Agreement(agreement::Message),
}

impl Message {
    /// Events have only MACs, and some messages are nothing but a signed statement already.
    pub fn needs_signature(&self) -> bool {
        match self {
            Message::Events(_) | Message::Change(_) | Message::Synchronise(_) => false,
            Message::Agreement(message) => message.needs_signature(),
            _ => true,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Watching {
    pub rule: RuleId,
    /// The consumer is done with the contexts that end by this time.
    pub settled: Time,
    /// For each replica, the context from which its votes are still wanted.
    pub heard: Vec<Context>,
}

/// Statements by one replica on one rule, under one signature.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Page {
    pub rule: RuleId,
    /// Set if the page continues the stream of votes, and not if it answers a question.
    pub cover: Option<Cover>,
    pub items: Vec<Item>,
    pub root: Option<Signed<Root>>,
}

/// The page holds every alert of the replica's from `from` up to, and not including, `until`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Cover {
    pub from: Context,
    pub until: Context,
    pub floor: Time,
    /// The contexts that were due before `from` have expired.
    pub skipped: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Item {
    pub context: Context,
    pub stage: Stage,
    pub claim: Claim,
    /// Empty too if the replica vouches for a result that it does not hold.
    #[serde(with = "wire::blob")]
    pub result: Bytes,
}

impl Item {
    pub fn bytes(&self) -> usize {
        size_of::<Item>() + self.context.key.len() + self.result.len()
    }
}

pub(crate) fn tree(rule: &RuleId, items: &[Item]) -> Tree {
    let scratch = &mut Vec::new();
    Tree::new(items.iter().map(|item| statement::leaf(rule, &item.context, item.stage, &item.claim, scratch)).collect())
}

impl Page {
    pub fn sign(identity: &Identity, rule: RuleId, cover: Option<Cover>, items: Vec<Item>) -> Page {
        let root = (!items.is_empty()).then(|| identity.sign(Root(tree(&rule, &items).root())));
        Page { rule, cover, items, root }
    }
}

/// Takes from the front until the list is full.
pub(crate) fn fitting<T>(mut from: impl Iterator<Item = T>, bytes: impl Fn(&T) -> usize) -> Vec<T> {
    let (mut list, mut total) = (Vec::new(), 0);
    while total < LIST_BYTES
        && let Some(next) = from.next()
    {
        total += bytes(&next);
        list.push(next);
    }
    list
}
