//! Which timer of the old machine each timer of the new one continues.

use std::fmt::Write;
use std::mem::discriminant;

use tappet_events::Value;
use tappet_language::ir::{Code, Expr, Machine, Op, Program, Root, Trigger};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
    /// It keeps this timer's deadlines.
    Same(usize),
    /// An `after` that has changed from one constant to another, by so many nanoseconds.
    Moved(usize, i64),
    /// It is worked out again, in place of this timer or of none.
    Rearmed(Option<usize>),
}

/// A timer, in terms that mean the same in both programs.
struct Description<'a> {
    state: Option<usize>,
    trigger: &'a Trigger,
    code: String,
}

fn describe<'a>(program: &Program, machine: &'a Machine, renumber: impl Fn(usize) -> usize) -> Vec<Description<'a>> {
    let transitions = machine.timers().into_iter().map(|index| &machine.transitions[index]);
    let described = transitions.map(|transition| Description {
        state: transition.state.map(&renumber),
        trigger: &transition.trigger,
        code: transition.trigger.timer().map(|expr| spell(program, machine, expr)).unwrap_or_default(),
    });
    described.collect()
}

/// The expression without its places and with names for numbers. If two differ, they may yet mean the same.
fn spell(program: &Program, machine: &Machine, expr: &Expr) -> String {
    let mut text = String::new();
    Code::Expr(expr).visit(&mut |code| {
        _ = match code {
            Code::Stmt(statement) => write!(text, "{:?};", discriminant(statement)),
            Code::Expr(expr) => match &expr.op {
                Op::Constant(value) => write!(text, "{value:?};"),
                Op::Read(Root::Variable(at)) => write!(text, "var {};", machine.variables[*at].name),
                Op::Read(Root::Shared(at)) => write!(text, "shared {};", machine.shared_variables[*at].name),
                Op::Read(Root::Local(at)) => write!(text, "let {};", machine.locals[*at].name),
                Op::Field(_, at) => write!(text, ".{at};"),
                Op::Binary(op, ..) => write!(text, "{op:?};"),
                Op::Compare(comparison, ..) => write!(text, "{comparison:?};"),
                Op::NextKey { descending, .. } => write!(text, "next {descending};"),
                Op::Call(at, _) => write!(text, "{}();", program.externs[*at].name),
                op => write!(text, "{:?};", discriminant(op)),
            },
        }
    });
    text
}

fn constant_duration(expr: &Expr) -> Option<i64> {
    match &expr.op {
        Op::Constant(Value::Duration(duration)) => Some(*duration),
        Op::Some(inner) => constant_duration(inner),
        _ => None,
    }
}

/// `states` has the new number of each old state.
pub fn pair(old: (&Program, &Machine), new: (&Program, &Machine), states: &[u32]) -> Vec<Timer> {
    let old = describe(old.0, old.1, |state| states[state] as usize);
    let new = describe(new.0, new.1, |state| state);
    let (mut sources, mut is_taken) = (vec![None; new.len()], vec![false; old.len()]);
    // Unchanged timers pair off first, and then the rest of each state and kind in their order.
    for exact in [true, false] {
        for (timer, source) in new.iter().zip(&mut sources).filter(|(_, source)| source.is_none()) {
            *source = old.iter().zip(&is_taken).position(|(before, is_taken)| {
                let is_alike =
                    before.state == timer.state && discriminant(before.trigger) == discriminant(timer.trigger);
                !is_taken && is_alike && (!exact || before.code == timer.code)
            });
            source.inspect(|&at| is_taken[at] = true);
        }
    }
    let decide = |(timer, source): (&Description<'_>, Option<usize>)| {
        let Some(at) = source else { return Timer::Rearmed(None) };
        match (old[at].trigger, timer.trigger) {
            _ if old[at].code == timer.code => Timer::Same(at),
            (Trigger::After(before), Trigger::After(now)) => {
                match (constant_duration(before), constant_duration(now)) {
                    (Some(before), Some(now)) => Timer::Moved(at, now.saturating_sub(before)),
                    // When the state was entered is not known, so the wait that has begun runs its course.
                    _ => Timer::Same(at),
                }
            }
            _ => Timer::Rearmed(Some(at)),
        }
    };
    new.iter().zip(sources).map(decide).collect()
}
