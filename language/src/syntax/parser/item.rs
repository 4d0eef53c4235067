//! Declarations.

use super::{Parsed, Parser};
use crate::limits::DIAGNOSTICS_MAX;
use crate::syntax::ast::*;
use crate::syntax::lexer::TokenKind;

pub(super) const KEYWORDS: [&str; 14] = [
    "event", "input", "let", "output", "param", "fn", "extern", "machine", "pattern", "operator", "use", "context",
    "test", "summary",
];

const INPUT_OPTIONS: [&str; 7] = ["late", "as", "early", "live", "zone", "year", "matching"];

impl Parser<'_> {
    pub(super) fn items(&mut self) -> Vec<Item> {
        let mut items = Vec::new();
        loop {
            while self.eat(";") {}
            if self.at_end() || self.errors.len() > DIAGNOSTICS_MAX {
                return items;
            }
            let (start, first, errors_before) = (self.at, self.token().span, self.errors.len());
            self.deepest = 0;
            let kind = match self.item().and_then(|kind| self.end_of_line().map(|()| kind)) {
                Ok(kind) if self.errors.len() == errors_before => Some(kind),
                result => {
                    if result.is_err() {
                        self.skip_item(start);
                    }
                    self.declared_name(start).map(ItemKind::Broken)
                }
            };
            items.extend(kind.map(|kind| Item { kind, span: self.since(first) }));
        }
    }

    fn skip_item(&mut self, start: usize) {
        if self.at == start {
            self.advance();
        }
        // A program may be indented as a whole, as in a Rust string.
        let column = |parser: &Self, at: usize| {
            let before = &parser.text[..parser.tokens[at].span.start as usize];
            before.len() - before.trim_end_matches([' ', '\t']).len()
        };
        let margin = column(self, start);
        let is_misspelt =
            |word: &str, keyword: &str| (5..10).contains(&word.len()) && strsim::osa_distance(word, keyword) == 1;
        let is_keyword = |word: &str| KEYWORDS.iter().any(|keyword| *keyword == word || is_misspelt(word, keyword));
        while !self.at_end() {
            if self.token().starts_line && is_keyword(self.peek()) && column(self, self.at) <= margin {
                return;
            }
            self.advance();
        }
    }

    /// The name of the declaration that starts at token `start`.
    fn declared_name(&self, start: usize) -> Option<Name> {
        let is_extern = &self.text[self.tokens[start].span.range()] == "extern";
        let token = self.tokens.get(start + 1 + usize::from(is_extern))?;
        (token.kind == TokenKind::Word).then(|| Name { text: self.text[token.span.range()].into(), span: token.span })
    }

    fn item(&mut self) -> Parsed<ItemKind> {
        let keyword = self.peek();
        if !KEYWORDS.contains(&keyword) {
            let error = self.expectation("a declaration");
            let error = match error.hint {
                Some(_) => error,
                None => error
                    .hint("a declaration starts with a word such as `event`, `input`, `let`, `output` or `machine`")
                    .suggest(keyword, KEYWORDS),
            };
            return Err(self.report(error));
        }
        self.advance();
        Ok(match keyword {
            "event" => ItemKind::Event(Event { name: self.name("the event's name")?, fields: self.fields()? }),
            "input" => ItemKind::Input(self.input()?),
            "let" => ItemKind::Let(self.definition()?),
            "output" => ItemKind::Output(self.definition()?),
            "param" => ItemKind::Param(self.definition()?),
            "fn" => ItemKind::Function(self.function()?),
            "extern" => {
                self.expect("fn")?;
                let signature = self.signature()?;
                self.expect("->")?;
                let result = self.ty()?;
                let link = if self.eat_on_line("from") { Some(self.quoted()?) } else { None };
                ItemKind::Extern(Extern { signature, result, link })
            }
            "machine" => ItemKind::Machine(self.machine()?),
            "pattern" => ItemKind::Pattern(self.pattern()?),
            "operator" => {
                let signature = self.signature()?;
                self.expect("=")?;
                ItemKind::Operator(Operator { signature, body: self.expression()? })
            }
            "use" => ItemKind::Use(self.quoted()?),
            "context" => {
                self.expect("by")?;
                let key = self.expression()?;
                self.expect("per")?;
                ItemKind::Context { key, period: self.expression()? }
            }
            "test" => ItemKind::Test(self.test()?),
            _ => ItemKind::Summary(self.summary()?),
        })
    }

    fn input(&mut self) -> Parsed<Input> {
        let name = self.name("the input's name")?;
        self.expect(":")?;
        let ty = self.ty()?;
        let mut options = Vec::new();
        loop {
            self.eat_on_line(",");
            if !INPUT_OPTIONS.contains(&self.peek()) {
                if self.token().starts_line || self.peek() == ";" {
                    return Ok(Input { name, ty, options });
                }
                let error = self
                    .expectation("an option of the input")
                    .note("the options are `late`, `as arrived`, `early`, `live`, `zone`, `year` and `matching`");
                return Err(self.report(error.suggest(self.peek(), INPUT_OPTIONS)));
            }
            let word = self.word("an option")?;
            let option = match word.text.as_str() {
                "late" if self.eat("any") => InputOption::LateAny,
                "late" => InputOption::Late(self.expression()?),
                "as" => self.expect("arrived").map(|()| InputOption::AsArrived)?,
                "early" => InputOption::Early(self.expression()?),
                "live" => InputOption::Live,
                "zone" => InputOption::Zone(self.expression()?),
                "year" => InputOption::Year(self.expression()?),
                _ => InputOption::Matching(self.regular_expression()?),
            };
            options.push((word, option));
        }
    }

    pub(super) fn signature(&mut self) -> Parsed<Signature> {
        Ok(Signature { name: self.name("a name")?, parameters: self.list("(", ")", Self::parameter)? })
    }

    fn parameter(&mut self) -> Parsed<Parameter> {
        let mode = match self.peek() {
            _ if self.ahead(1).kind != TokenKind::Word => Mode::Plain,
            "var" => Mode::Var,
            "shared" => Mode::Shared,
            _ => Mode::Plain,
        };
        if mode != Mode::Plain {
            self.advance();
        }
        let name = self.name("a parameter's name")?;
        let kind = match () {
            () if !self.eat(":") => ParameterKind::Any,
            () if self.eat("stream") => ParameterKind::Stream,
            () if self.eat("summary") => ParameterKind::Summary,
            () if self.eat("fn") => ParameterKind::Function(self.result_type()?),
            () => ParameterKind::Typed(self.ty()?),
        };
        let default = if self.eat("=") { Some(self.expression()?) } else { None };
        Ok(Parameter { mode, name, kind, default })
    }

    fn result_type(&mut self) -> Parsed<Option<Type>> {
        if self.eat("->") { self.ty().map(Some) } else { Ok(None) }
    }

    fn function(&mut self) -> Parsed<Function> {
        Ok(Function { signature: self.signature()?, result: self.result_type()?, body: self.block()? })
    }

    fn summary(&mut self) -> Parsed<Summary> {
        let signature = self.signature()?;
        let mut summary = Summary { signature, requirements: Vec::new(), variables: Vec::new(), methods: Vec::new() };
        self.lines(|parser| {
            match () {
                () if parser.eat("require") => summary.requirements.push(parser.requirement()?),
                () if parser.eat("var") => summary.variables.push(parser.variable()?),
                () if parser.eat("fn") => summary.methods.push(parser.function()?),
                () => return Err(parser.expected("`var` or `fn`")),
            }
            Ok(())
        })?;
        Ok(summary)
    }

    pub(super) fn requirement(&mut self) -> Parsed<Requirement> {
        let condition = self.expression()?;
        self.expect(",")?;
        Ok(Requirement { condition, message: self.expression()? })
    }

    fn test(&mut self) -> Parsed<Test> {
        let name = self.quoted()?;
        let mut actions = Vec::new();
        self.lines(|parser| {
            let start = parser.token().span;
            actions.push(parser.test_action().map(|action| (parser.since(start), action))?);
            Ok(())
        })?;
        Ok(Test { name, actions })
    }

    fn test_action(&mut self) -> Parsed<TestAction> {
        Ok(match () {
            () if self.eat("send") => TestAction::Send(self.name("an input's name")?, self.entries()?),
            () if self.eat("wait") => TestAction::Wait(self.expression()?),
            () if self.eat("end") => TestAction::End,
            () if self.eat("expect") => match self.text_ahead(1) != "{" && self.eat("nothing") {
                true => TestAction::ExpectNothing,
                false => TestAction::Expect(self.name("an output's name, or `nothing`")?, self.entries()?),
            },
            () => {
                let error = self.expectation("`send`, `wait`, `end` or `expect`");
                return Err(self.report(error.suggest(self.peek(), ["send", "wait", "end", "expect"])));
            }
        })
    }
}
