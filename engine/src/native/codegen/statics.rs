//! What a stage's code points at, and the layout of its frame.

use std::collections::HashMap;
use std::sync::Arc;

use tappet_events::{Type, Value};
use tappet_operators::memory::Shape;

/// The frame starts with two words for each of the stage's edges: its first lane, and how many it has.
pub const ROUTE_WORDS: usize = 2;

#[derive(Default)]
pub struct Statics {
    shapes: HashMap<Type, Arc<Shape>>,
    texts: Vec<Arc<str>>,
    pub frame_words: usize,
    /// The frame's owned values.
    pub slots: Vec<Slot>,
    /// The words in which code passes values to helpers.
    pub scratch_words: usize,
}

pub struct Slot {
    pub at: usize,
    pub shape: Arc<Shape>,
    /// What it holds from the start, if that is not zero.
    pub constant: Option<Value>,
}

impl Statics {
    pub fn new(edges: usize) -> Statics {
        Statics { frame_words: edges * ROUTE_WORDS, ..Statics::default() }
    }

    /// The shape of `ty`, whose address stays good.
    pub fn shape(&mut self, ty: &Type) -> Arc<Shape> {
        self.shapes.entry(ty.clone()).or_insert_with(|| Arc::new(Shape::of(ty))).clone()
    }

    /// An address of `text` that stays good.
    pub fn text(&mut self, text: &Arc<str>) -> u64 {
        self.texts.push(text.clone());
        text.as_ptr() as u64
    }

    /// A new slot in the frame.
    pub fn slot(&mut self, ty: &Type, constant: Option<Value>) -> usize {
        let (at, shape) = (self.frame_words, self.shape(ty));
        self.frame_words += shape.words;
        self.slots.push(Slot { at, shape, constant });
        at
    }
}
