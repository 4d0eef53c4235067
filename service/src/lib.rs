//! The standing service: durable streams, and the programs that run on them.
//!
//! This crate is internal: only the API of `tappet` is public.

mod error;
mod files;
pub mod journal;
mod messages;
mod status;

pub use self::error::Error;
pub use self::messages::*;
pub use self::status::*;
