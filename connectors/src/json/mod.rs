//! JSON's syntax, strictly as RFC 8259 has it.

mod path;
mod scanner;
mod tree;

pub use path::{Path, fold};
pub use scanner::{Scanner, Syntax, Token, special_bytes};
pub use tree::Tree;
