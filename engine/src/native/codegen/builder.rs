//! The state of one function while it is built, and the small steps that everything else is made of.

use std::collections::{HashMap, HashSet};
use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, Block, BlockArg, InstBuilder, MemFlagsData, SigRef, Signature, Value};
use cranelift_codegen::isa::TargetFrontendConfig;
use cranelift_frontend::{FunctionBuilder, Switch};
use tappet_language::ir::{Code, Expr, LabelId, Local, LocalId, Node, Op, PlaceId, Program, Root};

use super::aliasing::Access;
use super::location::Location;
use super::statics::Statics;
use crate::native::layout::{Cause, outcome};
use crate::native::plan::{Plan, Stage, StageId, visit_node};
use crate::native::runtime::{Callee, Context};

/// The most instructions in one stage.
pub const INSTRUCTIONS_MAX: usize = 400_000;

pub struct Builder<'a> {
    pub code: FunctionBuilder<'a>,
    pub program: &'a Program,
    pub plan: &'a Plan,
    pub callees: &'a [Callee],
    pub stage: &'a Stage,
    pub statics: Statics,
    /// The handler's parameters. The first is the context.
    pub parameters: Vec<Value>,
    /// The source has the step in registers, and stores it in the context only to report a fault.
    pub step: Option<[Value; 2]>,
    /// Returns its parameter.
    pub exit: Block,
    pub scope: Scope<'a>,
    signatures: HashMap<usize, SigRef>,
}

/// The node whose code is being built.
pub struct Scope<'a> {
    pub node: Option<&'a Node>,
    pub local_types: &'a [Local],
    pub locals: HashMap<LocalId, Location>,
    /// For each local that is a view, what it looks into.
    pub borrows: HashMap<LocalId, Vec<Access>>,
    pub changed_locals: HashSet<LocalId>,
    pub labels: HashMap<LabelId, Block>,
    pub event: Location,
    pub key: Key,
    /// For each variable, the timers that a write to it makes due again.
    pub timers_reading: Vec<u32>,
    pub faults: Faults,
    /// Whether an action has begun by here.
    pub begun: bool,
}

#[derive(Clone)]
pub struct Key {
    pub location: Location,
    /// Where its hash is, once that is worked out.
    pub hash: Option<Location>,
}

#[derive(Clone, Copy)]
pub enum Faults {
    /// The stage's own machine returns them.
    Return,
    /// A stateless node reports them in a block that is made when it is first needed, and goes on.
    Report(Option<Block>),
}

impl<'a> Scope<'a> {
    pub fn new(node: Option<&'a Node>, event: Location, key: Key, faults: Faults) -> Scope<'a> {
        let mut changed_locals = HashSet::new();
        if let Some(node) = node {
            visit_node(node, &mut |code| {
                if let Code::Expr(Expr { op: Op::Change(path, _), .. }) = code
                    && let Root::Local(local) = path.root
                {
                    changed_locals.insert(local);
                }
            });
        }
        let (local_types, timers_reading) = match node {
            Some(Node::Machine(machine)) => (&machine.locals[..], machine.timers_reading()),
            Some(Node::By(by)) => (&by.locals[..], Vec::new()),
            None => (&[][..], Vec::new()),
        };
        let (locals, borrows, labels) = Default::default();
        Scope {
            node,
            local_types,
            locals,
            borrows,
            changed_locals,
            labels,
            event,
            key,
            timers_reading,
            faults,
            begun: false,
        }
    }
}

impl<'a> Builder<'a> {
    pub fn new(
        mut code: FunctionBuilder<'a>,
        program: &'a Program,
        plan: &'a Plan,
        callees: &'a [Callee],
        stage: StageId,
    ) -> Builder<'a> {
        let (entry, exit) = (code.create_block(), code.create_block());
        code.append_block_params_for_function_params(entry);
        code.append_block_param(exit, I64);
        code.set_cold_block(exit);
        code.switch_to_block(entry);
        let stage = &plan.stages[stage];
        let nothing = Location::words(Vec::new());
        Builder {
            parameters: code.block_params(entry).to_vec(),
            code,
            program,
            plan,
            callees,
            stage,
            statics: Statics::new(stage.outputs.len()),
            step: None,
            exit,
            scope: Scope::new(None, nothing.clone(), Key { location: nothing, hash: None }, Faults::Return),
            signatures: HashMap::new(),
        }
    }

    pub fn finish(mut self, config: TargetFrontendConfig) -> Statics {
        let result = self.enter(self.exit);
        self.code.ins().return_(&result);
        self.code.seal_all_blocks();
        self.code.finalize(config);
        self.statics
    }

    /// Once it is, the function is thrown away, and the rest of it need not be built.
    pub fn is_too_large(&self) -> bool {
        self.code.func.dfg.num_insts() > INSTRUCTIONS_MAX
    }

    pub fn int(&mut self, number: u64) -> Value {
        self.code.ins().iconst(I64, number as i64)
    }

    pub fn address_of<T>(&mut self, pointee: &T) -> Value {
        self.int(std::ptr::from_ref(pointee) as u64)
    }

    pub fn load(&mut self, address: Value, word: usize) -> Value {
        self.code.ins().load(I64, MemFlagsData::trusted(), address, (word * 8) as i32)
    }

    pub fn store(&mut self, address: Value, word: usize, value: Value) {
        self.code.ins().store(MemFlagsData::trusted(), value, address, (word * 8) as i32);
    }

    pub fn store_all(&mut self, address: Value, first: usize, words: &[Value]) {
        words.iter().enumerate().for_each(|(at, &word)| self.store(address, first + at, word));
    }

    pub fn context(&self) -> Value {
        self.parameters[0]
    }

    /// The context's word at this byte.
    pub fn context_word(&mut self, offset: usize) -> Value {
        self.load(self.context(), offset / 8)
    }

    /// The step's `now` for 0, and its `entry` for 1.
    pub fn step_word(&mut self, word: usize) -> Value {
        match self.step {
            Some(step) => step[word],
            None => self.context_word(offset_of!(Context, step) + word * 8),
        }
    }

    /// Puts `words` where a helper can read and change them, until the next use of the scratch.
    pub fn spill(&mut self, words: &[Value]) -> Value {
        self.statics.scratch_words = self.statics.scratch_words.max(words.len());
        let scratch = self.context_word(offset_of!(Context, scratch));
        self.store_all(scratch, 0, words);
        scratch
    }

    /// Calls one of the runtime's helpers, each of which takes words and gives one.
    pub fn call(&mut self, helper: *const (), arguments: &[Value]) -> Value {
        let signature = *self.signatures.entry(arguments.len()).or_insert_with(|| {
            let mut signature = Signature::new(self.code.func.signature.call_conv);
            signature.params = vec![AbiParam::new(I64); arguments.len()];
            signature.returns.push(AbiParam::new(I64));
            self.code.import_signature(signature)
        });
        let helper = self.int(helper as u64);
        let call = self.code.ins().call_indirect(signature, helper, arguments);
        self.code.inst_results(call)[0]
    }

    pub fn block(&mut self, parameters: usize) -> Block {
        let block = self.code.create_block();
        (0..parameters).for_each(|_| _ = self.code.append_block_param(block, I64));
        block
    }

    pub fn cold_block(&mut self, parameters: usize) -> Block {
        let block = self.block(parameters);
        self.code.set_cold_block(block);
        block
    }

    /// Goes on building in `block`, and gives its parameters.
    pub fn enter(&mut self, block: Block) -> Vec<Value> {
        self.code.switch_to_block(block);
        self.code.block_params(block).to_vec()
    }

    pub fn jump(&mut self, block: Block, arguments: &[Value]) {
        self.code.ins().jump(block, &block_arguments(arguments));
    }

    pub fn branch(&mut self, condition: Value, yes: Block, no: Block) {
        self.code.ins().brif(condition, yes, &[], no, &[]);
    }

    /// Goes to `block` if `condition` holds, and otherwise carries on.
    pub fn leave_if(&mut self, condition: Value, block: Block) {
        let rest = self.block(0);
        self.branch(condition, block, rest);
        self.enter(rest);
    }

    /// Runs `rare` out of line if `condition` holds, and gives its words in place of `usual`.
    pub fn rarely(
        &mut self,
        condition: Value,
        usual: &[Value],
        rare: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        let (detour, rest) = (self.cold_block(0), self.block(usual.len()));
        self.code.ins().brif(condition, detour, &[], rest, &block_arguments(usual));
        self.enter(detour);
        let words = rare(self);
        self.jump(rest, &words);
        self.enter(rest)
    }

    /// Goes to the block for `index`, which is one of the cases.
    pub fn dispatch(&mut self, index: Value, cases: &[(u64, Block)]) {
        let Some((&(_, last), others)) = cases.split_last() else { return self.give(outcome::IGNORED) };
        if others.len() > 3 {
            let mut switch = Switch::new();
            others.iter().for_each(|&(case, block)| switch.set_entry(case.into(), block));
            return switch.emit(&mut self.code, index, last);
        }
        for &(case, block) in others {
            let matches = self.code.ins().icmp_imm_s(IntCC::Equal, index, case as i64);
            self.leave_if(matches, block);
        }
        self.jump(last, &[]);
    }

    /// Returns from the handler.
    pub fn give(&mut self, outcome: u64) {
        let outcome = self.int(outcome);
        self.code.ins().return_(&[outcome]);
    }

    /// Goes on in a block that nothing reaches, after code that has left.
    pub fn unreachable(&mut self) {
        let block = self.cold_block(0);
        self.enter(block);
    }

    /// Leaves with a fault whose [`Cause`] is `cause`.
    pub fn fault(&mut self, cause: Value, place: PlaceId) {
        let cause = self.code.ins().ishl_imm_s(cause, i64::from(outcome::CAUSE_SHIFT));
        let rest = u64::from(place) << outcome::PLACE_SHIFT | if self.scope.begun { outcome::BEGUN } else { 0 };
        let fault = self.code.ins().bor_imm_s(cause, rest as i64);
        let block = match self.scope.faults {
            Faults::Return => self.exit,
            Faults::Report(block) => {
                let block = block.unwrap_or_else(|| self.cold_block(1));
                self.scope.faults = Faults::Report(Some(block));
                block
            }
        };
        self.jump(block, &[fault]);
    }

    /// Runs `leave` out of line if `condition` holds. It does not come back.
    pub fn stop_if(&mut self, condition: Value, leave: impl FnOnce(&mut Self)) {
        let (detour, rest) = (self.cold_block(0), self.block(0));
        self.branch(condition, detour, rest);
        self.enter(detour);
        leave(self);
        self.enter(rest);
    }

    pub fn fault_if(&mut self, condition: Value, cause: Cause, place: PlaceId) {
        self.stop_if(condition, |this| {
            let cause = this.int(cause as u64);
            this.fault(cause, place);
        });
    }

    /// Faults unless a helper's `status` is zero.
    pub fn check(&mut self, status: Value, place: PlaceId) {
        self.stop_if(status, |this| this.fault(status, place));
    }

    /// Returns unless `status` is zero, for a helper that can only fail the run.
    pub fn check_fatal(&mut self, status: Value) {
        self.stop_if(status, |this| {
            let fault = this.code.ins().ishl_imm_s(status, i64::from(outcome::CAUSE_SHIFT));
            this.jump(this.exit, &[fault]);
        });
    }
}

fn block_arguments(values: &[Value]) -> Vec<BlockArg> {
    values.iter().map(|&value| BlockArg::Value(value)).collect()
}
