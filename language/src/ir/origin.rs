//! What keys and fields are known to be, in terms of the input event that they stem from.
//!
//! Two keys with the same known origin have the same value, so a machine whose key has that origin never mixes
//! input events that differ in it.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use tappet_events::Type;

use super::{Code, Expr, LocalId, Machine, Node, Op, Period, Program, Reach, Root, Stmt, StreamId, Trigger};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Unknown,
    /// A function of the input event alone, named by a hash of how it is worked out.
    Known(u128),
    Record(Rc<[Origin]>),
}

#[derive(Clone, Debug)]
pub struct Origins {
    pub event: Origin,
    pub key: Origin,
    /// The clock when the event comes, if the input is in order.
    pub now: Origin,
}

impl Origin {
    /// The input event's own time.
    pub fn input_time() -> Origin {
        Origin::named("event", &[]).field(0)
    }

    /// The start of the period that holds the input event's time.
    pub fn start_of(period: &Period) -> Origin {
        Origin::named(&format!("start of {period:?}"), &[])
    }

    /// Whether it is a time in the same period as the input event's.
    pub fn is_in_period(&self, period: &Period) -> bool {
        *self == Origin::input_time() || *self == Origin::start_of(period)
    }

    fn named(operation: &str, operands: &[Origin]) -> Origin {
        let Some(names) = operands.iter().map(Origin::name).collect::<Option<Vec<_>>>() else { return Origin::Unknown };
        let half = |salt: u8| {
            let mut hasher = DefaultHasher::new();
            (salt, operation, &names).hash(&mut hasher);
            u128::from(hasher.finish())
        };
        Origin::Known(half(0) << 64 | half(1))
    }

    /// The same for two values only if they are equal. None unless all of the value is known.
    pub fn name(&self) -> Option<u128> {
        match self {
            Origin::Unknown => None,
            Origin::Known(name) => Some(*name),
            Origin::Record(fields) => Origin::named("record", fields).name(),
        }
    }

    pub fn field(&self, index: usize) -> Origin {
        match self {
            Origin::Record(fields) => fields[index].clone(),
            whole => Origin::named(&format!("field {index}"), std::slice::from_ref(whole)),
        }
    }

    /// The same value, with each record in it taken apart, so that equal values have equal origins.
    fn spread(self, ty: &Type) -> Origin {
        match (&self, ty) {
            (Origin::Known(_), Type::Record(fields)) => {
                Origin::Record(fields.iter().enumerate().map(|(at, field)| self.field(at).spread(&field.ty)).collect())
            }
            _ => self,
        }
    }

    /// What is known of a value that may be either.
    fn or(&self, other: &Origin) -> Origin {
        match (self, other) {
            (Origin::Record(ours), Origin::Record(theirs)) => {
                Origin::Record(ours.iter().zip(theirs.iter()).map(|(ours, theirs)| ours.or(theirs)).collect())
            }
            _ if self == other => self.clone(),
            _ => Origin::Unknown,
        }
    }
}

impl Origins {
    /// The names of the key's fields.
    pub fn key_names(&self, key: &Type) -> Vec<Option<u128>> {
        (0..key.fields().len()).map(|field| self.key.field(field).name()).collect()
    }
}

impl Program {
    /// For each stream that this input reaches, other than through a shared port, what is known of it.
    pub fn origins(&self, input: usize) -> Vec<Option<Origins>> {
        let mut known: Vec<Option<Origins>> = vec![None; self.streams.len()];
        let first = self.inputs[input].stream;
        let event = Origin::named("event", &[]).spread(&self.streams[first].event);
        known[first] = Some(Origins { event, key: Origin::Record(Rc::new([])), now: Origin::input_time() });
        for node in &self.nodes {
            match node {
                Node::By(by) => {
                    let Some(from) = known[by.from].clone() else { continue };
                    let events = [from.event.clone()];
                    let key = Tracer::new(&events, &from.key, &from.now, [Code::Expr(&by.key)]).value(&by.key);
                    known[by.to] = Some(Origins { key, ..from });
                }
                Node::Machine(machine) => trace_machine(machine, &mut known),
            }
        }
        known
    }

    /// For each stream, whether it reaches one of `ends` other than through a shared port.
    pub fn leading_to(&self, ends: impl IntoIterator<Item = StreamId>) -> Vec<bool> {
        let mut leads = vec![false; self.streams.len()];
        ends.into_iter().for_each(|stream| leads[stream] = true);
        for node in self.nodes.iter().rev() {
            match node {
                _ if !node.products().iter().any(|&stream| leads[stream]) => {}
                Node::By(by) => leads[by.from] = true,
                Node::Machine(machine) => {
                    machine.ports.iter().filter(|port| !port.shared).for_each(|port| leads[port.stream] = true);
                }
            }
        }
        leads
    }
}

fn trace_machine(machine: &Machine, known: &mut [Option<Origins>]) {
    let ports: Vec<_> = machine.ports.iter().map(|port| known[port.stream].clone().filter(|_| !port.shared)).collect();
    let Some(key) = ports.iter().flatten().map(|port| port.key.clone()).reduce(|a, b| a.or(&b)) else { return };
    let is_reached: Vec<_> = ports.iter().map(Option::is_some).collect();
    let is_on_time =
        machine.forgets_each_event() && ports.iter().flatten().all(|port| port.now == Origin::input_time());
    let now = if is_on_time { Origin::input_time() } else { Origin::Unknown };
    let events: Vec<_> = ports.into_iter().map(|port| port.map_or(Origin::Unknown, |port| port.event)).collect();
    let mut emitted: Vec<Option<Origin>> = vec![None; machine.outputs.len()];
    for transition in &machine.transitions {
        // What a machine that remembers nothing makes of another input's events does not stem from this one.
        if machine.forgets_each_event() && matches!(transition.trigger, Trigger::Event(port) if !is_reached[port]) {
            continue;
        }
        let mut tracer = Tracer::new(&events, &key, &now, transition.action.iter().map(Code::Stmt));
        tracer.statements(&transition.action);
        for (output, event) in tracer.emits {
            emitted[output] = Some(emitted[output].as_ref().map_or(event.clone(), |earlier| earlier.or(&event)));
        }
    }
    if let (Reach::Tumbling(period), [Some(Origin::Record(fields))]) = (&machine.reach, &mut emitted[..])
        && events[0].field(0).is_in_period(period)
    {
        Rc::make_mut(fields)[0] = Origin::start_of(period);
    }
    for (&stream, event) in machine.outputs.iter().zip(emitted) {
        known[stream] = Some(Origins { event: event.unwrap_or(Origin::Unknown), key: key.clone(), now: now.clone() });
    }
}

/// Follows values through one piece of code.
struct Tracer<'a> {
    events: &'a [Origin],
    key: &'a Origin,
    now: &'a Origin,
    changed: HashSet<LocalId>,
    locals: HashMap<LocalId, Origin>,
    emits: Vec<(usize, Origin)>,
}

impl<'a> Tracer<'a> {
    fn new<'c>(
        events: &'a [Origin],
        key: &'a Origin,
        now: &'a Origin,
        code: impl IntoIterator<Item = Code<'c>>,
    ) -> Tracer<'a> {
        let mut changed = HashSet::new();
        for code in code {
            code.visit(&mut |code| {
                if let Code::Expr(Expr { op: Op::Change(path, _), .. }) = code
                    && let Root::Local(local) = path.root
                {
                    changed.insert(local);
                }
            });
        }
        Tracer { events, key, now, changed, locals: HashMap::new(), emits: Vec::new() }
    }

    fn statements(&mut self, statements: &[Stmt]) {
        for statement in statements {
            match statement {
                Stmt::Let(local, value) => {
                    let value = self.value(value);
                    self.locals.insert(*local, value);
                }
                Stmt::Emit(output, event) => {
                    let event = self.value(event);
                    self.emits.push((*output, event));
                }
                Stmt::Do(value) | Stmt::Fail(value) => drop(self.value(value)),
                Stmt::For { collection, body, .. } => {
                    self.value(collection);
                    self.statements(body);
                }
                Stmt::Loop(body) | Stmt::Labelled(_, body) => self.statements(body),
                Stmt::Break(_) => {}
            }
        }
    }

    fn value(&mut self, expr: &Expr) -> Origin {
        let operation = match &expr.op {
            Op::Key => return self.key.clone(),
            Op::Now => return self.now.clone(),
            Op::Event(port) => return self.events[*port].clone(),
            Op::Read(Root::Local(local)) if !self.changed.contains(local) => {
                return self.locals.get(local).cloned().unwrap_or(Origin::Unknown);
            }
            Op::Field(whole, index) => return self.value(whole).field(*index),
            Op::Record(fields) => return Origin::Record(fields.iter().map(|field| self.value(field)).collect()),
            Op::Block(statements, value) => {
                self.statements(statements);
                return self.value(value);
            }
            Op::IfSome { value, local, then, otherwise } => {
                let (held, value) = (value.ty.required(), self.value(value));
                self.locals.insert(*local, Origin::named("held", std::slice::from_ref(&value)).spread(held));
                return Origin::named("if some", &[value, self.value(then), self.value(otherwise)]).spread(&expr.ty);
            }
            Op::TimerStep | Op::Read(_) | Op::Change(..) => None,
            Op::Constant(value) => Some(format!("{value:?}")),
            Op::Binary(operator, ..) => Some(format!("{operator:?}")),
            Op::Compare(comparison, ..) => Some(format!("{comparison:?}")),
            Op::Call(function, _) => Some(format!("call {function}")),
            Op::NextKey { descending, .. } => Some(format!("next key {descending}")),
            other => Some(format!("{:?}", std::mem::discriminant(other))),
        };
        let operands: Vec<_> = expr.op.operands().into_iter().map(|operand| self.value(operand)).collect();
        let named = |operation| Origin::named(&format!("{operation} {}", expr.ty), &operands).spread(&expr.ty);
        operation.map_or(Origin::Unknown, named)
    }
}
