//! What there is to draw of a program, whatever the format.

use tappet::internal::ir::{Machine, Node, Program, Target};

use super::label;

/// The most lines on one arrow.
const ARROW_LINES_MAX: usize = 4;

pub struct Diagram {
    pub title: String,
    pub shapes: Vec<Shape>,
    pub arrows: Vec<Arrow>,
}

pub struct Shape {
    pub kind: Kind,
    pub lines: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// An input or an output.
    Edge,
    Machine,
    /// A step that remembers nothing.
    Stateless,
    FirstState,
    State,
    /// `done`, or the stand-in for every state.
    Marker,
}

pub struct Arrow {
    pub from: usize,
    pub to: usize,
    pub lines: Vec<String>,
    /// It carries a shared stream.
    pub is_dashed: bool,
}

impl Kind {
    /// The colour as `0xrrggbb`.
    pub fn fill(self) -> u32 {
        match self {
            Kind::Edge => 0xdff0d8,
            Kind::Machine | Kind::FirstState => 0xd6e6f7,
            Kind::Stateless | Kind::State => 0xffffff,
            Kind::Marker => 0xeeeeee,
        }
    }

    pub fn is_rounded(self) -> bool {
        !matches!(self, Kind::Machine | Kind::Stateless)
    }
}

/// The stages, and then the states of each machine that has several.
pub fn diagrams(program: &Program) -> Vec<Diagram> {
    let machines = program.nodes.iter().filter_map(|node| match node {
        Node::Machine(machine) if machine.states.len() > 1 => Some(states(machine)),
        _ => None,
    });
    [stages(program)].into_iter().chain(machines).collect()
}

fn stages(program: &Program) -> Diagram {
    let mut diagram = Diagram::new("Stages");
    let mut makers = vec![0; program.streams.len()];
    for input in &program.inputs {
        makers[input.stream] = diagram.add(Kind::Edge, &format!("input {}", input.spec.name));
    }
    for node in &program.nodes {
        let shape = match node {
            Node::By(by) => {
                let names: Vec<&str> = program.streams[by.to].key.fields().iter().map(|field| &*field.name).collect();
                let key = if names.is_empty() { "{}".to_owned() } else { names.join(", ") };
                let shape = diagram.add(Kind::Stateless, &format!("by {key}"));
                diagram.connect(makers[by.from], shape, None, false);
                shape
            }
            Node::Machine(machine) => {
                let kind = if machine.is_stateless() { Kind::Stateless } else { Kind::Machine };
                let shape = diagram.add(kind, &machine.name);
                for port in &machine.ports {
                    let name = (machine.ports.len() > 1).then_some(port.name.as_str());
                    diagram.connect(makers[port.stream], shape, name, port.shared);
                }
                shape
            }
        };
        node.products().iter().for_each(|&stream| makers[stream] = shape);
    }
    for output in &program.outputs {
        let shape = diagram.add(Kind::Edge, &format!("output {}", output.name));
        diagram.connect(makers[output.stream], shape, None, false);
    }
    diagram
}

fn states(machine: &Machine) -> Diagram {
    let mut diagram = Diagram::new(&format!("States of {}", machine.name));
    for (index, name) in machine.states.iter().enumerate() {
        diagram.add(if index == 0 { Kind::FirstState } else { Kind::State }, name);
    }
    let (mut any, mut done) = (None, None);
    for transition in &machine.transitions {
        let from =
            transition.state.unwrap_or_else(|| *any.get_or_insert_with(|| diagram.add(Kind::Marker, "any state")));
        let text = label::of_transition(machine, transition);
        match transition.target {
            // As in a statechart, a transition that leaves no state is written inside it.
            Target::Stay => diagram.shapes[from].lines.push(label::tidy(&text)),
            Target::State(to) => diagram.connect(from, to, Some(&text), false),
            Target::Done => {
                let to = *done.get_or_insert_with(|| diagram.add(Kind::Marker, "done"));
                diagram.connect(from, to, Some(&text), false);
            }
        }
    }
    diagram
}

impl Diagram {
    fn new(title: &str) -> Diagram {
        Diagram { title: label::tidy(title), shapes: Vec::new(), arrows: Vec::new() }
    }

    fn add(&mut self, kind: Kind, name: &str) -> usize {
        self.shapes.push(Shape { kind, lines: vec![label::tidy(name)] });
        self.shapes.len() - 1
    }

    /// Adds an arrow, or a line to one that already runs that way.
    fn connect(&mut self, from: usize, to: usize, text: Option<&str>, is_dashed: bool) {
        let line = text.map(label::tidy);
        match self.arrows.iter_mut().rfind(|arrow| (arrow.from, arrow.to, arrow.is_dashed) == (from, to, is_dashed)) {
            Some(arrow) if arrow.lines.len() < ARROW_LINES_MAX => arrow.lines.extend(line),
            _ => self.arrows.push(Arrow { from, to, lines: line.into_iter().collect(), is_dashed }),
        }
    }
}
