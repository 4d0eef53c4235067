//! The text on shapes and arrows.

use tappet::internal::events::{Value, json};
use tappet::internal::ir::{BinaryOp, Code, Expr, LocalId, Machine, Op, Root, Stmt, Transition, Trigger};

const LINE_CHARS_MAX: usize = 64;
/// What stands for code that is too intricate for a label.
const ELIDED: &str = "…";

/// One short line, with nothing in it that a terminal or an XML parser would act on.
pub fn tidy(text: &str) -> String {
    let is_unsafe = |c: char| {
        c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    let mut chars = text.chars().map(|c| if is_unsafe(c) { char::REPLACEMENT_CHARACTER } else { c });
    let line: String = chars.by_ref().take(LINE_CHARS_MAX).collect();
    if chars.next().is_some() { line + ELIDED } else { line }
}

/// The trigger and the guard, and whether the action can emit.
pub fn of_transition(machine: &Machine, transition: &Transition) -> String {
    let write = |expr| Writer { machine, known: Vec::new() }.write(expr).0;
    let trigger = match &transition.trigger {
        Trigger::Event(port) => format!("on {}", machine.ports[*port].name),
        Trigger::After(duration) => format!("after {}", write(duration)),
        Trigger::At(time) => format!("at {}", write(time)),
        Trigger::End => "on end".to_owned(),
        Trigger::Immediate => "always".to_owned(),
    };
    let head = match (&transition.trigger, &transition.guard) {
        (_, None) => trigger,
        (Trigger::Immediate, Some(guard)) => format!("when {}", write(guard)),
        (_, Some(guard)) => format!("{trigger} if {}", write(guard)),
    };
    let mut emits = false;
    for statement in &transition.action {
        Code::Stmt(statement).visit(&mut |code| emits |= matches!(code, Code::Stmt(Stmt::Emit(..))));
    }
    if emits { format!("{head} / emit") } else { head }
}

/// How tightly a piece of code binds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Or,
    And,
    Not,
    Comparison,
    Default,
    Sum,
    Product,
    Atom,
}

type Piece = (String, Binding);

/// Turns the IR back into roughly what was written.
struct Writer<'a> {
    machine: &'a Machine,
    /// What each local that is in scope stands for.
    known: Vec<(LocalId, Piece)>,
}

impl Writer<'_> {
    fn write(&mut self, expr: &Expr) -> Piece {
        let (text, binding) = self.whole(expr);
        // A local can be read many times, so a short program can stand for a very long text.
        if text.len() > 4 * LINE_CHARS_MAX { (ELIDED.to_owned(), Binding::Atom) } else { (text, binding) }
    }

    fn whole(&mut self, expr: &Expr) -> Piece {
        let atom = |text: &str| (text.to_owned(), Binding::Atom);
        match &expr.op {
            Op::Constant(value @ Value::Text(_)) => atom(&json::value_text(&expr.ty, value)),
            Op::Constant(value) => atom(&json::plain_text(&expr.ty, value)),
            Op::Now => atom("now"),
            Op::Key => atom("key"),
            Op::Event(port) => atom(&self.machine.ports[*port].name),
            Op::Read(Root::Variable(variable)) => atom(&self.machine.variables[*variable].name),
            Op::Read(Root::Shared(variable)) => atom(&self.machine.shared_variables[*variable].name),
            Op::Read(Root::Local(local)) => {
                self.known.iter().rfind(|(known, _)| known == local).map_or(atom(ELIDED), |(_, piece)| piece.clone())
            }
            Op::Field(record, index) => {
                atom(&format!("{}.{}", self.operand(record, Binding::Atom), record.ty.fields()[*index].name))
            }
            Op::Some(inner) | Op::Convert(inner) => self.write(inner),
            Op::Length(collection) => atom(&format!("{}.len()", self.operand(collection, Binding::Atom))),
            Op::Get(collection, at) => {
                atom(&format!("{}[{}]", self.operand(collection, Binding::Atom), self.write(at).0))
            }
            Op::Not(inner) => (format!("not {}", self.operand(inner, Binding::Not)), Binding::Not),
            Op::Negate(inner) => (format!("-{}", self.operand(inner, Binding::Atom)), Binding::Product),
            Op::Binary(op, left, right) => {
                let (symbol, binding, tighter) = match op {
                    BinaryOp::Add => ("+", Binding::Sum, Binding::Product),
                    BinaryOp::Subtract => ("-", Binding::Sum, Binding::Product),
                    BinaryOp::Multiply => ("*", Binding::Product, Binding::Atom),
                    BinaryOp::Divide => ("/", Binding::Product, Binding::Atom),
                    BinaryOp::FloorDivide => ("//", Binding::Product, Binding::Atom),
                    BinaryOp::Modulo => ("%", Binding::Product, Binding::Atom),
                };
                (format!("{} {symbol} {}", self.operand(left, binding), self.operand(right, tighter)), binding)
            }
            Op::Compare(comparison, left, right) => {
                let symbol = comparison.sign();
                let [left, right] = [left, right].map(|side| self.operand(side, Binding::Default));
                (format!("{left} {symbol} {right}"), Binding::Comparison)
            }
            Op::If { condition, then, otherwise } => match (&then.op, &otherwise.op) {
                (_, Op::Constant(Value::Bool(false))) => self.joined(condition, "and", then, Binding::And),
                (Op::Constant(Value::Bool(true)), _) => self.joined(condition, "or", otherwise, Binding::Or),
                _ => atom(ELIDED),
            },
            Op::IfSome { value, local, then, otherwise } => match (&then.op, &otherwise.op) {
                // This is how an operation on a value that may be null is written out.
                (_, Op::Constant(Value::Null | Value::Bool(false))) => {
                    let piece = self.write(value);
                    self.known.push((*local, piece));
                    self.write(then)
                }
                (Op::Read(Root::Local(read)), _) if read == local => {
                    self.joined(value, "??", otherwise, Binding::Default)
                }
                _ => atom(ELIDED),
            },
            Op::Block(statements, value) => {
                for statement in statements {
                    let Stmt::Let(local, bound) = statement else { return atom(ELIDED) };
                    let piece = self.write(bound);
                    self.known.push((*local, piece));
                }
                self.write(value)
            }
            _ => atom(ELIDED),
        }
    }

    fn joined(&mut self, left: &Expr, word: &str, right: &Expr, binding: Binding) -> Piece {
        (format!("{} {word} {}", self.operand(left, binding), self.operand(right, binding)), binding)
    }

    /// `expr`, in parentheses unless it binds at least as tightly as `least`.
    fn operand(&mut self, expr: &Expr, least: Binding) -> String {
        let (text, binding) = self.write(expr);
        if binding < least { format!("({text})") } else { text }
    }
}
