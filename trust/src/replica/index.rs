//! One revision's contexts, and the sealed events under each of its keys.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;

use super::store::{Sealed, release_room};
use crate::context::{Context, Entry, Event};
use crate::ledger::Revision;
use crate::party::Time;
use crate::rule::{Placements, Rule, Step};
use crate::settings::Settings;

const CHUNK_EVENTS: u64 = 1024;
const LANE_COST: usize = 192;
const MEMBER_COST: usize = 24;
const CONTEXT_COST: usize = 192;

/// Producers choose the keys, so the hash has a secret seed.
#[expect(clippy::disallowed_types, reason = "it is only looked into, so its order cannot show")]
type Keys = std::collections::HashMap<Bytes, usize>;

/// The positions of one key's events.
#[derive(Default)]
struct Lane {
    key: Bytes,
    positions: VecDeque<u64>,
    /// One past the last of them. Reading it from the queue would cost a cache miss for each event.
    end: u64,
    last_window_end: Option<Time>,
}

#[derive(Default)]
pub(super) struct Index {
    /// The position of the next event to place.
    next: u64,
    /// Each with its one event, if it stands alone.
    pub contexts: BTreeMap<Context, Option<u64>>,
    keys: Keys,
    lanes: Vec<Lane>,
    free_lanes: Vec<usize>,
    /// The lane of each member, oldest first.
    ages: VecDeque<usize>,
    pub held_bytes: usize,
    /// Contexts and keys that broke the rules of [`Placements`].
    pub misplaced: u64,
}

impl Index {
    /// Places the events from the revision's start to `until`, while there is room. Gives the time that it reached.
    pub fn advance(
        &mut self,
        rule: &mut dyn Rule,
        revision: &Revision,
        sealed: &Sealed,
        until: Time,
        bytes_max: usize,
    ) -> Time {
        self.next = self.next.max(sealed.position(revision.from));
        let end = sealed.position(until);
        let mut placements = Placements::default();
        while self.next < end {
            if self.held_bytes >= bytes_max {
                return sealed.at(self.next).event.time;
            }
            let chunk = self.next..end.min(self.next + CHUNK_EVENTS);
            let events: Vec<&Event> = chunk.clone().map(|position| &sealed.at(position).event).collect();
            placements.keys.clear();
            placements.steps.clear();
            rule.place(&events, &mut placements);
            if rule.is_stopped() {
                return events[0].time;
            }
            self.insert(revision, &events, &placements);
            self.next = chunk.end;
        }
        until
    }

    fn insert(&mut self, revision: &Revision, events: &[&Event], placements: &Placements) {
        let mut last: Option<(&Event, usize)> = None;
        for step in &placements.steps {
            match step {
                Step::Put { event, key } => {
                    let lane = self.put(self.next + *event as u64, &placements.keys[key.clone()]);
                    self.misplaced += u64::from(lane.is_none());
                    last = lane.map(|lane| (events[*event], lane));
                }
                &Step::Open { start, end, triggered } => {
                    let Some((event, lane)) = last else { continue };
                    let lane = &mut self.lanes[lane];
                    if !triggered && lane.last_window_end >= Some(end) {
                        continue;
                    }
                    let (start, trigger) = match triggered {
                        true => (start.max(revision.deployed.0), Some(event.place())),
                        false => (start, None),
                    };
                    if !triggered && (start..end).contains(&event.time) {
                        lane.last_window_end = Some(end);
                    }
                    let context = Context { end, trigger, key: lane.key.clone(), start };
                    self.open(revision, event, context, None);
                }
                &Step::Alone { event: at } => {
                    let (event, start) = (events[at], events[at].time);
                    let context = Context { end: start + 1, trigger: Some(event.place()), key: Bytes::new(), start };
                    self.open(revision, event, context, Some(self.next + at as u64));
                }
            }
        }
    }

    fn put(&mut self, position: u64, key: &[u8]) -> Option<usize> {
        let lane = match self.keys.get(key) {
            Some(lane) => *lane,
            None if key.len() > Settings::KEY_BYTES_MAX => return None,
            None => {
                let lane = self.free_lanes.pop().unwrap_or_else(|| {
                    self.lanes.push(Lane::default());
                    self.lanes.len() - 1
                });
                self.lanes[lane].key = Bytes::copy_from_slice(key);
                self.keys.insert(self.lanes[lane].key.clone(), lane);
                self.held_bytes += LANE_COST + key.len();
                lane
            }
        };
        let Lane { positions, end, .. } = &mut self.lanes[lane];
        if position >= *end {
            *end = position + 1;
            positions.push_back(position);
            self.ages.push_back(lane);
            self.held_bytes += MEMBER_COST;
        }
        Some(lane)
    }

    fn open(&mut self, revision: &Revision, opener: &Event, context: Context, alone: Option<u64>) {
        if !(context.start..context.end).contains(&opener.time)
            || context.span() > revision.span
            || context.end == Time::MAX
        {
            self.misplaced += 1;
        } else if context.start >= revision.from && self.contexts.insert(context, alone).is_none() {
            self.held_bytes += CONTEXT_COST;
        }
    }

    /// Forgets the contexts that end by `floor`, and the events before position `first`.
    pub fn expire(&mut self, floor: Time, first: u64) {
        while let Some(expired) = self.contexts.first_entry().filter(|context| context.key().end <= floor) {
            expired.remove();
            self.held_bytes -= CONTEXT_COST;
        }
        while let Some(&number) = self.ages.front() {
            let lane = &mut self.lanes[number];
            if lane.positions.pop_front_if(|position| *position < first).is_none() {
                break;
            }
            self.ages.pop_front();
            self.held_bytes -= MEMBER_COST;
            release_room(&mut lane.positions);
            if lane.positions.is_empty() {
                let Lane { key, .. } = std::mem::take(lane);
                self.keys.remove(&key);
                self.free_lanes.push(number);
                self.held_bytes -= LANE_COST + key.len();
            }
        }
        release_room(&mut self.ages);
        self.next = self.next.max(first);
    }

    /// A context's events, and whether one of them opened it.
    pub fn members<'a>(&self, context: &Context, sealed: &'a Sealed) -> (Vec<&'a Entry>, bool) {
        let opened = self.contexts.get(context);
        let members = match (opened, self.keys.get(&context.key)) {
            (Some(Some(position)), _) => vec![sealed.at(*position)],
            (_, Some(lane)) => {
                let positions = &self.lanes[*lane].positions;
                let find = |time| positions.partition_point(|position| sealed.at(*position).event.time < time);
                positions.range(find(context.start)..find(context.end)).map(|position| sealed.at(*position)).collect()
            }
            _ => Vec::new(),
        };
        (members, opened.is_some())
    }
}
