//! What one stage's code reads and writes on one worker.

use std::ptr;
use std::sync::Arc;

use tappet_events::{Rows, Step, Value, json};
use tappet_language::ir::{Fault, PORTS_MAX};
use tappet_operators::memory;

use super::{Halt, Lane, faults};
use crate::RunError;
use crate::native::Native;
use crate::native::codegen::ROUTE_WORDS;
use crate::native::layout::Cause;
use crate::native::order::path_bytes;
use crate::native::plan::{EdgeId, StageId};
use crate::native::ties::PathForm;
use crate::outlet::{fault_reject, rows_bytes_max, rows_limit_error, state_limit_error};

/// The most work between two looks at the halt.
const FUEL: u64 = 256;

/// Native code uses the fields down to `shared`.
pub struct Context {
    pub step: Step,
    pub budget: u64,
    /// Each turn of a loop takes one. At zero it is time to [`Context::refuel`].
    pub fuel: u64,
    /// Rises with each row that needs it, so that it orders what one cause gives.
    pub count: u64,
    pub seed: u64,
    pub frame: *mut u64,
    pub scratch: *mut u64,
    /// The shared variables of the slice that is running.
    pub shared: *mut u64,

    pub origin: Origin,
    pub native: Arc<Native>,
    pub stage: StageId,
    /// Their addresses are in the frame, so the vector never changes.
    pub lanes: Vec<Lane>,
    pub faults: Rows,
    /// The text of the latest `Cause::Message`.
    pub message: String,
    pub bytes: Vec<u8>,
    /// Once this is set, the stage does no more.
    pub failure: Option<RunError>,
    state_bytes_max: u64,
    chunk_bytes_max: usize,
    /// The work that this batch may do, and what is left of that beyond the fuel.
    work: (u64, u64),
    halt: Halt,
    /// The frame and then the scratch.
    _memory: Vec<u64>,
}

/// The cause that is being handled, from which paths are made.
#[derive(Clone, Copy)]
pub struct Origin {
    /// The port, or one of the kinds below.
    pub kind: u8,
    /// The rows that hold the event, which outlive its handling.
    pub rows: *const Rows,
    pub offset: u32,
    /// The key, if the cause reaches several.
    pub key: *const u64,
}

impl Origin {
    pub const TIMER: u8 = PORTS_MAX as u8;
    pub const END: u8 = Origin::TIMER + 1;
    const INPUT: u8 = Origin::END + 1;

    pub fn without_event(kind: u8, key: *const u64) -> Origin {
        Origin { kind, rows: ptr::null(), offset: 0, key }
    }
}

impl Context {
    /// `lanes_of` says among how many slices an edge's rows are split.
    pub fn new(
        native: Arc<Native>,
        stage: StageId,
        seed: u64,
        state_bytes_max: u64,
        lanes_of: impl Fn(EdgeId) -> usize,
    ) -> Context {
        let (statics, outputs) = (&native.statics[stage], &native.plan.stages[stage].outputs);
        let mut lanes = Vec::new();
        for &edge in outputs {
            lanes.extend((0..lanes_of(edge)).map(|slice| Lane::new(edge, slice, native.plan.edges[edge].row.width)));
        }
        let mut memory = vec![0; statics.frame_words + statics.scratch_words];
        let mut first_lane = lanes.as_mut_ptr();
        for (route, &edge) in memory.chunks_exact_mut(ROUTE_WORDS).zip(outputs) {
            route.copy_from_slice(&[first_lane as u64, lanes_of(edge) as u64]);
            first_lane = first_lane.wrapping_add(lanes_of(edge));
        }
        for slot in &statics.slots {
            if let Some(constant) = &slot.constant {
                // SAFETY: the constant has the slot's type, and the slot is still zero.
                unsafe { memory::from_value(&slot.shape, constant, memory[slot.at..].as_mut_ptr()) }
            }
        }
        let frame = memory.as_mut_ptr();
        Context {
            step: Step::START,
            budget: 0,
            fuel: FUEL,
            count: 0,
            seed,
            frame,
            scratch: frame.wrapping_add(statics.frame_words),
            shared: ptr::null_mut(),
            origin: Origin::without_event(Origin::INPUT, ptr::null()),
            native,
            stage,
            lanes,
            faults: faults::empty(),
            message: String::new(),
            bytes: Vec::new(),
            failure: None,
            state_bytes_max,
            chunk_bytes_max: rows_bytes_max(state_bytes_max) as usize,
            work: (u64::MAX, u64::MAX),
            halt: Halt::default(),
            _memory: memory,
        }
    }

    pub fn bound(&mut self, chunk_bytes: usize, halt: Halt) {
        (self.chunk_bytes_max, self.halt) = (chunk_bytes.min(self.chunk_bytes_max), halt);
    }

    /// Call before a batch.
    pub fn allow_work(&mut self, work: u64) {
        self.work = (work, work.saturating_add(1));
        self.refuel();
    }

    /// Fails the run if it has been halted or has done all the work that it may.
    #[cold]
    pub fn refuel(&mut self) {
        let (allowed, left) = &mut self.work;
        let cause = self.halt.cause().or_else(|| {
            let name = &self.native.plan.stages[self.stage].name;
            (*left == 0)
                .then(|| format!("`{name}` took more than {allowed} turns of its loops and timers for one batch"))
        });
        self.fuel = FUEL.min(*left).max(1);
        *left = left.saturating_sub(self.fuel);
        self.failure = self.failure.take().or(cause.map(RunError::Failed));
    }

    /// What native code does at each turn of a loop.
    #[inline]
    pub fn spend_fuel(&mut self) {
        self.fuel -= 1;
        if self.fuel == 0 {
            self.refuel();
        }
    }

    /// Appends the length and then the path of the next thing that the current cause gives.
    #[inline]
    pub fn write_path(&mut self, out: &mut Vec<u8>) {
        let (plan, origin, start) = (&self.native.plan, self.origin, out.len());
        let stage = &plan.stages[self.stage];
        out.extend_from_slice(&[0, 0, 0, 0, origin.kind]);
        // SAFETY: the slice sets the origin before each call of a handler, to rows and a key that outlast it.
        unsafe {
            if let Some(rows) = origin.rows.as_ref() {
                let layout = plan.edges[stage.inputs[usize::from(origin.kind)]].row;
                let word = rows.words[origin.offset as usize + layout.path()];
                match layout.path_form {
                    PathForm::Nothing => {}
                    PathForm::Count => write_count(word, out),
                    PathForm::Bytes => out.extend_from_slice(path_bytes(&rows.heap, word)),
                }
            }
            if !origin.key.is_null() {
                memory::encode_key(&stage.instance.key, origin.key, out);
            }
        }
        self.count += 1;
        write_count(self.count, out);
        let length = (out.len() - start - 4) as u32;
        out[start..start + 4].copy_from_slice(&length.to_le_bytes());
    }

    /// Records the `outcome` of code in `node` that is a fault, or that fails the run.
    #[cold]
    pub fn report(
        &mut self,
        outcome: u64,
        node: usize,
        key: Option<(&tappet_events::Type, &Value)>,
        event: Option<(&tappet_events::Type, &Value)>,
    ) {
        let native = self.native.clone();
        let name = native.program.nodes[node].name();
        let (cause, place) = Cause::of(outcome);
        let fault = match cause {
            Cause::Overflow => Fault::Overflow,
            Cause::DivisionByZero => Fault::DivisionByZero,
            Cause::BudgetSpent => Fault::BudgetSpent,
            Cause::NoSuchElement => Fault::NoSuchElement,
            Cause::TextTooLong => Fault::TextTooLong,
            Cause::CollectionTooLong => Fault::CollectionTooLong,
            Cause::Message => Fault::Other(std::mem::take(&mut self.message)),
            Cause::StateLimit => {
                let key = key.filter(|(ty, _)| !ty.fields().is_empty()).map(|(ty, key)| json::value_text(ty, key));
                return self.pass_state_limit(name, key);
            }
            Cause::Failed => return,
        };
        let line = native.program.places[place as usize].clone();
        let reject = fault_reject(name, line, fault.to_string(), self.step.now, key, event);
        let mut rows = std::mem::take(&mut self.faults);
        let path = rows.heap.len() as u64;
        self.write_path(&mut rows.heap);
        faults::push(&mut rows, self.step, node, place, path, &reject);
        self.faults = rows;
        self.check_chunk(self.faults.words.len() * 8 + self.faults.heap.len());
    }

    pub fn pass_state_limit(&mut self, node: &str, key: Option<String>) {
        self.failure.get_or_insert_with(|| state_limit_error(node, key, self.state_bytes_max));
    }

    /// Fails the run if a chunk has grown too large.
    #[inline]
    pub fn check_chunk(&mut self, bytes: usize) {
        if bytes > self.chunk_bytes_max {
            let (name, limit) = (&self.native.plan.stages[self.stage].name, self.chunk_bytes_max);
            self.failure.get_or_insert_with(|| rows_limit_error(name, limit as u64));
        }
    }
}

/// Appends bytes that sort as counts do. The usual small ones take one.
#[inline]
fn write_count(count: u64, out: &mut Vec<u8>) {
    match u8::try_from(count) {
        Ok(small @ ..0xfe) => out.push(small),
        _ if count < 1 << 24 => out.extend_from_slice(&(0xfe << 24 | count as u32).to_be_bytes()),
        _ => out.extend([0xff].into_iter().chain(count.to_be_bytes())),
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        for slot in &self.native.statics[self.stage].slots {
            // SAFETY: a slot always holds an owned value of its shape.
            unsafe { memory::release(&slot.shape, self.frame.add(slot.at)) }
        }
    }
}
