//! Changes to one text, gathered and then made together. No comment is lost to them unless that is asked for.

use std::ops::Range;

use tappet_language::Span;

use crate::position::{line_end, line_start};

struct Splice {
    range: Range<usize>,
    piece: Piece,
}

/// New text, perhaps with the place in it that is to be reported.
#[derive(Default)]
pub struct Piece {
    pub text: String,
    mark: Option<usize>,
}

impl Piece {
    /// `before` and `marked`, with the mark between them.
    pub fn marked(before: &str, marked: &str) -> Piece {
        Piece { text: format!("{before}{marked}"), mark: Some(before.len()) }
    }

    pub fn then(mut self, next: impl Into<Piece>) -> Piece {
        let next = next.into();
        self.mark = self.mark.or(next.mark.map(|mark| self.text.len() + mark));
        self.text += &next.text;
        self
    }
}

impl<T: Into<String>> From<T> for Piece {
    fn from(text: T) -> Piece {
        Piece { text: text.into(), mark: None }
    }
}

pub struct Splices<'a> {
    text: &'a str,
    comments: &'a [Span],
    all: Vec<Splice>,
}

impl<'a> Splices<'a> {
    pub fn new(text: &'a str, comments: &'a [Span]) -> Splices<'a> {
        Splices { text, comments, all: Vec::new() }
    }

    /// Several at one place come in the order that they were made.
    pub fn insert(&mut self, at: usize, piece: impl Into<Piece>) {
        self.overwrite(at..at, piece);
    }

    pub fn mark(&mut self, at: usize) {
        self.insert(at, Piece::marked("", ""));
    }

    /// For text that the user has rewritten, comments and all, or that goes elsewhere.
    pub fn overwrite(&mut self, range: Range<usize>, piece: impl Into<Piece>) {
        self.all.push(Splice { range, piece: piece.into() });
    }

    /// Keeps the comments that are still in the range, after the new text.
    pub fn replace(&mut self, range: Range<usize>, new: &str) {
        let gone = self.take_inside(&range);
        let indent = format!("\n{}", indent_at(self.text, range.end));
        let mut text = new.to_owned();
        let is_left = |at: usize| range.contains(&at) && !gone.iter().any(|splice| splice.range.contains(&at));
        let inside = self.comments.iter().filter(|comment| is_left(comment.start as usize));
        for (index, comment) in inside.enumerate() {
            let start = comment.start as usize;
            let follows_code = !new.is_empty() || !self.starts_line(range.start);
            text += match index {
                0 if !follows_code => "",
                0 if !self.starts_line(start) => " ",
                _ => &indent,
            };
            text += &self.text[comment.range()];
        }
        if text.len() > new.len() && !self.text[range.end..line_end(self.text, range.end)].trim().is_empty() {
            text += &indent;
        }
        self.overwrite(range, text);
    }

    /// Takes out a declaration or a statement, and its line if nothing else is left on it.
    pub fn remove_line(&mut self, span: Span) {
        let Range { start, mut end } = span.range();
        let rest = &self.text[end..line_end(self.text, end)];
        end += rest.len() - rest.trim_start_matches([' ', '\t', ';']).len();
        let has_comment = self.comments.iter().any(|comment| span.contains(*comment));
        if has_comment || !self.starts_line(start) || end < line_end(self.text, end) {
            return self.replace(start..end, "");
        }
        let next = self.text[end..].find('\n').map_or(self.text.len(), |length| end + length + 1);
        self.overwrite(line_start(self.text, start)..next, "");
    }

    /// Puts `new` in the place of `range`, and gives what was there with the changes so far made to it.
    pub fn cut(&mut self, range: Range<usize>, new: &str) -> Piece {
        let inner = self.take_inside(&range);
        let piece = self.render(range.clone(), inner);
        self.overwrite(range, new);
        piece
    }

    fn take_inside(&mut self, range: &Range<usize>) -> Vec<Splice> {
        let is_inside =
            |it: &mut Splice| range.contains(&it.range.start) && it.range.end <= range.end && !it.range.is_empty();
        self.all.extract_if(.., is_inside).collect()
    }

    pub fn finish(mut self) -> (String, Option<usize>) {
        // New lines end as the file's do.
        if self.text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r')) {
            for Splice { piece, .. } in &mut self.all {
                let convert = |text: &str| text.replace("\r\n", "\n").replace('\n', "\r\n");
                piece.mark = piece.mark.map(|mark| convert(&piece.text[..mark]).len());
                piece.text = convert(&piece.text);
            }
        }
        let all = std::mem::take(&mut self.all);
        let Piece { text, mark } = self.render(0..self.text.len(), all);
        (text, mark)
    }

    fn render(&self, range: Range<usize>, mut splices: Vec<Splice>) -> Piece {
        splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
        let (mut whole, mut at) = (Piece::default(), range.start);
        for Splice { range, piece } in splices {
            whole = whole.then(&self.text[at.min(range.start)..range.start]).then(piece);
            at = at.max(range.end);
        }
        whole.then(&self.text[at..range.end])
    }

    pub fn starts_line(&self, at: usize) -> bool {
        self.text[line_start(self.text, at)..at].trim().is_empty()
    }

    /// The end of the line if only a comment follows `at`, so that the comment stays with what it is about.
    pub fn after_comment(&self, at: usize) -> usize {
        let end = line_end(self.text, at);
        if self.text[at..end].trim_start().starts_with('#') { end } else { at }
    }
}

/// The white space that starts the line of `at`.
pub fn indent_at(text: &str, at: usize) -> &str {
    let line = &text[line_start(text, at)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}
