//! Works out expressions and runs statements.

use std::sync::Arc;

use tappet_events::{Type, Value};
use tappet_language::ir::{Change, Code, Expr, Fault, LabelId, Local, LocalId, Machine, Op, Path, PlaceId, Root, Stmt};
use tappet_operators::functions::{Argument, Function};

use super::datum::Datum;
use super::meter::bytes_of_all;
use super::watch::Watch;
use super::{change, operations};
use crate::Executable;

/// Why code did not run to its end.
#[derive(Debug)]
pub enum Stop {
    Fault(Fault, PlaceId),
    Break(LabelId),
    /// One key's values have passed the limit on state, which fails the run.
    TooLarge,
}

/// What stays the same throughout a step.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub functions: &'a [Function],
    pub state_bytes_max: u64,
    pub now: i64,
    pub is_timer_step: bool,
    /// Loops that take more turns than this for one cause fault.
    pub turns_max: u64,
}

impl<'a> Context<'a> {
    pub fn new(executable: &'a Executable, state_bytes_max: u64, now: i64) -> Context<'a> {
        Context { functions: executable.functions(), state_bytes_max, now, is_timer_step: false, turns_max: u64::MAX }
    }
}

/// All that the code of one node can see and change while it handles one thing for one key.
pub struct Frame<'a> {
    pub context: Context<'a>,
    /// `None` in a `by`.
    machine: Option<&'a Machine>,
    pub key: Option<&'a Value>,
    /// The event being handled, with its port.
    pub event: Option<(usize, &'a Datum)>,
    pub variables: Vec<Datum>,
    pub shared: &'a mut [Datum],
    /// The variables that a change has started to write, until someone takes them.
    pub changed: Vec<usize>,
    /// Each event with the number of its output.
    pub emitted: Vec<(usize, Datum)>,
    pub emitted_bytes: u64,
    /// All the bytes that changes have written.
    pub written_bytes: u64,
    pub watch: Option<Watch>,
    turns: u64,
    declared: &'a [Local],
    /// The locals in scope, innermost last.
    locals: Vec<(LocalId, Datum)>,
    /// The bytes kept since this frame's values were last measured.
    unmeasured_bytes: u64,
}

impl<'a> Frame<'a> {
    pub fn of_by(context: Context<'a>, declared: &'a [Local]) -> Frame<'a> {
        Frame {
            context,
            machine: None,
            key: None,
            event: None,
            variables: Vec::new(),
            shared: &mut [],
            changed: Vec::new(),
            emitted: Vec::new(),
            emitted_bytes: 0,
            written_bytes: 0,
            watch: None,
            turns: 0,
            declared,
            locals: Vec::new(),
            unmeasured_bytes: 0,
        }
    }

    pub fn of_machine(context: Context<'a>, machine: &'a Machine, shared: &'a mut [Datum]) -> Frame<'a> {
        Frame { machine: Some(machine), shared, ..Frame::of_by(context, &machine.locals) }
    }

    pub fn holds(&mut self, guard: Option<&Expr>) -> Result<bool, Stop> {
        guard.map_or(Ok(true), |guard| Ok(self.evaluate(guard)?.truth()))
    }

    pub fn evaluate(&mut self, expr: &Expr) -> Result<Datum, Stop> {
        let result = match &expr.op {
            Op::IfSome { value, local, then, otherwise } => match self.evaluate(value)? {
                value if value.is_null() => self.evaluate(otherwise)?,
                value => self.scoped(|frame| {
                    frame.locals.push((*local, value));
                    frame.evaluate(then)
                })?,
            },
            Op::If { condition, then, otherwise } => {
                let chosen = if self.evaluate(condition)?.truth() { then } else { otherwise };
                self.evaluate(chosen)?
            }
            Op::Block(statements, value) => self.scoped(|frame| {
                statements.iter().try_for_each(|statement| frame.run_one(statement))?;
                frame.evaluate(value)
            })?,
            op => {
                let mut operands = Vec::new();
                for operand in op.operands() {
                    operands.push(self.evaluate(operand)?);
                }
                if matches!(op, Op::Change(..)) {
                    self.written_bytes += self.count(&operands)?;
                }
                self.operate(expr, operands).map_err(|fault| Stop::Fault(fault, expr.place))?
            }
        };
        Ok(result)
    }

    /// Applies an operation that works out all its operands first.
    fn operate(&mut self, expr: &Expr, mut operands: Vec<Datum>) -> Result<Datum, Fault> {
        Ok(match &expr.op {
            Op::Constant(value) => Datum::of(value),
            Op::Now => Datum::Scalar(Value::Time(self.context.now)),
            Op::TimerStep => Datum::Scalar(Value::Bool(self.context.is_timer_step)),
            Op::Key => Datum::of(self.key.expect("a shared handler reads no key")),
            Op::Event(port) => match self.event {
                Some((at, event)) if at == *port => event.clone(),
                _ => unreachable!("no event of port {port} is being handled"),
            },
            Op::Read(root) => self.root(*root).0.clone(),
            Op::Field(_, index) => operands[0].field(*index).clone(),
            Op::Record(_) => {
                operands.shrink_to_fit();
                Datum::Record(Arc::new(operands))
            }
            Op::Sequence(_) => Datum::Sequence(Arc::new(operands.into())),
            Op::Some(_) => operands.remove(0),
            Op::Not(_) => Datum::Scalar(Value::Bool(!operands[0].truth())),
            Op::Negate(_) => operations::negate(&operands[0], &expr.ty)?,
            Op::Binary(op, ..) => operations::binary(*op, &operands[0], &operands[1], &expr.ty)?,
            Op::Compare(comparison, left, _) => {
                let holds = operations::compare(*comparison, &operands[0], &operands[1], &left.ty);
                if let Some(watch) = &mut self.watch {
                    watch.compare(expr.place, *comparison, &left.ty, &operands, holds);
                }
                Datum::Scalar(Value::Bool(holds))
            }
            Op::Convert(_) => operations::convert(operands.remove(0), &expr.ty)?,
            Op::Concat(parts) => operations::concat(parts.iter().map(|part| &part.ty).zip(&operands))?,
            Op::Length(_) => Datum::Scalar(Value::Int(operations::length(&operands[0]) as i64)),
            Op::Get(..) => operations::get(&operands[0], &operands[1]),
            Op::NextKey { descending, .. } => operations::next_key(&operands[0], operands.get(1), *descending),
            Op::Call(function, arguments) => {
                let values = arguments.iter().zip(&operands).map(|(argument, datum)| datum.to_value(&argument.ty));
                let values: Vec<Value> = values.collect();
                let arguments: Vec<Argument<'_>> = values.iter().map(Argument::of).collect();
                Datum::of(&self.context.functions[*function](&arguments).map_err(Fault::Other)?.into_value())
            }
            Op::Change(path, change) => self.change(path, change, operands)?,
            Op::IfSome { .. } | Op::If { .. } | Op::Block(..) => unreachable!("these choose what to work out"),
        })
    }

    fn change(&mut self, path: &Path, change: &Change, operands: Vec<Datum>) -> Result<Datum, Fault> {
        if let Root::Variable(variable) = path.root
            && !self.changed.contains(&variable)
        {
            self.changed.push(variable);
        }
        let (root, ty) = self.root(path.root);
        change::apply(root, ty, &path.steps, change, operands)
    }

    fn root(&mut self, root: Root) -> (&mut Datum, &'a Type) {
        let machine = || self.machine.expect("only a machine has variables");
        match root {
            Root::Local(local) => {
                let bound = self.locals.iter_mut().rfind(|(bound, _)| *bound == local);
                (&mut bound.expect("a local is used within its scope").1, &self.declared[local].ty)
            }
            Root::Variable(variable) => (&mut self.variables[variable], &machine().variables[variable].ty),
            Root::Shared(variable) => (&mut self.shared[variable], &machine().shared_variables[variable].ty),
        }
    }

    pub fn run(&mut self, statements: &[Stmt]) -> Result<(), Stop> {
        self.scoped(|frame| statements.iter().try_for_each(|statement| frame.run_one(statement)))
    }

    fn run_one(&mut self, statement: &Stmt) -> Result<(), Stop> {
        match statement {
            Stmt::Let(local, value) => {
                let value = self.evaluate(value)?;
                self.locals.push((*local, value));
            }
            Stmt::Do(expr) => drop(self.evaluate(expr)?),
            Stmt::For { collection, item, value, body } => match self.evaluate(collection)? {
                Datum::Sequence(items) => {
                    items.iter().try_for_each(|element| self.run_with([(*item, element.clone())], body))?;
                }
                Datum::Table(entries) => entries.iter().try_for_each(|(key, found)| {
                    let value = value.map(|value| (value, found.clone()));
                    self.run_with([(*item, Datum::of(key))].into_iter().chain(value), body)
                })?,
                other => unreachable!("{other:?} is not a collection"),
            },
            Stmt::Loop(body) => loop {
                self.run_with([], body)?;
            },
            Stmt::Labelled(label, body) => match self.run(body) {
                Err(Stop::Break(target)) if target == *label => {}
                result => result?,
            },
            Stmt::Break(label) => return Err(Stop::Break(*label)),
            Stmt::Emit(output, event) => {
                let event = self.evaluate(event)?;
                self.emitted_bytes += self.count(std::slice::from_ref(&event))?;
                self.emitted.push((*output, event));
            }
            Stmt::Fail(cause) => {
                let Datum::Scalar(Value::Text(text)) = self.evaluate(cause)? else { unreachable!("a cause is text") };
                return Err(Stop::Fault(Fault::Other(text.to_string()), cause.place));
            }
        }
        Ok(())
    }

    /// One turn of a loop.
    fn run_with(&mut self, locals: impl IntoIterator<Item = (LocalId, Datum)>, body: &[Stmt]) -> Result<(), Stop> {
        self.turns += 1;
        if self.turns > self.context.turns_max {
            let cause = format!("its loops took more than {} turns", self.context.turns_max);
            return Err(Stop::Fault(Fault::Other(cause), first_place(body)));
        }
        self.scoped(|frame| {
            frame.locals.extend(locals);
            frame.run(body)
        })
    }

    /// Drops the locals that `body` binds. One that lingered would make the next write copy what it shares.
    fn scoped<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.locals.len();
        let result = body(self);
        self.locals.truncate(outer);
        result
    }

    /// The bytes of values that are about to be kept. It stops a key that grows without bound.
    fn count(&mut self, kept: &[Datum]) -> Result<u64, Stop> {
        let limit = self.context.state_bytes_max;
        let bytes = bytes_of_all(kept, limit);
        let mut most = bytes;
        self.unmeasured_bytes += bytes;
        // Every event has a new frame, so measuring any sooner would walk a large instance each time.
        if self.unmeasured_bytes > limit / 8 {
            self.unmeasured_bytes = 0;
            let in_hand = self.locals.iter().chain(&self.emitted).map(|(_, datum)| datum);
            most = most.max(bytes_of_all(in_hand.chain(&self.variables).chain(&*self.shared), limit));
        }
        if most > limit { Err(Stop::TooLarge) } else { Ok(bytes) }
    }
}

fn first_place(body: &[Stmt]) -> PlaceId {
    let mut place = None;
    for statement in body {
        Code::Stmt(statement).visit(&mut |code| {
            if let Code::Expr(expr) = code {
                place.get_or_insert(expr.place);
            }
        });
    }
    place.unwrap_or(0)
}
