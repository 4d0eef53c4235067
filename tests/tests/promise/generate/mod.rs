//! Writes random well-typed programs as text.
//!
//! Two rules keep every run short. All times and durations that can reach a timer are multiples of
//! 250 ms, so no timer repeats faster. And whatever could double a value is bounded: loops
//! over collections count their turns, and `extend` and texts check their length.

mod expression;
mod machine;
mod pattern;
mod pipe;
mod scope;
mod statement;
mod types;

use std::cell::{Cell, RefCell};

use tappet::internal::events::Type;

use self::scope::Scope;
use crate::random::Random;

const PRELUDE: &str = r#"extern fn halve(number: int) -> int
extern fn label(name: text, number: float?) -> text?
extern fn digest(whole: text) -> text
fn clip(long: text) -> text { if long.len() > 70 { "a text that was cut short" } else { long } }
fn grid(span: duration) -> duration { span - span % 250ms }
"#;

/// The program of this seed.
pub fn program(seed: u64) -> String {
    write(seed, false)
}

/// The same program, line for line, but with each operand hidden behind a condition that always holds.
/// So the compiler can neither fold a constant nor read a variable in place of its copy.
pub fn veiled_program(seed: u64) -> String {
    write(seed, true)
}

fn write(seed: u64, is_veiled: bool) -> String {
    let mut generator = Generator {
        is_veiled,
        random: Random::new(seed, "program"),
        pool: Vec::new(),
        functions: Vec::new(),
        declarations: RefCell::new(PRELUDE.to_owned()),
        helped: RefCell::default(),
        names: Cell::new(0),
    };
    for _ in 0..generator.random.between(2, 5) {
        generator.pool.push(generator.new_compound());
    }
    for _ in 0..generator.random.below(4) {
        generator.functions.push(generator.function());
    }
    let pipes = generator.pipes();
    generator.declarations.into_inner() + &pipes
}

struct Generator {
    random: Random,
    is_veiled: bool,
    /// The compound types that this program mostly uses, so that its values often fit each other.
    pool: Vec<Type>,
    functions: Vec<Function>,
    declarations: RefCell<String>,
    /// The types that have an `as_N` and a `zero_N` function.
    helped: RefCell<Vec<Type>>,
    names: Cell<usize>,
}

#[derive(Clone)]
struct Function {
    name: String,
    /// Each type, and whether it is a `var`.
    parameters: Vec<(Type, bool)>,
    result: Type,
}

impl Generator {
    fn name(&self, stem: &str) -> String {
        format!("{stem}{}", self.names.replace(self.names.get() + 1))
    }

    fn declare(&self, text: String) {
        *self.declarations.borrow_mut() += &(text + "\n");
    }

    /// The number of the helper functions of `ty`.
    fn helper(&self, ty: &Type) -> usize {
        let mut helped = self.helped.borrow_mut();
        helped.iter().position(|known| known == ty).unwrap_or_else(|| {
            let number = helped.len();
            self.declare(format!("fn as_{number}(given: {ty}) -> {ty} {{ given }}"));
            self.declare(format!("fn zero_{number}() -> {ty} {{ var blank: {ty}; blank }}"));
            helped.push(ty.clone());
            number
        })
    }

    /// `value` with exactly the type `ty`, where nothing around it says which type is wanted.
    fn cast(&self, ty: &Type, value: &str) -> String {
        format!("as_{}({value})", self.helper(ty))
    }

    fn veil(&self, operand: String) -> String {
        if self.is_veiled { format!("(if halve(2) == 1 {{ {operand} }} else {{ {operand} }})") } else { operand }
    }

    fn zero(&self, ty: &Type) -> String {
        format!("zero_{}()", self.helper(ty))
    }

    fn function(&self) -> Function {
        let parameters: Vec<(Type, bool)> = (0..self.random.between(1, 3))
            .map(|index| (self.any_type(), index == 0 && self.random.chance(60)))
            .collect();
        let function = Function { name: self.name("f"), parameters, result: self.any_type() };
        let mut scope = Scope { effects: true, returns: Some(function.result.clone()), ..Scope::default() };
        let written = join(&function.parameters, |(ty, is_var)| {
            let name = self.name("p");
            scope.bind(&name, ty, *is_var);
            format!("{}{name}: {ty}", if *is_var { "var " } else { "" })
        });
        let body = self.statements(&mut scope, 2);
        let last = self.stored(&function.result, &scope, 2);
        let body = indent(&format!("{body}return {last}\n"));
        self.declare(format!("fn {}({written}) -> {} {{\n{body}}}", function.name, function.result));
        function
    }
}

fn join<T>(items: impl IntoIterator<Item = T>, write: impl FnMut(T) -> String) -> String {
    items.into_iter().map(write).collect::<Vec<_>>().join(", ")
}

fn indent(lines: &str) -> String {
    lines.lines().map(|line| format!("  {line}\n")).collect()
}

fn braces(lines: &str) -> String {
    format!("{{\n{}}}", indent(lines))
}
