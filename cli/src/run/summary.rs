//! The closing summary of a run.

use std::sync::Arc;
use std::time::Duration;

use tappet::internal::connectors::{Progress, printable};
use tappet::internal::events::time::{DAY, HOUR, MILLISECOND, MINUTE, SECOND, duration_text};
use tappet::internal::{Report, ir};

use super::Arguments;
use super::plan::Plan;
use super::rejects::SHOWN_MAX;
use crate::console::{self, counted, grouped};

pub struct Summary<'a> {
    pub arguments: &'a Arguments,
    pub program: &'a ir::Program,
    pub report: &'a Report,
    pub sources: &'a [Arc<Progress>],
    pub plan: &'a Plan,
    /// The events that ran after the clock had passed them.
    pub overtaken: u64,
    pub elapsed: Duration,
}

impl Summary<'_> {
    pub fn show(&self) {
        let mut lines = if self.arguments.quiet { Vec::new() } else { self.totals() };
        lines.extend(self.rejects());
        lines.iter().for_each(|line| console::say(&printable(line)));
    }

    fn totals(&self) -> Vec<String> {
        let Summary { program, report, .. } = self;
        let read =
            program.inputs.iter().zip(&report.inputs).map(|(input, read)| (input.spec.name.as_str(), read.events));
        let is_written = |output: &usize| self.plan.outputs.iter().any(|route| route.streams.contains(output));
        let written = (0..program.outputs.len()).filter(is_written);
        let written = written.map(|output| (program.outputs[output].name.as_str(), report.written[output]));
        let (read, written, seconds) =
            (itemised(read.collect()), itemised(written.collect()), self.elapsed.as_secs_f64());
        let mut lines = vec![format!("read {read} and wrote {written} in {seconds:.2} s")];
        for source in self.sources.iter().filter(|source| source.skipped_lines() > 0) {
            lines.push(format!("skipped {} of {}", counted(source.skipped_lines(), "line"), source.name()));
        }
        if self.overtaken > 0 {
            let events = counted(self.overtaken, "event");
            lines.push(format!("{events} came after the clock had moved on; `late` makes it wait"));
        }
        if report.pending_timers > 0 {
            let timers = counted(report.pending_timers, "timer");
            lines.push(format!("{timers} still pending at the end; `--until +DURATION` runs the clock on"));
        }
        lines
    }

    fn rejects(&self) -> Vec<String> {
        let total: u64 = self.report.rejected.values().sum();
        if total == 0 {
            return Vec::new();
        }
        let kinds: Vec<_> =
            self.report.rejected.iter().map(|(kind, count)| format!("{} {kind}", grouped(*count))).collect();
        let whereabouts = match &self.arguments.rejects {
            Some(path) => format!("; see {}", path.display()),
            None if total > SHOWN_MAX => format!("; the first {SHOWN_MAX} are above, and `--rejects FILE` keeps all"),
            None => String::new(),
        };
        let mut lines = vec![format!("rejected {} ({}){whereabouts}", counted(total, "record"), kinds.join(", "))];
        for (ir::Input { spec, .. }, report) in self.program.inputs.iter().zip(&self.report.inputs) {
            let Some(needed) = report.late_needed else { continue };
            let (name, late) = (&spec.name, duration_text(rounded_up(needed)));
            let sort =
                if needed > DAY && !spec.live && !self.plan.is_live { "; `late any` sorts a whole file" } else { "" };
            lines.push(format!("`late {late}` on input `{name}` would have kept its late events{sort}"));
        }
        lines
    }
}

/// The total, and its parts if it has several.
fn itemised(parts: Vec<(&str, u64)>) -> String {
    let total = counted(parts.iter().map(|(_, count)| count).sum(), "event");
    let parts: Vec<_> = parts.iter().map(|(name, count)| format!("{name} {}", grouped(*count))).collect();
    if parts.len() > 1 { format!("{total} ({})", parts.join(", ")) } else { total }
}

/// Rounds up to a duration that is short to write, adding at most a hundredth.
fn rounded_up(duration: i64) -> i64 {
    let unit = [DAY, HOUR, MINUTE, SECOND, MILLISECOND].into_iter().find(|&unit| duration / unit >= 100).unwrap_or(1);
    duration.saturating_add(unit - 1) / unit * unit
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_advised_late_is_short_and_never_too_small() {
        let durations = [17 * SECOND, 55 * MINUTE, 1_234_567_891, 200 * SECOND + 1, 7];
        assert_eq!(
            durations.map(|duration| duration_text(rounded_up(duration))),
            ["17s", "55m", "1235ms", "201s", "7ns"]
        );
    }
}
