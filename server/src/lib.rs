//! The HTTP API of the service, and its client. `openapi.json` describes the API.
//!
//! A [`Listener`] serves the router that [`api`] makes, behind a [`Guard`]. A request reaches the service only as the
//! client that its token names. No log line or error holds a token, and no stored file holds more than its hash.
//!
//! This crate is internal: only the API of `tappet` is public.

#![forbid(unsafe_code)]

mod api;
mod client;
mod guard;
mod limits;
mod listener;
mod refusal;
pub mod tokens;

pub use api::{DESCRIPTION, api};
pub use client::{Client, ClientError, Following};
pub use guard::{Caller, Guard, LOCAL_CLIENT};
pub use limits::Limits;
pub use listener::{Listener, Running, Stopping, Tls};
pub use refusal::{Code, Refusal};
pub use tokens::new_secret;
