//! Byzantine mode as processes: `.flow` programs as the protocol's rules, and its parties with files and sockets.
//!
//! What a replica signs must depend on the rule and the events alone. The one thing here that goes by the clock, the
//! allowance of time for a member's rules, can therefore only make a replica fall silent. This crate is internal: only
//! the API of `tappet` is public.

#![forbid(unsafe_code)]

pub mod absence;
pub mod body;
mod clock;
mod consumer;
pub mod evidence;
pub mod file;
mod journal;
pub mod metrics;
mod net;
mod producer;
mod replica;
pub mod rule;
pub mod status;

pub use clock::{REPLAY_TIME, soonest_change, wall_time};
pub use consumer::Consumer;
pub use producer::{Producer, ProducerOptions, Sent};
pub use replica::{Replica, Stopper};
pub use tappet_trust as protocol;
