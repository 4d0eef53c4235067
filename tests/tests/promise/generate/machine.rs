//! Random machines.

use tappet::internal::events::Type;

use super::scope::Scope;
use super::{Generator, braces, join};

/// What a machine reads and gives.
pub struct Shape {
    pub key: Type,
    /// The event of each stream, and whether it is shared.
    pub ports: Vec<(Type, bool)>,
    pub outputs: Vec<Type>,
}

/// The engine has a shorter way for each of the simpler kinds of machine.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// It has no variables and no states.
    Stateless,
    /// It has only `on` transitions, and each emits at most once.
    Prompted,
    Any,
}

struct Writer<'a> {
    generator: &'a Generator,
    shape: &'a Shape,
    kind: Kind,
    /// What every action can see.
    scope: Scope,
    states: usize,
    /// The states that an event passes straight through.
    passing: String,
}

impl Generator {
    /// Declares a machine and gives its name. Several outputs are called `o0`, `o1` and so on.
    pub fn machine(&self, shape: &Shape) -> String {
        let mut scope = Scope::default();
        let mut body = self.shared_part(shape, &mut scope);
        if !shape.key.fields().is_empty() {
            scope.bind("key", &shape.key, false);
        }
        let kind = self.random.pick(&[
            Kind::Stateless,
            Kind::Prompted,
            Kind::Prompted,
            Kind::Any,
            Kind::Any,
            Kind::Any,
            Kind::Any,
        ]);
        if kind != Kind::Stateless {
            body += &self.variables(&mut scope);
        }
        scope.effects = true;
        let is_single = shape.outputs.len() == 1;
        let emit_to = |index| if is_single { String::new() } else { format!("o{index} ") };
        scope.outputs =
            shape.outputs.iter().enumerate().map(|(index, event)| (emit_to(index), event.clone())).collect();
        let states = if kind == Kind::Stateless { 0 } else { self.random.below(4) };
        body += &Writer { generator: self, shape, kind, scope, states, passing: String::new() }.body();

        let ports = join(shape.ports.iter().enumerate(), |(index, (event, is_shared))| {
            let ty = if self.random.chance(30) { "stream".to_owned() } else { self.event_name(event) };
            format!("{}in{index}: {ty}", if *is_shared { "shared " } else { "" })
        });
        let outputs = match &shape.outputs[..] {
            [event] => self.event_name(event),
            all => format!(
                "({})",
                join(all.iter().enumerate(), |(index, event)| format!("o{index}: {}", self.event_name(event)))
            ),
        };
        let name = self.name("M");
        self.declare(format!("machine {name}({ports}) -> {outputs} {}", braces(&body)));
        name
    }

    fn variables(&self, scope: &mut Scope) -> String {
        // The compiler refuses a cycle of `when`s unless an action changes what a guard reads.
        let mut text = "var turns = 0\nvar due: time?\n".to_owned();
        scope.bind("turns", &Type::Int, false);
        scope.bind("due", &Type::Time.optional(), true);
        for _ in 0..self.random.below(5) {
            let (name, ty) = (self.name("v"), self.variable_type());
            let initial =
                if self.random.chance(40) { format!(" = {}", self.stored(&ty, scope, 2)) } else { String::new() };
            text += &format!("var {name}: {ty}{initial}\n");
            scope.bind(&name, &ty, true);
        }
        text
    }

    /// The shared variables and their handlers. Afterwards `scope` can read those variables.
    fn shared_part(&self, shape: &Shape, scope: &mut Scope) -> String {
        let mut text = String::new();
        for (index, (event, _)) in shape.ports.iter().enumerate().filter(|(_, (_, is_shared))| *is_shared) {
            for _ in 0..self.random.below(3) {
                let (name, ty) = (self.name("g"), self.any_type());
                text += &format!("shared var {name}: {ty}\n");
                scope.bind(&name, &ty, true);
            }
            if self.random.chance(85) {
                let mut inner = scope.with(&format!("in{index}"), event);
                let guard =
                    if self.random.chance(30) { format!(" if {}", self.condition(&inner, 1)) } else { String::new() };
                inner.effects = true;
                text += &format!("shared on in{index}{guard} {}\n", braces(&self.statements(&mut inner, 2)));
            }
        }
        scope.writable.clear();
        text
    }
}

impl Writer<'_> {
    fn body(mut self) -> String {
        let random = &self.generator.random;
        let mut states = String::new();
        for state in 0..self.states {
            let mut transitions = if state == 0 { self.on_event(0) } else { String::new() };
            if state > 0 && self.kind == Kind::Any && random.chance(10) {
                transitions += &self.when(&self.scope, &self.target());
                // Only forwards, so that `always` alone makes no cycle.
                let next = if state + 1 < self.states { format!("S{}", state + 1) } else { "done".to_owned() };
                transitions += &format!("always -> {next} {}\n", self.action(&self.scope, ""));
            } else {
                (0..random.between(1, 3)).for_each(|_| transitions += &self.transition());
            }
            states += &format!("state S{state} {}\n", braces(&transitions));
        }
        let mut everywhere = String::new();
        (0..random.below(if self.states == 0 { 5 } else { 3 })).for_each(|_| everywhere += &self.transition());
        for port in 0..self.shape.ports.len() {
            if self.states == 0 || random.chance(60) {
                everywhere += &self.on_event(port);
            }
        }
        // Where they are written must not change which comes first.
        if random.chance(30) { everywhere + &states + &self.passing } else { states + &self.passing + &everywhere }
    }

    fn transition(&mut self) -> String {
        let (generator, scope) = (self.generator, &self.scope);
        let random = &generator.random;
        let head = match random.below(if self.kind == Kind::Any { 22 } else { 1 }) {
            0..8 => return self.on_event(random.below(self.shape.ports.len())),
            8..10 => return self.when(scope, &self.target()),
            10..13 => format!("after {}", random.pick(&["0s", "250ms", "750ms", "1s", "1s", "2s", "5s", "30s"])),
            13 => format!("after {}", self.timer(&Type::Duration)),
            14 => format!("at now + {}", random.pick(&["0s", "500ms", "2s", "10s"])),
            15..18 => format!("at {}", self.timer(&Type::Time)),
            18 | 19 => "at due".to_owned(),
            _ => "on end".to_owned(),
        };
        format!("{head}{}{} {}\n", self.guard(scope, 20), self.target(), self.action(scope, ""))
    }

    /// A deadline, which mostly follows a variable.
    fn timer(&self, ty: &Type) -> String {
        let random = &self.generator.random;
        match random.find(&self.scope.writable, |(_, found)| found.required() == ty) {
            Some((name, _)) if random.chance(70) => format!("{name} + {}", random.pick(&["0s", "1s", "3s"])),
            _ if *ty == Type::Time && random.chance(40) => "now - now % 2s + 2s".to_owned(),
            _ => self.generator.expression(&random.pick(&[ty.clone(), ty.clone().optional()]), &self.scope.pure(), 2),
        }
    }

    fn on_event(&mut self, port: usize) -> String {
        let random = &self.generator.random;
        let scope = self.scope.with(&format!("in{port}"), &self.shape.ports[port].0);
        let mut target = self.target();
        if self.states > 0 && self.kind == Kind::Any && random.chance(15) {
            let name = self.generator.name("P");
            let leave = random.pick(&["done", "S0", "S0", &format!("S{}", self.states - 1)]).to_owned();
            let transitions = format!("{}always -> {leave} {}\n", self.when(&scope, ""), self.action(&scope, ""));
            self.passing += &format!("state {name} {}\n", braces(&transitions));
            target = format!(" -> {name}");
        }
        // The same deadline is often written again after its timer has fired.
        let openings = ["", "turns = 0\n", "turns = 0\ndue = now - now % 10s\n", "due = now + 1s\n"];
        let first = if self.kind == Kind::Stateless { "" } else { random.pick(&openings) };
        format!("on in{port}{}{target} {}\n", self.guard(&scope, 40), self.action(&scope, first))
    }

    fn when(&self, scope: &Scope, target: &str) -> String {
        // The largest bound is more than the step budget.
        let bound = self.generator.random.pick(&[1, 2, 3, 20, 20]);
        let condition = if bound == 20 { "turns != 12".to_owned() } else { self.generator.condition(&scope.pure(), 1) };
        format!("when turns < {bound} and {condition}{target} {}\n", self.action(scope, "turns += 1\n"))
    }

    fn guard(&self, scope: &Scope, percent: usize) -> String {
        if self.generator.random.chance(percent) {
            format!(" if {}", self.generator.condition(&scope.pure(), 2))
        } else {
            String::new()
        }
    }

    fn target(&self) -> String {
        let random = &self.generator.random;
        match random.below(20) {
            0..3 => " -> done".to_owned(),
            3..13 if self.states > 0 => format!(" -> S{}", random.below(self.states)),
            _ => String::new(),
        }
    }

    fn action(&self, scope: &Scope, first: &str) -> String {
        let generator = self.generator;
        let (mut scope, mut lines) = (scope.clone(), first.to_owned());
        let outputs =
            if self.kind == Kind::Prompted { std::mem::take(&mut scope.outputs) } else { scope.outputs.clone() };
        if generator.random.chance(75) {
            lines += &generator.statements(&mut scope, 2);
        }
        scope.outputs = outputs;
        if generator.random.chance(75) {
            lines += &generator.emit(&scope).expect("a machine has an output");
        }
        braces(&lines)
    }
}
