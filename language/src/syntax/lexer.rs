//! Text to tokens. Keywords are words like any other; the parser tells them apart.

use std::ops::Range;

use crate::limits::FILE_TOKENS_MAX;
use crate::source::{FileId, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Word,
    /// A number or a duration, not yet read.
    Number,
    /// `"…"`, quotes included.
    Text,
    /// `'…'`, quotes included.
    RawText,
    /// Quoted text that its line does not close.
    UnclosedText,
    Symbol,
    /// A character that the language does not use.
    Unknown,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub span: Span,
    pub starts_line: bool,
}

/// The tokens of `text[range]`, the last of which is `End`, and its comments.
pub fn tokenize(file: FileId, text: &str, range: Range<usize>) -> (Vec<Token>, Vec<Span>) {
    let (mut tokens, mut comments) = (Vec::<Token>::new(), Vec::new());
    let (mut at, mut starts_line) = (range.start, range.start == 0);
    while let Some(first) = text[at..range.end].chars().next() {
        let rest = &text[at..range.end];
        let (kind, length) = match first {
            _ if first.is_whitespace() || first == '\u{feff}' => {
                starts_line |= first == '\n' || first == '\r';
                at += first.len_utf8();
                continue;
            }
            '#' => {
                let length = line_length(rest);
                comments.push(Span::new(file, at..at + length));
                at += length;
                continue;
            }
            '"' | '\'' => {
                // Braces in a regular expression are not holes.
                let holes = tokens.last().is_none_or(|last| &text[last.span.range()] != "matching");
                match quoted_length(rest, holes) {
                    Some(length) => (if first == '"' { TokenKind::Text } else { TokenKind::RawText }, length),
                    None => (TokenKind::UnclosedText, line_length(rest)),
                }
            }
            '0'..='9' => (TokenKind::Number, number_length(rest)),
            _ if first.is_alphabetic() || first == '_' => (TokenKind::Word, word_length(rest)),
            _ => match symbol_length(rest) {
                Some(length) => (TokenKind::Symbol, length),
                None => (TokenKind::Unknown, first.len_utf8()),
            },
        };
        tokens.push(Token { kind, span: Span::new(file, at..at + length), starts_line });
        (at, starts_line) = (at + length, false);
    }
    let end = tokens.last().map_or(range.start, |last| last.span.end as usize);
    tokens.push(Token { kind: TokenKind::End, span: Span::new(file, end..end), starts_line: true });
    (tokens, comments)
}

/// The first token beyond the limit for a file. Holes are not yet tokens, so a text with any counts by its bytes.
pub(crate) fn first_excess(text: &str, tokens: &[Token]) -> Option<Span> {
    let mut count = 0;
    let excess = tokens.iter().find(|token| {
        count += match token.kind {
            TokenKind::Text if text[token.span.range()].contains('{') => token.span.range().len(),
            kind => usize::from(kind != TokenKind::End),
        };
        count > FILE_TOKENS_MAX
    });
    excess.map(|token| token.span)
}

/// `&`, `&&`, `||` and `!` are symbols so that the parser can say what to write instead.
fn symbol_length(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [b'/', b'/', b'=', ..] => Some(3),
        [b'-' | b'=', b'>', ..] | [b'=' | b'!' | b'<' | b'>' | b'+' | b'-' | b'*' | b'/' | b'%', b'=', ..] => Some(2),
        [first @ (b'/' | b'?' | b'.' | b'&' | b'|'), second, ..] if first == second => Some(2),
        [first, ..] if b"()[]{},;:.|=<>+-*/%?!&".contains(first) => Some(1),
        _ => None,
    }
}

fn line_length(text: &str) -> usize {
    text.bytes().position(|byte| byte == b'\n' || byte == b'\r').unwrap_or(text.len())
}

fn word_length(text: &str) -> usize {
    text.find(|character: char| !character.is_alphanumeric() && character != '_').unwrap_or(text.len())
}

/// Takes in letters too, so that `1h30m` and `12abc` are one token each.
fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut length = word_length(text);
    while bytes.get(length + 1).is_some_and(u8::is_ascii_digit) {
        let is_exponent = matches!(bytes[length], b'+' | b'-') && matches!(bytes[length - 1], b'e' | b'E');
        if bytes[length] != b'.' && (!is_exponent || text.starts_with("0x")) {
            break;
        }
        length += 1 + word_length(&text[length + 1..]);
    }
    length
}

/// The length of the quoted text or the hole that `text` starts with, if its line closes it.
pub(super) fn quoted_length(text: &str, holes: bool) -> Option<usize> {
    let mut bytes = text.bytes().enumerate();
    let mut open = vec![bytes.next()?.1];
    while let Some((at, byte)) = bytes.next() {
        match (open.last()?, byte) {
            (_, b'\n' | b'\r') => return None,
            (b'"', b'\\') => match bytes.next()?.1 {
                b'\n' | b'\r' => return None,
                _ => {}
            },
            (b'"', b'"') | (b'\'', b'\'') | (b'{', b'}') => drop(open.pop()),
            (b'"', b'{') if holes => open.push(byte),
            (b'{', b'{' | b'"' | b'\'') => open.push(byte),
            _ => {}
        }
        if open.is_empty() {
            return Some(at + 1);
        }
    }
    None
}
