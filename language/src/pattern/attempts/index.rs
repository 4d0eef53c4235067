//! Indexes, which find the attempts that an event fits without a look at the others.
//!
//! A long `waiting` queue is parked in the step's index, and an event moves back the attempts that it may
//! fit. So a key with few attempts never makes one. Where equalities are all that it goes by, the index is
//! a map of queues. Otherwise it is a set, ordered by the equalities, then one bound, then number.

use super::Attempts;
use crate::pattern::guard::{Comparison, all_of};
use crate::pattern::plan::Step;
use crate::pattern::text::{put, quote};
use crate::syntax::ast::BinaryOp;

/// The longest queue that is cheaper to scan than to park.
const SCANNED_MAX: usize = 8;

/// The name of the field for each of the step's comparisons.
fn fields(step: &Step<'_>) -> Vec<String> {
    let index = &step.guard.index;
    let equalities = (1..=index.equalities.len()).map(|number| format!("$equal_{number}"));
    equalities.chain(index.bound.iter().map(|_| "$bound".to_owned())).collect()
}

impl<'p, 'a> Attempts<'p, 'a, '_> {
    /// In a strict pattern every attempt takes the event or ends, so none is looked at in vain.
    pub(super) fn is_indexed(&self, step: &Step<'_>) -> bool {
        !self.needs.strict && self.has_waiting(step) && !step.guard.index.attempts_parts().is_empty()
    }

    pub(super) fn indexed(&self) -> Vec<&'p Step<'a>> {
        self.plan.steps.iter().filter(|step| self.is_indexed(step)).collect()
    }

    /// Whether an event that `changed` takes can alter the entry of an attempt that is parked for `step`.
    fn disturbs(&self, changed: &Step<'_>, step: &Step<'_>) -> bool {
        !changed.count.is_exact()
            && self.plan.following(changed).iter().any(|next| next.number == step.number)
            && changed.is_read_by(&step.guard.index.attempts_parts())
    }

    fn can_be_disturbed(&self, step: &Step<'_>) -> bool {
        self.plan.steps.iter().any(|changed| self.disturbs(changed, step))
    }

    /// An entry that can change must be found again, which a queue does not allow.
    fn is_hashed(&self, step: &Step<'_>) -> bool {
        let index = &step.guard.index;
        !index.equalities.is_empty() && index.bound.is_none() && !self.can_be_disturbed(step)
    }

    /// A record of what `part` gives for each comparison, and in a set also `id`.
    fn entry(&self, step: &Step<'_>, part: impl Fn(&Comparison<'_>) -> String, id: &str) -> String {
        let parts = fields(step).into_iter().zip(step.guard.index.comparisons());
        let parts = parts.map(|(field, comparison)| format!("{field}: {}", part(comparison)));
        let id = (!self.is_hashed(step)).then(|| format!("$id: {id}"));
        format!("{{ {} }}", parts.chain(id).collect::<Vec<_>>().join(", "))
    }

    fn entry_type(&self, step: &Step<'_>) -> String {
        self.entry(step, |it| it.ty.to_string(), "int")
    }

    pub(super) fn index_type(&self, step: &Step<'_>) -> String {
        let entry = self.entry_type(step);
        if self.is_hashed(step) { format!("map<{entry}, queue<int>>") } else { format!("set<{entry}>") }
    }

    pub(super) fn index_fields(&self, step: &Step<'_>) -> String {
        let entry = format!("$entry_{}: {}?", step.number, self.entry_type(step));
        if self.can_be_disturbed(step) { format!("{entry}, $parked_{}: bool", step.number) } else { entry }
    }

    fn set_parked(&mut self, step: &Step<'_>, parked: bool) {
        if self.can_be_disturbed(step) {
            put!(self.out, "$attempts[$place].$parked_{} = {parked}", step.number);
        }
    }

    pub(super) fn park(&mut self, step: &Step<'_>) {
        let (number, index) = (step.number, &step.guard.index);
        put!(self.out, "when $waiting_{number}.len() > {SCANNED_MAX} {{");
        self.open_drain(&format!("$waiting_{number}"), number);
        self.out.lines("# An attempt whose entry cannot be worked out is over.\n$attempts[$place].$step = 0");
        let ty = self.entry_type(step);
        put!(self.out, "var $entry: {ty}?");
        self.open_attempt(&index.attempts_parts(), step);
        let value = self.entry(step, |it| format!("({})", quote(it.attempt.span)), "$id");
        match index.conditions.is_empty() {
            true => put!(self.out, "$entry = {value}\n}}"),
            false => put!(self.out, "if {} {{ $entry = {value} }}\n}}", all_of(&index.conditions)),
        }
        put!(self.out, "$attempts[$place].$step = $step\n$attempts[$place].$entry_{number} = $entry");
        self.set_parked(step, true);
        let insert = if self.is_hashed(step) { "[$known].push_back($id)" } else { ".insert($known)" };
        put!(self.out, "if let $known = $entry {{ $index_{number}{insert} }}\n}}\n}}");
    }

    /// For just before the oldest attempt is dropped.
    pub(super) fn unindex_oldest(&mut self, step: &Step<'_>) {
        let index = format!("$index_{}", step.number);
        put!(self.out, "if let $entry = $attempts[0].$entry_{} {{", step.number);
        if !self.is_hashed(step) {
            return put!(self.out, "{index}.remove($entry)\n}}");
        }
        // If it is behind a younger attempt, it goes when that one does.
        put!(
            self.out,
            "for $member in range({index}[$entry].len() ?? 0) {{
            if {index}[$entry][0] > $oldest {{ break }}
            {index}[$entry].pop_front()
            }}
            if {index}[$entry].is_empty() {{ {index}.remove($entry) }}
            }}"
        );
    }

    /// For after `changed` has taken an event.
    pub(super) fn unpark_changed(&mut self, changed: &Step<'_>) {
        for step in self.indexed() {
            if self.disturbs(changed, step) {
                put!(
                    self.out,
                    "if $attempts[$place].$parked_{0} {{
                    if let $entry = $attempts[$place].$entry_{0} {{ $index_{0}.remove($entry) }}
                    $attempts[$place].$parked_{0} = false
                    $waiting_{0}.push_back($id)
                    }}",
                    step.number
                );
            }
        }
    }

    pub(super) fn unpark_fitting(&mut self, step: &Step<'_>) {
        let (number, index) = (step.number, &step.guard.index);
        let wanted = self.entry(step, |it| format!("({})", quote(it.event.span)), "-1");
        let ty = self.entry_type(step);
        put!(self.out, "if not $index_{number}.is_empty() {{\nlet $wanted: {ty} = {wanted}");
        if self.is_hashed(step) {
            put!(self.out, "if let $found = $index_{number}.remove($wanted) {{");
            return put!(self.out, "for $id in $found {{ $waiting_{number}.push_back($id) }}\n}}\n}}");
        }
        let operators = match index.bound.as_ref().map(|bound| bound.operator) {
            None => vec![BinaryOp::LessOrEqual],
            Some(BinaryOp::NotEqual) => vec![BinaryOp::Less, BinaryOp::Greater],
            Some(operator) => vec![operator],
        };
        self.out.lines("var $cursor = $wanted");
        for (pass, operator) in operators.into_iter().enumerate() {
            if pass > 0 {
                self.out.lines("$cursor = $wanted");
            }
            self.walk(step, operator);
        }
        self.out.lines("}");
    }

    /// Goes outwards from the event's place in the set, through the entries for which `event OPERATOR bound`.
    fn walk(&mut self, step: &Step<'_>, operator: BinaryOp) {
        let number = step.number;
        if matches!(operator, BinaryOp::Less | BinaryOp::GreaterOrEqual) {
            self.out.lines("$cursor.$id = $oldest + $attempts.len()");
        }
        let next = if matches!(operator, BinaryOp::Less | BinaryOp::LessOrEqual) { "key_after" } else { "key_before" };
        let symbols = step.guard.index.comparisons().map(|it| it.operator.symbol());
        let test = |(field, symbol)| format!("$wanted.{field} {symbol} $entry.{field}");
        let tests: Vec<_> = fields(step).into_iter().zip(symbols).map(test).collect();
        let advance = match tests.join(" and ") {
            none if none.is_empty() => "$cursor = $entry".to_owned(),
            tests => format!("if {tests} {{ $cursor = $entry }} else {{ break }}"),
        };
        put!(
            self.out,
            "for $turn in range($index_{number}.len()) {{
            if let $entry = $index_{number}.{next}($cursor) {{
            {advance}
            }} else {{
            break
            }}
            let $place = $cursor.$id - $oldest
            let $step = $attempts[$place].$step ?? 0
            if $step > 0 and $step <= {number} {{"
        );
        self.test_attempt(step);
        put!(self.out, "if not $fits {{ continue }}\n$waiting_{number}.push_back($cursor.$id)");
        self.set_parked(step, false);
        put!(self.out, "}}\n$index_{number}.remove($cursor)\n}}");
    }
}
