//! State diagrams, of machines as they are written and of patterns by their steps.

use serde::Serialize;
use tappet_language::Span;
use tappet_language::limits::PATTERN_STEPS_MAX;
use tappet_language::survey::{Kind, signature};
use tappet_language::syntax::ast::{self, Item, ItemKind, MemberKind, Repeat, StmtKind, Trigger};
use tappet_language::syntax::node::Node;

use crate::outline::{Form, Outline, takes_stream};
use crate::position::{Location, Range};
use crate::program::Program;

/// The one state of a machine that declares none, as the compiler names it.
pub const IMPLICIT_STATE: &str = "Start";

#[derive(Serialize)]
pub struct Machine {
    pub id: String,
    pub name: String,
    pub kind: &'static str,
    pub location: Location,
    pub editable: bool,
    pub streams: Vec<String>,
    pub variables: Vec<String>,
    pub states: Vec<State>,
    pub transitions: Vec<Transition>,
}

#[derive(Serialize)]
pub struct State {
    pub name: String,
    pub range: Option<Range>,
}

#[derive(Clone, Serialize)]
pub struct Transition {
    pub from: Option<String>,
    pub to: Option<String>,
    pub trigger: String,
    pub guard: Option<String>,
    pub action: Option<String>,
    pub emits: bool,
    pub range: Range,
}

pub fn all(program: &Program<'_>, outline: &Outline<'_>) -> Vec<Machine> {
    let is_called = |item: &Item| {
        outline.steps.iter().any(|step| matches!(step.form, Form::Call(_, Some(callee)) if callee.span == item.span))
    };
    let visible = program.visible(Kind::Callable).into_iter();
    let shown = visible.filter(|(_, item)| !program.in_library(item.span) || is_called(item));
    shown.filter_map(|(_, item)| diagram(program, item)).collect()
}

/// None unless `item` has a diagram.
pub fn id(program: &Program<'_>, item: &Item) -> Option<String> {
    let name = &signature(item).filter(|_| matches!(item.kind, ItemKind::Machine(_) | ItemKind::Pattern(_)))?.name.text;
    Some(if item.span.file == program.file { name.clone() } else { format!("{}:{name}", program.file_name(item.span)) })
}

/// In written order, each with its state.
pub fn transitions(machine: &ast::Machine) -> impl Iterator<Item = (Option<&ast::State>, &ast::Transition)> {
    machine.members.iter().flat_map(|member| {
        let (state, transitions) = match &member.kind {
            MemberKind::State(state) => (Some(state), &state.transitions[..]),
            MemberKind::Transition(transition) => (None, std::slice::from_ref(transition)),
            _ => (None, &[][..]),
        };
        transitions.iter().map(move |transition| (state, transition))
    })
}

/// Each with the whole of its declaration.
pub fn states(machine: &ast::Machine) -> impl Iterator<Item = (&ast::State, Span)> {
    machine.members.iter().filter_map(|member| match &member.kind {
        MemberKind::State(state) => Some((state, member.span)),
        _ => None,
    })
}

fn diagram(program: &Program<'_>, item: &Item) -> Option<Machine> {
    let signature = signature(item)?;
    let streams = signature.parameters.iter().filter(|parameter| takes_stream(item, parameter));
    let mut diagram = Machine {
        id: id(program, item)?,
        name: signature.name.text.clone(),
        kind: "machine",
        location: program.location(item.span),
        editable: false,
        streams: streams.map(|parameter| parameter.name.text.clone()).collect(),
        variables: Vec::new(),
        states: Vec::new(),
        transitions: Vec::new(),
    };
    match &item.kind {
        ItemKind::Machine(machine) => {
            diagram.editable = item.span.file == program.file;
            fill_from_machine(program, machine, &mut diagram);
        }
        ItemKind::Pattern(pattern) => fill_from_pattern(program, pattern, &mut diagram),
        _ => return None,
    }
    Some(diagram)
}

fn fill_from_machine(program: &Program<'_>, machine: &ast::Machine, diagram: &mut Machine) {
    diagram.variables.extend(machine.members.iter().filter_map(|member| match &member.kind {
        MemberKind::Var(variable) | MemberKind::SharedVar(variable) => Some(variable.name.text.clone()),
        _ => None,
    }));
    let declared =
        states(machine).map(|(it, span)| State { name: it.name.text.clone(), range: Some(program.range(span)) });
    diagram.states.extend(declared);
    if diagram.states.is_empty() {
        diagram.states.push(State { name: IMPLICIT_STATE.into(), range: None });
    }
    diagram.transitions.extend(transitions(machine).map(|(state, it)| written(program, state, it)));
}

pub fn written(program: &Program<'_>, state: Option<&ast::State>, transition: &ast::Transition) -> Transition {
    let mut emits = false;
    let whole = Node::Transition(transition);
    whole.visit(&mut |node| emits |= matches!(node, Node::Stmt(ast::Stmt { kind: StmtKind::Emit { .. }, .. })));
    Transition {
        from: state.map(|state| state.name.text.clone()),
        to: transition.target.as_ref().map(|target| target.text.clone()),
        trigger: match &transition.trigger {
            Trigger::On(stream) => format!("on {}", stream.text),
            Trigger::After(span) => format!("after {}", program.source(span.span)),
            Trigger::At(time) => format!("at {}", program.source(time.span)),
            Trigger::End => "on end".into(),
            Trigger::Immediate if program.source(transition.head).starts_with("when") => "when".into(),
            Trigger::Immediate => "always".into(),
        },
        guard: transition.guard.as_ref().map(|guard| program.source(guard.span).into()),
        action: transition.action.as_ref().map(|block| {
            unindented(program.source(Span { start: block.span.start + 1, end: block.span.end - 1, ..block.span }))
        }),
        emits,
        range: program.range(whole.span()),
    }
}

fn unindented(text: &str) -> String {
    let indents = text.lines().skip(1).filter(|line| !line.trim().is_empty());
    let margin = indents.map(|line| line.len() - line.trim_start_matches([' ', '\t']).len()).min().unwrap_or(0);
    let mut lines = text.lines();
    let first = lines.next();
    let rest = lines.map(|line| line.get(margin..).unwrap_or_default());
    first.into_iter().chain(rest).collect::<Vec<_>>().join("\n").trim().to_owned()
}

/// A state for each step that takes events: an attempt is in it once it has taken one.
fn fill_from_pattern(program: &Program<'_>, pattern: &ast::Pattern, diagram: &mut Machine) {
    diagram.kind = "pattern";
    diagram.states.push(State { name: IMPLICIT_STATE.into(), range: None });
    let done = || Some("done".to_owned());
    // An optional step leaves several states from which the next is taken.
    let mut current = vec![IMPLICIT_STATE.to_owned()];
    for step in pattern.steps.iter().take(PATTERN_STEPS_MAX) {
        let taking = |from: &String, to| Transition {
            from: Some(from.clone()),
            to,
            trigger: format!("on {}", step.stream.text),
            guard: step.guard.as_ref().map(|guard| program.source(guard.span).into()),
            action: None,
            emits: false,
            range: program.range(step.span),
        };
        let Some(name) = step.name.as_ref().map(|name| name.text.clone()) else {
            diagram.transitions.extend(current.iter().map(|from| taking(from, done())));
            continue;
        };
        diagram.states.push(State { name: name.clone(), range: Some(program.range(step.span)) });
        diagram.transitions.extend(current.iter().map(|from| taking(from, Some(name.clone()))));
        if step.repeat.as_ref().is_some_and(|repeat| !matches!(repeat, Repeat::Optional)) {
            diagram.transitions.push(taking(&name, Some(name.clone())));
        }
        let least = step.repeat.iter().flat_map(Repeat::counts).next().map(|count| program.source(count.span));
        if least != Some("0") && !matches!(step.repeat, Some(Repeat::Optional)) {
            current.clear();
        }
        current.push(name);
    }
    let time_up = Transition {
        from: None,
        to: done(),
        trigger: format!("after {}", program.one_line(pattern.within.span)),
        guard: None,
        action: None,
        emits: false,
        range: program.range(pattern.within.span),
    };
    let ends_in_not = pattern.steps.last().is_some_and(|last| last.name.is_none());
    let statements = &pattern.action.statements;
    let action = statements.first().zip(statements.last()).map(|(first, last)| first.span.to(last.span));
    diagram.transitions.extend(current.into_iter().map(|from| Transition {
        from: Some(from),
        trigger: if ends_in_not { time_up.trigger.clone() } else { "always".into() },
        action: action.map(|span| unindented(program.source(span))),
        emits: true,
        range: action.map_or(time_up.range, |span| program.range(span)),
        ..time_up.clone()
    }));
    diagram.transitions.push(time_up);
}
