//! Tappet is a complex event processing engine: rules are state machines, compiled to native code.
//!
//! This is the one public crate. A [`Compiler`] turns `.flow` text into a [`Program`].

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod compiler;
mod function;
#[doc(hidden)]
pub mod internal;
mod program;

pub use compiler::{CompileError, Compiler};
pub use function::Function;
pub use program::Program;
