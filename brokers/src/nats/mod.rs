//! NATS JetStream, from server 2.9 on.
//!
//! The JetStream API is called directly over async-nats's connection. Its own consumers recreate themselves and its
//! client resends across a reconnection, and both would hide the moments at which something may have been missed.

mod api;
mod cursor;
mod publisher;
mod reader;

#[cfg(feature = "testing")]
pub(crate) use api::Connection;
pub use publisher::Publisher;
pub use reader::Reader;
