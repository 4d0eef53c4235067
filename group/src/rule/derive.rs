//! Runs one output's program on one context, and keeps the lines that are that context's own.
//!
//! Contexts overlap, so the program also gives lines that belong to others. Each context is run by itself, so that a
//! limit is passed at the same point on every replica.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tappet_connectors::{self as connectors, Destination, OutputFormat};
use tappet_engine::RunError;
use tappet_engine::batch::Ending;
use tappet_engine::outlet::Delivery;
use tappet_engine::stepper::{Halt, Stepper};
use tappet_events::{Encoder, EventRef, Sink, wire};
use tappet_language::ir::Node;
use tappet_trust::{Context, Event};

use super::feed::{Feed, LIMITS, step_of};
use super::line::{Cause, Line};
use super::shape::Shape;
use super::{Plan, take_event};

/// What contexts are run with, beside their events.
pub struct Surroundings<'a> {
    pub plan: &'a Plan,
    /// The time and body of each event of the outside state, in order of time.
    pub outside: &'a [(i64, Vec<u8>)],
    pub producers: &'a [String],
}

pub struct Deriver {
    part: usize,
    stepper: Stepper,
    delivery: Delivery,
    /// Set while events are run whose lines belong to other contexts.
    is_muted: Arc<AtomicBool>,
    /// Whether its state depends on nothing but the outside events that it has had.
    is_reusable: bool,
    /// If so, how many it has had.
    loaded: Option<usize>,
}

/// Writes each event's step, and then the event as a run does.
struct LineEncoder {
    output: u32,
    words: usize,
    json: Box<dyn Encoder>,
    line: Vec<u8>,
    is_muted: Arc<AtomicBool>,
}

impl Encoder for LineEncoder {
    fn encode(&mut self, events: &[EventRef<'_>], out: &mut Vec<u8>) {
        if self.is_muted.load(Ordering::Relaxed) {
            return;
        }
        for event in events {
            let step = step_of(*event, self.words);
            self.line.clear();
            self.json.encode(&[EventRef { stream: self.output, ..*event }], &mut self.line);
            wire::put_word(step.entry, out);
            super::put_event(step.now, self.line.trim_ascii_end(), out);
        }
    }
}

/// One run from empty state.
struct Pass<'a> {
    deriver: &'a mut Deriver,
    with: &'a Surroundings<'a>,
    feed: Feed<'a>,
    /// By entry number.
    causes: Vec<Cause>,
    next_outside: usize,
}

impl Deriver {
    pub fn new(plan: &Plan, part: usize) -> Result<Deriver, RunError> {
        let nowhere = Destination::Writer(Box::new(io::sink()));
        let sink = connectors::create(nowhere, &plan.outputs, Some(OutputFormat::JsonLines)).map_err(RunError::Sink)?;
        let words = plan.outputs[part].event.words();
        let is_muted = Arc::<AtomicBool>::default();
        let encoder = LineEncoder {
            output: part as u32,
            words,
            json: sink.encoder(),
            line: Vec::new(),
            is_muted: is_muted.clone(),
        };
        let whole = &plan.parts[part].whole;
        let has_timers = |node: &Node| matches!(node, Node::Machine(machine) if !machine.timers().is_empty());
        Ok(Deriver {
            part,
            stepper: Stepper::new(whole, vec![(vec![0], Box::new(encoder))], LIMITS)?,
            delivery: Delivery::default(),
            is_muted,
            is_reusable: plan.parts[part].shape == Shape::Single && !whole.program().nodes.iter().any(has_timers),
            loaded: None,
        })
    }

    pub fn halt(&self) -> Halt {
        self.stepper.halt()
    }

    pub fn derive(&mut self, with: &Surroundings<'_>, context: &Context, events: &[&Event]) -> Vec<Line> {
        let lines = self.own_lines(with, context, events).unwrap_or_else(|error| {
            self.loaded = None;
            // Which key was running at the limit is not something that replicas need agree on.
            let error = error.to_string();
            let cause = error.split(" for key ").next().unwrap_or_default();
            let text = format!("`{}` gave no result for a context: {cause}", with.plan.outputs[self.part].name);
            vec![Line { now: context.end, cause: Cause::Timer, output: None, text }]
        });
        if self.loaded.is_none() {
            self.stepper.reset();
        }
        lines
    }

    fn own_lines(
        &mut self,
        with: &Surroundings<'_>,
        context: &Context,
        events: &[&Event],
    ) -> Result<Vec<Line>, RunError> {
        let events = &*self.without_same_side(with.plan, context, events);
        let trigger = || events.iter().position(|event| Some(event.place()) == context.trigger);
        let (shape, end) = (&with.plan.parts[self.part].shape, context.end);
        match (shape, trigger()) {
            (Shape::Single, _) => self.run_single(with, events),
            (Shape::Periods(_), _) => {
                let mut pass = Pass::new(self, with);
                pass.add(events);
                pass.close(end)
            }
            (Shape::Hopping { every, .. }, _) => {
                let mut pass = Pass::new(self, with);
                // An event's fault belongs to the first window that holds it.
                let earlier_end = end.saturating_sub(*every);
                let (seen, fresh) = events.split_at(events.partition_point(|event| event.time < earlier_end));
                pass.add(seen);
                pass.add_outside(earlier_end.saturating_sub(1));
                pass.skip_to(earlier_end)?;
                pass.add(fresh);
                // The end of the input would report every open window at once, so the clock always runs on.
                let mut lines = pass.run_until(end, Cause::Timer)?;
                if let Some(ends) = with.plan.input_ends.filter(|&ends| ends < end) {
                    lines.iter_mut().for_each(|line| (line.now, line.cause) = (ends, Cause::End));
                }
                Ok(lines)
            }
            (_, None) => Ok(Vec::new()),
            (Shape::Before(_), Some(at)) => Pass::new(self, with).run_trigger(&events[..at], events[at]),
            (Shape::After(_), Some(at)) => self.run_with_and_without(with, &events[at..], 0, end),
            (Shape::Around(_), Some(at)) => self.run_with_and_without(with, events, at, end),
        }
    }

    /// In a join, the other events of the trigger's own side would only make pairs that are not its own.
    fn without_same_side<'e>(&self, plan: &Plan, context: &Context, events: &'e [&'e Event]) -> Cow<'e, [&'e Event]> {
        let side = |event: &Event| plan.parts[self.part].sides[plan.route(&event.body, false)?.0];
        let is_trigger = |event: &Event| Some(event.place()) == context.trigger;
        match context.trigger.and_then(|_| side(events.iter().rfind(|event| is_trigger(event))?)) {
            Some(own) => events.iter().copied().filter(|event| is_trigger(event) || side(event) != Some(own)).collect(),
            None => events.into(),
        }
    }

    /// A table is not loaded again for each event that looks something up in it.
    fn run_single(&mut self, with: &Surroundings<'_>, events: &[&Event]) -> Result<Vec<Line>, RunError> {
        let Some(&event) = events.first() else { return Ok(Vec::new()) };
        let wanted = with.outside.partition_point(|(time, _)| *time <= event.time);
        let is_loaded = self.loaded == Some(wanted);
        if !is_loaded {
            self.stepper.reset();
        }
        self.loaded = self.is_reusable.then_some(wanted);
        let mut pass = Pass::new(self, with);
        pass.next_outside = if is_loaded { wanted } else { 0 };
        pass.run_trigger(&[], event)
    }

    /// The lines of the trigger's own step, and the later ones that would not come without it.
    fn run_with_and_without(
        &mut self,
        with: &Surroundings<'_>,
        events: &[&Event],
        trigger: usize,
        end: i64,
    ) -> Result<Vec<Line>, RunError> {
        let (before, after) = (&events[..trigger], &events[trigger + 1..]);
        let mut pass = Pass::new(self, with);
        let mut lines = pass.run_trigger(before, events[trigger])?;
        // Whatever waits for later events has a timer.
        if pass.deriver.stepper.pending_timers() == 0 {
            return Ok(lines);
        }
        let mut later = pass.close_after(after, end)?;
        if !later.is_empty() {
            self.stepper.reset();
            let mut pass = Pass::new(self, with);
            pass.add(before);
            let mut others: HashMap<Line, usize> = HashMap::new();
            pass.close_after(after, end)?.into_iter().for_each(|line| *others.entry(line).or_default() += 1);
            later.retain(|line| others.get_mut(line).filter(|left| **left > 0).map(|left| *left -= 1).is_none());
        }
        lines.extend(later);
        Ok(lines)
    }
}

impl<'a> Pass<'a> {
    fn new(deriver: &'a mut Deriver, with: &'a Surroundings<'a>) -> Pass<'a> {
        Pass { deriver, with, feed: Feed::new(with.plan), causes: vec![Cause::Timer], next_outside: 0 }
    }

    fn add_outside(&mut self, through: i64) {
        while let Some((time, body)) = self.with.outside.get(self.next_outside).filter(|(time, _)| *time <= through) {
            if self.with.plan.route(body, true).is_some_and(|routed| self.feed.push(routed, *time, "").is_ok()) {
                self.causes.push(Cause::Outside(self.next_outside as u32));
            }
            self.next_outside += 1;
        }
    }

    fn add(&mut self, events: &[&Event]) {
        // One key's bodies lie far apart. In a loop this short their cache misses overlap.
        let ends = events.iter().filter_map(|event| Some(event.body.first()? ^ event.body.last()?));
        std::hint::black_box(ends.fold(0, |all, byte| all ^ byte));
        self.causes.reserve(events.len() + 1);
        for &&Event { time, producer, number, ref body } in events {
            self.add_outside(time);
            let name = self.with.producers.get(usize::from(producer)).map_or("", String::as_str);
            if self.with.plan.route(body, false).is_some_and(|routed| self.feed.push(routed, time, name).is_ok()) {
                self.causes.push(Cause::Event { producer, number });
            }
        }
    }

    /// The lines of the trigger's step alone.
    fn run_trigger(&mut self, before: &[&Event], trigger: &Event) -> Result<Vec<Line>, RunError> {
        self.add(before);
        self.add_outside(trigger.time);
        self.skip_to(trigger.time)?;
        self.add(&[trigger]);
        self.run(None)
    }

    /// Runs what has been added and the timers due by `time`, whose lines and faults belong to other contexts.
    fn skip_to(&mut self, time: i64) -> Result<(), RunError> {
        if self.causes.len() > 1 {
            self.feed.tick(time);
            self.causes.push(Cause::Timer);
            self.deriver.is_muted.store(true, Ordering::Relaxed);
            self.deriver.stepper.run(&self.feed.cut(None), &mut self.deriver.delivery)?;
        }
        Ok(())
    }

    /// Closes after the events that follow the trigger.
    fn close_after(mut self, after: &[&Event], end: i64) -> Result<Vec<Line>, RunError> {
        self.add(after);
        // A pair, and any fault on it, belongs to the later of its events.
        if let (Shape::Around(_), Some(last)) = (&self.with.plan.parts[self.deriver.part].shape, after.last()) {
            self.skip_to(last.time)?;
        }
        self.close(end)
    }

    /// Runs to the context's end, or to the input's if that comes first.
    fn close(mut self, end: i64) -> Result<Vec<Line>, RunError> {
        match self.with.plan.input_ends.filter(|&ends| ends < end) {
            Some(ends) => self.run_until(ends, Cause::End),
            None => self.run_until(end, Cause::Timer),
        }
    }

    fn run_until(&mut self, time: i64, cause: Cause) -> Result<Vec<Line>, RunError> {
        self.add_outside(if cause == Cause::End { time } else { time.saturating_sub(1) });
        self.feed.tick(time);
        self.causes.push(cause);
        self.run((cause == Cause::End).then_some(Ending::Finish))
    }

    fn run(&mut self, ending: Option<Ending>) -> Result<Vec<Line>, RunError> {
        let Deriver { part, stepper, delivery, is_muted, .. } = self.deriver;
        is_muted.store(false, Ordering::Relaxed);
        stepper.run(&self.feed.cut(ending), delivery)?;
        let (mut lines, mut rest) = (Vec::new(), &delivery.bytes[0][..]);
        while let (Ok(entry), Ok((now, json))) = (wire::take_word(&mut rest), take_event(&mut rest)) {
            let output = Some((*part as u16, self.with.plan.outputs[*part].name.clone()));
            lines.push(Line {
                now,
                cause: self.causes[entry as usize],
                output,
                text: String::from_utf8_lossy(json).into(),
            });
        }
        for reject in &mut delivery.rejects {
            // A hopping window's clock runs on past the end of the input, which is when a run would close it.
            reject.now = reject.now.map(|now| now.min(self.with.plan.input_ends.unwrap_or(i64::MAX)));
            let now = reject.now.unwrap_or_default();
            lines.push(Line { now, cause: Cause::Timer, output: None, text: reject.to_string() });
        }
        Ok(lines)
    }
}
