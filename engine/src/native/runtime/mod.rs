//! What native code runs on: its context, the lanes that it writes rows to, and the helpers that it calls.

mod callee;
mod context;
pub mod faults;
mod halt;
pub mod hash;
pub mod helpers;
mod lane;

pub use callee::Callee;
pub use context::{Context, Origin};
pub use halt::Halt;
pub use lane::Lane;
