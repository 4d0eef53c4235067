//! How attempts finish, match and go away.

use super::Attempts;
use crate::pattern::text::put;

impl Attempts<'_, '_, '_> {
    pub(super) fn finish(&mut self) {
        self.close_list("");
        put!(
            self.out,
            "$attempts[$place].$step = {}
            if $finished.back() > $id {{ $unsorted = true }}
            $finished.push_back($id)",
            self.finished()
        );
    }

    /// Ends an open attempt, or if it `may_finish` and has enough events, finishes it.
    pub(super) fn conclude(&mut self, may_finish: bool) {
        if may_finish {
            self.out.lines("if $attempts[$place].$enough {");
            self.finish();
            self.out.lines("} else {\n$attempts[$place].$step = 0\n}");
        } else {
            self.out.lines("$attempts[$place].$step = 0");
        }
    }

    /// Deals with the watched attempts that did not take the event.
    pub(super) fn handle_misfits(&mut self, stream: &str) {
        let may_finish = self.needs.open_ended && self.plan.last().stream == stream;
        if self.needs.strict || may_finish {
            self.out.lines("# The attempts that the event did not fit.");
            self.open_drain("$watched", self.plan.steps.len());
            self.out.lines("if $attempts[$place].$seen == $events {\n$watched.push_back($id)\ncontinue\n}");
            self.conclude(may_finish);
            self.out.lines("}");
        }
    }

    /// Concludes every open attempt, or only those whose time is up.
    fn conclude_oldest(&mut self, only_due: bool) {
        self.out.lines("for $place in range($attempts.len()) {");
        if only_due {
            self.out.lines("if $attempts[$place].$deadline > now { break }");
        }
        if self.needs.timeouts {
            put!(self.out, "let $id = $oldest + $place\nlet $step = $attempts[$place].$step ?? 0");
            put!(self.out, "if $step == 0 or $step == {} {{ continue }}", self.finished());
        } else {
            put!(self.out, "if $attempts[$place].$step == {} {{ continue }}", self.finished());
        }
        self.conclude(self.needs.timeouts);
        self.out.lines("}");
    }

    pub(super) fn expire_before_event(&mut self) {
        self.out.lines("# An event that a timer made can come before this machine's timer for the same instant.");
        self.only_if("$attempts[0].$deadline <= now", |this| {
            this.conclude_oldest(true);
            if this.needs.timeouts {
                this.emit_matches();
            }
        });
    }

    pub(super) fn timer_and_end(&mut self) {
        self.out.lines(
            "\n# After a fault, this comes straight back for the matches that are left.
            at (if $finished.is_empty() { $attempts[0].$deadline ?? now } else { now }) {",
        );
        self.only_if("$finished.is_empty()", |this| this.conclude_oldest(true));
        self.out.lines("}");
        if self.needs.open_ended {
            self.out.lines("on end {");
            self.conclude_oldest(false);
            self.out.lines("}");
        } else if !self.needs.timeouts {
            // No match is lost with these timers, so the run's summary should not count them.
            self.out.lines("on end -> done");
        }
    }

    pub(super) fn emit_matches(&mut self) {
        self.out.lines("if $unsorted { $finished.sort() }\n$unsorted = false");
        self.open_drain("$finished", self.finished());
        self.out.lines("$attempts[$place].$step = 0");
        if self.needs.sharing {
            self.end_sharers();
        }
        self.out.lines("if let $attempt = $attempts[$place] {");
        for step in self.plan.read_by_action() {
            match self.is_run(step) {
                true => self.bind_run(step),
                false => put!(self.out, "let {0} = $attempt.{0}", step.name.unwrap_or_default()),
            }
        }
        self.plan.write_action(self.out);
        self.out.lines("}\n}");
    }

    /// An event's entries are walked for at most two matches: one that ends with it, and one that it starts.
    fn end_sharers(&mut self) {
        self.out.lines(
            "# The match ends the attempts that share an event with it, but for one that its last event starts.
            var $entry = $attempts[$place].$latest ?? -1",
        );
        if self.needs.run {
            self.out.lines(
                "var $its_events: queue<int>
                for $link in range($taken.len()) {
                let $earlier = $taken[$entry - $forgotten].$earlier ?? -1
                if $earlier < 0 { break }
                $its_events.push_front($taken[$entry - $forgotten].$event ?? 0)
                $entry = $earlier
                }",
            );
            self.list_run_events();
            self.out.lines("let $last = $its_events.back()\nfor $shared in $its_events {");
        } else {
            self.out.lines(
                "let $last = $taken[$entry - $forgotten].$event
                for $link in range($taken.len()) {
                if $entry < 0 { break }
                let $shared = $taken[$entry - $forgotten].$event ?? 0
                $entry = $taken[$entry - $forgotten].$earlier ?? -1",
            );
        }
        self.out.lines(
            "for $position in range($shared - $forgotten, $taken.len()) {
            if let $other = $taken[$position] {
            if $other.$event != $shared { break }
            if $other.$attempt >= $oldest and ($shared != $last or $other.$earlier >= 0) {
            $attempts[$other.$attempt - $oldest].$step = 0
            }",
        );
        if self.needs.run {
            self.end_older_in_run();
        }
        self.out.lines("}\n}\n}");
    }

    pub(super) fn drop_ended(&mut self) {
        self.out.lines(
            "when $attempts[0].$step == 0 {
            for $turn in range($attempts.len()) {
            if $attempts[0].$step != 0 { break }",
        );
        self.indexed().into_iter().for_each(|step| self.unindex_oldest(step));
        self.out.lines("$attempts.pop_front()\n$oldest += 1\n}");
        for queue in self.queues() {
            put!(self.out, "for $turn in range({queue}.len()) {{");
            put!(self.out, "if {queue}[0] >= $oldest {{ break }}\n{queue}.pop_front()\n}}");
        }
        if self.needs.sharing {
            self.out.lines(
                "for $turn in range(($attempts[0].$began ?? 0) - $forgotten) {
                $taken.pop_front()
                $forgotten += 1
                }",
            );
        }
        self.out.lines("}");
    }
}
