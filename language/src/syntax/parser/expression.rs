//! Expressions, by precedence climbing.

use super::{Parsed, Parser, RESERVED};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::Precedence;
use crate::syntax::ast::*;
use crate::syntax::lexer::TokenKind;

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        self.nested(|parser| {
            let mut left = parser.lambda_or_operation()?;
            while parser.eat("|") {
                let (start, stream) = (left.span, Box::new(left));
                let kind = match parser.eat("by") {
                    true => ExprKind::By(stream, Box::new(parser.lambda_or_operation()?)),
                    false => ExprKind::Pipe(stream, parser.stage()?),
                };
                left = parser.finish(start, kind);
                parser.deepen()?;
            }
            Ok(left)
        })
    }

    fn finish(&self, start: Span, kind: ExprKind) -> Expr {
        Expr { kind, span: self.since(start) }
    }

    fn stage(&mut self) -> Parsed<Call> {
        let name = self.name("an operator, a machine or `by`")?;
        if self.peek() != "(" {
            let error = self.expectation("`(`").hint(format!("write `{}(…)`, even with no arguments", name.text));
            return Err(self.report(error));
        }
        self.call(name)
    }

    fn lambda_or_operation(&mut self) -> Parsed<Expr> {
        if !self.at_lambda() {
            return self.operation(Precedence::Or);
        }
        let start = self.token().span;
        let parameters = match self.peek() {
            "(" => self.list("(", ")", |parser| parser.name("a parameter's name"))?,
            _ => vec![self.name("a parameter's name")?],
        };
        self.expect("=>")?;
        let body = self.operation(Precedence::Or)?;
        Ok(self.finish(start, ExprKind::Lambda(parameters, Box::new(body))))
    }

    fn at_lambda(&self) -> bool {
        if self.peek() != "(" {
            return self.text_ahead(1) == "=>";
        }
        let mut count = 1;
        while self.ahead(count).kind == TokenKind::Word || self.text_ahead(count) == "," {
            count += 1;
        }
        self.text_ahead(count) == ")" && self.text_ahead(count + 1) == "=>"
    }

    /// The operator that comes next.
    fn binary_operator(&self) -> Option<BinaryOp> {
        Some(match self.peek() {
            // No statement starts with one of these, so they continue the line before.
            "or" if self.text_ahead(1) != ":" => BinaryOp::Or,
            "and" if self.text_ahead(1) != ":" => BinaryOp::And,
            "??" => BinaryOp::Coalesce,
            _ if !self.continues() || self.text_ahead(1) == ":" => return None,
            "==" => BinaryOp::Equal,
            "!=" => BinaryOp::NotEqual,
            "<" => BinaryOp::Less,
            "<=" => BinaryOp::LessOrEqual,
            ">" => BinaryOp::Greater,
            ">=" => BinaryOp::GreaterOrEqual,
            "in" => BinaryOp::In,
            "not" if self.text_ahead(1) == "in" => BinaryOp::NotIn,
            "+" => BinaryOp::Add,
            "-" => BinaryOp::Subtract,
            "*" => BinaryOp::Multiply,
            "/" => BinaryOp::Divide,
            "//" => BinaryOp::FloorDivide,
            "%" => BinaryOp::Modulo,
            _ => return None,
        })
    }

    /// An expression whose operators bind at least as tightly as `least`.
    fn operation(&mut self, least: Precedence) -> Parsed<Expr> {
        self.nested(|parser| {
            let mut left = parser.prefixed(least)?;
            let mut compared = false;
            while let Some(operator) = parser.binary_operator() {
                let (_, precedence, right_least) = Precedence::around(operator);
                if precedence < least {
                    break;
                }
                if std::mem::replace(&mut compared, precedence == Precedence::Comparison) && compared {
                    let error = Diagnostic::error("comparisons cannot be chained").at(parser.token().span);
                    return Err(parser.report(error.hint("write `a < b and b < c`")));
                }
                parser.eat("not");
                parser.advance();
                let (start, right) = (left.span, parser.operation(right_least)?);
                left = parser.finish(start, ExprKind::Binary(operator, Box::new(left), Box::new(right)));
                parser.deepen()?;
            }
            Ok(left)
        })
    }

    fn prefixed(&mut self, least: Precedence) -> Parsed<Expr> {
        let start = self.token().span;
        let kind = if least <= Precedence::Not && self.eat("not") {
            ExprKind::Not(Box::new(self.operation(Precedence::Not)?))
        } else if !self.eat("-") {
            return self.postfixed();
        } else if self.token().kind == TokenKind::Number && self.text_ahead(1) != "." {
            // The least int has no positive twin to negate.
            self.number(true)?
        } else {
            ExprKind::Negate(Box::new(self.operation(Precedence::Sign)?))
        };
        Ok(self.finish(start, kind))
    }

    fn postfixed(&mut self) -> Parsed<Expr> {
        let start = self.token().span;
        let mut base = self.primary().map(|kind| self.finish(start, kind))?;
        // A leading dot is both the event and the dot before its field.
        let mut dotted = matches!(base.kind, ExprKind::Dot)
            && self.token().kind == TokenKind::Word
            && self.token().span.start == start.end;
        loop {
            let kind = if std::mem::take(&mut dotted) || (self.continues() && self.eat(".")) {
                let name = self.word("a field's or method's name")?;
                match self.continues() && self.peek() == "(" {
                    true => self.method(base, name)?,
                    false => ExprKind::Field(Box::new(base), name),
                }
            } else if self.continues() && self.peek() == "[" {
                ExprKind::Index(Box::new(base), Box::new(self.enclosed("[", "]")?))
            } else {
                return Ok(base);
            };
            base = self.finish(start, kind);
            self.deepen()?;
        }
    }

    fn method(&mut self, receiver: Expr, name: Name) -> Parsed<ExprKind> {
        let call = self.call(name)?;
        let argument = match &call.arguments[..] {
            [] => Some(None),
            [Argument { value: Expr { kind: ExprKind::Name(name), .. }, .. }] => Some(Some(name.text.clone())),
            _ => None,
        };
        if let Some(argument) = argument {
            let receiver = receiver.root_name().map(|name| name.text.clone());
            self.method_calls.push(MethodCall { receiver, method: call.name.text.clone(), argument });
        }
        Ok(ExprKind::Method(Box::new(receiver), call))
    }

    fn primary(&mut self) -> Parsed<ExprKind> {
        Ok(match (self.token().kind, self.peek()) {
            (TokenKind::Number, _) => self.number(false)?,
            (TokenKind::Text | TokenKind::RawText, _) => ExprKind::Text(self.text()?),
            (_, "(") => ExprKind::Parenthesized(Box::new(self.enclosed("(", ")")?)),
            (_, "[") => ExprKind::List(self.list("[", "]", Self::expression)?),
            (_, "{") => ExprKind::Record(self.entries()?),
            (_, "if") => self.conditional()?,
            _ if self.eat(".") => ExprKind::Dot,
            _ if self.eat("null") => ExprKind::Null,
            _ if self.eat("true") => ExprKind::Bool(true),
            _ if self.eat("false") => ExprKind::Bool(false),
            (TokenKind::Word, word) if !RESERVED.contains(&word) && !self.at_declaration() => {
                let name = self.word("a name")?;
                match self.continues() && self.peek() == "(" {
                    true => ExprKind::Call(self.call(name)?),
                    false => ExprKind::Name(name),
                }
            }
            _ => return Err(self.expected("a value")),
        })
    }

    pub(super) fn enclosed(&mut self, open: &str, close: &str) -> Parsed<Expr> {
        self.expect(open)?;
        let inner = self.with_lines(false, Self::guard)?;
        self.expect(close).map(|()| inner)
    }

    fn call(&mut self, name: Name) -> Parsed<Call> {
        let arguments = self.list("(", ")", |parser| Ok(Argument { name: parser.label()?, value: parser.guard()? }))?;
        Ok(Call { span: self.since(name.span), name, arguments })
    }

    /// `name:`, if that comes next.
    fn label(&mut self) -> Parsed<Option<Name>> {
        if self.text_ahead(1) != ":" {
            return Ok(None);
        }
        if self.token().kind == TokenKind::Text {
            return Err(self.report(self.expectation("a name").hint("a field's name has no quotes")));
        }
        let name = self.word("a name")?;
        self.advance();
        Ok(Some(name))
    }

    pub(super) fn entries(&mut self) -> Parsed<Vec<Entry>> {
        self.list("{", "}", |parser| {
            if parser.eat("..") {
                return parser.expression().map(Entry::Spread);
            }
            let (name, value) = (parser.label()?, parser.expression()?);
            match name {
                Some(name) => Ok(Entry::Named(name, value)),
                None if parser.peek() == "=" => {
                    Err(parser.report(parser.expectation("`:`").hint("a record's field is written `name: value`")))
                }
                None if value.field_name().is_some() => Ok(Entry::Bare(value)),
                None => {
                    let error = Diagnostic::error("this field needs a name").at(value.span);
                    Err(parser.report(error.hint("write `name: value`")))
                }
            }
        })
    }

    fn conditional(&mut self) -> Parsed<ExprKind> {
        let mut branches = Vec::new();
        while self.eat("if") {
            branches.push((self.condition()?, self.block()?));
            if !self.eat("else") {
                return Ok(ExprKind::If(branches, None));
            }
        }
        Ok(ExprKind::If(branches, Some(self.block()?)))
    }
}
