//! `.flow` programs as the protocol's rules.
//!
//! A [`Plan`] says which contexts each output has. The [`Sieve`] runs the leading steps to put events into them, and
//! `derive` runs the whole output on one. Both use the native code that a run does.

mod allowance;
mod derive;
mod feed;
mod line;
mod plan;
mod prune;
mod shape;
mod sieve;
mod source;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use tappet_engine::stepper::Halt;
use tappet_trust::{Context, Event, Filter, Party, Placements, Rule, Rules};

use self::allowance::Allowance;
use self::derive::{Deriver, Surroundings};
pub use self::line::{Cause, Line, read_lines};
pub use self::plan::Plan;
use self::shape::Shape;
pub use self::sieve::{Arrival, Sieve};
use self::sieve::{BATCH_EVENTS_MAX, Fate};
pub use self::source::{Source, put_event, take_event};
use crate::file::Tuning;

/// Makes rules of the programs that members deploy.
pub struct Programs {
    producers: Arc<[String]>,
    allowance: Arc<Allowance>,
    /// By the hash of their source, so that a change of outside state compiles nothing.
    plans: HashMap<blake3::Hash, Weak<Plan>>,
}

/// A rule or a pre-filter, ready to run.
struct Running {
    plan: Arc<Plan>,
    producers: Arc<[String]>,
    outside: Vec<(i64, Vec<u8>)>,
    sieve: Sieve,
    /// By part. A pre-filter has none.
    derivers: Vec<Deriver>,
    owner: Party,
    allowance: Arc<Allowance>,
    halts: Arc<[Halt]>,
}

impl Programs {
    /// `producers` has their names. `on_stop` hears of each owner whose rule is stopped for taking too long.
    pub fn new(producers: Vec<String>, tuning: &Tuning, on_stop: impl Fn(Party) + Send + 'static) -> Programs {
        Programs { producers: producers.into(), allowance: Allowance::start(tuning, on_stop), plans: HashMap::new() }
    }

    fn plan(&mut self, program: &[u8]) -> Result<Arc<Plan>, String> {
        let hash = blake3::hash(program);
        self.plans.retain(|_, plan| plan.strong_count() > 0);
        if let Some(plan) = self.plans.get(&hash).and_then(Weak::upgrade) {
            return Ok(plan);
        }
        let plan = Arc::new(Plan::new(&Source::from_bytes(program)?)?);
        self.plans.insert(hash, Arc::downgrade(&plan));
        Ok(plan)
    }

    /// A pre-filter has no `state`.
    fn start(&mut self, owner: Party, program: &[u8], state: Option<&[u8]>) -> Result<Box<Running>, String> {
        let allowance = self.allowance.clone();
        let _charged = allowance.charge(owner, &Arc::from([]));
        let plan = self.plan(program)?;
        let outside = read_outside(&plan, state.unwrap_or_default())?;
        let sieve = Sieve::new(&plan).map_err(|error| error.to_string())?;
        let parts = (0..plan.parts.len()).filter(|_| state.is_some());
        let derivers: Vec<_> =
            parts.map(|part| Deriver::new(&plan, part)).collect::<Result<_, _>>().map_err(|it| it.to_string())?;
        let halts = sieve.halts().chain(derivers.iter().map(Deriver::halt)).collect();
        let (producers, allowance) = (self.producers.clone(), self.allowance.clone());
        Ok(Box::new(Running { plan, producers, outside, sieve, derivers, owner, allowance, halts }))
    }
}

fn read_outside(plan: &Plan, mut state: &[u8]) -> Result<Vec<(i64, Vec<u8>)>, String> {
    let mut events = Vec::new();
    while !state.is_empty() {
        let (time, body) = take_event(&mut state).map_err(|_| "the outside state is damaged")?;
        let routed = plan.route(body, true).ok_or("the outside state is not for a `shared` input of this rule")?;
        feed::Feed::new(plan).push(routed, time, "").map_err(|cause| format!("in the outside state, {cause}"))?;
        events.push((time, body.to_vec()));
    }
    events.sort_by_key(|(time, _)| *time);
    Ok(events)
}

impl Rules for Programs {
    fn rule(&mut self, owner: Party, program: &[u8], state: &[u8]) -> Result<Box<dyn Rule>, String> {
        Ok(self.start(owner, program, Some(state))?)
    }

    fn filter(&mut self, owner: Party, program: &[u8]) -> Result<Box<dyn Filter>, String> {
        Ok(self.start(owner, program, None)?)
    }
}

fn arrival<'a>(producers: &'a [String], event: &'a Event) -> Arrival<'a> {
    (event.time, producers.get(usize::from(event.producer)).map_or("", String::as_str), &event.body)
}

impl Running {
    /// Calls `each` with the sieve, each event's index in it, and its index in `events`.
    fn sift(&mut self, events: &[&Event], mut each: impl FnMut(&Running, usize, usize)) {
        let allowance = self.allowance.clone();
        let _charged = allowance.charge(self.owner, &self.halts);
        for (batch, first) in events.chunks(BATCH_EVENTS_MAX).zip((0..).step_by(BATCH_EVENTS_MAX)) {
            let arrivals: Vec<_> = batch.iter().map(|event| arrival(&self.producers, event)).collect();
            self.sieve.sift(&self.plan, &arrivals);
            (0..batch.len()).for_each(|index| each(self, index, first + index));
        }
    }

    /// An event's context of its own is for the stateless outputs, and for whatever was rejected.
    fn derive_alone(&mut self, context: &Context, event: &Event) -> Vec<Line> {
        let with = Surroundings { plan: &self.plan, outside: &self.outside, producers: &self.producers };
        self.sieve.sift(&self.plan, &[arrival(&self.producers, event)]);
        let mut lines = Vec::new();
        for ((fate, part), deriver) in self.sieve.fates(0).zip(&self.plan.parts).zip(&mut self.derivers) {
            match fate {
                Fate::Passed(_) if part.shape == Shape::Single => {
                    lines.extend(deriver.derive(&with, context, &[event]))
                }
                Fate::Rejected(causes) => {
                    let line =
                        |text: &String| Line { now: event.time, cause: Cause::Timer, output: None, text: text.clone() };
                    // Outputs that share a step would each report its fault.
                    let new: Vec<_> = causes.iter().map(line).filter(|line| !lines.contains(line)).collect();
                    lines.extend(new);
                }
                _ => {}
            }
        }
        lines
    }
}

impl Rule for Running {
    fn span(&self) -> i64 {
        self.plan.span()
    }

    fn place(&mut self, events: &[&Event], placements: &mut Placements) {
        self.sift(events, |rule, sifted, index| {
            let (time, mut is_alone) = (events[index].time, false);
            for (fate, part) in rule.sieve.fates(sifted).zip(&rule.plan.parts) {
                match fate {
                    Fate::Passed(key) if part.shape != Shape::Single => {
                        placements.put(index, rule.sieve.key(key));
                        part.shape.open(time, placements);
                    }
                    other => is_alone |= *other != Fate::Dropped,
                }
            }
            if is_alone {
                placements.alone(index);
            }
        });
    }

    fn derive(&mut self, context: &Context, events: &[&Event], result: &mut Vec<u8>) {
        let allowance = self.allowance.clone();
        let _charged = allowance.charge(self.owner, &self.halts);
        let lines = match (context.key.first(), events.first()) {
            (_, None) => Vec::new(),
            (None, Some(event)) => self.derive_alone(context, event),
            (Some(&part), _) => {
                let with = Surroundings { plan: &self.plan, outside: &self.outside, producers: &self.producers };
                let deriver = self.derivers.get_mut(usize::from(part));
                deriver.map(|deriver| deriver.derive(&with, context, events)).unwrap_or_default()
            }
        };
        line::write_lines(&lines, result);
    }

    fn is_stopped(&self) -> bool {
        self.halts[0].cause().is_some()
    }
}

impl Filter for Running {
    fn apply(&mut self, events: &[&Event], keep: &mut [bool]) {
        self.sift(events, |filter, sifted, index| keep[index] = filter.sieve.is_wanted(sifted));
        // Replicas may then differ, but no more than if the producer had sent them different events.
        if self.is_stopped() {
            keep.fill(true);
        }
    }
}
