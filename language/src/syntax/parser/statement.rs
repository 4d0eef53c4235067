//! Statements and blocks.

use super::{Parsed, Parser, RESERVED};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::*;
use crate::syntax::lexer::TokenKind;

const ASSIGNMENTS: [(&str, Option<BinaryOp>); 7] = [
    ("=", None),
    ("+=", Some(BinaryOp::Add)),
    ("-=", Some(BinaryOp::Subtract)),
    ("*=", Some(BinaryOp::Multiply)),
    ("/=", Some(BinaryOp::Divide)),
    ("//=", Some(BinaryOp::FloorDivide)),
    ("%=", Some(BinaryOp::Modulo)),
];

impl Parser<'_> {
    pub(super) fn block(&mut self) -> Parsed<Block> {
        let start = self.token().span;
        let mut statements = Vec::new();
        self.nested(|parser| {
            parser.lines(|parser| {
                statements.push(parser.statement()?);
                parser.end_of_line()
            })
        })?;
        Ok(Block { statements, span: self.since(start) })
    }

    pub(super) fn statement(&mut self) -> Parsed<Stmt> {
        let start = self.token().span;
        Ok(Stmt { kind: self.statement_kind()?, span: self.since(start) })
    }

    fn statement_kind(&mut self) -> Parsed<StmtKind> {
        let is_variable = ASSIGNMENTS.iter().any(|(symbol, _)| *symbol == self.text_ahead(1));
        Ok(match () {
            () if is_variable => self.assignment_or_expression()?,
            () if self.eat("let") => StmtKind::Let(self.definition()?),
            () if self.eat("var") => StmtKind::Var(self.variable()?),
            () if self.eat("for") => {
                let item = self.name("a name for each element")?;
                let value = if self.eat(",") { Some(self.name("a name for each value")?) } else { None };
                self.expect("in")?;
                StmtKind::For { item, value, collection: self.expression()?, body: self.block()? }
            }
            () if self.eat("while") => StmtKind::While(self.condition()?, self.block()?),
            () if self.eat("emit") => {
                let output = if self.at_output_name() { Some(self.name("an output's name")?) } else { None };
                StmtKind::Emit { output, event: self.expression()? }
            }
            () if self.eat("return") => match self.token().starts_line || matches!(self.peek(), ";" | "}") {
                true => StmtKind::Return(None),
                false => StmtKind::Return(Some(self.expression()?)),
            },
            () if self.eat("break") => StmtKind::Break,
            () if self.eat("continue") => StmtKind::Continue,
            () => self.assignment_or_expression()?,
        })
    }

    /// After `emit`: whether a word comes next, and then the start of another expression.
    fn at_output_name(&self) -> bool {
        let (next, text) = (self.ahead(1), self.text_ahead(1));
        let starts_value = text == "{" || text == "if" || (next.kind == TokenKind::Word && !RESERVED.contains(&text));
        self.token().kind == TokenKind::Word && !RESERVED.contains(&self.peek()) && starts_value && !next.starts_line
    }

    fn assignment_or_expression(&mut self) -> Parsed<StmtKind> {
        let target = self.expression()?;
        match ASSIGNMENTS.into_iter().find(|(symbol, _)| self.eat_on_line(symbol)) {
            Some((_, operator)) => Ok(StmtKind::Assign { target, operator, value: self.expression()? }),
            None => Ok(StmtKind::Expr(target)),
        }
    }

    pub(super) fn definition(&mut self) -> Parsed<Definition> {
        let name = self.name("a name")?;
        let ty = if self.eat(":") { Some(self.ty()?) } else { None };
        self.expect("=")?;
        Ok(Definition { name, ty, value: self.expression()? })
    }

    pub(super) fn variable(&mut self) -> Parsed<Variable> {
        let name = self.name("the variable's name")?;
        let ty = if self.eat(":") { Some(self.ty()?) } else { None };
        let value = if self.eat("=") { Some(self.expression()?) } else { None };
        if ty.is_none() && value.is_none() {
            let error = Diagnostic::error(format!("`{}` needs a type or a value", name.text)).at(name.span);
            return Err(self.report(error.hint(format!("write `var {0}: int` or `var {0} = 0`", name.text))));
        }
        Ok(Variable { name, ty, value })
    }

    pub(super) fn condition(&mut self) -> Parsed<Condition> {
        if !self.eat("let") {
            return Ok(Condition { binding: None, value: self.guard()? });
        }
        let binding = Some(self.name("a name")?);
        self.expect("=")?;
        Ok(Condition { binding, value: self.expression()? })
    }

    pub(super) fn guard(&mut self) -> Parsed<Expr> {
        let guard = self.expression()?;
        self.refuse_single_equals().map(|()| guard)
    }

    pub(super) fn refuse_single_equals(&mut self) -> Parsed<()> {
        if self.peek() != "=" {
            return Ok(());
        }
        let error = Diagnostic::error("`=` cannot be used here").at(self.token().span);
        Err(self.report(error.hint("write `==` to compare, or `name: value` to name an argument")))
    }
}
