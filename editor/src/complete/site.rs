//! What kind of word can come next, going by the tokens before the cursor.

use tappet_language::syntax::lexer::{Token, TokenKind, tokenize};

use super::repair::{open_brackets, open_hole, starts_declaration};
use crate::reference;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Site {
    /// A comment, quoted text, a number, or a name that is being declared.
    Nowhere,
    /// Only the keywords of these sections of the reference.
    Keywords(&'static [&'static str]),
    /// After a dot. With where the pipe's step starts, if the dot is in one.
    Field {
        step: Option<usize>,
    },
    Step,
    Target,
    Trigger,
    Type {
        of_parameter: bool,
    },
    /// After `send` or `expect`, with the word that declares what they name.
    TestStream(&'static str),
    /// Where a field of this stream's events is named.
    TestField(String),
    Statement,
    Value,
}

pub fn site(text: &str, at: usize) -> Site {
    let (mut tokens, comments) = tokenize(0, text, 0..at);
    tokens.pop();
    if comments.last().is_some_and(|comment| comment.end as usize == at)
        || text[at..].starts_with(|it: char| it.is_ascii_digit())
    {
        return Site::Nowhere;
    }
    let gap = &text[tokens.last().map_or(0, |last| last.span.end as usize)..at];
    let starts_line = tokens.is_empty() || gap.contains(['\n', '\r']);
    if let Some(last) = tokens.last().filter(|last| last.kind == TokenKind::UnclosedText && !starts_line) {
        return match open_hole(text, last.span) {
            Some(_) if text[..at].ends_with('.') => Site::Field { step: None },
            Some(_) => Site::Value,
            None => Site::Nowhere,
        };
    }
    let start = tokens.iter().rposition(|token| starts_declaration(text, token)).unwrap_or(0);
    let before = Before { text, open: open_brackets(text, &tokens[start..]), tokens: &tokens[start..] };
    before.site(starts_line || before.back(1) == ";", gap.is_empty())
}

/// The declaration so far.
struct Before<'a> {
    text: &'a str,
    tokens: &'a [Token],
    open: Vec<usize>,
}

impl Before<'_> {
    fn word(&self, index: usize) -> &str {
        self.tokens.get(index).map_or("", |token| &self.text[token.span.range()])
    }

    fn back(&self, count: usize) -> &str {
        self.word(self.tokens.len().wrapping_sub(count))
    }

    /// The token `count` before the innermost open bracket.
    fn before_bracket(&self, count: usize) -> &str {
        self.open.last().map_or("", |index| self.word(index.wrapping_sub(count)))
    }

    fn site(&self, starts_line: bool, is_adjacent: bool) -> Site {
        let (declaration, last, bracket) = (self.word(0), self.back(1), self.before_bracket(0));
        let in_body = self.open.first().is_some_and(|&first| self.word(first) == "{");
        let in_signature =
            self.open.first() == Some(&2) && self.word(2) == "(" || (declaration == "extern" && !self.open.is_empty());
        let is_fresh = starts_line || (last == "{" && bracket == "{");
        let continues = matches!(last, "=" | "|" | "->" | ":" | "," | "and" | "or" | "+" | "-" | "*" | "/" | "??");
        match (declaration, last) {
            (_, ".") if is_adjacent => Site::Field { step: self.step_start() },
            (_, "|") => Site::Step,
            _ if self.open.is_empty() && starts_line && !continues => Site::Keywords(&["declaration"]),
            ("machine", "->") if in_body => Site::Target,
            ("machine", "on") if in_body => Site::Trigger,
            ("pattern", ":" | "not") if in_body && self.open.len() == 1 && self.begins_step() => Site::Trigger,
            (_, "->") => Site::Type { of_parameter: false },
            (_, ":") if self.is_type_colon(in_signature) => Site::Type { of_parameter: in_signature },
            (_, "<") if matches!(self.back(2), "list" | "queue" | "set" | "map") => Site::Type { of_parameter: false },
            (_, ",") if self.back(3) == "<" && self.back(4) == "map" => Site::Type { of_parameter: false },
            ("test", "send") => Site::TestStream("input"),
            ("test", "expect") => Site::TestStream("output"),
            ("test", _) if self.open.len() == 1 && is_fresh => Site::Keywords(&["test"]),
            ("test", _) if self.open.len() == 2 && (is_fresh || last == ",") => {
                Site::TestField(self.before_bracket(1).into())
            }
            ("input", _) if self.open.is_empty() && self.tokens.len() > 3 => Site::Keywords(&["option"]),
            (_, "let" | "var" | "state" | "for") => Site::Nowhere,
            _ if self.tokens.len() == 1 && reference::find(&["declaration"], last).is_some() => Site::Nowhere,
            ("event", _) if last != "=" => Site::Nowhere,
            (_, "(" | ",") if in_signature && self.open.len() == 1 => Site::Nowhere,
            _ if !is_fresh || continues || bracket != "{" => Site::Value,
            ("machine", _) if self.open.len() == 1 => Site::Keywords(&["member", "trigger"]),
            ("machine", _) if self.open.len() == 2 && self.before_bracket(2) == "state" => Site::Keywords(&["trigger"]),
            ("machine" | "fn" | "pattern", _) => Site::Statement,
            _ => Site::Value,
        }
    }

    /// Whether the last token is a `not` that starts its line, or the colon after a name that does.
    fn begins_step(&self) -> bool {
        let count = if self.back(1) == ":" { 2 } else { 1 };
        self.tokens.iter().rev().nth(count - 1).is_some_and(|token| token.starts_line)
    }

    fn is_type_colon(&self, in_signature: bool) -> bool {
        let in_result = self.open.first().is_some_and(|&first| self.word(first.wrapping_sub(1)) == "->");
        in_signature
            || in_result
            || matches!(self.word(0), "event" | "input")
            || matches!(self.back(3), "var" | "let" | "param")
    }

    /// Just after the `|` of the innermost `| name(` that is open.
    fn step_start(&self) -> Option<usize> {
        let bar = self.open.iter().rev().filter_map(|index| index.checked_sub(2)).find(|&bar| self.word(bar) == "|")?;
        Some(self.tokens[bar].span.end as usize)
    }
}
