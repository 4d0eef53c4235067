//! The library: its `.flow` source, its functions, and the text, queues and maps that native code
//! runs on.
//!
//! It depends only on `tappet-events`, and is internal: only the API of `tappet` is public.

pub mod arithmetic;
pub mod functions;
mod library;
pub mod memory;

pub use library::LIBRARY;
