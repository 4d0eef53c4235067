//! A surveyed program: its declarations by name, and its text by span.

use std::cell::OnceCell;
use std::collections::HashMap;

use tappet_language::survey::{Kind, Meaning, Survey, declared, signature};
use tappet_language::syntax::ast::{Call, Item, ItemKind};
use tappet_language::syntax::lexer::tokenize;
use tappet_language::{FileId, Span};

use crate::position::{Location, Positions, Range, line_start};
use crate::reference;

/// The most characters of code that are shown on one line.
const LINE_CHARS_MAX: usize = 400;

pub struct Program<'a> {
    pub survey: &'a Survey,
    pub file: FileId,
    pub text: &'a str,
    /// What each name means in the program's own file. Only the library has several for one.
    names: HashMap<Kind, HashMap<&'a str, Vec<&'a Item>>>,
    positions: Vec<OnceCell<Positions<'a>>>,
}

impl<'a> Program<'a> {
    pub fn new(survey: &'a Survey) -> Program<'a> {
        let (sources, file) = (&survey.sources, survey.sources.program);
        let mut names = HashMap::<_, HashMap<_, Vec<&Item>>>::new();
        for id in (file..sources.overrides).chain(0..file) {
            for item in &sources.units[id as usize].syntax.items {
                let Some((name, kinds)) = declared(item).filter(|it| id >= file || !it.0.text.starts_with('_')) else {
                    continue;
                };
                // `use` does not bring in values.
                for &kind in kinds.iter().filter(|&&kind| kind != Kind::Value || id <= file) {
                    let known = names.entry(kind).or_default().entry(name.text.as_str()).or_default();
                    if known.first().is_none_or(|first| sources.in_library(first.span)) {
                        known.push(item);
                    }
                }
            }
        }
        let positions = sources.units.iter().map(|_| OnceCell::new()).collect();
        Program { survey, file, text: &sources.units[file as usize].source.text, names, positions }
    }

    pub fn items(&self) -> &'a [Item] {
        &self.survey.sources.units[self.file as usize].syntax.items
    }

    pub fn item_at(&self, at: usize) -> Option<&'a Item> {
        self.items().iter().rev().find(|item| touches(item.span, at))
    }

    pub fn comments(&self) -> &'a [Span] {
        &self.survey.sources.units[self.file as usize].syntax.comments
    }

    pub fn named(&self, kind: Kind, name: &str) -> &[&'a Item] {
        self.names.get(&kind).and_then(|names| names.get(name)).map_or(&[], Vec::as_slice)
    }

    pub fn is_declared(&self, kind: Kind, name: &str) -> bool {
        !self.named(kind, name).is_empty()
    }

    /// Every declaration of this kind that the program can name: its own, its used files', then the library's.
    pub fn visible(&self, kind: Kind) -> Vec<(&'a str, &'a Item)> {
        let of_kind = self.names.get(&kind).into_iter().flatten();
        let mut all: Vec<_> = of_kind.flat_map(|(name, items)| items.iter().map(|&item| (*name, item))).collect();
        all.retain(|(_, item)| kind == Kind::Value || !matches!(item.kind, ItemKind::Broken(_)));
        all.sort_by_key(|(_, item)| (self.in_library(item.span), item.span));
        all
    }

    /// What a call means: the overload that the checker chose, or else the first.
    pub fn callee(&self, call: &Call) -> Option<&'a Item> {
        let (items, chosen) = (self.named(Kind::Callable, &call.name.text), self.survey.facts.callees.get(&call.span));
        items.iter().find(|item| Some(&item.span) == chosen).or(items.first()).copied()
    }

    pub fn meaning(&self, span: Span) -> Option<&'a Meaning> {
        self.survey.facts.meanings.get(&span)
    }

    pub fn in_library(&self, span: Span) -> bool {
        self.survey.sources.in_library(span)
    }

    pub fn source(&self, span: Span) -> &'a str {
        self.survey.sources.text(span)
    }

    pub fn file_name(&self, span: Span) -> &'a str {
        &self.survey.sources.unit(span).source.name
    }

    pub fn positions(&self) -> &Positions<'a> {
        self.positions_in(self.file)
    }

    fn positions_in(&self, file: FileId) -> &Positions<'a> {
        self.positions[file as usize]
            .get_or_init(|| Positions::of(&self.survey.sources.units[file as usize].source.text))
    }

    pub fn range(&self, span: Span) -> Range {
        self.positions_in(span.file).range(span.range())
    }

    pub fn location(&self, span: Span) -> Location {
        let range = self.range(span);
        Location {
            file: (span.file != self.file).then(|| self.file_name(span).into()),
            line: range.start.line + 1,
            range,
        }
    }

    /// The code of `span` without its comments and line breaks, cut short if it is long.
    pub fn one_line(&self, span: Span) -> String {
        let text = &self.survey.sources.unit(span).source.text;
        let (mut line, mut end) = (String::new(), span.start);
        for token in tokenize(span.file, text, span.range()).0 {
            let word = &text[token.span.range()];
            if token.starts_line && matches!(word, ")" | "]" | "}") && line.ends_with(',') {
                line.pop();
            }
            if token.span.start > end && !line.ends_with(['(', '[']) && !matches!(word, ")" | "]") {
                line.push(' ');
            }
            line += word;
            end = token.span.end;
        }
        shortened(line)
    }

    /// A declaration without its body.
    pub fn head(&self, item: &Item) -> String {
        let end = match &item.kind {
            ItemKind::Function(function) => function.body.span.start,
            ItemKind::Extern(function) => function.result.span.end,
            ItemKind::Pattern(pattern) => pattern.within.span.end,
            _ => signature(item).map_or(item.span.end, |_| self.end_of_parameters(item)),
        };
        let head = self.one_line(Span { end, ..item.span });
        match head.strip_prefix("extern ") {
            Some(rest) if self.in_library(item.span) => rest.to_owned(),
            _ => head,
        }
    }

    fn end_of_parameters(&self, item: &Item) -> u32 {
        let text = &self.survey.sources.unit(item.span).source.text;
        let mut depth = 0;
        let closing = tokenize(item.span.file, text, item.span.range()).0.into_iter().find(|token| {
            let word = &text[token.span.range()];
            depth += i32::from(word == "(") - i32::from(word == ")");
            word == ")" && depth == 0
        });
        closing.map_or(item.span.end, |token| token.span.end)
    }

    pub fn doc(&self, item: &Item) -> String {
        match declared(item) {
            Some((name, _)) if self.in_library(item.span) => reference::of_library(&name.text, item).to_owned(),
            _ => self.comment_above(item.span),
        }
    }

    /// The comment on the lines just above `span`, if that starts its line.
    pub fn comment_above(&self, span: Span) -> String {
        let text = &self.survey.sources.unit(span).source.text;
        let above = &text[comment_start(text, span.start as usize)..span.start as usize];
        let lines: Vec<_> = above.lines().filter_map(|line| line.trim().strip_prefix('#')).map(str::trim).collect();
        lines.join(" ")
    }
}

/// Where the comment lines just above `at` start. Without any it is the start of its line, or `at` if it does not start one.
pub fn comment_start(text: &str, at: usize) -> usize {
    let mut start = line_start(text, at);
    if !text[start..at].trim().is_empty() {
        return at;
    }
    while let Some(above) = text[..start].strip_suffix('\n').map(|above| above.strip_suffix('\r').unwrap_or(above)) {
        let previous = line_start(above, above.len());
        if !above[previous..].trim_start().starts_with('#') {
            break;
        }
        start = previous;
    }
    start
}

pub fn shortened(mut line: String) -> String {
    if let Some((at, _)) = line.char_indices().nth(LINE_CHARS_MAX) {
        line.replace_range(at.., "…");
    }
    line
}

pub fn touches(span: Span, at: usize) -> bool {
    (span.start as usize..=span.end as usize).contains(&at)
}
