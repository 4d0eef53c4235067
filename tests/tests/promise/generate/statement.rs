//! Random statements, one to a line.

use tappet::internal::events::Type;

use super::scope::Scope;
use super::{Generator, braces, join};

impl Generator {
    /// A few statements, with blocks nested up to `depth` deep. What they bind stays in `scope`.
    pub fn statements(&self, scope: &mut Scope, depth: usize) -> String {
        (0..self.random.between(1, 3)).map(|_| self.statement(scope, depth) + "\n").collect()
    }

    fn block(&self, mut scope: Scope, depth: usize) -> String {
        braces(&self.statements(&mut scope, depth - 1))
    }

    fn statement(&self, scope: &mut Scope, depth: usize) -> String {
        let chosen = match self.random.below(24) {
            0 | 1 => None,
            2 if depth > 0 => Some(format!("if {} {}", self.condition(scope, 2), self.block(scope.clone(), depth))),
            3 if depth > 0 => {
                let blocks = [(); 2].map(|()| self.block(scope.clone(), depth));
                Some(format!("if {} {} else {}", self.condition(scope, 2), blocks[0], blocks[1]))
            }
            4 if depth > 0 => {
                let (name, ty) = (self.name("x"), self.local_type(scope).optional());
                let block = self.block(scope.with(&name, ty.required()), depth);
                Some(format!("if let {name} = {} {block}", self.expression(&ty, scope, 2)))
            }
            5..8 if depth > 0 && scope.loops < 2 => Some(self.for_loop(scope, depth)),
            8 | 9 => self.jump(scope),
            10 if scope.loops == 0 => self.emit(scope),
            11 => self.random.find(&self.functions, |_| true).and_then(|function| {
                Some(format!("let {} = {}", self.name("x"), self.call(&function.result, scope, 1)?))
            }),
            12 if self.random.chance(20) => {
                Some(format!("if {} {{ fail(\"it failed on purpose\") }}", self.condition(scope, 1)))
            }
            13..16 if scope.loops == 0 => self.hazard(scope),
            _ => self.change(scope),
        };
        chosen.unwrap_or_else(|| self.local(scope))
    }

    fn local(&self, scope: &mut Scope) -> String {
        let (name, ty, is_var) = (self.name("x"), self.local_type(scope), self.random.chance(50));
        let text = match (is_var, self.random.below(3)) {
            (true, 0) => format!("var {name}: {ty}"),
            (true, _) => format!("var {name}: {ty} = {}", self.stored(&ty, scope, 2)),
            (false, _) => format!("let {name} = {}", self.expression(&ty, scope, 2)),
        };
        scope.bind(&name, &ty, is_var);
        text
    }

    /// Often that of a variable or of its elements, so that a local is a copy of something that then changes.
    fn local_type(&self, scope: &Scope) -> Type {
        match self.random.find(&scope.writable, |(_, ty)| !ty.is_plain()).filter(|_| self.random.chance(60)) {
            Some((_, Type::Map(_, values))) if self.random.chance(50) => (*values).clone(),
            Some((_, ty)) => ty.element().filter(|_| self.random.chance(60)).unwrap_or(&ty).clone(),
            None => self.any_type(),
        }
    }

    /// Takes a part of a collection, changes the collection, and then looks at the part.
    fn hazard(&self, scope: &Scope) -> Option<String> {
        let (name, ty) = self.random.find(&scope.writable, |(_, ty)| ty.element().is_some())?;
        let mut narrow = Scope { writable: vec![(name.clone(), ty.clone())], ..scope.clone() };
        let value = |ty: &Type| self.expression(ty, scope, 1);
        let (fill, part, part_type) = match &ty {
            Type::Map(keys, values) => {
                let part = format!("{name}[{name}.first_key() ?? {}]", value(keys));
                (format!("insert({}, {})", value(keys), value(values)), part, &**values)
            }
            Type::Set(keys) => (format!("insert({})", value(keys)), format!("{name}.last_key()"), &**keys),
            _ => {
                let element = ty.element()?;
                (format!("push_back({})", value(element)), format!("{name}.front()"), element)
            }
        };
        let (local, optional) = (self.name("x"), part_type.clone().optional());
        let (head, local_type) = match self.random.below(5) {
            0 => (format!("if let {local} = {part} "), part_type.required().clone()),
            1 => (format!("let {local} = {name}\nif true "), ty.clone()),
            2 => (format!("let {local} = {part} ?? {}\nif true ", value(part_type)), part_type.clone()),
            3 => (format!("let {local} = {{ r0: {part} }}\nif true "), Type::record([("r0", optional)])),
            _ => (format!("let {local} = {}\nif true ", self.cast(&optional, &part)), optional),
        };
        let mut body = if self.random.chance(40) { format!("{name}.clear()\n") } else { String::new() };
        body += &(self.change(&narrow)? + "\n");
        narrow.bind(&local, &local_type, false);
        body += &self.emit(&narrow).or_else(|| self.change(&narrow))?;
        Some(format!("{name}.{fill}\n{head}{}", braces(&body)))
    }

    /// Leaves a loop or a function early.
    fn jump(&self, scope: &Scope) -> Option<String> {
        let jump = match &scope.returns {
            Some(result) if self.random.chance(70) => format!("return {}", self.stored(result, scope, 1)),
            _ if scope.loops > 0 => self.random.pick(&["break", "continue"]).to_owned(),
            _ => return None,
        };
        Some(format!("if {} {{ {jump} }}", self.condition(scope, 1)))
    }

    fn for_loop(&self, scope: &Scope, depth: usize) -> String {
        let mut inner = Scope { loops: scope.loops + 1, ..scope.clone() };
        let item = self.name("x");
        let head = match self.random.find(&scope.readable, |(_, ty)| ty.element().is_some()) {
            Some((name, Type::Map(keys, values))) if self.random.chance(70) => {
                let value = self.name("x");
                inner.bind(&item, &keys, false);
                inner.bind(&value, &values, false);
                format!("{item}, {value} in {name}")
            }
            Some((name, ty)) if self.random.chance(85) => {
                inner.bind(&item, ty.element().expect("a collection"), false);
                format!("{item} in {name}")
            }
            _ => {
                inner.bind(&item, &Type::Int, false);
                format!("{item} in range(0, {})", self.random.between(1, 4))
            }
        };
        let mut body = self.statements(&mut inner, depth - 1);
        if head.contains("range") {
            return format!("for {head} {}", braces(&body));
        }
        let emit = self.emit(&inner).filter(|_| scope.loops == 0 && self.random.chance(35));
        let (count, most) = (self.name("x"), if emit.is_some() { 3 } else { 5 });
        body = format!("{count} += 1\nif {count} > {most} {{ break }}\n{body}{}", emit.unwrap_or_default());
        format!("var {count} = 0\nfor {head} {}", braces(&body))
    }

    pub fn emit(&self, scope: &Scope) -> Option<String> {
        let (output, event) = self.random.find(&scope.outputs, |_| true)?;
        let fields = &event.fields()[usize::from(self.random.chance(85))..];
        let fields = join(fields, |field| match &*field.name {
            "s" if self.random.chance(75) => format!("s: {}", digest(scope)),
            name => format!("{name}: {}", self.stored(&field.ty, scope, 2)),
        });
        Some(format!("emit {output}{{ {fields} }}"))
    }

    /// Something that can be changed, with its type. It may be inside a collection.
    fn path(&self, scope: &Scope) -> Option<(String, Type)> {
        let collection = self.random.find(&scope.writable, |(_, ty)| ty.element().is_some() && self.random.chance(40));
        let (mut path, mut ty) = collection.or_else(|| self.random.find(&scope.writable, |_| true))?;
        loop {
            let (step, inner) = match &ty {
                Type::Map(keys, values) if self.random.chance(60) => {
                    (format!("[{}]", self.expression(keys, scope, 1)), (**values).clone())
                }
                Type::List(element) | Type::Queue(element) if self.random.chance(10) => {
                    (format!("[{}]", self.position(scope, 1)), (**element).clone())
                }
                Type::Record(fields) if self.random.chance(60) => {
                    let field = self.random.pick(fields);
                    (format!(".{}", field.name), field.ty)
                }
                _ => return Some((path, ty)),
            };
            (path, ty) = (path + &step, inner);
        }
    }

    fn change(&self, scope: &Scope) -> Option<String> {
        let (path, ty) = self.path(scope)?;
        let value = |ty: &Type| self.stored(ty, scope, 2);
        let if_short = |change: String| format!("if ({path}.len() ?? 0) < 9 {{ {path}.{change} }}");
        let growing = |change: String| format!("{path}.{change}");
        Some(match (&ty, self.random.below(20)) {
            (_, 0 | 1) => format!("{path} = {}", value(&ty)),
            (Type::Int | Type::Float, 2..14) => {
                format!("{path} {} {}", self.random.pick(&["+=", "+=", "-=", "*="]), self.expression(&ty, scope, 2))
            }
            (Type::List(_) | Type::Queue(_) | Type::Set(_) | Type::Map(..), 2) => format!("{path}.clear()"),
            (Type::List(element) | Type::Queue(element), choice) => match choice {
                3 => format!("{path}.reverse()"),
                4 if element.is_key() => format!("{path}.sort()"),
                5 => format!("{path}.sort_by({})", self.lambda(element, &self.key_type(), scope, 1)),
                6 => format!("{path}.{}()", self.random.pick(&["pop_front", "pop_back"])),
                7 => format!("{path}.remove({})", self.position(scope, 1)),
                8 => growing(format!("insert({}, {})", self.position(scope, 1), value(element))),
                9 => if_short(format!("extend({})", self.expression(&ty, scope, 1))),
                10..13 => growing(format!("push_front({})", value(element))),
                _ => growing(format!("push_back({})", value(element))),
            },
            (Type::Set(keys) | Type::Map(keys, _), 3..8) => format!("{path}.remove({})", value(keys)),
            (Type::Set(keys), _) => growing(format!("insert({})", value(keys))),
            (Type::Map(keys, values), _) => growing(format!("insert({}, {})", value(keys), value(values))),
            _ => format!("{path} = {}", value(&ty)),
        })
    }
}

/// A short text that depends on everything in scope, so that no wrong value stays hidden.
fn digest(scope: &Scope) -> String {
    let names = scope.readable.iter().filter(|(name, _)| !name.contains('.'));
    format!("digest(\"{}\")", join(names, |(name, _)| format!("{{{name}}}")))
}
