//! Takes and restores snapshots.

use tappet_events::{Step, Type, wire};

use super::datum::Datum;
use super::instance::Instance;
use super::stage::Stage;
use super::steps::Interpreter;
use crate::snapshot::{self, Draft, Field, Names, Section};
use crate::{RunError, Snapshot};

const DAMAGED: &str = "its columns are damaged";

/// The bytes of a snapshot of `interpreter`, whose last step was `step`.
pub fn take(interpreter: &Interpreter<'_>, step: Step) -> Vec<u8> {
    let stateful = interpreter.stages.iter().filter(|stage| !stage.rules.machine.is_stateless());
    let drafts =
        stateful.map(|stage| Draft::new(Names::of(stage.rules.machine), |field, out| append(stage, field, out)));
    snapshot::write(step, &drafts.collect::<Vec<_>>(), 0)
}

fn append(stage: &Stage<'_>, field: Field, out: &mut Vec<u8>) {
    let (machine, instances) = (stage.rules.machine, stage.instances().values());
    let mut put = |ty: &Type, datum: &Datum| wire::put(ty, &datum.to_value(ty), out);
    match field {
        Field::Keys => stage.instances().keys().for_each(|key| wire::put(&machine.key, key, out)),
        Field::States => out.extend(instances.flat_map(|instance| (instance.state as u32).to_le_bytes())),
        Field::Variable(at) => instances.for_each(|instance| put(&machine.variables[at].ty, &instance.variables[at])),
        Field::Deadlines(timer) => out.extend(instances.flat_map(|instance| instance.deadlines[timer].to_le_bytes())),
        Field::Spent => out.extend(instances.flat_map(|instance| instance.spent.to_le_bytes())),
        Field::Shared(at) => put(&machine.shared_variables[at].ty, &stage.shared[at]),
    }
}

/// Gives a new `interpreter` the state in `snapshot`, which has passed [`Snapshot::check`].
pub fn restore(interpreter: &mut Interpreter<'_>, snapshot: &Snapshot) -> Result<(), RunError> {
    for stage in &mut interpreter.stages {
        let machine = stage.rules.machine;
        let refuse = |cause| RunError::Snapshot(format!("`{}`: {cause}", machine.name));
        for section in snapshot.sections_of(machine) {
            restore_section(stage, section, snapshot.step().now).map_err(refuse)?;
        }
    }
    Ok(())
}

fn restore_section(stage: &mut Stage<'_>, section: &Section, now: i64) -> Result<(), &'static str> {
    let machine = stage.rules.machine;
    let (count, deadlines) = (section.count(), section.deadline_columns());
    for (index, variable) in machine.shared_variables.iter().enumerate() {
        stage.shared[index] = read(&section.shared[index], &variable.ty, 1)?.remove(0);
    }
    let columns = machine.variables.iter().zip(&section.variables);
    let columns = columns.map(|(variable, column)| read(column, &variable.ty, count)).collect::<Result<Vec<_>, _>>()?;
    let keys = read(&section.keys, &machine.key, count)?;
    for (row, (key, (state, spent))) in keys.iter().map(Datum::to_key).zip(section.states_and_spent()).enumerate() {
        if stage.instances().contains_key(&key) {
            return Err("it holds a key twice");
        }
        let instance = Instance {
            state: state as usize,
            variables: columns.iter().map(|column| column[row].clone()).collect(),
            deadlines: deadlines.iter().map(|column| i64::from_le_bytes(column[row])).collect(),
            spent,
            not_before: now.saturating_add(1),
        };
        stage.insert(key, instance);
    }
    Ok(())
}

/// The values in a column, of which there must be exactly `count`.
fn read(mut bytes: &[u8], ty: &Type, count: usize) -> Result<Vec<Datum>, &'static str> {
    let values = (0..count).map(|_| wire::take(ty, &mut bytes).map(|value| Datum::of(&value)));
    let values = values.collect::<Result<Vec<Datum>, _>>().map_err(|_| DAMAGED)?;
    if bytes.is_empty() { Ok(values) } else { Err(DAMAGED) }
}
