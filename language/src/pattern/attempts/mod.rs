//! Any pattern, as a queue of attempts.
//!
//! Attempts are numbered as they start, and stay in `attempts` until all older ones are over, so the
//! front has the next deadline and a number finds its attempt at once. Everything else holds numbers,
//! and drops one when it finds that the attempt has moved on:
//!
//! - Each step has a `waiting` queue of the attempts that it is open to, and perhaps an [`index`].
//! - `watched` has those that an event ends or finishes merely by not fitting.
//! - `taken` records who took each event, so that a match finds the attempts that share one.
//!
//! The variables agree with each other wherever the user's code runs, so a fault in it corrupts nothing.
//! In the text, `$id` is an attempt's number and `$place` its position in `attempts`.

mod finish;
mod index;
mod run;
mod take;

use super::guard::all_of;
use super::plan::{Kept, Plan, Step};
use super::text::{Writer, put};
use crate::syntax::ast::Expr;

pub fn write(plan: &Plan<'_>, out: &mut Writer<'_>) {
    let mut machine = Attempts { plan, needs: Needs::of(plan), out };
    machine.variables();
    plan.streams.iter().for_each(|stream| machine.handler(stream));
    machine.timer_and_end();
    machine.out.lines("\nwhen not $finished.is_empty() {");
    machine.emit_matches();
    machine.out.lines("}");
    machine.drop_ended();
    machine.indexed().into_iter().for_each(|step| machine.park(step));
    machine.out.lines("when $attempts.is_empty() -> done");
}

/// The bookkeeping that a pattern's form calls for.
#[derive(Clone, Copy)]
struct Needs {
    strict: bool,
    /// The last step is a repeat that can finish before it is full.
    open_ended: bool,
    /// An attempt with enough events finishes when its time is up.
    timeouts: bool,
    watched: bool,
    /// A match can end other attempts.
    sharing: bool,
    /// The first step is a [`run`].
    run: bool,
}

impl Needs {
    fn of(plan: &Plan<'_>) -> Needs {
        let (first, last, strict) = (plan.first(), plan.last(), plan.pattern.strict);
        let open_ended = !last.count.is_exact();
        let takes_several = first.count.can_be_several() || plan.steps[1..].iter().any(|step| step.name.is_some());
        Needs {
            strict,
            open_ended,
            timeouts: open_ended || last.name.is_none(),
            watched: strict || open_ended,
            sharing: takes_several && !plan.pattern.overlapping,
            run: first.count.can_be_several() && plan.steps.iter().all(|it| !first.is_read_by(&it.guard.of_attempt)),
        }
    }
}

struct Attempts<'p, 'a, 'w> {
    plan: &'p Plan<'a>,
    needs: Needs,
    out: &'p mut Writer<'w>,
}

impl<'p, 'a> Attempts<'p, 'a, '_> {
    /// The `step` of an attempt that is finished and not yet emitted. That of one that is over is 0.
    fn finished(&self) -> usize {
        self.plan.steps.len() + 1
    }

    fn is_run(&self, step: &Step<'_>) -> bool {
        step.number == 1 && self.needs.run
    }

    fn has_waiting(&self, step: &Step<'_>) -> bool {
        step.number > 1 || step.count.can_be_several() && !self.needs.run
    }

    fn is_counted(&self, step: &Step<'_>) -> bool {
        !self.is_run(step) && step.count.most.unwrap_or(step.count.least) > 1
    }

    /// The queues of attempts' numbers, but for `finished`.
    fn queues(&self) -> Vec<String> {
        let waiting = self.plan.steps.iter().filter(|step| self.has_waiting(step));
        let waiting = waiting.map(|step| format!("$waiting_{}", step.number));
        waiting.chain(self.needs.watched.then(|| "$watched".to_owned())).collect()
    }

    fn attempt_type(&self) -> String {
        let mut fields = vec!["$deadline: time".to_owned(), "$step: int".to_owned()];
        let optional = [
            (self.plan.steps.iter().any(|step| self.is_counted(step)), "$count: int"),
            (self.needs.timeouts, "$enough: bool"),
            (self.needs.watched, "$seen: int"),
            (self.needs.sharing, "$began: int, $latest: int"),
            (self.needs.run, "$until: int"),
        ];
        fields.extend(optional.into_iter().filter(|(needed, _)| *needed).map(|(_, field)| field.to_owned()));
        for step in self.plan.steps.iter().filter(|step| step.kept != Kept::Nothing) {
            let (name, ty) = (step.name.unwrap_or_default(), step.kept.ty(step.stream));
            let is_list = step.is_list && !self.is_run(step);
            fields.push(if is_list { format!("{name}: list<{ty}>") } else { format!("{name}: {ty}") });
        }
        fields.extend(self.indexed().into_iter().map(|step| self.index_fields(step)));
        format!("{{ {} }}", fields.join(", "))
    }

    fn variables(&mut self) {
        self.plan.write_span(self.out);
        let (finished, attempt) = (self.finished(), self.attempt_type());
        put!(
            self.out,
            "# Attempts are numbered as they start, and the first here has the number $oldest. The $step of
            # each is the last that took an event, or {finished} once it has finished, or 0 once it is over.
            var $attempts: queue<{attempt}>
            var $oldest = 0
            var $finished: queue<int>
            var $unsorted = false"
        );
        for step in &self.plan.steps {
            if self.has_waiting(step) {
                put!(self.out, "# The attempts that wait for {}.", step.title());
                put!(self.out, "var $waiting_{}: queue<int>", step.number);
            }
            if self.is_indexed(step) {
                let ty = self.index_type(step);
                put!(self.out, "var $index_{}: {ty}", step.number);
            }
        }
        if self.needs.watched {
            self.out.lines(
                "# The attempts that must take an event to stay open, and the number of events so far.
                var $watched: queue<int>
                var $events = 0",
            );
        }
        if self.needs.sharing {
            self.out.lines(
                "# An entry each time that an attempt takes an event, numbered from $forgotten. An event goes by the
                # number of its first entry, and $earlier is the attempt's entry before this one, or -1.
                var $taken: queue<{ $event: int, $attempt: int, $earlier: int }>
                var $forgotten = 0",
            );
        }
        self.run_variables();
    }

    fn handler(&mut self, stream: &str) {
        let (plan, first) = (self.plan, self.plan.first());
        if !self.needs.strict && plan.steps.iter().all(|step| step.stream != stream) {
            return;
        }
        let (starts, tested) = (first.stream == stream, !first.guard.of_event.is_empty());
        let test = all_of(&first.guard.of_event);
        match (starts, tested) {
            (true, false) => put!(self.out, "\non {stream} {{"),
            (true, true) => put!(self.out, "\non {stream} if not $attempts.is_empty() or {test} {{"),
            (false, _) => put!(self.out, "\non {stream} if not $attempts.is_empty() {{"),
        }
        self.expire_before_event();
        if self.needs.watched {
            self.out.lines("$events += 1");
        }
        if self.needs.sharing {
            self.out.lines("let $event = $forgotten + $taken.len()");
        }
        // The furthest step goes first, so an attempt meets no step that it has only just reached.
        for step in plan.steps[1..].iter().rev().filter(|step| step.stream == stream) {
            self.offer(step, &step.guard.of_event, "");
        }
        if starts && tested {
            self.out.lines("# With no attempt, the transition's guard has already held.");
            put!(self.out, "let $starts = if $attempts.is_empty() or {test} {{ true }} else {{ false }}");
        }
        if starts && self.has_waiting(first) {
            self.offer(first, &[], if tested { " and $starts" } else { "" });
        }
        self.handle_misfits(stream);
        match (starts, tested) {
            (true, false) => self.start(),
            (true, true) => {
                self.only_if("$starts", Self::start);
                self.break_run(stream, "not $starts and ");
            }
            (false, _) => self.break_run(stream, ""),
        }
        self.out.lines("}");
    }

    fn only_if(&mut self, condition: &str, write: impl FnOnce(&mut Self)) {
        put!(self.out, "if {condition} {{");
        write(self);
        self.out.lines("}");
    }

    /// Opens a block in which the steps that `code` reads have their names. `last` is the last that it can see.
    fn open_attempt(&mut self, code: &[&Expr], last: &Step<'_>) {
        self.out.lines("if let $attempt = $attempts[$place] {");
        for step in self.plan.read_by(code).into_iter().filter(|step| step.number <= last.number) {
            put!(self.out, "let {0} = $attempt.{0}", step.name.unwrap_or_default());
        }
    }

    /// Opens a loop that empties `queue`, and skips the attempts that are over or are past step `number`.
    fn open_drain(&mut self, queue: &str, number: usize) {
        put!(
            self.out,
            "for $turn in range({queue}.len()) {{
            let $id = {queue}.pop_front() ?? 0
            let $place = $id - $oldest
            let $step = $attempts[$place].$step ?? 0
            if $step == 0 or $step > {number} {{ continue }}"
        );
    }
}
