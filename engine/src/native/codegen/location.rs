//! Where a value's words are, and how views become owned values there.

use std::mem::offset_of;
use std::rc::Rc;

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Value};
use cranelift_frontend::Variable;
use tappet_events::Type;
use tappet_language::ir::{LocalId, Root};

use super::aliasing::Access;
use super::builder::Builder;
use crate::native::runtime::{Context, helpers};

#[derive(Clone)]
pub struct Location {
    base: Base,
    at: usize,
}

#[derive(Clone)]
enum Base {
    Words(Rc<[Value]>),
    /// A plain local that changes.
    Registers(Rc<[Variable]>),
    /// An owned value at this address.
    Owned(Value),
    /// An owned value within the memory whose address is at this byte of the context.
    Context(usize),
    /// A value at this address that nothing changes.
    Fixed(Value),
    /// The same, but its long text is a position in the heap.
    Row {
        words: Value,
        heap: Value,
    },
}

impl Location {
    pub fn words(words: Vec<Value>) -> Location {
        Location { base: Base::Words(words.into()), at: 0 }
    }

    pub fn owned(address: Value) -> Location {
        Location { base: Base::Owned(address), at: 0 }
    }

    pub fn fixed(address: Value) -> Location {
        Location { base: Base::Fixed(address), at: 0 }
    }

    pub fn row(words: Value, heap: Value) -> Location {
        Location { base: Base::Row { words, heap }, at: 0 }
    }

    pub fn frame(at: usize) -> Location {
        Location { base: Base::Context(offset_of!(Context, frame)), at }
    }

    pub fn skip(&self, words: usize) -> Location {
        Location { base: self.base.clone(), at: self.at + words }
    }

    /// Whether it gives the same words whenever it is read.
    pub fn is_fixed(&self) -> bool {
        matches!(self.base, Base::Words(_) | Base::Fixed(_) | Base::Row { .. })
    }
}

impl Builder<'_> {
    pub fn root(&self, root: Root) -> (Location, Type) {
        let layout = &self.stage.instance;
        let field = |record: &Type, start: Location, index: usize| {
            (start.skip(record.field_offset(index)), record.fields()[index].ty.clone())
        };
        match root {
            Root::Local(local) => (self.scope.locals[&local].clone(), self.scope.local_types[local].ty.clone()),
            Root::Variable(index) => {
                field(&layout.variables.ty, Location::owned(self.instance()).skip(layout.variables_start), index)
            }
            Root::Shared(index) => {
                field(&layout.shared.ty, Location { base: Base::Context(offset_of!(Context, shared)), at: 0 }, index)
            }
        }
    }

    /// An address, and the word after it at which a value in memory starts.
    pub fn memory(&mut self, location: &Location) -> (Value, usize) {
        let base = match location.base {
            Base::Owned(address) | Base::Fixed(address) | Base::Row { words: address, .. } => address,
            Base::Context(offset) => self.context_word(offset),
            Base::Words(_) | Base::Registers(_) => unreachable!("what owns anything is in memory"),
        };
        (base, location.at)
    }

    pub fn address(&mut self, location: &Location) -> Value {
        let (base, at) = self.memory(location);
        self.code.ins().iadd_imm_s(base, at as i64 * 8)
    }

    pub fn read_word(&mut self, location: &Location) -> Value {
        self.read(location, &Type::Int)[0]
    }

    /// A view of the value.
    pub fn read(&mut self, location: &Location, ty: &Type) -> Vec<Value> {
        let range = location.at..location.at + ty.words();
        match &location.base {
            Base::Words(words) => return words[range].to_vec(),
            Base::Registers(variables) => {
                return variables[range].iter().map(|&each| self.code.use_var(each)).collect();
            }
            _ => {}
        }
        let (base, _) = self.memory(location);
        let mut words: Vec<Value> = range.map(|at| self.load(base, at)).collect();
        if let Base::Row { heap, .. } = location.base {
            for &at in &self.statics.shape(ty).texts {
                let long = self.code.ins().sshr_imm_s(words[at + 1], 63);
                let heap = self.code.ins().band(heap, long);
                words[at] = self.code.ins().iadd(words[at], heap);
            }
        }
        words
    }

    /// Not zero if `words` point at anything. `None` if a value of this type never does.
    pub fn points(&mut self, words: &[Value], ty: &Type) -> Option<Value> {
        if ty.is_plain() {
            return None;
        }
        let shape = self.statics.shape(ty);
        let tags = self.any(shape.texts.iter().map(|at| words[at + 1]));
        let long = tags.map(|tags| self.code.ins().ushr_imm_s(tags, 63));
        self.any(shape.collections.iter().map(|(at, _)| words[*at]).chain(long))
    }

    pub fn any(&mut self, words: impl IntoIterator<Item = Value>) -> Option<Value> {
        words.into_iter().reduce(|a, b| self.code.ins().bor(a, b))
    }

    pub fn shape(&mut self, ty: &Type) -> Value {
        let shape = self.statics.shape(ty);
        self.address_of(&*shape)
    }

    /// Replaces what `location` holds with a copy of the view `words`.
    pub fn assign(&mut self, location: &Location, ty: &Type, words: &[Value]) {
        if let Base::Registers(variables) = &location.base {
            return variables[location.at..].iter().zip(words).for_each(|(&each, &word)| self.code.def_var(each, word));
        }
        let (base, at) = self.memory(location);
        let Some(new_points) = self.points(words, ty) else { return self.store_all(base, at, words) };
        let old = self.read(location, ty);
        let old_points = self.points(&old, ty);
        let either = self.any(old_points.into_iter().chain([new_points])).expect("there is at least one");
        let (copy, done) = (self.cold_block(0), self.block(0));
        self.leave_if(either, copy);
        self.store_all(base, at, words);
        self.jump(done, &[]);
        self.enter(copy);
        self.replace(location, ty, words);
        self.jump(done, &[]);
        self.enter(done);
    }

    fn replace(&mut self, location: &Location, ty: &Type, words: &[Value]) {
        let arguments = [self.shape(ty), self.address(location), self.spill(words)];
        let status = self.call(helpers::replace as _, &arguments);
        self.check_fatal(status);
    }

    /// A view of a copy of `words`, which lasts until this code runs again.
    pub fn pin(&mut self, words: Vec<Value>, ty: &Type) -> Vec<Value> {
        let Some(points) = self.points(&words, ty) else { return words };
        self.rarely(points, &words, |this| {
            let slot = Location::frame(this.statics.slot(ty, None));
            this.replace(&slot, ty, &words);
            this.read(&slot, ty)
        })
    }

    /// Takes over the owned `words`, which stay good as a view until this code runs again.
    pub fn adopt(&mut self, words: &[Value], ty: &Type) {
        let Some(points) = self.points(words, ty) else { return };
        self.rarely(points, &[], |this| {
            let slot = Location::frame(this.statics.slot(ty, None));
            let arguments = [this.shape(ty), this.address(&slot), this.spill(words)];
            this.call(helpers::adopt as _, &arguments);
            Vec::new()
        });
    }

    /// Binds `local` to the value at `source`, which looks into `borrowed`.
    ///
    /// `disturbed` says whether the local's scope changes any of that.
    pub fn bind(&mut self, local: LocalId, source: Location, borrowed: Vec<Access>, disturbed: bool) {
        let ty = &self.scope.local_types[local].ty;
        let location = if self.scope.changed_locals.contains(&local) {
            let words = self.read(&source, ty);
            let location = if ty.is_plain() {
                Location { base: Base::Registers(words.iter().map(|_| self.code.declare_var(I64)).collect()), at: 0 }
            } else {
                Location::frame(self.statics.slot(ty, None))
            };
            self.assign(&location, ty, &words);
            location
        } else {
            self.scope.borrows.insert(local, if disturbed { Vec::new() } else { borrowed });
            if source.is_fixed() && !disturbed {
                source
            } else {
                let words = self.read(&source, ty);
                Location::words(if disturbed { self.pin(words, ty) } else { words })
            }
        };
        self.scope.locals.insert(local, location);
    }
}
