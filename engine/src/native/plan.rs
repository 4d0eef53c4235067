//! Cuts a program into stages, and fuses stateless nodes into the stage that feeds them.

use tappet_language::ir::{Code, Machine, Node, Program, Stmt, StreamId};
use tappet_operators::memory::Shape;

use super::layout::{InstanceLayout, RowLayout};
use super::ties::{self, PathForm};

pub type StageId = usize;
pub type EdgeId = usize;

/// The stage that reads every input.
pub const SOURCE: StageId = 0;

/// A node is fused once for each `emit` that feeds it. Past this much copied code it is a stage.
const COPIED_CODE_MAX: usize = 400;
const FUSED_DEPTH_MAX: usize = 16;

pub struct Plan {
    /// A stage comes after those that it reads.
    pub stages: Vec<Stage>,
    pub edges: Vec<Edge>,
    pub streams: Vec<Stream>,
}

pub struct Stage {
    pub name: String,
    /// The source has none.
    pub node: Option<usize>,
    pub instance: InstanceLayout,
    /// By port.
    pub inputs: Vec<EdgeId>,
    pub outputs: Vec<EdgeId>,
}

/// Rows on their way from one stage to one reader.
pub struct Edge {
    /// Its position in the `outputs` of the stage that sends it.
    pub position: usize,
    pub to: Destination,
    pub stream: StreamId,
    pub row: RowLayout,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// The slice that has the row's key.
    Keyed {
        stage: StageId,
        port: usize,
    },
    /// Every slice.
    Shared {
        stage: StageId,
        port: usize,
    },
    Output(usize),
}

pub struct Stream {
    pub event: Shape,
    pub key: Shape,
    pub readers: Vec<Reader>,
}

#[derive(Clone, Copy)]
pub enum Reader {
    Fused(usize),
    Edge(EdgeId),
}

/// Where a stream's events are made.
#[derive(Clone, Copy)]
struct Origin {
    stage: StageId,
    /// The places in the stage's code that send to it.
    sites: usize,
    depth: usize,
}

impl Destination {
    pub fn stage(self) -> Option<StageId> {
        match self {
            Destination::Keyed { stage, .. } | Destination::Shared { stage, .. } => Some(stage),
            Destination::Output(_) => None,
        }
    }
}

impl Plan {
    pub fn of(program: &Program) -> Plan {
        let stream = |stream: &tappet_language::ir::Stream| Stream {
            event: Shape::of(&stream.event),
            key: Shape::of(&stream.key),
            readers: Vec::new(),
        };
        let source = Stage {
            name: "input".to_owned(),
            node: None,
            instance: InstanceLayout::of_key(&tappet_events::Type::unit()),
            inputs: Vec::new(),
            outputs: Vec::new(),
        };
        let mut plan =
            Plan { stages: vec![source], edges: Vec::new(), streams: program.streams.iter().map(stream).collect() };
        let mut origins = vec![Origin { stage: SOURCE, sites: 1, depth: 0 }; program.streams.len()];
        let mut traffic = ties::Traffic::of_inputs(program);

        for (index, node) in program.nodes.iter().enumerate() {
            let sources = node.sources();
            let (size, emits) = measure(node);
            let feeder = origins[sources[0]];
            let fused = sources.len() == 1
                && stateful(node).is_none()
                && feeder.depth < FUSED_DEPTH_MAX
                && feeder.sites.saturating_sub(1).saturating_mul(size) <= COPIED_CODE_MAX;
            let made_in = if fused {
                plan.streams[sources[0]].readers.push(Reader::Fused(index));
                Origin { depth: feeder.depth + 1, ..feeder }
            } else {
                let stage = plan.add_stage(program, index);
                for (port, &stream) in sources.iter().enumerate() {
                    let shared = matches!(node, Node::Machine(machine) if machine.ports[port].shared);
                    let to =
                        if shared { Destination::Shared { stage, port } } else { Destination::Keyed { stage, port } };
                    let edge = plan.add_edge(origins[stream].stage, stream, to, traffic[stream].path_for_stage());
                    plan.stages[stage].inputs.push(edge);
                }
                Origin { stage, sites: 1, depth: 0 }
            };
            ties::follow(program, node, fused, &mut traffic);
            for (&stream, emits) in node.products().iter().zip(emits) {
                origins[stream] = Origin { sites: made_in.sites.saturating_mul(emits), ..made_in };
            }
        }
        for (index, output) in program.outputs.iter().enumerate() {
            let path = traffic[output.stream].path_for_output();
            plan.add_edge(origins[output.stream].stage, output.stream, Destination::Output(index), path);
        }
        plan
    }

    fn add_stage(&mut self, program: &Program, index: usize) -> StageId {
        let node = &program.nodes[index];
        let instance = match node {
            Node::Machine(machine) => InstanceLayout::of_machine(machine),
            Node::By(by) => InstanceLayout::of_key(&program.streams[by.from].key),
        };
        let name = node.name().to_owned();
        self.stages.push(Stage { name, node: Some(index), instance, inputs: Vec::new(), outputs: Vec::new() });
        self.stages.len() - 1
    }

    fn add_edge(&mut self, from: StageId, stream: StreamId, to: Destination, path: PathForm) -> EdgeId {
        let (edge, shapes) = (self.edges.len(), &mut self.streams[stream]);
        let key_words = matches!(to, Destination::Keyed { .. }).then_some(shapes.key.words);
        let row = RowLayout::new(shapes.event.words, key_words, path);
        self.edges.push(Edge { position: self.stages[from].outputs.len(), to, stream, row });
        self.stages[from].outputs.push(edge);
        shapes.readers.push(Reader::Edge(edge));
        edge
    }
}

/// The node's machine, if it keeps instances.
pub fn stateful(node: &Node) -> Option<&Machine> {
    match node {
        Node::Machine(machine) if !machine.is_stateless() => Some(machine),
        _ => None,
    }
}

/// Calls `visitor` on all the node's code that runs for an event.
pub fn visit_node<'a>(node: &'a Node, visitor: &mut impl FnMut(Code<'a>)) {
    let machine = match node {
        Node::By(by) => return Code::Expr(&by.key).visit(visitor),
        Node::Machine(machine) => machine,
    };
    let transitions = machine.transitions.iter().map(|each| (each.trigger.timer(), &each.guard, &each.action));
    let handlers = machine.shared_handlers.iter().map(|each| (None, &each.guard, &each.action));
    for (timer, guard, action) in transitions.chain(handlers) {
        let code = timer.into_iter().chain(guard).map(Code::Expr).chain(action.iter().map(Code::Stmt));
        code.for_each(|code| code.visit(visitor));
    }
    machine.variables.iter().for_each(|variable| Code::Expr(&variable.initial).visit(visitor));
}

/// The size of the node's code, and for each of its products the places that send to it.
fn measure(node: &Node) -> (usize, Vec<usize>) {
    let (mut size, mut emits) = (0, vec![usize::from(matches!(node, Node::By(_))); node.products().len()]);
    visit_node(node, &mut |code| {
        size += 1;
        if let Code::Stmt(Stmt::Emit(output, _)) = code {
            emits[*output] += 1;
        }
    });
    (size, emits)
}
