//! One instance of a machine: transitions, arming, timers and faults.

use tappet_language::ir::{Fault, Machine, PlaceId, Target, Transition, Trigger};

use super::datum::Datum;
use super::evaluate::{Frame, Stop};

/// The deadline of a timer that does not fire.
pub const NEVER: i64 = i64::MAX;

#[derive(Clone, Debug)]
pub struct Instance {
    pub state: usize,
    pub variables: Vec<Datum>,
    /// By timer.
    pub deadlines: Vec<i64>,
    /// A bit for each timer.
    pub spent: u32,
    /// An edit of the program can leave a deadline in the past. Until the instance is next armed, it waits for this.
    pub not_before: i64,
}

/// A machine, with what is worked out about it once.
pub struct Rules<'a> {
    pub machine: &'a Machine,
    step_budget: u64,
    timers: usize,
    /// For each state, the timers that apply in it, in order, each with its number.
    timers_in: Vec<Vec<(usize, &'a Transition)>>,
    timers_reading: Vec<u32>,
}

impl<'a> Rules<'a> {
    pub fn new(machine: &'a Machine, step_budget: u64) -> Rules<'a> {
        let timers = machine.timers();
        let timers_in = |state| {
            let numbered = |(index, transition)| Some((timers.iter().position(|&timer| timer == index)?, transition));
            machine.transitions_in(state).filter_map(numbered).collect()
        };
        Rules {
            machine,
            step_budget,
            timers: timers.len(),
            timers_in: (0..machine.states.len()).map(timers_in).collect(),
            timers_reading: machine.timers_reading(),
        }
    }

    /// The timers of `instance` that are pending, in order, each with its number.
    pub fn pending(&self, instance: &Instance) -> impl Iterator<Item = (usize, &'a Transition)> {
        let is_pending = |timer: usize| instance.deadlines[timer] != NEVER && instance.spent & 1 << timer == 0;
        self.timers_in[instance.state].iter().copied().filter(move |&(timer, _)| is_pending(timer))
    }

    pub fn earliest_deadline(&self, instance: &Instance) -> Option<i64> {
        self.pending(instance).map(|(timer, _)| instance.deadlines[timer].max(instance.not_before)).min()
    }
}

/// What an instance is asked to handle.
#[derive(Clone, Copy)]
pub enum Cause<'a> {
    /// An event, with its port.
    Event(usize, &'a Datum),
    /// All its timers that are due.
    Timers,
    End,
}

impl Cause<'_> {
    pub fn triggers(self, transition: &Transition) -> bool {
        match (self, &transition.trigger) {
            (Cause::Event(port, _), Trigger::Event(wanted)) => port == *wanted,
            (Cause::Timers, Trigger::After(_) | Trigger::At(_)) | (Cause::End, Trigger::End) => true,
            _ => false,
        }
    }
}

/// One key's values have passed the limit on state.
pub struct TooLarge;

/// One key handling one cause. While it lasts, the instance's variables are in the frame.
pub struct Turn<'a> {
    rules: &'a Rules<'a>,
    pub frame: Frame<'a>,
    pub faults: Vec<(Fault, PlaceId)>,
    /// Whether it has taken a transition.
    pub acted: bool,
    instance: Instance,
    is_new: bool,
    /// False for a new instance until it begins an action, and after `done`.
    exists: bool,
    budget: u64,
}

impl<'a> Turn<'a> {
    pub fn new(rules: &'a Rules<'a>, mut frame: Frame<'a>, found: Option<Instance>) -> Turn<'a> {
        let is_new = found.is_none();
        let new = || Instance {
            state: 0,
            variables: Vec::new(),
            deadlines: vec![NEVER; rules.timers],
            spent: 0,
            not_before: i64::MIN,
        };
        let mut instance = found.unwrap_or_else(new);
        frame.variables = std::mem::take(&mut instance.variables);
        Turn {
            rules,
            frame,
            faults: Vec::new(),
            acted: false,
            instance,
            is_new,
            exists: !is_new,
            budget: rules.step_budget,
        }
    }

    /// Handles `cause`, and gives the instance if there is one afterwards.
    pub fn handle(&mut self, cause: Cause<'_>) -> Result<Option<Instance>, TooLarge> {
        match cause {
            Cause::Timers => {
                self.instance.not_before = i64::MIN;
                self.fire_timers()?;
            }
            Cause::Event(..) | Cause::End => self.attempt(|turn| {
                if turn.is_new {
                    turn.set_variables()?;
                }
                match turn.first_that_applies(|transition| cause.triggers(transition))? {
                    Some(transition) => turn.take(transition),
                    None => Ok(()),
                }
            })?,
        }
        let variables = std::mem::take(&mut self.frame.variables);
        let deadlines = std::mem::take(&mut self.instance.deadlines);
        Ok(self.exists.then_some(Instance { variables, deadlines, ..self.instance }))
    }

    fn set_variables(&mut self) -> Result<(), Stop> {
        for variable in &self.rules.machine.variables {
            let value = self.frame.evaluate(&variable.initial)?;
            self.frame.variables.push(value);
        }
        Ok(())
    }

    fn fire_timers(&mut self) -> Result<(), TooLarge> {
        while self.exists {
            let is_due = |&(timer, _): &(usize, _)| self.instance.deadlines[timer] <= self.frame.context.now;
            let due: Vec<(usize, &Transition)> = self.rules.pending(&self.instance).filter(is_due).collect();
            let Some(&(timer, transition)) = due.first() else { break };
            if self.budget == 0 {
                due.iter().for_each(|(timer, _)| self.instance.spent |= 1 << timer);
                self.faults.push((Fault::BudgetSpent, transition.place));
                break;
            }
            self.budget -= 1;
            self.instance.spent |= 1 << timer;
            self.attempt(|turn| if turn.applies(transition)? { turn.take(transition) } else { Ok(()) })?;
        }
        Ok(())
    }

    /// Runs an event, one timer or the end, and recovers if it faults.
    fn attempt(&mut self, body: impl FnOnce(&mut Self) -> Result<(), Stop>) -> Result<(), TooLarge> {
        let found_in = self.instance.state;
        let Some(fault) = fault_of(body(self))? else { return Ok(()) };
        self.faults.push(fault);
        if self.exists {
            self.instance.state = found_in;
            fault_of(self.arm(self.is_new))?;
        }
        Ok(())
    }

    fn applies(&mut self, transition: &Transition) -> Result<bool, Stop> {
        if let Some(watch) = &mut self.frame.watch {
            let index = self.rules.machine.transitions.iter().position(|each| std::ptr::eq(each, transition));
            watch.begin_guard(index.expect("the transition is the machine's"), self.instance.state);
        }
        let holds = self.frame.holds(transition.guard.as_ref());
        if let Some(watch) = &mut self.frame.watch {
            watch.end_guard(holds.as_ref().ok().copied());
        }
        holds
    }

    fn first_that_applies(&mut self, wanted: impl Fn(&Transition) -> bool) -> Result<Option<&'a Transition>, Stop> {
        for (_, transition) in self.rules.machine.transitions_in(self.instance.state) {
            if wanted(transition) && self.applies(transition)? {
                return Ok(Some(transition));
            }
        }
        Ok(None)
    }

    /// Takes `transition`, whose guard holds, and those that follow at once; then arms the instance.
    fn take(&mut self, mut transition: &'a Transition) -> Result<(), Stop> {
        let mut entered = self.is_new;
        (self.exists, self.acted) = (true, true);
        loop {
            let acted = self.frame.run(&transition.action);
            for variable in self.frame.changed.drain(..) {
                self.instance.spent &= !self.rules.timers_reading[variable];
            }
            acted?;
            match transition.target {
                Target::Stay => {}
                Target::State(state) => (self.instance.state, entered) = (state, true),
                Target::Done => {
                    self.exists = false;
                    return Ok(());
                }
            }
            match self.first_that_applies(|transition| matches!(transition.trigger, Trigger::Immediate))? {
                Some(next) => transition = next,
                None => return self.arm(entered),
            }
            self.budget = self.budget.checked_sub(1).ok_or(Stop::Fault(Fault::BudgetSpent, transition.place))?;
        }
    }

    fn arm(&mut self, entered: bool) -> Result<(), Stop> {
        let now = self.frame.context.now;
        let (mut deadlines, mut spent) = (self.instance.deadlines.clone(), self.instance.spent);
        for &(timer, transition) in &self.rules.timers_in[self.instance.state] {
            let (deadline, stays_spent) = match &transition.trigger {
                Trigger::After(_) if !entered => continue,
                Trigger::After(duration) => {
                    let duration = self.frame.evaluate(duration)?;
                    (if duration.is_null() { NEVER } else { now.saturating_add(duration.integer()) }, false)
                }
                Trigger::At(time) => {
                    let time = self.frame.evaluate(time)?;
                    let deadline = if time.is_null() { NEVER } else { time.integer() };
                    (deadline, deadline == deadlines[timer] && !(entered && transition.state.is_some()))
                }
                _ => unreachable!("a timer is `after` or `at`"),
            };
            deadlines[timer] = deadline;
            if !stays_spent {
                spent &= !(1 << timer);
            }
        }
        (self.instance.deadlines, self.instance.spent, self.instance.not_before) = (deadlines, spent, i64::MIN);
        Ok(())
    }
}

/// The fault that stopped a whole guard, action or timer, if one did.
pub fn fault_of(result: Result<(), Stop>) -> Result<Option<(Fault, PlaceId)>, TooLarge> {
    match result {
        Ok(()) => Ok(None),
        Err(Stop::Fault(fault, place)) => Ok(Some((fault, place))),
        Err(Stop::TooLarge) => Err(TooLarge),
        Err(Stop::Break(label)) => unreachable!("label {label} is not around its `Break`"),
    }
}
