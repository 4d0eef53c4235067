//! Whether a machine can keep its instances, and where each part of them comes from.

use tappet_events::Type;
use tappet_language::ir::{Machine, Program, Variable};

use super::timers::{self, Timer};

pub struct Plan {
    /// The new number of each old state.
    pub states: Vec<u32>,
    /// For each new variable, the old one that it continues.
    pub variables: Vec<Option<usize>>,
    pub shared: Vec<Option<usize>>,
    pub timers: Vec<Timer>,
}

impl Plan {
    /// The plan with notes on what it changes, or else the causes of a reset.
    pub fn new(
        (old_program, old): (&Program, &Machine),
        (new_program, new): (&Program, &Machine),
    ) -> Result<(Plan, Vec<String>), Vec<String>> {
        let (mut notes, mut causes) = (Vec::new(), Vec::new());
        if old.key != new.key {
            causes.push(format!("its key was `{}` and is now `{}`", old.key, new.key));
        }
        // A machine with no states of its own has one, which stands for the first of any that it gains.
        let renumber =
            |name| new.states.iter().position(|state| state == name).or((old.states.len() == 1).then_some(0));
        let states: Vec<_> = old.states.iter().map(renumber).collect();
        for (name, _) in old.states.iter().zip(&states).filter(|(_, number)| number.is_none()) {
            causes.push(format!("the state `{name}` is gone"));
        }
        let variables = pair(&old.variables, &new.variables, &mut notes, &mut causes);
        let shared = pair(&old.shared_variables, &new.shared_variables, &mut notes, &mut causes);
        if !causes.is_empty() {
            return Err(causes);
        }
        let states: Vec<u32> = states.into_iter().flatten().map(|number| number as u32).collect();
        let timers = timers::pair((old_program, old), (new_program, new), &states);
        if timers.iter().any(|timer| !matches!(timer, Timer::Same(_))) {
            notes.push("its changed timers are set again".to_owned());
        }
        Ok((Plan { states, variables, shared, timers }, notes))
    }
}

fn pair<T>(
    old: &[Variable<T>],
    new: &[Variable<T>],
    notes: &mut Vec<String>,
    causes: &mut Vec<String>,
) -> Vec<Option<usize>> {
    for gone in old.iter().filter(|before| new.iter().all(|variable| variable.name != before.name)) {
        notes.push(format!("`{}` is no longer kept", gone.name));
    }
    let find = |variable: &Variable<T>| {
        let found = old.iter().position(|before| before.name == variable.name);
        match found.map(|at| (plain(&old[at].ty), plain(&variable.ty))) {
            None => notes.push(format!("`{}` starts from its initial value", variable.name)),
            Some((before, now)) if before != now => causes.push(format!("`{}` has another type", variable.name)),
            Some(_) => {}
        }
        found
    };
    new.iter().map(find).collect()
}

/// The type without the numbers of its summaries, which an edit elsewhere in the program can shift.
fn plain(ty: &Type) -> Type {
    let inner = |ty: &Type| plain(ty).into();
    match ty {
        Type::Record(fields) => Type::record(fields.iter().map(|field| {
            let name = field.name.rsplit_once('#').filter(|(_, number)| number.parse::<usize>().is_ok());
            (name.map_or(&*field.name, |(name, _)| name), plain(&field.ty))
        })),
        Type::Optional(value) => Type::Optional(inner(value)),
        Type::List(element) => Type::List(inner(element)),
        Type::Queue(element) => Type::Queue(inner(element)),
        Type::Set(element) => Type::Set(inner(element)),
        Type::Map(key, value) => Type::Map(inner(key), inner(value)),
        scalar => scalar.clone(),
    }
}
