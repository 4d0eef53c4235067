//! Makes a failing case smaller by cutting text out of it, for as long as it compiles and fails alike.

use std::env;
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::case::Case;
use crate::isolate::{Failure, check};

const DEFAULT_SECONDS: u64 = 60;

struct Shrinker {
    case: Case,
    failure: Failure,
    deadline: Instant,
}

pub fn shrink(case: &Case, failure: Failure) -> (Case, Failure) {
    let seconds = env::var("TAPPET_SHRINK_SECONDS").map_or(DEFAULT_SECONDS, |text| text.parse().expect("a number"));
    let case = Case { trial: failure.trial, ..case.clone() };
    if failure.message.starts_with("it does not compile") {
        return (case, failure);
    }
    let mut shrinker = Shrinker { case, failure, deadline: Instant::now() + Duration::from_secs(seconds) };
    loop {
        let before = (shrinker.case.text.len(), shrinker.case.lines.len());
        shrinker.cut_events();
        shrinker.cut_lines();
        shrinker.cut_brackets();
        if (shrinker.case.text.len(), shrinker.case.lines.len()) == before {
            return (shrinker.case, shrinker.failure);
        }
    }
}

impl Shrinker {
    /// Takes `smaller` if it fails in the same trial.
    fn offer(&mut self, smaller: Case) -> bool {
        // The compiler may be what panics, and then only another process can try it.
        if Instant::now() > self.deadline || self.failure.trial.is_some() && smaller.task().is_err() {
            return false;
        }
        let opening =
            |failure: &Failure| failure.message.chars().filter(|c| c.is_alphabetic()).take(6).collect::<String>();
        match check(&smaller) {
            Err(failure) if failure.trial == self.failure.trial && opening(&failure) == opening(&self.failure) => {
                (self.case, self.failure) = (smaller, failure);
                true
            }
            _ => false,
        }
    }

    fn replace(&mut self, range: Range<usize>, with: &str) -> bool {
        let mut smaller = self.case.clone();
        smaller.text.replace_range(range, with);
        smaller.text.len() < self.case.text.len() && self.offer(smaller)
    }

    fn cut_events(&mut self) {
        let mut size = self.case.lines.len() / 2;
        while size > 0 {
            for start in (0..self.case.lines.len()).step_by(size).rev() {
                let mut smaller = self.case.clone();
                smaller.lines.drain(start..smaller.lines.len().min(start + size));
                self.offer(smaller);
            }
            size /= 2;
        }
    }

    /// Cuts each line with the more deeply indented ones after it: outermost first, and last to first,
    /// so that a use goes before what it uses.
    fn cut_lines(&mut self) {
        let depth = |line: &str| line.len() - line.trim_start().len();
        for level in (0..16).step_by(2) {
            for index in (0..self.case.text.lines().count()).rev() {
                let lines: Vec<&str> = self.case.text.split_inclusive('\n').collect();
                if depth(lines[index]) != level || lines[index].trim_start().starts_with('}') {
                    continue;
                }
                let is_within =
                    |line: &&&str| depth(line) > level || depth(line) == level && line.trim_start().starts_with('}');
                let within: usize = lines[index + 1..].iter().take_while(is_within).map(|line| line.len()).sum();
                let start: usize = lines[..index].iter().map(|line| line.len()).sum();
                self.replace(start..start + lines[index].len() + within, "");
            }
        }
    }

    /// Replaces each call, or expression in parentheses, with a literal or with one of those within it.
    fn cut_brackets(&mut self) {
        let mut index = 0;
        while let Some(outer) = bracketed(&self.case.text).get(index).cloned() {
            let text = self.case.text.clone();
            let inner =
                bracketed(&text).into_iter().filter(|inner| outer.start < inner.start && inner.end <= outer.end);
            let mut choices = ["1", "true", "\"a\"", "0.5", "1s", "now", "null"]
                .into_iter()
                .chain(inner.take(4).map(|inner| &text[inner]));
            if !choices.any(|choice| self.replace(outer.clone(), choice)) {
                index += 1;
            }
        }
    }
}

/// Each pair of parentheses on one line, with any name before it, in the order that they start.
fn bracketed(text: &str) -> Vec<Range<usize>> {
    let (mut open, mut found) = (Vec::new(), Vec::new());
    for (at, c) in text.char_indices() {
        match c {
            '(' => open.push(text[..at].trim_end_matches(|c: char| c.is_alphanumeric() || c == '_' || c == '.').len()),
            ')' => found.extend(open.pop().map(|start| start..at + 1)),
            '\n' => open.clear(),
            _ => {}
        }
    }
    found.sort_by_key(|range| range.start);
    found
}
