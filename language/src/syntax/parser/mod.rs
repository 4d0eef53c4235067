//! A recursive-descent parser. After an error it skips to the next statement or declaration and goes on.

mod expression;
mod item;
mod literal;
mod machine;
mod statement;
mod types;

use super::ast::{File, MethodCall, Name};
use super::lexer::{Token, TokenKind, first_excess, tokenize};
use crate::diagnostic::Diagnostic;
use crate::limits::{ARGUMENTS_MAX, DIAGNOSTICS_MAX, FILE_TOKENS_MAX, NAME_BYTES_MAX, SYNTAX_DEPTH_MAX};
use crate::source::{FileId, Span};

/// Words that cannot name a variable. A field can have any name.
const RESERVED: [&str; 9] = ["if", "else", "and", "or", "not", "in", "true", "false", "null"];

/// Parses one file. The tree holds what could be read even if there are errors.
pub fn parse(file: FileId, text: &str) -> (File, Vec<Diagnostic>) {
    let (tokens, comments) = tokenize(file, text, 0..text.len());
    if let Some(excess) = first_excess(text, &tokens) {
        let error = Diagnostic::error(format!("a file has at most {FILE_TOKENS_MAX} tokens")).at(excess);
        return (File::default(), vec![error.hint("read a large table as an input, for `lookup`")]);
    }
    let mut parser = Parser {
        text,
        tokens,
        at: 0,
        lines_matter: true,
        depth: 0,
        deepest: 0,
        method_calls: Vec::new(),
        errors: Vec::new(),
    };
    let items = parser.items();
    (File { items, comments }, parser.errors)
}

/// An error that has been recorded.
struct Failed;

type Parsed<T> = Result<T, Failed>;

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token>,
    at: usize,
    /// Whether a line break ends an expression here.
    lines_matter: bool,
    depth: usize,
    /// An upper bound on the depth of what has been read since the innermost `nested` began.
    deepest: usize,
    /// Those of the machine being read.
    method_calls: Vec<MethodCall>,
    errors: Vec<Diagnostic>,
}

impl<'a> Parser<'a> {
    fn ahead(&self, count: usize) -> Token {
        self.tokens[(self.at + count).min(self.tokens.len() - 1)]
    }

    fn token(&self) -> Token {
        self.ahead(0)
    }

    fn text_ahead(&self, count: usize) -> &'a str {
        &self.text[self.ahead(count).span.range()]
    }

    fn peek(&self) -> &'a str {
        self.text_ahead(0)
    }

    fn advance(&mut self) -> Span {
        let span = self.token().span;
        self.at = (self.at + 1).min(self.tokens.len() - 1);
        span
    }

    fn at_end(&self) -> bool {
        self.token().kind == TokenKind::End
    }

    /// Whether the next token can continue what came before it.
    fn continues(&self) -> bool {
        !(self.lines_matter && self.token().starts_line)
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.peek() == text;
        if found {
            self.advance();
        }
        found
    }

    fn eat_on_line(&mut self, text: &str) -> bool {
        !self.token().starts_line && self.eat(text)
    }

    /// From `start` to the end of the last token taken.
    fn since(&self, start: Span) -> Span {
        start.to(self.tokens[self.at.saturating_sub(1)].span)
    }

    fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn report(&mut self, error: Diagnostic) -> Failed {
        let place = |error: &Diagnostic| error.labels.first().map(|label| label.span);
        if self.errors.len() <= DIAGNOSTICS_MAX && self.errors.last().is_none_or(|last| place(last) != place(&error)) {
            self.errors.push(error);
        }
        Failed
    }

    fn expected(&mut self, what: &str) -> Failed {
        let error = self.expectation(what);
        self.report(error)
    }

    fn expectation(&self, what: &str) -> Diagnostic {
        let (token, found) = (self.token(), self.peek());
        let error = match token.kind {
            TokenKind::UnclosedText => {
                let error = Diagnostic::error("this text is not closed on its line").at(token.span);
                return match found.contains('{') && found.starts_with('"') {
                    true => error.hint("`{` opens a hole in text; write `\\{` for the character itself"),
                    false => error,
                };
            }
            // What is missing belongs to the line before, not to the declaration that follows it.
            TokenKind::Word if self.at_declaration() => {
                let end = self.tokens[self.at.saturating_sub(1)].span;
                return Diagnostic::error(format!("expected {what} after this")).at(end);
            }
            TokenKind::End => Diagnostic::error(format!("expected {what}, but there is no more")),
            TokenKind::Unknown if !found.is_ascii() => {
                let code = found.chars().next().map_or(0, u32::from);
                Diagnostic::error(format!("expected {what}, found the character U+{code:04X}"))
            }
            _ => Diagnostic::error(format!("expected {what}, found `{found}`")),
        };
        let error = error.at(token.span);
        let before = self.at.checked_sub(1).map_or("", |at| &self.text[self.tokens[at].span.range()]);
        match found {
            "*" if before == "*" => error.hint("a power is `pow(x, exponent)`"),
            ">" if before == "<" => error.hint("write `!=`"),
            ">" if before == "|" => error.hint("a pipe is a plain `|`"),
            "[" if what == "a type" => error.hint("a list's type is written `list<int>`"),
            "?" if what.contains("`,`") => {
                error.hint("to choose, write `if test { a } else { b }`; a field of null is null with a plain `.`")
            }
            "=" if what.contains("`)`") || what == "`{`" => {
                error.hint("to compare, write `==`; a named argument is `name: value`")
            }
            "is" => error.hint("write `== null` or `!= null`"),
            ".." if what == "`{`" => error.hint("to count, write `range(from, to)`"),
            "&&" | "&" => error.hint("write `and`"),
            "||" => error.hint("write `or`"),
            "!" => error.hint("write `not`"),
            "//" => error.hint("a comment starts with `#`"),
            "“" | "”" | "‘" | "’" | "`" => error.hint("text goes in straight quotes: \"…\""),
            _ => error,
        }
    }

    /// Any word.
    fn word(&mut self, what: &str) -> Parsed<Name> {
        if self.token().kind != TokenKind::Word {
            return Err(self.expected(what));
        }
        if self.peek().len() > NAME_BYTES_MAX {
            let error = Diagnostic::error(format!("a name has at most {NAME_BYTES_MAX} bytes"));
            return Err(self.report(error.at(self.token().span)));
        }
        Ok(Name { text: self.peek().to_owned(), span: self.advance() })
    }

    /// A word that is not reserved.
    fn name(&mut self, what: &str) -> Parsed<Name> {
        if RESERVED.contains(&self.peek()) { Err(self.expected(what)) } else { self.word(what) }
    }

    /// Reads something one level deeper in the tree.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let outer = std::mem::replace(&mut self.deepest, self.depth);
        self.depth += 1;
        let result = self.deepen().and_then(|()| read(self));
        self.depth -= 1;
        self.deepest = self.deepest.max(outer);
        result
    }

    /// Accounts for a new parent above all that the innermost `nested` has read.
    fn deepen(&mut self) -> Parsed<()> {
        self.deepest += 1;
        if self.deepest <= SYNTAX_DEPTH_MAX {
            return Ok(());
        }
        let error = Diagnostic::error("this is nested too deeply, or is too long a chain")
            .at(self.token().span)
            .note(format!("the limit is {SYNTAX_DEPTH_MAX} levels"))
            .hint("give parts of it names with `let`, or test a list with `in`");
        Err(self.report(error))
    }

    fn with_lines<T>(&mut self, matter: bool, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let outer = std::mem::replace(&mut self.lines_matter, matter);
        let result = read(self);
        self.lines_matter = outer;
        result
    }

    /// Reads `open`, elements with commas between them, and `close`. In braces a line break will do for a comma.
    fn list<T>(&mut self, open: &str, close: &str, mut element: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let opening = self.token().span;
        self.expect(open)?;
        self.with_lines(false, |parser| {
            let mut elements = Vec::new();
            while !parser.eat(close) {
                if open == "(" && elements.len() == ARGUMENTS_MAX {
                    let error =
                        Diagnostic::error(format!("at most {ARGUMENTS_MAX} can be given in one pair of parentheses"));
                    return Err(parser.report(error.at(parser.token().span)));
                }
                elements.push(element(parser)?);
                let on_new_line = open == "{" && parser.token().starts_line && !parser.at_declaration();
                if !parser.eat(",") && parser.peek() != close && !on_new_line {
                    let error = parser.expectation(&format!("`,` or `{close}`"));
                    return Err(parser.report(error.label(opening, format!("this `{open}` is still open"))));
                }
            }
            Ok(elements)
        })
    }

    /// Reads `{`, lines, and `}`. A line with an error is skipped.
    fn lines(&mut self, mut line: impl FnMut(&mut Self) -> Parsed<()>) -> Parsed<()> {
        let opening = self.token().span;
        self.expect("{")?;
        let errors_before = self.errors.len();
        self.with_lines(true, |parser| {
            loop {
                while parser.eat(";") {}
                if parser.eat("}") {
                    return Ok(());
                }
                if parser.at_declaration() {
                    // After an error, the brace was most likely skipped with it.
                    if parser.errors.len() == errors_before {
                        parser.report(Diagnostic::error("this `{` is never closed").at(opening));
                    }
                    return Err(Failed);
                }
                let start = parser.at;
                if line(parser).is_err() {
                    if parser.errors.len() > DIAGNOSTICS_MAX || parser.deepest > SYNTAX_DEPTH_MAX {
                        return Err(Failed);
                    }
                    parser.skip_line(start);
                }
            }
        })
    }

    fn end_of_line(&mut self) -> Parsed<()> {
        match self.token().starts_line || matches!(self.peek(), ";" | "}") {
            true => Ok(()),
            false => Err(self.expected("the end of the line")),
        }
    }

    /// Moves past the line that began at token `start`, and past any braces that it opens.
    fn skip_line(&mut self, start: usize) {
        let failed_at = std::mem::replace(&mut self.at, start);
        let mut open_braces = 0usize;
        loop {
            match self.peek() {
                "{" => open_braces += 1,
                "}" => open_braces = open_braces.saturating_sub(1),
                _ => {}
            }
            self.advance();
            let fresh_line = self.token().starts_line && !matches!(self.peek(), "|" | "->" | "else" | ")" | "]");
            let at_boundary = open_braces == 0 && (fresh_line || matches!(self.peek(), ";" | "}"));
            if self.at >= failed_at && (at_boundary || self.at_declaration()) {
                return;
            }
        }
    }

    /// Whether the file ends here, or a declaration starts in the first column that no block can hold.
    fn at_declaration(&self) -> bool {
        let is_keyword = item::KEYWORDS.contains(&self.peek()) && self.peek() != "let";
        let has_name = matches!(self.ahead(1).kind, TokenKind::Word | TokenKind::Text) && !self.ahead(1).starts_line;
        self.at_end() || (self.in_first_column() && is_keyword && has_name && !RESERVED.contains(&self.text_ahead(1)))
    }

    fn in_first_column(&self) -> bool {
        self.text[..self.token().span.start as usize].ends_with(['\n', '\r'])
    }
}
