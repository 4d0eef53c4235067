//! Changes to variables and collections.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};
use tappet_events::Type;
use tappet_language::ir::{Change, Expr, Path, PathStep, PlaceId, Root};
use tappet_operators::memory::sequence::{HEAD_SHIFT, LENGTH_SHIFT};

use super::builder::Builder;
use super::collection::{content, element, is_table};
use super::expression::Exit;
use super::location::Location;
use crate::native::layout::Cause;
use crate::native::runtime::helpers;

const ONE_LENGTH: i64 = 1 << LENGTH_SHIFT;
const ONE_HEAD: i64 = 1 << HEAD_SHIFT;

impl<'a> Builder<'a> {
    pub fn change(&mut self, expr: &'a Expr, path: &Path, change: &Change, exit: Exit) {
        let mut operands = self.operands(expr).into_iter();
        let mut operand = || operands.next().expect("each position and argument is an operand");
        if let Root::Variable(variable) = path.root {
            self.unspend(self.scope.timers_reading[variable]);
        }
        let (mut location, mut ty) = self.root(path.root);
        for step in &path.steps {
            (location, ty) = match step {
                PathStep::Field(field) => (location.skip(ty.field_offset(*field)), ty.fields()[*field].ty.clone()),
                PathStep::Element(_) => (self.content_at(&location, &ty, &operand(), expr.place), content(&ty)),
            };
        }
        match change {
            Change::Assign(_) => self.assign(&location, &ty, &operand()),
            Change::PushBack(_) => self.push(&location, &ty, &operand(), false, expr.place),
            Change::PushFront(_) => self.push(&location, &ty, &operand(), true, expr.place),
            Change::PopBack => return self.pop(&location, &ty, false, exit),
            Change::PopFront => return self.pop(&location, &ty, true, exit),
            Change::Insert(..) if is_table(&ty) => {
                let value = self.content_at(&location, &ty, &operand(), expr.place);
                self.assign(&value, &content(&ty), &operand());
            }
            Change::Insert(..) => {
                let arguments = [self.collection(&ty), self.address(&location), operand()[0], self.spill(&operand())];
                let status = self.call(helpers::sequence_insert as _, &arguments);
                self.check(status, expr.place);
            }
            Change::Remove(_) => return self.remove(&location, &ty, &operand(), exit),
            Change::Sort(field) => {
                let field = self.int(field.map_or(u64::MAX, |field| field as u64));
                let arguments = [self.collection(&ty), self.address(&location), field];
                self.call(helpers::sequence_sort as _, &arguments);
            }
        }
        self.deliver_words(&[], exit);
    }

    /// A sequence's element, which must be there, or a table's value, which is made if it is not.
    fn content_at(&mut self, location: &Location, ty: &Type, at: &[Value], place: PlaceId) -> Location {
        if is_table(ty) {
            let table = self.read(location, ty);
            let address = self.find_or(&table, at, ty, true, |this| {
                let arguments = [this.collection(ty), this.address(location), this.spill_key(at, ty)];
                this.call(helpers::table_entry as _, &arguments)
            });
            let refused = self.code.ins().icmp_imm_s(IntCC::UnsignedLessThanOrEqual, address, Cause::Failed as i64);
            self.stop_if(refused, |this| this.fault(address, place));
            return Location::owned(address);
        }
        let sequence = self.read(location, ty);
        let outside = self.is_outside(&sequence, at[0]);
        self.fault_if(outside, Cause::NoSuchElement, place);
        Location::owned(self.element_address(&sequence, at[0], ty))
    }

    fn push(&mut self, location: &Location, ty: &Type, words: &[Value], front: bool, place: PlaceId) {
        let mut sequence = self.read(location, ty);
        let (length, capacity) = (self.sequence_length(sequence[1]), self.capacity(sequence[1]));
        let full = self.code.ins().icmp(IntCC::Equal, length, capacity);
        sequence = self.rarely(full, &sequence, |this| {
            let arguments = [this.collection(ty), this.address(location)];
            let status = this.call(helpers::sequence_grow as _, &arguments);
            this.check(status, place);
            this.read(location, ty)
        });
        let index = if front { self.int(u64::MAX) } else { self.sequence_length(sequence[1]) };
        let address = self.element_address(&sequence, index, ty);
        self.store_all(address, 0, words);
        self.move_extent(location, sequence[1], if front { ONE_LENGTH - ONE_HEAD } else { ONE_LENGTH });
        if let Some(points) = self.points(words, element(ty)) {
            self.rarely(points, &[], |this| {
                let shape = this.shape(element(ty));
                let status = this.call(helpers::own as _, &[shape, address]);
                this.check_fatal(status);
                Vec::new()
            });
        }
    }

    fn move_extent(&mut self, location: &Location, extent: Value, by: i64) {
        let moved = self.code.ins().iadd_imm_s(extent, by);
        let (base, at) = self.memory(location);
        self.store(base, at + 1, moved);
    }

    fn pop(&mut self, location: &Location, ty: &Type, front: bool, exit: Exit) {
        let sequence = self.read(location, ty);
        let length = self.sequence_length(sequence[1]);
        let empty = self.code.ins().icmp_imm_s(IntCC::Equal, length, 0);
        self.deliver_unless(empty, element(ty), exit, |this| {
            let index = if front { this.int(0) } else { this.code.ins().iadd_imm_s(length, -1) };
            let words = this.read_element(&sequence, index, ty);
            this.move_extent(location, sequence[1], if front { ONE_HEAD - ONE_LENGTH } else { -ONE_LENGTH });
            this.adopt(&words, element(ty));
            words
        });
    }

    fn remove(&mut self, location: &Location, ty: &Type, at: &[Value], exit: Exit) {
        let content = content(ty);
        if is_table(ty) {
            let (length, none) = (self.read_word(&location.skip(1)), self.int(0));
            let address = self.rarely(length, &[none], |this| {
                let arguments = [this.collection(ty), this.address(location), this.spill_key(at, ty)];
                vec![this.call(helpers::table_remove as _, &arguments)]
            })[0];
            let missing = self.code.ins().icmp_imm_s(IntCC::Equal, address, 0);
            return self.deliver_unless(missing, &content, exit, |this| {
                let words = this.read(&Location::owned(address), &content);
                this.adopt(&words, &content);
                words
            });
        }
        let sequence = self.read(location, ty);
        let missing = self.is_outside(&sequence, at[0]);
        self.deliver_unless(missing, &content, exit, |this| {
            let words = this.read_element(&sequence, at[0], ty);
            let arguments = [this.collection(ty), this.address(location), at[0]];
            this.call(helpers::sequence_close as _, &arguments);
            this.adopt(&words, &content);
            words
        });
    }
}
