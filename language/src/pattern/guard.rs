//! A guard, taken apart by what each of its conjuncts reads.

use tappet_events::Type;

use super::mentions::Mentions;
use super::text::quote;
use crate::syntax::ast::{BinaryOp, Expr, ExprKind, Pattern};

/// What only the checker can tell about a part of a guard.
pub struct Examined {
    pub ty: Type,
    /// Also through a function that it calls.
    pub reads_now: bool,
}

pub trait Examiner<'a> {
    /// `part` is within the guard of the step with this index.
    fn examine(&mut self, step: usize, part: &'a Expr) -> Examined;
    /// The type in which two values are compared, if it can be written and can be a set's element.
    fn key_type(&self, left: &Type, right: &Type) -> Option<Type>;
}

/// `event OPERATOR attempt`.
pub struct Comparison<'a> {
    pub event: &'a Expr,
    pub operator: BinaryOp,
    pub attempt: &'a Expr,
    pub ty: Type,
}

/// What lets a set find the attempts that an event may fit.
#[derive(Default)]
pub struct Index<'a> {
    /// The conjuncts that read only the attempt.
    pub conditions: Vec<&'a Expr>,
    pub equalities: Vec<Comparison<'a>>,
    pub bound: Option<Comparison<'a>>,
}

#[derive(Default)]
pub struct Guard<'a> {
    /// The conjuncts that read no step.
    pub of_event: Vec<&'a Expr>,
    pub of_attempt: Vec<&'a Expr>,
    /// It repeats some of `of_attempt`.
    pub index: Index<'a>,
}

impl<'a> Index<'a> {
    pub fn comparisons(&self) -> impl Iterator<Item = &Comparison<'a>> {
        self.equalities.iter().chain(&self.bound)
    }

    /// All that it works out from an attempt.
    pub fn attempts_parts(&self) -> Vec<&'a Expr> {
        self.conditions.iter().copied().chain(self.comparisons().map(|it| it.attempt)).collect()
    }

    fn add(&mut self, comparison: Comparison<'a>) {
        let is_vague = |it: &Comparison<'_>| it.operator == BinaryOp::NotEqual;
        if comparison.operator == BinaryOp::Equal {
            self.equalities.push(comparison);
        } else if is_vague(&comparison) && comparison.ty.holds(&|part| *part == Type::Float) {
            // NaN differs from itself, but not as a key.
        } else if self.bound.as_ref().is_none_or(|bound| is_vague(bound) && !is_vague(&comparison)) {
            self.bound = Some(comparison);
        }
    }
}

impl<'a> Guard<'a> {
    pub fn of(pattern: &'a Pattern, step: usize, examiner: &mut impl Examiner<'a>) -> Guard<'a> {
        let mut splitter = Splitter { pattern, step, examiner };
        let mut guard = Guard::default();
        for conjunct in pattern.steps[step].guard.iter().flat_map(conjuncts) {
            if !splitter.reads_steps(conjunct) {
                guard.of_event.push(conjunct);
                continue;
            }
            guard.of_attempt.push(conjunct);
            for part in conjuncts(splitter.once_started(conjunct)) {
                match splitter.reads_event(part) {
                    true => splitter.comparison(part).into_iter().for_each(|it| guard.index.add(it)),
                    false => guard.index.conditions.push(part),
                }
            }
        }
        guard
    }
}

struct Splitter<'a, 'e, E> {
    pattern: &'a Pattern,
    step: usize,
    examiner: &'e mut E,
}

impl<'a, E: Examiner<'a>> Splitter<'a, '_, E> {
    fn reads_steps(&self, part: &Expr) -> bool {
        let mentions = Mentions::in_expr(part);
        self.pattern.steps[..=self.step].iter().filter_map(|it| it.name.as_ref()).any(|it| mentions.reads(&it.text))
    }

    fn reads_event(&mut self, part: &'a Expr) -> bool {
        Mentions::in_expr(part).reads(&self.pattern.steps[self.step].stream.text)
            || self.examiner.examine(self.step, part).reads_now
    }

    /// `test` for `first.is_empty() or test`: no open attempt has an empty first step.
    fn once_started(&self, conjunct: &'a Expr) -> &'a Expr {
        let first = self.pattern.steps[0].name.as_ref().map_or("", |name| &name.text);
        let asks = |expr: &Expr, method: &str| {
            matches!(&expr.kind, ExprKind::Method(list, call) if call.name.text == method
                && matches!(&list.kind, ExprKind::Name(name) if name.text == first))
        };
        let ExprKind::Binary(BinaryOp::Or, left, test) = &conjunct.kind else { return conjunct };
        let is_false = match &left.without_parentheses().kind {
            ExprKind::Binary(BinaryOp::Equal, length, zero) => {
                asks(length, "len") && matches!(zero.kind, ExprKind::Int(0))
            }
            _ => asks(left.without_parentheses(), "is_empty"),
        };
        if is_false && self.pattern.steps[0].repeat.is_some() { test } else { conjunct }
    }

    fn comparison(&mut self, conjunct: &'a Expr) -> Option<Comparison<'a>> {
        use BinaryOp::*;
        let ExprKind::Binary(operator, left, right) = &conjunct.kind else { return None };
        let mirrored = match operator {
            Equal | NotEqual => *operator,
            Less => Greater,
            LessOrEqual => GreaterOrEqual,
            Greater => Less,
            GreaterOrEqual => LessOrEqual,
            _ => return None,
        };
        let (event, operator, attempt) =
            if self.reads_steps(left) { (&**right, mirrored, &**left) } else { (&**left, *operator, &**right) };
        if self.reads_steps(event) || self.reads_event(attempt) {
            return None;
        }
        let [left, right] = [event, attempt].map(|side| self.examiner.examine(self.step, side).ty);
        Some(Comparison { event, operator, attempt, ty: self.examiner.key_type(&left, &right)? })
    }
}

fn conjuncts(guard: &Expr) -> Vec<&Expr> {
    let (mut pending, mut found) = (vec![guard], Vec::new());
    while let Some(next) = pending.pop() {
        match &next.without_parentheses().kind {
            ExprKind::Binary(BinaryOp::And, left, right) => pending.extend([&**right, &**left]),
            _ => found.push(next.without_parentheses()),
        }
    }
    found
}

/// The text of a condition that holds when all of these do. The parentheses let a part span lines.
pub fn all_of(conjuncts: &[&Expr]) -> String {
    let parts: Vec<_> = conjuncts.iter().map(|conjunct| format!("({})", quote(conjunct.span))).collect();
    if parts.is_empty() { "true".to_owned() } else { parts.join(" and ") }
}

/// The text of `first and …`.
pub fn and_all(first: &str, conjuncts: &[&Expr]) -> String {
    if conjuncts.is_empty() { first.to_owned() } else { format!("{first} and {}", all_of(conjuncts)) }
}
