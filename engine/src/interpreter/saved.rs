//! Takes and restores snapshots.

use tappet_events::{Step, Type, wire};

use super::datum::Datum;
use super::instance::Instance;
use super::stage::Stage;
use super::steps::Interpreter;
use crate::snapshot::{Column, Section};
use crate::{RunError, Snapshot};

const DAMAGED: &str = "its columns are damaged";

/// The state of `interpreter`, whose last step was `step`.
pub fn take(interpreter: &Interpreter<'_>, step: Step) -> Snapshot {
    let stateful = interpreter.stages.iter().filter(|stage| !stage.rules.machine.is_stateless());
    Snapshot::new(step, stateful.map(section_of).collect())
}

fn section_of(stage: &Stage<'_>) -> Section {
    let machine = stage.rules.machine;
    let put = |ty: &Type, datum: &Datum, column: &mut Column| wire::put(ty, &datum.to_value(ty), &mut column.bytes);
    let mut section = Section::empty(machine);
    for (index, variable) in machine.shared_variables.iter().enumerate() {
        put(&variable.ty, &stage.shared[index], &mut section.shared[index]);
    }
    for (key, instance) in stage.instances() {
        wire::put(&machine.key, key, &mut section.keys.bytes);
        section.states.push(instance.state as u32);
        section.spent.push(instance.spent);
        for (index, variable) in machine.variables.iter().enumerate() {
            put(&variable.ty, &instance.variables[index], &mut section.variables[index]);
        }
        section.deadlines.iter_mut().zip(&instance.deadlines).for_each(|(column, deadline)| column.push(*deadline));
    }
    section
}

/// Gives a new `interpreter` the state in `snapshot`, which has passed [`Snapshot::check`].
pub fn restore(interpreter: &mut Interpreter<'_>, snapshot: &Snapshot) -> Result<(), RunError> {
    for stage in &mut interpreter.stages {
        let machine = stage.rules.machine;
        let refuse = |cause| RunError::Snapshot(format!("`{}`: {cause}", machine.name));
        let sections: Vec<&Section> = snapshot.sections_of(machine).collect();
        if sections.iter().any(|section| section.shared != sections[0].shared) {
            return Err(refuse("its sections disagree on the shared variables"));
        }
        for section in sections {
            restore_section(stage, section).map_err(refuse)?;
        }
        if stage.earliest_deadline().is_some_and(|deadline| deadline <= snapshot.step().now) {
            return Err(refuse("it has a timer that should have fired already"));
        }
    }
    Ok(())
}

fn restore_section(stage: &mut Stage<'_>, section: &Section) -> Result<(), &'static str> {
    let machine = stage.rules.machine;
    let count = section.states.len();
    for (index, variable) in machine.shared_variables.iter().enumerate() {
        stage.shared[index] = read(&section.shared[index], &variable.ty, 1)?.remove(0);
    }
    let columns = machine.variables.iter().zip(&section.variables);
    let columns = columns.map(|(variable, column)| read(column, &variable.ty, count)).collect::<Result<Vec<_>, _>>()?;
    for (row, key) in read(&section.keys, &machine.key, count)?.iter().map(Datum::to_key).enumerate() {
        if stage.instances().contains_key(&key) {
            return Err("it holds a key twice");
        }
        let instance = Instance {
            state: section.states[row] as usize,
            variables: columns.iter().map(|column| column[row].clone()).collect(),
            deadlines: section.deadlines.iter().map(|column| column[row]).collect(),
            spent: section.spent[row],
        };
        stage.insert(key, instance);
    }
    Ok(())
}

/// The values in `column`, of which there must be exactly `count`.
fn read(column: &Column, ty: &Type, count: usize) -> Result<Vec<Datum>, &'static str> {
    let mut bytes = &column.bytes[..];
    let values = (0..count).map(|_| wire::take(ty, &mut bytes).map(|value| Datum::of(&value)));
    let values = values.collect::<Result<Vec<Datum>, _>>().map_err(|_| DAMAGED)?;
    if bytes.is_empty() { Ok(values) } else { Err(DAMAGED) }
}
