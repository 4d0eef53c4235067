//! Adding, connecting and removing steps.
//!
//! A stream that a second step is to read needs a name, so the pipe that makes it is moved into a `let`.

use tappet_language::survey::{Kind, makes_stream, signature};
use tappet_language::syntax::ast::{Expr, ExprKind, Item, ItemKind, Outputs};
use tappet_language::syntax::node::Node;

use super::arguments::{checked_key, checked_value};
use super::declarations::Place;
use super::splices::{Piece, indent_at};
use super::{Done, Editor, NewOperator, filled};
use crate::outline::{Form, Step, StreamRef, takes_stream};
use crate::position::line_start;
use crate::{Refusal, scope};

impl<'a> Editor<'_, 'a> {
    /// The text that stands for a stream anywhere in the program.
    fn name_of(&mut self, stream: &StreamRef) -> Result<String, Refusal> {
        let step = self.outline.step(&stream.node)?;
        let name = if step.is_named { step.declared.to_owned() } else { self.move_into_let(step) };
        match (stream.output.as_deref(), &step.outputs[..]) {
            (None, []) => Ok(name),
            (None, [only]) => Ok(format!("{name}.{only}")),
            (None, _) => Err(format!("`{}` has several outputs; choose one", step.title())),
            (Some(output), outputs) if outputs.contains(&output) => Ok(format!("{name}.{output}")),
            (Some(output), _) => Err(format!("`{}` has no output `{output}`", step.title())),
        }
    }

    fn move_into_let(&mut self, step: &Step<'_>) -> String {
        if let Some((_, name)) = self.given.iter().find(|(id, _)| *id == step.id) {
            return name.clone();
        }
        let name = self.free_name(Kind::Value, &result_name(step.title()));
        let pipe = self.splices.cut(step.whole.range(), &name);
        self.declare_before(step.item, Piece::from(format!("let {name} = ")).then(pipe));
        self.given.push((step.id.clone(), name.clone()));
        name
    }

    /// Saves the steps that are written inside an argument that is about to go.
    fn keep_steps_of(&mut self, argument: &Expr) {
        let mut inside = self.outline.steps.iter().filter(|step| argument.span.contains(step.whole));
        if let Some(outermost) = inside.next_back() {
            self.move_into_let(outermost);
        }
    }

    /// Puts `new` in the place of an argument, and keeps the steps that were written there.
    fn take_out(&mut self, argument: &Expr, new: &str) {
        self.keep_steps_of(argument);
        self.splices.replace(argument.span.range(), new);
    }

    pub(super) fn add_output(&mut self, name: &str, from: &StreamRef) -> Done {
        let step = self.outline.step(&from.node)?;
        if let ItemKind::Let(definition) = &step.item.kind
            && step.is_named
            && step.outputs.is_empty()
            && (name.trim() == step.declared || self.mentions(step.declared).is_empty())
        {
            let name =
                if name.trim() == step.declared { step.declared } else { self.check_new_name(Kind::Value, name)? };
            let head = step.item.span.start as usize..definition.name.span.end as usize;
            self.splices.mark(head.start);
            self.splices.replace(head, &format!("output {name}"));
            return Ok(());
        }
        let name = self.check_new_name(Kind::Value, name)?;
        self.given.push((String::new(), name.into()));
        let source = self.name_of(from)?;
        self.declare(Place::Pipes, Piece::marked("", &format!("output {name} = {source}")));
        Ok(())
    }

    pub(super) fn add_operator(&mut self, new: &NewOperator) -> Done {
        let from = self.outline.step(&new.from.node)?;
        // Inner pipes move first, as they are part of the outer ones' text.
        let mut others = new.streams.values().map(|it| self.outline.step(&it.node)).collect::<Result<Vec<_>, _>>()?;
        let would_loop = others.iter().any(|other| self.outline.leads(&from.id, &other.id));
        let callee = self.program.named(Kind::Callable, &new.operator).iter().copied().find(|item| makes_stream(item));
        let can_pipe = callee.is_none_or(|item| {
            signature(item).and_then(|it| it.parameters.first()).is_some_and(|first| takes_stream(item, first))
        });
        let is_end = matches!(from.form, Form::Input | Form::Output) || !from.outputs.is_empty();
        let has_several = callee
            .is_some_and(|item| matches!(&item.kind, ItemKind::Machine(it) if matches!(it.outputs, Outputs::Named(_))));
        let branches =
            new.branch || is_end || would_loop || !can_pipe || (has_several && self.outline.is_read(&from.id));
        let name = match filled(&new.name).filter(|_| branches) {
            Some(name) => self.check_new_name(Kind::Value, name)?.to_owned(),
            None => self.free_name(Kind::Value, &result_name(&new.operator)),
        };
        self.given.push((String::new(), name.clone()));
        others.extend(branches.then_some(from));
        others.sort_by_key(|step| step.whole.range().len());
        for step in others.into_iter().filter(|step| !step.is_named) {
            self.move_into_let(step);
        }
        if !branches {
            let call = self.call_text(new, callee, None)?;
            self.extend_pipe(from, &call);
            return Ok(());
        }
        let source = self.name_of(&new.from)?;
        let (head, call) = match can_pipe {
            true => (format!("let {name} = {source} | "), self.call_text(new, callee, None)?),
            false => (format!("let {name} = "), self.call_text(new, callee, Some(source))?),
        };
        self.declare(Place::Pipes, Piece::marked(&head, &call));
        Ok(())
    }

    /// `first` is its first stream, unless that is piped in.
    fn call_text(
        &mut self,
        new: &NewOperator,
        callee: Option<&'a Item>,
        mut first: Option<String>,
    ) -> Result<String, Refusal> {
        let operator = new.operator.as_str();
        let Some((item, signature)) = callee.zip(callee.and_then(signature)) else {
            return match operator {
                "by" => Ok(format!("by {}", checked_key(new.arguments.get("key").map_or("", |key| key))?)),
                "merge" => {
                    let streams = new.streams.values().map(|stream| self.name_of(stream));
                    Ok(format!("merge({})", streams.collect::<Result<Vec<_>, _>>()?.join(", ")))
                }
                _ => Err(format!("there is no operator, machine or pattern `{operator}`")),
            };
        };
        let is_known = |name: &&String| signature.parameters.iter().any(|it| it.name.text == **name);
        if let Some(name) = new.arguments.keys().chain(new.streams.keys()).find(|name| !is_known(name)) {
            return Err(format!("`{operator}` has no parameter `{name}`"));
        }
        let (mut arguments, mut by_name) = (Vec::new(), false);
        for parameter in &signature.parameters[usize::from(first.is_none())..] {
            let (name, is_stream) = (&parameter.name.text, takes_stream(item, parameter));
            let value = match (new.streams.get(name), new.arguments.get(name).filter(|it| !it.trim().is_empty())) {
                _ if is_stream && first.is_some() => first.take(),
                (Some(stream), _) => Some(self.name_of(stream)?),
                (None, Some(value)) => Some(checked_value(name, value)?.to_owned()),
                (None, None) if parameter.default.is_some() => None,
                (None, None) => return Err(format!("`{operator}` needs `{name}`")),
            };
            // The library's parameters are well known, but a bare number says nothing of a machine's.
            by_name |= value.is_none() || (!is_stream && !self.program.in_library(item.span));
            arguments.extend(value.map(|value| if by_name { format!("{name}: {value}") } else { value }));
        }
        match first {
            Some(_) => Err(format!("`{operator}` reads no stream")),
            None => Ok(format!("{operator}({})", arguments.join(", "))),
        }
    }

    /// Adds a step after `from`, on a line of its own if the pipe is written that way.
    fn extend_pipe(&mut self, from: &Step<'_>, call: &str) {
        let (text, end) = (self.program.text, from.whole.end as usize);
        let start = from.own.start as usize;
        if text[line_start(text, start)..start].trim() == "|" {
            let before = format!("\n{}| ", indent_at(text, start));
            self.splices.insert(self.splices.after_comment(end), Piece::marked(&before, call));
        } else {
            self.splices.insert(end, Piece::marked(" | ", call));
        }
    }

    pub(super) fn connect(&mut self, from: &StreamRef, to: &str, port: &str) -> Done {
        let step = self.outline.step(to)?;
        if self.outline.leads(to, &self.outline.step(&from.node)?.id) {
            return Err("that would make a cycle, and streams cannot form one".into());
        }
        let known = step.ports.iter().find(|it| it.name == port);
        if known.is_some_and(|it| it.source.as_ref() == Some(from)) {
            self.splices.mark(step.own.start as usize);
            return Ok(());
        }
        let source = self.name_of(from)?;
        match (known.map(|it| it.argument), step.form) {
            (Some(Some(argument)), _) => self.take_out(argument, &source),
            (Some(None), Form::Call(call, _)) => self.append_argument(call, &format!("{port}: {source}")),
            (None, Form::Call(call, _)) if step.is_merge() => self.append_argument(call, &source),
            _ => return Err(format!("`{}` reads no stream `{port}`", step.title())),
        }
        self.splices.mark(step.own.start as usize);
        Ok(())
    }

    pub(super) fn disconnect(&mut self, to: &str, port: &str) -> Done {
        let step = self.outline.step(to)?;
        let argument = step.ports.iter().find(|it| it.name == port).and_then(|it| it.argument);
        let argument = argument.ok_or_else(|| format!("`{}` reads no stream `{port}`", step.title()))?;
        let (Form::Call(call, _), true) = (step.form, step.is_merge() && step.ports.len() > 1) else {
            return Err(format!("`{}` must read a stream; connect another, or remove the step", step.title()));
        };
        self.keep_steps_of(argument);
        match call.arguments.iter().position(|it| it.value.span == argument.span) {
            Some(index) => self.remove_argument(call, index),
            None => self.splices.replace(step.whole.start as usize..step.own.start as usize, ""),
        }
        self.splices.mark(step.own.start as usize);
        Ok(())
    }

    pub(super) fn remove(&mut self, id: &str) -> Done {
        let step = self.outline.step(id)?;
        let (item, is_read) = (step.item, self.outline.is_read(id));
        let has_steps = self.outline.steps.iter().any(|it| it.item.span == item.span && it.id != id);
        match step.form {
            Form::Output if has_steps || is_read => {
                let start = item.span.start as usize;
                self.splices.overwrite(start..start + "output".len(), "let");
            }
            Form::Input if is_read => {
                return Err(format!("`{}` is still read; remove or reconnect what reads it", step.title()));
            }
            Form::Input | Form::Output => self.splices.remove_line(item.span),
            _ if is_read && !step.outputs.is_empty() => {
                return Err(format!(
                    "the outputs of `{}` are still read; remove or reconnect what reads them",
                    step.title()
                ));
            }
            Form::By(_) | Form::Call(..) => return self.remove_step(step, has_steps),
        }
        Ok(())
    }

    fn remove_step(&mut self, step: &Step<'a>, has_other_steps: bool) -> Done {
        let mut streams = step.ports.iter().filter_map(|port| port.argument);
        let first = streams.next();
        let is_whole_let = step.is_named && !has_other_steps && matches!(step.item.kind, ItemKind::Let(_));
        let mentions = if is_whole_let { self.mentions(step.declared) } else { Vec::new() };
        let no_stream = || format!("`{}` reads no stream that could take its place", step.title());
        // A `let` that would be a mere other name goes too.
        if is_whole_let {
            for mention in mentions {
                self.splices.overwrite(mention.span.range(), self.program.one_line(first.ok_or_else(no_stream)?.span));
            }
            self.splices.remove_line(step.item.span);
            return Ok(());
        }
        let first = first.ok_or_else(no_stream)?;
        streams.for_each(|other| self.keep_steps_of(other));
        if step.whole.start < first.span.start {
            self.splices.replace(step.whole.start as usize..first.span.start as usize, "");
        }
        self.splices.replace(first.span.end as usize..step.whole.end as usize, "");
        Ok(())
    }

    /// Every use of a top-level name.
    fn mentions(&self, wanted: &str) -> Vec<&'a Expr> {
        let mut found = Vec::new();
        for item in self.program.items() {
            Node::Item(item).visit(&mut |node| match node {
                Node::Expr(expr @ Expr { kind: ExprKind::Name(name), .. })
                    if name.text == wanted && scope::find(item, name).is_none() =>
                {
                    found.push(expr);
                }
                _ => {}
            });
        }
        found
    }
}

/// A name for what a step gives.
fn result_name(operator: &str) -> String {
    let name = match operator {
        "by" => "keyed",
        "filter" => "filtered",
        "map" => "mapped",
        "merge" => "merged",
        "join" | "left_join" => "joined",
        other => other,
    };
    let mut snake = String::new();
    for character in name.chars() {
        if character.is_uppercase() && snake.ends_with(|last: char| last.is_lowercase()) {
            snake.push('_');
        }
        snake.extend(character.to_lowercase());
    }
    // These mean something in every program.
    if matches!(&*snake, "now" | "key" | "if" | "else" | "and" | "or" | "not" | "in" | "true" | "false" | "null") {
        snake += "_events";
    }
    snake
}
