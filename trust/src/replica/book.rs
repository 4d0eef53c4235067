//! The rules as this replica knows them, and what they make of its events.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use super::index::Index;
use super::store::{Sealed, Store};
use crate::change::RuleId;
use crate::context::{self, Context, Entry, Event};
use crate::ledger::{Ledger, Lineage, Revision, Standing, Subject};
use crate::party::{Party, Time};
use crate::record::{Learned, Progress};
use crate::rule::{Filter, Rule, Rules};
use crate::settings::Settings;
use crate::statement::{self, Claim};

pub(super) struct Book {
    pub rules: Box<dyn Rules>,
    settings: Settings,
    pub lineages: BTreeMap<RuleId, Lineage>,
    pub learned: Learned,
    /// By revision, made when first needed.
    runs: BTreeMap<u64, Run>,
    filters: BTreeMap<u64, Option<Box<dyn Filter>>>,
    scratch: Vec<u8>,
}

struct Run {
    rule: Box<dyn Rule>,
    index: Index,
}

/// Stands in for a revision that was adopted and does not compile, so that every replica does the same with it.
struct Inert;

impl Rule for Inert {
    fn span(&self) -> Time {
        0
    }
    fn place(&mut self, _: &[&Event], _: &mut crate::rule::Placements) {}
    fn derive(&mut self, _: &Context, _: &[&Event], _: &mut Vec<u8>) {}
}

pub(super) struct Derived<'a> {
    pub claim: Claim,
    pub result: Bytes,
    pub members: Vec<&'a Entry>,
}

impl Book {
    pub fn new(rules: Box<dyn Rules>, settings: Settings) -> Book {
        let learned =
            Learned { revisions: BTreeMap::new(), births: Vec::new(), forgot: Time::MIN, overdue: BTreeMap::new() };
        let (lineages, runs, filters) = Default::default();
        Book { rules, settings, lineages, learned, runs, filters, scratch: Vec::new() }
    }

    /// Takes over the ledger's rules, and gives the revisions that are new.
    pub fn learn(&mut self, ledger: &Ledger, progress: Progress) -> Vec<(RuleId, u64, Time)> {
        let mut old = std::mem::take(&mut self.learned.overdue);
        old.append(&mut self.lineages);
        let Learned { revisions: learned, forgot, births, overdue } = &mut self.learned;
        let mut new = Vec::new();
        let known = |number: &u64| ledger.rules.values().any(|lineage| lineage.born.1 == *number);
        if !births.iter().all(known) {
            *forgot = progress.sealed;
        }
        for (rule, agreed) in &ledger.rules {
            for revision in &agreed.revisions {
                learned.entry(revision.number).or_insert_with(|| {
                    new.push((rule.clone(), revision.number, revision.from));
                    // Nothing has been said under a new name, so its first revision can reach back.
                    if agreed.born.1 == revision.number { *forgot } else { progress.sealed }
                });
            }
            let mut revisions =
                old.remove(rule).filter(|old| old.born == agreed.born).map_or(Vec::new(), |old| old.revisions);
            revisions.retain(|revision| revision.number < agreed.revisions[0].number);
            let expired = revisions.len();
            revisions.extend_from_slice(&agreed.revisions);
            let needless = |at: &usize| {
                learned[&revisions[at + 1].number] <= progress.floor.max(ledger.floor)
                    || expired - at > Settings::REVISIONS_MAX
            };
            revisions.drain(..(0..expired).take_while(needless).count());

            let late =
                revisions.windows(2).any(|pair| learned[&pair[1].number] > pair[1].from.saturating_add(pair[0].span));
            let lineage = Lineage { born: agreed.born, revisions };
            if late || lineage.revisions.len() > agreed.revisions.len() {
                overdue.insert(rule.clone(), lineage.clone());
            }
            self.lineages.insert(rule.clone(), lineage);
        }
        let kept: BTreeSet<u64> = self.revisions().map(|revision| revision.number).collect();
        self.learned.births = ledger.rules.values().map(|lineage| lineage.born.1).collect();
        self.learned.revisions.retain(|number, _| kept.contains(number));
        self.runs.retain(|number, _| kept.contains(number));
        self.filters.retain(|number, _| kept.contains(number));
        new
    }

    fn revisions(&self) -> impl Iterator<Item = &Revision> {
        self.lineages.values().flat_map(|lineage| &lineage.revisions)
    }

    pub fn longest_span(&self) -> Time {
        self.revisions().map(|revision| revision.span).max().unwrap_or(0)
    }

    /// Must follow every advance of the store, whose events the indexes point to.
    pub fn expire(&mut self, store: &Store) {
        let floor = store.progress.floor;
        for revision in self.lineages.values().flat_map(|lineage| &lineage.revisions) {
            if let Some(run) = self.runs.get_mut(&revision.number) {
                run.index.expire(floor, store.sealed.position(floor.saturating_sub(revision.span)));
            }
        }
    }

    /// Brings a rule's indexes up to date. The contexts that end by the time that it gives can be spoken of.
    pub fn index(&mut self, rule: &RuleId, store: &Store) -> Option<Time> {
        let revisions = &self.lineages.get(rule)?.revisions;
        let mut reached = store.progress.sealed;
        for (at, revision) in revisions.iter().enumerate().filter(|(_, revision)| !revision.removed) {
            let last_end = revisions.get(at + 1).map_or(Time::MAX, |next| {
                next.from.saturating_add(revision.span).max(self.learned.revisions[&next.number])
            });
            let until = last_end.min(store.progress.sealed);
            let Run { rule, index } = run(&mut self.runs, &mut *self.rules, rule.owner, revision);
            let got = match rule.is_stopped() {
                true => revision.from,
                false => index.advance(&mut **rule, revision, &store.sealed, until, self.settings.index_bytes_max),
            };
            if got < until && last_end > store.progress.floor {
                reached = reached.min(got);
            }
        }
        Some(reached)
    }

    fn standing(&self, rule: &RuleId, context: &Context) -> Option<Standing> {
        self.lineages.get(rule)?.standing(context, |revision| self.learned.revisions[&revision.number] < context.end)
    }

    /// The first `count` contexts in a range, which must be indexed. Some may turn out not to be the rule's.
    pub fn contexts(&self, rule: &RuleId, from: &Context, until: &Context, count: usize) -> Vec<Context> {
        let revisions = self.lineages.get(rule).into_iter().flat_map(|lineage| &lineage.revisions);
        let runs = revisions.filter_map(|revision| self.runs.get(&revision.number));
        let each = runs.flat_map(|run| run.index.contexts.range(from..until).take(count));
        let mut contexts: Vec<Context> = each.map(|(context, _)| context.clone()).collect();
        contexts.sort();
        contexts.dedup();
        contexts.truncate(count);
        contexts
    }

    /// This replica's vote on a context that is indexed. It is the same every time, or nothing.
    pub fn derive<'a>(&mut self, rule: &RuleId, context: &Context, store: &'a Store) -> Option<Derived<'a>> {
        if context.end <= store.progress.floor {
            return None;
        }
        let Standing::Runs(number) = self.standing(rule, context)? else {
            return Some(Derived { claim: Claim::VOID, result: Bytes::new(), members: Vec::new() });
        };
        if context.start < store.progress.horizon {
            return None;
        }
        let revision = self.lineages[rule].revisions.iter().find(|revision| revision.number == number)?;
        let Run { rule, index } = self.runs.get_mut(&number)?;
        let members = index.members(context, &store.sealed);
        evaluate(&mut **rule, revision, context, members, false, &self.settings, &mut self.scratch)
    }

    /// Whether the revision that runs a context has been cut short.
    pub fn is_stopped(&self, rule: &RuleId, context: &Context) -> bool {
        let Some(Standing::Runs(number)) = self.standing(rule, context) else { return false };
        self.runs.get(&number).is_some_and(|run| run.rule.is_stopped())
    }

    /// Runs a revision on the events that a synchronisation chose.
    pub fn derive_agreed(
        &mut self,
        number: u64,
        (context, rule): &Subject,
        mut entries: Vec<Entry>,
        cut: bool,
    ) -> Option<(Claim, Bytes)> {
        let revision = self.lineages.get(rule)?.revisions.iter().find(|revision| revision.number == number)?;
        let rule = &mut *run(&mut self.runs, &mut *self.rules, rule.owner, revision).rule;
        entries.sort_by_key(|entry| entry.event.place());
        let (sealed, mut index) = (Sealed { entries: entries.into(), dropped: 0 }, Index::default());
        if index.advance(rule, revision, &sealed, context.end, usize::MAX) < context.end {
            return None;
        }
        let members = index.members(context, &sealed);
        let Derived { claim, result, .. } =
            evaluate(rule, revision, context, members, cut, &self.settings, &mut self.scratch)?;
        Some((claim, result))
    }

    /// Clears `keep` for the events that their producer's pre-filter drops.
    pub fn filter(&mut self, producer: u16, events: &[Event], keep: &mut [bool]) {
        let Some(Lineage { revisions, .. }) = self.lineages.get(&RuleId::filter_of(producer)) else { return };
        for (at, revision) in revisions.iter().enumerate().filter(|(_, revision)| !revision.removed) {
            let times = revision.from..revisions.get(at + 1).map_or(Time::MAX, |next| next.from);
            let chosen: Vec<usize> =
                (0..events.len()).filter(|at| keep[*at] && times.contains(&events[*at].time)).collect();
            let filter = self
                .filters
                .entry(revision.number)
                .or_insert_with(|| self.rules.filter(Party::Producer(producer), &revision.program).ok());
            if let Some(filter) = filter.as_mut().filter(|_| !chosen.is_empty()) {
                let mut passed = vec![true; chosen.len()];
                filter.apply(&chosen.iter().map(|at| &events[*at]).collect::<Vec<_>>(), &mut passed);
                chosen.iter().zip(passed).for_each(|(at, passed)| keep[*at] = passed);
            }
        }
    }

    pub fn held_bytes(&self) -> usize {
        let programs = self.revisions().map(|revision| revision.program.len() + revision.state.len());
        self.runs.values().map(|run| run.index.held_bytes).chain(programs).sum()
    }

    pub fn take_misplaced(&mut self) -> u64 {
        self.runs.values_mut().map(|run| std::mem::take(&mut run.index.misplaced)).sum()
    }
}

fn run<'a>(runs: &'a mut BTreeMap<u64, Run>, rules: &mut dyn Rules, owner: Party, revision: &Revision) -> &'a mut Run {
    runs.entry(revision.number).or_insert_with(|| {
        let rule = rules.rule(owner, &revision.program, &revision.state).unwrap_or_else(|_| Box::new(Inert));
        Run { rule, index: Index::default() }
    })
}

/// A key's events lie far apart. Read in one tight loop their cache misses overlap, which in a rule's loop they do not.
fn warm(members: &[&Entry]) {
    let ends = |Entry { event, .. }: &Entry| {
        event.time as u8 ^ event.body.first().unwrap_or(&0) ^ event.body.last().unwrap_or(&0)
    };
    std::hint::black_box(members.iter().fold(0, |sum, entry| sum ^ ends(entry)));
}

fn evaluate<'a>(
    rule: &mut dyn Rule,
    revision: &Revision,
    context: &Context,
    (mut members, opened): (Vec<&'a Entry>, bool),
    mut cut: bool,
    settings: &Settings,
    scratch: &mut Vec<u8>,
) -> Option<Derived<'a>> {
    if members.len() > settings.context_events_max {
        let (all, mut counts) = (members.len(), BTreeMap::<u16, usize>::new());
        members.retain(|entry| {
            let count = counts.entry(entry.event.producer).or_default();
            *count += 1;
            *count <= settings.context_events_max
        });
        cut |= members.len() < all;
    }
    let history = context::history(members.iter().map(|entry| &entry.digest), scratch);
    scratch.clear();
    let has_trigger = |trigger| members.binary_search_by_key(&trigger, |entry| entry.event.place()).is_ok();
    if opened && context.trigger.is_none_or(has_trigger) {
        warm(&members);
        rule.derive(context, &members.iter().map(|entry| &entry.event).collect::<Vec<_>>(), scratch);
    }
    if rule.is_stopped() {
        return None;
    }
    if scratch.len() > settings.result_bytes_max {
        (*scratch, cut) = (Vec::new(), true);
    }
    let (revision, version, result) = (revision.number, revision.version, statement::result_digest(scratch));
    let claim = Claim { revision, version, history, result, cut };
    Some(Derived { claim, result: Bytes::copy_from_slice(scratch), members })
}
