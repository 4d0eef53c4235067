//! Reading collections. Sequences and small tables of numbers are read inline; other tables through helpers.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};
use tappet_events::Type;
use tappet_language::ir::Expr;
use tappet_operators::memory::LARGE;
use tappet_operators::memory::sequence::{HEAD_SHIFT, LENGTH_MASK, LENGTH_SHIFT};

use super::builder::Builder;
use super::expression::Exit;
use super::location::Location;
use crate::native::runtime::helpers;

pub fn is_table(ty: &Type) -> bool {
    matches!(ty, Type::Set(_) | Type::Map(..))
}

pub fn element(ty: &Type) -> &Type {
    ty.element().expect("the type is a collection's")
}

/// What a position or key leads to.
pub fn content(ty: &Type) -> Type {
    match ty {
        Type::Map(_, value) => (**value).clone(),
        Type::Set(_) => Type::unit(),
        _ => element(ty).clone(),
    }
}

impl<'a> Builder<'a> {
    /// The address of the `Collection` of `ty`.
    pub fn collection(&mut self, ty: &Type) -> Value {
        let shape = self.statics.shape(ty);
        self.address_of(&shape.collections[0].1)
    }

    pub fn sequence_length(&mut self, extent: Value) -> Value {
        let shifted = self.code.ins().ushr_imm_s(extent, i64::from(LENGTH_SHIFT));
        self.code.ins().band_imm_s(shifted, LENGTH_MASK as i64)
    }

    pub fn capacity(&mut self, extent: Value) -> Value {
        let one = self.int(1);
        let twice = self.code.ins().ishl(one, extent);
        self.code.ins().ushr_imm_s(twice, 1)
    }

    /// The address of the element at `index`, in a sequence of `ty` with these two words.
    pub fn element_address(&mut self, sequence: &[Value], index: Value, ty: &Type) -> Value {
        let head = self.code.ins().ushr_imm_s(sequence[1], i64::from(HEAD_SHIFT));
        let capacity = self.capacity(sequence[1]);
        let mask = self.code.ins().iadd_imm_s(capacity, -1);
        let unwrapped = self.code.ins().iadd(head, index);
        let slot = self.code.ins().band(unwrapped, mask);
        let offset = self.code.ins().imul_imm_s(slot, element(ty).words() as i64 * 8);
        self.code.ins().iadd(sequence[0], offset)
    }

    pub fn read_element(&mut self, sequence: &[Value], index: Value, ty: &Type) -> Vec<Value> {
        let address = self.element_address(sequence, index, ty);
        self.read(&Location::owned(address), element(ty))
    }

    pub fn is_outside(&mut self, sequence: &[Value], index: Value) -> Value {
        let length = self.sequence_length(sequence[1]);
        self.code.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, index, length)
    }

    pub fn length(&mut self, collection: &'a Expr) -> Value {
        let second = self.locate(collection).skip(1);
        let word = self.read_word(&second);
        if is_table(&collection.ty) { word } else { self.sequence_length(word) }
    }

    /// Puts a table's key where a helper can read it.
    pub fn spill_key(&mut self, key: &[Value], table: &Type) -> Value {
        let key = self.canonical(key.to_vec(), element(table));
        self.spill(&key)
    }

    /// The address of the value at `key` in a small table, or else what `helper` gives. Unless it `inserts`, a
    /// small table that lacks the key gives zero.
    pub fn find_or(
        &mut self,
        table: &[Value],
        key: &[Value],
        ty: &Type,
        inserts: bool,
        helper: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        if element(ty).words() != 1 {
            return helper(self);
        }
        let key = self.canonical(key.to_vec(), element(ty))[0];
        let (scan, found, absent, other, done) =
            (self.block(2), self.block(0), self.block(0), self.block(0), self.block(1));
        let is_large = self.code.ins().band_imm_s(table[0], LARGE as i64);
        self.leave_if(is_large, other);
        let first = self.code.ins().iadd_imm_s(table[0], 8);
        self.jump(scan, &[first, table[1]]);

        let &[entry, left] = &self.enter(scan)[..] else { unreachable!("the block has two parameters") };
        let is_past = self.code.ins().icmp_imm_s(IntCC::Equal, left, 0);
        self.leave_if(is_past, if inserts { other } else { absent });
        let its_key = self.load(entry, 0);
        let matches = self.code.ins().icmp(IntCC::Equal, its_key, key);
        self.leave_if(matches, found);
        let next = self.code.ins().iadd_imm_s(entry, (1 + content(ty).words() as i64) * 8);
        let fewer = self.code.ins().iadd_imm_s(left, -1);
        self.jump(scan, &[next, fewer]);

        self.enter(found);
        let value = self.code.ins().iadd_imm_s(entry, 8);
        self.jump(done, &[value]);
        self.enter(absent);
        let zero = self.int(0);
        self.jump(done, &[zero]);
        self.enter(other);
        let address = helper(self);
        self.jump(done, &[address]);
        self.enter(done)[0]
    }

    /// Delivers the value of `ty` at `address`, or null if that is zero.
    fn deliver_found(&mut self, address: Value, ty: &Type, exit: Exit) {
        let missing = self.code.ins().icmp_imm_s(IntCC::Equal, address, 0);
        self.deliver_unless(missing, ty, exit, |this| this.read(&Location::owned(address), ty));
    }

    pub fn get(&mut self, expr: &'a Expr, ty: &Type, exit: Exit) {
        let operands = self.operands(expr);
        let (collection, at) = (&operands[0], &operands[1]);
        if is_table(ty) {
            let by_helper = |this: &mut Self| {
                let arguments = [this.collection(ty), collection[0], this.spill_key(at, ty)];
                this.call(helpers::table_get as _, &arguments)
            };
            let address = self.find_or(collection, at, ty, false, by_helper);
            self.deliver_found(address, &content(ty), exit);
        } else {
            let missing = self.is_outside(collection, at[0]);
            self.deliver_unless(missing, element(ty), exit, |this| this.read_element(collection, at[0], ty));
        }
    }

    pub fn next_key(&mut self, expr: &'a Expr, ty: &Type, descending: bool, exit: Exit) {
        let operands = self.operands(expr);
        let beyond = match operands.get(1) {
            Some(key) => self.spill_key(key, ty),
            None => self.int(0),
        };
        let arguments = [self.collection(ty), operands[0][0], beyond, self.int(descending.into())];
        let address = self.call(helpers::table_next_key as _, &arguments);
        self.deliver_found(address, element(ty), exit);
    }

    /// A list written out in the program.
    pub fn sequence(&mut self, expr: &'a Expr) -> Vec<Value> {
        let elements = self.operands(expr);
        if elements.is_empty() {
            return vec![self.int(0); 2];
        }
        let slot = Location::frame(self.statics.slot(&expr.ty, None));
        let length = self.int(elements.len() as u64);
        let arguments = [self.shape(&expr.ty), self.address(&slot), self.spill(&elements.concat()), length];
        let status = self.call(helpers::sequence_of as _, &arguments);
        self.check_fatal(status);
        self.read(&slot, &expr.ty)
    }
}
