//! The answers, as `studio/web/src/api/debug.ts` describes them.

use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Overview {
    pub running: bool,
    pub stopped: Option<String>,
    pub steps: usize,
    pub events: usize,
    pub rejects: u64,
    pub streams: Vec<Stream>,
    pub nodes: Vec<Node>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Stream {
    pub name: String,
    pub kind: StreamKind,
    pub node: Option<usize>,
    pub fields: Vec<Field>,
    pub events: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StreamKind {
    Input,
    Inner,
    Output,
}

#[derive(Clone, Debug, Serialize)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: String,
    pub numeric: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Node {
    pub name: String,
    pub stateful: bool,
    pub keyed: bool,
    pub states: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Page<Row> {
    pub total: usize,
    pub offset: usize,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Event {
    pub stream: usize,
    pub index: usize,
    pub step: usize,
    pub key: Option<String>,
    pub cells: Vec<String>,
    pub json: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Reject {
    pub step: usize,
    pub kind: String,
    pub place: String,
    pub cause: String,
    pub record: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Plot {
    pub times: Vec<f64>,
    pub steps: Vec<usize>,
    pub counts: Vec<u64>,
    pub min: Vec<Option<f64>>,
    pub mean: Vec<Option<f64>>,
    pub max: Vec<Option<f64>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub step: usize,
    pub now: String,
    pub kind: Cause,
    pub event: Option<Event>,
    pub total: usize,
    pub turns: Vec<Turn>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    Event,
    Shared,
    Timers,
    End,
}

#[derive(Clone, Debug, Serialize)]
pub struct Turn {
    pub step: usize,
    pub now: String,
    pub node: usize,
    pub key: Option<String>,
    pub cause: Cause,
    pub event: Option<Event>,
    pub tried: Vec<Tried>,
    pub before: Option<Instance>,
    pub after: Option<Instance>,
    pub emitted: Vec<Event>,
    pub faults: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Tried {
    pub transition: usize,
    pub trigger: String,
    pub file: String,
    pub line: u64,
    pub guard: Option<bool>,
    pub comparisons: Vec<Comparison>,
    pub taken: bool,
    pub from: String,
    pub to: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub line: u64,
    pub text: String,
    pub holds: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Instance {
    pub state: String,
    pub variables: Vec<Variable>,
    pub timers: Vec<Timer>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Variable {
    pub name: String,
    pub value: String,
    pub shared: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Timer {
    pub transition: usize,
    pub line: u64,
    pub deadline: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Found {
    pub step: Option<usize>,
    pub breakpoint: Option<usize>,
}

#[derive(Clone, Debug, Serialize)]
pub struct KeyCount {
    pub key: String,
    pub turns: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Why {
    pub key: String,
    pub verdict: String,
    pub nodes: Vec<Dealings>,
}

/// What one node did with one key.
#[derive(Clone, Debug, Serialize)]
pub struct Dealings {
    pub node: usize,
    pub events: u64,
    pub ignored: u64,
    pub faults: u64,
    pub emitted: u64,
    pub last: Turn,
}

#[derive(Clone, Debug, Serialize)]
pub struct Causes {
    pub event: Event,
    pub reproduces: bool,
    pub minimal: bool,
    pub total: usize,
    pub inputs: Vec<Event>,
    pub path: Vec<Turn>,
}
