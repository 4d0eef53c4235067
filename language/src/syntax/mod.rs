//! Text to syntax trees. Every node has a span and comments are kept, so that a tree can be printed again.

pub mod ast;
pub mod lexer;
pub mod node;
mod parser;
mod precedence;

pub use parser::parse;
pub(crate) use precedence::Precedence;
