//! Expressions. Tests and optionals jump straight to the code that wants them.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, InstBuilder, Value};
use tappet_events::text::{self, LONG};
use tappet_events::{Type, Value as Constant};
use tappet_language::ir::{Code, Expr, Op};

use super::aliasing::{self, Access, Writes};
use super::builder::Builder;
use super::location::Location;
use crate::native::runtime::helpers;

/// Where an expression's result goes.
#[derive(Clone, Copy)]
pub enum Exit {
    /// To a block that takes its words.
    Value(Block),
    /// To a block that takes the words within the optional, or to one for null.
    Optional {
        some: Block,
        none: Block,
    },
    Test {
        yes: Block,
        no: Block,
    },
}

impl<'a> Builder<'a> {
    /// Where the value of `expr` is. A variable is not read yet.
    pub fn locate(&mut self, expr: &'a Expr) -> Location {
        match &expr.op {
            Op::Event(_) => self.scope.event.clone(),
            Op::Key => self.scope.key.location.clone(),
            Op::Read(root) => self.root(*root).0,
            Op::Field(record, field) => self.locate(record).skip(record.ty.field_offset(*field)),
            _ => Location::words(self.value(expr)),
        }
    }

    /// A view of the value of `expr`.
    pub fn value(&mut self, expr: &'a Expr) -> Vec<Value> {
        if self.is_too_large() {
            return vec![self.context(); expr.ty.words()];
        }
        match &expr.op {
            Op::Constant(constant) => self.constant(constant, &expr.ty),
            Op::Now => vec![self.step_word(0)],
            Op::TimerStep | Op::Compare(..) | Op::Not(_) => {
                let truth = self.truth(expr);
                vec![self.code.ins().uextend(I64, truth)]
            }
            Op::Key | Op::Event(_) | Op::Read(_) | Op::Field(..) => {
                let location = self.locate(expr);
                self.read(&location, &expr.ty)
            }
            Op::Record(_) => self.operands(expr).concat(),
            Op::Sequence(_) => self.sequence(expr),
            Op::Some(inner) => [vec![self.int(1)], self.value(inner)].concat(),
            Op::Block(statements, value) => {
                self.statements(statements, Some(value));
                self.value(value)
            }
            Op::Negate(operand) => vec![self.negate(operand, expr.place)],
            Op::Binary(op, left, right) => self.binary(*op, left, right, expr.place),
            Op::Convert(operand) => self.convert(operand, expr),
            Op::Concat(parts) => {
                let parts = self.shape(&Type::record(parts.iter().map(|part| ("", part.ty.clone()))));
                self.call_for_value(helpers::concat as _, parts, expr)
            }
            Op::Call(function, _) => {
                let callee = self.address_of(&self.callees[*function]);
                self.call_for_value(helpers::call as _, callee, expr)
            }
            Op::Length(collection) => vec![self.length(collection)],
            Op::If { condition, then, otherwise } if is_cheap(then) && is_cheap(otherwise) && expr.ty.words() == 1 => {
                let (truth, then, otherwise) = (self.truth(condition), self.value(then), self.value(otherwise));
                vec![self.code.ins().select(truth, then[0], otherwise[0])]
            }
            Op::If { .. } | Op::IfSome { .. } | Op::Get(..) | Op::NextKey { .. } | Op::Change(..) => {
                let merge = self.block(expr.ty.words());
                self.deliver(expr, Exit::Value(merge));
                self.enter(merge)
            }
        }
    }

    /// A bool, as a byte.
    fn truth(&mut self, expr: &'a Expr) -> Value {
        let (word, comparison) = match &expr.op {
            Op::Compare(comparison, left, right) => return self.compare(*comparison, left, right),
            Op::TimerStep => (self.step_word(1), IntCC::Equal),
            Op::Not(operand) => (self.value(operand)[0], IntCC::Equal),
            _ => (self.value(expr)[0], IntCC::NotEqual),
        };
        self.code.ins().icmp_imm_s(comparison, word, 0)
    }

    /// Works out `expr` and leaves by `exit`.
    pub fn deliver(&mut self, expr: &'a Expr, exit: Exit) {
        if self.is_too_large() {
            let words = self.value(expr);
            return self.deliver_words(&words, exit);
        }
        match (&expr.op, exit) {
            (Op::If { condition, then, otherwise }, _) => {
                let (yes, no) = (self.block(0), self.block(0));
                self.deliver(condition, Exit::Test { yes, no });
                self.enter(yes);
                self.deliver(then, exit);
                self.enter(no);
                self.deliver(otherwise, exit);
            }
            (Op::IfSome { value, local, then, otherwise }, _) => {
                let (some, none) = (self.block(value.ty.words() - 1), self.block(0));
                self.deliver(value, Exit::Optional { some, none });
                let words = self.enter(some);
                let borrowed = self.borrowed(value);
                let disturbed =
                    !borrowed.is_empty() && Writes::of([Code::Expr(then)].into_iter()).disturb(&borrowed, 0);
                self.bind(*local, Location::words(words), borrowed, disturbed);
                self.deliver(then, exit);
                self.enter(none);
                self.deliver(otherwise, exit);
            }
            (Op::Block(statements, value), _) => {
                self.statements(statements, Some(value));
                self.deliver(value, exit);
            }
            (Op::Get(collection, _), _) => self.get(expr, &collection.ty, exit),
            (Op::NextKey { table, descending, .. }, _) => self.next_key(expr, &table.ty, *descending, exit),
            (Op::Change(path, change), _) => self.change(expr, path, change, exit),
            (Op::Some(inner), Exit::Optional { some, .. }) => self.deliver(inner, Exit::Value(some)),
            (Op::Constant(Constant::Null), _) => self.deliver_null(&expr.ty, exit),
            (Op::Constant(Constant::Bool(truth)), Exit::Test { yes, no }) => {
                self.jump(if *truth { yes } else { no }, &[])
            }
            (Op::Not(operand), Exit::Test { yes, no }) => self.deliver(operand, Exit::Test { yes: no, no: yes }),
            (Op::Compare(..), Exit::Test { yes, no }) => {
                let truth = self.truth(expr);
                self.branch(truth, yes, no);
            }
            _ => {
                let words = self.value(expr);
                self.deliver_words(&words, exit);
            }
        }
    }

    pub fn deliver_words(&mut self, words: &[Value], exit: Exit) {
        match exit {
            Exit::Value(block) => self.jump(block, words),
            Exit::Test { yes, no } => self.branch(words[0], yes, no),
            Exit::Optional { some, none } => {
                let null = self.code.ins().icmp_imm_s(IntCC::Equal, words[0], 0);
                self.leave_if(null, none);
                self.jump(some, &words[1..]);
            }
        }
    }

    pub fn deliver_null(&mut self, ty: &Type, exit: Exit) {
        match exit {
            Exit::Optional { none, .. } => self.jump(none, &[]),
            _ => {
                let zeros = vec![self.int(0); ty.words()];
                self.deliver_words(&zeros, exit);
            }
        }
    }

    /// Delivers null if `missing`, and otherwise what `found` gives: a value of `ty`, which may be optional.
    pub fn deliver_unless(
        &mut self,
        missing: Value,
        ty: &Type,
        exit: Exit,
        found: impl FnOnce(&mut Self) -> Vec<Value>,
    ) {
        let null = self.block(0);
        self.leave_if(missing, null);
        let mut words = found(self);
        match exit {
            Exit::Optional { some, .. } if !ty.is_optional() => self.jump(some, &words),
            _ => {
                if !ty.is_optional() {
                    words.insert(0, self.int(1));
                }
                self.deliver_words(&words, exit);
            }
        }
        self.enter(null);
        self.deliver_null(&ty.clone().optional(), exit);
    }

    pub fn borrowed(&self, expr: &Expr) -> Vec<Access> {
        aliasing::borrowed(expr, &self.scope.borrows)
    }

    pub fn operands(&mut self, expr: &'a Expr) -> Vec<Vec<Value>> {
        self.values(&expr.op.operands())
    }

    /// Works out `all` in order. One that a later one changes is copied first.
    pub fn values(&mut self, all: &[&'a Expr]) -> Vec<Vec<Value>> {
        let mut writes = None;
        let value = |(index, &expr): (usize, &&'a Expr)| {
            let words = self.value(expr);
            let borrowed = if index + 1 < all.len() { self.borrowed(expr) } else { Vec::new() };
            let later = || Writes::of(all[1..].iter().map(|&expr| Code::Expr(expr)));
            let disturbed = !borrowed.is_empty() && writes.get_or_insert_with(later).disturb(&borrowed, index);
            if disturbed { self.pin(words, &expr.ty) } else { words }
        };
        all.iter().enumerate().map(value).collect()
    }

    /// Calls a helper that takes the operands of `expr`, and leaves its result in a slot.
    fn call_for_value(&mut self, helper: *const (), detail: Value, expr: &'a Expr) -> Vec<Value> {
        let operands = self.operands(expr).concat();
        let slot = Location::frame(self.statics.slot(&expr.ty, None));
        let arguments = [self.context(), detail, self.spill(&operands), self.address(&slot)];
        let status = self.call(helper, &arguments);
        self.check(status, expr.place);
        self.read(&slot, &expr.ty)
    }

    fn constant(&mut self, constant: &Constant, ty: &Type) -> Vec<Value> {
        let words = match (constant, ty) {
            (Constant::Null, _) => return vec![self.int(0); ty.words()],
            (_, Type::Optional(inner)) => return [vec![self.int(1)], self.constant(constant, inner)].concat(),
            (Constant::Record(values), _) => {
                return values
                    .iter()
                    .zip(ty.fields())
                    .flat_map(|(value, field)| self.constant(value, &field.ty))
                    .collect();
            }
            (Constant::Text(text), _) => {
                text::inline(text.as_bytes()).unwrap_or_else(|| [self.statics.text(text), LONG | text.len() as u64])
            }
            (Constant::Wide(number), _) => [*number as u64, (number >> 64) as u64],
            _ if ty.element().is_none() => return vec![self.int(constant.to_word())],
            _ if *constant == Constant::zero(ty) => [0, 0],
            _ => {
                let slot = Location::frame(self.statics.slot(ty, Some(constant.clone())));
                return self.read(&slot, ty);
            }
        };
        words.into_iter().map(|word| self.int(word)).collect()
    }
}

/// Whether working it out needlessly costs less than a branch.
fn is_cheap(expr: &Expr) -> bool {
    match &expr.op {
        Op::Constant(_) | Op::Now | Op::Key | Op::Event(_) | Op::Read(_) => true,
        Op::Field(record, _) => is_cheap(record),
        _ => false,
    }
}
