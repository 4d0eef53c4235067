//! Smaller programs made from a rule's: one output by itself, and the steps that lead to its contexts.

use tappet_engine::Executable;
use tappet_events::Type;
use tappet_language::ir::*;

use super::shape::Division;

/// All that one output needs.
pub fn alone(whole: &Executable, output: usize) -> Executable {
    let program = whole.program();
    let mut is_needed = vec![false; program.streams.len()];
    is_needed[program.outputs[output].stream] = true;
    let mut nodes = Vec::new();
    for node in program.nodes.iter().rev() {
        if node.products().iter().any(|&stream| is_needed[stream]) {
            node.sources().into_iter().for_each(|stream| is_needed[stream] = true);
            nodes.push(node.clone());
        }
    }
    nodes.reverse();
    assemble(whole, program.streams.clone(), nodes, vec![program.outputs[output].clone()])
}

/// The leading steps. Each of its outputs gives `time` and then a context's key, for the events that pass.
pub fn leading(whole: &Executable, division: &Division) -> Executable {
    let program = whole.program();
    let kept = program.nodes.iter().zip(&division.is_leading).filter(|(_, leads)| **leads);
    let mut nodes: Vec<Node> = kept.map(|(node, _)| node.clone()).collect();
    let (mut streams, mut outputs) = (program.streams.clone(), Vec::new());
    for (number, (stream, fields)) in division.taps.iter().enumerate() {
        let (name, key) = (format!("context {number}"), streams[*stream].key.clone());
        let expr = |op, ty| Expr { op, ty, place: 0 };
        let part = |&field: &usize| {
            expr(Op::Field(Box::new(expr(Op::Key, key.clone())), field), key.fields()[field].ty.clone())
        };
        let values: Vec<_> = [expr(Op::Now, Type::Time)].into_iter().chain(fields.iter().map(part)).collect();
        let names = ["time".to_owned()].into_iter().chain((1..).map(|field| format!("key{field}")));
        let event = Type::record(names.zip(values.iter().map(|value| value.ty.clone())));
        let action = vec![Stmt::Emit(0, expr(Op::Record(values), event.clone()))];
        let tap =
            Transition { state: None, trigger: Trigger::Event(0), guard: None, action, target: Target::Stay, place: 0 };
        outputs.push(Output { name: name.clone(), stream: streams.len() });
        nodes.push(Node::Machine(Machine {
            name,
            ports: vec![Port { name: "event".to_owned(), stream: *stream, shared: false }],
            key: key.clone(),
            outputs: vec![streams.len()],
            states: vec!["Start".to_owned()],
            transitions: vec![tap],
            variables: Vec::new(),
            shared_variables: Vec::new(),
            shared_handlers: Vec::new(),
            locals: Vec::new(),
            reach: Reach::Unknown,
        }));
        streams.push(Stream { event, key });
    }
    assemble(whole, streams, nodes, outputs)
}

/// Keeps every input, so that one batch suits all the parts, and drops the streams that nothing makes.
fn assemble(whole: &Executable, all: Vec<Stream>, mut nodes: Vec<Node>, mut outputs: Vec<Output>) -> Executable {
    let program = whole.program();
    let (mut streams, mut numbers) = (Vec::new(), vec![None; all.len()]);
    let mut renumber = |stream: &mut StreamId| {
        *stream = *numbers[*stream].get_or_insert_with(|| {
            streams.push(all[*stream].clone());
            streams.len() - 1
        });
    };
    let mut inputs = program.inputs.clone();
    inputs.iter_mut().for_each(|input| renumber(&mut input.stream));
    for node in &mut nodes {
        match node {
            Node::By(by) => [&mut by.from, &mut by.to].into_iter().for_each(&mut renumber),
            Node::Machine(machine) => {
                let read = machine.ports.iter_mut().map(|port| &mut port.stream);
                read.chain(&mut machine.outputs).for_each(&mut renumber);
            }
        }
    }
    outputs.iter_mut().for_each(|output| renumber(&mut output.stream));
    let (externs, places, step_budget) = (program.externs.clone(), program.places.clone(), program.step_budget);
    let part =
        Program { inputs, streams, nodes, outputs, externs, places, tests: Vec::new(), step_budget, context: None };
    Executable::new(part, whole.functions().to_vec())
}

/// The expressions and statements in a program, by which the time to make native code goes.
pub fn size(program: &Program) -> usize {
    let mut code = Vec::new();
    for node in &program.nodes {
        match node {
            Node::By(by) => code.push(Code::Expr(&by.key)),
            Node::Machine(machine) => {
                code.extend(machine.variables.iter().map(|variable| Code::Expr(&variable.initial)));
                for transition in &machine.transitions {
                    code.extend(transition.trigger.timer().into_iter().chain(&transition.guard).map(Code::Expr));
                    code.extend(transition.action.iter().map(Code::Stmt));
                }
                for handler in &machine.shared_handlers {
                    code.extend(handler.guard.iter().map(Code::Expr).chain(handler.action.iter().map(Code::Stmt)));
                }
            }
        }
    }
    let mut size = 0;
    code.into_iter().for_each(|code| code.visit(&mut |_| size += 1));
    size
}
