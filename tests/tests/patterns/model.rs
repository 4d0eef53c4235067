//! The rules of patterns, followed to the letter: every attempt looks at every event.

use crate::form::{Field, Form, Operand, Shown, Takes, Test};
use crate::harness::Item;

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Open,
    Finished,
    Over,
}

struct Attempt {
    deadline: i64,
    /// The events of each step.
    taken: Vec<Vec<Item>>,
    status: Status,
}

impl Attempt {
    fn events(&self) -> Vec<i64> {
        self.taken.iter().flatten().map(|item| item.n).collect()
    }

    fn value(&self, operand: Operand, event: &Item) -> Option<f64> {
        let read = |item: &Item, field| match field {
            Field::Kind => Some(item.kind as f64),
            Field::V => item.v.map(|v| v as f64),
            Field::W => Some(item.w),
        };
        match operand {
            Operand::Number(number) => Some(number as f64),
            Operand::Event(field) => read(event, field),
            Operand::First(step, field) => read(self.taken[step].first()?, field),
            Operand::Last(step, field) => read(self.taken[step].last()?, field),
            Operand::Length(step) => Some(self.taken[step].len() as f64),
            Operand::Age(step) => Some((event.second - self.taken[step].first()?.second) as f64),
        }
    }

    fn holds(&self, test: &Test, event: &Item) -> bool {
        match test {
            Test::IsEmpty(step) => self.taken[*step].is_empty(),
            Test::Either(left, right) => self.holds(left, event) || self.holds(right, event),
            Test::Compare(left, operator, right) => {
                match (self.value(*left, event), *operator, self.value(*right, event)) {
                    (left, "==", right) => left == right,
                    (left, "!=", right) => left != right,
                    (Some(left), "<", Some(right)) => left < right,
                    (Some(left), "<=", Some(right)) => left <= right,
                    (Some(left), ">", Some(right)) => left > right,
                    (Some(left), ">=", Some(right)) => left >= right,
                    _ => false,
                }
            }
        }
    }
}

struct Model<'f> {
    form: &'f Form,
    attempts: Vec<Attempt>,
    matches: Vec<(i64, String)>,
}

/// The matches of one key's events. The clock stops at `end`.
pub fn matches(form: &Form, events: &[Item], end: i64) -> Vec<(i64, String)> {
    let mut model = Model { form, attempts: Vec::new(), matches: Vec::new() };
    for event in events {
        model.run_clock(event.second);
        model.handle(event);
    }
    model.run_clock(end);
    if form.ends_in_repeat() {
        model.attempts.iter_mut().filter(|it| form.has_enough(it)).for_each(|it| it.status = Status::Finished);
        model.take_finished(end);
    }
    model.matches
}

impl Form {
    fn counts(&self, step: usize) -> (usize, usize) {
        match self.steps[step].takes {
            Takes::Not => (0, usize::MAX),
            Takes::One => (1, 1),
            Takes::Repeat(least, most) => (least as usize, most.map_or(usize::MAX, |most| most as usize)),
        }
    }

    fn ends_in_repeat(&self) -> bool {
        matches!(self.steps.last().unwrap().takes, Takes::Repeat(..))
    }

    fn has_enough(&self, attempt: &Attempt) -> bool {
        attempt.taken.iter().enumerate().all(|(step, taken)| taken.len() >= self.counts(step).0)
    }

    fn fits(&self, attempt: &Attempt, step: usize, event: &Item) -> bool {
        self.steps[step].side == event.side
            && attempt.taken[step].len() < self.counts(step).1
            && self.steps[step].guard.iter().all(|test| attempt.holds(test, event))
    }

    /// A step gives way to a later one once it, and every step between, has enough events.
    fn step_for(&self, attempt: &Attempt, event: &Item) -> Option<usize> {
        let current = attempt.taken.iter().rposition(|taken| !taken.is_empty())?;
        let is_reached = |step| (current..step).all(|before| attempt.taken[before].len() >= self.counts(before).0);
        (current..self.steps.len()).rev().find(|&step| is_reached(step) && self.fits(attempt, step, event))
    }

    fn take(&self, attempt: &mut Attempt, step: usize, event: &Item) {
        attempt.taken[step].push(*event);
        if step == self.steps.len() - 1 && attempt.taken[step].len() == self.counts(step).1 {
            attempt.status = Status::Finished;
        }
    }

    fn shown(&self, attempt: &Attempt) -> String {
        let mut lists = vec![vec![attempt.taken[0][0].user]];
        for (step, taken) in self.steps.iter().zip(&attempt.taken).filter(|(step, _)| step.takes != Takes::Not) {
            let numbers: Vec<_> = taken.iter().map(|item| item.n).collect();
            let end = |number: Option<&i64>| number.copied().unwrap_or(-1);
            match step.shown {
                Shown::Nothing => {}
                Shown::Ends => lists.push(vec![numbers.len() as i64, end(numbers.first()), end(numbers.last())]),
                Shown::All => lists.push(numbers),
            }
        }
        serde_json::to_string(&lists).unwrap()
    }
}

impl Model<'_> {
    fn run_clock(&mut self, now: i64) {
        while let Some(due) = self.attempts.iter().map(|it| it.deadline).min().filter(|&due| due <= now) {
            for attempt in self.attempts.iter_mut().filter(|it| it.deadline == due) {
                attempt.status = if self.form.has_enough(attempt) { Status::Finished } else { Status::Over };
            }
            self.take_finished(due);
        }
    }

    fn handle(&mut self, event: &Item) {
        let form = self.form;
        let closes_repeat = form.ends_in_repeat() && form.steps.last().unwrap().side == event.side;
        for attempt in &mut self.attempts {
            match form.step_for(attempt, event) {
                Some(step) if form.steps[step].takes == Takes::Not => attempt.status = Status::Over,
                Some(step) => form.take(attempt, step, event),
                None if closes_repeat && form.has_enough(attempt) => attempt.status = Status::Finished,
                None if form.strict => attempt.status = Status::Over,
                None => {}
            }
        }
        let taken = vec![Vec::new(); form.steps.len()];
        let mut new = Attempt { deadline: event.second + form.within, taken, status: Status::Open };
        if form.fits(&new, 0, event) {
            form.take(&mut new, 0, event);
            self.attempts.push(new);
        }
        self.take_finished(event.second);
    }

    fn take_finished(&mut self, now: i64) {
        while let Some(oldest) = self.attempts.iter().position(|it| it.status == Status::Finished) {
            let matched = self.attempts.remove(oldest);
            self.matches.push((now, self.form.shown(&matched)));
            let used = matched.events();
            for other in self.attempts.iter_mut().filter(|_| !self.form.overlapping) {
                let events = other.events();
                if events.iter().any(|event| used.contains(event)) && events.first() != used.last() {
                    other.status = Status::Over;
                }
            }
        }
        self.attempts.retain(|attempt| attempt.status == Status::Open);
    }
}
