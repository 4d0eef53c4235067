//! Checks that IR is what the engines may assume: well typed, well scoped and within its limits.
//!
//! Native code trusts the IR's types, so this runs on every program, and a bug in the checker is an
//! error message and not a crash.

use tappet_events::Type;

use crate::ir::*;

type Valid = Result<(), String>;

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

/// Gives the first flaw in the program.
pub fn validate(program: &Program) -> Result<(), String> {
    let mut made = vec![false; program.streams.len()];
    program.inputs.iter().for_each(|input| made[input.stream] = true);
    for node in &program.nodes {
        ensure!(node.sources().iter().all(|&stream| made[stream]), "`{}` reads a later stream", node.name());
        node.products().iter().for_each(|&stream| made[stream] = true);
        match node {
            Node::By(by) => Context::new(program, &by.locals, None, Some(by)).by(by),
            Node::Machine(machine) => Context::new(program, &machine.locals, Some(machine), None).machine(machine),
        }
        .map_err(|flaw| format!("in `{}`, {flaw}", node.name()))?;
    }
    for (Stream { event, key }, made) in program.streams.iter().zip(made) {
        let is_timed = event.fields().first().is_some_and(|first| &*first.name == "time" && first.ty == Type::Time);
        ensure!(made && is_timed && key.is_key(), "the stream of `{event}` by `{key}` is malformed");
    }
    Ok(())
}

struct Context<'a> {
    program: &'a Program,
    locals: &'a [Local],
    machine: Option<&'a Machine>,
    by: Option<&'a By>,
    in_scope: Vec<bool>,
    labels: Vec<LabelId>,
    depth: usize,
    /// The port whose event can be read. Any can in an immediate transition.
    ports: std::ops::Range<usize>,
    /// Whether there is no instance, as in a shared handler.
    is_shared: bool,
    is_action: bool,
}

impl<'a> Context<'a> {
    fn new(program: &'a Program, locals: &'a [Local], machine: Option<&'a Machine>, by: Option<&'a By>) -> Self {
        let in_scope = vec![false; locals.len()];
        Context {
            program,
            locals,
            machine,
            by,
            in_scope,
            labels: Vec::new(),
            depth: 0,
            ports: 0..0,
            is_shared: false,
            is_action: false,
        }
    }

    fn by(&mut self, by: &By) -> Valid {
        self.ports = 0..1;
        self.typed(&by.key, &self.program.streams[by.to].key)
    }

    fn machine(&mut self, machine: &Machine) -> Valid {
        ensure!(machine.timers().len() <= TIMERS_MAX && machine.ports.len() <= PORTS_MAX, "a limit is passed");
        machine.variables.iter().try_for_each(|variable| self.typed(&variable.initial, &variable.ty))?;
        ensure!(machine.shared_variables.iter().all(|it| it.initial.fits(&it.ty)), "a shared variable does not fit");
        for transition in &machine.transitions {
            self.ports = 0..0;
            match &transition.trigger {
                Trigger::After(span) => self.typed(span, &Type::Duration.optional())?,
                Trigger::At(time) => self.typed(time, &Type::Time.optional())?,
                Trigger::Event(port) => self.ports = *port..port + 1,
                Trigger::Immediate => self.ports = 0..machine.ports.len(),
                Trigger::End => {}
            }
            self.guard_and_action(transition.guard.as_ref(), &transition.action)?;
        }
        self.is_shared = true;
        machine.shared_handlers.iter().try_for_each(|handler| {
            self.ports = handler.port..handler.port + 1;
            self.guard_and_action(handler.guard.as_ref(), &handler.action)
        })
    }

    fn guard_and_action(&mut self, guard: Option<&Expr>, action: &[Stmt]) -> Valid {
        guard.into_iter().try_for_each(|guard| self.typed(guard, &Type::Bool))?;
        self.is_action = true;
        self.block(action, None)?;
        self.is_action = false;
        Ok(())
    }

    fn typed(&mut self, expr: &Expr, ty: &Type) -> Valid {
        ensure!(expr.ty == *ty, "a `{}` is given for a `{ty}`", expr.ty);
        self.expr(expr)
    }

    fn bind(&mut self, local: LocalId, ty: &Type) -> Valid {
        ensure!(self.locals.get(local).is_some_and(|it| it.ty == *ty), "local {local} is not a `{ty}`");
        ensure!(!std::mem::replace(&mut self.in_scope[local], true), "local {local} is bound within its own scope");
        Ok(())
    }

    fn block(&mut self, statements: &[Stmt], value: Option<&Expr>) -> Valid {
        statements.iter().try_for_each(|statement| self.statement(statement))?;
        value.into_iter().try_for_each(|value| self.expr(value))?;
        for statement in statements {
            if let Stmt::Let(local, _) = statement {
                self.in_scope[*local] = false;
            }
        }
        Ok(())
    }

    fn statement(&mut self, statement: &Stmt) -> Valid {
        self.depth += 1;
        match statement {
            Stmt::Let(local, value) => self.expr(value).and_then(|()| self.bind(*local, &value.ty))?,
            Stmt::Do(value) => self.expr(value)?,
            Stmt::For { collection, item, value, body } => {
                self.expr(collection)?;
                self.bind(*item, collection.ty.element().ok_or("a `for` has no collection")?)?;
                match (value, &collection.ty) {
                    (Some(value), Type::Map(_, held)) => self.bind(*value, held)?,
                    (value, _) => ensure!(value.is_none(), "only a map has values"),
                }
                self.block(body, None)?;
                value.iter().chain([item]).for_each(|local| self.in_scope[*local] = false);
            }
            Stmt::Loop(body) => self.block(body, None)?,
            Stmt::Labelled(label, body) => {
                self.labels.push(*label);
                self.block(body, None)?;
                self.labels.pop();
            }
            Stmt::Break(label) => ensure!(self.labels.contains(label), "a break is outside its label"),
            Stmt::Emit(output, event) => {
                let stream =
                    self.machine.filter(|_| self.is_action && !self.is_shared).and_then(|it| it.outputs.get(*output));
                self.typed(event, &self.program.streams[*stream.ok_or("an emit is out of place")?].event)?;
            }
            Stmt::Fail(cause) => self.typed(cause, &Type::Text)?,
        }
        self.depth -= 1;
        Ok(())
    }

    fn root(&self, root: Root) -> Result<&'a Type, String> {
        match root {
            Root::Local(local) => self.locals.get(local).filter(|_| self.in_scope[local]).map(|it| &it.ty),
            Root::Variable(at) => {
                self.machine.filter(|_| !self.is_shared).and_then(|it| it.variables.get(at)).map(|it| &it.ty)
            }
            Root::Shared(at) => self.machine.and_then(|it| it.shared_variables.get(at)).map(|it| &it.ty),
        }
        .ok_or_else(|| format!("{root:?} is not in scope"))
    }

    fn expr(&mut self, expr: &Expr) -> Valid {
        self.depth += 1;
        ensure!(self.depth <= CODE_DEPTH_MAX, "the code is too deep");
        ensure!((expr.place as usize) < self.program.places.len(), "a place is unknown");
        match &expr.op {
            Op::Block(statements, value) => self.block(statements, Some(value))?,
            Op::IfSome { value, local, then, otherwise } => {
                self.expr(value)?;
                self.bind(*local, value.ty.required())?;
                self.expr(then)?;
                self.in_scope[*local] = false;
                self.expr(otherwise)?;
            }
            op => op.operands().into_iter().try_for_each(|operand| self.expr(operand))?,
        }
        self.depth -= 1;
        ensure!(self.is_well_typed(expr)?, "this is not a `{}`: {:.200}", expr.ty, format!("{:?}", expr.op));
        Ok(())
    }

    fn is_well_typed(&self, Expr { op, ty, .. }: &Expr) -> Result<bool, String> {
        use Type::*;
        let is_whole = |ty: &Type| matches!(ty, Int | Time | Duration);
        let streams = &self.program.streams;
        Ok(match op {
            Op::Constant(value) => value.fits(ty),
            Op::Now => *ty == Time,
            Op::TimerStep => *ty == Bool,
            Op::Key => {
                let key = self.machine.map(|it| &it.key).or(self.by.map(|by| &streams[by.from].key));
                !self.is_shared && key == Some(ty)
            }
            Op::Event(port) => {
                let stream =
                    self.machine.and_then(|it| it.ports.get(*port)).map(|it| it.stream).or(self.by.map(|by| by.from));
                self.ports.contains(port) && stream.is_some_and(|stream| streams[stream].event == *ty)
            }
            Op::Read(root) => self.root(*root)? == ty,
            Op::Field(record, index) => record.ty.fields().get(*index).is_some_and(|field| field.ty == *ty),
            Op::Record(values) => {
                matches!(ty, Record(fields) if fields.iter().map(|it| &it.ty).eq(values.iter().map(|it| &it.ty)))
            }
            Op::Sequence(values) => matches!(ty, List(of) | Queue(of) if values.iter().all(|value| value.ty == **of)),
            Op::Some(value) => matches!(ty, Optional(inner) if **inner == value.ty),
            Op::IfSome { value, then, otherwise, .. } => {
                value.ty.is_optional() && then.ty == *ty && otherwise.ty == *ty
            }
            Op::If { condition, then, otherwise } => condition.ty == Bool && then.ty == *ty && otherwise.ty == *ty,
            Op::Block(_, value) => value.ty == *ty,
            Op::Not(value) => value.ty == Bool && *ty == Bool,
            Op::Negate(value) => value.ty == *ty && matches!(ty, Int | Float | Duration),
            Op::Binary(operation, left, right) => match ty {
                Float => left.ty == Float && right.ty == Float,
                Wide => left.ty == Wide && right.ty == Wide && matches!(operation, BinaryOp::Add | BinaryOp::Subtract),
                _ => [&left.ty, &right.ty, ty].into_iter().all(is_whole) && *operation != BinaryOp::Divide,
            },
            Op::Compare(comparison, left, right) => {
                let is_equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
                *ty == Bool && left.ty == right.ty && (is_equality || left.ty.is_key())
            }
            Op::Convert(value) => match (&value.ty, ty) {
                (Bool | Float | Wide, Int) | (Int, Float | Wide) | (Wide, Float) => true,
                (List(from) | Queue(from), List(to) | Queue(to)) => from == to,
                (from, to) => is_whole(from) && is_whole(to),
            },
            Op::Concat(_) => *ty == Text,
            Op::Length(collection) => collection.ty.element().is_some() && *ty == Int,
            Op::Get(collection, position) => {
                parts(&collection.ty).is_some_and(|(key, held)| position.ty == key && held.optional() == *ty)
            }
            Op::NextKey { table, beyond, .. } => matches!(&table.ty, Set(key) | Map(key, _)
                if beyond.iter().all(|it| it.ty == **key) && (**key).clone().optional() == *ty),
            Op::Call(index, arguments) => self.program.externs.get(*index).is_some_and(|function| {
                function.result == *ty && function.parameters.iter().eq(arguments.iter().map(|it| &it.ty))
            }),
            Op::Change(path, change) => self.change_type(path, change)?.as_ref() == Some(ty),
        })
    }

    fn change_type(&self, path: &Path, change: &Change) -> Result<Option<Type>, String> {
        let allowed = match path.root {
            Root::Local(_) => true,
            Root::Variable(_) => self.is_action,
            Root::Shared(_) => self.is_action && self.is_shared,
        };
        ensure!(allowed, "{:?} is changed out of place", path.root);
        let target = path.steps.iter().try_fold(self.root(path.root)?.clone(), |ty, step| match step {
            PathStep::Field(index) => ty.fields().get(*index).map(|field| field.ty.clone()),
            PathStep::Element(position) => parts(&ty).filter(|(key, _)| *key == position.ty).map(|(_, held)| held),
        });
        let target = target.ok_or("a path leads nowhere")?;
        let is_sequence = matches!(target, Type::List(_) | Type::Queue(_));
        Ok(match (change, parts(&target)) {
            (Change::Assign(value), _) => (value.ty == target).then(Type::unit),
            (_, None) => None,
            (Change::Insert(at, value), Some((key, held))) => (at.ty == key && value.ty == held).then(Type::unit),
            (Change::Remove(at), Some((key, held))) => (at.ty == key).then(|| held.optional()),
            _ if !is_sequence => None,
            (Change::PushBack(value) | Change::PushFront(value), Some((_, held))) => {
                (value.ty == held).then(Type::unit)
            }
            (Change::PopBack | Change::PopFront, Some((_, held))) => Some(held.optional()),
            (Change::Sort(None), Some((_, held))) => held.is_key().then(Type::unit),
            (Change::Sort(Some(at)), Some((_, held))) => {
                held.fields().get(*at).filter(|it| it.ty.is_key()).map(|_| Type::unit())
            }
        })
    }
}

/// The types of a collection's positions or keys, and of what it holds at them.
fn parts(collection: &Type) -> Option<(Type, Type)> {
    match collection {
        Type::List(held) | Type::Queue(held) => Some((Type::Int, (**held).clone())),
        Type::Set(key) => Some(((**key).clone(), Type::unit())),
        Type::Map(key, held) => Some(((**key).clone(), (**held).clone())),
        _ => None,
    }
}
