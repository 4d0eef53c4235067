//! Numbers the entries of the sequence, and gathers them into a batch.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use tappet_events::{Reject, Rows, Step, Type};
use tappet_language::ir::Input;

use super::buffer::Lateness;
use super::span::{Layout, Span, UNDATED};
use crate::InputReport;
use crate::batch::{Batch, Due, Ending, Run};

/// Shorter stretches of rows are copied together, because an engine pays for each run.
const RUN_EVENTS_MIN: usize = 32;

pub struct Builder {
    inputs: Vec<Gathered>,
    rejects: Vec<(Step, Reject)>,
    events: usize,
    last: Step,
    /// The last entry of the batch before.
    cut_at: u64,
    pub reports: Vec<InputReport>,
}

/// One input's share of the batch.
struct Gathered {
    ty: Type,
    timed: bool,
    /// If it is not timed, only rows that are `UNDATED` get the clock as their time.
    has_own_times: bool,
    steps: Vec<Step>,
    /// How many steps the batch before had, which is the best guess for this one.
    expected: usize,
    parts: Vec<Part>,
}

/// Consecutive rows, up to the first step of the next part.
struct Part {
    rows: Arc<Rows>,
    first_row: usize,
    first_step: usize,
}

impl Builder {
    pub fn new(inputs: &[Input]) -> Builder {
        let gathered = |Input { spec, .. }: &Input| Gathered {
            ty: spec.event.clone(),
            timed: spec.timed,
            has_own_times: false,
            steps: Vec::new(),
            expected: 0,
            parts: Vec::new(),
        };
        Builder {
            inputs: inputs.iter().map(gathered).collect(),
            rejects: Vec::new(),
            events: 0,
            last: Step::START,
            cut_at: 0,
            reports: vec![InputReport::default(); inputs.len()],
        }
    }

    /// The rows of inputs without a time have been given one, which it is to leave alone unless it is `UNDATED`.
    #[must_use]
    pub fn with_own_times(mut self) -> Builder {
        self.inputs.iter_mut().for_each(|input| input.has_own_times = true);
        self
    }

    pub fn start_after(&mut self, last: Step) {
        (self.last, self.cut_at) = (last, last.entry);
    }

    pub fn event_types(&self) -> impl Iterator<Item = &Type> {
        self.inputs.iter().map(|input| &input.ty)
    }

    pub fn last(&self) -> Step {
        self.last
    }

    pub fn events(&self) -> usize {
        self.events
    }

    pub fn size(&self) -> usize {
        self.events + self.rejects.len()
    }

    pub fn is_empty(&self) -> bool {
        self.last.entry == self.cut_at && self.rejects.is_empty()
    }

    /// Adds the first `count` events of `span`, with a clock of at least `clock`.
    pub fn push(&mut self, span: &Span, count: usize, clock: i64) {
        let (chunk, start) = (&*span.chunk, span.events.start);
        let times = &chunk.times[start..start + count];
        let before = Step { now: self.last.now.max(span.first).max(clock), entry: self.last.entry };
        let after = |step: Step, time: i64| Step { now: step.now.max(time), entry: step.entry + 1 };
        self.events += count;
        self.last = match &chunk.layout {
            Layout::Mixed(places) if count > 1 => {
                let places = &places[start..start + count];
                // Each slot's rows are consecutive, so a row says where its step goes.
                let mut rows = vec![0..0; chunk.rows.len()];
                places.iter().rev().for_each(|&(slot, row)| rows[usize::from(slot)].start = row as usize);
                places.iter().for_each(|&(slot, row)| rows[usize::from(slot)].end = row as usize + 1);
                let slots = chunk.inputs.iter().zip(chunk.rows.iter()).zip(rows);
                let mut targets: Vec<_> =
                    slots.map(|((&input, rows), range)| self.inputs[input].lend(rows, range)).collect();
                let last = times.iter().zip(places).fold(before, |step, (&time, &(slot, row))| {
                    let (step, (steps, shift)) = (after(step, time), &mut targets[usize::from(slot)]);
                    steps[shift.wrapping_add(row as usize)] = step;
                    step
                });
                chunk.inputs.iter().zip(targets).for_each(|(&input, (steps, _))| self.inputs[input].steps = steps);
                last
            }
            _ => {
                let (slot, row) = chunk.locate(start);
                let (input, mut step) = (&mut self.inputs[chunk.inputs[slot]], before);
                input.continue_at(&chunk.rows[slot], row);
                input.steps.extend(times.iter().map(move |&time| {
                    step = after(step, time);
                    step
                }));
                input.steps[input.steps.len() - 1]
            }
        };
    }

    /// Adds an entry that moves the clock, unless the clock is there already.
    pub fn tick(&mut self, now: i64) {
        if now > self.last.now {
            self.last = Step { now, entry: self.last.entry + 1 };
        }
    }

    /// Adds the entry in which the input ends. If there was no other, the clock reads 1970.
    pub fn end(&mut self) {
        self.last = Step { now: if self.last.entry == 0 { 0 } else { self.last.now }, entry: self.last.entry + 1 };
    }

    pub fn reject(&mut self, reject: Reject, lateness: Option<Lateness>) {
        if let Some(Lateness { input, by }) = lateness {
            let needed = &mut self.reports[input].late_needed;
            *needed = Some(by).max(*needed);
        }
        self.rejects.push((Step { now: self.last.now, entry: self.last.entry + 1 }, reject));
    }

    pub fn cut(&mut self, ending: Option<Ending>, due: Due) -> Batch {
        let mut runs = Vec::new();
        for (input, gathered) in self.inputs.iter_mut().enumerate() {
            self.reports[input].events += gathered.steps.len() as u64;
            gathered.cut(input, &mut runs);
        }
        (self.events, self.cut_at) = (0, self.last.entry);
        Batch { runs, rejects: mem::take(&mut self.rejects), last: self.last, ending, checkpoint: false, due }
    }
}

impl Gathered {
    /// The next step will be that of this row.
    #[inline]
    fn continue_at(&mut self, rows: &Arc<Rows>, row: usize) {
        let first_step = self.steps.len();
        let follows =
            |part: &Part| Arc::ptr_eq(&part.rows, rows) && part.first_row + first_step - part.first_step == row;
        if !self.parts.last().is_some_and(follows) {
            self.steps.reserve(self.expected.saturating_sub(first_step));
            self.parts.push(Part { rows: rows.clone(), first_row: row, first_step });
        }
    }

    /// Gives up its steps, with room for those of `range`, and what to add to a row to index them.
    fn lend(&mut self, rows: &Arc<Rows>, range: Range<usize>) -> (Vec<Step>, usize) {
        let first_step = self.steps.len();
        if !range.is_empty() {
            self.continue_at(rows, range.start);
            self.steps.resize(first_step + range.len(), Step::START);
        }
        (mem::take(&mut self.steps), first_step.wrapping_sub(range.start))
    }

    fn cut(&mut self, input: usize, runs: &mut Vec<Run>) {
        let steps = mem::take(&mut self.steps);
        self.expected = steps.len();
        if self.timed && self.parts.len() == 1 {
            let Part { rows, first_row, .. } = self.parts.remove(0);
            return runs.push(Run { input, rows, first_row, steps });
        }
        let mut parts = self.parts.drain(..).peekable();
        let (mut copy, mut copied_steps) = (Rows::new(self.ty.words()), Vec::new());
        let close = |copy: &mut Rows, steps: &mut Vec<Step>, runs: &mut Vec<Run>| {
            if !steps.is_empty() {
                let rows = Arc::new(mem::replace(copy, Rows::new(copy.width)));
                runs.push(Run { input, rows, first_row: 0, steps: mem::take(steps) });
            }
        };
        while let Some(Part { rows, first_row, first_step }) = parts.next() {
            let steps = &steps[first_step..parts.peek().map_or(steps.len(), |next| next.first_step)];
            if self.timed && steps.len() >= RUN_EVENTS_MIN {
                close(&mut copy, &mut copied_steps, runs);
                runs.push(Run { input, rows, first_row, steps: steps.to_vec() });
                continue;
            }
            for (row, step) in (first_row..).zip(steps) {
                let time_word = copy.words.len();
                copy.push_row(&self.ty, rows.row(row));
                if !self.timed && (!self.has_own_times || rows.row(row).time() == UNDATED) {
                    copy.words[time_word] = step.now as u64;
                }
            }
            copied_steps.extend_from_slice(steps);
        }
        close(&mut copy, &mut copied_steps, runs);
    }
}
