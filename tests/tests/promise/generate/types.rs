//! Random types.

use std::sync::Arc;

use tappet::internal::events::Type;

use super::Generator;

impl Generator {
    pub fn scalar_type(&self) -> Type {
        use Type::{Bool, Duration, Float, Int, Text, Time};
        self.random.pick(&[Int, Int, Int, Int, Text, Text, Text, Float, Float, Bool, Time, Duration])
    }

    /// A type that holds no collection.
    pub fn key_type(&self) -> Type {
        match self.random.below(10) {
            0 => self.record_of("c", self.random.between(1, 3), || self.key_type()),
            1 | 2 => self.scalar_type().optional(),
            _ => self.scalar_type(),
        }
    }

    pub fn any_type(&self) -> Type {
        match self.random.below(10) {
            0..4 if !self.pool.is_empty() => self.random.pick(&self.pool),
            4 | 5 => self.scalar_type().optional(),
            _ => self.scalar_type(),
        }
    }

    /// Often a collection of things that own memory, which is where a stale reference would show.
    pub fn variable_type(&self) -> Type {
        let text = Arc::new(Type::Text);
        let texts = Arc::new(Type::List(text.clone()));
        match self.random.below(10) {
            0..3 => self.random.pick(&self.pool),
            3..6 => self.random.pick(&[
                Type::Queue(text.clone()),
                Type::Queue(texts.clone()),
                Type::Set(text.clone()),
                Type::Map(text.clone(), text),
                Type::Map(Arc::new(Type::Int), texts),
            ]),
            _ => self.any_type(),
        }
    }

    pub fn new_compound(&self) -> Type {
        let content = Arc::new(if self.random.chance(25) { Type::Text } else { self.any_type() });
        let ty = match self.random.below(10) {
            0 | 1 => Type::List(content),
            2 | 3 => Type::Queue(content),
            4 => Type::Set(Arc::new(self.key_type())),
            5..8 => Type::Map(Arc::new(self.key_type()), content),
            _ => self.record_of("r", self.random.between(1, 3), || self.any_type()),
        };
        if self.random.chance(15) { ty.optional() } else { ty }
    }

    /// The type of a stream's key, which has no fields if there is a single key.
    pub fn stream_key(&self) -> Type {
        self.record_of("k", self.random.pick(&[0, 1, 1, 1, 1, 1, 2, 2, 3]), || self.key_type())
    }

    /// A record of `time`, an int, a text and a few more fields.
    pub fn event_type(&self) -> Type {
        let more = (0..self.random.below(4)).map(|index| (format!("e{index}"), self.any_type()));
        let usual = [("time", Type::Time), ("n", Type::Int), ("s", Type::Text)];
        Type::record(usual.into_iter().map(|(name, ty)| (name.to_owned(), ty)).chain(more))
    }

    /// Declares an event type and gives its name.
    pub fn event_name(&self, event: &Type) -> String {
        let name = self.name("E");
        self.declare(format!("event {name} {event}"));
        name
    }

    fn record_of(&self, stem: &str, count: usize, ty: impl Fn() -> Type) -> Type {
        Type::record((0..count).map(|index| (format!("{stem}{index}"), ty())))
    }
}
