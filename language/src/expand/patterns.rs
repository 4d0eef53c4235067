//! Puts machines in place of patterns, in a program that is one file and has no operators.

use super::names::Names;
use super::printed::{splice, with_comment};
use crate::Analysis;
use crate::check::Kind;
use crate::source::Span;
use crate::syntax::Precedence;
use crate::syntax::ast::{Entry, Expr, ExprKind, ItemKind, Member, MemberKind};
use crate::syntax::node::Node;
use crate::syntax::parse;

/// The program's new text, if it has patterns.
pub fn rewrite(Analysis { sources, trace, .. }: &Analysis) -> Option<String> {
    let unit = &sources.units[sources.program as usize];
    let (mut names, mut edits) = (Names::new(sources, trace).ok()?, Vec::new());
    for item in &unit.syntax.items {
        let ItemKind::Pattern(pattern) = &item.kind else { continue };
        let own = &pattern.signature.name.text;
        // Uses differ if their counts or the types of their streams do.
        let mut variants = Vec::<(&str, String)>::new();
        for used in trace.patterns.iter().filter(|used| used.declaration == item.span) {
            let known = variants.iter().position(|(text, _)| *text == used.text).unwrap_or(variants.len());
            if known == variants.len() {
                variants.push((&used.text, if known == 0 { own.clone() } else { names.fresh(Kind::Callable, own) }));
            }
            edits.push((Span { end: used.call.start + own.len() as u32, ..used.call }, variants[known].1.clone()));
        }
        let machines: Vec<_> = (variants.iter())
            .map(|(text, name)| {
                without_spare_parentheses(&text.replacen(&format!("machine {own}"), &format!("machine {name}"), 1))
            })
            .collect();
        // The machine's comments refer to the steps.
        let lines = sources.text(item.span).split(['\n', '\r']).filter(|line| !line.trim().is_empty());
        let quoted: String = lines.map(|line| format!("#   {line}\n")).collect();
        edits.push(match machines.is_empty() {
            true => (with_comment(unit, item.span), String::new()),
            false => (item.span, format!("# Written out from:\n{quoted}{}", machines.join("\n\n"))),
        });
    }
    (!edits.is_empty()).then(|| splice(&unit.source.text, 0..unit.source.text.len(), edits))
}

/// A pattern's machine has parentheses around all the code that it quotes.
fn without_spare_parentheses(machine: &str) -> String {
    let (file, mut edits) = (parse(0, machine).0, Vec::new());
    let mut visit = |node: Node<'_>| {
        for (operand, least) in operands(node) {
            // A literal in parentheses is not checked against the type that is wanted.
            if let ExprKind::Parenthesized(inner) = &operand.kind
                && Precedence::of(inner) >= least
                && !matches!(inner.kind, ExprKind::Record(_) | ExprKind::List(_) | ExprKind::Dot)
                && !machine[operand.span.range()].contains(['\n', '\r'])
            {
                edits.push((Span { end: inner.span.start, ..operand.span }, " ".to_owned()));
                edits.push((Span { start: inner.span.end, ..operand.span }, " ".to_owned()));
            }
        }
    };
    file.items.iter().for_each(|item| Node::Item(item).visit(&mut visit));
    splice(machine, 0..machine.len(), edits)
}

/// The expressions directly in `node` that can do without parentheses, if they hold together this tightly.
fn operands(node: Node<'_>) -> Vec<(&Expr, Precedence)> {
    match node {
        Node::Member(Member { kind: MemberKind::Let(it), .. }) => vec![(&it.value, Precedence::Open)],
        Node::Transition(transition) => transition.guard.iter().map(|guard| (guard, Precedence::Or)).collect(),
        Node::Expr(expr) => match &expr.kind {
            ExprKind::Binary(operator, left, right) => {
                let (left_least, _, right_least) = Precedence::around(*operator);
                vec![(left, left_least), (right, right_least)]
            }
            ExprKind::If(branches, _) => {
                branches.iter().map(|(condition, _)| (&condition.value, Precedence::Or)).collect()
            }
            ExprKind::Record(entries) => {
                let named = entries.iter().filter(|entry| matches!(entry, Entry::Named(..)));
                named.map(|entry| (entry.value(), Precedence::Open)).collect()
            }
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}
