//! The words of a row between stages and of an instance, and the codes that handlers take and give.

use tappet_events::{Type, wire};
use tappet_language::ir::{Expr, Machine, Op, PlaceId};
use tappet_operators::memory::Shape;

use super::ties::PathForm;

/// A row is the event, its step, for a keyed reader the key's hash and the key, and then any path.
#[derive(Clone, Copy, Debug)]
pub struct RowLayout {
    pub step: usize,
    pub path_form: PathForm,
    pub width: usize,
}

impl RowLayout {
    pub fn new(event_words: usize, key_words: Option<usize>, path_form: PathForm) -> RowLayout {
        let width =
            event_words + 2 + key_words.map_or(0, |words| 1 + words) + usize::from(path_form != PathForm::Nothing);
        RowLayout { step: event_words, path_form, width }
    }

    #[inline]
    pub fn hash(self) -> usize {
        self.step + 2
    }

    #[inline]
    pub fn key(self) -> usize {
        self.step + 3
    }

    /// The count, or the position in the heap of a four-byte length and then the bytes.
    #[inline]
    pub fn path(self) -> usize {
        self.width - 1
    }
}

/// The word of an instance that holds its state in the low half, and its spent timers in the high half.
pub const STATE: usize = 0;
pub const HASH: usize = 1;
pub const KEY: usize = 2;
/// The state of a slot with no instance. Its variables are zero and its deadlines never.
pub const VACANT: u32 = u32::MAX;
pub const NEVER: i64 = i64::MAX;

/// Whether `expr` is a constant whose words are all zero, as those of a vacant slot are.
pub fn is_zero(expr: &Expr) -> bool {
    let Op::Constant(constant) = &expr.op else { return false };
    let mut bytes = Vec::new();
    wire::put(&expr.ty, constant, &mut bytes);
    bytes.iter().all(|&byte| byte == 0)
}

/// An instance is its state, hash and key; if it has timers, its clock; and then its variables.
pub struct InstanceLayout {
    pub key: Shape,
    pub timers: usize,
    /// The step at which its next timer fires, in two words.
    pub due: usize,
    /// The variables, as one record.
    pub variables: Shape,
    pub variables_start: usize,
    pub words: usize,
    pub shared: Shape,
}

impl InstanceLayout {
    pub fn of_key(key: &Type) -> InstanceLayout {
        InstanceLayout::new(key, 0, Type::unit(), Type::unit())
    }

    pub fn of_machine(machine: &Machine) -> InstanceLayout {
        let variables = Type::record(machine.variables.iter().map(|each| (each.name.as_str(), each.ty.clone())));
        let shared = Type::record(machine.shared_variables.iter().map(|each| (each.name.as_str(), each.ty.clone())));
        InstanceLayout::new(&machine.key, machine.timers().len(), variables, shared)
    }

    fn new(key: &Type, timers: usize, variables: Type, shared: Type) -> InstanceLayout {
        let due = KEY + key.words();
        let variables_start = if timers == 0 { due } else { due + 3 + timers };
        let words = variables_start + variables.words();
        let (key, variables, shared) = (Shape::of(key), Shape::of(&variables), Shape::of(&shared));
        InstanceLayout { key, timers, due, variables, variables_start, words, shared }
    }

    /// The time at which the timer queue will look at this slot. It outlives the instance.
    #[inline]
    pub fn queued(&self) -> usize {
        self.due + 2
    }

    #[inline]
    pub fn deadline(&self, timer: usize) -> usize {
        self.due + 3 + timer
    }
}

/// What a stage's handler is asked to do. An event's entry is its port.
pub mod entry {
    use tappet_language::ir::PORTS_MAX;

    /// Plus the port.
    pub const SHARED_HANDLER: u64 = PORTS_MAX as u64;
    pub const END: u64 = 2 * PORTS_MAX as u64;
    /// Arms the instance in the state in which it was found, after a fault.
    pub const RECOVER: u64 = END + 1;
    /// Plus the timer's number.
    pub const TIMER: u64 = END + 2;
}

/// What a handler gives back.
pub mod outcome {
    /// No transition was taken.
    pub const IGNORED: u64 = 0;
    /// The instance is at rest and armed.
    pub const RESTED: u64 = 1;
    pub const DONE: u64 = 2;
    /// Set in a fault that came after an action had begun.
    pub const BEGUN: u64 = 4;
    /// A fault has its `Cause` here, and its place above that.
    pub const CAUSE_SHIFT: u32 = 8;
    pub const PLACE_SHIFT: u32 = 32;
}

/// Why code stopped. Helpers give zero or one of these, which no address can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u64)]
pub enum Cause {
    Overflow = 1,
    DivisionByZero,
    BudgetSpent,
    NoSuchElement,
    TextTooLong,
    CollectionTooLong,
    /// The context has the text.
    Message,
    /// This and the next fail the run.
    StateLimit,
    /// The context has the reason.
    Failed,
}

impl Cause {
    const ALL: [Cause; Cause::Failed as usize] = [
        Cause::Overflow,
        Cause::DivisionByZero,
        Cause::BudgetSpent,
        Cause::NoSuchElement,
        Cause::TextTooLong,
        Cause::CollectionTooLong,
        Cause::Message,
        Cause::StateLimit,
        Cause::Failed,
    ];

    pub fn at(self, place: PlaceId) -> u64 {
        (self as u64) << outcome::CAUSE_SHIFT | u64::from(place) << outcome::PLACE_SHIFT
    }

    /// The cause and place of an outcome that is a fault.
    pub fn of(fault: u64) -> (Cause, PlaceId) {
        (Cause::ALL[usize::from((fault >> outcome::CAUSE_SHIFT) as u8) - 1], (fault >> outcome::PLACE_SHIFT) as PlaceId)
    }
}
