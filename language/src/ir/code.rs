//! Expressions and statements.
//!
//! Operands are worked out left to right, and each is a copy: a later operand that changes a variable
//! does not change an earlier one. A *sequence* is a list or a queue. A *table* is a set or a map; a
//! key is made canonical before a table sees it, and a set's values are units. Where a result is
//! `T?` and `T` is already optional, it is just `T`.

use tappet_events::{Type, Value};

use super::PlaceId;

/// An index into the node's locals. A local is used only within the scope of what binds it.
pub type LocalId = usize;
/// Names a [`Stmt::Labelled`] around the statement that uses it.
pub type LabelId = usize;

#[derive(Clone, Debug)]
pub struct Local {
    /// Empty for one that the compiler made.
    pub name: String,
    pub ty: Type,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub op: Op,
    pub ty: Type,
    /// Where a fault of `op` itself is reported, or a comparison was written. Otherwise it is 0.
    pub place: PlaceId,
}

#[derive(Clone, Debug)]
pub enum Op {
    Constant(Value),
    Now,
    /// Whether this step is that of the timers due at `now`, and not an entry's.
    TimerStep,
    Key,
    /// The event being handled, which came in at this port.
    Event(usize),
    Read(Root),
    Field(Box<Expr>, usize),
    Record(Vec<Expr>),
    /// A list or queue of these elements.
    Sequence(Vec<Expr>),
    /// Makes a `T?` of a `T` that is not optional.
    Some(Box<Expr>),
    /// Binds `local` and gives `then` if the optional `value` is not null; else gives `otherwise`.
    IfSome {
        value: Box<Expr>,
        local: LocalId,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    /// Also `and` and `or`.
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    /// Runs the statements, whose locals the value can read.
    Block(Vec<Stmt>, Box<Expr>),
    Not(Box<Expr>),
    /// Of an int or duration, which can overflow, or a float.
    Negate(Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// Both sides have one type. See [`Comparison`].
    Compare(Comparison, Box<Expr>, Box<Expr>),
    /// To `ty`. Between int, time and duration, from bool to int, and between list and queue, nothing
    /// changes. Int to float or wide, and wide to float, round to nearest. Float to int drops the
    /// fraction. Float or wide to int overflows if it does not fit, as NaN does not.
    Convert(Box<Expr>),
    /// Joins the `json::plain_text` of values of any types, once all are worked out. Faults past
    /// `TEXT_BYTES_MAX`.
    Concat(Vec<Expr>),
    /// The number of elements in a collection.
    Length(Box<Expr>),
    /// `T?`: a sequence's element at an int, or a table's value at a key. Null if there is none.
    Get(Box<Expr>, Box<Expr>),
    /// `K?`: a table's least key, or if `descending` its greatest, among those strictly beyond `beyond`.
    NextKey {
        table: Box<Expr>,
        beyond: Option<Box<Expr>>,
        descending: bool,
    },
    /// Calls one of [`Program::externs`](super::Program::externs).
    Call(usize, Vec<Expr>),
    /// Works out the path's operands, then the change's; then follows the path and makes the change.
    Change(Path, Box<Change>),
}

/// Both sides are float; or both wide, for `Add` and `Subtract`, which wrap; or each is an int, time
/// or duration, and the result, of whichever of those `ty` says, can overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    /// Floats only. This and the next two fault if the right side is zero.
    Divide,
    /// Rounds down.
    FloorDivide,
    /// Has the sign of the right side.
    Modulo,
}

/// `Equal` and `NotEqual` take any type and look all the way down; null equals null. The others take
/// a type that can be a key, and go by key order. But NaN equals nothing, wherever it is except as a
/// table's key, and a bare float NaN is neither less nor greater than anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    /// As a program writes it.
    pub fn sign(self) -> &'static str {
        match self {
            Comparison::Equal => "==",
            Comparison::NotEqual => "!=",
            Comparison::Less => "<",
            Comparison::LessOrEqual => "<=",
            Comparison::Greater => ">",
            Comparison::GreaterOrEqual => ">=",
        }
    }
}

/// Something that can be read and changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    Local(LocalId),
    Variable(usize),
    Shared(usize),
}

/// A root, or a part of one.
#[derive(Clone, Debug)]
pub struct Path {
    pub root: Root,
    pub steps: Vec<PathStep>,
}

#[derive(Clone, Debug)]
pub enum PathStep {
    Field(usize),
    /// A sequence's element, which faults if there is none; or a map's value, which is first
    /// inserted as zero if there is none.
    Element(Expr),
}

/// A change gives unit unless it says otherwise. One that would take a collection past
/// `wire::COLLECTION_LENGTH_MAX` faults.
#[derive(Clone, Debug)]
pub enum Change {
    Assign(Expr),
    PushBack(Expr),
    PushFront(Expr),
    /// Gives `T?`.
    PopBack,
    /// Gives `T?`.
    PopFront,
    /// Into a sequence before this position, which faults unless it is from 0 to the length; or into
    /// a table at this key, replacing any value.
    Insert(Expr, Expr),
    /// Gives `T?`: the sequence's element at this position, or the table's value at this key.
    Remove(Expr),
    /// Sorts a sequence, stably and in key order, by its elements or by this field of them.
    Sort(Option<usize>),
}

#[derive(Clone, Debug)]
pub enum Stmt {
    /// Binds a local for the rest of the enclosing statements. It may be changed later.
    Let(LocalId, Expr),
    /// Works out an expression and ignores its value. Conditionals are `If` and `IfSome` of units.
    Do(Expr),
    /// Loops over a copy of a collection: `item` is each element or key, and `value` a map's value.
    For {
        collection: Expr,
        item: LocalId,
        value: Option<LocalId>,
        body: Vec<Stmt>,
    },
    /// Repeats until a `Break` leaves it. The compiler makes only loops that end.
    Loop(Vec<Stmt>),
    Labelled(LabelId, Vec<Stmt>),
    /// Goes to the end of that `Labelled`: `return`, `break` and `continue`.
    Break(LabelId),
    /// Sends an event to this one of the machine's outputs.
    Emit(usize, Expr),
    /// Faults, with this text as the cause. A cause that starts with `late: ` counts as a late event.
    Fail(Expr),
}
