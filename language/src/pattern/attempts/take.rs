//! How attempts start and take events.

use super::Attempts;
use crate::pattern::guard::{all_of, and_all};
use crate::pattern::plan::{Kept, Step};
use crate::pattern::text::put;
use crate::syntax::ast::Expr;

impl Attempts<'_, '_, '_> {
    /// Offers the event to the attempts that wait for `step`, if it passes `tests` and `also`.
    pub(super) fn offer(&mut self, step: &Step<'_>, tests: &[&Expr], also: &str) {
        let (number, waiting) = (step.number, format!("$waiting_{}", step.number));
        let any = match self.is_indexed(step) {
            true => format!("not ({waiting}.is_empty() and $index_{number}.is_empty()){also}"),
            false => format!("not {waiting}.is_empty(){also}"),
        };
        put!(self.out, "# The event and {}.\nif {} {{", step.title(), and_all(&any, tests));
        if self.is_indexed(step) {
            self.unpark_fitting(step);
        }
        self.open_drain(&waiting, number);
        if !step.guard.of_attempt.is_empty() {
            put!(self.out, "# It goes on waiting if the guard faults.\n{waiting}.push_back($id)");
            self.test_attempt(step);
            put!(self.out, "if not $fits {{ continue }}\n{waiting}.pop_back()");
        }
        if step.name.is_none() {
            self.out.lines("$attempts[$place].$step = 0");
        } else {
            if number > 1 {
                self.leave_run();
            }
            self.take(step, false);
        }
        self.out.lines("}\n}");
    }

    /// Declares `$fits`.
    pub(super) fn test_attempt(&mut self, step: &Step<'_>) {
        self.out.lines("var $fits = false");
        self.open_attempt(&step.guard.of_attempt, step);
        put!(self.out, "if {} {{ $fits = true }}\n}}", all_of(&step.guard.of_attempt));
    }

    pub(super) fn start(&mut self) {
        let first = self.plan.first();
        let reads_itself = !first.guard.of_attempt.is_empty();
        self.out.lines("# The event starts an attempt.");
        if reads_itself {
            put!(self.out, "let {}: list<{}> = []", first.name.unwrap_or_default(), first.kept.ty(first.stream));
            put!(self.out, "if {} {{", all_of(&first.guard.of_attempt));
        }
        put!(self.out, "var $new: {}\n$new.$deadline = now + $span", self.attempt_type());
        if self.needs.sharing {
            self.out.lines("$new.$began = $event\n$new.$latest = -1");
        }
        self.out.lines("let $place = $attempts.len()\nlet $id = $oldest + $place\n$attempts.push_back($new)");
        if self.needs.run {
            self.record(first);
            self.extend_run();
        } else {
            if self.needs.strict {
                self.out.lines("$watched.push_back($id)");
            }
            self.take(first, true);
        }
        if reads_itself {
            self.out.lines("}");
        }
    }

    fn record(&mut self, step: &Step<'_>) {
        put!(self.out, "$attempts[$place].$step = {}", step.number);
        let (name, event) = (step.name.unwrap_or_default(), step.kept.value(step.stream));
        match step.kept {
            Kept::Nothing => {}
            _ if step.is_list && !self.is_run(step) => put!(self.out, "$attempts[$place].{name}.push({event})"),
            _ => put!(self.out, "$attempts[$place].{name} = {event}"),
        }
        if self.needs.watched {
            self.out.lines("$attempts[$place].$seen = $events");
        }
        if self.needs.sharing {
            self.out.lines(
                "$taken.push_back({ $event, $attempt: $id, $earlier: $attempts[$place].$latest ?? -1 })
                $attempts[$place].$latest = $forgotten + $taken.len() - 1",
            );
        }
    }

    fn take(&mut self, step: &Step<'_>, is_new: bool) {
        let (least, is_last) = (step.count.least, step.number == self.plan.steps.len());
        let is_counted = self.is_counted(step);
        if is_counted {
            let more = format!("if $step == {} {{ ($attempts[$place].$count ?? 0) + 1 }} else {{ 1 }}", step.number);
            let count = if is_new { "1" } else { &more };
            put!(self.out, "let $count = {count}\n$attempts[$place].$count = $count");
        }
        self.record(step);
        self.unpark_changed(step);
        if least > 0 && !(is_last && step.count.is_exact()) {
            match (is_counted, step.number) {
                (true, _) => self.only_if(&format!("$count == {least}"), |this| this.move_on(step)),
                (false, _) if is_new || !step.count.can_be_several() => self.move_on(step),
                // An attempt that waits for the first step has long had one event.
                (false, 1) => {}
                (false, number) => self.only_if(&format!("$step < {number}"), |this| this.move_on(step)),
            }
        }
        let wait = format!("$waiting_{}.push_back($id)", step.number);
        match step.count.most {
            None => self.out.lines(&wait),
            Some(1) if is_last => self.finish(),
            Some(1) => {}
            Some(most) if is_last => {
                put!(self.out, "if $count < {most} {{\n{wait}\n}} else {{");
                self.finish();
                self.out.lines("}");
            }
            Some(most) => put!(self.out, "if $count < {most} {{ {wait} }}"),
        }
    }

    /// For when `step` has just got enough events.
    pub(super) fn move_on(&mut self, step: &Step<'_>) {
        for next in self.plan.following(step) {
            put!(self.out, "$waiting_{}.push_back($id)", next.number);
        }
        if self.plan.suffices(step) && self.needs.timeouts {
            self.out.lines("$attempts[$place].$enough = true");
            if self.needs.open_ended && !self.needs.strict && !self.is_run(step) {
                self.out.lines("$watched.push_back($id)");
            }
        }
    }
}
