//! What is known of a pattern's steps in one use. Steps are numbered from 1.

use std::collections::BTreeSet;

use super::guard::{Examiner, Guard};
use super::mentions::{Mentions, visit_users_code};
use super::text::{Writer, put, quote};
use crate::source::Span;
use crate::syntax::ast::{Expr, ExprKind, Pattern};
use crate::syntax::node::Node;

/// The methods of a list that give one of its elements.
const ELEMENT_METHODS: [&str; 5] = ["first", "last", "front", "back", "get"];

pub struct Stream<'a> {
    pub name: &'a str,
    /// Those of its events, as the pattern declares them.
    pub fields: Vec<String>,
}

/// How many events a step takes.
#[derive(Clone, Copy)]
pub struct Count {
    pub least: i64,
    pub most: Option<i64>,
}

impl Count {
    pub const ONE: Count = Count { least: 1, most: Some(1) };
    /// That of a `not`.
    pub const NONE: Count = Count { least: 0, most: Some(0) };

    pub fn is_exact(self) -> bool {
        self.most == Some(self.least)
    }

    pub fn can_be_several(self) -> bool {
        self.most.is_none_or(|most| most > 1)
    }
}

/// How much of a step's events the pattern's code reads.
#[derive(Clone, PartialEq, Eq)]
pub enum Kept {
    Nothing,
    Fields(BTreeSet<String>),
    Whole,
}

impl Kept {
    pub fn with(self, other: &Kept) -> Kept {
        match (self, other) {
            (Kept::Fields(these), Kept::Fields(those)) => Kept::Fields(&these | those),
            (kept, Kept::Nothing) => kept,
            (Kept::Nothing, kept) => kept.clone(),
            _ => Kept::Whole,
        }
    }

    fn record(&self, whole: String, field: impl Fn(&String) -> String) -> String {
        match self {
            Kept::Fields(fields) => format!("{{ {} }}", fields.iter().map(field).collect::<Vec<_>>().join(", ")),
            _ => whole,
        }
    }

    pub fn ty(&self, stream: &str) -> String {
        self.record(format!("type({stream})"), |field| format!("{field}: type({stream}.{field})"))
    }

    /// What is kept of the stream's current event.
    pub fn value(&self, stream: &str) -> String {
        self.record(stream.to_owned(), |field| format!("{stream}.{field}"))
    }
}

pub struct Step<'a> {
    pub number: usize,
    /// None for a `not`.
    pub name: Option<&'a str>,
    pub stream: &'a str,
    pub is_list: bool,
    pub count: Count,
    pub guard: Guard<'a>,
    pub kept: Kept,
}

impl Step<'_> {
    pub fn is_read_by(&self, code: &[&Expr]) -> bool {
        self.name.is_some_and(|name| code.iter().any(|part| Mentions::in_expr(part).reads(name)))
    }

    /// For the machine's comments.
    pub fn title(&self) -> String {
        match self.name {
            Some(name) => format!("step {}, {name}", self.number),
            None => format!("step {}, not {}", self.number, self.stream),
        }
    }
}

pub struct Plan<'a> {
    pub(super) pattern: &'a Pattern,
    pub(super) streams: Vec<&'a str>,
    pub(super) steps: Vec<Step<'a>>,
}

impl<'a> Plan<'a> {
    /// The pattern has no [`mistakes`](super::mistakes), and its first step takes at least one event.
    pub fn new(
        pattern: &'a Pattern,
        streams: &[Stream<'a>],
        counts: &[Count],
        examiner: &mut impl Examiner<'a>,
    ) -> Plan<'a> {
        let steps = pattern.steps.iter().zip(counts).enumerate().map(|(index, (step, &count))| {
            let (name, is_list) = (step.name.as_ref().map(|name| name.text.as_str()), step.repeat.is_some());
            let stream = streams.iter().find(|it| it.name == step.stream.text).expect("its stream is known");
            let kept = name.map_or(Kept::Nothing, |name| kept(pattern, name, is_list, stream));
            let guard = Guard::of(pattern, index, examiner);
            Step { number: index + 1, name, stream: stream.name, is_list, count, guard, kept }
        });
        Plan { pattern, steps: steps.collect(), streams: streams.iter().map(|stream| stream.name).collect() }
    }

    pub(super) fn first(&self) -> &Step<'a> {
        &self.steps[0]
    }

    pub(super) fn last(&self) -> &Step<'a> {
        &self.steps[self.steps.len() - 1]
    }

    /// The steps that are open to an attempt once `step` has enough events.
    pub(super) fn following(&self, step: &Step<'_>) -> &[Step<'a>] {
        let later = &self.steps[step.number..];
        &later[..later.iter().position(|it| it.count.least > 0).map_or(later.len(), |required| required + 1)]
    }

    /// Whether no step after this one needs an event.
    pub(super) fn suffices(&self, step: &Step<'_>) -> bool {
        self.steps[step.number..].iter().all(|later| later.count.least == 0)
    }

    pub(super) fn read_by(&self, code: &[&Expr]) -> Vec<&Step<'a>> {
        self.steps.iter().filter(|step| step.is_read_by(code)).collect()
    }

    pub(super) fn read_by_action(&self) -> Vec<&Step<'a>> {
        let mentions = Mentions::in_block(&self.pattern.action);
        self.steps.iter().filter(|step| step.name.is_some_and(|name| mentions.reads(name))).collect()
    }

    pub(super) fn write_span(&self, out: &mut Writer<'_>) {
        put!(out, "let $span = ({})", quote(self.pattern.within.span));
    }

    pub(super) fn write_action(&self, out: &mut Writer<'_>) {
        let spans = self.pattern.action.statements.iter().map(|statement| statement.span);
        spans.reduce(Span::to).into_iter().for_each(|span| out.lines(&quote(span)));
    }
}

fn kept(pattern: &Pattern, name: &str, is_list: bool, stream: &Stream<'_>) -> Kept {
    let is_step = |expr: &Expr| matches!(&expr.kind, ExprKind::Name(it) if it.text == name);
    let is_event = |expr: &Expr| match &expr.kind {
        ExprKind::Index(list, _) => is_list && is_step(list),
        ExprKind::Method(list, call) => is_list && is_step(list) && ELEMENT_METHODS.contains(&&*call.name.text),
        _ => !is_list && is_step(expr),
    };
    let (mut uses, mut narrow_uses, mut fields) = (0, 0, BTreeSet::new());
    visit_users_code(pattern, |node| {
        let Node::Expr(expr) = node else { return };
        uses += usize::from(is_step(expr));
        match &expr.kind {
            ExprKind::Field(event, field) if is_event(event) && stream.fields.contains(&field.text) => {
                fields.insert(field.text.clone());
                narrow_uses += 1;
            }
            ExprKind::Method(list, call) if is_list && is_step(list) => {
                narrow_uses += usize::from(matches!(&*call.name.text, "len" | "is_empty"));
            }
            _ => {}
        }
    });
    match uses {
        0 => Kept::Nothing,
        _ if narrow_uses < uses => Kept::Whole,
        _ if fields.is_empty() => Kept::Fields(["time".to_owned()].into()),
        _ => Kept::Fields(fields),
    }
}
