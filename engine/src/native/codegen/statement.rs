//! Statements and loops.

use std::mem::offset_of;
use std::sync::Arc;

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use tappet_events::Type;
use tappet_language::ir::{Code, Expr, LocalId, Stmt};

use super::aliasing::Writes;
use super::builder::Builder;
use super::collection::{element, is_table};
use super::location::Location;
use crate::native::runtime::{Context, helpers};

impl<'a> Builder<'a> {
    /// `value` is what follows the statements within the scope of their locals.
    pub fn statements(&mut self, statements: &'a [Stmt], value: Option<&'a Expr>) {
        let mut writes = None;
        for (index, statement) in statements.iter().enumerate() {
            if self.is_too_large() {
                return;
            }
            match statement {
                Stmt::Let(local, expr) => {
                    let (location, borrowed) = (self.locate(expr), self.borrowed(expr));
                    let all = || Writes::of(statements.iter().map(Code::Stmt).chain(value.map(Code::Expr)));
                    let disturbed =
                        !borrowed.is_empty() && writes.get_or_insert_with(all).disturb(&borrowed, index + 1);
                    self.bind(*local, location, borrowed, disturbed);
                }
                Stmt::Do(expr) => _ = self.value(expr),
                Stmt::For { collection, item, value, body } => self.each(collection, *item, *value, body),
                Stmt::Loop(body) => {
                    let start = self.block(0);
                    self.jump(start, &[]);
                    self.enter(start);
                    self.statements(body, None);
                    self.spend_fuel();
                    self.jump(start, &[]);
                    self.unreachable();
                }
                Stmt::Labelled(label, body) => {
                    let end = self.block(0);
                    self.scope.labels.insert(*label, end);
                    self.statements(body, None);
                    self.jump(end, &[]);
                    self.enter(end);
                }
                Stmt::Break(label) => {
                    self.jump(self.scope.labels[label], &[]);
                    self.unreachable();
                }
                Stmt::Emit(output, event) => {
                    let stream = self.scope.node.expect("only a node has statements").products()[*output];
                    let event = self.locate(event);
                    self.send(stream, &event, self.scope.key.clone());
                }
                Stmt::Fail(text) => {
                    let words = self.value(text);
                    let arguments = [self.context(), self.spill(&words)];
                    let cause = self.call(helpers::fail as _, &arguments);
                    self.fault(cause, text.place);
                    self.unreachable();
                }
            }
        }
    }

    /// Every loop does this at each turn, so that no program runs on after it is halted.
    pub fn spend_fuel(&mut self) {
        let fuel = self.context_word(offset_of!(Context, fuel));
        let left = self.code.ins().iadd_imm_s(fuel, -1);
        self.store(self.context(), offset_of!(Context, fuel) / 8, left);
        let is_empty = self.code.ins().icmp_imm_s(IntCC::Equal, left, 0);
        self.rarely(is_empty, &[], |this| {
            let status = this.call(helpers::refuel as _, &[this.context()]);
            this.check_fatal(status);
            Vec::new()
        });
    }

    fn each(&mut self, collection: &'a Expr, item: LocalId, value: Option<LocalId>, body: &'a [Stmt]) {
        let ty = &collection.ty;
        let (mut words, mut borrowed) = (self.value(collection), self.borrowed(collection));
        if !borrowed.is_empty() && Writes::of(body.iter().map(Code::Stmt)).disturb(&borrowed, 0) {
            words = self.pin(words, ty);
            borrowed.clear();
        }
        // A table is walked through a list of its entries' addresses.
        let addresses = Type::List(Arc::new(Type::Int));
        if is_table(ty) {
            let slot = Location::frame(self.statics.slot(&addresses, None));
            let arguments = [self.collection(ty), words[0], self.shape(&addresses), self.address(&slot)];
            self.call(helpers::table_entries as _, &arguments);
            words = self.read(&slot, &addresses);
        }

        let (start, end, first) = (self.block(1), self.block(0), self.int(0));
        self.jump(start, &[first]);
        let index = self.enter(start)[0];
        let finished = self.is_outside(&words, index);
        self.leave_if(finished, end);
        let entry = if is_table(ty) {
            self.read_element(&words, index, &addresses)[0]
        } else {
            self.element_address(&words, index, ty)
        };
        if let Some(value) = value {
            self.bind(value, Location::owned(entry).skip(element(ty).words()), borrowed.clone(), false);
        }
        self.bind(item, Location::owned(entry), borrowed, false);
        self.statements(body, None);
        self.spend_fuel();
        let next = self.code.ins().iadd_imm_s(index, 1);
        self.jump(start, &[next]);
        self.enter(end);
    }
}
