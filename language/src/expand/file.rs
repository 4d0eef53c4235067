//! The new file: the program's text, with each declaration rewritten where it stands.

use super::Expander;
use super::printed::{Edit, comment_above, splice, start_of, with_comment};
use super::scope::{Meaning, Scope};
use super::uses::is_expanded;
use crate::Diagnostic;
use crate::check::declared;
use crate::limits::FILE_BYTES_MAX;
use crate::source::Span;
use crate::syntax::Precedence;
use crate::syntax::ast::*;
use crate::syntax::node::Node;

impl<'a> Expander<'a> {
    pub(super) fn file(mut self) -> Result<String, Diagnostic> {
        let unit = &self.sources.units[self.sources.program as usize];
        let (mut edits, mut imported) = (Vec::new(), self.imported());
        for item in unit.syntax.items.iter().filter(|item| !is_expanded(item)) {
            let text = match item.kind {
                ItemKind::Use(_) => std::mem::take(&mut imported),
                _ => self.item(item),
            };
            edits.push((item.span, text));
            if !self.pending.is_empty() {
                let above = start_of(with_comment(unit, item.span));
                edits.push((above, paragraphs(std::mem::take(&mut self.pending))));
            }
        }
        for item in unit.syntax.items.iter().filter(|item| is_expanded(item)) {
            edits.push(match self.instances.remove(&item.span) {
                Some(instances) => self.in_place_of(item, instances),
                None => (with_comment(unit, item.span), String::new()),
            });
        }
        if self.is_too_large() {
            let error = Diagnostic::error(format!("`{}` would be too long once expanded", unit.source.name));
            return Err(error.note(format!("the limit is {FILE_BYTES_MAX} bytes")));
        }
        Ok(splice(&unit.source.text, 0..unit.source.text.len(), edits))
    }

    /// A template's comment goes above the first of its machines, and so after what that needs.
    fn in_place_of(&self, template: &Item, mut declarations: Vec<String>) -> Edit {
        let span = with_comment(self.sources.unit(template.span), template.span);
        if let Some(first) = declarations.iter_mut().find(|it| it.starts_with('#') || it.starts_with("machine")) {
            first.insert_str(0, self.sources.text(Span { end: template.span.start, ..span }));
        }
        (span, declarations.join("\n\n"))
    }

    /// What the program needs of the files that it uses.
    fn imported(&mut self) -> String {
        let mut declarations = Vec::new();
        for unit in &self.sources.units[self.sources.program as usize + 1..self.sources.overrides as usize] {
            for item in unit.syntax.items.iter().filter(|it| self.trace.reached.contains(&it.span) && !is_expanded(it))
            {
                let mut text = self.item(item);
                if let ItemKind::Param(_) | ItemKind::Output(_) = item.kind {
                    // Only the program's own can be set, or are written.
                    text.replace_range(..text.find(char::is_whitespace).unwrap_or(0), "let");
                }
                declarations.append(&mut self.pending);
                declarations.push(self.comments_in(comment_above(unit, item.span), &[]) + &text);
            }
        }
        declarations.join("\n\n")
    }

    fn item(&mut self, item: &'a Item) -> String {
        self.current = Some(item);
        let scope = &mut Scope::default();
        let mut edits = match &item.kind {
            ItemKind::Function(function) => {
                let mut edits = self.parameters(&function.signature, scope);
                edits.extend(function.result.iter().flat_map(|ty| self.ty(ty, scope)));
                edits.extend(self.node(Node::Block(&function.body), scope));
                edits
            }
            ItemKind::Machine(machine) => {
                [self.parameters(&machine.signature, scope), self.machine_body(machine, scope)].concat()
            }
            ItemKind::Pattern(pattern) => self.pattern(pattern, scope),
            ItemKind::Test(test) => test.actions.iter().flat_map(|(_, action)| self.test_action(action)).collect(),
            _ => self.children(Node::Item(item), scope),
        };
        edits.extend(declared(item).and_then(|(name, _)| Some((name.span, self.names.of_item(item.span)?.clone()))));
        self.spliced(item.span, edits)
    }

    /// The parameters of a declaration that keeps them.
    fn parameters(&mut self, signature: &'a Signature, scope: &mut Scope<'a>) -> Vec<Edit> {
        let mut edits = Vec::new();
        for Parameter { name, kind, default, .. } in &signature.parameters {
            edits.extend(default.iter().map(|value| self.operand(value, Precedence::Lines, scope)));
            if let ParameterKind::Typed(ty) = kind {
                edits.extend(self.ty(ty, scope));
            }
            let is_function = matches!(kind, ParameterKind::Function(_));
            scope
                .bind(&name.text, if is_function { Meaning::LocalFunction } else { Meaning::Local(name.text.clone()) });
        }
        edits
    }

    fn pattern(&mut self, pattern: &'a Pattern, scope: &mut Scope<'a>) -> Vec<Edit> {
        let mut edits = [self.parameters(&pattern.signature, scope), self.outputs(&pattern.outputs, scope)].concat();
        edits.push(self.operand(&pattern.within, Precedence::Pipe, scope));
        for step in &pattern.steps {
            let counts = step.repeat.iter().flat_map(Repeat::counts);
            edits.extend(counts.map(|count| self.operand(count, Precedence::Pipe, scope)));
            edits.extend(step.name.iter().map(|name| self.local(name, scope)));
            edits.extend(step.guard.iter().map(|guard| self.operand(guard, Precedence::Pipe, scope)));
        }
        edits.extend(self.children(Node::Block(&pattern.action), scope));
        edits
    }

    fn test_action(&mut self, action: &'a TestAction) -> Vec<Edit> {
        let scope = Scope::default();
        match action {
            TestAction::Send(_, entries) | TestAction::Expect(_, entries) => {
                entries.iter().map(|entry| self.entry(entry, entries, &scope)).collect()
            }
            TestAction::Wait(span) => vec![self.operand(span, Precedence::Pipe, &scope)],
            TestAction::End | TestAction::ExpectNothing => Vec::new(),
        }
    }
}

/// Declarations to put before another, set apart by blank lines. A lone comment stays close to what follows.
fn paragraphs(declarations: Vec<String>) -> String {
    let ended = declarations.into_iter().map(|text| if text.ends_with('\n') { text } else { text + "\n\n" });
    format!("\n\n{}", ended.collect::<String>())
}
