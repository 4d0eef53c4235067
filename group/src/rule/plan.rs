//! A program that Byzantine mode can run, with each of its outputs as a part that has its own contexts.

use tappet_connectors::OutputSpec;
use tappet_engine::Executable;
use tappet_events::InputSpec;
use tappet_language::ir::{Node, Program};

use super::shape::{self, Shape};
use super::{Source, prune};
use crate::body::{self, Codec};

const OUTPUTS_MAX: usize = 16;
const INPUTS_MAX: usize = 32;
/// The expressions and statements of all the parts.
const SIZE_MAX: usize = 100_000;

pub struct Plan {
    pub(super) parts: Vec<Part>,
    pub(super) outputs: Vec<OutputSpec>,
    pub(super) input_ends: Option<i64>,
    inputs: Vec<InputSpec>,
    codecs: Vec<Codec>,
    /// For each input, whether it carries outside state, which no producer can send.
    is_outside: Vec<bool>,
}

pub(super) struct Part {
    pub shape: Shape,
    /// For a join, the side of each input that reaches only one.
    pub sides: Vec<Option<usize>>,
    pub leading: Executable,
    pub whole: Executable,
}

impl Plan {
    /// An error says why the program is refused. No native code is made yet.
    pub fn new(source: &Source) -> Result<Plan, String> {
        let executable = source.compile()?;
        let program = executable.program();
        if program.outputs.len() > OUTPUTS_MAX || program.inputs.len() > INPUTS_MAX {
            return Err(format!("a rule has at most {INPUTS_MAX} inputs and {OUTPUTS_MAX} outputs"));
        }
        if program.outputs.is_empty() {
            return Err("a rule needs an `output`".to_owned());
        }
        let is_outside = outside_inputs(program)?;
        let origins: Vec<_> = (0..program.inputs.len()).map(|input| program.origins(input)).collect();
        let (mut parts, mut outputs, mut size) = (Vec::new(), Vec::new(), 0);
        for (index, output) in program.outputs.iter().enumerate() {
            let division = shape::divide(program, &origins, output.stream)?;
            let (leading, whole) = (prune::leading(&executable, &division), prune::alone(&executable, index));
            size += prune::size(leading.program()) + prune::size(whole.program());
            if size > SIZE_MAX {
                return Err(format!("the rule is too large: its outputs take at most {SIZE_MAX} operations in all"));
            }
            parts.push(Part { shape: division.shape, sides: division.sides, leading, whole });
            let event = program.streams[output.stream].event.clone();
            outputs.push(OutputSpec { index, name: output.name.clone(), event });
        }
        let codecs = program.inputs.iter().map(|input| Codec::new(&input.spec)).collect::<Result<_, _>>()?;
        let inputs = program.inputs.iter().map(|input| body::as_produced(&input.spec)).collect();
        Ok(Plan { parts, inputs, outputs, input_ends: source.input_ends, codecs, is_outside })
    }

    pub fn outputs(&self) -> &[OutputSpec] {
        &self.outputs
    }

    pub fn inputs(&self) -> &[InputSpec] {
        &self.inputs
    }

    pub fn codecs(&self) -> &[Codec] {
        &self.codecs
    }

    pub fn is_outside(&self, input: usize) -> bool {
        self.is_outside[input]
    }

    /// For each output, what one of its contexts is.
    pub fn describe(&self) -> impl Iterator<Item = String> {
        let described = self.outputs.iter().zip(&self.parts);
        described.map(|(output, part)| format!("`{}` has a context for {}", output.name, part.shape.describe()))
    }

    /// No context is longer.
    pub fn span(&self) -> i64 {
        self.parts.iter().map(|part| part.shape.span()).max().unwrap_or(1)
    }

    /// The input that a body is for, if the rule has it, and the body's fields.
    pub(super) fn route<'a>(&self, body: &'a [u8], outside: bool) -> Option<(usize, &'a [u8])> {
        let (stream, fields) = body::split(body)?;
        let input = self.codecs.iter().position(|codec| codec.stream().as_bytes() == stream)?;
        (self.is_outside[input] == outside).then_some((input, fields))
    }
}

fn outside_inputs(program: &Program) -> Result<Vec<bool>, String> {
    let is_inside = program.leading_to(program.outputs.iter().map(|output| output.stream));
    let mut is_shared = vec![false; program.streams.len()];
    for node in program.nodes.iter().rev() {
        let feeds = |streams: &[bool]| node.products().iter().any(|&stream| streams[stream]);
        match node {
            _ if feeds(&is_shared) => node.sources().into_iter().for_each(|stream| is_shared[stream] = true),
            Node::Machine(machine) if feeds(&is_inside) => {
                machine.ports.iter().filter(|port| port.shared).for_each(|port| is_shared[port.stream] = true);
            }
            _ => {}
        }
    }
    if let Some(both) = program.inputs.iter().find(|input| is_shared[input.stream] && is_inside[input.stream]) {
        return Err(format!(
            "the input `{}` feeds a `shared` parameter, which makes it outside state, and is also read as events\n\
             declare a second input for one of the two",
            both.spec.name
        ));
    }
    Ok(program.inputs.iter().map(|input| is_shared[input.stream]).collect())
}
