//! What code can read, change and do at one place.

use tappet::internal::events::Type;

#[derive(Clone, Default)]
pub struct Scope {
    /// Each name, and each field of one, with its type.
    pub readable: Vec<(String, Type)>,
    /// The names that can be changed.
    pub writable: Vec<(String, Type)>,
    /// Whether an expression may change something.
    pub effects: bool,
    /// Whether the event is a leading dot, which a nested function would take for its own.
    pub is_dotted: bool,
    /// What follows `emit` for each output, and its type.
    pub outputs: Vec<(String, Type)>,
    /// In a function, its result.
    pub returns: Option<Type>,
    /// The `for` loops around this place.
    pub loops: usize,
}

impl Scope {
    /// The scope of an argument that takes a function of `event`.
    pub fn dotted(event: &Type) -> Scope {
        let mut scope = Scope { is_dotted: true, ..Scope::default() };
        event.fields().iter().for_each(|field| scope.bind(&format!(".{}", field.name), &field.ty, false));
        scope
    }

    pub fn bind(&mut self, name: &str, ty: &Type, is_writable: bool) {
        self.readable.push((name.to_owned(), ty.clone()));
        if is_writable {
            self.writable.push((name.to_owned(), ty.clone()));
        }
        for field in ty.required().fields() {
            let inner = if ty.is_optional() { field.ty.clone().optional() } else { field.ty.clone() };
            self.bind(&format!("{name}.{}", field.name), &inner, is_writable && !ty.is_optional());
        }
    }

    pub fn with(&self, name: &str, ty: &Type) -> Scope {
        let mut scope = self.clone();
        scope.bind(name, ty, false);
        scope
    }

    /// This scope for a guard, a timer or an initial value, which change nothing.
    pub fn pure(&self) -> Scope {
        Scope { effects: false, ..self.clone() }
    }
}
