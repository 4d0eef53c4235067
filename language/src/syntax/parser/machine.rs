//! Machines and patterns.

use super::{Failed, Parsed, Parser};
use crate::diagnostic::Diagnostic;
use crate::syntax::ast::*;

const TRIGGERS: [&str; 5] = ["on", "after", "at", "when", "always"];

impl Parser<'_> {
    pub(super) fn machine(&mut self) -> Parsed<Machine> {
        self.method_calls.clear();
        let (signature, outputs) = (self.signature()?, self.outputs()?);
        let mut members = Vec::new();
        self.lines(|parser| {
            let start = parser.token().span;
            members.push(Member { kind: parser.member()?, span: parser.since(start) });
            Ok(())
        })?;
        Ok(Machine { signature, outputs, members, method_calls: std::mem::take(&mut self.method_calls) })
    }

    fn outputs(&mut self) -> Parsed<Outputs> {
        if !self.eat("->") {
            return Ok(Outputs::Inferred);
        }
        if self.peek() != "(" {
            return self.ty().map(Outputs::One);
        }
        let output = |parser: &mut Self| {
            let name = parser.name("an output's name")?;
            parser.expect(":")?;
            Ok((name, parser.ty()?))
        };
        self.list("(", ")", output).map(Outputs::Named)
    }

    fn member(&mut self) -> Parsed<MemberKind> {
        let member = match () {
            () if TRIGGERS.contains(&self.peek()) => return self.transition().map(MemberKind::Transition),
            () if self.eat("state") => return self.state().map(MemberKind::State),
            () if self.eat("require") => MemberKind::Require(self.requirement()?),
            () if self.eat("let") => MemberKind::Let(self.definition()?),
            () if self.eat("var") => MemberKind::Var(self.variable()?),
            () if self.eat("shared") => match self.peek() {
                "on" => return self.transition().map(MemberKind::SharedHandler),
                _ if self.eat("var") => MemberKind::SharedVar(self.variable()?),
                _ => return Err(self.expected("`var` or `on`")),
            },
            () => {
                let error = self.expectation("`var`, `state` or a transition");
                let words = TRIGGERS.into_iter().chain(["var", "state", "shared"]);
                let error = error.note("a transition starts with `on`, `after`, `at`, `when` or `always`");
                return Err(self.report(error.suggest(self.peek(), words)));
            }
        };
        self.end_of_line().map(|()| member)
    }

    fn state(&mut self) -> Parsed<State> {
        let name = self.name("the state's name")?;
        let mut transitions = Vec::new();
        self.lines(|parser| parser.transition().map(|transition| transitions.push(transition)))?;
        Ok(State { name, transitions })
    }

    fn transition(&mut self) -> Parsed<Transition> {
        let start = self.token().span;
        let (trigger, mut guard) = match () {
            () if self.eat("on") => match self.eat("end") {
                true => (Trigger::End, None),
                false => (Trigger::On(self.name("a stream's name, or `end`")?), None),
            },
            () if self.eat("after") => (Trigger::After(self.expression()?), None),
            () if self.eat("at") => (Trigger::At(self.expression()?), None),
            () if self.eat("when") => (Trigger::Immediate, Some(self.guard()?)),
            () if self.eat("always") => (Trigger::Immediate, None),
            () => {
                let error = self.expectation("`on`, `after`, `at`, `when` or `always`");
                return Err(self.report(error.suggest(self.peek(), TRIGGERS)));
            }
        };
        if guard.is_none() && self.eat("if") {
            guard = Some(self.guard()?);
        }
        let target = if self.eat("->") { Some(self.name("a state's name, or `done`")?) } else { None };
        let head = self.since(start);
        let action = if self.peek() == "{" { Some(self.block()?) } else { None };
        if action.is_some() && self.peek() == "->" {
            let error = Diagnostic::error("the arrow goes before the actions").at(self.token().span);
            return Err(self.report(error.hint("write `-> State { … }`")));
        }
        Ok(Transition { trigger, guard, target, action, head })
    }

    pub(super) fn pattern(&mut self) -> Parsed<Pattern> {
        let (signature, outputs) = (self.signature()?, self.outputs()?);
        self.expect("within")?;
        let within = self.expression()?;
        let (mut strict, mut overlapping) = (false, false);
        while matches!(self.peek(), "strict" | "overlapping") {
            strict |= self.eat("strict");
            overlapping |= self.eat("overlapping");
        }
        let (mut steps, mut statements) = (Vec::new(), Vec::<Stmt>::new());
        self.lines(|parser| {
            let word = parser.peek();
            let names_stream = signature.parameters.iter().any(|it| it.name.text == word);
            if word == "not" || parser.text_ahead(1) == ":" {
                if !statements.is_empty() {
                    return Err(parser.refuse("a step cannot come after the `emit`", "write all the steps first"));
                }
                steps.push(parser.step()?);
            } else if names_stream && statements.is_empty() && parser.text_ahead(1) != "(" {
                return Err(parser.refuse("this step needs a name", &format!("write `name: {word}`")));
            } else {
                statements.push(parser.statement()?);
            }
            parser.end_of_line()
        })?;
        let closing = self.tokens[self.at - 1].span;
        let span = statements.first().map_or(closing, |first| first.span.to(closing));
        Ok(Pattern { signature, outputs, within, strict, overlapping, steps, action: Block { statements, span } })
    }

    fn step(&mut self) -> Parsed<Step> {
        let start = self.token().span;
        let name = if self.eat("not") { None } else { Some(self.name("the step's name")?) };
        if name.is_some() {
            self.expect(":")?;
        }
        if name.is_some() && self.peek() == "not" {
            return Err(self.refuse("a `not` takes no event, so it has no name", "write `not stream if …` alone"));
        }
        let stream = self.name("a stream's name")?;
        let repeat = match self.peek() {
            "?" | "+" | "*" | "{" if name.is_none() => {
                return Err(self.refuse("a `not` cannot repeat", "it already forbids every such event"));
            }
            "*" => return Err(self.refuse("there is no repeat `*`", "for any number of events, write `{0,}`")),
            _ => self.repeat()?,
        };
        let guard = if self.eat_on_line("if") { Some(self.guard()?) } else { None };
        Ok(Step { name, stream, repeat, guard, span: self.since(start) })
    }

    fn refuse(&mut self, title: &str, hint: &str) -> Failed {
        self.report(Diagnostic::error(title).at(self.token().span).hint(hint))
    }

    fn repeat(&mut self) -> Parsed<Option<Repeat>> {
        Ok(Some(match () {
            () if self.eat_on_line("?") => Repeat::Optional,
            () if self.eat_on_line("+") => Repeat::OneOrMore,
            () if self.eat_on_line("{") => {
                let least = self.expression()?;
                let repeat = match self.eat(",") {
                    false => Repeat::Exactly(least),
                    true if self.peek() == "}" => Repeat::AtLeast(least),
                    true => Repeat::Between(least, self.expression()?),
                };
                self.expect("}").map(|()| repeat)?
            }
            () => return Ok(None),
        }))
    }
}
