//! The mistakes in a pattern that show without its types.

use super::mentions::{Mentions, visit_users_code};
use crate::Diagnostic;
use crate::diagnostic::listed;
use crate::limits::PATTERN_STEPS_MAX;
use crate::source::Span;
use crate::syntax::ast::{Expr, ExprKind, Mode, Name, Parameter, ParameterKind, Pattern, Step, StmtKind};
use crate::syntax::node::Node;

/// `streams` are the names of the parameters that are streams.
pub fn mistakes(pattern: &Pattern, streams: &[&str]) -> Vec<Diagnostic> {
    let name = &pattern.signature.name;
    let Some(first) = pattern.steps.first() else {
        let error = Diagnostic::error(format!("`{}` has no steps", name.text)).at(name.span);
        return vec![error.hint("a step is written `name: stream if …`, before the `emit`")];
    };
    if let Some(extra) = pattern.steps.get(PATTERN_STEPS_MAX) {
        let error = Diagnostic::error(format!("a pattern has at most {PATTERN_STEPS_MAX} steps")).at(extra.span);
        return vec![error.hint("write steps that are alike as a repeat, such as `{3}`")];
    }
    let mut errors = Vec::new();
    let parameters = &pattern.signature.parameters;
    if first.name.is_none() {
        let error = Diagnostic::error("a pattern cannot start with `not`").at(first.span);
        let error = error.note("an attempt starts with an event, and `within` is measured from it");
        errors.push(error.hint("put a step before it, or use `silence(span)` to find a key that has gone quiet"));
    } else if parameters.iter().any(|it| it.mode == Mode::Shared && it.name.text == first.stream.text) {
        let error = Diagnostic::error("the first step cannot read a shared stream").at(first.stream.span);
        errors.push(error.note("a shared event has no key, so it cannot start an attempt"));
    }
    let step_names = pattern.steps.iter().filter_map(|step| step.name.as_ref());
    for name in parameters.iter().map(|it| &it.name).chain(step_names).filter(|it| it.text == "now") {
        let error = Diagnostic::error("in a pattern, `now` is always the clock").at(name.span);
        errors.push(error.hint("choose another name"));
    }
    // A parameter that is declared as `stream` has had this error already.
    let is_end = |it: &&Parameter| it.name.text == "end" && matches!(it.kind, ParameterKind::Typed(_));
    if let Some(end) = parameters.iter().find(is_end).filter(|_| streams.contains(&"end")) {
        let error = Diagnostic::error("a pattern's stream cannot be called `end`").at(end.name.span);
        errors.push(error.note("`on end` is the end of the input").hint("choose another name"));
    }
    for (index, step) in pattern.steps.iter().enumerate() {
        errors.extend(name_mistake(pattern, index));
        match stream_mistake(pattern, step, streams) {
            Some(error) => errors.push(error),
            None => errors.extend(guard_mistakes(pattern, index, streams)),
        }
    }
    action_mistakes(pattern, streams, &mut errors);
    errors.extend(fields_of_lists(pattern));
    errors
}

fn step_called<'p>(steps: &'p [Step], name: &str) -> Option<&'p Name> {
    steps.iter().filter_map(|step| step.name.as_ref()).find(|it| it.text == name)
}

fn name_mistake(pattern: &Pattern, index: usize) -> Option<Diagnostic> {
    let name = pattern.steps[index].name.as_ref()?;
    let parameter = pattern.signature.parameters.iter().map(|it| &it.name).find(|it| it.text == name.text);
    let first = parameter.or_else(|| step_called(&pattern.steps[..index], &name.text))?;
    let error = Diagnostic::error(format!("`{}` is declared twice", name.text)).at(name.span);
    Some(error.label(first.span, "first here").hint("give the step a name of its own"))
}

fn stream_mistake(pattern: &Pattern, step: &Step, streams: &[&str]) -> Option<Diagnostic> {
    let Name { text, span } = &step.stream;
    if streams.contains(&text.as_str()) {
        return None;
    }
    let error = Diagnostic::error(format!("`{}` has no stream `{text}`", pattern.signature.name.text)).at(*span);
    let error = match streams {
        [] => error.hint(format!("add it as a parameter, as in `{text}: Event`")),
        _ => error.note(format!("a step reads one of the pattern's own streams: {}", listed(streams))),
    };
    Some(error.suggest(text, streams.iter().copied()))
}

/// An error for the name of a stream where it stands for no event.
fn no_event(name: &Name, earlier: &[Step]) -> Diagnostic {
    let error = Diagnostic::error(format!("there is no `{}` event here", name.text)).at(name.span);
    let error = error.note("a stream's name stands for its event only in the guard of a step that reads that stream");
    match earlier.iter().rev().filter(|step| step.stream.text == name.text).find_map(|step| step.name.as_ref()) {
        Some(step) => error.fix(format!("did you mean `{}`, the step that took it?", step.text), &step.text),
        None => error,
    }
}

fn guard_mistakes(pattern: &Pattern, index: usize, streams: &[&str]) -> Vec<Diagnostic> {
    let (earlier, step, later) = (&pattern.steps[..index], &pattern.steps[index], &pattern.steps[index + 1..]);
    let mentions = step.guard.as_ref().map(Mentions::in_expr).unwrap_or_default();
    let mistake = |name: &Name| {
        let text = name.text.as_str();
        let too_early = || Diagnostic::error(format!("`{text}` has not taken an event yet")).at(name.span);
        if text == step.stream.text || step_called(earlier, text).is_some() {
            None
        } else if streams.contains(&text) {
            Some(no_event(name, earlier))
        } else if step.name.as_ref().is_some_and(|own| own.text == text) {
            let hint = format!("the event that is being tested is `{}`", step.stream.text);
            step.repeat.is_none().then(|| too_early().hint(hint))
        } else {
            let error = too_early().label(step_called(later, text)?.span, "this step comes later");
            Some(error.hint(format!("move the test to the guard of `{text}`")))
        }
    };
    mentions.free().filter_map(mistake).collect()
}

fn action_mistakes(pattern: &Pattern, streams: &[&str], errors: &mut Vec<Diagnostic>) {
    let mentions = Mentions::in_block(&pattern.action);
    let is_stream = |name: &&Name| streams.contains(&&*name.text) && step_called(&pattern.steps, &name.text).is_none();
    errors.extend(mentions.free().filter(is_stream).map(|name| no_event(name, &pattern.steps)));

    // The machine runs the user's code inside its own loops, which that code must not leave.
    let (mut emits, mut loops) = (false, Vec::<Span>::new());
    visit_users_code(pattern, |node| {
        let Node::Stmt(statement) = node else { return };
        let error = |title: &str| Diagnostic::error(title).at(statement.span);
        match &statement.kind {
            StmtKind::Emit { .. } => emits = true,
            StmtKind::For { body, .. } | StmtKind::While(_, body) => loops.push(body.span),
            StmtKind::Return(_) => {
                errors.push(error("a pattern has nothing to return from").hint("put the `emit` inside an `if`"));
            }
            StmtKind::Break | StmtKind::Continue if !loops.iter().rev().any(|it| it.contains(statement.span)) => {
                errors.push(error("this is not inside a `for`"));
            }
            _ => {}
        }
    });
    // A `fn` can emit too.
    let calls = pattern.action.statements.iter().any(|it| !matches!(it.kind, StmtKind::Let(_) | StmtKind::Var(_)));
    if !emits && !calls {
        let name = &pattern.signature.name;
        let error = Diagnostic::error(format!("`{}` emits nothing", name.text)).at(name.span);
        errors.push(error.hint("after the last step, say what a match gives: `emit { … }`"));
    }
}

/// `failures.user`, where `failures` is a repeat.
fn fields_of_lists(pattern: &Pattern) -> Vec<Diagnostic> {
    let (mut errors, hidden) = (Vec::new(), Mentions::in_pattern(pattern).bound);
    let is_list = |name: &Name| {
        pattern.steps.iter().any(|step| step.repeat.is_some() && step.name.iter().any(|it| it.text == name.text))
    };
    visit_users_code(pattern, |node| {
        if let Node::Expr(Expr { kind: ExprKind::Field(record, field), .. }) = node
            && let ExprKind::Name(name) = &record.kind
            && is_list(name)
            && !hidden.contains(name.text.as_str())
        {
            errors.push(field_of_list(name, &field.text));
        }
    });
    errors
}

fn field_of_list(Name { text: name, span }: &Name, field: &str) -> Diagnostic {
    let error = Diagnostic::error(format!("`{name}` is a list, because its step repeats")).at(*span);
    error.hint(match field {
        "len" | "length" | "count" | "size" => format!("for the number of its events, write `{name}.len()`"),
        _ => format!("for one of its events, write `{name}[0].{field}` or `{name}.last().{field}`"),
    })
}
