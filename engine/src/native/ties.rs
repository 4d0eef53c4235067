//! Works out which streams can have several events in one step, and so need paths to order them.

use tappet_language::ir::{Code, Machine, Node, Op, Program, Stmt, Target, Trigger};

/// What a row carries to order it among the rows of its step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathForm {
    Nothing,
    /// A number that rises as one slice emits.
    Count,
    /// The cause's kind and path, the key if the cause reached several, and the count.
    Bytes,
}

const ANY_STEP: u64 = u64::MAX;
const MANY: usize = 2;

#[derive(Clone, Copy)]
pub struct Traffic {
    /// A bit for each input in whose steps it can have events. Inputs may share a bit.
    steps: u64,
    /// At most one event in a step.
    single: bool,
    /// One slice emits all of a step's events, in their final order.
    sequential: bool,
}

impl Traffic {
    /// For every stream, with only those of the inputs worked out.
    pub fn of_inputs(program: &Program) -> Vec<Traffic> {
        let mut all = vec![Traffic { steps: 0, single: true, sequential: true }; program.streams.len()];
        for (index, input) in program.inputs.iter().enumerate() {
            all[input.stream].steps = 1 << (index % 64);
        }
        all
    }

    /// A stage needs the count even of rows that arrive in order, to order what they cause.
    pub fn path_for_stage(self) -> PathForm {
        match (self.single, self.sequential) {
            (true, _) => PathForm::Nothing,
            (false, true) => PathForm::Count,
            (false, false) => PathForm::Bytes,
        }
    }

    pub fn path_for_output(self) -> PathForm {
        if self.single || self.sequential { PathForm::Nothing } else { PathForm::Bytes }
    }
}

/// Works out the traffic of what `node` makes.
pub fn follow(program: &Program, node: &Node, fused: bool, traffic: &mut [Traffic]) {
    let sources = node.sources();
    let key = match node {
        Node::By(by) => &program.streams[by.from].key,
        Node::Machine(machine) => &machine.key,
    };
    for (output, &stream) in node.products().iter().enumerate() {
        let (mut steps, mut one_cause, mut most) = (0, true, 0);
        let mut add_cause = |cause_steps: u64, single: bool, emits: usize| {
            if emits > 0 {
                one_cause &= single && steps & cause_steps == 0;
                steps |= cause_steps;
                most = most.max(emits);
            }
        };
        match node {
            Node::By(by) => add_cause(traffic[by.from].steps, traffic[by.from].single, 1),
            Node::Machine(machine) => {
                for (index, port) in machine.ports.iter().enumerate() {
                    let emits =
                        emits_for(machine, output, |trigger| matches!(trigger, Trigger::Event(at) if *at == index));
                    add_cause(traffic[port.stream].steps, traffic[port.stream].single && !port.shared, emits);
                }
                let unprompted =
                    |trigger: &Trigger| matches!(trigger, Trigger::After(_) | Trigger::At(_) | Trigger::End);
                add_cause(ANY_STEP, false, emits_for(machine, output, unprompted));
            }
        }
        let in_order = if fused { traffic[sources[0]].sequential } else { key.words() == 0 };
        traffic[stream] = Traffic { steps, single: one_cause && most < MANY, sequential: one_cause || in_order };
    }
}

/// The most events, up to `MANY`, that one cause of this kind can send to `output`.
fn emits_for(machine: &Machine, output: usize, is_cause: impl Fn(&Trigger) -> bool) -> usize {
    let of_action = |action: &[Stmt]| action.iter().map(|stmt| emits(Code::Stmt(stmt), output)).sum::<usize>();
    let immediates_emit = (machine.transitions.iter())
        .any(|transition| matches!(transition.trigger, Trigger::Immediate) && of_action(&transition.action) > 0);
    let each = machine.transitions.iter().filter(|transition| is_cause(&transition.trigger)).map(|transition| {
        if immediates_emit && transition.target != Target::Done { MANY } else { of_action(&transition.action) }
    });
    each.max().unwrap_or(0).min(MANY)
}

fn emits(code: Code<'_>, output: usize) -> usize {
    let mut parts = Vec::new();
    code.children(&mut |child| parts.push(emits(child, output)));
    let sum: usize = parts.iter().sum();
    let most = match code {
        Code::Expr(expr) if matches!(expr.op, Op::If { .. } | Op::IfSome { .. }) => parts[0] + parts[1].max(parts[2]),
        Code::Stmt(Stmt::For { .. } | Stmt::Loop(_)) => sum * MANY,
        Code::Stmt(Stmt::Emit(to, _)) => sum + usize::from(*to == output),
        _ => sum,
    };
    most.min(MANY)
}
