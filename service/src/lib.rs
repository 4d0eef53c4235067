//! The standing service: durable streams, and the programs that run on them.
//!
//! Each client has a journal, which is one order of its posts, ticks and deployments. Its programs, and the numbered
//! feeds that they write, are a function of that journal alone. Nothing runs before it is on disk, so whatever anyone
//! has seen is made again, the same, after a crash.
//!
//! It knows nothing of HTTP and needs no async runtime: its futures can be awaited in any, or with [`block_on`].
//! This crate is internal: only the API of `tappet` is public.

mod catalog;
mod checkpoint;
mod client;
mod clock;
mod config;
mod definition;
mod engine;
mod entry;
mod error;
mod feed;
mod files;
mod intake;
pub mod journal;
mod keys;
mod messages;
mod pump;
mod runner;
mod service;
mod status;
mod tenant;
mod wait;
mod watchdog;

pub use self::client::{Ack, Client};
pub use self::config::{Config, Limits, SinkRoute, SourceRoute};
pub use self::error::Error;
pub use self::feed::Follower;
pub use self::messages::*;
pub use self::service::{Service, check_name};
pub use self::status::*;
pub use self::wait::block_on;
