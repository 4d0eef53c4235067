//! What every other crate agrees on: types, values, time, flat rows, the key encoding, and the
//! source and sink traits.
//!
//! Every event is a record whose first field is `time`. This crate depends on no other Tappet
//! crate, and is internal: only the API of `tappet` is public.

#![forbid(unsafe_code)]

mod entry;
mod input;
pub mod json;
pub mod key;
mod reject;
mod rows;
mod sink;
mod source;
mod step;
pub mod text;
pub mod time;
mod types;
mod value;
pub mod wait;
pub mod wire;

pub use entry::Entry;
pub use input::{Disorder, InputField, InputSpec, TimeSpelling};
pub use reject::{Place, Reject, RejectKind};
pub use rows::{Row, Rows};
pub use sink::{Encoder, EventRef, Mark, Position, Sink};
pub use source::{Block, Origin, Source, SourceError};
pub use step::Step;
pub use types::{Field, Type};
pub use value::Value;
