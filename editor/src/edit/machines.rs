//! Machines, their states and their transitions.

use tappet_language::Span;
use tappet_language::survey::Kind;
use tappet_language::syntax::ast::{self, ItemKind};
use tappet_language::syntax::node::Node;

use super::arguments::checked_value;
use super::declarations::{Place, checked_name};
use super::splices::indent_at;
use super::{Done, Editor, TransitionText, filled};
use crate::Refusal;
use crate::machines::{IMPLICIT_STATE, states, transitions, written};
use crate::position::line_start;

impl<'a> Editor<'_, 'a> {
    fn machine(&self, name: &str) -> Result<(&'a ast::Machine, Span), Refusal> {
        let found = self.program.items().iter().find_map(|item| match &item.kind {
            ItemKind::Machine(machine) if machine.signature.name.text == name => Some((machine, item.span)),
            _ => None,
        });
        found.ok_or_else(|| format!("this file has no machine `{name}` that parses"))
    }

    fn transition(&self, machine: &str, index: usize) -> Result<&'a ast::Transition, Refusal> {
        let found = transitions(self.machine(machine)?.0).nth(index);
        found.map(|(_, transition)| transition).ok_or_else(|| format!("`{machine}` has no such transition"))
    }

    pub(super) fn add_machine(&mut self, name: &str, parameters: &str, state: &str) -> Done {
        let (name, state) = (self.check_new_name(Kind::Callable, name)?, checked_state(state)?);
        self.declare(Place::Machines, format!("machine {name}({}) {{\n  state {state} {{}}\n}}", parameters.trim()));
        Ok(())
    }

    pub(super) fn add_state(&mut self, machine: &str, name: &str) -> Done {
        let ((found, span), name) = (self.machine(machine)?, checked_state(name)?);
        if state(found, name).is_ok() {
            return Err(format!("`{machine}` already has a state `{name}`"));
        }
        // The diagram has shown that state, and instances are to go on starting in it.
        let implicit = (states(found).next().is_none() && name != IMPLICIT_STATE).then_some(IMPLICIT_STATE);
        let lines: Vec<_> = implicit.into_iter().chain([name]).map(|name| format!("state {name} {{}}")).collect();
        self.append_in_braces(span, &lines.join("\n"));
        Ok(())
    }

    pub(super) fn remove_state(&mut self, machine: &str, name: &str) -> Done {
        let (found, _) = self.machine(machine)?;
        let span = state(found, name)?;
        for (_, transition) in transitions(found).filter(|(_, it)| !span.contains(it.head)) {
            if transition.target.as_ref().is_some_and(|target| target.text == name) {
                self.splices.remove_line(Node::Transition(transition).span());
            }
        }
        self.splices.remove_line(span);
        Ok(())
    }

    pub(super) fn add_transition(&mut self, machine: &str, from: Option<&str>, text: &TransitionText) -> Done {
        let (found, whole) = self.machine(machine)?;
        let has_states = states(found).next().is_some();
        let holder =
            from.filter(|&name| has_states || name != IMPLICIT_STATE).map_or(Ok(whole), |it| state(found, it))?;
        let line =
            head(found, text)? + &filled(&text.action).map(|action| format!(" {}", block(action))).unwrap_or_default();
        self.append_in_braces(holder, &line);
        Ok(())
    }

    pub(super) fn set_transition(&mut self, machine: &str, index: usize, text: &TransitionText) -> Done {
        let transition = self.transition(machine, index)?;
        let old = written(self.program, None, transition);
        if (&*old.trigger, filled(&old.guard), filled(&old.to))
            != (text.trigger.trim(), filled(&text.guard), filled(&text.to))
        {
            let head = head(self.machine(machine)?.0, text)?;
            // The guard comes back with its own comments.
            if let Some(guard) = transition.guard.as_ref().filter(|_| filled(&text.guard).is_some()) {
                self.splices.overwrite(guard.span.range(), "");
            }
            self.splices.replace(transition.head.range(), &head);
        }
        let after_head = transition.head.end as usize..Node::Transition(transition).span().end as usize;
        let indent = format!("\n{}", indent_at(self.program.text, transition.head.start as usize));
        match (filled(&text.action), &transition.action) {
            (action, _) if action == filled(&old.action) => {}
            (None, _) => self.splices.replace(after_head, ""),
            (Some(action), Some(old)) => self.splices.overwrite(old.span.range(), block(action).replace('\n', &indent)),
            (Some(action), None) => {
                self.splices.insert(after_head.end, format!(" {}", block(action).replace('\n', &indent)))
            }
        }
        Ok(())
    }

    pub(super) fn remove_transition(&mut self, machine: &str, index: usize) -> Done {
        let span = Node::Transition(self.transition(machine, index)?).span();
        self.splices.remove_line(span);
        Ok(())
    }

    /// Adds lines before the brace that ends `holder`.
    fn append_in_braces(&mut self, holder: Span, lines: &str) {
        let (text, brace) = (self.program.text, holder.end as usize - 1);
        let indent = indent_at(text, holder.start as usize);
        let lines: String = lines.lines().map(|line| format!("{indent}  {line}\n")).collect();
        if self.splices.starts_line(brace) {
            self.splices.insert(line_start(text, brace), lines);
        } else {
            self.splices.overwrite(text[..brace].trim_end().len()..brace, format!("\n{lines}{indent}"));
        }
    }
}

fn state(machine: &ast::Machine, name: &str) -> Result<Span, Refusal> {
    let found = states(machine).find(|(state, _)| state.name.text == name);
    found.map(|(_, span)| span).ok_or_else(|| format!("`{}` has no state `{name}`", machine.signature.name.text))
}

fn checked_state(name: &str) -> Result<&str, Refusal> {
    match checked_name(name)? {
        "done" => Err("`done` frees the instance, so no state can have that name".into()),
        name => Ok(name),
    }
}

/// All of a transition but its action.
fn head(machine: &ast::Machine, text: &TransitionText) -> Result<String, Refusal> {
    let trigger = text.trigger.trim();
    let guard = filled(&text.guard).map(|guard| checked_value("guard", guard)).transpose()?;
    let mut head = match (trigger.split_once(char::is_whitespace).unwrap_or((trigger, "")), guard) {
        (("on", stream), _) => format!("on {}", checked_name(stream)?),
        ((word @ ("after" | "at"), value), _) => format!("{word} {}", checked_value(word, value)?),
        (("when" | "always", ""), Some(_)) => "when".to_owned(),
        (("always", ""), None) => "always".to_owned(),
        (("when", ""), None) => return Err("`when` needs a guard".into()),
        _ => return Err("a trigger is `on STREAM`, `on end`, `after DURATION`, `at TIME`, `when` or `always`".into()),
    };
    if let Some(guard) = guard {
        head += &format!("{} {guard}", if head == "when" { "" } else { " if" });
    }
    match filled(&text.to) {
        Some(IMPLICIT_STATE) if states(machine).next().is_none() => {}
        Some("done") => head += " -> done",
        Some(target) => head += &state(machine, target).map(|_| format!(" -> {target}"))?,
        None => {}
    }
    Ok(head)
}

fn block(action: &str) -> String {
    match action.contains(['\n', '#']) {
        true => format!("{{\n{}}}", action.lines().map(|line| format!("  {line}\n")).collect::<String>()),
        false => format!("{{ {action} }}"),
    }
}
