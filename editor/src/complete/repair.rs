//! Makes half-typed text parse, so that the checker can say what the code before the cursor is.

use tappet_language::Span;
use tappet_language::syntax::ast::ItemKind;
use tappet_language::syntax::lexer::{Token, TokenKind, tokenize};
use tappet_language::syntax::parse;

use crate::position::{line_end, line_start};
use crate::program::touches;
use crate::reference;

/// Stands for the word that is being typed.
pub const PROBE: &str = "_probe";
/// What may be needed to finish the line, once its brackets are closed.
const ENDINGS: [&str; 4] = ["", " {}", "()", " {}\n"];
/// The most other lines with errors that are blanked.
const BLANKINGS_MAX: usize = 4;

/// A text that has the probe at `word.start`, in a declaration that parses. All before it stays where it was.
pub fn repaired(text: &str, word: std::ops::Range<usize>) -> Option<String> {
    let mut before = text[..word.start].to_owned();
    let (tokens, _) = tokenize(0, text, 0..text.len());
    let is_start = |token: &&Token| starts_declaration(text, token);
    let item_start =
        tokens.iter().filter(is_start).map(|it| it.span.start as usize).rfind(|&at| at < word.start).unwrap_or(0);
    let item_end =
        tokens.iter().filter(is_start).map(|it| it.span.start as usize).find(|&at| at > word.end).unwrap_or(text.len());
    let (line, rest) = (line_start(text, word.start).max(item_start), line_end(text, word.end).min(item_end));
    for _ in 0..BLANKINGS_MAX {
        let (in_line, in_item) = (closers(&before, line), closers(&before, item_start));
        let mut tails = Vec::new();
        for ending in ENDINGS {
            tails.push(format!("{ending}{}", &text[word.end..item_end]));
            for (closing, kept) in [(&in_line, &text[rest..item_end]), (&in_item, "\n")] {
                tails.extend(
                    (0..=closing.len().min(3)).map(|at| format!("{}{ending}{}{kept}", &closing[..at], &closing[at..])),
                );
            }
        }
        let mut earlier_error = None;
        for tail in tails {
            let item = format!("{}{PROBE}{tail}", &before[item_start..]);
            let (file, errors) = parse(0, &item);
            let is_sound = |it: &tappet_language::syntax::ast::Item| !matches!(it.kind, ItemKind::Broken(_));
            if file.items.iter().any(|it| touches(it.span, word.start - item_start) && is_sound(it)) {
                return Some(format!("{}{item}\n{}", &before[..item_start], &text[item_end..]));
            }
            let places = errors.iter().filter_map(|error| Some(error.labels.first()?.span.start as usize + item_start));
            earlier_error = earlier_error.or(places.min().filter(|&at| at < line));
        }
        let at = earlier_error?;
        let blanked = line_start(&before, at)..line_end(&before, at);
        before.replace_range(blanked.clone(), &" ".repeat(blanked.len()));
    }
    None
}

pub fn starts_declaration(text: &str, token: &Token) -> bool {
    let Span { start, .. } = token.span;
    let in_first_column = start == 0 || text[..start as usize].ends_with(['\n', '\r', '\u{feff}']);
    in_first_column && reference::find(&["declaration"], &text[token.span.range()]).is_some()
}

/// The brackets that are open at the end of `tokens`, by index, outermost first.
pub fn open_brackets(text: &str, tokens: &[Token]) -> Vec<usize> {
    let mut open = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        match &text[token.span.range()] {
            _ if starts_declaration(text, token) => open.clear(),
            "(" | "[" | "{" => open.push(index),
            ")" | "]" | "}" => drop(open.pop()),
            _ => {}
        }
    }
    open
}

/// What closes all that `text` has opened since `from`, a hole in text included.
fn closers(text: &str, from: usize) -> String {
    let (tokens, _) = tokenize(0, text, from..text.len());
    let closer = |&index: &usize| match &text[tokens[index].span.range()] {
        "(" => ')',
        "[" => ']',
        _ => '}',
    };
    let last = tokens.iter().rev().nth(1).filter(|last| last.kind == TokenKind::UnclosedText);
    let hole = last.and_then(|last| open_hole(text, last.span));
    let inner = hole.map(|start| closers(text, start) + "}\"").unwrap_or_default();
    inner.chars().chain(open_brackets(text, &tokens).iter().rev().map(closer)).collect()
}

/// Where the code starts of the hole that this unclosed text ends in, if it ends in one.
pub fn open_hole(text: &str, quoted: Span) -> Option<usize> {
    let written = text[quoted.range()].strip_prefix('"')?;
    let brace =
        written.rfind(['{', '}']).filter(|&at| written[at..].starts_with('{') && !written[..at].ends_with('\\'))?;
    (!written[brace..].contains(['"', '\''])).then_some(quoted.start as usize + brace + 2)
}
