//! Types, and the fields of events.

use super::{Parsed, Parser};
use crate::syntax::ast::*;
use crate::syntax::lexer::TokenKind;

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Parsed<Type> {
        self.nested(|parser| {
            let start = parser.token().span;
            let kind = if parser.peek() == "{" {
                TypeKind::Record(parser.fields()?)
            } else if parser.peek() == "type" && parser.text_ahead(1) == "(" {
                parser.advance();
                TypeKind::Of(Box::new(parser.enclosed("(", ")")?))
            } else {
                TypeKind::Named(parser.name("a type")?, parser.type_arguments()?)
            };
            let ty = Type { kind, span: parser.since(start) };
            Ok(match parser.eat_on_line("?") {
                true => Type { kind: TypeKind::Optional(Box::new(ty)), span: parser.since(start) },
                false => ty,
            })
        })
    }

    fn type_arguments(&mut self) -> Parsed<Vec<Type>> {
        if !self.eat_on_line("<") {
            return Ok(Vec::new());
        }
        let mut arguments = vec![self.ty()?];
        while self.eat(",") {
            arguments.push(self.ty()?);
        }
        if self.peek() == ">=" {
            // In `list<int>= []`, the `=` is left to be read next.
            self.tokens[self.at].span.start += 1;
        } else {
            self.expect(">")?;
        }
        Ok(arguments)
    }

    pub(super) fn fields(&mut self) -> Parsed<Vec<FieldDeclaration>> {
        self.list("{", "}", Self::field)
    }

    fn field(&mut self) -> Parsed<FieldDeclaration> {
        let name = self.word("a field's name")?;
        self.expect(":")?;
        let mut field = FieldDeclaration { name, ty: self.ty()?, from: None, spelling: None, default: None };
        // On a new line, `from: text` is the next field.
        while self.text_ahead(1) != ":" {
            if field.from.is_none() && self.eat("from") {
                field.from = Some(self.quoted()?);
            } else if field.spelling.is_none() && self.eat("as") {
                field.spelling = Some(match self.token().kind {
                    TokenKind::Word => Spelling::Unit(self.word("a unit")?),
                    _ => Spelling::Pattern(self.quoted()?),
                });
            } else if field.default.is_none() && self.eat("=") {
                field.default = Some(self.expression()?);
            } else {
                break;
            }
        }
        Ok(field)
    }
}
