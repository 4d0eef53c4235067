//! Makes a section of the new machine from one of the old. Columns that stay as they are are not read.

use std::collections::BTreeSet;

use tappet_events::{Type, Value, json, wire};
use tappet_language::ir::{Code, Expr, Machine, Op, Root, Trigger};

use super::plan::Plan;
use super::timers::Timer;
use crate::Executable;
use crate::interpreter::Evaluator;
use crate::snapshot::{Bytes, Names, Section};

const DAMAGED: &str = "its columns are damaged";
const NEVER: i64 = i64::MAX;

fn bytes_of(ty: &Type, value: &Value) -> Bytes {
    let mut bytes = Vec::new();
    wire::put(ty, value, &mut bytes);
    Bytes::new(bytes)
}

/// The section of a machine that has seen no event.
pub fn empty(machine: &Machine) -> Section {
    let (names, none) = (Names::of(machine), Bytes::new(Vec::new()));
    Section {
        variables: vec![none.clone(); names.variables.len()],
        deadlines: vec![none.clone(); names.timers],
        shared: machine.shared_variables.iter().map(|variable| bytes_of(&variable.ty, &variable.initial)).collect(),
        keys: none.clone(),
        states: none.clone(),
        spent: none,
        names,
    }
}

/// The variables that the new initial values and timers read.
fn variables_read(plan: &Plan, machine: &Machine) -> BTreeSet<usize> {
    let added = machine.variables.iter().zip(&plan.variables).filter(|(_, old)| old.is_none());
    let rearmed =
        machine.timers().into_iter().zip(&plan.timers).filter(|(_, timer)| matches!(timer, Timer::Rearmed(_)));
    let timers = rearmed.filter_map(|(index, _)| machine.transitions[index].trigger.timer());
    let mut read = BTreeSet::new();
    for expr in added.map(|(variable, _)| &variable.initial).chain(timers) {
        Code::Expr(expr).visit(&mut |code| {
            if let Code::Expr(Expr { op: Op::Read(Root::Variable(variable)), .. }) = code {
                read.insert(*variable);
            }
        });
    }
    read
}

pub fn section(
    old: &Section,
    plan: &Plan,
    (executable, machine): (&Executable, &Machine),
    now: i64,
) -> Result<Section, String> {
    let mut new = empty(machine);
    let columns = [(&mut new.variables, &plan.variables, &old.variables), (&mut new.shared, &plan.shared, &old.shared)];
    for (columns, sources, old_columns) in columns {
        for (column, source) in columns.iter_mut().zip(sources) {
            if let Some(source) = source {
                *column = old_columns.get(*source).ok_or(DAMAGED)?.clone();
            }
        }
    }
    let shared =
        machine.shared_variables.iter().zip(&new.shared).map(|(it, bytes)| wire::take(&it.ty, &mut &bytes[..]));
    let shared = shared.collect::<Result<Vec<_>, _>>().map_err(|_| DAMAGED)?;
    let mut evaluator = Evaluator::new(executable, machine, &shared, now);

    let (read, timers, old_deadlines) = (variables_read(plan, machine), machine.timers(), old.deadline_columns());
    let evaluates = plan.variables.contains(&None) || plan.timers.iter().any(|it| matches!(it, Timer::Rearmed(_)));
    let mut unread: Vec<&[u8]> = new.variables.iter().map(|column| &column[..]).collect();
    let (mut keys, mut added) = (&old.keys[..], vec![Vec::new(); machine.variables.len()]);
    let (mut states, mut spents, mut deadlines) = (Vec::new(), Vec::new(), vec![Vec::new(); timers.len()]);
    for (row, (old_state, old_spent)) in old.states_and_spent().enumerate() {
        let state = *plan.states.get(old_state as usize).ok_or(DAMAGED)?;
        let key = if evaluates { wire::take(&machine.key, &mut keys).map_err(|_| DAMAGED)? } else { Value::Null };
        let faulted =
            |what: &str, fault| format!("{what} fails for key {}: {fault}", json::value_text(&machine.key, &key));
        for &at in read.iter().filter(|&&at| plan.variables[at].is_some()) {
            evaluator.set(at, &wire::take(&machine.variables[at].ty, &mut unread[at]).map_err(|_| DAMAGED)?);
        }
        for (at, variable) in machine.variables.iter().enumerate().filter(|(at, _)| plan.variables[*at].is_none()) {
            let value = evaluator.evaluate(&key, &variable.initial);
            let value = value.map_err(|fault| faulted(&format!("the initial value of `{}`", variable.name), fault))?;
            wire::put(&variable.ty, &value, &mut added[at]);
            evaluator.set(at, &value);
        }
        let was = |timer: usize| {
            let deadline = old_deadlines.get(timer).and_then(|column| column.get(row)).ok_or(DAMAGED)?;
            Ok::<_, &str>((i64::from_le_bytes(*deadline), old_spent & 1 << timer != 0))
        };
        let mut spent = 0u32;
        for (number, (&index, &timer)) in timers.iter().zip(&plan.timers).enumerate() {
            let transition = &machine.transitions[index];
            let (deadline, is_spent) = match timer {
                Timer::Same(old) => was(old)?,
                Timer::Moved(old, by) => match was(old)? {
                    (NEVER, is_spent) => (NEVER, is_spent),
                    (deadline, is_spent) => (deadline.saturating_add(by), is_spent),
                },
                Timer::Rearmed(_) if transition.state.is_some_and(|own| own != state as usize) => (NEVER, false),
                Timer::Rearmed(old) => {
                    let expr = transition.trigger.timer().expect("it is a timer");
                    let deadline = match evaluator.evaluate(&key, expr).map_err(|fault| faulted("a timer", fault))? {
                        Value::Null => NEVER,
                        wait if matches!(transition.trigger, Trigger::After(_)) => {
                            now.saturating_add(wait.to_word() as i64)
                        }
                        time => time.to_word() as i64,
                    };
                    // A timer that has fired does not fire again unless it has moved into the future.
                    (deadline, deadline <= now && old.map(was).transpose()?.is_some_and(|(_, is_spent)| is_spent))
                }
            };
            deadlines[number].extend(deadline.to_le_bytes());
            spent |= u32::from(is_spent) << number;
        }
        states.extend(state.to_le_bytes());
        spents.extend(spent.to_le_bytes());
    }
    for ((column, source), bytes) in new.variables.iter_mut().zip(&plan.variables).zip(added) {
        if source.is_none() {
            *column = Bytes::new(bytes);
        }
    }
    let deadlines = deadlines.into_iter().map(Bytes::new).collect();
    Ok(Section { keys: old.keys.clone(), states: Bytes::new(states), spent: Bytes::new(spents), deadlines, ..new })
}
