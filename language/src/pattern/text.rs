//! The machine's text, and the way back from it to the pattern.
//!
//! A line may hold `$name`, for a name of the machine's own, and what [`quote`] gives, for the user's code.

use std::collections::HashSet;
use std::ops::Range;

use super::mentions::Mentions;
use super::relocate::Relocation;
use crate::Diagnostic;
use crate::source::Span;
use crate::syntax::ast::{self, ItemKind};
use crate::syntax::{self, lexer};

/// Adds formatted lines to a [`Writer`].
macro_rules! put {
    ($out:expr, $($text:tt)*) => { $out.lines(&format!($($text)*)) };
}
pub(super) use put;

/// Stands for the user's code at `span`.
pub fn quote(span: Span) -> String {
    format!("`{}..{}`", span.start, span.end)
}

pub struct Writer<'a> {
    pattern: &'a ast::Pattern,
    source: &'a str,
    text: String,
    /// The names that the user's code could mistake for the machine's.
    users_names: HashSet<String>,
    /// Where each piece of the user's code is in the text, and where it starts in the source.
    quotes: Vec<(Range<u32>, u32)>,
}

impl<'a> Writer<'a> {
    pub fn new(pattern: &'a ast::Pattern, source: &'a str) -> Writer<'a> {
        let parameters = pattern.signature.parameters.iter().map(|parameter| &parameter.name);
        let steps = pattern.steps.iter().filter_map(|step| step.name.as_ref());
        let mut users_names: HashSet<_> = parameters.chain(steps).map(|name| name.text.clone()).collect();
        // An output's type is worked out with the machine's variables in scope.
        let head = pattern.signature.name.span.start as usize..pattern.within.span.start as usize;
        let (tokens, _) = lexer::tokenize(0, source, head);
        users_names.extend(tokens.iter().map(|token| source[token.span.range()].to_owned()));
        users_names.extend(Mentions::in_pattern(pattern).read.into_iter().map(|name| name.text.clone()));
        let mut out = Writer { pattern, source, text: String::new(), users_names, quotes: Vec::new() };
        // The last two tokens are `within` and the end.
        put!(out, "machine {} {{", quote(pattern.signature.name.span.to(tokens[tokens.len() - 3].span)));
        out
    }

    pub fn lines(&mut self, lines: &str) {
        for line in lines.split('\n') {
            let mut rest = line.trim();
            while let Some(at) = rest.find(['$', '`']) {
                self.text += &rest[..at];
                let after = &rest[at + 1..];
                rest = if rest[at..].starts_with('$') { self.own_name(after) } else { self.users_code(after) };
            }
            self.text += rest;
            self.text.push('\n');
        }
    }

    fn own_name<'t>(&mut self, text: &'t str) -> &'t str {
        let length = text.find(|character: char| !character.is_alphanumeric() && character != '_');
        let (name, rest) = text.split_at(length.unwrap_or(text.len()));
        let mut name = name.to_owned();
        while self.users_names.contains(&name) {
            name.push('_');
        }
        self.text += &name;
        rest
    }

    fn users_code<'t>(&mut self, text: &'t str) -> &'t str {
        let parsed = text.split_once('`').and_then(|(range, rest)| {
            let (start, end) = range.split_once("..")?;
            Some((start.parse::<usize>().ok()?, end.parse::<usize>().ok()?, rest))
        });
        let (start, end, rest) = parsed.expect("only `quote` writes a backquote");
        let at = self.text.len();
        self.text += &self.source[start..end];
        self.quotes.push((at as u32..self.text.len() as u32, start as u32));
        rest
    }

    /// Where in the source a span of the text came from, if it is the user's code.
    fn origin(&self, span: Span) -> Option<Span> {
        let index = self.quotes.partition_point(|(range, _)| range.start <= span.start).checked_sub(1)?;
        let (range, start) = &self.quotes[index];
        let moved = |at: u32| at - range.start + start;
        (span.end <= range.end).then(|| Span { start: moved(span.start), end: moved(span.end), ..span })
    }

    pub fn finish(mut self) -> Result<(String, ast::Machine), Vec<Diagnostic>> {
        self.text.push('}');
        let name = self.pattern.signature.name.span;
        let (mut file, mut errors) = syntax::parse(name.file, &self.text);
        let Some(ItemKind::Machine(mut machine)) = file.items.pop().map(|item| item.kind).filter(|_| errors.is_empty())
        else {
            // The user's code is deeper here than in the pattern, and can pass the parser's limit.
            for error in &mut errors {
                error.labels.iter_mut().for_each(|label| label.span = self.origin(label.span).unwrap_or(name));
                error.fix = None;
            }
            return Err(errors);
        };
        (machine.signature, machine.outputs) = (self.pattern.signature.clone(), self.pattern.outputs.clone());
        Relocation { origin: &|span| self.origin(span), fallback: name }.members(&mut machine.members);
        Ok((self.text, machine))
    }
}
