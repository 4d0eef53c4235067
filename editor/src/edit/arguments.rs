//! The arguments of one step.

use tappet_language::syntax::ast::{self, ExprKind, ItemKind};
use tappet_language::syntax::parse;

use super::{Done, Editor};
use crate::Refusal;
use crate::outline::Form;

impl Editor<'_, '_> {
    pub(super) fn set_argument(&mut self, id: &str, name: &str, value: &str) -> Done {
        let step = self.outline.step(id)?;
        let unknown = || format!("`{}` has no parameter `{name}`", step.title());
        let call = match step.form {
            Form::By(key) if name == "key" => {
                self.splices.overwrite(key.span.range(), checked_key(value)?);
                return Ok(());
            }
            Form::Call(call, _) => call,
            _ => return Err(unknown()),
        };
        let &(parameter, written) = step.values.iter().find(|(it, _)| it.name.text == name).ok_or_else(unknown)?;
        match (written, value.trim().is_empty()) {
            (Some(written), false) => self.splices.overwrite(written.span.range(), checked_value(name, value)?),
            (None, false) => self.append_argument(call, &format!("{name}: {}", checked_value(name, value)?)),
            (_, true) if parameter.default.is_none() => return Err(format!("`{}` needs `{name}`", step.title())),
            (None, true) => {}
            (Some(written), true) => {
                let index = call.arguments.iter().position(|it| it.value.span == written.span).ok_or_else(unknown)?;
                // Those that follow by position would move up.
                let ports = step.ports.iter().map(|port| (port.name.as_str(), port.argument));
                let given: Vec<_> =
                    step.values.iter().map(|(it, value)| (it.name.text.as_str(), *value)).chain(ports).collect();
                self.remove_argument(call, index);
                for later in call.arguments[index + 1..].iter().filter(|it| it.name.is_none()) {
                    let named = given.iter().find(|(_, value)| value.is_some_and(|it| it.span == later.value.span));
                    if let Some((name, _)) = named {
                        self.splices.insert(later.value.span.start as usize, format!("{name}: "));
                    }
                }
            }
        }
        Ok(())
    }

    pub(super) fn append_argument(&mut self, call: &ast::Call, argument: &str) {
        match call.arguments.last() {
            Some(last) => self.splices.insert(last.value.span.end as usize, format!(", {argument}")),
            None => self.splices.insert(call.span.end as usize - 1, argument),
        }
    }

    /// With one of the commas beside it.
    pub(super) fn remove_argument(&mut self, call: &ast::Call, index: usize) {
        let start = |it: &ast::Argument| it.name.as_ref().map_or(it.value.span.start, |name| name.span.start) as usize;
        let (argument, previous) = (&call.arguments[index], call.arguments[..index].last());
        let range = match (previous, call.arguments.get(index + 1)) {
            (_, Some(next)) => start(argument)..start(next),
            (Some(previous), None) => previous.value.span.end as usize..argument.value.span.end as usize,
            (None, None) => start(argument)..call.span.end as usize - 1,
        };
        self.splices.replace(range, "");
    }
}

/// Refuses text that is not exactly one expression, as it would change what stands around it.
pub fn checked_value<'v>(name: &str, value: &'v str) -> Result<&'v str, Refusal> {
    let value = value.trim();
    expression_kind(name, value).map(|_| value)
}

pub fn checked_key(key: &str) -> Result<&str, Refusal> {
    match expression_kind("key", key.trim())? {
        ExprKind::Pipe(..) | ExprKind::By(..) => Err("a key cannot be a pipe; put it in parentheses".into()),
        _ => Ok(key.trim()),
    }
}

fn expression_kind(name: &str, value: &str) -> Result<ExprKind, Refusal> {
    if value.is_empty() {
        return Err(format!("`{name}` needs a value"));
    }
    let text = format!("let value = ({value})");
    let (file, errors) = parse(0, &text);
    if let Some(error) = errors.first() {
        return Err(format!("`{name}` does not parse: {}", error.title));
    }
    match file.items.into_iter().next().filter(|item| item.span.end as usize == text.len()).map(|item| item.kind) {
        Some(ItemKind::Let(ast::Definition {
            value: ast::Expr { kind: ExprKind::Parenthesized(inner), .. }, ..
        })) => Ok(inner.kind),
        _ => Err(format!("`{name}` must be one value")),
    }
}
