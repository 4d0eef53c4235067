//! Where in a value's words its text, floats and collections are.

use std::sync::LazyLock;

use tappet_events::Type;

pub static TEXT: LazyLock<Shape> = LazyLock::new(|| Shape::of(&Type::Text));

/// A type, flattened. A null's payload is all zeros, so optionals need no case of their own.
#[derive(Debug)]
pub struct Shape {
    pub ty: Type,
    pub words: usize,
    pub texts: Vec<usize>,
    pub floats: Vec<usize>,
    /// Each bool, and each optional's flag with the words of its payload.
    pub flags: Vec<(usize, usize)>,
    pub collections: Vec<(usize, Collection)>,
}

#[derive(Debug)]
pub struct Collection {
    pub ty: Type,
    pub is_table: bool,
    /// A sequence's element, or a table's key.
    pub element: Shape,
    /// A map's value. It has no words for the others.
    pub value: Shape,
}

impl Shape {
    pub fn of(ty: &Type) -> Shape {
        let mut shape = Shape {
            ty: ty.clone(),
            words: 0,
            texts: Vec::new(),
            floats: Vec::new(),
            flags: Vec::new(),
            collections: Vec::new(),
        };
        shape.add(ty);
        shape
    }

    fn add(&mut self, ty: &Type) {
        match ty {
            Type::Optional(inner) => {
                self.flags.push((self.words, inner.words()));
                self.words += 1;
                return self.add(inner);
            }
            Type::Record(fields) => return fields.iter().for_each(|field| self.add(&field.ty)),
            Type::Text => self.texts.push(self.words),
            Type::Bool => self.flags.push((self.words, 0)),
            Type::Float => self.floats.push(self.words),
            _ if ty.element().is_some() => self.collections.push((self.words, Collection::of(ty))),
            _ => {}
        }
        self.words += ty.words();
    }

    #[inline]
    pub fn is_plain(&self) -> bool {
        self.texts.is_empty() && self.collections.is_empty()
    }
}

impl Collection {
    pub fn of(ty: &Type) -> Collection {
        let value = match ty {
            Type::Map(_, value) => Shape::of(value),
            _ => Shape::of(&Type::unit()),
        };
        Collection {
            ty: ty.clone(),
            is_table: matches!(ty, Type::Set(_) | Type::Map(..)),
            element: Shape::of(ty.element().expect("the type is a collection's")),
            value,
        }
    }
}
