//! The typed IR: all that the engine knows of a program.
//!
//! Templates, functions, summaries and `null` propagation are gone by here, every conversion is
//! written out, and operand types match exactly. Both engines may assume that it is well typed and
//! within the limits of this module.

mod code;
mod fault;
mod machine;
mod origin;
mod reach;
mod walk;

pub use code::{BinaryOp, Change, Comparison, Expr, LabelId, Local, LocalId, Op, Path, PathStep, Root, Stmt};
pub use fault::Fault;
pub use machine::{Machine, Port, SharedHandler, Target, Transition, Trigger, Variable};
pub use origin::{Origin, Origins};
pub use reach::{Context, Period, Reach};
use tappet_events::{InputSpec, Place, Type, Value};
pub use walk::Code;

/// The most timers (`after` and `at`) in one machine.
pub const TIMERS_MAX: usize = 32;
/// The most streams that one machine reads.
pub const PORTS_MAX: usize = 250;
/// The deepest nesting of statements and expressions, so that engines may recurse.
pub const CODE_DEPTH_MAX: usize = 256;
/// The most words in a value of one type.
pub const TYPE_WORDS_MAX: usize = 2048;
/// The most bytes in a text that a program builds.
pub const TEXT_BYTES_MAX: usize = 16 << 20;
/// The default for [`Program::step_budget`].
pub const STEP_BUDGET: u64 = 1_000_000;

/// An index into [`Program::streams`].
pub type StreamId = usize;
/// An index into [`Program::places`].
pub type PlaceId = u32;

#[derive(Clone, Debug)]
pub struct Program {
    pub inputs: Vec<Input>,
    pub streams: Vec<Stream>,
    /// In the order that they run within a step. A node comes after those that it reads.
    pub nodes: Vec<Node>,
    pub outputs: Vec<Output>,
    /// The `extern fn`s that are called, the library's and the program's.
    pub externs: Vec<Extern>,
    /// The lines that faults are reported at. Library code has the line of the user's call.
    pub places: Vec<Place>,
    pub tests: Vec<Test>,
    /// The `when` and `always` transitions that one key may take for one event. All the timers that
    /// fire for one key in one step share one budget, and each spends one of it too.
    pub step_budget: u64,
    pub context: Option<Context>,
}

#[derive(Clone, Debug)]
pub struct Input {
    pub spec: InputSpec,
    pub stream: StreamId,
}

/// Each stream is made by exactly one input or node.
#[derive(Clone, Debug)]
pub struct Stream {
    /// A record whose first field is `time: time`.
    pub event: Type,
    /// A record that holds no collection. It has no fields if there is a single key.
    pub key: Type,
}

#[derive(Clone, Debug)]
pub enum Node {
    By(By),
    /// `merge` too: a machine that emits what each of its ports gets.
    Machine(Machine),
}

/// Gives a stream a new key. A fault rejects the event.
#[derive(Clone, Debug)]
pub struct By {
    /// Unique among the nodes, like [`Machine::name`].
    pub name: String,
    pub from: StreamId,
    pub to: StreamId,
    /// May read `Event(0)`, `Now` and the old `Key`. Engines make the result canonical.
    pub key: Expr,
    pub locals: Vec<Local>,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub name: String,
    pub stream: StreamId,
}

/// A deterministic function that the library or the embedding program supplies, found by name.
#[derive(Clone, Debug)]
pub struct Extern {
    pub name: String,
    /// Whether the library declared it. A program's own name never reaches the library's function.
    pub library: bool,
    pub parameters: Vec<Type>,
    pub result: Type,
    /// Its declaration, or for the library's the first call.
    pub place: PlaceId,
}

/// A `test` block.
#[derive(Clone, Debug)]
pub struct Test {
    pub name: String,
    pub place: PlaceId,
    pub actions: Vec<(PlaceId, TestAction)>,
}

#[derive(Clone, Debug)]
pub enum TestAction {
    /// `event` fits the input's type. Unless `timed`, its time is left for the test's clock to fill.
    Send { input: usize, event: Value, timed: bool },
    /// Runs the clock on by this many nanoseconds.
    Wait(i64),
    /// Ends the input.
    End,
    /// The next event of that output has these values in these fields.
    Expect { output: usize, fields: Vec<(usize, Value)> },
    /// No output has an event that an `Expect` has not taken.
    ExpectNothing,
}

impl Node {
    pub fn name(&self) -> &str {
        match self {
            Node::By(by) => &by.name,
            Node::Machine(machine) => &machine.name,
        }
    }

    /// The streams that it reads, by port.
    pub fn sources(&self) -> Vec<StreamId> {
        match self {
            Node::By(by) => vec![by.from],
            Node::Machine(machine) => machine.ports.iter().map(|port| port.stream).collect(),
        }
    }

    /// The streams that it makes.
    pub fn products(&self) -> &[StreamId] {
        match self {
            Node::By(by) => std::slice::from_ref(&by.to),
            Node::Machine(machine) => &machine.outputs,
        }
    }
}
