//! A stage's handler: dispatch on the cause and the state, transitions, and arming.
//!
//! The instance keeps the state in which it was found until it is at rest, so that a fault only has
//! to return.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, InstBuilder, MemFlagsData, Value};
use cranelift_frontend::Variable;
use tappet_language::ir::{Expr, Machine, Root, Target, Transition, Trigger};

use super::builder::{Builder, Faults, Key, Scope};
use super::expression::Exit;
use super::location::Location;
use crate::native::layout::{Cause, HASH, KEY, NEVER, STATE, VACANT, entry, is_zero, outcome};
use crate::native::plan::stateful;
use crate::native::runtime::Context;

const STATE_BYTE: i32 = STATE as i32 * 8;
const SPENT_BYTE: i32 = STATE_BYTE + 4;

/// What the parts of one machine's handler share.
struct Flow<'a> {
    machine: &'a Machine,
    state: Variable,
    entered: Variable,
    /// For each state, where an instance goes after a transition into it.
    settle: Vec<Block>,
    /// The same, for the state in `state`.
    settle_any: Block,
}

impl<'a> Builder<'a> {
    pub fn instance(&self) -> Value {
        self.parameters[2]
    }

    pub fn stage(&mut self) {
        let Some(index) = self.stage.node else { return self.source() };
        let node = &self.program.nodes[index];
        let event = Location::row(self.parameters[3], self.parameters[4]);
        let instance = Location::fixed(self.instance());
        let key = Key { location: instance.skip(KEY), hash: Some(instance.skip(HASH)) };
        if let Some(machine) = stateful(node) {
            self.scope = Scope::new(Some(node), event, key, Faults::Return);
            return self.machine(machine);
        }
        let ports = self.cases(0..self.stage.inputs.len() as u64);
        self.dispatch(self.parameters[1], &ports);
        for (port, block) in ports {
            self.enter(block);
            self.stateless(index, port as usize, &event, key.clone());
            self.give(outcome::IGNORED);
        }
    }

    fn cases(&mut self, all: impl Iterator<Item = u64>) -> Vec<(u64, Block)> {
        all.map(|case| (case, self.block(0))).collect()
    }

    fn by_state(&mut self, flow: &Flow<'_>, blocks: &[Block]) {
        let state = self.code.use_var(flow.state);
        self.dispatch(state, &(0..).zip(blocks.iter().copied()).collect::<Vec<_>>());
    }

    /// Builds `taken`, which must leave, for when `guard` holds. Carries on for when it does not.
    pub fn guarded(&mut self, guard: Option<&'a Expr>, taken: impl FnOnce(&mut Self)) {
        let (yes, no) = (self.block(0), self.block(0));
        match guard {
            Some(guard) => self.deliver(guard, Exit::Test { yes, no }),
            None => self.jump(yes, &[]),
        }
        self.enter(yes);
        taken(self);
        self.enter(no);
    }

    fn machine(&mut self, machine: &'a Machine) {
        let per_state = |this: &mut Self| machine.states.iter().map(|_| this.block(0)).collect::<Vec<_>>();
        let (state, entered) = (self.code.declare_var(I64), self.code.declare_var(I64));
        let flow = Flow { machine, state, entered, settle: per_state(self), settle_any: self.block(0) };
        let (arm, arm_any) = (per_state(self), self.block(0));
        let entry = self.parameters[1];

        let found = self.code.ins().uload32(MemFlagsData::trusted(), self.parameters[2], STATE_BYTE);
        let zero = self.int(0);
        self.code.def_var(state, found);
        self.code.def_var(entered, zero);
        let others = self.block(0);
        let is_other =
            self.code.ins().icmp_imm_s(IntCC::UnsignedGreaterThanOrEqual, entry, entry::SHARED_HANDLER as i64);
        self.leave_if(is_other, others);
        self.if_new(&flow, found, |this| this.set_variables(machine));
        let ports = self.cases(0..machine.ports.len() as u64);
        self.dispatch(entry, &ports);
        for (port, block) in ports {
            self.enter(block);
            self.first_that_applies(&flow, |trigger| matches!(trigger, Trigger::Event(at) if *at as u64 == port));
        }

        self.enter(others);
        let timers = machine.timers();
        let shared_ports = (0..).zip(&machine.ports).filter(|(_, port)| port.shared);
        let entries = (0..timers.len() as u64).map(|timer| entry::TIMER + timer);
        let entries = entries.chain(shared_ports.map(|(port, _)| entry::SHARED_HANDLER + port));
        let entries = self.cases(entries.chain([entry::END, entry::RECOVER]));
        self.dispatch(entry, &entries);
        for (case, block) in entries {
            self.enter(block);
            match case {
                entry::END => self.first_that_applies(&flow, |trigger| matches!(trigger, Trigger::End)),
                entry::RECOVER => {
                    self.if_new(&flow, found, |_| {});
                    self.jump(arm_any, &[]);
                }
                entry::TIMER.. => {
                    self.transition(&flow, &machine.transitions[timers[(case - entry::TIMER) as usize]]);
                    self.give(outcome::IGNORED);
                }
                _ => self.shared_handlers(machine, (case - entry::SHARED_HANDLER) as usize),
            }
        }

        self.settle(&flow, &arm, arm_any);
        self.enter(arm_any);
        self.by_state(&flow, &arm);
        for (state, block) in arm.into_iter().enumerate() {
            self.enter(block);
            self.arm(&flow, state, &timers);
        }
    }

    /// Starts an instance in a slot that has none.
    fn if_new(&mut self, flow: &Flow<'_>, found: Value, start: impl FnOnce(&mut Self)) {
        let is_new = self.code.ins().icmp_imm_s(IntCC::Equal, found, i64::from(VACANT));
        self.rarely(is_new, &[], |this| {
            let (zero, one) = (this.int(0), this.int(1));
            this.code.def_var(flow.state, zero);
            this.code.def_var(flow.entered, one);
            start(this);
            Vec::new()
        });
    }

    fn set_variables(&mut self, machine: &'a Machine) {
        for (index, variable) in machine.variables.iter().enumerate() {
            if !is_zero(&variable.initial) {
                let words = self.value(&variable.initial);
                self.assign(&self.root(Root::Variable(index)).0, &variable.ty, &words);
            }
        }
    }

    fn shared_handlers(&mut self, machine: &'a Machine, port: usize) {
        for handler in machine.shared_handlers.iter().filter(|handler| handler.port == port) {
            self.guarded(handler.guard.as_ref(), |this| {
                this.statements(&handler.action, None);
                this.give(outcome::IGNORED);
            });
        }
        self.give(outcome::IGNORED);
    }

    /// Tries the wanted transitions that are written in `state`, and carries on if none is taken.
    fn transitions(&mut self, flow: &Flow<'a>, state: Option<usize>, wanted: &impl Fn(&Trigger) -> bool) {
        let written = flow.machine.transitions.iter().filter(|each| each.state == state && wanted(&each.trigger));
        written.for_each(|transition| self.transition(flow, transition));
    }

    fn first_that_applies(&mut self, flow: &Flow<'a>, wanted: impl Fn(&Trigger) -> bool) {
        let everywhere = self.block(0);
        let mut starts = vec![everywhere; flow.machine.states.len()];
        for state in flow.machine.transitions.iter().filter(|each| wanted(&each.trigger)).filter_map(|each| each.state)
        {
            if starts[state] == everywhere {
                starts[state] = self.block(0);
            }
        }
        self.by_state(flow, &starts);
        for (state, start) in starts.into_iter().enumerate().filter(|(_, start)| *start != everywhere) {
            self.enter(start);
            self.transitions(flow, Some(state), &wanted);
            self.jump(everywhere, &[]);
        }
        self.enter(everywhere);
        self.transitions(flow, None, &wanted);
        self.give(outcome::IGNORED);
    }

    /// Takes `transition` if its guard holds, and otherwise carries on.
    fn transition(&mut self, flow: &Flow<'a>, transition: &'a Transition) {
        let is_immediate = matches!(transition.trigger, Trigger::Immediate);
        self.scope.begun = is_immediate;
        self.guarded(transition.guard.as_ref(), |this| {
            this.scope.begun = true;
            if is_immediate {
                let budget = this.context_word(offset_of!(Context, budget));
                let spent = this.code.ins().icmp_imm_s(IntCC::Equal, budget, 0);
                this.fault_if(spent, Cause::BudgetSpent, transition.place);
                let left = this.code.ins().iadd_imm_s(budget, -1);
                this.store(this.context(), offset_of!(Context, budget) / 8, left);
                this.spend_fuel();
            }
            this.statements(&transition.action, None);
            match transition.target {
                Target::Done => this.give(outcome::DONE),
                Target::Stay => this.jump(transition.state.map_or(flow.settle_any, |state| flow.settle[state]), &[]),
                Target::State(state) => {
                    let (number, one) = (this.int(state as u64), this.int(1));
                    this.code.def_var(flow.state, number);
                    this.code.def_var(flow.entered, one);
                    this.jump(flow.settle[state], &[]);
                }
            }
        });
    }

    /// The `when` and `always` transitions.
    fn settle(&mut self, flow: &Flow<'a>, arm: &[Block], arm_any: Block) {
        let wanted = |trigger: &Trigger| matches!(trigger, Trigger::Immediate);
        let has_everywhere = flow.machine.transitions.iter().any(|each| each.state.is_none() && wanted(&each.trigger));
        let everywhere = has_everywhere.then(|| self.block(0));
        self.enter(flow.settle_any);
        self.by_state(flow, &flow.settle);
        for (state, &block) in flow.settle.iter().enumerate() {
            self.enter(block);
            self.transitions(flow, Some(state), &wanted);
            self.jump(everywhere.unwrap_or(arm[state]), &[]);
        }
        if let Some(everywhere) = everywhere {
            self.enter(everywhere);
            self.transitions(flow, None, &wanted);
            self.jump(arm_any, &[]);
        }
    }

    fn spent(&mut self) -> Value {
        self.code.ins().uload32(MemFlagsData::trusted(), self.parameters[2], SPENT_BYTE)
    }

    fn set_spent(&mut self, spent: Value) {
        self.code.ins().istore32(MemFlagsData::trusted(), spent, self.parameters[2], SPENT_BYTE);
    }

    /// Lets these timers fire again.
    pub fn unspend(&mut self, timers: u32) {
        if timers != 0 {
            let spent = self.spent();
            let left = self.code.ins().band_imm_s(spent, !i64::from(timers));
            self.set_spent(left);
        }
    }

    /// Works out the deadlines of `state`, and stores them with the state.
    fn arm(&mut self, flow: &Flow<'a>, state: usize, timers: &[usize]) {
        self.scope.begun = true;
        let (instance, layout) = (self.instance(), &self.stage.instance);
        let mut armed = Vec::new();
        for (index, transition) in flow.machine.transitions_in(state) {
            if let Some(timer) = timers.iter().position(|&timer| timer == index) {
                armed.push((timer, self.deadline(flow, transition, timer)));
            }
        }
        if layout.timers > 0 {
            let (mut spent, never) = (self.spent(), self.int(NEVER as u64));
            let mut earliest = None;
            for (timer, (deadline, renewed)) in armed {
                self.store(instance, layout.deadline(timer), deadline);
                let cleared = self.code.ins().band_imm_s(spent, !(1 << timer));
                spent = self.code.ins().select(renewed, cleared, spent);
                let is_spent = self.code.ins().band_imm_s(spent, 1 << timer);
                let pending = self.code.ins().select(is_spent, never, deadline);
                earliest = Some(earliest.map_or(pending, |earliest| self.code.ins().smin(earliest, pending)));
            }
            self.set_spent(spent);
            let earliest = earliest.unwrap_or(never);
            let (now, entry, zero) = (self.step_word(0), self.step_word(1), self.int(0));
            let is_later = self.code.ins().icmp(IntCC::SignedGreaterThan, earliest, now);
            let due = [self.code.ins().select(is_later, earliest, now), self.code.ins().select(is_later, zero, entry)];
            self.store_all(instance, layout.due, &due);
        }
        let state = self.int(state as u64);
        self.code.ins().istore32(MemFlagsData::trusted(), state, instance, STATE_BYTE);
        self.give(outcome::RESTED);
    }

    /// A timer's deadline, and a word that is not zero if it is no longer spent.
    fn deadline(&mut self, flow: &Flow<'a>, transition: &'a Transition, timer: usize) -> (Value, Value) {
        let expr = transition.trigger.timer().expect("the transition is a timer");
        let is_after = matches!(transition.trigger, Trigger::After(_));
        let (some, none, done) = (self.block(1), self.block(0), self.block(1));
        let old = Location::owned(self.instance()).skip(self.stage.instance.deadline(timer));
        if is_after {
            let (entering, staying, entered) = (self.block(0), self.block(0), self.code.use_var(flow.entered));
            self.branch(entered, entering, staying);
            self.enter(staying);
            let old = self.read_word(&old);
            self.jump(done, &[old]);
            self.enter(entering);
        }
        self.deliver(expr, Exit::Optional { some, none });
        self.enter(none);
        let never = self.int(NEVER as u64);
        self.jump(done, &[never]);
        let mut time = self.enter(some)[0];
        if is_after {
            let now = self.step_word(0);
            let (sum, overflow) = self.code.ins().sadd_overflow(now, time);
            let sign = self.code.ins().sshr_imm_s(time, 63);
            let limit = self.code.ins().bxor_imm_s(sign, i64::MAX);
            time = self.code.ins().select(overflow, limit, sum);
        }
        self.jump(done, &[time]);

        let deadline = self.enter(done)[0];
        let entered = (is_after || transition.state.is_some()).then(|| self.code.use_var(flow.entered));
        let moved = (!is_after).then(|| {
            let old = self.read_word(&old);
            self.code.ins().bxor(old, deadline)
        });
        (deadline, self.any(entered.into_iter().chain(moved)).expect("a timer is `after` or `at`"))
    }
}
