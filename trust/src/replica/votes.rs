//! The stream of votes to each consumer, and answers to its questions.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::Replica;
use super::book::Derived;
use crate::change::RuleId;
use crate::context::Context;
use crate::faults;
use crate::merkle::LEAVES_MAX;
use crate::message::{Cover, Item, LIST_BYTES, Message, PAGES_IN_FLIGHT, Page, QUESTIONS_MAX, Watching};
use crate::party::{Party, Refusal, Time};
use crate::settings::Settings;
use crate::statement::Stage;

/// How many contexts one page looks at, with an alert or without.
const SCANNED_MAX: usize = 2 * LEAVES_MAX;
/// A consumer that has been quiet for this many times `patience` is taken to be gone.
const QUIET: u32 = 10;

#[derive(Default)]
pub(super) struct Watcher {
    serial: u64,
    /// Until when it counts as present.
    present_until: Duration,
    pub feeds: BTreeMap<RuleId, Feed>,
}

pub(super) struct Feed {
    pub settled: Time,
    /// The consumer has the votes below this, and those below `cursor` have been sent.
    heard: Context,
    cursor: Context,
    /// Where each page on its way ends.
    in_flight: VecDeque<Context>,
    /// When to go back to `heard`, if pages are still on their way.
    repeat_at: Duration,
    sent_at: Option<Duration>,
}

impl Replica {
    pub(super) fn receive_watch(&mut self, consumer: u16, serial: u64, rules: Vec<Watching>) -> Result<(), Refusal> {
        let (now, patience) = (self.post.now, self.post.group.settings.patience);
        let watcher = &mut self.watchers[usize::from(consumer)];
        if rules.len() > Settings::RULES_MAX {
            return Err(Refusal::OverLimit);
        }
        if serial <= watcher.serial && now < watcher.present_until {
            return Ok(());
        }
        (watcher.serial, watcher.present_until) = (serial, now + patience * QUIET);
        let mut old = std::mem::take(&mut watcher.feeds);
        for Watching { rule, settled, heard } in rules {
            let heard =
                heard.into_iter().nth(self.me.into()).filter(|heard| heard.key.len() <= Settings::KEY_BYTES_MAX);
            let heard = heard.filter(|_| rule.check_name().is_ok()).ok_or(Refusal::Malformed)?;
            // A consumer that has restarted wants some votes again.
            let feed = match old.remove(&rule).filter(|feed| feed.heard <= heard) {
                Some(mut feed) => {
                    if feed.heard < heard {
                        feed.repeat_at = now + patience;
                    }
                    feed.in_flight.retain(|until| *until > heard);
                    Feed { settled, cursor: feed.cursor.max(heard.clone()), heard, ..feed }
                }
                None => Feed {
                    settled,
                    cursor: heard.clone(),
                    heard,
                    in_flight: VecDeque::new(),
                    repeat_at: now,
                    sent_at: None,
                },
            };
            watcher.feeds.insert(rule, feed);
        }
        Ok(())
    }

    /// The time by which every consumer of the group is done with every context that it watches.
    pub(super) fn settled_by_all(&self) -> Time {
        let settled = |watcher: &Watcher| watcher.feeds.values().map(|feed| feed.settled).min().unwrap_or(Time::MIN);
        self.watchers.iter().map(settled).min().unwrap_or(Time::MIN)
    }

    /// Gives when votes that are being held back are due.
    pub(super) fn send_votes(&mut self) -> Duration {
        let mut wake_at = Duration::MAX;
        for consumer in 0..self.post.group.consumers() {
            let watcher = &mut self.watchers[usize::from(consumer)];
            if self.post.now < watcher.present_until {
                let mut feeds = std::mem::take(&mut watcher.feeds);
                for (rule, feed) in &mut feeds {
                    wake_at = wake_at.min(self.feed(consumer, rule, feed).unwrap_or(Duration::MAX));
                }
                self.watchers[usize::from(consumer)].feeds = feeds;
            }
        }
        wake_at
    }

    /// Sends at most one page, so that one busy rule cannot hold up the replica.
    fn feed(&mut self, consumer: u16, rule: &RuleId, feed: &mut Feed) -> Option<Duration> {
        let (now, group, floor) = (self.post.now, self.post.group.clone(), self.store.progress.floor);
        let settings = &group.settings;
        if !feed.in_flight.is_empty() && feed.repeat_at <= now {
            feed.in_flight.clear();
            feed.cursor = feed.heard.clone();
        }
        if feed.in_flight.len() >= PAGES_IN_FLIGHT {
            return None;
        }
        let indexed = Context::after(self.book.index(rule, &self.store)?);
        let skipped = feed.cursor < Context::after(floor) && self.book.lineages[rule].born.0 < floor;
        let from = if skipped { Context::after(floor) } else { feed.cursor.clone() };
        let mut until = indexed.max(from.clone());

        // Even a page with no news goes now and then, because it tells the floor.
        let gap = match self.book.contexts(rule, &from, &until, 1).is_empty() {
            false => settings.linger,
            true if feed.cursor < until => settings.heartbeat(),
            true => settings.patience,
        };
        if let Some(due) = feed.sent_at.map(|at| at + gap).filter(|due| *due > now) {
            return Some(due);
        }
        let (mut items, mut bytes, mut more) = (Vec::new(), 0, false);
        for (scanned, context) in self.book.contexts(rule, &from, &until, SCANNED_MAX + 1).into_iter().enumerate() {
            if scanned == SCANNED_MAX || items.len() == LEAVES_MAX || bytes >= LIST_BYTES {
                (until, more) = (context, true);
                break;
            }
            match self.vote(rule, context.clone()) {
                Some(vote) if vote.claim.is_alert() => {
                    bytes += vote.bytes();
                    items.push(vote);
                }
                // Passing over it would say that it has no alert.
                None if self.book.is_stopped(rule, &context) => {
                    until = context;
                    break;
                }
                _ => {}
            }
        }
        if feed.cursor < until {
            if feed.in_flight.is_empty() {
                feed.repeat_at = now + settings.patience;
            }
            feed.in_flight.push_back(until.clone());
        }
        (feed.cursor, feed.sent_at) = (until.clone(), (!more).then_some(now));
        self.send_page(consumer, rule, Some(Cover { from, until, floor, skipped }), items);
        more.then_some(now)
    }

    fn vote(&mut self, rule: &RuleId, context: Context) -> Option<Item> {
        let Derived { claim, result, .. } = self.book.derive(rule, &context, &self.store)?;
        Some(Item { context, stage: Stage::Voted, claim, result })
    }

    pub(super) fn receive_ask(&mut self, consumer: u16, rule: &RuleId, contexts: Vec<Context>) -> Result<(), Refusal> {
        if contexts.len() > QUESTIONS_MAX || !contexts.iter().all(Context::is_well_formed) {
            return Err(Refusal::Malformed);
        }
        let indexed = self.book.index(rule, &self.store).unwrap_or(Time::MIN);
        let sealed = contexts.into_iter().filter(|context| context.end <= indexed);
        let answers = fitting(sealed.filter_map(|context| {
            let subject = (context, rule.clone());
            self.outcomes.item(&subject).or_else(|| self.vote(rule, subject.0))
        }));
        self.send_page(consumer, rule, None, answers);
        Ok(())
    }

    pub(super) fn send_page(&mut self, consumer: u16, rule: &RuleId, cover: Option<Cover>, mut items: Vec<Item>) {
        faults::falsify_page(self.agreement.faults, consumer, cover.as_ref(), &mut items);
        if cover.is_some() || !items.is_empty() {
            self.counters.votes += items.iter().filter(|item| item.stage == Stage::Voted).count() as u64;
            let page = Page::sign(&self.post.identity, rule.clone(), cover, items);
            self.post.send(Party::Consumer(consumer), &Message::Page(page));
        }
    }
}

/// As many as one page holds. The consumer asks again for the rest.
pub(super) fn fitting(items: impl Iterator<Item = Item>) -> Vec<Item> {
    crate::message::fitting(items.take(LEAVES_MAX), Item::bytes)
}
