//! Each use of a template gets a machine of its own.

use super::Expander;
use super::event_types::is_library_only;
use super::names::capitalised;
use super::printed::{Edit, Printed, between, comment_above, start_of};
use super::scope::{Deferred, Meaning, Scope, words};
use super::uses::Site;
use crate::check::{Kind, declared};
use crate::ir;
use crate::source::Span;
use crate::syntax::Precedence;
use crate::syntax::ast::*;
use crate::syntax::node::Node;

impl<'a> Expander<'a> {
    pub(super) fn instantiate(&mut self, site: &Site<'_, 'a>, machine: &'a Machine, built: &ir::Machine) -> Printed {
        let is_port = |parameter: &Parameter| built.ports.iter().any(|port| port.name == parameter.name.text);
        let streams: Vec<_> = (site.given().filter(|(parameter, _)| is_port(parameter)))
            .map(|(_, value)| (value.span, self.expr(value, &site.scope_of(value, &Scope::default()))))
            .collect();

        let name = self.machine_name(site);
        let (mut inner, mut ports, mut constants) = (self.scope_for(site), Vec::new(), String::new());
        let earlier = std::mem::take(&mut self.pending);
        for (parameter, value) in site.given() {
            let outer = site.scope_of(value, &inner);
            match built.ports.iter().find(|port| port.name == parameter.name.text) {
                Some(port) => ports.push(self.port(parameter, port, &mut inner)),
                None => constants += &self.machine_argument(site, parameter, value, &outer, &mut inner),
            }
        }
        self.path.push(site.call.span);
        let mut edits = self.machine_body(machine, &mut inner);
        self.path.pop();
        let (head, body) = self.head_and_body(site.item, machine);
        edits.push((head, format!("machine {name}({})", ports.join(", "))));
        if let Some(first) = machine.members.first().filter(|_| !constants.is_empty()) {
            let is_variable = matches!(first.kind, MemberKind::Require(_) | MemberKind::Var(_) | MemberKind::Let(_));
            let starts_line = self.is_split(body, first.span);
            let ending = if starts_line { if is_variable { "" } else { "\n" } } else { "\n\n" };
            edits
                .push((between(body, Span { start: body.end, ..body }), format!("\n{}{ending}", constants.trim_end())));
        }
        let text = self.introduction(site) + &self.spliced(site.item.span, edits);
        self.substituted_bytes += text.len();
        let mut declarations = std::mem::replace(&mut self.pending, earlier);
        declarations.push(text);
        match site.item.span.file == self.sources.program {
            true => self.instances.entry(site.item.span).or_default().extend(declarations),
            false => self.pending.extend(declarations),
        }
        self.call_of(site, &name, streams)
    }

    fn call_of(&self, site: &Site<'_, 'a>, name: &str, mut streams: Vec<(Span, Printed)>) -> Printed {
        let is_piped = site.first.is_some_and(|first| streams.first().is_some_and(|(span, _)| *span == first.span));
        let piped = is_piped.then(|| streams.remove(0));
        let rest: Vec<_> = streams.into_iter().map(|(_, stream)| stream.text).collect();
        let call = format!("{name}({})", rest.join(", "));
        match piped {
            None => Printed::atom(call),
            Some((span, first)) => {
                let text = self.spliced(site.whole.span, vec![(span, first.text), (site.call.span, call)]);
                Printed { text, precedence: Precedence::Pipe }
            }
        }
    }

    /// The template's name if this is its only use, and otherwise that after the stream's.
    fn machine_name(&mut self, site: &Site<'_, 'a>) -> String {
        let is_only_use = self.trace.uses.values().filter(|used| used.declaration == site.item.span).count() == 1;
        let own = capitalised(&site.signature.name.text);
        match (self.names.of_item(site.item.span), self.current.and_then(declared)) {
            (Some(name), _) if is_only_use => name.clone(),
            (_, Some((stream, _))) if !is_only_use => {
                self.names.fresh(Kind::Callable, &(capitalised(&stream.text) + &own))
            }
            _ => self.names.fresh(Kind::Callable, &own),
        }
    }

    /// The declaration of a stream parameter.
    fn port(&mut self, parameter: &'a Parameter, port: &ir::Port, inner: &mut Scope<'a>) -> String {
        let event = match &parameter.kind {
            ParameterKind::Typed(ty) => {
                let edits = self.ty(ty, inner);
                self.spliced(ty.span, edits)
            }
            _ => self.event_of(port.stream),
        };
        let (_, name) = self.local(&parameter.name, inner);
        inner.bind(&parameter.name.text, Meaning::Port(name.clone(), event.clone()));
        format!("{}{name}: {event}", if port.shared { "shared " } else { "" })
    }

    /// Binds a parameter that is not a stream, and gives the `let` that it needs in the machine, if any.
    fn machine_argument(
        &mut self,
        site: &Site<'_, 'a>,
        parameter: &'a Parameter,
        value: &'a Expr,
        outer: &Scope<'a>,
        inner: &mut Scope<'a>,
    ) -> String {
        let given = Deferred::new(value, outer);
        if let ParameterKind::Function(_) = parameter.kind {
            // A default can read the parameters before it.
            inner.protect(self.reads(given.expr, &given.scope));
            inner.bind(&parameter.name.text, Meaning::Function(given));
            return String::new();
        }
        let (annotation, printed) = (self.annotation(parameter, value, outer, inner), self.expr(value, outer));
        let is_name = words(&printed.text).eq([printed.text.clone()]);
        if is_name && annotation.is_empty() && inner.foreign.contains(&printed.text) {
            inner.bind(&parameter.name.text, Meaning::Local(printed.text));
            return String::new();
        }
        let text = match (&parameter.kind, &given.body().kind) {
            // The library gives a lone summary a field of its own name.
            (ParameterKind::Summary, ExprKind::Call(call)) if self.sources.in_library(site.item.span) => {
                format!("{{ {}: {} }}", call.name.text, printed.text)
            }
            _ => printed.portable().at_least(Precedence::Pipe),
        };
        format!("let {}{annotation} = {text}\n", self.local(&parameter.name, inner).1)
    }

    /// The edits for a machine's outputs and members.
    pub(super) fn machine_body(&mut self, machine: &'a Machine, scope: &mut Scope<'a>) -> Vec<Edit> {
        // Every transition sees every variable, wherever it is declared.
        let (code, variables): (Vec<_>, Vec<_>) = machine.members.iter().partition(|member| {
            matches!(member.kind, MemberKind::State(_) | MemberKind::Transition(_) | MemberKind::SharedHandler(_))
        });
        let mut edits = Vec::new();
        for member in variables.into_iter().chain(code) {
            match &member.kind {
                // These test the types of the arguments, which are now fixed.
                MemberKind::Require(it) if is_library_only(&it.condition, self.sources) => {
                    edits.push(self.removal(member.span))
                }
                _ => edits.extend(self.node(Node::Member(member), scope)),
            }
        }
        edits.extend(self.outputs(&machine.outputs, scope));
        edits
    }

    pub(super) fn outputs(&mut self, outputs: &'a Outputs, scope: &Scope<'a>) -> Vec<Edit> {
        match outputs {
            Outputs::Inferred => Vec::new(),
            Outputs::One(ty) => self.ty(ty, scope),
            Outputs::Named(outputs) => outputs.iter().flat_map(|(_, ty)| self.ty(ty, scope)).collect(),
        }
    }

    /// Removes `span`, and the space before it.
    fn removal(&self, span: Span) -> Edit {
        let before = self.sources.unit(span).source.text[..span.start as usize].trim_end();
        (Span { start: before.len() as u32, ..span }, String::new())
    }

    /// From `machine` to the end of the parameters, and the `{` that opens the members.
    fn head_and_body(&self, item: &Item, machine: &Machine) -> (Span, Span) {
        let text = &self.sources.unit(item.span).source.text;
        let (tokens, _) = crate::syntax::lexer::tokenize(item.span.file, text, item.span.range());
        let (mut depth, mut head, mut body) = (0, None, start_of(machine.signature.name.span));
        for token in tokens {
            match &text[token.span.range()] {
                "(" | "{" if depth == 0 => (depth, body) = (1, token.span),
                ")" if depth == 1 => (depth, head) = (0, head.or(Some(token.span))),
                "(" | "{" => depth += 1,
                ")" | "}" => depth -= 1,
                _ => {}
            }
        }
        (Span { end: head.map_or(item.span.start, |last| last.end), ..item.span }, body)
    }

    /// The comment above a new machine. That of the program's own template stays where it is.
    fn introduction(&self, site: &Site<'_, 'a>) -> String {
        let (span, mut text) = (site.item.span, String::new());
        if self.sources.in_library(span) {
            text += &format!("# The library's `{}`.\n", site.signature.name.text);
            // After its title, a file's opening comment is about each of its machines.
            let opening = self.sources.unit(span).source.text.lines().take_while(|line| line.starts_with('#'));
            text.extend(opening.skip_while(|line| *line != "#").flat_map(|line| [line, "\n"]));
        }
        if span.file != self.sources.program {
            text += &self.comments_in(comment_above(self.sources.unit(span), span), &[]);
        }
        text + &self.remarks(site, site.call.span)
    }
}
