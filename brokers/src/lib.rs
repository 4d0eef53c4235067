//! Sockets, brokers and webhooks, as sources and sinks.
//!
//! The crate moves messages as bytes, and knows nothing of schemas or of the engine. Every call blocks, and none may
//! be made from an asynchronous task. An [`Address`] names the other side, an [`Inlet`] reads from it, and an
//! [`Outlet`] writes to it. `docs/connectors.md` states what each kind guarantees.
//!
//! No error, log line, `Display` or `Debug` of this crate holds a secret. An address can name files and environment
//! variables, so only whoever starts the process may give one.
//!
//! This crate is internal: only the API of `tappet` is public.

// Some of what the brokers share is idle without them.
#![cfg_attr(not(all(feature = "kafka", feature = "mqtt", feature = "nats")), allow(dead_code))]

mod address;
mod background;
mod batch;
mod error;
mod inlet;
#[cfg(feature = "kafka")]
mod kafka;
mod memo;
#[cfg(feature = "mqtt")]
mod mqtt;
#[cfg(feature = "nats")]
mod nats;
mod outlet;
mod position;
mod queue;
mod retry;
mod tcp;
#[cfg(feature = "testing")]
pub mod testing;
mod tls;
mod warning;
mod webhook;

pub use address::{Address, Scheme};
pub use batch::{Batch, Kind, Message, Messages, Partition, Progress};
pub use error::{Error, Result};
pub use inlet::Inlet;
pub use outlet::{Outlet, Writer};
pub use position::Position;
pub use retry::{Health, Stop};
