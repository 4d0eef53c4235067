//! Pieces of rewritten source, and how they are put together.

use std::ops::Range;

use super::Expander;
use crate::limits::FILE_BYTES_MAX;
use crate::load::Unit;
use crate::source::Span;
use crate::syntax::Precedence;
use crate::syntax::lexer::tokenize;

/// Text to put in place of a span.
pub type Edit = (Span, String);

#[derive(Clone)]
pub struct Printed {
    pub text: String,
    pub precedence: Precedence,
}

impl Printed {
    pub fn atom(text: impl Into<String>) -> Printed {
        Printed { text: text.into(), precedence: Precedence::Postfix }
    }

    /// Makes it safe to move from an argument list to where line breaks matter.
    pub fn portable(mut self) -> Printed {
        let is_bracketed =
            self.precedence == Precedence::Postfix && !self.text.lines().any(|it| it.trim().starts_with('.'));
        if self.text.contains(['\n', '\r']) && !is_bracketed && self.precedence != Precedence::Pipe {
            self.precedence = Precedence::Lines;
        }
        self
    }

    pub fn at_least(self, least: Precedence) -> String {
        if self.precedence < least { format!("({})", self.text) } else { self.text }
    }
}

/// The text of `range` with the edits made. They lie within it, and do not overlap.
pub fn splice(text: &str, range: Range<usize>, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(span, _)| *span);
    let (mut spliced, mut at) = (String::new(), range.start);
    for (span, replacement) in edits {
        spliced = spliced + &text[at..span.range().start] + &replacement;
        at = span.range().end;
    }
    spliced + &text[at..range.end]
}

/// A pipe with a line break before each `|` that is outside brackets.
pub fn with_stages_on_lines(pipe: &str) -> String {
    let (mut depth, mut breaks) = (0, Vec::new());
    for token in tokenize(0, pipe, 0..pipe.len()).0 {
        match &pipe[token.span.range()] {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            "|" if depth == 0 && !token.starts_line => breaks.push((start_of(token.span), "\n".to_owned())),
            _ => {}
        }
    }
    splice(pipe, 0..pipe.len(), breaks)
}

pub fn start_of(span: Span) -> Span {
    Span { end: span.start, ..span }
}

pub fn between(left: Span, right: Span) -> Span {
    Span { start: left.end, end: right.start, ..left }
}

/// The lines of comment directly above `span`, up to its start.
pub fn comment_above(unit: &Unit, span: Span) -> Span {
    let (text, comments) = (&unit.source.text, &unit.syntax.comments);
    let mut start = span.start;
    for comment in comments[..comments.partition_point(|it| it.start < span.start)].iter().rev() {
        let gap = &text[comment.end as usize..start as usize];
        let before = text[..comment.start as usize].trim_end_matches([' ', '\t', '\u{feff}']);
        if gap.matches('\n').count() > 1 || !gap.trim().is_empty() || !(before.is_empty() || before.ends_with('\n')) {
            break;
        }
        start = comment.start;
    }
    Span { start, end: span.start, ..span }
}

/// A declaration with the comment above it, unless that opens the file and so is about all of it.
pub fn with_comment(unit: &Unit, item: Span) -> Span {
    Some(comment_above(unit, item)).filter(|comment| comment.start > 0).map_or(item, |comment| comment.to(item))
}

impl Expander<'_> {
    pub(super) fn spliced(&self, span: Span, edits: Vec<Edit>) -> String {
        splice(&self.sources.unit(span).source.text, span.range(), edits)
    }

    /// Counts text that takes the place of a name. Past the limit it gives none, and the file is refused.
    pub(super) fn substituted(&mut self, printed: Printed) -> Printed {
        self.substituted_bytes += printed.text.len();
        if self.is_too_large() { Printed::atom("") } else { printed.portable() }
    }

    pub(super) fn is_too_large(&self) -> bool {
        self.substituted_bytes > FILE_BYTES_MAX
    }

    /// The comments in `whole` that are in none of `kept`, each on a line.
    pub(super) fn comments_in(&self, whole: Span, kept: &[Span]) -> String {
        let comments = &self.sources.unit(whole).syntax.comments;
        let within = comments[comments.partition_point(|it| it.start < whole.start)..].iter();
        let lost = within.take_while(|it| it.start < whole.end).filter(|it| !kept.iter().any(|k| k.contains(**it)));
        lost.map(|&comment| format!("{}\n", self.sources.text(comment))).collect()
    }
}
