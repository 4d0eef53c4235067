//! Calling an `extern fn` from native code.

use std::panic::{self, AssertUnwindSafe};

use tappet_events::text::{self, LONG};
use tappet_events::{Type, Value};
use tappet_language::ir::Extern;
use tappet_operators::functions::{Argument, Function};
use tappet_operators::memory::{self, Shape, budget};

/// Calls with no more arguments than this allocate nothing for them.
const INLINE_ARGUMENTS: usize = 5;

pub struct Callee {
    name: String,
    function: Function,
    parameters: Vec<Shape>,
    result: Shape,
}

pub enum Refusal {
    /// The function's own error, which is a fault.
    Error(String),
    /// It broke its contract, which fails the run.
    Broken(String),
    /// There is no room for a copy of its arguments.
    StateLimit,
}

impl Callee {
    pub fn new((declared, function): (&Extern, Function)) -> Callee {
        let parameters = declared.parameters.iter().map(Shape::of).collect();
        Callee { name: declared.name.clone(), function, parameters, result: Shape::of(&declared.result) }
    }

    /// # Safety
    ///
    /// `words` holds a view of each argument in turn, and `result` an owned value of the result's type.
    pub unsafe fn call(&self, mut words: *const u64, result: *mut u64) -> Result<(), Refusal> {
        let null = || Argument::Value(Value::Null);
        let (mut inline, mut spilled): ([Argument<'_>; INLINE_ARGUMENTS], _) =
            (std::array::from_fn(|_| null()), Vec::new());
        let arguments = inline.get_mut(..self.parameters.len()).unwrap_or_else(|| {
            spilled.resize_with(self.parameters.len(), null);
            &mut spilled
        });
        let mut copied_bytes = 0;
        for (argument, shape) in arguments.iter_mut().zip(&self.parameters) {
            // SAFETY: these words are the argument's, and text in memory is always UTF-8.
            unsafe {
                let text = |words| Argument::Text(str::from_utf8_unchecked(memory::text_bytes(words)));
                *argument = match &shape.ty {
                    Type::Text => text(words),
                    Type::Optional(inner) if **inner == Type::Text && *words != 0 => text(words.add(1)),
                    _ if shape.collections.is_empty() => Argument::Value(memory::to_value(shape, words)),
                    _ => {
                        copied_bytes += memory::collections_value_bytes(shape, words);
                        if budget::exceeded_with(copied_bytes) {
                            return Err(Refusal::StateLimit);
                        }
                        Argument::Value(memory::to_value(shape, words))
                    }
                };
                words = words.add(shape.words);
            }
        }
        let broken = |what: &str| Refusal::Broken(format!("the function `{}` {what}", self.name));
        let given =
            panic::catch_unwind(AssertUnwindSafe(|| (self.function)(arguments))).map_err(|_| broken("panicked"))?;
        // SAFETY: the result is checked against its type before it is written, and no argument looks into it.
        unsafe {
            match given.map_err(Refusal::Error)? {
                Argument::Text(given) if *self.result.ty.required() == Type::Text => {
                    let [first, second] = text_view(given.as_bytes());
                    let mut view = [1, first, second];
                    memory::replace(&self.result, result, view[3 - self.result.words..].as_mut_ptr());
                }
                Argument::Value(given) if given.fits(&self.result.ty) => {
                    memory::release(&self.result, result);
                    memory::from_value(&self.result, &given, result);
                }
                _ => return Err(broken(&format!("gave something that is not `{}`", self.result.ty))),
            }
        }
        Ok(())
    }
}

/// The words of a view of `bytes`.
pub fn text_view(bytes: &[u8]) -> [u64; 2] {
    text::inline(bytes).unwrap_or([bytes.as_ptr() as u64, LONG | bytes.len() as u64])
}
