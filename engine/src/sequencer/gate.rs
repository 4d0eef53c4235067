//! Decides, in arrival order, which of a source's events are late or early, and stamps the rest.
//!
//! An event that is too far ahead is set aside as a *suspect* until its input's next event arrives,
//! so looking ahead holds one event for each input and delays no other input.

use std::sync::Arc;

use tappet_events::time::{MINUTE, duration_text, time_text};
use tappet_events::{Disorder, InputSpec, Origin, Reject, RejectKind};

use super::buffer::{Buffer, Doubtful, Lateness};
use super::reader::Arrivals;
use super::span::{Chunk, Span, UNDATED};

/// The `early` of a live input that declares none, measured from the wall clock.
pub const LIVE_EARLY: i64 = 5 * MINUTE;

pub struct Gate {
    /// One for each slot.
    rules: Vec<Rule>,
    /// The greatest stamp so far.
    high: i64,
    /// The wall clock, if the source is live.
    wall: Option<i64>,
    /// Whether events that come in order need no other check.
    order_suffices: bool,
    suspects_so_far: u64,
    /// The buffer may release events sooner than `late` says, and that makes none late.
    is_flushed: bool,
}

struct Rule {
    name: String,
    disorder: Disorder,
    early: Early,
    /// The greatest time of this input alone.
    high: i64,
    suspect: Option<Suspect>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Early {
    Unchecked,
    Declared(i64),
    LiveDefault,
}

pub struct Event {
    pub chunk: Arc<Chunk>,
    pub index: usize,
    pub origin: Arc<dyn Origin>,
    pub number_in_block: usize,
    pub slot: usize,
    pub time: i64,
}

struct Suspect {
    event: Event,
    /// The clock that it was ahead of.
    clock: i64,
    serial: u64,
}

impl Early {
    fn span(self) -> i64 {
        if let Early::Declared(span) = self { span } else { LIVE_EARLY }
    }

    /// Before the clock has started, any event might be the wrong one.
    #[inline]
    fn is_ahead(self, time: i64, clock: i64, wall: Option<i64>) -> bool {
        let beyond = |reference: i64| time > reference.saturating_add(self.span());
        match (self, wall) {
            (Early::Unchecked, _) => false,
            (_, None) => clock == UNDATED || beyond(clock),
            (Early::Declared(span), Some(wall)) if clock != UNDATED => {
                beyond(clock) && time.abs_diff(wall) > span.unsigned_abs()
            }
            (_, Some(wall)) => beyond(clock.max(wall)),
        }
    }
}

impl Gate {
    pub fn new(specs: &[&InputSpec], live: bool) -> Gate {
        let rule = |spec: &&InputSpec| Rule {
            name: spec.name.clone(),
            disorder: if spec.timed { spec.disorder } else { Disorder::AsArrived },
            early: match spec.early {
                Some(span) if spec.timed => Early::Declared(span),
                None if spec.timed && live => Early::LiveDefault,
                _ => Early::Unchecked,
            },
            high: UNDATED,
            suspect: None,
        };
        let rules: Vec<Rule> = specs.iter().map(rule).collect();
        // Where nothing is held back, no input's own high-water mark is ever consulted.
        let strict = |rule: &Rule| matches!(rule.disorder, Disorder::Late(0) | Disorder::AsArrived);
        let order_suffices =
            rules.iter().all(|rule| rule.early == Early::Unchecked) && (rules.len() == 1 || rules.iter().all(strict));
        Gate { rules, high: UNDATED, wall: None, order_suffices, suspects_so_far: 0, is_flushed: false }
    }

    #[must_use]
    pub fn unaffected_by_flushes(self) -> Gate {
        Gate { is_flushed: true, ..self }
    }

    pub fn raise(&mut self, high: i64) {
        self.high = self.high.max(high);
    }

    /// The greatest time of each slot.
    pub fn highs(&self) -> Vec<i64> {
        self.rules.iter().map(|rule| rule.high).collect()
    }

    /// Each with the clock that it was ahead of, in the order in which they came.
    pub fn suspects(&self) -> Vec<(&Event, i64)> {
        let mut suspects: Vec<_> = self.rules.iter().filter_map(|rule| rule.suspect.as_ref()).collect();
        suspects.sort_by_key(|suspect| suspect.serial);
        suspects.into_iter().map(|suspect| (&suspect.event, suspect.clock)).collect()
    }

    pub fn restore(&mut self, high: i64, highs: &[i64], suspects: Vec<(Event, i64)>) {
        self.rules.iter_mut().zip(highs).for_each(|(rule, &high)| rule.high = high);
        for (event, clock) in suspects {
            self.high = clock;
            self.suspect(event);
        }
        self.high = high;
    }

    pub fn high(&self) -> i64 {
        self.high
    }

    pub fn set_wall(&mut self, wall: i64) {
        self.wall = Some(wall);
    }

    pub fn admit(&mut self, arrivals: &Arrivals, buffer: &mut Buffer) {
        let chunk = &arrivals.chunk;
        let mut start = 0;
        while start < chunk.times.len() {
            let first = self.high.max(chunk.times[start]);
            let end = self.pass_plain(arrivals, start);
            if end > start {
                buffer.push(Span { chunk: chunk.clone(), events: start..end, first, last: self.high });
                start = end;
                continue;
            }
            let event = Event {
                chunk: chunk.clone(),
                index: start,
                origin: arrivals.origin.clone(),
                number_in_block: arrivals.first_event + start,
                slot: chunk.locate(start).0,
                time: chunk.times[start],
            };
            self.judge(event, buffer);
            start += 1;
        }
    }

    /// Moves the clock of an idle source.
    pub fn tick(&mut self, clock: i64, buffer: &mut Buffer) {
        self.clear_suspects(clock, buffer);
        self.high = self.high.max(clock);
        buffer.tick(self.high);
    }

    /// Gives the suspects that no event followed. Other sources may yet bring the clock near them.
    pub fn finish(&mut self, buffer: &mut Buffer) -> Vec<Doubtful> {
        let mut suspects: Vec<Suspect> = self.rules.iter_mut().filter_map(|rule| rule.suspect.take()).collect();
        suspects.sort_by_key(|suspect| (suspect.event.time, suspect.serial));
        let mut doubtful = Vec::new();
        for Suspect { event, .. } in suspects {
            if event.time <= self.high {
                self.place(event, buffer);
            } else {
                let early = self.rules[event.slot].early.span();
                let reject = Box::new(self.early_reject(&event, "no event of its input follows"));
                doubtful.push(Doubtful { span: Span::single(event.chunk, event.index, event.time), early, reject });
            }
        }
        doubtful
    }

    /// Passes the events from `start` that keep their place and raise no doubt. Gives where they end.
    fn pass_plain(&mut self, arrivals: &Arrivals, start: usize) -> usize {
        let (chunk, times) = (&*arrivals.chunk, &arrivals.chunk.times);
        let mut high = self.high;
        // A span is either all undated or all dated.
        let undated = high == UNDATED && times[start] == UNDATED;
        if arrivals.ordered && self.order_suffices && !undated && times[start] >= high {
            self.high = times[times.len() - 1];
            self.rules[chunk.locate(times.len() - 1).0].high = self.high;
            return times.len();
        }
        let stop_at = if undated { UNDATED + 1 } else { self.least_suspect().map_or(i64::MAX, |(time, _)| time) };
        let mut end = start;
        for &time in &times[start..] {
            let rule = &mut self.rules[chunk.locate(end).0];
            let behind = time < high && rule.disorder != Disorder::AsArrived;
            let doubted = rule.early != Early::Unchecked
                && (rule.suspect.is_some()
                    || rule.disorder == Disorder::Any
                    || rule.early.is_ahead(time, high, self.wall));
            if behind || doubted || time >= stop_at {
                break;
            }
            high = high.max(time);
            rule.high = high;
            end += 1;
        }
        self.high = high;
        end
    }

    fn judge(&mut self, event: Event, buffer: &mut Buffer) {
        let rule = &mut self.rules[event.slot];
        let early = rule.early;
        if rule.disorder == Disorder::Any && early != Early::Unchecked {
            // Once the input is sorted, only its newest event has no later one to vouch for it.
            let newest = rule.suspect.as_ref().is_none_or(|suspect| suspect.event.time <= event.time);
            let passed = if newest { self.suspect(event).map(|suspect| suspect.event) } else { Some(event) };
            if let Some(event) = passed {
                self.clear_suspects(event.time, buffer);
                self.place(event, buffer);
            }
            return;
        }
        if let Some(suspect) = &rule.suspect {
            let time = suspect.event.time;
            let confirmed = match (suspect.clock, self.wall) {
                (UNDATED, None) => !early.is_ahead(time, event.time, None),
                (clock, wall) => event.time >= time || early.is_ahead(event.time, clock, wall),
            };
            if confirmed {
                self.clear_suspects(time, buffer);
            } else if let Some(suspect) = rule.suspect.take() {
                buffer.reject(self.early_reject(&suspect.event, "the input's next event is not"), None);
            }
        }
        if early.is_ahead(event.time, self.high, self.wall) {
            self.suspect(event);
        } else {
            self.clear_suspects(event.time, buffer);
            self.place(event, buffer);
        }
    }

    /// Sets `event` aside, and gives the suspect that it replaces.
    fn suspect(&mut self, event: Event) -> Option<Suspect> {
        self.suspects_so_far += 1;
        self.rules[event.slot].suspect.replace(Suspect { clock: self.high, serial: self.suspects_so_far, event })
    }

    /// The time and slot of the suspect that the clock would reach first.
    pub fn least_suspect(&self) -> Option<(i64, usize)> {
        let suspects = self.rules.iter().filter_map(|rule| rule.suspect.as_ref());
        let least = suspects.min_by_key(|suspect| (suspect.event.time, suspect.serial))?;
        Some((least.event.time, least.event.slot))
    }

    /// The clock is about to reach `clock`, so suspects up to there can make nothing late.
    pub fn clear_suspects(&mut self, clock: i64, buffer: &mut Buffer) {
        while let Some((_, slot)) = self.least_suspect().filter(|&(time, _)| time <= clock) {
            let suspect = self.rules[slot].suspect.take().expect("the slot has a suspect");
            self.place(suspect.event, buffer);
        }
    }

    /// Hands on an event that is not early, unless it is late.
    fn place(&mut self, event: Event, buffer: &mut Buffer) {
        let rule = &mut self.rules[event.slot];
        if event.time >= self.high || rule.disorder == Disorder::AsArrived {
            self.high = self.high.max(event.time);
            rule.high = self.high;
            return buffer.push(Span::single(event.chunk, event.index, self.high));
        }
        let passed = if self.is_flushed { buffer.watermark() } else { buffer.released() };
        let overtaken_at = match rule.disorder {
            _ if event.time < passed => self.high,
            Disorder::Late(late) if event.time < rule.high.saturating_sub(late) => rule.high,
            _ => {
                rule.high = rule.high.max(event.time);
                return buffer.insert(Span::single(event.chunk, event.index, event.time));
            }
        };
        let by = overtaken_at.saturating_sub(event.time);
        let cause = format!(
            "{} is late by {}: the input had reached {}",
            time_text(event.time),
            duration_text(by),
            time_text(overtaken_at)
        );
        let lateness = Lateness { input: event.chunk.inputs[event.slot], by };
        buffer.reject(self.reject(&event, RejectKind::Late, cause), Some(lateness));
    }

    fn early_reject(&self, event: &Event, reason: &str) -> Reject {
        let early = self.rules[event.slot].early;
        let clock = if early == Early::LiveDefault { "the wall clock" } else { "the clock" };
        let (time, span) = (time_text(event.time), duration_text(early.span()));
        let cause = format!("{time} is early: it is more than {span} ahead of {clock}, and {reason}");
        self.reject(event, RejectKind::Early, cause)
    }

    fn reject(&self, event: &Event, kind: RejectKind, cause: String) -> Reject {
        let mut reject = Reject::new(kind, event.origin.place(event.number_in_block), cause);
        reject.stream = Some(self.rules[event.slot].name.clone());
        reject.field = Some("time".to_owned());
        reject.record = event.origin.text(event.number_in_block);
        reject
    }
}
