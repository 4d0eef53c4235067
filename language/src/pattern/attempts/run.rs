//! A first step that is a repeat whose list no guard reads.
//!
//! Every event that fits it both starts an attempt and is taken by all that are still at that step. So an
//! attempt keeps only its own first event, and its list is the first events of the attempts from itself up to
//! `until`, which is 0 while the list still grows. However many attempts take an event, it is stored once.

use super::Attempts;
use crate::pattern::plan::Step;
use crate::pattern::text::put;

const IS_RUNNING: &str = "$attempts[$place].$step == 1 and $attempts[$place].$until == 0";

impl Attempts<'_, '_, '_> {
    /// Whether the run's attempts finish at an event of `stream` that they do not take.
    fn run_finishes_at(&self, stream: &str) -> bool {
        self.needs.open_ended && self.plan.last().stream == stream && self.plan.suffices(self.plan.first())
    }

    /// Whether an attempt is to be watched from when its list stops growing.
    fn is_watched_after_run(&self) -> bool {
        self.needs.strict || self.run_finishes_at(self.plan.last().stream)
    }

    pub(super) fn run_variables(&mut self) {
        if self.needs.run && self.is_watched_after_run() {
            self.out.lines("# No attempt before this one is still adding to its first step.\nvar $running = 0");
        }
    }

    /// Opens a block for the attempt whose list has just reached `length`, if there is one.
    fn open_length(&mut self, length: i64) {
        put!(self.out, "if $attempts.len() >= {length} {{\nlet $place = $attempts.len() - {length}");
        put!(self.out, "let $id = $oldest + $place\nif {IS_RUNNING} {{");
    }

    /// For just after an attempt has started.
    pub(super) fn extend_run(&mut self) {
        let (first, is_only) = (self.plan.first(), self.plan.steps.len() == 1);
        self.out.lines("# Its event is also the next in the first step of each attempt whose $until is 0.");
        if !(is_only && first.count.is_exact()) {
            self.open_length(first.count.least);
            self.move_on(first);
            self.out.lines("}\n}");
        }
        if let Some(most) = first.count.most {
            self.open_length(most);
            if is_only {
                self.finish();
            } else {
                self.leave_run();
            }
            self.out.lines("}\n}");
        }
    }

    /// Stops the attempt's first list from growing.
    pub(super) fn close_list(&mut self, also: &str) {
        if self.needs.run {
            put!(self.out, "if $attempts[$place].$until == 0 {{");
            put!(self.out, "$attempts[$place].$until = $oldest + $attempts.len(){also}\n}}");
        }
    }

    /// The same for an attempt that stays open.
    pub(super) fn leave_run(&mut self) {
        self.close_list(if self.is_watched_after_run() { "\n$watched.push_back($id)" } else { "" });
    }

    /// For an event of `stream` that does not fit the first step. `condition` is empty or ends in `and`.
    pub(super) fn break_run(&mut self, stream: &str, condition: &str) {
        let finishes = self.run_finishes_at(stream);
        if !self.needs.run || !(self.needs.strict || finishes) {
            return;
        }
        // Unless the pattern is strict, the youngest attempts have too few events to care.
        let spared = if self.needs.strict { 0 } else { self.plan.first().count.least - 1 };
        put!(
            self.out,
            "let $beyond = $oldest + $attempts.len() - {spared}
            if {condition}$running < $beyond {{
            for $id in range($running, $beyond) {{
            let $place = $id - $oldest
            if {IS_RUNNING} {{"
        );
        self.conclude(finishes);
        self.out.lines("}\n}\n$running = $beyond\n}");
    }

    pub(super) fn bind_run(&mut self, first: &Step<'_>) {
        let (name, ty) = (first.name.unwrap_or_default(), first.kept.ty(first.stream));
        put!(
            self.out,
            "var $list: list<{ty}>
            for $member in range($place, $attempt.$until - $oldest) {{
            if let $each = $attempts[$member] {{ $list.push($each.{name}) }}
            }}
            let {name} = $list"
        );
    }

    /// Adds the events of the match's first step to the front of `$its_events`.
    pub(super) fn list_run_events(&mut self) {
        self.out.lines(
            "let $length = ($attempts[$place].$until ?? 0) - $id
            for $back in range($length) {
            $its_events.push_front($attempts[$place + $length - 1 - $back].$began ?? 0)
            }
            var $floor = $oldest",
        );
    }

    /// Ends the older attempts whose first list holds the event that started `$other`. The match's events
    /// come in order, so those before `$floor` have been dealt with, and lists end in the order that they start.
    pub(super) fn end_older_in_run(&mut self) {
        self.out.lines(
            "if $other.$earlier < 0 {
            for $back in range(1, $other.$attempt + 1 - $floor) {
            let $older = $other.$attempt - $back - $oldest
            let $until = $attempts[$older].$until ?? 0
            if $until != 0 and $until <= $other.$attempt { break }
            $attempts[$older].$step = 0
            if $until == 0 { $attempts[$older].$until = $other.$attempt + 1 }
            }
            $floor = $other.$attempt + 1
            }",
        );
    }
}
