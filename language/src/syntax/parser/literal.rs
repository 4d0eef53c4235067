//! Numbers, durations and quoted text.

use std::ops::Range;

use tappet_events::time::parse_duration;

use super::{Parsed, Parser};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::ast::{Expr, ExprKind, Quoted, TextPart};
use crate::syntax::lexer::{TokenKind, quoted_length, tokenize};

impl Parser<'_> {
    pub(super) fn number(&mut self, negative: bool) -> Parsed<ExprKind> {
        let sign = if negative { "-" } else { "" };
        let (digits, span) = (self.peek().replace('_', ""), self.advance());
        let signed = format!("{sign}{digits}");
        let int = |digits: &str, radix| {
            i64::from_str_radix(&format!("{sign}{digits}"), radix).map(ExprKind::Int).map_err(|_| {
                Diagnostic::error("this is not an int of 64 bits").note(format!("the greatest is {}", i64::MAX))
            })
        };
        let read = match (digits.strip_prefix("0x"), signed.parse::<f64>()) {
            (Some(hexadecimal), _) => int(hexadecimal, 16),
            _ if digits.bytes().all(|byte| byte.is_ascii_digit()) => int(&digits, 10),
            (_, Ok(number)) if number.is_finite() => Ok(ExprKind::Float(number)),
            (_, Ok(_)) => Err(Diagnostic::error("this number is too large for a float")),
            _ => parse_duration(&signed).map(ExprKind::Duration).ok_or_else(|| {
                Diagnostic::error(format!("`{digits}` is not a number or a duration"))
                    .note("a duration is a whole number of nanoseconds, and at most 292 years")
                    .hint("the units are `ns`, `us`, `ms`, `s`, `m`, `h` and `d`")
            }),
        };
        read.map_err(|error| self.report(error.at(span)))
    }

    /// Text without holes.
    pub(super) fn quoted(&mut self) -> Parsed<Quoted> {
        let span = self.token().span;
        if !matches!(self.token().kind, TokenKind::Text | TokenKind::RawText) {
            return Err(self.expected("text in quotes"));
        }
        match &mut self.text()?[..] {
            [] => Ok(Quoted { text: String::new(), span }),
            [TextPart::Literal(text)] => Ok(Quoted { text: std::mem::take(text), span }),
            _ => {
                let error = Diagnostic::error("this text cannot have a hole").at(span);
                Err(self.report(error.hint("write `\\{` for a brace, or use single quotes")))
            }
        }
    }

    /// What follows `matching`, where braces and escapes belong to the regular expression.
    pub(super) fn regular_expression(&mut self) -> Parsed<Quoted> {
        if self.token().kind != TokenKind::Text {
            return self.quoted();
        }
        let written = self.peek();
        let mut text = String::new();
        let mut characters = written[1..written.len() - 1].chars().peekable();
        while let Some(character) = characters.next() {
            text.push(characters.next_if(|next| character == '\\' && matches!(next, '\\' | '"')).unwrap_or(character));
        }
        Ok(Quoted { text, span: self.advance() })
    }

    pub(super) fn text(&mut self) -> Parsed<Vec<TextPart>> {
        let token = self.token();
        self.advance();
        let (mut at, end) = (token.span.start as usize + 1, token.span.end as usize - 1);
        if token.kind == TokenKind::RawText {
            return Ok(vec![TextPart::Literal(self.text[at..end].to_owned())]);
        }
        let (mut parts, mut literal) = (Vec::new(), String::new());
        while let Some(character) = self.text[at..end].chars().next() {
            let rest = &self.text[at..end];
            let (character, length) = match character {
                '\\' => escape(rest).ok_or_else(|| {
                    let length = rest.chars().take(2).map(char::len_utf8).sum::<usize>();
                    let error = Diagnostic::error(format!("`{}` is not an escape", &rest[..length]))
                        .at(Span::new(token.span.file, at..at + length))
                        .hint("put a regular expression in single quotes, or write `\\\\` for a backslash");
                    self.report(error)
                })?,
                '{' => {
                    let unclosed = || Diagnostic::error("a hole in this text is not closed").at(token.span);
                    let length = quoted_length(rest, true).ok_or_else(|| self.report(unclosed()))?;
                    parts.extend((!literal.is_empty()).then(|| TextPart::Literal(std::mem::take(&mut literal))));
                    parts.push(TextPart::Hole(self.hole(at + 1..at + length - 1)?));
                    at += length;
                    continue;
                }
                _ => (character, character.len_utf8()),
            };
            literal.push(character);
            at += length;
        }
        parts.extend((!literal.is_empty()).then_some(TextPart::Literal(literal)));
        Ok(parts)
    }

    fn hole(&mut self, range: Range<usize>) -> Parsed<Expr> {
        let (tokens, _) = tokenize(self.token().span.file, self.text, range);
        let outer = (std::mem::replace(&mut self.tokens, tokens), std::mem::take(&mut self.at));
        let errors_before = self.errors.len();
        let hole = self.with_lines(false, |parser| {
            let hole = parser.expression()?;
            if parser.at_end() { Ok(hole) } else { Err(parser.expected("`}`")) }
        });
        if let Some(error) = self.errors.get_mut(errors_before) {
            error.hint.get_or_insert("`{` opens a hole in text; write `\\{` for a brace, or use single quotes".into());
        }
        (self.tokens, self.at) = outer;
        hole
    }
}

/// The character that the escape at the start of `text` stands for, and the escape's length.
fn escape(text: &str) -> Option<(char, usize)> {
    let character = match text[1..].chars().next()? {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        '0' => '\0',
        same @ ('\\' | '"' | '\'' | '{' | '}') => same,
        'u' => {
            let (digits, _) = text[2..].strip_prefix('{')?.split_once('}')?;
            return Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, digits.len() + 4));
        }
        _ => return None,
    };
    Some((character, 2))
}
