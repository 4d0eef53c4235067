//! Files and pipes as sources and sinks, in the formats that people have.
//!
//! [`open`] gives a source, [`create`] a sink, and [`infer`] a declaration that fits a sample.
//!
//! Events, line numbers and rejects depend only on the bytes read: never on how they were cut into
//! chunks or on how many threads parsed them. What cannot be read one way only is rejected, not guessed.
//!
//! This crate depends only on `tappet-events`, and is internal: only the API of `tappet` is public.

#![forbid(unsafe_code)]

mod format;
mod infer;
mod json;
mod options;
mod progress;
mod read;
mod recording;
mod values;
mod write;

pub use format::{InputFormat, OutputFormat};
pub use infer::infer;
pub use options::{DecimalMark, Location, ReadOptions};
pub use progress::Progress;
pub use read::{BufferReader, FileSource, JsonDecoder, MessageReader, Piece, Stated, open, split};
pub use recording::{Recorder, Recording, is_recording};
pub use write::{
    Destination, FileSink, OutputSpec, Tracked, create, create_tracked, is_compressed, printable, write_reject,
};
